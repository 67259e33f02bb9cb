'use strict'
// Loads orizu-gepa.config.*, for the command line. The addon decides when, and lets flags overrule it.

const { existsSync, readFileSync } = require('node:fs')
const { dirname, extname, relative, resolve } = require('node:path')
const { fileURLToPath, pathToFileURL } = require('node:url')
const { describe } = require('./errors.js')
const { prepare } = require('./optimize.js')

const NAMES = ['mjs', 'json', 'ts'].map(extension => `orizu-gepa.config.${extension}`)
const PATHS = ['dataset', 'trainset', 'valset', 'testset', 'logDir', 'cacheDir']
const NOT_OPTIONS = ['signal', 'evaluator', 'resume', 'candidate', 'evaluating']

/** @typedef {Record<string, any>} Options */

/** The one in the working folder, if there is one. */
function find() {
  const found = NAMES.filter(name => existsSync(name))
  if (found.length > 1)
    throw new Error(`there are several config files, ${found.join(' and ')}. Name one with --config.`)
  return found[0]
}

/** @param {string} path @returns {Promise<Options>} */
async function read(path) {
  let config
  try {
    config =
      extname(path) === '.json'
        ? JSON.parse(new TextDecoder().decode(readFileSync(path)))
        : (await import(pathToFileURL(path).href)).default
  } catch (/** @type {any} */ cause) {
    const fix =
      cause?.code === 'ERR_UNKNOWN_FILE_EXTENSION' ? ' TypeScript needs Node 22.18 or later, so use that, or .mjs.' : ''
    throw new Error(`cannot load ${path}: ${describe(cause)}.${fix}`, { cause })
  }
  if (typeof config !== 'object' || config === null || Array.isArray(config))
    throw new Error(`${path} must give an object of options, as in \`export default defineConfig({ … })\`.`)
  return config
}

/** The shared options, with those of one task on top. @param {Options} config @param {string} path @param {string | null} task */
function chooseTask({ tasks = {}, ...shared }, path, task) {
  const names = Object.keys(tasks)
  const name = task ?? (names.length === 1 ? names[0] : undefined)
  if (name === undefined ? names.length > 0 : !names.includes(name))
    throw new Error(
      names.length
        ? `name one of the tasks of ${path} with --task: ${names.join(', ')}.`
        : `${path} has no \`tasks\`, so leave out --task.`,
    )
  return name === undefined ? shared : { ...shared, ...tasks[name], task: name }
}

/** Paths in the file go by its own folder. @param {Options} options @param {string} path @returns {Options} */
function withPaths({ prompt, ...options }, path) {
  const located = (/** @type {any} */ value) =>
    typeof value === 'string' ? relative('.', resolve(dirname(path), value)) || '.' : value
  for (const name of [...PATHS, 'schema', 'tools']) options[name] = located(options[name])
  for (const role of ['runner', 'scorer', 'reflector'])
    if (options[role]?.dir) options[role] = { ...options[role], dir: located(options[role].dir) }
  for (const name of ['rubric', 'reflectionPromptTemplate'])
    if (options[name]?.startsWith?.('@')) options[name] = `@${located(options[name].slice(1))}`
  if (typeof prompt === 'string') options.promptFiles = [located(prompt)]
  else if (prompt) options.promptFiles = Object.entries(prompt).map(([name, file]) => `${name}=${located(file)}`)
  return options
}

/**
 * @param {import('./session.js').Session} session
 * @param {() => void} divertStdout Sends what the file's own code prints to standard error.
 * @returns {import('./session.js').Handlers}
 */
function configHandlers(session, divertStdout) {
  return {
    async logDir({ path: named }) {
      const path = named ?? find()
      const logDir = path && withPaths(await read(path), path).logDir
      return logDir instanceof URL ? fileURLToPath(logDir) : logDir
    },
    async config({ path: named, task, maySearch, keepsStdout }) {
      const path = named ?? (maySearch ? find() : undefined)
      if (!path && task) throw new Error(`--task names a task of a config file, and there is no ${NAMES[0]} here.`)
      if (!path) return null
      if (keepsStdout) divertStdout()
      const options = withPaths(chooseTask(await read(path), path, task), path)
      const stray = NOT_OPTIONS.find(name => options[name] !== undefined)
      if (stray)
        throw new Error(`${path} cannot have \`${stray}\`. See \`Config\` in types/options.d.ts for what it can.`)
      const { flags, objects, arrays, handlers } = prepare({ ...options, config: path })
      /** @type {unknown[]} */
      let originals = []
      /** @type {Record<string, [number, unknown[]]>} */
      const rows = {}
      for (const [option, list] of arrays) {
        rows[option] = [originals.length, list]
        originals = originals.concat(list)
      }
      Object.assign(session.handlers, handlers(session, originals))
      return { options: flags, objects, rows }
    },
  }
}

module.exports = { configHandlers }
