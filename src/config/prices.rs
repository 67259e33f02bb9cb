//! What tokens cost. There is no built-in price list, because it would be out of date within weeks.

use super::values::number_pair;
use crate::error::{Result, refuse};
use crate::retry::Price;

#[derive(Clone, Copy, Debug, Default)]
pub struct Prices {
    pub task: Option<Price>,
    pub scorer: Option<Price>,
    pub reflection: Option<Price>,
    pub baseline: Option<Price>,
}

impl Prices {
    /// `models` are those of the task, the scorer, the reflector and the baseline, where they are known.
    pub fn parse(given: &[String], models: [Option<&str>; 4]) -> Result<Self> {
        let mut prices = Self::default();
        for entry in given {
            let parsed = entry
                .rsplit_once('=')
                .and_then(|(name, pair)| Some((name.trim(), number_pair(pair)?)));
            let Some((name, (input, output))) =
                parsed.filter(|(_, (input, output))| input.min(*output) >= 0.0)
            else {
                refuse!(
                    InvalidOption,
                    "--price takes a model and its USD per million input and output tokens, such as openai/gpt-5=1.25,10, not \"{entry}\"."
                );
            };
            let roles = [
                ("task", &mut prices.task),
                ("scorer", &mut prices.scorer),
                ("reflection", &mut prices.reflection),
                ("baseline", &mut prices.baseline),
            ];
            let named = roles
                .into_iter()
                .zip(models)
                .filter(|((role, _), model)| *role == name || *model == Some(name));
            if named
                .map(|((_, price), _)| *price = Some(Price { input, output }))
                .count()
                == 0
            {
                refuse!(
                    InvalidOption,
                    "--price names \"{name}\", which this run does not use. Name one of its models, or task, scorer or reflection."
                );
            }
        }
        Ok(prices)
    }
}
