'use strict'
// What the addon asks of JS when rows go on a queue. Nothing here loads BullMQ until it is asked.

const { unwrap } = require('../errors.js')

/**
 * @param {import('../session.js').Session} session
 * @param {Record<string, string | undefined>} env
 * @param {import('../../index').Evaluator} [evaluator]
 */
function queueRoles(session, env, evaluator) {
  const warn = (/** @type {string} */ message) => session.native.warn(message)
  /** @type {import('./coordinator.js').Coordinator | undefined} */
  let coordinator
  /** @type {Awaited<ReturnType<typeof import('./worker.js').startWorker>> | undefined} */
  let worker
  /** @type {import('../session.js').Handlers} */
  const handlers = {
    async connect({ queue, redis }) {
      const connecting =
        evaluator?.connect(queue, warn) ?? require('./coordinator.js').Coordinator.connect({ redis, queue, env, warn })
      coordinator = /** @type {import('./coordinator.js').Coordinator} */ (await connecting)
    },
    evaluator: (row, call) => coordinator?.evaluate(row, call.signal),
    async serve(settings) {
      const evaluate = async (/** @type {string} */ job) => unwrap(await session.native.evaluateJob(job))
      worker = await require('./worker.js').startWorker({ ...settings, env, warn }, evaluate)
    },
    watch: () => worker?.refused,
    drain: () => worker?.drain(),
  }
  return { handlers, close: () => Promise.all([coordinator?.close(), worker?.close()]) }
}

module.exports = { queueRoles }
