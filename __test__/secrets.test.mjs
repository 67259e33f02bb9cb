import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { LOCAL, SERVED, openProject, succeeds } from './support/project.mjs'

const SECRET = 'made-up-key-0123456789'

function filesWith(folder, text) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter(entry => entry.isFile())
  return files
    .filter(file => readFileSync(join(file.parentPath ?? file.path, file.name), 'utf8').includes(text))
    .map(file => file.name)
}

test('a key in provider settings reaches the provider and no log, and a resume is given it again', async t => {
  const project = await openProject(t)
  const settings = key => ({ more: ['--reflection-provider-settings', JSON.stringify({ extra: { apiKey: key } })] })
  const { summary, stdout, stderr } = succeeds(await project.run(`${LOCAL} --max-iterations 1`, settings(SECRET)))
  const resume = `--resume ${summary.local_log_dir} --max-iterations 2`
  assert.match((await project.run(resume)).stderr, /does not keep the key in --reflection-provider-settings/)
  succeeds(await project.run(resume, settings(SECRET)))
  assert.deepEqual(
    project.server.seen.model.map(({ body }) => body.extra.apiKey),
    [SECRET, SECRET],
  )
  assert.deepEqual([filesWith(project.path('logs'), SECRET), `${stdout}${stderr}`.includes(SECRET)], [[], false])
})

test("a key in the server's provider settings reaches the runner and no log, after a resume too", async t => {
  const prompt = {
    body: 'Know: ant',
    promptVersionId: 'pv',
    runnerVersionId: 'rv',
    providerSettings: { api_key: SECRET },
  }
  const project = await openProject(t, { context: () => ({ prompt }) })
  const { summary } = succeeds(await project.run(`${SERVED} --max-metric-calls 7`))
  const before = project.server.seen.candidate.length
  succeeds(await project.run(`--resume ${summary.local_log_dir} --max-metric-calls 40`))
  const sent = project.server.seen.candidate.slice(before).map(({ body }) => body.prompt.provider_settings.api_key)
  assert.deepEqual([[...new Set(sent)], filesWith(project.path('logs'), SECRET)], [[SECRET], []])
})

test('a key in the prompt is refused, and a word or a model name in a secret variable changes nothing', async t => {
  const project = await openProject(t)
  const env = { DB_PASSWORD: 'message', POSTGRES_PASSWORD: 'candidate', MODEL_KEY: 'openai/r', HF_TOKEN: SECRET }
  const { summary } = succeeds(await project.run(`${LOCAL} --max-iterations 1`, { env }))
  succeeds(await project.run(`--resume ${summary.local_log_dir} --max-iterations 2`, { env }))
  assert.deepEqual(filesWith(project.path('logs'), '[redacted]'), [])
  project.write('prompt.txt', `Use ${SECRET}`)
  const { code, stderr } = await project.run(LOCAL, { env })
  assert.deepEqual(
    [code, /the prompt holds the value of a key/.test(stderr), stderr.includes(SECRET)],
    [2, true, false],
  )
})

test('git ignores the log and cache folders', async t => {
  const project = await openProject(t)
  succeeds(await project.run(`${LOCAL} --max-iterations 1 --cache-dir cache --cache-key v1`))
  const git = (...args) =>
    execFileSync('git', args, { cwd: project.dir, env: project.env, encoding: 'utf8', stdio: 'pipe' })
  git('init')
  const seen = git('status', '--porcelain')
  assert.deepEqual([/prompt\.txt/.test(seen), /logs|cache/.test(seen)], [true, false])
})
