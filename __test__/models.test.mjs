// Several models in one run: which is recommended, what it costs, and how such a run stops and goes on.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { evaluate, optimize, renderReport } from 'orizu-gepa'
import { PRICES, modelTask, replyOf } from './support/models.mjs'
import { UNIX, jsonLines, openProject, succeeds, temporaryFolder, until } from './support/project.mjs'
import { SEED, TOPICS, rows } from './support/task.mjs'

const statuses = ({ models }) => Object.fromEntries(models.map(({ model, status }) => [model.split('/')[1], status]))
const near = (got, wanted) => assert.ok(Math.abs(got - wanted) < 1e-6, `${got} is not ${wanted}`)

test('the cheapest model that is proven good enough is recommended, and a dearer one is never called', async t => {
  const { options, calls } = modelTask(['dear', 'weak', 'able'], { logDir: temporaryFolder(t), failIf: 'worse' })
  const result = await optimize(options)
  assert.deepEqual([result.recommended, result.decision.answer, result.gate.passed], ['acme/able', 'switch', true])
  assert.deepEqual(statuses(result), { today: 'today', dear: 'not_tried', weak: 'tested', able: 'tested' })
  assert.deepEqual([calls.today.length, new Set(calls.today).size, calls.dear], [60 + 240, 1, undefined])
  assert.notEqual(calls.able[0], SEED)

  const [today, , weak, able] = result.models
  near(today.score, 11 / 12)
  near(today.costPer1000RowsUsd, (1000 * (100 + SEED.length) * PRICES.today) / 1e6)
  near(able.costPer1000RowsUsd, (1000 * (100 + able.candidate.length) * PRICES.able) / 1e6)
  assert.deepEqual([able.candidate, able.score, able.interval[1]], [result.bestCandidate, 1, 1])
  assert.match(weak.reason, /clearly worse on the validation rows/)

  const tokens = prompts => prompts.reduce((sum, prompt) => sum + 100 + prompt.length, 0)
  const bill = Object.entries(calls).reduce((sum, [name, prompts]) => sum + (tokens(prompts) * PRICES[name]) / 1e6, 0)
  near(result.usage.costUsd, bill)
  const saving = today.costPer1000RowsUsd - able.costPer1000RowsUsd
  near(result.decision.savingPer1000RowsUsd, saving)
  assert.equal(result.decision.rowsToPayOff, Math.ceil((1000 * bill) / saving))
  assert.match(await renderReport(result.logDir, { markdown: true }), /^# Switch to acme\/able[\s\S]*\| acme\/weak \|/)
})

test('with too few test rows it is not proven, and with only weak models the answer is to stay', async () => {
  const few = await optimize(modelTask(['able'], { testset: rows('test', 24), failIf: 'worse' }).options)
  assert.deepEqual([few.recommended, few.decision.answer, few.gate.passed], [null, 'not_proven', false])
  assert.ok(few.decision.rowsToSettle > 24)
  const enough = await optimize(modelTask(['able'], { testset: rows('test', few.decision.rowsToSettle) }).options)
  assert.equal(enough.recommended, 'acme/able')

  const weak = await optimize(modelTask(['weak']).options)
  assert.deepEqual([weak.recommended, weak.decision.answer], [null, 'stay'])
  assert.equal((await optimize(modelTask(['weak'], { margin: 0.4 }).options)).recommended, 'acme/weak')
})

test('the test rows take no part in which models are searched, or in their prompts', async () => {
  const run = testset => optimize(modelTask(['weak', 'able', 'dear'], { testset }).options)
  const unsolvable = rows('test', 240).map((row, n) => (n % 2 ? row : { ...row, topic: 'yak' }))
  const searched = ({ models }) => models.map(({ status, candidate }) => [status, candidate])
  assert.deepEqual(searched(await run(unsolvable)), searched(await run(rows('test', 240))))
})

test('a model that is no cheaper with its prompt is not recommended', async () => {
  const { options } = modelTask(['able'])
  const result = await optimize({ ...options, prices: { ...options.prices, 'acme/able': { input: 21, output: 0 } } })
  assert.equal(result.recommended, null)
  assert.match(result.models[1].reason, /costs no less/)
  assert.match(result.warnings[0], /acme\/able is priced no lower than acme\/today/)
})

test('cached answers still have their cost', async t => {
  const { options, calls } = modelTask(['able'], { cacheDir: temporaryFolder(t), cacheKey: 'one' })
  const costs = ({ models }) => models.map(({ costPer1000RowsUsd }) => costPer1000RowsUsd)
  const first = await optimize(options)
  assert.deepEqual(costs(await optimize(options)), costs(first))
  const dear = await optimize({ ...options, prices: { ...options.prices, 'acme/able': { input: 50, output: 0 } } })
  assert.deepEqual([first.recommended, dear.recommended, calls.today.length], ['acme/able', null, 300])
})

/** The same model, whose replies pass through `change`. */
const altered = (model, change) => ({
  ...model,
  doGenerate: async request => change(await model.doGenerate(request), request),
})

test("failed or cut-off calls of today's model do not prove a worse one good enough", async () => {
  for (const fail of [
    () => assert.fail('down'),
    reply => ({ ...reply, content: [{ type: 'text', text: 'It is' }], finishReason: 'length' }),
  ]) {
    const { options } = modelTask(['weak'], { runnerRetries: 0, margin: 0.1 })
    const match = altered(options.match, reply =>
      ['ant', 'cat', 'eel', 'gnu'].includes(reply.content[0].text) ? fail(reply) : reply,
    )
    const { models, decision, warnings } = await optimize({ ...options, match })
    assert.ok(models[1].score > models[0].score)
    assert.deepEqual([decision.answer, decision.rowsToSettle], ['not_proven', null])
    assert.match(warnings.join(), /acme\/today failed on 100 rows/)
  }
})

test('nor do the rows that it gave no answer for, when its answers are the expected ones', async () => {
  const { options } = modelTask(['weak'], {
    runnerRetries: 0,
    margin: 0.1,
    scorer: 'exact',
    expectedField: 'none',
    reflector: () => TOPICS.join(' '),
  })
  const match = altered(options.match, reply =>
    TOPICS.slice(0, 8).includes(reply.content[0].text) ? reply : assert.fail('down'),
  )
  const { models, recommended } = await optimize({ ...options, match })
  assert.deepEqual([models[1].score, recommended], [1, null])
})

test('a limit that cannot pay for the test leaves the search open to a resume', async t => {
  const { options } = modelTask(['able'], { maxCostUsd: 0.7, maxMetricCalls: undefined, logDir: temporaryFolder(t) })
  const { logDir, status } = await optimize(options)
  assert.equal(status, 'paused')
  assert.equal((await optimize({ ...options, resume: logDir, maxCostUsd: 2 })).recommended, 'acme/able')
})

test('a model that a tight limit left weak is searched further under a higher one, and not under the same', async t => {
  for (const [limit, low, high] of [
    ['maxCostUsd', 0.8, 5],
    ['maxMetricCalls', 130, 4000],
    ['patience', 1, 20],
  ]) {
    const { options, calls } = modelTask(['able', 'dear'], { logDir: temporaryFolder(t), maxMetricCalls: undefined })
    const first = await optimize({ ...options, [limit]: low, reflector: () => `${SEED} and more` })
    assert.deepEqual([first.recommended, statuses(first).able], [null, 'tested'])
    const paid = calls.able.length
    await optimize({ ...options, resume: first.logDir, [limit]: low })
    assert.equal(calls.able.length, paid)
    const result = await optimize({ ...options, resume: first.logDir, [limit]: high })
    assert.deepEqual([result.status, result.recommended, calls.today.length], ['succeeded', 'acme/able', 300])
  }
})

test('a model that goes down in its test drops out, though the scorer has just failed too, and a resume tests it', async t => {
  const { options, calls } = modelTask(['able'], { logDir: temporaryFolder(t), runnerRetries: 0 })
  let [isMended, testCalls] = [false, 0]
  const failing = altered(options.runner.model[0], (reply, { prompt: [, user] }) => {
    if (isMended || !(testCalls || user.content[0].text.startsWith('test'))) return reply
    if (testCalls++) throw Object.assign(new Error('Down.'), { status: 503 })
    return { ...reply, content: [{ type: 'text', text: 'garbled' }] }
  })
  const scorer = row => (row.output === 'garbled' ? JSON.parse(row.output) : options.scorer(row))
  const { options: both } = modelTask(['weak', 'able'])
  const run = { ...options, scorer, prices: both.prices, runner: { model: [both.runner.model[0], failing] } }
  const first = await optimize(run)
  assert.deepEqual([first.decision.answer, statuses(first).able], ['stay', 'dropped'])
  assert.match(first.models[2].reason, /Down/)
  isMended = true
  const before = calls.able.length
  assert.equal((await optimize({ ...run, resume: first.logDir })).recommended, 'acme/able')
  assert.ok(calls.able.length - before <= 240)
})

test('a resume leaves a proven switch as it is', async t => {
  const { options, calls } = modelTask(['weak', 'able'], { logDir: temporaryFolder(t) })
  const [weak, able] = options.runner.model
  const refusing = { ...weak, doGenerate: () => Promise.reject(Object.assign(new Error('No.'), { status: 401 })) }
  const first = await optimize({ ...options, runner: { model: [refusing, able] } })
  const again = await optimize({ ...options, resume: first.logDir, maxMetricCalls: 9000 })
  assert.deepEqual([again.recommended, again.models, calls.weak], ['acme/able', first.models, undefined])
})

test('a reproducible search that goes on after a test keeps back enough for the next one', async t => {
  for (const maxCostUsd of [0.9, 1, 1.1]) {
    const { options } = modelTask(['weak'], { logDir: temporaryFolder(t), maxMetricCalls: undefined })
    const first = await optimize({ ...options, maxCostUsd: 0.73 })
    const { decision, usage } = await optimize({ ...options, resume: first.logDir, maxCostUsd })
    assert.equal(decision.answer, 'stay')
    assert.ok(usage.costUsd > first.usage.costUsd && usage.costUsd <= maxCostUsd)
  }
})

test('a model that scores right at the margin is not said to have had failed calls', async t => {
  const { options } = modelTask(['able'], { logDir: temporaryFolder(t), margin: 0 })
  const same = altered(options.runner.model[0], (reply, { prompt: [, user] }) => ({
    ...reply,
    content: [{ type: 'text', text: replyOf('today', '', user.content[0].text) }],
  }))
  const { logDir } = await optimize({ ...options, runner: { model: [same] } })
  assert.match(await renderReport(logDir, { markdown: true }), /^# Not proven.* right at the margin/)
})

test('with no model to match, one that is always wrong does not stop the others', async () => {
  const { options } = modelTask(['weak', 'able', 'dear'], { match: undefined })
  const [weak, able, dear] = options.runner.model
  const wrong = altered(able, reply => ({ ...reply, content: [{ type: 'text', text: 'unsure' }] }))
  const result = await optimize({ ...options, runner: { model: [weak, wrong, dear] } })
  assert.deepEqual([result.recommended, result.models[1].score], ['acme/dear', 0])
})

test('a model whose thinking makes it dear does not keep the next from being tried, even from the cache', async t => {
  const { options } = modelTask(['able', 'dear'], { cacheDir: temporaryFolder(t), cacheKey: 'one' })
  const [able, dear] = options.runner.model
  const thinking = altered(able, reply => ({ ...reply, usage: { ...reply.usage, outputTokens: 700 } }))
  const prices = { ...options.prices, 'acme/able': { input: 2, output: 2 } }
  for (const _ of [1, 2])
    assert.equal((await optimize({ ...options, prices, runner: { model: [thinking, dear] } })).recommended, 'acme/dear')
})

test('a requirement that rests on too few rows leaves it not proven', async () => {
  const more = { expectedField: 'topic', require: ['recall[ant]>=0.9'] }
  const { decision } = await optimize(modelTask(['able'], more).options)
  assert.deepEqual([decision.answer, decision.rowsToSettle], ['not_proven', (240 * 29) / 20])
})

test('with no model to match, all are searched and the best is named', async () => {
  const result = await optimize(modelTask(['weak', 'able'], { match: undefined }).options)
  assert.deepEqual([result.recommended, result.decision.answer], ['acme/able', 'best'])
  assert.deepEqual(statuses(result), { weak: 'tested', able: 'tested' })
})

test('one limit in dollars holds for all the models, and a higher one finishes the run', async t => {
  for (const maxCostUsd of [0.05, 0.3, 0.655, 0.66, 0.68, 0.7, 0.75]) {
    const more = { maxCostUsd, maxMetricCalls: undefined, logDir: temporaryFolder(t) }
    const { options, calls } = modelTask(['weak', 'able'], more)
    const first = await optimize(options)
    assert.ok(first.usage.costUsd <= maxCostUsd, `${first.usage.costUsd} of ${maxCostUsd}`)
    assert.deepEqual([first.decision.answer, first.status, first.stopReason], [null, 'paused', 'max_cost'])
    const result = await optimize({ ...options, resume: first.logDir, maxCostUsd: 2 })
    assert.deepEqual([result.recommended, calls.today.length], ['acme/able', 300], String(maxCostUsd))
  }
})

test('an eval with a margin fails unless the candidate is proven to be within it', async () => {
  const gate = async (length, wrong, more) => {
    const runner = ({ candidate, row }) => candidate === 'old' || row.n % 100 >= wrong
    const dataset = Array.from({ length }, (_, n) => ({ n }))
    const options = { candidate: 'new', baseline: 'old', dataset, runner, scorer: ({ output }) => output }
    return (await evaluate({ ...options, failIf: 'worse', margin: 0.03, ...more })).gate.passed
  }
  assert.deepEqual([await gate(50, 1, { margin: undefined }), await gate(50, 1)], [true, false])
  assert.deepEqual([await gate(1000, 1, { margin: undefined }), await gate(1000, 1)], [false, true])
  assert.equal(await gate(1000, 3), false)
})

const PRICED = Object.entries(PRICES).map(([name, price]) => `--price openai/${name}=${price},0`)
const priceOf = names => PRICED.filter(flag => [...names, 'today'].some(name => flag.includes(name))).join(' ')
const command = (...names) =>
  `--prompt prompt.txt --dataset rows.jsonl --match openai/today ${names.map(name => `--task-model openai/${name}`).join(' ')}
  ${priceOf(names)} --reflection-model openai/r --examples none --max-metric-calls 900`

async function open(t, { interfere = () => {}, withAnswers = true } = {}) {
  const model = async request => {
    const { body, text, prompt } = request
    if (body.model === 'r') return { text: `Know: ${TOPICS.join(' ')}` }
    return (await interfere(request)) ?? { text: replyOf(body.model, text.match(/Know:[ a-z]*/)[0], prompt) }
  }
  const project = await openProject(t, { on: { model } })
  const dataset = rows('row', 720).map(({ text, topic }) => ({ text, ...(withAnswers && { expected: topic }) }))
  project.write('rows.jsonl', jsonLines(dataset))
  return { project, sentTo: name => project.server.seen.model.filter(({ body }) => body.model === name) }
}

test('a model that keeps failing drops out with the reason, and the winning prompt can be applied', async t => {
  const gone = { status: 404, json: { error: { message: 'The model weak has been retired.' } } }
  const { project } = await open(t, { interfere: ({ body }) => (body.model === 'weak' ? gone : undefined) })
  const { summary, stderr } = succeeds(await project.run(command('weak', 'able')))
  assert.deepEqual([summary.recommended, statuses(summary).weak], ['openai/able', 'dropped'])
  assert.match(summary.models[1].reason, /has been retired/)
  assert.match(stderr, /Switch to openai\/able[\s\S]*has paid for itself after/)
  assert.match(succeeds(await project.command('apply').done).stderr, /That prompt is for openai\/able/)
  assert.match(project.read('prompt.txt'), /ant bee cat/)
})

test("a model drops out whatever its error says, and never for the scorer's failure", async () => {
  const refusal = () => Object.assign(new Error('No access for the scorer team.'), { status: 401 })
  const { options } = modelTask(['weak', 'able'])
  const [weak, able] = options.runner.model
  const refusing = { ...weak, doGenerate: () => Promise.reject(refusal()) }
  const result = await optimize({ ...options, runner: { model: [refusing, able] } })
  assert.deepEqual([result.recommended, statuses(result).weak], ['acme/able', 'dropped'])

  const second = modelTask(['weak', 'able'])
  const scorer = ({ output, row }) => {
    if (second.calls.weak) throw refusal()
    return Number(output === row.topic)
  }
  await assert.rejects(optimize({ ...second.options, scorer }), /No access/)
  assert.equal(second.calls.able, undefined)
})

test('a run that is killed resumes, and pays again for no more than was in flight', UNIX, async t => {
  const whole = await open(t)
  const wanted = succeeds(await whole.project.run(`${command('weak', 'able')} --num-threads 2`)).summary
  const { project, sentTo } = await open(t)
  for (const [nth, name] of ['today', 'weak', 'able'].entries()) {
    const running = project.start(nth ? '--resume latest' : `${command('weak', 'able')} --num-threads 2`)
    await until(() => sentTo(name).length > 20)
    running.child.kill('SIGKILL')
    await running.done
  }
  const { summary } = succeeds(await project.run('--resume latest'))
  assert.deepEqual([summary.recommended, summary.models[0].score], [wanted.recommended, wanted.models[0].score])
  assert.ok(sentTo('today').length <= whole.sentTo('today').length + 2)

  const paid = project.server.seen.model.length
  assert.deepEqual(succeeds(await project.run('--resume latest')).summary.models, summary.models)
  assert.equal(project.server.seen.model.length, paid)
})

test("with no expected answers, today's are taken, once, and the result says that it measures agreement", async t => {
  const { project, sentTo } = await open(t, { withAnswers: false })
  const { summary, stderr } = succeeds(await project.run(`${command('able')} --margin 0.2`))
  assert.deepEqual([summary.decision.measures_agreement, summary.recommended], [true, 'openai/able'])
  assert.deepEqual([sentTo('today').length, summary.models[0].score], [720, 1])
  assert.equal(summary.usage.task.input_tokens, 100 * (720 + sentTo('able').length))
  assert.match(stderr, /measures agreement with it, and not truth/)
  assert.deepEqual(succeeds(await project.run('--resume latest')).summary.models, summary.models)
})

test('free answers wait for a resume that names a judge, whose calls alone are billed as its own', async t => {
  const interfere = ({ body, prompt }) => {
    if (body.model === 'judge') return { text: '{"feedback":"Fine.","score":1}' }
    return { text: `Thank you for writing to us about ${prompt}, which we will look into at once.` }
  }
  const { project, sentTo } = await open(t, { withAnswers: false, interfere })
  assert.match((await project.run(command('able'))).stderr, /They are kept, so resume with/)
  const judge = '--resume latest --scorer judge --judge-model openai/judge --price openai/judge=1,0 --rubric'
  const { usage } = succeeds(await project.run(judge, { more: ['It agrees with the expected answer.'] })).summary
  assert.deepEqual([sentTo('today').length, usage.scorer.calls], [720, sentTo('judge').length])
  near(usage.scorer.cost_usd, sentTo('judge').length / 1e4)
})

test('what cannot be compared is refused before any call, and a dry run tries each model', async t => {
  const { project, sentTo } = await open(t)
  for (const [args, message] of [
    [`${command('able')} --task-model openai/unknown`, /no known price for openai\/unknown/],
    [command('able', 'able'), /openai\/able is named twice/],
    [command('today'), /openai\/today is named twice/],
    [command(), /Name each with --task-model/],
    [`${command('able')} --split 0.5,0.5,0`, /test/],
  ]) {
    const { code, stderr } = await project.run(args)
    assert.equal(code, 2, stderr)
    assert.match(stderr, message)
  }
  assert.equal(project.server.seen.model.length, 0)
  const { stderr } = succeeds(await project.run(`${command('weak', 'able')} --dry-run`))
  assert.match(stderr, /scoring one prompt on openai\/today will cost/)
  assert.ok(['today', 'weak', 'able'].every(name => sentTo(name).length > 0 && sentTo(name).length < 10))
})
