import assert from 'node:assert/strict'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { temporaryFolder } from './support/project.mjs'
import { SEED, answer, functions, meanScore, rows } from './support/task.mjs'

const numbered =
  (n = 0) =>
  () =>
    `child ${++n}`
const run = more => optimize(functions({ runnerRetries: 0, ...more }).options)
const passOn = ({ output }) => output
const number = row => Number(row.id.split('-')[1])

for (const search of ['gepa', 'racing']) {
  test(`${search}: an outage leaves no mark on a score`, async () => {
    for (const first of [1, 9, 30]) {
      let calls = 0
      const runner = ({ candidate, row }) =>
        ++calls >= first && calls < first + 5 ? Promise.reject(new Error('503')) : answer(candidate, row)
      const { candidates, errors } = await run({ search, runner, maxIterations: 3, numThreads: 8, maxProposalJobs: 1 })
      assert.equal(errors.rows, 0)
      for (const { candidate, score } of candidates) assert.equal(score, meanScore(candidate, rows('val', 12)))
    }
  })

  test(`${search}: a child that fixes a crash wins, and one that times out loses`, async () => {
    const common = { search, scorer: passOn, maxIterations: 4 }
    const crashing = ({ candidate, row }) => JSON.parse(candidate === SEED && number(row) % 2 ? 'Sure! 0.9' : '0.9')
    const fixed = await run({ ...common, runner: crashing, reflector: numbered() })
    assert.deepEqual([fixed.seedScore.toFixed(6), fixed.bestScore.toFixed(6)], ['0.450000', '0.900000'])

    const slow = ({ candidate, row }) => (candidate === SEED ? 0.6 : number(row) % 2 ? new Promise(() => {}) : 0.7)
    const timedOut = await run({
      ...common,
      runner: slow,
      reflector: numbered(),
      maxIterations: 1,
      runnerTimeoutSeconds: 0.3,
    })
    assert.deepEqual([timedOut.bestCandidateId, timedOut.errors.failedRows > 0], ['seed', true])
  })
}

test('a row that hangs for every candidate is set aside, with a warning', async () => {
  let hangs = 0
  const runner = ({ candidate, row }) => (row.id === 'val-7' ? new Promise(() => hangs++) : answer(candidate, row))
  const result = await run({
    runner,
    runnerRetries: 1,
    runnerTimeoutSeconds: 0.3,
    maxIterations: 8,
    maxProposalJobs: 1,
  })
  assert.ok(result.candidates.length > 5 && hangs <= 5, `${hangs}`)
  assert.match(result.warnings.join(), /row val-7 has failed for every candidate so far, so it is set aside/)
})

test("a row that fails for both prompts is missing from the verdict, and one prompt's own failure counts", async () => {
  const runner = ({ candidate, row }) => {
    if (row.id === 'test-0' || (row.id === 'test-1' && candidate === SEED)) throw new Error('no answer')
    return row.id.startsWith('test') || candidate !== SEED ? 0.5 : 0.25
  }
  const { test: tested } = await run({
    runner,
    scorer: passOn,
    reflector: numbered(),
    testset: rows('test', 11),
    maxIterations: 1,
  })
  assert.deepEqual([tested.rows, tested.missingRows, tested.gain, tested.verdict], [11, 1, 0.5 / 11, 'unclear'])
})

test('a judge that is down never makes the runner answer twice', async t => {
  const answered = []
  const runner = ({ candidate, row }) => (answered.push(`${candidate} ${row.id}`), answer(candidate, row))
  const { scorer, reflector } = functions().options
  let scored = 0
  const failing = call => (++scored < 6 ? scorer(call) : Promise.reject(new Error('the judge is down')))
  const error = await run({ runner, scorer: failing, logDir: temporaryFolder(t), maxIterations: 2 }).catch(
    error => error,
  )
  assert.equal(error.result.stopReason, 'runner_outage')
  const result = await optimize({ resume: error.result.logDir, runner, scorer, reflector })
  assert.deepEqual([answered.length, new Set(answered).size], [result.budget.usedMetricCalls, answered.length])
})
