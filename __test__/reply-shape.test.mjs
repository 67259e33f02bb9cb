// `--schema` and `--tools`, in each API's own form.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate } from 'orizu-gepa'
import { jsonLines, openProject, succeeds } from './support/project.mjs'

const OPEN = { type: 'object', properties: { topic: { type: 'string' } } }
const SCHEMA = { ...OPEN, required: ['topic'], additionalProperties: false }
const TOOL = { name: 'route', description: 'Sends the ticket on.' }
const ROWS = '--prompt prompt.txt --input-field text --expected-field topic --scorer contains'

async function firstRequest(t, model, flag, content) {
  const project = await openProject(t, { on: { model: () => ({ text: 'ant' }) } })
  project.write('shape.json', JSON.stringify(content))
  project.write('rows.jsonl', jsonLines([{ text: 'Hello', topic: 'ant' }]))
  const url = /^(anthropic|openai)\//.test(model) ? '' : `--task-base-url ${project.server.url}/v1`
  succeeds(
    await project.command(`eval ${ROWS} --dataset rows.jsonl --task-model ${model} ${url} ${flag} shape.json`).done,
  )
  return project.server.seen.model[0].body
}

test('a schema is sent on every API, and is strict only where it can be', async t => {
  const sent = (model, schema) => firstRequest(t, model, '--schema', schema)
  const named = { name: 'reply', strict: true, schema: SCHEMA }
  assert.deepEqual((await sent('openai/m', SCHEMA)).text.format, { type: 'json_schema', ...named })
  assert.equal((await sent('openai/m', OPEN)).text.format.strict, false)
  for (const lax of [
    { type: 'array', items: SCHEMA },
    { strict: false, schema: SCHEMA },
  ])
    assert.equal((await sent('openai/m', lax)).text.format.strict, false)
  assert.deepEqual((await sent('anthropic/m', { type: 'object' })).output_config.format.schema, { type: 'object' })
  const wrapped = { type: 'json_schema', json_schema: named }
  assert.deepEqual((await sent('openai-compatible/m', wrapped)).response_format, wrapped)
  assert.deepEqual((await sent('ollama/m', SCHEMA)).format, SCHEMA)
  assert.deepEqual((await sent('anthropic/m', OPEN)).output_config.format.schema, {
    ...OPEN,
    additionalProperties: false,
  })
})

test("tools in any API's form are sent in the model's own", async t => {
  const forms = {
    'anthropic/m': { ...TOOL, input_schema: OPEN },
    'openai-compatible/m': { type: 'function', function: { ...TOOL, parameters: OPEN } },
    'ollama/m': { type: 'function', function: { ...TOOL, parameters: OPEN } },
    'openai/m': { type: 'function', strict: false, ...TOOL, parameters: OPEN },
  }
  const given = [
    [forms['ollama/m']],
    [forms['anthropic/m']],
    { tools: [{ ...TOOL, inputSchema: OPEN }] },
    forms['anthropic/m'],
  ]
  for (const [at, [model, form]] of Object.entries(forms).entries())
    assert.deepEqual((await firstRequest(t, model, '--tools', given[at])).tools, [form], model)
})

test('a model object gets both, and its call is the output', async () => {
  const requests = []
  const content = [{ type: 'tool-call', toolName: 'route', input: '{"topic":"ant"}' }]
  const doGenerate = async request => (requests.push(request), { content, finishReason: 'tool-calls', usage: {} })
  const { score } = await evaluate({
    candidate: 'Route {{text}}',
    dataset: [{ text: 'Hello', expected: { name: 'route', arguments: { topic: 'ant' } } }],
    runner: { model: { provider: 'acme', modelId: 'm', doGenerate } },
    schema: SCHEMA,
    tools: [{ ...TOOL, parameters: OPEN }],
  })
  assert.equal(score, 1)
  assert.deepEqual(requests[0].responseFormat, { type: 'json', schema: SCHEMA })
  assert.deepEqual(requests[0].tools, [{ type: 'function', ...TOOL, inputSchema: OPEN }])
})

test('the reflector is shown both and held to neither, and a resume needs neither file', async t => {
  const model = ({ body }) => ({ text: body.model === 'r' ? 'Know more.' : 'ant' })
  const project = await openProject(t, { on: { model } })
  project.write('schema.json', JSON.stringify(SCHEMA))
  project.write('tools.json', JSON.stringify([TOOL]))
  const args = `${ROWS} --train train.jsonl --val val.jsonl --task-model openai/m --reflection-model openai/r`
  succeeds(await project.run(`${args} --schema schema.json --tools tools.json --max-iterations 1`))
  const reflection = project.server.seen.model.find(({ body }) => body.model === 'r')
  assert.ok(reflection.prompt.includes(JSON.stringify(SCHEMA)) && reflection.prompt.includes(TOOL.description))
  assert.deepEqual([reflection.body.text, reflection.body.tools], [undefined, undefined])

  project.write('schema.json', '')
  project.server.seen.model.length = 0
  succeeds(await project.run('--resume latest --max-iterations 4'))
  const rows = project.server.seen.model.filter(({ body }) => body.model === 'm')
  assert.ok(rows.length && rows.every(({ body }) => body.text.format && body.tools))
})

test('a file that is neither is refused', async () => {
  for (const [more, message] of [
    [{ schema: { topic: 'ant' } }, /must be a JSON schema/],
    [{ schema: { type: 'refund', amount: 3 } }, /must be a JSON schema/],
    [{ schema: 'no-such-file.json' }, /no-such-file.json/],
    [{ tools: [{ type: 'web_search' }] }, /number 1 is none/],
    [{ tools: [TOOL, TOOL] }, /two tools/],
    [{ schema: SCHEMA }, /is sent to a `runner.model`/],
  ]) {
    await assert.rejects(evaluate({ candidate: 'A', runner: assert.fail, scorer: () => 1, ...more }), { message })
  }
})
