// A loopback server that plays Orizu, the model providers, and the models behind the runners.
import { once } from 'node:events'
import { createServer } from 'node:http'
import { SEED, answer, improve, judge, rows } from './task.mjs'

export const TOKEN = 'orizu-token-for-tests'
export const KEY = 'provider-key-for-tests'

const REPLIES = {
  '/v1/messages': text => ({
    content: [{ type: 'text', text }],
    stop_reason: 'end_turn',
    usage: { input_tokens: 100, output_tokens: 10 },
  }),
  '/v1/responses': text => ({
    status: 'completed',
    output: [{ type: 'message', content: [{ type: 'output_text', text }] }],
    usage: { input_tokens: 100, output_tokens: 10 },
  }),
  '/api/chat': content => ({ message: { content }, done_reason: 'stop', prompt_eval_count: 100, eval_count: 10 }),
  '/v1/chat/completions': content => ({
    choices: [{ message: { content }, finish_reason: 'stop' }],
    usage: { prompt_tokens: 100, completion_tokens: 10 },
  }),
}

export const MODEL = 'openrouter/acme/small'

function profileContext({ shape, versions }, { instructionSetProfileVersionId: profileVersionId }, prompt) {
  const versionNumber = Number(profileVersionId.split('-')[1])
  const components = versions[versionNumber - 1]
  const instructionSet = {
    name: 'support',
    modelConfig: { identity: MODEL },
    modelConfigSettingsVersionId: 'settings-1',
    shape,
    profileVersionId,
    versionNumber,
    components,
  }
  if (shape.length > 1) return { instructionSet, prompt: { ...prompt, body: undefined, promptVersionId: undefined } }
  return {
    instructionSet: { ...instructionSet, promptComponentKey: shape[0] },
    prompt: { ...prompt, body: components[shape[0]] },
  }
}

const textOf = content =>
  content?.[0]?.cache_control || content?.[0]?.prompt_cache_breakpoint
    ? content.map(part => part.text).join('')
    : content

/**
 * `on[kind](request)` may return a reply, `{ status, headers, json, raw, stream, hangUp }`, to send in place of the usual one.
 * The kinds are set, context, create, event, promote, patch, model, candidate and scorer. A model's may be `{ text }`.
 * `set` is an instruction set: `{ shape, versions, production }`, with the components of each version of its one profile.
 */
export async function startServer({
  on = {},
  context = () => ({}),
  train = rows('train', 24),
  validation = rows('val', 6),
  set,
} = {}) {
  const seen = {
    set: [],
    context: [],
    create: [],
    event: [],
    promote: [],
    patch: [],
    model: [],
    candidate: [],
    scorer: [],
  }
  const events = []
  const usual = {
    set({ path }) {
      if (!path.endsWith('/support')) return { status: 404, json: { error: 'not found' } }
      const versions = set.versions.map((components, at) => ({
        profileVersionId: `profile-${at + 1}`,
        versionNumber: at + 1,
        componentKeys: Object.keys(components),
      }))
      const production = set.production ? { profileVersionId: `profile-${set.production}` } : null
      const profiles = [
        { modelConfigIdentity: 'openai/old', modelConfigArchivedAt: '2026-01-01', production, versions },
        { modelConfigIdentity: MODEL, modelConfigArchivedAt: null, production, versions },
      ]
      return { json: { instructionSet: { shape: set.shape, profiles } } }
    },
    context({ query }) {
      const listed = ({ train, validation }[query.split] ?? []).map(({ id, ...row }) => ({ id, row }))
      const prompt = {
        body: SEED,
        promptId: 'p',
        promptVersionId: 'pv',
        runnerVersionId: 'rv',
        providerSettings: { model: 'm' },
      }
      return {
        json: {
          rows: listed,
          prompt,
          ...(query.scorerVersion && { scorer: { metricKey: 'accuracy' } }),
          ...(query.instructionSetProfileVersionId && profileContext(set, query, prompt)),
          ...context(query),
        },
      }
    },
    create: () => ({ json: { optimization_run_id: 'run-1' } }),
    event({ body }) {
      if (events.some(event => event.eventId === body.eventId)) return {}
      if (body.sequence <= events.at(-1)?.sequence) return { status: 409 }
      events.push(body)
      return {}
    },
    promote() {
      events.push({ sequence: events.at(-1).sequence + 1, eventType: 'candidate_promoted' })
      return { json: { promptVersionId: 'pv-2' } }
    },
    patch: () => ({}),
    model: ({ prompt }) => ({ text: improve(prompt) }),
    candidate: ({ body }) => ({
      json: {
        model_response: answer(body.prompt.body ?? Object.values(body.instruction_set.components).join(), body.row),
        token_in: 10,
        token_out: 1,
      },
    }),
    scorer: ({ body: { row, model_output: output } }) => ({
      json: judge(row.candidate_output ?? output, row.source_row ?? row),
    }),
  }

  async function reply(incoming) {
    const { pathname: path, searchParams } = new URL(incoming.url, 'http://127.0.0.1')
    const text = Buffer.concat(await incoming.toArray()).toString()
    const body = text ? JSON.parse(text) : null
    const byPath = {
      'exec-context': 'context',
      'optimization-runs': 'create',
      events: 'event',
      promote: 'promote',
      candidate: 'candidate',
      scorer: 'scorer',
    }
    if (path.includes('/instruction-sets/')) byPath[path.split('/').at(-1)] = 'set'
    const kind = path in REPLIES ? 'model' : incoming.method === 'PATCH' ? 'patch' : byPath[path.split('/').at(-1)]
    const prompt = kind === 'model' ? textOf((body.messages ?? body.input).at(-1).content) : undefined
    const request = { path, text, body, prompt, headers: incoming.headers, query: Object.fromEntries(searchParams) }
    request.nth = seen[kind].push(request)
    const given = (await on[kind]?.(request)) || usual[kind](request)
    return given.text === undefined ? given : { json: REPLIES[path](given.text) }
  }

  const server = createServer(async (incoming, response) => {
    const {
      status = 200,
      headers,
      json = {},
      raw,
      stream,
      hangUp,
    } = await reply(incoming).catch(error => ({ status: 500, raw: error.stack }))
    if (hangUp) return response.destroy()
    response.writeHead(status, { 'content-type': stream ? 'text/event-stream' : 'application/json', ...headers })
    for await (const event of stream ?? []) response.write(`data: ${JSON.stringify(event)}\n\n`)
    response.end(stream ? '' : (raw ?? JSON.stringify(json)))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    seen,
    events,
    on,
    eventsOf: type => events.filter(event => event.eventType === type),
    statuses: () => seen.patch.map(({ body }) => body.status),
    close() {
      server.closeAllConnections()
      server.close()
    },
  }
}
