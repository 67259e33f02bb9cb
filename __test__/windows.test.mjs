// What only Windows has. From Linux, `npm run test:windows` runs these under wine.
import assert from 'node:assert/strict'
import { closeSync, cpSync, openSync, readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { blocks } from './support/markdown.mjs'
import { LOCAL, ROOT, isAlive, openProject, start, succeeds, until } from './support/project.mjs'

const WINDOWS = { skip: process.platform !== 'win32' }

/** Runs a line as if it were pasted into cmd. */
function paste(project, line, env) {
  const command = line.replace(/^(npx )?orizu-gepa/, `node "${join(ROOT, 'js/bin/orizu-gepa.js')}"`)
  const options = { cwd: project.dir, env: { ...project.env, ...env }, windowsVerbatimArguments: true }
  return start(process.env.ComSpec, ['/d', '/s', '/c', `"${command}"`], options).done
}

test("the tutorial's commands work in cmd", WINDOWS, async t => {
  const project = await openProject(t)
  cpSync(join(ROOT, 'examples/keyword-rules/data.csv'), project.path('tickets.csv'))
  for (const name of ['prompt.md', 'old.md']) cpSync(join(ROOT, 'examples/tutorial/prompt.md'), project.path(name))
  const { output } = project.node([join(ROOT, 'examples/tutorial/stand-in.mjs')], { PORT: '0' })
  await until(() => output.stdout.includes('stand-in is at'))
  const env = { OPENAI_BASE_URL: /http\S+v1/.exec(output.stdout)[0] }
  const script = blocks(readFileSync(join(ROOT, 'docs/tutorial.md'), 'utf8'), 'sh').join('')
  const lines = script.replaceAll('\\\n', '').split('\n')
  const codes = []
  for (const line of lines.filter(line => line.startsWith('npx')))
    codes.push((await paste(project, line.split('||')[0], env)).code)
  assert.deepEqual(codes, [0, 0, 0, 0, 0, 3])
  assert.notEqual(project.read('prompt.md'), project.read('old.md'))
})

test('a .cmd shim is found through PATHEXT, gets its words as text, and variables by any case', WINDOWS, async t => {
  const project = await openProject(t)
  const before = `if (process.env.WANTED !== 'yes' || process.argv[2] !== 'a & b') throw 'got ' + process.argv[2]`
  project.runner('candidate', { command: ['./shim', 'a & b'], before })
  project.write('candidate/shim.cmd', '@node run.cjs %1\r\n')
  const { summary } = succeeds(
    await project.run(`${LOCAL} --max-iterations 1 --runner-env wanted`, { env: { Wanted: 'yes' } }),
  )
  assert.equal(summary.errors.rows, 0)
})

for (const ending of ['its end', 'a kill']) {
  test(`what a runner started is gone after ${ending}`, WINDOWS, async t => {
    const project = await openProject(t)
    project.runner('candidate', {
      before: `const { pid } = globalThis.helper ??= require('child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 1e5)'], { detached: true, stdio: 'ignore' })
        fs.writeFileSync('../pids', JSON.stringify([process.pid, pid]))`,
    })
    const running = project.start(`${LOCAL} --max-iterations 1 --num-threads 1`)
    if (ending === 'a kill') project.server.on.model = () => void running.child.kill('SIGKILL')
    assert.equal((await running.done).code === 0, ending === 'its end')
    await until(() => !JSON.parse(project.read('pids')).some(isAlive))
  })
}

test('the command that is printed resumes a run, whatever its paths, while its files are open', WINDOWS, async t => {
  const project = await openProject(t)
  const more = ['--log-dir', 'my logs & é (1)\\']
  project.server.on.model = () => ({ status: 401 })
  const failed = await project.start(`${LOCAL} --max-iterations 3`, { more }).done
  assert.equal(failed.code, 1)
  project.server.on.model = undefined
  const folder = project.path(failed.summary.local_log_dir)
  // As an editor or a browser would have them.
  const open = readdirSync(folder).map(name => openSync(join(folder, name), 'r'))
  const resumed = await paste(project, /orizu-gepa run .*--resume .*/.exec(failed.stdout + failed.stderr)[0])
  open.forEach(file => closeSync(file))
  assert.deepEqual(succeeds(resumed).summary.status, 'succeeded')
  assert.equal(
    readFileSync(join(folder, 'best.txt'), 'utf8').trim(),
    JSON.parse(readFileSync(join(folder, 'result.json'), 'utf8')).best_candidate_text,
  )
})
