//! The quantities in a text. Each is taken whole, with its sign, its scale and the expression that it is in.

use super::Reader;
use crate::text::{head, regex, tail};
use regex_lite::{Captures, Regex};
use std::ops::Range;
use std::sync::LazyLock;

static QUANTITY: LazyLock<Regex> = regex!(concat!(
    r"(?<sign>\B-|\b[Nn]egative |(?:^|is )minus )?(?<currency>(?:[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP) ?)?(?<inner_sign>\B-)?",
    r"(?:(?:(?<whole>\d+) +)?(?<above>\d+(?:\.\d+)?) ?/ ?(?<below>\d+(?:\.\d+)?)",
    r"|(?<digits>(?:\d{1,3}(?: \d{3})+\b|\d+)(?:[.,']\d+)*|\B\.\d+))",
    r"(?:(?:[eE]| ?[×x*] ?10 ?\^ ?)(?<power>[-+]?\d+))?",
    r"(?<scale>(?i: ?%| per ?cent| ?(?:hundred|thousand|lakh|crore|mill|bill|trill|mio\b|bn\b)[a-z]*)|[kKmMB]\b|[万億亿])?"
));
/// Ways to write digits: the pattern, what groups them, and what comes before the decimals.
static STYLES: [(LazyLock<Regex>, &[char], &str); 2] = [
    (
        regex!(r"^(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[, ']\d{3})+)(?:\.\d+)?$"),
        &[',', ' ', '\''],
        ".",
    ),
    (
        regex!(r"^(?:\d+|\d{1,3}(?:[. ']\d{3})+)(?:,\d+)?$"),
        &['.', ' ', '\''],
        ",",
    ),
];
/// The 2 of "m^2", "CO2" and "H2O".
static IN_A_NAME: LazyLock<Regex> =
    regex!(r"(?:[A-Za-z]{1,}\)? ?\^ ?\(?|\b(?:[kcm]?m|ft|CO|H|O))$");
static OPERATOR_BEFORE: LazyLock<Regex> = regex!(
    r"(?:(?:[√^]\(?|(?:log|ln|sin|cos|tan|sqrt)\(|\\(?:log|ln|sin|cos|tan|leq?|geq?)|(?:[\dπ)]|\b[a-z]) ?[+×*/÷±<>]=?|(?:\d|\b[nxy]) -) ?|\d[-:]|\b[nxy]-)\$?$"
);
static OPERATOR_AFTER: LazyLock<Regex> = regex!(
    r"^(?: ?[π√^]|[abeinxyz]\b| pi\b| ?[+×*/÷±] ?[$(]?(?:[\dπ√]|[abnxyz]\b)| - \$?\d|[-:]\$?\d)"
);

#[derive(Clone, Debug)]
pub struct Quantity {
    /// `None` if it is part of an expression or a range, or its digits make no one number.
    pub value: Option<f64>,
    pub has_decimal_comma: bool,
    is_percent: bool,
}

/// 50% is both 50 and 0.5.
impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        let (Some(mine), Some(others)) = (self.value, other.value) else {
            return false;
        };
        let same = |a: f64, b: f64| (a - b).abs() <= 1e-12 * a.abs().max(b.abs());
        let unit = |quantity: &Self| if quantity.is_percent { 100.0 } else { 1.0 };
        same(mine, others) || same(mine / unit(self), others / unit(other))
    }
}

/// `is_money` tells $5m from 5m, which is a length.
fn scale(word: &str, is_money: bool) -> f64 {
    match word.trim() {
        "k" | "K" => 1e3,
        "M" => 1e6,
        "m" if is_money => 1e6,
        "B" => 1e9,
        "万" => 1e4,
        "億" | "亿" => 1e8,
        word => match word.to_lowercase().trim_end_matches('s') {
            "hundred" => 1e2,
            "thousand" => 1e3,
            "lakh" => 1e5,
            "million" | "millionen" | "millone" | "mio" => 1e6,
            "crore" => 1e7,
            "billion" | "bn" | "milliard" | "milliarden" => 1e9,
            "trillion" => 1e12,
            _ => 1.0,
        },
    }
}

fn read(found: &Captures) -> Quantity {
    let part = |name| found.name(name).map(|part| part.as_str());
    let number = |name| part(name)?.parse::<f64>().ok();
    let digits = part("digits").unwrap_or_default();
    let style = STYLES.iter().find(|(pattern, ..)| pattern.is_match(digits));
    let size = match number("above").zip(number("below")) {
        Some((above, below)) => Some(number("whole").unwrap_or(0.0) + above / below),
        None => style.and_then(|(_, groups, point)| {
            digits.replace(*groups, "").replace(point, ".").parse().ok()
        }),
    };
    let word = part("scale").unwrap_or_default();
    let sign = if part("sign").or(part("inner_sign")).is_some() {
        -1.0
    } else {
        1.0
    };
    let factor =
        sign * 10f64.powf(number("power").unwrap_or(0.0)) * scale(word, part("currency").is_some());
    Quantity {
        value: size
            .map(|size| size * factor)
            .filter(|value| value.is_finite()),
        has_decimal_comma: style.is_some_and(|(.., point)| *point == ","),
        is_percent: word.ends_with('%') || word.ends_with("cent"),
    }
}

pub struct Numbers;

impl Reader for Numbers {
    type Answer = Quantity;

    fn mentions(&self, text: &str) -> Vec<(Range<usize>, Quantity)> {
        let mention = |found: Captures| {
            let place = found.get(0)?.range();
            let (before, after) = (tail(&text[..place.start], 8), head(&text[place.end..], 5));
            let mut quantity = read(&found);
            let is_pair = quantity.has_decimal_comma && before.ends_with(['(', '[']);
            if is_pair || OPERATOR_BEFORE.is_match(before) || OPERATOR_AFTER.is_match(after) {
                quantity.value = None;
            }
            (!IN_A_NAME.is_match(before)).then_some((place, quantity))
        };
        QUANTITY.captures_iter(text).filter_map(mention).collect()
    }

    fn is_worked_out(&self) -> bool {
        true
    }
}
