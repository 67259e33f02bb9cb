//! What an eval compares its candidate with.

use super::{Caller, PlanBuilder, RowPlan};
use crate::flag::{BASELINE, BASELINE_MODEL, FAIL_IF, MARGIN, OUTPUT_FIELD, PROMPT, TASK_MODEL};
use crate::options::EvalOptions;
use crate::provider::ModelRole;
use crate::retry::Price;

pub struct Baseline {
    /// In the candidate's order of components. They are the candidate's own, if only the model differs.
    pub texts: Vec<String>,
    pub runner: Caller,
    pub price: Option<Price>,
}

impl PlanBuilder<'_> {
    pub(super) async fn baseline(
        &mut self,
        eval: &EvalOptions,
        rows: Option<&RowPlan>,
    ) -> Option<Baseline> {
        let common = self.common;
        if eval.baseline.is_none() && eval.baseline_model.is_none() {
            let named = [
                (FAIL_IF, common.gates.fail_if.is_some()),
                (MARGIN, common.gates.margin.is_some()),
            ];
            for (flag, _) in named.into_iter().filter(|(_, is_given)| *is_given) {
                let message = format!(
                    "{flag} needs something to compare with. Give {BASELINE} or {BASELINE_MODEL}."
                );
                self.problems.missing(&[BASELINE, BASELINE_MODEL], message);
            }
            return None;
        }
        if common.columns.output_field.is_some() && common.columns.human_field.is_none() {
            self.problems.invalid(format!(
                "the outputs in {OUTPUT_FIELD} would be the same for a baseline. Leave out {BASELINE} and {BASELINE_MODEL}."
            ));
            return None;
        }
        let mut candidate = common.data.seed_candidate.clone()?;
        let mut baseline = eval.baseline.clone().unwrap_or_else(|| candidate.clone());
        candidate.pad();
        baseline.pad();
        let texts = baseline.texts_in_order_of(&candidate);
        if texts.is_none() {
            self.problems.invalid(format!(
                "{BASELINE} must have the same components as {PROMPT}, or both must be chats."
            ));
        }
        let Some(name) = &eval.baseline_model else {
            return Some(Baseline {
                texts: texts?,
                runner: rows?.runner.clone(),
                price: rows?.rules.task_price,
            });
        };
        let Some(task_model) = &common.runner.task_model else {
            self.problems.invalid(format!(
                "{BASELINE_MODEL} is compared with {TASK_MODEL}, so give both."
            ));
            return None;
        };
        let mut choice = self.task_choice(ModelRole::BASELINE, name);
        // The task model's server and settings mean nothing to another provider.
        if name.split('/').next() != task_model.split('/').next() {
            choice.base_url = None;
            choice.settings.clear();
        }
        let model = self.model(choice)?;
        let price = self.price("baseline", Some(&model)).await;
        Some(Baseline {
            texts: texts?,
            runner: Caller::Model(model),
            price,
        })
    }
}
