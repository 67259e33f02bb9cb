// A host that behaves as the Orizu CLI does, around the snippet in docs/switching.md.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT, SERVED, openProject, words } from './project.mjs'
import { TOKEN } from './server.mjs'

const [, SNIPPET] = /```js\n([^]*?)```/.exec(readFileSync(join(ROOT, 'docs/switching.md'), 'utf8'))
const [IMPORT, ...CALL] = SNIPPET.split('\n')
const HOST = `${IMPORT}
  import { cpSync, mkdtempSync, rmSync } from 'node:fs'
  const argsAfterRunGepa = process.argv.slice(2)
  const { HOST_URL: baseUrl, HOST_TOKEN: token } = process.env
  const [project, pythonPath, copies] = ['team/project', '/orizu/python', mkdtempSync('copies-')]
  const verifiedDirs = ['--candidate-runner-dir', '--scorer-runner-dir'].map(flag => {
    const at = argsAfterRunGepa.indexOf(flag) + 1
    if (!at) throw new Error(flag + ' is required')
    const copy = process.cwd() + '/' + copies + '/' + at
    cpSync(argsAfterRunGepa[at], copy, { recursive: true })
    return (argsAfterRunGepa[at] = copy)
  })
  const bridgeUrl = process.env.HOST_BRIDGE
  let profileVersionId
  if (argsAfterRunGepa.includes('--instruction-set')) {
    const reply = await fetch(baseUrl + '/api/cli/instruction-sets/support?by=host')
    profileVersionId = (await reply.json()).instructionSet.profiles.at(-1).production.profileVersionId
  }
  ${CALL.join('\n')}
  rmSync(copies, { recursive: true })`

export async function openHost(t, serverOptions) {
  const project = await openProject(t, serverOptions)
  project.write('host.mjs', HOST)
  mkdirSync(project.path('node_modules'))
  symlinkSync(ROOT, project.path('node_modules/orizu-gepa'), 'junction')
  const own = { HOST_URL: project.server.url, HOST_TOKEN: TOKEN, ORIZU_API_URL: '', ORIZU_TOKEN: '', ORIZU_PROJECT: '' }
  const host = (args, { more = [], env, ids = SERVED } = {}) =>
    project.node(['host.mjs', ...words(`${ids} ${args}`), ...more], { ...own, ...env })
  return { project, host, seen: project.server.seen }
}
