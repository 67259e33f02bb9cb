'use strict'

class GepaError extends Error {
  /**
   * @param {import('../index').ErrorCode} code
   * @param {string} message
   * @param {unknown} [cause]
   */
  constructor(code, message, cause) {
    super(message, { cause })
    this.code = code
  }
}

/** @param {ConstructorParameters<typeof GepaError>} parts */
const gepaError = (...parts) => new GepaError(...parts)

/**
 * The value in a reply from the addon, or its error thrown.
 * @param {string} reply
 * @param {unknown} [thrown] What the user's own function last threw, which is the cause if the error quotes it.
 */
function unwrap(reply, thrown) {
  const { value, error } = JSON.parse(reply)
  if (!error) return value
  const quoted = thrown !== undefined && error.cause?.includes(describe(thrown))
  const cause = quoted ? thrown : new Error(error.cause ?? error.message)
  throw Object.assign(gepaError(error.code, error.message, cause), value && { result: value })
}

/** Anything can be thrown, even a value with no `toString`. @param {unknown} thrown */
function describe(thrown) {
  const text = thrown instanceof Error ? String(thrown.message) || thrown.name : require('node:util').inspect(thrown)
  return text.slice(0, 2000).toWellFormed()
}

module.exports = { GepaError, describe, gepaError, unwrap }
