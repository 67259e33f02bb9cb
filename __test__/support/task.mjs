// A simulated task: a row is right if the candidate names its topic, and the reflector adds the topics in the feedback.
export const TOPICS = ['ant', 'bee', 'cat', 'dog', 'eel', 'fox', 'gnu', 'hen', 'owl', 'pig', 'ram', 'yak']
export const SEED = 'Know: ant'

export const rows = (name, count) =>
  Array.from({ length: count }, (_, n) => ({
    id: `${name}-${n}`,
    text: `${name} message ${n}`,
    topic: TOPICS[n % TOPICS.length],
  }))

export const answer = (text, row) => (text.includes(row.topic) ? row.topic : 'unsure')
/** A wrong answer gets a few fifteenths, which no float holds exactly. */
export const judge = (output, row) => ({
  score: output === row.topic ? 1 : (1 + (TOPICS.indexOf(row.topic) % 3)) / 15,
  feedback: output === row.topic ? 'right' : `needs ${row.topic}`,
})

export const meanScore = (text, scored) =>
  scored.reduce((total, row) => total + judge(answer(text, row), row).score, 0) / scored.length

export function improve(prompt) {
  const [current] = prompt.match(/Know:[ a-z]*/)
  return `${current} ${prompt.match(/needs (\w+)/)?.[1] ?? 'more'}`
}

/** Options for `optimize`, and a count of the calls that they get. */
export function functions(more = {}) {
  const calls = { runner: 0, scorer: 0, reflector: 0 }
  const options = {
    seedCandidate: SEED,
    trainset: rows('train', 24),
    valset: rows('val', 12),
    runner: ({ candidate, row }) => (calls.runner++, answer(candidate, row)),
    scorer: ({ output, row }) => (calls.scorer++, judge(output, row)),
    reflector: ({ prompt }) => (calls.reflector++, improve(prompt)),
    numThreads: 4,
    ...more,
  }
  return { options, calls }
}
