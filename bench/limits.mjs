// Calls to a task model, on a loopback server that has a rate limit, or only takes its time.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { optimize } from 'orizu-gepa'
import { onePass, round, timed } from './support.mjs'

/**
 * Scores the seed on this many rows. `refusal` gives a 429's headers, or nothing for a call that may pass.
 * @param {number} rows
 * @param {{ rowMs: number, refusal?: () => Record<string, string> | undefined, numThreads?: number | 'auto' }} setup
 */
async function pass(rows, { rowMs, refusal, numThreads }) {
  let refused = 0
  const server = createServer(async (request, response) => {
    await request.toArray()
    const headers = refusal?.()
    if (headers) {
      refused++
      response.writeHead(429, headers).end('{"error":{"message":"Slow down."}}')
    } else {
      response.end(await sleep(rowMs, '{"choices":[{"message":{"content":"0"},"finish_reason":"stop"}]}'))
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())
  const [seconds, result] = await timed(() =>
    optimize({
      ...onePass(rows),
      runner: { model: 'openai-compatible/simulated' },
      taskBaseUrl: `http://127.0.0.1:${port}/v1`,
      inputField: 'text',
      scorer: 'number',
      expectedField: 'n',
      numThreads,
    }),
  )
  server.closeAllConnections()
  server.close()
  return { seconds, refused, result }
}

export async function rateLimits() {
  const [perSecond, burst, rows] = [10, 10, 400]
  /** @type {Record<string, (waitMs: number) => Record<string, string>>} */
  const headers = {
    none: () => ({}),
    'retry-after-ms': waitMs => ({ 'retry-after-ms': String(Math.ceil(waitMs)) }),
    'retry-after': waitMs => ({ 'retry-after': String(Math.ceil(waitMs / 1000)) }),
  }
  const measurements = Object.entries(headers).map(async ([header, headersFor]) => {
    let [allowance, checked] = [burst, performance.now()]
    function refusal() {
      const now = performance.now()
      allowance = Math.min(burst, allowance + ((now - checked) * perSecond) / 1000)
      checked = now
      if (allowance < 1) return headersFor(((1 - allowance) * 1000) / perSecond)
      allowance--
      return undefined
    }
    const { seconds, refused, result } = await pass(rows, { rowMs: 300, refusal, numThreads: 32 })
    return {
      header,
      'share of the allowed rate': round((rows - burst) / perSecond / seconds),
      'refusals for each row': round(refused / rows),
      'rows that failed': result.errors.failedRows,
    }
  })
  return Promise.all(measurements)
}

export async function defaultSpeed() {
  const [auto, usual] = await Promise.all([pass(200, { rowMs: 1000, numThreads: 'auto' }), pass(200, { rowMs: 1000 })])
  return Object.entries({ auto, default: usual }).map(([threads, { seconds, result }]) => ({
    threads,
    'slots at the end': result.pipeline.slots,
    seconds: round(seconds),
    ratio: round(auto.seconds / seconds),
  }))
}
