//! Options as the journal keeps them, and what a resume may change.

use super::Options;
use super::names::flags;
use crate::error::{Code, Result, refuse};
use crate::json;
use crate::search::SearchKind;
use crate::secrets::REDACTED;
use serde_json::{Map, Value};

const METRIC_LIMITS: [&str; 3] = ["budget", "maxMetricCalls", "maxFullEvals"];
/// What a resume may change: limits, and how calls are made. Anything else would make the journal's results wrong.
const CHANGEABLE: &str = "budget maxMetricCalls maxFullEvals maxCandidateProposals maxIterations maxCostUsd prices \
    maxDuration targetScore patience allowDegenerateSeed finishOnBudget autoPromote server serverWaitSeconds \
    numThreads maxThreads maxDbWorkers redis runnerTimeoutSeconds runnerRetries runnerEnv candidateRunnerDir \
    scorerRunnerDir taskBaseUrl judgeBaseUrl reflectionModel reflectorDir reflectionMaxTokens reflectionTemperature \
    reflectionProviderSettings reflectionBaseUrl reflectionPromptTemplate reflectionRetryAttempts \
    reflectionHttpTimeoutSeconds maxCandidateChars dataset trainset valset testset logDir resume dryRun \
    judgeMaxTokens cacheDir cacheKey failUnder failIf edit descriptions allowDroppedVariables";

/// Whether `given` is the value that the journal kept, in which secrets are hidden.
fn is_same(kept: &Value, given: &Value) -> bool {
    let Some((kept, given)) = kept
        .as_str()
        .zip(given.as_str())
        .filter(|(kept, _)| kept.contains(REDACTED))
    else {
        return kept == given;
    };
    let pattern = kept
        .split(REDACTED)
        .map(regex_lite::escape)
        .collect::<Vec<_>>()
        .join(r#"(?:[^"\\]|\\.)+"#);
    regex_lite::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(given))
}

impl Options {
    /// As the journal keeps them: good from any working folder, and without the Redis password.
    pub fn for_journal(&self) -> Self {
        let mut kept = Self {
            resume: None,
            log_dir: None,
            ..self.clone()
        };
        let paths = [
            &mut kept.dataset,
            &mut kept.trainset,
            &mut kept.valset,
            &mut kept.testset,
            &mut kept.candidate_runner_dir,
            &mut kept.scorer_runner_dir,
            &mut kept.reflector_dir,
            &mut kept.cache_dir,
        ];
        for path in paths.into_iter().flatten() {
            *path = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        }
        kept.redis = self
            .redis
            .as_deref()
            .and_then(|url| reqwest::Url::parse(url).ok())
            .map(|mut url| {
                let _ = url.set_password(None);
                url.set_query(None);
                url.into()
            });
        kept
    }

    /// The options that were given, by their API names.
    pub fn named(&self) -> Map<String, Value> {
        let Value::Object(mut fields) = json::to_value(self) else {
            return Map::new();
        };
        let unset = json::to_value(Self::default());
        fields.retain(|name, value| unset[name] != *value);
        fields
    }

    /// A journal's options, with those given to the resume on top.
    pub fn resumed(earlier: &Map<String, Value>, given: &Self, search: SearchKind) -> Result<Self> {
        let (mut all, changes) = (earlier.clone(), given.named());
        if given.evaluating != earlier.contains_key("evaluating") {
            let (kind, command) = if given.evaluating {
                ("a run", "run")
            } else {
                ("an eval", "eval")
            };
            refuse!(
                CannotResume,
                "--resume names the folder of {kind}. Continue it with `orizu-gepa {command}`, or the API's function for that."
            );
        }
        if given.search.is_some() {
            all.entry("search").or_insert(json::to_value(search));
        }
        for rivals in [&METRIC_LIMITS[..], &["reflectionModel", "reflectorDir"]] {
            if rivals.iter().any(|name| changes.contains_key(*name)) {
                all.retain(|name, _| !rivals.contains(&name.as_str()));
            }
        }
        for (name, value) in changes {
            if !all.get(&name).is_some_and(|kept| is_same(kept, &value))
                && !CHANGEABLE.split_whitespace().any(|other| other == name)
            {
                let found = flags().into_iter().find(|flag| flag.field == name);
                let flag = found.map_or(name, |found| found.flag);
                refuse!(
                    CannotResume,
                    "{flag} differs from the run being resumed, and cannot change. Leave it out, or start a new run."
                );
            }
            all.insert(name, value);
        }
        serde_json::from_value(all.into()).map_err(|cause| {
            Code::CannotResume.error(format!(
                "the journal's options are unreadable: {cause}. Upgrade orizu-gepa."
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Preset;

    #[test]
    fn a_resume_replaces_the_budget_and_refuses_another_seed() {
        let earlier = Options {
            max_metric_calls: Some(50),
            seed: Some(4),
            ..Options::default()
        }
        .named();
        let raised = Options {
            budget: Some(Preset::Heavy),
            seed: Some(4),
            ..Options::default()
        };
        let resumed = Options::resumed(&earlier, &raised, SearchKind::Gepa).unwrap();
        assert_eq!(
            (resumed.max_metric_calls, resumed.budget),
            (None, Some(Preset::Heavy))
        );
        let error = Options::resumed(
            &earlier,
            &Options {
                seed: Some(5),
                ..Options::default()
            },
            SearchKind::Gepa,
        )
        .unwrap_err();
        assert!(error.message.starts_with("--seed differs"));
    }

    #[test]
    fn the_journal_never_holds_the_redis_password() {
        let options = Options {
            redis: Some("redis://me:pw@host:1/2?password=pw".into()),
            ..Options::default()
        };
        assert_eq!(options.for_journal().redis.unwrap(), "redis://me@host:1/2");
    }
}
