// How large a report gets, and how long it takes to make and to open. It needs Chromium, on PATH or in CHROMIUM.
import { existsSync, statSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { optimize, renderReport } from 'orizu-gepa'
import { chromium } from 'playwright-core'
import { SCRATCH, round, timed } from './support.mjs'

/** Every child is validated, and every output is different. @param {number} candidates @param {number} rows */
function crowdedRun(candidates, rows) {
  const split = (/** @type {number} */ length, /** @type {boolean} */ isTrain) =>
    Array.from({ length }, (_, n) => ({ n, isTrain, text: `Message ${n}. `.repeat(40) }))
  let children = 0
  return optimize({
    seedCandidate: 'Follow these rules.',
    trainset: split(100, true),
    valset: split(rows, false),
    runner: ({ candidate, row }) => `An answer to row ${row.n}, from ${candidate.length} characters. `.repeat(4),
    scorer: ({ candidate, row }) =>
      (row.isTrain ? 0 : ((candidate.length * 31 + row.n) % 97) / 200) + candidate.length / 3e4,
    reflector: ({ candidate }) => `${candidate}\nRule ${++children}: mind this case too.`,
    maxIterations: candidates - 1,
    search: 'gepa',
    logDir: SCRATCH,
  })
}

export async function report() {
  const onPath = (process.env.PATH ?? '').split(delimiter).map(folder => join(folder, 'chromium'))
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) })
  const results = []
  for (const [candidates, rows] of [
    [30, 100],
    [300, 500],
  ]) {
    const logDir = String((await crowdedRun(candidates, rows)).logDir)
    const [toMake] = await timed(() => renderReport(logDir))
    const [page, file] = [await browser.newPage(), join(logDir, 'report.html')]
    const [toOpen] = await timed(async () => {
      await page.goto(pathToFileURL(file).href)
      await page.evaluate(() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done))))
    })
    const size = round(statSync(file).size / 1e6)
    results.push({ candidates, rows, MB: size, 'seconds to make': round(toMake), 'seconds to open': round(toOpen) })
  }
  await browser.close()
  return results
}
