import assert from 'node:assert/strict'
import { cpSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate, optimize, renderReport } from 'orizu-gepa'
import { SERVED, openProject, succeeds, temporaryFolder } from './support/project.mjs'
import { answer, functions, judge, rows } from './support/task.mjs'

test("a report can be made from 0.3.7's files alone, even with no result", async t => {
  const project = await openProject(t)
  const { summary } = succeeds(await project.run(`${SERVED} --compat 0.3.7`))
  const log = summary.local_log_dir
  for (const name of ['journal.jsonl', 'timeline.jsonl', 'controller.jsonl', 'report.html', 'result.json'])
    rmSync(project.path(log, name))
  const { stdout } = succeeds(await project.command(`report ${log} --markdown`).done)
  assert.ok(
    stdout.includes(`winner ${summary.best_score.toFixed(3)}`) && stdout.includes(project.read(log, 'best.txt')),
  )
  assert.match(stdout, /Validation rows fixed: [1-9]/)
  assert.equal(succeeds(await project.command(`report ${log}`).done).stdout.trim(), join(log, 'report.html'))
  assert.ok(project.read(log, 'report.html').includes(summary.best_candidate_id))
  assert.match((await project.command('report logs').done).stderr, /no events\.jsonl/)
})

test("users' text cannot break out of a Markdown fence", async t => {
  const winner = 'Know: ant bee cat dog eel fox gnu hen owl pig ram yak\n````\n# Not a heading'
  const { logDir } = await optimize(functions({ logDir: temporaryFolder(t), reflector: () => winner }).options)
  assert.ok((await renderReport(logDir, { markdown: true })).includes(`\n\`\`\`\`\`text\n${winner}\n\`\`\`\`\`\n`))
})

test('a report needs only the journal and the rows, and is refused if they are damaged', async t => {
  const { logDir } = await optimize(functions({ logDir: temporaryFolder(t), maxIterations: 4 }).options)
  const whole = await renderReport(logDir, { markdown: true })
  const damages = {
    halved: text => text.slice(0, text.length / 2),
    replaced: () => '[1]\n"x"\n',
    reversed: text => [...text].toReversed().join(''),
  }
  for (const name of readdirSync(logDir).filter(name => /\.jsonl?$/.test(name))) {
    for (const [how, damage] of Object.entries(damages)) {
      const copy = temporaryFolder(t)
      cpSync(logDir, copy, { recursive: true })
      writeFileSync(join(copy, name), damage(readFileSync(join(logDir, name), 'utf8')))
      const page = await renderReport(copy, { markdown: true }).catch(error => error.code)
      // That is what a kill leaves.
      if (name === 'journal.jsonl' && how === 'halved') assert.match(page, /Know: ant/)
      else if (/^journal|set\.json$/.test(name)) assert.equal(page, 'LOG_FOLDER', `${name} ${how}`)
      else assert.equal(page, whole, `${name} ${how}`)
    }
  }
})

test('a winner that only meets a requirement is not said to lead', async t => {
  const more = { seedCandidate: 'Know: ant bee', reflector: () => 'Know: ant', require: ['chars<=9'], search: 'gepa' }
  const { logDir, bestCandidate } = await optimize(functions({ logDir: temporaryFolder(t), ...more }).options)
  assert.equal(bestCandidate, 'Know: ant')
  assert.match(await renderReport(logDir, { markdown: true }), /^# The winner scores no better than the seed/)
})

test("the report's length of several components is their chars metric", async t => {
  const more = { seedCandidate: { a: 'Know: ant', b: 'style' }, runner: () => 'ant', reflector: () => 'other' }
  const { logDir, seedMetrics } = await optimize(functions({ logDir: temporaryFolder(t), ...more }).options)
  assert.equal(seedMetrics.chars, 14)
  assert.match(await renderReport(logDir, { markdown: true }), /Length: 14 \(characters\)/)
})

const pageData = async logDir =>
  JSON.parse((await renderReport(logDir)).match(/<script id="data"[^>]*>(.*?)<\/script>/s)[1])

for (const search of ['racing', 'gepa']) {
  test(`${search}: the report's figures are the result's`, async t => {
    const runner = ({ candidate, row, report }) => (report({ costUsd: 0.001 }), answer(candidate, row))
    const scorer = ({ output, row, report }) => (report({ costUsd: 0.02 }), judge(output, row))
    const more = { search, runner, scorer, testset: rows('test', 12), maxIterations: 8, logDir: temporaryFolder(t) }
    const result = await optimize(functions(more).options)
    const page = await pageData(result.logDir)
    const outline = ({ id, score, metrics }) => [id, score, metrics]
    const validated = page.candidates.filter(candidate => candidate.score !== null)
    assert.ok(validated.length > 1)
    assert.deepEqual(validated.map(outline).sort(), result.candidates.map(outline).sort())
    assert.equal(page.candidates[page.after].id, result.bestCandidateId)
    assert.equal(page.candidates[page.after].metrics.cost.toFixed(6), '0.001000')
    const figures = Object.fromEntries(page.summary.figures.map(({ name, value }) => [name, value]))
    const change = ({ seedScore, bestScore }) => `${seedScore.toFixed(3)} → ${bestScore.toFixed(3)}`
    assert.deepEqual(
      [figures['Validation score'], figures['Test score'], figures.Cost],
      [change(result), change(result.test), `$${result.usage.costUsd.toFixed(2)}`],
    )
  })
}

test("an eval's report compares components by name, in whatever order they were given", async t => {
  const { logDir } = await evaluate({
    candidate: { system: 'Know: ant bee', style: 'Be brief.' },
    baseline: { style: 'Be brief.', system: 'Know: ant' },
    dataset: rows('row', 4),
    runner: ({ candidate, row }) => answer(candidate.system, row),
    scorer: ({ output, row }) => judge(output, row),
    logDir: temporaryFolder(t),
  })
  const changes = (await renderReport(logDir, { markdown: true })).match(/^[+-][A-Z].*/gm)
  assert.deepEqual(changes, ['-Know: ant', '+Know: ant bee'])
})

test('a key that a row holds is not in the report', async t => {
  const key = 'sk-proj-0123456789abcdefghijklmnop'
  process.env.OPENAI_API_KEY = key

  const valset = rows('val', 4).map(row => ({ ...row, text: `${row.text} ${key}` }))
  const { logDir } = await optimize(functions({ valset, maxIterations: 1, logDir: temporaryFolder(t) }).options)
  delete process.env.OPENAI_API_KEY
  for (const page of [readFileSync(join(logDir, 'report.html'), 'utf8'), await renderReport(logDir)])
    assert.ok(page.includes('val message 1') && !page.includes(key))
})

test('an eval that stopped before its baseline has no rows that are fixed, broken or still wrong', async t => {
  const controller = new AbortController()
  const runner = ({ candidate }) => {
    if (candidate === 'new') return 'wrong'
    controller.abort()
    throw Object.assign(new Error('No.'), { status: 429 })
  }
  const options = { candidate: 'new', baseline: 'old', dataset: rows('row', 3), runner, scorer: () => 0, numThreads: 1 }
  const { logDir } = await evaluate({ ...options, signal: controller.signal, logDir: temporaryFolder(t) })
  assert.doesNotMatch(await renderReport(logDir, { markdown: true }), /Rows (fixed|broken|still wrong)/)
})
