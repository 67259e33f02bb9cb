import type { Evaluator } from './index.js'

/**
 * The `evaluator` option that sends each row to `orizu-gepa worker` processes. The run's `runner` and `scorer` must
 * be folders with the same content as the workers'. It needs the packages `bullmq` and `ioredis`, and each run opens
 * and closes connections of its own.
 */
export function createEvaluator(options: { redis: string }): Evaluator
