// Whatever goes wrong with Redis, the user is told.
import assert from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { test } from 'node:test'
import { LOCAL, succeeds, until } from '../support/project.mjs'
import { RUN, openQueue } from '../support/redis.mjs'

test('an ACL that denies the keys is refused by the run and by the worker, before anything is spent', async t => {
  const { project, url, redis, startWorker } = await openQueue(t, 'restricted')
  await redis.call('acl setuser rows resetkeys ~other:*')
  for (const { code, stderr } of [await project.run(`${RUN} --redis ${url}`), await startWorker().done]) {
    assert.equal(code, 1)
    assert.match(stderr, /NOPERM.*needs the keys ~bull:orizu-gepa-\*/)
  }
  assert.equal(project.server.seen.candidate.length, 0)
})

test('a permission that is taken away mid-run ends the run and the worker, and a resume goes on', async t => {
  const { project, url, redis, worker } = await openQueue(t, 'restricted')
  const first = await worker()
  project.server.on.candidate = async ({ nth }) => void (nth === 10 && (await redis.call('acl setuser rows -@write')))
  const stopped = await project.run(`${RUN} --redis ${url}`)
  for (const { code, stderr } of [stopped, await first.done]) {
    assert.equal(code, 1)
    assert.match(stderr, /error: cannot use Redis.*ACL user needs/)
  }
  await redis.call('acl setuser rows +@all')
  await worker()
  succeeds(await project.run(`--resume ${stopped.summary.local_log_dir} --redis ${url}`))
})

test('a worker on another database does not count as serving', async t => {
  const { project, url, worker } = await openQueue(t)
  await worker(`--redis ${url}/1`)
  const running = project.start(`${RUN} --redis ${url}`)
  await until(() => /no worker is serving.*same Redis database/.test(running.output.stderr))
})

test('a Redis that is out of memory for a while costs no row, and both ends say why they wait', async t => {
  const { project, url, redis, worker, sameAsLocal } = await openQueue(t)
  const serving = await worker()
  let recovered
  project.server.on.candidate = async ({ nth }) => {
    if (nth !== 10) return
    await redis.call('config set maxmemory 1')
    recovered = sleep(7000).then(() => redis.call('config set maxmemory 0'))
  }
  const result = await project.run(`${RUN} --redis ${url}`)
  await recovered
  for (const said of [serving.output.stderr, result.stderr]) assert.match(said, /rows wait until it takes them: OOM/)
  assert.doesNotMatch(result.stderr, /no worker/)
  assert.equal(project.server.seen.candidate.length, result.summary.budget.used_metric_calls)
  await sameAsLocal(result)
})

test('a Redis that stops answering is named, mid-run and at the start', async t => {
  const { project, url, redis, worker } = await openQueue(t)
  await worker()
  let paused
  project.server.on.candidate = async ({ nth }) =>
    void (nth === 10 && (paused = await redis.call('client pause 20000')))
  const running = project.start(`${RUN} --redis ${url}`)
  await until(() => paused)
  const late = await project.run(`${RUN} --redis ${url}`)
  assert.deepEqual([late.code, /it gave no answer/.test(late.stderr)], [1, true])
  assert.match(succeeds(await running.done).stderr, /is not answering/)
})

test('a dollar limit holds across workers, with uneven costs and paid failures', async t => {
  const { project, url, worker } = await openQueue(t)
  project.runner('candidate', {
    before: `const cost_usd = input.row.topic === 'cat' ? 0.005 : 0.001
      fs.appendFileSync(${JSON.stringify(project.path('bill.txt'))}, cost_usd + '\\n')
      if (input.row.topic === 'dog') return { error: 'Connection error.', cost_usd }
      return { model_response: JSON.stringify(input.prompt).includes(input.row.topic) ? input.row.topic : 'unsure', cost_usd }`,
  })
  await Promise.all([worker(), worker()])
  const { summary } = await project.run(`${LOCAL} --redis ${url} --price reflection=0,0 --max-cost-usd 0.1`)
  const calls = project.read('bill.txt').trim().split('\n')
  const bill = calls.reduce((total, usd) => total + Number(usd), 0)
  assert.equal(summary.stop_reason, 'max_cost')
  assert.ok(bill > 0.05 && bill <= 0.11, `${bill}`)
  assert.equal(summary.usage.cost_usd.toFixed(6), bill.toFixed(6))
})
