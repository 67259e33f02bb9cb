// From a prompt where it lives, with few flags, to `apply`.
import assert from 'node:assert/strict'
import { cpSync, readFileSync, writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { SERVED, jsonLines, openProject, succeeds } from './support/project.mjs'
import { TOPICS, answer, functions, rows } from './support/task.mjs'

const BEST = `Know: ${TOPICS.join(' ')}`
const SHORT = '--dataset all.jsonl --task-model openai/gpt-5-mini --max-cost-usd 2'
const labelled = rows('row', 96).map(({ text, topic }) => ({ text, topic }))

/** The task model is right if its messages name the row's topic, and the reflector names them all. */
async function team(t, files = {}) {
  function model({ body, text }) {
    if (body.model !== 'gpt-5-mini')
      return { text: `<new_text>\n${BEST}${text.includes('${text}') ? ' ${text}' : ''}\n</new_text>` }
    return { text: answer(text, { topic: TOPICS[/message (\d+)/.exec(text)[1] % 12] }) }
  }
  const project = await openProject(t, { on: { model } })
  for (const [name, text] of Object.entries({ 'all.jsonl': jsonLines(labelled), ...files })) project.write(name, text)
  const command = (words, options) => project.command(words, options).done
  return { ...project, command, sent: project.server.seen.model }
}

const CHAT = `# Ours.
model: openai/gpt-4o
messages:
  - role: system
    content: |
      Know: ant
  - { role: user, content: An example }
  - { role: assistant, content: Its answer }
  - role: user
    content: '{{text}}'
testData:
  - text: Never sent
`

test('a chat file is sent as roles, its winner works as a prompt, and `apply` changes only its text', async t => {
  const { command, sent, read } = await team(t, { 'p.prompt.yml': CHAT })
  const { summary, stderr } = succeeds(await command(`run --prompt p.prompt.yml ${SHORT}`))
  assert.match(stderr, /ignored: model, testData/)
  assert.match(stderr, /Chosen for you: --expected-field topic --scorer label --reflection-model openai\/gpt-5\.5/)
  assert.deepEqual(
    sent[0].body.input.map(({ role }) => role),
    ['system', 'user', 'assistant', 'user'],
  )
  assert.ok(sent.every(({ text }) => !text.includes('Never sent')))

  const again = `eval --prompt ${summary.local_log_dir}/best.txt --baseline p.prompt.yml --task-model openai/gpt-5-mini`
  const gated = succeeds(
    await command(`${again} --dataset ${summary.local_log_dir}/testset.json --scorer label --fail-if not-better`),
  )
  assert.deepEqual([gated.summary.score, gated.summary.total_rows], [1, summary.test.rows])

  assert.match(succeeds(await command('apply')).stdout, /^- +Know: ant\n\+ +Know: ant bee/m)
  assert.equal(read('p.prompt.yml'), CHAT.replace('Know: ant', BEST))
  assert.match(succeeds(await command('apply latest')).stderr, /nothing to write/)
})

test("a template literal's fields are filled, and a file keeps its encoding and line ends", async t => {
  const source = '\ufeffthrow new Error("ran")\r\nexport const P = (text: string) => `Know: ant ${text}`\r\n'
  const project = await team(t)
  writeFileSync(project.path('p.ts'), source, 'utf16le')
  succeeds(await project.command(`run --prompt p.ts#P ${SHORT}`))
  assert.match(project.sent[0].prompt, /^Know: ant row message \d+$/)
  succeeds(await project.command('apply'))
  assert.equal(readFileSync(project.path('p.ts'), 'utf16le'), source.replace('Know: ant', BEST))

  project.write('q.ts', 'const Q = `Know: ${RULES} ${text}`')
  assert.match((await project.command(`run --prompt q.ts#Q ${SHORT}`)).stderr, /\$\{RULES\} needs the column/)
})

test('`apply` refuses a prompt that has changed, and a winner that was proven worse', async t => {
  const project = await team(t, { 'p.md': 'Know: ant\n' })
  succeeds(await project.command(`run --prompt p.md ${SHORT}`))
  for (const name of ['p.md', 'logs']) cpSync(project.path(name), project.path('copy', name), { recursive: true })
  succeeds(await project.command('apply copy/logs/latest'))
  assert.deepEqual([project.read('copy/p.md'), project.read('p.md')], [`${BEST}\n`, 'Know: ant\n'])
  project.write('p.md', 'Know: bee\n')
  assert.match((await project.command('apply')).stderr, /has changed since the run/)

  project.write('p.md', 'Know: ant\n')
  project.write(
    'held.jsonl',
    jsonLines(Array.from({ length: 20 }, (_, n) => ({ text: `held message ${12 * n + 1}`, topic: 'unsure' }))),
  )
  succeeds(await project.command(`run --prompt p.md ${SHORT} --test held.jsonl`))
  const { code, stderr } = await project.command('apply')
  assert.deepEqual([code, /proven worse/.test(stderr), project.read('p.md')], [1, true, 'Know: ant\n'])
})

test('functions get a chat as a list of messages', async () => {
  const seedCandidate = [
    { role: 'system', content: 'Know: ant' },
    { role: 'user', content: '{{text}}' },
  ]
  const runner = ({ candidate, row }) => answer(candidate[0].content, row)
  const { bestCandidate } = await optimize(functions({ seedCandidate, runner, reflector: () => BEST }).options)
  assert.deepEqual(bestCandidate, [{ role: 'system', content: BEST }, seedCandidate[1]])
})

test('where the data has two readings, nothing is paid for, and each command is printed', async t => {
  const { command, write, sent } = await team(t, { 'p.md': 'Know: ant' })
  const refusal = async list => {
    write('all.jsonl', jsonLines(list))
    const { code, stderr } = await command(`run --prompt p.md ${SHORT}`)
    assert.deepEqual([code, sent.length], [2, 0])
    return stderr
  }
  const two = await refusal(labelled.map((row, n) => ({ ...row, mood: n % 2 ? 'calm' : 'cross' })))
  assert.match(
    await refusal(labelled.map(({ text, topic }) => ({ input: topic, output: text }))),
    /Choose one:\n.* --expected-field output\n/,
  )
  for (const column of ['topic', 'mood'])
    assert.ok(
      two.includes(`orizu-gepa run --prompt p.md ${SHORT} --expected-field ${column} --input-field text\n`),
      two,
    )
  assert.match(
    await refusal(labelled.map(({ text }) => ({ text, expected: `A reply to ${text}` }))),
    /--scorer exact\n[^]*--scorer judge/,
  )
})

test('a seed that names no label is a normal start, and a model with no provider gets a suggestion', async t => {
  const { command } = await team(t, { 'p.md': 'Sort it.' })
  const { summary } = succeeds(await command(`run --prompt p.md ${SHORT}`))
  assert.deepEqual([summary.seed_score, summary.best_score], [0, 1])
  const { stderr } = await command(`run --prompt p.md ${SHORT.replace('openai/', '')}`, {
    env: { ANTHROPIC_API_KEY: '' },
  })
  assert.ok(stderr.includes('openai/gpt-5-mini?') && !stderr.includes('ANTHROPIC'), stderr)
})

const CONFIG = `export default {
  logDir: 'runs',
  dataset: '../all.jsonl',
  runner: ({ candidate, row }) => (console.log('chatter'), candidate.includes(row.topic) ? row.topic : 'unsure'),
  scorer: ({ output, row }) => output === row.topic,
  reflector: () => '${BEST}',
  maxMetricCalls: 25,
  tasks: { sort: { prompt: 'p.md' }, other: { seedCandidate: 'Know: bee' } },
}`

test("a config file's functions get the command line, with resume, gates and only JSON on stdout", async t => {
  const { command, read } = await team(t, { 'ai/gepa.mjs': CONFIG, 'ai/p.md': 'Know: ant' })
  assert.match((await command('run --config ai/gepa.mjs')).stderr, /--task: sort, other/)
  const first = JSON.parse(succeeds(await command('run --config ai/gepa.mjs --task sort --json')).stdout)
  assert.match(first.local_log_dir, /ai.runs/)
  const more = succeeds(await command('run --resume ai/runs/latest --max-metric-calls 500'))
  assert.deepEqual([more.summary.optimization_run_id, more.summary.best_score], [first.optimization_run_id, 1])
  assert.equal((await command('eval --config ai/gepa.mjs --task sort --fail-under 0.9')).code, 3)
  succeeds(await command('apply ai/runs/latest'))
  assert.equal(read('ai/p.md'), BEST)
  assert.equal(
    JSON.parse((await command('eval --config ai/gepa.mjs --task sort --repeats 0 --json')).stdout).status,
    'failed',
  )
})

test('flags overrule the config file, `runs` lists what was done, and a server run does not read it', async t => {
  const config = { prompt: 'p.md', dataset: 'all.jsonl', runner: { dir: 'candidate' }, logDir: 'past', budget: 'light' }
  const { command, sent, write } = await team(t, {
    'orizu-gepa.config.json': JSON.stringify(config),
    'p.md': 'Know: ant',
  })
  succeeds(await command('run --task-model openai/gpt-5-mini --max-metric-calls 200'))
  succeeds(await command('eval --task-model openai/gpt-5-mini'))
  assert.ok(sent.length > 96)
  const listed = JSON.parse(succeeds(await command('runs --json')).stdout)
  assert.deepEqual(
    listed.map(({ kind, prompt, data }) => [kind, prompt, data]),
    [
      ['run', 'p.md', 'all.jsonl'],
      ['eval', 'p.md', 'all.jsonl'],
    ],
  )
  assert.match((await command('runs')).stdout, /^past.\S+ +run +p\.md +all\.jsonl +\$0\.\d+ +The winner beats/m)
  assert.match((await command('report latest --markdown')).stdout, /^# Score/)
  write('orizu-gepa.config.json', 'broken')
  assert.match((await command('run')).stderr, /cannot load orizu-gepa\.config\.json/)
  succeeds(await command(`run ${SERVED} --max-iterations 1`))
})

test("under GitHub Actions, the verdict, the diff and the broken rows go to the job's summary", async t => {
  const { command, read } = await team(t, { 'new.md': 'Know: bee', 'old.md': 'Know: ant', 'summary.md': 'Earlier.\n' })
  const args = 'eval --prompt new.md --baseline old.md --dataset all.jsonl --task-model openai/gpt-5-mini'
  succeeds(await command(args, { env: { GITHUB_STEP_SUMMARY: 'summary.md' } }))
  assert.match(read('summary.md'), /^Earlier\.\n# Not proven[^]*-Know: ant\n\+Know: bee[^]*## Rows broken: 8/)
})
