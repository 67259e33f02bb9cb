//! The seed and the rows: from files and arrays, from the server, or from the log folder of a resumed run.

mod resumed;

use super::{Context, answer_checks, splitting};
use crate::data::{self, Dataset, Rows, Wanted};
use crate::error::{Code, Result, refuse};
use crate::evaluate::LabelReader;
use crate::flag::{
    AUTO_PROMOTE, DATASET, FAIL_IF, MARGIN, PROMPT, REPEATS, TEST, TRAIN_SPLIT, VAL_SPLIT,
};
use crate::host::Stop;
use crate::orizu::{self, Client};
use crate::plan::{Seed, ServerRun, Shape, Source};
use crate::record::Replay;
use crate::search::join;
use crate::task::{PromptVersion, Task};
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;

/// How long a server that is down is waited for, before a run has begun.
const LONGEST_FETCH: Duration = Duration::from_secs(8);

/// Rows that were passed as arrays, by option, each list with the origin of its first row.
pub type GivenRows = HashMap<String, (usize, Vec<serde_json::Value>)>;

#[derive(Clone)]
pub struct Inputs {
    /// A new run's has no id yet.
    pub task: Task,
    pub seed: Vec<String>,
    pub data: Dataset,
    pub client: Option<Arc<Client>>,
    /// `None` unless the answers are labels or JSON fields.
    pub labels: Option<Arc<LabelReader>>,
}

/// The rows of the plan's sources.
struct Given {
    dataset: Option<Rows>,
    /// Train, validation and test.
    splits: [Option<Rows>; 3],
    /// Where each split came from, for messages.
    names: [String; 3],
}

impl Inputs {
    pub async fn load(context: &Context, arrays: GivenRows, past: Option<&Replay>) -> Result<Self> {
        let plan = &context.plan;
        let mut client = None;
        if let Some(server) = plan.server() {
            let journaled = past.and_then(|past| past.start.server.as_deref());
            client = Some(Arc::new(Client::new(
                server.url.as_deref(),
                journaled,
                &context.host.env,
            )?));
        }
        let seed = past.map_or(&plan.prompt.texts, |past| &past.start.seed);
        let given = block_in_place(|| Given::read(context, arrays, seed))?;
        let server = client.as_deref().zip(plan.server());
        let mut inputs = match (past, server) {
            (Some(past), _) => resumed::load(context, given, past, server).await?,
            (None, Some((client, server))) => served(context, given, client, server).await?,
            (None, None) => block_in_place(|| local(context, given))?,
        };
        if plan.server().is_some_and(|server| server.auto_promote) && inputs.task.is_whole_set() {
            refuse!(
                InvalidOption,
                "{AUTO_PROMOTE} cannot promote a profile with several components. Leave it out, and promote the winner with the Orizu CLI afterwards."
            );
        }
        inputs.client = client;
        inputs.labels =
            block_in_place(|| plan.label_reader(&inputs.task, &inputs.data))?.map(Arc::new);
        if let Some(reader) = &inputs.labels {
            for warning in plan.too_few_rows(&inputs.data, reader) {
                context.warnings.add(warning);
            }
        }
        Ok(inputs)
    }

    /// Checks a new run's splits, and takes out the test rows that would prove nothing.
    fn checked(
        context: &Context,
        task: Task,
        seed: Vec<String>,
        mut data: Dataset,
        names: &[String; 3],
    ) -> Result<Self> {
        let plan = &context.plan;
        data.check(names)?;
        splitting::leave_out_seen_test_rows(context, &mut data)?;
        if !task.fixed_tasks {
            splitting::warn_of_validation_rows_in_train(context, &data);
        }
        if let (Some(field), Shape::Dealt) = (&plan.data.columns.expected_field, plan.data.shape) {
            answer_checks::warn_of_missing_labels(&data, field, &context.warnings);
        }
        for (flag, is_given) in [
            (FAIL_IF, plan.gates.fail_if.is_some()),
            (MARGIN, plan.gates.margin.is_some()),
            (REPEATS, plan.gates.repeats.is_some()),
        ] {
            if is_given && data.test.is_empty() {
                refuse!(
                    InvalidOption,
                    "{flag} is about a run's test split, and there is none. Give {TEST}, or use {DATASET}."
                );
            }
        }
        Ok(Self {
            task,
            seed,
            data,
            client: None,
            labels: None,
        })
    }
}

impl Given {
    fn read(context: &Context, mut arrays: GivenRows, seed: &[String]) -> Result<Self> {
        let (plan, columns) = (&context.plan.data, &context.plan.data.columns);
        let nested = [
            &columns.input_field,
            &columns.expected_field,
            &columns.output_field,
        ];
        let wanted = Wanted {
            fields: columns.wanted(context.plan.rows.runner.model().and(Some(seed))),
            sheet: plan.sheet.as_deref(),
            lifted: (nested.into_iter().flatten())
                .filter(|field| field.contains(['.', '[']))
                .cloned()
                .collect(),
        };
        let mut read = |source: &Option<Source>| {
            let Some(Source { flag, file }) = source else {
                return Ok(None);
            };
            let rows = match file {
                Some(path) => data::read_rows(path, &wanted, &context.warnings),
                None => {
                    let (first_origin, values) = arrays.remove(flag.0).unwrap_or_default();
                    Ok(data::identify(values, &wanted, Some(first_origin)))
                }
            };
            // A resume has its own copy of the rows, so a file may be gone or unreadable. It may not hold other rows.
            if rows.is_err() && plan.shape == Shape::Stored {
                return Ok(None);
            }
            let folder = file
                .as_deref()
                .and_then(Path::parent)
                .unwrap_or("".as_ref());
            data::images::inline(rows?, &columns.image_fields, folder).map(Some)
        };
        let [train, validation, test] = plan.splits.each_ref().map(&mut read);
        let (mut splits, mut dataset) = ([train?, validation?, test?], read(&plan.dataset)?);
        if let Some(column) = &columns.human_field {
            let lists = splits.iter_mut().chain([&mut dataset]).flatten();
            data::verdicts::read(lists.collect(), column, &context.warnings)?;
        }
        Ok(Self {
            splits,
            dataset,
            names: plan.splits.each_ref().map(name_of),
        })
    }
}

fn name_of(source: &Option<Source>) -> String {
    match source {
        Some(Source {
            flag,
            file: Some(path),
        }) => format!("{flag} {}", path.display()),
        Some(Source { flag, file: None }) => flag.to_string(),
        None => String::new(),
    }
}

fn task(Context { plan, .. }: &Context, prompt: PromptVersion, scorer: PromptVersion) -> Task {
    Task {
        components: plan.prompt.names.clone(),
        is_chat: plan.prompt.is_chat,
        flat_row_field: plan.rows.flat_row_field.clone(),
        unbounded: plan.rows.unbounded,
        fixed_tasks: plan.data.shape == Shape::FixedTasks,
        ..Task::plain(prompt, scorer)
    }
}

fn local(
    context: &Context,
    Given {
        dataset,
        mut splits,
        mut names,
    }: Given,
) -> Result<Inputs> {
    let (plan, seed) = (&context.plan, context.plan.prompt.texts.clone());
    let has_prompt = plan.data.columns.output_field.is_none();
    if has_prompt && !plan.prompt.is_chat && seed.iter().any(|text| text.trim().is_empty()) {
        context.warnings.add(format!(
            "{PROMPT} has an empty text, so the search starts from nothing."
        ));
    }
    let grouping = splitting::grouping(context, &seed, splits.iter().flatten().chain(&dataset))?;
    match plan.data.shape {
        Shape::Dealt => {
            let dealt = splitting::deal(context, dataset.unwrap_or_default(), &grouping)?;
            for (split, rows) in dealt
                .into_iter()
                .enumerate()
                .filter(|(_, rows)| !rows.is_empty())
            {
                splits[split] = Some(rows);
                names[split] = name_of(&plan.data.dataset);
            }
        }
        Shape::FixedTasks => {
            splits[1] = Some(splits[0].get_or_insert_with(Dataset::one_task).clone())
        }
        Shape::TestRows => drop(splits[2].get_or_insert_with(Dataset::one_task)),
        Shape::Splits | Shape::Served | Shape::Stored => {}
    }
    let [train, validation, test] = splits.map(Option::unwrap_or_default);
    let label = |model: Option<&crate::provider::Model>| model.map(|model| model.label.clone());
    let prompt = PromptVersion::local(join(&seed), label(plan.rows.runner.model()).as_deref());
    let scorer = PromptVersion {
        metric_key: Some("score".into()),
        higher_is_better: plan.rows.higher_is_better,
        ..PromptVersion::local(String::new(), label(plan.rows.scorer.model()).as_deref())
    };
    let data = Dataset {
        train,
        validation,
        test,
        grouping,
        left_out: 0,
        unanswered: 0,
    };
    Inputs::checked(context, task(context, prompt, scorer), seed, data, &names)
}

async fn served(
    context: &Context,
    given: Given,
    client: &Client,
    server: &ServerRun,
) -> Result<Inputs> {
    let orizu::Fetched {
        prompt,
        seed,
        scorer,
        train,
        validation,
    } = tokio::select! {
        fetched = orizu::fetch(client, server, None, server.wait.min(LONGEST_FETCH)) => fetched?,
        () = context.host.stopped(Stop::Gently) => refuse!(Interrupted, "stopped before the run began. Nothing was spent."),
    };
    let mut task = task(context, prompt, scorer);
    task.is_profile = !matches!(server.seed, Seed::PromptVersion(_));
    let shape = task
        .prompt
        .instruction_set
        .as_ref()
        .filter(|_| task.is_profile)
        .map(|set| set.shape.clone());
    task.components = shape.clone().filter(|shape| shape.len() > 1);
    let editing = context.plan.optimize().map(|run| &run.reflection.editing);
    if let Some(problem) = editing.and_then(|editing| editing.problems_with(shape.as_deref()).pop())
    {
        return Err(Code::InvalidOption.error(problem));
    }
    let Given {
        splits: [.., test],
        mut names,
        ..
    } = given;
    names[0] = format!("{TRAIN_SPLIT} {}", server.train_split);
    names[1] = format!("{VAL_SPLIT} {}", server.val_split);
    let test = test.unwrap_or_default();
    let grouping = splitting::grouping(context, &seed, [&train, &validation, &test])?;
    let data = Dataset {
        train,
        validation,
        test,
        grouping,
        left_out: 0,
        unanswered: 0,
    };
    block_in_place(|| Inputs::checked(context, task, seed, data, &names))
}
