'use strict'
// The API's options in the shape of the flags, which the addon validates.

const { resolve } = require('node:path')
const { fileURLToPath } = require('node:url')
const { gepaError } = require('./errors.js')

const ROW_OPTIONS = ['dataset', 'trainset', 'valset', 'testset']

/** For each role: the option that a string stands for, and those that an object's keys do. */
const ROLES = {
  runner: { string: undefined, keys: { dir: 'candidateRunnerDir', model: 'taskModel' }, forms: '{ dir } or { model }' },
  scorer: { string: 'scorer', keys: { dir: 'scorerRunnerDir' }, forms: "{ dir } or a built-in scorer's name" },
  reflector: { string: 'reflectionModel', keys: { dir: 'reflectorDir' }, forms: "{ dir } or 'provider/model'" },
}

/** Absolute, so that a later process.chdir() does not move the logs. @param {unknown} value */
const asAbsolute = value => (typeof value === 'string' ? resolve(value) : asPath(value))

/** @param {any} price */
const priceText = price =>
  [price?.input, price?.output, price?.cachedInput, price?.cacheWrite].join().replace(/,+$/, '')

/** The options that the addon takes in another form. @type {Record<string, (value: any) => unknown>} */
const CONVERSIONS = {
  logDir: asAbsolute,
  resume: value => (value === 'latest' ? value : asAbsolute(value)),
  cacheDir: asAbsolute,
  tools: tools => (Array.isArray(tools) ? JSON.stringify(tools) : asPath(tools)),
  descriptions: descriptions => Object.entries(descriptions).map(([name, text]) => `${name}=${text}`),
  prices: prices => Object.entries(prices).map(([name, price]) => `${name}=${priceText(price)}`),
}

const invalid = (/** @type {string} */ message) => gepaError('INVALID_OPTION', message, new TypeError(message))
const asPath = (/** @type {unknown} */ value) => (value instanceof URL ? fileURLToPath(value) : value)

/**
 * @param {keyof typeof ROLES} role
 * @param {any} value
 * @returns {[string, unknown]}
 */
function roleOption(role, value) {
  const { string, keys, forms } = ROLES[role]
  if (typeof value === 'string' && string) return [string, value]
  const [key, ...more] = Object.keys(value)
  const option = Object.entries(keys).find(([name]) => name === key)?.[1]
  if (!option || more.length)
    throw invalid(`\`${role}\` must be a function, ${forms}.${more.length ? ` It takes no \`${more[0]}\`.` : ''}`)
  return [option, asPath(value[key])]
}

/**
 * @param {Record<string, any>} given Without the options that only JS acts on.
 * @returns {{ flags: string, arrays: [string, unknown[]][] }}
 */
function translate(given) {
  /** @type {[string, unknown][]} */
  const flags = []
  /** @type {[string, unknown[]][]} */
  const arrays = []
  for (const [name, value] of Object.entries(given)) {
    if (value === undefined || value === null) continue
    if (name === 'runner' || name === 'scorer' || name === 'reflector') {
      if (typeof value !== 'function') flags.push(roleOption(name, value))
    } else if (ROW_OPTIONS.includes(name) && Array.isArray(value)) {
      arrays.push([name, value])
    } else {
      flags.push([name, Object.hasOwn(CONVERSIONS, name) ? CONVERSIONS[name](value) : asPath(value)])
    }
  }
  return { flags: `{${flags.map(field).join(',')}}`, arrays }
}

/** JSON would turn NaN and a function into "not given". @param {[string, unknown]} option */
function field([name, value]) {
  const text = typeof value === 'bigint' ? String(value) : JSON.stringify(value)
  if (text === undefined || text === 'null')
    throw invalid(`\`${name}\` is not an option that can be ${String(value).slice(0, 40)}.`)
  return `${JSON.stringify(name)}:${text}`
}

module.exports = { invalid, translate }
