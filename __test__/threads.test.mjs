import assert from 'node:assert/strict'
import { test } from 'node:test'
import { resolveNumThreads } from 'orizu-gepa'
import { LOCAL, openProject, succeeds, until } from './support/project.mjs'

const GIB = 2 ** 30
const MACHINE = {
  minibatchSize: 3,
  validationCount: 100,
  cpuCount: 16,
  availableMemoryBytes: 32 * GIB,
  totalMemoryBytes: 64 * GIB,
  fdLimit: 1024,
}

test('the plan has every bound', async () => {
  assert.deepEqual(await resolveNumThreads('auto', MACHINE), {
    requested: 'auto',
    resolved: 8,
    rowBound: 100,
    cpuBound: 16,
    memoryBound: 32,
    fdBound: 60,
    hardCap: 8,
    workerMemoryBytes: GIB / 2,
    availableMemoryBytes: 32 * GIB,
    totalMemoryBytes: 64 * GIB,
    memoryReserveBytes: 16 * GIB,
    limitingFactor: 'hard_cap',
  })
})

test('the least bound wins, and the first names the factor', async () => {
  const known = [
    ['auto', { validationCount: 2 }, 3, 'rows'],
    ['auto', { cpuCount: 4 }, 4, 'cpu'],
    ['auto', { cpuCount: 8 }, 8, 'cpu'],
    ['auto', { availableMemoryBytes: 17 * GIB }, 2, 'memory'],
    ['auto', { availableMemoryBytes: GIB / 2, totalMemoryBytes: 2 * GIB }, 1, 'memory'],
    ['auto', { fdLimit: 128 }, 4, 'file_descriptors'],
    ['auto', { hardCap: 12, workerMemoryBytes: 2 * GIB }, 8, 'memory'],
    [' AUTO ', {}, 8, 'hard_cap'],
    [40, {}, 40, 'explicit'],
    ['6', {}, 6, 'explicit'],
  ]
  for (const [requested, more, resolved, factor] of known) {
    const plan = await resolveNumThreads(requested, { ...MACHINE, ...more })
    assert.deepEqual([plan.requested, plan.resolved, plan.limitingFactor], [requested, resolved, factor])
  }
})

test('a bad count or an unknown option is an error', async () => {
  for (const requested of [0, -1, 1.5, 'many'])
    await assert.rejects(resolveNumThreads(requested), { code: 'INVALID_OPTION' })
  await assert.rejects(resolveNumThreads('auto', { cpus: 1 }), /unknown field `cpus`/)
})

test('the environment sets the cap, unless its value is not a positive integer', async t => {
  const project = await openProject(t)
  const env = { ORIZU_GEPA_AUTO_THREADS_MAX: '1', ORIZU_GEPA_WORKER_MEMORY_MB: '-5' }
  const { output, done } = project.start(`${LOCAL} --num-threads auto --max-iterations 1`, { env })
  // The hint has to come while the run goes on, since no row is answered until it has.
  project.server.on.candidate = () => until(() => /try --num-threads adaptive/.test(output.stderr))
  const { summary, stderr } = succeeds(await done)
  const plan = project.lines(summary.local_log_dir, 'events.jsonl')[0].payload.num_threads
  assert.deepEqual([plan.resolved, plan.hard_cap, plan.worker_memory_bytes], [1, 1, GIB / 2])
  assert.equal(stderr.match(/try --num-threads adaptive/g).length, 1)
})
