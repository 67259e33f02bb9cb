//! The seed and the rows: from files and arrays, from the server, or from the log folder of a resumed run.

use super::history::History;
use super::{Context, expected, fields, splitting};
use crate::config::{Options, ServerRun};
use crate::data::groups::Grouping;
use crate::data::{self, Dataset, Rows, Wanted};
use crate::error::{Code, Result, refuse};
use crate::log::LogFolder;
use crate::orizu::{self, Client, Fetched};
use crate::search::join;
use crate::task::{self, Task};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::block_in_place;

/// A resume must work while the server is down, so it only takes a quick look for changed rows.
const RESUME_FETCH_TIMEOUT: Duration = Duration::from_secs(3);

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
        if context.config.profile.guarded {
            block_in_place(|| splitting::leave_out_seen_test_rows(context, &mut data))?;
        }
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
        let scorer = task::Context {
            metric_key: Some("score".into()),
            higher_is_better: !options.lower_is_better,
            ..task::Context::local(String::new(), options.judge_model.as_deref())
        };
        let prompt = task::Context::local(join(&seed), options.task_model.as_deref());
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

    /// The splits that the run began with. They are never dealt again.
    async fn resumed(
        &mut self,
        history: &History,
        server: Option<(&Client, &ServerRun)>,
        task: &mut Task,
    ) -> Result<Dataset> {
        let had_own_test = history.start.options.contains_key("testset");
        if self.context.config.options.testset.is_some()
            && !had_own_test
            && history.start.options.contains_key("dataset")
        {
            refuse!(
                CannotResume,
                "--test cannot be added to a run that split --dataset, since its test rows were settled when it began. Leave it out, or start a new run."
            );
        }
        let start = &history.start;
        let Given {
            mut splits,
            dataset,
        } = block_in_place(|| self.read(&start.seed))?;
        if let Some((client, run)) = server
            && let Ok(Ok(fetched)) = tokio::time::timeout(
                RESUME_FETCH_TIMEOUT,
                orizu::fetch(client, run, Duration::ZERO),
            )
            .await
        {
            (splits[0], splits[1]) = (Some(fetched.train), Some(fetched.validation));
            self.sources[..2].fill("the server".into());
            for (kept, fetched) in [
                (&mut task.prompt, fetched.prompt),
                (&mut task.scorer, fetched.scorer),
            ] {
                if lacks_keys(kept) {
                    kept.provider_settings = fetched.provider_settings;
                }
            }
        }
        if server.is_some() && (lacks_keys(&task.prompt) || lacks_keys(&task.scorer)) {
            refuse!(
                CannotResume,
                "the journal does not keep the key in the prompt's provider settings, and the server did not answer. Resume when it is back."
            );
        }
        let changed = |rows: &str, source: &str| {
            Code::CannotResume.error(format!("the {rows} ({source}) have changed since the run began, so its scores no longer hold. Restore the data, or start a new run."))
        };
        let mut data = block_in_place(|| LogFolder::read_data(&history.folder))?;
        let names = data.named().map(|(name, _)| format!("{name} rows"));
        if let Some(split) = (0..3)
            .zip(data.fingerprint())
            .position(|(split, now)| now != start.data_fingerprint[split])
        {
            return Err(changed(
                &names[split],
                &format!("the copy in {}", history.folder.display()),
            ));
        }

        let mut kept = [&mut data.train, &mut data.validation, &mut data.test];
        if let Some((rows, source)) = dataset {
            // Without a file of their own, the test rows came from here.
            let has_own_test = had_own_test || splits[2].is_some();
            let (dealt, left_out) = if has_own_test {
                (2, 0)
            } else {
                (3, start.left_out_rows)
            };
            if !replace_with_given(&mut kept[..dealt], &rows, left_out) {
                return Err(changed("rows", &source));
            }
        }
        for (split, rows) in splits.iter().enumerate() {
            let left_out = if split == 2 { start.left_out_rows } else { 0 };
            if rows
                .as_ref()
                .is_some_and(|rows| !replace_with_given(&mut kept[split..=split], rows, left_out))
            {
                return Err(changed(&names[split], &self.sources[split]));
            }
        }
        if start.task.fixed_tasks {
            data.validation = data.train.clone();
        }
        data.grouping = self.grouping(&start.seed, data.named().map(|(_, rows)| rows))?;
        data.left_out = start.left_out_rows;
        Ok(data)
    }
}

fn lacks_keys(prompt: &task::Context) -> bool {
    prompt
        .provider_settings
        .to_string()
        .contains(crate::secrets::REDACTED)
}

/// Puts the caller's own rows in place of the stored copies, since their functions get those very
/// objects back. False unless they are the same rows, with the `left_out` that were never stored.
fn replace_with_given(kept: &mut [&mut Rows], given: &Rows, left_out: usize) -> bool {
    let by_content: HashMap<_, _> = given
        .iter()
        .map(|row| ((row.id.as_str(), row.hash()), row))
        .collect();
    let mut count = left_out;
    for row in kept.iter_mut().flat_map(|rows| rows.iter_mut()) {
        let Some(same) = by_content
            .get(&(row.id.as_str(), row.hash()))
            .map(|same| Arc::clone(same))
        else {
            return false;
        };
        *row = same;
        count += 1;
    }
    count == given.len()
}
