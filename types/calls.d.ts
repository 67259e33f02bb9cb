// Candidates and rows, and what a runner, a scorer and a reflector are called with.

/** One turn of a chat. */
export interface Message {
  role: 'system' | 'user' | 'assistant'
  content: string
}
/** A text, or several named components that are optimized together. */
export type Candidate = string | { [name: string]: string }
/** A {@link Candidate}, a chat, or an interface whose fields are all texts. */
export type SeedShape<Seed> =
  Candidate | readonly { role: string; content: string }[] | (object & Record<keyof Seed, string>)
/** A candidate with the seed's shape. */
export type Texts<Seed> = unknown extends Seed
  ? Components<Seed>
  : [Seed] extends [readonly unknown[]]
    ? Message[]
    : Components<Exclude<Seed, readonly unknown[]>>
type Components<Seed> = Seed extends string ? string : { [Name in keyof Seed]: string }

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
      /** With several components, it may be an object that has a remark for each. */
      feedback?: string | { [component: string]: string | null | undefined } | null | undefined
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
  readonly specificationVersion?: string
  doGenerate(options: any): PromiseLike<unknown>
}
export type Awaitable<T> = T | PromiseLike<T>

/** What a call has cost. Tokens are priced by `prices`, unless `costUsd` is given beside them. */
export interface Spend {
  costUsd?: number | null | undefined
  inputTokens?: number | null | undefined
  outputTokens?: number | null | undefined
}

export interface Report extends Spend {
  /** An agent's steps. The scorer, the reflector and the report see them. Several traces are joined into one list. */
  trace?: unknown
  /** A component that ran on this row. Once a runner reports them, each is rewritten only from the rows that it ran on. */
  component?: string | undefined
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
  /** The row's `context`, if it has one. */
  context?: any
  /** What the runner reported as its trace, if anything. */
  trace?: any
  report(spend: Spend): void
}
export interface ReflectorCall<C, Row, Output> {
  /** What to send to a model. It asks for a new text or for worked examples, and a new text always serves as a reply. */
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
    /** What another candidate gave, if it got this row right. */
    output_that_was_right?: Jsonified<Output>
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

export {}
