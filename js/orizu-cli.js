'use strict'
// Finds and runs the real Orizu CLI, whose `orizu` bin ours may have displaced.

const { spawn } = require('node:child_process')
const { once } = require('node:events')
const { accessSync, constants: access, readFileSync, readdirSync, realpathSync, statSync } = require('node:fs')
const { createRequire } = require('node:module')
const { constants } = require('node:os')
const { basename, delimiter, dirname, join, sep } = require('node:path')

/** The command being handed over, and the programs that have had it. It keeps two bins from calling each other for ever. */
const TRAIL = 'ORIZU_GEPA_HANDED_TO'
const NOT_FOUND = `This \`orizu\` command comes from the orizu-gepa package, and can run only:

  orizu optimizations run-gepa [options]    (see --help)

For other commands, install the Orizu CLI (npm install orizu), and they will be passed on to it.`

/** @template T @param {() => T} look @returns {T[]} */
function found(look) {
  try {
    return [look()]
  } catch {
    return []
  }
}

/** The `orizu` bins of the other packages in one node_modules folder. @param {string} modules */
function packageBins(modules) {
  const inside = (/** @type {string} */ folder) =>
    found(() => readdirSync(folder))
      .flat()
      .map(name => join(folder, name))
  const packages = inside(modules).flatMap(folder => (basename(folder).startsWith('@') ? inside(folder) : [folder]))
  return packages.flatMap(folder =>
    found(() => {
      const { name, bin } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
      const script = name === 'orizu' && typeof bin === 'string' ? bin : name !== 'orizu-gepa' && bin.orizu
      return realpathSync(join(folder, script))
    }),
  )
}

/** @param {string} file */
function executable(file) {
  accessSync(file, access.X_OK)
  if (!statSync(file).isFile()) throw new Error('not a file')
  return realpathSync(file)
}

/** Each as a command, nearest first: the package by its own files, and then whatever is on PATH. */
function candidates() {
  const path = (process.env.PATH ?? '').split(delimiter).filter(Boolean)
  const nearby = [join(process.cwd(), '_'), __filename].flatMap(
    from => createRequire(from).resolve.paths('orizu') ?? [],
  )
  // On Windows a bin is a .cmd shim, which only a shell could run, so the script behind it is found instead.
  const behindShims = path.flatMap(folder => [join(folder, 'node_modules'), dirname(folder)])
  const scripts = [...nearby, ...(process.platform === 'win32' ? behindShims : [])].flatMap(packageBins)
  const programs = path.flatMap(folder =>
    found(() => executable(join(folder, process.platform === 'win32' ? 'orizu.exe' : 'orizu'))),
  )
  const isScript = (/** @type {string} */ file) => process.platform === 'win32' || /\.[cm]?js$/.test(file)
  return [...scripts.map(file => (isScript(file) ? [process.execPath, file] : [file])), ...programs.map(file => [file])]
}

/** @param {string[]} argv @returns {Promise<number>} */
async function handOver(argv) {
  const [trail] = found(() => JSON.parse(process.env[TRAIL] ?? ''))
  const command = require('node:crypto').createHash('sha256').update(JSON.stringify(argv)).digest('hex')
  /** @type {string[]} */
  const tried = trail?.command === command ? trail.tried : []
  const depth = (trail?.depth ?? 0) + 1
  const isOurs = (/** @type {string} */ file) => file.startsWith(__dirname + sep)
  const next = candidates().find(words => !isOurs(words[words.length - 1]) && !tried.includes(words[words.length - 1]))
  if (!next || depth > 8) {
    const asksForHelp = !argv.length || ['--help', '-h', 'help'].includes(argv[0])
    console[asksForHelp ? 'log' : 'error'](NOT_FOUND)
    return asksForHelp ? 0 : 2
  }
  const env = { ...process.env, [TRAIL]: JSON.stringify({ command, depth, tried: [...tried, next[next.length - 1]] }) }
  const child = spawn(next[0], [...next.slice(1), ...argv], { stdio: 'inherit', env })
  // A terminal sends Ctrl-C to the child itself.
  process.on('SIGINT', () => process.stdin.isTTY || child.kill('SIGINT'))
  process.on('SIGQUIT', () => process.stdin.isTTY || child.kill('SIGQUIT'))
  process.on('SIGTERM', () => child.kill('SIGTERM'))
  process.on('SIGHUP', () => child.kill('SIGHUP'))
  const [code, signal] = await once(child, 'exit')
  return code ?? 128 + constants.signals[/** @type {NodeJS.Signals} */ (signal)]
}

module.exports = { handOver }
