'use strict'
// Makes a JS function a runner for orizu-gepa. It has no dependencies, so it can also be copied into a runner folder.

const { readFileSync, writeFileSync } = require('node:fs')
const { createInterface } = require('node:readline')

/**
 * Answers one call through files or, if the manifest says `"persistent": true`, many calls through JSON lines.
 * If `handler` throws, the process ends with the error on stderr, and the call is tried again.
 * @param {(input: any) => unknown} handler
 */
function serve(handler) {
  const serving = process.env.ORIZU_RUNNER_PROTOCOL === 'jsonl' ? serveLines(handler) : serveFiles(handler)
  // An SDK's idle connections would otherwise keep a finished runner alive.
  serving.then(
    () => process.exit(0),
    error => {
      console.error(error)
      process.exit(1)
    },
  )
}

/** @param {(input: any) => unknown} handler */
async function serveFiles(handler) {
  const { ORIZU_RUNNER_INPUT_PATH: input, ORIZU_RUNNER_OUTPUT_PATH: output } = process.env
  if (!input || !output)
    throw new Error('This is a runner, for orizu-gepa to start. Try it with `orizu-gepa run --dry-run`.')
  writeFileSync(output, JSON.stringify((await handler(JSON.parse(readFileSync(input, 'utf8')))) ?? null))
}

/** @param {(input: any) => unknown} handler */
async function serveLines(handler) {
  for await (const line of createInterface({ input: process.stdin })) {
    const { id, input, instruction_set_dir: folder } = JSON.parse(line)
    if (folder) process.env.ORIZU_INSTRUCTION_SET_DIR = folder
    else delete process.env.ORIZU_INSTRUCTION_SET_DIR
    process.stdout.write(`${JSON.stringify({ id, output: (await handler(input)) ?? null })}\n`)
  }
}

exports.serve = serve
