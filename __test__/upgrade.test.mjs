// Log folders that release 227c738 wrote. `fixtures/v1/runs.mjs` says what each one holds.
import assert from 'node:assert/strict'
import { copyFileSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { gunzipSync } from 'node:zlib'
import { optimize, renderReport } from 'orizu-gepa'
import { RUNS, rows, textOf } from './fixtures/v1/runs.mjs'
import { ROOT, readLines, temporaryFolder } from './support/project.mjs'
import { TOKEN, startServer } from './support/server.mjs'

/** The fields that the released build gave. */
const asReleased = candidates =>
  candidates.map(({ id, parentIds, iteration, candidate, score }) => ({ id, parentIds, iteration, candidate, score }))

/** A resume writes the events afresh, with today's wording and further budget figures. */
const outline = events =>
  events
    .trim()
    .split('\n')
    .map(line => JSON.parse(line, (key, value) => (NEWER_FIELDS.test(key) ? undefined : value)))
const NEWER_FIELDS =
  /^(decision_rule|failure_reason|used_reflection_failure_metric_charges|approx_metric_call_limit|iteration_budget|iterations_remaining)$/

function unpack(t, name) {
  const [from, folder] = [join(ROOT, '__test__/fixtures/v1', name), temporaryFolder(t)]
  for (const file of readdirSync(from)) {
    writeFileSync(join(folder, file.replace('.gz', '')), gunzipSync(readFileSync(join(from, file))))
  }
  const read = file => readFileSync(join(folder, file), 'utf8')
  return { folder, read, journal: read('journal.jsonl'), events: read('events.jsonl') }
}

/** Each text and row that the old journal has a result for. */
function paidFor({ folder }) {
  const texts = new Map()
  for (const { event_type: type, candidate_id: id, payload } of readLines(join(folder, 'events.jsonl'))) {
    if (type === 'run_started') texts.set('seed', payload.seed_candidate_text)
    if (type === 'candidate_proposed') texts.set(id, payload.prompt_body)
  }
  const keys = readLines(join(folder, 'journal.v1.jsonl')).map(line => line.record?.step?.row)
  const answered = keys.filter(row => row && !row[1].failed).map(([key]) => key)
  const prefixes = { train: 'train', validation: 'val', test: 'test' }
  return new Set(answered.map(key => `${texts.get(key.candidate)} ${prefixes[key.split]}-${key.row}`))
}

for (const [name, { roles, extension, exact }] of Object.entries(RUNS)) {
  test(`the ${name} run gives its report, goes on from the same events, and pays for nothing twice`, async t => {
    const old = unpack(t, name)
    assert.match(await renderReport(old.folder, { markdown: true }), /^- Validation score: \d/m)
    assert.equal(old.read('journal.jsonl'), old.journal)
    const server = await startServer({ train: rows('train', 24), validation: rows('val', 6) })
    t.after(server.close)
    Object.assign(process.env, { ORIZU_API_URL: server.url, ORIZU_TOKEN: TOKEN })
    const calls = []
    const runner = call => (calls.push(`${textOf(call.candidate)} ${call.row.id}`), roles.runner(call))
    const resume = more => optimize({ ...roles, runner, resume: old.folder, serverWaitSeconds: 20, ...more })
    const result = await resume(extension)

    assert.equal(result.status, 'succeeded')
    const oldEvents = outline(old.events)
    assert.deepEqual(outline(old.read('events.jsonl')).slice(0, oldEvents.length), oldEvents)
    assert.equal(old.read('journal.v1.jsonl'), old.journal)
    assert.match(old.read('journal.jsonl'), /^\{"format":"orizu-gepa-journal","version":2\}/)
    const paid = paidFor(old)
    // Where rows fail, a probe runs the seed again on a row that works.
    const repeats = new Set(calls.filter(call => paid.has(call)))
    assert.ok(paid.size > 10 && repeats.size <= (name === 'outage' ? 1 : 0), [...repeats].join())
    if (exact) assert.deepEqual(asReleased(result.candidates), JSON.parse(old.read('expected.json')))
    if (name === 'undelivered') {
      const waiting = readLines(join(old.folder, 'events.jsonl')).filter(line => line.event_layer !== 'system')
      assert.deepEqual(
        server.events.map(event => event.sequence),
        waiting.slice(20).map(line => line.sequence),
      )
    }

    const [events, before] = [old.read('events.jsonl'), calls.length]
    await resume()
    assert.deepEqual([old.read('events.jsonl'), calls.length], [events, before])
  })
}

test('an upgrade that was killed half way starts again', async t => {
  const old = unpack(t, 'killed')
  writeFileSync(join(old.folder, '.journal.upgrading'), '{"format":"orizu-gepa-journal","version":2}\n{"crc":')
  copyFileSync(join(old.folder, 'valset.json'), join(old.folder, 'journal.v1.jsonl'))
  const result = await optimize({ ...RUNS.killed.roles, resume: old.folder })
  assert.deepEqual(asReleased(result.candidates), JSON.parse(old.read('expected.json')))
  assert.equal(old.read('journal.v1.jsonl'), old.journal)
})

test('a resume that is refused leaves an old folder as it was', async t => {
  const old = unpack(t, 'killed')
  const before = readdirSync(old.folder)
  const resume = more => optimize({ ...RUNS.killed.roles, resume: old.folder, ...more })
  await assert.rejects(resume({ search: 'racing' }), /`search` differs/)
  writeFileSync(join(old.folder, 'journal.jsonl'), old.journal.replace('"score":1.0', '"score":0.0'))
  await assert.rejects(resume(), /journal\.jsonl: line 3 is damaged/)
  assert.deepEqual(readdirSync(old.folder).sort(), [...before, 'journal.lock'].sort())
})
