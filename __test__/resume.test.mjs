import assert from 'node:assert/strict'
import { cpSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import {
  LOCAL,
  ROOT,
  SERVED,
  UNIX,
  openProject,
  readLines,
  start,
  succeeds,
  temporaryFolder,
  until,
  words,
} from './support/project.mjs'
import { answer, functions, improve, rows } from './support/task.mjs'

const LOG = join('logs', 'run-1')
const FIXED = '--max-iterations 8 --proposal-target-mode fixed'
const snapshot = folder => readdirSync(folder).map(name => [name, readFileSync(join(folder, name), 'utf8')])
const withoutClock = path => readFileSync(path, 'utf8').replace(/"latency_ms":\d+/g, '')

async function cutAtEveryRecord(t, search) {
  const root = temporaryFolder(t)
  let answers = 0
  const parts = {
    seedCandidate: { a: 'Know: ant', b: 'Know: cat' },
    runner: ({ candidate, row }) => (answers++, answer(candidate.a + candidate.b, row)),
    reflector: ({ prompt }) => improve(prompt),
    valset: rows('val', 8),
    testset: rows('test', 2),
    minibatchSize: 2,
    seed: 0,
    search,
  }
  const whole = await optimize(
    functions({ ...parts, logDir: root, maxIterations: search === 'gepa' ? 7 : 3, proposalTargetMode: 'fixed' })
      .options,
  )
  assert.ok(
    search === 'racing' || whole.candidates.some(({ parentIds }) => parentIds.length === 2),
    'the run should include a merge',
  )
  const lines = readFileSync(join(whole.logDir, 'journal.jsonl'), 'utf8').split(/(?<=\n)/)
  let random = 1
  for (let kept = 2; kept <= lines.length; kept++) {
    random = (random * 48271) % 2147483647
    const torn = kept % 2 ? '' : (lines[kept]?.slice(0, 1 + (random % (lines[kept].length - 1))) ?? '{')
    const folder = join(root, 'cut')
    cpSync(whole.logDir, folder, { recursive: true })
    writeFileSync(join(folder, 'journal.jsonl'), lines.slice(0, kept).join('') + torn)
    const { options, calls } = functions({ ...parts, resume: folder })
    answers = 0
    await optimize(options)
    const lost = kind => lines.slice(kept).filter(line => line.includes(`"record":${kind}`)).length
    assert.deepEqual([answers, calls.scorer], [lost('{"answered"'), lost('{"step":{"measured"')])
    for (const name of ['result.json', 'events.jsonl', 'evaluations.jsonl', 'reflections.jsonl', 'best.json']) {
      assert.equal(
        withoutClock(join(folder, name)),
        withoutClock(join(whole.logDir, name)),
        `${name}, cut after line ${kept}`,
      )
    }
  }
}

for (const search of ['gepa', 'racing']) {
  test(`${search}: a journal cut at or inside any record resumes to the same end, and repays only what is missing`, t =>
    cutAtEveryRecord(t, search))
}

test('an adaptive run resumes without repaying, and a finished one can be extended', async t => {
  const controller = new AbortController()
  const paid = []
  const runner = ({ candidate, row }) => (
    paid.push(`${candidate} ${row.id}`) === 45 && controller.abort(),
    answer(candidate, row)
  )
  const paused = await optimize(
    functions({ runner, logDir: temporaryFolder(t), maxMetricCalls: 100, signal: controller.signal }).options,
  )
  const { scorer, reflector } = functions().options
  const resume = more => optimize({ resume: paused.logDir, runner, scorer, reflector, ...more })
  const [finished, again, extended] = [await resume(), await resume(), await resume({ maxMetricCalls: 160 })]
  assert.deepEqual([paused.status, finished.status, again.budget], ['paused', 'succeeded', finished.budget])
  assert.ok(extended.budget.used > finished.budget.used + 40)
  assert.deepEqual([paid.length, new Set(paid).size], [extended.budget.usedMetricCalls, paid.length])
})

test('an extended run does not show the earlier ending as its own, so a kill cannot leave it there', async t => {
  const { logDir } = await optimize(functions({ logDir: temporaryFolder(t), maxIterations: 1 }).options)
  const endings = () => readdirSync(logDir).filter(name => ['report.html', 'result.json'].includes(name))
  const seen = []
  const runner = ({ candidate, row }) => (seen.push(endings().length), answer(candidate, row))
  const { scorer, reflector } = functions().options
  await optimize({ resume: logDir, maxIterations: 3, runner, scorer, reflector })
  assert.deepEqual([[...new Set(seen)], endings().length], [[0], 2])
})

test('format version 1 still opens, and goes on', async t => {
  const folder = temporaryFolder(t)
  cpSync(join(ROOT, '__test__/fixtures/journal-v1'), folder, { recursive: true })
  const { runner, scorer, reflector } = functions().options
  const kept = readLines(join(folder, 'journal.jsonl')).filter(line => line.record?.step?.row).length
  let calls = 0
  const result = await optimize({ resume: folder, runner: call => (calls++, runner(call)), scorer, reflector })
  assert.deepEqual(
    [result.status, result.budget.usedIterations, result.candidates[1].candidate],
    ['succeeded', 4, 'Know: ant eel'],
  )
  assert.ok(kept > 0 && calls > 0)
  assert.equal(result.budget.usedMetricCalls, kept + calls)
})

test('damage, a newer format and changed data are refused, and nothing is overwritten', async t => {
  const project = await openProject(t)
  const { local_log_dir: log } = succeeds(await project.run(LOCAL)).summary
  const [journal, copy] = [join(log, 'journal.jsonl'), join(log, 'valset.json')]
  const cases = [
    [journal, text => text.replace('"scored":1.0', '"scored":0.0'), /line \d+ is damaged/],
    [journal, text => text.split('\n').toSpliced(5, 1).join('\n'), /line 6 is damaged/],
    [journal, text => `${text}garbage\n`, /is damaged/],
    [journal, text => text.replace('"version":2', '"version":3'), /newer.*Upgrade/],
    [copy, text => text.replace('bee', 'yak'), /(validation|valset).* rows .*have changed/],
    ['train.jsonl', text => text.replace('bee', 'yak'), /train rows \(--train .*train\.jsonl\) have changed/],
  ]
  for (const [name, change, message] of cases) {
    const original = project.read(name)
    project.write(name, change(original))
    const before = snapshot(project.path(log))
    const { code, stderr } = await project.run(`--resume ${log} --max-iterations 9`)
    assert.match(stderr, message)
    assert.deepEqual([code, snapshot(project.path(log))], [1, before])
    project.write(name, original)
  }
  assert.match((await project.run(`--resume ${log} --seed 5`)).stderr, /--seed differs/)
  assert.match((await project.run('--resume logs')).stderr, /has no journal/)
})

test('kill -9 changes nothing on the server, and a second process is kept out meanwhile', async t => {
  const story = ({ server }) => server.events.map(event => [event.sequence, event.eventType, event.candidateId])
  const whole = await openProject(t)
  succeeds(await whole.run(`${SERVED} ${FIXED}`))
  const project = await openProject(t, { on: { model: ({ nth }) => nth === 6 && new Promise(() => {}) } })
  const { child, done } = project.start(`${SERVED} ${FIXED}`)
  await until(() => project.server.seen.model.length >= 6)
  assert.match((await project.run(`--resume ${LOG}`)).stderr, /another process/)
  child.kill('SIGKILL')
  await done
  assert.match(project.read(LOG, 'best.txt'), /^Know: ant/)
  succeeds(await project.run(`--resume ${LOG}`))
  assert.deepEqual(story(project), story(whole))
  assert.ok(project.server.seen.candidate.length <= whole.server.seen.candidate.length + 2)
})

for (const [signal, expected] of [
  ['SIGINT', 130],
  ['SIGTERM', 143],
]) {
  test(`${signal} keeps the reflection in flight, pauses the run, and says how to resume`, UNIX, async t => {
    const project = await openProject(t)
    const { child, output, done } = project.start(`${SERVED} --max-iterations 2 --max-proposal-jobs 1`)
    project.server.on.model = ({ nth }) =>
      nth === 1 && child.kill(signal) && until(() => /Stopping/.test(output.stderr))
    const { code, stderr } = await done
    assert.deepEqual(
      [code, project.server.statuses(), JSON.parse(project.read(LOG, 'result.json')).status],
      [expected, ['paused'], 'paused'],
    )
    succeeds(await project.command(/To continue: npx orizu-gepa (.*)/.exec(stderr)[1]).done)
    assert.deepEqual(
      [project.server.statuses(), project.server.seen.model.length],
      [['paused', 'running', 'succeeded'], 2],
    )
  })
}

test('a second signal stops at once, without the call that the first would have waited for', UNIX, async t => {
  const project = await openProject(t)
  const { child, output, done } = project.start(`${LOCAL} --max-proposal-jobs 1`)
  project.server.on.model = async () => {
    child.kill('SIGINT')
    await until(() => /Stopping/.test(output.stderr))
    child.kill('SIGINT')
    await done
  }
  const { code, summary } = await done
  assert.deepEqual([code, summary.status, summary.usage.reflection.calls], [130, 'paused', 0])
})

test('a disk that takes no more stops the run, resumably', UNIX, async t => {
  const project = await openProject(t)
  const command = [process.execPath, join(ROOT, 'js/bin/orizu-gepa.js'), 'run', ...words(`${LOCAL} ${FIXED}`)]
  const limited = await start('sh', ['-c', 'ulimit -f 40 && exec "$@"', 'sh', ...command], {
    cwd: project.dir,
    env: project.env,
  }).done
  assert.match(limited.stderr, /error: cannot write .*Free some space[^]*--resume/)
  assert.deepEqual(
    [limited.code, JSON.parse(project.read(limited.summary.local_log_dir, 'result.json')).status],
    [1, 'failed'],
  )
  const [resumed, whole] = [
    await project.run(`--resume ${limited.summary.local_log_dir}`),
    await project.run(`${LOCAL} ${FIXED}`),
  ].map(succeeds)
  assert.deepEqual(
    [resumed.summary.best_candidate_id, resumed.summary.budget],
    [whole.summary.best_candidate_id, whole.summary.budget],
  )
})
