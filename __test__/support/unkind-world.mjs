// A made-up task that is unkind in several ways at once, and keeps its own account of the bill and the true scores.
import { createHash } from 'node:crypto'
import { setImmediate as nextTurn } from 'node:timers/promises'

export const SEED = 'seed'
export const SECRET = 'made-up-secret-0123456789'
/** A cent for a thousand tokens, in or out. */
const PRICE = { input: 10, output: 10 }

/** A number in 0..1 that follows from its arguments. */
const chance = (...parts) => createHash('sha1').update(parts.join('|')).digest().readUInt32BE() / 2 ** 32

export function makeWorld(seed) {
  const draw = name => chance(seed, name)
  const pick = (name, choices) => choices[Math.floor(draw(name) * choices.length)]
  const traits = {
    copies: pick('copies', [1, 1, 4]),
    memorizes: draw('memorizes') < 0.3,
    longRows: pick('long rows', [0, 0, 0.3]),
    dearChildren: pick('dear children', [1, 1, 30]),
    silent: pick('silent', [0, 0, 0.4, 1]),
    cutOff: pick('cut off', [0, 0, 0.2]),
    skipped: pick('skipped', [0, 0, 0.1, 0.7]),
    judgeFails: pick('judge fails', [0, 0, 0.1]),
    crashing: pick('crashing', [0, 0, 0.1]),
    outageAt: pick('outage', [Infinity, Infinity, 30, 90]),
  }
  // A model that never gives counts can hide any amount of thinking, so only one that sometimes does may think.
  if (traits.silent === 1) traits.dearChildren = 1

  const inputs = 80
  const dataset = Array.from({ length: inputs * traits.copies }, (_, ticket) => {
    const n = ticket % inputs
    const padding = n >= inputs * (1 - traits.longRows) ? ' and so on'.repeat(500) : ''
    return { ticket, text: `this is message <${n}>${padding}`, gold: chance(seed, 'gold', n) < 0.5 ? 'yes' : 'no' }
  })
  const numberOf = text => Number(/<(\d+)>/.exec(text)[1])
  const nameOf = candidate => candidate.split(' ')[0]
  const skill = candidate =>
    traits.memorizes || candidate === SEED ? 0.4 : 0.3 + 0.65 * chance(seed, nameOf(candidate))
  const isRight = (candidate, n) => candidate.includes(`[${n}]`) || chance(seed, 'hardness', n) < skill(candidate)
  const isCutOff = (candidate, n) => !traits.memorizes && chance(seed, 'cut', nameOf(candidate), n) < traits.cutOff

  const charges = []
  const shownToReflector = { inputs: new Set(), prompts: [] }
  let calls = 0

  const model = {
    provider: 'unkind',
    modelId: 'task',
    async doGenerate({ prompt: [{ content: candidate }, { content }] }) {
      const [n, call] = [numberOf(content[0].text), ++calls]
      if (call >= traits.outageAt && call < traits.outageAt + 3) throw new Error(`Connection error, with ${SECRET}`)
      if (chance(seed, 'crash', n) < traits.crashing) throw new Error(`budget_exceeded on this row, with ${SECRET}`)
      const inputTokens = Math.ceil((candidate.length + content[0].text.length) / 4)
      const outputTokens = traits.silent === 1 ? 1 : 20 * (candidate === SEED ? 1 : traits.dearChildren)
      charges.push((inputTokens + outputTokens) / 1e5)
      for (let turns = chance(seed, 'delay', call) * 4; turns > 0; turns--) await nextTurn()
      const { gold } = dataset[n]
      const text = isRight(candidate, n) ? gold : { yes: 'no', no: 'yes' }[gold]
      const usage = chance(seed, 'silent', call) < traits.silent ? {} : { inputTokens, outputTokens }
      const reply = isCutOff(candidate, n) ? [`${gold}, or perhaps`, 'length'] : [text, 'stop']
      return { content: [{ type: 'text', text: reply[0] }], finishReason: reply[1], usage }
    },
  }

  /** It skips mostly wrong answers, which flatters any mean that leaves them out. */
  function scorer({ candidate, row, output }) {
    const [n, right] = [numberOf(row.text), output.startsWith(row.gold)]
    if (chance(seed, 'judge', nameOf(candidate), n) < traits.judgeFails) throw new Error('no verdict')
    const isSkipped = !right && candidate !== SEED && chance(seed, 'skip', n) < traits.skipped
    return { score: isSkipped ? null : right, feedback: `It is ${row.gold}.` }
  }

  let children = 0
  async function reflector({ candidate, examples, prompt, report }) {
    const costUsd = 0.002 * (1 + 2 * chance(seed, 'reflection', ++children))
    const name = `child${children}`
    charges.push(costUsd)
    report({ costUsd })
    shownToReflector.prompts.push(prompt)
    const shown = examples.map(({ input }) => numberOf(input.text))
    for (const n of shown) shownToReflector.inputs.add(n)
    await nextTurn()
    return traits.memorizes ? [name, ...candidate.split(' ').slice(1), ...shown.map(n => `[${n}]`)].join(' ') : name
  }

  /** What the candidate would score on these rows with a scorer that never skipped or failed. */
  function trueScore(candidate, rows) {
    const scores = rows
      .map(({ text }) => numberOf(text))
      .map(n => isRight(candidate, n) && !isCutOff(candidate, n) && chance(seed, 'crash', n) >= traits.crashing)
    return scores.filter(Boolean).length / rows.length
  }

  const options = {
    runner: { model },
    scorer,
    inputField: 'text',
    expectedField: 'gold',
    runnerRetries: 0,
    numThreads: pick('threads', [2, 8, 32]),
  }
  return {
    traits,
    pick,
    dataset,
    options,
    reflector,
    prices: { task: PRICE },
    charges,
    shownToReflector,
    numberOf,
    trueScore,
  }
}
