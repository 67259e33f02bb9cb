// A stand-in for OpenAI's API, so that docs/tutorial.md runs with no key and costs nothing. It is word matching and
// not a language model: it follows the rules in a prompt to the letter, and rewrites them from the mistakes that it is shown.
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

const RULES = /^- (\w+): the message mentions (.*)$/gm
const wordsOf = (/** @type {string} */ text) => [...(text.toLowerCase().match(/[a-z]{5,}/g) ?? [])]

/** @param {string} prompt @param {string} message */
function route(prompt, message) {
  const words = wordsOf(message)
  const rules = [...prompt.matchAll(RULES)].map(([, category, keywords]) => ({
    category,
    hits: wordsOf(keywords).filter(keyword => words.includes(keyword)).length,
  }))
  const [best] = rules.sort((a, b) => b.hits - a.hits)
  return best?.hits ? best.category : 'I am not sure.'
}

/** @param {string} request What the optimizer asks of a reflection model. */
function rewrite(request) {
  const [, prompt = ''] = /<current>\n(.*?)\n<\/current>/s.exec(request) ?? []
  /** @type {{ score: number, input: { text: string, category: string } }[]} */
  const examples = JSON.parse(/^\{\n.*?^\}/ms.exec(request)?.[0] ?? '{}').examples ?? []
  return prompt.replace(RULES, (_, category, keywords) => {
    const missed = examples.filter(({ score, input }) => score < 1 && input.category === category)
    const learned = new Set([...wordsOf(keywords), ...missed.flatMap(({ input }) => wordsOf(input.text))])
    return `- ${category}: the message mentions ${[...learned].join(', ')}`
  })
}

/** @param {{ content: string }[]} messages */
function complete(messages) {
  const [first, second] = messages.map(({ content }) => content)
  const text = second === undefined ? rewrite(first) : route(first, second)
  const tokens = (/** @type {string} */ words) => Math.ceil(words.length / 4)
  return {
    status: 'completed',
    output: [{ type: 'message', content: [{ type: 'output_text', text }] }],
    usage: { input_tokens: tokens(first + (second ?? '')), output_tokens: tokens(text) },
  }
}

const server = createServer(async (request, response) => {
  try {
    const { input } = /** @type {{ input: { content: string }[] }} */ (await json(request))
    response.end(JSON.stringify(complete(input)))
  } catch {
    response.writeHead(400).end('This stand-in answers only the requests of the tutorial.')
  }
})
server.listen(Number(process.env.PORT ?? 8787), '127.0.0.1', () => {
  const { port } = /** @type {import('node:net').AddressInfo} */ (server.address())
  console.log(`The stand-in is at http://127.0.0.1:${port}/v1. Press Ctrl-C to stop it.`)
})
