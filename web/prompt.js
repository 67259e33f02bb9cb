// A candidate's text or its diff, with the means to take it away.

import { diffView, textBox } from './diff.js'
import { button, choices, make, note } from './dom.js'
import { data, newText } from './model.js'

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text)
    return true
  } catch {
    // A page that is served over plain HTTP has no clipboard API.
    const supply = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData('text/plain', text)
      event.preventDefault()
    }
    document.addEventListener('copy', supply)
    const isCopied = document.execCommand('copy')
    document.removeEventListener('copy', supply)
    return isCopied
  }
}

/** @param {string} text */
export function copyButton(text) {
  const element = button('Copy', async () => {
    element.textContent = (await copy(text)) ? 'Copied' : 'The browser refused'
    setTimeout(() => (element.textContent = 'Copy'), 2000)
  })
  element.ariaLive = 'polite'
  return element
}

/** @param {string} label @param {string} name @param {string} text */
function downloadButton(label, name, text) {
  return button(label, () => {
    const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }))
    make('a', { href, download: name.replace(/[^\p{L}\d._-]/gu, '_') }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  })
}

/** @param {string | undefined} name @param {import('./model.js').Piece[]} pieces @param {string | null} from */
function componentView(name, pieces, from) {
  const text = newText(pieces)
  const isChanged = from !== null && pieces.some(({ kind }) => kind !== 'kept')
  const shown = make('div')
  /** @type {[string, Node][]} */
  const forms = [['Text', textBox([text])]]
  if (isChanged) forms.unshift([`Changes from ${from}`, diffView(pieces)])
  const switcher = choices(forms, view => shown.replaceChildren(view))
  const tools = make(
    'div',
    { class: 'tools' },
    name && make('h3', {}, name),
    switcher || (from !== null && note(`The same as in ${from}.`)),
    make('span', { class: 'spacer' }),
    copyButton(text),
    downloadButton('Download', `${name ?? 'prompt'}.txt`, text),
  )
  return make('div', { class: 'component' }, tools, shown)
}

/** @param {import('./model.js').Piece[][] | null} changes @param {string | null} from What they are changes from. */
export function promptView(changes, from) {
  if (!changes) return [note('Its text is left out of this page. The log folder has it.')]
  const names = changes.length === data.components.length ? data.components : []
  const views = changes.map((pieces, component) => componentView(names[component], pieces, from))
  if (!names.length) return views
  const named = Object.fromEntries(names.map((name, component) => [name, newText(changes[component])]))
  return [
    ...views,
    make('p', {}, downloadButton('Download all as JSON', 'prompt.json', JSON.stringify(named, null, 2))),
  ]
}
