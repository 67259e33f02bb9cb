// Whether a slow control plane slows the search.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { optimize } from 'orizu-gepa'
import { round, timed } from './support.mjs'
import { TASKS, simulate } from './tasks.mjs'

/** @param {number} latencyMs */
async function measure(latencyMs) {
  const { seedCandidate, trainset, valset, ...options } = simulate(TASKS.accumulate, {
    seed: 1,
    borrows: true,
    rowMs: 100,
  }).options
  const server = createServer(async (request, response) => {
    await Promise.all([request.toArray(), sleep(latencyMs)])
    const rows = /** @type {unknown[]} */ (request.url?.endsWith('split=train') ? trainset : valset).map((row, id) => ({
      id,
      row,
    }))
    response.end(JSON.stringify({ optimization_run_id: 'bench', prompt: { body: seedCandidate }, rows }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())
  process.env.ORIZU_TOKEN = 'token-for-the-benchmark'
  /** @type {Record<string, number>} */
  const at = {}
  const ids = [
    'optimizerVersion',
    'candidateVersion',
    'runnerVersion',
    'scorerVersion',
    'scorerRunnerVersion',
    'datasetVersion',
    'splitSet',
  ]
  const [seconds] = await timed(() =>
    optimize({
      ...options,
      ...Object.fromEntries(ids.map(name => [`${name}Id`, 'id'])),
      server: `http://127.0.0.1:${port}`,
      project: 'bench',
      maxIterations: 6,
      numThreads: 8,
      proposalTargetMode: 'fixed',
      onEvent: ({ type }) => (at[type] = performance.now() / 1000),
    }),
  )
  server.close()
  return { latencyMs, search: at.run_completed - at.run_started, seconds }
}

export async function serverLatency() {
  const runs = [await measure(0), await measure(300)]
  return runs.map(({ latencyMs, search, seconds }) => ({
    'latency, ms': latencyMs,
    'search, s': round(search),
    'launch and final flush, s': round(seconds - search),
    'search ratio': round(search / runs[0].search),
  }))
}
