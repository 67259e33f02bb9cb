// Generated from the Rust types by `npm run generate`. Do not edit it.

export type Candidate = {
  id: string
  parents: Array<number>
  iteration: number
  /**
   * Null unless it was run on every validation row.
   */
  score: number | null
  estimate: number | null
  /**
   * The total that it had to beat on the minibatch, and its own. A crash makes one null.
   */
  rejection: [number | null, number | null] | null
  /**
   * The metric calls that the run had used by then.
   */
  calls: number
  metrics: Record<string, number>
  /**
   * For each component, from the first parent's text. Null if it is left out.
   */
  edits: Array<Array<Edit>> | null
  /**
   * The rows that the reflector saw.
   */
  examples: Array<number>
  reflections: Array<Reflection>
  /**
   * For each of its calls: how far its row is from the last one's, its score, and its place in `answers`.
   */
  gaps: Array<number>
  scores: Array<number | null>
  answers: Array<number>
}

export type Edit = number | string

export type Figure = { name: string; value: string; note: string }

export type Finding = {
  kind: FindingKind
  title: string
  /**
   * It is more than the length of `rows` if some are left out.
   */
  count: number
  rows: Array<number>
  /**
   * The rows whose label is likely wrong, each with the answer that the strong candidates give, and their number.
   */
  suspects: Array<[number, string, number]>
}

export type FindingKind = 'disputed' | 'broken' | 'fixed' | 'wrong' | 'unsolved' | 'errored'

export type LabelScores = {
  /**
   * A label, or a field's path, such as `items[].price`.
   */
  name: string
  /**
   * How often it is expected. A field that was only invented has 0.
   */
  rows: number
  /**
   * The seed's or the baseline's, if there is one.
   */
  seed: Rates | null
  /**
   * The winner's, or an eval's candidate's.
   */
  best: Rates
  /**
   * The rate that fell by more than chance explains.
   */
  worse: 'recall' | 'precision' | null
}

export type Labels = {
  areFields: boolean
  scores: Array<LabelScores>
  /**
   * The rows that they are of.
   */
  split: Split | null
  /**
   * For each side, with its candidate. It is empty if there is no confusion matrix.
   */
  matrices: Array<[number, Array<MatrixCell>]>
  /**
   * Why there is none.
   */
  noMatrix: string | null
}

export type MatrixCell = {
  expected: string
  got: string
  /**
   * Of calls. It is more than the length of `rows` if rows are repeated, or left out.
   */
  count: number
  rows: Array<number>
}

export type ModelPoint = {
  name: string
  score: number
  interval: [number, number] | null
  /**
   * Of 1,000 rows.
   */
  cost: number
  isChosen: boolean
}

export type Models = {
  /**
   * With its heading.
   */
  table: Array<[string, string, string, string, string, string]>
  points: Array<ModelPoint>
  /**
   * The worst score that is within the margin of today's.
   */
  bar: number | null
  /**
   * The model that the rest of the page is about.
   */
  shown: string | null
}

/**
 * A candidate or a row is named by its place in `candidates` or `rows`.
 */
export type Page = {
  isEval: boolean
  runId: string
  summary: Summary
  higherIsBetter: boolean
  unbounded: boolean
  /**
   * Empty for a plain text.
   */
  components: Array<string>
  /**
   * The seed or the baseline, if there is one to compare with.
   */
  before: number | null
  /**
   * The winner, or an eval's candidate.
   */
  after: number
  /**
   * From the text of `before` to that of `after`.
   */
  afterEdits: Array<Array<Edit>> | null
  /**
   * Oldest first.
   */
  candidates: Array<Candidate>
  rows: Array<Row>
  findings: Array<Finding>
  labels: Labels
  models: Models | null
  /**
   * The candidate that stands for today's model, in a run that is to match one.
   */
  today: number | null
  /**
   * What the winner copies from a train row, in lower case and between two ellipses.
   */
  copiedPassage: string | null
  /**
   * The places in `texts` of an output, feedback, error and trace. The first two stand for a call whose
   * texts are left out, without an error and with one.
   */
  answers: Array<[number, number, number, number]>
  texts: Array<string>
  failedReflections: Array<Reflection>
  tradeOffs: Array<number>
  elapsedMs: number
  /**
   * For each slot, a letter for each step of time: v, m, t, r or a space.
   */
  timeline: Array<string>
  leftOut: Array<string>
}

/**
 * Precision is null if it was never given, and recall if it is never expected.
 */
export type Rates = { precision: number | null; recall: number | null; f1: number | null }

export type Reflection = {
  iteration: number
  component: string | null
  prompt: string
  /**
   * Null if it is just the candidate's text.
   */
  reply: string | null
  error: string | null
}

export type Row = {
  id: string
  split: Split
  expected: string | null
  /**
   * Each field's name and value. Null if they are left out.
   */
  fields: Array<[string, string]> | null
}

export type Split = 'train' | 'validation' | 'test'

export type Summary = {
  headline: string
  unfinished: Unfinished | null
  figures: Array<Figure>
  sentences: Array<string>
  error: string | null
  usage: Array<string>
}

export type Unfinished = { why: string; instruction: string; command: string | null }
