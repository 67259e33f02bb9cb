import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { ROOT, SERVED, UNIX, openProject, succeeds, until, words } from './support/project.mjs'
import { rows } from './support/task.mjs'

const LOG = join('logs', 'run-1')
const types = events => events.map(event => event.eventType ?? event.event_type)
const assertDelivered = project => {
  const logged = project.lines(LOG, 'events.jsonl').filter(line => line.event_type !== 'run_status_updated')
  assert.deepEqual(types(project.server.events), types(logged))
}

test('a run reports whole iterations in order, and promotes its winner', async t => {
  const project = await openProject(t, {
    context: query => query.scorerVersion && { scorer: { version_id: 'canonical' } },
  })
  const { summary } = succeeds(
    await project.run(
      `${SERVED} --max-iterations 6 --proposal-target-mode fixed --auto-promote --promotion-label live`,
    ),
  )
  const { seen, events } = project.server
  assertDelivered(project)
  const iterations = events.map(event => event.iteration).filter(Boolean)
  assert.deepEqual(
    iterations,
    iterations.toSorted((a, b) => a - b),
  )
  assert.deepEqual(types(events.slice(-4)), [
    'iteration_completed',
    'optimization_progress',
    'candidate_promoted',
    'run_completed',
  ])
  assert.deepEqual([seen.promote[0].body.candidateId, seen.promote[0].body.label], [summary.best_candidate_id, 'live'])
  assert.deepEqual([seen.patch[0].body.resultPromptVersionId, summary.promoted_prompt_version_id], ['pv-2', 'pv-2'])
  assert.deepEqual(
    [seen.create[0].body.scorers[0].scorerVersionId, events[0].payload.scorer_version_id],
    ['canonical', 'canonical'],
  )
})

test('--compat 0.3.7 has the old loop, events and failures', async t => {
  const project = await openProject(t, { on: { model: ({ nth }) => nth === 1 && { text: ' ```\nKnow: ant\n``` ' } } })
  succeeds(await project.run(`${SERVED} --compat 0.3.7 --budget heavy`))
  assert.equal(project.server.eventsOf('candidate_proposed')[0].payload.prompt_body, '```\nKnow: ant\n```')
  assert.deepEqual(
    ['iteration_completed', 'optimization_progress'].map(type => project.server.eventsOf(type).length),
    [3, 0],
  )
  const fragile = await openProject(t, { on: { scorer: ({ nth }) => nth === 3 && { status: 500 } } })
  assert.deepEqual([(await fragile.run(`${SERVED} --compat 0.3.7`)).code, fragile.server.statuses()], [1, ['failed']])
})

test('a spent budget pauses and skips promotion, until a resume is told to finish', async t => {
  const project = await openProject(t)
  const { stderr } = succeeds(await project.run(`${SERVED} --max-metric-calls 50 --auto-promote`))
  assert.match(stderr, /promotion was skipped[^]*--resume/)
  assert.deepEqual(types(project.server.events.slice(-2)), ['budget_exhausted', 'run_paused'])
  const paid = project.server.seen.candidate.length
  project.write('.config/orizu/credentials.json', '{ "activeBaseUrl": "http://127.0.0.1:1" }')
  succeeds(
    await project.run(`--resume ${LOG} --finish-on-budget`, {
      env: { ORIZU_API_URL: '', ORIZU_PROJECT: '' },
    }),
  )
  assert.deepEqual(
    [project.server.statuses(), project.server.seen.promote.length],
    [['paused', 'running', 'succeeded'], 1],
  )
  assert.equal(project.server.seen.candidate.length, paid)
  assertDelivered(project)
})

test('if the server will not reopen a run, it goes on locally and says so', async t => {
  const project = await openProject(t, { on: { patch: ({ body }) => body.status === 'running' && { status: 409 } } })
  succeeds(await project.run(`${SERVED} --max-iterations 1`))
  const sent = project.server.events.length
  const { stderr, summary } = succeeds(await project.run(`--resume ${LOG} --max-iterations 3`))
  assert.match(stderr, /will not reopen/)
  assert.deepEqual([summary.budget.used_iterations, project.server.events.length], [3, sent])
})

test('events carry hashes of rows, snapshots if asked, and no text at all under --redact all', async t => {
  const sentWith = async flag => {
    const echo = ({ body: { row } }) => ({
      json: {
        model_response: row.topic === 'ant' ? 'ant' : row.text.repeat(2000),
        error: row.topic === 'bee' ? row.text : null,
      },
    })
    const project = await openProject(t, { on: { candidate: echo } })
    succeeds(await project.run(`${SERVED} --max-iterations 1 ${flag}`))
    assert.match(project.read(LOG, 'evaluations.jsonl'), /val message 1/)
    return {
      all: JSON.stringify(project.server.events),
      rows: project.server.eventsOf('seed_val_set_completed')[0].payload.row_results,
    }
  }
  const usual = await sentWith('')
  assert.deepEqual(
    [usual.rows[0].row, usual.rows[0].row_sha256],
    [null, createHash('sha256').update('{"text":"val message 0","topic":"ant"}').digest('hex')],
  )
  assert.deepEqual([usual.rows[1].output.length, usual.rows[1].output_truncated], [16000, true])
  assert.equal((await sentWith('--log-row-snapshots')).rows[0].row.text, 'val message 0')
  assert.doesNotMatch((await sentWith('--redact all')).all, /message \d|needs /)
})

test('the search does not wait for a server that is down, and a resume finishes the delivery', async t => {
  const down = ({ nth }) => nth > 7 && { status: 503 }
  const project = await openProject(t, { on: { event: down } })
  const { code, stderr } = await project.run(`${SERVED} --auto-promote --server-wait-seconds 0.5`)
  assert.deepEqual([code, JSON.parse(project.read(LOG, 'result.json')).budget.used_iterations], [1, 3])
  assert.match(stderr, /--resume finishes the delivery/)
  const paid = project.server.seen.candidate.length
  delete project.server.on.event
  for (let again = 0; again < 2; again++) succeeds(await project.run(`--resume ${LOG} --server-wait-seconds 20`))
  assertDelivered(project)
  assert.deepEqual(
    [project.server.statuses(), project.server.seen.promote.length, project.server.seen.candidate.length],
    [['succeeded'], 1, paid],
  )
})

test('an event that is too large is sent again under its id, without its long texts', async t => {
  const on = {
    event: ({ text }) => text.length > 6000 && { status: 413 },
    scorer: () => ({ json: { score: 0.5, feedback: 'long '.repeat(1000) } }),
  }
  const project = await openProject(t, { on })
  succeeds(await project.run(`${SERVED} --max-iterations 1`))
  assertDelivered(project)
  const { payload } = project.server.eventsOf('seed_val_set_completed')[0]
  assert.deepEqual([payload.payload_truncated, payload.row_results.length, payload.score_mean], [true, 6, 0.5])
})

test('creating a run and promoting are never sent twice when the outcome is unknown', async t => {
  const project = await openProject(t, {
    on: { create: ({ nth }) => nth === 1 && { hangUp: true }, promote: () => ({ status: 502 }) },
  })
  assert.match((await project.run(SERVED)).stderr, /unknown whether the run was created/)
  assert.deepEqual([project.server.seen.create.length, project.server.seen.candidate.length], [1, 0])
  for (const args of [`${SERVED} --auto-promote`, `--resume ${LOG}`]) {
    const { code, stderr } = await project.run(args)
    assert.match(stderr, /unknown whether the promotion went through/)
    assert.deepEqual([code, project.server.seen.promote.length], [1, 1])
  }
})

test('a launch that was killed while creating its run is mentioned by the next', async t => {
  const project = await openProject(t, { on: { create: ({ nth }) => nth === 1 && new Promise(() => {}) } })
  const { child, done } = project.start(SERVED)
  await until(() => project.server.seen.create.length)
  child.kill('SIGKILL')
  await done
  assert.match(succeeds(await project.run(SERVED)).stderr, /stopped while creating a run/)
})

test('a token file is read again after a 401, and --no-local-log still reports', async t => {
  const project = await openProject(t)
  project.write('token', 'first-token\n')
  project.server.on.event = ({ headers }) => (
    project.write('token', 'second-token\n'),
    headers.authorization !== 'Bearer second-token' && { status: 401 }
  )
  succeeds(await project.run(`${SERVED} --no-local-log`, { env: { ORIZU_TOKEN: '', ORIZU_TOKEN_FILE: 'token' } }))
  assert.deepEqual(
    [project.server.events.at(-1).eventType, readdirSync(project.dir).includes('logs')],
    ['run_completed', false],
  )
})

test('a flat_row scorer may be declared by its manifest, and --engine keeps rows from the reflector', async t => {
  const project = await openProject(t)
  project.runner('scorer', { scorer_input_contract: 'flat_row', candidate_output_field: 'draft' })
  const env = { ORIZU_VERIFIED_RUNNER_DIRS: JSON.stringify(['candidate', 'scorer'].map(name => project.path(name))) }
  succeeds(
    await project.run(`${SERVED} --engine legacy --json --python python3 --max-candidate-proposals 1 --num-threads 1`, {
      env,
    }),
  )
  const { row, subject, scorer, gepa, model_output: output } = project.server.seen.scorer[0].body
  assert.deepEqual(row, { text: 'val message 0', topic: 'ant', draft: 'ant', candidate_error: null })
  assert.deepEqual([output, subject.row_id, gepa.candidate_id], ['ant', 'val-0', 'seed'])
  assert.deepEqual(scorer, { version_id: 'sv', metric_key: 'accuracy', higher_is_better: true })
  assert.equal(project.server.seen.create[0].body.metadata.scorer_candidate_output_field, 'draft')
  assert.doesNotMatch(project.server.seen.model[0].prompt, /train message/)
})

const PIN = { repoPath: 'docs/a.md', contentSha: 'c', commitSha: 'd' }
const SET = {
  name: 'support',
  modelConfig: { identity: 'openai/gpt 5' },
  shape: ['system', 'tone', 'policy'],
  profileVersionId: 'profile',
  versionNumber: 2,
  promptComponentKey: 'system',
  components: { system: PIN, tone: { body: 'Be kind.' }, policy: PIN },
}

test('an instruction set reaches the runner as input and as files, with the candidate unpinned in it', async t => {
  for (const persistent of [false, true]) {
    const project = await openProject(t, { context: query => query.promptVersion && { instructionSet: SET } })
    project.runner('candidate', {
      persistent,
      before: `fs.cpSync(process.env.ORIZU_INSTRUCTION_SET_DIR, '../copy', { recursive: true })`,
    })
    succeeds(await project.run(`${SERVED} --max-iterations 1 --num-threads 1 --max-proposal-jobs 1`))
    const { prompt, instruction_set: given } = project.server.seen.candidate.at(-1).body
    assert.notEqual(prompt.body, 'Know: ant')
    assert.deepEqual(
      [given.components, given.pinned_components],
      [{ system: prompt.body, tone: 'Be kind.' }, { policy: PIN }],
    )
    const { profiles, default: fallback } = JSON.parse(project.read('copy/support/manifest.json'))
    assert.deepEqual(
      [profiles[0].slug, fallback.files.tone, fallback.pinnedComponents],
      ['openai__gpt_5', 'default/tone.md', { policy: PIN }],
    )
    assert.equal(project.read('copy/support', profiles[0].production.files.system), prompt.body)
  }
})

test('no path from the server leaves its folder', async t => {
  const changes = [
    { name: '..' },
    { components: { ...SET.components, '../x': 'text' } },
    { modelConfig: { identity: '..' } },
    { shape: ['absent'] },
  ]
  for (const change of changes) {
    const project = await openProject(t, { context: () => ({ instructionSet: { ...SET, ...change } }) })
    assert.match((await project.run(SERVED)).stderr, /not a safe file name|no component for its key "absent"/)
    assert.equal(project.server.seen.create.length, 0)
  }
  const project = await openProject(t, { on: { create: () => ({ json: { optimization_run_id: '../../out' } }) } })
  assert.equal(succeeds(await project.run(SERVED)).summary.local_log_dir, join('logs', '______out'))
  assert.equal(project.server.seen.patch[0].path, '/api/cli/optimization-runs/..%2F..%2Fout')
})

test('a resume refuses rows that the server has changed', async t => {
  const validation = rows('val', 6)
  const project = await openProject(t, { validation })
  succeeds(await project.run(SERVED))
  validation[2].topic = 'yak'
  assert.match((await project.run(`--resume ${LOG}`)).stderr, /validation rows \(the server\) have changed/)
})

test('a host CLI calls runGepa, gets exit codes, and lives on with its own signal handlers', UNIX, async t => {
  const project = await openProject(t)
  const env = {
    ...project.env,
    ORIZU_VERIFIED_RUNNER_DIRS: JSON.stringify(['candidate', 'scorer'].map(name => project.path(name))),
  }
  project.write(
    'host.cjs',
    `const { runGepa } = require(${JSON.stringify(ROOT)})
    const [args, env] = ${JSON.stringify([words(SERVED), env])}
    let signals = 0
    process.on('SIGTERM', () => signals++)
    async function main() {
      const codes = []
      for (const more of [[], ['--bogus'], ['--val-split', 'none'], ['--objective', 'SIGNAL']]) codes.push(await runGepa([...args, ...more], { env }))
      codes.push(await runGepa(args, { env, signal: AbortSignal.abort() }))
      process.kill(process.pid, 'SIGTERM')
      while (signals < 2) await new Promise(setImmediate)
      console.log(JSON.stringify({ codes, listeners: ['SIGINT', 'SIGTERM'].map(name => process.listenerCount(name)) }))
    }
    main()`,
  )
  const { child, done } = project.node(['host.cjs'], { ORIZU_TOKEN: '', OPENAI_API_KEY: '' })
  project.server.on.model = ({ prompt }) => void (prompt.includes('SIGNAL') && !child.killed && child.kill('SIGTERM'))
  assert.deepEqual(succeeds(await done).summary, { codes: [0, 2, 1, 143, 130], listeners: [0, 1] })
})

test('the orizu bin takes the server before the command words', async t => {
  const project = await openProject(t)
  const args = [
    join(ROOT, 'js/bin/orizu.js'),
    '--server',
    project.server.url,
    'optimizations',
    'run-gepa',
    ...words(SERVED),
  ]
  succeeds(await project.node(args, { ORIZU_API_URL: 'http://127.0.0.1:1' }).done)
  assert.deepEqual(project.server.statuses(), ['succeeded'])
})
