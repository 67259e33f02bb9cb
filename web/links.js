// Makes links of what a sentence of the verdict names.

import { textBox } from './diff.js'
import { button, make, note } from './dom.js'
import { changesOf, data, everyRow, newText, sides } from './model.js'
import { chip, inspect } from './panel.js'
import { rowCard } from './row.js'

/** Words of the sentences, and the sections that they lead to. @type {Record<string, string>} */
const SECTIONS = {
  'Commonest confusions': 'labels',
  'Accuracy by label': 'labels',
  'Clearly worse': 'labels',
  'F1 by label': 'labels',
  'F1 by field': 'labels',
  'Judge and person still disagree': 'rows',
}
const PASSAGE = 'a long passage'
const NAMED = new RegExp(
  `(^(?:${Object.keys(SECTIONS).join('|')})|(?<=^The winner copies )${PASSAGE}|(?<=^Candidate )\\S+)`,
)

/** @param {string} words */
function link(words) {
  if (words === PASSAGE) return button(words, () => inspect({ passage: data.copiedPassage ?? '' }), { class: 'link' })
  if (Object.hasOwn(SECTIONS, words)) return make('a', { href: `#${SECTIONS[words]}` }, words)
  const candidate = data.candidates.findIndex(({ id }) => id === words)
  return candidate < 0 ? words : chip(candidate, false)
}

/** @param {string} sentence */
export const withLinks = sentence => sentence.split(NAMED).map((words, nth) => (nth % 2 ? link(words) : words))

/** @param {string} passage In lower case, and between two ellipses. @returns {import('./panel.js').View} */
export function passageView(passage) {
  const words = passage.slice(1, -1).trim()
  const pattern = new RegExp(`(${words.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').replaceAll(' ', '\\s+')})`, 'i')
  const text = (changesOf(data.after) ?? []).map(newText).join('\n\n')
  const marked = text.split(pattern).map((part, nth) => (nth % 2 ? make('mark', {}, part) : part))
  const isSource = (/** @type {number} */ row) =>
    data.rows[row].split === 'train' && data.rows[row].fields?.some(([, value]) => pattern.test(value))
  const source = everyRow.find(isSource)
  const content = [
    make('p', {}, `“${passage}”`),
    textBox(marked),
    source === undefined ? note('Its row is not on this page. trainset.json has it.') : rowCard(source, sides),
  ]
  return { title: 'The passage that the winner copies', content }
}
