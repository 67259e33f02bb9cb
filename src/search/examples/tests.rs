use super::*;
use crate::search::Rng;

const TEXT: ExamplePlace = ExamplePlace {
    form: ExampleForm::Text,
    component: 0,
};
const TURNS: ExamplePlace = ExamplePlace {
    form: ExampleForm::Turns,
    component: 0,
};

fn example(input: &str, output: &str) -> WorkedExample {
    WorkedExample {
        input: input.into(),
        output: output.into(),
    }
}

#[test]
fn whatever_a_place_can_hold_comes_back_as_it_went_in() {
    let pieces = [
        "é",
        "\n",
        "\n\n",
        "user\n",
        "assistant\n",
        "-",
        OPEN,
        CLOSE,
        "{{a}}",
        "\"",
        "x",
    ];
    let texts = [
        "",
        "Sort it.",
        "Sort it.\n\n{{text}}\n\nNow.",
        "---\na: b\n---\n{x}",
        "A\n# EVOLVE-BLOCK-START\nB\n# EVOLVE-BLOCK-END",
    ];
    let fixed_turn = r#"[{"role":"system","content":"Mind {{text}}."}]"#;
    let (mut rng, mut held) = (Rng::new(0), 0);
    for _ in 0..3000 {
        let mut text =
            || String::from_iter((0..=rng.index(3)).map(|_| pieces[rng.index(pieces.len())]));
        let given = [(); 3].map(|()| example(text().trim(), text().trim()));
        for (place, rest) in [
            (TEXT, texts[rng.index(texts.len())]),
            (TURNS, ["", fixed_turn][rng.index(2)]),
        ] {
            let examples = Vec::from_iter(given.iter().filter(|one| place.can_hold(one)).cloned());
            held += examples.len();
            assert_eq!(
                place.split(&place.join(rest, &examples)),
                (rest.into(), examples)
            );
        }
    }
    assert!(held > 3000);
}

#[test]
fn the_block_stands_before_the_rows_input_and_inside_what_may_change() {
    let block = "Examples:\n\nuser\na\nassistant\nb\n\n---";
    for (text, wanted) in [
        ("Sort it.", "Sort it.\n\n@"),
        (
            "Sort it.\n\nTicket: {{text}}\n\nNow.",
            "Sort it.\n\n@\n\nTicket: {{text}}\n\nNow.",
        ),
        (
            "Sort it.\nThe note:\n\n{{text}}",
            "Sort it.\n@\n\nThe note:\n\n{{text}}",
        ),
        (
            "Sort it.\n\n<note>\n\n{text}\n</note>",
            "Sort it.\n\n@\n\n<note>\n\n{text}\n</note>",
        ),
        (
            "---\nname: {a}\n---\nSort {text}.",
            "---\nname: {a}\n---\n@\n\nSort {text}.",
        ),
        (
            "EVOLVE-BLOCK-START\nSort.\nEVOLVE-BLOCK-END",
            "EVOLVE-BLOCK-START\nSort.\n@\n\nEVOLVE-BLOCK-END",
        ),
    ] {
        assert_eq!(
            TEXT.join(text, &[example("a", "b")]),
            wanted.replace('@', block)
        );
    }
}

#[test]
fn a_users_own_examples_in_another_form_are_part_of_the_text() {
    let text = "Sort it.\nExamples:\n\nInput: a\nOutput: b\n\nBe kind.";
    assert_eq!(TEXT.split(text), (text.into(), Vec::new()));
}
