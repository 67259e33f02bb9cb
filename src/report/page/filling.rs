//! Puts a log on a page of limited size. The numbers go first, and then the texts, in the order in
//! which a reader would miss them. The page lists whatever did not fit.

use super::data::{Page, Reflection};
use super::numbers::{self, NAME_CHARS, shown_calls};
use super::room::{ByteBudget, size};
use super::{edits, selection};
use crate::data::{chat, images};
use crate::report::findings::findings;
use crate::report::reading::{Call, CallLine, LineReader, Log, ReflectionLine};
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

pub fn page(log: &Log) -> Page<'_> {
    let (found, ranked) = (findings(log), selection::candidates_by_rank(log));
    let places = selection::places_of_rows(log, &found, &ranked);
    let page = numbers::page(log, &found, &places);
    let mut builder = PageBuilder {
        log,
        room: ByteBudget::new(DATA_BYTES.saturating_sub(size(&page))),
        page,
        ranked,
        places,
        calls: log.open("evaluations.jsonl"),
        texts: HashMap::from([(String::new(), 0)]),
        answers: HashMap::new(),
    };
    builder.add_candidates_texts();
    builder.add_rows();
    let (chief, others) = builder.calls_by_importance();
    let mut missing = builder.add_answers(chief, 0.5);
    builder.add_reflections();
    missing += builder.add_answers(others, 1.0);
    builder.finish(missing)
}

/// A call, and where the page has it: its candidate, and its place among that one's calls.
type Slot = (usize, usize, Call);

struct PageBuilder<'a> {
    log: &'a Log,
    page: Page<'a>,
    room: ByteBudget,
    ranked: Vec<usize>,
    places: Vec<Option<usize>>,
    calls: LineReader,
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
    room: &mut ByteBudget,
) -> Option<usize> {
    if let Some(number) = table.get(&item) {
        return Some(*number);
    }
    table.insert(room.take(item)?, table.len());
    Some(table.len() - 1)
}

impl<'a> PageBuilder<'a> {
    fn share_of(&self, items: usize) -> usize {
        (self.room.available() / items.max(1)).clamp(ITEM_BYTES.0, ITEM_BYTES.1)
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
        let log = self.log;
        self.room.allow(0.6);
        if let Some(before) = log.before.filter(|&before| self.add_text(before)) {
            let [old, new] = [before, log.after].map(|side| &log.candidates[side].texts);
            self.page.after_edits = self.room.take(edits::between(old, new, WINNER_DIFF_TIME));
        } else {
            self.add_text(log.after);
        }
        self.room.allow(0.3);
        let missing = self
            .ranked
            .clone()
            .into_iter()
            .filter(|&at| !self.add_text(at))
            .count();
        self.leave_out(
            missing,
            "candidate",
            "The text of {}. events.jsonl has every text, and best.txt has the winner's.",
        );
    }

    /// A text is edits to its parent's, so its ancestors' go first.
    fn add_text(&mut self, candidate: usize) -> bool {
        let entries = &self.log.candidates;
        let line =
            std::iter::successors(Some(candidate), |&at| entries[at].parents.first().copied());
        let lacking: Vec<_> = line
            .take_while(|&at| self.page.candidates[at].edits.is_none())
            .collect();
        lacking.into_iter().rev().all(|at| {
            let parent = entries[at]
                .parents
                .first()
                .map_or(&[][..], |&parent| &entries[parent].texts);
            let has_room = self.room.available() > ITEM_BYTES.1;
            let edits = has_room.then(|| edits::between(parent, &entries[at].texts, DIFF_TIME));
            self.page.candidates[at].edits = edits.and_then(|edits| self.room.take(edits));
            self.page.candidates[at].edits.is_some()
        })
    }

    fn add_rows(&mut self) {
        self.room.allow(0.35);
        let (mut missing, shown) = (0, self.page.rows.len());
        for (entry, place) in self.log.scores.rows.iter().zip(self.places.clone()) {
            let Some(place) = place else { continue };
            let row = self
                .calls
                .at::<CallLine>(entry.place)
                .unwrap_or_default()
                .row;
            let parts = self.row_parts(row, self.share_of(shown - place));
            match self.room.take(parts) {
                Some((expected, fields)) => {
                    (self.page.rows[place].expected, self.page.rows[place].fields) =
                        (expected, Some(fields))
                }
                None => missing += 1,
            }
        }
        self.leave_out(self.log.scores.rows.len() - shown, "row", "{} with their scores, which only the counts and means include. evaluations.jsonl has them.");
        self.leave_out(
            missing,
            "row",
            "The fields of {}. evaluations.jsonl has them.",
        );
    }

    /// The expected answer, and the other fields.
    fn row_parts(&mut self, row: Value, bytes: usize) -> (Option<String>, Vec<(String, String)>) {
        let field = self.log.expected_field(&row);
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
        self.room.fit(
            fields.iter_mut().map(|(_, text)| text).chain(&mut expected),
            bytes.saturating_sub(names),
        );
        (expected, fields)
    }

    /// First the calls of the seed and the winner, those that a reflector learned from, and those that failed.
    fn calls_by_importance(&self) -> (Vec<Slot>, Vec<Slot>) {
        let mut examples = HashSet::new();
        for (at, candidate) in self.page.candidates.iter().enumerate() {
            for side in candidate.parents.iter().copied().chain([at]) {
                examples.extend(candidate.examples.iter().map(|&row| (side, row)));
            }
        }
        let is_side = |at: usize| at == self.log.after || Some(at) == self.log.before;
        let (mut chief, mut others) = (Vec::new(), Vec::new());
        for &at in &self.ranked {
            for (nth, (row, call)) in shown_calls(self.log, &self.places, at).enumerate() {
                let is_chief = is_side(at) || call.has_error || examples.contains(&(at, row));
                if is_chief { &mut chief } else { &mut others }.push((at, nth, *call));
            }
        }
        // Row by row for the two sides, so that if room runs out, a row has both or neither.
        chief.sort_by_key(|&(at, _, call)| if is_side(at) { call.row } else { usize::MAX });
        (chief, others)
    }

    /// Returns how many did not fit.
    fn add_answers(&mut self, slots: Vec<Slot>, share: f64) -> usize {
        self.room.allow(share);
        let mut missing = 0;
        for (still_to_add, (at, nth, call)) in (1..=slots.len()).rev().zip(slots) {
            match self.answer(&call, self.share_of(still_to_add)) {
                Some(answer) => self.page.candidates[at].answers[nth] = answer,
                None => missing += 1,
            }
        }
        missing
    }

    fn answer(&mut self, call: &Call, bytes: usize) -> Option<usize> {
        if self.room.available() < 2 * ITEM_BYTES.0 {
            return None;
        }
        let line: CallLine = self.calls.at(call.place)?;
        let mut texts = [line.output, line.feedback, line.error, line.trace].map(readable);
        self.room.fit(&mut texts, bytes);
        let mut numbers = [0; 4];
        for (number, text) in numbers.iter_mut().zip(texts) {
            *number = intern(&mut self.texts, text, &mut self.room)?;
        }
        let answer = LEFT_OUT_ANSWERS + intern(&mut self.answers, numbers, &mut self.room)?;
        self.room.spend(answer.ilog10() as usize).then_some(answer)
    }

    fn add_reflections(&mut self) {
        self.room.allow(0.4);
        let log = self.log;
        let of_children = self.ranked.iter().flat_map(|&at| {
            log.candidates[at]
                .reflections
                .iter()
                .map(move |place| (Some(at), *place))
        });
        let all: Vec<_> = of_children
            .chain(log.failed_reflections.iter().map(|place| (None, *place)))
            .collect();
        let (mut lines, mut missing) = (log.open("reflections.jsonl"), 0);
        for (still_to_add, (child, place)) in (1..=all.len()).rev().zip(all) {
            let line: ReflectionLine = lines.at(place).unwrap_or_default();
            let is_text = child.is_some_and(|at| {
                log.candidates[at]
                    .texts
                    .iter()
                    .any(|text| text.trim() == line.response.trim())
            });
            let mut reflection = Reflection {
                iteration: line.iteration,
                component: line.component,
                prompt: line.prompt,
                reply: (!is_text).then_some(line.response),
                error: line.error,
            };
            let texts = [&mut reflection.prompt]
                .into_iter()
                .chain(&mut reflection.reply)
                .chain(&mut reflection.error);
            self.room.fit(texts, self.share_of(still_to_add));
            match (self.room.take(reflection), child) {
                (Some(reflection), Some(at)) => {
                    self.page.candidates[at].reflections.push(reflection)
                }
                (Some(reflection), None) => self.page.failed_reflections.push(reflection),
                (None, _) => missing += 1,
            }
        }
        self.leave_out(missing, "reflection", "{}. reflections.jsonl has them.");
    }

    fn finish(mut self, missing_answers: usize) -> Page<'a> {
        self.leave_out(missing_answers, "call", "The output and feedback of {}, mostly by the weakest candidates. evaluations.jsonl has them.");
        self.leave_out(
            self.room.shortened_texts,
            "long text",
            "The middle of {}, which is marked where it was cut. The log files have them whole.",
        );
        if self.log.timeline.has_more_slots {
            self.page
                .left_out
                .push("The last slots of the timeline. timeline.jsonl has them.".into());
        }
        self.page.texts = in_order(self.texts);
        self.page.answers = [vec![[0; 4]; LEFT_OUT_ANSWERS], in_order(self.answers)].concat();
        self.page
    }
}
