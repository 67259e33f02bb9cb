// Runs a candidate program, and gives what it prints. The program has your rights: see docs/programs.md.
import { spawnSync } from 'node:child_process'
import { serve } from 'orizu-gepa/runner'

serve(({ prompt }) => {
  const { stdout, stderr, status, error } = spawnSync(process.execPath, ['--input-type=module'], {
    input: prompt.body,
    // An empty environment keeps your keys from it.
    env: {},
    timeout: 10_000,
    killSignal: 'SIGKILL',
    encoding: 'utf8',
  })
  // A broken program is a result for the reflector to learn from, and not worth a second try.
  return { model_response: status === 0 ? stdout : `The program failed: ${error?.message ?? stderr}` }
})
