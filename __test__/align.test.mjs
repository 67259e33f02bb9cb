// Outputs that are already in the data, and a judge that is aligned with a person's verdicts on them.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { align, evaluate } from 'orizu-gepa'
import { jsonLines, openProject, succeeds } from './support/project.mjs'

const RUBRIC = 'A good reply is polite.'
const BETTER = `${RUBRIC} It also gives the order number.`
/** The person wants politeness and an order number. Nobody could tell why row 7 failed. */
const logs = (length = 60) =>
  Array.from({ length }, (_, n) => ({
    id: `log-${n}`,
    question: `Where is my parcel of day ${n}?`,
    reply: `${n % 6 === 5 ? 'Wait.' : 'Thank you.'}${n % 2 && n !== 7 ? '' : ` Order ${n} is on its way.`}`,
    thumbs: n % 2 ? '👎' : '👍',
    comment: n % 2 ? 'lacks the number' : '',
  }))
const JUDGE = '--output-field reply --judge-model openai/judge --rubric @rubric.md'
const ALIGN = `align --dataset logs.jsonl ${JUDGE} --human-field thumbs --reflection-model openai/r`

function grade(rubric, output) {
  const isGood = output.includes('Thank') && (!rubric.includes('order number') || output.includes('Order'))
  const [lowest, highest] = rubric.includes('1 to 5') ? [3, 4] : [0.1, 0.9]
  return JSON.stringify({ feedback: isGood ? 'Fine.' : 'Poor.', score: isGood ? highest : lowest })
}

async function open(t, { rows = logs(), rubric = RUBRIC, rewrite = () => BETTER } = {}) {
  const model = ({ body, prompt }) => ({
    text: body.model === 'r' ? rewrite(prompt) : grade(JSON.stringify(body.input[0]), JSON.parse(prompt).output),
  })
  const project = await openProject(t, { on: { model } })
  project.write('logs.jsonl', jsonLines(rows))
  project.write('rubric.md', `${rubric}\n`)
  const sentTo = name => project.server.seen.model.filter(({ body }) => body.model === name)
  return { project, sentTo }
}

test('outputs in the data are graded with no task model', async t => {
  const { project, sentTo } = await open(t)
  const { summary } = succeeds(
    await project.command(`eval --dataset logs.jsonl ${JUDGE} --price scorer=1,1 --max-cost-usd 1`).done,
  )
  assert.deepEqual([summary.score.toFixed(3), summary.usage.task.calls, summary.usage.unpriced], ['0.767', 0, []])
  assert.deepEqual(Object.keys(JSON.parse(sentTo('judge')[0].prompt).row), ['id', 'question', 'thumbs', 'comment'])

  const turns = content => [
    { role: 'user', content: 'Hello?' },
    { role: 'assistant', content },
  ]
  const dataset = [
    { chat: turns('yes'), expected: 'yes' },
    { chat: turns('no'), expected: 'yes' },
  ]
  assert.equal(
    (await evaluate({ dataset, outputField: 'chat', expectedField: 'expected', scorer: 'exact' })).score,
    0.5,
  )
  await assert.rejects(evaluate({ dataset, outputField: 'chat', scorer: 'exact' }), /needs `expectedField`/)
})

test('sixty verdicts align a rubric, which the judge then takes as it is', async t => {
  const { project, sentTo } = await open(t)
  const { summary, stderr } = succeeds(await project.command(`${ALIGN} --max-metric-calls 200`).done)
  const { seed, best, held_out, disagreements } = summary.alignment
  assert.deepEqual([summary.metric, summary.test.verdict, held_out], ['kappa', 'better', true])
  assert.deepEqual([seed.kappa.value, best.kappa.value], [summary.test.seed_score, summary.test.best_score])
  assert.ok(seed.false_passes.value > 0.5 && best.false_passes.value < 0.1 && best.false_fails.value === 0)
  assert.ok(best.false_fails.interval[1] > 0.2 && best.kappa.interval[0] < best.kappa.value)
  assert.deepEqual(
    disagreements.map(({ id, human }) => [id, human]),
    [['log-7', 'fail']],
  )
  assert.match(stderr, /Before: kappa .*\nAfter: kappa [\s\S]*still disagree on 1 row: log-7/)
  assert.match(project.read(summary.local_log_dir, 'report.html'), /Rows on which judge and person disagree: 1/)

  assert.doesNotMatch(
    sentTo('judge')
      .map(({ text }) => text)
      .join(),
    /thumbs|comment|lacks the number|pass|👍/,
  )
  assert.match(sentTo('r')[0].prompt, /lacks the number/)

  const aligned = new Set(sentTo('judge').map(({ text }) => text))
  project.server.seen.model.length = 0
  succeeds(await project.command('apply').done)
  assert.equal(project.read('rubric.md'), `${BETTER}\n`)
  project.write('plain.jsonl', jsonLines(logs().map(({ id, question, reply }) => ({ id, question, reply }))))
  succeeds(await project.command(`eval --dataset plain.jsonl ${JUDGE}`).done)
  assert.ok(sentTo('judge').filter(({ text }) => aligned.has(text)).length >= 40)
})

test('an alignment resumes without paying again, and an eval checks a judge on every row', async t => {
  const { project, sentTo } = await open(t)
  const first = succeeds(await project.command(`${ALIGN} --max-metric-calls 200`).done).summary
  const paid = sentTo('judge').length
  for (const args of ['align --resume latest', `${ALIGN} --resume latest`])
    assert.deepEqual(succeeds(await project.command(args).done).summary.alignment, first.alignment)
  assert.equal(sentTo('judge').length, paid)

  const { summary } = succeeds(await project.command(`eval --dataset logs.jsonl ${JUDGE} --human-field thumbs`).done)
  const { kappa, false_passes } = summary.alignment.best
  assert.deepEqual([kappa.value.toFixed(3), kappa.rows, false_passes.value.toFixed(3)], ['0.333', 60, '0.667'])
})

test('a column is kept from the judge only with a warning, and never if it could be the input', async t => {
  const { project, sentTo } = await open(t)
  const check = (row, rubric = RUBRIC) => {
    project.write('logs.jsonl', jsonLines(logs().map(({ reply, thumbs }, n) => ({ reply, thumbs, ...row(n) }))))
    project.write('rubric.md', rubric)
    project.server.seen.model.length = 0
    return project.command(`eval --dataset logs.jsonl ${JUDGE} --human-field thumbs`).done
  }
  const asked = n => ({ time: `2026-01-01 10:${n}`, customer_comment: `Where is parcel ${n}?` })
  assert.match((await check(asked)).stderr, /"customer_comment" could be the input/)
  succeeds(await check(asked, `${RUBRIC} It answers {{customer_comment}}`))
  assert.match(sentTo('judge')[0].prompt, /Where is parcel/)

  const { summary } = succeeds(
    await check(n => ({ question: `Will it come on day ${n}?`, flaw: n % 4 === 1 ? `rude ${n}` : '' })),
  )
  assert.match(summary.warnings.join(), /"flaw" gives the person's verdict away/)
  assert.ok(sentTo('judge').every(({ text }) => !text.includes('rude')))
  succeeds(
    await check(n => ({
      question: `Will it come on day ${n}?`,
      meta: { vote: n ? n % 2 : 1, comment: `rude ${n}`, shop: 'Oslo' },
    })),
  )
  assert.deepEqual(JSON.parse(sentTo('judge')[0].prompt).row.meta, { vote: null, comment: null, shop: 'Oslo' })
  const mistyped = await project.command(`eval --dataset logs.jsonl ${JUDGE.replace('@rubric', 'rubrik')}`).done
  assert.deepEqual([mistyped.code, /rubrik.md/.test(mistyped.stderr)], [2, true])
  const unanswered = await check(() => ({ reply: [{ role: 'user', content: 'Useless!' }] }))
  assert.match(unanswered.stderr, /does not end with an assistant's turn/)
})

test('a few verdicts are said to prove nothing', async t => {
  const rows = logs(100).map((row, n) => ({ ...row, thumbs: n < 12 ? row.thumbs : '' }))
  const { project } = await open(t, { rows })
  const { stderr } = succeeds(await project.command(ALIGN).done)
  assert.match(stderr, /88 rows with no verdict/)
  assert.match(stderr, /do not prove that the judge agrees/)
})

test('a rewrite keeps the scale of the rubric, and ratings are read on theirs', async t => {
  const rows = logs().map((row, n) => ({ ...row, thumbs: n % 2 ? 1 + (n % 3) : 4 + (n % 4) / 2 }))
  const rewrite = prompt => `${BETTER} Rate it from 1 to ${prompt.includes('must state the scale') ? 5 : 10}.`
  const { project } = await open(t, { rows, rubric: `${RUBRIC} Rate it from 1 to 5.`, rewrite })
  const { summary, stderr } = succeeds(await project.command(ALIGN).done)
  assert.equal(project.read(summary.local_log_dir, 'best.txt'), `${BETTER} Rate it from 1 to 5.\n`)
  assert.match(stderr, /a rating above 3 is taken as a pass/)
})

test('in the API, no column that gives the verdict away reaches the judge', async () => {
  const asked = []
  async function doGenerate({ prompt: [system, user] }) {
    asked.push(user.content[0].text)
    const text = grade(system.content, JSON.parse(asked.at(-1)).output)
    return { content: [{ type: 'text', text }], finishReason: 'stop', usage: {} }
  }
  const dataset = logs().map(({ thumbs, comment, ...row }, n) => ({
    ...row,
    meta: { thumbs },
    said: comment,
    stars: n % 2,
  }))
  const options = {
    dataset,
    outputField: 'reply',
    humanField: 'meta.thumbs',
    reasonFields: ['said'],
    judgeModel: { provider: 'acme', modelId: 'judge', doGenerate },
    rubric: RUBRIC,
    reflector: () => BETTER,
  }
  assert.equal((await align(options)).bestCandidate, BETTER)
  assert.doesNotMatch(asked.join(), /👍|👎|lacks|stars|pass|fail/)
  for (const [more, message] of [
    [{ rubric: 'Say {{said}}.' }, /which the judge does not see/],
    [{ humanField: 'thumb' }, /"thumb", which no row has/],
    [{ humanField: undefined }, /needs `humanField`/],
    [{ outputField: undefined }, /needs `outputField`/],
    [{ dataset: dataset.filter(({ stars }) => stars) }, /0 verdicts that pass and 30 that fail/],
  ]) {
    await assert.rejects(align({ ...options, ...more }), { message })
  }
})
