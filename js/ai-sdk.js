'use strict'
// A Vercel AI SDK language model in place of a provider's name. It is called through the interface that every such
// model has, so the `ai` package itself is not needed, and its own retries do not hide a rate limit from ours.

/** @param {any} value @returns {value is import('../index').LanguageModel} */
const isLanguageModel = value => typeof value?.doGenerate === 'function' && typeof value.modelId === 'string'

/** Its name in messages and in `prices`. @param {import('../index').LanguageModel} model */
const labelOf = model => `${model.provider.split('.')[0]}/${model.modelId}`

/** @param {{ role: string, text: string, images?: { mediaType: string, data: string }[] }} message */
function turn({ role, text, images = [] }) {
  if (role === 'system') return { role, content: text }
  const files = images.map(({ mediaType, data }) => ({ type: 'file', mediaType, data }))
  return { role, content: [...files, ...(text || !files.length ? [{ type: 'text', text }] : [])] }
}

/** Later versions of the interface split a count into parts. @param {any} tokens */
function total(tokens) {
  const count = tokens?.total ?? tokens
  return Number.isInteger(count) && count >= 0 ? count : undefined
}

/**
 * @param {import('../index').LanguageModel} model
 * @param {{ messages: Parameters<typeof turn>[0][], maxTokens: number | null, settings: object }} request
 * @param {AbortSignal} abortSignal
 */
async function generate(model, { messages, maxTokens, settings }, abortSignal) {
  const options = { ...settings, prompt: messages.map(turn), maxOutputTokens: maxTokens ?? undefined, abortSignal }
  /** @type {any} */
  const { content, finishReason, usage } = await model.doGenerate(options)
  const texts = content.filter((/** @type {any} */ part) => part.type === 'text')
  return {
    text: texts.map((/** @type {any} */ part) => part.text).join(''),
    // A server that gives no reason has nothing to report.
    finishReason:
      finishReason?.unified === 'other' && !finishReason.raw ? 'unknown' : (finishReason?.unified ?? finishReason),
    inputTokens: total(usage?.inputTokens),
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
  if (isLanguageModel(given.runner?.model))
    options.runner = { ...given.runner, model: named('task', given.runner.model) }
  options.reflector = named('reflection', given.reflector)
  options.judgeModel = named('judge', given.judgeModel)
  options.baselineModel = named('baseline', given.baselineModel)
  /** @type {import('./session.js').Handlers[string]} */
  const handler = (request, call) => generate(models[request.role], request, call.signal)
  return { options, roles: Object.keys(models), handler }
}

module.exports = { separateModels }
