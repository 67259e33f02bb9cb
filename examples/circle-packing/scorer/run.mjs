// The checker has its own process, so that a candidate cannot change it.
import { serve } from 'orizu-gepa/runner'
import { check } from './check.mjs'

serve(({ row }) => {
  try {
    return check(JSON.parse(row.candidate_output))
  } catch {
    return { score: 0, feedback: 'The program must print its circles as JSON, and nothing else.' }
  }
})
