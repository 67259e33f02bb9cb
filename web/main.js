// The page, from top to bottom.

import { candidateView } from './candidate.js'
import { make } from './dom.js'
import { findings } from './findings.js'
import { heatMap } from './heat-map.js'
import { cellView, labels } from './labels.js'
import { lineage } from './lineage.js'
import { passageView } from './links.js'
import { data } from './model.js'
import { models } from './models.js'
import { installPanel } from './panel.js'
import { progress } from './progress.js'
import { rowView } from './row.js'
import { timeline } from './timeline.js'
import { leftOut, tradeOffs, verdict, winner } from './verdict.js'

installPanel(subject => {
  if ('row' in subject) return rowView(subject.row, subject.first)
  if ('passage' in subject) return passageView(subject.passage)
  return subject.cell ? cellView(subject.candidate, subject.cell) : candidateView(subject.candidate)
})

const history = !data.isEval && make('div', { class: 'pair' }, progress(), lineage())
const parts = [
  verdict(),
  models(),
  winner(),
  findings(),
  labels(),
  history,
  heatMap(),
  tradeOffs(),
  leftOut(),
  timeline(),
]
document.querySelector('main')?.append(...parts.filter(part => part instanceof Node))
