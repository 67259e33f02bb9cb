// What `metric` is worth on a simulated task in which one label has 5% of the rows. A prompt is a list of notes, each
// on one kind of row. A note on the rare label also draws other rows to it. The reflector knows nothing of the metric.
import { optimize } from 'orizu-gepa'
import { draw } from './noisy-tasks.mjs'
import { round } from './support.mjs'

const SEEDS = Number(process.env.SEEDS ?? 60)
const [TRAIN, VALIDATION, UNSEEN, CALLS] = [300, 200, 4000, 1000]
const COMMON = ['billing', 'shipping', 'account']
const LABELS = [...COMMON, 'fraud']
/** The kinds of row that a common label has, and the rare one. */
const KINDS = { common: 12, rare: 4 }
/** The chance of a right answer with no note on the row's kind, and with one. */
const CHANCE = { common: 0.6, rare: 0.15, noted: 0.92 }
/** The share of other rows that each note on the rare label draws to it. */
const PULL = 0.005
/** The chances that a rewrite learns from a mistake that it is shown, and that it keeps a note. */
const [LEARNS, KEEPS] = [0.5, 0.97]

/** @typedef {{ text: string, n: number, kind: string, expected: string }} Row */

/** @param {number} world @param {number} first @param {number} length @returns {Row[]} */
const rows = (world, first, length) =>
  Array.from({ length }, (_, at) => {
    const n = first + at
    const expected = n % 20 === 0 ? 'fraud' : COMMON[n % 3]
    const kind = `${expected}-${Math.floor(draw(world, n, 1) * (expected === 'fraud' ? KINDS.rare : KINDS.common))}`
    return { text: `message ${n}`, n, kind, expected }
  })

/** A row's luck is mostly its own, and partly the prompt's. @param {number} world @param {string} prompt @param {Row} row */
function answer(world, prompt, { n, kind, expected }) {
  const [version, ...notes] = prompt.split(' ')
  const luck = (/** @type {number} */ use) =>
    draw(world, n, use, draw(world, n, Number(version), 2) < 0.25 ? Number(version) : -1)
  const isRare = expected === 'fraud'
  if (!isRare && luck(3) < PULL * notes.filter(note => note.startsWith('fraud')).length) return 'fraud'
  if (luck(4) < (notes.includes(kind) ? CHANCE.noted : isRare ? CHANCE.rare : CHANCE.common)) return expected
  return COMMON.filter(label => label !== expected)[n % 2]
}

/** @param {number} world @param {string} prompt */
function trueScores(world, prompt) {
  const results = rows(world, 10_000, UNSEEN).map(row => [row.expected, answer(world, prompt, row)])
  const f1s = LABELS.map(label => {
    const named = results.map(pair => pair.filter(name => name === label).length)
    return (2 * named.filter(times => times === 2).length) / named.reduce((sum, times) => sum + times)
  })
  const accuracy = results.filter(([expected, given]) => expected === given).length / UNSEEN
  return [f1s.reduce((sum, f1) => sum + f1) / f1s.length, f1s[COMMON.length], accuracy]
}

/** @param {number} world @param {import('orizu-gepa').OptimizeOptions<string, Row>} more */
async function winner(world, more) {
  let version = 0
  const { bestCandidate } = await optimize({
    seedCandidate: '0',
    trainset: rows(world, 0, TRAIN),
    valset: rows(world, TRAIN, VALIDATION),
    inputField: 'text',
    expectedField: 'expected',
    runner: ({ candidate, row }) => answer(world, candidate, row),
    scorer: 'label',
    reflector({ candidate, examples }) {
      version++
      const kept = candidate.split(' ').filter((_, at) => at > 0 && draw(world, version, at, 5) < KEEPS)
      const mistakes = examples.filter(({ score }) => score === 0).slice(0, 3)
      const learned = mistakes.flatMap(({ input }, at) =>
        input && draw(world, version, at, 6) < LEARNS ? input.kind : [],
      )
      return [version, ...new Set([...kept, ...learned])].join(' ')
    },
    examples: 'none',
    maxMetricCalls: CALLS,
    proposalTargetMode: 'fixed',
    seed: world,
    ...more,
  })
  return bestCandidate
}

export async function rareLabel() {
  /** @type {Record<string, (world: number) => Promise<string>>} */
  const arms = {
    'the seed': async () => '0',
    'the mean': world => winner(world, {}),
    'macro-f1': world => winner(world, { metric: 'macro-f1' }),
    'f1[fraud]': world => winner(world, { metric: 'f1[fraud]' }),
    'the mean, gepa': world => winner(world, { search: 'gepa' }),
    'macro-f1, gepa': world => winner(world, { search: 'gepa', metric: 'macro-f1' }),
  }
  const table = []
  for (const [arm, search] of Object.entries(arms)) {
    /** @type {number[][]} */
    const runs = []
    for (let world = 1; world <= SEEDS; world++) runs.push(trueScores(world, await search(world)))
    const [macro, rare, accuracy] = [0, 1, 2].map(at => runs.reduce((sum, run) => sum + run[at], 0) / SEEDS)
    const error = Math.sqrt(runs.reduce((sum, [f1]) => sum + (f1 - macro) ** 2, 0) / (SEEDS - 1) / SEEDS)
    table.push({ arm, 'macro-F1': round(macro), '±': round(error), 'rare F1': round(rare), accuracy: round(accuracy) })
  }
  return table
}
