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
        reply.contains(&self.open) || reply.contains(&self.close)
    }

    /// `None` unless the reply has one pair. Where it also speaks of the marks, those at a line's edge count.
    pub fn inside<'a>(&self, reply: &'a str) -> Option<&'a str> {
        let only = |mark: &str, is_at_edge: &dyn Fn(usize) -> bool| {
            let mut places = Vec::from_iter(reply.match_indices(mark).map(|(at, _)| at));
            if places.len() > 1 {
                places.retain(|at| is_at_edge(*at));
            }
            <[usize; 1]>::try_from(places).ok()
        };
        let starts_line = |at: usize| at == 0 || reply[..at].ends_with('\n');
        let [open] = only(&self.open, &starts_line)?;
        let [close] = only(&self.close, &|at| {
            starts_line(at) || at + self.close.len() == reply.len()
        })?;
        let inside = reply.get(open + self.open.len()..close)?;
        // A first line keeps its indentation.
        Some(match inside.split_once('\n') {
            Some((first, rest)) if first.trim().is_empty() => {
                rest.trim_start_matches(['\r', '\n']).trim_end()
            }
            _ => inside.trim(),
        })
    }
}
