import assert from 'node:assert/strict'
import { test } from 'node:test'
import { LOCAL, SERVED, openProject, succeeds } from './support/project.mjs'
import { TOKEN } from './support/server.mjs'

test('bad configuration is refused before anything is paid for or created', async t => {
  const project = await openProject(t)
  project.write('broken/manifest.json', '{"command": "node run.js"}')
  project.write('missing/manifest.json', '{"command": ["no-such-program"]}')
  project.write('scriptless/manifest.json', '{"command": ["node", "run.mjs"]}')
  const cases = [
    ['', { OPENAI_API_KEY: '' }, 1, /Set OPENAI_API_KEY/],
    ['', { ORIZU_TOKEN: '' }, 1, /orizu login/],
    ['', { ORIZU_PROJECT: '' }, 2, /--project/],
    [
      '',
      { ORIZU_VERIFIED_RUNNER_DIRS: JSON.stringify([project.path('candidate')]) },
      1,
      /--scorer-runner-dir .* not among the verified/,
    ],
    ['--reflection-model claude', {}, 2, /--reflection-max-tokens/],
    ['--reflection-model acme/x', {}, 2, /unknown provider.*openrouter/],
    ['--reflection-prompt-template nothing', {}, 2, /<current_candidate>/],
    ['--reflection-prompt-template @nowhere.txt', {}, 2, /cannot read nowhere\.txt/],
    ['--reflection-provider-settings {"model":"x"}', {}, 2, /may not set "model"/],
    ['--reflection-provider-settings {"temperature":1} --reflection-temperature 0', {}, 2, /disagrees/],
    [
      '--reflection-model c --reflection-max-tokens 9 --reflection-provider-settings {"thinking":{}} --reflection-temperature 1',
      {},
      2,
      /thinking/,
    ],
    ['--candidate-runner-dir nowhere', {}, 1, /--candidate-runner-dir: there is no/],
    ['--candidate-runner-dir broken', {}, 1, /"command" is not an array/],
    ['--scorer-runner-dir missing', {}, 1, /no-such-program/],
    ['--scorer-runner-dir scriptless', {}, 1, /run\.mjs/],
    ['--val-split empty', {}, 1, /--val-split empty\) has no rows/],
    ['--log-dir prompt.txt/logs', {}, 1, /--log-dir/],
    ['--metadata []', {}, 2, /--metadata must be a JSON object/],
    ['--minibatch-size 0', {}, 2, /at least 1/],
    ['--scorer-input-contract wide', {}, 2, /gepa or flat_row/],
    ['--scorer-candidate-field draft', {}, 2, /only to flat_row/],
    ['--scorer-input-contract flat_row --scorer-candidate-field candidate_error', {}, 2, /another name/],
    ['--candidate-proposer x', {}, 2, /DSPy/],
    ['--prompt prompt.txt', {}, 2, /local run/],
    ['--max-iteration 3', {}, 2, /--max-iterations/],
  ]
  for (const [args, env, expected, message] of cases) {
    const { code, stderr } = await project.run(`${SERVED} ${args}`, { env })
    assert.match(stderr, message)
    assert.equal(code, expected, stderr)
    assert.doesNotMatch(stderr, /panicked|\n\s+at /)
  }
  const { create, candidate, model } = project.server.seen
  assert.deepEqual([create, candidate, model], [[], [], []])
})

test('a local run needs no account, and its runners get the same shape with null ids', async t => {
  const project = await openProject(t)
  const { summary, stdout, stderr } = succeeds(
    await project.run(`${LOCAL} --search gepa`, { env: { ORIZU_TOKEN: '', ORIZU_PROJECT: '' } }),
  )
  const { seen } = project.server
  assert.deepEqual([seen.context, seen.event], [[], []])
  assert.deepEqual(
    { ...seen.scorer[0].body, row: null },
    {
      row: null,
      prompt: { body: '', body_kind: 'text', provider_settings: {} },
      prompt_version_id: null,
      runner_version_id: null,
      run_id: summary.optimization_run_id,
    },
  )
  const result = JSON.parse(project.read(summary.local_log_dir, 'result.json'))
  assert.equal(project.read(summary.local_log_dir, 'best.txt'), `${result.best_candidate_text}\n`)
  assert.ok(stdout.includes(`[orizu-gepa] local log: ${summary.local_log_dir}\n`))
  assert.equal(stderr.match(/^iteration \d+: /gm).length, 3)
  assert.match(stderr, /no limit was named[^]*optimistic[^]*iteration limit/)
})

test('--quiet leaves only the lines that scripts read, and a seed that wins is called unchanged', async t => {
  const project = await openProject(t, { on: { model: ({ nth }) => ({ text: `Know: nothing ${nth}` }) } })
  assert.match(succeeds(await project.run(LOCAL)).stderr, /unchanged/)
  const { stderr, stdout, summary } = succeeds(await project.run(`${LOCAL} --quiet --max-iterations 1 --no-local-log`))
  assert.deepEqual(
    [stderr, stdout.trim().split('\n').length, summary.local_log_dir, summary.best_candidate_text],
    ['', 2, null, 'Know: ant'],
  )
})

test("control characters in users' text never reach the terminal", async t => {
  const project = await openProject(t, { on: { candidate: () => ({ json: { error: 'bad \x1b[2J\x9b thing' } }) } })
  const { code, stdout, stderr, summary } = await project.run(LOCAL)
  assert.equal(code, 1)
  assert.ok(!['\x1b', '\x9b'].some(mark => (stdout + stderr).includes(mark)))
  assert.ok(summary.error.includes('\x1b[2J\x9b'))
})

test('several --prompt files become prompt.components', async t => {
  const project = await openProject(t)
  project.write('style.txt', '\ufeffBe brief.\r\n')
  const args = LOCAL.replace('prompt.txt', 'main=prompt.txt --prompt style=style.txt')
  succeeds(await project.run(`${args} --max-iterations 1`))
  assert.deepEqual(project.server.seen.candidate[0].body.prompt.components, { main: 'Know: ant', style: 'Be brief.' })
  assert.match(project.server.seen.model[0].prompt, /named "main"[^]*Be brief/)
})

test('a dry run pays for three rows, shows one, and creates nothing', async t => {
  const project = await openProject(t)
  const { stderr } = succeeds(await project.run(`${SERVED} --budget light --dry-run`))
  assert.match(
    stderr,
    /404 metric calls, for about \d+ iterations[^]*runner got[^]*val message 0[^]*scorer gave[^]*"score": 1/,
  )
  const { candidate, scorer, create, model } = project.server.seen
  assert.deepEqual([candidate.length, scorer.length, create.length, model.length], [3, 3, 0, 0])
})

test('runners get the keys and the variables that are asked for, but never the Orizu token', async t => {
  const project = await openProject(t)
  project.runner('candidate', {
    env: ['FROM_MANIFEST', 'ORIZU_TOKEN'],
    before: `fs.writeFileSync('../env.json', JSON.stringify(process.env))`,
  })
  const env = { FROM_MANIFEST: 'a', FROM_FLAG: 'b', UNASKED: 'c', ALIAS: TOKEN }
  const { stderr } = succeeds(
    await project.run(`${SERVED} --num-threads 1 --runner-env FROM_FLAG --runner-env ALIAS`, { env }),
  )
  const got = JSON.parse(project.read('env.json'))
  assert.deepEqual(
    [got.FROM_MANIFEST, got.FROM_FLAG, got.UNASKED, got.OPENAI_API_KEY],
    ['a', 'b', undefined, project.env.OPENAI_API_KEY],
  )
  assert.ok(!JSON.stringify(got).includes(TOKEN))
  assert.match(stderr, /runners never get/)
})

test('-h shows the dozen flags that most people need, and --help all of them', async t => {
  const project = await openProject(t)
  const flags = async line =>
    (await project.command(line).done).stdout.match(/^ {6}--[a-z-]+/gm).map(flag => flag.trim())
  for (const command of ['run', 'eval']) {
    const [brief, all] = [await flags(`${command} -h`), await flags(`${command} --help`)]
    assert.deepEqual([brief.length, brief.includes('--prompt'), all.length > 35], [12, true, true])
  }
})
