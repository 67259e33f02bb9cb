// The report on runs like real ones: with labels, long prompts, whole rewrites and many candidates.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { PHONE, openPage, openReport } from '../support/browser.mjs'
import { modelTask } from '../support/models.mjs'
import { temporaryFolder } from '../support/project.mjs'
import { SEED, answer, improve, rows } from '../support/task.mjs'

const panel = page => page.locator('#panel')
const unsolvedRemarks = async page => {
  const finding = page.locator('.finding.unsolved')
  await finding.evaluate(details => (details.open = true))
  const more = finding.getByRole('button', { name: /^Show \d+ more/ })
  while (await more.count()) await more.last().click()
  const cards = await finding
    .locator('article')
    .evaluateAll(all =>
      all.map(card => card.querySelectorAll('h4, .remark')).map(parts => [...parts].map(part => part.textContent)),
    )
  return Object.fromEntries(cards)
}
/** An unknown topic is taken for an ant. */
const labelled = {
  testset: rows('test', 72),
  expectedField: 'topic',
  inputField: 'text',
  scorer: 'label',
  runner: ({ candidate, row }) => answer(candidate, row).replace('unsure', 'ant'),
  reflector: () => 'Know: ant bee cat dog eel fox gnu hen',
  examples: 'none',
}

test('the seed and the winner each have a confusion matrix, whose cells open their rows', async t => {
  const { page } = await openReport(t, labelled)
  await page.getByRole('link', { name: 'Commonest confusions' }).click()
  assert.ok(await page.locator('#labels').evaluate(section => section.getBoundingClientRect().top < innerHeight))
  const cells = await page.locator('.matrix').evaluateAll(all => all.map(one => one.querySelectorAll('.wrong').length))
  assert.deepEqual(cells, [11, 4])
  await page.getByRole('button', { name: /Expected “owl”, and the winner #\d+ gave “ant”: 6/ }).click()
  const opened = await panel(page).locator('h4').allTextContents()
  assert.deepEqual(
    opened,
    [8, 20, 32, 44, 56, 68].map(n => `test row test-${n}`),
  )
  assert.match(await page.textContent('#labels table'), /bee6none → 1\.000\.00 → 1\.00/)

  const free = await openReport(t, {})
  assert.match(await free.page.textContent('#labels'), /no confusion matrix, because the rows have no column/)
})

test('a label is called likely bad only where strong candidates agree on another', async t => {
  const valset = [...rows('val', 24), { id: 'mislabelled', text: 'on a bee', topic: 'cat', is: 'bee' }]
  let version = 0
  const { page } = await openReport(t, {
    ...labelled,
    valset,
    search: 'gepa',
    maxProposalJobs: 1,
    runner: ({ candidate, row }) => row.is ?? answer(candidate, row),
    reflector: () => `Know: ant bee cat dog eel fox gnu hen owl ${['', 'pig', 'pig ram'][version++ % 3]}`,
    maxIterations: 24,
  })
  const remarks = await unsolvedRemarks(page)
  const suspects = Object.keys(remarks).filter(row => remarks[row].includes('Likely a bad label'))
  assert.deepEqual(suspects, ['validation row mislabelled'])
  assert.match(remarks[suspects[0]], /all \d strong candidates that tried it answered “bee”/)
  assert.match(remarks['validation row val-11'], /^\d candidates tried it\.$/)
})

test("the search finds a row by its card's name, its error or its feedback", async t => {
  const runner = ({ candidate, row }) =>
    row.id === 'test-5' && candidate !== SEED ? assert.fail('context length exceeded') : answer(candidate, row)
  const testset = rows('test', 72).map((row, id) => ({ ...row, id: id === 5 ? row.id : id }))
  const { page } = await openReport(t, { testset, runner, runnerRetries: 0, maxIterations: 6 })
  for (const [words, first, count] of [
    ['test row 69', 'test row 69', 1],
    ['Test row 6', 'test row 6', 11],
    ['length  exceeded', 'test row test-5', 1],
    ['needs yak', /row/, 7],
  ]) {
    await page.fill('#rows input', words)
    const card = page.locator('#found article').first()
    assert.match(await card.locator('h4').textContent(), new RegExp(first))
    assert.ok((await card.textContent()).toLowerCase().includes(words.toLowerCase().replace('  ', ' ')))
    assert.ok(Number((await page.textContent('#found p')).match(/\d+/)) >= count, words)
  }
})

test('a diff folds unchanged text, and a whole rewrite is shown beside the old text', async t => {
  const rules = Array.from({ length: 150 }, (_, n) => `Rule ${n} is to be kind.`).join('\n')
  const long = `${rules}\n${SEED}.\n${rules}`
  const { page } = await openReport(t, { seedCandidate: long, reflector: () => long.replace(SEED, `${SEED} bee cat`) })
  const box = page.locator('#winner pre')
  const [outer, inner] = [await box.boundingBox(), await box.locator('ins').boundingBox()]
  assert.ok(inner.y > outer.y && inner.y + inner.height < outer.y + outer.height)
  for (const _ of [1, 2])
    await box
      .getByRole('button', { name: /unchanged characters/ })
      .first()
      .click()
  assert.equal(await box.textContent(), long.replace(SEED, `${SEED} bee cat`))

  const old = `You are a helper. Read the message and say what it is about in a word. ${SEED}`
  const fresh = 'Classify each ticket by the animal that it mentions, and answer with a name only: ant, bee or cat.'
  const rewritten = await openReport(t, { seedCandidate: old, reflector: () => fresh })
  assert.deepEqual(await rewritten.page.locator('#winner pre').allTextContents(), [old, fresh])

  const inside = text => `${rules}\n${text}\n${rules}`
  const passage = await openReport(t, { seedCandidate: inside(old), reflector: () => inside(fresh) })
  const marks = await passage.page.locator('#winner pre').locator('del, ins').allTextContents()
  assert.deepEqual(marks, [old, fresh])
})

test('a run over several models plots the score of each against its cost', async t => {
  const { logDir } = await optimize(modelTask(['weak', 'able', 'dear'], { logDir: temporaryFolder(t) }).options)
  for (const device of [{}, PHONE]) {
    const page = await openPage(t, logDir, device)
    assert.match(await page.textContent('h1'), /Switch to acme\/able/)
    assert.equal(await page.locator('#models tr').count(), 5)
    await page.waitForSelector('#models circle')
    const place = dot => ['cx', 'cy'].map(axis => Number(dot.getAttribute(axis)))
    const [today, weak, able] = await Promise.all(
      (await page.locator('#models circle').all()).map(dot => dot.evaluate(place)),
    )
    assert.ok(weak[0] < able[0] && able[0] < today[0] && able[1] < today[1] && today[1] < weak[1])
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth))
  }
})

test('the panel keeps its place on the way back, scrolls by key, and stays open under a selection', async t => {
  const { page } = await openReport(t, { search: 'gepa', maxIterations: 6 })
  await page.click('#lineage .chip.winner')
  const [body, behind] = [page.locator('.panel-body'), await page.evaluate(() => scrollY)]
  await page.keyboard.press('PageDown')
  await page.waitForFunction(() => document.querySelector('.panel-body').scrollTop > 100)
  assert.equal(await page.evaluate(() => scrollY), behind)

  await body.locator('summary', { hasText: 'It did better' }).click()
  const onward = body.getByRole('button', { name: /^Every answer/ }).last()
  await onward.hover()
  await onward.click({ trial: true })
  const place = await body.evaluate(({ scrollTop }) => scrollTop)
  await onward.click()
  await panel(page).getByRole('button', { name: '← Back' }).click()
  assert.deepEqual(
    [await body.evaluate(({ scrollTop }) => scrollTop), await body.locator('details[open]').count()],
    [place, 1],
  )

  const { x, y } = await body.boundingBox()
  await page.mouse.move(x + 200, y + 100)
  await page.mouse.down()
  await page.mouse.move(x - 100, y + 60)
  await page.mouse.up()
  assert.ok(await panel(page).isVisible())
  await page.mouse.click(x - 100, y + 60)
  assert.ok(await panel(page).isHidden())
})

test('in a crowded chart, each dot opens its own candidate', async t => {
  let version = 0
  const reflector = () => `Know: ant bee ${'x'.repeat(++version)}`
  const { page } = await openReport(t, { valset: rows('val', 60), reflector, maxIterations: 77 })
  await page.locator('#progress svg').scrollIntoViewIfNeeded()
  const dots = await page.$$eval('#progress circle', all =>
    all.map(dot => [dot.ariaLabel.split(':')[0], dot.getBoundingClientRect().toJSON()]),
  )
  assert.ok(dots.length > 70)
  for (const [name, { x, y, width, height }] of dots) {
    await page.mouse.click(x + width / 2, y + height / 2)
    assert.equal(await page.textContent('#panel-title'), name)
    await page.keyboard.press('Escape')
  }
})

test('a paused run says that the seed is still the best validated, and what leads on estimates', async t => {
  const [pause, asked] = [new AbortController(), []]
  const reflector = ({ prompt }) => (asked.push(prompt) === 12 && pause.abort(), improve(prompt))
  const { page } = await openReport(t, {
    valset: rows('val', 96),
    maxMetricCalls: 5000,
    reflector,
    signal: pause.signal,
  })
  assert.match(
    await page.textContent('#verdict'),
    /seed is still the best candidate that has been validated\.Candidate #\d+ leads on estimates/,
  )
  assert.equal(await page.textContent('#lineage h2'), 'What was tried')
  await page.click('#verdict .chip')
  assert.match(await panel(page).textContent(), /not validated in full/)
})

test('the verdict links to the candidate and the passage that it names, and has one count of calls', async t => {
  const passage = 'The Parcel (no. 7) came on Tuesday, and nobody was at home to sign for it at all.'
  const texts = [`Know: ant bee cat dog eel fox gnu hen`, `Know: ant bee cat dog eel fox gnu hen owl\n${passage}`]
  let version = 0
  const { page, result } = await openReport(t, {
    trainset: rows('train', 24).map(row => ({ ...row, text: `${passage} ${row.text}` })),
    testset: rows('test', 12),
    search: 'gepa',
    maxProposalJobs: 1,
    maxIterations: 16,
    allowCopiedRows: true,
    reflector: () => texts[Math.min(version++, 1)],
  })
  const verdict = await page.textContent('#verdict')
  assert.doesNotMatch(verdict, /iter-\d/)
  assert.deepEqual(new Set(verdict.match(/\d+(?= (metric|row) calls)/g)), new Set([String(result.usage.task.calls)]))
  await page.click('#verdict .chip')
  assert.match(await panel(page).textContent(), new RegExp(result.shorterAlternative.id))
  await page.keyboard.press('Escape')
  await page.getByRole('button', { name: 'a long passage' }).click()
  assert.ok(passage.includes(await panel(page).locator('mark').textContent()))
  assert.match(await panel(page).locator('article h4').textContent(), /^train row/)
})
