// The winner's line of descent, newest first, with every other candidate beside the ancestor that it came from.

import { reflectionView } from './candidate.js'
import { folded, make, note, paged, section, withArrowKeys } from './dom.js'
import { data, everyCandidate, nameOf } from './model.js'
import { chip } from './panel.js'

const GIST_CHARS = 160

/** What its reflection added. @param {number} candidate */
function gist(candidate) {
  const { edits, parents } = data.candidates[candidate]
  if (parents.length > 1) return note(`A merge of ${parents.map(nameOf).join(' and ')}.`)
  if (!parents.length || !edits) return null
  const added = edits.flat().filter(edit => typeof edit === 'string')
  const words = added
    .map(text => text.trim())
    .filter(Boolean)
    .join(' … ')
    .replace(/\s+/g, ' ')
  if (!words) return note('It only removed text, or changed white space.')
  return note(make('ins', {}, words.length > GIST_CHARS ? `${words.slice(0, GIST_CHARS).toWellFormed()}…` : words))
}

/** One line for each candidate with children off the winner's line. @param {number} ancestor @param {number[][]} sideChildren */
function branches(ancestor, sideChildren) {
  const family = [ancestor]
  for (const member of family) family.push(...sideChildren[member])
  return family
    .filter(parent => sideChildren[parent].length)
    .map(parent =>
      make(
        'div',
        { class: 'branch' },
        make('span', { class: 'soft' }, `from ${nameOf(parent)}`),
        ...sideChildren[parent].map(child => chip(child)),
      ),
    )
}

function failedReflections() {
  const failures = data.failedReflections
  const view = (/** @type {import('./data.js').Reflection} */ reflection) =>
    make('article', {}, make('h4', {}, `iteration ${reflection.iteration}`), reflectionView(reflection))
  return (
    failures.length > 0 &&
    folded(`Reflections that gave no candidate: ${failures.length}`, () => [paged(failures, view)])
  )
}

export function lineage() {
  const line = [data.after]
  for (const member of line) line.push(...data.candidates[member].parents.slice(0, 1))
  /** @type {number[][]} */
  const sideChildren = everyCandidate.map(() => [])
  for (const candidate of everyCandidate.slice(1)) {
    if (!line.includes(candidate) && candidate !== data.today)
      sideChildren[data.candidates[candidate].parents[0] ?? 0].push(candidate)
  }
  const steps = line.map(ancestor =>
    make('li', {}, make('div', { class: 'step' }, chip(ancestor), gist(ancestor)), ...branches(ancestor, sideChildren)),
  )
  const tree = make('ol', { class: 'descent' }, ...steps)
  withArrowKeys([...tree.querySelectorAll('button')])
  const best = data.summary.unfinished ? 'the best so far' : 'the winner'
  const lead = data.after ? `The line runs from ${best} down to the seed, with what each step added. ` : ''
  const explanation = `${lead}A number is the iteration that wrote a candidate, and ≈ marks an estimate.`
  return section(
    'lineage',
    data.after ? `Where ${best} came from` : 'What was tried',
    tree,
    note(explanation),
    failedReflections(),
  )
}
