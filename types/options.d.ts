// The options of `optimize` and `evaluate`.

import type {
  Awaitable,
  LanguageModel,
  ReflectorCall,
  Rows,
  RunnerCall,
  RunnerFolder,
  Score,
  ScorerCall,
  SeedShape,
  Texts,
} from './calls.js'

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
  /** The model that runs the seed today. The run looks for the cheapest of `runner.model` that is proven as good. */
  match?: string | LanguageModel | undefined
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
  /** Rows that share this column's value stay in one split, and count as one in an interval. */
  groupBy?: string | undefined
  /** Writes the new text: `'provider/model'`, a model object, a runner folder, or a function. */
  reflector?:
    | string
    | LanguageModel
    | RunnerFolder
    | ((call: ReflectorCall<Texts<Seed>, Row, Output>) => Awaitable<string>)
    | undefined
}

/** One task of a config file. `run` and `eval` each take the options that are theirs. */
export type TaskConfig<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any> = Omit<
  OptimizeOptions<Seed, Row, Output> & Pick<EvaluateOptions<Seed, Row, Output>, 'baseline' | 'baselineModel'>,
  'signal' | 'evaluator' | 'resume'
> & {
  /** In place of `seedCandidate`: a file as `--prompt` takes it, or one for each component. `apply` writes to it. */
  prompt?: string | Record<string, string> | undefined
}

/** A config file. With `tasks`, its other options are shared by them all. Paths go by the file's own folder. */
export type Config<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any> = TaskConfig<
  Seed,
  Row,
  Output
> & {
  tasks?: Record<string, TaskConfig<Seed, Row, Output>> | undefined
}

/** What a run and an eval have in common. */
interface Roles<Seed, Row, Output> {
  /** Runs a candidate on a row. A function that throws is tried again, as a runner that crashes is. */
  runner?:
    | RunnerFolder
    | { model: string | LanguageModel | readonly (string | LanguageModel)[] }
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
  /** Continues the run in this log folder, or the `'latest'` in `logDir`. Give the functions again, and a higher limit to extend it. */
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
  /** The prompt to score. Required, unless the eval is resumed or has `outputField`. */
  candidate?: Seed | undefined
  dataset?: Rows<Row> | undefined
  /** The sheet to read, if a workbook has several. */
  sheet?: string | undefined
  /** Rows that share this column's value stay in one split, and count as one in an interval. */
  groupBy?: string | undefined
  /** A prompt to compare with, on the same rows. */
  baseline?: Texts<Seed> | undefined
  /** A task model to compare with, on the same rows. */
  baselineModel?: string | LanguageModel | undefined
}

/** The rubric is the text to improve, and the judge is the scorer. */
export interface AlignOptions<Row = Record<string, any>> extends Omit<
  OptimizeOptions<string, Row, any>,
  'seedCandidate' | 'runner' | 'scorer' | 'examples' | 'match' | keyof OrizuOptions
> {}

export interface GateOptions {
  /** What a score means. All but the mean are of a whole set of rows, and need labels or JSON fields. */
  metric?: 'mean' | 'macro-f1' | 'balanced-accuracy' | 'kappa' | `f1[${string}]` | undefined
  /** Runs each row of an eval, or of a run's test split, this many times. */
  repeats?: number | undefined
  /** The result's `gate` fails if the score is worse than this. */
  failUnder?: number | undefined
  /** It also fails on this verdict against the baseline, or on a run's test split. */
  failIf?: 'worse' | 'not-better' | undefined
  /** How much worse than the baseline, or than `match`, is still good enough. With `match`, it is 0.02 by default. */
  margin?: number | undefined
  /** What the mean metrics of a run's winner, or of an eval's candidate, must meet, such as `'safety>=0.9'` or `'recall[spam]>=0.9'`. */
  require?: readonly string[] | undefined
}

export type BuiltInScorer = 'exact' | 'contains' | 'label' | 'number' | 'json' | 'judge'

export interface RowOptions {
  /** Do not take a conversation's final assistant turn as the expected answer. No model then sees that turn. */
  ignoreFinalTurns?: boolean | undefined
  /** The column sent as the user's message, when the prompt has no `{{field}}`. */
  inputField?: string | undefined
  /** The column with the right answer. The task model never sees it. */
  expectedField?: string | undefined
  /** Columns with the paths of image files, which the task model gets as images. */
  imageFields?: readonly string[] | undefined
  /** The column with outputs that you already have. They are graded as they are, with no runner. */
  outputField?: string | undefined
  /** The column with a person's verdict on each of those: yes or no, or a rating. The judge is scored against it. */
  humanField?: string | undefined
  /** Columns with that person's reasons, which the reflector sees and the judge does not. */
  reasonFields?: readonly string[] | undefined
  /** A JSON schema that the task model's replies must follow, or its file. */
  schema?: object | string | URL | undefined
  /** The tools that the task model may call, as OpenAI, Anthropic or MCP lists them, or their file. */
  tools?: readonly object[] | string | URL | undefined
  taskMaxTokens?: number | undefined
  /** Merged into the task model's requests. */
  taskProviderSettings?: Record<string, unknown> | undefined
  /** The task model's Chat Completions server. */
  taskBaseUrl?: string | undefined
  /** The model behind the `judge` scorer. */
  judgeModel?: string | LanguageModel | undefined
  /** What the judge should reward: the text, or `@file`. */
  rubric?: string | undefined
  /** The judge's cap on output tokens, thinking included. */
  judgeMaxTokens?: number | undefined
  /** Merged into the judge's requests. */
  judgeProviderSettings?: Record<string, unknown> | undefined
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
  /** Stands for what your functions, folders and model objects do, so that they are cached too. Change it when they change. */
  cacheKey?: string | undefined
  /** Goes on even if the seed errs or gets the worst score on every validation row. */
  allowDegenerateSeed?: boolean | undefined
}

export interface ReflectionOptions {
  /** The cap on output tokens, thinking included. A run that reports to Orizu must give it for Anthropic. */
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
  /** Where the search may put worked examples. The default is `turns` for a chat, `text` for another prompt, and `none` for a program. */
  examples?: 'text' | 'turns' | 'none' | undefined
  /** Lets a candidate quote train rows, and tries some as examples. Otherwise they stay out of the prompt. */
  allowCopiedRows?: boolean | undefined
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
  /** From the costs that functions and runner folders report, from `prices`, and from a list of well-known models. */
  maxCostUsd?: number | undefined
  /** USD per million tokens, by `'provider/model'` or by role: `task`, `scorer`, `reflection`. The last two are for the provider's prompt cache. */
  prices?: Record<string, { input: number; output: number; cachedInput?: number; cacheWrite?: number }> | undefined
  /** Seconds, or a text such as `'20m'`. */
  maxDuration?: number | string | undefined
  /** A validation score that is good enough. */
  targetScore?: number | undefined
  /** Iterations begun since the last new best. */
  patience?: number | undefined
}

export interface SearchOptions {
  /**
   * `racing` buys only the rows that it needs, and is the default for local runs. `gepa` is the paper's rule. Naming
   * `candidateSelectionStrategy`, `acceptance` or `maxProposalJobs: 1` chooses it too.
   */
  search?: 'racing' | 'gepa' | undefined
  /** Seeds the split, the minibatches and the choice of parents. */
  seed?: number | bigint | undefined
  minibatchSize?: number | undefined
  candidateSelectionStrategy?: 'pareto' | 'top_k_pareto' | 'current_best' | 'epsilon_greedy' | undefined
  epsilon?: number | undefined
  /** Whether a child must beat its parent on the minibatch, or may tie. */
  acceptance?: 'strict' | 'or-equal' | undefined
  /** Edits one component in each iteration, or all of them. */
  componentSelector?: 'round_robin' | 'round-robin' | 'all' | undefined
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
  /** The set whose profile to start from, in place of `candidateVersionId`: `'name'`, or `'name/provider/model@v3'`. */
  instructionSet?: string | undefined
  /** `'provider/model'`. */
  modelConfig?: string | undefined
  /** The default is the one in production. */
  profileVersion?: number | string | undefined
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

export {}
