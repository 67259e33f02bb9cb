'use strict'
// Runs a command inside this process, and leaves the process as it found it.

const { constants } = require('node:os')
const { queueRoles } = require('./bullmq/roles.js')
const { configHandlers } = require('./config-file.js')
const { invalid } = require('./options.js')
const { listedPrice } = require('./prices.js')
const { Session } = require('./session.js')

const INTERRUPTED = 130
/** @type {NodeJS.Signals[]} */
const SIGNALS =
  process.platform === 'win32' ? ['SIGINT', 'SIGBREAK', 'SIGHUP'] : ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT']
/** `npx` passes on the Ctrl-C that the terminal has already sent us, and that is not a second one. */
const ECHO_MS = 50

/**
 * @param {readonly string[]} argv
 * @param {import('../index').RunGepaOptions & { asOrizu?: boolean }} options
 * @returns {Promise<number>}
 */
async function commandLine(argv, { env = process.env, signal, asOrizu = false } = {}) {
  if (!Array.isArray(argv) || argv.some(word => typeof word !== 'string'))
    throw invalid('The arguments must be an array of strings.')
  const session = new Session(env)
  const queue = queueRoles(session, env)
  const { write } = process.stdout
  const divertStdout = () => void (process.stdout.write = process.stderr.write.bind(process.stderr))
  session.handlers = {
    ...queue.handlers,
    ...configHandlers(session, divertStdout),
    price: listedPrice,
    stdout: text => Reflect.apply(write, process.stdout, [text]),
    stderr: text => process.stderr.write(text),
  }

  /** @type {{ name: NodeJS.Signals, at: number } | undefined} */
  let first
  const onSignal = (/** @type {NodeJS.Signals} */ name) => {
    const isEcho = first && process.env.npm_command && performance.now() - first.at < ECHO_MS
    // A terminal that closes can send its hang-up twice, and nobody is there to be in a hurry.
    session.native.stop(Boolean(first) && !isEcho && name !== 'SIGHUP')
    first ??= { name, at: performance.now() }
  }
  // A closed pipe, as after `| head`, must not end a paid run.
  const ignore = () => {}
  const streams = [process.stdout, process.stderr]
  for (const name of SIGNALS) process.on(name, onSignal)
  for (const stream of streams) stream.on('error', ignore)
  try {
    const terminal = process.stderr.isTTY ? { columns: process.stderr.columns || 80 } : null
    const invocation = JSON.stringify({ argv, asOrizu, terminal, stdoutIsTerminal: Boolean(process.stdout.isTTY) })
    const code = await session.stoppable(signal, () => session.native.commandLine(invocation, session.dispatch))
    return code === INTERRUPTED && first ? 128 + constants.signals[first.name] : code
  } finally {
    if (process.stdout.write !== write) process.stdout.write = write
    await queue.close()
    // The host may call process.exit() next, which would drop output that is still queued.
    await Promise.all(streams.map(stream => stream.writableLength && new Promise(done => stream.write('', done))))
    for (const name of SIGNALS) process.off(name, onSignal)
    for (const stream of streams) stream.off('error', ignore)
  }
}

/** For the bins. @param {Promise<number>} command */
function exitWith(command) {
  command.then(
    code => (process.exitCode = code),
    error => {
      console.error(error.code === 'NO_BINARY' ? `error: ${error.message}` : error)
      process.exitCode = 1
    },
  )
}

module.exports = { commandLine, exitWith }
