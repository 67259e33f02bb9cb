// What the same money buys on noisy tasks: true gain, cost and time, beside the official package.
import { setTimeout as sleep } from 'node:timers/promises'
import { optimize } from 'orizu-gepa'
import { HOPELESS, NOISY_TASKS, draw, noisyTask } from './noisy-tasks.mjs'
import { startOfficial } from './official.mjs'
import { round, timed } from './support.mjs'

const SEEDS = Number(process.env.SEEDS ?? 60)
const ROW_MS = 20
const RUNS_AT_ONCE = 20
const TERMS = { usd: 2, rowUsd: 0.001, reflectionUsd: 0.01, slots: 8 }

/** @typedef {{ gain: number, claimed: number, usd: number, ms: number, estimated?: number }} Run */

/** A call takes from half to one and a half times its mean, which is given in rows. @param {number} seed */
function delays(seed) {
  let calls = 0
  return (/** @type {number} */ rows) => rows * ROW_MS * (0.5 + draw(seed, calls++))
}

/**
 * @param {import('./noisy-tasks.mjs').Shape} shape
 * @param {number} seed
 * @param {import('orizu-gepa').OptimizeOptions<string, { n: number }>} more
 * @param {(rows: number) => number} [wait]
 * @returns {Promise<Run>}
 */
async function ours(shape, seed, more, wait = delays(seed)) {
  const task = noisyTask(shape, seed)
  const [seconds, result] = await timed(() =>
    optimize({
      seed,
      seedCandidate: task.seedText,
      trainset: task.trainset,
      valset: task.valset,
      numThreads: TERMS.slots,
      maxCostUsd: TERMS.usd,
      runner: ({ report }) => (report({ costUsd: TERMS.rowUsd }), sleep(wait(1), '')),
      scorer: ({ candidate, row }) => task.score(candidate, row),
      reflector: ({ prompt, report }) => (
        report({ costUsd: TERMS.reflectionUsd }),
        sleep(wait(10), task.rewrite(prompt))
      ),
      ...more,
    }),
  )
  return {
    gain: task.trueGain(result.bestCandidate),
    claimed: 100 * ((result.bestScore ?? 0) - (result.seedScore ?? 0)),
    estimated: 100 * (result.estimatedGain ?? 0),
    usd: result.usage.costUsd ?? 0,
    ms: 1000 * seconds,
  }
}

/** @param {(seed: number) => Promise<Run>} run @param {number} atOnce */
async function overSeeds(run, atOnce) {
  /** @type {Run[]} */
  const runs = []
  let next = 1
  async function lane() {
    while (next <= SEEDS) runs.push(await run(next++))
  }
  await Promise.all(Array.from({ length: atOnce }, lane))
  return runs
}

/** @param {Run[]} runs @param {(run: Run) => number | undefined} of */
const mean = (runs, of) => runs.reduce((sum, run) => sum + (of(run) ?? NaN), 0) / runs.length

export async function gain() {
  const official = startOfficial()
  if (!official)
    console.log('The official package is not installed (pip install gepa), so ratios are to --search gepa.')
  /** @type {Record<string, (shape: import('./noisy-tasks.mjs').Shape) => Promise<Run[]>>} */
  const optimizers = {
    ...(official && {
      [official.name]: shape =>
        overSeeds(seed => official.simulate(noisyTask(shape, seed), seed, { ...TERMS, wait: delays(seed) }), 1),
    }),
    '--search gepa': shape => overSeeds(seed => ours(shape, seed, { search: 'gepa' }), RUNS_AT_ONCE),
    racing: shape => overSeeds(seed => ours(shape, seed, {}), RUNS_AT_ONCE),
    'racing, at a third': shape => overSeeds(seed => ours(shape, seed, { maxCostUsd: TERMS.usd / 3 }), RUNS_AT_ONCE),
  }
  /** @type {Record<string, Record<string, number>>} */
  const table = {}
  /** @type {Run[] | undefined} */
  let baseline
  for (const [name, measure] of Object.entries(optimizers)) {
    /** @type {Record<string, Run[]>} */
    const byTask = {}
    for (const [task, shape] of Object.entries(NOISY_TASKS)) byTask[task] = await measure(shape)
    const [all, hopeless] = [Object.values(byTask).flat(), await measure(HOPELESS)]
    baseline ??= all
    const average = mean(all, run => run.gain)
    table[name] = {
      ...Object.fromEntries(Object.entries(byTask).map(([task, runs]) => [task, round(mean(runs, run => run.gain))])),
      'mean gain': round(average),
      '±': round(Math.sqrt(mean(all, run => (run.gain - average) ** 2) / all.length)),
      'gain ratio': round(average / mean(baseline, run => run.gain)),
      dollars: round(mean(all, run => run.usd)),
      'times faster': round(mean(baseline, run => run.ms) / mean(all, run => run.ms)),
      'hopeless: gain': round(mean(hopeless, run => run.gain)),
      claimed: round(mean(hopeless, run => run.claimed)),
      estimated: round(mean(hopeless, run => run.estimated)),
    }
  }
  official?.stop()
  return table
}

/** One row in 50 takes 30 times as long, on 32 slots. */
export async function stragglers() {
  const shape = NOISY_TASKS['right or wrong']
  /** @param {'gepa' | 'racing'} search @param {number} share */
  async function seconds(search, share) {
    const runs = await overSeeds(seed => {
      const usual = delays(seed)
      let calls = 0
      const wait = (/** @type {number} */ rows) => usual(rows === 1 && draw(9, seed, calls++) < share ? 30 : rows)
      return ours(shape, seed, { search, numThreads: 32, maxCostUsd: undefined, maxMetricCalls: 1000 }, wait)
    }, 10)
    return mean(runs, run => run.ms) / 1000
  }
  const table = []
  for (const search of /** @type {const} */ (['gepa', 'racing'])) {
    const [without, slowed] = [await seconds(search, 0), await seconds(search, 1 / 50)]
    table.push({ search, seconds: round(without), 'with stragglers': round(slowed), ratio: round(slowed / without) })
  }
  return table
}

/** The CPU time of a whole run, over its length, with rows of 100 ms that do no work. */
export async function planning() {
  const table = []
  for (const validation of [5, 20_000]) {
    const shape = { ...NOISY_TASKS['right or wrong'], train: validation, validation }
    const before = process.cpuUsage()
    const more = { numThreads: validation > 5 ? 256 : 8, maxCostUsd: undefined, maxIterations: 100 }
    const { ms } = await ours(shape, 1, more, rows => 100 * rows)
    const { user, system } = process.cpuUsage(before)
    table.push({
      'rows in each split': validation,
      seconds: round(ms / 1000),
      'CPU share': round((user + system) / 1000 / ms),
    })
  }
  return table
}
