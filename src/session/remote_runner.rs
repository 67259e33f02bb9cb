//! What a run records of a remote runner.

use super::Context;
use crate::error::refuse;
use crate::evaluate::Bridge;
use crate::plan::Redaction;
use crate::secrets::Secrets;
use serde_json::Value;
use std::sync::Arc;

pub struct RemoteRunner {
    bridge: Arc<Bridge>,
    secrets: Secrets,
    hides_rows: bool,
}

/// Scores from two deployments would not be comparable.
pub fn check_same_version(began_with: &Value, now: &Value) -> crate::error::Result<()> {
    let deployed = &now["deployed_version"];
    if deployed != began_with {
        refuse!(
            CannotResume,
            "the remote runner was at version {began_with} when the run began, and is now at {deployed}. Deploy that version again, or start a new run."
        );
    }
    Ok(())
}

impl RemoteRunner {
    pub(super) fn new(context: &Context, bridge: Arc<Bridge>, secrets: &Secrets) -> Self {
        let hides_rows = context
            .plan
            .optimize()
            .is_some_and(|run| run.description.redaction == Redaction::All);
        Self {
            bridge,
            secrets: secrets.clone(),
            hides_rows,
        }
    }

    /// As the bridge describes it now.
    pub async fn describe(&self) -> Result<Value, String> {
        let described = self.bridge.describe().await;
        let described = described.map_err(|problem| {
            self.secrets
                .scrubbed(format!("the candidate runner {problem}."))
        })?;
        let mut described = self.secrets.scrubbed_value(described);
        let rows = described
            .get_mut("live_data_rows")
            .and_then(Value::as_array_mut);
        for row in rows
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
            .filter(|_| self.hides_rows)
        {
            row.retain(|field, _| field == "row_id");
        }
        Ok(described)
    }
}
