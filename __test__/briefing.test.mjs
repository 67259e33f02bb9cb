// What the reflector is told.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { optimize } from 'orizu-gepa'
import { SEED, answer, functions, improve, judge, rows } from './support/task.mjs'

async function reflections({ reflector = ({ prompt }) => improve(prompt), ...more }) {
  const calls = []
  const heard = call => (calls.push(call), reflector(call, calls.length))
  const result = await optimize(functions({ examples: 'none', ...more, reflector: heard }).options)
  return { calls, result, prompts: calls.map(({ prompt }) => prompt).join('\n') }
}

test('why an edit crashed, on any rows and in either search', async () => {
  const runner = ({ candidate, row }) => {
    if (candidate.includes('broken')) throw new SyntaxError('unexpected token at line 7')
    return answer(candidate, row)
  }
  const reflector = (_, nth) => `Know: ant broken ${nth}`
  const common = { runner, reflector, runnerRetries: 0, maxIterations: 6, maxProposalJobs: 1 }
  const kinds = [{ search: 'racing' }, { search: 'racing', scoreRange: 'unbounded' }, {}, { valset: undefined }]
  for (const more of kinds) {
    const { prompts } = await reflections({ ...common, ...more })
    assert.match(prompts, /<\/attempt>\n- ".*unexpected token at line 7/, JSON.stringify(more))
    assert.doesNotMatch(prompts, /val[- ]/)
  }
  const quoting = ({ candidate, row }) =>
    candidate.includes('broken') ? assert.fail(row.text) : answer(candidate, row)
  assert.doesNotMatch((await reflections({ ...common, search: 'racing', runner: quoting })).prompts, /val[- ]/)
})

test('an output that once got the row right', async () => {
  const trainset = rows('train', 4)
  const reflector = (_, nth) => (nth === 1 ? 'Know: bee cat eel fox gnu' : `Know: nothing ${nth}`)
  const { calls } = await reflections({
    trainset,
    reflector,
    minibatchSize: 4,
    maxIterations: 2,
    maxProposalJobs: 1,
    candidateSelectionStrategy: 'current_best',
  })
  const shown = calls[1].examples.map(({ row_id, output_that_was_right }) => [row_id, output_that_was_right])
  assert.deepEqual(
    shown.filter(([, output]) => output),
    [['train-0', 'ant']],
  )
})

test('a row that every candidate fails gives way to rows that can be learned', async () => {
  const trainset = rows('train', 12)
  const isMislabelled = row => row.id === 'train-1'
  // Each child is better than its parent, and is wrong on another half of the train rows.
  const { calls } = await reflections({
    trainset,
    runner({ candidate, row }) {
      if (row.id.startsWith('val')) return candidate.length / 100
      return Number(candidate !== SEED && !isMislabelled(row) && (candidate.length + row.topic.charCodeAt(0)) % 2 === 0)
    },
    scorer: ({ output }) => output,
    reflector: ({ candidate }) => `${candidate}x`,
    search: 'racing',
    maxProposalJobs: 1,
    maxIterations: 40,
  })
  const shown = calls.filter(({ examples }) => examples.length <= 3).flatMap(({ examples }) => examples)
  const times = shown.filter(({ input }) => isMislabelled(input)).length
  assert.ok(times < (0.9 * shown.length) / trainset.length, `${times} of ${shown.length}`)
})

test('a reply that is too long gets one request to shorten it', async () => {
  const reflector = ({ prompt }) =>
    /over `maxCandidateChars` 20.*shortened/.test(prompt) ? 'Know: ant bee' : 'Know: '.repeat(9)
  const { calls, result } = await reflections({ reflector, maxCandidateChars: 20, maxIterations: 1 })
  assert.deepEqual([calls.length, result.bestCandidate], [2, 'Know: ant bee'])
})

const isRare = row => row.topic === 'yak'
const modules = report => ({
  seedCandidate: { main: 'Know: ant', rare: 'Know: none' },
  trainset: rows('train', 48),
  runner: call => (report(call), answer(call.candidate[isRare(call.row) ? 'rare' : 'main'], call.row)),
  scorer: ({ output, row }) => ({
    score: judge(output, row).score,
    feedback: { main: `main needs ${row.topic}`, rare: `rare needs ${row.topic}` },
  }),
  reflector: ({ candidate, component, examples }, nth) => `${candidate[component]} ${examples[0].input.topic} ${nth}`,
  maxIterations: 16,
  proposalTargetMode: 'fixed',
})

test('a component is rewritten only from rows on which it ran, with its own feedback', async () => {
  const everyModule = ({ row, report }) => report({ component: isRare(row) ? 'rare' : 'main', trace: 'step' })
  const onlyTheRareOne = ({ row, report }) => isRare(row) && report({ component: 'rare', trace: 'step' })
  const scorerList = { scorer: [modules().scorer, () => ({ score: 1, feedback: 'Tidy.' })] }
  const cases = [
    [everyModule],
    [onlyTheRareOne, { proposalTargetMode: undefined, search: 'racing', maxProposalJobs: 1 }],
    [everyModule, { componentSelector: 'all' }],
    [everyModule, scorerList],
    [everyModule, { search: 'gepa', maxIterations: 40 }],
  ]
  for (const [report, more] of cases) {
    const { calls } = await reflections({ ...modules(report), ...more })
    assert.deepEqual(new Set(calls.map(({ component }) => component)), new Set(['main', 'rare']))
    for (const { component, examples } of calls) {
      for (const { input, feedback, trace } of examples) {
        assert.equal(isRare(input), component === 'rare')
        assert.deepEqual(feedback.match(/\w+ needs/g), [`${component} needs`])
        if (isRare(input)) assert.deepEqual(trace, { component, trace: 'step' })
      }
    }
  }
})

test("a list of scorers gives each of a chat's components its own feedback", async () => {
  const { calls } = await reflections({
    ...modules(() => {}),
    seedCandidate: [
      { role: 'system', content: 'Know:' },
      { role: 'user', content: 'Answer.' },
    ],
    examples: 'none',
    runner: () => 'unsure',
    scorer: [() => ({ score: 0.5, feedback: { system: 'system needs more', user: 'user needs more' } }), () => 0],
    reflector: (_, nth) => `Version ${nth}`,
    maxIterations: 4,
  })
  assert.deepEqual(new Set(calls.map(({ component }) => component)), new Set(['system', 'user']))
  for (const { component, examples } of calls) assert.equal(examples[0].feedback, `scorer1: ${component} needs more`)
})

test('a component that is never reported is named, and so is a name that is no component', async () => {
  const { result } = await reflections(modules(({ report }) => report({ component: 'main' })))
  assert.match(result.warnings.join(), /never reported that the component "rare" ran/)
  await assert.rejects(
    reflections(modules(({ report }) => report({ component: 'mian' }))),
    /"mian", which is not a component. They are: main, rare/,
  )
})
