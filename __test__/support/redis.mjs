// Real Redis servers on loopback, and a project whose rows go through them. It needs redis-server on PATH.
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { Redis } from 'ioredis'
import { LOCAL, openProject, start, succeeds, until, words } from './project.mjs'

export const PASSWORD = 'pw/4-redis'
export const RUN = `${LOCAL} --max-iterations 8 --proposal-target-mode fixed --num-threads 6`
/** What docs/queue.md says is enough. It denies INFO, KEYS and CLIENT LIST. */
const RESTRICTED = '~bull:orizu-gepa-* +@all -@dangerous'
const SLOTS = [
  [0, 5460],
  [5461, 10922],
  [10923, 16383],
]

async function freePorts(count) {
  const probes = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(probes.map(probe => once(probe, 'listening')))
  const ports = probes.map(probe => probe.address().port)
  await Promise.all(probes.map(probe => once(probe.close(), 'close')))
  return ports
}

class Node {
  constructor(port, args, cwd) {
    Object.assign(this, { port, cwd })
    this.args = ['--bind', '127.0.0.1', '--port', `${port}`, '--save', '', '--requirepass', PASSWORD, ...args]
  }

  /** It comes back empty, which is the worst that a restart can do. */
  async restart() {
    this.server?.child.kill('SIGKILL')
    await this.server?.done
    this.server = start('redis-server', this.args, { cwd: this.cwd })
    await until(() => this.server.output.stdout.includes('Ready'))
  }

  async admin(work) {
    const client = new Redis({ host: '127.0.0.1', port: this.port, password: PASSWORD })
    return work(client).finally(() => client.disconnect())
  }

  call = command => this.admin(client => client.call(...words(command)))
}

async function startRedis(t, kind, cwd) {
  const ports = await freePorts(6)
  const args = n =>
    ({
      single: '',
      restricted: `--user rows on >${PASSWORD} ${RESTRICTED}`,
      cluster: `--cluster-enabled yes --cluster-port ${ports[n + 3]} --cluster-config-file nodes-${n}.conf`,
    })[kind]
  const nodes = ports.slice(0, kind === 'cluster' ? 3 : 1).map((port, n) => new Node(port, words(args(n)), cwd))
  t.after(() => nodes.forEach(node => node.server?.child.kill('SIGKILL')))
  const restart = () => Promise.all(nodes.map(node => node.restart()))
  await restart()
  if (kind === 'cluster') {
    for (const [n, node] of nodes.entries()) {
      await node.call(`cluster addslotsrange ${SLOTS[n].join(' ')}`)
      await node.call(`cluster meet 127.0.0.1 ${ports[0]} ${ports[3]}`)
    }
    for (const node of nodes) await until(async () => (await node.call('cluster info')).includes('cluster_state:ok'))
  }
  const user = kind === 'restricted' ? 'rows' : ''
  return { nodes, restart, url: `redis://${user}:${encodeURIComponent(PASSWORD)}@127.0.0.1:${ports[0]}` }
}

export async function openQueue(t, kind = 'single') {
  const project = await openProject(t)
  const { nodes, restart, url } = await startRedis(t, kind, project.dir)
  const startWorker = (more = '', candidate = 'candidate') =>
    project.command(
      `worker --redis ${url} --candidate-runner-dir ${candidate} --scorer-runner-dir scorer --num-threads 2 ${more}`,
    )
  async function worker(...args) {
    const running = startWorker(...args)
    await until(() => running.output.stderr.includes('Serving'))
    return running
  }
  /** The data of every job, and the text of the event streams. */
  async function stored() {
    const [jobs, events] = [[], []]
    for (const node of nodes) {
      await node.admin(async client => {
        for (const key of await client.keys('*')) {
          if (key.endsWith(':events')) events.push(await client.xrange(key, '-', '+'))
          if (/:\w{16}-\w{24}$/.test(key)) jobs.push(await client.hget(key, 'data'))
        }
      })
    }
    assert.ok(events.length > 0)
    return { jobs, events: JSON.stringify(events) }
  }
  const outcome = ({ summary }) => [
    JSON.stringify({ ...summary, optimization_run_id: 0, local_log_dir: 0, pipeline: 0, warnings: 0 }),
    project
      .lines(summary.local_log_dir, 'evaluations.jsonl')
      .map(row => [row.candidate_id, row.row_id, row.score, row.cached]),
  ]
  const sameAsLocal = async result =>
    assert.deepEqual(outcome(succeeds(result)), outcome(succeeds(await project.run(RUN))))
  return { project, url, redis: nodes[0], restart, startWorker, worker, stored, sameAsLocal }
}
