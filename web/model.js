// The page's data, and what follows from it.

/** @type {import('./data.js').Page} */
export const data = JSON.parse(document.getElementById('data')?.textContent ?? '')

/** @typedef {{ score: number | null, failed: boolean, answer: number }} Call */

/** The seed and the winner, or the baseline and the candidate. */
export const sides = data.before === null ? [data.after] : [data.before, data.after]
export const everyCandidate = data.candidates.map((_, candidate) => candidate)
export const everyRow = data.rows.map((_, row) => row)

/** @param {number} candidate */
export function nameOf(candidate) {
  if (data.isEval) return candidate === data.after ? 'candidate' : 'baseline'
  if (candidate === data.today) return 'present model'
  return candidate === 0 ? 'seed' : `#${data.candidates[candidate].iteration}`
}

export const isWinner = (/** @type {number} */ candidate) => candidate === data.after && candidate > 0
export const titleOf = (/** @type {number} */ candidate) =>
  isWinner(candidate) ? `${data.summary.unfinished ? 'best' : 'winner'} ${nameOf(candidate)}` : nameOf(candidate)

export const figure = (/** @type {number} */ value) => String(Number(value.toPrecision(4)))
export const scoreText = (/** @type {number} */ score) => (data.unbounded ? figure(score) : score.toFixed(2))
/** Higher is better. On a bounded scale it runs from 0 to 1. */
export const goodness = (/** @type {number} */ score) => (data.higherIsBetter ? score : 1 - score)

/** @type {Map<number, Call[]>[]} */
const callsByCandidate = []

/** By row. A row has several calls only if it was repeated. @param {number} candidate */
export function callsOf(candidate) {
  if (callsByCandidate[candidate]) return callsByCandidate[candidate]
  const { gaps, scores, answers } = data.candidates[candidate]
  /** @type {Map<number, Call[]>} */
  const calls = new Map()
  let row = 0
  gaps.forEach((gap, nth) => {
    const answer = answers[nth]
    const call = { score: scores[nth], answer, failed: answer === 1 || data.answers[answer][2] > 0 }
    row += gap
    if (!calls.get(row)?.push(call)) calls.set(row, [call])
  })
  return (callsByCandidate[candidate] = calls)
}

/** Null if its texts are left out of the page. @param {Call} call */
export function textsOfCall({ answer }) {
  const [output, feedback, error, trace] = data.answers[answer].map(text => data.texts[text])
  return answer < 2 ? null : { output, feedback, error, trace }
}

/** Null if none of them has a score. @param {Call[]} calls */
export function meanOf(calls) {
  if (calls.length === 1) return calls[0].score
  const scores = calls.map(({ score }) => score).filter(score => score !== null)
  return scores.length ? scores.reduce((total, score) => total + score) / scores.length : null
}

/** @param {number} candidate @param {import('./data.js').Split} split */
export const rowsRun = (candidate, split) =>
  [...callsOf(candidate).keys()].filter(row => data.rows[row].split === split)

/** Its validation score, or else an estimate of it. A rejected candidate has neither. @param {number} candidate */
export function standingOf(candidate) {
  const { score, estimate, rejection } = data.candidates[candidate]
  return rejection ? null : (score ?? estimate)
}

/** A few words on how it did. @param {number} candidate */
export function standingText(candidate) {
  const [{ score, rejection }, standing] = [data.candidates[candidate], standingOf(candidate)]
  if (standing === null) return rejection ? 'rejected' : 'unscored'
  return `${score === null ? '≈' : ''}${scoreText(standing)}`
}

/** For styles: `winner`, `validated`, `partial` or `rejected`. @param {number} candidate */
export function stateOf(candidate) {
  const { score, rejection } = data.candidates[candidate]
  if (candidate === data.after) return 'winner'
  if (rejection) return 'rejected'
  return score === null ? 'partial' : 'validated'
}

/** @param {number} candidate */
function meritOf(candidate) {
  const standing = standingOf(candidate)
  return standing === null ? -Number.MAX_VALUE : goodness(standing)
}
const tierOf = (/** @type {number} */ candidate) =>
  ['winner', 'validated', 'partial', 'rejected'].indexOf(stateOf(candidate))

/** The winner, the validated candidates from the best down, and then the others. */
export const bestFirst = everyCandidate.toSorted((a, b) => tierOf(a) - tierOf(b) || meritOf(b) - meritOf(a))

/** @typedef {{ kind: 'kept' | 'added' | 'dropped', text: string }} Piece */

/** For each component. @param {string[]} old @param {import('./data.js').Edit[][]} edits @returns {Piece[][]} */
function applied(old, edits) {
  const bases = old.length === edits.length ? old : [old.join('\n\n')]
  return edits.map((ofComponent, component) => {
    let at = 0
    return ofComponent.map(edit => {
      if (typeof edit === 'string') return { kind: 'added', text: edit }
      const text = bases[component].slice(at, (at += Math.abs(edit)))
      return { kind: edit > 0 ? 'kept' : 'dropped', text }
    })
  })
}

export const newText = (/** @type {Piece[]} */ pieces) =>
  pieces.map(({ kind, text }) => (kind === 'dropped' ? '' : text)).join('')

/** @type {(Piece[][] | null)[]} */
const changes = []

/** From its first parent's text. Null if it is left out of the page. @param {number} candidate */
export function changesOf(candidate) {
  // A parent comes before its children, so this needs no recursion, however long the line is.
  for (const { edits, parents } of data.candidates.slice(changes.length, candidate + 1)) {
    changes.push(edits && applied(changes[parents[0]]?.map(newText) ?? [], edits))
  }
  return changes[candidate]
}

/** From the seed to the winner, or from the baseline to the candidate. */
export function overallChanges() {
  const old = data.before === null ? null : changesOf(data.before)
  return old && data.afterEdits && applied(old.map(newText), data.afterEdits)
}
