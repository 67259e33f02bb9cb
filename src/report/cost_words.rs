//! Calls, tokens and dollars in words.

use crate::flag::PRICE;
use crate::results::{RoleUsage, UsageByRole};
use crate::text::count;

pub fn dollars(cost: f64) -> String {
    if cost > 0.0 && cost < 0.0001 {
        format!("${cost:.6}")
    } else if cost < 1.0 {
        format!("${cost:.4}")
    } else {
        format!("${cost:.2}")
    }
}

fn usage_line(role: &str, usage: &RoleUsage) -> String {
    let mut parts = vec![count(usage.calls, "call")];
    if usage.cache_hits > 0 {
        parts.push(format!("{} from the cache", usage.cache_hits));
    }
    let cached = usage
        .cached_input_tokens
        .map_or(String::new(), |tokens| format!(" ({tokens} cached)"));
    parts.extend(
        usage
            .input_tokens
            .map(|tokens| format!("{tokens} tokens in{cached}")),
    );
    parts.extend(
        usage
            .output_tokens
            .map(|tokens| format!("{tokens} tokens out")),
    );
    parts.extend(usage.cost_usd.map(dollars));
    match usage.cache_saving_usd {
        Some(saving) if saving >= 0.0 => {
            parts.push(format!("after prompt caching saved {}", dollars(saving)))
        }
        Some(saving) => parts.push(format!(
            "of which prompt caching added {}",
            dollars(-saving)
        )),
        None if !cached.is_empty() && usage.cost_usd.is_some() => {
            parts.push(format!("with no {PRICE} for cached tokens"))
        }
        None => {}
    }
    if usage.estimated_calls > 0 {
        parts.push(format!(
            "with an estimate for {} of unknown cost",
            count(usage.estimated_calls, "call")
        ));
    }
    format!("{role}: {}", parts.join(", "))
}

/// What has to follow a total that lacks these roles.
pub fn left_out_of_total(unpriced: &[impl AsRef<str>]) -> String {
    let roles: Vec<_> = unpriced.iter().map(AsRef::as_ref).collect();
    if roles.is_empty() {
        String::new()
    } else {
        format!(
            ", not counting {} calls, which have no price",
            roles.join(" and ")
        )
    }
}

/// Calls, tokens and cost, for each role that had any.
pub fn usage_lines(usage: &UsageByRole) -> Vec<String> {
    let roles = [
        ("task", &usage.task),
        ("scorer", &usage.scorer),
        ("reflection", &usage.reflection),
    ];
    let busy = roles
        .iter()
        .filter(|(_, usage)| usage.calls + usage.cache_hits > 0);
    let mut lines: Vec<_> = busy.map(|(role, usage)| usage_line(role, usage)).collect();
    lines.extend(usage.cost_usd.map(|cost| {
        format!(
            "total: {}{}",
            dollars(cost),
            left_out_of_total(&usage.unpriced)
        )
    }));
    lines.extend(usage.prices_date.as_deref().map(listed_prices));
    lines
}

pub fn listed_prices(date: &str) -> String {
    format!("prices: from the genai-prices list of {date}, unless one was given")
}
