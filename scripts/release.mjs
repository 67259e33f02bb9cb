// Builds release binaries and packs the tarballs into dist/. It publishes nothing.
//
//   node scripts/release.mjs              Linux x64 and arm64, with a glibc 2.17 floor
//   node scripts/release.mjs TARGET...    these Rust targets
//   node scripts/release.mjs --pack DIR   builds nothing: packs the binaries in DIR, into DIR
//   node scripts/release.mjs --single     builds nothing: packs this machine's build as one tarball, into dist/
//
// Linux targets need cargo-zigbuild and zig (`pip install cargo-zigbuild ziglang`), and the target's standard library.
import { execFileSync, execSync } from 'node:child_process'
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import { parseTriple } from '@napi-rs/cli'

const GLIBC_MINOR = 17
const { values, positionals } = parseArgs({
  options: { pack: { type: 'string' }, single: { type: 'boolean' } },
  allowPositionals: true,
})
const root = fileURLToPath(new URL('..', import.meta.url))
const out = values.pack ? resolve(values.pack) : join(root, 'dist')
process.chdir(root)
const readJson = (/** @type {string} */ path) => JSON.parse(readFileSync(path, 'utf8'))
const main = readJson('package.json')
mkdirSync(out, { recursive: true })

/** @param {string} target */
function build(target) {
  const { platform, abi, platformArchABI } = parseTriple(target)
  const zig = ['zigbuild', '--target', abi === 'gnu' ? `${target}.2.${GLIBC_MINOR}` : target]
  // A musl addon must use the C library of the Node that loads it, and a Windows one must not need a runtime installed.
  const runtime = { musl: '-crt-static', msvc: '+crt-static' }[abi ?? '']
  const env = { ...process.env, ...(runtime && { RUSTFLAGS: `-C target-feature=${runtime}` }) }
  const args = [
    ...(platform === 'linux' ? zig : ['build', '--target', target]),
    '--release',
    '--locked',
    '--target-dir',
    'target/dist',
  ]
  execFileSync('cargo', args, { stdio: 'inherit', env })

  const library = platform === 'win32' ? 'orizu_gepa.dll' : `liborizu_gepa.${platform === 'darwin' ? 'dylib' : 'so'}`
  const binary = readFileSync(join('target/dist', target, 'release', library))
  const needed = Math.max(
    ...[...binary.toString('latin1').matchAll(/GLIBC_2\.(\d+)/g)].map(([, minor]) => Number(minor)),
  )
  if (needed > GLIBC_MINOR) throw new Error(`${target} needs glibc 2.${needed}, above the floor of 2.${GLIBC_MINOR}`)
  writeFileSync(join(out, `${main.name}.${platformArchABI}.node`), binary)
}

/** @param {Record<string, unknown>} manifest @param {Record<string, string>} files By name in the package. */
function pack(manifest, files) {
  const stage = mkdtempSync(join(tmpdir(), 'release-'))
  // npm checks provenance against this field.
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: repository } = process.env
  const origin = repository && { repository: { type: 'git', url: `git+${server}/${repository}.git` } }
  writeFileSync(join(stage, 'package.json'), JSON.stringify({ ...manifest, version: main.version, ...origin }, null, 2))
  for (const [name, from] of Object.entries({ ...files, LICENSE: 'LICENSE' }))
    cpSync(from, join(stage, name), { recursive: true })
  const tarball = execSync('npm pack --loglevel error', { cwd: stage, encoding: 'utf8' }).trim()
  cpSync(join(stage, tarball), join(out, tarball))
  rmSync(stage, { recursive: true })
  console.log(`${tarball}: ${(statSync(join(out, tarball)).size / 1e6).toFixed(2)} MB`)
}

if (!values.pack && !values.single)
  (positionals.length ? positionals : ['x86_64-unknown-linux-gnu', 'aarch64-unknown-linux-gnu']).forEach(build)

const platforms = (values.single ? [] : readdirSync('npm')).map(folder => ({
  folder,
  manifest: readJson(join('npm', folder, 'package.json')),
}))
for (const { folder, manifest } of platforms.filter(({ manifest }) => existsSync(join(out, manifest.main)))) {
  pack(manifest, { [manifest.main]: join(out, manifest.main), 'README.md': join('npm', folder, 'README.md') })
}
// They are added only here, because an unpublished optional dependency breaks `npm ci`.
const optionalDependencies = Object.fromEntries(platforms.map(({ manifest }) => [manifest.name, main.version]))
const shipped = [
  ...main.files.filter((/** @type {string} */ name) => !name.includes('*')),
  'README.md',
  ...main.bundleDependencies.map((/** @type {string} */ name) => `node_modules/${name}`),
  ...readdirSync('.').filter(name => name.endsWith('.d.ts') || (values.single && name.endsWith('.node'))),
]
pack(
  { ...main, scripts: undefined, devDependencies: undefined, optionalDependencies },
  Object.fromEntries(shipped.map(name => [name, name])),
)
