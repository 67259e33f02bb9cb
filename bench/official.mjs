// The official gepa package on a noisy task, if the Python in PYTHON, or else python3, has it installed.
import { spawn, spawnSync } from 'node:child_process'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const PYTHON = process.env.PYTHON ?? 'python3'

/** @typedef {{ usd: number, rowUsd: number, reflectionUsd: number, slots: number, wait: (rows: number) => number }} Terms */

/** Undefined if it is not installed. */
export function startOfficial() {
  const version = spawnSync(PYTHON, ['-c', 'from importlib.metadata import version; print(version("gepa"))'])
  if (version.status !== 0) return undefined
  const child = spawn(PYTHON, [fileURLToPath(new URL('official.py', import.meta.url))], {
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  /** @param {unknown} answer @returns {Promise<[string, any]>} Its next request. */
  async function reply(answer) {
    child.stdin.write(`${JSON.stringify(answer)}\n`)
    return JSON.parse((await lines.next()).value)
  }
  const ready = lines.next()

  /**
   * It does not really wait. Its time is the sum of the same delays, with no overhead, which favours it.
   * @param {ReturnType<typeof import('./noisy-tasks.mjs').noisyTask>} task
   * @param {number} seed
   * @param {Terms} terms
   */
  async function run(task, seed, { usd, rowUsd, reflectionUsd, slots, wait }) {
    await ready
    let [spent, ms] = [0, 0]
    let [kind, value] = await reply({ ...task, seed })
    while (kind !== 'done') {
      /** @type {unknown} */
      let answer = spent >= usd
      if (kind === 'rewrite') {
        spent += reflectionUsd
        ms += wait(10)
        answer = task.rewrite(value)
      } else if (kind === 'score') {
        const freeAt = Array.from({ length: slots }, () => 0)
        answer = value.rows.map((/** @type {{ n: number }} */ row) => {
          freeAt[freeAt.indexOf(Math.min(...freeAt))] += wait(1)
          return task.score(value.text, row)
        })
        spent += rowUsd * value.rows.length
        ms += Math.max(...freeAt)
      }
      ;[kind, value] = await reply(answer)
    }
    return { gain: task.trueGain(value.text), claimed: 100 * value.claimed, usd: spent, ms }
  }
  return { name: `official gepa ${String(version.stdout).trim()}`, run, stop: () => child.stdin.end() }
}
