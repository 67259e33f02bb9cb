// Imports between the top-level Rust modules must point one way: down the list of layers in CONTRIBUTING.md.
import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const tableRows = readFileSync('CONTRIBUTING.md', 'utf8').matchAll(/^\| (`src\/.*?) \|/gm)
/** Topmost first. */
const order = [...tableRows].flatMap(([, cell]) => [...cell.matchAll(/`src\/(\w+)/g)].map(([, name]) => name))

/** The first name of each path that starts with `crate::`, those in braces too. @param {string} code */
function importsOf(code) {
  const paths = [...code.replace(/\/\/.*/g, '').matchAll(/\bcrate::(\w+|\{[^;]*\})/g)].map(([, path]) => path)
  return paths.flatMap(path => path.match(/\w+/g)?.filter(name => order.includes(name)) ?? [])
}

const problems = []
for (const file of readdirSync('src', { recursive: true, encoding: 'utf8' })) {
  if (!file.endsWith('.rs') || file === 'lib.rs') continue
  const [module] = file.split(/[\\/.]/)
  if (!order.includes(module)) problems.push(`src/${module} is missing from the map in CONTRIBUTING.md.`)
  for (const name of importsOf(readFileSync(join('src', file), 'utf8'))) {
    if (order.indexOf(name) < order.indexOf(module)) problems.push(`src/${file} imports ${name}, which is above it.`)
  }
}
for (const problem of new Set(problems)) console.error(problem)
process.exitCode = problems.length ? 1 : 0
