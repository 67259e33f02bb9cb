import assert from 'node:assert/strict'
import { test } from 'node:test'
import { openProject, succeeds } from './support/project.mjs'

test("the scheduler's, Orizu's and the compatibility flags are shown only under their topics", async t => {
  const project = await openProject(t)
  const help = async words => succeeds(await project.command(words).done).stdout
  const main = await help('run --help')
  const flags = { scheduler: '--proposal-buffer-max', orizu: '--optimizer-version-id', compat: '--engine' }
  for (const [topic, flag] of Object.entries(flags)) {
    assert.ok((await help(`help ${topic}`)).includes(flag), topic)
    assert.ok(main.includes(topic) && !main.includes(flag), topic)
  }
})

test('all that is wrong with a command is reported at once', async t => {
  const project = await openProject(t)
  const { code, stderr } = await project.command(
    'run --prompt gone.txt --train train.jsonl --max-iterations 0 --budgte light',
  ).done
  assert.equal(code, 2)
  for (const problem of [/gone\.txt/, /--max-iterations must/, /--budgte.*--budget/, /nothing scores the rows/])
    assert.match(stderr, problem)
})
