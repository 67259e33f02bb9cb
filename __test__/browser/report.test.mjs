// Needs Chromium or Chrome: on PATH, or named by CHROMIUM.
import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { after, test } from 'node:test'
import { pathToFileURL } from 'node:url'
import { optimize } from 'orizu-gepa'
import { chromium } from 'playwright-core'
import { temporaryFolder } from '../support/project.mjs'
import { answer, functions, improve, rows } from '../support/task.mjs'

const onPath = ['chromium', 'chromium-browser', 'google-chrome'].flatMap(name =>
  process.env.PATH.split(delimiter).map(dir => join(dir, name)),
)
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync)
assert.ok(executablePath, 'Install Chromium, or set CHROMIUM to its path.')
const browser = await chromium.launch({ executablePath, args: ['--disable-quic'] })
after(() => browser.close())

async function openReport(t, more) {
  const result = await optimize(functions({ logDir: temporaryFolder(t), proposalTargetMode: 'fixed', ...more }).options)
  const page = await browser.newPage()
  const trouble = []
  page.on('pageerror', error => trouble.push(error.message))
  page.on('console', message => trouble.push(message.text()))
  page.on('request', request => /^(file|data):/.test(request.url()) || trouble.push(request.url()))
  await page.goto(pathToFileURL(join(result.logDir, 'report.html')).href)
  assert.deepEqual(trouble, [])
  return { page, result }
}

const colours = (page, id) =>
  page.$eval(
    `#${id} canvas`,
    canvas =>
      new Set(new Uint32Array(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer))
        .size,
  )

test('every part is drawn, and agrees with the result', async t => {
  const { page, result } = await openReport(t, { maxIterations: 8, testset: rows('test', 48) })
  assert.match(await page.textContent('#verdict'), /beats the seed on held-out rows.*95% paired/)
  assert.equal(
    (await page.locator('#diff ins').allTextContents()).join(''),
    result.bestCandidate.replace('Know: ant', ''),
  )
  assert.equal(await page.locator('#progress circle').count(), result.candidates.length)
  assert.equal(await page.locator('#lineage circle:not(.unvalidated)').count(), result.candidates.length)
  assert.equal(
    await page.textContent('#fixed h2'),
    `Validation rows fixed: ${Math.round(12 * (result.bestScore - result.seedScore))}`,
  )
  assert.deepEqual([await colours(page, 'heat'), (await colours(page, 'timeline')) > 3], [4, true])
  await page.hover('#heat canvas', { position: { x: 2, y: 2 } })
  assert.match(await page.textContent('#heat'), /on row val-0: 1/)
})

test('raw scores, crashes and trade-offs are drawn', async t => {
  let children = 0
  const { page } = await openReport(t, {
    search: 'gepa',
    seedCandidate: 'x',
    scoreRange: 'unbounded',
    runnerRetries: 0,
    runner: ({ candidate, row }) => (row.id === 'val-3' ? assert.fail('a crash') : candidate.length),
    scorer: ({ output }) => 250 * output,
    reflector: () => 'x'.repeat(1 + ++children),
  })
  assert.match(await page.textContent('#progress'), /250.*1000/)
  assert.match(await page.textContent('#trade-offs'), /seed: scores 250 with 1 characters/)
})

test("users' text stays text", async t => {
  const hostile = '</script><img src=x onerror="document.title=1"><!-- {data} $&'
  const { page } = await openReport(t, {
    valset: rows('val', 12).map(row => ({ ...row, id: row.id + hostile, text: hostile })),
    runner: ({ candidate, row }) => answer(candidate, row).replace('unsure', hostile),
    reflector: ({ prompt }) => `${improve(prompt)} ${hostile}`,
  })
  assert.deepEqual([await page.locator('img').count(), await page.title()], [0, 'orizu-gepa report'])
  for (const id of ['#diff', '#fixed']) assert.ok((await page.textContent(id)).includes(hostile))
})

test('text is readable in light and dark, and the page fits a phone', async t => {
  const { page } = await openReport(t, {})
  const luminance = colour => {
    const [r, g, b] = colour.match(/\d+/g).map(part => ((part / 255 + 0.055) / 1.055) ** 2.4)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
  }
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme })
    const style = (selector, name) =>
      page.$eval(selector, (element, name) => getComputedStyle(element)[name], name).then(luminance)
    for (const [text, ground] of [
      ['h1', 'header'],
      ['.soft', 'header'],
      ['ins', 'ins'],
    ]) {
      const ratio = (await style(text, 'color')) / (await style(ground, 'backgroundColor'))
      assert.ok(colorScheme === 'dark' ? ratio > 4.5 : 1 / ratio > 4.5, `${text} in ${colorScheme}`)
    }
  }
  await page.setViewportSize({ width: 380, height: 700 })
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380)
})

test('2,000 rows and 100 candidates make a small page', async t => {
  const { page, result } = await openReport(t, {
    valset: rows('val', 2000),
    runner: ({ candidate }) => candidate.length,
    scorer: ({ output, row }) =>
      row.id.startsWith('train') ? output / 1000 : ((output * 31 + Number(row.id.slice(4))) % 7) / 7,
    reflector: ({ candidate, prompt }) => `${candidate} ${prompt.match(/train-(\d+)/)[1]}`,
    maxIterations: 125,
    search: 'gepa',
    numThreads: 32,
  })
  assert.ok(result.candidates.length >= 100, `${result.candidates.length} candidates`)
  assert.deepEqual(await page.$eval('#heat canvas', ({ width, height }) => [width, height]), [
    2000,
    result.candidates.length,
  ])
  assert.ok((await page.locator('*').count()) < 6000 && (await page.content()).length < 3e6)
  t.diagnostic(
    `drawn in ${Math.round(await page.evaluate(() => performance.getEntriesByType('navigation')[0].duration))} ms`,
  )
})
