// Named metrics, requirements and trade-offs.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { temporaryFolder } from './support/project.mjs'
import { SEED, TOPICS, functions, judge, rows } from './support/task.mjs'

const FRAGMENT = 'Know: ant bee cat dog eel fox'

/** A text is safe if it says so. The reflector gives `texts` in turn. */
function withSafety(texts, more) {
  const prompts = []
  const { options } = functions({
    scorer: ({ output, row, candidate }) => ({
      ...judge(output, row),
      metrics: { is_safe: candidate.includes('safe'), note: 'text' },
    }),
    reflector: ({ prompt }) => texts[prompts.push(prompt) - 1],
    maxIterations: texts.length,
    minibatchSize: 12,
    ...more,
  })
  return { options, prompts }
}

for (const search of ['gepa', 'racing']) {
  test(`${search}: the winner meets the requirements, ahead of a higher score`, async () => {
    const texts = [`Know: ${TOPICS.join(' ')}`, 'Know: ant safe', `${FRAGMENT} safe`, `${FRAGMENT} gnu hen`]
    const { options, prompts } = withSafety(texts, {
      search,
      require: ['is_safe>=0.9', 'chars<100'],
      testset: rows('test', 12),
    })
    const result = await optimize(options)
    assert.deepEqual([result.bestCandidate, result.unmetRequirements], [texts[2], []])
    assert.deepEqual([result.test.seedMetrics.is_safe, result.test.bestMetrics.is_safe], [0, 1])
    assert.equal(result.bestMetrics.chars, texts[2].length)
    assert.match(prompts[0], /- is_safe>=0.9.*"is_safe": 0/s)
  })

  test(`${search}: a run says that none met them, and refuses an unknown metric before reflecting`, async () => {
    const unmet = await optimize(withSafety([FRAGMENT], { search, require: ['is_safe>=1'], failUnder: 0 }).options)
    assert.deepEqual([unmet.unmetRequirements, unmet.gate.passed], [['is_safe>=1'], false])
    const { options, prompts } = withSafety([FRAGMENT], { search, require: ['safty>=1'] })
    await assert.rejects(optimize(options), {
      code: 'INVALID_OPTION',
      message: /safty.*They have: chars, is_safe, latency/,
    })
    assert.equal(prompts.length, 0)
  })
}

test('the result and the report have the trade-offs, and a much shorter candidate that is as good', async t => {
  const texts = [FRAGMENT, `${FRAGMENT} gnu${' and so on'.repeat(20)}`]
  const result = await optimize(
    withSafety(texts, { maxProposalJobs: 1, minibatchSize: 24, logDir: temporaryFolder(t) }).options,
  )
  assert.deepEqual(
    result.tradeOffs.map(({ text }) => text),
    [SEED, ...texts],
  )
  assert.deepEqual([result.bestCandidate, result.shorterAlternative.text], [texts[1], FRAGMENT])
  assert.match(readFileSync(join(result.logDir, 'report.html'), 'utf8'), /has 29 characters against the winner's 233/)
})

test("a list's mean is the score, and its members are metrics", async () => {
  const tone = () => ({ score: 0.5, feedback: 'Curt.' })
  const scorer = [tone, { name: 'fact', scorer: () => true }, () => 0, () => ({ score: null })]
  const options = {
    candidate: SEED,
    dataset: rows('row', 2),
    runner: ({ report }) => report({ costUsd: 0.25 }),
    scorer,
  }
  const { score, metrics, rows: scored } = await evaluate(options)
  const { latency, ...others } = metrics
  assert.deepEqual([score, others], [0.5, { tone: 0.5, fact: 1, scorer3: 0, chars: SEED.length, cost: 0.25 }])
  assert.deepEqual([latency >= 0, scored[0].feedback, scored[0].metrics.fact], [true, 'tone: Curt.', 1])
  await assert.rejects(evaluate({ ...options, scorer: [tone, 'exact'] }), /must be a function/)
})
