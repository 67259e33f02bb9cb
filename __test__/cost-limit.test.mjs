import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { LIST, listedPrice } from '../js/prices.js'
import { ROOT, jsonLines, openProject, succeeds, temporaryFolder } from './support/project.mjs'
import { functions, rows } from './support/task.mjs'

/** Rows cost a tenth of a cent, give or take half, and reflections a cent. */
function paying(more) {
  const { options, calls } = functions({ valset: rows('val', 20), numThreads: 32, ...more })
  const { runner, reflector } = options
  const bill = { usd: 0 }
  const charge = (call, costUsd) => ((bill.usd += costUsd), call.report({ costUsd }))
  options.runner = call => (charge(call, 0.0005 * (1 + (call.row.id.split('-')[1] % 3))), runner(call))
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
    for (const [maxCostUsd, testset] of [[0.07], [0.115, rows('test', 20)], [0.25, rows('test', 20)]]) {
      const { options, bill } = paying({ search, maxCostUsd, testset })
      const result = await optimize(options)
      assert.ok(bill.usd <= 1.01 * maxCostUsd && Math.abs(result.usage.costUsd - bill.usd) < 1e-9, `${bill.usd}`)
      assert.deepEqual(
        [result.stopReason, result.candidates.length > 1, Boolean(result.test)],
        ['max_cost', true, Boolean(testset)],
      )
    }
  })
}

test('a child that is too dear to validate ends the run for its cost, and not for lack of progress', async () => {
  const { options, calls } = functions({ valset: rows('val', 20), search: 'gepa', maxCostUsd: 0.35, numThreads: 1 })
  const { runner, reflector } = options
  options.runner = call => (call.report({ costUsd: call.candidate.includes('dear') ? 0.02 : 0.001 }), runner(call))
  options.reflector = call => {
    call.report({ costUsd: 0.001 })
    return reflector(call).replace(' dear', '') + (calls.reflector === 3 ? ' dear' : '')
  }
  const { stopReason, warnings } = await optimize(options)
  assert.equal(stopReason, 'max_cost')
  assert.match(warnings.join(), /could not validate/)
})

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

test('a dollar limit stops a run whose runner or reflector reports no cost, until it is called free', async t => {
  const free = { input: 0, output: 0 }
  const { options, calls } = functions({ maxCostUsd: 1, maxIterations: 4, logDir: temporaryFolder(t) })
  const first = await optimize(options).catch(error => error)
  assert.deepEqual(
    [first.code, /the runner reports no cost/.test(first.message), calls.runner],
    ['INVALID_OPTION', true, 3],
  )
  const resume = prices => optimize({ ...options, resume: first.result.logDir, prices })
  await assert.rejects(resume({ task: free }), /the reflector reports no cost/)
  assert.equal(calls.reflector, 1)
  assert.equal((await resume({ task: free, reflection: free })).stopReason, 'max_iterations')
})

test('a run that costs nothing ends under a dollar limit', async () => {
  const prices = { task: { input: 0, output: 0 }, reflection: { input: 0, output: 0 } }
  let made = 0
  const { options } = functions({ maxCostUsd: 1, prices, scorer: () => 0.5, reflector: () => `child ${made++}` })
  assert.equal((await optimize(options)).stopReason, 'budget_exhausted')
  assert.ok(made >= 100 && made <= 120, `${made}`)
})

test('a call that reports nothing is counted at what the others cost, and the result says so', async () => {
  const runner = ({ row, report }) => (row.topic === 'ant' || report({ costUsd: 0.01 }), 1)
  const { usage } = await evaluate({ candidate: 'a', dataset: rows('row', 24), runner, scorer: () => 1 })
  assert.deepEqual([usage.costUsd, usage.task.estimatedCalls, usage.unpriced], [0.24, 2, []])
})

test('well-known models have a dated price, which --price overrules', async t => {
  const project = await openProject(t, { on: { model: () => ({ text: 'ant' }) } })
  const evalOf = args =>
    project.command(
      `eval --prompt prompt.txt --dataset val.jsonl --input-field text --expected-field topic --scorer exact --max-cost-usd 1 ${args}`,
    ).done
  const listed = succeeds(await evalOf('--task-model openai/gpt-5-mini'))
  // Six calls of 100 tokens in at $0.25 a million, and 10 out at $2.
  assert.deepEqual([listed.summary.usage.cost_usd, listed.summary.usage.prices_date], [0.00027, LIST.date])
  assert.ok(listed.stderr.includes(LIST.date))
  const { usage } = succeeds(await evalOf('--task-model openai/gpt-5-mini --price task=1,0')).summary
  assert.deepEqual([usage.cost_usd, usage.prices_date], [0.0006, undefined])

  const before = project.server.seen.model.length
  // On a server of the user's own, the name says nothing of the price.
  for (const model of ['openai/no-such-model', 'openai-compatible/gpt-5-mini']) {
    const { code, stderr } = await evalOf(`--task-model ${model}`)
    assert.deepEqual([code, stderr.includes(`no known price for ${model}`)], [2, true])
  }
  assert.equal(project.server.seen.model.length, before)
})

test('the price list is the version that its date is for, and has tiers and gateways', () => {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
  assert.equal(dependencies['@pydantic/genai-prices'], LIST.version)
  const priceOf = (model, url = null) => listedPrice({ model, url })?.price
  assert.deepEqual(priceOf('claude-sonnet-4-5').longInput, [
    200000,
    { input: 6, output: 22.5, cachedInput: 0.6, cacheWrite: 7.5 },
  ])
  assert.equal(priceOf('gemini/gemini-2.5-pro').rates.output, 10)
  assert.equal(priceOf('openrouter/openai/gpt-5').rates.input, 1.25)
  assert.equal(priceOf('openai-compatible/llama-3.3-70b-versatile', 'https://api.groq.com/openai/v1').rates.input, 0.59)
  assert.equal(priceOf('ollama/deepseek-r1'), undefined)
})

test('a row whose input alone is dearer than the limit is never sent', async t => {
  const project = await openProject(t, { on: { model: () => ({ text: 'ant' }) } })
  project.write('long.jsonl', jsonLines([...rows('row', 3), { text: 'word '.repeat(50_000), topic: 'ant' }]))
  const args = '--input-field text --expected-field topic --scorer exact --task-model openai/m --price task=100,0'
  const { stderr } = await project.command(`eval --prompt prompt.txt --dataset long.jsonl ${args} --max-cost-usd 1`)
    .done
  assert.deepEqual([/row 3 is so long/.test(stderr), project.server.seen.model.length], [true, 0])
})

test('a free call, or tries that are paid for and fail, do not loosen the limit', async () => {
  const worlds = {
    'a free first row': (n, pay) => pay(n === 0 ? 0 : 0.01),
    'paid crashes': (n, pay) => (pay(0.01), n % 2 && assert.fail('no answer')),
  }
  for (const [name, world] of Object.entries(worlds)) {
    let bill = 0
    async function runner({ row, report }) {
      await new Promise(setImmediate)
      world(Number(row.id.slice(4)), costUsd => ((bill += costUsd), report({ costUsd })))
      return 1
    }
    const { stopReason } = await evaluate({
      candidate: 'a',
      dataset: rows('row', 200),
      runner,
      scorer: () => 1,
      numThreads: 32,
      maxCostUsd: 0.3,
    })
    assert.ok(stopReason === 'max_cost' && bill <= 0.33, `${name}: ${bill}`)
  }
})

test('cached rows are scored even when the limit has nothing left', async t => {
  const runner = ({ report }) => (report({ costUsd: 0.01 }), 1)
  const options = { candidate: 'a', runner, scorer: () => 1, cacheDir: temporaryFolder(t), cacheKey: 'v1' }
  await evaluate({ ...options, dataset: rows('old', 50) })
  const result = await evaluate({ ...options, dataset: [...rows('new', 3), ...rows('old', 50)], maxCostUsd: 0.035 })
  assert.deepEqual([result.status, result.usage.costUsd], ['succeeded', 0.03])
})

test('a reply that is broken off is counted', async t => {
  const project = await openProject(t, {
    on: { model: ({ nth }) => (nth === 2 ? { raw: '{"output": [' } : { text: 'ant' }) },
  })
  const args = '--input-field text --expected-field topic --scorer exact --task-model openai/m --price task=100,0'
  const { summary } = succeeds(await project.command(`eval --prompt prompt.txt --dataset val.jsonl ${args}`).done)
  assert.ok(summary.usage.task.estimated_calls === 1 && summary.usage.cost_usd > 0.06, JSON.stringify(summary.usage))
})
