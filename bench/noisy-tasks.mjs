// Simulated tasks with the faults of real ones: a score is mostly luck, a rewrite helps a little on average and often
// hurts, and a note in a prompt can be wrong or get lost. No model is called. A prompt is a numbered version with a
// style and notes on some tags, and a row has two tags and a difficulty.

/**
 * @typedef {{ n: number }} Row
 * @typedef {{ style: number, notes: Map<number, number> }} Version
 * @typedef {typeof CLASSIFIER} Shape
 */

const CLASSIFIER = { train: 100, validation: 80, start: 0, note: 1, restyle: 0, keep: 0.94, judged: false }

/** @type {Record<string, Shape>} */
export const NOISY_TASKS = {
  'right or wrong': CLASSIFIER,
  'a noisy judge': { ...CLASSIFIER, judged: true },
  'a small dataset': { ...CLASSIFIER, train: 36, validation: 24 },
  'a good seed': { ...CLASSIFIER, start: 3 },
  'a forgetful reflector': { ...CLASSIFIER, keep: 0.8, restyle: -0.05 },
}
/** No note helps, and rewriting does slight harm. */
export const HOPELESS = { ...CLASSIFIER, note: 0, restyle: -0.08 }

const TAGS = 30
const UNSEEN_ROWS = 1500

/** In 0..1, and always the same for the same numbers. @param {number[]} numbers */
export function draw(...numbers) {
  let state = 2166136261
  for (const number of numbers) {
    state = Math.imul(state ^ number, 0x2c1b3c6d)
    state = Math.imul(state ^ (state >>> 15), 0x297a2d39)
    state ^= state >>> 15
  }
  return (state >>> 0) / 2 ** 32
}

/** Roughly normal. @param {number[]} numbers */
const bell = (...numbers) => 2 * ([1, 2, 3].reduce((sum, part) => sum + draw(part, ...numbers), 0) - 1.5)
const logistic = (/** @type {number} */ x) => 1 / (1 + Math.exp(-x))

/** @param {Shape} shape @param {number} seed */
export function noisyTask(shape, seed) {
  /** @type {Version[]} */
  const versions = [{ style: shape.start, notes: new Map() }]
  const numbersIn = (/** @type {string} */ text, /** @type {RegExp} */ pattern) => [
    ...new Set([...text.matchAll(pattern)].map(([, number]) => Number(number))),
  ]
  const versionsIn = (/** @type {string} */ text) => numbersIn(text, /Version (\d+)/g)
  /** Low tags are the common ones. @param {number} row */
  const tagsOf = row => [1, 2].map(which => Math.floor(TAGS * draw(seed, which, row) ** 2))

  /** @param {number} version @param {number} row */
  function chanceOf(version, row) {
    const { style, notes } = versions[version]
    const help = tagsOf(row).reduce((sum, tag) => sum + (notes.get(tag) ?? 0), 0)
    return logistic(style + help - 3.5 * bell(seed, 3, row))
  }
  const rows = (/** @type {number} */ first, /** @type {number} */ length) =>
    Array.from({ length }, (_, n) => ({ n: first + n }))

  return {
    seedText: 'Version 0',
    trainset: rows(0, shape.train),
    valset: rows(10_000, shape.validation),

    /** @param {string} text @param {Row} row */
    score(text, { n }) {
      const [version] = versionsIn(text)
      const judged = chanceOf(version, n) + 0.25 * bell(seed, 4, version, n)
      const right = Number(draw(seed, 4, version, n) < chanceOf(version, n))
      const score = shape.judged ? Math.min(1, Math.max(0, Math.round(10 * judged) / 10)) : right
      return { score, feedback: `Case ${n} ${score < 0.8 ? 'failed' : 'passed'}.` }
    },

    /** It reads the first three failures in the prompt, and glances at two other versions. @param {string} prompt */
    rewrite(prompt) {
      const [parent, ...others] = versionsIn(prompt)
      const luck = (/** @type {number[]} */ ...numbers) => draw(seed, 5, versions.length, ...numbers)
      const notes = new Map([...versions[parent].notes].filter(([tag]) => luck(1, tag) < shape.keep))
      for (const [tag, worth] of others.slice(0, 2).flatMap(other => [...versions[other].notes])) {
        if (!notes.has(tag) && luck(2, tag) < 0.12) notes.set(tag, worth)
      }
      for (const row of numbersIn(prompt, /Case (\d+) failed/g).slice(0, 3)) {
        const worth = shape.note * (0.5 + 0.7 * bell(seed, 6, versions.length, row))
        if (luck(3, row) < 0.6) notes.set(tagsOf(row)[Number(luck(4, row) < 0.5)], worth)
      }
      const restyled = shape.restyle + 0.15 * bell(seed, 7, versions.length)
      versions.push({ style: shape.start + 0.8 * (versions[parent].style - shape.start) + restyled, notes })
      return `Version ${versions.length - 1}`
    },

    /** In points, on rows that no run sees. @param {string} text */
    trueGain(text) {
      const [version] = versionsIn(text)
      const gains = rows(50_000, UNSEEN_ROWS).map(({ n }) => chanceOf(version, n) - chanceOf(0, n))
      return (100 * gains.reduce((sum, gain) => sum + gain, 0)) / UNSEEN_ROWS
    },
  }
}
