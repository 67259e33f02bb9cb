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

/** This many unchanged words in a row end a passage. */
const WORDS_BETWEEN_PASSAGES = 8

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

const oldText = (/** @type {Piece[]} */ pieces) =>
  pieces.map(({ kind, text }) => (kind === 'added' ? '' : text)).join('')

/** Changes that are close together, and the long unchanged texts between them. @param {Piece[]} pieces */
function passages(pieces) {
  /** @type {Piece[][]} */
  const found = [[]]
  for (const piece of pieces) {
    if (piece.kind === 'kept' && countWords([piece]) >= WORDS_BETWEEN_PASSAGES) found.push([piece], [])
    else found.at(-1)?.push(piece)
  }
  return found
}

/** @param {Piece[]} pieces */
export function diffView(pieces) {
  if (isRewritten(pieces)) {
    const side = (/** @type {string} */ name, /** @type {string} */ text) =>
      make('div', {}, note(name), textBox([text]))
    return make(
      'div',
      { class: 'sides rewrite' },
      side('Before', oldText(pieces)),
      side('After: most words changed', newText(pieces)),
    )
  }
  /** @type {(piece: Piece) => (string | HTMLElement)[]} */
  const marked = piece =>
    piece.kind === 'kept'
      ? unchanged(piece.text, piece === pieces[0], piece === pieces.at(-1))
      : [make(piece.kind === 'added' ? 'ins' : 'del', {}, piece.text)]
  const whole = (/** @type {Piece[]} */ passage) => [
    make('del', { class: 'passage' }, oldText(passage)),
    make('ins', { class: 'passage' }, newText(passage)),
  ]
  return textBox(passages(pieces).flatMap(passage => (isRewritten(passage) ? whole(passage) : passage.flatMap(marked))))
}
