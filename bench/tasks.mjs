// Simulated tasks. No model is called: every answer is a hash of its inputs, so these measure scheduling and search,
// and say nothing of real prompts. A text is a draft that knows some topics, and a row needs one topic.
import { createHash } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'

/**
 * @typedef {{ id: string, style: string, topics: number[] }} Draft
 * @typedef {{ n: number }} Row
 * @typedef {string | Record<string, string>} Candidate
 * @typedef {{ seedCandidate: Candidate, topics: number, accuracy: (drafts: Draft[], topic: number, easy: boolean) => number }} Task
 */

const SEED = '[seed plain ]'

/** @type {Record<string, Task>} */
export const TASKS = {
  /** Knowledge only adds up. */
  accumulate: {
    seedCandidate: SEED,
    topics: 10,
    accuracy: ([draft], topic) => (draft.topics.includes(topic) ? 0.9 : 0.3),
  },
  /**
   * The first rewrite commits a lineage to one of two styles. A shortcut leads at once, by winning the easy rows, and
   * can never improve. A method starts behind, wins the hard rows, and passes the shortcut only after several topics.
   */
  deadEnd: {
    seedCandidate: SEED,
    topics: 8,
    accuracy([{ style, topics }], topic, easy) {
      if (style === 'method') return topics.includes(topic) ? 0.95 : easy ? 0.15 : 0.5
      return style === 'shortcut' ? (easy ? 0.95 : 0.1) : 0.3
    },
  },
  /** Even topics belong in the first component, and odd ones in the second. */
  twoComponents: {
    seedCandidate: { even: SEED, odd: SEED },
    topics: 12,
    accuracy: (drafts, topic) => (drafts[topic % 2].topics.includes(topic) ? 0.9 : 0.3),
  },
}

/** @param {unknown[]} parts */
const chance = (...parts) => createHash('md5').update(JSON.stringify(parts)).digest().readUInt32BE() / 2 ** 32

/** @param {Candidate} candidate @returns {Draft[]} */
function draftsIn(candidate) {
  const text = typeof candidate === 'string' ? candidate : Object.values(candidate).join()
  return [...text.matchAll(/\[(\w+) (\w+) ([\d,]*)\]/g)].map(([, id, style, topics]) => ({
    id,
    style,
    topics: topics.split(',').filter(Boolean).map(Number),
  }))
}

/**
 * Options for `optimize`, the time that its rows have taken, and the expected score of a candidate on unseen rows.
 * @param {Task} task
 * @param {{ seed: number, borrows: boolean, rowMs: number }} settings A reflection takes ten times a row. One that
 *   borrows takes most topics from the other candidates that it is shown.
 */
export function simulate(task, { seed, borrows, rowMs }) {
  const topicOf = (/** @type {Row} */ { n }) => Math.floor(task.topics * chance(seed, 'topic', n))
  const accuracy = (/** @type {Draft[]} */ drafts, /** @type {Row} */ row) =>
    task.accuracy(drafts, topicOf(row), chance(seed, 'easy', row.n) < 0.6)
  const rows = (/** @type {number} */ first, /** @type {number} */ length) =>
    Array.from({ length }, (_, n) => ({ n: first + n }))
  const used = { rowMs: 0 }

  /** @type {import('orizu-gepa').OptimizeOptions<any, Row, boolean>} */
  const options = {
    seed,
    seedCandidate: task.seedCandidate,
    trainset: rows(0, 90),
    valset: rows(1000, 40),
    async runner({ candidate, row }) {
      const wait = rowMs * (0.5 + chance('wait', candidate, row))
      used.rowMs += wait
      await sleep(wait)
      // A row is usually as hard for one candidate as for another, but not always.
      const luck = chance(seed, 'varies', candidate, row) < 0.3 ? chance(seed, candidate, row) : chance(seed, row)
      return luck < accuracy(draftsIn(candidate), row)
    },
    scorer: ({ output }) => output,
    async reflector({ prompt, examples }) {
      await sleep(10 * rowMs * (0.5 + chance('wait', prompt)))
      const id = Math.floor(chance(seed, prompt) * 1e9).toString(36)
      const [parent] = draftsIn(prompt)
      const others = borrows ? draftsIn(prompt.match(/<other>[^]*<\/other>/)?.[0] ?? '') : []
      const topics = new Set([
        ...parent.topics.filter(topic => chance(id, 'keep', topic) < 0.96),
        ...others.flatMap(other => other.topics).filter(topic => chance(id, 'borrow', topic) < 0.7),
        ...examples
          .filter(({ score, input }) => !score && chance(id, 'learn', input) < 0.6)
          .map(({ input }) => topicOf(input)),
      ])
      const style = parent.style === 'plain' ? (chance(id, 'style') < 0.5 ? 'shortcut' : 'method') : parent.style
      return `[${id} ${style} ${[...topics]}]`
    },
  }
  const heldOut = (/** @type {Candidate} */ candidate) =>
    rows(5000, 400).reduce((sum, row) => sum + accuracy(draftsIn(candidate), row), 0) / 400
  return { options, used, heldOut }
}
