import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { test } from 'node:test'
import { brokenLinks, pagesOf } from './support/markdown.mjs'
import { ROOT, openProject } from './support/project.mjs'

test('every link in the manual leads somewhere', () => assert.deepEqual(brokenLinks(ROOT), []))

test('every flag that the manual names exists', async t => {
  const project = await openProject(t)
  const helps = await Promise.all(
    ['run', 'eval', 'align', 'report', 'worker', 'scheduler', 'orizu', 'compat'].map(
      name => project.command(`help ${name}`).done,
    ),
  )
  const flagsIn = text => text.match(/(?<![\w#-])--[a-z][a-z-]+/g) ?? []
  const ofOtherTools =
    '--depth --print --report-file --no-default-features --target --external --hosted --launch-intent-id'
  const refused = '--candidate-proposer --proposal-max-calls --proposal-max-tokens'
  const known = new Set(flagsIn([...helps.map(({ stdout }) => stdout), ofOtherTools, refused].join(' ')))
  const named = pagesOf(ROOT).flatMap(page => flagsIn(readFileSync(page, 'utf8')))
  assert.ok(named.length > 200)
  assert.deepEqual(
    named.filter(flag => !known.has(flag)),
    [],
  )
})
