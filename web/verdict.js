// The top of the page: the verdict, and the text that it is about.

import { metricText } from './candidate.js'
import { folded, make, note, section } from './dom.js'
import { withLinks } from './links.js'
import { changesOf, data, nameOf, newText, overallChanges } from './model.js'
import { chip } from './panel.js'
import { copyButton, promptView } from './prompt.js'

/** @param {NonNullable<import('./data.js').Summary['unfinished']>} unfinished */
function unfinishedView({ why, instruction, command }) {
  return make(
    'div',
    { id: 'unfinished' },
    make('p', {}, `${why} ${instruction}`),
    command && make('div', { class: 'tools' }, make('code', {}, command), copyButton(command)),
  )
}

export function verdict() {
  const { headline, unfinished, figures, sentences, error, usage } = data.summary
  const tiles = figures.map(({ name, value, note: more }) =>
    make('div', {}, make('dt', {}, name), make('dd', {}, make('b', {}, value), note(more))),
  )
  return make(
    'header',
    { id: 'verdict' },
    note(`${data.isEval ? 'Eval' : 'Run'} ${data.runId}`),
    make('h1', {}, headline),
    unfinished && unfinishedView(unfinished),
    error && make('pre', { class: 'error' }, `Error: ${error}`),
    make('dl', { class: 'figures' }, ...tiles),
    ...sentences.map(sentence => make('p', {}, ...withLinks(sentence))),
    usage.length > 0 && folded('Calls, tokens and cost', () => usage.map(line => note(line))),
  )
}

export function winner() {
  // Outputs that were in the data have no prompt.
  if (data.isEval && changesOf(data.after)?.every(pieces => !newText(pieces))) return null
  const changes = overallChanges()
  const from = changes && data.before !== null ? `the ${nameOf(data.before)}` : null
  const ofRun = data.summary.unfinished ? 'The best so far' : data.before === null ? 'The seed' : 'The winner'
  return section('winner', data.isEval ? 'The candidate' : ofRun, ...promptView(changes ?? changesOf(data.after), from))
}

export function tradeOffs() {
  if (data.tradeOffs.length < 2) return null
  const line = (/** @type {number} */ candidate) => {
    const metrics = Object.entries(data.candidates[candidate].metrics).filter(([name]) => name !== 'latency')
    const words = metrics.map(metric => metricText(metric).join(': ')).join(' · ')
    return make('div', { class: 'tools' }, chip(candidate), note(words))
  }
  return section(
    'trade-offs',
    'Shorter or cheaper choices',
    note('No other candidate matches one of these in score, length and cost at once.'),
    ...data.tradeOffs.map(line),
  )
}

export function leftOut() {
  if (!data.leftOut.length) return null
  return section(
    'left-out',
    'What this page leaves out',
    note('It stays under 10 MB. The files that are named here are in the log folder.'),
    make('ul', {}, ...data.leftOut.map(words => make('li', {}, words))),
  )
}
