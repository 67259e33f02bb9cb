'use strict'

const { setImmediate: nextTurn } = require('node:timers/promises')
const { describe, gepaError, unwrap } = require('./errors.js')
const { invalid, translate } = require('./options.js')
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

const SPEND = ['costUsd', 'inputTokens', 'outputTokens']

/** @param {Record<string, unknown>} spend */
function checkSpend(spend) {
  if (typeof spend !== 'object' || spend === null) throw new TypeError(`report() takes { ${SPEND.join(', ')} }.`)
  for (const [name, value] of Object.entries(spend)) {
    if (!SPEND.includes(name)) throw new TypeError(`report() has no \`${name}\`. It takes ${SPEND.join(', ')}.`)
    if (value === undefined || value === null || (typeof value === 'number' && value >= 0 && value < 1e15)) continue
    throw new TypeError(`report() needs \`${name}\` to be a number, 0 or more, and not ${describe(value)}.`)
  }
}

/**
 * @param {import('./session.js').Session} session
 * @param {Record<string, any>} options
 * @param {unknown[]} originals
 * @returns {import('./session.js').Handlers}
 */
function roleHandlers(session, { runner, scorer, reflector }, originals) {
  /** @param {{ origin?: number, value?: unknown }} row */
  const rowOf = row => (row.origin === undefined ? row.value : originals[row.origin])
  /** @param {object} argument @param {import('./session.js').Call} call */
  function withHandles(argument, call) {
    /** @param {import('../index').Spend} spend */
    function report(spend) {
      checkSpend(/** @type {Record<string, unknown>} */ (spend))
      session.native.report(call.id ?? 0, spend.costUsd, spend.inputTokens, spend.outputTokens)
    }
    return Object.defineProperty({ ...argument, report }, 'signal', { get: () => call.signal, enumerable: true })
  }
  return {
    runner: (argument, call) => runner(withHandles({ ...argument, row: rowOf(argument.row) }, call)),
    scorer: (argument, call) => scorer(withHandles({ ...argument, row: rowOf(argument.row) }, call)),
    reflector({ origins, ...argument }, call) {
      for (const [position, example] of argument.examples.entries()) {
        if ('input' in example) example.input = rowOf({ origin: origins[position] ?? undefined, value: example.input })
      }
      return reflector(withHandles(argument, call))
    },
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

/** @param {Record<string, any>} options */
async function optimize(options) {
  if (typeof options !== 'object' || options === null) throw invalid('optimize() takes an object of options.')
  const { signal, onEvent, evaluator, ...rest } = options
  if (onEvent !== undefined && typeof onEvent !== 'function') throw invalid('`onEvent` must be a function.')
  if (evaluator !== undefined && typeof evaluator?.connect !== 'function') {
    throw invalid("`evaluator` must come from createEvaluator() in 'orizu-gepa/bullmq'.")
  }
  const { flags, arrays } = translate(rest)
  const roles = ['runner', 'scorer', 'reflector', 'onEvent'].map(role => [role, typeof options[role] === 'function'])
  const functions = JSON.stringify({ ...Object.fromEntries(roles), evaluator: Boolean(evaluator) })

  const session = new Session(process.env)
  const queue = require('./bullmq/roles.js').queueRoles(session, process.env, evaluator)
  /** @type {string[]} */
  const warnings = []
  const event = onEvent && eventHandler(onEvent, warnings)
  session.handlers = { ...roleHandlers(session, options, await sendRows(session, arrays)), ...queue.handlers, event }
  const reply = session.stoppable(signal, () => session.native.optimize(flags, functions, session.dispatch))
  const result = unwrap(await reply.finally(queue.close), session.thrown)
  result.warnings.push(...warnings)
  return result
}

module.exports = { optimize }
