//! Candidates, and the record of every one that was proposed.

use sha2::{Digest, Sha256};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use uuid::Uuid;

pub const SEED_ID: &str = "seed";

pub type TextDigest = [u8; 32];

#[derive(Debug)]
pub struct Candidate {
    pub id: String,
    /// The iteration that proposed it; 0 for the seed.
    pub iteration: u32,
    pub parents: Vec<String>,
    /// One text for each component, in the seed's order.
    pub texts: Vec<String>,
    pub digest: TextDigest,
}

impl Candidate {
    pub fn seed(texts: Vec<String>) -> Self {
        Self {
            id: SEED_ID.into(),
            iteration: 0,
            parents: Vec::new(),
            digest: digest(&texts),
            texts,
        }
    }

    pub fn child(iteration: u32, parents: Vec<String>, texts: Vec<String>) -> Self {
        let name = format!("orizu-gepa:{iteration}:{}", join(&texts));
        let uuid = Uuid::new_v5(&Uuid::NAMESPACE_URL, name.as_bytes())
            .simple()
            .to_string();
        Self {
            id: format!("iter-{iteration}-child-{}", &uuid[..10]),
            iteration,
            parents,
            digest: digest(&texts),
            texts,
        }
    }

    pub fn text(&self) -> String {
        join(&self.texts)
    }
}

/// All components as one text, for the places that hold only one.
pub fn join(texts: &[String]) -> String {
    texts.join("\n\n")
}

pub fn digest(texts: &[String]) -> TextDigest {
    let mut hash = Sha256::new();
    for text in texts {
        hash.update((text.len() as u64).to_le_bytes());
        hash.update(text);
    }
    hash.finalize().into()
}

pub struct Member {
    pub candidate: Arc<Candidate>,
    /// The component that round robin edits next.
    pub cursor: usize,
    pub rejected: bool,
}

#[derive(Default)]
pub struct Lineage(HashMap<String, Member>);

impl Lineage {
    pub fn add(&mut self, candidate: Candidate, cursor: usize) -> Arc<Candidate> {
        let candidate = Arc::new(candidate);
        self.0.insert(
            candidate.id.clone(),
            Member {
                candidate: candidate.clone(),
                cursor,
                rejected: false,
            },
        );
        candidate
    }

    pub fn get(&self, id: &str) -> Option<&Member> {
        self.0.get(id)
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Member> {
        self.0.get_mut(id)
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.0.values()
    }

    pub fn ancestors(&self, id: &str) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        let mut unvisited = vec![id];
        while let Some(id) = unvisited.pop() {
            for parent in self
                .get(id)
                .into_iter()
                .flat_map(|member| &member.candidate.parents)
            {
                if found.insert(parent.as_str()) {
                    unvisited.push(parent);
                }
            }
        }
        found
    }
}
