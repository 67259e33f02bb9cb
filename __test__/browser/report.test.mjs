// The page as a whole: its verdict, its safety and its size.
import assert from 'node:assert/strict'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { openPage, openReport } from '../support/browser.mjs'
import { LOCAL, UNIX, openProject, succeeds, words } from '../support/project.mjs'
import { answer, improve, rows } from '../support/task.mjs'

const figures = async page =>
  Object.fromEntries(
    await page.$$eval('.figures > div', tiles =>
      tiles.map(tile => ['dt', 'b'].map(tag => tile.querySelector(tag).textContent)),
    ),
  )

test('the verdict has the cost, the time and the growth beside it, and the timeline comes last', async t => {
  const runner = ({ candidate, row, report }) => (report({ costUsd: 0.001 }), answer(candidate, row))
  const { page, result } = await openReport(t, { maxIterations: 8, testset: rows('test', 48), runner })
  assert.match(await page.textContent('#verdict'), /beats the seed on held-out rows.*95% paired/)
  const { Cost, Time, Length } = await figures(page)
  assert.deepEqual([Cost, Length], [`$${result.usage.costUsd.toFixed(4)}`, `9 → ${result.bestCandidate.length}`])
  assert.match(Time, /\ds$/)
  assert.equal(
    (await page.locator('#winner ins').allTextContents()).join(''),
    result.bestCandidate.replace('Know: ant', ''),
  )
  const all = result.candidates.length + result.partialCandidates.length
  for (const marks of ['#progress circle', '#lineage .chip']) assert.equal(await page.locator(marks).count(), all)
  const ends = await page.$eval('main', main => [main.children[1].id, main.lastElementChild.id])
  assert.deepEqual([ends, await page.locator('#unfinished, #left-out').count()], [['verdict', 'timeline'], 0])
})

test('five of eight test rows fixed is not proven, and the report says how many would settle it', async t => {
  const testset = [...'ant ant ant bee cat dog eel fox'.split(' ').entries()].map(([id, topic]) => ({
    text: `message ${id}`,
    topic,
  }))
  const reflector = () => 'Know: ant bee cat dog eel fox'
  const { page } = await openReport(t, { testset, reflector })
  assert.equal(await page.textContent('h1'), 'Not proven: on held-out rows the difference could be chance')
  assert.match(await page.textContent('#verdict'), /interval of -0\.0\d+ to .* about 1\d rows would settle it/)
})

test(
  'a killed or paused run says that it is unfinished, what it spent, and a command that resumes it',
  UNIX,
  async t => {
    for (const signal of ['SIGKILL', 'SIGTERM']) {
      const project = await openProject(t)
      const running = project.start(`${LOCAL} --max-iterations 6 --price task=1000,0`)
      project.server.on.model = ({ nth }) => void (nth === 3 && running.child.kill(signal))
      await running.done
      const log = join('logs', readdirSync(project.path('logs'))[0])
      succeeds(await project.command(`report ${log}`).done)
      const page = await openPage(t, project.path(log))
      assert.match(await page.textContent('h1'), /unfinished/)
      const answered = project.lines(log, 'journal.jsonl').filter(line => line.record?.answered).length
      assert.equal((await figures(page)).Cost, `$${(answered / 100).toFixed(4)}`)
      const [, , ...args] = words(await page.textContent('#unfinished code'))
      succeeds(await project.command(args.join(' ')).done)
      await page.reload()
      assert.equal(await page.locator('#unfinished').count(), 0)
    }
  },
)

test('so does a killed eval', UNIX, async t => {
  const project = await openProject(t)
  const folders = '--candidate-runner-dir candidate --scorer-runner-dir scorer --num-threads 1'
  const running = project.command(`eval --prompt prompt.txt --dataset train.jsonl ${folders} --price task=1000,0`)
  project.server.on.candidate = ({ nth }) => void (nth === 6 && running.child.kill('SIGKILL'))
  await running.done
  const log = join('logs', readdirSync(project.path('logs'))[0])
  succeeds(await project.command(`report ${log}`).done)
  const page = await openPage(t, project.path(log))
  const said = [await page.textContent('h1'), (await figures(page)).Cost, await page.textContent('#unfinished code')]
  assert.deepEqual(said, ['The eval is unfinished', '$0.0500', `npx orizu-gepa eval --resume ${log}`])
})

test('raw scores, crashes and trade-offs are drawn', async t => {
  let children = 0
  const { page } = await openReport(t, {
    search: 'gepa',
    seedCandidate: 'x',
    scoreRange: 'unbounded',
    runnerRetries: 0,
    runner: ({ candidate, row }) => (row.id === 'val-3' ? assert.fail('a crash') : candidate.length),
    scorer: ({ output }) => 250 * output,
    reflector: () => 'x'.repeat(1 + ++children),
  })
  assert.match(await page.textContent('#progress'), /400.*1000/)
  assert.match(await page.textContent('#trade-offs'), /seed 250Length: 1 character/)
  assert.match(await page.textContent('.finding.errored'), /row val-3.*failed.*a crash/)
})

test("users' text stays text", async t => {
  const hostile = '</script><img src=x onerror="document.title=1"><!-- {data} $&'
  const marked = row => ({ ...row, id: row.id + hostile, [hostile]: hostile })
  const { page } = await openReport(t, {
    trainset: rows('train', 24).map(marked),
    valset: rows('val', 12).map(marked),
    runner: ({ candidate, row }) => answer(candidate, row).replace('unsure', hostile),
    scorer: ({ output, row }) => ({
      score: output === row.topic,
      feedback: `needs ${row.topic}`,
      metrics: { [hostile]: 1, toString: 2 },
    }),
    reflector: ({ prompt }) => `${improve(prompt)} ${hostile}`,
    allowCopiedRows: true,
  })
  await page.click('#lineage .chip.winner')
  for (const id of ['#winner', '#rows', '#lineage', '#panel'])
    assert.ok((await page.textContent(id)).includes(hostile), id)
  assert.deepEqual([await page.locator('img').count(), await page.title()], [0, 'orizu-gepa report'])
})

test('text is readable in light and dark', async t => {
  const { page } = await openReport(t, {})
  const luminance = colour => {
    const [r, g, b] = colour.match(/\d+/g).map(part => ((part / 255 + 0.055) / 1.055) ** 2.4)
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
  }
  const style = (selector, name) =>
    page.$eval(selector, (element, name) => getComputedStyle(element)[name], name).then(luminance)
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme })
    for (const pair of ['h1 header', '.soft header', 'ins ins', '.chip.winner .chip.winner', '.score.bad .call']) {
      const [text, ground] = pair.split(' ')
      const ratio = (await style(text, 'color')) / (await style(ground, 'backgroundColor'))
      assert.ok(Math.max(ratio, 1 / ratio) > 4.5, `${text} in ${colorScheme}`)
    }
  }
})

/** A run in which every child is validated, and every output is different and hard to escape. */
function crowded(candidates, rowCount) {
  let children = 0
  return {
    valset: rows('val', rowCount).map(row => ({ ...row, text: `${row.text} ${'<long> '.repeat(300)}` })),
    runner: ({ candidate, row }) => `${candidate.length} ${row.id} ${'<ü>'.repeat(8)}`,
    scorer: ({ output, row }) => {
      const length = parseInt(output)
      return row.id.startsWith('train')
        ? length / 1e5
        : ((length * 31 + Number(row.id.slice(4))) % 97) / 970 + length / 1e4
    },
    reflector: ({ candidate }) => `${candidate} rule ${++children}`,
    maxIterations: candidates - 1,
    search: 'gepa',
    numThreads: 32,
  }
}

for (const count of [28, 129]) {
  test(`a lineage of ${count} candidates has a label on each, and the winner in view`, async t => {
    const { page } = await openReport(t, crowded(count, 6))
    const labels = await page.locator('#lineage .chip').allTextContents()
    assert.equal(new Set(labels).size, count)
    assert.ok(labels.every(label => /^(seed|(winner )?#\d+) \d\.\d\d$/.test(label)))
    const [frame, winner] = await Promise.all(
      ['.descent', '#lineage .chip.winner'].map(part => page.locator(part).boundingBox()),
    )
    assert.ok(winner.y >= frame.y && winner.y + winner.height <= frame.y + frame.height)
    assert.ok(await page.$eval('.descent', tree => tree.scrollWidth === tree.clientWidth))
  })
}

test('300 candidates by 500 rows stay under 10 MB, and the page says what it leaves out', async t => {
  const { page, result } = await openReport(t, crowded(300, 500))
  assert.equal(result.candidates.length, 300)
  assert.ok(statSync(join(result.logDir, 'report.html')).size < 10e6)
  assert.deepEqual(
    await page
      .locator('#heat canvas')
      .nth(1)
      .evaluate(({ width, height }) => [width, height]),
    [500, 300],
  )
  assert.match(await page.textContent('#left-out'), /output and feedback of \d+ calls.*evaluations\.jsonl/)
  await page
    .locator('#heat canvas')
    .nth(1)
    .click({ position: { x: 3, y: 3 } })
  assert.match(await page.locator('#panel .call').first().textContent(), /winner.*Output\d+ val-\d+ <ü>/)
})

test('with more rows than fit, the counts are still of them all', async t => {
  const { page } = await openReport(t, {
    valset: rows('val', 4800),
    reflector: () => 'Know: ant bee cat dog eel fox gnu hen owl pig ram',
  })
  assert.match(await page.textContent('#rows'), /Validation rows fixed: 4000.*has the first \d+.*still wrong: 400/)
  assert.match(await page.textContent('#left-out'), /\d+ rows with their scores/)
})
