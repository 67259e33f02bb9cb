//! What a run is likely to take, from the few rows that a dry run pays for.

use crate::plan::{Plan, ReflectionPlan};
use crate::search::{Limits, Rules, SearchKind, Usage};
use crate::text::CHARS_PER_TOKEN;
use serde::Serialize;
use ts_rs::TS;

const TEMPLATE_TOKENS: f64 = 400.0;
const REFLECTOR_TOKENS_PER_SECOND: f64 = 60.0;

/// What a dry run cannot measure.
struct Assumptions {
    /// A row's size and time, as a share of those that were measured.
    row_scale: f64,
    /// Prompts swell as they are improved, and every row pays for that.
    growth_tokens: f64,
    /// How much of a first set of worked examples a row is sent, on average.
    example_share: f64,
    thinking_tokens: f64,
    /// How much of its validation a child gets, on average, from 0 to 1.
    validation_share: f64,
    reflections_at_once: f64,
}

/// The likely case, a light one and a heavy one. Each figure is worked out in all three.
#[rustfmt::skip]
const CASES: [Assumptions; 3] = [
    Assumptions { row_scale: 1.0, growth_tokens: 300.0, example_share: 0.5, thinking_tokens: 1000.0, validation_share: 0.4, reflections_at_once: 3.0 },
    Assumptions { row_scale: 0.7, growth_tokens: 0.0, example_share: 0.0, thinking_tokens: 0.0, validation_share: 0.0, reflections_at_once: 6.0 },
    Assumptions { row_scale: 1.5, growth_tokens: 1000.0, example_share: 1.5, thinking_tokens: 4000.0, validation_share: 1.0, reflections_at_once: 2.0 },
];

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
    /// The figures to plan on. A search that stops improving ends sooner.
    pub likely_cost_usd: Option<f64>,
    pub likely_seconds: Option<f64>,
    /// The roles whose cost is not in the total.
    #[ts(type = "UsageByRole['unpriced']")]
    pub unpriced: Vec<&'static str>,
    /// The date of the price list, if a price came from there.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub prices_date: Option<String>,
}

/// What the dry run found, for a row of the mean length.
pub struct Sample {
    pub task: Usage,
    pub scorer: Usage,
    pub seconds: f64,
    pub prompt_chars: usize,
    /// Of a row, its output and its feedback.
    pub example_chars: usize,
    /// Of a first set of worked examples, if the run would write any.
    pub worked_example_chars: usize,
    pub slots: usize,
    pub test_calls: usize,
}

/// Some calls, under one set of assumptions.
#[derive(Clone, Copy)]
struct Calls {
    count: f64,
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cost_usd: Option<f64>,
    seconds: f64,
}

impl Calls {
    fn times(self, count: f64, at_once: f64) -> Self {
        let all = |one: Option<f64>| one.map(|one| one * count);
        Self {
            count,
            input_tokens: all(self.input_tokens).map(f64::round),
            output_tokens: all(self.output_tokens).map(f64::round),
            cost_usd: all(self.cost_usd),
            seconds: (count / at_once).ceil() * self.seconds,
        }
    }
}

fn range(figures: [Option<f64>; 3]) -> Option<Range> {
    let figures = || figures.into_iter().flatten();
    Some([figures().reduce(f64::min)?, figures().reduce(f64::max)?])
}

impl Part {
    fn of(cases: [Calls; 3]) -> Self {
        Self {
            calls: range(cases.map(|calls| Some(calls.count))).unwrap_or_default(),
            input_tokens: range(cases.map(|calls| calls.input_tokens)),
            output_tokens: range(cases.map(|calls| calls.output_tokens)),
            cost_usd: range(cases.map(|calls| calls.cost_usd)),
            seconds: range(cases.map(|calls| Some(calls.seconds))).unwrap_or_default(),
        }
    }
}

fn one_row(plan: &Plan, sample: &Sample, case: &Assumptions) -> Calls {
    let usage = sample.task + sample.scorer;
    let growth = if plan.optimize().is_some() {
        case.growth_tokens
            + case.example_share * sample.worked_example_chars as f64 / CHARS_PER_TOKEN
    } else {
        0.0
    };
    let growth_usd = plan
        .rows
        .rules
        .task_price
        .map_or(0.0, |price| growth * price.rates.input / 1e6);
    Calls {
        count: 1.0,
        input_tokens: usage
            .token_in
            .map(|tokens| tokens as f64 * case.row_scale + growth),
        output_tokens: usage.token_out.map(|tokens| tokens as f64 * case.row_scale),
        cost_usd: usage
            .cost_usd
            .map(|cost| cost * case.row_scale + growth_usd),
        seconds: sample.seconds * case.row_scale,
    }
}

fn one_reflection(
    plan: &ReflectionPlan,
    sample: &Sample,
    rules: &Rules,
    case: &Assumptions,
) -> Calls {
    let prompt = sample.prompt_chars as f64 / CHARS_PER_TOKEN + case.growth_tokens;
    let examples = (rules.trial_rows() * sample.example_chars) as f64 / CHARS_PER_TOKEN;
    let cap = plan.reflector.model().and_then(|model| model.max_tokens());
    // Up to two other candidates come with the prompt.
    let input =
        TEMPLATE_TOKENS + (1.0 + 2.0 * case.validation_share) * prompt + case.row_scale * examples;
    let output = (prompt + case.thinking_tokens).min(cap.map_or(f64::MAX, |cap| cap as f64));
    Calls {
        count: 1.0,
        input_tokens: Some(input),
        output_tokens: Some(output),
        cost_usd: plan
            .price
            .map(|price| (input * price.rates.input + output * price.rates.output) / 1e6),
        seconds: 1.0 + output / REFLECTOR_TOKENS_PER_SECOND,
    }
}

/// The search's rows and reflections, if a limit on calls or dollars bounds them.
fn search(
    plan: &Plan,
    sample: &Sample,
    rules: &Rules,
    limits: &Limits,
    case: &Assumptions,
) -> Option<[Calls; 2]> {
    let row = one_row(plan, sample, case);
    let Some(run) = plan.optimize() else {
        return Some([row.times(0.0, 1.0); 2]);
    };
    let reflection = one_reflection(&run.reflection, sample, rules, case);
    let (validation, trial) = (rules.validation_rows as f64, rules.trial_rows() as f64);
    let (fixed, [fewest, most]) = match rules.search {
        SearchKind::Gepa => (
            validation,
            [2.0 * trial + 0.2 * validation, 2.0 * trial + validation],
        ),
        SearchKind::Racing => (
            2.0 * validation,
            [
                trial + validation.min(8.0),
                3.0 * trial + (validation / 2.0).max(26.0),
            ],
        ),
    };
    let rows_each = fewest + case.validation_share * (most - fewest);
    let [row_usd, reflection_usd] = [row, reflection].map(|call| call.cost_usd.unwrap_or(0.0));
    let by_calls = limits
        .metric_calls
        .map(|limit| (limit as f64 - fixed) / rows_each);
    let by_cost = limits.cost_usd.map(|limit| {
        (limit - (fixed + sample.test_calls as f64) * row_usd)
            / (rows_each * row_usd + reflection_usd)
    });
    let counts = [limits.iterations, limits.proposals].map(|count| count.map(|count| count as f64));
    let bounds = counts.into_iter().chain([by_calls, by_cost]).flatten();
    let reflections =
        Some(bounds.fold(f64::INFINITY, f64::min).max(1.0)).filter(|count| count.is_finite())?;
    let rows = (fixed + reflections * rows_each).min(
        limits
            .metric_calls
            .map_or(f64::MAX, |limit| limit as f64 + validation),
    );
    Some([
        row.times(rows.round(), sample.slots as f64),
        reflection.times(reflections.floor(), case.reflections_at_once),
    ])
}

impl Forecast {
    pub fn new(plan: &Plan, sample: &Sample, rules: &Rules, limits: &Limits) -> Self {
        let reflection = plan.optimize().map(|run| &run.reflection);
        let tests = CASES.each_ref().map(|case| {
            one_row(plan, sample, case).times(sample.test_calls as f64, sample.slots as f64)
        });
        let searches = match CASES
            .each_ref()
            .map(|case| search(plan, sample, rules, limits, case))
        {
            [Some(likely), Some(light), Some(heavy)] => Some([likely, light, heavy]),
            _ => None,
        };
        let costs = [0, 1, 2].map(|case| {
            let [rows, reflections] = searches?[case];
            let known = [rows, reflections, tests[case]]
                .into_iter()
                .filter_map(|calls| calls.cost_usd)
                .filter(|cost| *cost > 0.0);
            Some(
                known
                    .reduce(|a, b| a + b)?
                    .min(limits.cost_usd.unwrap_or(f64::MAX)),
            )
        });
        // Rows and reflections overlap.
        let times = [0, 1, 2].map(|case| {
            let [rows, reflections] = searches?[case];
            let most = limits
                .duration_ms
                .map_or(f64::MAX, |limit| limit as f64 / 1000.0);
            Some(rows.seconds.max(reflections.seconds).min(most) + tests[case].seconds)
        });
        let lacks_cost = |usage: Usage| usage.cost_usd.is_none();
        let (task_usage, scorer_usage) = (sample.task, sample.scorer);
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
            rows: searches.map(|cases| Part::of(cases.map(|[rows, _]| rows))),
            reflections: searches.map(|cases| Part::of(cases.map(|[_, reflections]| reflections))),
            test: Part::of(tests),
            cost_usd: range(costs),
            seconds: range(times),
            likely_cost_usd: costs[0],
            likely_seconds: times[0],
            prices_date: plan.prices_date.clone(),
            unpriced: roles
                .into_iter()
                .filter(|(_, lacks)| *lacks)
                .map(|(role, _)| role)
                .collect(),
        }
    }
}
