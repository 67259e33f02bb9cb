// What running a row costs.
import { execFileSync } from 'node:child_process'
import { monitorEventLoopDelay } from 'node:perf_hooks'
import { optimize } from 'orizu-gepa'
import { SCRATCH, onePass, round, runnerFolder, timed } from './support.mjs'

export async function adaptiveThreads() {
  const runner = runnerFolder(false, 1000)
  const pass = (/** @type {'auto' | 'adaptive'} */ numThreads) =>
    timed(() => optimize({ ...onePass(200), runner, numThreads }))
  const runs = { auto: await pass('auto'), adaptive: await pass('adaptive') }
  return Object.entries(runs).map(([threads, [seconds, { pipeline }]]) => ({
    threads,
    'slots at the end': pipeline.slots,
    seconds: round(seconds),
    ratio: round(runs.auto[0] / seconds),
  }))
}

export async function persistentRunners() {
  const rate = async (/** @type {boolean} */ persistent, /** @type {number} */ rows) => {
    const [seconds] = await timed(() =>
      optimize({ ...onePass(rows), runner: runnerFolder(persistent), scorer: runnerFolder(persistent) }),
    )
    return rows / seconds
  }
  const rates = { 'one-shot': await rate(false, 200), persistent: await rate(true, 5000) }
  return Object.entries(rates).map(([runners, rate]) => ({
    runners,
    'rows a second': round(rate),
    ratio: round(rate / rates['one-shot']),
  }))
}

export async function functions() {
  const results = []
  for (const logDir of [undefined, SCRATCH]) {
    const [options, delay] = [{ ...onePass(50_000), logDir }, monitorEventLoopDelay({ resolution: 1 })]
    delay.enable()
    const [seconds] = await timed(() => optimize(options))
    delay.disable()
    results.push({
      'log folder': Boolean(logDir),
      'rows a second': round(50_000 / seconds),
      'longest hold of the event loop, ms': round(delay.max / 1e6),
    })
  }
  return results
}

/** Each size in a process of its own, so that its peak memory is its own. */
export async function scale() {
  const measure = (/** @type {number} */ rows) => {
    const script = `import { optimize } from 'orizu-gepa'
      import { SCRATCH, onePass, peakMegabytes, timed } from './support.mjs'
      let children = 0
      const growing = { scorer: ({ candidate }) => candidate.length / 100, reflector: ({ candidate }) => candidate + ++children }
      const options = { ...onePass(${rows}, 'x'.repeat(2048)), ...growing, maxMetricCalls: undefined, maxIterations: 3, search: 'gepa', logDir: SCRATCH }
      const [seconds] = await timed(() => optimize(options))
      console.log(JSON.stringify({ rows: ${rows}, seconds, megabytes: peakMegabytes() }))`
    return JSON.parse(
      execFileSync(process.execPath, ['--input-type=module', '-e', script], {
        cwd: new URL('.', import.meta.url),
        encoding: 'utf8',
      }),
    )
  }
  const sizes = [measure(2000), measure(20_000)]
  return sizes.map(({ rows, seconds, megabytes }) => ({
    rows,
    seconds: round(seconds),
    'peak MB': round(megabytes),
    'time ratio': round(seconds / sizes[0].seconds),
    'memory ratio': round(megabytes / sizes[0].megabytes),
  }))
}
