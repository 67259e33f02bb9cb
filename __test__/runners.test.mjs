import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import {
  LOCAL,
  ROOT,
  SERVED,
  UNIX,
  isAlive,
  jsonLines,
  openProject,
  succeeds,
  until,
  words,
} from './support/project.mjs'
import { KEY } from './support/server.mjs'
import { answer, functions, rows } from './support/task.mjs'

const ONCE = `${LOCAL} --max-iterations 1 --search gepa`
const seedRows = (project, { summary }) =>
  project.lines(summary.local_log_dir, 'evaluations.jsonl').filter(row => row.stage === 'seed_val_set')
const DETACHED = { detached: true, stdio: 'ignore' }
/** Runner code that starts an idle child for each of these spawn options, and notes the ids. */
const leave = (...options) => `{
  const idle = options => require('child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 600000)'], options).pid
  fs.appendFileSync('../pids', [process.pid, ...${JSON.stringify(options)}.map(idle), ''].join(' '))
}`
const HANG = `if (input.row.id === 'val-3') {
  ${leave({ stdio: 'inherit' }, DETACHED)}
  await new Promise(done => setTimeout(done, 60000))
}`
const hung = project => (existsSync(project.path('pids')) ? words(project.read('pids')).map(Number) : [])
const allEnd = project => until(() => hung(project).length && !hung(project).some(isAlive))

for (const persistent of [false, true]) {
  const kind = persistent ? 'a persistent runner' : 'a one-shot runner'

  test(`${kind} that crashes is tried again, alone`, async t => {
    const project = await openProject(t, { on: { scorer: ({ nth }) => nth === 2 && { status: 500 } } })
    project.runner('scorer', {
      persistent,
      before: `console.log('a log line'); process.stdout.write('and half of one')`,
    })
    const { summary } = succeeds(await project.run(ONCE))
    assert.equal(summary.errors.rows, 0)
    assert.equal(project.server.seen.scorer.length, project.server.seen.candidate.length + 1)
  })

  test(`${kind} that always fails on a row gives it the worst score, with the tail of stderr and no key`, async t => {
    const project = await openProject(t)
    const before = `if (input.row.id === 'val-1') { fs.appendFileSync('../tries', 'x'); throw 'bad key ' + process.env.OPENAI_API_KEY }`
    project.runner('candidate', { persistent, before })
    const result = succeeds(await project.run(ONCE))
    const { score, error, error_source: source } = seedRows(project, result)[1]
    assert.deepEqual([score, source], [0, 'candidate'])
    assert.match(error, /row val-1, the candidate runner exited with code 1\. Its stderr ends: bad key \[redacted\]/)
    assert.ok(project.read('tries').length >= 3)
    assert.ok(!project.read(result.summary.local_log_dir, 'journal.jsonl').includes(KEY))
  })

  test(`${kind} that hangs is ended with its child`, async t => {
    const project = await openProject(t)
    project.runner('candidate', { persistent, before: HANG })
    const result = succeeds(await project.run(`${ONCE} --runner-timeout-seconds 3 --runner-retries 0`))
    assert.match(seedRows(project, result)[3].error, /timed out after 3 s/)
    await allEnd(project)
  })

  test(`${kind} that times out takes its detached children with it, before the retry`, async t => {
    const project = await openProject(t)
    const before = `if (input.row.id === 'val-3' && !fs.existsSync('../pids')) {
      ${leave(DETACHED, { ...DETACHED, env: {} })}
      await new Promise(done => setTimeout(done, 60000))
    }
    while (input.row.id === 'val-3' && !fs.existsSync('../checked')) await new Promise(done => setTimeout(done, 20))`
    project.runner('candidate', { persistent, before })
    const { child, done } = project.start(`${ONCE} --runner-timeout-seconds 3`)
    await allEnd(project)
    assert.ok(isAlive(child.pid))
    project.write('checked', '')
    assert.equal(succeeds(await done).summary.errors.rows, 0)
  })

  test(`${kind} that answers well leaves no detached child after the run`, async t => {
    const project = await openProject(t)
    project.runner('candidate', { persistent, before: `if (input.row.id === 'val-3') ${leave(DETACHED)}` })
    succeeds(await project.run(ONCE))
    await allEnd(project)
  })

  test(`${kind} gets every character, in ASCII`, async t => {
    const project = await openProject(t)
    const note = 'é\u2028\u2029\u0085😀'
    project.write('val.jsonl', jsonLines(rows('val', 6).map(row => ({ ...row, note }))))
    const asLatin1 = `const fs = require('fs'), { ORIZU_RUNNER_INPUT_PATH: from, ORIZU_RUNNER_OUTPUT_PATH: to } = process.env
      const echo = ({ row }) => ({ model_response: row.note })
      if (from) fs.writeFileSync(to, JSON.stringify(echo(JSON.parse(fs.readFileSync(from, 'latin1')))))
      else process.stdin.on('data', line => {
        const { id, input } = JSON.parse(line.toString('latin1'))
        console.log(JSON.stringify({ id, output: echo(input) }))
      })`
    project.runner('candidate', { persistent, command: ['node', '-e', asLatin1] })
    const result = succeeds(await project.run(`${ONCE} --allow-degenerate-seed`))
    assert.equal(seedRows(project, result)[0].output, note)
  })

  test(`${kind} with an output over the limit has a row error`, async t => {
    const project = await openProject(t)
    project.runner('candidate', {
      persistent,
      before: `if (input.row.id === 'val-3') return { model_response: 'x'.repeat(17 << 20) }`,
    })
    assert.match(
      seedRows(project, succeeds(await project.run(`${ONCE} --runner-retries 0`)))[3].error,
      /over the limit of 16 MiB/,
    )
  })

  test(`${kind} may print 300 MB without it showing in our memory`, async t => {
    const project = await openProject(t)
    const flood = `for (let n = 0; n < 300; n++) await new Promise(done => process.stdout.write(Buffer.alloc(1 << 20, 120), done))`
    project.runner('candidate', {
      persistent,
      before: `if (input.row.id === 'val-3' && input.prompt.body === 'Know: ant') { ${flood}; console.log() }`,
    })
    project.write('peak.cjs', `process.on('exit', () => console.error('peak', process.resourceUsage().maxRSS))`)
    const { stderr, summary } = succeeds(await project.run(ONCE, { env: { NODE_OPTIONS: '--require ./peak.cjs' } }))
    assert.equal(summary.errors.rows, 0)
    assert.ok(Number(/peak (\d+)/.exec(stderr)[1]) < 200 * 1024, stderr)
  })
}

test('a persistent runner is started once for each slot, and ended with the run', async t => {
  const project = await openProject(t)
  project.runner('candidate', { before: `fs.appendFileSync('../pids', process.pid + ' ')` })
  succeeds(await project.run(LOCAL))
  assert.ok(hung(project).length > 20 && new Set(hung(project)).size <= 2)
  await allEnd(project)
})

test('kill -9 leaves no runner, grandchild or temporary file behind', UNIX, async t => {
  const project = await openProject(t)
  project.runner('candidate', {
    persistent: false,
    before: `fs.writeFileSync('../input-path', process.env.ORIZU_RUNNER_INPUT_PATH); ${HANG}`,
  })
  const { child } = project.start(`${ONCE} --num-threads 1`)
  await until(() => hung(project).length)
  child.kill('SIGKILL')
  await allEnd(project)
  await until(() => !existsSync(project.read('input-path')))
})

for (const ending of ['worker.terminate()', 'process.exit()']) {
  test(`${ending} ends the runners of a run in a worker thread`, async t => {
    const project = await openProject(t)
    project.runner('candidate', { before: HANG })
    project.write(
      'host.cjs',
      `const { Worker, isMainThread } = require('worker_threads')
      const { optimize, resolveNumThreads } = require(${JSON.stringify(ROOT)})
      if (isMainThread) {
        resolveNumThreads()
        const worker = new Worker(__filename)
        let ended
        setInterval(() => require('fs').statSync('pids', { throwIfNoEntry: false })?.size && (ended ??= ${ending}), 20)
      } else {
        optimize({ seedCandidate: 'Know: ant', trainset: 'train.jsonl', valset: 'val.jsonl', runner: { dir: 'candidate' }, scorer: () => 0.5, reflector: () => 'new' })
      }`,
    )
    const { child } = project.node(['host.cjs'])
    await allEnd(project)
    if (ending === 'worker.terminate()') assert.ok(isAlive(child.pid))
  })
}

test('garbled and missing outputs, and unusable scores, are row errors that name the runner', async t => {
  const project = await openProject(t)
  const write = text => `{ fs.writeFileSync(process.env.ORIZU_RUNNER_OUTPUT_PATH, '${text}'); process.exit() }`
  const before = `const { id } = input.row.source_row
    if (id === 'val-1') ${write('{oops')}; if (id === 'val-2') process.exit(); if (id === 'val-3') return { score: 'high' }`
  project.runner('scorer', { persistent: false, before })
  const scored = seedRows(project, succeeds(await project.run(`${ONCE} --runner-retries 0`))).slice(1, 4)
  for (const [n, cause] of [/not JSON/, /wrote nothing/, /no finite number/].entries())
    assert.match(scored[n].error, cause)
  assert.ok(scored.every(row => row.error_source === 'scorer' && row.output === 'unsure'))
})

test('a reported error is an answer, unless it is a rate limit or is marked retryable', async t => {
  const errors = {
    2: { error: '429 Too Many Requests' },
    4: { error: 'blip', retryable: true },
    6: { error: 'refused' },
  }
  const project = await openProject(t, { on: { candidate: ({ nth }) => errors[nth] && { json: errors[nth] } } })
  const result = succeeds(await project.run(`${ONCE} --num-threads 1 --max-proposal-jobs 1`))
  assert.deepEqual(
    seedRows(project, result).map(row => row.error),
    [null, null, null, 'refused', null, null],
  )
  assert.equal(project.server.seen.scorer[3].body.row.candidate_error, 'refused')
})

test('big integers reach a runner intact', async t => {
  const project = await openProject(t)
  project.write('val.jsonl', jsonLines(rows('val', 2)).replaceAll('"text"', '"big":9007199254740993,"text"'))
  project.runner('candidate', {
    persistent: false,
    before: `fs.appendFileSync('../inputs', fs.readFileSync(process.env.ORIZU_RUNNER_INPUT_PATH))`,
  })
  succeeds(await project.run(ONCE))
  assert.match(project.read('inputs'), /"big":9007199254740993/)
})

test('an outage stops the run unscored, and a resume ends as if there had been none', async t => {
  const project = await openProject(t)
  const common = { maxIterations: 8, proposalTargetMode: 'fixed', runnerRetries: 0, logDir: project.path('logs') }
  const whole = await optimize(functions(common).options)
  let calls = 0
  const runner = ({ candidate, row }) => (++calls > 40 ? Promise.reject(new Error('down')) : answer(candidate, row))
  const error = await optimize(functions({ ...common, runner }).options).catch(error => error)
  assert.deepEqual(
    [error.code, error.result.stopReason, error.result.errors.rows],
    ['RUNNER_FAILED', 'runner_outage', 0],
  )
  assert.ok(calls < 40 + 25)
  const resumed = await optimize(functions({ resume: error.result.logDir }).options)
  assert.deepEqual([resumed.candidates, resumed.budget], [whole.candidates, whole.budget])
})

test('one child that fails on every row is not an outage', async () => {
  const runner = ({ candidate, row }) =>
    candidate !== 'Know: ant' && row.id.startsWith('val')
      ? Promise.reject(new Error('too long'))
      : answer(candidate, row)
  const result = await optimize(
    functions({ runner, valset: rows('val', 30), maxIterations: 1, runnerRetries: 0, search: 'gepa' }).options,
  )
  assert.deepEqual([result.status, result.bestCandidateId, result.errors.failedRows], ['succeeded', 'seed', 30])
})

test("a score out of range stops a run, unless Orizu's contract clamps it and the seed has others", async t => {
  const project = await openProject(t, { on: { scorer: ({ nth }) => nth % 2 === 0 && { json: { score: 7 } } } })
  const local = await project.run(ONCE)
  assert.deepEqual(
    [local.code, local.summary.stop_reason, /--score-range/.test(local.stderr)],
    [1, 'scores_out_of_range', true],
  )
  const some = succeeds(await project.run(`${ONCE} --engine official`))
  assert.equal(some.stderr.match(/--score-range/g).length, 1)
  assert.equal(Math.max(...seedRows(project, some).map(row => row.score)), 1)
  project.server.on.scorer = () => ({ json: { score: 7 } })
  const all = await project.run(`${ONCE} --engine official`)
  assert.deepEqual(
    [all.code, all.summary.stop_reason, all.summary.usage.reflection.calls],
    [1, 'scores_out_of_range', 0],
  )
  assert.equal(succeeds(await project.run(`${ONCE} --score-range=-1,9`)).summary.seed_score.toFixed(6), '0.800000')
})

test('a degenerate seed is refused, and the right runner is blamed', async t => {
  const cases = [
    [
      { candidate: () => ({ json: { error: 'no such model' } }) },
      'seed_validation_failed',
      /Check the candidate runner.*no such model/,
    ],
    [{ candidate: () => ({ status: 500 }) }, 'seed_validation_failed', /Check the candidate runner/],
    [{ scorer: () => ({ json: { score: 0 } }) }, 'scorer_contract_check_failed', /Check the scorer/],
  ]
  for (const [on, event, message] of cases) {
    const project = await openProject(t, { on })
    const { code, stderr } = await project.run(`${SERVED} --runner-retries 0`)
    assert.match(stderr, message)
    assert.deepEqual([code, project.server.seen.model.length, project.server.statuses()], [1, 0, ['failed']])
    assert.deepEqual(
      project.server.events.slice(-2).map(({ eventType }) => eventType),
      [event, 'run_failed'],
    )
    succeeds(await project.run(`--resume ${join('logs', 'run-1')} --allow-degenerate-seed --max-metric-calls 3`))
  }
})
