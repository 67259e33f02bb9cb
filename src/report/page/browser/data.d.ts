// The JSON in the page, which ../data.rs writes. A candidate or a row is named by its place in `candidates` or `rows`.

export interface Page {
  isEval: boolean
  runId: string
  summary: Summary
  higherIsBetter: boolean
  unbounded: boolean
  /** Empty for a plain text. */
  components: string[]
  /** The seed or the baseline, if there is one to compare with. */
  before: number | null
  /** The winner, or an eval's candidate. */
  after: number
  /** From the text of `before` to that of `after`. */
  afterEdits: Edit[][] | null
  /** Oldest first. */
  candidates: Candidate[]
  rows: Row[]
  findings: Finding[]
  /** Places in `texts`. The first two stand for a call whose texts are left out, without an error and with one. */
  answers: [output: number, feedback: number, error: number, trace: number][]
  texts: string[]
  failedReflections: Reflection[]
  tradeOffs: number[]
  /** A lane has a letter for each step of time: v, m, t, r or a space. */
  timeline: { endMs: number | null; lanes: string[] }
  leftOut: string[]
}

export interface Summary {
  headline: string
  unfinished: { why: string; instruction: string; command: string | null } | null
  figures: { name: string; value: string; note: string }[]
  sentences: string[]
  error: string | null
  usage: string[]
}

/** A text to insert, or a number of characters to keep, or to drop if it is negative. */
export type Edit = string | number

export interface Candidate {
  id: string
  parents: number[]
  iteration: number
  /** Null unless it was run on every validation row. */
  score: number | null
  estimate: number | null
  /** The total that it had to beat on the minibatch, and its own. */
  rejection: [bar: number | null, total: number | null] | null
  /** The metric calls that the run had used by then. */
  calls: number
  metrics: Record<string, number>
  /** For each component, from the first parent's text. Null if it is left out. */
  edits: Edit[][] | null
  /** The rows that the reflector saw. */
  examples: number[]
  reflections: Reflection[]
  /** For each of its calls: how far its row is from the last one's, its score, and its place in `answers`. */
  gaps: number[]
  scores: (number | null)[]
  answers: number[]
}

export type Split = 'train' | 'validation' | 'test'

export interface Row {
  id: string
  split: Split
  expected: string | null
  /** Null if they are left out. */
  fields: [name: string, value: string][] | null
}

export interface Finding {
  kind: 'broken' | 'fixed' | 'wrong' | 'unsolved' | 'errored'
  title: string
  /** It is more than the length of `rows` if some are left out. */
  count: number
  rows: number[]
}

export interface Reflection {
  iteration: number
  component: string | null
  prompt: string
  /** Null if it is just the candidate's text. */
  reply: string | null
  error: string | null
}
