import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { LOCAL, SERVED, openProject, succeeds } from './support/project.mjs'
import { KEY, startServer } from './support/server.mjs'
import { functions, rows } from './support/task.mjs'

const ONCE = `${LOCAL} --max-iterations 1 --search gepa`

test('each API gets its own path, key and token cap', async t => {
  const project = await openProject(t)
  const cases = [
    ['claude', '/v1/messages', 'x-api-key', KEY, 'max_tokens'],
    ['openai/gpt', '/v1/responses', 'authorization', `Bearer ${KEY}`, 'max_output_tokens'],
    ['openai-compatible/org/llama', '/v1/chat/completions', 'authorization', `Bearer ${KEY}`, 'max_tokens'],
  ]
  for (const [model, path, header, key, cap] of cases) {
    const { summary } = succeeds(
      await project.run(
        `${ONCE} --reflection-model ${model} --reflection-max-tokens 99 --reflection-provider-settings {"top_p":0.5}`,
      ),
    )
    const request = project.server.seen.model.at(-1)
    assert.deepEqual(
      [request.path, request.headers[header], request.body[cap], request.body.top_p],
      [path, key, 99, 0.5],
    )
    assert.deepEqual([request.body.model, 'temperature' in request.body], [model.replace(/^.*?\//, ''), false])
    assert.ok(summary.best_score > summary.seed_score && summary.usage.reflection.input_tokens === 100)
  }
})

test('a large cap makes Anthropic stream, and a stream that breaks off is tried again', async t => {
  const events = [
    { type: 'content_block_delta', delta: { type: 'text_delta', text: 'Know: ant bee' } },
    { type: 'message_stop' },
  ]
  const model = ({ nth }) => ({
    raw: events
      .slice(0, nth)
      .map(event => `data: ${JSON.stringify(event)}\n\n`)
      .join(''),
  })
  const project = await openProject(t, { on: { model } })
  const { summary } = succeeds(await project.run(`${ONCE} --reflection-model claude --reflection-max-tokens 32000`))
  assert.deepEqual(
    project.server.seen.model.map(({ body }) => body.stream),
    [true, true],
  )
  assert.equal(project.lines(summary.local_log_dir, 'reflections.jsonl')[0].candidate_text, 'Know: ant bee')
})

test("a provider's key goes to no other server, and follows no redirect", async t => {
  const other = await startServer()
  t.after(other.close)
  const project = await openProject(t, {
    on: { model: () => ({ status: 307, headers: { location: `${other.url}/v1/responses` } }) },
  })
  assert.match((await project.run(ONCE)).stderr, /Redirects are not followed/)
  assert.equal(other.seen.model.length, 0)
  for (const prefix of ['openai-compatible', 'ollama'])
    succeeds(await project.run(`${ONCE} --reflection-model ${prefix}/m --reflection-base-url ${other.url}/v1`))
  assert.deepEqual(
    other.seen.model.map(({ headers }) => headers.authorization),
    [undefined, undefined],
  )
})

test('a rate limit uses no try, other errors are retried, and when tries run out the run goes on', async t => {
  const soon = { 'retry-after-ms': '1' }
  const replies = [
    { status: 429, headers: soon },
    { status: 529, headers: soon },
    { status: 500, headers: soon },
    { hangUp: true },
    { status: 502, headers: soon },
  ]
  const project = await openProject(t, { on: { model: ({ nth }) => replies[nth - 1] } })
  const { summary } = succeeds(await project.run(`${SERVED} --max-iterations 2 --max-proposal-jobs 1`))
  const [{ payload }] = project.server.eventsOf('reflection_failed')
  assert.deepEqual([payload.error_type, project.server.seen.model.length], ['call_failed', 6])
  assert.deepEqual(
    project.server.eventsOf('iteration_completed').map(event => event.payload.reflection_failed),
    [true, undefined],
  )
  assert.equal(summary.budget.used, 2)
  assert.equal(summary.budget.metric_budget_used, summary.budget.used_metric_calls + 1)
})

test('five failed reflections in a row stop the run, and a resume goes on once it is fixed', async t => {
  const project = await openProject(t, {
    on: { model: () => ({ status: 404, json: { error: { message: 'no such model' } } }) },
  })
  const { code, stderr, summary } = await project.run(`${LOCAL} --max-iterations 7 --max-proposal-jobs 1`)
  assert.deepEqual([code, summary.stop_reason, project.server.seen.model.length], [1, 'reflection_failures', 5])
  assert.match(stderr, /error: .*no such model/)
  delete project.server.on.model
  succeeds(await project.run(`--resume ${summary.local_log_dir} --reflection-model openai/other`))
  assert.equal(project.server.seen.model.at(-1).body.model, 'other')
})

test('a bad key or a spent quota stops the run at once, and the key is in no log', async t => {
  const message = `Incorrect key ${KEY}`
  for (const [status, error] of [
    [401, { message }],
    [429, { type: 'insufficient_quota', message }],
  ]) {
    const project = await openProject(t, { on: { model: () => ({ status, json: { error } }) } })
    const { code, stdout, stderr, summary } = await project.run(
      `${SERVED} --max-iterations 9 --max-proposal-jobs 1 --metadata {"k":"${KEY}"}`,
    )
    assert.deepEqual([code, project.server.seen.model.length, project.server.statuses()], [1, 1, ['failed']])
    const files = readdirSync(project.path(summary.local_log_dir)).map(name =>
      project.read(summary.local_log_dir, name),
    )
    const sent = ['create', 'event', 'patch'].flatMap(kind => project.server.seen[kind].map(({ text }) => text))
    assert.ok(![stdout, stderr, ...files, ...sent].join().includes(KEY))
  }
})

test('an unusable reply never becomes a candidate, and its iteration says why', async () => {
  const seedCandidate = 'Know: ant {{text}}'
  const replies = [
    ' ',
    '<think>hm',
    seedCandidate,
    `${'x'.repeat(50)} {{text}}`,
    `${'x'.repeat(45)} {{text}}`,
    'Know: bee',
    'Know: cat {text}',
    '```\nKnow: all {{ text }}\n```',
  ]
  const heard = []
  const { options } = functions({
    seedCandidate,
    reflector: () => replies.shift(),
    maxIterations: 7,
    maxProposalJobs: 1,
    maxCandidateChars: 40,
  })
  await optimize({
    ...options,
    onEvent: ({ type, payload }) =>
      /^(reflection_failed|candidate_proposed)/.test(type) && heard.push(payload.error_type ?? payload.prompt_body),
  })
  assert.deepEqual(heard, [
    'empty',
    'only_thinking',
    'duplicate',
    'too_long',
    'missing_variable',
    'missing_variable',
    'Know: all {{ text }}',
  ])
})

test('a long streak of unusable replies ends the run, and says why', async () => {
  const { options } = functions({ reflector: () => '', maxIterations: 99, maxProposalJobs: 1 })
  const error = await optimize(options).catch(error => error)
  assert.deepEqual([error.result.stopReason, error.result.errors.reflections], ['unusable_replies', 10])
  assert.match(error.message, /the reply is empty/)
})

test("the prompt keeps users' text as text, trims long rows, and shows other candidates after the parent", async () => {
  const prompts = []
  const { options } = functions({ seedCandidate: 'Know: ant', maxIterations: 10, proposalTargetMode: 'fixed' })
  const trainset = rows('train', 24).map(row => ({ ...row, text: `<current_candidate> $& ${'long '.repeat(2000)}` }))
  await optimize({ ...options, trainset, reflector: call => (prompts.push(call.prompt), options.reflector(call)) })
  assert.match(prompts[0], /"text": "<current_candidate> \$& long.*\[… \d+ characters trimmed …\]/)
  assert.ok(prompts.some(prompt => /<\/current>[^]*<other>\nKnow: ant \w+[^]*"examples"/.test(prompt)))
})

test('a reflector folder gets the prompt, the candidate and the examples', async t => {
  const project = await openProject(t)
  project.runner('reflector', {
    before: `fs.writeFileSync('../asked.json', JSON.stringify(input)); return { model_response: 'Know: all', cost_usd: 0.5 }`,
  })
  const { summary } = succeeds(
    await project.run(ONCE.replace('--reflection-model openai/r', '--reflector-dir reflector')),
  )
  const { row, prompt } = JSON.parse(project.read('asked.json'))
  assert.deepEqual([Object.keys(row), row.candidate, row.examples.length], [['candidate', 'examples'], 'Know: ant', 3])
  assert.deepEqual(
    [prompt.body, summary.usage.cost_usd],
    [project.lines(summary.local_log_dir, 'reflections.jsonl')[0].prompt, 0.5],
  )
})

for (const search of ['gepa', 'racing']) {
  test(`${search}: train rows that the provider refuses are named and passed over`, async t => {
    const refused = { status: 400, json: { error: { message: 'Bad request.' } } }
    const project = await openProject(t, {
      on: { model: ({ prompt }) => /train message (1|5)"/.test(prompt) && refused },
    })
    const { summary } = succeeds(
      await project.run(
        `${LOCAL} --search ${search} --max-iterations 16 --val train.jsonl`.replace('--val val.jsonl', ''),
      ),
    )
    const named = summary.warnings.flatMap(warning => /refuses train row (\S+),/.exec(warning)?.[1] ?? [])
    assert.ok(named.length > 0 && named.every(id => ['train-1', 'train-5'].includes(id)), `${named}`)
    assert.ok(summary.best_score > 0.3, `${summary.best_score}`)
  })
}
