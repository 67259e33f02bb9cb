'use strict'
// Loads the optional packages, and connects to Redis.

const { createRequire } = require('node:module')
const { join } = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { describe } = require('../errors.js')

/**
 * @typedef {object} Settings
 * @property {string} redis
 * @property {string} queue
 * @property {Record<string, string | undefined>} env
 * @property {(message: string) => void} warn
 */

const CLOSE_MS = 2000

/** Under `npx` we are not in the user's node_modules, so their folder is tried too. @param {string} name */
function peer(name) {
  for (const from of [require, createRequire(join(process.cwd(), '_'))]) {
    try {
      return from(name)
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'MODULE_NOT_FOUND') throw error
    }
  }
  throw new Error(`rows on a queue need the package ${name}, which is optional. Run: npm install bullmq ioredis`)
}

/** The first connection fails fast. Once it has worked, it is retried for ever. @param {Settings} settings */
async function connect({ redis, env, warn }) {
  /** @type {typeof import('bullmq')} */
  const bullmq = peer('bullmq')
  /** @type {typeof import('ioredis')} */
  const { Redis } = peer('ioredis')
  const url = new URL(redis)
  const password = url.password ? undefined : env.REDIS_PASSWORD
  let worked = false
  /** @type {unknown} */
  let lastError
  const retryStrategy = (/** @type {number} */ tries) => (worked ? Math.min(100 * tries, 1000) : null)
  const client = new Redis(redis, {
    ...(password && { password }),
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy,
  })
  // Only an error's message is ever shown: its other fields hold the command, and so the password.
  client.on('error', error => (lastError = error))
  try {
    await client.connect()
    await client.ping()
  } catch (error) {
    client.disconnect()
    const fix =
      'Check that it is running. A password goes in the URL or in REDIS_PASSWORD, and is never stored for a resume'
    // oxlint-disable-next-line preserve-caught-error
    throw new Error(`cannot use Redis at ${url.host}: ${describe(lastError ?? error)}. ${fix}.`)
  }
  worked = true
  client.on('reconnecting', () => warn(`lost the connection to Redis at ${url.host}. Rows wait until it is back.`))
  return { bullmq, client }
}

/** Closing talks to Redis, which may be down. @param {Promise<unknown>} closing */
const briefly = closing => Promise.race([closing.catch(() => {}), sleep(CLOSE_MS, undefined, { ref: false })])

module.exports = { briefly, connect }
