//! Makes one call to the runner and scorer, or to the reflector. Secrets are taken out here, before the
//! journal, the reflector or any log can see them.

use super::outage::{FinishedCall, Purpose, RowCall};
use crate::data::Dataset;
use crate::error::{Result, refuse};
use crate::evaluate::{Evaluator, Job, LabelReader, RowMeters, RowRules};
use crate::log::Recorder;
use crate::record::{Record, Unscored};
use crate::reflect::{Rewriter, Subject};
use crate::retry::{RateLimiters, UsageMeter};
use crate::search::{Answer, FailureKind, Reflection, ReflectionRequest, Usage};
use crate::secrets::Secrets;
use crate::task::Task;
use std::sync::Arc;

pub struct CallMaker {
    pub evaluator: Box<dyn Evaluator>,
    /// An eval has none.
    pub rewriter: Option<Rewriter>,
    pub task: Arc<Task>,
    pub data: Arc<Dataset>,
    pub labels: Option<Arc<LabelReader>>,
    pub row_rules: RowRules,
    pub secrets: Secrets,
}

impl CallMaker {
    pub(super) async fn evaluate(
        &self,
        call: RowCall,
        meters: RowMeters,
        limiters: &RateLimiters,
        recorder: &Recorder,
    ) -> Result<FinishedCall> {
        let (cell, candidate) = (call.request.cell, &call.request.candidate);
        let kept = match call.purpose {
            Purpose::ProbeRunner => None,
            _ => recorder.outputs.answer(cell),
        };
        let retries = if call.once { 0 } else { self.row_rules.retries };
        let rules = RowRules {
            retries,
            ..self.row_rules
        };
        let job = Job {
            attempt_number: call.attempt_number,
            is_probe: !matches!(call.purpose, Purpose::Score | Purpose::Confirm),
            spend_limit: call.spend_limit,
            answer: kept.map(Arc::unwrap_or_clone),
            meters,
            ..Job::new(
                self.task.clone(),
                rules,
                cell,
                candidate,
                self.data.row(cell.row).clone(),
            )
        };
        let keep = |answer: &Answer| {
            let record = match call.purpose {
                Purpose::ProbeRunner => Record::Unscored(Box::new(Unscored {
                    task: if answer.usage == Usage::NONE {
                        Usage::UNREPORTED
                    } else {
                        answer.usage
                    },
                    ..Unscored::default()
                })),
                _ => Record::Answered {
                    cell,
                    answer: self.scrubbed(answer.clone()).into(),
                },
            };
            recorder.journal(vec![record])
        };
        let mut attempt = self.evaluator.evaluate(&job, limiters, &keep).await?;
        self.secrets.scrub_value(&mut attempt.notes.scorer_response);
        let error = attempt
            .measurement
            .error
            .as_mut()
            .map(|error| &mut error.message);
        for text in attempt.notes.feedback.iter_mut().chain(error) {
            self.secrets.scrub(text);
        }
        if let Some(labels) = &self.labels {
            let output = || Some(recorder.outputs.answer(cell)?.output.clone());
            labels.annotate(&mut attempt.measurement, &job.row, output);
        }
        let is_cached = attempt.measurement.task_usage.cache_hits.is_some();
        Ok(FinishedCall {
            ran_runner: job.answer.is_none() && !is_cached,
            call,
            attempt,
        })
    }

    fn scrubbed(&self, mut answer: Answer) -> Answer {
        self.secrets.scrub_value(&mut answer.output);
        self.secrets.scrub_value(&mut answer.raw_response);
        self.secrets.scrub_value(&mut answer.trace);
        self.secrets.scrub_value(&mut answer.spans);
        answer
            .error
            .iter_mut()
            .for_each(|error| self.secrets.scrub(error));
        answer
    }

    pub(super) async fn reflect(
        &self,
        request: ReflectionRequest,
        meter: &UsageMeter,
        limiters: &RateLimiters,
        recorder: &Recorder,
    ) -> Result<Reflection> {
        let Some(rewriter) = &self.rewriter else {
            refuse!(
                Internal,
                "an eval asked for a reflection. This is a bug in orizu-gepa."
            );
        };
        let outputs = &recorder.outputs;
        let subject = Subject::new(
            request,
            &self.task,
            &self.data,
            &rewriter.reader,
            |cell| outputs.answer(cell),
            |cell| outputs.notes(cell).feedback.clone(),
        );
        let mut reflection = rewriter.propose(subject, limiters, meter).await?;
        // Scrubbing would edit the candidate, and keeping it would put the secret in every log.
        if reflection
            .proposal
            .as_ref()
            .is_ok_and(|text| self.secrets.are_in(text))
        {
            let message = "the reply holds the value of a key or a password from the environment";
            reflection.proposal = Err(FailureKind::AddsSecret.because(message));
        }
        self.secrets.scrub(&mut reflection.prompt);
        self.secrets.scrub(&mut reflection.response);
        if let Err(failure) = &mut reflection.proposal {
            self.secrets.scrub(&mut failure.message);
        }
        Ok(reflection)
    }
}
