// The chart of each candidate's score against the calls that had been spent.

import { make, note, section, shape, withArrowKeys } from './dom.js'
import {
  bestFirst,
  data,
  everyCandidate,
  figure,
  goodness,
  standingOf,
  standingText,
  stateOf,
  titleOf,
} from './model.js'
import { inspect } from './panel.js'

const PLOT = { left: 48, right: 14, top: 22, bottom: 250 }
/** Candidates with no score lie in a strip under the plot. */
const [STRIP_Y, CHART_HEIGHT] = [274, 320]
/** A finger is wider than a dot, so a tap takes the nearest one within this many pixels. */
const REACH = 28
/** Dots are moved until their centres are this far apart, so that none hides another's. */
const APART = 9
/** The moves to try, in steps of that: sideways first, where the axis matters less. */
const MOVES = Array.from({ length: 41 * 21 }, (_, nth) => [(nth % 41) - 20, Math.floor(nth / 41) - 10]).sort(
  ([ax, ay], [bx, by]) => Math.hypot(ax, 4 * ay) - Math.hypot(bx, 4 * by),
)

/** @typedef {{ candidate: number, x: number, y: number }} Point */

/** @param {number} width */
function scales(width) {
  const scores = everyCandidate.map(standingOf).filter(score => score !== null)
  let [low, high] = scores.length ? [Math.min(...scores), Math.max(...scores)] : [0, 1]
  const margin = (high - low) / 10 || Math.abs(high) / 10 || 0.1
  ;[low, high] = data.unbounded
    ? [low - margin, high + margin]
    : [low < 0 ? low - margin : Math.max(0, low - margin), Math.min(1, high + margin)]
  const mostCalls = Math.max(1, ...data.candidates.map(({ calls }) => calls))
  const x = (/** @type {number} */ calls) => PLOT.left + 8 + ((width - PLOT.left - PLOT.right - 8) * calls) / mostCalls
  const y = (/** @type {number} */ score) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (score - low)) / (high - low)
  return { low, high, mostCalls, x, y }
}

/** @param {number} width @param {ReturnType<typeof scales>} scale */
function axes(width, { low, high, mostCalls, x, y }) {
  const levels = ticks(low, high).flatMap(score => [
    shape('path', { class: 'rule', d: `M${PLOT.left} ${y(score)}H${width - PLOT.right}` }),
    shape('text', { x: 0, y: y(score) + 4 }, figure(score)),
  ])
  const spent = ticks(0, mostCalls).filter(Number.isInteger)
  return [
    ...levels,
    ...spent.map(calls => shape('text', { x: x(calls), y: STRIP_Y + 24, 'text-anchor': 'middle' }, String(calls))),
  ]
}

/** A few round numbers in a range. @param {number} low @param {number} high */
export function ticks(low, high) {
  const rough = (high - low) / 5
  const unit = 10 ** Math.floor(Math.log10(rough))
  const step = unit * ([1, 2, 5].find(factor => factor * unit >= rough) ?? 10)
  const first = Math.ceil(low / step)
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, nth) => (first + nth) * step)
}

/** @param {Point[]} points In order of calls. @param {number} end */
function bestSoFar(points, end) {
  let [path, best] = ['', -Infinity]
  for (const { candidate, x, y } of points) {
    const { score } = data.candidates[candidate]
    if (score === null || goodness(score) <= best) continue
    path += path ? `H${x}V${y}` : `M${x} ${y}`
    best = goodness(score)
  }
  return path && shape('path', { class: 'best-so-far', d: `${path}H${end}` })
}

/** @param {Point} point */
function dot({ candidate, x, y }) {
  const label = `${titleOf(candidate)}: ${standingText(candidate)}`
  const attributes = { cx: x, cy: y, r: candidate === data.after ? 7 : 4.5, role: 'button', 'aria-label': label }
  const element = shape('circle', { ...attributes, class: stateOf(candidate) }, shape('title', {}, label))
  element.addEventListener('keydown', event => {
    if (event.key !== 'Enter' && event.key !== ' ') return
    event.preventDefault()
    inspect({ candidate })
  })
  return element
}

/** @param {Point[]} points The first keep their places. @param {number} width */
function spreadOut(points, width) {
  points.forEach((point, nth) => {
    const earlier = points.slice(0, nth)
    const isFree = (/** @type {{ x: number, y: number }} */ { x, y }) =>
      x > PLOT.left &&
      x < width &&
      y > 0 &&
      earlier.every(other => Math.abs(other.x - x) >= APART || Math.hypot(other.x - x, other.y - y) >= APART)
    const moved = (/** @type {number[]} */ [right, down]) => ({ x: point.x + APART * right, y: point.y + APART * down })
    Object.assign(point, moved(MOVES.find(move => isFree(moved(move))) ?? [0, 0]))
  })
}

/** @param {number} width */
function chart(width) {
  const scale = scales(width)
  const points = bestFirst
    .filter(candidate => candidate !== data.today)
    .map(candidate => {
      const standing = standingOf(candidate)
      return {
        candidate,
        x: scale.x(data.candidates[candidate].calls),
        y: standing === null ? STRIP_Y : scale.y(standing),
      }
    })
  spreadOut(points, width)
  points.sort((a, b) => a.x - b.x)
  const [dots, best] = [points.map(dot), points.findIndex(({ candidate }) => candidate === data.after)]
  withArrowKeys(dots, best)
  const labelAt = {
    x: points[best].x,
    y: points[best].y - 12,
    'text-anchor': points[best].x > width / 2 ? 'end' : 'start',
  }
  const element = shape(
    'svg',
    { width, height: CHART_HEIGHT, role: 'group', 'aria-label': 'Validation score against metric calls' },
    ...axes(width, scale),
    shape('text', { x: width / 2, y: CHART_HEIGHT - 4, 'text-anchor': 'middle' }, 'metric calls spent'),
    points.some(({ y }) => y === STRIP_Y) && shape('text', { x: 0, y: STRIP_Y + 4 }, 'none'),
    bestSoFar(points, width - PLOT.right),
    // The solid ones go on top.
    ...dots.toSorted((a, b) => Number(a.matches('.validated, .winner')) - Number(b.matches('.validated, .winner'))),
    shape('text', { ...labelAt, class: 'winner' }, titleOf(data.after)),
  )
  element.addEventListener('click', ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect()
    const distances = points.map(({ x, y }) => Math.hypot(left + x - clientX, top + y - clientY))
    const nearest = distances.indexOf(Math.min(...distances))
    if (distances[nearest] > REACH) return
    dots[nearest].focus()
    inspect({ candidate: points[nearest].candidate })
  })
  return element
}

export function progress() {
  const frame = make('div', { class: 'chart', style: `height: ${CHART_HEIGHT}px` })
  // It is drawn at its real size, so that its labels stay readable on a phone.
  new ResizeObserver(() => frame.replaceChildren(chart(frame.clientWidth))).observe(frame)
  const explanation =
    'A solid dot was run on every validation row, and a hollow one is an estimate. The line is the best so far. Crowded dots are moved apart. Choose a dot to open it.'
  return section('progress', 'Validation score as the run went on', frame, note(explanation))
}
