import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ROOT, openProject, succeeds } from './support/project.mjs'

test('4,000 outputs of 100 KB are not held in memory, by a run or by its resume', async t => {
  const project = await openProject(t)
  project.write(
    'main.cjs',
    `const rows = (name, length) => Array.from({ length }, (_, n) => ({ id: name + n }))
    let calls = 0
    require(${JSON.stringify(ROOT)}).optimize({
      seedCandidate: 'a', trainset: rows('t', 9), valset: rows('v', 400), numThreads: 4, search: 'gepa',
      maxIterations: 9, logDir: 'logs', resume: process.argv[2],
      runner: () => String(++calls).padEnd(100_000, 'x'),
      scorer: ({ candidate }) => candidate.length / 15,
      reflector: ({ candidate }) => candidate + (calls % 10),
      maxProposalJobs: 1,
    }).then(({ logDir }) => console.log(JSON.stringify({ logDir, calls, peakMb: process.resourceUsage().maxRSS / 1024 })))`,
  )
  const first = succeeds(await project.node(['main.cjs']).done).summary
  const resumed = succeeds(await project.node(['main.cjs', first.logDir]).done).summary
  assert.ok(first.calls >= 4000 && resumed.calls === 0)
  assert.ok(Math.max(first.peakMb, resumed.peakMb) < 200, JSON.stringify([first, resumed]))
})
