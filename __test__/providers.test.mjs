// Each service's own ways, on a loopback server that replies as it does.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate } from 'orizu-gepa'
import { LOCAL, jsonLines, openProject, succeeds } from './support/project.mjs'
import { KEY } from './support/server.mjs'

const EVAL = 'eval --prompt prompt.txt --dataset rows.jsonl --input-field q --expected-field a --num-threads 1 --json'
const LONG = 'Answer yes, and follow this rule with care.\n'.repeat(100).trim()
const chat = (content, { finish_reason = 'stop', ...usage } = {}) => ({
  json: { choices: [{ message: { content }, finish_reason }], usage },
})
const message = (text, more) => ({ json: { content: [{ type: 'text', text }], stop_reason: 'end_turn', ...more } })

/** Scores `rows` rows, whose right answer is "yes", with the task model `model`. */
async function scored(t, { model, reply = () => ({ text: 'yes' }), args = '', more = [], env, rows = 1, prompt }) {
  const project = await openProject(t, { on: { model: reply } })
  project.write('rows.jsonl', jsonLines(Array.from({ length: rows }, (_, n) => ({ q: `Question ${n}`, a: 'yes' }))))
  if (prompt) project.write('prompt.txt', prompt)
  const url = /^(anthropic|openai)\//.test(model) ? '' : `--task-base-url ${project.server.url}/v1`
  const scorer = args.includes('--scorer') ? '' : '--scorer exact'
  const words = `${EVAL} --task-model ${model} ${url} ${scorer} ${args.replaceAll('$URL', project.server.url)}`
  const keys = { GEMINI_API_KEY: KEY, OPENROUTER_API_KEY: KEY, ...env }
  const result = await project.command(words, { more, env: keys }).done
  return { ...result, project, requests: project.server.seen.model }
}

test("Gemini's wait is in the body of a 429, and is not an outage", async t => {
  const details = [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '0.01s' }]
  const json = [{ error: { code: 429, status: 'RESOURCE_EXHAUSTED', message: 'Quota exceeded.', details } }]
  const reply = ({ nth }) => (nth === 1 ? { status: 429, json } : chat('yes'))
  const { summary, requests } = succeeds(await scored(t, { model: 'gemini/g', reply, args: '--runner-retries 0' }))
  assert.deepEqual([summary.score, requests.length], [1, 2])
})

test("Gemini's thinking counts towards the cost limit", async t => {
  const reply = () => chat('yes', { prompt_tokens: 10, completion_tokens: 1, total_tokens: 2010 })
  const args = '--price task=0,10 --max-cost-usd 0.10'
  const { summary, requests } = await scored(t, { model: 'gemini/g', reply, args, rows: 50 })
  assert.equal(summary.usage.task.output_tokens, 2000 * requests.length)
  assert.ok(requests.length <= 5 && summary.stop_reason === 'max_cost')
})

test("OpenRouter's cost with the user's own key is the upstream one", async t => {
  const cost_details = { upstream_inference_cost: 0.25 }
  const reply = () => chat('yes', { prompt_tokens: 1, completion_tokens: 1, cost: 0, is_byok: true, cost_details })
  assert.equal((await scored(t, { model: 'openrouter/a/b', reply })).summary.usage.cost_usd, 0.25)
})

test('a reply that did not end well, or ended for an unknown reason, is never taken as whole', async t => {
  const reasons = [
    'content_filter: RECITATION',
    'insufficient_system_resource',
    'abort',
    'error',
    'model_length',
    'odd',
  ]
  const cases = [
    ...reasons.map(finish_reason => ['openai-compatible/m', chat('ye', { finish_reason })]),
    ['anthropic/m', message('ye', { stop_reason: 'pause_turn' })],
  ]
  for (const [model, broken] of cases) {
    const reply = ({ nth }) => (nth === 2 ? broken : { text: 'yes' })
    const { summary, requests } = await scored(t, { model, reply, rows: 3 })
    const wasRetried = requests.length === 4 && summary.score === 1
    assert.ok(wasRetried || summary.errors.rows === 1, JSON.stringify(broken))
  }
})

test('a stream that goes silent times out', async t => {
  async function* stream() {
    yield { type: 'message_start', message: { usage: { input_tokens: 5 } } }
    await new Promise(() => {})
  }
  const args = '--task-max-tokens 32000 --runner-timeout-seconds 0.2 --runner-retries 0'
  const { stderr, project } = await scored(t, { model: 'anthropic/m', reply: () => ({ stream: stream() }), args })
  assert.match(stderr, /timed out/)
  assert.match((await project.command('eval --help').done).stdout, /120, or\s+600\s+for\s+a\s+task\s+model/)
})

test("Azure gets its key in api-key, and a reasoning model's cap under the name that it asks for", async t => {
  const refusal =
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
  const reply = ({ body, headers }) => {
    if (headers['api-key'] !== KEY) return { status: 401 }
    return 'max_tokens' in body ? { status: 400, json: { error: { message: refusal } } } : chat('yes')
  }
  const args = '--task-max-tokens 50 --task-base-url $URL/v1?api-version=2024-10-21'
  const { summary, requests } = succeeds(await scored(t, { model: 'openai-compatible/o', reply, args, rows: 3 }))
  assert.deepEqual(
    [summary.score, requests.map(({ body }) => body.max_completion_tokens)],
    [1, [undefined, 50, 50, 50]],
  )
})

test('OpenAI is asked not to store rows, unless the settings say so', async t => {
  assert.equal((await scored(t, { model: 'openai/m' })).requests[0].body.store, false)
  const args = '--task-provider-settings {"store":true}'
  assert.equal((await scored(t, { model: 'openai/m', args })).requests[0].body.store, true)
})

/** Caches what comes up to a mark, as Anthropic does, at four characters to a token. */
function cachingModel() {
  const cache = new Set()
  return ({ body }) => {
    const parts = [body.system ?? [], body.messages[0].content].flat()
    const texts = parts.map(part => part.text ?? part)
    const marked = texts.slice(0, parts.findLastIndex(part => part.cache_control) + 1).join('')
    const field = cache.has(marked) ? 'cache_read_input_tokens' : 'cache_creation_input_tokens'
    cache.add(marked)
    return message('yes', { usage: { input_tokens: 10, output_tokens: 0, [field]: marked ? 1000 : 0 } })
  }
}

test("a price of one's own keeps the listed model's discount for cached tokens", async t => {
  const reply = () => message('yes', { usage: { input_tokens: 0, output_tokens: 0, cache_read_input_tokens: 1e6 } })
  const options = { model: 'anthropic/claude-opus-5-5', reply, args: '--price task=10,50' }
  const { summary } = succeeds(await scored(t, options))
  // The list has $4 for input and $0.20 for a read: a twentieth, where other models have a tenth.
  assert.equal(summary.usage.task.cost_usd, 0.5)
})

test("a long prompt is cached for Anthropic, behind the settings' own system, and the saving is shown", async t => {
  const more = ['--task-provider-settings', '{"system":"House rules."}']
  const options = { model: 'anthropic/m', reply: cachingModel(), prompt: LONG, rows: 11, more }
  const { summary, stderr, requests } = succeeds(await scored(t, { ...options, args: '--price task=10,50' }))
  assert.deepEqual(requests[0].body.system, [
    { type: 'text', text: 'House rules.' },
    { type: 'text', text: LONG, cache_control: { type: 'ephemeral' } },
  ])
  const { input_tokens, cached_input_tokens, cache_write_tokens, cost_usd, cache_saving_usd } = summary.usage.task
  assert.deepEqual([input_tokens, cached_input_tokens, cache_write_tokens], [11110, 10000, 1000])
  // 110 tokens at $10 a million, 1,000 at $12.50 and 10,000 at $1.
  assert.deepEqual([cost_usd, cache_saving_usd], [0.0236, 0.0875])
  assert.match(stderr, /\(10000 cached\).*prompt caching saved \$0\.0875/)
  const short = await scored(t, { model: 'anthropic/m', more })
  assert.equal(short.requests[0].body.system, 'House rules.\n\nKnow: ant')
})

test("only the part of a prompt that is the same for every row is marked, and the model's text is unchanged", async t => {
  for (const field of ['{{q}}', '{{ q | trim }}']) {
    const prompt = `${LONG}\nAsked: ${field}\nReply now.`
    const { summary, requests } = await scored(t, { model: 'anthropic/m', reply: cachingModel(), prompt, rows: 3 })
    const texts = requests[2].body.system.map(part => part.text)
    assert.deepEqual(texts, [`${LONG}\n`, 'Asked: Question 2\nReply now.'])
    assert.equal(summary.usage.task.cached_input_tokens, 2000)
  }
})

test("through OpenRouter, only Anthropic's models get the mark", async t => {
  const marks = []
  for (const model of ['openrouter/anthropic/m', 'openrouter/openai/m', 'openrouter/auto'])
    marks.push((await scored(t, { model, prompt: LONG })).requests[0].text.includes('cache_control'))
  assert.deepEqual(marks, [true, false, false])
})

test("other providers' cached tokens are counted apart, and cost what --price says", async t => {
  const reply = () =>
    chat('yes', { prompt_tokens: 1000, completion_tokens: 0, prompt_tokens_details: { cached_tokens: 800 } })
  const priced = await scored(t, { model: 'gemini/g', reply, prompt: LONG, args: '--price gemini/g=10,50,2.5' })
  assert.deepEqual([priced.summary.usage.cost_usd, priced.summary.usage.task.cache_saving_usd], [0.004, 0.006])
  assert.equal(priced.requests[0].body.messages[0].content, LONG)
  const inFull = await scored(t, { model: 'gemini/g', reply, args: '--price task=10,50' })
  assert.deepEqual([inFull.summary.usage.cost_usd, /no --price for cached/.test(inFull.stderr)], [0.01, true])
})

test("an AI SDK model of Anthropic's is marked and priced too", async () => {
  const prompts = []
  const model = {
    provider: 'anthropic.messages',
    modelId: 'm',
    doGenerate: async ({ prompt }) => {
      prompts.push(prompt)
      const usage = { inputTokens: { total: 1000, cacheRead: 900 }, outputTokens: { total: 0 } }
      return { content: [{ type: 'text', text: 'yes' }], finishReason: { unified: 'stop' }, usage }
    },
  }
  const { usage } = await evaluate({
    candidate: LONG,
    dataset: [{ input: 'Well?', expected: 'yes' }],
    runner: { model },
    scorer: 'exact',
    expectedField: 'expected',
    prices: { task: { input: 10, output: 50, cachedInput: 2 } },
  })
  assert.deepEqual(prompts[0][0].providerOptions, { anthropic: { cacheControl: { type: 'ephemeral' } } })
  assert.deepEqual([usage.costUsd, usage.task.cachedInputTokens, usage.task.cacheSavingUsd], [0.0028, 900, 0.0072])
})

test("Bedrock's and Mistral's thinking reaches no output and no candidate, unless the prompt asks for the tag", async t => {
  for (const [open, close] of ['<reasoning> </reasoning>', '<thought> </thought>', '[THINK] [/THINK]'].map(pair =>
    pair.split(' '),
  )) {
    const { summary, project } = await scored(t, {
      model: 'openai-compatible/m',
      reply: () => chat(`${open}Hm.${close}yes`),
    })
    assert.equal(summary.score, 1)
    project.server.on.model = () => ({
      text: `${open}Hm.${close}\nKnow: ant bee cat dog eel fox gnu hen owl pig ram yak`,
    })
    const run = succeeds(await project.run(`${LOCAL} --max-iterations 1 --search gepa`))
    assert.match(project.read(run.summary.local_log_dir, 'best.txt'), /^Know: ant bee/)
  }
  const reply = () => chat('<reasoning>So.</reasoning> yes')
  const { summary, project } = await scored(t, {
    model: 'openai-compatible/m',
    reply,
    prompt: 'Start with <reasoning>.',
  })
  assert.equal(project.lines(summary.local_log_dir, 'evaluations.jsonl')[0].output, '<reasoning>So.</reasoning> yes')
})

test('a spent quota that comes as a 400 fails the run at once', async t => {
  const errors = [
    { type: 'invalid_request_error', message: 'You have reached your specified API usage limits.' },
    { type: 'budget_exceeded', message: 'Budget has been exceeded! Current cost: 10.2, Max budget: 10' },
  ]
  for (const error of errors) {
    const reply = ({ nth }) => (nth > 2 ? { status: 400, json: { error } } : { text: 'yes' })
    const { code, summary, stderr, requests } = await scored(t, { model: 'anthropic/m', reply, rows: 9 })
    assert.deepEqual([code, summary.status, requests.length, /quota is spent/.test(stderr)], [1, 'failed', 3, true])
  }
})

test("the SDKs' variables give tokens, accounts and headers, to their own provider alone, and to no log", async t => {
  const env = {
    ANTHROPIC_API_KEY: '',
    ANTHROPIC_AUTH_TOKEN: 'gateway-token-1',
    ANTHROPIC_CUSTOM_HEADERS: 'X-Team: search\nX-Gateway-Key: gateway-key-22',
    OPENAI_ORG_ID: 'org-1',
    OPENAI_PROJECT_ID: 'proj-1',
    OPENAI_CUSTOM_HEADERS: 'Helicone-Auth: Bearer gateway-key-33',
    OLLAMA_CUSTOM_HEADERS: 'X-Team: local',
  }
  const names = 'authorization x-api-key x-team openai-organization openai-project helicone-auth'.split(' ')
  const sent = async model => {
    const { headers } = (await scored(t, { model, env })).requests[0]
    return names.map(name => headers[name]).filter(Boolean)
  }
  assert.deepEqual(await sent('anthropic/m'), ['Bearer gateway-token-1', 'search'])
  assert.deepEqual(await sent('openai/m'), [`Bearer ${KEY}`, 'org-1', 'proj-1', 'Bearer gateway-key-33'])
  assert.deepEqual(await sent('ollama/m'), ['local'])
  const reply = ({ headers }) => ({ status: 401, json: { error: { message: JSON.stringify(headers) } } })
  for (const model of ['anthropic/m', 'openai/m']) {
    const { stdout, stderr } = await scored(t, { model, env, reply })
    assert.match(stderr, /HTTP 401/)
    assert.doesNotMatch(stdout + stderr, /gateway-(token|key)-\d/)
  }
  const broken = await scored(t, { model: 'openai/m', env: { OPENAI_CUSTOM_HEADERS: 'gateway-key-44' } })
  assert.deepEqual([broken.code, /no colon/.test(broken.stderr), /key-44/.test(broken.stderr)], [2, true, false])
})

test('a judge has its own cap and settings, and one that is cut off says so', async t => {
  const reply = ({ body, prompt }) => {
    if (body.model !== 'judge') return { text: 'yes' }
    const isCut = prompt.includes('Question 1') && body.max_tokens < 9000
    return isCut
      ? message('{"feedback": "Lo', { stop_reason: 'max_tokens' })
      : message('{"feedback": "ok", "score": 1}')
  }
  const args = '--scorer judge --judge-model anthropic/judge --rubric Right?'
  const options = { model: 'anthropic/m', reply, rows: 3 }
  const cut = await scored(t, { ...options, args })
  assert.match(cut.stderr, /cut off at its token cap.*--judge-max-tokens/)
  // Any failure is tried once more before it counts against a prompt.
  assert.equal(cut.requests.filter(({ body, prompt }) => body.model === 'judge' && /Question 1/.test(prompt)).length, 2)
  const settings = '--judge-max-tokens 9000 --judge-provider-settings {"output_config":{"effort":"low"}}'
  const { summary, requests } = await scored(t, { ...options, args: `${args} ${settings}` })
  const { effort, format } = requests[1].body.output_config
  assert.deepEqual([summary.score, effort, format.type], [1, 'low', 'json_schema'])
})

test('a local run needs no cap for the default reflection model', async t => {
  const project = await openProject(t)
  succeeds(await project.run(`${LOCAL.replace('--reflection-model openai/r', '')} --max-iterations 1`))
  assert.equal(project.server.seen.model[0].body.max_tokens, 16384)
})

test("a runner gets each inherited key's base URL with it, except under --compat", async t => {
  const project = await openProject(t)
  const before = `fs.writeFileSync(process.env.HOME + '/urls', Object.keys(process.env).filter(name => /BASE_URL/.test(name)).sort().join())`
  const urls = async (args, env, manifest) => {
    project.runner('candidate', { before, ...manifest })
    succeeds(await project.run(`${LOCAL} --dry-run ${args}`, { env }))
    return project.read('urls')
  }
  assert.equal(await urls(''), 'ANTHROPIC_BASE_URL,OPENAI_BASE_URL')
  assert.equal(await urls('', { ANTHROPIC_API_KEY: '' }), 'OPENAI_BASE_URL')
  assert.equal(await urls('', {}, { env: { OPENAI_API_KEY: 'a-key-of-its-own' } }), 'ANTHROPIC_BASE_URL')
  assert.equal(await urls('--compat 0.3.7'), '')
})

test('Ollama is told never to cut a prompt, and is given the context that it needs', async t => {
  const tooLong = { status: 400, json: { error: 'the input length exceeds the context length' } }
  const reply = ({ body }) => (body.options.num_ctx >= 8192 ? { text: 'yes' } : tooLong)
  const settings = more => ['--task-provider-settings', JSON.stringify({ temperature: 0, ...more })]
  const { summary, requests } = await scored(t, { model: 'ollama/m', reply, rows: 2, more: settings() })
  assert.deepEqual([summary.score, requests.length], [1, 3])
  const { path, body } = requests[2]
  assert.deepEqual([path, body.truncate, body.options], ['/api/chat', false, { num_ctx: 16384, temperature: 0 }])
  const fixed = await scored(t, { model: 'ollama/m', reply, more: settings({ num_ctx: 2048 }) })
  assert.match(fixed.stderr, /exceeds the context length/)
})

test('GPT-5.6 gets a breakpoint after the shared prompt, and its cache writes are priced', async t => {
  const usage = { input_tokens: 1000, output_tokens: 0, input_tokens_details: { cache_write_tokens: 1000 } }
  const reply = () => ({
    json: { output: [{ type: 'message', content: [{ type: 'output_text', text: 'yes' }] }], usage },
  })
  const { summary, requests } = await scored(t, {
    model: 'openai/gpt-5.6',
    reply,
    prompt: LONG,
    args: '--price task=24,0',
  })
  const [{ body }] = requests
  assert.deepEqual(
    [body.prompt_cache_options, body.input[0].content[0].prompt_cache_breakpoint],
    [{ mode: 'explicit' }, { mode: 'explicit' }],
  )
  assert.equal(summary.usage.cost_usd.toFixed(6), '0.030000')
  assert.doesNotMatch((await scored(t, { model: 'openai/gpt-5.5', prompt: LONG })).requests[0].text, /prompt_cache/)
})

test('Azure gets its own key, in one header', async t => {
  const env = { AZURE_OPENAI_API_KEY: 'azure-key-for-tests' }
  const sent = async args => (await scored(t, { model: 'openai-compatible/m', env, args })).requests[0].headers
  const headers = await sent('--task-base-url $URL/v1?api-version=2024-10-21')
  assert.deepEqual([headers['api-key'], headers.authorization], [env.AZURE_OPENAI_API_KEY, undefined])
  assert.ok(!JSON.stringify(await sent('')).includes(env.AZURE_OPENAI_API_KEY))
})
