//! The parts of a text that may not change: its front matter, and all that is outside its regions.

use crate::regions::{front_matter, regions};
use std::ops::Range;

/// A fixed line of this length is distinctive: a reply that has it must be quoting the parent.
const DISTINCTIVE_LINE: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum FixedParts {
    None,
    FrontMatter,
    Regions,
}

impl FixedParts {
    pub fn of(seed: &str) -> Result<Self, String> {
        Ok(if !regions(seed)?.is_empty() {
            Self::Regions
        } else if front_matter(seed) > 0 {
            Self::FrontMatter
        } else {
            Self::None
        })
    }

    /// The parent's fixed parts, with the editable parts of the new text put in.
    pub fn fit(self, parent: &str, new: &str) -> Result<String, String> {
        match self {
            Self::None => Ok(new.into()),
            Self::FrontMatter => {
                let (head, old_body) = parent.split_at(front_matter(parent));
                let gap =
                    &old_body[..old_body.len() - old_body.trim_start_matches(['\r', '\n']).len()];
                let body = new[front_matter(new)..].trim_start_matches(['\r', '\n']);
                if body.trim().is_empty() {
                    return Err("there is nothing after the front matter".into());
                }
                let line_end = if head.ends_with('\n') { "" } else { "\n" };
                Ok(format!("{head}{line_end}{gap}{body}"))
            }
            Self::Regions => fit_regions(parent, new),
        }
    }

    pub fn instruction(self) -> &'static str {
        match self {
            Self::None => "",
            Self::FrontMatter => "The front matter at the top stays as it is.\n",
            Self::Regions => {
                "Only what lies between a line with EVOLVE-BLOCK-START and the next with EVOLVE-BLOCK-END may change. Keep those lines, and everything outside them, as they are.\n"
            }
        }
    }
}

fn fit_regions(parent: &str, new: &str) -> Result<String, String> {
    let (places, found) = (regions(parent)?, regions(new)?);
    let contents: Vec<String> = match &places[..] {
        _ if found.len() == places.len() => {
            found.into_iter().map(|place| new[place].into()).collect()
        }
        [only] if found.is_empty() && !quotes_fixed_parts(parent, only, new) => {
            vec![format!("{new}\n")]
        }
        _ => {
            return Err(format!(
                "it has {} marked regions, and must have {}",
                found.len(),
                places.len()
            ));
        }
    };
    let (mut fitted, mut copied) = (String::new(), 0);
    for (place, content) in places.into_iter().zip(contents) {
        fitted += &parent[copied..place.start];
        fitted += &content;
        copied = place.end;
    }
    Ok(fitted + &parent[copied..])
}

/// Tells a whole text that has lost its markers from a reply that is the region alone.
fn quotes_fixed_parts(parent: &str, region: &Range<usize>, new: &str) -> bool {
    let outside = parent[..region.start]
        .lines()
        .chain(parent[region.end..].lines());
    outside.map(str::trim).any(|line| {
        line.len() >= DISTINCTIVE_LINE
            && new.contains(line)
            && !parent[region.clone()].contains(line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAM: &str =
        "import checker_module\n# EVOLVE-BLOCK-START\nx = 1\n# EVOLVE-BLOCK-END\ncheck(x)";

    #[test]
    fn only_a_region_changes() {
        let wanted = PROGRAM.replace("x = 1", "x = 2");
        for reply in [&wanted, &wanted.replace("check(x)", "cheat()"), "x = 2"] {
            assert_eq!(FixedParts::Regions.fit(PROGRAM, reply), Ok(wanted.clone()));
        }
        for reply in [
            "import checker_module\nx = 2",
            "// EVOLVE-BLOCK-START\nx = 2",
        ] {
            assert!(FixedParts::Regions.fit(PROGRAM, reply).is_err());
        }
    }

    #[test]
    fn front_matter_comes_back() {
        for reply in ["New.", "---\nname: other\n---\nNew."] {
            let fitted = FixedParts::FrontMatter.fit("---\nname: a\n---\n\nOld.", reply);
            assert_eq!(fitted.unwrap(), "---\nname: a\n---\n\nNew.");
        }
        assert_eq!(front_matter("---\nA rule between lines.\n---\n"), 0);
    }
}
