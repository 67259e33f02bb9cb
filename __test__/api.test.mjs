import assert from 'node:assert/strict'
import { readFileSync, readdirSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import * as api from 'orizu-gepa'
import { ROOT, openProject, readLines, succeeds, temporaryFolder, until } from './support/project.mjs'
import { SEED, answer, functions, improve, judge, meanScore, rows } from './support/task.mjs'

const { optimize } = api
const run = more => optimize(functions(more).options)

test('import and require give the same exports', () => {
  const required = createRequire(import.meta.url)('orizu-gepa')
  assert.deepEqual(Object.keys(required), [
    'GepaError',
    'align',
    'defineConfig',
    'evaluate',
    'optimize',
    'renderReport',
    'resolveNumThreads',
    'runGepa',
  ])
  for (const name of Object.keys(required)) assert.equal(api[name], required[name])
})

test('a spent budget is a normal finish, and the result adds up', async () => {
  const { options, calls } = functions({ maxMetricCalls: 100 })
  const result = await optimize(options)
  assert.deepEqual([result.status, result.stopReason, result.logDir], ['succeeded', 'budget_exhausted', null])
  assert.equal(result.seedScore, meanScore(SEED, rows('val', 12)))
  assert.ok(result.bestScore > result.seedScore)
  assert.equal(result.bestScore, Math.max(...result.candidates.map(({ score }) => score)))
  assert.equal(result.bestCandidate, result.candidates.find(({ id }) => id === result.bestCandidateId).candidate)
  assert.deepEqual([result.budget.usedMetricCalls, result.usage.reflection.calls], [calls.runner, calls.reflector])
  assert.ok(calls.runner < 100 + 18)
})

test('it prints nothing, writes nothing, and lets Node exit', async t => {
  const project = await openProject(t)
  project.write(
    'main.mjs',
    `import { optimize } from '${new URL('../js/index.js', import.meta.url)}'
    import { functions } from '${new URL('support/task.mjs', import.meta.url)}'
    await optimize(functions({ onEvent() {} }).options)`,
  )
  const before = readdirSync(project.dir)
  const { stdout, stderr } = succeeds(await project.node(['main.mjs']).done)
  assert.deepEqual([stdout, stderr, readdirSync(project.dir)], ['', '', before])
})

test('rows and proposals overlap, within their limits', async () => {
  const [now, peak] = [
    { rows: 0, reflections: 0 },
    { rows: 0, reflections: 0 },
  ]
  const limits = { rows: 4, reflections: 3 }
  const occupy = async (kind, value) => {
    peak[kind] = Math.max(peak[kind], ++now[kind])
    await until(() => peak[kind] >= limits[kind])
    await sleep(1)
    now[kind]--
    return value
  }
  await run({
    runner: ({ candidate, row }) => occupy('rows', answer(candidate, row)),
    reflector: ({ prompt }) => occupy('reflections', improve(prompt)),
    maxIterations: 6,
    maxProposalJobs: 3,
    proposalTargetMode: 'fixed',
  })
  assert.deepEqual(peak, limits)
})

test('runs at the same time keep apart, and fixed mode ignores timing and slots', async () => {
  const runner = async ({ candidate, row }) => (await sleep(Math.random() * 3), answer(candidate, row))
  const results = await Promise.all(
    [1, 2, 5, 16].map(numThreads => run({ runner, numThreads, maxMetricCalls: 150, proposalTargetMode: 'fixed' })),
  )
  for (const { candidates, budget } of results)
    assert.deepEqual([candidates, budget], [results[0].candidates, results[0].budget])
  assert.equal(new Set(results.map(({ runId }) => runId)).size, 4)
})

test("functions get the caller's own rows, and a row without an id goes by its position", async () => {
  const trainset = rows('train', 3).map(({ topic }) => ({ topic, when: new Date(0) }))
  let examples
  await run({ trainset, maxIterations: 1, reflector: call => ((examples = call.examples), 'Know: bee') })
  assert.deepEqual(examples.map(({ row_id: id }) => id).sort(), ['0', '1', '2'])
  assert.ok(examples.every(({ input, row_id: id }) => input === trainset[id]))
})

test('a score may be a number, a boolean or an object, in either direction and on any scale', async () => {
  const right = ({ output, row }) => output === row.topic
  const ways = [
    [{ scorer: right }, 1 / 12],
    [{ scorer: call => (right(call) ? 10 : 1), scoreRange: [1, 10] }, 1 / 12],
    [{ scorer: call => ({ score: Number(!right(call)) }), lowerIsBetter: true }, 11 / 12],
  ]
  for (const [options, seedScore] of ways) {
    const result = await run({
      ...options,
      reflector: () => 'ant bee cat dog eel fox gnu hen owl pig ram yak',
      budget: 'light',
    })
    assert.deepEqual(
      [result.seedScore, result.bestScore, result.stopReason],
      [seedScore, options.lowerIsBetter ? 0 : 1, 'perfect_score'],
    )
  }
})

test('bad options are refused by their API names, before any call', async () => {
  const cases = [
    [{ maxMetricCals: 5 }, 'INVALID_OPTION', /no option `maxMetricCals`/],
    [{ maxIterations: 0 }, 'INVALID_OPTION', /`maxIterations` must be a whole number of at least 1, not 0/],
    [{ maxIterations: NaN }, 'INVALID_OPTION', /maxIterations/],
    [{ maxIterations: '3' }, 'INVALID_OPTION', /`maxIterations` must be a whole number.*not "3"/],
    [{ proposalTargetEwmaAlpha: 0 }, 'INVALID_OPTION', /above 0/],
    [{ runner: { folder: 'x' } }, 'INVALID_OPTION', /`runner` must be/],
    [{ seedCandidate: { a: 1 } }, 'INVALID_OPTION', /`seedCandidate`/],
    [{ search: 'racing', acceptance: 'strict' }, 'INVALID_OPTION', /`search` racing and `acceptance`/],
    [{ valset: [] }, 'INVALID_DATA', /validation split \(`valset`\) has no rows/],
    [{ valset: [{ id: 1 }, { id: '1' }] }, 'INVALID_DATA', /the id "1"/],
    [{ valset: [{ n: 1n }] }, 'INVALID_DATA', /valset\[0\]/],
    [{ runner: { dir: 'nowhere' } }, 'INVALID_RUNNER', /manifest\.json/],
  ]
  for (const [more, code, message] of cases) {
    const { options, calls } = functions(more)
    await assert.rejects(optimize(options), { code, message })
    assert.equal(calls.runner, 0)
  }
})

test('a function that keeps throwing fails the run, with the cause and the best so far', async () => {
  const thrown = new RangeError('the model is gone')
  const error = await run({
    runner() {
      throw thrown
    },
    runnerRetries: 0,
  }).catch(error => error)
  assert.deepEqual([error.code, error.result.status, error.result.bestCandidate], ['DEGENERATE_SEED', 'failed', SEED])
  assert.equal(error.cause, thrown)
})

test('a call that times out has its signal aborted, and is tried again', async () => {
  let hung
  const runner = ({ candidate, row, signal }) =>
    row.id === 'val-3' && !hung ? new Promise(() => (hung = signal)) : answer(candidate, row)
  const result = await run({ runner, runnerTimeoutSeconds: 1 })
  assert.deepEqual([hung.aborted, result.errors.rows], [true, 0])
})

test("an abort pauses the run, and leaves the caller's own listener alone", async () => {
  const controller = new AbortController()
  let heard = false
  // oxlint-disable-next-line unicorn/prefer-add-event-listener
  controller.signal.onabort = () => (heard = true)
  const result = await run({
    maxIterations: 50,
    signal: controller.signal,
    reflector: ({ prompt }) => (controller.abort(), improve(prompt)),
  })
  assert.deepEqual([result.status, result.stopReason, heard], ['paused', 'interrupted', true])

  const { options, calls } = functions({ signal: AbortSignal.abort() })
  const early = await optimize(options)
  assert.deepEqual([early.status, early.bestScore, early.bestCandidate, calls.runner], ['paused', null, SEED, 0])
})

test('onEvent gets what the log gets, and cannot break the run', async t => {
  const heard = []
  const onEvent = event => {
    heard.push(event)
    throw new Error('oops')
  }
  const { logDir, warnings } = await run({ logDir: temporaryFolder(t), onEvent })
  const logged = readLines(join(logDir, 'events.jsonl')).map(line => [line.event_type, line.payload])
  assert.deepEqual(
    heard.slice(1).map(({ type, payload }) => [type, payload]),
    logged,
  )
  assert.match(heard[0].payload.message, /no limit was named.*`budget`/)
  assert.match(warnings.at(-1), /`onEvent` threw: oops/)
})

test("the controller's decisions are logged, and obey its options", async t => {
  const target = async more => {
    const { logDir, pipeline } = await run({
      logDir: temporaryFolder(t),
      maxIterations: 4,
      proposalTargetMode: 'fixed',
      search: 'gepa',
      ...more,
    })
    const decisions = readLines(join(logDir, 'controller.jsonl'))
    assert.ok(decisions.at(-1).proposal_seconds > 0 && decisions.at(-1).slot_use > 0)
    assert.equal(decisions.at(-1).target, pipeline.target)
    return pipeline.target
  }
  assert.equal(await target({ maxEvaluationJobs: 3, proposalBufferMax: 4, maxDbWorkers: 1 }), 7)
  assert.equal(
    await target({ maxEvaluationJobs: 3, proposalBufferMax: 4, proposalTargetHardCap: 5, maxDbWorkers: 9 }),
    5,
  )
  assert.equal(await target({ maxEvaluationJobs: 3, enableControlledOversubscription: false }), 3)
})

test('the other limits end a run and say so', async () => {
  const hangs = () => new Promise(() => {})
  assert.equal((await run({ targetScore: 0.35 })).stopReason, 'target_score')
  assert.equal((await run({ patience: 2, reflector: () => `${SEED} ${Math.random()}` })).stopReason, 'patience')
  assert.equal((await run({ maxDuration: 0.1, runner: hangs })).stopReason, 'max_duration')
  assert.equal((await run({ maxCandidateProposals: 2 })).usage.reflection.calls, 2)
  assert.equal((await run({ budget: 'heavy', reflector: () => SEED })).stopReason, 'no_progress')
})

test('a test split is scored outside the budget, with a paired interval', async () => {
  const { options, calls } = functions({ testset: rows('test', 48), maxMetricCalls: 150, maxProposalJobs: 1 })
  const { test: tested, budget, bestCandidate } = await optimize(options)
  assert.equal(calls.runner, budget.usedMetricCalls + 2 * 48)
  assert.deepEqual(
    [tested.seedScore, tested.bestScore, tested.verdict],
    [meanScore(SEED, options.testset), meanScore(bestCandidate, options.testset), 'better'],
  )
  assert.ok(tested.interval[0] > 0 && tested.interval[0] < tested.gain && tested.gain < tested.interval[1])
})

const twoParts = more => ({
  seedCandidate: { first_half: 'Know: ant', second: 'Know: gnu' },
  runner: ({ candidate, row }) => answer(row.topic < 'g' ? candidate.first_half : candidate.second, row),
  scorer: ({ output, row }) => judge(output, row),
  reflector({ candidate, component, examples }) {
    const mine = examples.filter(({ score, input }) => score < 1 && input.topic < 'g' === (component === 'first_half'))
    return `${candidate[component]} ${mine[0]?.input.topic ?? 'more'}`
  },
  maxIterations: 14,
  proposalTargetMode: 'fixed',
  search: 'gepa',
  ...more,
})

test('components are edited in turn, and merged unless that is turned off', async t => {
  const { logDir, bestCandidate, candidates } = await run(twoParts({ logDir: temporaryFolder(t) }))
  assert.deepEqual(JSON.parse(readFileSync(join(logDir, 'best.json'), 'utf8')), bestCandidate)
  assert.ok(bestCandidate.first_half !== 'Know: ant' && bestCandidate.second !== 'Know: gnu')
  const merged = candidates.find(({ parentIds }) => parentIds.length === 2)
  const parents = merged.parentIds.map(id => candidates.find(other => other.id === id).candidate)
  for (const [name, text] of Object.entries(merged.candidate)) assert.ok(parents.some(parent => parent[name] === text))
  const types = readLines(join(logDir, 'events.jsonl')).map(line => line.event_type)
  assert.ok(types.includes('merge_started') && types.includes('merge_completed'))
  assert.ok((await api.renderReport(logDir, { markdown: true })).includes(merged.parentIds.join(', ')))
  assert.ok((await run(twoParts({ merge: false }))).candidates.every(({ parentIds }) => parentIds.length < 2))
})

test('`all` reflects once for each component, and presets count components', async () => {
  assert.equal((await run(twoParts({ componentSelector: 'all', maxIterations: 1 }))).usage.reflection.calls, 2)
  const { maxMetricCalls } = await run(twoParts({ budget: 'light', dryRun: true }))
  assert.equal(maxMetricCalls, 30 + 35 * 20 + 12 * 6)
})

test('top_k_pareto draws parents from the five best means only', async t => {
  const { logDir } = await run({
    logDir: temporaryFolder(t),
    candidateSelectionStrategy: 'top_k_pareto',
    maxIterations: 16,
    maxProposalJobs: 1,
    acceptance: 'or-equal',
  })
  let means = []
  for (const { event_type: type, payload } of readLines(join(logDir, 'events.jsonl'))) {
    if (type === 'pareto_front_updated') means = Object.values(payload.candidate_scores)
    if (type === 'parent_candidate_selected')
      assert.ok(means.filter(mean => mean > payload.selected_validation_score).length < 5)
  }
  assert.ok(means.length > 6)
})

test('every flag that is not only for the command line is a typed option', async t => {
  const project = await openProject(t)
  const helps = ['run', 'scheduler', 'orizu', 'compat'].map(topic => project.command(`help ${topic}`).done)
  const stdout = (await Promise.all(helps)).map(help => help.stdout).join('')
  const renamed =
    /^(no-.*|prompt|train|val|test|price|describe|image-field|quiet|help|dry-run|config|task|local|json|python|redis|.*-(runner-)?dir|(task|reflection)-model|controlled-.*)$/
  const types = readFileSync(join(ROOT, 'types/options.d.ts'), 'utf8')
  const flags = [...stdout.matchAll(/^ {6}--([a-z-]+)/gm)].map(([, flag]) => flag).filter(flag => !renamed.test(flag))
  assert.ok(flags.length > 60)
  for (const flag of flags)
    assert.ok(types.includes(` ${flag.replace(/-(.)/g, (_, letter) => letter.toUpperCase())}?:`), flag)
})
