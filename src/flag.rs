//! How a message names an option: as `--max-cost-usd` on the command line, and as `maxCostUsd` in the API.
//! The name is spelled as the message is written, so no finished message is ever rewritten.

use heck::ToKebabCase;
use std::fmt;

/// An option, by the name under which the journal stores it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flag<'a>(pub &'a str);

/// Who is reading the messages.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Spelling {
    #[default]
    CommandLine,
    Optimize,
    Evaluate,
}

tokio::task_local!(static SPELLING: Spelling);

impl Spelling {
    pub fn current() -> Self {
        SPELLING.try_get().unwrap_or_default()
    }

    /// Runs `work` with this spelling. A task that it spawns has to be given the spelling again.
    pub fn apply<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        SPELLING.scope(self, work)
    }

    /// The same, on a thread that is not tokio's.
    pub fn apply_now(self, work: impl FnOnce()) {
        SPELLING.sync_scope(self, work);
    }
}

impl Flag<'_> {
    /// Without its hyphens.
    pub fn long_name(self) -> String {
        match self.0 {
            "seedCandidate" => "prompt".into(),
            "trainset" => "train".into(),
            "valset" => "val".into(),
            "testset" => "test".into(),
            "imageFields" => "image-field".into(),
            "reasonFields" => "reason-field".into(),
            "otherTaskModels" => "task-model".into(),
            "descriptions" => "describe".into(),
            "prices" => "price".into(),
            "enableControlledOversubscription" => "controlled-oversubscription".into(),
            regular => regular.to_kebab_case(),
        }
    }
}

impl fmt::Display for Flag<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let in_api = match (Spelling::current(), self.0) {
            (Spelling::CommandLine, _) => return write!(out, "--{}", self.long_name()),
            (Spelling::Evaluate, "seedCandidate") => "candidate",
            (_, "candidateRunnerDir") => "runner.dir",
            (_, "taskModel" | "otherTaskModels") => "runner.model",
            (_, "scorerRunnerDir") => "scorer.dir",
            (_, "reflectorDir") => "reflector.dir",
            (_, "reflectionModel") => "reflector",
            (_, regular) => regular,
        };
        write!(out, "`{in_api}`")
    }
}

/// Declares the options that messages name. A test checks that each exists.
macro_rules! flags {
    ($($constant:ident = $name:literal,)*) => {
        $(pub const $constant: Flag = Flag($name);)*
        #[cfg(test)]
        pub const NAMED_IN_MESSAGES: &[Flag] = &[$($constant),*];
    };
}

flags! {
    ACCEPTANCE = "acceptance",
    ALLOW_COPIED_ROWS = "allowCopiedRows",
    ALLOW_DEGENERATE_SEED = "allowDegenerateSeed",
    ALLOW_DROPPED_VARIABLES = "allowDroppedVariables",
    AUTO_PROMOTE = "autoPromote",
    BASELINE = "baseline",
    BASELINE_MODEL = "baselineModel",
    BUDGET = "budget",
    CACHE_DIR = "cacheDir",
    CACHE_KEY = "cacheKey",
    CANDIDATE_RUNNER_DIR = "candidateRunnerDir",
    CANDIDATE_SELECTION_STRATEGY = "candidateSelectionStrategy",
    CANDIDATE_VERSION_ID = "candidateVersionId",
    COMPAT = "compat",
    COMPONENT_SELECTOR = "componentSelector",
    DATASET = "dataset",
    DESCRIBE = "descriptions",
    DRY_RUN = "dryRun",
    EDIT = "edit",
    ENGINE = "engine",
    EXAMPLES_FORM = "examples",
    EXPECTED_FIELD = "expectedField",
    FAIL_IF = "failIf",
    FAIL_UNDER = "failUnder",
    FINISH_ON_BUDGET = "finishOnBudget",
    FREEZE = "freeze",
    GROUP_BY = "groupBy",
    HUMAN_FIELD = "humanField",
    IGNORE_FINAL_TURNS = "ignoreFinalTurns",
    IMAGE_FIELD = "imageFields",
    INPUT_FIELD = "inputField",
    INSTRUCTION_SET = "instructionSet",
    JUDGE_BASE_URL = "judgeBaseUrl",
    JUDGE_MAX_TOKENS = "judgeMaxTokens",
    JUDGE_MODEL = "judgeModel",
    JUDGE_PROVIDER_SETTINGS = "judgeProviderSettings",
    LOG_DIR = "logDir",
    LOG_ROW_SNAPSHOTS = "logRowSnapshots",
    LOWER_IS_BETTER = "lowerIsBetter",
    MARGIN = "margin",
    MATCH = "match",
    MAX_CANDIDATE_CHARS = "maxCandidateChars",
    MAX_COST_USD = "maxCostUsd",
    MAX_EVALUATION_JOBS = "maxEvaluationJobs",
    MAX_FULL_EVALS = "maxFullEvals",
    MAX_METRIC_CALLS = "maxMetricCalls",
    MAX_PROPOSAL_JOBS = "maxProposalJobs",
    METRIC = "metric",
    MODEL_CONFIG = "modelConfig",
    NUM_THREADS = "numThreads",
    OUTPUT_FIELD = "outputField",
    PRICE = "prices",
    PROFILE_VERSION = "profileVersion",
    PROJECT = "project",
    PROMPT = "seedCandidate",
    PROPOSAL_TARGET_HARD_CAP = "proposalTargetHardCap",
    REASON_FIELD = "reasonFields",
    REDACT = "redact",
    REDIS = "redis",
    REFLECTION_BASE_URL = "reflectionBaseUrl",
    REFLECTION_MAX_TOKENS = "reflectionMaxTokens",
    REFLECTION_MODEL = "reflectionModel",
    REFLECTION_PROMPT_TEMPLATE = "reflectionPromptTemplate",
    REFLECTION_PROVIDER_SETTINGS = "reflectionProviderSettings",
    REFLECTION_TEMPERATURE = "reflectionTemperature",
    REFLECTOR_DIR = "reflectorDir",
    REPEATS = "repeats",
    REQUIRE = "require",
    RESUME = "resume",
    RUBRIC = "rubric",
    SCHEMA = "schema",
    SCORER = "scorer",
    SCORER_CANDIDATE_FIELD = "scorerCandidateField",
    SCORER_INPUT_CONTRACT = "scorerInputContract",
    SCORER_RUNNER_DIR = "scorerRunnerDir",
    SCORE_RANGE = "scoreRange",
    SEARCH = "search",
    SERVER = "server",
    SHEET = "sheet",
    SPLIT = "split",
    TARGET_SCORE = "targetScore",
    TASK_BASE_URL = "taskBaseUrl",
    TASK_MAX_TOKENS = "taskMaxTokens",
    TASK_MODEL = "taskModel",
    TASK_PROVIDER_SETTINGS = "taskProviderSettings",
    TEST = "testset",
    TOOLS = "tools",
    TRAIN = "trainset",
    TRAIN_SPLIT = "trainSplit",
    VAL = "valset",
    VAL_SPLIT = "valSplit",
}
