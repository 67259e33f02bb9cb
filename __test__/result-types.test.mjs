import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { test } from 'node:test'
import { evaluate, optimize } from 'orizu-gepa'
import { ROOT, start, temporaryFolder } from './support/project.mjs'
import { SEED, functions, rows } from './support/task.mjs'

test('real results have exactly the fields and types that are declared', async t => {
  const common = { expectedField: 'topic', failUnder: 0.1, require: ['chars<=500'], logDir: temporaryFolder(t) }
  const { options } = functions({ ...common, testset: rows('test', 12), maxIterations: 6 })
  const { runner, scorer } = options
  const evaluating = { ...common, runner, scorer, candidate: 'Know: bee', baseline: SEED, dataset: rows('row', 6) }
  const results = {
    OptimizeResult: await optimize(options),
    EvaluateResult: await evaluate({ ...evaluating, repeats: 2 }),
  }
  const file = join(temporaryFolder(t), 'results.mts')
  const types = JSON.stringify(join(ROOT, 'types/results.js'))
  const lines = Object.entries(results).map(
    ([type, result]) => `export const a${type}: import(${types}).${type} = ${JSON.stringify(result, null, 1)}`,
  )
  writeFileSync(file, lines.join('\n'))
  const tsc = [join(ROOT, 'node_modules/typescript/bin/tsc'), '--strict', '--noEmit', '--module', 'nodenext', file]
  const { code, stdout } = await start(process.execPath, tsc, { cwd: temporaryFolder(t) }).done
  assert.deepEqual([code, stdout], [0, ''])
})
