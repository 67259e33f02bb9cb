//! What the user reads after `--dry-run`.

use super::console::{Console, Style};

use crate::report::cost_words::{dollars, left_out_of_total, listed_prices};
use crate::session::{DryRunResult, Forecast, Part};
use crate::text::{clock, count, excerpt};

fn range([low, high]: [f64; 2], show: impl Fn(f64) -> String) -> String {
    let (low, high) = (show(low), show(high));
    if low == high {
        low
    } else {
        format!("{low} to {high}")
    }
}

fn likely_within(likely: f64, [low, high]: [f64; 2], show: impl Fn(f64) -> String) -> String {
    if show(low) == show(high) {
        format!("about {}", show(likely))
    } else {
        format!("about {} ({})", show(likely), range([low, high], &show))
    }
}

fn part_line(name: &str, part: &Part) -> String {
    let whole = |number: f64| format!("{number:.0}");
    let mut figures = vec![format!("{} calls", range(part.calls, whole))];
    figures.extend(
        part.input_tokens
            .map(|tokens| format!("{} tokens in", range(tokens, whole))),
    );
    figures.extend(
        part.output_tokens
            .map(|tokens| format!("{} out", range(tokens, whole))),
    );
    figures.push(
        part.cost_usd
            .map_or("no price".into(), |cost| range(cost, dollars)),
    );
    format!("  {name}: {}", figures.join(", "))
}

fn show_forecast(console: &Console, forecast: &Forecast, test_name: &str) {
    console.say(
        Style::Bold,
        "\nAn estimate, from a few rows and the lengths of the rest:",
    );
    let parts = [
        ("rows", forecast.rows),
        ("reflections", forecast.reflections),
        (test_name, Some(forecast.test)),
    ];
    for (name, part) in parts {
        match part {
            Some(part) if part.calls[1] > 0.0 => console.say(None, &part_line(name, &part)),
            Some(_) => {}
            None => console.say(
                None,
                &format!("  {name}: no limit on calls or dollars bounds these"),
            ),
        }
    }
    match forecast.cost_usd.zip(forecast.likely_cost_usd) {
        Some((cost, likely)) => console.say(
            None,
            &format!(
                "  total: {}{}",
                likely_within(likely, cost, dollars),
                left_out_of_total(&forecast.unpriced)
            ),
        ),
        None if forecast.unpriced.is_empty() => {}
        None => console.say(
            None,
            &format!(
                "  total: unknown. Give --price for {}.",
                forecast.unpriced.join(" and ")
            ),
        ),
    }
    if let Some(date) = &forecast.prices_date {
        console.say(None, &format!("  {}", listed_prices(date)));
    }
    if let Some((seconds, likely)) = forecast.seconds.zip(forecast.likely_seconds) {
        console.say(
            None,
            &format!(
                "  time: {}",
                likely_within(likely, seconds, |seconds| clock(1000.0 * seconds))
            ),
        );
    }
}

pub fn show(console: &Console, result: &DryRunResult, is_eval: bool) {
    let (rows, slots) = (&result.rows, result.num_threads);
    let sizes = if is_eval {
        rows["test"].to_string()
    } else {
        format!(
            "{} train, {} validation, {} test",
            rows["train"], rows["validation"], rows["test"]
        )
    };
    console.say(
        None,
        &format!("Rows: {sizes}. It starts with {slots} at once."),
    );
    if !is_eval {
        let budget = result
            .max_metric_calls
            .map_or("no limit on metric calls".into(), |calls| {
                count(calls, "metric call")
            });
        let buys = result
            .likely_iterations
            .map(|iterations| format!(", for about {}", count(iterations, "iteration")));
        console.say(
            None,
            &format!("Budget: {budget}{}.", buys.unwrap_or_default()),
        );
    }
    for (role, call) in [("runner", &result.runner), ("scorer", &result.scorer)] {
        let Some(mut gave) = call.as_object().cloned() else {
            continue;
        };
        let got = gave.shift_remove("input").unwrap_or_default();
        gave.retain(|_, value| !value.is_null());
        for (verb, value) in [("got", got), ("gave", gave.into())] {
            console.say(
                Style::Bold,
                &format!("\nOn row {}, the {role} {verb}:", result.row_id),
            );
            console.say(None, &excerpt(&format!("{value:#}"), 4000));
        }
    }
    if let Some(forecast) = &result.estimate {
        show_forecast(
            console,
            forecast,
            if is_eval { "rows" } else { "test split" },
        );
    }
    console.say(
        None,
        "\nThis was a dry run: at most three rows were paid for on each model, and no run was created.",
    );
}
