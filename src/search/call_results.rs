//! What paid calls come back with.

use crate::error::ErrorSource;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub token_in: Option<u64>,
    pub token_out: Option<u64>,
    /// The input tokens that the provider read from its prompt cache, and those that it wrote there.
    pub token_cached: Option<u64>,
    pub token_cache_write: Option<u64>,
    /// How much less those cost than at the full price. Writes can make it negative.
    pub saved_usd: Option<f64>,
    pub cost_usd: Option<f64>,
    pub latency_ms: Option<u64>,
    /// Calls that `--cache-dir` answered.
    pub cache_hits: Option<u64>,
    /// What those would have cost, if that is known.
    pub cache_hits_usd: Option<f64>,
    /// Of a single one: the input and output tokens that it had.
    pub cache_hit_tokens: Option<[u64; 2]>,
    /// Replies that came with no token counts, which were therefore estimated.
    pub estimated: Option<u64>,
    /// The part of `cost_usd` that those estimates make up.
    pub estimated_usd: Option<f64>,
    /// Calls that were probably paid for, and of whose cost nothing is known.
    pub unreported: Option<u64>,
}

impl Usage {
    pub const NONE: Self = Self {
        token_in: None,
        token_out: None,
        token_cached: None,
        token_cache_write: None,
        saved_usd: None,
        cost_usd: None,
        latency_ms: None,
        cache_hits: None,
        cache_hits_usd: None,
        cache_hit_tokens: None,
        estimated: None,
        estimated_usd: None,
        unreported: None,
    };

    pub const UNREPORTED: Self = Self {
        unreported: Some(1),
        ..Self::NONE
    };

    /// The input and output tokens of one call, even if the cache answered it.
    pub fn tokens(&self) -> Option<[u64; 2]> {
        let paid = self.token_in.zip(self.token_out);
        paid.map(Into::into).or(self.cache_hit_tokens)
    }

    pub fn has_tokens(&self) -> bool {
        self.token_in.or(self.token_out).is_some()
    }
}

impl std::ops::Add for Usage {
    type Output = Self;

    /// A figure is missing from the sum only if both sides lack it.
    fn add(self, other: Self) -> Self {
        let count =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        let dollars = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(|a, b| a + b);
        Self {
            token_in: count(self.token_in, other.token_in),
            token_out: count(self.token_out, other.token_out),
            token_cached: count(self.token_cached, other.token_cached),
            token_cache_write: count(self.token_cache_write, other.token_cache_write),
            saved_usd: dollars(self.saved_usd, other.saved_usd),
            cost_usd: dollars(self.cost_usd, other.cost_usd),
            latency_ms: count(self.latency_ms, other.latency_ms),
            cache_hits: count(self.cache_hits, other.cache_hits),
            cache_hits_usd: dollars(self.cache_hits_usd, other.cache_hits_usd),
            cache_hit_tokens: self.cache_hit_tokens.or(other.cache_hit_tokens),
            estimated: count(self.estimated, other.estimated),
            estimated_usd: dollars(self.estimated_usd, other.estimated_usd),
            unreported: count(self.unreported, other.unreported),
        }
    }
}

/// When a call ran, in milliseconds of the run's own clock, which stands still between resumes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    pub start_ms: f64,
    pub duration_ms: f64,
    pub slot: usize,
}

impl Span {
    pub fn end_ms(self) -> f64 {
        self.start_ms + self.duration_ms
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowError {
    pub source: ErrorSource,
    pub message: String,
}

impl RowError {
    /// The message, without the row that it starts by naming.
    pub fn reason(&self) -> &str {
        let named = self
            .message
            .strip_prefix("on row ")
            .and_then(|rest| rest.split_once(", the "));
        named.map_or(&self.message, |(_, reason)| reason)
    }
}

/// What a runner gave. It is journaled before it is scored, so that it is never paid for twice.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub output: Value,
    pub raw_response: Value,
    /// An error that the runner reported beside its output.
    pub error: Option<String>,
    /// A token cap or a filter stopped the reply short of an answer, so it is not scored.
    pub cut_off: bool,
    /// An agent's steps, for the scorer, the reflector and the report.
    pub trace: Value,
    /// Orizu's spans, which are only for the scorer.
    pub spans: Value,
    /// The components that the runner says it ran.
    pub components_run: Vec<usize>,
    /// The usage of every try.
    pub usage: Usage,
}

/// What a scorer said beside its score.
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub feedback: Option<String>,
    pub scorer_response: Value,
}

/// A failure is never stored as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measured {
    Scored(f64),
    Failed(Blame),
    /// The scorer chose to give no score, so the row is in no mean.
    Abstained,
}

/// Why a row got no score.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blame {
    /// It failed again and again while other calls succeeded.
    Candidate,
    /// The row fails for every candidate.
    Row,
    /// The runner answered, and the scorer gave no score.
    Scorer,
    Unexplained,
}

/// The numbers of one metric call.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub measured: Measured,
    /// The scorer's own figure, if it was out of range and had to be clamped.
    pub unclamped: Option<f64>,
    pub error: Option<RowError>,
    /// No call was made, because the row is set aside.
    pub skipped: bool,
    /// The runner worked, and the failure is that its reply was cut off.
    pub cut_off: bool,
    /// The metrics that the scorer gave.
    pub metrics: super::Metrics,
    /// `None` unless the answers are labels or JSON fields.
    pub labels: Option<super::LabelResult>,
    /// Empty unless the runner says which ran.
    pub components_run: Vec<usize>,
    pub task_usage: Usage,
    pub scorer_usage: Usage,
    pub span: Span,
}

impl From<Measured> for Measurement {
    fn from(measured: Measured) -> Self {
        Self {
            measured,
            unclamped: None,
            error: None,
            skipped: false,
            cut_off: false,
            metrics: super::Metrics::new(),
            labels: None,
            components_run: Vec::new(),
            task_usage: Usage::default(),
            scorer_usage: Usage::default(),
            span: Span::default(),
        }
    }
}

impl Measurement {
    pub fn failed(&self) -> bool {
        matches!(self.measured, Measured::Failed(_))
    }

    /// A call to the runner or the scorer went wrong.
    pub fn call_failed(&self) -> bool {
        self.failed() && !self.cut_off
    }

    pub fn scorer_failed(&self) -> bool {
        self.failed()
            && self
                .error
                .as_ref()
                .is_some_and(|error| error.source == ErrorSource::Scorer)
    }

    /// The runner gave no answer, so there was nothing to score.
    pub fn is_unanswered(&self) -> bool {
        self.call_failed() && !self.scorer_failed()
    }

    pub fn may_have_run(&self, component: usize) -> bool {
        self.components_run.is_empty() || self.components_run.contains(&component)
    }

    pub fn usage(&self) -> Usage {
        self.task_usage + self.scorer_usage
    }
}

#[derive(Clone, Debug)]
pub struct Reflection {
    pub prompt: String,
    pub response: String,
    /// The component's new text.
    pub proposal: Result<String, Failure>,
    /// The component that the text is for, if a reply with examples made it another than the one asked about.
    pub for_component: Option<usize>,
    /// The train rows that the reflector would not take.
    pub refused_rows: Vec<usize>,
    pub usage: Usage,
    pub span: Span,
}

impl Reflection {
    pub fn was_answered(&self) -> bool {
        !self
            .proposal
            .as_ref()
            .is_err_and(|failure| failure.kind == FailureKind::CallFailed)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// No reply came. Every other kind is a reply that cannot be a candidate.
    CallFailed,
    CutOff,
    Refused,
    Empty,
    OnlyThinking,
    Duplicate,
    TooLong,
    MissingVariable,
    BadPatch,
    BadTemplate,
    /// The reply lacks the markers of the text's regions, or all but its front matter.
    BrokenFrame,
    /// The reply would put a key or a password into the candidate.
    AddsSecret,
    /// It has something around the new text, or leaves part of it out.
    UnclearReply,
    CopiesRow,
}

impl FailureKind {
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure {
            kind: self,
            message: message.into(),
        }
    }
}
