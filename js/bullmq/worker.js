'use strict'
// Takes rows from the queue and hands them to the native pool.

const { briefly, connect } = require('./connection.js')

/** A killed worker's rows go to another within about twice this. The event loop is free, so locks renew on time. */
const LOCK_MS = 5000
/** A row that has seen this many workers die is taken to be the cause. */
const MOST_STALLS = 5

/**
 * @param {import('./connection.js').Settings & { slots: number, rowsPerMinute: number | null }} settings
 * @param {(job: string) => Promise<string>} evaluate
 */
async function startWorker(settings, evaluate) {
  const { bullmq, client } = await connect(settings)
  /** @param {import('bullmq').Job} job */
  async function run(job) {
    if (job.data.outcome) return
    // A row that a stopping worker dropped has not failed. Its lock runs out, and another worker takes it.
    const outcome = await evaluate(job.data.row).catch(error =>
      error.code === 'INTERRUPTED' ? new Promise(() => {}) : Promise.reject(error),
    )
    // Not as the return value, which BullMQ would copy into an event stream that outlives the job.
    await job.updateData({ outcome })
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
    connection: client,
    concurrency: settings.slots,
    lockDuration: LOCK_MS,
    stalledInterval: LOCK_MS,
    maxStalledCount: MOST_STALLS,
    ...(settings.rowsPerMinute && { limiter: { max: settings.rowsPerMinute, duration: 60_000 } }),
  })
  // A lost connection is reported once by `connect`, and a lost lock is BullMQ's to recover from.
  worker.on('error', () => {})
  await worker.waitUntilReady()
  return {
    async drain() {
      // BullMQ's own wait would also sit out the rate limiter's delay.
      await worker.pause(true)
      while (running.size) await Promise.allSettled(running)
    },
    async close() {
      await briefly(worker.close(running.size > 0))
      client.disconnect()
    },
  }
}

module.exports = { startWorker }
