// Draws the report from the JSON beside it. Users' text only ever becomes a text node.

/**
 * @typedef {{ id: string, parents: string[], iteration: number, rejected: boolean, score: number | null, calls: number, cells: (number | null)[] }} Entry
 * @typedef {{ score: number | null, output: string, feedback: string, trace: string }} Side
 * @typedef {{ count: number, rows: { id: string, row: string, seed: Side, best: Side }[] }} Changes
 * @type {{
 *   runId: string, headline: string, sentences: string[], error: string | null, usage: string[], higherIsBetter: boolean,
 *   bestId: string, bestText: string, diff: ['=' | '-' | '+', string][], candidates: Entry[], rowIds: string[],
 *   fixed: Changes, broken: Changes, unbounded: boolean,
 *   tradeOffs: { id: string, score: number, chars: number, cost: number | null, text: string }[],
 *   timeline: { endMs: number, lanes: { reflects: boolean, bars: [number, number, keyof typeof KINDS][] }[] },
 * }}
 */
const data = JSON.parse(section('data').textContent ?? '')
const KINDS = { validation: '--accent', minibatch: '--warm', test: '--green', reflection: '--violet' }
const SVG_TAGS = ['svg', 'path', 'circle', 'text', 'title']
const validated = data.candidates.flatMap(entry => (entry.score === null ? [] : [{ ...entry, score: entry.score }]))
const goodness = (/** @type {number} */ score) => (data.higherIsBetter ? score : 1 - score)
const figure = (/** @type {number} */ score) =>
  data.unbounded ? String(Number(score.toPrecision(4))) : score.toFixed(2)

/** The ends of a scale that holds these scores. @param {number[]} scores */
function rangeOf(scores) {
  if (!data.unbounded || !scores.length) return [0, 1]
  const [low, high] = [scores.reduce((a, b) => Math.min(a, b)), scores.reduce((a, b) => Math.max(a, b))]
  return low < high ? [low, high] : [low - 1, high + 1]
}

const colour = (/** @type {string} */ name) => getComputedStyle(document.body).getPropertyValue(name)

/** @param {string} id */
function section(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id))
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes = {}, ...children) {
  const space = SVG_TAGS.includes(tag) ? '2000/svg' : '1999/xhtml'
  const element = document.createElementNS(`http://www.w3.org/${space}`, tag)
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value))
  element.append(...children)
  return element
}

const note = (/** @type {(Node | string)[]} */ ...parts) => make('p', { class: 'soft' }, ...parts)
const key = (/** @type {string} */ label, /** @type {string} */ name) =>
  make('span', { class: 'key', style: `--colour: var(${name})` }, label)

/** @param {Entry} entry @param {number} x @param {number} y @param {boolean} winning */
function dot(entry, x, y, winning) {
  const state = entry.score?.toFixed(3) ?? (entry.rejected ? 'rejected' : 'not validated')
  const style = entry.score === null ? 'unvalidated' : winning ? 'winning' : ''
  const r = entry.id === data.bestId ? 6 : 4
  return make('circle', { cx: x, cy: y, r, class: style }, make('title', {}, `${entry.id}: ${state}`))
}

/** A canvas that is painted again when the theme changes. @param {(pen: CanvasRenderingContext2D) => void} paint */
function canvas(/** @type {number} */ width, /** @type {number} */ height, /** @type {number} */ shown, paint) {
  const element = /** @type {HTMLCanvasElement} */ (make('canvas', { width, height, style: `height: ${shown}px` }))
  const draw = () => paint(/** @type {CanvasRenderingContext2D} */ (element.getContext('2d')))
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw)
  draw()
  return element
}

function verdict() {
  const sentences = data.sentences.map(sentence => make('p', {}, sentence))
  if (data.error) sentences.push(make('pre', {}, `Error: ${data.error}`))
  section('verdict').append(
    make('h1', {}, data.headline),
    ...sentences,
    note([`run ${data.runId}`, ...data.usage].join(' · ')),
  )
}

function diff() {
  const words = make('pre')
  for (const [mark, text] of data.diff) words.append(mark === '=' ? text : make(mark === '+' ? 'ins' : 'del', {}, text))
  section('diff').append(
    words,
    make('details', {}, make('summary', {}, 'The winner alone'), make('pre', {}, data.bestText)),
  )
}

function progress() {
  const mostCalls = Math.max(1, ...data.candidates.map(entry => entry.calls))
  const x = (/** @type {number} */ calls) => 36 + (450 * calls) / mostCalls
  const [low, high] = rangeOf(validated.map(entry => entry.score))
  const y = (/** @type {number} */ score) => 230 - (220 * (score - low)) / (high - low)
  const chart = make('svg', { viewBox: '0 0 500 256', role: 'img', 'aria-label': 'Score against calls' })
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const [calls, score] = [Math.round(share * mostCalls), low + share * (high - low)]
    chart.append(
      make('path', { class: 'rule', d: `M36 ${y(score)}H486` }),
      make('text', { x: 0, y: y(score) + 4 }, figure(score)),
      make('text', { x: x(calls), y: 250, 'text-anchor': 'middle' }, String(calls)),
    )
  }
  const inOrder = validated.toSorted((a, b) => a.calls - b.calls)
  let best = inOrder[0]
  let steps = best ? `M${x(best.calls)} ${y(best.score)}` : 'M486 0'
  for (const entry of inOrder) {
    if (goodness(entry.score) > goodness(best.score)) best = entry
    steps += `H${x(entry.calls)}V${y(best.score)}`
  }
  chart.append(make('path', { class: 'best-so-far', d: `${steps}H486` }))
  chart.append(...inOrder.map(entry => dot(entry, x(entry.calls), y(entry.score), entry.id === data.bestId)))
  section('progress').append(chart, note('The line is the best so far.'))
}

function lineage() {
  /** @type {Map<string, { depth: number, lane: number }>} */
  const places = new Map()
  let lanes = 0
  const place = (/** @type {Entry} */ entry, /** @type {number} */ depth) => {
    const children = data.candidates.filter(child => child.parents[0] === entry.id)
    places.set(entry.id, { depth, lane: lanes })
    if (!children.length) lanes++
    for (const child of children) place(child, depth + 1)
  }
  place(data.candidates[0], 0)
  const winning = new Set([data.bestId])
  for (const entry of data.candidates.toReversed())
    if (winning.has(entry.id)) entry.parents.forEach(id => winning.add(id))

  const stride = Math.min(80, 450 / Math.max(1, ...[...places.values()].map(({ depth }) => depth)))
  const spacing = Math.max(17, Math.min(36, 230 / lanes))
  const at = (/** @type {string} */ id) => [
    14 + stride * (places.get(id)?.depth ?? 0),
    20 + spacing * (places.get(id)?.lane ?? 0),
  ]
  const tree = make('svg', { viewBox: `0 0 500 ${spacing * lanes + 16}`, role: 'img', 'aria-label': 'Lineage' })
  for (const entry of data.candidates) {
    const [[x, y], wins] = [at(entry.id), winning.has(entry.id)]
    for (const [fromX, fromY] of entry.parents.map(at)) {
      const middle = (fromX + x) / 2
      tree.prepend(
        make('path', {
          class: wins ? 'edge winning' : 'edge',
          d: `M${fromX} ${fromY}C${middle} ${fromY} ${middle} ${y} ${x} ${y}`,
        }),
      )
    }
    tree.append(dot(entry, x, y, wins))
    if (entry.score !== null && stride > 30) tree.append(make('text', { x: x + 5, y: y - 5 }, figure(entry.score)))
  }
  section('lineage').append(
    make('div', { class: 'scroll' }, tree),
    note("Blue is the winner's ancestry. Hollow candidates were not validated."),
  )
}

function heatMap() {
  const entries = validated
    .filter(entry => entry.cells.length)
    .toSorted((a, b) => goodness(b.score) - goodness(a.score))
  if (!entries.length) return section('heat').append(note('No candidate has been validated.'))
  const [low, high] = rangeOf(
    entries.flatMap(({ cells }) => cells.flatMap(cell => (cell === null ? [] : [cell / 100]))),
  )
  const shade = (/** @type {number | null} */ cell) => (cell === null ? 0 : goodness((cell / 100 - low) / (high - low)))
  const ease = data.rowIds.map((_, row) => entries.reduce((sum, entry) => sum + shade(entry.cells[row]), 0))
  const rows = data.rowIds.map((_, row) => row).sort((a, b) => ease[b] - ease[a])
  // Browsers refuse a wider canvas, and no screen could show it.
  const width = Math.min(rows.length, 4000)
  const rowAt = (/** @type {number} */ share) => rows[Math.min(rows.length - 1, Math.floor(share * rows.length))]
  const map = canvas(width, entries.length, Math.min(500, entries.length * 14), pen => {
    pen.fillStyle = colour('--empty')
    pen.fillRect(0, 0, width, entries.length)
    pen.fillStyle = colour('--accent')
    entries.forEach(({ cells }, line) => {
      const cell = (/** @type {number} */ column) => cells[rowAt((column + 0.5) / width)]
      for (let from = 0, to = 1; from < width; from = to++) {
        while (to < width && cell(to) === cell(from)) to++
        pen.globalAlpha = shade(cell(from))
        pen.fillRect(from, line, to - from, 1)
      }
    })
    pen.globalAlpha = 1
  })
  const pointed = note(
    'The best candidate is at the top, and the easiest row on the left. Point at a cell for its score.',
  )
  map.addEventListener('pointermove', ({ offsetX, offsetY }) => {
    const entry = entries[Math.floor((offsetY / map.clientHeight) * entries.length)]
    const row = rowAt(Math.max(0, offsetX) / map.clientWidth)
    const cell = entry?.cells[row] ?? null
    if (entry)
      pointed.textContent = `${entry.id} (mean ${entry.score.toFixed(3)}) on row ${data.rowIds[row]}: ${cell === null ? 'a crash' : Number((cell / 100).toPrecision(6))}`
  })
  section('heat').append(map, note(key('best score', '--accent'), key('worst score', '--empty')), pointed)
}

function timeline() {
  const { endMs, lanes } = data.timeline
  if (!lanes.length) return section('timeline').append(note('This log has no timings.'))
  const [width, pitch] = [2160, Math.max(3, Math.min(14, Math.floor(420 / lanes.length)))]
  const chart = canvas(width, lanes.length * pitch, lanes.length * pitch, pen => {
    const colours = Object.fromEntries(Object.entries(KINDS).map(([kind, name]) => [kind, colour(name)]))
    pen.clearRect(0, 0, width, lanes.length * pitch)
    lanes.forEach(({ bars }, lane) => {
      for (const [start, end, kind] of bars) {
        pen.fillStyle = colours[kind]
        pen.fillRect(
          (start / endMs) * width,
          lane * pitch,
          Math.max(1, ((end - start) / endMs) * width - 1),
          pitch - 1 - Number(pitch > 6),
        )
      }
    })
  })
  const slots = lanes.filter(lane => !lane.reflects).length
  const keys = Object.entries(KINDS).map(([kind, name]) => key(kind, name))
  section('timeline').append(
    chart,
    note(...keys, `${slots} slots, then reflections, over ${(endMs / 1000).toFixed(1)} s`),
  )
}

function tradeOffs() {
  if (data.tradeOffs.length < 2) return section('trade-offs').remove()
  const lines = data.tradeOffs.map(({ id, score, chars, cost, text }) =>
    make(
      'details',
      {},
      make(
        'summary',
        {},
        `${id}: scores ${figure(score)} with ${chars} characters${cost === null ? '' : `, at $${cost.toPrecision(2)} a row`}`,
      ),
      make('pre', {}, text),
    ),
  )
  section('trade-offs').append(
    note('No other candidate matches one of these in score, length and cost at once.'),
    ...lines,
  )
}

/** @param {'fixed' | 'broken'} kind */
function changedRows(kind) {
  const { count, rows } = data[kind]
  const steps = (/** @type {string} */ trace) =>
    make('details', {}, make('summary', {}, 'Trace'), make('pre', {}, trace))
  const side = (/** @type {Side} */ { score, output, feedback, trace }) =>
    make(
      'td',
      {},
      make('pre', {}, output),
      note(`${score === null ? 'A crash.' : figure(score)} ${feedback}`),
      trace && steps(trace),
    )
  const lines = rows.map(row =>
    make('tr', {}, make('td', {}, make('pre', {}, row.row), note(`row ${row.id}`)), side(row.seed), side(row.best)),
  )
  const table = (/** @type {Node[]} */ body) =>
    make('table', {}, make('tr', {}, ...['Row', 'Seed', 'Winner'].map(name => make('th', {}, name))), ...body)
  section(kind).append(make('h2', {}, `Validation rows ${kind}: ${count}`))
  if (count) section(kind).append(table(lines.slice(0, 5)))
  if (count > 5)
    section(kind).append(make('details', {}, make('summary', {}, `${rows.length - 5} more`), table(lines.slice(5))))
}

verdict()
diff()
progress()
lineage()
tradeOffs()
heatMap()
timeline()
changedRows('fixed')
changedRows('broken')
