import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { LOCAL, openProject, succeeds } from './support/project.mjs'
import { SEED, answer, functions, improve, judge, meanScore, rows } from './support/task.mjs'

/** Refuses two calls in every five, in bursts. */
const refuses = nth => nth % 5 >= 3
const SLOW_DOWN = { status: 429, headers: { 'retry-after-ms': '5' }, json: { error: { message: 'Slow down.' } } }
const NO_CODE = `--prompt prompt.txt --train train.jsonl --val val.jsonl --task-model openai/task --input-field text
  --expected-field topic --reflection-model openai/r --max-iterations 2`

const SDK_ERRORS = {
  'OpenAI and Anthropic': { status: 429, headers: new Headers({ 'retry-after-ms': '5' }) },
  'an overloaded Anthropic': { status: 529 },
  'the AI SDK, after its own retries': { lastError: { statusCode: 429, responseHeaders: { 'retry-after': '0' } } },
  axios: { response: { status: 429, headers: {} } },
  Bedrock: { name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } },
  'a wrapper': { cause: { status: 429 } },
}

for (const [sdk, fields] of Object.entries(SDK_ERRORS)) {
  test(`a rate limit from ${sdk} uses no try, in any role`, async () => {
    const limited =
      (call, nth = 0) =>
      argument => {
        if (++nth === 1 || nth === 4) throw Object.assign(new Error('No.'), fields)
        return call(argument)
      }
    const { options } = functions({ runnerRetries: 0, reflectionRetryAttempts: 1, maxIterations: 2, examples: 'none' })
    for (const role of ['runner', 'scorer', 'reflector']) options[role] = limited(options[role])
    const { seedScore, errors, usage, budget } = await optimize(options)
    assert.deepEqual([seedScore, errors.rows, errors.reflections], [meanScore(SEED, options.valset), 0, 0])
    assert.equal(usage.task.calls, budget.usedMetricCalls)
  })
}

test("one row's error is a failure, whatever it sounds like", async () => {
  const failing =
    message =>
    ({ candidate, row }) => {
      if (row.id === 'val-3') throw Object.assign(new Error(message), message.includes('quota') && { status: 429 })
      return answer(candidate, row)
    }
  const run = message => optimize(functions({ runner: failing(message), runnerRetries: 0, maxIterations: 1 }).options)
  for (const message of ['call of overloaded f(int) is ambiguous', 'SyntaxError at line 429', 'insufficient_quota']) {
    assert.ok((await run(message)).errors.failedRows > 0)
  }
})

test('a row that alone is rate limited, again and again, is an ordinary failure', async () => {
  const runner = ({ row }) =>
    row.id === 'row-5' ? Promise.reject(Object.assign(new Error('slow down'), { status: 429 })) : 1
  const result = await evaluate({ candidate: 'a', dataset: rows('row', 10), runner, scorer: ({ output }) => output })
  assert.deepEqual([result.status, result.score, result.errors.failedRows], ['succeeded', 0.9, 1])
})

test('task, judge and reflection models are all waited for, and the run says so', async t => {
  const model = ({ nth, body, prompt }) => {
    if (refuses(nth)) return SLOW_DOWN
    const replies = {
      task: () => 'ant',
      judge: () => '{"score": 0.4, "feedback": "needs bee"}',
      r: () => improve(prompt),
    }
    return { text: replies[body.model]() }
  }
  const project = await openProject(t, { on: { model } })
  const judged =
    '--scorer judge --judge-model openai/judge --rubric Fair --runner-retries 0 --reflection-retry-attempts 1'
  const { summary, stderr } = succeeds(await project.run(`${NO_CODE} ${judged} --num-threads 4 --max-iterations 1`))
  assert.deepEqual(
    [summary.seed_score.toFixed(6), summary.errors],
    ['0.400000', { rows: 0, failed_rows: 0, reflections: 0 }],
  )
  assert.match(stderr, /a rate limit is holding the .* back/)
})

test('a runner folder that reports a rate limit, or dies of one, is waited for', async t => {
  const candidate = ({ nth }) => ({ 2: { json: { error: 'Rate limit reached' } }, 3: SLOW_DOWN })[nth]
  const project = await openProject(t, { on: { candidate } })
  project.server.on.scorer = ({ nth }) => nth === 2 && { status: 429, raw: 'Too Many Requests' }
  project.server.on.candidate = ({ nth }) => (nth === 3 ? { status: 429, raw: 'HTTP 429' } : candidate({ nth }))
  const { summary } = succeeds(await project.run(`${LOCAL} --runner-retries 0 --max-iterations 1`))
  assert.deepEqual([summary.errors.rows, summary.usage.task.calls], [0, summary.budget.used_metric_calls])
})

test('a run that is held back can still be paused, and loses nothing by it', async () => {
  const controller = new AbortController()
  const runner = ({ candidate, row }) => {
    if (row.id !== 'val-5') return answer(candidate, row)
    controller.abort()
    throw Object.assign(new Error('No.'), { status: 429, headers: { 'retry-after': '100' } })
  }
  const result = await optimize(
    functions({ runner, signal: controller.signal, scorer: call => judge(call.output, call.row) }).options,
  )
  assert.deepEqual([result.status, result.errors.rows], ['paused', 0])
})

test('a task model is called widely by default, whatever the machine has', async t => {
  const project = await openProject(t, { on: { model: () => ({ text: 'ant' }) } })
  const env = { ORIZU_GEPA_AUTO_THREADS_MAX: '1' }
  const { summary } = succeeds(await project.run(`${NO_CODE} --scorer exact --max-iterations 1`, { env }))
  assert.ok(summary.pipeline.slots >= 8, `${summary.pipeline.slots}`)
})
