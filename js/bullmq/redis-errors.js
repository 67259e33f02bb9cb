'use strict'
// Turns what goes wrong with Redis into words, so that nothing waits in silence.

const SLOW_MS = 10_000
const DENIED = /NOPERM|ACL failure|user executing the script/
const NOT_LOGGED_IN = /NOAUTH|WRONGPASS/
/** Refusals that no wait would cure. Others pass, such as OOM, LOADING, READONLY and CLUSTERDOWN. */
const LASTING = [DENIED, NOT_LOGGED_IN, /CROSSSLOT|\bMOVED\b|WRONGTYPE|unknown command/]

/** Redis answered, and said no. @param {any} error */
const isRefusal = error => error?.name === 'ReplyError'

/** @param {string} cause */
function fix(cause) {
  if (DENIED.test(cause)) return 'Its ACL user needs the keys ~bull:orizu-gepa-* and the commands +@all -@dangerous'
  if (NOT_LOGGED_IN.test(cause))
    return 'A password goes in the URL or in REDIS_PASSWORD, and is never stored for a resume'
  if (/\bMOVED\b/.test(cause)) return 'It is a cluster, so its ACL user needs CLUSTER SLOTS'
  return 'Check that it is running, and that --redis names it'
}

class RedisErrors {
  /** @type {(error: Error) => void} */
  #giveUp = () => {}
  /** Rejects at the first refusal that will not pass. @type {Promise<never>} */
  lasting = new Promise((_, reject) => (this.#giveUp = reject))

  /** @param {string} host @param {(message: string) => void} warn */
  constructor(host, warn) {
    this.host = host
    this.warn = warn
    this.lasting.catch(() => {})
  }

  /** @param {string} cause */
  explain(cause) {
    return new Error(`cannot use Redis at ${this.host}: ${cause.replace(/\.$/, '')}. ${fix(cause)}.`)
  }

  lostConnection = () => {
    this.warn(`lost the connection to Redis at ${this.host}. Rows wait until it is back.`)
  }

  /** Other errors are a lost connection, which is told once, or a lost lock, which BullMQ recovers from. @param {any} error */
  note = error => {
    if (!isRefusal(error)) return
    const cause = String(error.message).replace(/\.? script: .*|\.$/s, '')
    if (LASTING.some(pattern => pattern.test(cause))) this.#giveUp(this.explain(cause))
    else this.warn(`Redis at ${this.host} refuses some commands for now, and rows wait until it takes them: ${cause}.`)
  }

  /** Waits for commands that should be quick. It never rejects. @param {Promise<unknown>[]} commands */
  async expect(...commands) {
    const timer = setTimeout(
      () => this.warn(`Redis at ${this.host} is not answering. Rows wait until it does.`),
      SLOW_MS,
    )
    timer.unref()
    await Promise.all(commands.map(command => command.catch(this.note)))
    clearTimeout(timer)
  }
}

module.exports = { RedisErrors, isRefusal }
