'use strict'
// The JS end of the bridge: it answers the addon's calls and takes its notices.

const { gepaError } = require('./errors.js')
const { native } = require('./native.js')
const { examine } = require('./thrown.js')

/**
 * @typedef {{ readonly signal: AbortSignal, id?: number }} Call
 * @typedef {Record<string, ((argument: any, call: Call) => unknown) | undefined>} Handlers
 */

/** @param {Record<string, unknown>} env */
function envText(env) {
  const set = Object.entries(env).filter(([, value]) => value !== undefined && value !== null)
  return JSON.stringify(Object.fromEntries(set.map(([name, value]) => [name, String(value)])))
}

/** Node runs up to 1,000 queued calls in one go, and quick ones are replaced as fast as they are answered. */
const LONGEST_TURN_MS = 4
/** When this turn of the event loop took its first call, from any run. @type {number | undefined} */
let turnBegan

function isTurnOver() {
  if (turnBegan === undefined) setImmediate(() => (turnBegan = undefined))
  turnBegan ??= performance.now()
  return performance.now() - turnBegan > LONGEST_TURN_MS
}

class Session {
  /** @type {Map<number, AbortController>} */
  #calls = new Map()
  /** What a handler last threw. @type {unknown} */
  thrown
  /** By role: they answer calls, and take notices. @type {Handlers} */
  handlers = {}

  /** @param {Record<string, unknown>} env */
  constructor(env) {
    this.native = new (native().Session)(envText(env))
  }

  /** A call has an id, and gets an answer. A notice has neither. @param {string} message */
  dispatch = message => {
    const [role, argument, id] = JSON.parse(message)
    if (id !== undefined) {
      this.#call(role, argument, id).then(reply => this.native.answer(id, reply))
    } else if (role === 'abort') {
      this.#calls.get(argument)?.abort()
      this.#calls.delete(argument)
    } else {
      this.handlers[role]?.(argument, new AbortController())
    }
  }

  /** It never rejects: whatever a handler throws is its answer. @param {string} role @param {unknown} argument @param {number} id */
  async #call(role, argument, id) {
    // A controller makes its signal on first use, which most calls never need.
    const controller = Object.assign(new AbortController(), { id })
    this.#calls.set(id, controller)
    try {
      while (isTurnOver()) await new Promise(setImmediate)
      return JSON.stringify({ value: (await this.handlers[role]?.(argument, controller)) ?? null })
    } catch (thrown) {
      if (!controller.signal.aborted) this.thrown = thrown
      return JSON.stringify({ thrown: examine(thrown) })
    } finally {
      this.#calls.delete(id)
    }
  }

  /**
   * Runs `work`, stopping it gently if `signal` aborts.
   * @template T
   * @param {AbortSignal | undefined} signal
   * @param {() => Promise<T>} work
   */
  async stoppable(signal, work) {
    if (signal !== undefined && typeof signal?.addEventListener !== 'function') {
      throw gepaError('INVALID_OPTION', '`signal` must be an AbortSignal.')
    }
    const stop = () => this.native.stop(false)
    if (signal?.aborted) stop()
    signal?.addEventListener('abort', stop)
    try {
      return await work()
    } finally {
      signal?.removeEventListener('abort', stop)
    }
  }
}

exports.Session = Session
exports.envText = envText
