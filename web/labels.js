// Precision, recall and F1 for each label, and which labels are taken for which.

import { button, folded, make, note, paged, plural, section, withArrowKeys } from './dom.js'
import { data, titleOf } from './model.js'
import { inspect } from './panel.js'
import { rowCard } from './row.js'

/** A longer table is folded. */
const LABELS_IN_VIEW = 12
/** @type {('precision' | 'recall' | 'f1')[]} */
const RATES = ['precision', 'recall', 'f1']

const rateText = (/** @type {number | null} */ rate) => rate?.toFixed(2) ?? 'none'
const header = (/** @type {string} */ text, /** @type {string} */ scope) =>
  make('th', { scope, title: text }, make('span', {}, text))
const scrolling = (/** @type {Node} */ table) => make('div', { class: 'table', tabindex: 0 }, table)

/** @param {import('./data.js').LabelScores[]} labels */
function scoresTable(labels) {
  const line = (/** @type {import('./data.js').LabelScores} */ { name, rows, seed, best, worse }) => {
    const cells = RATES.map(rate => {
      const text = `${seed ? `${rateText(seed[rate])} → ` : ''}${rateText(best[rate])}`
      return rate === worse ? make('td', { class: 'error' }, `${text}, clearly worse`) : make('td', {}, text)
    })
    return make('tr', {}, header(name, 'row'), make('td', {}, String(rows)), ...cells)
  }
  const names = [data.labels.areFields ? 'Field' : 'Label', 'Rows', 'Precision', 'Recall', 'F1']
  return scrolling(make('table', {}, make('tr', {}, ...names.map(name => header(name, 'col'))), ...labels.map(line)))
}

/** @param {number} candidate @param {import('./data.js').MatrixCell} cell */
const cellName = (candidate, { expected, got }) => `Expected “${expected}”, and the ${titleOf(candidate)} gave “${got}”`

/** @param {number} candidate @param {import('./data.js').MatrixCell} cell @returns {import('./panel.js').View} */
export function cellView(candidate, cell) {
  const cards = paged(cell.rows, row => rowCard(row, [candidate]), 10)
  return {
    title: cellName(candidate, cell),
    content: [note(`${plural(cell.rows.length, 'row')} on this page.`), cards],
  }
}

/** @param {number} candidate @param {import('./data.js').MatrixCell[]} cells @param {string[]} lines @param {string[]} columns */
function matrix(candidate, cells, lines, columns) {
  const byPlace = new Map(cells.map(cell => [JSON.stringify([cell.expected, cell.got]), cell]))
  const place = (/** @type {string} */ expected, /** @type {string} */ got) => {
    const cell = byPlace.get(JSON.stringify([expected, got]))
    const attributes = cell && {
      class: expected === got ? 'right' : 'wrong',
      'aria-label': `${cellName(candidate, cell)}: ${cell.count}`,
    }
    return make('td', {}, cell && button(String(cell.count), () => inspect({ candidate, cell }), attributes))
  }
  const table = make(
    'table',
    { class: 'matrix' },
    make('tr', {}, make('td'), ...columns.map(got => header(got, 'col'))),
    ...lines.map(expected => make('tr', {}, header(expected, 'row'), ...columns.map(got => place(expected, got)))),
  )
  withArrowKeys([...table.querySelectorAll('button')])
  return make('div', {}, make('h3', {}, `Confusion matrix of the ${titleOf(candidate)}`), scrolling(table))
}

function matrices() {
  const { matrices: sides, noMatrix } = data.labels
  if (noMatrix) return [note(`There is no confusion matrix, because ${noMatrix}.`)]
  const cells = sides.flatMap(([, ofSide]) => ofSide)
  let lines = [...new Set(cells.map(({ expected }) => expected))].sort()
  // Only a corner of a large matrix is in view, so the commonest confusions go there.
  if (lines.length > LABELS_IN_VIEW) {
    const wrong = sides.at(-1)?.[1].filter(({ expected, got }) => expected !== got) ?? []
    const confused = wrong.sort((a, b) => b.count - a.count).flatMap(({ expected, got }) => [expected, got])
    lines = [...new Set([...confused.filter(label => lines.includes(label)), ...lines])]
  }
  const columns = [...new Set([...lines, ...cells.map(({ got }) => got)])]
  return [
    make('div', { class: 'pair' }, ...sides.map(([candidate, own]) => matrix(candidate, own, lines, columns))),
    note('A line is what was expected, and a column is what was given. Choose a cell to see its rows.'),
  ]
}

export function labels() {
  const { scores, split, areFields } = data.labels
  if (!data.rows.length) return null
  const inView = scores.filter(({ worse }, nth) => worse || nth < LABELS_IN_VIEW)
  const rest = scores.filter(label => !inView.includes(label))
  const rows = scores.length && !data.isEval ? `, on the ${split} rows` : ''
  return section(
    'labels',
    `By ${areFields ? 'field' : 'label'}${rows}`,
    scores.length > 0 && scoresTable(inView),
    rest.length > 0 && folded(`${rest.length} more`, () => [scoresTable(rest)]),
    ...matrices(),
  )
}
