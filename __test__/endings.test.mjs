// However a run ends, all that it leaves behind has to agree.
import assert from 'node:assert/strict'
import { existsSync, readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { optimize, renderReport } from 'orizu-gepa'
import {
  LOCAL,
  SERVED,
  jsonLines,
  openProject,
  readLines,
  succeeds,
  temporaryFolder,
  until,
} from './support/project.mjs'
import { SEED, TOPICS, functions, improve, judge, rows } from './support/task.mjs'

for (const search of ['gepa', 'racing']) {
  test(`${search}: behind a reflection that hangs, the logs, the report and the result have one winner`, async t => {
    let asked = 0
    const reflector = ({ prompt }) => (++asked === 1 ? new Promise(() => {}) : improve(prompt))
    const controller = new AbortController()
    const validated = new Map()
    function scorer({ candidate, output, row }) {
      if (row.id.startsWith('val')) validated.set(candidate, (validated.get(candidate) ?? 0) + 1)
      if (candidate !== SEED && validated.get(candidate) === 12) controller.abort()
      return judge(output, row)
    }
    const more = { search, reflector, scorer, budget: 'heavy', signal: controller.signal, logDir: temporaryFolder(t) }
    const result = await optimize(functions(more).options)
    const lines = name => readLines(join(result.logDir, name))
    const ending = lines('events.jsonl').findLast(line => line.payload.best_candidate_id)
    assert.ok(result.bestScore > result.seedScore)
    assert.equal(ending.payload.best_candidate_id, result.bestCandidateId)
    assert.equal(readFileSync(join(result.logDir, 'best.txt'), 'utf8'), `${result.bestCandidate}\n`)
    assert.ok((await renderReport(result.logDir, { markdown: true })).includes(`| ${result.bestCandidateId} |`))
    assert.equal(lines('evaluations.jsonl').filter(line => !line.cached).length, result.budget.usedMetricCalls)
    assert.equal(lines('reflections.jsonl').length, result.usage.reflection.calls)
  })
}

test('behind a reflection that hangs, the winner is still the one that is promoted', async t => {
  const model = ({ nth }) =>
    nth === 1 ? new Promise(() => {}) : { text: `Know: ${TOPICS.filter(topic => topic !== 'bee').join(' ')}` }
  const project = await openProject(t, { on: { model } })
  const first = project.start(`${SERVED} --budget heavy`)
  const journal = join('logs', 'run-1', 'journal.jsonl')
  const validations = () => existsSync(project.path(journal)) && project.read(journal).split('"validated"').length - 1
  await until(() => validations() >= 2)
  first.child.kill('SIGINT')
  await first.done
  const flags = '--resume logs/run-1 --max-duration 0.001 --finish-on-budget --auto-promote'
  const { summary } = succeeds(await project.run(flags))
  assert.notEqual(summary.best_candidate_id, 'seed')
  assert.equal(project.server.seen.promote[0].body.candidateId, summary.best_candidate_id)
  assert.equal(project.server.seen.patch.at(-1).body.bestCandidateId, summary.best_candidate_id)
})

test('a secret never edits a candidate, and a reply that adds one is refused', async t => {
  const secret = 'sk-a/b"c-0123456789'
  Object.assign(process.env, { WORD_API_KEY: 'anything', REAL_API_KEY: secret })
  t.after(() => ['WORD_API_KEY', 'REAL_API_KEY'].forEach(name => delete process.env[name]))
  const seedCandidate = 'If anything is unclear, ask.'
  const replies = [`${seedCandidate} Use ${secret}.`, `${seedCandidate} Be brief.`]
  const { options } = functions({
    seedCandidate,
    runner: () => ({ [secret]: JSON.stringify(secret), url: `https://a.test/?key=${encodeURIComponent(secret)}` }),
    scorer: ({ candidate }) => candidate.length / 100,
    reflector: () => replies.shift(),
    logDir: temporaryFolder(t),
    maxIterations: 2,
    maxProposalJobs: 1,
  })
  const result = await optimize(options)
  const read = name => readFileSync(join(result.logDir, name), 'utf8')
  assert.deepEqual(
    [result.bestCandidate, read('best.txt')],
    [`${seedCandidate} Be brief.`, `${seedCandidate} Be brief.\n`],
  )
  assert.equal(readLines(join(result.logDir, 'reflections.jsonl'))[0].error_type, 'adds_secret')
  assert.doesNotMatch(readdirSync(result.logDir).map(read).join(), /0123456789/)
})

test('a seed of closing braces is read like any other', async () => {
  const seedCandidate = `${SEED} ${'}}'.repeat(1 << 19)}`
  const { status } = await optimize(functions({ seedCandidate, maxIterations: 1 }).options)
  assert.equal(status, 'succeeded')
})

test('messages name what is really wrong', async t => {
  const project = await openProject(t)
  project.write('all.jsonl', jsonLines(rows('row', 40)))
  const split = LOCAL.replace('--train train.jsonl --val val.jsonl', '--dataset all.jsonl')
  const { local_log_dir: log } = succeeds(await project.run(`${split} --max-iterations 1`)).summary
  assert.match((await project.run(`--resume ${log} --test val.jsonl`)).stderr, /--test cannot be added/)
  assert.match((await project.run(`--resume ${log} --task-model openai/other`)).stderr, /--task-model differs/)

  const controller = new AbortController()
  const onEvent = ({ type }) => type === 'candidate_recommended' && controller.abort()
  const more = { testset: rows('test', 4), signal: controller.signal, onEvent, logDir: project.path('paused') }
  const { options } = functions({ ...more, maxIterations: 1e6, maxProposalJobs: 1 })
  const report = await renderReport((await optimize(options)).logDir, { markdown: true })
  assert.match(report, /ended before its test split was scored, and a resume scores it/)
})
