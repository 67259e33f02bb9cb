//! The number that a text gives as its answer, read as a person would.

use crate::text::regex;
use regex_lite::Regex;
use std::sync::LazyLock;

static NUMBER: LazyLock<Regex> = regex!(
    r"(?:\B-)?(?:(?:\d+ )?\d+/\d+\b|(?:(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)(?:[eE][-+]?\d+)?)(?: ?%)?"
);
static LATEX_FRACTION: LazyLock<Regex> =
    regex!(r"(-?)\\[dtc]?frac\s*(?:\{\s*(-?[\d.,]+)\s*\}|(\d))\s*(?:\{\s*([\d.,]+)\s*\}|(\d))");
static TIMES_TEN: LazyLock<Regex> =
    regex!(r"(\d)\s*(?:\\times|\\cdot|[×x*])\s*10\s*\^\s*\{?([-+]?\d+)\}?");
static LATEX_MARK: LazyLock<Regex> =
    regex!(r"\\(?:text\w*|math\w+|mbox|left|right)\b|\\[!;:() ]|[{}]");
static THIN_SPACE: LazyLock<Regex> = regex!(r"(\d)(?:\\,|\x{202f}|\x{a0}|\x{2009})(\d{3})");
static UNIT_POWER: LazyLock<Regex> =
    regex!(r"([A-Za-z)])\s*\^\s*\(?-?\d+\)?|\b([kcm]?m|ft|in|CO|H|O)[23]\b");
static CURRENCY: LazyLock<Regex> = regex!(r"-(?:[A-Z]{0,2}\\?[$€£¥₹]|(?:USD|EUR|GBP) ?)");
static STATED: LazyLock<Regex> =
    regex!(r"(?im)^#### *[-$€£]*\d[\d,./]* *$|\banswer(?: is:?|[*]*:)[*\s$€£\\(]*-?[$€£]?\d.*$");

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub value: f64,
    is_percent: bool,
}

impl Number {
    /// 50% is both 50 and 0.5.
    pub fn is(self, other: Self) -> bool {
        let same = |a: f64, b: f64| (a - b).abs() <= 1e-12 * a.abs().max(b.abs());
        let share = |number: Self| number.value / if number.is_percent { 100.0 } else { 1.0 };
        same(self.value, other.value) || same(share(self), share(other))
    }
}

/// The numbers in the part of a text that is marked as its answer, or else in all of it.
pub fn answers(text: &str) -> Vec<Number> {
    if let Some(boxed) = last_box(text)
        .map(numbers)
        .filter(|found| !found.is_empty())
    {
        return boxed;
    }
    // "The answer is 3 * 6 = 18" and "3 or 4" do not state their first number.
    let stated = STATED
        .find_iter(text)
        .map(|found| found.as_str())
        .last()
        .filter(|line| {
            !line.contains(" or ") && !line.split('(').next().unwrap_or(line).contains('=')
        });
    let first = stated.and_then(|line| numbers(line).first().copied());
    first.map_or_else(|| numbers(text), |number| vec![number])
}

fn last_box(text: &str) -> Option<&str> {
    let (_, rest) = text
        .rsplit_once("\\boxed{")
        .or_else(|| text.rsplit_once("\\fbox{"))?;
    let mut depth = 1;
    let end = rest.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    });
    Some(&rest[..end?])
}

fn numbers(text: &str) -> Vec<Number> {
    let mut text = text
        .replace('−', "-")
        .replace("{,}", ",")
        .replace("\\%", "%");
    for (sign, fraction) in [
        ('½', " 1/2"),
        ('¼', " 1/4"),
        ('¾', " 3/4"),
        ('⅓', " 1/3"),
        ('⅔', " 2/3"),
    ] {
        text = text.replace(sign, fraction);
    }
    for (pattern, plain) in [
        (&THIN_SPACE, "$1,$2"),
        (&THIN_SPACE, "$1,$2"),
        (&LATEX_FRACTION, " $1$2$3/$4$5"),
        (&TIMES_TEN, "${1}e$2"),
        (&LATEX_MARK, ""),
        (&UNIT_POWER, "$1$2"),
        (&CURRENCY, "-"),
    ] {
        text = pattern.replace_all(&text, plain).into();
    }
    NUMBER
        .find_iter(&text)
        .map(|found| found.as_str())
        .filter_map(read)
        .collect()
}

fn read(written: &str) -> Option<Number> {
    let digits = written
        .trim_start_matches('-')
        .trim_end_matches(['%', ' '])
        .replace(',', "");
    let mut size = 0.0;
    for part in digits.split_whitespace() {
        let (above, below) = part.split_once('/').unwrap_or((part, "1"));
        size += above.parse::<f64>().ok()? / below.parse::<f64>().ok()?;
    }
    let value = if written.starts_with('-') {
        -size
    } else {
        size
    };
    value.is_finite().then_some(Number {
        value,
        is_percent: written.ends_with('%'),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::Rng;

    fn answer(text: &str) -> Option<f64> {
        answers(text).pop().map(|number| number.value)
    }

    #[test]
    fn a_number_is_read_as_a_person_would() {
        for (text, value) in [
            ("$\\boxed{-\\frac{3}{4}}$ after 2 steps", -0.75),
            ("\\boxed{\\dfrac12}", 0.5),
            ("2\\frac{1}{2}", 2.5),
            ("1½ cups", 1.5),
            ("1\\,234\\,567", 1_234_567.0),
            ("9.8 \\text{m/s}^{2}", 9.8),
            ("24 m2", 24.0),
            ("3 \\times 10^{4}", 30_000.0),
            ("3 * 6 = <<3*6=18>>18\n#### 1,800", 1800.0),
            ("The answer is 18 (3 rows of 6).", 18.0),
            ("The answer is 3 * 6 = 18.", 18.0),
            ("It costs $3-$4", 4.0),
            ("Total:\n- $40", 40.0),
            ("#### 1. Add\nThat makes 7", 7.0),
        ] {
            assert_eq!(answer(text), Some(value), "{text}");
        }
    }

    #[test]
    fn no_dress_changes_a_number() {
        let mut rng = Rng::new(0);
        for _ in 0..500 {
            let (thousands, rest, sign) = (
                1 + rng.index(999),
                rng.index(1000),
                ["", "-", "−"][rng.index(3)],
            );
            let (currency, comma) = (
                ["", "$", "€", "\\$"][rng.index(4)],
                ["", ",", "{,}"][rng.index(3)],
            );
            let (open, close) = [
                ("In 2 steps: ", "."),
                ("\\boxed{", "} in 2 steps"),
                ("**", " cm^2**"),
                ("3+4\n#### ", ""),
            ][rng.index(4)];
            let text = format!("{open}{sign}{currency}{thousands}{comma}{rest:03}{close}");
            let size = (1000 * thousands + rest) as f64;
            assert_eq!(
                answer(&text),
                Some(if sign.is_empty() { size } else { -size }),
                "{text}"
            );
        }
    }
}
