//! What a run is likely to take, from the one row that a dry run pays for. One row says little, so
//! every figure is a range.

use crate::plan::{Plan, ReflectionPlan};
use crate::search::{Limits, Measurement, Rules, SearchKind, Usage};
use serde::Serialize;
use ts_rs::TS;

/// Other rows may take this many times less, or more, than the one that was tried.
const ROW_SPREAD: [f64; 2] = [0.7, 1.5];
/// Prompts swell as they are improved, and every row pays for that.
const GROWTH_TOKENS: f64 = 1000.0;
const CHARS_PER_TOKEN: f64 = 4.0;
const TEMPLATE_TOKENS: f64 = 400.0;
/// A reasoning model can think for this many tokens before it replies.
const THINKING_TOKENS: f64 = 4000.0;
const REFLECTION_SECONDS: [f64; 2] = [5.0, 90.0];
const REFLECTIONS_AT_ONCE: [f64; 2] = [4.0, 1.5];

type Range = [f64; 2];

#[derive(Clone, Copy, Serialize, TS)]
#[ts(rename_all = "camelCase")]
#[ts(rename = "EstimatedPart")]
pub struct Part {
    pub calls: Range,
    pub input_tokens: Option<Range>,
    pub output_tokens: Option<Range>,
    pub cost_usd: Option<Range>,
    pub seconds: Range,
}

#[derive(Serialize, TS)]
#[ts(rename_all = "camelCase")]
#[ts(rename = "Estimate")]
pub struct Forecast {
    /// The search's rows and its reflections are null if only a limit on time, score or patience
    /// bounds them.
    pub rows: Option<Part>,
    pub reflections: Option<Part>,
    /// A run's test split, or all of an eval.
    pub test: Part,
    pub cost_usd: Option<Range>,
    pub seconds: Option<Range>,
    /// The roles whose cost is not in the total.
    #[ts(type = "UsageByRole['unpriced']")]
    pub unpriced: Vec<&'static str>,
    /// The date of the price list, if a price came from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub prices_date: Option<String>,
}

/// What the dry run found.
pub struct Sample<'a> {
    pub measurement: &'a Measurement,
    pub seconds: f64,
    pub prompt_chars: usize,
    /// Of the row, its output and its feedback.
    pub example_chars: usize,
    /// The fewest and the most rows at once.
    pub slots: [usize; 2],
    pub test_calls: usize,
}

fn each(range: impl Fn(usize) -> f64) -> Range {
    [range(0), range(1)]
}

fn rows_part(plan: &Plan, sample: &Sample, calls: Range, growth: f64) -> Part {
    let usage = sample.measurement.usage();
    let scaled =
        |one: f64, more: f64| each(|end| calls[end] * (one * ROW_SPREAD[end] + more * end as f64));
    let price = plan.rows.rules.task_price;
    let growth_usd = price.map_or(0.0, |price| growth * price.rates.input / 1e6);
    Part {
        calls,
        input_tokens: usage
            .token_in
            .map(|tokens| scaled(tokens as f64, growth).map(f64::round)),
        output_tokens: usage
            .token_out
            .map(|tokens| scaled(tokens as f64, 0.0).map(f64::round)),
        cost_usd: usage.cost_usd.map(|cost| scaled(cost, growth_usd)),
        seconds: each(|end| {
            (calls[end] / sample.slots[1 - end] as f64).ceil() * sample.seconds * ROW_SPREAD[end]
        }),
    }
}

fn reflections_part(plan: &ReflectionPlan, sample: &Sample, rules: &Rules, calls: Range) -> Part {
    let prompt = sample.prompt_chars as f64 / CHARS_PER_TOKEN;
    let examples = (rules.trial_rows() * sample.example_chars) as f64 / CHARS_PER_TOKEN;
    let cap = plan
        .reflector
        .model()
        .and_then(|model| model.max_tokens())
        .map_or(f64::MAX, |cap| cap as f64);
    // The prompt may come with two other candidates.
    let input = [
        TEMPLATE_TOKENS + prompt + examples,
        2.0 * TEMPLATE_TOKENS + 3.0 * (prompt + GROWTH_TOKENS) + 2.0 * examples,
    ];
    let output = [
        prompt.min(cap),
        (prompt + GROWTH_TOKENS + THINKING_TOKENS).min(cap),
    ];
    let (input, output) = (
        each(|end| (calls[end] * input[end]).round()),
        each(|end| (calls[end] * output[end]).round()),
    );
    let price = plan.price;
    Part {
        calls,
        input_tokens: Some(input),
        output_tokens: Some(output),
        cost_usd: price.map(|price| {
            each(|end| (input[end] * price.rates.input + output[end] * price.rates.output) / 1e6)
        }),
        seconds: each(|end| {
            (calls[end] / REFLECTIONS_AT_ONCE[end]).ceil() * REFLECTION_SECONDS[end]
        }),
    }
}

/// The fewest and the most rows, and reflections, that the limits lead to.
fn search_calls(
    plan: &Plan,
    reflection: &ReflectionPlan,
    sample: &Sample,
    rules: &Rules,
    limits: &Limits,
) -> Option<(Range, Range)> {
    let (validation, trial) = (rules.validation_rows as f64, rules.trial_rows() as f64);
    let rows_each = match rules.search {
        SearchKind::Gepa => [2.0 * trial + 0.2 * validation, 2.0 * trial + validation],
        SearchKind::Racing => [
            trial + validation.min(8.0),
            3.0 * trial + (validation / 2.0).max(26.0),
        ],
    };
    let fixed = if rules.search == SearchKind::Racing {
        2.0 * validation
    } else {
        validation
    };
    let one_row = rows_part(plan, sample, [1.0; 2], 0.0)
        .cost_usd
        .unwrap_or_default();
    let one_reflection = reflections_part(reflection, sample, rules, [1.0; 2])
        .cost_usd
        .unwrap_or_default();
    let counts = [limits.iterations, limits.proposals]
        .into_iter()
        .flatten()
        .min();
    let reflections = each(|end| {
        let (dear, rows) = (1 - end, rows_each[1 - end]);
        let by_calls = limits
            .metric_calls
            .map(|limit| (limit as f64 - fixed) / rows);
        let by_cost = limits.cost_usd.map(|limit| {
            (limit - (fixed + sample.test_calls as f64) * one_row[dear])
                / (rows * one_row[dear] + one_reflection[dear])
        });
        let bounds = [counts.map(|count| count as f64), by_calls, by_cost]
            .into_iter()
            .flatten();
        bounds.fold(f64::INFINITY, f64::min).max(1.0).round()
    });
    let mut rows = each(|end| (fixed + reflections[end] * rows_each[end]).round());
    if let Some(limit) = limits.metric_calls.map(|limit| limit as f64) {
        let is_only_limit = counts.is_none() && limits.cost_usd.is_none();
        rows = [
            if is_only_limit {
                limit - validation.min(limit)
            } else {
                rows[0].min(limit)
            },
            rows[1].min(limit + validation),
        ];
    }
    reflections[1].is_finite().then_some((rows, reflections))
}

impl Forecast {
    pub fn new(plan: &Plan, sample: &Sample, rules: &Rules, limits: &Limits) -> Self {
        let reflection = plan.optimize().map(|run| &run.reflection);
        let growth = if reflection.is_some() {
            GROWTH_TOKENS
        } else {
            0.0
        };
        let most_usd = limits.cost_usd.unwrap_or(f64::MAX);
        // The most calls and the dearest ones cannot both happen under a cost limit.
        let within_limit = |part: Part| Part {
            cost_usd: part.cost_usd.map(|cost| cost.map(|end| end.min(most_usd))),
            ..part
        };
        let nothing = Some(rows_part(plan, sample, [0.0; 2], 0.0));
        let (rows, reflections) = match reflection {
            Some(reflection) => search_calls(plan, reflection, sample, rules, limits)
                .map(|(rows, reflections)| {
                    (
                        within_limit(rows_part(plan, sample, rows, growth)),
                        within_limit(reflections_part(reflection, sample, rules, reflections)),
                    )
                })
                .unzip(),
            None => (nothing, nothing),
        };
        let test = rows_part(plan, sample, [sample.test_calls as f64; 2], growth / 2.0);
        let parts = rows
            .zip(reflections)
            .map(|(rows, reflections)| [rows, reflections, test]);
        let mut costs: Vec<_> = parts
            .iter()
            .flatten()
            .filter_map(|part| part.cost_usd)
            .collect();
        costs.retain(|cost| cost[1] > 0.0);
        let most_seconds = limits
            .duration_ms
            .map_or(f64::MAX, |limit| limit as f64 / 1000.0);

        let lacks_cost = |usage: Usage| usage.cost_usd.is_none();
        let Measurement {
            task_usage,
            scorer_usage,
            ..
        } = *sample.measurement;
        let roles = [
            ("task", lacks_cost(task_usage)),
            (
                "baseline",
                plan.baseline()
                    .is_some_and(|baseline| baseline.price.is_none())
                    && plan.rows.rules.task_price.is_some(),
            ),
            (
                "scorer",
                lacks_cost(scorer_usage) && scorer_usage.token_in.is_some(),
            ),
            (
                "reflection",
                reflection.is_some_and(|reflection| reflection.price.is_none()),
            ),
        ];
        Self {
            rows,
            reflections,
            test,
            cost_usd: (!costs.is_empty()).then(|| {
                each(|end| {
                    costs
                        .iter()
                        .map(|cost| cost[end])
                        .sum::<f64>()
                        .min(most_usd)
                })
            }),
            // Rows and reflections overlap, at best completely.
            seconds: parts.map(|[rows, reflections, test]| {
                let search = [
                    rows.seconds[0].max(reflections.seconds[0]),
                    rows.seconds[1] + reflections.seconds[1],
                ];
                each(|end| search[end].min(most_seconds) + test.seconds[end])
            }),
            prices_date: plan.prices_date.clone(),
            unpriced: roles
                .into_iter()
                .filter(|(_, lacks)| *lacks)
                .map(|(role, _)| role)
                .collect(),
        }
    }
}
