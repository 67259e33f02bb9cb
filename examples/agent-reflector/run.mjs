// A coding agent's command line as the reflector. It gets the prompt on stdin, and what it prints is the reply.
import { execFileSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { serve } from 'orizu-gepa/runner'

serve(({ prompt }) => {
  if (!process.env.AGENT_COMMAND)
    return { error: 'Set AGENT_COMMAND to a JSON list, and give --runner-env AGENT_COMMAND.' }
  const [command, ...args] = JSON.parse(process.env.AGENT_COMMAND)
  // An empty folder, so that the agent does not come across the scorer or the test rows.
  const cwd = mkdtempSync(join(tmpdir(), 'reflector-'))
  try {
    return { model_response: execFileSync(command, args, { cwd, input: prompt.body, encoding: 'utf8' }) }
  } finally {
    rmSync(cwd, { recursive: true, force: true })
  }
})
