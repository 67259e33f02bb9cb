'use strict'
// Takes rows from the queue and hands them to the native pool.

const { setTimeout: sleep } = require('node:timers/promises')
const { briefly, connect } = require('./connection.js')
const { isRefusal } = require('./redis-errors.js')

/** A killed worker's rows go to another within about twice this. The event loop is free, so locks renew on time. */
const LOCK_MS = 5000
/** A row that has seen this many workers die is taken to be the cause. */
const MOST_STALLS = 5
const HEARTBEAT_MS = 1000
const SERVING_MS = 3 * HEARTBEAT_MS
const SAVE_AGAIN_MS = 250

/**
 * @param {import('./connection.js').Settings & { slots: number, rowsPerMinute: number | null }} settings
 * @param {(job: string) => Promise<string>} evaluate
 */
async function startWorker(settings, evaluate) {
  const { bullmq, client, options, servingKey, errors } = await connect(settings)
  let isClosed = false
  /** The outcome is paid for, so it is held until Redis takes it. @param {import('bullmq').Job} job @param {string} outcome */
  async function save(job, outcome) {
    try {
      // Not as the return value, which BullMQ would copy into an event stream that outlives the job.
      await job.updateData({ outcome })
    } catch (error) {
      if (!isRefusal(error) || isClosed) throw error
      errors.note(error)
      await sleep(SAVE_AGAIN_MS)
      await save(job, outcome)
    }
  }
  /** @param {import('bullmq').Job} job */
  async function run(job) {
    if (job.data.outcome) return
    // A row that a stopping worker dropped has not failed. Its lock runs out, and another worker takes it.
    const outcome = await evaluate(job.data.row).catch(error =>
      error.code === 'INTERRUPTED' ? new Promise(() => {}) : Promise.reject(error),
    )
    await save(job, outcome)
  }
  /** @type {Set<Promise<void>>} */
  const running = new Set()
  /** @param {import('bullmq').Job} job */
  function track(job) {
    const row = run(job).finally(() => running.delete(row))
    running.add(row)
    return row
  }
  const worker = new bullmq.Worker(settings.queue, track, {
    ...options,
    concurrency: settings.slots,
    lockDuration: LOCK_MS,
    stalledInterval: LOCK_MS,
    maxStalledCount: MOST_STALLS,
    ...(settings.rowsPerMinute && { limiter: { max: settings.rowsPerMinute, duration: 60_000 } }),
  })
  worker.on('error', errors.note)
  // A Redis that is out of memory still lets a key be renewed.
  const renew = async () =>
    (await client.pexpire(servingKey, SERVING_MS)) || client.set(servingKey, '1', 'PX', SERVING_MS)
  const beat = () => errors.expect(renew())
  await beat()
  const heartbeat = setInterval(beat, HEARTBEAT_MS)
  return {
    refused: errors.lasting,
    async drain() {
      clearInterval(heartbeat)
      // BullMQ's own wait would also sit out the rate limiter's delay.
      await worker.pause(true)
      while (running.size) await Promise.allSettled(running)
    },
    async close() {
      isClosed = true
      clearInterval(heartbeat)
      await briefly(worker.close(running.size > 0))
      client.disconnect()
    },
  }
}

module.exports = { startWorker }
