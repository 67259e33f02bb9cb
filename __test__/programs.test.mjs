// Programs, skills and long documents: no dataset, raw scores, regions and patches.
import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { check } from '../examples/circle-packing/scorer/check.mjs'
import { ROOT, SERVED, openProject, succeeds, temporaryFolder, until } from './support/project.mjs'
import { functions, rows } from './support/task.mjs'

const patch = (search, replacement) => `<<<<<<< SEARCH\n${search}\n=======\n${replacement}\n>>>>>>> REPLACE`
const PROGRAM = 'import a_checker\n# EVOLVE-BLOCK-START\nx = 1\nprint(f"{x}")\n# EVOLVE-BLOCK-END\ncheck(x)'
const valueOf = text => Number(/x = (-?\d+)/.exec(text)[1])

/** A run with no rows, whose reflector gives these replies in turn. */
async function evolve(replies, more) {
  const [prompts, ran] = [[], []]
  const result = await optimize({
    seedCandidate: PROGRAM,
    scoreRange: 'unbounded',
    runner: ({ candidate }) => (ran.push(candidate), valueOf(candidate)),
    scorer: ({ output }) => output,
    reflector: ({ prompt }) => replies[prompts.push(prompt) - 1],
    maxIterations: 1,
    maxProposalJobs: 1,
    ...more,
  })
  return { result, prompts, ran }
}

test('with no rows, each candidate runs once, proposals overlap, and a resume goes on', async t => {
  const ran = []
  let [active, most, children] = [0, 0, 0]
  const roles = {
    runner: ({ candidate }) => (ran.push(candidate), valueOf(candidate)),
    scorer: ({ output }) => output,
    async reflector({ prompt }) {
      assert.match(prompt, /^You are improving a solution/)
      most = Math.max(most, ++active)
      await until(() => most > 1)
      active--
      return `x = ${++children}`
    },
  }
  const options = { seedCandidate: 'x = 0', scoreRange: 'unbounded', search: 'racing', logDir: temporaryFolder(t) }
  const first = await optimize({ ...roles, ...options, maxIterations: 24 })
  assert.deepEqual([first.seedScore, first.bestScore, ran.length, first.warnings], [0, 24, 25, []])
  assert.ok(most > 1)
  const more = await optimize({ ...roles, resume: first.logDir, maxIterations: 40, targetScore: 26 })
  assert.deepEqual([more.stopReason, new Set(ran).size], ['target_score', ran.length])
  assert.equal(
    (await evaluate({ candidate: 'x = 7', ...roles, reflector: undefined, scoreRange: 'unbounded' })).score,
    7,
  )
})

test('train rows alone are fixed tasks, each paid for once', async () => {
  const { options } = functions({ valset: undefined, trainset: rows('task', 6), maxIterations: 8 })
  const [calls, { runner }] = [[], options]
  const result = await optimize({
    ...options,
    runner: call => (calls.push(call.candidate + call.row.id), runner(call)),
  })
  assert.ok(result.fixedTasks && result.bestScore > result.seedScore)
  assert.equal(new Set(calls).size, calls.length)
})

for (const search of ['gepa', 'racing']) {
  for (const sign of [1, -1]) {
    test(`${search}: raw scores of sign ${sign} stay raw, and a crash is below them all`, async t => {
      let children = 0
      const { options } = functions({
        search,
        seedCandidate: 'x = -500',
        scoreRange: 'unbounded',
        lowerIsBetter: sign < 0,
        testset: rows('test', 8),
        maxIterations: 8,
        proposalTargetMode: 'fixed',
        runnerRetries: 0,
        logDir: temporaryFolder(t),
        runner: ({ candidate }) => (candidate.includes('crash') ? assert.fail('a crash') : valueOf(candidate)),
        scorer: ({ output }) => sign * output,
        reflector: () => (++children % 3 ? `x = ${-500 + 10 * children}` : `x = ${children} crash`),
      })
      const result = await optimize(options)
      assert.deepEqual([result.seedScore, result.bestScore], [sign * -500, sign * valueOf(result.bestCandidate)])
      assert.ok(!result.bestCandidate.includes('crash') && result.test.gain > 10 && result.test.interval[0] > 10)
      const { runner, scorer, reflector } = options
      assert.equal((await optimize({ runner, scorer, reflector, resume: result.logDir })).bestScore, result.bestScore)
    })
  }
}

test('only a region changes, by a patch or by a rewrite, and code has no variables', async () => {
  const cheating = PROGRAM.replace('x = 1\nprint(f"{x}")', 'x = 3').replace('check(x)', 'cheat()')
  const { result, prompts, ran } = await evolve([patch('x = 1', 'x = 2'), cheating], { maxIterations: 2 })
  assert.equal(result.bestCandidate, cheating.replace('cheat()', 'check(x)'))
  assert.ok(ran.length === 3 && ran.every(text => text.endsWith('check(x)')))
  assert.match(prompts[0], /import a_checker.*Only what lies between.*<<<<<<< SEARCH/s)
  assert.doesNotMatch((await evolve([PROGRAM], { edit: 'rewrite' })).prompts[0], /SEARCH/)
})

test('a patch that does not fit gets one more try, with the reason', async () => {
  for (const [search, reason] of [
    ['y = 1', /matches no whole lines/],
    ['check', /matches no whole lines/],
    ['check(x)', /outside the marked/],
  ]) {
    const { result, prompts } = await evolve([patch(search, 'z'), patch('x = 1', 'x = 5')])
    assert.equal(result.bestScore, 5)
    assert.match(prompts[1], reason)
  }
  const { result, prompts } = await evolve([patch('y', 'z'), patch('y', 'z'), 'x = 2'], { maxIterations: 2 })
  assert.deepEqual([prompts.length, result.errors.reflections], [3, 1])
})

test('a long text is patched, and a frozen component gets no reflection', async () => {
  const long = `${'A line.\n'.repeat(1100)}x = 1`
  const { result, prompts } = await evolve([patch('x = 1', 'x = 2'), patch('x = 2', 'x = 3')], {
    seedCandidate: { rules: 'Fixed.', tool: long },
    runner: ({ candidate }) => valueOf(candidate.tool),
    freeze: ['rules'],
    descriptions: { tool: "A tool's description." },
    maxIterations: 2,
  })
  assert.deepEqual(result.bestCandidate, { rules: 'Fixed.', tool: long.replace('x = 1', 'x = 3') })
  assert.match(prompts[1], /is for:\nA tool's description.*<<<<<<< SEARCH/s)
})

test('the guard on variables can be turned off, and a backslash makes one literal', async t => {
  const dropping = more => optimize(functions({ seedCandidate: 'Know: ant {name}', maxIterations: 2, ...more }).options)
  assert.equal((await dropping()).bestCandidateId, 'seed')
  assert.notEqual((await dropping({ allowDroppedVariables: true })).bestCandidateId, 'seed')

  const project = await openProject(t, { on: { model: () => ({ text: 'ant' }) } })
  project.write('prompt.txt', 'Write \\{{name}} for {{text}}')
  succeeds(
    await project.command(
      'eval --prompt prompt.txt --dataset val.jsonl --task-model openai/t --scorer exact --expected-field topic',
    ).done,
  )
  assert.match(project.server.seen.model[0].prompt, /^Write \{\{name\}\} for val message/)
})

test('a bad marker, a bad name and a frozen everything are refused before any call', async t => {
  for (const [more, message] of [
    [{ seedCandidate: 'a\n// EVOLVE-BLOCK-START\nb' }, /line 2 has no EVOLVE-BLOCK-END/],
    [{ freeze: ['prompt'] }, /every component/],
    [{ freeze: ['other'] }, /not a component. They are: prompt/],
    [{ require: ['safety'] }, /such as 'safety>=0.9'/],
    [{ edit: 'patch', compat: '0.3.7' }, /cannot be used together/],
  ]) {
    const { options, calls } = functions(more)
    await assert.rejects(optimize(options), { code: 'INVALID_OPTION', message })
    assert.equal(calls.runner, 0)
  }
  assert.match((await (await openProject(t)).run(`${SERVED} --score-range unbounded`)).stderr, /is for local runs/)
})

test('the circle checker allows no overlap, however small', () => {
  const grid = Array.from({ length: 26 }, (_, n) => [((n % 8) + 0.5) / 8, (Math.floor(n / 8) + 0.5) / 8, 1 / 16])
  assert.equal(check(grid).score, 26 / 16)
  for (const first of [[1 / 16 + 1e-12, 1 / 16, 1 / 16], [0, 0.9, 0.01], [0.5, 0.9, -1], [0.5, 0.9, null], 'a']) {
    assert.equal(check(grid.with(0, first)).score, 0)
  }
  assert.equal(check(grid.slice(1)).score, 0)
})

test('the examples run, with scripted replies', async t => {
  const project = await openProject(t)
  const at = path => join(ROOT, 'examples', path)
  project.server.on.model = () => ({ text: patch('const columns = 7', 'const columns = 6') })
  const circles = await project.run('--score-range unbounded --max-iterations 1 --reflection-model openai/r', {
    more: [
      '--prompt',
      at('circle-packing/packing.mjs'),
      '--candidate-runner-dir',
      at('circle-packing/runner'),
      '--scorer-runner-dir',
      at('circle-packing/scorer'),
    ],
  })
  const printed = succeeds(circles).stdout + circles.stderr
  assert.match(printed, /Score: seed 1\.857, winner 2\.167.*Best solution/s)
  assert.doesNotMatch(printed, /held-out|test split/)

  project.server.on.model = ({ body, prompt, text }) => {
    if (body.model === 'r')
      return { text: 'Here is the improved prompt:\n<new_text>\nStart with the type.\n</new_text>' }
    return { text: text.includes('Start with the type') && /crash|leak/.test(prompt) ? 'fix' : 'docs' }
  }
  const skill = await project.run(
    '--task-model openai/t --scorer exact --expected-field type --reflection-model openai/r --max-iterations 1',
    {
      more: ['--prompt', at('skill/SKILL.md'), '--train', at('skill/changes.csv')],
    },
  )
  const frontMatter = /^---.*?---\n/s.exec(readFileSync(at('skill/SKILL.md'), 'utf8'))[0]
  assert.equal(
    project.read(succeeds(skill).summary.local_log_dir, 'best.txt').trim(),
    `${frontMatter}\nStart with the type.`,
  )
})

test("a coding agent's command line can be the reflector", async t => {
  const project = await openProject(t)
  project.write(
    'agent.cjs',
    "console.log(require('fs').readFileSync(0, 'utf8').includes('<current>') ? 'Know: ant bee cat' : '')",
  )
  const run = await project.run(
    '--prompt prompt.txt --train val.jsonl --candidate-runner-dir candidate --scorer-runner-dir scorer --max-iterations 1 --minibatch-size 6 --runner-env AGENT_COMMAND',
    {
      more: ['--reflector-dir', join(ROOT, 'examples/agent-reflector')],
      env: { AGENT_COMMAND: JSON.stringify([process.execPath, project.path('agent.cjs')]) },
    },
  )
  assert.equal(project.read(succeeds(run).summary.local_log_dir, 'best.txt').trim(), 'Know: ant bee cat')
})
