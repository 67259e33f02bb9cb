// The scorer: gives an output a score from 0 to 1, and feedback. The feedback is all that the reflector has to learn
// from, so say what was wrong and what would have been right.
import { serve } from 'orizu-gepa/runner'

serve(({ row: { source_row: row, candidate_output: output } }) => {
  const right = output === row.category
  return {
    score: right ? 1 : 0,
    feedback: `${right ? 'Right' : 'Wrong'}: routed to "${output}", belongs in "${row.category}". Message: ${row.text}`,
  }
})
