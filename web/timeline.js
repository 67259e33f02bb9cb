// What the scheduler had running, over time.

import { cellCanvas, legendKey, note, plural, section } from './dom.js'
import { data } from './model.js'

/** By the letter that a line has for it. */
const CALL_KINDS = {
  v: ['validation and race rows', '--accent'],
  m: ['minibatch rows', '--warm'],
  t: [data.isEval ? 'rows' : 'test rows', '--green'],
  r: ['reflections', '--violet'],
}

export function timeline() {
  const lines = data.timeline
  if (!lines.length) return null
  const kinds = Object.entries(CALL_KINDS).filter(([letter]) => lines.some(line => line.includes(letter)))
  const pitch = Math.max(2, Math.min(12, Math.floor(360 / lines.length)))
  const picture = cellCanvas(lines[0].length, lines.length * pitch, (pen, colour) => {
    for (const [letter, [, name]] of kinds) {
      pen.fillStyle = colour(name)
      lines.forEach((line, nth) => {
        for (const busy of line.matchAll(new RegExp(`${letter}+`, 'g')))
          pen.fillRect(busy.index, nth * pitch, busy[0].length, pitch - 1)
      })
    }
  })
  picture.style.height = `${picture.height}px`
  const slots = plural(lines.filter(line => !line.includes('r')).length, 'row')
  const words = `Each line is one call at a time, over ${(data.elapsedMs / 1000).toFixed(1)} s. Up to ${slots} ran at once, and a gap is idle time.`
  picture.role = 'img'
  picture.ariaLabel = words
  const keys = kinds.map(([, [label, name]]) => legendKey(label, name))
  return section('timeline', 'When the calls ran', picture, note(...keys), note(words))
}
