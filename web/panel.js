// The panel that opens over the page, for one candidate or one row.

import { button, make } from './dom.js'
import { standingText, stateOf, titleOf } from './model.js'

/** @typedef {{ candidate: number, cell?: import('./data.js').MatrixCell }} OfCandidate */
/** @typedef {OfCandidate | { row: number, first?: number } | { passage: string }} Subject */
/** @typedef {{ title: string, content: import('./dom.js').Child[] }} View */

/**
 * What was opened since the panel was last closed. Each stays as it was left, for the way back.
 * @type {{ title: string, element: HTMLElement, scrollTop: number, focused: Element | null }[]}
 */
const trail = []
/** @type {(subject: Subject) => View} */
let viewOf

const heading = make('h2', { id: 'panel-title' })
const body = make('div', { class: 'panel-body', tabindex: 0 })
const back = button('← Back', () => {
  trail.pop()
  showLast()
})
const dialog = make(
  'dialog',
  { id: 'panel', 'aria-labelledby': 'panel-title' },
  make(
    'div',
    { class: 'panel-head' },
    back,
    heading,
    button('Close', () => dialog.close()),
  ),
  body,
)
// A selection that is dragged out of the panel also ends in a click on the backdrop.
let isPressedOutside = false
dialog.addEventListener('pointerdown', ({ target }) => (isPressedOutside = target === dialog))
dialog.addEventListener('click', ({ target }) => target === dialog && isPressedOutside && dialog.close())

heading.addEventListener('click', () => body.focus({ preventScroll: true }))

function showLast() {
  const { title, element, scrollTop, focused } = trail[trail.length - 1]
  heading.textContent = title
  back.hidden = trail.length < 2
  body.replaceChildren(element)
  if (!dialog.open) dialog.showModal()
  body.scrollTop = scrollTop
  // The keys that scroll go to what has the focus.
  const target = focused instanceof HTMLElement && body.contains(focused) ? focused : body
  target.focus({ preventScroll: true })
}

/** @param {typeof viewOf} views */
export function installPanel(views) {
  viewOf = views
  document.body.append(dialog)
}

/** @param {Subject} subject */
export function inspect(subject) {
  if (!dialog.open) trail.length = 0
  Object.assign(trail.at(-1) ?? {}, { scrollTop: body.scrollTop, focused: document.activeElement })
  const { title, content } = viewOf(subject)
  trail.push({ title, element: make('div', {}, ...content), scrollTop: 0, focused: null })
  showLast()
}

/** A candidate's name and score, which opens it. @param {number} candidate */
export function chip(candidate, withScore = true) {
  const label = [make('b', {}, titleOf(candidate)), withScore && ` ${standingText(candidate)}`]
  return button(label, () => inspect({ candidate }), { class: `chip ${stateOf(candidate)}` })
}
