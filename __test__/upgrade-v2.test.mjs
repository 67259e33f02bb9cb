// Log folders that release 60a7b23 wrote. `fixtures/v2/runs.mjs` says what each one holds.
import assert from 'node:assert/strict'
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { gunzipSync } from 'node:zlib'
import { evaluate, optimize, renderReport } from 'orizu-gepa'
import { RUNS, WINDOWS_CSV, textOf } from './fixtures/v2/runs.mjs'
import { ROOT, readLines, temporaryFolder } from './support/project.mjs'

function unpack(t, name) {
  const [from, folder] = [join(ROOT, '__test__/fixtures/v2', name), temporaryFolder(t)]
  for (const file of readdirSync(from)) {
    writeFileSync(join(folder, file.replace('.gz', '')), gunzipSync(readFileSync(join(from, file))))
  }
  const read = file => (existsSync(join(folder, file)) ? readFileSync(join(folder, file), 'utf8') : '')
  return { folder, read }
}

const answersIn = folder => readLines(join(folder, 'journal.jsonl')).filter(line => line.record?.answered).length

for (const [name, { roles, extension }] of Object.entries(RUNS)) {
  test(`the ${name} folder gives its report, and goes on with its own splits and events`, async t => {
    const { folder, read } = unpack(t, name)
    const splits = () => ['trainset.json', 'valset.json', 'testset.json'].map(read)
    const old = {
      events: read('events.jsonl'),
      result: JSON.parse(read('result.json') || null),
      splits: splits(),
      answers: answersIn(folder),
    }
    assert.match(await renderReport(folder), /<html/)
    const markdown = await renderReport(folder, { markdown: true })
    assert.ok(markdown.includes(old.result ? (old.result.best_score ?? old.result.score).toFixed(3) : 'unfinished'))

    const calls = []
    const runner = call => (calls.push(`${textOf(call.candidate)} ${call.row.text}`), roles.runner(call))
    const resume = more => (name === 'eval' ? evaluate : optimize)({ ...roles, runner, resume: folder, ...more })
    if (old.result) {
      const same = await resume()
      assert.deepEqual([same.bestScore ?? same.score, calls], [old.result.best_score ?? old.result.score, []])
    }
    const dataset = join(temporaryFolder(t), 'rows.csv')
    writeFileSync(dataset, WINDOWS_CSV)
    const result = await resume({ ...extension, ...(name === 'windows1252' && { dataset }) })

    assert.equal(result.status, 'succeeded')
    assert.deepEqual(splits(), old.splits)
    // A resume writes the events afresh, and budgets have gained a figure.
    const events = read('events.jsonl').replace(/"used_reflection_failure_metric_charges":\d+,/g, '')
    assert.ok(events.startsWith(old.events))
    assert.equal(calls.length > 0, name !== 'eval')
    assert.equal(Math.round(1000 * result.usage.task.costUsd), old.answers + calls.length)
    assert.equal(new Set(calls).size, calls.length)
  })
}
