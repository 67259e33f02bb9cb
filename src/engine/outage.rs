//! An outage is not a score. A failed row is held back until something shows that the runners still work: a later
//! row that succeeds or, if none is coming, a probe that runs the seed again on a row that it has answered before.

use super::Halt;
use crate::error::Code;
use crate::search::{ErrorSource, RowOutcome, RowRequest, SEED_ID, Span, Split, StopReason};
use std::collections::HashSet;

const FAILURES_IN_A_ROW: usize = 10;
/// From this many failures of one child, the child is blamed and not the rows.
const BAD_CHILD_FAILURES: usize = 3;

type Rows = Vec<(RowRequest, RowOutcome)>;

pub enum Finding {
    /// These outcomes stand.
    Scores(Rows),
    /// There was an outage and it has passed, so these run again.
    Recovered(Rows),
    Outage(Halt),
}

#[derive(Default)]
pub struct OutageWatch {
    held: Rows,
    probing: bool,
    failed_probes: usize,
    /// Their failures are explained, and cost no further probe.
    bad_rows: HashSet<(Split, usize)>,
    bad_children: HashSet<String>,
}

impl OutageWatch {
    pub fn landed(&mut self, request: RowRequest, outcome: RowOutcome) -> Finding {
        let key = &request.key;
        let mut scores = Vec::new();
        if !outcome.failed {
            // A row that was already under way may have got through just before an outage.
            let came_before =
                |failed: &Span| failed.start_ms + failed.duration_ms <= outcome.span.start_ms;
            scores.extend(self.held.extract_if(.., |(_, failed)| {
                self.failed_probes == 0 && came_before(&failed.span)
            }));
        } else if !self.bad_rows.contains(&(key.split, key.row))
            && !self.bad_children.contains(&key.candidate)
        {
            self.held.push((request, outcome));
            return Finding::Scores(scores);
        }
        scores.push((request, outcome));
        Finding::Scores(scores)
    }

    /// No new row should start.
    pub fn is_suspected(&self) -> bool {
        self.held.len() >= FAILURES_IN_A_ROW || self.failed_probes > 0
    }

    /// If it says yes, the caller starts one.
    pub fn needs_probe(&mut self, idle: bool) -> bool {
        let needed = !self.probing && !self.held.is_empty() && (idle || self.is_suspected());
        self.probing |= needed;
        needed
    }

    pub fn probed(&mut self, probe: &RowOutcome) -> Finding {
        self.probing = false;
        if probe.failed {
            self.failed_probes += 1;
            let count = self.held.len() + self.failed_probes;
            return if count < FAILURES_IN_A_ROW {
                Finding::Scores(Vec::new())
            } else {
                outage(count, probe)
            };
        }
        let held = self.take_held();
        if std::mem::take(&mut self.failed_probes) > 0 {
            return Finding::Recovered(held);
        }
        for (RowRequest { key, .. }, _) in &held {
            let alike = held
                .iter()
                .filter(|(other, _)| other.key.candidate == key.candidate)
                .count();
            if alike < BAD_CHILD_FAILURES {
                self.bad_rows.insert((key.split, key.row));
            } else if key.candidate != SEED_ID {
                self.bad_children.insert(key.candidate.clone());
            }
        }
        Finding::Scores(held)
    }

    /// There is nothing to probe with, since no row has ever been answered.
    pub fn nothing_works(&mut self, allow_degenerate_seed: bool) -> Finding {
        self.probing = false;
        let (count, blames_scorer) = (self.held.len(), |(_, row): &&(_, RowOutcome)| {
            row.error_source == Some(ErrorSource::Scorer)
        });
        let Some((_, example)) = self.held.iter().find(blames_scorer).or(self.held.first()) else {
            return Finding::Scores(Vec::new());
        };
        match (allow_degenerate_seed, count >= FAILURES_IN_A_ROW) {
            (true, false) => Finding::Scores(self.take_held()),
            (true, true) => outage(count, example),
            (false, _) => {
                let source = example.error_source.unwrap_or(ErrorSource::Scorer);
                Finding::Outage(Halt::degenerate_seed(
                    source,
                    "failed on every row that was tried",
                    example.error.as_deref(),
                ))
            }
        }
    }

    pub fn take_held(&mut self) -> Rows {
        std::mem::take(&mut self.held)
    }
}

fn outage(count: usize, example: &RowOutcome) -> Finding {
    let cause = example.error.as_deref().unwrap_or_default();
    let message = format!(
        "{count} rows in a row failed, which looks like an outage. They were not scored, and a resume runs them again. For example, {cause}"
    );
    Finding::Outage(Halt {
        reason: StopReason::RunnerOutage,
        error: Some(Code::RunnerFailed.error(message).caused_by(cause)),
        seed_fault: None,
    })
}

impl Halt {
    pub fn degenerate_seed(source: ErrorSource, symptom: &str, example: Option<&str>) -> Self {
        let culprit = match source {
            ErrorSource::Candidate => "the candidate runner",
            ErrorSource::Scorer => "the scorer and its input contract",
        };
        let mut error = Code::DegenerateSeed.error(format!(
            "the seed {symptom}, so a search would only burn its budget. Check {culprit} (--dry-run shows one row), or set --allow-degenerate-seed if this is expected."
        ));
        if let Some(example) = example {
            error.message += &format!(" The first error: {example}");
            error = error.caused_by(example);
        }
        Self {
            reason: StopReason::DegenerateSeed,
            error: Some(error),
            seed_fault: Some(source),
        }
    }
}
