// Generated from the Rust types by `npm run generate`. Do not edit it.

import type { Candidate, Jsonified, Metrics } from './calls.js'

export type Budget = BudgetSummary & Partial<NewerBudgetFields>

export type Agreement = {
  /**
   * Cohen's: 1 is full agreement, and 0 is no more than by chance.
   */
  kappa: Measure
  /**
   * The share of what the person failed that the judge passes.
   */
  falsePasses: Measure
  /**
   * The share of what the person passed that the judge fails.
   */
  falseFails: Measure
}

export type Alignment = {
  /**
   * False if a run has no test of the winner, and so goes by the rows that picked it.
   */
  heldOut: boolean
  /**
   * Under the rubric that was given, or the baseline.
   */
  seed: Agreement | null
  best: Agreement
  /**
   * Of all the rows that the best rubric was run on, test rows first.
   */
  disagreements: Array<Disagreement>
}

/**
 * A budget as Orizu's events and the result give it. The optional fields are absent under `compat`.
 */
export type BudgetSummary = {
  budgetKind: 'max_metric_calls' | 'max_candidate_proposals' | 'max_iterations'
  limit: number | null
  used: number
  remaining: number | null
  usedMetricCalls: number
  usedFullEvals: number
  usedCandidateProposals: number
}

export type Conclusion = 'better' | 'worse' | 'unclear' | 'unchanged'

export type Confusion = {
  expected: string
  /**
   * The label that the output gave, or `(no label)`.
   */
  got: string
  count: number
}

export type Decision = {
  /**
   * Null while the run is unfinished.
   */
  answer: ModelAnswer | null
  /**
   * The model that the answer is about, and that the best candidate is for.
   */
  model: string | null
  /**
   * How much worse than today a model may be.
   */
  margin: number | null
  /**
   * The expected answers are today's model's own, so a score is agreement with it, and not truth.
   */
  measuresAgreement: boolean
  /**
   * If it is not proven: about how many test rows would settle it. Null if more rows may not, as after failed calls.
   */
  rowsToSettle: number | null
  /**
   * If it is a switch: what that saves, and after how many rows this run has paid for itself.
   */
  savingPer1000RowsUsd: number | null
  rowsToPayOff: number | null
}

export type Disagreement = {
  id: string
  split: Split
  /**
   * The person's verdict. The judge gave the other.
   */
  human: 'pass' | 'fail'
  /**
   * It has the judge's score and reasoning.
   */
  feedback: string | null
}

export type DryRunResult = {
  rows: { train: number; validation: number; test: number }
  numThreads: number
  /**
   * From the rows that were run, unless the first failed.
   */
  estimate: Estimate | null
  maxMetricCalls: number | null
  likelyIterations: number | null
  rowId: string
  runner: { input: unknown; output: unknown; error: string | null }
  /**
   * Null if the runner failed.
   */
  scorer: { input: unknown; score: number | null; feedback: string | null; error: string | null } | null
  warnings: Array<string>
}

export type ErrorCounts = {
  /**
   * Rows with an error, and those of them that got no score of their own.
   */
  rows: number
  failedRows: number
  /**
   * The failed rows on which it was the scorer that failed, if there are any.
   */
  scorerFailures?: number
  /**
   * Reflections that gave no candidate.
   */
  reflections: number
}

export type Estimate = {
  /**
   * The search's rows and its reflections are null if only a limit on time, score or patience
   * bounds them.
   */
  rows: EstimatedPart | null
  reflections: EstimatedPart | null
  /**
   * A run's test split, or all of an eval.
   */
  test: EstimatedPart
  costUsd: [number, number] | null
  seconds: [number, number] | null
  /**
   * The figures to plan on. A search that stops improving ends sooner.
   */
  likelyCostUsd: number | null
  likelySeconds: number | null
  /**
   * The roles whose cost is not in the total.
   */
  unpriced: UsageByRole['unpriced']
  /**
   * The date of the price list, if a price came from there.
   */
  pricesDate?: string
}

export type EstimatedPart = {
  calls: [number, number]
  inputTokens: [number, number] | null
  outputTokens: [number, number] | null
  costUsd: [number, number] | null
  seconds: [number, number]
}

export type EvaluateResult<Row = Record<string, any>, Output = any> = {
  /**
   * One for each row and repeat.
   */
  rows: EvaluatedRow<Row, Output>[]
  baselineRows: EvaluatedRow<Row, Output>[] | null
  /**
   * The eval's own log folder.
   */
  logDir: string | null
  warnings: Array<string>
  kind: 'eval'
  runId: string
  /**
   * `paused` if a limit or the signal stopped it short. `failed` is seen only on an error's `result`.
   */
  status: Status
  /**
   * Why it stopped short, if it did.
   */
  stopReason: StopReason | null
  error: string | null
  candidate: Candidate
  /**
   * The mean or the metric of the rows that were scored, and its 95% confidence interval.
   */
  score: number | null
  interval: [number, number] | null
  higherIsBetter: boolean
  unbounded: boolean
  metrics: Metrics
  requirements: Array<string>
  /**
   * Those that the candidate misses, or could miss on rows that have no score.
   */
  unmetRequirements: Array<string>
  totalRows: number
  scoredRows: number
  /**
   * Rows for which the scorer gave a null score.
   */
  skippedRows: number
  /**
   * Outputs that state no single answer, and so score 0 with a built-in scorer.
   */
  unreadableOutputs: number
  noise: Noise | null
  labels: LabelBreakdown | null
  /**
   * The baseline is its seed, and the candidate is its best.
   */
  comparison: TestComparison | null
  /**
   * Null unless a score to fail under, a verdict to fail on or a requirement was given.
   */
  gate: Gate | null
  usage: UsageByRole
  errors: ErrorCounts
  /**
   * What every score means: `mean`, or a metric of the whole set, such as `macro-f1`.
   */
  metric: string
  /**
   * If the answers are labels, lowest F1 first. A run gives them for its test rows, or else its validation rows.
   */
  byLabel: Array<LabelScores> | null
  /**
   * The same for each field, under the `json` scorer.
   */
  byField: Array<LabelScores> | null
  /**
   * These also count as unmet.
   */
  tooFewRows: Array<TooFewRows>
  /**
   * Present if the rows have a person's verdicts.
   */
  alignment?: Alignment
}

/**
 * One call's result.
 */
export type EvaluatedRow<Row, Output> = {
  id: string
  /**
   * From 0.
   */
  repeat: number
  row: Jsonified<Row>
  /**
   * Null if the runner failed.
   */
  output: Jsonified<Output> | null
  /**
   * Null if the scorer skipped the row or failed on it, or if it crashed on an unbounded scale.
   */
  score: number | null
  metrics: Metrics
  feedback: string | null
  error: string | null
  trace?: any
}

export type Gate = {
  passed: boolean
  /**
   * Why not.
   */
  reasons: Array<string>
}

export type LabelAccuracy = { label: string; rows: number; accuracy: number }

/**
 * Given when the expected answers are a few labels.
 */
export type LabelBreakdown = {
  /**
   * Worst first.
   */
  accuracy: Array<LabelAccuracy>
  /**
   * Commonest first.
   */
  confusions: Array<Confusion>
}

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

/**
 * Whether the new prompt is no worse than the old by more than a margin.
 */
export type Margin = {
  size: number
  isProven: boolean
  /**
   * The low end of the gain's interval, allowing for more than two models, and for calls of the old prompt that failed.
   */
  leastGain: number | null
  /**
   * If it is not proven and seems true: about how many distinct rows would prove it.
   */
  rowsToSettle: number | null
}

/**
 * A figure with its 95% confidence interval, and the distinct rows that it rests on.
 */
export type Measure = { value: number | null; interval: [number, number] | null; rows: number }

export type ModelAnswer = 'switch' | 'not_proven' | 'stay' | 'best'

export type ModelResult = {
  model: string
  status: ModelStatus
  /**
   * Why it dropped out, was not tried, or could not be recommended whatever its test.
   */
  reason: string | null
  /**
   * Its best prompt.
   */
  candidate: Candidate | null
  validationScore: number | null
  /**
   * On the test rows, with its 95% confidence interval.
   */
  score: number | null
  interval: [number, number] | null
  /**
   * Over today's model, on the test rows.
   */
  gain: number | null
  gainInterval: [number, number] | null
  latencyMs: number | null
  /**
   * As its best prompt was billed on the validation rows, so its length and prompt caching are counted.
   */
  costPer1000RowsUsd: number | null
}

export type ModelStatus = 'today' | 'tested' | 'unfinished' | 'dropped' | 'not_tried'

/**
 * What Orizu added after 0.3.7.
 */
export type NewerBudgetFields = {
  usedIterations: number
  /**
   * Metric calls, and one unit for each failed reflection.
   */
  metricBudgetUsed: number
  usedReflectionFailureMetricCharges: number
  metricCallBudget: number | null
  metricCallsRemaining: number | null
  approxMetricCallLimit: number | null
  iterationBudget: number | null
  iterationsRemaining: number | null
}

/**
 * How much one candidate's score on one row varies between repeats.
 */
export type Noise = {
  repeats: number
  /**
   * The share of rows whose score was not always the same.
   */
  varyingShare: number
  deviation: number
}

export type OptimizeResult<C = string> = {
  /**
   * The run's own log folder.
   */
  logDir: string | null
  pipeline: PipelineState
  warnings: Array<string>
  /**
   * Present if the candidate runner is remote: its name, its deployed version, and the rows that used live data.
   */
  remoteRunner?: Record<string, unknown>
  runId: string
  /**
   * `failed` is seen only on an error's `result`.
   */
  status: Status
  stopReason: StopReason
  error: string | null
  search: SearchKind
  /**
   * `'seed'` if nothing beat it.
   */
  bestCandidateId: string
  /**
   * In the form that the seed was given in.
   */
  bestCandidate: C
  /**
   * Components are joined by blank lines, and a chat is JSON.
   */
  bestCandidateText: string
  /**
   * Validation scores. They are null if the run stopped before the seed was scored.
   */
  bestScore: number | null
  seedScore: number | null
  /**
   * The winner's likely gain on unseen rows, which allows for its having been picked. Positive is better.
   */
  estimatedGain: number | null
  higherIsBetter: boolean
  /**
   * Scores are as the scorer gave them, and not from 0 to 1.
   */
  unbounded: boolean
  /**
   * The rows are the tasks to solve, and none is held out.
   */
  fixedTasks: boolean
  /**
   * Means over the validation rows.
   */
  seedMetrics: Metrics
  bestMetrics: Metrics
  /**
   * Validation outputs that state no single answer, and so score 0 with a built-in scorer.
   */
  seedUnreadableOutputs: number
  bestUnreadableOutputs: number
  requirements: Array<string>
  /**
   * Those that the winner misses, on the validation rows or on the test rows.
   */
  unmetRequirements: Array<string>
  /**
   * The candidates that no other matches in score, length and cost at once, shortest first.
   */
  tradeOffs: Array<TradeOff>
  /**
   * A candidate that is much shorter than the winner, and as good within the noise.
   */
  shorterAlternative: TradeOff | null
  promotedPromptVersionId: string | null
  /**
   * Present if the promotion made a new version of a profile.
   */
  promotedProfileVersionId?: string
  /**
   * The seed and the winner on the test rows, if there are any.
   */
  test: TestComparison | null
  /**
   * These three are present in a run over several models. The seed's figures are then those of today's model.
   */
  models?: Array<ModelResult>
  /**
   * The model to switch to, or the best if there is none to match.
   */
  recommended?: string | null
  decision?: Decision
  /**
   * Present if the run has test rows, and ended before they were scored.
   */
  testPending?: true
  /**
   * Present if a score to fail under or a verdict to fail on was given.
   */
  gate?: Gate
  /**
   * A passage that the winner copies from a training row.
   */
  copiedPassage: string | null
  budget: Budget
  usage: UsageByRole
  errors: ErrorCounts
  /**
   * What every score means: `mean`, or a metric of the whole set, such as `macro-f1`.
   */
  metric: string
  /**
   * If the answers are labels, lowest F1 first. A run gives them for its test rows, or else its validation rows.
   */
  byLabel: Array<LabelScores> | null
  /**
   * The same for each field, under the `json` scorer.
   */
  byField: Array<LabelScores> | null
  /**
   * These also count as unmet.
   */
  tooFewRows: Array<TooFewRows>
  /**
   * Present if the rows have a person's verdicts.
   */
  alignment?: Alignment
  /**
   * Every validated candidate, oldest first.
   */
  candidates: ValidatedCandidate<C>[]
  /**
   * The candidates that a race did not validate in full, oldest first.
   */
  partialCandidates: PartialCandidate<C>[]
}

export type PartialCandidate<C = string> = {
  /**
   * Its likely validation score, from its own rows and its relatives'. It is not a mean that was measured.
   */
  estimate: number
  /**
   * The train and validation rows that it was run on.
   */
  rows: number
  validationRows: number
  id: string
  parentIds: Array<string>
  iteration: number
  candidate: C
}

/**
 * The scheduler's last decision.
 */
export type PipelineState = {
  suggestAdaptiveThreads: boolean
  mode: TargetMode
  /**
   * Iterations in flight.
   */
  target: number
  evaluationJobs: number
  /**
   * S and V: the smoothed times to make a proposal and to validate one.
   */
  proposalSeconds: number | null
  evaluationSeconds: number | null
  samples: number
  slots: number
  /**
   * The share of the time that the slots were busy.
   */
  slotUse: number | null
}

/**
 * Precision is null if it was never given, and recall if it is never expected.
 */
export type Rates = { precision: number | null; recall: number | null; f1: number | null }

export type SearchKind = 'racing' | 'gepa'

export type Split = 'train' | 'validation' | 'test'

export type Status = 'succeeded' | 'paused' | 'failed'

/**
 * More may be added.
 */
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

export type TargetMode = 'adaptive' | 'fixed'

/**
 * The seed and the winner, or a baseline and a candidate, on the test rows.
 */
export type TestComparison = {
  /**
   * The rows that were compared.
   */
  rows: number
  /**
   * Rows that are not in the gain: a side has no score, or the search could learn from them.
   */
  leftOut: number
  /**
   * Rows that could have gone either way: the scorer gave a side no score, or both sides failed.
   */
  missingRows: number
  /**
   * Each side's own score, as an eval would give it. These three are null if no row has a score.
   */
  seedScore: number | null
  bestScore: number | null
  /**
   * Positive if the winner is better, in either direction of score.
   */
  gain: number | null
  /**
   * The gain's 95% paired confidence interval, which allows for the missing rows. Too few rows give none.
   */
  interval: [number, number] | null
  verdict: Conclusion
  /**
   * The rows on which the two scored differently. A verdict of better or worse takes at least six.
   */
  differingRows: number
  /**
   * If it is unclear: about how many distinct rows would prove a gain of this size.
   */
  rowsToSettle: number | null
  /**
   * Present if a margin was given, or a model to match.
   */
  margin?: Margin
  /**
   * The winner's, if rows were repeated.
   */
  noise: Noise | null
  labels: LabelBreakdown | null
  /**
   * An earlier winner of this run was tested on the same rows.
   */
  reused: boolean
  seedMetrics: Metrics
  bestMetrics: Metrics
  /**
   * The requirements that the winner misses on these rows.
   */
  unmetRequirements: Array<string>
}

/**
 * A requirement that even a perfect record on so few rows would not prove, and that they do not clearly miss.
 */
export type TooFewRows = {
  requirement: string
  /**
   * The distinct rows that expect the label, for a recall, or that were given it, for a precision.
   */
  rows: number
  rowsNeeded: number
}

export type TradeOff = {
  id: string
  score: number
  chars: number
  /**
   * Of the runner, for one row.
   */
  cost: number | null
  text: string
}

/**
 * A figure is null if nothing reported it.
 */
export type Usage = {
  calls: number
  /**
   * Results that came from the cache folder. They are not among the calls.
   */
  cacheHits: number
  /**
   * Calls that did not say what they used, and whose tokens or cost here are an estimate.
   */
  estimatedCalls: number
  inputTokens: number | null
  outputTokens: number | null
  costUsd: number | null
  /**
   * The input tokens that were read from the provider's prompt cache, and written to it.
   */
  cachedInputTokens?: number
  cacheWriteTokens?: number
  /**
   * How much lower the cost is for that. It is negative if the cache was written and seldom read.
   */
  cacheSavingUsd?: number
}

export type UsageByRole = {
  task: Usage
  scorer: Usage
  reflection: Usage
  costUsd: number | null
  /**
   * The roles that made calls of unknown cost, which the total therefore leaves out.
   */
  unpriced: ('task' | 'baseline' | 'scorer' | 'reflection')[]
  /**
   * The date of the price list, if a model's price came from there.
   */
  pricesDate?: string
}

export type ValidatedCandidate<C = string> = {
  score: number
  metrics: Metrics
  id: string
  parentIds: Array<string>
  iteration: number
  candidate: C
}
