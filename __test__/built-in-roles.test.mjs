import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { LOCAL, ROOT, openProject, succeeds } from './support/project.mjs'
import { answer, rows } from './support/task.mjs'

const RUN =
  '--prompt prompt.txt --dataset tickets.csv --task-model openai/task --reflection-model openai/r --num-threads 4 --expected-field topic'
const TICKETS = rows('ticket', 60)
const taskCalls = project => project.server.seen.model.filter(({ body }) => body.model === 'task')

async function ticketProject(t, model = () => {}) {
  const task = ({ body, prompt }) => ({ text: answer(body.input[0].content, TICKETS[/message (\d+)/.exec(prompt)[1]]) })
  const project = await openProject(t, {
    on: { model: request => model(request) ?? (request.body.model === 'task' && task(request)) },
  })
  project.write('prompt.txt', 'Know: ant bee cat dog eel fox')
  project.write(
    'tickets.csv',
    `\ufeffTickets\r\n\r\nText;Topic\r\n${TICKETS.map(row => `${row.text};${row.topic}\r\n`).join('')}`,
  )
  return project
}

test('a spreadsheet and a prompt are enough for a verdict, with tokens and cost by role', async t => {
  const project = await ticketProject(t)
  const { stderr, summary } = succeeds(
    await project.run(
      `${RUN} --scorer exact --max-iterations 2 --no-skip-perfect-parent-reflection --price openai/task=1,10 --price reflection=2,20`,
    ),
  )
  assert.deepEqual(
    taskCalls(project)[0].body.input.map(({ role }) => role),
    ['system', 'user'],
  )
  assert.ok(taskCalls(project).every(({ prompt }) => /^ticket message \d+$/.test(prompt)))
  assert.equal(summary.test.rows, 12)
  assert.equal(summary.usage.task.cost_usd.toFixed(6), (taskCalls(project).length * 0.0002).toFixed(6))
  assert.match(stderr, /Test \(12 rows\)[^]*task: \d+ calls, \d+ tokens in.*\$0\.\d+[^]*reflection: 2 calls/)
})

test('{{field}} is filled once, and no child can get at the expected answer', async t => {
  const project = await ticketProject(t, ({ body }) =>
    body.model === 'r' ? { text: 'Know: ant {{text}} {{topic}} {{Topic}}' } : undefined,
  )
  project.write('prompt.txt', 'Know: ant {{ text }}')
  project.write('tickets.csv', `text,topic\n${TICKETS.map(row => `${row.text} {{topic}},${row.topic}\n`).join('')}`)
  succeeds(await project.run(`${RUN} --scorer contains --max-iterations 1 --allow-degenerate-seed`))
  const asked = new Set(taskCalls(project).map(({ prompt }) => prompt.replace(/\d+/, 'N')))
  assert.deepEqual(
    [...asked],
    ['Know: ant ticket message N {{topic}}', 'Know: ant ticket message N {{topic}} {{topic}} {{Topic}}'],
  )
})

test('columns that are missing, ambiguous or would leak the answer are refused', async t => {
  const project = await ticketProject(t)
  project.write('leak.txt', '{{text}} {{topic}}')
  project.write('typo.txt', '{{txet}}')
  project.write('wide.csv', `text,notes,topic\n${[1, 2, 3, 4, 5].map(n => `a${n},b,c\n`).join('')}`)
  const cases = [
    ['--scorer exact --input-field topic', /show the task model the answer/],
    ['--scorer exact --expected-field label', /"label".*The columns are: Text, Topic/],
    ['--scorer exact --dataset wide.csv', /--input-field must name.*text, notes/],
    ['--scorer number', /"topic" is not one number/],
    ['--scorer judge', /--judge-model and --rubric/],
    ['--scorer exact --max-cost-usd 1', /Give --price/],
    ['--scorer exact --split 1', /such as 60,20,20/],
  ]
  for (const [args, message] of cases) assert.match((await project.run(`${RUN} ${args}`)).stderr, message)
  assert.match(
    (await project.run(`${RUN.replace('prompt.txt', 'leak.txt')} --scorer exact`)).stderr,
    /show the task model the answer/,
  )
  assert.match(
    (await project.run(`${RUN.replace('prompt.txt', 'typo.txt')} --scorer exact`)).stderr,
    /\{\{txet\}\} needs the column/,
  )
  assert.equal(project.server.seen.model.length, 0)
})

test('the judge gets the rubric and the case, and its feedback reaches the reflector', async t => {
  const verdict = { text: 'Here it is:\n```json\n{"feedback": "needs bee", "score": 0.5}\n```' }
  const project = await ticketProject(t, ({ body }) => (body.model === 'judge' ? verdict : undefined))
  project.write('rubric.md', 'Reward the right animal.')
  const { summary } = succeeds(
    await project.run(`${RUN} --scorer judge --judge-model anthropic/judge --rubric @rubric.md --max-iterations 1`),
  )
  const { body, prompt } = project.server.seen.model.find(request => request.body.model === 'judge')
  assert.match(body.system, /Reward the right animal\.$/)
  assert.deepEqual(Object.keys(JSON.parse(prompt)), ['row', 'output', 'expected'])
  assert.deepEqual(
    [summary.seed_score, project.lines(summary.local_log_dir, 'reflections.jsonl')[0].response],
    [0.5, 'Know: ant bee cat dog eel fox bee'],
  )
})

test('--max-cost-usd is kept to within a tenth, and is refused if runners report no cost', async t => {
  const project = await ticketProject(t)
  const { summary } = succeeds(
    await project.run(`${RUN} --scorer exact --split 1,1 --max-cost-usd 0.5 --price task=100,0 --price reflection=0,0`),
  )
  assert.equal(summary.stop_reason, 'max_cost')
  assert.ok(summary.usage.cost_usd > 0.2 && summary.usage.cost_usd <= 0.55)
  const uncosted = await project.run(`${LOCAL} --max-cost-usd 5 --price reflection=1,1`)
  assert.match(uncosted.stderr, /error: --max-cost-usd cannot be kept/)
  assert.ok(uncosted.code === 1 && project.server.seen.candidate.length === 1)
})

test('init writes a project whose printed command works, and never overwrites', async t => {
  const project = await openProject(t)
  const { stdout } = succeeds(await project.command('init demo').done)
  assert.match(stdout, /cd demo\n +npx orizu-gepa run\n/)
  const { summary } = succeeds(await project.run('--config demo/orizu-gepa.config.mjs --proposal-target-mode fixed'))
  assert.ok(summary.test.best_score > summary.test.seed_score + 0.2)
  assert.match((await project.command('init').done).stderr, /prompt\.txt already exists, so nothing was written/)
  assert.equal(project.read('prompt.txt'), 'Know: ant')
})

test('the TypeScript example runs against a provider', async t => {
  const model = ({ body, prompt }) => ({
    text:
      body.input.length === 1
        ? 'Answer billing or bug.'
        : body.input[0].content.includes('bug.') && /crash|error|blank|freez|broken/.test(prompt)
          ? 'bug'
          : 'billing',
  })
  const project = await openProject(t, { on: { model } })
  const tsc = join(
    ROOT,
    'node_modules/typescript',
    JSON.parse(readFileSync(join(ROOT, 'node_modules/typescript/package.json'))).bin.tsc,
  )
  succeeds(await project.node([tsc, '-p', join(ROOT, 'examples/typescript')]).done)
  const { stdout } = succeeds(await project.node([join(ROOT, 'examples/typescript/optimize.mjs')]).done)
  assert.match(stdout, /held-out rows[^]*Answer billing or bug\./)
})
