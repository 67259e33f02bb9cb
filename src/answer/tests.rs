use super::*;
use crate::search::Rng;

fn labels(cells: &str) -> Labels {
    Labels::of(
        &cells
            .split('/')
            .map(|cell| vec![cell.to_string()])
            .collect(),
    )
}

/// Each line of `cases` is a reply with ⏎ for its line breaks, then =>, then what it gives, or ? for no single answer.
fn check(cases: &str, read: impl Fn(&str) -> Option<String>) {
    let mut wrong = Vec::new();
    for (reply, answer) in cases
        .trim()
        .lines()
        .map(|line| line.trim().rsplit_once(" => ").unwrap())
    {
        let got = read(&reply.replace('⏎', "\n")).unwrap_or("?".into());
        wrong.extend((got != answer).then(|| format!("{reply} gave {got}, not {answer}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn check_labels(cells: &str, cases: &str) {
    let labels = labels(cells);
    check(cases, |reply| {
        let found = stated(reply, &labels);
        (found.len() == 1 || labels.are_sets).then(|| found.join("+"))
    });
}

fn number(reply: &str) -> Option<f64> {
    match &stated(reply, &Numbers)[..] {
        [only] => only.value,
        _ => None,
    }
}

#[test]
fn a_letter_is_the_one_that_is_stated() {
    check_labels(
        "A/B/C/D/I",
        r#"
        A is cold, and B is dry.⏎⏎The answer is C. => C
        The answer is B. Franklin D. Roosevelt. => B
        The answer is I. A reminder. => I
        The answer is A, but wait. D fits better.⏎**Final answer:** D => D
        The correct option is:⏎⏎(c) Lisbon => C
        The answer is B or C. => ?
        The answer is not B. => ?
        So $\boxed{\text{B}}$, and not A. => B
        b) Lisbon => B
        B. Option A is too cold. => B
        A. too cold⏎B. too dry => ?
        A. too cold⏎B. too dry⏎So I would pick D here. => D
        I'd rather not guess. => ?
        I think it is a B. => B
        A cat is a mammal. => ?
        答え：Ｂ => B
        The options are:⏎A) 10⏎B) 12⏎⏎It is 12, which matches option B. => B
        The answer is C. A common wrong answer is D. => C
        The answer is B. Wait, that is wrong. It should be C. => C
        ### Final Answer⏎B⏎⏎A is a common trap. => B
        {"reasoning": "A is cold", "answer": "D"} => D"#,
    );
}

#[test]
fn a_label_is_the_one_that_is_affirmed() {
    check_labels(
        "spam/not_spam/ham/positive/negative/yes/no/安全/危险/บวก",
        r#"
        **Not Spam.** => not_spam
        <label>HAM</label> => ham
        This is not a spam message. => ?
        I don't think this is spam. => ?
        It is not ham but spam. => spam
        spam or ham => ?
        anti-spam => ?
        Positive. The negative remarks are minor. => positive
        The review is positive. The negative remark is minor. => ?
        The start is negative. Overall it reads as positive to me. => positive
        Despite a negative start, it is **positive** in tone. => positive
        {"why": "It has negative words.", "tone": "positive"} => positive
        There is no doubt: yes => yes
        No, though some say yes at first. => no
        不安全 => ?
        Sentiment: negative⏎⏎The literal sentiment is positive. => negative
        Sentiment: Mixed⏎⏎The food gets positive remarks. => ?
        Prediction: negative⏎The first line was positive. => negative
        It is negative. At first it might seem positive. => ?
        This is *not* ham. => ?
        {"spam": false} => ?
        คำตอบคือบวก => บวก"#,
    );
}

#[test]
fn labels_that_differ_in_the_data_are_never_equal() {
    check_labels(
        "<=50K/>50K/A/A-/C/C++/1/-1/US/us/*/**/4.0",
        r"
        It is <=50K. => <=50K
        > 50k => >50K
        50K => ?
        Grade: A- => A-
        A+ => ?
        In C++. => C++
        It is -1. => -1
        It is US. => US
        Us => ?
        ** => **
        Rating: 4/1 => 4.0",
    );
}

#[test]
fn cells_are_sets_only_if_their_parts_recur() {
    check_labels(
        "billing/billing, refund/login",
        r#"
        refund, billing => refund+billing
        - login⏎- refund => login+refund
        billing, fraud => billing+fraud
        {"billing": true, "refund": false} => billing
        No login trouble.⏎⏎Labels: billing and refund => billing+refund
        {"labels": ["login"], "why": "not billing"} => login"#,
    );
    assert!(!labels("Arts, Crafts/Arts, Fine/Toys/1,000/2,000").are_sets);
}

#[test]
fn a_number_is_the_whole_quantity() {
    check(
        r#"
        $\boxed{-\frac{3}{4}}$ after 2 steps => -0.75
        \boxed{\dfrac12} => 0.5
        \boxed{x = 5} => 5
        2\frac{1}{2} => 2.5
        1½ cups => 1.5
        1\,234\,567 => 1234567
        9.8 \text{m/s}^{2} => 9.8
        24 m² => 24
        90^\circ => 90
        3 \times 10^{4} => 30000
        3 * 6 = <<3*6=18>>18⏎#### 1,800 => 1800
        #### 1. Add⏎That makes 7 => 7
        The answer is 18 (3 rows of 6). => 18
        The answer is about 18 pens in 3 rows. => 18
        The answer is 3 * 6 = 18. => 18
        That makes 18 (3 rows of 6). => 18
        She earns **$18** from 9 eggs. => 18
        18⏎⏎There are 3 rows of 6. => 18
        3 boxes cost $1,234.50. => 1234.5
        Total:⏎- $40 => 40
        4, not 5 => 4
        He runs 540 meters in 1 week. => 540
        Grade: 30⏎So there are 75. => 75
        Answer: After 5 days, she has 20 apples. => 20
        The answer is 18, since 18 / 2 = 9. => 18
        The number who did not pass is 12. => 12
        \boxed{x+2} => ?
        \boxed{(2,3)} => ?
        about .5 => 0.5
        Revenue was $2.5 million. => 2500000
        It costs $70k => 70000
        Das macht 1.012,5 Euro. => 1012.5
        70 000 habitants => 70000
        ₹1,00,000 => 100000
        The answer is –7 => -7
        答えは１８です。 => 18
        {"total": 18, "confidence": 0.9} => 18
        \boxed{9\pi} => ?
        \boxed{4\sqrt{2}} => ?
        \boxed{\frac{\pi}{2}} => ?
        \boxed{(1, 2)} => ?
        It is 2^{10} => ?
        5² => ?
        The answer is 3 or 4 => ?
        It costs $3-$4 => ?
        at 3:30 => ?
        1,2,3 => ?"#,
        |reply| number(reply).map(|value| value.to_string()),
    );
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.index(choices.len())]
}

/// A way to state `answer`, after reasoning that names `other`.
fn dressed(rng: &mut Rng, answer: &str, other: &str) -> String {
    let reasoning = pick(
        rng,
        &[
            "",
            "It could be OTHER, at first sight.\n\n",
            "Is it OTHER? Perhaps.\n",
        ],
    );
    let forms = [
        "The answer is X.",
        "**Answer:** X",
        "<answer>X</answer>",
        "\\boxed{X}",
        r#"{"answer": "X"}"#,
        "So it is X",
    ];
    reasoning.replace("OTHER", other) + &pick(rng, &forms).replace('X', answer)
}

#[test]
fn no_dress_changes_an_answer() {
    let mut rng = Rng::new(0);
    for _ in 0..1000 {
        let mut label = || {
            [
                pick(&mut rng, &["", "<=", ">", "very "]),
                pick(&mut rng, &["B", "low", "50K", "é", "東京"]),
                pick(&mut rng, &["", "+", "-", "_2"]),
            ]
            .concat()
        };
        let (answer, other) = (label(), label());
        let reply = dressed(&mut rng, &answer, &other);
        assert_eq!(
            stated(&reply, &labels(&format!("{answer}/{other}"))),
            [answer],
            "{reply}"
        );

        let (thousands, rest) = (1 + rng.index(999), rng.index(1000));
        let (sign, currency, comma) = (
            pick(&mut rng, &["", "-", "−"]),
            pick(&mut rng, &["", "$", "€"]),
            pick(&mut rng, &["", ",", " "]),
        );
        let reply = dressed(
            &mut rng,
            &format!("{sign}{currency}{thousands}{comma}{rest:03}"),
            "7",
        );
        let size = (1000 * thousands + rest) as f64;
        assert_eq!(
            number(&reply),
            Some(if sign.is_empty() { size } else { -size }),
            "{reply}"
        );
    }
}

#[test]
fn no_text_makes_a_reader_panic() {
    let pieces = [
        "é", "A", " ", "\n", "1", ",", ".", "=", "(", ")", "{", "}", "\\boxed{", "Answer:", "**",
        "½", "²", "不", "-", "<answer>", "</", " or ", "\"", "#### ",
    ];
    let (mut rng, single, sets) = (Rng::new(0), labels("A/é/1/./**"), labels("A/A, é"));
    for _ in 0..5000 {
        let reply = String::from_iter((0..rng.index(12)).map(|_| pick(&mut rng, &pieces)));
        assert!(stated(&reply, &single).len() <= 5 && stated(&reply, &sets).len() <= 12);
        assert!(number(&reply).is_none_or(f64::is_finite));
    }
}
