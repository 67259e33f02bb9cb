//! Candidates, and the record of every one that was proposed.

use super::CandidateId;
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use uuid::Uuid;

/// The seed's name in events and results.
pub const SEED_ID: &str = "seed";
const BASELINE_ID: &str = "baseline";

pub type TextDigest = [u8; 32];

#[derive(Debug)]
pub struct Candidate {
    pub id: CandidateId,
    /// Its id in events and results.
    pub name: String,
    pub parents: Vec<CandidateId>,
    pub parent_names: Vec<String>,
    /// One text for each component, in the seed's order.
    pub texts: Vec<String>,
    pub digest: TextDigest,
}

impl Candidate {
    pub fn seed(texts: Vec<String>) -> Self {
        Self {
            name: SEED_ID.into(),
            ..Self::child(CandidateId::SEED, &[], texts)
        }
    }

    /// It shares no call with the seed even if their texts are the same, as its model may differ.
    pub fn baseline(texts: Vec<String>) -> Self {
        Self {
            name: BASELINE_ID.into(),
            digest: TextDigest::default(),
            ..Self::child(CandidateId::BASELINE, &[], texts)
        }
    }

    pub fn child(id: CandidateId, parents: &[&Candidate], texts: Vec<String>) -> Self {
        let source = format!("orizu-gepa:{}:{}", id.0, join(&texts));
        let uuid = Uuid::new_v5(&Uuid::NAMESPACE_URL, source.as_bytes());
        Self {
            id,
            name: format!("iter-{}-child-{}", id.0, &uuid.simple().to_string()[..10]),
            parents: parents.iter().map(|parent| parent.id).collect(),
            parent_names: parents.iter().map(|parent| parent.name.clone()).collect(),
            digest: digest(texts.iter().map(String::as_str)),
            texts,
        }
    }

    pub fn is_seed(&self) -> bool {
        self.id == CandidateId::SEED
    }

    pub fn chars(&self) -> usize {
        chars(&self.texts)
    }

    pub fn text(&self) -> String {
        join(&self.texts)
    }
}

/// All components as one text, for the places that hold only one.
pub fn join(texts: &[String]) -> String {
    texts.join("\n\n")
}

/// The `chars` metric. The blank lines that `join` adds are not part of it.
pub fn chars(texts: &[String]) -> usize {
    texts.iter().map(|text| text.chars().count()).sum()
}

fn digest<'a>(texts: impl Iterator<Item = &'a str>) -> TextDigest {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    hash.finalize().into()
}

fn trimmed_digest(texts: &[String]) -> TextDigest {
    digest(texts.iter().map(|text| text.trim()))
}

pub struct Member {
    pub candidate: Arc<Candidate>,
    /// The component that round robin edits next.
    pub cursor: usize,
    pub rejected: bool,
}

#[derive(Default)]
pub struct Lineage {
    members: BTreeMap<CandidateId, Member>,
    by_trimmed_text: HashMap<TextDigest, Vec<CandidateId>>,
}

impl Lineage {
    pub fn add(&mut self, candidate: Candidate, cursor: usize) -> Arc<Candidate> {
        let alike = self.by_trimmed_text.entry(trimmed_digest(&candidate.texts));
        alike.or_default().push(candidate.id);
        let candidate = Arc::new(candidate);
        let member = Member {
            candidate: candidate.clone(),
            cursor,
            rejected: false,
        };
        self.members.insert(candidate.id, member);
        candidate
    }

    pub fn get(&self, id: CandidateId) -> Option<&Member> {
        self.members.get(&id)
    }

    pub fn get_mut(&mut self, id: CandidateId) -> Option<&mut Member> {
        self.members.get_mut(&id)
    }

    pub fn candidate(&self, id: CandidateId) -> Option<&Arc<Candidate>> {
        self.get(id).map(|member| &member.candidate)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Arc<Candidate>> {
        self.members.values().map(|member| &member.candidate)
    }

    /// The members that have these texts, apart from surrounding white space.
    pub fn alike(&self, texts: &[String]) -> impl Iterator<Item = &Member> {
        let ids = self.by_trimmed_text.get(&trimmed_digest(texts));
        ids.into_iter().flatten().filter_map(|&id| self.get(id))
    }

    /// The candidate, its first parent, and so on up to the seed.
    pub fn first_parents(&self, id: CandidateId) -> impl Iterator<Item = CandidateId> {
        std::iter::successors(Some(id), |&id| self.candidate(id)?.parents.first().copied())
    }

    pub fn ancestors(&self, id: CandidateId) -> BTreeSet<CandidateId> {
        let mut found = BTreeSet::new();
        let mut unvisited = vec![id];
        while let Some(candidate) = unvisited.pop().and_then(|id| self.candidate(id)) {
            for &parent in &candidate.parents {
                if found.insert(parent) {
                    unvisited.push(parent);
                }
            }
        }
        found
    }
}
