import assert from 'node:assert/strict'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { temporaryFolder } from './support/project.mjs'
import { functions, rows } from './support/task.mjs'

/** Rows cost a tenth of a cent, give or take half, and reflections a cent. */
function paying(more) {
  const { options, calls } = functions({ valset: rows('val', 20), numThreads: 32, ...more })
  const { runner, reflector } = options
  const bill = { usd: 0 }
  const charge = (call, costUsd) => ((bill.usd += costUsd), call.report({ costUsd }))
  options.runner = call => (charge(call, 0.0005 * (1 + (calls.runner % 3))), runner(call))
  options.reflector = call => (charge(call, 0.01), reflector(call))
  return { options, calls, bill }
}

test('what functions report adds up, is priced, and counts if they then throw or hang', async () => {
  const { options, calls } = functions({
    maxIterations: 1,
    runnerTimeoutSeconds: 0.5,
    prices: { task: { input: 2, output: 10 } },
  })
  const { runner, scorer } = options
  let tries = 0
  options.runner = call => {
    call.report({ inputTokens: 600 })
    call.report({ inputTokens: 400, outputTokens: 100 })
    if (++tries === 2) throw new Error('a blip')
    return tries === 3 ? new Promise(() => {}) : runner(call)
  }
  options.scorer = call => (call.report({ costUsd: 0.25, inputTokens: undefined }), scorer(call))
  const { usage } = await optimize(options)
  assert.deepEqual([usage.task.inputTokens, usage.task.outputTokens], [1000 * tries, 100 * tries])
  assert.deepEqual([usage.task.costUsd, usage.scorer.costUsd], [(3 * tries) / 1000, calls.scorer / 4])
})

test('report() refuses what is not a cost', async () => {
  for (const spend of [{ cost: 1 }, { costUsd: '1' }, { costUsd: -1 }, { inputTokens: NaN }, 3]) {
    const { options } = functions({ dryRun: true, runnerRetries: 0, runner: ({ report }) => report(spend) })
    await assert.rejects(optimize(options), /report\(\)/)
  }
})

for (const search of ['gepa', 'racing']) {
  test(`${search}: a dollar limit holds, test split included, with a winner to show`, async () => {
    for (const [maxCostUsd, testset] of [[0.06], [0.1, rows('test', 20)], [0.25, rows('test', 20)]]) {
      const { options, bill } = paying({ search, maxCostUsd, testset })
      const result = await optimize(options)
      assert.ok(bill.usd <= 1.1 * maxCostUsd && Math.abs(result.usage.costUsd - bill.usd) < 1e-9, `${bill.usd}`)
      assert.deepEqual(
        [result.stopReason, result.candidates.length > 1, Boolean(result.test)],
        ['max_cost', true, Boolean(testset)],
      )
    }
  })
}

test('a limit that cannot pay for the seed and one child is called so at once', async t => {
  const { options, calls } = paying({ maxCostUsd: 0.01, logDir: temporaryFolder(t) })
  const stopped = await optimize(options)
  assert.match(stopped.warnings[0], /`maxCostUsd` 0.01 cannot pay for the seed and one child/)
  assert.ok(stopped.usage.costUsd <= 0.011 && calls.reflector <= 1)
  const resumed = await optimize({ ...options, resume: stopped.logDir, maxCostUsd: 0.1 })
  assert.ok(resumed.bestScore > resumed.seedScore)

  const heard = []
  await optimize(functions({ maxMetricCalls: 20, onEvent: event => heard.push(event) }).options)
  assert.match(heard[0].payload.message, /20 metric calls cannot pay for the seed and one child, which take 30/)
})

test('a dollar limit with nothing reported stops the run early', async () => {
  const { options, calls } = functions({ maxCostUsd: 1 })
  await assert.rejects(optimize(options), { code: 'INVALID_OPTION', message: /no costs to go by/ })
  assert.equal(calls.reflector, 1)
})
