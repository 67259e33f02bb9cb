//! What the validation rows say of a model. These alone decide which models are searched, and which may be recommended.

use crate::record::{Part, Purpose, RunRecord};
use crate::results::run::estimated_gain;
use crate::results::statistics::{Clusters, Z_95};
use crate::search::metrics::COST;
use crate::search::{CandidateId, Policy, Split};

/// A model is likely to pass if it is this many standard errors above what its test will need.
const LIKELY: f64 = 0.5;
/// It is ruled out if it is this many below the margin.
const RULED_OUT: f64 = 2.0;

/// The mean of one of the runner's own metrics, with the part's best prompt. Today's answers may be a part of their own.
pub(super) fn metric(part: &Part, parts: &[Part], name: &str) -> Option<f64> {
    match parts
        .iter()
        .find(|other| other.purpose == Purpose::Answers && other.model == part.model)
    {
        Some(answers) => answers.test()?.metrics().get(name).copied(),
        None => part.best()?.metrics.get(name).copied(),
    }
}

/// `None` if every answer came from a cache that has no token counts.
pub fn cost_of_a_row(part: &Part, parts: &[Part]) -> Option<f64> {
    metric(part, parts, COST)
}

/// Its best prompt's gain over today's model, and the standard error of that.
fn gain(whole: &RunRecord, today: &Part, part: &Part) -> Option<(f64, f64)> {
    let (old, new, direction) = (today.best()?, part.best()?, whole.task.direction());
    let rows = whole
        .data
        .groups(Split::Validation)
        .into_iter()
        .zip(old.scores.iter().zip(&new.scores));
    let gains = rows.map(|(group, (old, new))| (group, direction.gain(*old, *new)));
    let error = Clusters::new(gains.filter(|(_, gain)| gain.is_finite())).standard_error()?;
    let scale = new
        .evaluation
        .metric
        .as_ref()
        .map_or(1.0, |metric| metric.scale);
    Some((direction.gain(old.score, new.score), scale * error))
}

/// Why it could not be recommended, whatever its test says.
pub fn objection(
    whole: &RunRecord,
    today: Option<&Part>,
    part: &Part,
    parts: &[Part],
) -> Option<String> {
    let (best, required) = (part.best()?, &whole.state.rules().requirements);
    if let Some(missed) = required
        .iter()
        .find(|required| !required.is_met(&best.metrics))
    {
        return Some(format!("it misses {missed}"));
    }
    let today = today?;
    let (Some(todays), Some(own)) = (cost_of_a_row(today, parts), cost_of_a_row(part, parts))
    else {
        return Some("the cached answers do not say what they cost".into());
    };
    if own > 0.0 && own >= todays * (1.0 - 1e-9) {
        return Some("it costs no less than today's model".into());
    }
    let (gain, error) = gain(whole, today, part)?;
    (gain + RULED_OUT * error < -whole.gates.margin()?)
        .then(|| "it is clearly worse on the validation rows".into())
}

pub fn is_likely_to_pass(whole: &RunRecord, today: &Part, part: &Part, parts: &[Part]) -> bool {
    let lead = || {
        let (record, best) = (part.record(whole), part.best()?);
        let (gain, error) = gain(whole, today, part)?;
        // The best of many prompts is partly lucky.
        let searched = record.task.direction().gain(
            record.state.frontier().get(CandidateId::SEED)?.score,
            best.score,
        );
        let real = estimated_gain(
            &record,
            best.candidate.id,
            &Policy::estimates(record.state.view()),
        );
        let luck = searched - real.unwrap_or(searched);
        let test_error =
            error * (whole.data.validation.len() as f64 / whole.data.test.len() as f64).sqrt();
        // The test will take it that today's model would have been right where its call failed.
        let todays = &today.best()?.evaluation.rows;
        let failed = todays.iter().filter(|row| row.measurement.failed());
        let luck = luck + failed.count() as f64 / todays.len() as f64;
        Some(gain - luck + whole.gates.margin()? - Z_95 * test_error - LIKELY * error)
    };
    objection(whole, Some(today), part, parts).is_none() && lead().is_some_and(|lead| lead >= 0.0)
}
