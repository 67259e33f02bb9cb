// Each test runs on one Redis, on a Redis Cluster of three nodes, and as a user with a restricted ACL.
import assert from 'node:assert/strict'
import { readdirSync } from 'node:fs'
import { describe, test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { createEvaluator } from 'orizu-gepa/bullmq'
import { succeeds, until } from '../support/project.mjs'
import { PASSWORD, RUN, openQueue } from '../support/redis.mjs'
import { functions } from '../support/task.mjs'

for (const kind of ['single', 'cluster', 'restricted']) describe(kind, () => queueTests(kind))

function queueTests(kind) {
  test('three workers, with one killed mid-run, give the result of a local run and leave no data', async t => {
    const { project, url, worker, stored, sameAsLocal } = await openQueue(t, kind)
    project.runner('candidate', {
      before: `if (process.env.DOOMED) { process.kill(process.ppid, 'SIGKILL'); await new Promise(() => {}) }`,
    })
    await Promise.all([worker(), worker()])
    const running = project.start(`${RUN} --redis ${url}`)
    let doomed
    project.server.on.model = async () => {
      const args = `worker --redis ${url} --candidate-runner-dir candidate --scorer-runner-dir scorer --runner-env DOOMED`
      doomed ??= project.command(args, { env: { DOOMED: '1' } })
      await until(() => doomed.output.stderr.includes('Serving'))
    }
    const result = await running.done
    assert.equal(doomed.child.signalCode, 'SIGKILL')
    const { jobs, events } = await stored()
    assert.deepEqual([jobs, /unsure|message/.test(events)], [[], false])
    const files = readdirSync(project.path(result.summary.local_log_dir)).map(name =>
      project.read(result.summary.local_log_dir, name),
    )
    assert.doesNotMatch([result.stdout, result.stderr, doomed.output.stderr, ...files].join(), /4-redis/)
    await sameAsLocal(result)
  })

  test('a Redis restart loses no row and counts none twice', async t => {
    const { project, url, restart, worker, sameAsLocal } = await openQueue(t, kind)
    await worker()
    project.server.on.candidate = async ({ nth }) => void (nth === 20 && (await restart()))
    const result = await project.run(`${RUN} --redis ${url}`)
    // A cluster's client can find its nodes again before any command has had to wait.
    if (kind !== 'cluster') assert.match(result.stderr, /lost the connection to Redis/)
    await sameAsLocal(result)
  })

  test('a resumed coordinator reuses the rows that were finished while it was gone', async t => {
    const { project, url, worker, stored, sameAsLocal } = await openQueue(t, kind)
    await worker()
    const first = project.start(`${RUN} --redis ${url}`)
    project.server.on.candidate = ({ nth }) => void (nth === 1 && first.child.kill('SIGKILL'))
    const log = /local log: (.*)/.exec((await first.done).stdout)[1]
    await until(async () => (await stored()).jobs.every(job => job.includes('outcome')))
    assert.match((await project.run(`--resume ${log}`)).stderr, /(NOAUTH|WRONGPASS).*REDIS_PASSWORD/)
    const resumed = await project.run(`--resume ${log}`, { env: { REDIS_PASSWORD: PASSWORD } })
    assert.deepEqual(
      [project.server.seen.candidate.length, (await stored()).jobs],
      [resumed.summary.budget.used_metric_calls, []],
    )
    await sameAsLocal(resumed)
  })

  test('a worker with other folders does not serve the run, and the run says so', async t => {
    const { project, url, worker, stored } = await openQueue(t, kind)
    project.runner('other', { before: '// another version' })
    await worker('', 'other')
    const running = project.start(`${RUN} --redis ${url}`)
    await until(() => running.output.stderr.includes('no worker is serving this run'))
    const { jobs } = await stored()
    assert.deepEqual([jobs.length, /run\.cjs|provider-key/.test(jobs.join())], [6, false])
    const right = await worker('--max-rows-per-minute 4')
    await until(() => project.server.seen.scorer.length === 4)
    running.child.kill('SIGINT')
    assert.deepEqual(
      [(await running.done).code, project.server.seen.candidate.length, (await stored()).jobs],
      [130, 4, []],
    )
    right.child.kill('SIGTERM')
    succeeds(await right.done)
  })

  test('a worker that is asked to stop finishes its rows first', async t => {
    const { project, url, worker } = await openQueue(t, kind)
    const first = await worker()
    project.server.on.candidate = async ({ nth }) => {
      if (nth !== 1) return
      first.child.kill('SIGTERM')
      await until(() => first.output.stderr.includes('Finishing'))
    }
    const running = project.start(`${RUN} --redis ${url}`)
    succeeds(await first.done)
    await worker()
    const { summary } = succeeds(await running.done)
    assert.equal(project.server.seen.candidate.length, summary.budget.used_metric_calls)
  })

  test('the API takes an evaluator, and a wrong password is refused unquoted', async t => {
    const { project, url, worker } = await openQueue(t, kind)
    await worker()
    const folders = { runner: { dir: project.path('candidate') }, scorer: { dir: project.path('scorer') } }
    const run = (redis, more = folders) =>
      optimize(functions({ ...more, evaluator: createEvaluator({ redis }) }).options)
    const { bestScore, seedScore } = await run(url)
    assert.ok(bestScore > seedScore)
    const error = await run(url.replace('pw', 'wrong')).catch(error => error)
    assert.deepEqual(
      [error.code, /WRONGPASS/.test(error.message), /4-redis/.test(error.message + error.cause)],
      ['QUEUE', true, false],
    )
    await assert.rejects(run(url, {}), /need `runner.dir` and `scorer.dir`/)
  })
}
