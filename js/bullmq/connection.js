'use strict'
// Loads the optional packages, and connects to Redis or to a Redis Cluster.

const { createRequire } = require('node:module')
const { join } = require('node:path')
const { setTimeout: sleep } = require('node:timers/promises')
const { describe } = require('../errors.js')
const { RedisErrors, isRefusal } = require('./redis-errors.js')

/**
 * @typedef {object} Settings
 * @property {string} redis
 * @property {string} queue
 * @property {Record<string, string | undefined>} env
 * @property {(message: string) => void} warn
 */
/** @typedef {import('ioredis').Redis | import('ioredis').Cluster} Client */

const CONNECT_MS = 10_000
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

/** False if Redis refuses the command. @param {Promise<unknown>} command */
const isAllowed = command =>
  command.then(
    () => true,
    error => (isRefusal(error) ? false : Promise.reject(error)),
  )

/** Opens clients, whose first connection fails fast. Once one has worked, it is retried for ever. */
class Dialer {
  worked = false
  /** @type {unknown} */
  lastError
  /** @type {Client | undefined} */
  client

  /** @param {Settings} settings */
  constructor({ redis, env }) {
    /** @type {typeof import('ioredis')} */
    this.ioredis = peer('ioredis')
    this.url = new URL(redis)
    // ioredis would take a URL's user with no password to mean an empty one.
    this.url.password ||= encodeURIComponent(env.REDIS_PASSWORD ?? '')
  }

  #retry = (/** @type {number} */ tries) => (this.worked ? Math.min(100 * tries, 1000) : null)

  /** The URL may name any one node of a cluster. */
  async open() {
    // The ready check needs INFO, which an ACL may deny.
    const common = { lazyConnect: true, enableReadyCheck: false }
    const node = new this.ioredis.Redis(this.url.href, {
      ...common,

      maxRetriesPerRequest: null,
      retryStrategy: this.#retry,
    })
    await this.#use(node)
    if (!(await isAllowed(node.cluster('SLOTS')))) return node
    const { host, port, username, password, tls } = node.options
    const cluster = new this.ioredis.Cluster([{ host, port }], {
      ...common,
      redisOptions: { username, password, tls, maxRetriesPerRequest: null },
      clusterRetryStrategy: this.#retry,
      // A certificate is for the host's name, and not for its address.
      dnsLookup: (name, done) => done(null, name),
    })
    await this.#use(cluster)
    return cluster
  }

  /** @param {Client} client */
  async #use(client) {
    this.client?.disconnect()
    this.client = client
    // Only an error's message is ever shown: its other fields hold the command, and so the password.
    client.on('error', error => (this.lastError = error))
    await client.connect()
  }
}

/** Tries what a queue cannot do without, so that a refusal comes before anything is spent. @param {Dialer} dialer @param {string} key */
async function openChecked(dialer, key) {
  const client = await dialer.open()
  await client.eval("return redis.call('EXISTS', KEYS[1])", 1, key)
  return { client, skipVersionCheck: !(await isAllowed(client.info('server'))) }
}

/** @param {Settings} settings */
async function connect(settings) {
  /** @type {typeof import('bullmq')} */
  const bullmq = peer('bullmq')
  const dialer = new Dialer(settings)
  const errors = new RedisErrors(dialer.url.host, settings.warn)
  // Workers keep this key alive. CLIENT LIST would count those of other databases too, and may be denied.
  const servingKey = `bull:${settings.queue}:serving`
  const silence = sleep(CONNECT_MS, undefined, { ref: false }).then(() =>
    Promise.reject(new Error('it gave no answer')),
  )
  const { client, skipVersionCheck } = await Promise.race([openChecked(dialer, servingKey), silence]).catch(error => {
    dialer.client?.disconnect()
    throw errors.explain(describe(dialer.lastError ?? error))
  })
  dialer.worked = true
  client.on('reconnecting', errors.lostConnection)
  client.on('node error', errors.lostConnection)
  return { bullmq, client, servingKey, errors, options: { connection: client, skipVersionCheck } }
}

/** Closing talks to Redis, which may be down. @param {Promise<unknown>} closing */
const briefly = closing => Promise.race([closing.catch(() => {}), sleep(CLOSE_MS, undefined, { ref: false })])

module.exports = { briefly, connect }
