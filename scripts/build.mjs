// Builds the addon for this machine, installing the dev dependencies first if they are missing.
// Further arguments go to `napi build`, such as `--target`.
import { execFileSync, execSync } from 'node:child_process'
import { existsSync, readdirSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const args = process.argv.slice(2).filter(arg => arg !== '--prepare')

// `npx` in a checkout runs `prepare` every time, and should not wait for cargo once there is a binary.
const built = readdirSync('.').some(name => name.endsWith('.node'))
if (process.argv.includes('--prepare') && process.env.npm_command === 'exec' && built) process.exit(0)

const napi = 'node_modules/@napi-rs/cli/dist/cli.js'
// Output goes to stderr, since `npm pack` prints the tarball's name on stdout.
if (!existsSync(napi))
  execSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', { stdio: ['ignore', 2, 2] })
try {
  const build = ['build', '--platform', '--release', '--no-js', '--dts', 'js/binding.d.ts', ...args]
  execFileSync(process.execPath, [napi, ...build], { stdio: ['ignore', 2, 2] })
} catch {
  console.error('The build failed. It needs Rust 1.94 or later (https://rustup.rs) and a C compiler.')
  process.exit(1)
}
