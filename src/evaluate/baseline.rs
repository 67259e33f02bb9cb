//! `--baseline-model`: the baseline's rows go to a runner of their own.

use super::{Attempt, Evaluator, Job, KeepAnswer};
use crate::error::Result;
use crate::retry::{Price, RateLimiters, UsageMeter};
use crate::search::CandidateId;
use async_trait::async_trait;

pub struct WithBaseline {
    pub usual: Box<dyn Evaluator>,
    pub baseline: Box<dyn Evaluator>,
    pub baseline_price: Option<Price>,
}

#[async_trait]
impl Evaluator for WithBaseline {
    async fn evaluate(
        &self,
        job: &Job,
        limiters: &RateLimiters,
        keep: KeepAnswer<'_>,
    ) -> Result<Attempt> {
        if job.cell.candidate != CandidateId::BASELINE {
            return self.usual.evaluate(job, limiters, keep).await;
        }
        let mut job = job.clone();
        job.meters.task = UsageMeter::repriced(&job.meters.task, self.baseline_price);
        self.baseline.evaluate(&job, limiters, keep).await
    }
}
