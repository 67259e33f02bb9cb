// Real models on real rows: the seed, the official package and ours, each scored on a task's test rows.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'
import { parseArgs } from 'node:util'
import { evaluate, optimize } from 'orizu-gepa'
import { startOfficial } from './official.mjs'
import { round } from './support.mjs'

const USAGE = `Usage: npm run bench -- real FOLDER --task-model PROVIDER/MODEL --reflection-model PROVIDER/MODEL
  [--task-base-url URL] [--reflection-base-url URL] [--task-max-tokens N] [--calls N] [--log-dir DIR] [--only ARM]...
FOLDER is a task, or has a folder for each. A task has prompt.txt, and train.jsonl, validation.jsonl and test.jsonl,
whose rows have "text" and "expected". The arms are seed, official, defaults, turns and turns-short.`

const SPLITS = ['train', 'validation', 'test']
/** The share of the calls that the short arm has: 200 of 420. */
const SHORT_SHARE = 10 / 21
/** A model on a CPU may have a long queue. */
const PATIENCE = { numThreads: 16, runnerTimeoutSeconds: 9000 }

/** @typedef {{ text: string, expected: unknown }} Row */
/** @typedef {ReturnType<typeof readTask>} Task */
/** @typedef {ReturnType<typeof readSettings>} Settings */
/** @typedef {{ best: any, calls: number, reflections: number }} Found */

/** @param {string[]} args */
function readSettings(args) {
  const text = /** @type {const} */ ({ type: 'string' })
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      'task-model': text,
      'task-base-url': text,
      'task-max-tokens': text,
      'reflection-model': text,
      'reflection-base-url': text,
      'log-dir': text,
      calls: { ...text, default: '420' },
      only: { ...text, multiple: true },
    },
  })
  const [model, reflector] = [values['task-model'], values['reflection-model']]
  if (positionals.length !== 1 || !model || !reflector) throw new Error(USAGE)
  const maxTokens = values['task-max-tokens']
  return {
    folder: resolve(positionals[0]),
    calls: Number(values.calls),
    only: values.only,
    logDir: values['log-dir'],
    task: {
      ...PATIENCE,
      runner: { model },
      taskBaseUrl: values['task-base-url'],
      taskMaxTokens: maxTokens ? Number(maxTokens) : undefined,
    },
    reflection: { reflector, reflectionBaseUrl: values['reflection-base-url'] },
  }
}

/** @param {string} folder */
function readTask(folder) {
  const read = (/** @type {string} */ file) => readFileSync(join(folder, file), 'utf8').trim()
  /** @type {Row[][]} */
  const [train, validation, test] = SPLITS.map(split =>
    read(`${split}.jsonl`)
      .split('\n')
      .map(line => JSON.parse(line)),
  )
  /** @type {{ scorer: 'json' | 'label', expectedField: string }} */
  const scoring = { scorer: typeof train[0].expected === 'object' ? 'json' : 'label', expectedField: 'expected' }
  return { name: basename(folder), prompt: read('prompt.txt'), train, validation, test, scoring }
}

/** @param {Task} task @param {Settings} settings @param {import('orizu-gepa').OptimizeOptions} more */
async function ours(task, settings, more) {
  const { bestCandidate, usage } = await optimize({
    ...settings.task,
    ...settings.reflection,
    ...task.scoring,
    inputField: 'text',
    seedCandidate: task.prompt,
    trainset: task.train,
    valset: task.validation,
    maxMetricCalls: settings.calls,
    reflectionHttpTimeoutSeconds: PATIENCE.runnerTimeoutSeconds,
    logDir: settings.logDir,
    ...more,
  })
  return { best: bestCandidate, calls: usage.task.calls, reflections: usage.reflection.calls }
}

/** A model's replies to these texts. @param {object} model @param {string} candidate @param {string[]} texts */
async function ask(model, candidate, texts) {
  const dataset = texts.map(text => ({ text }))
  const inputField = candidate === '{{text}}' ? undefined : 'text'
  const { rows } = await evaluate({ ...model, candidate, inputField, dataset, scorer: () => 1 })
  return rows.map(row => String(row.output ?? ''))
}

/** It has its defaults, and the same scorer and feedback. @param {Task} task @param {Settings} settings */
async function official(task, settings) {
  const python = startOfficial()
  if (!python) return undefined
  const { reflector, reflectionBaseUrl } = settings.reflection
  const reflecting = { ...PATIENCE, runner: { model: reflector }, taskBaseUrl: reflectionBaseUrl }
  const used = { calls: 0, reflections: 0 }

  /** @param {{ text: string, rows: Row[] }} batch */
  async function score({ text, rows }) {
    used.calls += rows.length
    // Its prompts are no templates.
    const candidate = text.replaceAll('{{', '\\{{')
    const outputs = await ask(
      settings.task,
      candidate,
      rows.map(row => row.text),
    )
    // The scorer learns the labels from its rows, so it gets the train rows too.
    const dataset = [...rows, ...task.train].map(({ expected }, id) => ({ id, expected }))
    const graded = await evaluate({ ...task.scoring, candidate, dataset, runner: ({ row }) => outputs[row.id] ?? '' })
    return rows.map((row, at) => ({
      score: graded.rows[at].score ?? 0,
      shown: { Inputs: row.text, 'Generated Outputs': outputs[at], Feedback: graded.rows[at].feedback },
    }))
  }

  const found = await python.run(
    { seedText: task.prompt, trainset: task.train, valset: task.validation, seed: 0 },
    {
      score,
      spent: () => used.calls >= settings.calls,
      async rewrite(/** @type {string} */ request) {
        used.reflections++
        return (await ask(reflecting, '{{text}}', [request]))[0]
      },
    },
  )
  python.stop()
  return { best: found.text.replaceAll('{{', '\\{{'), ...used }
}

/** @type {Record<string, (task: Task, settings: Settings) => Promise<Found | undefined>>} */
const ARMS = {
  seed: async task => ({ best: task.prompt, calls: 0, reflections: 0 }),
  official,
  defaults: (task, settings) => ours(task, settings, {}),
  turns: (task, settings) => ours(task, settings, { examples: 'turns' }),
  'turns-short': (task, settings) =>
    ours(task, settings, { examples: 'turns', maxMetricCalls: Math.round(SHORT_SHARE * settings.calls) }),
}

/** @param {string[]} args */
export async function real(args) {
  const settings = readSettings(args)
  if (settings.only?.some(arm => !(arm in ARMS))) throw new Error(USAGE)
  const folders = [settings.folder, ...readdirSync(settings.folder).map(name => join(settings.folder, name))]
  const tasks = folders.filter(folder => existsSync(join(folder, 'prompt.txt'))).map(readTask)
  if (!tasks.length) throw new Error(`${settings.folder} has no task.\n${USAGE}`)
  const table = []
  for (const task of tasks) {
    for (const arm of settings.only ?? Object.keys(ARMS)) {
      const found = await ARMS[arm](task, settings)
      if (!found) {
        console.log('The official package is left out, since the Python in PYTHON does not have gepa.')
        continue
      }
      const { best: candidate, ...used } = found
      const tested = { ...settings.task, ...task.scoring, candidate, inputField: 'text', dataset: task.test }
      const { score, usage } = await evaluate(tested)
      const tokens = Math.round((usage.task.inputTokens ?? NaN) / task.test.length)
      table.push({ task: task.name, arm, 'test score': round(score ?? NaN), ...used, 'tokens a row': tokens })
      console.log(JSON.stringify(table.at(-1)))
    }
  }
  return table
}
