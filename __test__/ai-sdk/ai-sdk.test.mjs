// The real `ai` 7 and its providers. Each is pointed at a loopback server.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { test } from 'node:test'
import { createAnthropic } from '@ai-sdk/anthropic'
import { createGoogleGenerativeAI } from '@ai-sdk/google'
import { createOpenAI } from '@ai-sdk/openai'
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { createGateway } from 'ai'
import { evaluate } from '../../js/index.js'

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=='
const LONG = 'Answer yes, and follow this rule with care.\n'.repeat(100)
const usage = { input_tokens: 10, output_tokens: 1 }
const said = (text, phase) => ({
  type: 'message',
  role: 'assistant',
  id: 'm',
  phase,
  content: [{ type: 'output_text', text, annotations: [] }],
})
const responding = (...output) => ({ id: 'r', created_at: 1, model: 'm', output, usage })

const PROVIDERS = {
  openai: [createOpenAI, responding(said('yes'))],
  anthropic: [
    createAnthropic,
    { type: 'message', content: [{ type: 'text', text: 'yes' }], stop_reason: 'end_turn', usage },
  ],
  google: [createGoogleGenerativeAI, { candidates: [{ content: { parts: [{ text: 'yes' }] }, finishReason: 'STOP' }] }],
  compatible: [createOpenAICompatible, { choices: [{ message: { content: 'yes' }, finish_reason: 'stop' }] }],
}

/** `reply` is a body, or a function from the request to `[status, body]`. */
async function scored(t, create, reply, { name = 'm', ...more } = {}) {
  const requests = []
  const server = createServer(async (request, response) => {
    requests.push(Buffer.concat(await request.toArray()).toString())
    const [status, body] = typeof reply === 'function' ? reply(requests.at(-1)) : [200, reply]
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.after(() => server.close().closeAllConnections())
  const model = create({
    ...(create === createOpenAICompatible && { name: 'local' }),
    apiKey: 'none',
    baseURL: `http://127.0.0.1:${server.address().port}`,
  })(name)
  const dataset = [{ ask: 'Is it?', gold: 'yes' }]
  const options = { candidate: 'Answer.', dataset, runner: { model }, scorer: 'exact', expectedField: 'gold', ...more }
  return { result: await evaluate(options), requests }
}

for (const [name, [create, reply]] of Object.entries(PROVIDERS)) {
  test(`an image reaches ${name}`, async t => {
    const dataset = [{ scan: `data:image/png;base64,${PIXEL}`, gold: 'yes' }]
    const { result, requests } = await scored(t, create, reply, { dataset })
    assert.equal(result.score, 1)
    assert.ok(requests[0].includes(PIXEL))
  })
}

test('commentary is no part of an answer, and a tool call is one', async t => {
  const talk = responding(said('Let me see.', 'commentary'), said('yes', 'final_answer'))
  assert.equal((await scored(t, createOpenAI, talk)).result.score, 1)
  const call = responding({ type: 'function_call', id: 'f', call_id: 'c', name: 'wake', arguments: '{"hour": 7}' })
  const { result } = await scored(t, createOpenAI, call)
  assert.equal(result.rows[0].output, '{"name":"wake","arguments":{"hour":7}}')
})

test('a long prompt is marked for the cache of GPT-5.6, and of Claude behind the gateway', async t => {
  const sent = async (create, reply, name) => (await scored(t, create, reply, { name, candidate: LONG })).requests[0]
  const marked = await sent(...PROVIDERS.openai, 'gpt-5.6')
  assert.ok(marked.includes('"prompt_cache_breakpoint":{"mode":"explicit"}'))
  assert.deepEqual(JSON.parse(marked).prompt_cache_options, { mode: 'explicit' })
  assert.doesNotMatch(await sent(...PROVIDERS.openai, 'gpt-5.5'), /prompt_cache/)
  const reply = { content: [{ type: 'text', text: 'yes' }], finishReason: { unified: 'stop' } }
  assert.match(await sent(createGateway, reply, 'anthropic/claude-sonnet-4.5'), /"cacheControl"/)
})

test('a 403 about one input costs only that row, and a 402 that asks for a wait costs nothing', async t => {
  let calls = 0
  const error = (code, metadata) => [code, { error: { code, message: 'No.', metadata } }]
  function reply(request) {
    if (request.includes('row 3')) return error(403, { reasons: ['violence'] })
    return ++calls === 2 ? error(402, { reason: 'in_flight_budget_exhausted' }) : [200, PROVIDERS.compatible[1]]
  }
  const dataset = Array.from({ length: 10 }, (_, n) => ({ ask: `row ${n}`, gold: 'yes' }))
  const { result } = await scored(t, createOpenAICompatible, reply, { dataset, runnerRetries: 0 })
  assert.deepEqual([result.status, result.score], ['succeeded', 0.9])
})
