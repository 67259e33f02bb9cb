// Needs redis-server on PATH.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readdirSync } from 'node:fs'
import { createServer } from 'node:net'
import { test } from 'node:test'
import { Redis } from 'ioredis'
import { optimize } from 'orizu-gepa'
import { createEvaluator } from 'orizu-gepa/bullmq'
import { LOCAL, openProject, start, succeeds, until } from '../support/project.mjs'
import { functions } from '../support/task.mjs'

const PASSWORD = 'pw/4-redis'
const RUN = `${LOCAL} --max-iterations 8 --proposal-target-mode fixed --num-threads 6`

async function cluster(t) {
  const project = await openProject(t)
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address()
  await once(probe.close(), 'close')
  const url = `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`
  let redis
  /** It comes back empty, which is the worst that a restart can do. */
  async function restart() {
    redis?.child.kill('SIGKILL')
    await redis?.done
    redis = start(
      'redis-server',
      ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--requirepass', PASSWORD],
      { cwd: project.dir },
    )
    await until(() => redis.output.stdout.includes('Ready'))
  }
  await restart()
  t.after(() => redis.child.kill('SIGKILL'))
  async function worker(more = '', candidate = 'candidate') {
    const running = project.command(
      `worker --redis ${url} --candidate-runner-dir ${candidate} --scorer-runner-dir scorer --num-threads 2 ${more}`,
    )
    await until(() => running.output.stderr.includes('Serving'))
    return running
  }
  /** Every key that is a job, and the text of the event stream. */
  async function stored() {
    const client = new Redis(url)
    const keys = await client.keys('*')
    const events = await client.xrange(
      keys.find(key => key.endsWith(':events')),
      '-',
      '+',
    )
    const jobs = await Promise.all(keys.filter(key => /:\w{16}-\w{24}$/.test(key)).map(key => client.hget(key, 'data')))
    client.disconnect()
    return { jobs, events: JSON.stringify(events) }
  }
  const outcome = ({ summary }) => [
    JSON.stringify({ ...summary, optimization_run_id: 0, local_log_dir: 0, pipeline: 0, warnings: 0 }),
    project
      .lines(summary.local_log_dir, 'evaluations.jsonl')
      .map(row => [row.candidate_id, row.row_id, row.score, row.cached]),
  ]
  const sameAsLocal = async result =>
    assert.deepEqual(outcome(succeeds(result)), outcome(succeeds(await project.run(RUN))))
  return { project, url, restart, worker, stored, sameAsLocal }
}

test('three workers, with one killed mid-run, give the result of a local run and leave no data', async t => {
  const { project, url, worker, stored, sameAsLocal } = await cluster(t)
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
  const { project, url, restart, worker, sameAsLocal } = await cluster(t)
  await worker()
  project.server.on.candidate = async ({ nth }) => void (nth === 20 && (await restart()))
  const result = await project.run(`${RUN} --redis ${url}`)
  assert.match(result.stderr, /lost the connection to Redis/)
  await sameAsLocal(result)
})

test('a resumed coordinator reuses the rows that were finished while it was gone', async t => {
  const { project, url, worker, stored, sameAsLocal } = await cluster(t)
  await worker()
  const first = project.start(`${RUN} --redis ${url}`)
  project.server.on.candidate = ({ nth }) => void (nth === 1 && first.child.kill('SIGKILL'))
  const log = /local log: (.*)/.exec((await first.done).stdout)[1]
  await until(async () => (await stored()).jobs.every(job => job.includes('outcome')))
  assert.match((await project.run(`--resume ${log}`)).stderr, /NOAUTH.*REDIS_PASSWORD/)
  const resumed = await project.run(`--resume ${log}`, { env: { REDIS_PASSWORD: PASSWORD } })
  assert.deepEqual(
    [project.server.seen.candidate.length, (await stored()).jobs],
    [resumed.summary.budget.used_metric_calls, []],
  )
  await sameAsLocal(resumed)
})

test('a worker with other folders does not serve the run, and the run says so', async t => {
  const { project, url, worker, stored } = await cluster(t)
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
  const { project, url, worker } = await cluster(t)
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
  const { project, url, worker } = await cluster(t)
  await worker()
  const folders = { runner: { dir: project.path('candidate') }, scorer: { dir: project.path('scorer') } }
  const run = (redis, more = folders) => optimize(functions({ ...more, evaluator: createEvaluator({ redis }) }).options)
  const { bestScore, seedScore } = await run(url)
  assert.ok(bestScore > seedScore)
  const error = await run(url.replace('pw', 'wrong')).catch(error => error)
  assert.deepEqual(
    [error.code, /WRONGPASS/.test(error.message), /4-redis/.test(error.message + error.cause)],
    ['QUEUE', true, false],
  )
  await assert.rejects(run(url, {}), /need `runner.dir` and `scorer.dir`/)
})
