// Optimizes a routing prompt with OpenAI's models. This one costs money: at most about 200 short calls to the task
// model, and a few reflections. With OPENAI_API_KEY set, run it from the repository's root:
//
//     npx tsc -p examples/typescript && node examples/typescript/optimize.mjs
import { optimize } from 'orizu-gepa'

interface Ticket {
  text: string
  category: string
}

const result = await optimize<string, Ticket, string>({
  seedCandidate: 'Name the category of this support message.',
  dataset: new URL('../keyword-rules/data.csv', import.meta.url),
  // The prompt is the system message, and the row's text is the user's.
  runner: { model: 'openai/gpt-5-mini' },
  inputField: 'text',
  scorer: ({ row, output }) => ({
    score: output.trim().toLowerCase() === row.category,
    feedback: `The answer should be the single word "${row.category}".`,
  }),
  reflector: 'openai/gpt-5',
  maxMetricCalls: 150,
  numThreads: 'adaptive',
  logDir: 'logs',
  onEvent({ type, payload }) {
    if (type === 'candidate_recommended') console.log(`new best: ${payload.score}`)
  },
})

console.log(`On held-out rows: ${result.test?.seedScore} before, ${result.test?.bestScore} after.`)
console.log(result.bestCandidate)
