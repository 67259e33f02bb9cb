// What a reader can learn from the report, by pointer, by keyboard and by touch.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate } from 'orizu-gepa'
import { PHONE, openPage, openReport } from '../support/browser.mjs'
import { readLines, temporaryFolder } from '../support/project.mjs'
import { SEED, answer, functions, improve, judge, rows } from '../support/task.mjs'

const panel = page => page.locator('#panel')
const title = page => page.textContent('#panel-title')
const unfold = (scope, name) => scope.locator('summary', { hasText: name }).first().click()
const finding = (page, name) => page.locator('.finding', { has: page.locator('h3', { hasText: name }) })

/** The last validation row has a label that no answer can match. */
const valset = [...rows('val', 11), { id: 'mislabelled', text: 'about an ant', topic: 'ant', gold: 'bee' }]
const withBadLabel = {
  valset: valset.map(row => ({ gold: row.topic, ...row })),
  expectedField: 'gold',
  scorer: ({ output, row }) => judge(output, { topic: row.gold ?? row.topic }),
  maxIterations: 8,
}

test('a candidate in the lineage or the chart shows its text, diff, metrics, examples and reflection', async t => {
  const { page, result } = await openReport(t, {
    search: 'gepa',
    maxIterations: 6,
    scorer: ({ output, row }) => ({ ...judge(output, row), metrics: { tact: 0.25 } }),
    reflector: ({ prompt }) => `Here is the new version:\n\n\`\`\`\n${improve(prompt)}\n\`\`\``,
  })
  const best = result.candidates.find(({ id }) => id === result.bestCandidateId)
  const parent = result.candidates.find(({ id }) => id === best.parentIds[0])
  const reflection = readLines(join(result.logDir, 'reflections.jsonl')).find(
    line => line.child_candidate_id === best.id,
  )
  for (const place of ['#lineage .chip.winner', '#progress circle.winner']) {
    await page.click(place)
    assert.equal(await title(page), `winner #${best.iteration}`)
    assert.equal(await panel(page).locator('ins').textContent(), best.candidate.slice(parent.candidate.length))
    await panel(page).getByRole('button', { name: 'Text', exact: true }).click()
    assert.equal(await panel(page).locator('.component pre').textContent(), best.candidate)
    await unfold(panel(page), 'What the reflector was asked')
    await unfold(panel(page), 'What it replied')
    await panel(page).locator('.reflection pre').nth(1).waitFor()
    assert.deepEqual(await panel(page).locator('.reflection pre').allTextContents(), [
      reflection.prompt,
      reflection.response,
    ])
    const examples = await panel(page).locator('article h4').allTextContents()
    assert.deepEqual(
      examples,
      reflection.row_ids.map(id => `train row ${id}`),
    )
    assert.match(await panel(page).textContent(), /tact0\.25[^]*needs \w+/)
    await panel(page).getByRole('button', { name: 'Close' }).click()
  }
})

test('rejected and partly validated candidates open too', async t => {
  let asked = 0
  const reflector = ({ prompt }) => (++asked % 2 ? `Know: nothing ${'x'.repeat(asked)}` : improve(prompt))
  const gated = await openReport(t, { search: 'gepa', maxProposalJobs: 1, maxIterations: 2, reflector })
  for (const place of ['#lineage .chip.rejected', '#progress circle.rejected']) {
    await gated.page.click(place)
    assert.match(await panel(gated.page).textContent(), /rejected after a trial.*against its parent's[^]*nothing x/)
    await gated.page.keyboard.press('Escape')
  }
  const { page, result } = await openReport(t, { maxIterations: 6, valset: rows('val', 60) })
  const [partial] = result.partialCandidates
  await page.locator('#lineage .chip.partial', { hasText: `#${partial.iteration} ` }).click()
  const expected = `${partial.validationRows} validation rows?.*estimated at ${partial.estimate.toFixed(2)}`
  assert.match(await panel(page).textContent(), new RegExp(expected))
})

test('a cell or a column of the heat map shows the row, the expected answer and the outputs', async t => {
  const { page } = await openReport(t, { ...withBadLabel, search: 'gepa' })
  const unsolved = finding(page, 'Rows that nothing solves')
  await unfold(unsolved, 'Rows that nothing solves')
  assert.match(await unsolved.textContent(), /row val-5.*\d+ candidates tried it\.Expectedfox/)

  const names = await page.locator('#heat .names button').allTextContents()
  const line = names.findIndex(name => name.startsWith('seed'))
  const { width, height } = await page.locator('#heat canvas').nth(1).boundingBox()
  await page
    .locator('#heat canvas')
    .nth(1)
    .click({ position: { x: width - 3, y: ((line + 0.5) * height) / names.length } })
  assert.equal(await title(page), 'validation row val-0')
  assert.match(await panel(page).locator('.call').first().textContent(), /^1\.00seedOutputant/)
  await page.keyboard.press('Escape')
  await page
    .locator('#heat canvas')
    .first()
    .click({ position: { x: width - 3, y: 5 } })
  assert.match(
    await panel(page).textContent(),
    new RegExp(`Expectedant[^]*1 different answer from ${names.length} candidates`),
  )
})

test('a broken test row comes ahead of the rows fixed, with its error and its fields apart', async t => {
  const testset = rows('test', 24).map(({ topic, ...row }) => ({ ...row, essay: 'word '.repeat(20_000), topic }))
  const runner = ({ candidate, row }) =>
    row.id === 'test-12' && candidate !== SEED ? assert.fail('context length exceeded') : answer(candidate, row)
  const { page } = await openReport(t, { testset, runner, expectedField: 'topic', runnerRetries: 0, maxIterations: 6 })
  const titles = await page.locator('#rows h3').allTextContents()
  assert.deepEqual(titles.slice(0, 2), ['Test rows broken: 1', 'Validation rows broken: 0'])
  assert.match(titles[2], /^Test rows fixed: [1-9]/)
  const card = page.locator('#rows article').first()
  assert.ok(await card.isVisible())
  assert.deepEqual(await card.locator('> dl dt').allTextContents(), ['Expected', 'id', 'text', 'essay'])
  assert.equal(await card.locator('.expected dd').textContent(), 'ant')
  assert.match(await card.locator('.call').last().textContent(), /^failed.*Error.*context length exceeded/)
  assert.match(await page.textContent('#left-out'), /The middle of \d+ long texts/)
  await page.fill('#rows input', 'TEST MESSAGE 23')
  assert.deepEqual(await page.locator('#found h4').allTextContents(), ['test row test-23'])
})

test('the winner is copied and downloaded exactly, by component', async t => {
  const odd = '\n  indented\ttab, trailing space \r\n😀 <b>&amp;</b>\u2028 end'
  const { page, result } = await openReport(t, {
    seedCandidate: { 'sys/tem': SEED, style: `${odd}\n\n` },
    freeze: ['style'],
    runner: ({ candidate, row }) => answer(candidate['sys/tem'], row),
    reflector: ({ candidate, prompt }) => `${candidate['sys/tem']} 😀 ${/needs (\w+)/.exec(prompt)[1]}`,
  })
  assert.notEqual(result.bestCandidateId, 'seed')
  async function downloaded(button) {
    const [file] = await Promise.all([page.waitForEvent('download'), button.click()])
    return [file.suggestedFilename(), readFileSync(await file.path(), 'utf8')]
  }
  for (const [nth, [name, text]] of Object.entries(result.bestCandidate).entries()) {
    const component = page.locator('#winner .component').nth(nth)
    await component.getByRole('button', { name: 'Copy' }).click()
    await component.getByText('Copied').waitFor()
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), text)
    assert.deepEqual(await downloaded(component.getByRole('button', { name: 'Download' })), [
      `${name.replace('/', '_')}.txt`,
      text,
    ])
  }
  const [, json] = await downloaded(page.getByRole('button', { name: 'Download all as JSON' }))
  assert.deepEqual(JSON.parse(json), result.bestCandidate)
})

test('everything can be reached with the keyboard', async t => {
  const { page } = await openReport(t, withBadLabel)
  const isIn = selector => page.evaluate(selector => document.activeElement.matches(selector), selector)
  async function tabTo(selector) {
    for (let presses = 0; !(await isIn(selector)); presses++) {
      assert.ok(presses < 60, `Tab never reaches ${selector}`)
      await page.keyboard.press('Tab')
    }
  }
  async function opened(...keys) {
    for (const key of [...keys, 'Enter']) await page.keyboard.press(key)
    assert.ok(await panel(page).isVisible())
    const name = await title(page)
    await page.keyboard.press('Escape')
    return name
  }
  await tabTo('#progress circle')
  assert.match(await opened(), /^winner/)
  assert.equal(await opened('Home'), 'seed')
  await tabTo('#lineage button')
  assert.match(await opened('ArrowDown'), /^#\d/)
  await tabTo('#heat .cells')
  assert.equal(await opened('End', 'ArrowDown'), 'validation row val-0')
  assert.match(await page.textContent('#heat [role=status]'), /^seed on validation row val-0: 1\.00/)
  assert.ok(await isIn('#heat .cells'))
})

test('on a 390 px touch screen, a tap opens things and texts have the width', async t => {
  const { page } = await openReport(t, { maxIterations: 8, valset: rows('val', 60), testset: rows('test', 12) }, PHONE)
  const width = locator => locator.boundingBox().then(box => box.width)
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390)
  assert.ok((await width(page.locator('#rows .call dd').first())) > 280)

  await page.locator('#progress circle.winner').scrollIntoViewIfNeeded()
  const dot = await page.locator('#progress circle.winner').boundingBox()
  await page.touchscreen.tap(dot.x + dot.width / 2, dot.y - 6)
  assert.match(await title(page), /^winner/)
  assert.equal(
    await panel(page)
      .locator('.panel-body')
      .evaluate(body => body.scrollWidth),
    390,
  )
  await panel(page).getByRole('button', { name: 'Every answer' }).first().tap()
  assert.match(await title(page), /^train row/)
  await panel(page).getByRole('button', { name: 'Back' }).tap()
  assert.match(await title(page), /^winner/)
  await panel(page).getByRole('button', { name: 'Close' }).tap()

  const cells = page.locator('#heat canvas').nth(1)
  assert.ok((await width(cells)) >= 60 * 24)
  await cells.tap({ position: { x: 30, y: 10 } })
  assert.match(await title(page), /^validation row/)
})

test('an eval has the same explorer, against its baseline and with its repeats', async t => {
  const { runner, scorer } = functions().options
  const dataset = rows('row', 24).map(row => ({ ...row, expected: row.topic }))
  const options = { candidate: 'Know: bee cat', baseline: SEED, dataset, runner, scorer, repeats: 2 }
  const { logDir } = await evaluate({ ...options, logDir: temporaryFolder(t) })
  const page = await openPage(t, logDir)
  const titles = await page.locator('#rows h3').allTextContents()
  assert.deepEqual(titles, ['Rows broken: 2', 'Rows fixed: 4', 'Rows still wrong: 18', 'Rows that nothing solves: 18'])
  assert.equal(await page.textContent('#winner del'), 'ant')
  await page
    .locator('#heat canvas')
    .nth(1)
    .click({ position: { x: 3, y: 3 } })
  assert.match(await panel(page).textContent(), /Expected\w+.*candidaterepeat 1.*candidaterepeat 2.*baselinerepeat 1/)
})
