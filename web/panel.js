// The panel that opens over the page, for one candidate or one row.

import { button, make } from './dom.js'
import { standingText, stateOf, titleOf } from './model.js'

/** @typedef {{ candidate: number } | { row: number, first?: number }} Subject */
/** @typedef {{ title: string, content: import('./dom.js').Child[] }} View */

/** What was opened since the panel was last closed. @type {Subject[]} */
const trail = []
/** @type {(subject: Subject) => View} */
let viewOf

const heading = make('h2', { id: 'panel-title', tabindex: -1 })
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
dialog.addEventListener('click', ({ target }) => target === dialog && dialog.close())

function showLast() {
  const { title, content } = viewOf(trail[trail.length - 1])
  heading.textContent = title
  back.hidden = trail.length < 2
  body.replaceChildren(make('div', {}, ...content))
  if (!dialog.open) dialog.showModal()
  body.scrollTop = 0
  heading.focus()
}

/** @param {typeof viewOf} views */
export function installPanel(views) {
  viewOf = views
  document.body.append(dialog)
}

/** @param {Subject} subject */
export function inspect(subject) {
  if (!dialog.open) trail.length = 0
  trail.push(subject)
  showLast()
}

/** A candidate's name and score, which opens it. @param {number} candidate */
export function chip(candidate, withScore = true) {
  const label = [make('b', {}, titleOf(candidate)), withScore && ` ${standingText(candidate)}`]
  return button(label, () => inspect({ candidate }), { class: `chip ${stateOf(candidate)}` })
}
