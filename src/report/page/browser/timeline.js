// What the scheduler had running, over time.

import { cellCanvas, legendKey, note, plural, section } from './dom.js'
import { data } from './model.js'

/** By the letter that a lane has for it. */
const CALL_KINDS = {
  v: ['validation and race rows', '--accent'],
  m: ['minibatch rows', '--warm'],
  t: [data.isEval ? 'rows' : 'test rows', '--green'],
  r: ['reflections', '--violet'],
}

export function timeline() {
  const { endMs, lanes } = data.timeline
  if (endMs === null || !lanes.length) return null
  const kinds = Object.entries(CALL_KINDS).filter(([letter]) => lanes.some(lane => lane.includes(letter)))
  const pitch = Math.max(2, Math.min(12, Math.floor(360 / lanes.length)))
  const picture = cellCanvas(lanes[0].length, lanes.length * pitch, (pen, colour) => {
    for (const [letter, [, name]] of kinds) {
      pen.fillStyle = colour(name)
      lanes.forEach((lane, nth) => {
        for (const busy of lane.matchAll(new RegExp(`${letter}+`, 'g')))
          pen.fillRect(busy.index, nth * pitch, busy[0].length, pitch - 1)
      })
    }
  })
  picture.style.height = `${picture.height}px`
  const slots = plural(lanes.filter(lane => !lane.includes('r')).length, 'row')
  const words = `Each line is one call at a time, over ${(endMs / 1000).toFixed(1)} s. Up to ${slots} ran at once, and a gap is idle time.`
  picture.role = 'img'
  picture.ariaLabel = words
  const keys = kinds.map(([, [label, name]]) => legendKey(label, name))
  return section('timeline', 'When the calls ran', picture, note(...keys), note(words))
}
