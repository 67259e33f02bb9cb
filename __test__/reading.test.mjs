// Answers, rewrites, rubrics and logged chats, from end to end.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate, optimize, renderReport } from 'orizu-gepa'
import { jsonLines, openProject, succeeds, temporaryFolder } from './support/project.mjs'
import { SEED, functions } from './support/task.mjs'

const JUDGED =
  'eval --prompt prompt.txt --dataset rows.jsonl --task-model openai/task --scorer judge --judge-model openai/judge --json'

/** An eval in which the judge gives `score(request)`. It returns the requests of each model too. */
async function judged(t, rows, rubric, score, args = '') {
  const model = request => ({
    text: request.body.model === 'task' ? 'Hello.' : JSON.stringify({ feedback: 'Seen.', score: score(request) }),
  })
  const project = await openProject(t, { on: { model } })
  project.write('rows.jsonl', jsonLines(rows))
  const result = await project.command(`${JUDGED} ${args}`.trim(), { more: ['--rubric', rubric] }).done
  const sentTo = name => project.server.seen.model.filter(({ body }) => body.model === name)
  return { ...result, task: sentTo('task'), judge: sentTo('judge') }
}
const asks = [0, 1, 2, 3].map(n => ({ ask: `Request ${n}`, fact: `fact ${n}` }))

test('unreadable outputs are counted apart from wrong ones, and confusions are between labels', async t => {
  const outputs = ['It is **refund**.', 'Answer: billing', 'Billing.', 'billing or refund', 'billing', 'Hm.']
  const dataset = outputs.map((_, n) => ({ n, gold: n < 4 ? 'refund' : 'billing' }))
  const common = {
    runner: ({ row }) => outputs[row.n],
    scorer: 'label',
    expectedField: 'gold',
    logDir: temporaryFolder(t),
  }
  const result = await evaluate({ ...common, candidate: 'Sort.', dataset })
  assert.deepEqual([result.score, result.unreadableOutputs], [2 / 6, 2])
  assert.deepEqual(result.labels.confusions[0], { expected: 'refund', got: 'billing', count: 2 })
  assert.match(result.rows[3].feedback, /unreadable/)
  assert.match(await renderReport(result.logDir, { markdown: true }), /2 outputs scored 0 as unreadable/)

  const run = await optimize({
    ...common,
    seedCandidate: 'Sort.',
    trainset: dataset,
    reflector: () => 'Sort it.',
    maxIterations: 1,
  })
  assert.equal(run.seedUnreadableOutputs, 2)
  assert.match(await renderReport(run.logDir, { markdown: true }), /Unreadable, and so scored 0: 2 of the seed's/)
})

test('a reply that is introduced is asked for again, between marks', async () => {
  const prompts = []
  const text = `${SEED} bee\n\nKey changes: none.`
  const reflector = ({ prompt }) =>
    prompts.push(prompt) === 1 ? `Here is the new prompt:\n\n${text}` : `Sorry!\n<new_text>\n${text}\n</new_text>\nBye.`
  const reflectionPromptTemplate = '<current_candidate> <evaluation_data>'
  const options = { reflector, reflectionPromptTemplate, maxIterations: 1, minibatchSize: 12 }
  assert.equal((await optimize(functions(options).options)).bestCandidate, text)
  assert.deepEqual(
    prompts.map(prompt => prompt.includes('<new_text>')),
    [false, true],
  )
})

test("a rubric's own scale is told to the judge, and one that cannot be known stops the run", async t => {
  const score = ({ text }) => (text.includes('Request 1') ? 5 : 1)
  const stated = succeeds(await judged(t, asks, 'Rate it from 1 to 5.', score, '--input-field ask'))
  assert.equal(stated.summary.score, 0.25)
  assert.match(stated.judge[0].text, /1 \(worst\) to 5 \(best\)/)
  assert.match(stated.stderr, /Chosen for you: --score-range '?1,5/)
  const levels = 'Useless is 1. Excellent is 5.'
  const unknown = await judged(t, asks, levels, score, '--input-field ask')
  assert.ok(unknown.code === 1 && unknown.stderr.includes('--score-range'), unknown.stderr)
  assert.equal((await judged(t, asks, levels, score, '--input-field ask --score-range 1,5')).summary.score, 0.25)
})

test("a rubric's fields are filled, and one that names no column is refused", async t => {
  const score = ({ text }) => Number(/must say fact \d/.test(text))
  assert.equal((await judged(t, asks, '{{output}} must say {{fact}}.', score, '--input-field ask')).summary.score, 1)
  const typo = await judged(t, asks, 'It must say {{fcat}}.', score, '--input-field ask')
  assert.ok(typo.stderr.includes('{{fcat}}') && typo.task.length === 0)
})

const CHAT_FORMS = {
  OpenAI: (role, content) => ({ role, content }),
  Gemini: (role, text) => ({ role: role.replace('assistant', 'model'), parts: [{ text }] }),
  LangChain: (role, content) => ({ type: { user: 'human', assistant: 'ai' }[role] ?? role, data: { content } }),
  'serialized LangChain': (role, content) => ({
    lc: 1,
    type: 'constructor',
    id: ['messages', { system: 'SystemMessage', user: 'HumanMessage', assistant: 'AIMessage' }[role]],
    kwargs: { content },
  }),
}
const chats = turn =>
  [0, 1, 2].map(n => ({
    chat: [turn('system', 'Old prompt.'), turn('user', `Ask ${n}`), turn('assistant', 'Logged.')],
  }))

for (const [form, turn] of Object.entries(CHAT_FORMS)) {
  test(`${form} logs: the candidate replaces the old prompt, and the run says what it expects`, async t => {
    const { task, judge, stderr } = succeeds(await judged(t, chats(turn), 'Be fair.', () => 1))
    assert.deepEqual(
      task[0].body.input.map(({ role }) => role),
      ['system', 'user'],
    )
    assert.doesNotMatch(task[0].text, /Old prompt|Logged/)
    assert.equal(JSON.parse(judge[0].prompt).expected, 'Logged.')
    assert.match(stderr, /final assistant turn is taken as the expected answer/)
  })
}

test('final turns can be ignored, and system turns that differ are kept', async t => {
  const rows = chats(CHAT_FORMS.OpenAI)
  rows[1].chat[0].content = 'Another prompt.'
  const { task, judge, stderr } = succeeds(await judged(t, rows, 'Be fair.', () => 1, '--ignore-final-turns'))
  assert.ok([...task, ...judge].every(({ text }) => !text.includes('Logged.')))
  assert.ok(task.every(({ body }) => body.input.length === 3))
  assert.doesNotMatch(stderr, /expected answer/)
})

test('an expected answer inside a cell of JSON is found, and is not sent', async t => {
  const project = await openProject(t, { on: { model: () => ({ text: 'Lima' }) } })
  project.write('prompt.txt', 'Answer {{data.ask}}')
  project.write('rows.csv', 'data\n"{""ask"": ""Peru?"", ""gold"": ""Lima""}"\n')
  const args =
    'eval --prompt prompt.txt --dataset rows.csv --task-model openai/m --scorer exact --expected-field data.gold'
  assert.equal(succeeds(await project.command(args).done).summary.score, 1)
  assert.equal(project.server.seen.model[0].prompt, 'Answer Peru?')
})
