import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

export const SCRATCH = mkdtempSync(join(tmpdir(), 'gepa-bench-'))
process.on('exit', () => rmSync(SCRATCH, { recursive: true, force: true }))

export const round = (/** @type {number} */ number) => Number(number.toPrecision(3))

/** @template T @param {() => Promise<T>} work @returns {Promise<[number, T]>} Seconds, and the result. */
export async function timed(work) {
  const began = performance.now()
  const result = await work()
  return [(performance.now() - began) / 1000, result]
}

/** On Linux, `maxRSS` starts from the parent's, so the kernel's own figure is read. */
export function peakMegabytes() {
  const status = process.platform === 'linux' ? readFileSync('/proc/self/status', 'utf8') : ''
  return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS) / 1024
}

/** A Node runner that waits and then answers, as a candidate runner or a scorer. */
export function runnerFolder(/** @type {boolean} */ persistent, waitMs = 0) {
  const dir = join(SCRATCH, `runner-${persistent}-${waitMs}`)
  mkdirSync(dir, { recursive: true })
  writeFileSync(join(dir, 'manifest.json'), JSON.stringify({ command: [process.execPath, 'run.mjs'], persistent }))
  const wait = waitMs ? `await new Promise(done => setTimeout(done, ${waitMs}))` : ''
  const helper = new URL('../js/runner.js', import.meta.url)
  writeFileSync(
    join(dir, 'run.mjs'),
    `import { serve } from '${helper}'\nserve(async () => { ${wait}; return { score: 0.5 } })`,
  )
  return { dir }
}

/** Options that score the seed on this many rows, and then stop. */
export const onePass = (/** @type {number} */ length, text = '') => ({
  seedCandidate: 'seed',
  trainset: [{ n: -1, text }],
  valset: Array.from({ length }, (_, n) => ({ n, text: n + text })),
  runner: () => 'output',
  scorer: () => 0.5,
  reflector: () => 'child',
  maxMetricCalls: length,
  numThreads: 8,
})
