//! The prices that `--price` gives.

use crate::error::{Result, refuse};
use crate::retry::{Price, Rates};

/// What Anthropic charges to read and to write its prompt cache, as shares of the input price.
const ANTHROPIC_CACHE_READ: f64 = 0.1;
const ANTHROPIC_CACHE_WRITE: f64 = 1.25;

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
            let Some((name, price)) = parse_entry(entry) else {
                refuse!(
                    InvalidOption,
                    "--price takes a model and its USD per million input and output tokens, and perhaps cached ones, such as openai/gpt-5=1.25,10,0.125, not \"{entry}\"."
                );
            };
            let roles = [
                ("task", &mut prices.task),
                ("scorer", &mut prices.scorer),
                ("reflection", &mut prices.reflection),
                ("baseline", &mut prices.baseline),
            ];
            let mut is_used = false;
            for ((role, slot), model) in roles.into_iter().zip(models) {
                if role == name || model == Some(name) {
                    *slot = Some(Price {
                        rates: for_model(price, model),
                        long_input: None,
                    });
                    is_used = true;
                }
            }
            if !is_used {
                refuse!(
                    InvalidOption,
                    "--price names \"{name}\", which this run does not use. Name one of its models, or task, scorer or reflection."
                );
            }
        }
        Ok(prices)
    }
}

/// `NAME=INPUT,OUTPUT[,CACHED[,CACHE_WRITE]]`, where the last two may be blank.
fn parse_entry(entry: &str) -> Option<(&str, Rates)> {
    let (name, figures) = entry.rsplit_once('=')?;
    let figure = |text: &str| match text.trim() {
        "" => Some(None),
        text => text
            .parse::<f64>()
            .ok()
            .filter(|usd| usd.is_finite() && *usd >= 0.0)
            .map(Some),
    };
    let figures: Vec<_> = figures.split(',').map(figure).collect::<Option<_>>()?;
    let at = |position: usize| figures.get(position).copied().flatten();
    let price = Rates {
        input: at(0)?,
        output: at(1)?,
        cached_input: at(2),
        cache_write: at(3),
    };
    (figures.len() <= 4).then_some((name.trim(), price))
}

/// Other providers' discounts differ from model to model, so they are never guessed.
fn for_model(price: Rates, model: Option<&str>) -> Rates {
    if !model.is_some_and(crate::provider::is_anthropics) {
        return price;
    }
    Rates {
        cached_input: price
            .cached_input
            .or(Some(price.input * ANTHROPIC_CACHE_READ)),
        cache_write: price
            .cache_write
            .or(Some(price.input * ANTHROPIC_CACHE_WRITE)),
        ..price
    }
}
