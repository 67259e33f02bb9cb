// Installs the package as users do, in an empty folder. It needs a build first, and a Unix shell.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, delimiter, join } from 'node:path'
import { after, test } from 'node:test'
import { buildSync } from 'esbuild'
import { platform } from '../../js/native.js'
import { blocks, brokenLinks } from '../support/markdown.mjs'
import { ROOT, SERVED, openProject, start, succeeds, until, words } from '../support/project.mjs'

const scratch = mkdtempSync(join(tmpdir(), 'gepa-install-'))
after(() => rmSync(scratch, { recursive: true, force: true }))

/** A PATH with Node and a shell, and so with no cargo and no Python. */
const BARE = join(scratch, 'bin')
mkdirSync(BARE)
for (const name of ['node', 'npm', 'npx', 'sh', 'rm', 'cp', 'head']) {
  const found = process.env.PATH.split(delimiter)
    .map(folder => join(folder, name))
    .find(existsSync)
  symlinkSync(realpathSync(found), join(BARE, name))
}

const binary = `orizu-gepa.${platform()}.node`
cpSync(join(ROOT, binary), join(scratch, binary))
execFileSync(process.execPath, [join(ROOT, 'scripts/release.mjs'), '--pack', scratch])
const [MAIN, PLATFORM] = [/^orizu-gepa-\d/, /^orizu-gepa-[a-z].*tgz$/].map(name =>
  join(
    scratch,
    readdirSync(scratch).find(file => name.test(file)),
  ),
)

async function user(t, ...packages) {
  const project = await openProject(t)
  project.write('package.json', '{ "private": true }')
  const sh = (line, env) => {
    const [program, ...args] = words(line)
    return start(program, args, {
      cwd: project.dir,
      env: { ...project.env, PATH: BARE, npm_config_offline: 'true', ...env },
    }).done
  }
  if (packages.length) succeeds(await sh(`npm install --no-audit ${packages.join(' ')}`))
  return { ...project, sh }
}

async function runsAgainstAServer({ sh, server }) {
  const { summary } = succeeds(await sh(`npx orizu optimizations run-gepa ${SERVED}`))
  assert.deepEqual([summary.best_score > summary.seed_score, server.statuses()], [true, ['succeeded']])
}

test('the release tarballs work with neither cargo nor Python', async t => {
  const project = await user(t, MAIN, PLATFORM)
  const { sh } = project
  assert.equal((await sh('sh -c cargo||python3||python')).code, 127)
  assert.ok(!readdirSync(project.path('node_modules/orizu-gepa')).some(name => name.endsWith('.node')))
  await runsAgainstAServer(project)

  const { stdout } = succeeds(await sh('npx orizu-gepa init demo'))
  project.write(
    'demo.sh',
    stdout
      .split('\n')
      .filter(line => line.startsWith('  '))
      .join('\n'),
  )
  const { summary } = succeeds(await sh('sh demo.sh'))
  assert.ok(summary.best_score > summary.seed_score)

  const use = `optimize({ seedCandidate: 'a', trainset: [{}], valset: [{}], runner: ({ candidate }) => candidate, scorer: ({ output }) => output.length / 2, reflector: () => 'ab' })
    .then(result => console.log(result.bestCandidate, typeof serve, typeof createEvaluator))`
  const names = { optimize: 'orizu-gepa', serve: 'orizu-gepa/runner', createEvaluator: 'orizu-gepa/bullmq' }
  const header = form => Object.entries(names).map(form).join('\n')
  project.write('use.mjs', `${header(([name, from]) => `import { ${name} } from '${from}'`)}\n${use}`)
  project.write('use.cjs', `${header(([name, from]) => `const { ${name} } = require('${from}')`)}\n${use}`)
  for (const file of ['use.mjs', 'use.cjs'])
    assert.equal(succeeds(await sh(`node ${file}`)).stdout, 'ab function function\n')

  for (const file of ['consumer.mts', 'consumer.cts'])
    cpSync(join(ROOT, '__test__/fixtures/consumer.mts'), project.path(file))
  const checked = await sh(
    `node ${join(ROOT, 'node_modules/.bin/tsc')} --strict --noEmit --module nodenext consumer.mts consumer.cts`,
  )
  assert.equal(checked.code, 0, checked.stdout)

  assert.match(
    (await sh(`npx orizu optimizations run-gepa ${SERVED} --redis redis://127.0.0.1:1`)).stderr,
    /npm install bullmq ioredis/,
  )
  const other = await sh('npx orizu login')
  assert.deepEqual([other.code, /install the Orizu CLI/.test(other.stderr)], [2, true])
})

test("the installed manual's links work, and so do the tutorial's commands", async t => {
  const project = await user(t, MAIN, PLATFORM)
  assert.deepEqual(brokenLinks(project.path('node_modules/orizu-gepa')), [])
  const tutorial = project.read('node_modules/orizu-gepa/docs/tutorial.md')
  const [getFiles, serve, ...steps] = blocks(tutorial, 'sh')
  const { output } = project.node(words(serve).slice(1), { PORT: '0' })
  await until(() => output.stdout.includes('stand-in is at'))
  const workflowStep = /run: >\n([^]*?)\n +env:/.exec(blocks(tutorial, 'yaml')[0])[1].replaceAll('\n', ' ')
  const script = ['exec 2>&1', getFiles, ...steps, workflowStep].join('\n')
  project.write('tutorial.sh', script.replace(':8787', /:\d+/.exec(output.stdout)[0]))
  const { code, stdout } = await project.sh('sh -e tutorial.sh')
  assert.equal(code, 0, stdout)
  // The figures depend on timing, and so do the verdict on 16 test rows and the reason to stop.
  const pattern = line => line.replace(/[.*+?^$()[\]]/g, '\\$&').replace(/(\\\+)?\d[\d\\.]*/g, '[-+\\d.]+')
  const shown = blocks(tutorial, 'text').flatMap(block => block.trim().split('\n'))
  for (const line of shown.filter(line => !/^(The winner beats|Best prompt|Report|…)/.test(line)))
    assert.match(stdout, new RegExp(pattern(line)))
  assert.match(stdout, /exit code 3/)
})

const LIVING_PROMPTS = {
  'router.prompt.yml': rules =>
    `messages:\n  - role: system\n    content: |\n${rules.replace(/^(?=.)/gm, '      ')}  - role: user\n    content: '{{text}}'\n`,
  'prompts.ts#ROUTER': rules => `export const ROUTER: string = \`${rules}\`\nexport const OTHER = 1\n`,
}

for (const [prompt, withRules] of Object.entries(LIVING_PROMPTS)) {
  test(`${prompt} goes from seed to apply to a gate`, async t => {
    const project = await user(t, MAIN, PLATFORM)
    const examples = 'node_modules/orizu-gepa/examples'
    const { output } = project.node([`${examples}/tutorial/stand-in.mjs`], { PORT: '0' })
    await until(() => output.stdout.includes('stand-in is at'))
    const gepa = line => project.sh(`npx orizu-gepa ${line}`, { OPENAI_BASE_URL: /http\S+v1/.exec(output.stdout)[0] })
    const [file] = prompt.split('#')
    for (const name of [file, `old.${file}`])
      project.write(name, withRules(project.read(examples, 'tutorial/prompt.md')))
    const rest = `--dataset ${examples}/keyword-rules/data.csv --task-model openai/gpt-5-mini`

    const { estimate } = succeeds(await gepa(`run --prompt ${prompt} ${rest} --max-cost-usd 0.40 --dry-run`)).summary
    const { usage } = succeeds(await gepa(`run --prompt ${prompt} ${rest} --max-cost-usd 0.40`)).summary
    assert.ok(usage.cost_usd <= estimate.cost_usd[1])
    succeeds(await gepa('apply'))
    succeeds(await gepa(`eval --prompt ${prompt} --baseline old.${prompt} ${rest} --fail-if not-better`))
    assert.equal((await gepa(`eval --prompt old.${prompt} --baseline ${prompt} ${rest} --fail-if worse`)).code, 3)
    if (file.endsWith('.ts'))
      succeeds(await project.sh(`node ${join(ROOT, 'node_modules/.bin/tsc')} --strict --noEmit ${file}`))
  })
}

test('with no binary for the platform, the error says so and how to build one', async t => {
  const { code, stderr } = await (await user(t, MAIN)).sh('npx orizu-gepa --help')
  assert.match(stderr, new RegExp(`no working binary for ${platform()}[^]*install Rust`))
  assert.deepEqual([code, /\n\s+at /.test(stderr)], [1, false])
})

test("the release's tarballs, and the single one for this platform, install with no word about scripts", async t => {
  execFileSync(process.execPath, [join(ROOT, 'scripts/release.mjs'), '--single', '--pack', join(scratch, 'single')])
  for (const tarballs of [`${MAIN} ${PLATFORM}`, join(scratch, 'single', basename(MAIN))]) {
    const project = await user(t)
    const { stdout, stderr } = succeeds(await project.sh(`npm install --no-audit ${tarballs}`))
    assert.doesNotMatch(stdout + stderr, /script/i)
    await runsAgainstAServer(project)
  }
})

test('a bundle says to mark the package as external, and then works', async t => {
  const project = await user(t, MAIN, PLATFORM)
  project.write('app.cjs', `require('orizu-gepa').resolveNumThreads(3).then(plan => console.log(plan.resolved))`)
  const bundled = (outfile, external) => {
    buildSync({
      absWorkingDir: project.dir,
      entryPoints: ['app.cjs'],
      bundle: true,
      platform: 'node',
      outfile,
      external,
      logLevel: 'error',
    })
    return project.sh(`node ${outfile}`)
  }
  // It is deployed without the project's node_modules.
  assert.match(
    (await bundled(join(scratch, 'deployed/out/app.cjs'), [])).stderr,
    /was bundled.*Mark the package as external/,
  )
  assert.equal(succeeds(await bundled('out/app.cjs', ['orizu-gepa'])).stdout, '3\n')
})

for (const name of ['orizu', 'zz-other-cli']) {
  test(`beside the package ${name}, which also has an orizu bin, both work and neither loops`, async t => {
    const project = await user(t)
    project.write('other/package.json', JSON.stringify({ name, version: '1.0.0', bin: { orizu: 'cli.js' } }))
    project.write(
      'other/cli.js',
      `#!/usr/bin/env node
      const args = process.argv.slice(2)
      if (args[0] === 'login') console.log('the other CLI:', args.join('|')), (process.exitCode = 7)
      else process.exitCode = require('child_process').spawnSync('node', ['node_modules/orizu-gepa/js/bin/orizu.js', ...args], { stdio: 'inherit' }).status`,
    )
    succeeds(await project.sh(`npm install --no-audit --install-links ${MAIN} ${PLATFORM} ./other`))
    for (const bin of ['npx orizu', 'node node_modules/orizu-gepa/js/bin/orizu.js']) {
      const { code, stdout } = await project.sh(`${bin} login $HOME;x`)
      assert.deepEqual([code, stdout], [7, 'the other CLI: login|$HOME;x\n'])
      assert.equal((await project.sh(`${bin} unknown-to-both`)).code, 2)
    }
    await runsAgainstAServer(project)
  })
}

test('a plain `npm pack` tarball installs and runs', async t => {
  const project = await user(t)
  const tarball = execFileSync('npm', ['pack', '--loglevel', 'error', '--pack-destination', project.dir], {
    cwd: ROOT,
    encoding: 'utf8',
  })
  succeeds(await project.sh(`npm install --no-audit ./${tarball.trim().split('\n').at(-1)}`))
  await runsAgainstAServer(project)
})

test('a git URL installs and runs', async t => {
  const project = await user(t)
  // This one builds from the last commit. The checkout's target folder saves compiling the dependencies again.
  const env = { ...process.env, CARGO_TARGET_DIR: process.env.CARGO_TARGET_DIR ?? join(ROOT, 'target') }
  succeeds(await start('npm', ['install', '--no-audit', `git+file://${ROOT}`], { cwd: project.dir, env }).done)
  await runsAgainstAServer(project)
})
