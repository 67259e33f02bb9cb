// The rows that a reader should look at, and a search of all the rest.

import { make, note, paged, plural, section } from './dom.js'
import { bestFirst, callsOf, data, everyRow, sides, titleOf } from './model.js'
import { rowCard, rowName } from './row.js'

const wasRun = (/** @type {number} */ candidate, /** @type {number} */ row) => callsOf(candidate).has(row)

/** @param {import('./data.js').Finding} finding @param {number} row */
function whyUnsolved({ suspects }, row) {
  const [, answer, agreed] = suspects.find(([suspect]) => suspect === row) ?? []
  if (agreed) return `Likely a bad label: all ${agreed} strong candidates that tried it answered “${answer}”.`
  const tried = plural(bestFirst.filter(candidate => wasRun(candidate, row)).length, 'candidate')
  return `${tried} tried it${wasRun(data.after, row) ? '' : `, and the ${titleOf(data.after)} did not`}.`
}

/** The seed and the winner, or else the best candidate that was run on the row. @param {number} row */
function witnesses(row) {
  const hasTried = (/** @type {number} */ candidate) => wasRun(candidate, row)
  return sides.some(hasTried) ? sides : bestFirst.filter(hasTried).slice(0, 1)
}

/** @param {import('./data.js').Finding} finding @param {number} row */
function findingCard(finding, row) {
  if (finding.kind === 'unsolved') return rowCard(row, witnesses(row), whyUnsolved(finding, row))
  if (finding.kind !== 'errored') return rowCard(row, sides)
  const hasFailed = (/** @type {number} */ candidate) =>
    callsOf(candidate)
      .get(row)
      ?.some(call => call.failed)
  const failed = bestFirst.filter(hasFailed)
  return rowCard(row, failed.slice(0, 2), `It failed for ${plural(failed.length, 'candidate')}.`)
}

/** @param {import('./data.js').Finding} finding @param {boolean} isOpen */
function findingView(finding, isOpen) {
  const { kind, title, count, rows } = finding
  const heading = make('h3', {}, title)
  if (!count) return make('div', { class: `finding ${kind} none` }, heading)
  return make(
    'details',
    { class: `finding ${kind}`, ...(isOpen && { open: '' }) },
    make('summary', {}, heading),
    rows.length < count && note(`This page has the first ${rows.length}.`),
    paged(rows, row => findingCard(finding, row)),
  )
}

const plain = (/** @type {string} */ text) => text.toLowerCase().replace(/\s+/g, ' ')

/** Makes the cards of the rows that have these words, with a candidate whose call has them. @param {string} words */
function cardsWith(words) {
  const has = (/** @type {string | null} */ text) => text !== null && plain(text).includes(words)
  const inText = data.texts.map(has)
  const inAnswer = data.answers.map(texts => texts.some(text => inText[text]))
  const cards = []
  for (const row of everyRow) {
    const { expected, fields } = data.rows[row]
    const inCall = (/** @type {number} */ candidate) =>
      callsOf(candidate)
        .get(row)
        ?.some(({ answer }) => inAnswer[answer])
    const isOnUsualCard = [rowName(row), expected, ...(fields ?? []).flat()].some(has) || sides.some(inCall)
    const other = isOnUsualCard ? undefined : bestFirst.find(inCall)
    if (!isOnUsualCard && other === undefined) continue
    const card = () => rowCard(row, other === undefined ? witnesses(row) : [other])
    if ([rowName(row), data.rows[row].id].map(plain).includes(words)) cards.unshift(card)
    else cards.push(card)
  }
  return cards
}

function search() {
  const box = make('input', {
    type: 'search',
    placeholder: 'Find a row by its id or any text',
    'aria-label': 'Find a row',
  })
  const results = make('div', { id: 'found' })
  box.addEventListener('input', () => {
    const words = plain(box.value.trim())
    if (!words) return results.replaceChildren()
    const cards = cardsWith(words)
    const found = make('p', { class: 'soft', role: 'status' }, `Found ${plural(cards.length, 'row')}.`)
    results.replaceChildren(
      found,
      paged(cards, card => card()),
    )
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
