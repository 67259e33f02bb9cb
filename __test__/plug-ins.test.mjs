// The real `ai` and `autoevals` packages, against a loopback server.
import assert from 'node:assert/strict'
import { join } from 'node:path'
import { test } from 'node:test'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { wrapLanguageModel } from 'ai'
import { ContextPrecision, Factuality, Levenshtein } from 'autoevals'
import { evaluate, optimize } from 'orizu-gepa'
import { ROOT, openProject, start, succeeds, until } from './support/project.mjs'
import { startServer } from './support/server.mjs'
import { SEED, TOPICS, answer, functions, improve, rows } from './support/task.mjs'

async function serving(t, model) {
  const server = await startServer({ on: { model } })
  t.after(server.close)
  return { server, provider: createOpenAICompatible({ name: 'local', baseURL: `${server.url}/v1` }) }
}
const chat = (message, finish = 'stop') => ({
  json: {
    choices: [{ message: { role: 'assistant', ...message }, finish_reason: finish }],
    usage: { prompt_tokens: 100, completion_tokens: 10 },
  },
})
const toolCall = (name, input) =>
  chat(
    { tool_calls: [{ id: 'call', type: 'function', function: { name, arguments: JSON.stringify(input) } }] },
    'tool_calls',
  )

test('an AI SDK model runs, judges and reflects, with its usage, finish reason and rate limits', async t => {
  let reflections = 0
  const { provider } = await serving(t, ({ nth, body, prompt }) => {
    if (nth % 9 === 2) return { status: 429, headers: { 'retry-after-ms': '1' }, json: { error: { message: 'No.' } } }
    if (body.model === 'task')
      return { text: answer(body.messages[0].content, { topic: TOPICS[/\d+/.exec(prompt) % 12] }) }
    if (body.model === 'judge') {
      const { output, expected } = JSON.parse(prompt)
      return { text: JSON.stringify({ score: output === expected ? 1 : 0.1, feedback: `needs ${expected}` }) }
    }
    return ++reflections === 1
      ? chat({ content: `Know: ${TOPICS.join(' ')} but` }, 'length')
      : { text: improve(prompt) }
  })
  const result = await optimize({
    ...functions({ maxIterations: 2, maxProposalJobs: 1, runnerRetries: 0, reflectionRetryAttempts: 1 }).options,
    runner: { model: wrapLanguageModel({ model: provider('task'), middleware: [] }) },
    inputField: 'text',
    expectedField: 'topic',
    scorer: 'judge',
    judgeModel: provider('judge'),
    rubric: 'The topic is right.',
    reflector: provider('reflector'),
    prices: { 'local/task': { input: 10, output: 0 } },
  })
  assert.deepEqual(result.errors, { rows: 0, failedRows: 0, reflections: 1 })
  assert.ok(result.bestScore > result.seedScore && !result.bestCandidate.includes('but'))
  const { task, scorer, reflection, unpriced } = result.usage
  assert.deepEqual(
    [task.costUsd, scorer.inputTokens, reflection.outputTokens],
    [task.calls / 1000, 100 * task.calls, 20],
  )
  assert.deepEqual(unpriced, ['scorer', 'reflection'])
})

test("an AI SDK model's request is aborted when it times out, and a bad key ends the run", async t => {
  const { provider, server } = await serving(t, ({ nth }) => (nth === 1 ? new Promise(() => {}) : { text: 'ant' }))
  const signals = []
  const transformParams = ({ params }) => (signals.push(params.abortSignal), params)
  const model = wrapLanguageModel({ model: provider('task'), middleware: { transformParams } })
  const options = {
    candidate: SEED,
    dataset: rows('row', 2),
    runner: { model },
    scorer: 'exact',
    expectedField: 'topic',
    inputField: 'text',
  }
  assert.equal((await evaluate({ ...options, runnerTimeoutSeconds: 1 })).score, 0.5)
  await until(() => signals.some(signal => signal.aborted))
  server.on.model = () => ({ status: 401, json: { error: { message: 'Wrong key.' } } })
  await assert.rejects(evaluate(options), { code: 'RUNNER_FAILED', message: /Wrong key/ })
})

test('autoevals scorers work as they are, and their rationale is the feedback', async t => {
  const dataset = [
    { input: 'Capital of Peru?', expected: 'Lima' },
    { input: 'Capital of Italy?', expected: 'Rome' },
  ]
  const options = { candidate: 'Answer.', dataset, runner: () => 'Lime' }
  assert.equal((await evaluate({ ...options, scorer: Levenshtein })).score, (0.75 + 0.5) / 2)

  const { server } = await serving(t, () => toolCall('select_choice', { choice: 'D', reasons: 'That is a fruit.' }))
  const scorer = Factuality.partial({ model: 'judge', openAiBaseUrl: `${server.url}/v1`, openAiApiKey: 'none' })
  const judged = await evaluate({ ...options, scorer })
  assert.deepEqual([judged.score, judged.rows[0].feedback], [0, 'That is a fruit.'])
  assert.match(server.seen.model.map(({ text }) => text).join(), /Capital of Peru\?.*Lima.*Lime/)
})

test('their models and scorers type-check as options', async () => {
  const flags = '--ignoreConfig --strict --noEmit --skipLibCheck --module nodenext __test__/fixtures/plug-ins.mts'
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc')
  const { code, stdout } = await start(process.execPath, [tsc, ...flags.split(' ')], { cwd: ROOT }).done
  assert.equal(code, 0, stdout)
})

test('a null score skips the row, in an eval and in a search, but NaN is an error', async () => {
  const { options } = functions({ maxIterations: 3 })
  const skipping = score => call =>
    call.row.topic === 'ant' ? options.scorer(call) : call.row.topic === 'bee' ? { score } : 0.5
  const evaluating = scorer =>
    evaluate({ candidate: SEED, dataset: rows('row', 3), runner: options.runner, scorer, runnerRetries: 0 })
  const skipped = await evaluating({ name: 'as evalite has it', scorer: skipping(null) })
  assert.deepEqual([skipped.score, skipped.skippedRows, skipped.rows[1].score, skipped.errors.rows], [0.75, 1, null, 0])
  assert.equal((await evaluating(skipping(NaN))).errors.failedRows, 1)
  assert.equal((await optimize({ ...options, scorer: skipping(null) })).seedScore, 6 / 11)
})

test('the agent example improves its tool descriptions within its dollar limit', async t => {
  const project = await openProject(t)
  project.server.on.model = ({ body, prompt }) => {
    if (body.model === 'reflector')
      return { text: `${/<current>\n(.*)/.exec(prompt)[1]} Damage, wrong items and double charges.` }
    if (body.messages.length > 2) return { text: 'Done.' }
    const knows = body.tools.find(tool => tool.function.name === 'refund').function.description.includes('Damage')
    return toolCall(knows && /broken|twice|wrong/.test(prompt) ? 'refund' : 'lookUpOrder', { order: '1' })
  }
  const env = { BASE_URL: `${project.server.url}/v1`, MODEL: 'agent', REFLECTION_MODEL: 'reflector' }
  const child = project.node([join(ROOT, 'examples/agent/optimize.mjs')], env)
  const { stdout } = succeeds(await child.done)
  assert.match(stdout, /refund: 'Refunds an order\. Damage/)
  assert.ok(Number(/for \$([\d.]+)\./.exec(stdout)[1]) <= 2.2)
})

test("autoevals' scorers for retrieval get the row's context", async t => {
  const { server } = await serving(t, () => toolCall('verify', { verdict: 1, reason: 'It says so.' }))
  const scorer = ContextPrecision.partial({ model: 'judge', openAiBaseUrl: `${server.url}/v1`, openAiApiKey: 'none' })
  const dataset = [{ input: 'Capital of Peru?', expected: 'Lima', context: ['Lima is the capital.'] }]
  assert.equal((await evaluate({ candidate: 'Answer.', dataset, runner: () => 'Lima', scorer })).score, 1)
  assert.match(server.seen.model[0].text, /Lima is the capital/)
})
