// The rules that hold under the defaults, whatever the world does. WORLDS=500 tries more of them.
import assert from 'node:assert/strict'
import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { temporaryFolder } from './support/project.mjs'
import { SECRET, SEED, makeWorld } from './support/unkind-world.mjs'

const WORLDS = Number(process.env.WORLDS ?? 60)
const BAR = 0.6
const sum = numbers => numbers.reduce((total, number) => total + number, 0)
process.env.UNKIND_SERVICE_TOKEN = SECRET

function checkBill(world, { usage }, limit) {
  const bill = sum(world.charges)
  // Thinking that a reply does not report can only be estimated from the replies that do.
  const margin = world.traits.silent > 0 && world.traits.dearChildren > 1 ? 0.75 : 0.1
  if (limit)
    assert.ok(
      bill <= limit + Math.max(margin * limit, ...world.charges) + 1e-9,
      `$${bill} was billed under a limit of $${limit}`,
    )
  if (usage.task.estimatedCalls === 0)
    assert.ok(Math.abs(usage.costUsd - bill) < 1e-6, `$${usage.costUsd} was reported of $${bill}`)
  else assert.ok(usage.costUsd > 0.6 * bill, `$${usage.costUsd} was estimated for $${bill}`)
  assert.deepEqual([usage.unpriced, usage.task.estimatedCalls > 0 && world.traits.silent === 0], [[], false])
}

function checkVerdict(world, { verdict, interval }, [old, fresh], rows) {
  const gain = world.trueScore(fresh, rows) - world.trueScore(old, rows)
  if (verdict === 'better' || verdict === 'worse')
    assert.equal(gain > 0, verdict === 'better', `"${verdict}" for ${gain}`)
  if (verdict !== 'unchanged')
    assert.ok(interval[0] <= gain + 1e-9 && gain <= interval[1] + 1e-9, `${gain} is outside ${interval}`)
}

async function checkRun(t, seed, seen) {
  const world = makeWorld(seed)
  const limit = world.pick('limit', [
    { maxCostUsd: 0.05 },
    { maxCostUsd: 0.15 },
    { maxCostUsd: 0.5 },
    { maxMetricCalls: 200 },
    { patience: 4 },
  ])
  const { dataset, options, reflector, prices } = world
  const search = world.pick('search', ['racing', 'gepa'])
  const result = await optimize({
    ...options,
    ...limit,
    seedCandidate: SEED,
    dataset,
    reflector,
    prices,
    search,
    seed,
    failUnder: BAR,
    allowDegenerateSeed: true,
    logDir: temporaryFolder(t),
  })
  const read = name => readFileSync(join(result.logDir, name), 'utf8')
  const [train, validation, held] = ['train', 'val', 'test'].map(name =>
    JSON.parse(read(`${name}set.json`)).rows.map(({ row }) => row),
  )

  assert.equal(result.status, 'succeeded')
  checkBill(world, result, limit.maxCostUsd)
  assert.ok(world.shownToReflector.prompts.length <= 200)

  const searched = new Set([...train, ...validation].map(row => world.numberOf(row.text)))
  for (const n of held.map(row => world.numberOf(row.text)))
    assert.ok(!searched.has(n) && !world.shownToReflector.inputs.has(n))
  assert.ok(
    ![...readdirSync(result.logDir).map(read), ...world.shownToReflector.prompts, JSON.stringify(result)]
      .join()
      .includes(SECRET),
  )

  const winner = result.bestCandidate
  assert.ok(
    winner === SEED || world.trueScore(winner, validation) > world.trueScore(SEED, validation),
    'the winner is no better',
  )
  if (result.gate.passed) assert.ok(world.trueScore(winner, held) >= BAR, 'a gate passed on missing rows')
  if (!result.test) return assert.ok(limit.maxCostUsd && !result.gate.passed)
  checkVerdict(world, result.test, [SEED, winner], held)
  assert.ok(!(world.traits.memorizes && result.test.verdict === 'better'), 'memorizing was proven better')
  const again = await evaluate({ ...makeWorld(seed).options, candidate: winner, dataset: held })
  assert.equal(again.score, result.test.bestScore)
  seen.add(result.test.verdict).add(`gate ${result.gate.passed}`)
}

async function checkEval(seed, seen) {
  const world = makeWorld(seed)
  const { dataset, options, prices } = world
  const maxCostUsd = world.pick('limit', [0.02, 0.1, undefined, undefined])
  const result = await evaluate({
    ...options,
    candidate: 'child1',
    baseline: SEED,
    dataset,
    prices,
    maxCostUsd,
    failUnder: BAR,
  })
  checkBill(world, result, maxCostUsd)
  for (const row of result.rows) assert.ok(!row.error || !row.score, `a row with an error scored ${row.score}`)
  if (result.gate.passed) assert.ok(world.trueScore('child1', dataset) >= BAR, 'a gate passed on missing rows')
  if (result.comparison) checkVerdict(world, result.comparison, [SEED, 'child1'], dataset)
  seen.add(result.comparison?.verdict ?? result.stopReason).add(`gate ${result.gate.passed}`)
}

/** Several at once, since most of the time goes in waiting out failures. */
async function inEveryWorld(check) {
  let next = 0
  const lane = async () => {
    for (let seed; (seed = next++) < WORLDS;) {
      await check(seed).catch(error => {
        error.message += `\nin world ${seed}: ${JSON.stringify(makeWorld(seed).traits)}`
        throw error
      })
    }
  }
  await Promise.all(Array.from({ length: 10 }, lane))
}

test('a run keeps its limit, ends, leaks nothing, and claims only what is true', async t => {
  const seen = new Set()
  await inEveryWorld(seed => checkRun(t, seed, seen))
  // Rules that held only because nothing was ever claimed would prove little.
  for (const outcome of ['better', 'unclear', 'gate true', 'gate false']) assert.ok(seen.has(outcome), outcome)
})

test('so does an eval', async () => {
  const seen = new Set()
  await inEveryWorld(seed => checkEval(seed, seen))
  for (const outcome of ['better', 'unclear', 'max_cost', 'gate true', 'gate false'])
    assert.ok(seen.has(outcome), outcome)
})
