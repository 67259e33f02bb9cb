/**
 * Makes `handler` a runner. It speaks both protocols, so `"persistent": true` in the manifest is all that it takes to
 * switch. If `handler` throws, the process ends with the error on stderr, and the call is tried again.
 */
export function serve<Row = any>(handler: (input: RunnerInput<Row>) => RunnerOutput | PromiseLike<RunnerOutput>): void

export interface RunnerInput<Row = any> {
  /** A dataset row. A scorer gets `{ source_row, candidate_output, … }`, and a reflector `{ candidate, examples }`. */
  row: Row
  prompt: {
    /** The candidate's text, the scorer's own prompt, or the reflection prompt. */
    body: string
    /** The candidate's texts by name, if it has components. */
    components?: Record<string, string>
    body_kind: string
    provider_settings: Record<string, any>
  }
  prompt_version_id: string | null
  runner_version_id: string | null
  run_id: string
  /** `instruction_set`, and the fields of the `flat_row` contract. */
  [more: string]: any
}

export interface RunnerOutput {
  /** A candidate runner's output, or a reflector's new text. */
  model_response?: unknown
  /** An agent's steps, for the scorer, the reflector and the report. */
  trace?: unknown
  /** For the scorer, as `candidate_spans`. */
  spans?: unknown
  /** The components that ran on this row, so that each is rewritten only from its own rows. */
  components_run?: string[]
  /** From a scorer. */
  score?: number | boolean | string
  feedback?: string
  metrics?: Record<string, number>
  raw_api_response?: unknown
  token_in?: number
  token_out?: number
  latency_ms?: number
  cost_usd?: number
  /** The runner has still answered, unless this is a rate limit or `retryable` is set. */
  error?: string | null
  retryable?: boolean
}
