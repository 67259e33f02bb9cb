// One row: its fields, and what candidates made of it.

import { button, definitions, folded, make, note, paged, plural } from './dom.js'
import { bestFirst, callsOf, data, goodness, scoreText, sides, textsOfCall, titleOf } from './model.js'
import { chip, inspect } from './panel.js'

/** @typedef {import('./model.js').Call} Call */

/** @param {number} row */
export function rowName(row) {
  const { split, id } = data.rows[row]
  return `${data.isEval ? '' : `${split} `}row ${id}`
}

const longText = (/** @type {string} */ text) => (text ? make('pre', {}, text) : make('i', {}, 'empty'))

/** The expected answer comes first, where no long field can push it out of sight. @param {number} row */
function fieldsView(row) {
  const { expected, fields } = data.rows[row]
  if (!fields) return note('Its fields are left out of this page. evaluations.jsonl has them.')
  /** @type {Parameters<typeof definitions>[0]} */
  const others = fields.map(([name, value]) => [name, longText(value)])
  return definitions([['Expected', expected !== null && longText(expected), 'expected'], ...others])
}

/** @param {Call} call */
export function callText({ score, failed }) {
  // A scorer can give a score to an answer that came with an error.
  if (failed && score !== null && (data.unbounded || goodness(score) > 0)) return `${scoreText(score)}, with an error`
  if (failed) return score === null ? 'failed' : `failed, ${scoreText(score)}`
  return score === null ? 'not scored' : scoreText(score)
}

/** @param {Call} call */
function gradeOf({ score, failed }) {
  if (failed) return 'bad'
  if (score === null || data.unbounded) return ''
  return goodness(score) > 0.999 ? 'good' : goodness(score) < 0.5 ? 'bad' : 'fair'
}

/** @param {import('./dom.js').Child[]} who @param {Call} call */
function callView(who, call) {
  const texts = textsOfCall(call)
  const head = make(
    'div',
    { class: 'tools' },
    make('span', { class: `score ${gradeOf(call)}` }, callText(call)),
    ...who,
  )
  if (!texts) return make('div', { class: 'call' }, head, note('Its output is left out of this page.'))
  const { output, feedback, error, trace } = texts
  const parts = definitions([
    ['Error', error ? longText(error) : null, 'error'],
    ['Output', output || !error ? longText(output) : null],
    ['Feedback', feedback ? longText(feedback) : null],
  ])
  return make('div', { class: 'call' }, head, parts, trace && folded('Trace', () => [longText(trace)]))
}

/** @param {number} candidate @param {number} row */
function callsView(candidate, row) {
  const calls = callsOf(candidate).get(row) ?? []
  const who = (/** @type {number} */ nth) => [chip(candidate, false), calls.length > 1 && note(`repeat ${nth + 1}`)]
  return calls.length > 0 && paged([...calls.entries()], ([nth, call]) => callView(who(nth), call))
}

/** Each distinct answer on a row with those who gave it, the best candidates' first. @param {number} row */
function answersOn(row) {
  /** @type {Map<string, { call: Call, candidates: number[] }>} */
  const groups = new Map()
  for (const candidate of bestFirst) {
    for (const call of callsOf(candidate).get(row) ?? []) {
      const key = `${call.answer} ${call.score}`
      const group = groups.get(key) ?? { call, candidates: [] }
      if (group.candidates.at(-1) !== candidate) group.candidates.push(candidate)
      groups.set(key, group)
    }
  }
  return [...groups.values()]
}

/** @param {number} row @param {number[]} candidates @param {string} [remark] */
export function rowCard(row, candidates, remark) {
  const head = make(
    'div',
    { class: 'tools' },
    make('h4', {}, rowName(row)),
    make('span', { class: 'spacer' }),
    button('Every answer', () => inspect({ row }), { 'aria-label': `Every answer on ${rowName(row)}` }),
  )
  const calls = make('div', { class: 'sides' }, ...candidates.map(candidate => callsView(candidate, row)))
  return make('article', {}, head, remark && make('p', { class: 'remark' }, remark), fieldsView(row), calls)
}

/** @param {number} row @param {number} [first] The candidate whose cell was chosen. @returns {import('./panel.js').View} */
export function rowView(row, first) {
  const chosen = [...new Set([...(first === undefined ? [] : [first]), ...sides.toReversed()])]
  const answers = answersOn(row)
  const tried = new Set(answers.flatMap(({ candidates }) => candidates))
  const groupView = (/** @type {(typeof answers)[0]} */ { call, candidates }) =>
    callView([paged(candidates, candidate => chip(candidate, false), 6, 50)], call)
  const hasOthers = [...tried].some(candidate => !chosen.includes(candidate))
  const content = [
    fieldsView(row),
    first !== undefined && !tried.has(first) && note(`The ${titleOf(first)} was not run on this row.`),
    ...chosen.map(candidate => callsView(candidate, row)),
    hasOthers &&
      make('h3', {}, `${plural(answers.length, 'different answer')} from ${plural(tried.size, 'candidate')}`),
    hasOthers && paged(answers, groupView, 10),
  ]
  return { title: rowName(row), content }
}
