// Every candidate on every row, as a grid that a pointer, a finger or the arrow keys can explore.

import { button, cellCanvas, choices, legendKey, make, note, section, withArrowKeys } from './dom.js'
import { bestFirst, callsOf, data, everyRow, goodness, meanOf, standingText, titleOf } from './model.js'
import { inspect } from './panel.js'
import { callText, rowName } from './row.js'

/** @type {import('./data.js').Split[]} */
const SPLITS = ['validation', 'test', 'train']
/** The line above the candidates, which stands for a whole column. */
const HEAD = -1

/** The candidates and the rows of one split: the best candidate first, and the hardest row. */
class Grid {
  /** @param {import('./data.js').Split} split */
  constructor(split) {
    const rows = everyRow.filter(row => data.rows[row].split === split)
    this.candidates = bestFirst.filter(candidate => rows.some(row => callsOf(candidate).has(row)))
    this.low = data.unbounded ? Infinity : 0
    this.high = data.unbounded ? -Infinity : 1
    /** @type {Map<number, number>} */
    this.ease = new Map()
    for (const row of rows) {
      const scores = this.candidates.map(candidate => this.#goodness(candidate, row)).filter(score => score !== null)
      this.ease.set(row, scores.reduce((total, score) => total + score, 0) / (scores.length || 1))
      this.low = Math.min(this.low, ...scores)
      this.high = Math.max(this.high, ...scores)
    }
    this.rows = rows.sort((a, b) => (this.ease.get(a) ?? 0) - (this.ease.get(b) ?? 0))
  }

  /** @param {number} candidate @param {number} row */
  #goodness(candidate, row) {
    const score = meanOf(callsOf(candidate).get(row) ?? [])
    return score === null ? null : goodness(score)
  }

  /** From 0 for the worst score to 1 for the best, or why there is none. @param {number} line @param {number} column */
  shade(line, column) {
    const [candidate, row] = [this.candidates[line], this.rows[column]]
    if (
      line !== HEAD &&
      callsOf(candidate)
        .get(row)
        ?.some(call => call.failed)
    )
      return 'failed'
    const score = line === HEAD ? (this.ease.get(row) ?? null) : this.#goodness(candidate, row)
    return score === null ? 'none' : (score - this.low) / (this.high - this.low || 1)
  }

  /** @param {number} line @param {number} column */
  describe(line, column) {
    const [candidate, row] = [this.candidates[line], this.rows[column]]
    if (line === HEAD) return `All candidates on ${rowName(row)}`
    const calls = callsOf(candidate).get(row)
    return `${titleOf(candidate)} on ${rowName(row)}: ${calls?.map(callText).join(', ') ?? 'not run'}`
  }

  /** @param {number} line @param {number} column */
  open(line, column) {
    inspect({ row: this.rows[column], first: this.candidates[line] })
  }

  /** @param {number} firstLine @param {number} lines */
  canvas(firstLine, lines) {
    return cellCanvas(this.rows.length, lines, (pen, colour) => {
      const [worst, best, failed] = ['--worst', '--accent', '--red'].map(name => rgb(colour(name)))
      const image = pen.createImageData(this.rows.length, lines)
      for (let cell = 0; cell < lines * this.rows.length; cell++) {
        const shade = this.shade(firstLine + Math.floor(cell / this.rows.length), cell % this.rows.length)
        if (shade === 'none') continue
        for (let part = 0; part < 4; part++) {
          image.data[4 * cell + part] =
            shade === 'failed' ? failed[part] : worst[part] + shade * (best[part] - worst[part])
        }
      }
      pen.putImageData(image, 0, 0)
    })
  }
}

/** With its opacity. @param {string} hex */
const rgb = hex => [...[1, 3, 5].map(at => parseInt(hex.trim().slice(at, at + 2), 16)), 255]
const clamp = (/** @type {number} */ value, /** @type {number} */ low, /** @type {number} */ high) =>
  Math.max(low, Math.min(high, value))

/**
 * Lets the user point at a cell and open it.
 * @param {Grid} grid
 * @param {HTMLElement} area It takes the keyboard's focus, and holds the cells.
 * @param {HTMLCanvasElement[]} canvases The head's, and the candidates'.
 * @param {HTMLElement} status
 */
function explore(grid, area, canvases, status) {
  const cursor = make('div', { class: 'cursor' })
  let [line, column] = [0, 0]
  function point(/** @type {number} */ toLine, /** @type {number} */ toColumn) {
    line = clamp(toLine, HEAD, grid.candidates.length - 1)
    column = clamp(toColumn, 0, grid.rows.length - 1)
    canvases[line === HEAD ? 0 : 1].after(cursor)
    cursor.style.cssText = `--line: ${Math.max(0, line)}; --column: ${column}`
    status.textContent = grid.describe(line, column)
  }
  canvases.forEach((canvas, nth) => {
    function follow(/** @type {MouseEvent} */ { clientX, clientY }) {
      const { left, top, width, height } = canvas.getBoundingClientRect()
      const under = Math.floor(((clientY - top) / height) * canvas.height)
      point(nth ? Math.max(0, under) : HEAD, Math.floor(((clientX - left) / width) * canvas.width))
    }
    canvas.addEventListener('pointermove', follow)
    canvas.addEventListener('click', event => {
      follow(event)
      grid.open(line, column)
    })
  })
  area.addEventListener('focus', () => point(line, column))
  area.addEventListener('keydown', event => {
    /** @type {Record<string, [number, number]>} */
    const moves = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-10, 0],
      PageDown: [10, 0],
      Home: [0, -Infinity],
      End: [0, Infinity],
    }
    const move = moves[event.key]
    if (move) {
      point(line + move[0], column + move[1])
      cursor.scrollIntoView({ block: 'nearest', inline: 'nearest' })
    } else if (event.key === 'Enter' || event.key === ' ') grid.open(line, column)
    else return
    event.preventDefault()
  })
}

/** @param {Grid} grid @param {HTMLElement} status */
function gridView(grid, status) {
  const label = (/** @type {number} */ candidate) => [titleOf(candidate), make('span', {}, standingText(candidate))]
  const names = grid.candidates.map(candidate => button(label(candidate), () => inspect({ candidate })))
  withArrowKeys(names)
  const canvases = [grid.canvas(HEAD, 1), grid.canvas(0, grid.candidates.length)]
  const area = make(
    'div',
    {
      class: 'cells',
      tabindex: 0,
      role: 'application',
      'aria-label': 'Scores. Move with the arrow keys, and open a cell with Enter.',
    },
    make('div', { class: 'head' }, canvases[0]),
    make('div', {}, canvases[1]),
  )
  explore(grid, area, canvases, status)
  return make(
    'div',
    { class: 'grid', style: `--lines: ${grid.candidates.length}; --columns: ${grid.rows.length}` },
    make('div', { class: 'names' }, make('div', { class: 'head' }, 'all'), ...names),
    area,
  )
}

export function heatMap() {
  const splits = SPLITS.filter(split => data.rows.some(row => row.split === split))
  if (!splits.length) return null
  const [frame, status] = [make('div'), make('p', { class: 'soft', role: 'status' })]
  const switcher = choices(
    splits.map(split => [`${split} rows`, split]),
    split => {
      status.textContent =
        'The hardest row is on the left. Choose a cell, or the top of a column, to see the row and its outputs.'
      frame.replaceChildren(gridView(new Grid(split), status))
    },
  )
  const keys = [legendKey('best score', '--accent'), legendKey('worst score', '--worst'), legendKey('failed', '--red')]
  return section(
    'heat',
    'Each candidate on each row',
    switcher,
    frame,
    status,
    note(...keys, legendKey('not run', '--page')),
  )
}
