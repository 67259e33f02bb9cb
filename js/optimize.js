'use strict'

const { setImmediate: nextTurn } = require('node:timers/promises')
const { separateModels } = require('./ai-sdk.js')
const { describe, gepaError, unwrap } = require('./errors.js')
const { invalid, translate } = require('./options.js')
const { listedPrice } = require('./prices.js')
const { roleHandlers } = require('./roles.js')
const { asOneScorer, sourceOf } = require('./scorers.js')
const { Session } = require('./session.js')

/** Characters of rows to serialize before the event loop gets a turn. */
const SLICE = 1 << 16

/**
 * Returns every row in order, so that the user's functions get their own objects back.
 * @param {import('./session.js').Session} session
 * @param {[string, unknown[]][]} arrays
 */
async function sendRows(session, arrays) {
  /** @type {unknown[]} */
  const originals = []
  for (const [option, rows] of arrays) {
    const first = originals.length
    let slice = ''
    for (const [position, row] of rows.entries()) {
      slice += `,${rowText(row, option, position)}`
      originals.push(row)
      if (slice.length < SLICE) continue
      session.native.addRows(option, first, `[${slice.slice(1)}]`)
      slice = ''
      await nextTurn()
    }
    session.native.addRows(option, first, `[${slice.slice(1)}]`)
  }
  return originals
}

/** @param {unknown} row @param {string} option @param {number} position */
function rowText(row, option, position) {
  try {
    const text = JSON.stringify(row)
    if (text === undefined) throw new TypeError(`it is ${typeof row}`)
    return text
  } catch (cause) {
    throw gepaError(
      'INVALID_DATA',
      `${option}[${position}] cannot be written as JSON: ${describe(cause)}. Use plain data in rows.`,
      cause,
    )
  }
}

/**
 * A listener that throws must not end a paid run, so that becomes a warning.
 * @param {(event: import('../index').RunEvent) => unknown} onEvent
 * @param {string[]} warnings
 */
function eventHandler(onEvent, warnings) {
  return async (/** @type {Record<string, any>} */ line) => {
    try {
      await onEvent({
        type: line.event_type,
        sequence: line.sequence ?? null,
        iteration: line.iteration ?? null,
        candidateId: line.candidate_id ?? null,
        parentCandidateId: line.parent_candidate_id ?? null,
        payload: line.payload,
      })
    } catch (thrown) {
      if (!warnings.length) warnings.push(`\`onEvent\` threw: ${describe(thrown)}`)
    }
  }
}

/**
 * Parts the options that the addon takes from the functions and objects that stay here.
 * @param {Record<string, any>} given
 */
function prepare(given) {
  const models = separateModels(given)
  const { options } = models
  const scorerSource = sourceOf(options.scorer)
  options.scorer = asOneScorer(options.scorer)
  const { signal: _, onEvent, evaluator, ...rest } = options
  if (onEvent !== undefined && typeof onEvent !== 'function') throw invalid('`onEvent` must be a function.')
  if (evaluator !== undefined && typeof evaluator?.connect !== 'function') {
    throw invalid("`evaluator` must come from createEvaluator() in 'orizu-gepa/bullmq'.")
  }
  const { flags, arrays } = translate(rest)
  const roles = ['runner', 'scorer', 'reflector', 'onEvent'].map(role => [role, typeof options[role] === 'function'])
  const objects = {
    ...Object.fromEntries(roles),
    scorerSource,
    evaluator: Boolean(evaluator),
    models: models.roles,
    arrays: arrays.map(([option]) => option),
  }
  /** @type {string[]} */
  const warnings = []
  /** @param {Session} session @param {unknown[]} rows Every row of `arrays`, in order. */
  const handlers = (session, rows) => ({
    ...roleHandlers(session, options, rows),
    model: models.handler,
    event: onEvent && eventHandler(onEvent, warnings),
  })
  return { flags, objects, arrays, handlers, warnings }
}

/** A run, or an eval. @param {Record<string, any>} given */
async function run(given) {
  const { flags, objects, arrays, handlers, warnings } = prepare(given)
  const session = new Session(process.env)
  const queue = require('./bullmq/roles.js').queueRoles(session, process.env, given.evaluator)
  session.handlers = { ...handlers(session, await sendRows(session, arrays)), ...queue.handlers, price: listedPrice }
  const reply = session.stoppable(given.signal, () =>
    session.native.optimize(flags, JSON.stringify(objects), session.dispatch),
  )
  const result = unwrap(await reply.finally(queue.close), session.thrown)
  result.warnings.push(...warnings)
  return result
}

/** @param {string} name @param {any} options @param {string[]} notOptions */
function checkOptions(name, options, notOptions) {
  if (typeof options !== 'object' || options === null) throw invalid(`${name}() takes an object of options.`)
  const stray = notOptions.find(option => options[option] !== undefined)
  if (stray) throw invalid(`${name}() has no option \`${stray}\`. See types/options.d.ts for the list.`)
}

/** @param {Record<string, any>} options */
async function optimize(options) {
  checkOptions('optimize', options, ['evaluating'])
  return run(options)
}

/** @param {Record<string, any>} options */
async function evaluate(options) {
  checkOptions('evaluate', options, ['evaluating', 'seedCandidate', 'reflector'])
  const { candidate, ...rest } = options
  if (candidate === undefined && !rest.resume && !rest.outputField) {
    throw invalid('evaluate() needs `candidate`, the prompt to score.')
  }
  return run({ ...rest, seedCandidate: candidate, evaluating: true })
}

/** @param {Record<string, any>} options */
async function align(options) {
  checkOptions('align', options, ['evaluating', 'seedCandidate', 'runner'])
  if (!options.humanField && !options.resume) {
    throw invalid("align() needs `humanField`, the column with a person's verdicts.")
  }
  return run(options)
}

module.exports = { align, evaluate, optimize, prepare }
