// Optimizes a tool-calling agent's system prompt and its tools' descriptions together, for at most about two dollars.
// It needs a real model: npm install ai @ai-sdk/openai-compatible, and then
//   BASE_URL=https://api.openai.com/v1 API_KEY=… MODEL=gpt-5-mini REFLECTION_MODEL=gpt-5 node optimize.mjs
import { createOpenAICompatible } from '@ai-sdk/openai-compatible'
import { generateText, jsonSchema, stepCountIs, tool } from 'ai'
import { optimize } from 'orizu-gepa'

const { BASE_URL, API_KEY, MODEL, REFLECTION_MODEL } = process.env
if (!BASE_URL || !MODEL || !REFLECTION_MODEL) throw new Error('Set BASE_URL, MODEL and REFLECTION_MODEL.')
const provider = createOpenAICompatible({ name: 'provider', baseURL: BASE_URL, apiKey: API_KEY })

/** The shop's policy is in the expected tools alone, so the descriptions have to learn it. */
const REQUESTS = {
  lookUpOrder: ['Where is order #?', 'Has order # shipped?', 'Order # is a day late, so refund it.'],
  refund: ['Order # arrived broken.', 'I was charged twice for order #.', 'Order # had the wrong item in it.'],
  handOver: ['I will sue you over order #.', 'Order # was bought with my stolen card.', 'Order # gave me a rash.'],
}
const dataset = [1, 2, 3, 4, 5].flatMap(batch =>
  Object.entries(REQUESTS).flatMap(([expected, requests]) =>
    requests.map((request, n) => ({ input: request.replace('#', `${100 * batch + n}`), expected })),
  ),
)
const inputSchema = jsonSchema({ type: 'object', properties: { order: { type: 'string' } }, required: ['order'] })

const result = await optimize({
  seedCandidate: {
    system: 'You help the customers of a shop.',
    lookUpOrder: 'Looks up an order.',
    refund: 'Refunds an order.',
    handOver: 'Hands over to a person.',
  },
  dataset,
  async runner({ candidate: { system, ...descriptions }, row, signal, report }) {
    const tools = Object.entries(descriptions).map(([name, description]) => [
      name,
      tool({ description, inputSchema, execute: () => 'Done.' }),
    ])
    const { text, steps, totalUsage } = await generateText({
      model: provider(MODEL),
      system,
      prompt: row.input,
      tools: Object.fromEntries(tools),
      stopWhen: stepCountIs(3),
      abortSignal: signal,
      // The optimizer waits out rate limits itself, for all calls together.
      maxRetries: 0,
    })
    const trace = steps.flatMap(step => step.toolCalls.map(call => call.toolName))
    report({ inputTokens: totalUsage.inputTokens, outputTokens: totalUsage.outputTokens, trace })
    return text
  },
  scorer: ({ trace, expected }) => ({
    score: trace.at(-1) === expected,
    feedback: `The last tool should be ${expected}. It called: ${trace.join(', ') || 'none'}.`,
  }),
  reflector: provider(REFLECTION_MODEL),
  // USD per million tokens. Put in your own models' prices.
  prices: { task: { input: 0.25, output: 2 }, reflection: { input: 1.25, output: 10 } },
  maxCostUsd: 2,
  numThreads: 8,
  logDir: 'logs',
})
console.log(result.bestCandidate)
console.log(`Test rows: ${result.test?.verdict}, for $${result.usage.costUsd}. The report is in ${result.logDir}.`)
