/**
 * Improves a prompt with GEPA. It prints nothing, writes files only if given `logDir`, never blocks the event loop,
 * and can run many times at once. It rejects with a {@link GepaError}. An aborted run resolves as `paused`.
 */
export function optimize<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: OptimizeOptions<Seed, Row, Output> & { dryRun?: false | undefined },
): Promise<OptimizeResult<Texts<Seed>>>
/** Checks everything and runs one row, with no reflection and no run. */
export function optimize<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: OptimizeOptions<Seed, Row, Output> & { dryRun: true },
): Promise<DryRunResult>

/** Scores one candidate on a dataset, and perhaps compares it with a baseline. It needs no reflector. */
export function evaluate<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: EvaluateOptions<Seed, Row, Output> & { dryRun?: false | undefined },
): Promise<EvaluateResult<Row, Output>>
/** Checks everything, runs one row, and estimates the rest. */
export function evaluate<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: EvaluateOptions<Seed, Row, Output> & { dryRun: true },
): Promise<DryRunResult>

/** How many rows would run at once, and why. Whatever `options` leaves out is measured, container limits included. */
export function resolveNumThreads(requested?: number | string, options?: ThreadOptions): Promise<ThreadPlan>

/**
 * Runs `orizu optimizations run-gepa` with the arguments after those words, in this process, and resolves to its
 * exit code. It listens for SIGINT and SIGTERM only while it runs, and never exits the process.
 */
export function runGepa(argv: readonly string[], options?: RunGepaOptions): Promise<number>

/** The report on the run in a log folder, ours or orizu 0.3.7's, as one HTML page or as Markdown. */
export function renderReport(logDir: string, options?: { markdown?: boolean }): Promise<string>

/** A text, or several named components that are optimized together. */
export type Candidate = string | { [name: string]: string }
/** A {@link Candidate}, or an interface whose fields are all texts. */
type SeedShape<Seed> = Candidate | (object & Record<keyof Seed, string>)
/** A candidate with the seed's shape. */
export type Texts<Seed> = Seed extends string ? string : { [Name in keyof Seed]: string }

/** Plain rows, or a CSV, TSV, JSON Lines, JSON or xlsx file. A row's id is its `id` field, or else its position from 0. */
export type Rows<Row> = readonly Row[] | string | URL
/** A folder with a `manifest.json`. */
export interface RunnerFolder {
  dir: string | URL
}
/** A null `score` leaves the row out of the mean. A `rationale` in `metadata`, as autoevals gives it, is feedback too. */
export type Score =
  | number
  | boolean
  | {
      score: number | boolean | null
      feedback?: string | null | undefined
      name?: string
      metadata?: unknown
      metrics?: Metrics | undefined
    }

/** Numbers beside a score. In a result they are means, with `chars`, and the runner's `cost` (USD) and `latency` (ms) for a row. */
export type Metrics = Record<string, number>

/** What is left of a value after a trip through JSON. */
export type Jsonified<T> = 0 extends 1 & T
  ? any
  : unknown extends T
    ? unknown
    : T extends { toJSON(): infer Json }
      ? Json
      : T extends string | number | boolean | null
        ? T
        : T extends undefined | void | symbol | Function
          ? null
          : T extends ReadonlyMap<any, any> | ReadonlySet<any>
            ? Record<string, never>
            : T extends readonly unknown[]
              ? { [Index in keyof T]: Jsonified<T[Index]> }
              : {
                  [
                    Key in keyof T as T[Key] extends symbol | Function ? (0 extends 1 & T[Key] ? Key : never) : Key
                  ]: JsonField<T[Key]>
                }
/** A field that is undefined is left out, and so stays undefined. */
type JsonField<T> = 0 extends 1 & T ? any : T extends undefined ? undefined : Jsonified<T>

/** A language model of the Vercel AI SDK, version 5 or later. In `prices` it goes by `'provider/modelId'`, or by its role. */
export interface LanguageModel {
  readonly provider: string
  readonly modelId: string
  doGenerate(options: any): PromiseLike<unknown>
}
type Awaitable<T> = T | PromiseLike<T>

/** What a call has cost. Tokens are priced by `prices`, unless `costUsd` is given beside them. */
export interface Spend {
  costUsd?: number | null | undefined
  inputTokens?: number | null | undefined
  outputTokens?: number | null | undefined
}

export interface Report extends Spend {
  /** An agent's steps. The scorer, the reflector and the report see them. Several traces are joined into one list. */
  trace?: unknown
}

export interface RunnerCall<C, Row> {
  candidate: C
  /** The very object that was passed in, if the rows were an array. */
  row: Row
  /** Aborts when the call times out, or when the run stops waiting for it. */
  signal: AbortSignal
  /** Counts towards the usage and `maxCostUsd`. Calls to it add up, and count even if the function then throws. */
  report(report: Report): void
}
export interface ScorerCall<C, Row, Output> extends RunnerCall<C, Row> {
  /** What the runner returned, after a trip through JSON. */
  output: Jsonified<Output>
  /** The row's `inputField` and `expectedField`, or else its `input` and `expected`. */
  input: any
  expected: any
  /** What the runner reported as its trace, if anything. */
  trace?: any
  report(spend: Spend): void
}
export interface ReflectorCall<C, Row, Output> {
  /** The filled template, ready to send to a model. */
  prompt: string
  candidate: C
  /** The component to rewrite. For a plain text it is `'prompt'`. */
  component: string
  /** The parent's results, as the template has them, but untrimmed. */
  examples: {
    row_id: string
    input: Row
    output: Jsonified<Output>
    trace?: any
    /** On an unbounded scale, a crash has null here. */
    score: number
    metrics?: Metrics
    feedback: string | null
    error: string | null
  }[]
  signal: AbortSignal
  /** Counts towards the usage and `maxCostUsd`. */
  report(spend: Spend): void
}

/** An option that stands for a flag has the flag's name in camelCase. `--help` gives the defaults. */
export interface OptimizeOptions<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>
  extends
    Roles<Seed, Row, Output>,
    RowOptions,
    GateOptions,
    ReflectionOptions,
    LimitOptions,
    SearchOptions,
    ConcurrencyOptions,
    OrizuOptions {
  /** The text to start from. Required, unless the run is resumed or comes from an Orizu server. */
  seedCandidate?: Seed | undefined
  /** Rows that the reflector learns from. Alone, they are a fixed set of tasks. With no rows at all, there is one task. */
  trainset?: Rows<Row> | undefined
  /** Rows that candidates are ranked on. */
  valset?: Rows<Row> | undefined
  /** Rows that the seed and the winner are compared on at the end, outside the budget. */
  testset?: Rows<Row> | undefined
  /** Rows to split by `seed`, in place of `trainset` and `valset`. */
  dataset?: Rows<Row> | undefined
  /** The shares of `dataset` for train, validation and test. */
  split?: readonly [number, number, number?] | string | undefined
  /** The sheet to read, if a workbook has several. */
  sheet?: string | undefined
  /** Writes the new text: `'provider/model'`, a model object, a runner folder, or a function. */
  reflector?:
    | string
    | LanguageModel
    | RunnerFolder
    | ((call: ReflectorCall<Texts<Seed>, Row, Output>) => Awaitable<string>)
    | undefined
}

/** What a run and an eval have in common. */
interface Roles<Seed, Row, Output> {
  /** Runs a candidate on a row. A function that throws is tried again, as a runner that crashes is. */
  runner?:
    | RunnerFolder
    | { model: string | LanguageModel }
    | ((call: RunnerCall<Texts<Seed>, Row>) => Awaitable<Output>)
    | undefined
  /** Scores an output from 0 to 1. Its feedback is what the reflector learns from. A list's mean is the score, and its members are metrics. */
  scorer?:
    | RunnerFolder
    | BuiltInScorer
    | ScorerFunction<Texts<Seed>, Row, Output>
    | { scorer: ScorerFunction<Texts<Seed>, Row, Output> }
    | readonly (
        ScorerFunction<Texts<Seed>, Row, Output> | { name?: string; scorer: ScorerFunction<Texts<Seed>, Row, Output> }
      )[]
    | undefined
  /** Sends rows to other machines. It comes from `orizu-gepa/bullmq`. */
  evaluator?: Evaluator | undefined
  /** Where the run gets its log folder, with the journal, the winner and the report. */
  logDir?: string | URL | undefined
  /** Continues the run in this log folder. Give the functions again, and a higher limit to extend it. */
  resume?: string | URL | undefined
  /** Pauses the run: nothing new starts, and calls in flight get five seconds. */
  signal?: AbortSignal | undefined
  /** Gets each event of the log, and each warning. An eval has only warnings. The run does not wait for it. */
  onEvent?: ((event: RunEvent) => unknown) | undefined
}
type ScorerFunction<C, Row, Output> = (call: ScorerCall<C, Row, Output>) => Awaitable<Score>

export interface EvaluateOptions<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>
  extends
    Roles<Seed, Row, Output>,
    Omit<RowOptions, 'allowDegenerateSeed'>,
    GateOptions,
    Pick<LimitOptions, 'maxCostUsd' | 'prices' | 'maxDuration'>,
    Pick<ConcurrencyOptions, 'numThreads' | 'maxThreads'> {
  /** The prompt to score. Required, unless the eval is resumed. */
  candidate?: Seed | undefined
  dataset?: Rows<Row> | undefined
  /** The sheet to read, if a workbook has several. */
  sheet?: string | undefined
  /** A prompt to compare with, on the same rows. */
  baseline?: Texts<Seed> | undefined
  /** A task model to compare with, on the same rows. */
  baselineModel?: string | LanguageModel | undefined
}

export interface GateOptions {
  /** Runs each row of an eval, or of a run's test split, this many times. */
  repeats?: number | undefined
  /** The result's `gate` fails if the score is worse than this. */
  failUnder?: number | undefined
  /** It also fails on this verdict against the baseline, or on a run's test split. */
  failIf?: 'worse' | 'not-better' | undefined
}

export type BuiltInScorer = 'exact' | 'contains' | 'label' | 'number' | 'json' | 'judge'

export interface RowOptions {
  /** The column sent as the user's message, when the prompt has no `{{field}}`. */
  inputField?: string | undefined
  /** The column with the right answer. The task model never sees it. */
  expectedField?: string | undefined
  /** Columns with the paths of image files, which the task model gets as images. */
  imageFields?: readonly string[] | undefined
  taskMaxTokens?: number | undefined
  /** Merged into the task model's requests. */
  taskProviderSettings?: Record<string, unknown> | undefined
  /** The task model's Chat Completions server. */
  taskBaseUrl?: string | undefined
  /** The model behind the `judge` scorer. */
  judgeModel?: string | LanguageModel | undefined
  /** What the judge should reward: the text, or `@file`. */
  rubric?: string | undefined
  judgeBaseUrl?: string | undefined
  /** The shape of a scorer folder's input. */
  scorerInputContract?: 'gepa' | 'flat_row' | undefined
  /** Under `flat_row`, the field that holds the candidate's output. */
  scorerCandidateField?: string | undefined
  lowerIsBetter?: boolean | undefined
  /** The scorer's scale. Scores are rescaled to 0..1, unless it is `'unbounded'`. */
  scoreRange?: readonly [min: number, max: number] | 'unbounded' | undefined
  /** How long one try of a runner or a scorer may take, functions included. */
  runnerTimeoutSeconds?: number | undefined
  /** Further tries after a runner or a scorer fails. */
  runnerRetries?: number | undefined
  /** More environment variables for runner folders, by name. */
  runnerEnv?: readonly string[] | undefined
  /** Shares answers and scores with other runs and evals through this folder. */
  cacheDir?: string | URL | undefined
  /** Stands for what your runner and scorer functions do, so that they are cached too. Change it when they change. */
  cacheKey?: string | undefined
  /** Goes on even if the seed errs or gets the worst score on every validation row. */
  allowDegenerateSeed?: boolean | undefined
}

export interface ReflectionOptions {
  /** The cap on output tokens, thinking included. Anthropic requires it. */
  reflectionMaxTokens?: number | undefined
  reflectionTemperature?: number | undefined
  /** Merged into each request. */
  reflectionProviderSettings?: Record<string, unknown> | undefined
  /** The reflection model's Chat Completions server. */
  reflectionBaseUrl?: string | undefined
  /** A text, or `@file`, with `<current_candidate>` and `<evaluation_data>`. */
  reflectionPromptTemplate?: string | undefined
  /** What the reflector is told to aim for. */
  objective?: string | undefined
  /** Tries of each reflection, in all. */
  reflectionRetryAttempts?: number | undefined
  reflectionHttpTimeoutSeconds?: number | undefined
  /** A longer reply never becomes a candidate. */
  maxCandidateChars?: number | undefined
  /** Asks for the whole text, or for SEARCH and REPLACE blocks. The default is `patch` for long texts and those with regions. */
  edit?: 'rewrite' | 'patch' | undefined
  /** Components that stay as they are. */
  freeze?: readonly string[] | undefined
  /** What each component is for, as the reflector is told. A single text's name is `prompt`. */
  descriptions?: Record<string, string> | undefined
  /** Takes a reply even if it lacks one of the seed's template variables. */
  allowDroppedVariables?: boolean | undefined
}

/** The first limit reached ends the run. With none, it is a trial of 3 iterations. */
export interface LimitOptions {
  /** A number of metric calls that suits the data. */
  budget?: 'auto' | 'light' | 'medium' | 'heavy' | undefined
  /** A metric call is one uncached row, run and scored. */
  maxMetricCalls?: number | undefined
  /** As many metric calls as this many passes over the train and validation rows. */
  maxFullEvals?: number | undefined
  maxCandidateProposals?: number | undefined
  maxIterations?: number | undefined
  /** From the costs that functions and runner folders report, and from `prices`. */
  maxCostUsd?: number | undefined
  /** USD per million tokens, by `'provider/model'` or by role: `task`, `scorer`, `reflection`. */
  prices?: Record<string, { input: number; output: number }> | undefined
  /** Seconds, or a text such as `'20m'`. */
  maxDuration?: number | string | undefined
  /** A validation score that is good enough. */
  targetScore?: number | undefined
  /** Iterations in a row without a new best. */
  patience?: number | undefined
}

export interface SearchOptions {
  /**
   * `racing` buys only the rows that it needs, and is the default for local runs. `gepa` is the paper's rule. Naming
   * `candidateSelectionStrategy`, `acceptance` or `maxProposalJobs: 1` chooses it too.
   */
  search?: 'racing' | 'gepa' | undefined
  /** What the winner's mean metrics must meet, such as `'safety>=0.9'`. */
  require?: readonly string[] | undefined
  /** Seeds the split, the minibatches and the choice of parents. */
  seed?: number | bigint | undefined
  minibatchSize?: number | undefined
  candidateSelectionStrategy?: 'pareto' | 'top_k_pareto' | 'current_best' | 'epsilon_greedy' | undefined
  epsilon?: number | undefined
  /** Whether a child must beat its parent on the minibatch, or may tie. */
  acceptance?: 'strict' | 'or-equal' | undefined
  /** Edits one component in each iteration, or all of them. */
  componentSelector?: 'round_robin' | 'all' | undefined
  /** Combines candidates that improved different components. */
  merge?: boolean | undefined
  skipPerfectParentReflection?: boolean | undefined
  disableEvaluationCache?: boolean | undefined
  /** Reproduces that version's optimizer exactly. */
  compat?: '0.3.7' | undefined
  /** The newer Orizu CLI's defaults. Examples then have no `input` or `output`. */
  engine?: 'official' | 'legacy' | undefined
}

export interface ConcurrencyOptions {
  /** Rows at once. `adaptive` grows while runners only wait. */
  numThreads?: number | 'auto' | 'adaptive' | undefined
  /** The most that `adaptive` grows to. */
  maxThreads?: number | undefined
  /** The most iterations in flight. 1 is the sequential loop. */
  maxProposalJobs?: number | undefined
  /** Candidates under full validation at once. */
  maxEvaluationJobs?: number | undefined
  /** Keeps more iterations in flight than are being validated. */
  enableControlledOversubscription?: boolean | undefined
  /** `fixed` gives the same run from the same seed, whatever the timing. */
  proposalTargetMode?: 'adaptive' | 'fixed' | undefined
  proposalTargetMinSamples?: number | undefined
  proposalTargetRatioCap?: number | undefined
  proposalBufferMax?: number | undefined
  proposalTargetHardCap?: number | undefined
  proposalTargetEwmaAlpha?: number | undefined
  /** Threads that write the journal and the logs. */
  maxDbWorkers?: number | undefined
}

/** Given the seven ids, the prompt and the rows come from an Orizu server, and the run reports to it. */
export interface OrizuOptions {
  server?: string | undefined
  project?: string | undefined
  optimizerVersionId?: string | undefined
  candidateVersionId?: string | undefined
  runnerVersionId?: string | undefined
  scorerVersionId?: string | undefined
  scorerRunnerVersionId?: string | undefined
  datasetVersionId?: string | undefined
  splitSetId?: string | undefined
  trainSplit?: string | undefined
  valSplit?: string | undefined
  autoPromote?: boolean | undefined
  promotionLabel?: string | undefined
  /** Ends as `succeeded`, and promotes, when the budget is spent. Otherwise a server run is paused. */
  finishOnBudget?: boolean | undefined
  metadata?: Record<string, unknown> | undefined
  /** Puts rows and reflection prompts in events, in place of their hashes. */
  logRowSnapshots?: boolean | undefined
  /** `all` leaves only ids, hashes and numbers about rows in events. */
  redact?: 'rows' | 'all' | undefined
  serverWaitSeconds?: number | undefined
}

/** Opaque. Make one with `createEvaluator` from `orizu-gepa/bullmq`. */
export interface Evaluator {
  /** Not for you to call or implement. */
  connect(queue: string, warn: (message: string) => void): Promise<unknown>
}

export interface RunEvent {
  /** An `event_type` of `events.jsonl`, such as `'iteration_completed'`, or `'warning'`. More may be added. */
  type: string
  sequence: number | null
  iteration: number | null
  candidateId: string | null
  parentCandidateId: string | null
  /** As in the log, in snake_case. A warning has `message`. */
  payload: Record<string, any>
}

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
  /** Those that the winner misses. If there are any, no candidate met them all. */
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
  /** Rows with an error, those of them that got no answer at all, and reflections that gave no candidate. */
  errors: { rows: number; failedRows: number; reflections: number }
  pipeline: PipelineState
  warnings: string[]
  promotedPromptVersionId: string | null
  /** The run's own log folder. */
  logDir: string | null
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
  errors: { rows: number; failedRows: number; reflections: number }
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
  /** Null if the scorer skipped the row, or if it crashed on an unbounded scale. */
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
  unpriced: ('task' | 'scorer' | 'reflection')[]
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
  /** Rows that are in none of these figures, because a failure on them was neither side's own. */
  leftOut: number
  seedScore: number
  bestScore: number
  /** Positive if the winner is better, in either direction of score. */
  gain: number
  /** The gain's 95% paired confidence interval. One row gives none. */
  interval: [low: number, high: number] | null
  verdict: 'better' | 'worse' | 'unclear' | 'unchanged'
  /** If it is unclear: about how many rows would prove a gain of this size. */
  rowsToSettle: number | null
  /** The winner's, with `repeats`. */
  noise: Noise | null
  labels: LabelBreakdown | null
  /** An earlier winner of this run was tested on the same rows. */
  reused: boolean
  seedMetrics: Metrics
  bestMetrics: Metrics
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
}

/** A figure is null if nothing reported it. */
export interface Usage {
  calls: number
  /** Results that came from `cacheDir`. They are not among the calls. */
  cacheHits: number
  inputTokens: number | null
  outputTokens: number | null
  costUsd: number | null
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

/** A code never changes its meaning. More may be added. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_DATA'
  | 'INVALID_RUNNER'
  | 'MISSING_CREDENTIALS'
  | 'LOG_FOLDER'
  | 'CANNOT_RESUME'
  | 'SERVER'
  | 'DEGENERATE_SEED'
  | 'SCORES_OUT_OF_RANGE'
  | 'RUNNER_FAILED'
  | 'REFLECTION_FAILED'
  | 'QUEUE'
  | 'INTERRUPTED'
  | 'NO_BINARY'
  | 'INTERNAL'

export class GepaError extends Error {
  constructor(code: ErrorCode, message: string, cause?: unknown)
  code: ErrorCode
  /** The underlying error, which is what your own function threw if that is what ended the run. */
  cause?: unknown
  /** The best so far, if the run had started. From `evaluate` it is an {@link EvaluateResult}. */
  result?: OptimizeResult<Candidate> | DryRunResult
}

export interface RunGepaOptions {
  /** The whole environment, as for a child process. The default is `process.env`. */
  env?: Record<string, string | undefined>
  /** Pauses the run, with exit code 130. */
  signal?: AbortSignal | undefined
}

export interface ThreadOptions {
  minibatchSize?: number | undefined
  validationCount?: number | undefined
  cpuCount?: number | undefined
  availableMemoryBytes?: number | undefined
  totalMemoryBytes?: number | undefined
  fdLimit?: number | undefined
  hardCap?: number | undefined
  workerMemoryBytes?: number | undefined
}

/** A bound that cannot be measured, or that is unlimited, is null. */
export interface ThreadPlan {
  requested: number | string
  resolved: number
  rowBound: number
  cpuBound: number | null
  memoryBound: number | null
  fdBound: number | null
  hardCap: number
  workerMemoryBytes: number
  availableMemoryBytes: number | null
  totalMemoryBytes: number | null
  memoryReserveBytes: number
  limitingFactor: 'explicit' | 'rows' | 'cpu' | 'memory' | 'file_descriptors' | 'hard_cap'
}

export {}
