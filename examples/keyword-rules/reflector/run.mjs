// This stands in for a language model, so that the example runs with no key. It is a few lines of word matching,
// and knows nothing of the data in advance: it edits the rules from the scorer's feedback alone.
// For real work, leave out --reflector-dir and name a --reflection-model.
import { serve } from 'orizu-gepa/runner'

const RULE = /^([^:\n]+):(.*)$/
const FEEDBACK = /^Wrong: routed to "(.*?)", belongs in "(.*?)"\. Message: (.*)$/s
const FUNCTION_WORDS = new Set(
  `about after again all also and any are back because been before but can could did does don for from get got had has
  have how into its just like more much need not now off one only our out please should since some still than that the
  their them then there they this too use very want was were what when where which who why will with would you your`.split(
    /\s+/,
  ),
)

/** @param {string} text */
const keywordsOf = text => (text.toLowerCase().match(/[\p{L}\d]{3,}/gu) ?? []).filter(word => !FUNCTION_WORDS.has(word))

/** Adds the rules among `lines` to `rules`. @param {string[]} lines @param {Map<string, Set<string>>} rules */
function readRules(lines, rules = new Map()) {
  for (const [, category, keywords] of lines.map(line => RULE.exec(line) ?? [])) {
    if (category) rules.set(category, new Set([...(rules.get(category) ?? []), ...keywordsOf(keywords)]))
  }
  return rules
}

serve(({ prompt, row: { candidate, examples } }) => {
  /** @type {string[]} */
  const lines = candidate.split('\n')
  const rules = readRules(lines)
  // The reflection prompt may show other strong candidates to take ideas from.
  for (const [, other] of prompt.body.matchAll(/<other>(.*?)<\/other>/gs)) readRules(other.split('\n'), rules)

  for (const { feedback } of examples) {
    const [, routed, category, message] = FEEDBACK.exec(feedback) ?? []
    if (!message) continue
    const keywords = rules.get(category) ?? new Set()
    // A word that led to the wrong category is too common to be a keyword of either.
    for (const word of keywordsOf(message)) if (!rules.get(routed)?.delete(word)) keywords.add(word)
    rules.set(category, keywords)
  }
  const written = [...rules].map(([category, keywords]) => `${category}: ${[...keywords].join(', ')}`)
  return { model_response: [...lines.filter(line => !RULE.test(line)), ...written].join('\n') }
})
