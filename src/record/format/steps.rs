//! The stored form of a search's decisions.

use crate::search::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

store_as!(Step, StoredStep);
store_as!(RoundPlan, StoredRoundPlan);
store_as!(Mutation, StoredMutation);
store_as!(Edit, StoredEdit);
store_as!(Briefing, StoredBriefing);
store_as!(Merge, StoredMerge);
store_as!(RowBatch, StoredRowBatch);
store_as!(Stage, StoredStage);
store_as!(Rows, StoredRows);
store_as!(Verdict, StoredVerdict);
store_as!(Ending, StoredEnding);
store_as!(Promotion, StoredPromotion);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Step", rename_all = "snake_case")]
enum StoredStep {
    Begin(RoundPlan),
    Evaluate {
        round: RoundId,
        stage: Stage,
        rows: Rows,
    },
    Reflect {
        round: RoundId,
        examples: Vec<usize>,
    },
    Measured {
        cell: Cell,
        measurement: Arc<Measurement>,
    },
    Replied {
        round: RoundId,
        component: usize,
        reflection: Arc<Reflection>,
    },
    Propose {
        round: RoundId,
        texts: Vec<String>,
    },
    Decide {
        round: RoundId,
        verdict: Verdict,
    },
    Close(RoundId),
    Report(RoundId),
    Test {
        candidate: CandidateId,
        rows: usize,
        #[serde(default)]
        extra_repeats: u32,
    },
    Baseline {
        texts: Vec<String>,
    },
    End(Ending),
    Resume {
        limits: Limits,
        after_failure: bool,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RoundPlan", rename_all = "snake_case")]
enum StoredRoundPlan {
    Mutate(Mutation),
    Merge(Merge),
    Revisit(CandidateId),
    #[serde(rename = "heat")]
    RowBatch(RowBatch),
    Validate(CandidateId),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Mutation")]
struct StoredMutation {
    parent: CandidateId,
    others: Vec<CandidateId>,
    components: Vec<usize>,
    rows: Vec<usize>,
    briefing: Briefing,
    #[serde(default, skip_serializing_if = "is_usual")]
    edit: Edit,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sample: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Edit", rename_all = "snake_case")]
enum StoredEdit {
    Mistakes,
    Survey,
    Examples,
    CopiedRows,
}

fn is_usual(edit: &Edit) -> bool {
    *edit == Edit::default()
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Briefing", default = "Briefing::default")]
struct StoredBriefing {
    scores: Vec<(CandidateId, f64)>,
    mistakes: Vec<Cell>,
    failed_attempts: Vec<(CandidateId, Vec<Cell>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    successes: Vec<Cell>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    weak_labels: Vec<WeakLabel>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Merge")]
struct StoredMerge {
    parents: [CandidateId; 2],
    ancestor: CandidateId,
    texts: Vec<String>,
    rows: Vec<usize>,
    bar: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "RowBatch")]
struct StoredRowBatch {
    candidate: CandidateId,
    split: Split,
    rows: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Stage", rename_all = "snake_case")]
enum StoredStage {
    Parent,
    Trial,
    Validation,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Rows", rename_all = "snake_case")]
enum StoredRows {
    Listed(Split, Vec<usize>),
    WholeValidation,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Verdict", rename_all = "snake_case")]
enum StoredVerdict {
    Skipped,
    Failed(Failure),
    Rejected,
    Deferred,
    Validated,
    Racing,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ending")]
struct StoredEnding {
    status: Status,
    reason: StopReason,
    error: Option<String>,
    seed_fault: Option<ErrorSource>,
    promotion: Option<Promotion>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Promotion")]
struct StoredPromotion {
    candidate: String,
    prompt_version_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    profile_version_id: Option<String>,
}
