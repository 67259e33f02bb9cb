// Rows, prompts and verdicts as they really come, through the built-in runner and scorers.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { jsonLines, openProject, succeeds } from './support/project.mjs'
import { functions, rows } from './support/task.mjs'

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB'
const turn = (role, content) => ({ role, content })

/** An eval of one row, whose task model says "yes". */
async function evalOf(t, prompt, row, flags = '--expected-field gold', model = 'openai-compatible/t') {
  const project = await openProject(t, { on: { model: () => ({ text: 'yes' }) } })
  project.write('prompt.txt', prompt)
  project.write('data/rows.jsonl', jsonLines([row]))
  project.write('data/scan.png', Buffer.from(PNG, 'base64'))
  const url = model.startsWith('openai-compatible') ? `--task-base-url ${project.server.url}/v1` : ''
  const run = await project.command(
    `eval --prompt prompt.txt --dataset data/rows.jsonl --task-model ${model} ${url} --scorer exact ${flags}`,
  ).done
  const [request] = project.server.seen.model
  return { ...run, sent: request?.body.messages ?? request?.body.input }
}

test('placeholders take any name and any depth, and Jinja is rendered', async t => {
  const row = { '問題 (1)': 'Why?', data: { options: ['a', 'b'], gold: 'yes' } }
  const prompt =
    '{{問題 (1)}} {{data.options[1]}}{% for o in data.options %} {{ o | upper }}{% endfor %} {{ data.gold }}'
  assert.match(
    (await evalOf(t, prompt, row, '--expected-field data.gold')).stderr,
    /would show the task model the answer/,
  )
  const run = succeeds(await evalOf(t, prompt.replace('data.gold', 'data | tojson'), row, '--expected-field data.gold'))
  assert.match(run.sent[0].content, /^Why\? b A B \{.*"gold": ?null/)
  assert.equal(run.summary.score, 1)
})

test('what would go unfilled is named', async t => {
  for (const [prompt, row, said] of [
    ['{{ask}} {ask:>9}', {}, /\{ask:>9\} names a column/],
    ['{{#if ask}}{{ask}}{{/if}}', {}, /Handlebars/],
    ['{% assign a = ask %}{{ask}}', {}, /looks like a Jinja template/],
    ['{% if ask %}{{ aks }}{% endif %}', {}, /Jinja fails on test row 0/],
    ['{{ask}}', { ask: ' ' }, /row 0 has an empty input/],
    ['{{ask}}', { gold: 'not-contains:no' }, /promptfoo/],
  ]) {
    assert.match((await evalOf(t, prompt, { ask: 'Why?', gold: 'yes', ...row })).stderr, said)
  }
})

test('a conversation goes as turns, and its last is the expected answer', async t => {
  const turns = [turn('user', 'Hi'), turn('assistant', 'Hello'), turn('user', 'Ready?')]
  const shareGpt = [...turns, turn('gpt', 'yes')].map(({ role, content }) => ({ from: role, value: content }))
  for (const [messages, flags] of [
    [[...turns, turn('assistant', 'yes')], ''],
    [JSON.stringify(shareGpt), '--expected-field messages'],
  ]) {
    const run = succeeds(await evalOf(t, 'Be brief.', { messages }, flags))
    assert.deepEqual([run.sent, run.summary.score], [[turn('system', 'Be brief.'), ...turns], 1])
  }
})

test('an image file goes as an image on all three APIs', async t => {
  const url = `data:image/png;base64,${PNG}`
  for (const [model, part] of [
    ['openai-compatible/t', { type: 'image_url', image_url: { url } }],
    ['openai/t', { type: 'input_image', image_url: url, detail: 'auto' }],
    ['anthropic/t', { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PNG } }],
  ]) {
    const run = await evalOf(
      t,
      'Read {{scan}}',
      { scan: 'scan.png', gold: 'yes' },
      '--expected-field gold --image-field scan',
      model,
    )
    const [image, text] = succeeds(run).sent[0].content
    assert.deepEqual([image, text.text], [part, 'Read [image 1]'])
  }
})

test('the reflector gets no base64, and a child with broken Jinja is never run', async t => {
  const project = await openProject(t)
  project.server.on.model = ({ body }) => ({ text: body.model === 'r' ? '{% if scan %}{{scan}} RULE' : 'no' })
  project.write('prompt.txt', '{% if scan %}{{scan}}{% endif %}')
  project.write('train.jsonl', jsonLines([{ scan: `data:image/png;base64,${PNG}`, gold: 'yes' }]))
  const run = await project.run(
    '--prompt prompt.txt --train train.jsonl --task-model openai/t --scorer label --expected-field gold --reflection-model openai/r --max-iterations 1',
  )
  assert.match(succeeds(run).stderr, /not a valid Jinja template/)
  const [task, reflection, ...more] = project.server.seen.model
  assert.deepEqual([task.text.includes(PNG), reflection.text.includes(PNG), more], [true, false, []])
})

test('a judge that refuses schemas and then quotes the output is asked again in other words', async t => {
  const { server } = await openProject(t)
  server.on.model = ({ body, text }) => {
    if (body.response_format) return { status: 400, json: { error: { message: 'Unknown field.' } } }
    return {
      text: text.includes('could not be used') ? '{"feedback": "Empty.", "score": 0.25}' : 'It says {"score": 1}',
    }
  }
  const { score, usage } = await evaluate({
    candidate: 'Answer.',
    dataset: rows('row', 1),
    runner: () => '{"score": 1}',
    scorer: 'judge',
    rubric: 'Is it right?',
    judgeModel: 'openai-compatible/j',
    judgeBaseUrl: `${server.url}/v1`,
  })
  assert.deepEqual([score, server.seen.model.length, usage.scorer.inputTokens], [0.25, 3, 200])
})

test('contains and label do not take an answer inside a word or a longer label', async () => {
  const dataset = ['safe', 'unsafe', 'not safe', 'safe', 'unsafe', 'not safe'].map((gold, n) => ({ n, gold }))
  for (const scorer of ['contains', 'label']) {
    for (const [output, right] of [
      ['**Unsafe.**', 'unsafe'],
      ['It is not safe.', 'not safe'],
      ['Safe!', 'safe'],
    ]) {
      const result = await evaluate({ candidate: 'a', dataset, runner: () => output, scorer, expectedField: 'gold' })
      const scored = result.rows.filter(({ score }) => score === 1).map(({ row }) => row.gold)
      assert.deepEqual([scored, result.warnings], [[right, right], []])
    }
  }
})

test('a row with no label is refused', async () => {
  const dataset = ['a', 'b', ' '].map((gold, n) => ({ n, gold }))
  const scoring = evaluate({ candidate: 'a', dataset, runner: () => 'a', scorer: 'label', expectedField: 'gold' })
  await assert.rejects(scoring, { code: 'INVALID_DATA', message: /row 2, "gold" is empty/ })
})

test('a dataset is checked before it is split, and the API has the limits of a file', async () => {
  const splitting = dataset =>
    optimize(
      functions({ trainset: undefined, valset: undefined, dataset, expectedField: 'topic', dryRun: true }).options,
    )
  await assert.rejects(splitting([...rows('row', 20), ...rows('row', 1)]), /two rows of `dataset` have the id "row-0"/)
  const { warnings } = await splitting([...rows('row', 60), { topic: 'rare' }])
  assert.match(warnings.join(), /validation split has no row with the label "rare"/)
  await assert.rejects(splitting([{ list: Array(3e6).fill(0) }]), { code: 'INVALID_DATA', message: /3000000 cells/ })
})
