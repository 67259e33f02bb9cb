// The changes from one text to another, in a form that can be read.

import { button, make, note, plural } from './dom.js'
import { newText } from './model.js'

/** @typedef {import('./model.js').Piece} Piece */

/** What stays in view on each side of a change. */
const CONTEXT = { lines: 2, chars: 160 }
/** Less than this is not worth folding. */
const SHORTEST_FOLD = { lines: 3, chars: 200 }
/** Above this share of changed words, marks in one text would bury it. */
const MOSTLY_CHANGED = 0.5

const countWords = (/** @type {Piece[]} */ pieces) =>
  pieces.reduce((sum, { text }) => sum + text.split(/\S+/).length - 1, 0)

/** Whether much of the old text is gone, and much of the new is new. @param {Piece[]} pieces */
function isRewritten(pieces) {
  const [kept, added, dropped] = ['kept', 'added', 'dropped'].map(kind =>
    countWords(pieces.filter(piece => piece.kind === kind)),
  )
  const swaps = pieces.filter(({ kind }) => kind === 'dropped').length
  return swaps > 3 && added + dropped > MOSTLY_CHANGED * (2 * kept + added + dropped)
}

/** Unchanged text, with all but its ends behind a button. @param {string} text @param {boolean} isFirst @param {boolean} isLast */
function unchanged(text, isFirst, isLast) {
  const lines = text.split(/(?<=\n)/)
  const head = isFirst ? '' : [...lines.slice(0, CONTEXT.lines + 1).join('')].slice(0, CONTEXT.chars).join('')
  const tail = isLast ? '' : [...lines.slice(-CONTEXT.lines - 1).join('')].slice(-CONTEXT.chars).join('')
  const middle = text.slice(head.length, Math.max(head.length, text.length - tail.length))
  if (middle.length < SHORTEST_FOLD.chars && middle.split('\n').length <= SHORTEST_FOLD.lines) return [text]
  const fold = button(
    `Show ${plural(middle.length, 'unchanged character')}`,
    () => {
      fold.closest('pre')?.focus()
      fold.replaceWith(middle)
    },
    { class: 'fold' },
  )
  return [head, fold, tail]
}

/** @param {import('./dom.js').Child[]} parts */
export function textBox(parts) {
  const box = make('pre', { class: 'prompt', tabindex: 0 })
  for (const part of parts) box.append(part || '')
  return box
}

/** @param {Piece[]} pieces */
export function diffView(pieces) {
  if (isRewritten(pieces)) {
    const old = pieces.map(({ kind, text }) => (kind === 'added' ? '' : text)).join('')
    const side = (/** @type {string} */ name, /** @type {string} */ text) =>
      make('div', {}, note(name), textBox([text]))
    return make(
      'div',
      { class: 'sides rewrite' },
      side('Before', old),
      side('After: most words changed', newText(pieces)),
    )
  }
  return textBox(
    pieces
      .map(({ kind, text }, nth) =>
        kind === 'kept'
          ? unchanged(text, nth === 0, nth === pieces.length - 1)
          : make(kind === 'added' ? 'ins' : 'del', {}, text),
      )
      .flat(),
  )
}
