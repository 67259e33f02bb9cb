//! Finds the train row that makes a provider refuse a reflection, by asking again with fewer.

use super::{Asked, Rewriter, Subject};
use crate::error::Result;
use crate::retry::{
    Fault, RateLimiters, Severity, UsageMeter, says_content_is_refused, says_quota_is_spent,
};
use crate::search::Edit;
use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;

static ABOUT_SETTINGS: LazyLock<Regex> =
    regex!(r"(?i)parameter|temperature|HTTP (30\d|404)|must give the new text");

/// One reflection gives up once it has met this many such rows and has had no reply.
const MOST_ROWS_TRIED_ALONE: usize = 2;
const FEW_ROWS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    /// It says that what was sent is the cause.
    OfContent,
    Unexplained,
}

/// `None` if asking with other rows would not help.
pub fn of_fault(fault: &Fault) -> Option<Refusal> {
    if !matches!(fault.severity, Severity::Permanent | Severity::Transient)
        || says_quota_is_spent(&fault.message)
    {
        None
    } else if says_content_is_refused(&fault.message) {
        Some(Refusal::OfContent)
    } else {
        (fault.severity == Severity::Permanent && !ABOUT_SETTINGS.is_match(&fault.message))
            .then_some(Refusal::Unexplained)
    }
}

impl Rewriter {
    /// Takes rows out of `subject` until it is answered. A row is refused if the reply comes once it is
    /// out, or if the provider objects to the content of a request that has no other.
    pub(super) async fn ask_with_fewer_rows(
        &self,
        mut asked: Asked,
        subject: &mut Subject<'_>,
        limiters: &RateLimiters,
        meter: &UsageMeter,
    ) -> Result<Asked> {
        let ask = async |subject: &Subject| {
            self.ask(self.prompt(subject), subject, limiters, meter)
                .await
        };
        // Feedback on other rows can quote them, and a survey has too many to take out one by one.
        let count = |subject: &Subject| subject.shown_rows().count();
        let before = count(subject);
        subject.mistakes.clear();
        subject.attempts.iter_mut().for_each(Vec::clear);
        subject.sample.clear();
        if subject.request.edit != Edit::Mistakes {
            subject.examples.truncate(FEW_ROWS);
        }
        if count(subject) < before {
            asked = ask(subject).await?;
        }

        let (mut suspects, mut set_aside) = (Vec::new(), Vec::new());
        let mut last_dropped = None;
        while asked.refusal.is_some()
            && let Some(example) = subject.examples.pop()
        {
            let row = example.scored.cell.row.index;
            if subject.examples.is_empty() {
                suspects.push(row);
                last_dropped = None;
                if set_aside.is_empty() || suspects.len() == MOST_ROWS_TRIED_ALONE {
                    break;
                }
                subject.examples.extend(set_aside.drain(..).rev());
            } else {
                last_dropped = Some(row);
                set_aside.push(example);
            }
            asked = ask(subject).await?;
        }
        asked.reflection.refused_rows = match asked.refusal {
            None if asked.reflection.was_answered() => {
                suspects.into_iter().chain(last_dropped).collect()
            }
            Some(Refusal::OfContent) => suspects,
            _ => Vec::new(),
        };
        Ok(asked)
    }
}
