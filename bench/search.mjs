// What a fixed budget buys: held-out score and time, over many seeds.
import { optimize } from 'orizu-gepa'
import { TASKS, simulate } from './tasks.mjs'

const [SLOTS, ROW_MS, CALLS] = [8, 20, 890]
const SEEDS = Number(process.env.SEEDS ?? 100)
/** Rows at once over all runs, which one event loop can keep on time. */
const SLOTS_AT_ONCE = 80
/** One proposal at a time, pruned Pareto parents, and a reflector that sees only the parent. */
const PAPER = { maxProposalJobs: 1, reflectionPromptTemplate: '<current_candidate>\n<evaluation_data>' }

/**
 * @param {keyof typeof TASKS} task
 * @param {boolean} borrows
 * @param {import('orizu-gepa').OptimizeOptions<any, any>} more
 */
async function measure(task, borrows, more) {
  /** @type {{ heldOut: number, seconds: number, busy: number, calls: number, reflections: number }[]} */
  const runs = []
  let next = 1
  async function lane() {
    while (next <= SEEDS) {
      const { options, used, heldOut } = simulate(TASKS[task], { seed: next++, borrows, rowMs: ROW_MS })
      const began = performance.now()
      const { bestCandidate, budget, usage } = await optimize({
        ...options,
        maxMetricCalls: CALLS,
        numThreads: SLOTS,
        ...more,
      })
      const ms = performance.now() - began
      runs.push({
        heldOut: heldOut(bestCandidate),
        seconds: ms / 1000,
        busy: used.rowMs / SLOTS / ms,
        calls: budget.usedMetricCalls,
        reflections: usage.reflection.calls,
      })
    }
  }
  await Promise.all(Array.from({ length: SLOTS_AT_ONCE / (more.maxProposalJobs === 1 ? 2 : SLOTS) }, lane))
  const mean = (/** @type {(run: (typeof runs)[0]) => number} */ of) =>
    runs.reduce((sum, run) => sum + of(run), 0) / SEEDS
  const score = mean(run => run.heldOut)
  return {
    'held-out': +score.toFixed(3),
    'standard error': +Math.sqrt(mean(run => (run.heldOut - score) ** 2) / SEEDS).toFixed(3),
    seconds: +mean(run => run.seconds).toFixed(2),
    'share of limit': +mean(run => run.busy).toFixed(2),
    calls: Math.round(mean(run => run.calls)),
    reflections: +mean(run => run.reflections).toFixed(1),
  }
}

/** @param {keyof typeof TASKS} task */
async function againstThePaper(task) {
  const sequential = await measure(task, false, PAPER)
  const rows = {
    "the paper's sequential rule": sequential,
    default: await measure(task, true, {}),
    'default, reflector never borrows': await measure(task, false, {}),
    '--search gepa': await measure(task, true, { search: 'gepa' }),
    'fixed mode': await measure(task, true, { proposalTargetMode: 'fixed' }),
  }
  return Object.fromEntries(
    Object.entries(rows).map(([name, row]) => [
      name,
      { ...row, 'speed-up': +(sequential.seconds / row.seconds).toFixed(1) },
    ]),
  )
}

export const overlap = () => againstThePaper('accumulate')
export const deadEnd = () => againstThePaper('deadEnd')

export async function merge() {
  return {
    'merge off': await measure('twoComponents', true, { merge: false }),
    'merge on': await measure('twoComponents', true, {}),
    'merge off, sequential': await measure('twoComponents', false, { ...PAPER, merge: false }),
    'merge on, sequential': await measure('twoComponents', false, PAPER),
    'merge off, never borrows': await measure('twoComponents', false, { merge: false }),
    'merge on, never borrows': await measure('twoComponents', false, {}),
  }
}
