'use strict'
// What the providers' SDKs put on their errors, for telling a rate limit from a failure.

const { describe } = require('./errors.js')

/** An SDK's retry loop wraps the error that it gave up on, and users' code may wrap that. */
const MOST_CAUSES = 4

/** @param {any} thrown */
function withCauses(thrown) {
  const chain = []
  for (let error = thrown; error && typeof error === 'object' && chain.length < MOST_CAUSES;) {
    chain.push(error)
    error = error.lastError ?? error.cause
  }
  return chain
}

/** @param {any} error */
function statusOf(error) {
  const places = [error.status, error.statusCode, error.response?.status, error.$metadata?.httpStatusCode, error.code]
  return places.find(status => Number.isInteger(status) && status >= 400 && status < 600)
}

/** @param {any} error */
function retryAfterMs(error) {
  const headers = error.headers ?? error.responseHeaders ?? error.response?.headers
  const header = (/** @type {string} */ name) => headers?.get?.(name) ?? headers?.[name] ?? undefined
  const given = header('retry-after')
  const waits = [Number(header('retry-after-ms')), Number(given) * 1000, Date.parse(given) - Date.now()]
  return waits.find(ms => ms >= 0)
}

/** @param {unknown} thrown */
function examine(thrown) {
  const message = describe(thrown)
  try {
    const chain = withCauses(thrown)
    const labels = chain.flatMap(error => [error.name, error.code, error.type, error.data?.error?.type])
    return {
      message,
      labels: labels
        .filter(label => typeof label === 'string')
        .join(' ')
        .toWellFormed(),
      status: chain.map(statusOf).find(Boolean),
      body: chain.find(error => typeof error.responseBody === 'string')?.responseBody.toWellFormed(),
      retryAfterMs: chain.map(retryAfterMs).find(ms => ms !== undefined),
    }
  } catch {
    // Even reading an error's fields can throw.
    return { message }
  }
}

module.exports = { examine }
