'use strict'
// The public API. index.d.ts documents it.

const { commandLine } = require('./command-line.js')
const { GepaError, unwrap } = require('./errors.js')
const { native } = require('./native.js')
const { align, evaluate, optimize } = require('./optimize.js')
const { translate } = require('./options.js')
const { envText } = require('./session.js')

/** @type {typeof import('../index').resolveNumThreads} */
async function resolveNumThreads(requested = 'auto', options = {}) {
  return unwrap(
    await native().resolveNumThreads(JSON.stringify(requested), translate(options).flags, envText(process.env)),
  )
}

/** @type {typeof import('../index').runGepa} */
async function runGepa(argv, options) {
  return commandLine(argv, { ...options, asOrizu: true })
}

/** @type {typeof import('../index').renderReport} */
async function renderReport(logDir, { markdown = false } = {}) {
  return unwrap(await native().renderReport(String(logDir), Boolean(markdown), envText(process.env)))
}

/** @type {typeof import('../index').defineConfig} */
const defineConfig = config => config

module.exports = { GepaError, align, defineConfig, evaluate, optimize, renderReport, resolveNumThreads, runGepa }
