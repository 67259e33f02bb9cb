'use strict'
// A Vercel AI SDK language model in place of a provider's name. It is called through the interface that every such
// model has, so the `ai` package itself is not needed, and its own retries do not hide a rate limit from ours.

/** @param {any} value @returns {value is import('../index').LanguageModel} */
const isLanguageModel = value => typeof value?.doGenerate === 'function' && typeof value.modelId === 'string'

/** Its name in messages and in `prices`. @param {import('../index').LanguageModel} model */
const labelOf = model => `${model.provider.split('.')[0]}/${model.modelId}`

/**
 * @typedef {object} Message
 * @property {string} role
 * @property {string} shared The start of its text that is worth caching, if any.
 * @property {string} rest
 * @property {{ mediaType: string, data: string }[]} images
 */

const ANTHROPIC_MARK = { providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } }
const OPENAI_MARK = { providerOptions: { openai: { promptCacheBreakpoint: { mode: 'explicit' } } } }

/** @param {Message} message @param {object | null} cacheMark @param {string} version @returns {object[]} */
function turns(message, cacheMark, version) {
  const { role, images } = message
  const [shared, rest] = cacheMark ? [message.shared, message.rest] : ['', message.shared + message.rest]
  const cached = shared ? [{ text: shared, ...cacheMark }] : []
  const plain = rest || !(shared || images.length) ? [{ text: rest }] : []
  if (role === 'system') return [...cached, ...plain].map(({ text: content, ...mark }) => ({ role, content, ...mark }))
  // From version 4 of the interface, a file that does not say what its data is gets dropped.
  const isTagged = !['v2', 'v3'].includes(version)
  const files = images.map(({ mediaType, data }) => ({
    type: 'file',
    mediaType,
    data: isTagged ? { type: 'data', data } : data,
  }))
  const typed = (/** @type {object} */ part) => ({ type: 'text', ...part })
  return [{ role, content: [...cached.map(typed), ...files, ...plain.map(typed)] }]
}

/** What a model says on the way to its answer. @param {any} part */
const isCommentary = part =>
  Object.values(part.providerMetadata ?? {}).some(metadata => metadata?.phase === 'commentary')

/** Later versions of the interface split a count into parts. @param {any} tokens */
function total(tokens) {
  const count = tokens?.total ?? tokens
  return Number.isInteger(count) && count >= 0 ? count : undefined
}

/**
 * @param {import('../index').LanguageModel} model
 * @param {{ messages: Message[], maxTokens: number | null, settings: any, hasBreakpoints: boolean }} request
 * @param {AbortSignal} abortSignal
 */
async function generate(model, { messages, maxTokens, settings, hasBreakpoints }, abortSignal) {
  const isAnthropics = model.provider.includes('anthropic') || labelOf(model).startsWith('gateway/anthropic/')
  const cacheMark = isAnthropics ? ANTHROPIC_MARK : hasBreakpoints ? OPENAI_MARK : null
  const prompt = messages.flatMap(message => turns(message, cacheMark, model.specificationVersion ?? 'v3'))
  const options = { ...settings, prompt, maxOutputTokens: maxTokens ?? undefined, abortSignal }
  if (hasBreakpoints) {
    const openai = { promptCacheOptions: { mode: 'explicit' }, ...settings.providerOptions?.openai }
    options.providerOptions = { ...settings.providerOptions, openai }
  }
  /** @type {{ content: any[], finishReason: any, usage: any }} */
  const { content, finishReason, usage } = /** @type {any} */ (await model.doGenerate(options))
  const texts = content.filter(part => part.type === 'text' && !isCommentary(part))
  const calls = content.filter(part => part.type === 'tool-call' && !part.providerExecuted)
  return {
    text: texts.map(part => part.text).join(''),
    toolCalls: calls.map(({ toolName: name, input }) => ({ name, input })),
    // A server that gives no reason has nothing to report.
    finishReason:
      finishReason?.unified === 'other' && !finishReason.raw ? 'unknown' : (finishReason?.unified ?? finishReason),
    inputTokens: total(usage?.inputTokens),
    // Only the later versions say for certain that cached tokens are among the input tokens.
    cachedInputTokens: total(usage?.inputTokens?.cacheRead),
    cacheWriteTokens: total(usage?.inputTokens?.cacheWrite),
    outputTokens: total(usage?.outputTokens),
  }
}

/**
 * Takes the model objects out of the options, and leaves their names.
 * @param {Record<string, any>} given
 */
function separateModels(given) {
  const options = { ...given }
  /** @type {Record<string, import('../index').LanguageModel>} */
  const models = {}
  /** @param {string} role @param {unknown} value */
  const named = (role, value) => (isLanguageModel(value) ? labelOf((models[role] = value)) : value)
  /** There may be several of these. @param {unknown} value */
  const task = value => (isLanguageModel(value) ? named(`task ${labelOf(value)}`, value) : value)
  if (given.runner?.model && given.runner.model.length !== 0) {
    const [model, ...others] = [given.runner.model].flat().map(task)
    options.runner = { ...given.runner, model }
    if (others.length) options.otherTaskModels = others
  }
  options.match = task(given.match)
  options.reflector = named('reflection', given.reflector)
  options.judgeModel = named('judge', given.judgeModel)
  options.baselineModel = named('baseline', given.baselineModel)
  /** @type {import('./session.js').Handlers[string]} */
  const handler = (request, call) => generate(models[request.role], request, call.signal)
  return { options, roles: Object.keys(models), handler }
}

module.exports = { separateModels }
