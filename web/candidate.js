// One candidate: how it did, its text, and where it came from.

import { definitions, folded, make, note, paged, plural } from './dom.js'
import {
  callsOf,
  changesOf,
  data,
  everyCandidate,
  figure,
  goodness,
  meanOf,
  nameOf,
  rowsRun,
  scoreText,
  titleOf,
} from './model.js'
import { chip } from './panel.js'
import { promptView } from './prompt.js'
import { rowCard } from './row.js'

/** @type {Record<string, (value: number) => [string, string]>} */
const BUILT_IN_METRICS = {
  chars: chars => ['Length', plural(chars, 'character')],
  cost: usd => ['Cost of a row', `$${figure(usd)}`],
  latency: ms => ['Time for a row', `${Math.round(ms)} ms`],
}

/** @param {[string, number]} metric @returns {[string, string]} */
export const metricText = ([name, value]) =>
  Object.hasOwn(BUILT_IN_METRICS, name) ? BUILT_IN_METRICS[name](value) : [name, figure(value)]

/** @param {number} candidate */
function fate(candidate) {
  const { score, estimate, rejection } = data.candidates[candidate]
  if (score !== null) return `It scored ${scoreText(score)} on the ${data.isEval ? '' : 'validation '}rows.`
  if (rejection) {
    const [bar, total] = rejection.map(sum => (sum === null ? 'none' : figure(sum)))
    return `It was rejected after a trial on a few rows: its total there was ${total}, against its parent's ${bar}.`
  }
  if (data.isEval) return 'It has no score yet.'
  const rows = `${plural(rowsRun(candidate, 'validation').length, 'validation row')} and ${plural(rowsRun(candidate, 'train').length, 'train row')}`
  const guess =
    estimate === null ? '' : ` From those and its relatives', its score is estimated at ${scoreText(estimate)}.`
  return `It was not validated in full, and was run on ${rows}.${guess}`
}

/** @param {import('./data.js').Reflection} reflection */
export function reflectionView({ component, prompt, reply, error }) {
  const of = component ? `, for ${component}` : ''
  return make(
    'div',
    { class: 'reflection' },
    error && definitions([['Error', make('pre', {}, error), 'error']]),
    folded(`What the reflector was asked${of}`, () => [make('pre', { class: 'prompt', tabindex: 0 }, prompt)]),
    reply === null
      ? note(`Its reply${of} was the new text, and nothing else.`)
      : folded(`What it replied${of}`, () => [make('pre', { class: 'prompt', tabindex: 0 }, reply)]),
  )
}

/** @param {number} candidate */
function origin(candidate) {
  const { parents, examples, reflections } = data.candidates[candidate]
  if (!parents.length) return []
  if (parents.length > 1) return [note("It is a merge of its parents' components, made with no reflection.")]
  if (data.models && !reflections.length && !examples.length) return [note('It was carried over from a cheaper model.')]
  return [
    make('h3', {}, 'The reflection behind it'),
    ...(reflections.length ? reflections.map(reflectionView) : [note('It is left out of this page.')]),
    make('h3', {}, `The examples that the reflector saw: ${examples.length}`),
    paged(examples, row => rowCard(row, [parents[0], candidate])),
  ]
}

/** @param {number} candidate @param {number} parent */
function againstParent(candidate, parent) {
  /** @type {{ worse: number[], better: number[] }} */
  const rows = { worse: [], better: [] }
  for (const [row, calls] of callsOf(candidate)) {
    const [own, parents] = [meanOf(calls), meanOf(callsOf(parent).get(row) ?? [])]
    if (own === null || parents === null || own === parents) continue
    rows[goodness(own) > goodness(parents) ? 'better' : 'worse'].push(row)
  }
  const groups = Object.entries(rows).map(([how, listed]) => {
    const title = `It did ${how} on ${plural(listed.length, 'row')}`
    return listed.length
      ? folded(title, () => [paged(listed, row => rowCard(row, [parent, candidate]))])
      : note(`${title}.`)
  })
  return [make('h3', {}, `Against ${nameOf(parent)}, on the rows that both were run on`), ...groups]
}

/** @param {number} candidate @returns {import('./panel.js').View} */
export function candidateView(candidate) {
  const { id, parents, metrics } = data.candidates[candidate]
  const children = everyCandidate.filter(other => data.candidates[other].parents.includes(candidate))
  const chips = (/** @type {number[]} */ listed) => listed.length > 0 && paged(listed, other => chip(other), 12, 100)
  const facts = definitions([
    ...Object.entries(metrics).map(metricText),
    ['Written from', chips(parents)],
    ['Children', chips(children)],
    ['Id in the logs', id],
  ])
  const content = [
    make('p', {}, fate(candidate)),
    facts,
    ...promptView(changesOf(candidate), parents.length ? nameOf(parents[0]) : null),
    ...origin(candidate),
    ...(parents.length ? againstParent(candidate, parents[0]) : []),
  ]
  return { title: titleOf(candidate), content }
}
