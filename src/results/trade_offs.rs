//! The candidates that buy a shorter text or a cheaper call with some of the score.

use super::statistics::Clusters;
use crate::search::metrics::{CHARS, COST};
use crate::search::{Direction, Validated};
use serde::Serialize;
use std::sync::Arc;
use ts_rs::TS;

/// A text is much shorter if it has at most this share of the winner's characters.
const MUCH_SHORTER: f64 = 0.7;

#[derive(Clone, Debug, Serialize, TS)]
#[ts(rename_all = "camelCase")]
pub struct TradeOff {
    pub id: String,
    pub score: f64,
    pub chars: u64,
    /// Of the runner, for one row.
    pub cost: Option<f64>,
    pub text: String,
}

impl From<&Validated> for TradeOff {
    fn from(member: &Validated) -> Self {
        Self {
            id: member.candidate.name.clone(),
            score: member.score,
            chars: member.metrics.get(CHARS).map_or(0, |chars| *chars as u64),
            cost: member.metrics.get(COST).copied(),
            text: member.candidate.text(),
        }
    }
}

/// Those of `members` that no other matches in score, length and cost at once. Shortest first.
pub fn trade_offs(members: &[Arc<Validated>], direction: Direction) -> Vec<TradeOff> {
    let scored = members.iter().filter(|member| member.score.is_finite());
    let mut all: Vec<TradeOff> = scored.map(|member| (&**member).into()).collect();
    all.sort_by(|a, b| {
        a.chars
            .cmp(&b.chars)
            .then(direction.gain(a.score, b.score).total_cmp(&0.0))
    });
    let mut kept: Vec<TradeOff> = Vec::new();
    for next in all {
        let is_matched = kept.iter().any(|shorter| {
            let is_no_dearer = shorter
                .cost
                .zip(next.cost)
                .is_none_or(|(its, ours)| its <= ours * (1.0 + 1e-9));
            is_no_dearer && direction.gain(next.score, shorter.score) >= 0.0
        });
        if !is_matched {
            kept.push(next);
        }
    }
    kept
}

/// The shortest child that is much shorter than the winner, and within a standard error of it.
pub fn shorter_alternative(
    members: &[Arc<Validated>],
    best: &Validated,
    direction: Direction,
) -> Option<TradeOff> {
    let chars = |member: &Validated| member.candidate.chars();
    let is_as_good = |member: &Validated| {
        let pairs = member
            .scores
            .iter()
            .zip(&best.scores)
            .map(|(its, bests)| direction.gain(*its, *bests));
        let gaps = Clusters::new(pairs.filter(|gap| gap.is_finite()).enumerate());
        gaps.count() > 0 && gaps.mean() <= gaps.standard_error().unwrap_or(0.0) + 1e-9
    };
    let children = members.iter().filter(|member| !member.candidate.is_seed());
    children
        .filter(|member| {
            chars(member) as f64 <= MUCH_SHORTER * chars(best) as f64 && is_as_good(member)
        })
        .min_by_key(|member| chars(member))
        .map(|member| (&**member).into())
}
