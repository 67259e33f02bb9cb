'use strict'
// What well-known models cost, from the list that ships with this package. The list's online updates stay off.

/** When the version of the list in package.json was published. */
const LIST = { version: '0.1.13', date: '2026-10-15' }

/** @typedef {import('@pydantic/genai-prices').ModelPrice[string]} Rate */

/** @param {Rate} rate */
const baseOf = rate => (typeof rate === 'object' ? rate.base : rate)
/** @param {Rate} rate */
const tiersOf = rate => (typeof rate === 'object' ? rate.tiers : [])
/** @param {Rate} rate */
const dearestOf = rate => (typeof rate === 'object' ? Math.max(rate.base, ...rate.tiers.map(tier => tier.price)) : rate)

/**
 * A model on a server of the user's choice is known only by that server's address, since it may be their own.
 * @param {{ model: string, url: string | null }} asked `model` is `provider/name`, or a name of Anthropic's.
 */
function listedPrice({ model, url }) {
  const [, provider = 'anthropic', name] = /^(?:([^/]+)\/)?(.*)$/s.exec(model) ?? []
  const where = provider === 'openai-compatible' ? { providerApiUrl: url ?? '' } : { providerId: provider }
  // It takes a while to load, so a run that needs no price does not load it.
  const { calcPrice, findProvider } = require('@pydantic/genai-prices')
  const listed = findProvider(where)
  const price = listed && calcPrice({}, name, { providerId: listed.id })?.model_price
  // Token counts would not give the cost of a model with further charges.
  if (!price?.input_mtok || !price.output_mtok || price.requests_kcount || price.output_reasoning_mtok) return null

  /** @param {(rate: Rate) => number | undefined} pick */
  const rates = pick => ({
    input: pick(price.input_mtok),
    output: pick(price.output_mtok),
    cachedInput: pick(price.cache_read_mtok),
    cacheWrite: pick(price.cache_write_mtok),
  })
  const starts = [price.input_mtok, price.output_mtok].flatMap(tiersOf).map(tier => tier.start)
  const longInput = starts.length ? [Math.min(...starts), rates(dearestOf)] : null
  return { date: LIST.date, price: { rates: rates(baseOf), longInput } }
}

module.exports = { LIST, listedPrice }
