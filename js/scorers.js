'use strict'
// The forms that a scorer and its result may take.

const { describe } = require('./errors.js')
const { invalid } = require('./options.js')

/** What autoevals and evalite give, in our terms. JSON could not tell a null score from NaN. @param {any} given */
function grade(given) {
  if (typeof given !== 'object' || given === null) return given
  const { metadata } = given
  const reason =
    typeof metadata === 'string' ? metadata : (metadata?.rationale ?? metadata?.reason ?? metadata?.reasoning)
  const error = given.error instanceof Error ? describe(given.error) : given.error
  return {
    ...given,
    feedback: given.feedback ?? reason,
    error,
    abstains: given.score === null && !error,
    metadata: undefined,
  }
}

/** An evalite scorer may be an object around its function. @param {any} scorer */
const functionOf = scorer => (typeof scorer?.scorer === 'function' ? scorer.scorer : scorer)

/** @param {unknown} candidate */
function componentsOf(candidate) {
  if (!Array.isArray(candidate)) return typeof candidate === 'object' && candidate ? Object.keys(candidate) : []
  const has = { system: candidate[0]?.role === 'system', user: candidate.at(-1)?.role === 'user' }
  const examples = candidate.length > Number(has.system) + Number(has.user)
  return Object.entries({ ...has, examples }).flatMap(([name, isThere]) => (isThere ? [name] : []))
}

/** Each member's feedback under its name. It is by component if any member's is.
 * @param {[string, any][]} given @param {unknown} candidate */
function joinFeedback(given, candidate) {
  const components = componentsOf(candidate)
  const isByComponent = (/** @type {any} */ feedback) =>
    typeof feedback === 'object' && Object.keys(feedback).every(key => components.includes(key))
  const joined = (/** @type {string} */ component) =>
    given
      .map(([name, feedback]) => [name, isByComponent(feedback) ? feedback[component] : feedback])
      .filter(([, remark]) => remark)
      .map(([name, remark]) => `${name}: ${typeof remark === 'string' ? remark : JSON.stringify(remark)}`)
      .join('\n') || undefined
  if (!given.some(([, feedback]) => isByComponent(feedback))) return joined('')
  return Object.fromEntries(components.map(component => [component, joined(component)]))
}

/** Their mean is the score, and each is a metric. @param {any[]} members @param {any} call */
async function scoreWithAll(members, call) {
  // All are waited for, so that what the others spend is counted even if one throws.
  const outcomes = await Promise.allSettled(members.map(async member => functionOf(member)(call)))
  /** @type {Map<string, number>} */
  const scores = new Map()
  /** @type {[string, unknown][]} */
  const feedback = []
  const ownMetrics = []
  for (const [position, outcome] of outcomes.entries()) {
    if (outcome.status === 'rejected') throw outcome.reason
    const given =
      typeof outcome.value === 'object' && outcome.value ? grade(outcome.value) : { score: outcome.value ?? NaN }
    let name = given.name || members[position].name || `scorer${position + 1}`
    if (scores.has(name)) name += position + 1
    if (given.feedback) feedback.push([name, given.feedback])
    if (given.abstains) continue
    const score = Number(given.score ?? NaN)
    if (!Number.isFinite(score)) throw new TypeError(`${name} gave no score: ${given.error ?? describe(given.score)}`)
    scores.set(name, score)
    ownMetrics.push(...Object.entries(given.metrics ?? {}))
  }
  return {
    score: scores.size ? [...scores.values()].reduce((sum, score) => sum + score) / scores.size : null,
    feedback: joinFeedback(feedback, call.candidate),
    metrics: Object.fromEntries([...ownMetrics, ...scores]),
  }
}

/** @param {any} scorer */
function asOneScorer(scorer) {
  if (!Array.isArray(scorer)) return functionOf(scorer)
  if (!scorer.length || scorer.some(member => typeof functionOf(member) !== 'function')) {
    throw invalid('a list in `scorer` needs at least one member, and each must be a function or { name, scorer }.')
  }
  return (/** @type {unknown} */ call) => scoreWithAll(scorer, call)
}

/** For telling whether a resume has the same scorer. @param {any} scorer */
function sourceOf(scorer) {
  const functions = [scorer].flat().map(functionOf)
  return functions.filter(member => typeof member === 'function').join('\n')
}

module.exports = { asOneScorer, grade, sourceOf }
