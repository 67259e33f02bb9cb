// Runs the tests directly inside one folder. Node 20 would also run the subfolders, and cmd.exe has no globs.
import { spawnSync } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'

const [folder, ...flags] = process.argv.slice(2)
const files = readdirSync(folder).filter(name => name.endsWith('.test.mjs'))
const args = [
  '--test',
  '--test-reporter=spec',
  '--test-concurrency=3',
  ...flags,
  ...files.map(name => join(folder, name)),
]
process.exitCode = spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1
