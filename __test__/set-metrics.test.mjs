// Metrics of the whole set, requirements on a label, and results by label and by field.
import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { test } from 'node:test'
import { evaluate, optimize, renderReport } from 'orizu-gepa'
import { jsonLines, openProject, temporaryFolder } from './support/project.mjs'

const near = (got, wanted) => assert.ok(Math.abs(got - wanted) < 1e-9, `${got} is not ${wanted}`)
/** One row in ten is rare. */
const tickets = (name, length) =>
  Array.from({ length }, (_, n) => ({
    text: `${name} ${n}`,
    n,
    label: n % 10 === 0 ? 'rare' : n % 2 ? 'billing' : 'shipping',
  }))
const other = ({ label }) => (label === 'billing' ? 'shipping' : 'billing')
/** The careful prompt finds the rare label, and gets a fifth of all rows wrong. The blunt one misses only the rare label. */
const ANSWERS = {
  careful: row => (row.n % 10 === 1 || row.n % 10 === 2 ? other(row) : row.label),
  blunt: row => (row.label === 'rare' ? 'billing' : row.label),
  poor: row => (row.n % 10 < 5 ? other(row) : row.label),
}
const task = {
  inputField: 'text',
  expectedField: 'label',
  scorer: 'label',
  runner: ({ candidate, row }) => ANSWERS[candidate.split(' ')[0]](row),
}
const scored = more => evaluate({ ...task, dataset: tickets('test', 100), candidate: 'blunt', ...more })
const hash = text => createHash('md5').update(text).digest().readUInt32LE(0)
/** A reply goes by its prompt and `salt` alone, since the order of overlapped calls varies. */
const search = (more, salt = 0) => {
  const prompts = []
  const reflector = ({ prompt }) => {
    prompts.push(prompt)
    return `${['blunt', 'careful'][hash(salt + prompt) % 2]} ${hash(prompt)}`
  }
  const rows = { trainset: tickets('train', 60), valset: tickets('val', 60), testset: tickets('test', 100) }
  const options = { ...task, ...rows, seedCandidate: 'poor', reflector, examples: 'none', proposalTargetMode: 'fixed' }
  return optimize({ ...options, maxMetricCalls: 600, ...more }).then(result => ({ ...result, prompts }))
}

test('each metric is the score, its interval and the gate of an eval', async () => {
  const wanted = {
    mean: 0.9,
    'macro-f1': (0 + 100 / 110 + 1) / 3,
    'balanced-accuracy': 2 / 3,
    kappa: (0.9 - 0.46) / (1 - 0.46),
    'f1[billing]': 100 / 110,
  }
  for (const [metric, score] of Object.entries(wanted)) {
    const result = await scored({ metric, failUnder: 0.85 })
    near(result.score, score)
    assert.ok(result.interval[0] < result.score && result.score < result.interval[1], metric)
    assert.deepEqual([result.metric, result.gate.passed], [metric, score > 0.85])
    assert.deepEqual((await scored({ metric })).interval, result.interval)
  }
})

test('the verdict goes by the metric, and a label that clearly got worse is named either way', async t => {
  const byMean = await scored({ baseline: 'careful', dataset: tickets('test', 300), logDir: temporaryFolder(t) })
  const byF1 = await scored({ baseline: 'careful', dataset: tickets('test', 300), metric: 'macro-f1', failIf: 'worse' })
  assert.deepEqual([byMean.comparison.verdict, byF1.comparison.verdict, byF1.gate.passed], ['better', 'worse', false])
  near(byF1.comparison.gain, byF1.comparison.bestScore - byF1.comparison.seedScore)
  assert.deepEqual(byMean.byLabel[0], {
    name: 'rare',
    rows: 30,
    seed: { precision: 1, recall: 1, f1: 1 },
    best: { precision: null, recall: 0, f1: 0 },
    worse: 'recall',
  })
  assert.equal(byMean.byLabel.filter(({ worse }) => worse).length, 1)
  const page = await renderReport(byMean.logDir, { markdown: true })
  assert.match(page, /Clearly worse: the recall of "rare" fell from 100% to 0%/)
  assert.match(page, /\| rare \| 30 \| 1.000 → none \| 1.000 → 0.000 \|/)
})

test('rows of one group prove no more than one row, and missing rows cannot make a verdict', async () => {
  const gain = { candidate: 'careful', baseline: 'blunt', metric: 'f1[rare]' }
  assert.equal((await scored(gain)).comparison.verdict, 'better')
  const dataset = tickets('test', 100).map(row => ({ ...row, customer: row.label === 'rare' ? row.n % 20 : row.n }))
  assert.equal((await scored({ ...gain, dataset, groupBy: 'customer' })).comparison.verdict, 'unclear')
  const scorer = ({ candidate, row, output }) =>
    candidate === 'blunt' && row.label === 'rare' && row.n > 10 ? null : output === row.label
  const { comparison } = await scored({ ...gain, scorer })
  assert.deepEqual([comparison.verdict, comparison.missingRows], ['unclear', 8])
})

test('a row with no score could have been given any label wrongly', async () => {
  const runner = ({ candidate, row }) => (candidate === 'eager' && row.n % 10 === 1 ? 'rare' : row.label)
  const scorer = ({ row, output }) => (output === row.label ? 1 : null)
  for (const gate of [{ metric: 'f1[rare]', failUnder: 0.95 }, { require: ['precision[rare]>=0.7'] }]) {
    const passes = async candidate => (await scored({ candidate, runner, scorer, ...gate })).gate.passed
    assert.deepEqual([await passes('exact'), await passes('eager')], [true, false])
  }
})

test('a precision is not met by hardly giving the label', async () => {
  const runner = ({ candidate, row }) => {
    if (candidate === 'poor') return row.n % 30 === 1 ? 'rare' : row.label
    return row.label === 'rare' && row.n > 0 ? 'billing' : row.label
  }
  for (const more of [{}, { search: 'gepa' }])
    assert.equal((await search({ ...more, runner, require: ['precision[rare]>=0.85'] })).bestCandidate, 'poor')
})

test("a field's rate is of all its values, and an invented field costs as little as it is rare", async () => {
  const dataset = Array.from({ length: 40 }, (_, n) => ({
    n,
    expected: { a: n, items: Array(n < 20 ? 1 : 9).fill(n) },
  }))
  const runner = ({ row: { n, expected } }) => (n < 20 ? { a: n, ...(n === 0 && { b: 1, c: 1 }) } : expected)
  const options = { candidate: 'A', dataset, runner, scorer: 'json', expectedField: 'expected', metric: 'macro-f1' }
  const { score, metrics, gate } = await evaluate({ ...options, require: ['recall[items[]]>=0.8'] })
  near(score, (80 / 81 + 360 / 381) / 2)
  near(metrics['recall[items[]]'], 0.9)
  assert.ok(gate.passed)
})

test('the metric picks the winner, in either search, and a resume gives the same result', async t => {
  for (const more of [{}, { search: 'gepa' }]) {
    // A race buys only some of the rows, and so now and then picks the second best.
    const runsWonBy = async (winner, options) => {
      const won = []
      for (let salt = 0; salt < 10; salt++) won.push(await search({ ...more, ...options }, salt))
      return won.filter(({ bestCandidate }) => bestCandidate.startsWith(winner))
    }
    const byMean = await runsWonBy('blunt')
    const byF1 = await runsWonBy('careful', { metric: 'macro-f1', logDir: temporaryFolder(t) })
    assert.ok(byMean.length >= 8 && byF1.length >= 8, `${byMean.length} and ${byF1.length} of 10`)
    const [result] = byF1
    near(result.bestScore, (1 + 0.8 + 0.75) / 3)
    near(result.test.bestScore, result.bestScore)
    assert.match(result.prompts[0], /The overall score is macro-f1/)
    const again = await optimize({ runner: task.runner, reflector: assert.fail, resume: result.logDir })
    assert.deepEqual([again.bestScore, again.test.interval], [result.bestScore, result.test.interval])
  }
})

test('of 77 labels, the reflector is told the weakest and what they are taken for', async () => {
  const rows = (name, length) => Array.from({ length }, (_, n) => ({ text: `${name} ${n}`, label: `topic_${n % 77}` }))
  const { prompts } = await search({
    trainset: rows('train', 154),
    valset: rows('val', 231),
    testset: undefined,
    runner: ({ row }) => ({ topic_70: 'topic_3', topic_71: 'topic_3' })[row.label] ?? row.label,
    maxMetricCalls: 1500,
    maxIterations: 30,
    metric: 'macro-f1',
  })
  const told = prompts.find(prompt => prompt.includes('weakest on'))
  assert.match(told, /- "topic_70": right on 0 of \d; taken for "topic_3" \(\d\)/)
  assert.doesNotMatch(prompts.join(), /val \d/)
})

test("a label's recall or precision can be required, and too few rows pass no gate", async () => {
  const gate = async (require, more) => (await scored({ candidate: 'careful', require: [require], ...more })).gate
  assert.deepEqual(await gate('recall[rare]>=0.7'), { passed: true, reasons: [] })
  assert.match(
    (await gate('precision[billing]>=0.9')).reasons[0],
    /does not meet precision\[billing\]>=0.9, as it has 0.800/,
  )
  for (const more of [{}, { repeats: 3 }]) {
    assert.deepEqual((await gate('recall[rare]>=0.9', more)).reasons, [
      'recall[rare]>=0.9 rests on 10 rows, too few to tell, as that takes at least 29',
    ])
  }
  assert.match((await gate('precision[rare]>=0.5', { candidate: 'blunt' })).reasons[0], /rests on 0 rows/)
  assert.match((await gate('recall[rare]>=0.9', { candidate: 'blunt' })).reasons[0], /as it has 0.000/)

  for (const more of [{}, { search: 'gepa' }]) {
    const met = await search({ ...more, require: ['recall[rare]>=0.7'] })
    assert.deepEqual([met.bestCandidate.split(' ')[0], met.unmetRequirements], ['careful', []])
  }
  const unproven = await search({ require: ['recall[rare]>=0.9'], failUnder: 0.1 })
  assert.deepEqual([unproven.gate.passed, unproven.tooFewRows[0].rows], [false, 10])
  assert.match(unproven.warnings.join(), /it takes 29 rows of "rare" .* the test split has 10/)
})

test('a last child with next to no rows does not take the place of a parent that meets the requirement', async () => {
  for (let salt = 0; salt < 40; salt++)
    assert.deepEqual((await search({ require: ['recall[rare]>=0.7'] }, salt)).unmetRequirements, [], `salt ${salt}`)
})

test('what the rows cannot measure is refused before any call', async () => {
  const runner = assert.fail
  for (const [more, message] of [
    [{ metric: 'f1' }, /takes mean, macro-f1/],
    [{ metric: 'f1[Rare]' }, /names "Rare", which no row of the dataset expects. It has "billing", "rare", "shipping"/],
    [{ require: ['recall[fraud]>=0.9'] }, /names "fraud"/],
    [{ require: ['recall[rare]>=90'] }, /a share from 0 to 1/],
    [{ metric: 'macro-f1', scorer: 'exact', expectedField: 'n' }, /needs labels/],
    [{ metric: 'kappa', dataset: tickets('test', 1) }, /two labels or more/],
    [{ metric: 'kappa', scorer: () => 0, lowerIsBetter: true }, /cannot be used|together/],
  ]) {
    await assert.rejects(scored({ runner, ...more }), { message })
  }
})

test('under the json scorer each field has its rates, and an invented one is named', async t => {
  const project = await openProject(t)
  const expected = { city: 'Oslo', stops: [{ day: 1 }, { day: 2 }], note: null }
  const replies = [
    { ...expected, mood: 'fine' },
    { city: 'Rome', stops: [{ day: 1 }], note: '' },
  ]
  project.write('logs.jsonl', jsonLines(replies.map((reply, n) => ({ text: `Trip ${n}`, reply, expected }))))
  const args = 'eval --dataset logs.jsonl --output-field reply --expected-field expected --metric f1[stops[].day]'
  const { summary, stderr } = await project.command(args).done
  assert.deepEqual(
    summary.by_field.map(({ name, rows, best }) => [name, rows, best.precision, best.recall]),
    [
      ['mood', 0, 0, null],
      ['city', 2, 0.5, 0.5],
      ['stops[].day', 4, 1, 0.75],
    ],
  )
  near(summary.score, 6 / 7)
  assert.match(stderr, /Invented fields, which no row expects: "mood"/)
})
