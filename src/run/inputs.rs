//! The seed and the rows: from files and arrays, from the server, or from the log folder of a resumed run.

mod resumed;

use super::history::History;
use super::{Context, expected, fields, splitting};
use crate::config::{Options, ServerRun};
use crate::data::groups::Grouping;
use crate::data::{self, Dataset, Rows, Wanted};
use crate::error::{Result, refuse};
use crate::orizu::{self, Client, Fetched};
use crate::search::join;
use crate::task::{self, Task};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;

/// Rows that were passed as arrays, by option, each list with the origin of its first row.
pub type GivenRows = HashMap<String, (usize, Vec<serde_json::Value>)>;

pub struct Inputs {
    /// A new run's has no id yet.
    pub task: Task,
    pub seed: Vec<String>,
    /// What an eval compares with, in the seed's order of components.
    pub baseline: Option<Vec<String>>,
    pub data: Dataset,
    pub client: Option<Arc<Client>>,
}

impl Inputs {
    pub async fn load(
        context: &Context,
        given: GivenRows,
        history: Option<&History>,
    ) -> Result<Self> {
        let (options, env) = (&context.config.options, &context.host.env);
        let client = context
            .config
            .server
            .as_ref()
            .map(|_| {
                Client::new(
                    options.server.as_deref(),
                    history.and_then(|history| history.start.server.as_deref()),
                    env,
                )
                .map(Arc::new)
            })
            .transpose()?;
        let server = client.as_deref().zip(context.config.server.as_ref());
        let mut files = Files {
            context,
            given,
            resuming: history.is_some(),
            sources: Default::default(),
        };
        let (task, seed, mut data) = match (history, server) {
            (Some(history), _) => {
                let (mut task, seed) = (history.start.task.clone(), history.start.seed.clone());
                let data = files.resumed(history, server, &mut task).await?;
                return Ok(Self {
                    baseline: baseline(options, &task, &seed)?,
                    task,
                    seed,
                    data,
                    client,
                });
            }
            (None, Some((client, run))) => files.served(client, run).await?,
            (None, None) => block_in_place(|| files.local())?,
        };
        data.check(&files.sources)?;
        block_in_place(|| splitting::leave_out_seen_test_rows(context, &mut data))?;
        if !task.fixed_tasks {
            block_in_place(|| splitting::warn_of_validation_rows_in_train(context, &data));
            if let (Some(field), true) = (
                &options.expected_field,
                files.sources[0].starts_with("--dataset"),
            ) {
                expected::warn_of_missing_labels(&data, field, &context.warnings);
            }
        }
        if data.test.is_empty() && (options.fail_if.is_some() || options.repeats.is_some()) {
            let flag = if options.fail_if.is_some() {
                "--fail-if"
            } else {
                "--repeats"
            };
            refuse!(
                InvalidOption,
                "{flag} is about a run's test split, and there is none. Give --test, or use --dataset."
            );
        }
        Ok(Self {
            baseline: baseline(options, &task, &seed)?,
            task,
            seed,
            data,
            client,
        })
    }
}

/// With only another model to compare with, the baseline's texts are the seed's.
fn baseline(options: &Options, task: &Task, seed: &[String]) -> Result<Option<Vec<String>>> {
    let Some(given) = &options.baseline else {
        return Ok(options.baseline_model.as_ref().map(|_| seed.to_vec()));
    };
    let (names, texts) = given.parts()?;
    let in_order = match (&names, &task.components) {
        (None, None) => Some(texts),
        (Some(names), Some(wanted)) if names.len() == wanted.len() => {
            let text_of =
                |wanted| Some(texts[names.iter().position(|name| name == wanted)?].clone());
            wanted.iter().map(text_of).collect()
        }
        _ => None,
    };
    if in_order.is_none() {
        refuse!(
            InvalidOption,
            "--baseline must have the same components as --prompt."
        );
    }
    Ok(in_order)
}

/// The rows as they were given.
struct Given {
    /// Train, validation and test.
    splits: [Option<Rows>; 3],
    /// What a run deals into splits, and what to call it.
    dataset: Option<(Rows, String)>,
}

struct Files<'a> {
    context: &'a Context,
    given: GivenRows,
    resuming: bool,
    /// Where each split came from, for messages.
    sources: [String; 3],
}

impl Files<'_> {
    /// The rows of one option, if it was given, and what to call them.
    fn rows(
        &mut self,
        option: &str,
        flag: &str,
        path: &Option<PathBuf>,
        seed: &[String],
    ) -> Result<Option<(Rows, String)>> {
        let options = &self.context.config.options;
        let wanted = Wanted {
            fields: fields::wanted(options, seed),
            sheet: options.sheet.as_deref(),
            lifted: options
                .input_field
                .iter()
                .chain(&options.expected_field)
                .filter(|field| field.contains(['.', '[']))
                .cloned()
                .collect(),
        };
        let rows = match (self.given.remove(option), path) {
            (Some((first_origin, values)), _) => Some((
                data::identify(values, &wanted, Some(first_origin)),
                flag.into(),
            )),
            (None, Some(path)) => match data::read_rows(path, &wanted, &self.context.warnings) {
                Ok(rows) => Some((rows, format!("{flag} {}", path.display()))),
                // A resume has its own copy of the rows, so a file may be gone or unreadable. It may not hold other rows.
                Err(_) if self.resuming => None,
                Err(error) => return Err(error),
            },
            _ => None,
        };
        let folder = path
            .as_deref()
            .and_then(std::path::Path::parent)
            .unwrap_or("".as_ref());
        rows.map(|(rows, source)| {
            Ok((
                data::images::inline(rows, &options.image_fields, folder)?,
                source,
            ))
        })
        .transpose()
    }

    fn read(&mut self, seed: &[String]) -> Result<Given> {
        let options = &self.context.config.options;
        let mut splits = [
            self.rows("trainset", "--train", &options.trainset, seed)?,
            self.rows("valset", "--val", &options.valset, seed)?,
            self.rows("testset", "--test", &options.testset, seed)?,
        ];
        let mut dataset = self.rows("dataset", "--dataset", &options.dataset, seed)?;
        if options.evaluating {
            splits[2] = dataset.take();
        } else if dataset.is_some() && (splits[0].is_some() || splits[1].is_some()) {
            refuse!(
                InvalidOption,
                "--dataset is split for you, so leave out --train and --val, or give only those."
            );
        }
        self.sources = splits.each_ref().map(|split| {
            split
                .as_ref()
                .map(|(_, source)| source.clone())
                .unwrap_or_default()
        });
        Ok(Given {
            splits: splits.map(|split| split.map(|(rows, _)| rows)),
            dataset,
        })
    }

    fn grouping<'a>(
        &self,
        seed: &[String],
        lists: impl IntoIterator<Item = &'a Rows>,
    ) -> Result<Grouping> {
        let rows: Vec<_> = lists.into_iter().flatten().map(|row| &**row).collect();
        splitting::grouping(&self.context.config.options, seed, &rows)
    }

    /// Train, validation and test, each if it was given or dealt.
    fn splits(&mut self, seed: &[String]) -> Result<([Option<Rows>; 3], Grouping)> {
        let Given {
            mut splits,
            dataset,
        } = self.read(seed)?;
        let lists = splits
            .iter()
            .flatten()
            .chain(dataset.iter().map(|(rows, _)| rows));
        let grouping = self.grouping(seed, lists)?;
        if let Some((rows, source)) = dataset {
            let dealt = splitting::deal(self.context, rows, &grouping, splits[2].is_some())?;
            for (split, rows) in dealt
                .into_iter()
                .enumerate()
                .filter(|(_, rows)| !rows.is_empty())
            {
                splits[split] = Some(rows);
                self.sources[split].clone_from(&source);
            }
        }
        Ok((splits, grouping))
    }

    fn local(&mut self) -> Result<(Task, Vec<String>, Dataset)> {
        let options = &self.context.config.options;
        let (components, seed) = options
            .seed_candidate
            .as_ref()
            .map(|seed| seed.parts())
            .transpose()?
            .unwrap_or_default();
        if seed.iter().any(|text| text.trim().is_empty()) {
            self.context
                .warnings
                .add("--prompt has an empty text, so the search starts from nothing.");
        }
        let (splits, grouping) = self.splits(&seed)?;
        let may_be_fixed = self.context.config.profile.guarded;
        let needs_no_rows = may_be_fixed && fields::wanted(options, &seed).is_empty();
        let fixed_tasks = splits[1].is_none() && !options.evaluating;
        let (train, validation, test) = match splits {
            [None, None, None] if needs_no_rows && options.evaluating => {
                (Vec::new(), Vec::new(), Some(Dataset::one_task()))
            }
            [None, None, None] if needs_no_rows => (Dataset::one_task(), Dataset::one_task(), None),
            [Some(tasks), None, test] if may_be_fixed => (tasks.clone(), tasks, test),
            [Some(train), Some(validation), test] => (train, validation, test),
            [_, _, test @ Some(_)] if options.evaluating => (Vec::new(), Vec::new(), test),
            _ if options.evaluating => {
                refuse!(InvalidOption, "an eval needs rows. Give --dataset.")
            }
            _ => refuse!(
                InvalidOption,
                "a local run needs rows. Give --dataset, or both --train and --val."
            ),
        };
        let scorer = task::PromptVersion {
            metric_key: Some("score".into()),
            higher_is_better: !options.lower_is_better,
            ..task::PromptVersion::local(String::new(), options.judge_model.as_deref())
        };
        let prompt = task::PromptVersion::local(join(&seed), options.task_model.as_deref());
        let task = Task {
            run_id: String::new(),
            prompt,
            scorer,
            components,
            flat_row_field: None,
            unbounded: options.is_unbounded(),
            fixed_tasks,
        };
        Ok((
            task,
            seed,
            Dataset {
                train,
                validation,
                test: test.unwrap_or_default(),
                grouping,
                left_out: 0,
            },
        ))
    }

    async fn served(
        &mut self,
        client: &Client,
        run: &ServerRun,
    ) -> Result<(Task, Vec<String>, Dataset)> {
        let Fetched {
            prompt,
            scorer,
            train,
            validation,
        } = tokio::select! {
            fetched = orizu::fetch(client, run, run.wait.min(Duration::from_secs(8))) => fetched?,
            () = self.context.host.stopped(crate::host::Stop::Gently) => refuse!(Interrupted, "stopped before the run began. Nothing was spent."),
        };
        let seed = vec![prompt.body.clone().unwrap_or_default()];
        let [.., test] = self.read(&seed)?.splits;
        let grouping = self.grouping(&seed, [&train, &validation].into_iter().chain(&test))?;
        self.sources[0] = format!("--train-split {}", run.train_split);
        self.sources[1] = format!("--val-split {}", run.val_split);
        let task = Task {
            run_id: String::new(),
            prompt,
            scorer,
            components: None,
            flat_row_field: None,
            unbounded: false,
            fixed_tasks: false,
        };
        Ok((
            task,
            seed,
            Dataset {
                train,
                validation,
                test: test.unwrap_or_default(),
                grouping,
                left_out: 0,
            },
        ))
    }
}
