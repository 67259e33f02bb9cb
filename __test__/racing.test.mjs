import assert from 'node:assert/strict'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { SERVED, openProject, succeeds } from './support/project.mjs'
import { SEED, answer, functions, improve, judge, meanScore, rows } from './support/task.mjs'

const run = more => optimize(functions(more).options)

test('a local run races, unless it names an option of the other search', async () => {
  const choices = [
    [{}, 'racing'],
    [{ proposalTargetMode: 'fixed', minibatchSize: 2 }, 'racing'],
    [{ search: 'racing', maxProposalJobs: 1 }, 'racing'],
    [{ search: 'gepa' }, 'gepa'],
    [{ acceptance: 'strict' }, 'gepa'],
    [{ candidateSelectionStrategy: 'pareto' }, 'gepa'],
    [{ maxProposalJobs: 1 }, 'gepa'],
    [{ engine: 'official' }, 'gepa'],
    [{ compat: '0.3.7' }, 'gepa'],
  ]
  for (const [more, search] of choices) assert.equal((await run({ maxIterations: 1, ...more })).search, search)
})

test('scores are means over every validation row, and the other candidates are listed apart', async () => {
  for (const size of [5, 60]) {
    for (const lowerIsBetter of [false, true]) {
      const valset = rows('val', size)
      const turn = score => (lowerIsBetter ? 1 - score : score)
      const scorer = ({ output, row }) => ({ ...judge(output, row), score: turn(judge(output, row).score) })
      const result = await run({
        valset,
        scorer,
        lowerIsBetter,
        maxMetricCalls: 200 + 2 * size,
        proposalTargetMode: 'fixed',
      })
      for (const { candidate, score } of result.candidates) {
        assert.ok(Math.abs(turn(score) - meanScore(candidate, valset)) < 1e-9)
      }
      assert.ok(turn(result.bestScore) > turn(result.seedScore) + 0.1 && result.estimatedGain > 0.05)
      const { partialCandidates: partial, candidates } = result
      assert.equal(partial.length + candidates.length - 1, result.usage.reflection.calls - result.errors.reflections)
      assert.ok(partial.length > 2 && partial.every(one => one.validationRows < size && one.rows >= one.validationRows))
    }
  }
})

test('the reflector gets rows that the parent fails, what was tried before, and nothing held out', async () => {
  const calls = []
  const reflector = call => (
    calls.push(call),
    calls.length % 3 ? improve(call.prompt) : `Forget it all. ${calls.length}`
  )
  const scorer = ({ output, row }) => ({ ...judge(output, row), feedback: `${row.id} ${judge(output, row).feedback}` })
  const common = {
    reflector,
    scorer,
    testset: rows('test', 4),
    maxIterations: 9,
    maxProposalJobs: 1,
    maxCandidateChars: 500,
    examples: 'none',
  }
  for (const search of ['racing', 'gepa']) {
    calls.length = 0
    await run({ ...common, search })
    const prompts = calls.map(({ prompt }) => prompt).join()
    assert.doesNotMatch(prompts, /val-|test-|val message/)
    assert.match(calls[0].prompt, /overall score is 0\.21[^]*has 9 characters now, and the limit is 500/)
    assert.match(prompts, /commonest feedback[^]*- "train-\d+ needs/)
    assert.match(prompts, /<attempt>\n\+ Forget it all/)
    const narrow = calls.filter(({ examples }) => examples.length <= 3)
    if (search === 'racing')
      assert.ok(narrow.length > 4 && narrow.every(call => call.examples.every(row => row.score < 1)))
  }
})

test("a user's template has placeholders for all of that, and takes gepa's", async () => {
  let prompt
  await run({
    reflectionPromptTemplate:
      '<curr_param>|<current_score>|<current_length>|<max_length>|<failed_attempts>|<side_info>',
    reflector: call => ((prompt = call.prompt), 'new'),
    maxIterations: 1,
    maxProposalJobs: 1,
  })
  assert.match(prompt, /^Know: ant\|0\.21\|9\|100000\|\|\{\n {2}"objective"/)
})

test('a reply that differs from its parent only in surrounding white space is a duplicate', async () => {
  const result = await run({ seedCandidate: `\n${SEED} \n`, reflector: () => SEED, maxIterations: 1 })
  assert.match(result.warnings.join(), /the same as candidate seed/)
})

test('a race goes on past a row that hangs', async () => {
  let [release, reflections] = [undefined, 0]
  const runner = ({ candidate, row }) =>
    candidate !== SEED && !release
      ? new Promise(done => (release = () => done(answer(candidate, row))))
      : answer(candidate, row)
  const reflector = ({ prompt }) => (++reflections === 8 && release(), improve(prompt))
  const result = await run({ runner, reflector, maxIterations: 8 })
  assert.deepEqual([result.errors.rows, reflections, result.bestScore > result.seedScore], [0, 8, true])
})

test("a server run races only if asked, and then sends only Orizu's events and whole validations", async t => {
  const [usual, racing] = [await openProject(t), await openProject(t)]
  assert.equal(succeeds(await usual.run(`${SERVED} --max-iterations 12`)).summary.search, 'gepa')
  const { summary } = succeeds(await racing.run(`${SERVED} --max-iterations 4 --search racing --auto-promote`))
  const known = new Set(usual.server.events.map(event => event.eventType))
    .add('candidate_promoted')
    .add('reflection_failed')
  assert.deepEqual(
    racing.server.events.filter(event => !known.has(event.eventType)),
    [],
  )
  const scored = racing.server.eventsOf('candidate_scored')
  assert.ok(scored.every(({ payload }) => payload.per_row_scores.length === 6))
  assert.ok(
    scored.some(event => event.candidateId === summary.best_candidate_id && event.payload.score === summary.best_score),
  )
})
