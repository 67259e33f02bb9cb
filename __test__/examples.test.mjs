import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { ROOT, jsonLines, start, succeeds, temporaryFolder, words } from './support/project.mjs'

const LABELS = ['ant', 'bee', 'cat', 'dog', 'eel', 'fox']
const SEED = 'Name the animal.'
const STORY = 'My neighbour, who lives at number twelve, has been receiving all of my parcels since March.'
const rows = (split, count) =>
  Array.from({ length: count }, (_, n) => ({ text: `${split} ${n} saw a ${LABELS[n % 6]}`, expected: LABELS[n % 6] }))
const asksForExamples = prompt => prompt.startsWith('You are writing worked examples')
const invented = labels => jsonLines(labels.map(label => ({ input: `I met a ${label}`, output: label })))

/** It knows an animal from an example of it, and from a rule. */
function answer(prompt, input) {
  const animal = input.match(/saw a (\w+)/)[1]
  return new RegExp(`(met a|saw a|Know) ${animal}`).test(prompt) ? animal : 'unsure'
}

function run(more) {
  const prompts = []
  const reflector =
    more.reflector ?? (({ prompt }) => (asksForExamples(prompt) ? invented(LABELS) : `${SEED} ${prompts.length}`))
  return optimize({
    seedCandidate: SEED,
    trainset: rows('train', 36),
    valset: rows('val', 18),
    runner: ({ candidate, row }) => answer(JSON.stringify(candidate), row.text),
    scorer: 'label',
    expectedField: 'expected',
    allowDegenerateSeed: true,
    maxIterations: 3,
    proposalTargetMode: 'fixed',
    ...more,
    reflector: call => (prompts.push(call.prompt), reflector(call)),
  }).then(result => ({ ...result, prompts }))
}

/** A Chat Completions server for the task model and the reflector. */
async function serve(t) {
  const sent = []
  const server = createServer(async (request, response) => {
    const { model, messages } = await json(request)
    const last = messages.at(-1).content
    if (model === 'task') sent.push(messages)
    const reflection = () => (asksForExamples(last) ? invented(LABELS) : last.match(/<current>\n(.*)/)[1] + sent.length)
    const content = model === 'task' ? answer(JSON.stringify(messages.slice(0, -1)), last) : reflection()
    const usage = { prompt_tokens: JSON.stringify(messages).length, completion_tokens: 1 }
    response.end(JSON.stringify({ choices: [{ finish_reason: 'stop', message: { content } }], usage }))
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  t.after(() => (server.closeAllConnections(), server.close()))
  return { sent, url: `http://127.0.0.1:${server.address().port}/v1` }
}

test('a race opens with examples, a survey and a few mistakes, and a plain text keeps its examples in the text', async () => {
  const { prompts, bestCandidate, bestScore } = await run({})
  const kinds = prompts.map(prompt =>
    asksForExamples(prompt) ? 'examples' : /broad sample/.test(prompt) ? 'survey' : 'few',
  )
  assert.deepEqual(kinds.sort(), ['examples', 'few', 'survey'])
  for (const label of LABELS) assert.ok(prompts.find(asksForExamples).includes(`"expected":"${label}"`))
  assert.doesNotMatch(prompts.join(), /val \d|100000/)
  assert.equal(bestScore, 1)
  assert.match(bestCandidate, /^Name the animal\.\n\nExamples:(\n\nuser\nI met a (\w+)\nassistant\n\2){6}\n\n---$/)
})

test('later edits add and drop examples, a rewrite keeps them, and the best of each are combined', async () => {
  let made = 0
  const reflector = ({ prompt }) => {
    if (!asksForExamples(prompt)) return `${SEED} Know eel. Know fox. ${made++}`
    const owl = prompt.match(/"number":(\d+),"input":"I met a owl"/)
    if (!owl) return invented(['ant', 'bee', 'owl'])
    return `Here you are:\n\`\`\`json\n${invented(['cat', 'dog'])}{"drop": [${owl[1]}]}\n\`\`\``
  }
  const { bestCandidate, bestScore } = await run({ reflector, maxIterations: 20 })
  assert.equal(bestScore, 1)
  assert.match(bestCandidate, /^Name the animal\. Know eel\. Know fox\. \d+\n\nExamples:/)
  assert.deepEqual(bestCandidate.match(/(?<=assistant\n)\w+/g).sort(), ['ant', 'bee', 'cat', 'dog'])
})

test('examples that hurt lose the race', async () => {
  const runner = ({ candidate, row }) => (candidate.includes('Examples:') ? 'unsure' : answer(candidate, row.text))
  const reflector = ({ prompt }) => (asksForExamples(prompt) ? invented(LABELS) : `${SEED} Know ant. Know bee.`)
  const { bestCandidate } = await run({ runner, reflector, seedCandidate: `${SEED} Know ant.` })
  assert.equal(bestCandidate, `${SEED} Know ant. Know bee.`)
})

test('programs, fixed tasks, the other search and a template of your own get no examples unless they ask', async () => {
  const cases = [
    { seedCandidate: '#!/bin/sh\necho' },
    { seedCandidate: 'a\nEVOLVE-BLOCK-START\nb\nEVOLVE-BLOCK-END' },
    { seedCandidate: { one: 'a', two: 'b' } },
    { valset: undefined },
    { search: 'gepa' },
    { reflectionPromptTemplate: '<current_candidate> <evaluation_data>' },
  ]
  for (const more of cases) {
    assert.ok(!(await run(more)).prompts.some(asksForExamples), JSON.stringify(more))
    assert.equal((await run({ ...more, examples: 'text' })).bestScore, 1, JSON.stringify(more))
  }
  assert.ok(!(await run({ examples: 'none' })).prompts.some(asksForExamples))
  await assert.rejects(run({ examples: 'turns' }), /`examples` turns needs a chat/)
})

test('a reflector that answers with a rewrite is taken at its word, and is not asked for examples again', async () => {
  let made = 0
  const { prompts, errors } = await run({ reflector: () => `${SEED} ${made++}`, maxIterations: 25 })
  assert.deepEqual([prompts.filter(asksForExamples).length, errors.reflections], [1, 0])
})

test('with turns, a plain text becomes a chat that an eval sends as the run did', async t => {
  const { sent, url } = await serve(t)
  const model = { runner: { model: 'openai-compatible/task' }, taskBaseUrl: url }
  const { bestCandidate, prompts } = await run({ ...model, examples: 'turns' })
  assert.match(prompts[0], /The model that follows the text is "openai-compatible\/task"/)
  assert.deepEqual(
    sent[0].map(({ role }) => role),
    ['system', 'user'],
  )
  assert.deepEqual(
    bestCandidate.map(({ role }) => role),
    ['system', ...LABELS.flatMap(() => ['user', 'assistant'])],
  )
  const scoring = { scorer: 'label', expectedField: 'expected' }
  assert.equal((await evaluate({ ...model, ...scoring, candidate: bestCandidate, dataset: rows('test', 6) })).score, 1)
})

test("a chat file gets turns in its user message's form, the summary gives their cost, and apply writes them", async t => {
  const [{ url }, cwd] = [await serve(t), temporaryFolder(t)]
  const chat = `# Ours\nmessages:\n  - role: system\n    content: Know ant.\n  - role: user\n    content: "Note: {{text}}"\n`
  writeFileSync(join(cwd, 'a.prompt.yml'), chat)
  writeFileSync(join(cwd, 'rows.jsonl'), jsonLines(rows('row', 120)))
  const cli = args => start(process.execPath, [join(ROOT, 'js/bin/orizu-gepa.js'), ...words(args)], { cwd }).done
  const { stdout, stderr } = succeeds(
    await cli(`run --prompt a.prompt.yml --dataset rows.jsonl --max-iterations 3 --price task=1,1
      --task-model openai-compatible/task --task-base-url ${url} --reflection-model openai-compatible/r --reflection-base-url ${url}`),
  )
  assert.match(stdout + stderr, /characters against the seed's \d+, so 1,000 rows cost \$0\.\d+ in place of \$0\.\d+/)
  assert.match(stdout + stderr, /Send its 14 messages in order, with each row's fields filled in/)
  succeeds(await cli('apply'))
  const written = readFileSync(join(cwd, 'a.prompt.yml'), 'utf8')
  assert.ok(written.startsWith('# Ours') && written.endsWith('"Note: {{text}}"\n'))
  assert.ok(
    written.includes('  - role: user\n    content: "Note: I met a bee"\n  - role: assistant\n    content: "bee"\n'),
  )
})

test('a rewrite that copies from an input is asked for again, unless copies are allowed', async () => {
  const trainset = rows('train', 6).map(row => ({ ...row, text: `${row.text}. ${STORY}` }))
  const reflector = ({ prompt }) =>
    /word for word/.test(prompt) ? 'Know ant.' : `Know ant. As in: ${STORY.toUpperCase()}`
  const common = { trainset, reflector, examples: 'none', maxIterations: 1 }
  const asked = await run(common)
  assert.deepEqual([asked.bestCandidate, asked.prompts.length], ['Know ant.', 2])
  assert.match((await run({ ...common, allowCopiedRows: true })).warnings.join(), /copies a passage.*neighbour/)
  const stubborn = await run({ ...common, reflector: () => `Know ant. ${STORY}` })
  assert.equal(stubborn.bestCandidate, SEED)
  assert.match(stubborn.warnings.join(), /copies .*neighbour.*allowCopiedRows/)
})

test('an example that is a row, or that a template would fill, is left out', async () => {
  const odd = jsonLines([
    { input: 'Train 4 saw a EEL!', output: 'eel' },
    { input: 'I met a {{text}}', output: 'fox' },
  ])
  const { bestCandidate } = await run({ reflector: () => invented(['ant', 'bee', 'cat']) + odd, maxIterations: 1 })
  assert.deepEqual(bestCandidate.match(/(?<=assistant\n)\w+/g).sort(), ['ant', 'bee', 'cat'])
})

const outputs = candidate => candidate.match(/(?<=assistant\n).*/g)?.sort()

test('examples in another form are asked for again, and never replace the prompt', async () => {
  for (const odd of [
    '{"text":"I met a ant","label":"ant"}',
    'Input: I met a ant\nOutput: ant',
    '[]',
    '{"input":"…","output":"…"}',
  ]) {
    const reflector = ({ prompt }) => (/Your last reply/.test(prompt) ? invented(['ant']) : odd)
    const { bestCandidate, prompts } = await run({ reflector, maxIterations: 1 })
    assert.deepEqual([bestCandidate.startsWith(SEED), outputs(bestCandidate), prompts.length], [true, ['ant'], 2], odd)
  }
  const { prompts } = await run({
    reflector: ({ prompt }) => (asksForExamples(prompt) ? '[]' : `${SEED} ${prompt.length}`),
    maxIterations: 25,
  })
  assert.ok(prompts.filter(asksForExamples).length <= 6)
})

test('examples are read from any usual wrapping, and one bad line costs no other', async () => {
  const [ant, bee] = ['ant', 'bee'].map(label => ({ input: `I met a ${label}`, output: label }))
  const replies = [
    JSON.stringify({ worked_examples: [ant, bee] }, null, 2),
    `{"input":"I met a "cat","output":"cat"}\n${jsonLines([ant, bee])}{"input":"I met`,
    `<new_text>\n${jsonLines([ant, bee, { input: 'I met a {note}', output: 'fox' }])}</new_text>`,
  ]
  for (const reply of replies) {
    const { bestCandidate } = await run({
      seedCandidate: `${SEED}\nNote: {note}`,
      reflector: () => reply,
      maxIterations: 1,
    })
    assert.deepEqual(outputs(bestCandidate), ['ant', 'bee'], reply)
  }
  const rewrite = `${SEED} Know ant.\n${JSON.stringify(bee)}`
  assert.equal((await run({ reflector: () => rewrite, maxIterations: 1 })).bestCandidate, rewrite)
})

test('a set of examples is no larger than was allowed', async () => {
  const reflector = () => invented(Array.from({ length: 300 }, (_, n) => `ant ${n}`))
  assert.equal(outputs((await run({ reflector, maxIterations: 1 })).bestCandidate).length, 27)
  const { bestCandidate, prompts } = await run({ reflector, maxIterations: 1, maxCandidateChars: 500 })
  assert.deepEqual([outputs(bestCandidate).length, /Write about 3 /.test(prompts[0])], [3, true])
})

test('inputs that differ in a number or a sign are no copies, and any column may be an input', async () => {
  const sums = split => rows(split, 12).map((row, n) => ({ text: { sum: `${n}+2`, scale: n }, expected: row.expected }))
  const reflector = () =>
    jsonLines(
      [
        { sum: '8-2', scale: 8 },
        { sum: '8+2', scale: 88 },
      ].map(input => ({ input, output: 'ant' })),
    )
  const runner = ({ candidate }) => (candidate === SEED ? 'bee' : 'ant')
  const valset = rows('val', 18).map((row, n) => ({ ...row, expected: n ? 'ant' : 'bee' }))
  const { bestCandidate } = await run({
    trainset: sums('train'),
    valset,
    inputField: 'text',
    runner,
    reflector,
    maxIterations: 1,
  })
  assert.deepEqual(outputs(bestCandidate), ['ant', 'ant'])

  const trainset = rows('train', 6).map(row => ({ ...row, input: row.text, context: STORY }))
  const copying = await run({ trainset, reflector: () => `${SEED} Know ant. ${STORY}`, maxIterations: 1 })
  assert.equal(copying.bestCandidate, SEED)
})

test('instructions in a user message are not frozen into its examples', async () => {
  const seedCandidate = [{ role: 'user', content: 'Be brief. {{text}}' }]
  const { bestCandidate } = await run({ seedCandidate, reflector: () => invented(['ant']), maxIterations: 1 })
  assert.deepEqual(
    bestCandidate.map(({ content }) => content),
    ['I met a ant', 'ant', 'Be brief. {{text}}'],
  )
})

test('allowed to copy, a race tries train rows as examples with no reflection', async () => {
  let made = 0
  const result = await run({ allowCopiedRows: true, maxIterations: 4, reflector: () => `${SEED} ${made++}` })
  assert.deepEqual([result.bestScore, result.usage.reflection.calls], [1, 3])
  assert.match(result.bestCandidate, /user\ntrain \d+ saw a fox\nassistant\nfox/)
})
