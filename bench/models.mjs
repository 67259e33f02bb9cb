// How often `match` finds the right model, and for what money. A prompt is a list of notes, each on one kind of row.
// A model is right more often on a kind that has a note, up to a ceiling of its own.
import { evaluate, optimize } from 'orizu-gepa'
import { draw } from './noisy-tasks.mjs'
import { round } from './support.mjs'

const SEEDS = Number(process.env.SEEDS ?? 100)
const [TRAIN, VALIDATION, TEST] = [200, 200, 1000]
const [KINDS, MARGIN] = [8, 0.02]
const LABELS = ['billing', 'shipping', 'account']
/** Today's model's chance of a right answer, and what each of the others lacks of its ceiling with no notes. */
const [TODAY, UNTAUGHT] = [0.85, 0.2]
/** The share of rows on which a model's luck is its own, and not the row's. */
const OWN_LUCK = 0.15
/** The chances that a rewrite learns from a mistake that it is shown, and that it keeps a note. */
const [LEARNS, KEEPS] = [0.5, 0.97]
/** Dollars for a million input tokens. Output costs eight times as much. */
const PRICES = { nano: 0.05, mini: 0.25, medium: 0.6, today: 1.25 }
const TOKENS = { row: 200, note: 15, reply: 20 }
/** What one call to the reflector costs, at today's model's prices. */
const REFLECTION_USD = 0.01
const CHEAPER = /** @type {const} */ (['nano', 'mini', 'medium'])

const limit = { maxCostUsd: 3 }
/** A ceiling is a cheaper model's best score, less today's. */
const CASES = {
  'the cheapest matches': { ceilings: [0.03, 0.05, 0.06], limit },
  'the second matches': { ceilings: [-0.08, 0.03, 0.05], limit },
  'the third matches': { ceilings: [-0.15, -0.06, 0.03], limit },
  'the cheapest only ties': { ceilings: [0, 0.03, 0.05], limit },
  'all just miss the margin': { ceilings: [-0.025, -0.025, -0.025], limit },
  'the cheapest matches, on 3,000 calls': { ceilings: [0.03, 0.05, 0.06], limit: { maxMetricCalls: 3000 } },
}

/** @typedef {keyof typeof PRICES} Name */
/** @typedef {{ seed: number, ceilings: number[], limit: object }} World */

const kindOf = (/** @type {World} */ { seed }, /** @type {number} */ n) => `k${Math.floor(draw(seed, n, 1) * KINDS)}`

/** @param {World} world @param {number} first @param {number} length */
const rows = (world, first, length) =>
  Array.from({ length }, (_, at) => first + at).map(n => ({
    text: `message ${n}`,
    kind: kindOf(world, n),
    expected: LABELS[n % LABELS.length],
  }))

/** @param {World} world @param {Name} name @param {string} prompt @param {number} n */
function isRight(world, name, prompt, n) {
  const [version, ...notes] = prompt.split(' ')
  const place = Object.keys(PRICES).indexOf(name)
  const taught = TODAY + world.ceilings[place] - (notes.includes(kindOf(world, n)) ? 0 : UNTAUGHT)
  const own = [place, Number(version.slice(1))]
  const luck = draw(world.seed, n, 2, ...(draw(world.seed, n, 3, ...own) < OWN_LUCK ? own : []))
  return luck < (name === 'today' ? TODAY : taught)
}

/** @param {World} world @param {Name} name @param {string} prompt */
function trueGain(world, name, prompt) {
  const taught = new Set(prompt.split(' ').slice(1)).size / KINDS
  return world.ceilings[Object.keys(PRICES).indexOf(name)] - UNTAUGHT * (1 - taught)
}

/** @param {World} world @param {Name} name @returns {import('orizu-gepa').LanguageModel} */
const model = (world, name) => ({
  provider: 'simulated',
  modelId: name,
  async doGenerate(/** @type {any} */ { prompt: [system, user] }) {
    const n = Number(user.content[0].text.split(' ')[1])
    const text = LABELS[(n + (isRight(world, name, system.content, n) ? 0 : 1)) % LABELS.length]
    const inputTokens = TOKENS.row + TOKENS.note * (system.content.split(' ').length - 1)
    return {
      content: [{ type: 'text', text }],
      finishReason: 'stop',
      usage: { inputTokens, outputTokens: TOKENS.reply },
    }
  },
})

/** @param {readonly Name[]} names */
const scoring = names => ({
  inputField: 'text',
  expectedField: 'expected',
  scorer: /** @type {const} */ ('label'),
  prices: Object.fromEntries(
    names.map(name => [`simulated/${name}`, { input: PRICES[name], output: 8 * PRICES[name] }]),
  ),
})

/** @param {World} world @param {readonly Name[]} names @param {boolean} isMatched */
async function run(world, names, isMatched) {
  let version = 0
  const result = await optimize({
    ...scoring(isMatched ? [...names, 'today'] : names),
    seedCandidate: 'v0',
    trainset: rows(world, 0, TRAIN),
    valset: rows(world, TRAIN, VALIDATION),
    testset: rows(world, TRAIN + VALIDATION, TEST),
    match: isMatched ? model(world, 'today') : undefined,
    runner: { model: names.map(name => model(world, name)) },
    reflector({ candidate, examples, report }) {
      version++
      report({ costUsd: REFLECTION_USD })
      const kept = candidate.split(' ').filter((_, at) => at > 0 && draw(world.seed, version, at, 5) < KEEPS)
      const mistakes = examples.filter(({ score }) => score === 0).slice(0, 3)
      const learned = mistakes.flatMap(({ input }, at) =>
        input && draw(world.seed, version, at, 6) < LEARNS ? input.kind : [],
      )
      return [`v${version}`, ...new Set([...kept, ...learned])].join(' ')
    },
    examples: 'none',
    ...world.limit,
    proposalTargetMode: 'fixed',
    seed: world.seed,
  })
  return { ...result, bill: result.usage.costUsd ?? 0 }
}

/** By hand: a run on each model, with the same limit, and an eval of today's. @param {World} world */
async function billOfSeparateRuns(world) {
  const dataset = rows(world, TRAIN + VALIDATION, TEST)
  const today = await evaluate({
    ...scoring(['today']),
    candidate: 'v0',
    dataset,
    runner: { model: model(world, 'today') },
  })
  let bill = today.usage.costUsd ?? 0
  for (const name of CHEAPER) bill += (await run(world, [name], false)).bill
  return bill
}

export async function models() {
  const table = []
  for (const [name, { ceilings, ...more }] of Object.entries(CASES)) {
    const counts = { 'cheapest match': 0, 'a dearer one': 0, 'not proven': 0, stay: 0, 'truly worse': 0 }
    const cheapest = CHEAPER[ceilings.findIndex(ceiling => ceiling >= 0)]
    const bills = { together: 0, separate: 0 }
    for (let seed = 1; seed <= SEEDS; seed++) {
      const world = { seed, ceilings, ...more }
      const { recommended, decision, bestCandidate, bill } = await run(world, CHEAPER, true)
      const chosen = CHEAPER.find(cheaper => recommended === `simulated/${cheaper}`)
      if (!chosen) counts[decision?.answer === 'stay' ? 'stay' : 'not proven']++
      else if (trueGain(world, chosen, bestCandidate) < -MARGIN) counts['truly worse']++
      else counts[chosen === cheapest ? 'cheapest match' : 'a dearer one']++
      // The bills vary little, so a tenth of the worlds is enough.
      if (seed % 10 === 1) {
        bills.together += bill
        bills.separate += await billOfSeparateRuns(world)
      }
    }
    table.push({ case: name, ...counts, 'share of the cost': round(bills.together / bills.separate) })
  }
  return table
}
