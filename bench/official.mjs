// The official gepa package, if the Python in PYTHON, or else python3, has it installed.
import { spawn, spawnSync } from 'node:child_process'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const PYTHON = process.env.PYTHON ?? 'python3'

/** @typedef {{ seedText: string, trainset: unknown[], valset: unknown[], seed: number }} Job */
/** @typedef {Record<'score' | 'rewrite' | 'spent', (request: any) => unknown>} Answers */
/** @typedef {{ usd: number, rowUsd: number, reflectionUsd: number, slots: number, wait: (rows: number) => number }} Terms */

/** Undefined if it is not installed. */
export function startOfficial() {
  const version = spawnSync(PYTHON, ['-c', 'from importlib.metadata import version; print(version("gepa"))'])
  if (version.status !== 0) return undefined
  const child = spawn(PYTHON, [fileURLToPath(new URL('official.py', import.meta.url))], {
    stdio: ['pipe', 'pipe', 'inherit'],
  })
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]()
  /** @param {unknown} answer @returns {Promise<[keyof Answers | 'done', any]>} Its next request. */
  async function reply(answer) {
    child.stdin.write(`${JSON.stringify(answer)}\n`)
    return JSON.parse((await lines.next()).value)
  }
  const ready = lines.next()

  /** @param {Job} job @param {Answers} answers @returns {Promise<{ text: string, claimed: number }>} */
  async function run(job, answers) {
    await ready
    let [kind, value] = await reply(job)
    while (kind !== 'done') [kind, value] = await reply(await answers[kind](value))
    return value
  }

  /**
   * It does not really wait. Its time is the sum of the same delays, with no overhead, which favours it.
   * @param {ReturnType<typeof import('./noisy-tasks.mjs').noisyTask>} task
   * @param {number} seed
   * @param {Terms} terms
   */
  async function simulate(task, seed, { usd, rowUsd, reflectionUsd, slots, wait }) {
    let [spent, ms] = [0, 0]
    /** @param {string} request */
    function rewrite(request) {
      spent += reflectionUsd
      ms += wait(10)
      return `\`\`\`\n${task.rewrite(request)}\n\`\`\``
    }
    /** @param {{ text: string, rows: { n: number }[] }} batch */
    function score({ text, rows }) {
      const freeAt = Array.from({ length: slots }, () => 0)
      const grades = rows.map(row => {
        freeAt[freeAt.indexOf(Math.min(...freeAt))] += wait(1)
        return task.score(text, row)
      })
      spent += rowUsd * rows.length
      ms += Math.max(...freeAt)
      return grades
    }
    const { text, claimed } = await run({ ...task, seed }, { rewrite, score, spent: () => spent >= usd })
    return { gain: task.trueGain(text), claimed: 100 * claimed, usd: spent, ms }
  }
  return { name: `official gepa ${String(version.stdout).trim()}`, run, simulate, stop: () => child.stdin.end() }
}
