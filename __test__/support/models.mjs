// Simulated models of several strengths and prices, on the task of task.mjs.
import { SEED, TOPICS, improve, rows } from './task.mjs'

/** For a million input tokens. */
export const PRICES = { weak: 1, able: 2, dear: 8, today: 20 }

/** Today's knows all topics but one by itself. The others need the prompt to name a topic, and the weak one learns only eight. */
export function replyOf(model, prompt, text) {
  const place = Number(text.match(/message (\d+)/)[1]) % TOPICS.length
  const knows = model === 'today' ? place < 11 : prompt.includes(TOPICS[place]) && (model !== 'weak' || place < 8)
  return knows ? TOPICS[place] : 'unsure'
}

/** Options for `optimize`, and the prompt of each call, by model. */
export function modelTask(names, more = {}) {
  const calls = {}
  const model = modelId => ({
    provider: 'acme',
    modelId,
    async doGenerate({ prompt: [system, user] }) {
      ;(calls[modelId] ??= []).push(system.content)
      const text = replyOf(modelId, system.content, user.content[0].text)
      const usage = { inputTokens: 100 + system.content.length, outputTokens: 1 }
      return { content: [{ type: 'text', text }], finishReason: 'stop', usage }
    },
  })
  const priced = 'match' in more ? names : [...names, 'today']
  const options = {
    seedCandidate: SEED,
    trainset: rows('train', 36),
    valset: rows('val', 60),
    testset: rows('test', 240),
    inputField: 'text',
    match: model('today'),
    runner: { model: names.map(model) },
    prices: {
      ...Object.fromEntries(priced.map(name => [`acme/${name}`, { input: PRICES[name], output: 0 }])),
      reflection: { input: 0, output: 0 },
    },
    scorer: ({ output, row }) => ({
      score: output === row.topic,
      feedback: output === row.topic ? '' : `needs ${row.topic}`,
    }),
    reflector: ({ prompt }) => improve(prompt),
    examples: 'none',
    proposalTargetMode: 'fixed',
    maxMetricCalls: 3000,
    ...more,
  }
  return { options, calls }
}
