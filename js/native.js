'use strict'
// Finds the addon for this platform: a local build first, and then the platform's own package.

const { existsSync, readFileSync } = require('node:fs')
const { join } = require('node:path')
const { name, version } = require('../package.json')
const { describe, gepaError } = require('./errors.js')

/** @type {typeof import('./binding') | undefined} */
let loaded

function isMusl() {
  try {
    return readFileSync('/proc/self/maps', 'latin1').includes('ld-musl')
  } catch {
    return existsSync('/etc/alpine-release')
  }
}

/** In napi-rs's spelling, such as `linux-x64-gnu`. */
function platform() {
  const abi = process.platform === 'linux' ? (isMusl() ? '-musl' : '-gnu') : process.platform === 'win32' ? '-msvc' : ''
  return `${process.platform}-${process.arch}${abi}`
}

const BUNDLED = `${name} was bundled, and so cannot find its native addon. Mark the package as external, and install it
where the program runs: --external:${name} for esbuild, \`externals\` for webpack, or \`serverExternalPackages\` for Next.js.`

/** Unless a bundler has moved this code, it is in a file of its own. An ES module bundle has no such name at all. */
const isBundled = () =>
  typeof __filename !== 'string' || !/[\\/]js[\\/]native\.js$/.test(__filename) || !existsSync(__filename)

/** @returns {typeof import('./binding')} */
function load() {
  const prebuilt = `${name}-${platform()}`
  try {
    const local = join(__dirname, '..', `${name}.${platform()}.node`)
    if (existsSync(local)) return require(local)
    const found = require(`${prebuilt}/package.json`).version
    if (found !== version) throw new Error(`${prebuilt} is version ${found}, not ${version}`)
    return require(prebuilt)
  } catch (cause) {
    if (isBundled()) throw gepaError('NO_BINARY', BUNDLED, cause)
    const message = `${name} has no working binary for ${platform()} (${describe(cause).split('\n')[0]}).
Prebuilt ones cover Linux and macOS on x64 and arm64, and Windows on x64. If yours is among them, install again
without --omit=optional, or add ${prebuilt}@${version}. Otherwise build one: install Rust (https://rustup.rs),
run \`npm run tarball\` in a clone of the ${name} repository, and install the tarball that it makes.`
    throw gepaError('NO_BINARY', message, cause)
  }
}

/** Loaded on first use, so that importing the package never throws. */
const native = () => (loaded ??= load())

module.exports = { native, platform }
