'use strict'
// The user's functions as the runner, the scorer and the reflector.

const { describe } = require('./errors.js')
const { grade } = require('./scorers.js')

const SPEND = ['costUsd', 'inputTokens', 'outputTokens']

/** @param {import('../index').Report} report @param {boolean} takesTrace */
function checkReport(report, takesTrace) {
  const known = takesTrace ? [...SPEND, 'trace', 'component'] : SPEND
  if (typeof report !== 'object' || report === null) throw new TypeError(`report() takes { ${known.join(', ')} }.`)
  for (const [name, value] of Object.entries(report)) {
    if (!known.includes(name)) throw new TypeError(`report() has no \`${name}\` here. It takes ${known.join(', ')}.`)
    const isAmount = value === undefined || value === null || (typeof value === 'number' && value >= 0 && value < 1e15)
    if (!SPEND.includes(name) || isAmount) continue
    throw new TypeError(`report() needs \`${name}\` to be a number, 0 or more, and not ${describe(value)}.`)
  }
}

/**
 * @param {import('./session.js').Session} session
 * @param {Record<string, any>} options
 * @param {any[]} originals
 * @returns {import('./session.js').Handlers}
 */
function roleHandlers(session, { runner, scorer, reflector }, originals) {
  /** @param {{ origin?: number, value?: unknown }} row */
  const rowOf = row => (row.origin === undefined ? row.value : originals[row.origin])

  /** @param {any} argument @param {import('./session.js').Call} call @param {import('../index').Report[]} [reports] */
  function withHandles(argument, call, reports) {
    argument.report = (/** @type {import('../index').Report} */ report) => {
      checkReport(report, Boolean(reports))
      reports?.push({ ...report })
      session.native.report(call.id ?? 0, report.costUsd, report.inputTokens, report.outputTokens)
    }
    return Object.defineProperty(argument, 'signal', { get: () => call.signal, enumerable: true })
  }

  return {
    async runner(argument, call) {
      /** @type {import('../index').Report[]} */
      const reports = []
      argument.row = rowOf(argument.row)
      const output = await runner(withHandles(argument, call, reports))
      const traces = reports
        .filter(({ trace }) => trace !== undefined)
        .map(({ component, trace }) => (component ? { component, trace } : trace))
      const components = new Set(reports.flatMap(({ component }) => component ?? []))
      return { output, trace: traces.length > 1 ? traces.flat() : traces[0], components_run: [...components] }
    },
    async scorer(argument, call) {
      const row = (argument.row = rowOf(argument.row))
      if (!('input' in argument)) argument.input = row?.input
      if (!('expected' in argument)) argument.expected = row?.expected
      // autoevals' scorers for retrieval take it under this name.
      if (row?.context !== undefined) argument.context = row.context
      return grade(await scorer(withHandles(argument, call)))
    },
    reflector({ origins, ...argument }, call) {
      for (const [position, example] of argument.examples.entries()) {
        if ('input' in example) example.input = rowOf({ origin: origins[position] ?? undefined, value: example.input })
      }
      return reflector(withHandles(argument, call))
    },
  }
}

module.exports = { roleHandlers }
