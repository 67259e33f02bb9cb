import type { Candidate, Message, SeedShape, Texts } from './types/calls.js'
import type { AlignOptions, Config, EvaluateOptions, OptimizeOptions } from './types/options.js'
import type { DryRunResult, EvaluateResult, OptimizeResult } from './types/results.js'

export type {
  Candidate,
  Jsonified,
  LanguageModel,
  Message,
  Metrics,
  ReflectorCall,
  Report,
  Rows,
  RunnerCall,
  RunnerFolder,
  Score,
  ScorerCall,
  Spend,
  Texts,
} from './types/calls.js'
export * from './types/options.js'
export * from './types/results.js'

/** With its examples as earlier turns, a plain text becomes a chat. */
export function optimize<Row = Record<string, any>, Output = any>(
  options: Omit<OptimizeOptions<Message[], Row, Output>, 'seedCandidate'> & {
    seedCandidate: string
    examples: 'turns'
    dryRun?: false | undefined
  },
): Promise<OptimizeResult<Message[]>>
/**
 * Improves a prompt with GEPA. It prints nothing, writes files only if given `logDir`, never blocks the event loop,
 * and can run many times at once. It rejects with a {@link GepaError}. An aborted run resolves as `paused`.
 */
export function optimize<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: OptimizeOptions<Seed, Row, Output> & { dryRun?: false | undefined },
): Promise<OptimizeResult<Texts<Seed>>>
/** Checks everything and runs three rows, with no reflection and no run. */
export function optimize<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: OptimizeOptions<Seed, Row, Output> & { dryRun: true },
): Promise<DryRunResult>

/** Scores one candidate on a dataset, and perhaps compares it with a baseline. It needs no reflector. */
export function evaluate<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: EvaluateOptions<Seed, Row, Output> & { dryRun?: false | undefined },
): Promise<EvaluateResult<Row, Output>>
/** Checks everything, runs three rows, and estimates the rest. */
export function evaluate<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  options: EvaluateOptions<Seed, Row, Output> & { dryRun: true },
): Promise<DryRunResult>

/** Improves a judge's rubric until it agrees with a person's verdicts. It is a run, and its result has `alignment`. */
export function align<Row = Record<string, any>>(
  options: AlignOptions<Row> & { dryRun?: false | undefined },
): Promise<OptimizeResult>
/** Checks everything and judges three rows. */
export function align<Row = Record<string, any>>(options: AlignOptions<Row> & { dryRun: true }): Promise<DryRunResult>

/** Gives `orizu-gepa.config.mjs` or `.ts` its types. It returns `config` as it is. */
export function defineConfig<Seed extends SeedShape<Seed> = string, Row = Record<string, any>, Output = any>(
  config: Config<Seed, Row, Output>,
): Config<Seed, Row, Output>

/** How many rows would run at once, and why. Whatever `options` leaves out is measured, container limits included. */
export function resolveNumThreads(requested?: number | string, options?: ThreadOptions): Promise<ThreadPlan>

/**
 * Runs `orizu optimizations run-gepa` with the arguments after those words, in this process, and resolves to its
 * exit code. It listens for SIGINT, SIGTERM, SIGHUP and SIGQUIT only while it runs, and never exits the process.
 */
export function runGepa(argv: readonly string[], options?: RunGepaOptions): Promise<number>

/** The report on the run in a log folder, ours or orizu 0.3.7's, as one HTML page or as Markdown. */
export function renderReport(logDir: string, options?: { markdown?: boolean }): Promise<string>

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
