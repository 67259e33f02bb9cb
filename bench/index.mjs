// Usage: npm run bench [-- NAME...]    SEEDS sets how many seeds the search benchmarks take.
import { availableParallelism, cpus } from 'node:os'
import { gain, planning, stragglers } from './gain.mjs'
import { defaultSpeed, rateLimits } from './limits.mjs'
import { models } from './models.mjs'
import { queue } from './queue.mjs'
import { rareLabel } from './rare-label.mjs'
import { real } from './real.mjs'
import { report } from './report.mjs'
import { adaptiveThreads, functions, persistentRunners, scale } from './rows.mjs'
import { deadEnd, merge, overlap } from './search.mjs'
import { serverLatency } from './server.mjs'

const BENCHMARKS = {
  gain,
  stragglers,
  planning,
  rateLimits,
  defaultSpeed,
  overlap,
  deadEnd,
  merge,
  rareLabel,
  models,
  adaptiveThreads,
  persistentRunners,
  functions,
  scale,
  serverLatency,
  queue,
  report,
}
const names = process.argv.slice(2)
if (names[0] === 'real') {
  try {
    console.table(await real(names.slice(1)))
  } catch (error) {
    console.error(/** @type {Error} */ (error).message)
    process.exit(2)
  }
  process.exit()
}
const unknown = names.find(name => !(name in BENCHMARKS))
if (unknown) {
  console.error(`There is no benchmark "${unknown}". Choose from: real, ${Object.keys(BENCHMARKS).join(', ')}.`)
  process.exit(2)
}

console.log(`${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.version}. The models are simulated.`)
for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
  if (names.length && !names.includes(name)) continue
  console.log(`\n${name}`)
  console.table(await benchmark())
}
