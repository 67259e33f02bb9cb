//! The marks that a new text is asked to stand between, so that nothing has to be guessed about where it starts and ends.

pub struct Marks {
    pub open: String,
    pub close: String,
}

impl Marks {
    /// A pair that `parent` does not contain.
    pub fn for_text(parent: &str) -> Self {
        let mut name = String::from("new_text");
        while parent.contains(&format!("{name}>")) {
            name.push('_');
        }
        Self::named(&name)
    }

    pub fn named(name: &str) -> Self {
        Self {
            open: format!("<{name}>"),
            close: format!("</{name}>"),
        }
    }

    pub fn instruction(&self) -> String {
        format!(
            "Put the whole new version between a line {} and a line {}. Exactly what lies between them is used, so leave nothing out, and add no remarks or fence there.",
            self.open, self.close
        )
    }

    pub fn are_in(&self, reply: &str) -> bool {
        let name = self.open.trim_matches(['<', '>']);
        let unescaped = reply.replace("\\_", "_").replace("&gt;", ">");
        unescaped.contains(&format!("{name}>"))
    }

    /// `None` unless the reply has one pair. A mark in the middle of a sentence is only spoken of.
    pub fn inside<'a>(&self, reply: &'a str) -> Option<&'a str> {
        let is_dress = |c: char| "*` \r".contains(c);
        let opens = reply
            .match_indices(&self.open)
            .map(|(at, _)| at)
            .filter(|at| {
                let before = reply[..*at].trim_end_matches(is_dress);
                before.is_empty() || before.ends_with(['\n', ':', '.', '!', '>', ']'])
            });
        let [open] = <[usize; 1]>::try_from(Vec::from_iter(opens)).ok()?;
        let rest = &reply[open + self.open.len()..];
        let mut closes = Vec::from_iter(rest.match_indices(&self.close).map(|(at, _)| &rest[..at]));
        if closes.len() > 1 {
            closes.retain(|inside| inside.ends_with('\n'));
        }
        let [inside] = <[&str; 1]>::try_from(closes).ok()?;
        // A first line keeps its indentation, and a mark's own line is no part of the text.
        let Some((dress, rest)) = inside
            .split_once('\n')
            .filter(|(first, _)| first.chars().all(is_dress))
        else {
            return Some(inside.trim());
        };
        Some(
            rest.strip_suffix(dress.trim())
                .unwrap_or(rest)
                .trim_start_matches(['\r', '\n'])
                .trim_end(),
        )
    }
}
