// What was not measured is not a score.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { LOCAL, jsonLines, openProject, succeeds, temporaryFolder } from './support/project.mjs'
import { functions, rows } from './support/task.mjs'

const number = row => Number(row.id.split('-')[1])
const fail = () => assert.fail('no verdict')
/** `grade(candidate, n)` is the scorer's result for row n. */
const compare = (count, grade, more) =>
  evaluate({
    candidate: 'new',
    baseline: 'old',
    dataset: rows('row', count),
    runnerRetries: 0,
    runner: () => 'said',
    scorer: ({ candidate, row }) => grade(candidate, number(row)),
    ...more,
  })

test('a row that is skipped for both prompts is not missing, and one that is skipped for one is', async () => {
  const gates = { failUnder: 0.9, failIf: 'not-better' }
  const both = await compare(40, (side, n) => ({ score: n < 20 ? null : side === 'new' }), gates)
  assert.deepEqual([both.comparison.verdict, both.comparison.missingRows, both.gate.passed], ['better', 0, true])
  const one = await compare(40, (side, n) => ({ score: side === 'new' ? (n < 20 ? null : 1) : 0.5 }), gates)
  assert.deepEqual([one.score, one.comparison.verdict, one.comparison.missingRows], [1, 'unclear', 20])
  assert.match(one.gate.reasons.join(), /could bring it to 0\.500.*with 20 rows missing/)
})

test("a scorer's failure is nobody's score, and a few do not stop a clear verdict", async () => {
  const result = await compare(40, (side, n) => (side === 'new' && n < 2 ? fail() : side === 'new'), { failUnder: 0.9 })
  assert.deepEqual([result.score, result.rows[0].score, result.errors.scorerFailures], [1, null, 2])
  assert.deepEqual([result.comparison.verdict, result.gate.passed], ['better', true])
})

test('a gate on a loss fails if there are too few rows to tell, and a tie has a real interval', async () => {
  const gate = async (count, grade) => (await compare(count, grade, { failIf: 'worse' })).gate.passed
  assert.equal(await gate(4, (side, n) => side === 'old' || n > 0), false)
  assert.equal(await gate(10, side => (side === 'old' ? 0.9 : 0.8)), false)
  assert.equal(await gate(60, (side, n) => side === 'old' || n > 1), true)
  const { interval } = (await compare(10, () => 1)).comparison
  assert.ok(interval[0] < -0.25 && interval[1] > 0.25)
})

for (const search of ['gepa', 'racing']) {
  test(`${search}: a child that is skipped on the rows that it would fail does not win`, async () => {
    let made = 0
    const scorer = ({ candidate, row }) => ({
      score: candidate.startsWith('child') ? (number(row) % 4 ? null : 1) : 0.5,
    })
    const { options } = functions({ search, scorer, reflector: () => `child ${made++}`, maxIterations: 6 })
    assert.equal((await optimize(options)).bestCandidateId, 'seed')
  })
}

test('a reply that is cut off fails and is paid for once, unless all of it is an answer', async t => {
  const replies = ['ant', 'The ant is', 'ant']
  const cutOff = content => ({ json: { choices: [{ message: { content }, finish_reason: 'length' }] } })
  const project = await openProject(t, { on: { model: ({ prompt }) => cutOff(replies[prompt.at(-1)]) } })
  project.write('three.jsonl', jsonLines(['ant', 'ant', 'bee'].map((topic, n) => ({ text: `message ${n}`, topic }))))
  const args = '--dataset three.jsonl --expected-field topic --scorer label --task-model openai-compatible/m --json'
  const { summary } = succeeds(await project.command(`eval --prompt prompt.txt ${args}`).done)
  assert.deepEqual(
    summary.rows.map(({ score, error }) => [score, /cut off/.test(error)]),
    [
      [1, false],
      [0, true],
      [0, false],
    ],
  )
  assert.deepEqual([project.server.seen.model.length, summary.usage.task.estimated_calls], [3, 3])
})

test('a requirement is checked on the test rows', async () => {
  const scorer = ({ candidate, row }) => ({
    score: candidate === 'child' ? 0.9 : 0.1,
    metrics: { safety: row.id.startsWith('test') ? 0.5 : 1 },
  })
  const more = { scorer, reflector: () => 'child', testset: rows('test', 20), require: ['safety>=0.9'], failUnder: 0.5 }
  const result = await optimize(functions({ ...more, maxIterations: 1 }).options)
  assert.deepEqual(
    [result.unmetRequirements, result.test.unmetRequirements, result.gate.passed],
    [more.require, more.require, false],
  )
})

test('a resume takes a scorer that was mended, and refuses one that scores differently or is paid', async t => {
  const { options, calls } = functions({ maxIterations: 2, logDir: temporaryFolder(t), search: 'gepa', numThreads: 1 })
  const slip = call => (call.row.id === 'val-9' ? 1.5 : options.scorer(call))
  const { code, result } = await optimize({ ...options, scorer: slip }).catch(error => error)
  assert.equal(code, 'SCORES_OUT_OF_RANGE')
  const resume = scorer => optimize({ ...options, scorer, resume: result.logDir })
  await assert.rejects(
    resume(() => 0.5),
    { code: 'CANNOT_RESUME', message: /scorer has changed.*gives 0\.5 where it gave/ },
  )
  await assert.rejects(
    resume(call => (call.report({ costUsd: 1 }), options.scorer(call))),
    /without paying/,
  )
  assert.equal((await resume(options.scorer)).budget.usedMetricCalls, calls.runner)
})

test('a resume is refused once a scorer folder gives other scores', async t => {
  const project = await openProject(t)
  const { summary } = succeeds(await project.run(`${LOCAL} --max-iterations 1`))
  project.runner('scorer', { before: 'return { score: 0.7 }' })
  const { code, stderr } = await project.run(`--resume ${summary.local_log_dir} --max-iterations 2`)
  assert.deepEqual([code, /the scorer has changed/.test(stderr)], [1, true])
})

test('on an unbounded scale, a row that the new prompt lacks could be any amount worse', async () => {
  const more = { scoreRange: 'unbounded', failIf: 'worse' }
  const skipped = await compare(40, (side, n) => ({ score: side === 'old' ? 10 : n < 2 ? null : 11 }), more)
  const runner = ({ candidate, row }) => (candidate === 'new' && number(row) < 2 ? fail() : 'said')
  const crashed = await compare(40, side => (side === 'old' ? 10 : 11), { ...more, runner })
  for (const { comparison, gate } of [skipped, crashed]) {
    assert.deepEqual([comparison.verdict, comparison.missingRows, gate.passed], ['unclear', 2, false])
  }
})

test("a paid scorer's own log and a new key do not stop a resume, and an edited setting does", async t => {
  const project = await openProject(t)
  project.runner('scorer', { before: "fs.appendFileSync('judge.log', '.'); return { score: 0.5, cost_usd: 0.01 }" })
  project.write('scorer/.env', 'MODEL=small\nJUDGE_API_KEY=first')
  const { summary } = succeeds(await project.run(`${LOCAL} --max-iterations 1`))
  const resume = iterations => project.run(`--resume ${summary.local_log_dir} --max-iterations ${iterations}`)
  project.write('scorer/.env', 'MODEL=small\nJUDGE_API_KEY=second')
  succeeds(await resume(2))
  project.write('scorer/.env', 'MODEL=large\nJUDGE_API_KEY=second')
  assert.match((await resume(3)).stderr, /the scorer has changed since the run began \(\.env\)/)
})
