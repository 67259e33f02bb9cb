// Several models: their table, and each one's test score against its cost.

import { make, note, section, shape } from './dom.js'
import { data, figure } from './model.js'
import { ticks } from './progress.js'

const PLOT = { left: 48, right: 20, top: 24, bottom: 220, height: 264 }

/** @typedef {import('./data.js').ModelPoint} Point */

/** Costs differ many times over, so their axis is logarithmic, unless one is free. @param {number[]} costs @param {number} width */
function costAxis(costs, width) {
  const isLogarithmic = Math.min(...costs) > 0
  const along = (/** @type {number} */ cost) => (isLogarithmic ? Math.log10(cost) : cost)
  const [least, most] = [along(Math.min(...costs)), along(Math.max(...costs))]
  const [from, length] = [PLOT.left + 24, width - PLOT.left - PLOT.right - 48]
  return (/** @type {number} */ cost) => from + length * (most > least ? (along(cost) - least) / (most - least) : 0.5)
}

/** @param {Point[]} points @param {number | null} bar The least score that would do. @param {number} width */
function chart(points, bar, width) {
  const scores = [...points.flatMap(({ score, interval }) => interval ?? [score]), ...(bar === null ? [] : [bar])]
  const room = (Math.max(...scores) - Math.min(...scores)) / 10 || 0.05
  const [low, high] = [Math.min(...scores) - room, Math.max(...scores) + room]
  const y = (/** @type {number} */ score) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (score - low)) / (high - low)
  const x = costAxis(
    points.map(({ cost }) => cost),
    width,
  )
  const across = (/** @type {string} */ style, /** @type {number} */ score) =>
    shape('path', { class: style, d: `M${PLOT.left} ${y(score)}H${width - PLOT.right}` })
  const marks = points.flatMap(({ name, score, interval, cost, isChosen }) => {
    const [side, step] = x(cost) > width / 2 ? ['end', -10] : ['start', 10]
    return [
      interval && shape('path', { class: 'interval', d: `M${x(cost)} ${y(interval[0])}V${y(interval[1])}` }),
      shape('circle', { cx: x(cost), cy: y(score), r: 6, class: isChosen ? 'winner' : 'validated' }),
      shape('text', { x: x(cost) + step, y: y(score) - 8, 'text-anchor': side, class: isChosen ? 'winner' : '' }, name),
      shape('text', { x: x(cost), y: PLOT.bottom + 18, 'text-anchor': 'middle' }, `$${Number(cost.toPrecision(2))}`),
    ]
  })
  return shape(
    'svg',
    { width, height: PLOT.height, role: 'img', 'aria-label': 'Test score against the cost of 1,000 rows' },
    ...ticks(low, high).flatMap(score => [
      across('rule', score),
      shape('text', { x: 0, y: y(score) + 4 }, figure(score)),
    ]),
    bar !== null && across('bar', bar),
    ...marks,
    shape('text', { x: width / 2, y: PLOT.height - 4, 'text-anchor': 'middle' }, 'cost of 1,000 rows'),
  )
}

export function models() {
  if (!data.models) return null
  const { table, points, bar } = data.models
  const line = (/** @type {string[]} */ cells, /** @type {number} */ nth) =>
    make('tr', {}, ...cells.map(cell => make(nth ? 'td' : 'th', {}, cell)))
  const frame = make('div', { class: 'chart', style: `height: ${PLOT.height}px` })
  new ResizeObserver(() => frame.replaceChildren(chart(points, bar, frame.clientWidth))).observe(frame)
  const dashed = bar === null ? '' : " The dashed line is today's score, less the margin."
  return section(
    'models',
    'Score against cost',
    make('div', { class: 'table', tabindex: 0 }, make('table', {}, ...table.map(line))),
    points.length > 0 && frame,
    points.length > 0 &&
      note(`Each dot is a model's test score with its best prompt, and its line is the 95% interval.${dashed}`),
    note(
      `The rest of this page is about ${data.models.shown ?? 'the seed'}. Each model's own logs are in the folder "models".`,
    ),
  )
}
