// Opens reports in Chromium or Chrome, which must be on PATH or named by CHROMIUM.
import assert from 'node:assert/strict'
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { after } from 'node:test'
import { pathToFileURL } from 'node:url'
import { optimize } from 'orizu-gepa'
import { chromium } from 'playwright-core'
import { temporaryFolder } from './project.mjs'
import { functions } from './task.mjs'

const onPath = ['chromium', 'chromium-browser', 'google-chrome'].flatMap(name =>
  process.env.PATH.split(delimiter).map(dir => join(dir, name)),
)
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync)
assert.ok(executablePath, 'Install Chromium, or set CHROMIUM to its path.')
const browser = await chromium.launch({ executablePath, args: ['--disable-quic'] })
after(() => browser.close())

export const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true }

/** The test fails if the page ever has an error, or asks the network for anything. */
export async function openPage(t, logDir, device = {}) {
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'], ...device })
  const [page, trouble] = [await context.newPage(), []]
  page.setDefaultTimeout(15_000)
  page.on('pageerror', error => trouble.push(error.message))
  page.on('console', message => trouble.push(message.text()))
  page.on('request', request => /^(file|data|blob):/.test(request.url()) || trouble.push(request.url()))
  t.after(async () => {
    await context.close()
    assert.deepEqual(trouble, [])
  })
  await page.goto(pathToFileURL(join(logDir, 'report.html')).href)
  assert.deepEqual(trouble, [])
  return page
}

/** The report on a run of the simulated task, with `more` among its options. */
export async function openReport(t, more, device) {
  const result = await optimize(functions({ logDir: temporaryFolder(t), proposalTargetMode: 'fixed', ...more }).options)
  return { page: await openPage(t, result.logDir, device), result }
}
