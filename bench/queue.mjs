// Rows on BullMQ. It needs redis-server on PATH.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { fileURLToPath } from 'node:url'
import { optimize } from 'orizu-gepa'
import { createEvaluator } from 'orizu-gepa/bullmq'
import { onePass, round, runnerFolder, timed } from './support.mjs'

const BIN = fileURLToPath(new URL('../js/bin/orizu-gepa.js', import.meta.url))
const SLOTS = 4

/** Resolves once the process has printed `sign`. @param {string[]} command @param {string} sign */
async function started([program, ...args], sign) {
  const child = spawn(program, args)
  await new Promise((ready, failed) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', text => String(text).includes(sign) && ready(null))
    child.on('exit', () => failed(new Error(`${program} ended early`)))
  })
  return child
}

export async function queue() {
  if (spawnSync('redis-server', ['--version']).error) return [{ skipped: 'redis-server is not installed' }]
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = /** @type {import('node:net').AddressInfo} */ (probe.address())
  await once(probe.close(), 'close')
  const server = await started(['redis-server', '--bind', '127.0.0.1', '--port', `${port}`, '--save', ''], 'Ready')
  const redis = `redis://127.0.0.1:${port}`

  /** Rows a second. With no workers, the rows run here. */
  async function rate(
    /** @type {number} */ count,
    /** @type {number} */ waitMs,
    /** @type {number} */ rows,
    numThreads = 2 * SLOTS * count,
  ) {
    const [runner, scorer] = [runnerFolder(true, waitMs), runnerFolder(true)]
    const command = [
      process.execPath,
      BIN,
      'worker',
      '--redis',
      redis,
      '--candidate-runner-dir',
      runner.dir,
      '--scorer-runner-dir',
      scorer.dir,
    ]
    const workers = await Promise.all(
      Array.from({ length: count }, () => started([...command, '--num-threads', `${SLOTS}`], 'Serving')),
    )
    const pass = (/** @type {number} */ length) =>
      optimize({
        ...onePass(length),
        runner,
        scorer,
        numThreads,
        ...(count && { evaluator: createEvaluator({ redis }) }),
      })
    try {
      // The first rows start the runners.
      await pass(numThreads)
      return rows / (await timed(() => pass(rows)))[0]
    } finally {
      await Promise.all(workers.map(worker => worker.kill() && once(worker, 'exit')))
    }
  }

  try {
    const [one, four] = [await rate(1, 200, 480), await rate(4, 200, 480)]
    const [local, queued] = [await rate(0, 0, 3000, 1), await rate(1, 0, 3000, 1)]
    return {
      'one worker, 200 ms rows': { 'rows a second': round(one) },
      'four workers, 200 ms rows': { 'rows a second': round(four), ratio: round(four / one) },
      'empty rows one at a time, local': { 'rows a second': round(local) },
      'empty rows one at a time, queued': {
        'rows a second': round(queued),
        "the queue's ms a row": round(1000 / queued - 1000 / local),
      },
    }
  } finally {
    server.kill()
  }
}
