'use strict'
// Puts a run's rows on the queue, and collects each outcome exactly once.

const { briefly, connect } = require('./connection.js')
const { isRefusal } = require('./redis-errors.js')

/** Events can be missed and Redis can lose its data, so every row outstanding is looked up this often. */
const SWEEP_MS = 1000
/** How long an outcome that a killed run never collected may wait for its resume. */
const KEEP = { age: 7 * 24 * 3600 }

/** @typedef {{ row: string, resolve: (outcome: string) => void, reject: (error: Error) => void }} Waiter */

class Coordinator {
  /** @type {Map<string, Waiter>} */
  #waiting = new Map()
  /** Rows that the run stopped waiting for. A resume may still want their outcomes. @type {Set<string>} */
  #abandoned = new Set()
  /** @type {string | undefined} */
  #run
  #sweeping = false
  #unserved = 0
  /** @type {Error | undefined} */
  #refusal

  /** @param {import('./connection.js').Settings} settings */
  static async connect(settings) {
    return new Coordinator(settings, await connect(settings))
  }

  /**
   * @param {import('./connection.js').Settings} settings
   * @param {Awaited<ReturnType<typeof connect>>} connection
   */
  constructor(settings, { bullmq, client, options, servingKey, errors }) {
    this.settings = settings
    this.client = client
    this.servingKey = servingKey
    this.errors = errors
    this.queue = new bullmq.Queue(settings.queue, options).on('error', errors.note)
    // Without events, each outcome waits for a sweep.
    this.events = new bullmq.QueueEvents(settings.queue, options).on('error', error => {
      if (isRefusal(error)) settings.warn(`Redis refuses the queue's events, so results come late: ${error.message}`)
    })
    const onFinished = (/** @type {{ jobId: string }} */ { jobId }) => {
      if (this.#waiting.has(jobId)) this.#collect(jobId).catch(errors.note)
    }
    this.events.on('completed', onFinished).on('failed', onFinished)
    errors.lasting.catch(refusal => {
      this.#refusal = refusal
      for (const waiter of this.#waiting.values()) waiter.reject(refusal)
    })
    this.timer = setInterval(() => this.#sweep(), SWEEP_MS)
  }

  /**
   * The id is the same after a resume, and BullMQ ignores a second job with one id, so earlier work is reused.
   * @param {{ run: string, id: string, job: string }} request
   * @param {AbortSignal} signal
   * @returns {Promise<string>}
   */
  evaluate({ run, id, job: row }, signal) {
    if (this.#refusal) return Promise.reject(this.#refusal)
    this.#run = run
    const jobId = `${run}-${id}`
    return new Promise((resolve, reject) => {
      this.#waiting.set(jobId, { row, resolve, reject })
      signal.addEventListener('abort', () => {
        this.#waiting.delete(jobId)
        this.#abandoned.add(jobId)
        reject(signal.reason)
      })
      this.#add(jobId, row)
    })
  }

  /** If Redis refuses it, the next sweep tries again. @param {string} jobId @param {string} row */
  #add(jobId, row) {
    const options = { jobId, removeOnComplete: KEEP, removeOnFail: KEEP }
    return this.queue.add('row', { row }, options).catch(this.errors.note)
  }

  /** @param {string} jobId */
  async #collect(jobId) {
    const job = await this.queue.getJob(jobId)
    const waiter = this.#waiting.get(jobId)
    if (!waiter) return
    if (!job) return this.#add(jobId, waiter.row)
    if (!job.finishedOn) return
    this.#waiting.delete(jobId)
    if (job.data.outcome) waiter.resolve(job.data.outcome)
    else waiter.reject(new Error(`a worker could not run a row: ${job.failedReason}`))
    await job.remove()
  }

  async #sweep() {
    if (this.#sweeping || !this.#waiting.size) return
    this.#sweeping = true
    // Collecting only reads, so it would never show that Redis is refusing the workers' writes.
    const write = this.client.set(`${this.servingKey}:probe`, '1', 'PX', SWEEP_MS)
    await this.errors.expect(
      write,
      this.#checkWorkers(),
      ...[...this.#waiting.keys()].map(jobId => this.#collect(jobId)),
    )
    this.#sweeping = false
  }

  async #checkWorkers() {
    this.#unserved = (await this.client.exists(this.servingKey)) ? 0 : this.#unserved + 1
    if (this.#unserved < 2) return
    this.settings.warn(
      `no worker is serving this run (queue ${this.settings.queue}), so its rows wait. Start \`orizu-gepa worker\` on the same Redis database, with runner folders that have the same content as this run's.`,
    )
  }

  /** Clears this run's jobs, those of an earlier process included, so that no worker is paid for a row that nobody wants. */
  async #clear() {
    const ours = async (/** @type {import('bullmq').JobType[]} */ states) =>
      (await this.queue.getRanges(states, 0, -1)).filter(jobId => jobId.startsWith(`${this.#run}-`))
    const finished = (await ours(['completed'])).filter(jobId => !this.#abandoned.has(jobId))
    await Promise.all(
      [...(await ours(['waiting', 'delayed', 'failed'])), ...finished].map(jobId => this.queue.remove(jobId)),
    )
  }

  async close() {
    clearInterval(this.timer)
    await briefly(this.#clear())
    await briefly(Promise.all([this.events.close(), this.queue.close()]))
    this.client.disconnect()
  }
}

exports.Coordinator = Coordinator
