// What `optimize` and `evaluate` resolve to.

import type { Candidate, Jsonified, Metrics } from './calls.js'

/** More may be added. */
export type StopReason =
  | 'max_iterations'
  | 'budget_exhausted'
  | 'max_cost'
  | 'max_duration'
  | 'target_score'
  | 'patience'
  | 'perfect_score'
  | 'no_progress'
  | 'interrupted'
  | 'degenerate_seed'
  | 'scores_out_of_range'
  | 'unknown_metric'
  | 'reflection_failures'
  | 'unusable_replies'
  | 'runner_outage'
  | 'error'

export interface OptimizeResult<C = string> {
  runId: string
  /** `failed` is seen only on an error's `result`. */
  status: 'succeeded' | 'paused' | 'failed'
  stopReason: StopReason
  error: string | null
  /** `'seed'` if nothing beat it. */
  bestCandidateId: string
  bestCandidate: C
  /** Components are joined by blank lines. */
  bestCandidateText: string
  /** Mean validation scores. They are null if the run stopped before the seed was scored. */
  bestScore: number | null
  seedScore: number | null
  higherIsBetter: boolean
  /** Every validated candidate, oldest first. */
  candidates: { id: string; parentIds: string[]; iteration: number; candidate: C; score: number; metrics: Metrics }[]
  seedMetrics: Metrics
  bestMetrics: Metrics
  /** Whether scores are raw, and whether the rows were the tasks themselves, with none held out. */
  unbounded: boolean
  fixedTasks: boolean
  requirements: string[]
  /** Those that the winner misses, on the validation rows or on the test rows. */
  unmetRequirements: string[]
  /** The candidates that no other matches in score, length and cost at once, shortest first. */
  tradeOffs: TradeOff[]
  /** A candidate that is much shorter than the winner, and as good within the noise. */
  shorterAlternative: TradeOff | null
  /** The candidates that a race did not validate in full, oldest first. */
  partialCandidates: PartialCandidate<C>[]
  /** The winner's likely gain on unseen rows, which allows for its having been picked. Positive is better. */
  estimatedGain: number | null
  search: 'racing' | 'gepa'
  /** Present if the run has test rows, and ended before they were scored. */
  testPending?: true
  /** The seed and the winner on the test rows, if there are any. */
  test: TestComparison | null
  /** A passage that the winner copies from a training row. */
  copiedPassage: string | null
  budget: Budget
  /** Present if `failUnder` or `failIf` was given. */
  gate?: Gate
  usage: UsageByRole
  errors: ErrorCounts
  pipeline: PipelineState
  warnings: string[]
  promotedPromptVersionId: string | null
  /** The run's own log folder. */
  logDir: string | null
}

export interface ErrorCounts {
  /** Rows with an error, and those of them that got no score of their own. */
  rows: number
  failedRows: number
  /** The failed rows on which it was the scorer that failed, if there are any. */
  scorerFailures?: number
  /** Reflections that gave no candidate. */
  reflections: number
}

export interface TradeOff {
  id: string
  score: number
  chars: number
  /** Of the runner, for one row. */
  cost: number | null
  text: string
}

export interface EvaluateResult<Row = Record<string, any>, Output = any> {
  kind: 'eval'
  runId: string
  /** `paused` if a limit or the signal stopped it short. `failed` is seen only on an error's `result`. */
  status: 'succeeded' | 'paused' | 'failed'
  stopReason: StopReason | null
  error: string | null
  candidate: Candidate
  /** The mean of the rows that were scored, and its 95% confidence interval. */
  score: number | null
  interval: [low: number, high: number] | null
  higherIsBetter: boolean
  unbounded: boolean
  metrics: Metrics
  totalRows: number
  scoredRows: number
  /** Rows for which the scorer gave a null score. */
  skippedRows: number
  /** One for each row and repeat. */
  rows: EvaluatedRow<Row, Output>[]
  baselineRows: EvaluatedRow<Row, Output>[] | null
  noise: Noise | null
  labels: LabelBreakdown | null
  /** The baseline is its seed, and the candidate is its best. */
  comparison: TestComparison | null
  gate: Gate | null
  usage: UsageByRole
  errors: ErrorCounts
  warnings: string[]
  logDir: string | null
}

export interface EvaluatedRow<Row, Output> {
  id: string
  /** From 0. */
  repeat: number
  row: Jsonified<Row>
  /** Null if the runner failed. */
  output: Jsonified<Output> | null
  /** Null if the scorer skipped the row or failed on it, or if it crashed on an unbounded scale. */
  score: number | null
  metrics: Metrics
  feedback: string | null
  error: string | null
  trace?: any
}

export interface Gate {
  passed: boolean
  reasons: string[]
}

/** How much the score on one row varies between repeats. */
export interface Noise {
  repeats: number
  /** The share of rows whose score was not always the same. */
  varyingShare: number
  deviation: number
}

/** Given when the expected answers are a few labels. */
export interface LabelBreakdown {
  /** Worst first. */
  accuracy: { label: string; rows: number; accuracy: number }[]
  /** Commonest first. */
  confusions: { expected: string; got: string; count: number }[]
}

export interface UsageByRole {
  task: Usage
  scorer: Usage
  reflection: Usage
  costUsd: number | null
  /** The roles that made calls of unknown cost, which `costUsd` therefore leaves out. */
  unpriced: ('task' | 'baseline' | 'scorer' | 'reflection')[]
  /** The date of the price list, if a model's price came from there. */
  pricesDate?: string
}

export interface PartialCandidate<C = string> {
  id: string
  parentIds: string[]
  iteration: number
  candidate: C
  /** Its likely validation score, from its own rows and its relatives'. It is not a mean that was measured. */
  estimate: number
  /** The train and validation rows that it was run on. */
  rows: number
  validationRows: number
}

export interface TestComparison {
  /** The rows that were compared. */
  rows: number
  /** Rows that are not in the gain: a side has no score, or the search could learn from them. */
  leftOut: number
  /** Rows that could have gone either way: the scorer gave a side no score, or both sides failed. */
  missingRows: number
  /** Each side's own score, as an eval would give it. These three are null if no row has a score. */
  seedScore: number | null
  bestScore: number | null
  /** Positive if the winner is better, in either direction of score. */
  gain: number | null
  /** The gain's 95% paired confidence interval, which allows for the missing rows. Too few rows give none. */
  interval: [low: number, high: number] | null
  verdict: 'better' | 'worse' | 'unclear' | 'unchanged'
  /** The rows on which the two scored differently. A verdict of better or worse takes at least six. */
  differingRows: number
  /** If it is unclear: about how many rows would prove a gain of this size. */
  rowsToSettle: number | null
  /** The winner's, with `repeats`. */
  noise: Noise | null
  labels: LabelBreakdown | null
  /** An earlier winner of this run was tested on the same rows. */
  reused: boolean
  seedMetrics: Metrics
  bestMetrics: Metrics
  /** The requirements that the winner misses on these rows. */
  unmetRequirements: string[]
}

/** The optional fields are absent under `compat`. */
export interface Budget {
  budgetKind: 'max_metric_calls' | 'max_candidate_proposals' | 'max_iterations'
  limit: number | null
  used: number
  remaining: number | null
  usedMetricCalls: number
  usedFullEvals: number
  usedCandidateProposals: number
  usedIterations?: number
  /** Metric calls, and one unit for each failed reflection. */
  metricBudgetUsed?: number
  metricCallBudget?: number | null
  metricCallsRemaining?: number | null
  approxMetricCallLimit?: number | null
  iterationBudget?: number | null
  iterationsRemaining?: number | null
}

/** A figure is null if nothing reported it. */
export interface Usage {
  calls: number
  /** Results that came from `cacheDir`. They are not among the calls. */
  cacheHits: number
  /** Calls that did not say what they used, and whose tokens or cost here are an estimate. */
  estimatedCalls: number
  inputTokens: number | null
  outputTokens: number | null
  costUsd: number | null
  /** The input tokens that were read from the provider's prompt cache, and written to it, if any were. */
  cachedInputTokens?: number
  cacheWriteTokens?: number
  /** How much lower `costUsd` is for that. It is negative if the cache was written and seldom read. */
  cacheSavingUsd?: number
}

/** The controller's last decision. */
export interface PipelineState {
  mode: 'adaptive' | 'fixed'
  /** Iterations in flight. */
  target: number
  evaluationJobs: number
  /** S and V: the smoothed times to make a proposal and to validate one. */
  proposalSeconds: number | null
  evaluationSeconds: number | null
  samples: number
  slots: number
  /** The share of the time that the slots were busy. */
  slotUse: number | null
  suggestAdaptiveThreads: boolean
}

type Range = [low: number, high: number]
export interface EstimatedPart {
  calls: Range
  inputTokens: Range | null
  outputTokens: Range | null
  costUsd: Range | null
  seconds: Range
}

export interface DryRunResult {
  /** From the one row, unless that failed. A part is null if no limit on calls or dollars bounds it. */
  estimate: {
    rows: EstimatedPart | null
    reflections: EstimatedPart | null
    /** A run's test split, or all of an eval. */
    test: EstimatedPart
    costUsd: Range | null
    seconds: Range | null
    unpriced: UsageByRole['unpriced']
  } | null
  rows: { train: number; validation: number; test: number }
  numThreads: number
  maxMetricCalls: number | null
  likelyIterations: number | null
  rowId: string
  runner: { input: unknown; output: unknown; error: string | null }
  /** Null if the runner failed. */
  scorer: { input: unknown; score: number | null; feedback: string | null; error: string | null } | null
  warnings: string[]
}

export {}
