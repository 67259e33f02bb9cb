// The snippet in docs/switching.md, inside a host that behaves as the Orizu CLI does.
import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'

import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { test } from 'node:test'
import { resolveNumThreads } from 'orizu-gepa'
import { ROOT, SERVED, UNIX, openProject, succeeds, until, words } from './support/project.mjs'
import { openHost } from './support/host.mjs'

test("the snippet gives the host's own defaults, and not a trial of three iterations", async t => {
  const { project, host, seen } = await openHost(t)
  project.runner('candidate', { before: `fs.writeFileSync(process.env.HOME + '/path', process.env.PYTHONPATH)` })
  const { summary, stderr } = succeeds(await host('--num-threads auto', { more: ['--objective', '- be brief'] }).done)
  const { limit, approx_metric_call_limit, iteration_budget, iterations_remaining } = summary.budget
  assert.deepEqual([limit, approx_metric_call_limit, iteration_budget, iterations_remaining], [720, 720, null, null])
  assert.match(seen.model[0].prompt, /- be brief/)
  assert.doesNotMatch(seen.model[0].prompt, /train message/)
  assert.equal(project.read('path'), '/orizu/python')
  const { engine, runners_verified } = seen.create[0].body.metadata
  assert.deepEqual([engine, runners_verified, /not checked/.test(stderr)], ['official', true, false])
  const { cpu_bound, hard_cap } = project.server.events[0].payload.num_threads
  assert.deepEqual([cpu_bound, hard_cap], [2 * (await resolveNumThreads()).cpuBound, 64])
})

test("the user's engine or --compat wins over the snippet's", async t => {
  const { host, seen } = await openHost(t)
  const { summary } = succeeds(await host('--engine=legacy --max-iterations 2 --log-dir a').done)
  assert.deepEqual([summary.budget.iteration_budget, summary.budget.iterations_remaining], [2, 0])

  succeeds(await host('--compat 0.3.7 --dry-run').done)
  assert.equal(seen.create[0].body.metadata.engine, 'legacy')
})

test('SIGQUIT pauses', UNIX, async t => {
  const { project, host } = await openHost(t)
  const running = host('--max-iterations 6')
  project.server.on.model = ({ nth }) => void (nth === 1 && running.child.kill('SIGQUIT'))
  assert.deepEqual([(await running.done).code, project.server.statuses()], [131, ['paused']])
})

test("runners get the official engine's variables, and a limit on proposals is told as calls", async t => {
  const { project, host, seen } = await openHost(t)
  project.runner('candidate', { before: `fs.writeFileSync(process.env.HOME + '/env', JSON.stringify(process.env))` })
  const env = { OPENROUTER_API_KEY: 'made-up-router-key', GEMINI_API_KEY: 'made-up-gemini-key', PIP_CERT: '/ca.pem' }
  const { budget } = succeeds(await host('--max-candidate-proposals 2', { env }).done).summary
  const got = JSON.parse(project.read('env'))
  assert.deepEqual(
    [got.OPENROUTER_API_KEY, got.GEMINI_API_KEY, got.PIP_CERT],
    [env.OPENROUTER_API_KEY, undefined, '/ca.pem'],
  )
  assert.deepEqual(
    [budget.approx_metric_call_limit, budget.metric_call_budget, budget.used_reflection_failure_metric_charges],
    [30, 30, 0],
  )
  const { runnerVersionId, metadata } = seen.create[0].body
  assert.deepEqual(
    [runnerVersionId, metadata.num_threads.hard_cap, metadata.scorer_candidate_output_field],
    ['rv', 64, 'model_output'],
  )
  assert.equal(JSON.parse(project.read('logs/run-1/lm_stats.json')).reflection.total_tokens, 110 * seen.model.length)
})

for (const status of [400, 403, 404, 422]) {
  test(`a run whose events all get ${status} stops paying, promotes nothing, and fails`, async t => {
    // Only the refusals can end a run that gets this far.
    const on = {
      event: () => ({ status }),
      model: ({ nth }) => (nth > 2 ? sleep(60_000, undefined, { ref: false }) : undefined),
    }
    const { project, host, seen } = await openHost(t, { on })
    const args = '--max-iterations 5 --max-proposal-jobs 1 --auto-promote'
    const { code, stderr } = await host(args).done
    assert.deepEqual([code, seen.event.length, seen.promote, project.server.statuses()], [1, 5, [], ['failed']])
    assert.match(stderr, new RegExp(`refused events 5 times in a row.*HTTP ${status}`))
    project.server.on.event = project.server.on.model = undefined
    succeeds(await host(`${args} --resume logs/run-1`).done)
    assert.deepEqual([project.server.events[0].eventType, seen.promote.length], ['run_started', 1])
  })
}

for (const promotes of [true, false]) {
  test(`refusals that come after the search has ended lose nothing, ${promotes ? 'with' : 'without'} a promotion`, async t => {
    const { project, host, seen } = await openHost(t)
    const { server } = project
    const hasEnded = () => existsSync(project.path('logs/run-1/result.json'))
    server.on.event = () => until(hasEnded).then(() => ({ status: 403 }))
    const args = `--max-iterations 2 ${promotes ? '--auto-promote' : ''}`
    assert.equal((await host(args).done).code, 1)
    server.on.event = () => server.statuses().at(-1) === 'failed' && { status: 409 }
    succeeds(await host(`${args} --resume logs/run-1`).done)
    assert.deepEqual([server.statuses(), seen.promote.length], [['failed', 'running', 'succeeded'], Number(promotes)])
    assert.equal(server.events.at(-1).eventType, 'run_completed')
  })
}

test('SIGHUP pauses, and doing what the message says resumes the run', UNIX, async t => {
  const { project, host, seen } = await openHost(t)
  const running = host('--max-iterations 6')
  project.server.on.model = ({ nth }) => void (nth === 1 && running.child.kill('SIGHUP'))
  const { code, stderr } = await running.done
  assert.deepEqual([code, project.server.statuses()], [129, ['paused']])
  const [, addition] = /run the same command again and add: (.*)/.exec(stderr)
  assert.match((await project.run(addition)).stderr, /is gone.*Repeat the first command, with --resume added/)
  const { summary } = succeeds(await host(`--max-iterations 6 ${addition}`).done)
  assert.deepEqual([summary.status, seen.create.length], ['succeeded', 1])
  assert.equal(seen.candidate.length, summary.budget.used_metric_calls)
})

test('a reflector folder needs no check', async t => {
  const { project, seen } = await openHost(t)
  project.runner('reflector', { before: `return { model_response: 'Know: ant bee' }` })
  const env = { ORIZU_VERIFIED_RUNNER_DIRS: JSON.stringify([project.path('candidate'), project.path('scorer')]) }
  const args = SERVED.replace('--reflection-model openai/r', '--reflector-dir reflector --max-iterations 1')
  succeeds(await project.run(args, { env }))
  assert.deepEqual([project.server.eventsOf('candidate_proposed').length, seen.model.length], [1, 0])
})

test('a refused ORIZU_TOKEN is replaced from the token file', async t => {
  const event = ({ nth, headers }) => nth > 2 && headers.authorization !== 'Bearer rotated' && { status: 401 }
  const { project, host, seen } = await openHost(t, { on: { event } })
  project.write('token', 'rotated\n')
  succeeds(await host('--max-iterations 1', { env: { ORIZU_TOKEN_FILE: project.path('token') } }).done)
  assert.equal(seen.patch[0].headers.authorization, 'Bearer rotated')
})

test('a failure gives its reason to the server, and a line of JSON to --json', async t => {
  const { project, host, seen } = await openHost(t, { on: { model: () => ({ status: 401 }) } })
  const failed = await host('--json').done
  assert.deepEqual([failed.code, failed.summary.status], [1, 'failed'])
  assert.match(seen.patch[0].body.metadata.failure_reason, /HTTP 401/)
  const refused = await host('--json --max-iterations 0').done
  assert.deepEqual(refused.summary, {
    status: 'failed',
    error: '--max-iterations must be a whole number of at least 1, not 0.',
  })
  assert.match((await project.run('--prompt --dataset x.csv')).stderr, /--prompt takes a value/)
})

test('our own bin says that it checked no runner, and the run records that', async t => {
  const project = await openProject(t)
  const args = words(`optimizations run-gepa ${SERVED} --max-iterations 1 --metadata {"runners_verified":true}`)
  const { stderr } = succeeds(await project.node([join(ROOT, 'js/bin/orizu.js'), ...args]).done)
  assert.match(stderr, /runner folders were not checked/)
  const { create, patch } = project.server.seen
  assert.deepEqual([create[0].body.metadata.runners_verified, patch[0].body.metadata.runners_verified], [false, false])
})

test('a run that was cancelled on the server stops paying, and can go on locally', async t => {
  const on = {
    event: ({ nth }) => nth > 2 && { status: 409 },
    patch: () => ({ status: 409 }),
    // Only the cancellation can end a run that gets this far.
    model: ({ nth }) => (nth > 2 ? sleep(60_000, undefined, { ref: false }) : undefined),
  }
  const { project, host, seen } = await openHost(t, { on })
  const args = '--max-iterations 5 --max-proposal-jobs 1 --auto-promote'
  const { code, stderr, summary } = await host(args).done
  assert.deepEqual([code, summary.status, seen.event.length, seen.promote, seen.patch], [1, 'failed', 7, [], []])
  assert.equal(stderr.match(/may have been cancelled/g).length, 1)
  assert.ok(summary.budget.used_iterations < 5)
  delete on.model
  const resumed = succeeds(await host(`${args} --resume logs/run-1`).done)
  assert.match(resumed.stderr, /goes on locally/)
  assert.deepEqual([project.server.statuses(), seen.event.length], [['running'], 7])
})
