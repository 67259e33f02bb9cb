import assert from 'node:assert/strict'
import { cpSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { optimize, renderReport } from 'orizu-gepa'
import { SERVED, openProject, succeeds, temporaryFolder } from './support/project.mjs'
import { functions } from './support/task.mjs'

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
    reversed: text => text.split('\n').toReversed().join('\n'),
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
