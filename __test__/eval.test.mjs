import assert from 'node:assert/strict'
import { readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { GepaError, evaluate, optimize } from 'orizu-gepa'
import { LOCAL, jsonLines, openProject, succeeds, temporaryFolder } from './support/project.mjs'
import { SEED, TOPICS, answer, functions, meanScore, rows } from './support/task.mjs'

const GOOD = `Know: ${TOPICS.slice(0, 9).join(' ')}`
const EVAL = 'eval --prompt good.txt --dataset all.jsonl --candidate-runner-dir candidate --scorer-runner-dir scorer'

function scoring(more) {
  const { options, calls } = functions()
  const { runner, scorer } = options
  return { options: { candidate: GOOD, dataset: rows('row', 24), runner, scorer, numThreads: 4, ...more }, calls }
}
const run = more => evaluate(scoring(more).options)

async function evalProject(t, serverOptions) {
  const project = await openProject(t, serverOptions)
  project.write('good.txt', GOOD)
  project.write('all.jsonl', jsonLines(rows('row', 24)))
  return project
}

test('an eval gives the score, its interval, the rows, the labels and the usage', async () => {
  const result = await run({ expectedField: 'topic' })
  assert.equal(result.score, meanScore(GOOD, rows('row', 24)))
  assert.ok(result.interval[0] < result.score && result.score < result.interval[1])
  assert.deepEqual([result.status, result.usage.task.calls, result.comparison], ['succeeded', 24, null])
  const { id, output, feedback, score } = result.rows[11]
  assert.deepEqual([id, output, feedback, score], ['row-11', 'unsure', 'needs yak', 0.2])
  assert.deepEqual(result.labels.accuracy[0], { label: 'pig', rows: 2, accuracy: 1 / 15 })
  assert.deepEqual(result.labels.confusions[0], { expected: 'pig', got: '(no label)', count: 2 })
})

test('a baseline gets the paired verdict, and the rows that would settle an unclear one', async () => {
  const verdict = async (candidate, baseline) => (await run({ candidate, baseline })).comparison
  assert.deepEqual([(await verdict(GOOD, SEED)).verdict, (await verdict(SEED, GOOD)).verdict], ['better', 'worse'])
  const close = await verdict(`${GOOD} pig`, GOOD)
  assert.deepEqual([close.verdict, close.rowsToSettle], ['unclear', 90])
  await assert.rejects(run({ baseline: { a: SEED } }), /same components/)
  await assert.rejects(run({ budget: 'light' }), /`budget` is for an optimization run/)
})

test('repeats and copies of a row count as one row in an interval', async () => {
  const pair = { candidate: `${GOOD} pig`, baseline: GOOD }
  const copies = [1, 2, 3, 4, 5].flatMap(copy => rows('row', 24).map(row => ({ ...row, id: `${row.id}-${copy}` })))
  const results = await Promise.all([run(pair), run({ ...pair, repeats: 5 }), run({ ...pair, dataset: copies })])
  const intervals = results.map(({ comparison }) => comparison.interval.map(end => end.toFixed(9)).join())
  assert.deepEqual([new Set(intervals).size, results[1].usage.task.calls], [1, 240])

  let calls = 0
  const noisy = await run({ repeats: 2, numThreads: 1, scorer: () => ++calls > 24 && calls <= 30 })
  assert.deepEqual([noisy.noise.repeats, noisy.noise.varyingShare, noisy.rows.length], [2, 0.25, 48])
  const { options, calls: made } = functions({ testset: rows('test', 5), repeats: 3, maxIterations: 2, search: 'gepa' })
  const { budget, test: tested } = await optimize(options)
  assert.deepEqual([made.runner - budget.usedMetricCalls, tested.rows, tested.noise.varyingShare], [30, 5, 0])
})

test('an eval that is stopped gives its rows, and its resume pays only for the rest', async t => {
  const { options, calls } = scoring({ logDir: temporaryFolder(t), maxCostUsd: 0.1, failUnder: 0.1 })
  const runner = call => (call.report({ costUsd: 0.01 }), options.runner(call))
  const stopped = await evaluate({ ...options, runner })
  assert.deepEqual([stopped.stopReason, stopped.rows.length, stopped.gate.passed], ['max_cost', calls.runner, false])
  assert.ok(calls.runner >= 9 && calls.runner <= 11)
  const done = await evaluate({ resume: stopped.logDir, runner, scorer: options.scorer, maxCostUsd: 1 })
  assert.deepEqual([done.status, done.rows.length, calls.runner, done.gate.passed], ['succeeded', 24, 24, true])
  await assert.rejects(
    optimize({ resume: stopped.logDir }),
    error => error instanceof GepaError && /an eval/.test(error),
  )
})

test('the command prints the worst rows, writes a report, and exits with 3 at a gate', async t => {
  const project = await evalProject(t)
  const { stderr, summary } = succeeds(await project.command(`${EVAL} --json`).done)
  assert.match(stderr, /row row-9 scored 0\.067[^]*feedback: needs pig[^]*Score: 0\.783[^]*95% confidence interval/)
  assert.equal(summary.rows.length, 24)
  assert.match(project.read(summary.local_log_dir, 'report.html'), /Score: 0\.783[^]*needs pig/)
  const codes = [
    [`${EVAL} --fail-under 0.78`, 0],
    [`${EVAL} --fail-under 0.8`, 3],
    [`${EVAL} --baseline prompt.txt --fail-if not-better`, 0],
    [`${EVAL} --baseline good.txt --fail-if not-better`, 3],
    [`${EVAL} --baseline good.txt --fail-if worse`, 0],
    [`${EVAL} --fail-if worse`, 2],
    [`run ${LOCAL} --max-iterations 1 --fail-under 0.9`, 3],
    [`run ${LOCAL} --max-iterations 1 --fail-if worse`, 2],
  ]
  for (const [command, code] of codes) assert.equal((await project.command(command).done).code, code, command)
})

test('a winner that is worse on the test rows is not called best, and a test split that is used again gets a note', async t => {
  const project = await evalProject(t)
  project.server.on.scorer = ({ body: { row } }) => {
    const isSeed = row.candidate_id === 'seed'
    const learned = isSeed ? 0.1 : 0.2 + Number(row.candidate_id.split('-')[1]) / 10
    return { json: { score: row.source_row.id.startsWith('row') ? Number(isSeed) : learned, feedback: 'needs bee' } }
  }
  const first = await project.run(`${LOCAL} --test all.jsonl --max-iterations 1 --max-proposal-jobs 1 --fail-if worse`)
  assert.deepEqual([first.code, /Best prompt|used before/.test(first.stderr)], [3, false])
  const extended = await project.run(`--resume ${first.summary.local_log_dir} --max-iterations 3`)
  assert.match(extended.stderr, /test rows were used before/)
})

test('two models are compared on one prompt, each at its own price', async t => {
  const model = ({ body, prompt }) => ({ text: body.model === 'big' ? TOPICS[/\d+/.exec(prompt) % 12] : 'ant' })
  const project = await evalProject(t, { on: { model } })
  const flags = `--task-model openai/big --baseline-model openai/small --input-field text --scorer exact
    --expected-field topic --price openai/big=10,0 --price openai/small=1,0`
  const { summary } = succeeds(await project.command(`eval --prompt good.txt --dataset all.jsonl ${flags}`).done)
  assert.deepEqual([summary.score, summary.comparison.verdict, summary.usage.cost_usd], [1, 'better', 0.0264])
})

test('the cache is shared by runs and evals, keyed by content, and never holds a failure', async t => {
  const project = await evalProject(t, { on: { candidate: ({ nth }) => nth === 1 && { json: { error: 'refused' } } } })
  const paid = async command => {
    const before = project.server.seen.candidate.length
    const { summary, stderr } = succeeds(await project.command(`${command} --cache-dir cache --cache-key v1`).done)
    return { calls: project.server.seen.candidate.length - before, summary, stderr }
  }
  assert.equal((await paid(EVAL)).calls, 24)
  const second = await paid(EVAL)
  assert.deepEqual(
    [second.calls, second.summary.usage.task.cache_hits, second.summary.usage.task.input_tokens],
    [1, 23, 10],
  )
  assert.match(second.stderr, /task: 1 call, 23 from the cache/)
  const both = await Promise.all([paid(`${EVAL} --repeats 2`), paid(`${EVAL} --repeats 2`)])
  assert.ok(both.every(({ summary }) => summary.usage.task.cache_hits >= 24))
  assert.equal((await paid(`${EVAL} --repeats 2`)).calls, 0)
  assert.equal(
    (
      await paid(
        `run ${LOCAL} --prompt good.txt --val all.jsonl --max-metric-calls 24`.replace('--prompt prompt.txt', ''),
      )
    ).calls,
    0,
  )

  for (const name of readdirSync(project.path('cache/v1'), { recursive: true }).filter(name => name.length > 64)) {
    const path = join(project.path('cache/v1'), name)
    writeFileSync(path, readFileSync(path, 'utf8').replace('"unsure"', '"edited"'))
  }
  assert.equal((await paid(EVAL)).calls, 6)
  project.runner('candidate', { before: '// changed' })
  assert.equal((await paid(EVAL)).calls, 24)
  project.write('candidate/.env', 'MODEL=another')
  assert.equal((await paid(EVAL)).calls, 24)
  const { summary, stderr } = succeeds(await project.command(`${EVAL} --cache-dir cache`).done)
  assert.deepEqual([summary.usage.task.cache_hits, /runner is a folder.*--cache-key/.test(stderr)], [0, true])
})

test('functions are cached only under a cacheKey', async t => {
  const cacheDir = temporaryFolder(t)
  const paid = async cacheKey => {
    const { options, calls } = scoring({ cacheDir, cacheKey })
    const { warnings } = await evaluate(options)
    return [calls.runner, calls.scorer, warnings.length]
  }
  const [none, first, again, changed] = [await paid(), await paid('v1'), await paid('v1'), await paid('v2')]
  assert.deepEqual(
    [none, first, again, changed],
    [
      [24, 24, 2],
      [24, 24, 0],
      [0, 0, 0],
      [24, 24, 0],
    ],
  )
})

test("a dry run's ranges hold the real bill, and a total says what it leaves out", async t => {
  const project = await evalProject(t)
  const flags = `${LOCAL} --test all.jsonl --max-metric-calls 120 --price task=100,1000`
  const dry = succeeds(await project.run(`${flags} --dry-run`))
  const real = succeeds(await project.run(flags))
  const within = (value, [low, high]) => assert.ok(low <= value && value <= high, `${value} in ${low} to ${high}`)
  const { estimate } = dry.summary
  within(real.summary.usage.cost_usd, estimate.cost_usd)
  within(real.summary.usage.reflection.calls, estimate.reflections.calls)
  assert.deepEqual([estimate.test.calls, estimate.unpriced], [[48, 48], ['reflection']])
  for (const { stderr } of [dry, real])
    assert.match(stderr, /total: .*, not counting reflection calls, which have no price/)
  assert.match(project.read(real.summary.local_log_dir, 'report.html'), /not counting reflection calls/)
  const limited = succeeds(
    await project.run(`${LOCAL} --price task=1,1 --price reflection=1,100 --max-cost-usd 1 --dry-run`),
  )
  const {
    likely_cost_usd: likely,
    cost_usd: [, most],
  } = limited.summary.estimate
  assert.ok(likely > 0.8 && most <= 1)
})

test('a trace reaches the scorer, the reflector and the report, and is not the output', async t => {
  const seen = {}
  const { options } = functions({ logDir: temporaryFolder(t), maxIterations: 1, search: 'gepa' })
  const result = await optimize({
    ...options,
    runner({ candidate, row, report }) {
      report({ trace: ['looked it up'] })
      report({ trace: 'gave up' })
      return answer(candidate, row)
    },
    scorer: call => ((seen.scorer = [call.trace, typeof call.output]), options.scorer(call)),
    reflector: call => ((seen.prompt = call.prompt), options.reflector(call)),
  })
  assert.deepEqual(seen.scorer, [['looked it up', 'gave up'], 'string'])
  assert.match(seen.prompt, /"trace": \[\s+"looked it up"/)
  assert.match(readFileSync(join(result.logDir, 'report.html'), 'utf8'), /looked it up/)
  assert.doesNotMatch(readFileSync(join(result.logDir, 'events.jsonl'), 'utf8'), /looked it up/)

  const project = await evalProject(t, {
    on: { candidate: () => ({ json: { model_response: 'ant', trace: ['a step'] } }) },
  })
  succeeds(await project.command(EVAL).done)
  assert.deepEqual(project.server.seen.scorer[0].body.row.candidate_trace, ['a step'])
})

test('an eval fails its gate on a requirement that its candidate misses', async t => {
  const project = await evalProject(t)
  succeeds(await project.command(`${EVAL} --require chars<=100`).done)
  const { code, summary } = await project.command(`${EVAL} --require chars<=9 --json`).done
  assert.deepEqual([code, summary.unmet_requirements], [3, ['chars<=9']])
  await assert.rejects(run({ require: ['safty>=0.9'] }), /names safty, which the rows do not have/)
})
