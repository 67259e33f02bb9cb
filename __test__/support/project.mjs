// A temporary folder with runners and data, a loopback server, and the means to run the command line there.
import assert from 'node:assert/strict'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { KEY, TOKEN, startServer } from './server.mjs'
import { SEED, rows } from './task.mjs'

export const ROOT = fileURLToPath(new URL('../..', import.meta.url))
export const words = text => text.split(/\s+/).filter(Boolean)
export const jsonLines = items => items.map(item => `${JSON.stringify(item)}\n`).join('')
export const readLines = path =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map(line => JSON.parse(line))
/** For tests that send signals, which Windows cannot do to a child. */
export const UNIX = { skip: process.platform === 'win32' }

const RUNNERS = '--candidate-runner-dir candidate --scorer-runner-dir scorer --num-threads 2'
export const LOCAL = `--prompt prompt.txt --train train.jsonl --val val.jsonl ${RUNNERS} --reflection-model openai/r`
export const SERVED = `--optimizer-version-id o --candidate-version-id pv --runner-version-id rv --scorer-version-id sv
  --scorer-runner-version-id srv --dataset-version-id d --split-set-id s ${RUNNERS} --reflection-model openai/r`

export function temporaryFolder(t) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'gepa-test-')))
  t.after(() => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }))
  return dir
}

export async function until(condition, what = String(condition)) {
  for (let tries = 0; !(await condition()); tries++) {
    assert.ok(tries < 3000, `never happened: ${what}`)
    await sleep(20)
  }
}

export function isAlive(pid) {
  try {
    process.kill(pid, 0)
    return process.platform !== 'linux' || !readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') Z ')
  } catch {
    return false
  }
}

export function start(command, args, options) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', text => (output[name] += text))
  const done = once(child, 'close').then(([code]) => {
    const last = output.stdout.trim().split('\n').at(-1)
    return { code, ...output, summary: last.startsWith('{"') ? JSON.parse(last) : undefined }
  })
  return { child, output, done }
}

export function succeeds(result) {
  assert.equal(result.code, 0, result.stderr)
  return result
}

export async function openProject(t, serverOptions) {
  const children = []
  t.after(() => children.forEach(child => child.kill('SIGKILL')))
  const [dir, server] = [temporaryFolder(t), await startServer(serverOptions)]
  t.after(server.close)
  const { PATH, SystemRoot, PATHEXT, ComSpec, TEMP } = process.env
  const project = {
    dir,
    server,
    env: {
      PATH,
      SystemRoot,
      PATHEXT,
      ComSpec,
      TEMP,
      HOME: dir,
      ORIZU_API_URL: server.url,
      ORIZU_TOKEN: TOKEN,
      ORIZU_PROJECT: 'team/project',
      OPENAI_BASE_URL: `${server.url}/v1`,
      OPENAI_API_KEY: KEY,
      ANTHROPIC_BASE_URL: server.url,
      ANTHROPIC_API_KEY: KEY,
    },
    path: (...parts) => join(dir, ...parts),
    read: (...parts) => readFileSync(join(dir, ...parts), 'utf8'),
    lines: (...parts) => readLines(join(dir, ...parts)),
    write(name, content) {
      mkdirSync(dirname(join(dir, name)), { recursive: true })
      writeFileSync(join(dir, name), content)
    },
    /** By default a runner asks the server. `before` is JS that runs first, with `input` in scope, and may return. */
    runner(role, { before = '', ...manifest } = {}) {
      project.write(
        `${role}/manifest.json`,
        JSON.stringify({ command: ['node', 'run.cjs'], persistent: true, ...manifest }),
      )
      project.write(
        `${role}/run.cjs`,
        `const fs = require('fs')
        require(${JSON.stringify(join(ROOT, 'js/runner.js'))}).serve(async input => {
          ${before}
          const [reply] = await require('events').once(require('http').request('${server.url}/${role}', { method: 'POST' }).end(JSON.stringify(input)), 'response')
          const text = Buffer.concat(await reply.toArray()).toString()
          if (reply.statusCode !== 200) throw 'the model is down: ' + text
          return JSON.parse(text)
        })`,
      )
    },
    node(args, env) {
      const running = start(process.execPath, args, { cwd: dir, env: { ...project.env, ...env } })
      children.push(running.child)
      return running
    },
    /** `args` are split at spaces, and `more` are taken whole. */
    command: (args, { more = [], env } = {}) =>
      project.node([join(ROOT, 'js/bin/orizu-gepa.js'), ...words(args), ...more], env),
    start: (args, options) => project.command(`run ${args}`, options),
    run: (args, options) => project.start(args, options).done,
  }
  project.runner('candidate')
  project.runner('scorer')
  project.write('prompt.txt', SEED)
  project.write('train.jsonl', jsonLines(rows('train', 24)))
  project.write('val.jsonl', jsonLines(rows('val', 6)))
  return project
}
