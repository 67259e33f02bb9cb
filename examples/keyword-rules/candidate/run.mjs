// The candidate runner: applies the prompt to one row. In a real project, this is where you call your model.
// Here the prompt is a list of rules such as "billing: invoice, refund", and the best-matching rule wins.
import { serve } from 'orizu-gepa/runner'

serve(({ prompt, row }) => {
  const words = new Set(row.text.toLowerCase().match(/[\p{L}\d]+/gu))
  let best = { category: 'unknown', matches: 0 }
  for (const [, category, keywords] of prompt.body.matchAll(/^([^:\n]+):(.*)$/gm)) {
    const matches = keywords.split(',').filter(keyword => words.has(keyword.trim())).length
    if (matches > best.matches) best = { category, matches }
  }
  return { model_response: best.category }
})
