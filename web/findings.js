// The rows that a reader should look at, and a search of all the rest.

import { make, note, paged, plural, section } from './dom.js'
import { bestFirst, callsOf, data, everyRow, sides, textsOfCall } from './model.js'
import { rowCard } from './row.js'

/** @type {Partial<Record<import('./data.js').Finding['kind'], string>>} */
const ADVICE = {
  unsolved:
    'No candidate came close on these, so they are likely bad labels. Check the expected answer before you blame the prompt.',
}
const LONGEST_QUOTE = 80

/** The output that most candidates gave, if it is short enough to quote. @param {number} row */
function consensus(row) {
  const answers = bestFirst.flatMap(candidate => callsOf(candidate).get(row)?.[0].answer ?? [])
  /** By the output's place among the texts. @type {Map<number, number>} */
  const votes = new Map()
  let [agreed, output] = [0, '']
  for (const answer of answers) {
    const [text] = data.answers[answer]
    const count = (votes.get(text) ?? 0) + 1
    votes.set(text, count)
    if (count > agreed) [agreed, output] = [count, data.texts[text].trim()]
  }
  const isAgreed = output && agreed > answers.length / 2 && output.length <= LONGEST_QUOTE
  return { tried: answers.length, agreed, output: isAgreed ? output : null }
}

/** @param {number} row */
function agreement(row) {
  const { tried, agreed, output } = consensus(row)
  return `${plural(tried, 'candidate')} tried it${output ? `, and ${agreed} answered “${output}”` : ''}.`
}

/** A label is likeliest to be wrong if the candidates agree on another row's label. @param {number[]} rows */
function likeliestFirst(rows) {
  const labels = new Set(data.rows.flatMap(({ expected }) => expected?.trim() ?? []))
  const suspects = new Set(rows.filter(row => labels.has(consensus(row).output ?? '')))
  return [...suspects, ...rows.filter(row => !suspects.has(row))]
}

/** The seed and the winner, or else the best candidate that was run on the row. @param {number} row */
function witnesses(row) {
  const wasRun = (/** @type {number} */ candidate) => callsOf(candidate).has(row)
  return sides.some(wasRun) ? sides : bestFirst.filter(wasRun).slice(0, 1)
}

/** @param {import('./data.js').Finding['kind']} kind @param {number} row */
function findingCard(kind, row) {
  if (kind === 'unsolved') return rowCard(row, witnesses(row), agreement(row))
  if (kind !== 'errored') return rowCard(row, sides)
  const hasFailed = (/** @type {number} */ candidate) =>
    callsOf(candidate)
      .get(row)
      ?.some(call => call.failed)
  const failed = bestFirst.filter(hasFailed)
  return rowCard(row, failed.slice(0, 2), `It failed for ${plural(failed.length, 'candidate')}.`)
}

/** @param {import('./data.js').Finding} finding @param {boolean} isOpen */
function findingView({ kind, title, count, rows }, isOpen) {
  const heading = make('h3', {}, title)
  if (!count) return make('div', { class: `finding ${kind} none` }, heading)
  return make(
    'details',
    { class: `finding ${kind}`, ...(isOpen && { open: '' }) },
    make('summary', {}, heading),
    ADVICE[kind] && note(ADVICE[kind]),
    rows.length < count && note(`This page has the first ${rows.length}.`),
    paged(kind === 'unsolved' ? likeliestFirst(rows) : rows, row => findingCard(kind, row)),
  )
}

/** @param {number} row @param {string} words In lower case. */
function mentions(row, words) {
  const { id, expected, fields } = data.rows[row]
  const outputs = sides.flatMap(side => callsOf(side).get(row) ?? []).map(call => textsOfCall(call)?.output)
  return [id, expected, ...(fields ?? []).map(([, value]) => value), ...outputs].some(text =>
    text?.toLowerCase().includes(words),
  )
}

function search() {
  const box = make('input', {
    type: 'search',
    placeholder: 'Find a row by its id or any text',
    'aria-label': 'Find a row',
  })
  const results = make('div', { id: 'found' })
  box.addEventListener('input', () => {
    const words = box.value.trim().toLowerCase()
    if (!words) return results.replaceChildren()
    const rows = everyRow.filter(row => mentions(row, words))
    const cards = paged(rows, row => rowCard(row, witnesses(row)))
    results.replaceChildren(make('p', { class: 'soft', role: 'status' }, `Found ${plural(rows.length, 'row')}.`), cards)
  })
  return [box, results]
}

export function findings() {
  if (!data.rows.length) return null
  const first = data.findings.find(({ count }) => count > 0)
  const views = data.findings.map(finding => findingView(finding, finding === first || finding.kind === 'broken'))
  return section(
    'rows',
    data.before === null ? 'What is wrong' : 'What changed, and what is still wrong',
    ...views,
    ...search(),
  )
}
