//! Puts a run on a page of limited size. The numbers go first, and then the texts, in the order in
//! which a reader would miss them. The page lists whatever did not fit.

use super::byte_budget::{ByteBudget, size};
use super::data::{Page, PageReflection};
use super::numbers::{self, NAME_CHARS};
use super::{edits, selection};
use crate::data::path::lookup;
use crate::data::{chat, images};
use crate::report::findings::findings;
use crate::report::overview::Overview;
use crate::report::scores::Call;
use crate::text::{count, excerpt};
use serde_json::Value;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::time::Duration;

/// With the scripts and the styles, that is under 10 MB.
const DATA_BYTES: usize = 9_500_000;
/// The least and the most that one row, one call's texts or one reflection may take.
const ITEM_BYTES: (usize, usize) = (400, 24_000);
const MOST_FIELDS: usize = 60;
const WINNER_DIFF_TIME: Duration = Duration::from_secs(1);
const DIFF_TIME: Duration = Duration::from_millis(20);
/// The first two answers stand for calls whose texts did not fit, without an error and with one.
const LEFT_OUT_ANSWERS: usize = 2;

pub fn page(overview: &Overview) -> Page {
    let (found, ranked) = (findings(overview), selection::candidates_by_rank(overview));
    let places = selection::places_of_rows(overview, &found, &ranked);
    let page = numbers::page(overview, &found, &places);
    let mut builder = PageBuilder {
        overview,
        bytes_left: ByteBudget::new(DATA_BYTES.saturating_sub(size(&page))),
        page,
        ranked,
        places,

        texts: HashMap::from([(String::new(), 0)]),
        answers: HashMap::new(),
    };
    builder.add_candidates_texts();
    builder.add_rows();
    let (main, others) = builder.calls_by_importance();
    let mut missing = builder.add_answers(main, 0.5);
    builder.add_reflections();
    missing += builder.add_answers(others, 1.0);
    builder.finish(missing)
}

/// A call, and where the page has it: its candidate, and its place among that one's calls.
type PlacedCall<'a> = (usize, usize, &'a Call);

struct PageBuilder<'a> {
    overview: &'a Overview<'a>,
    page: Page,
    bytes_left: ByteBudget,
    ranked: Vec<usize>,
    places: Vec<Option<usize>>,

    /// Many calls give the same output, which is stored once.
    texts: HashMap<String, usize>,
    answers: HashMap<[usize; 4], usize>,
}

/// A field or an output, with marks in place of its images.
fn readable(mut value: Value) -> String {
    images::take(&mut value);
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => format!("{other:#}"),
    }
}

fn in_order<T>(numbered: HashMap<T, usize>) -> Vec<T> {
    let mut items: Vec<_> = numbered.into_iter().collect();
    items.sort_by_key(|(_, number)| *number);
    items.into_iter().map(|(item, _)| item).collect()
}

fn intern<T: Eq + Hash + serde::Serialize>(
    table: &mut HashMap<T, usize>,
    item: T,
    bytes_left: &mut ByteBudget,
) -> Option<usize> {
    if let Some(number) = table.get(&item) {
        return Some(*number);
    }
    table.insert(bytes_left.take(item)?, table.len());
    Some(table.len() - 1)
}

impl<'a> PageBuilder<'a> {
    fn share_of(&self, items: usize) -> usize {
        (self.bytes_left.available() / items.max(1)).clamp(ITEM_BYTES.0, ITEM_BYTES.1)
    }

    fn leave_out(&mut self, missing: usize, noun: &str, words: &str) {
        if missing > 0 {
            self.page
                .left_out
                .push(words.replace("{}", &count(missing, noun)));
        }
    }

    /// A candidate's text is never cut, because it can be copied from the page.
    fn add_candidates_texts(&mut self) {
        let overview = self.overview;
        self.bytes_left.allow(0.6);
        if let Some(before) = overview.before.filter(|&before| self.add_text(before)) {
            let [old, new] = [before, overview.after].map(|side| overview.texts(side));
            self.page.after_edits =
                self.bytes_left
                    .take(edits::between(old, new, WINNER_DIFF_TIME));
        } else {
            self.add_text(overview.after);
        }
        self.bytes_left.allow(0.3);
        let missing = self
            .ranked
            .clone()
            .into_iter()
            .filter(|&at| !self.add_text(at))
            .count();
        self.leave_out(
            missing,
            "candidate",
            "The text of {}. reflections.jsonl has every text, and best.txt has the winner's.",
        );
    }

    /// A text is edits to its parent's, so its ancestors' go first.
    fn add_text(&mut self, candidate: usize) -> bool {
        let entries = &self.overview.candidates;
        let line =
            std::iter::successors(Some(candidate), |&at| entries[at].parents.first().copied());
        let lacking: Vec<_> = line
            .take_while(|&at| self.page.candidates[at].edits.is_none())
            .collect();
        lacking.into_iter().rev().all(|at| {
            let parent = entries[at]
                .parents
                .first()
                .map_or(&[][..], |&parent| self.overview.texts(parent));
            let has_room = self.bytes_left.available() > ITEM_BYTES.1;
            let edits =
                has_room.then(|| edits::between(parent, self.overview.texts(at), DIFF_TIME));
            self.page.candidates[at].edits = edits.and_then(|edits| self.bytes_left.take(edits));
            self.page.candidates[at].edits.is_some()
        })
    }

    fn add_rows(&mut self) {
        self.bytes_left.allow(0.35);
        let (mut missing, shown) = (0, self.page.rows.len());
        for (entry, place) in self.overview.scores.rows.iter().zip(self.places.clone()) {
            let Some(place) = place else { continue };
            let row = self.overview.record.data.row(*entry).value.clone();
            let parts = self.row_parts(row, self.share_of(shown - place));
            match self.bytes_left.take(parts) {
                Some((expected, fields)) => {
                    (self.page.rows[place].expected, self.page.rows[place].fields) =
                        (expected, Some(fields))
                }
                None => missing += 1,
            }
        }
        self.leave_out(self.overview.scores.rows.len() - shown, "row", "{} with their scores, which only the counts and means include. evaluations.jsonl has them.");
        self.leave_out(
            missing,
            "row",
            "The fields of {}. evaluations.jsonl has them.",
        );
    }

    /// The expected answer, and the other fields.
    fn row_parts(&mut self, row: Value, bytes: usize) -> (Option<String>, Vec<(String, String)>) {
        let field = Some(self.overview.record.columns.expected())
            .filter(|field| lookup(&row, field).is_some());
        let answer = chat::expected_answer(&row, field);
        let mut fields: Vec<_> = match row {
            Value::Object(fields) => fields.into_iter().collect(),
            other => vec![("row".into(), other)],
        };
        fields.retain(|(name, value)| Some(name.as_str()) != field || *value != answer);
        let more = fields.len().saturating_sub(MOST_FIELDS);
        let mut fields: Vec<_> = fields
            .into_iter()
            .take(MOST_FIELDS)
            .map(|(name, value)| (excerpt(&name, NAME_CHARS), readable(value)))
            .collect();
        fields
            .extend((more > 0).then(|| ("…".into(), format!("and {}", count(more, "more field")))));
        let mut expected = (!answer.is_null()).then(|| readable(answer));
        let names: usize = fields.iter().map(|(name, _)| size(name) + 2).sum();
        self.bytes_left.fit(
            fields.iter_mut().map(|(_, text)| text).chain(&mut expected),
            bytes.saturating_sub(names),
        );
        (expected, fields)
    }

    /// First the calls of the seed and the winner, those that a reflector learned from, and those that failed.
    fn calls_by_importance(&self) -> (Vec<PlacedCall<'a>>, Vec<PlacedCall<'a>>) {
        let mut examples = HashSet::new();
        for (at, candidate) in self.page.candidates.iter().enumerate() {
            for side in candidate.parents.iter().copied().chain([at]) {
                examples.extend(candidate.examples.iter().map(|&row| (side, row)));
            }
        }
        let is_side = |at: usize| at == self.overview.after || Some(at) == self.overview.before;
        let (mut main, mut others) = (Vec::new(), Vec::new());
        for &at in &self.ranked {
            let calls = self.overview.scores.calls[at].iter();
            for (nth, (row, call)) in calls
                .filter_map(|call| Some((self.places[call.row]?, call)))
                .enumerate()
            {
                let is_main = is_side(at) || call.has_error() || examples.contains(&(at, row));
                if is_main { &mut main } else { &mut others }.push((at, nth, call));
            }
        }
        // Row by row for the two sides, so that if room runs out, a row has both or neither.
        main.sort_by_key(|&(at, _, call)| if is_side(at) { call.row } else { usize::MAX });
        (main, others)
    }

    /// Returns how many did not fit.
    fn add_answers(&mut self, calls: Vec<PlacedCall<'a>>, share: f64) -> usize {
        self.bytes_left.allow(share);
        let mut missing = 0;
        for (still_to_add, (at, nth, call)) in (1..=calls.len()).rev().zip(calls) {
            match self.answer(call, self.share_of(still_to_add)) {
                Some(answer) => self.page.candidates[at].answers[nth] = answer,
                None => missing += 1,
            }
        }
        missing
    }

    fn answer(&mut self, call: &Call, bytes: usize) -> Option<usize> {
        if self.bytes_left.available() < 2 * ITEM_BYTES.0 {
            return None;
        }
        let mut texts = self.overview.texts_of(call).map(readable);
        self.bytes_left.fit(&mut texts, bytes);
        let mut numbers = [0; 4];
        for (number, text) in numbers.iter_mut().zip(texts) {
            *number = intern(&mut self.texts, text, &mut self.bytes_left)?;
        }
        let answer = LEFT_OUT_ANSWERS + intern(&mut self.answers, numbers, &mut self.bytes_left)?;
        self.bytes_left
            .spend(answer.ilog10() as usize)
            .then_some(answer)
    }

    fn add_reflections(&mut self) {
        self.bytes_left.allow(0.4);
        let overview = self.overview;
        let of_children = self.ranked.iter().flat_map(|&at| {
            overview.candidates[at]
                .reflections
                .iter()
                .map(move |entry| (Some(at), entry))
        });
        let all: Vec<_> = of_children
            .chain(
                overview
                    .failed_reflections
                    .iter()
                    .map(|entry| (None, entry)),
            )
            .collect();
        let (task, mut missing) = (overview.record.task, 0);
        for (still_to_add, (child, entry)) in (1..=all.len()).rev().zip(all) {
            let reply = &entry.reflection.response;
            let is_text =
                child.is_some_and(|at| overview.texts(at)[entry.component].trim() == reply.trim());
            let mut reflection = PageReflection {
                iteration: entry.iteration,
                component: task
                    .components
                    .as_ref()
                    .map(|names| names[entry.component].clone()),
                prompt: entry.reflection.prompt.clone(),
                reply: (!is_text).then(|| reply.clone()),
                error: entry.failure.map(|failure| failure.message.clone()),
            };
            let texts = [&mut reflection.prompt]
                .into_iter()
                .chain(&mut reflection.reply)
                .chain(&mut reflection.error);
            self.bytes_left.fit(texts, self.share_of(still_to_add));
            match (self.bytes_left.take(reflection), child) {
                (Some(reflection), Some(at)) => {
                    self.page.candidates[at].reflections.push(reflection)
                }
                (Some(reflection), None) => self.page.failed_reflections.push(reflection),
                (None, _) => missing += 1,
            }
        }
        self.leave_out(missing, "reflection", "{}. reflections.jsonl has them.");
    }

    fn finish(mut self, missing_answers: usize) -> Page {
        self.leave_out(missing_answers, "call", "The output and feedback of {}, mostly by the weakest candidates. evaluations.jsonl has them.");
        self.leave_out(
            self.bytes_left.shortened_texts,
            "long text",
            "The middle of {}, which is marked where it was cut. The log files have them whole.",
        );
        if self.overview.timeline.has_more_slots {
            self.page
                .left_out
                .push("The last slots of the timeline. timeline.jsonl has them.".into());
        }
        self.page.texts = in_order(self.texts);
        self.page.answers = [vec![[0; 4]; LEFT_OUT_ANSWERS], in_order(self.answers)].concat();
        self.page
    }
}
