// Runs that start from an instruction set's profile, and remote runners: inside the Orizu CLI, and alone.
import assert from 'node:assert/strict'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { test } from 'node:test'
import { openHost } from './support/host.mjs'
import { SERVED, succeeds } from './support/project.mjs'
import { MODEL } from './support/server.mjs'
import { answer } from './support/task.mjs'

const IDS = SERVED.replace('--candidate-version-id pv', '')
const PROFILE = `--instruction-set support --model-config ${MODEL}`
const THREE = { system: 'Know: ant', tone: 'Know: bee', format: 'Know: cat' }
const SHAPE = Object.keys(THREE)
const OTHER = { system: 'Know: yak', tone: 'Know: ram', format: 'Know: pig' }
const three = () => ({ shape: SHAPE, versions: [THREE, OTHER, { system: 'Know: owl' }], production: 1 })
const one = () => ({ shape: ['system'], versions: [{ system: 'Know: ant' }, { system: 'Know: yak' }], production: 1 })

async function open(t, where, serverOptions) {
  const { project, host, seen } = await openHost(t, serverOptions)
  const launch = (args, { env, ids = IDS } = {}) =>
    where === 'alone' ? project.start(`${ids} --engine official ${args}`, { env }) : host(args, { env, ids })
  /** Kills the run at its second reflection, and resumes it. */
  async function killedAndResumed(args, options, meanwhile) {
    const running = launch(args, options)
    project.server.on.model = ({ nth }) => void (nth === 2 && running.child.kill('SIGKILL'))
    assert.notEqual((await running.done).code, 0)
    meanwhile?.()
    const { summary } = succeeds(await launch(`${args} --resume logs/run-1`, options).done)
    assert.deepEqual([summary.status, seen.create.length], ['succeeded', 1])
    assert.ok(summary.best_score > summary.seed_score)
    return summary
  }
  return {
    project,
    seen,
    launch,
    killedAndResumed,
    payloads: type => project.server.eventsOf(type).map(event => event.payload),
  }
}

async function startBridge(t, reply) {
  const [posts, deployed] = [[], { version: 'd7' }]
  const server = createServer(async (request, response) => {
    const live = posts.slice(0, 1).map(({ row_id }) => ({ row_id, live_data_inputs: ['orders'] }))
    if (request.method === 'GET')
      return response.end(JSON.stringify({ name: 'agent', deployed_version: deployed.version, live_data_rows: live }))
    const input = await json(request).catch(() => undefined)
    if (!input) return
    posts.push(input)
    const { status = 200, ...body } = reply?.(input) ?? {
      model_response: answer(input.prompt.body, input.row),
      spans: [{ name: input.row_id }],
    }
    response.writeHead(status).end(JSON.stringify(body))
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  t.after(() => (server.closeAllConnections(), server.close()))
  return { posts, deployed, url: `http://127.0.0.1:${server.address().port}/bridge` }
}

for (const where of ['inside the host', 'alone']) {
  test(`a profile with three components runs ${where}, and resumes on its own version`, async t => {
    const set = three()
    const { project, seen, killedAndResumed, payloads } = await open(t, where, { set })
    const keepFolder = `fs.cpSync(process.env.ORIZU_INSTRUCTION_SET_DIR, process.env.HOME + '/set', { recursive: true })
      fs.writeFileSync(process.env.HOME + '/input', JSON.stringify(input))`
    project.runner('candidate', { before: keepFolder })
    const args = `${PROFILE} --component-selector round-robin --max-iterations 6 --max-proposal-jobs 1 --num-threads 1`
    await killedAndResumed(args, {}, () => (set.production = 2))

    assert.equal(seen.set.filter(({ query }) => query.by !== 'host').length, where === 'alone' ? 1 : 0)
    const fetched = seen.context.map(({ query }) => query).filter(query => !query.scorerVersion)
    assert.ok(fetched.every(query => query.instructionSetProfileVersionId === 'profile-1' && !query.promptVersion))
    const { promptVersionIds, instructionSetProfileVersionId, modelConfigSettingsVersionId } = seen.create[0].body
    assert.deepEqual(
      [promptVersionIds, instructionSetProfileVersionId, modelConfigSettingsVersionId],
      [[], 'profile-1', 'settings-1'],
    )

    const [started] = payloads('run_started')
    assert.deepEqual([started.seed_components, started.seed_candidate_text], [THREE, THREE.system])
    assert.deepEqual(payloads('seed_val_set_completed')[0].components, THREE)
    const proposed = payloads('candidate_proposed')
    assert.deepEqual(new Set(proposed.flatMap(one => one.components_to_update)), new Set(SHAPE))
    for (const one of proposed)
      assert.deepEqual([Object.keys(one.components), one.body, one.prompt_body], [SHAPE, undefined, undefined])
    const best = JSON.parse(project.read('logs/run-1/result.json')).best_candidate_text
    assert.deepEqual(Object.keys(best), SHAPE)
    assert.ok(
      payloads('child_val_set_completed').some(({ components }) => JSON.stringify(components) === JSON.stringify(best)),
    )

    const { prompt, instruction_set: given } = JSON.parse(project.read('input'))
    assert.deepEqual(
      ['body' in prompt, 'prompt_component_key' in given, given.model_config_settings_version_id],
      [false, false, 'settings-1'],
    )
    assert.notDeepEqual(given.components, THREE)
    const { components: files, default: usual } = JSON.parse(project.read('set/support/manifest.json'))
    assert.deepEqual(
      files.map(({ key, modelConfig }) => [key, modelConfig]),
      [undefined, MODEL].flatMap(model => SHAPE.toSorted().map(key => [key, model])),
    )
    for (const { key, path, syncedContentSha256 } of files) {
      const hash = createHash('sha256').update(given.components[key]).digest('hex')
      assert.deepEqual(
        [project.read('set/support', path), syncedContentSha256, usual.syncedContentSha256[key]],
        [given.components[key], hash, hash],
      )
    }
  })

  test(`a profile with one component runs ${where}, and is promoted as a profile`, async t => {
    const promote = () => ({
      json: { profileVersionId: 'profile-9', components: [{ key: 'system', status: 'changed' }] },
    })
    const { seen, killedAndResumed, payloads } = await open(t, where, { set: one(), on: { promote } })
    const summary = await killedAndResumed(
      `${PROFILE} --max-iterations 4 --max-proposal-jobs 1 --auto-promote --describe system=Routing`,
    )
    assert.deepEqual([summary.promoted_profile_version_id, summary.promoted_prompt_version_id], ['profile-9', null])
    assert.deepEqual(
      [seen.create[0].body.promptVersionIds, seen.create[0].body.instructionSetProfileVersionId],
      [['pv'], undefined],
    )
    assert.deepEqual([seen.promote.length, 'resultPromptVersionId' in seen.patch.at(-1).body], [1, false])
    const [{ body, components, components_to_update }] = payloads('candidate_proposed')
    assert.deepEqual([components, components_to_update], [{ system: body }, ['system']])
    assert.ok(seen.candidate.every(({ body }) => body.prompt.body === body.instruction_set.components.system))
  })

  test(`a remote runner runs ${where}, and its spans reach the scorer`, async t => {
    const [{ project, seen, killedAndResumed }, { posts, url }] = [await open(t, where), await startBridge(t)]
    project.write('candidate/manifest.json', '{"kind": "remote"}')
    const env = {
      [where === 'alone' ? 'ORIZU_REMOTE_RUNNER_BRIDGE_URL' : 'HOST_BRIDGE']: url,
      HTTP_PROXY: project.server.url,
    }
    const summary = await killedAndResumed('--max-iterations 4 --max-proposal-jobs 1', { env, ids: SERVED })
    assert.equal(posts.length, summary.budget.used_metric_calls)
    assert.deepEqual(seen.create[0].body.metadata.remote_runner, {
      name: 'agent',
      deployed_version: 'd7',
      live_data_rows: [],
    })
    assert.deepEqual(summary.remote_runner.live_data_rows, [{ row_id: posts[0].row_id, live_data_inputs: ['orders'] }])
    assert.deepEqual(seen.patch.at(-1).body.metadata.remote_runner, summary.remote_runner)
    assert.ok(seen.scorer.every(({ body: { row } }) => /^(train|val)-\d+$/.test(row.candidate_spans[0].name)))
  })
}

test('editing every component at once is one reflection event, and a frozen one stays', async t => {
  const { launch, payloads } = await open(t, 'alone', { set: three() })
  const env = { ORIZU_COMPONENT_SELECTOR: 'all' }
  succeeds(await launch(`--instruction-set support/${MODEL}@v2 --freeze tone --max-iterations 1`, { env }).done)
  const [{ components, responses, prompts, prompts_redacted }, ...more] = payloads('reflection_completed')
  assert.deepEqual(
    [Object.keys(components), Object.keys(responses), prompts, prompts_redacted, more],
    [['system', 'format'], ['system', 'format'], undefined, true, []],
  )
  assert.equal(payloads('candidate_proposed')[0].components.tone, OTHER.tone)
})

test("a candidate's texts are never trimmed to fit an event", async t => {
  const long = { ...THREE, tone: `Know: bee. ${'Be kind. '.repeat(80)}` }
  const event = ({ body }) => !body.payload.payload_truncated && { status: 413 }
  const { launch, payloads } = await open(t, 'alone', { set: { ...three(), versions: [long] }, on: { event } })
  succeeds(await launch(`${PROFILE} --max-iterations 1`).done)
  assert.equal(payloads('candidate_proposed')[0].components.tone, long.tone)
})

test('a candidate whose texts the server will not take is named', async t => {
  const event = ({ body }) => body.eventType === 'candidate_proposed' && body.payload.components && { status: 413 }
  const { launch } = await open(t, 'alone', { set: three(), on: { event } })
  const { stderr } = succeeds(await launch(`${PROFILE} --max-iterations 1`).done)
  assert.match(stderr, /did not take the texts of candidate iter-1-child-\w+, so it cannot be promoted/)
})

test('a resume is refused once a remote runner has been deployed anew', async t => {
  const [{ project, launch }, bridge] = [await open(t, 'alone'), await startBridge(t)]
  project.write('candidate/manifest.json', '{"kind": "remote"}')
  const options = { ids: SERVED, env: { ORIZU_REMOTE_RUNNER_BRIDGE_URL: bridge.url } }
  succeeds(await launch('--max-iterations 1', options).done)
  bridge.deployed.version = 'd8'
  const { stderr } = await launch('--max-iterations 2 --resume logs/run-1', options).done
  assert.match(stderr, /was at version "d7" when the run began, and is now at "d8"/)
})

test('a profile that cannot be optimized is refused before a run is made', async t => {
  const set = three()
  const { launch, seen } = await open(t, 'alone', { set })
  const hostsId = id => ({ ORIZU_INSTRUCTION_SET_PROFILE_VERSION_ID: id })
  const refused = async (args, pattern, env) => {
    const { code, stderr } = await launch(args, { env }).done
    assert.ok(code > 0 && pattern.test(stderr), `${args}: ${stderr}`)
  }
  await refused('--instruction-set support', /needs a model too/)
  await refused(`--instruction-set support/${MODEL}@v1 --profile-version 2`, /--profile-version disagree/)
  await refused(`${PROFILE} --candidate-version-id pv`, /cannot be used with --candidate-version-id/)
  await refused(`${PROFILE} --candidate-proposer-config x`, /needs DSPy/)
  await refused('--instruction-set nothing/a/b', /cannot fetch the instruction set nothing/)
  await refused('--instruction-set support/openai/old', /instruction_set_profile_not_found/)
  await refused(`${PROFILE} --profile-version v7`, /instruction_set_profile_version_not_found/)
  await refused(`${PROFILE} --profile-version 3`, /instruction_set_profile_version_incomplete/)
  await refused(`${PROFILE} --auto-promote`, /cannot promote a profile with several/)
  await refused(`${PROFILE} --freeze tones`, /They are: system, tone, format/)
  await refused('', /no component for its key "tone"/, hostsId('profile-3'))
  await refused(`${PROFILE} --profile-version 1`, /is version 2 of support.*Unset it/, hostsId('profile-2'))
  await refused(`--instruction-set billing/${MODEL}`, /is version 2 of support.*Unset it/, hostsId('profile-2'))
  await refused('--profile-version 1', /needs --instruction-set/, hostsId('profile-2'))
  set.versions[1] = { ...THREE, tone: { repoPath: 'tone.md', contentSha: 'a', commitSha: 'b' } }
  await refused(`${PROFILE} --profile-version 2`, /"tone" of support is pinned/)
  set.production = 3
  await refused(PROFILE, /instruction_set_profile_production_incomplete/)
  set.production = undefined
  await refused(PROFILE, /instruction_set_profile_not_promoted/)
  assert.deepEqual([seen.create, seen.candidate], [[], []])
})

test('a promotion whose reply has both ids is an error', async t => {
  const promote = () => ({ json: { profileVersionId: 'profile-9', promptVersionId: 'pv-2' } })
  const { launch } = await open(t, 'alone', { set: one(), on: { promote } })
  const { code, stderr, summary } = await launch(`${PROFILE} --max-iterations 2 --auto-promote`).done
  assert.deepEqual([code, summary.promoted_prompt_version_id], [1, null])
  assert.match(stderr, /unknown whether the promotion went through/)
})

test('a remote runner needs a bridge on loopback, and its failure ends the run with no second try', async t => {
  const { project, launch } = await open(t, 'alone')
  const { posts, url } = await startBridge(t, () => ({
    status: 502,
    error: 'The agent is not deployed.',
    code: 'not_deployed',
  }))
  const stderr = async bridge =>
    (await launch('--num-threads 1', { ids: SERVED, env: { ORIZU_REMOTE_RUNNER_BRIDGE_URL: bridge } }).done).stderr
  project.write('candidate/manifest.json', '{"kind": "remote"}')
  assert.match(await stderr(''), /is not set. Launch the run through the Orizu CLI/)
  assert.match(await stderr(url.replace('127.0.0.1', 'localhost')), /must be HTTP to a loopback address/)
  assert.match(await stderr(url), /failed remotely \(not_deployed\): The agent is not deployed/)
  assert.equal(posts.length, 1)
  project.write('scorer/manifest.json', '{"kind": "remote"}')
  assert.match(await stderr(url), /only a candidate runner may be remote/)
})
