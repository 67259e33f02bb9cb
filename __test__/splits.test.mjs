import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { temporaryFolder } from './support/project.mjs'

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n))
const TICKETS = times(200, n => ({ text: `my order ${n} is late`, customer: `c${n % 40}`, gold: 'abc'[n % 3] }))
const ROLES = { runner: () => 0.5, scorer: ({ output }) => output, reflector: ({ candidate }) => `${candidate}!` }
const run = more => optimize({ seedCandidate: 'seed', expectedField: 'gold', maxIterations: 1, ...ROLES, ...more })

async function splitsOf(t, options) {
  const { logDir } = await run({ ...options, logDir: temporaryFolder(t) })
  const read = name => JSON.parse(readFileSync(`${logDir}/${name}set.json`, 'utf8'))
  return ['train', 'val', 'test'].map(name => read(name).rows.map(({ row }) => row))
}
const valuesOf = (splits, column) => splits.map(rows => [...new Set(rows.map(row => row[column]))].sort())

test('sorting, copying and other columns move no row', async t => {
  const before = valuesOf(await splitsOf(t, { dataset: TICKETS }), 'text')
  const copies = TICKETS.slice(0, 50).map((row, n) => ({ ...row, customer: `new${n}` }))
  const dataset = [...copies, ...TICKETS.toReversed()].map((row, n) => ({ number: n, ...row }))
  assert.deepEqual(valuesOf(await splitsOf(t, { dataset }), 'text'), before)
  assert.deepEqual(valuesOf(await splitsOf(t, { dataset, inputField: 'text' }), 'text'), before)
})

test("groupBy keeps each customer in one split, and a customer's rows count as one in an interval", async t => {
  const customers = valuesOf(await splitsOf(t, { dataset: TICKETS, groupBy: 'Customer' }), 'Customer')
  assert.deepEqual([customers.flat().length, customers.every(split => split.length > 3)], [40, true])

  const lowEnd = async more =>
    (await evaluate({ candidate: 'a', dataset: TICKETS, runner: () => 1, scorer: ROLES.scorer, ...more })).interval[0]
  assert.deepEqual([(await lowEnd()).toFixed(2), (await lowEnd({ groupBy: 'customer' })).toFixed(2)], ['0.98', '0.91'])
  await assert.rejects(run({ dataset: TICKETS, groupBy: 'client' }), /"client", which no row has/)
})

test("test rows that are in the user's other files are neither paid for nor in the verdict, even after a resume", async t => {
  const [trainset, valset] = [TICKETS.slice(0, 30), TICKETS.slice(30, 50)]
  const copies = [trainset[0], valset[0]].map(row => ({ text: ` ${row.text.toUpperCase()}`, gold: 'x' }))
  const options = { trainset, valset, testset: [...copies, ...TICKETS.slice(50, 60)], logDir: temporaryFolder(t) }
  const runner = ({ row }) => (assert.notEqual(row.gold, 'x'), 0.5)
  const first = await run({ ...options, runner })
  const resumed = await run({ ...options, runner, resume: first.logDir, maxIterations: 2 })
  for (const { test: tested, errors } of [first, resumed])
    assert.deepEqual([tested.rows, tested.leftOut, errors.rows], [10, 2, 0])
  await assert.rejects(run({ trainset, valset, testset: copies }), /every test row has the same "text"/)
})

test('a short column that joins the input moves no row, and an unclear input is refused', async t => {
  const words = times(120, n => ({ query: `word${n}`, gold: 'ab'[n % 2] }))
  const before = valuesOf(await splitsOf(t, { dataset: words }), 'query')
  assert.deepEqual(
    valuesOf(await splitsOf(t, { dataset: words.map(row => ({ ...row, reviewed: true })) }), 'query'),
    before,
  )

  const noted = times(240, n => ({
    text: `my order ${n % 40} is late`,
    note: `this one was looked at on day ${n}`,
    gold: 'a',
  }))
  await assert.rejects(run({ dataset: noted }), /the same "text" and differ in other columns.*`inputField`/)
  assert.equal(valuesOf(await splitsOf(t, { dataset: noted, inputField: 'text' }), 'text').flat().length, 40)
})

test('a column that an option names and no row has is refused, for functions too', async () => {
  const columns = 'which no row has. The columns are: text, customer, gold'
  await assert.rejects(run({ dataset: TICKETS, inputField: 'txet' }), new RegExp(`"txet", ${columns}`))
  const { runner, scorer } = ROLES
  await assert.rejects(
    evaluate({ candidate: 'seed', dataset: TICKETS, expectedField: 'label', runner, scorer, noLocalLog: true }),
    new RegExp(`"label", ${columns}`),
  )
})
