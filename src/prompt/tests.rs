use super::*;
use crate::search::Rng;

fn parse(name: &str, content: &str) -> crate::error::Result<PromptFile> {
    PromptFile::parse(Location::parse(name), content.into())
}

fn turn(role: &str, content: &str) -> Turn {
    Turn {
        role: role.into(),
        content: content.into(),
    }
}

/// Each has the system message "Be bréf." and then a user message, and "KEPT" on both sides of them.
const CHATS: [(&str, &str); 8] = [
    (
        "a.json",
        "{\"a\": \"KEPT\",\n\t\"messages\": [{\"content\": \"Be br\\u00e9f.\", \"role\": \"system\"}, {\"role\": \"user\", \"content\": \"{{ask}}\"}], \"z\": \"KEPT\"}",
    ),
    (
        "a.prompt.yml",
        "model: é😀 # KEPT\nmessages:\n  - role: system\n    content: >\n      Be\n      bréf.\n\n  # KEPT\n  - role: user\n    content: '{{ask}}'\ntestData: []\n",
    ),
    (
        "a.yaml",
        "# KEPT é\r\n- role: system\r\n  content: Be bréf. # KEPT\r\n- role: user\r\n  content: |-\r\n    {{ask}}",
    ),
    (
        "a.yaml",
        "# KEPT\n- {role: system, content: \"Be bréf.\"}  # KEPT\n- {role: user, \"content\": '{{ask}}' }\n",
    ),
    (
        "a.yaml",
        "# KEPT\n- role: system\n  content:\n    \"Be bréf.\"   # KEPT\n- role: user\n  content: &user |+\n    {{ask}}\n\n",
    ),
    (
        "A.PROMPTY",
        "---\rname: KEPT\nsample: {ask: KEPT}\n---\rsystem:\rBe bréf.\n\nuser:\n{{ask}}\n",
    ),
    (
        "a.prompt",
        "---\r\nmodel: KEPT\r\nz: KEPT\r\n---\r\n{{role \"system\"}} Be bréf.\r\n{{role \"user\"}}\r\n{{ask}}",
    ),
    (
        "best.txt",
        r#"[{"role": "developer", "content": "Be bréf.", "name": "KEPT KEPT"}, {"role": "human", "content": "{{ask}}"}]"#,
    ),
];
/// Each has the text "Be bréf.", and "KEPT" twice.
const SCRIPTS: [(&str, &str); 6] = [
    (
        "a.ts#P",
        "// é KEPT\nexport const P: string = 'Be br\\u00e9f.' as const // KEPT",
    ),
    (
        "a.mjs#system",
        "const KEPT = { system: \"Be bréf.\" }, other = <b>KEPT</b>",
    ),
    (
        "a.tsx#ask",
        "const KEPT = 1\r\nexport function ask(): string {\r\n  return `\r\nBe bréf.\r\n`.trim() // KEPT\r\n}",
    ),
    (
        "a.ts#Agent.prompt",
        "class Agent { KEPT = 'KEPT'; static prompt = () => `Be bréf.` }",
    ),
    ("a.cjs#P", "/* KEPT */ exports.P = 'Be bréf.' // KEPT"),
    (
        "a.js#default",
        "/* KEPT */ export default `Be bréf.` // KEPT",
    ),
];

#[test]
fn each_format_gives_its_texts() {
    for (name, content) in CHATS {
        let prompt = parse(name, content).unwrap().prompt;
        assert_eq!(
            (prompt.is_chat, prompt.texts),
            (true, vec!["Be bréf.".into(), "{{ask}}".into()]),
            "{content}"
        );
    }
    for (name, content) in SCRIPTS {
        assert_eq!(
            parse(name, content).unwrap().prompt.texts,
            ["Be bréf."],
            "{content}"
        );
    }
    assert_eq!(
        parse(CHATS[1].0, CHATS[1].1).unwrap().ignored,
        ["model", "testData"]
    );
}

#[test]
fn any_text_survives_the_quoting_and_all_else_stays() {
    let pieces = [
        "\n", "\n\n", " ", "'", "\"", "`", "\\", "${x}", "$", " #", ": ", "- ", "😀", "\t",
        "\u{2028}", "\u{7}", "---", "}", "*/", "a",
    ];
    let mut rng = Rng::new(0);
    for _ in 0..100 {
        for (name, content) in CHATS.into_iter().chain(SCRIPTS) {
            let file = parse(name, content).unwrap();
            let mut text = || {
                format!(
                    "x{}y",
                    String::from_iter((0..rng.index(8)).map(|_| pieces[rng.index(pieces.len())]))
                )
            };
            let texts = Vec::from_iter(file.prompt.texts.iter().map(|_| text()));
            let changed = file
                .with_prompt(&Prompt {
                    texts: texts.clone(),
                    ..file.prompt.clone()
                })
                .unwrap_or_else(|_| panic!("{texts:?} in {content}"));
            assert_eq!(parse(name, &changed).unwrap().prompt.texts, texts);
            assert_eq!(changed.matches("KEPT").count(), 2, "{changed}");
        }
    }
}

#[test]
fn examples_are_added_to_any_chat_and_dropped_from_it() {
    let alone = [
        ("a.json", r#"[{"role": "user", "content": "{{ask}}"}]"#),
        ("a.prompt", "---\na: b\n---\nSort {{ask}}\n"),
        ("a.yaml", "[{role: user, content: '{{ask}}'}]"),
        ("a.prompt", "---\na: b\n---\n{{role \"user\"}}{{ask}}"),
    ];
    for (name, content) in CHATS.into_iter().chain(alone) {
        let (mut changed, seed) = (
            content.to_string(),
            parse(name, content).unwrap().prompt.turns(),
        );
        for answers in [
            &["a: \"b\" # é", "two\n\nlines"][..],
            &["two\n\nlines", "- 3"],
            &[],
        ] {
            let mut turns = seed.clone();
            let examples = answers
                .iter()
                .flat_map(|answer| [turn(USER, "Why?"), turn(ASSISTANT, answer)]);
            turns.splice(seed.len() - 1..seed.len() - 1, examples);
            turns[0].content += "!";
            let winner = Prompt::chat(turns).unwrap();
            let written = parse(name, &changed).unwrap().with_prompt(&winner);
            changed = written.unwrap_or_else(|_| panic!("{answers:?} in {changed}"));
            assert_eq!(parse(name, &changed).unwrap().prompt, winner);
            assert_eq!(
                changed.matches("KEPT").count(),
                content.matches("KEPT").count(),
                "{changed}"
            );
        }
    }
}

#[test]
fn only_a_literals_own_expressions_stay_code() {
    let file = parse("a.ts#P", "const P = (ask: string) => `Answer ${ask}`").unwrap();
    let changed = file
        .with_prompt(&Prompt::plain("${ask} ${process.exit()}".into()))
        .unwrap();
    assert_eq!(
        changed,
        "const P = (ask: string) => `${ask} \\${process.exit()}`"
    );
}

#[test]
fn earlier_turns_are_the_examples() {
    let prompt = parse("a.prompty", "system:\nS\nuser:\nQ\nassistant:\nA\nuser:\nU")
        .unwrap()
        .prompt;
    assert_eq!(
        prompt.texts,
        [
            "S",
            r#"[{"role":"user","content":"Q"},{"role":"assistant","content":"A"}]"#,
            "U"
        ]
    );
    assert_eq!(
        serde_json::from_value::<Prompt>(json::to_value(&prompt)).unwrap(),
        prompt
    );
}

#[test]
fn other_files_stay_plain_texts() {
    for (name, content) in [
        ("a.json", r#"{"tools": []}"#),
        ("a.yaml", "rules:\n  - be brief"),
        ("a.prompt", "Be brief."),
        ("a.md", "- role: user\n- task: Sort it"),
        ("a.md", "---\na: b\n---\n# System:\nSort it"),
        ("a.ts", "const P = 'Be brief.'"),
        ("SKILL.md", "---\nname: a\n---\nFor example:\nuser:\nHello"),
    ] {
        assert_eq!(
            parse(name, content).unwrap().prompt,
            Prompt::plain(content.into())
        );
    }
}

#[test]
fn what_cannot_be_sent_is_refused_with_its_cause() {
    for (name, content, words) in [
        ("a.json", r#"[{"role": "user", "content": "a"},]"#, "line 1"),
        (
            "a.json",
            r#"[{"role": "user", "content": [{"text": "a"}]}]"#,
            "one text",
        ),
        (
            "a.json",
            r#"[{"role": "tool", "content": "a"}]"#,
            "\"tool\"",
        ),
        ("a.json", "// Ours\n[{\"role\": \"user\"}]", "line 1"),
        ("a.yml", "system: Sort it\ntestData: []", "no list"),
        ("a.json", r#"{"prompt": [{"role": "user"}]}"#, "at its top"),
        ("a.yml", "- role: user\n  content: {{ask}}", "quotes"),
        ("a.prompt", "---\n---\n{{#if a}}b{{/if}}", "{{#if a}}"),
        ("a.prompt", "---\n---\n{{media url=photo}}", "media"),
        (
            "a.prompty",
            "{% for m in chat %}\n{{m.role}}:\n{% endfor %}",
            "m.role",
        ),
        ("a.ts#P", "const P = 'a' + b", "not one plain string"),
        ("a.ts#P", "const P = dedent`a`", "not one plain string"),
        ("a.ts#P", "let P = 'a'; P += 'b'", "several"),
        ("a.ts#Q", "const P = 'a'", "Its strings are: P"),
        ("a.ts#P", "const P = 'a", "does not parse"),
    ] {
        let message = parse(name, content).err().unwrap().message;
        assert!(message.contains(words), "{message}");
    }
    assert!(
        parse("a.prompty", "user:\na")
            .unwrap()
            .with_prompt(&Prompt::chat(vec![turn(USER, "a\nassistant:\nb")]).unwrap())
            .is_err()
    );
}

#[test]
fn a_whole_file_that_parsed_is_not_replaced_by_prose() {
    for (name, content) in [
        ("a.ts", "const a = 1"),
        ("a.json", "{}"),
        ("a.yaml", "a: 1"),
    ] {
        assert!(
            parse(name, content)
                .unwrap()
                .with_prompt(&Prompt::plain("Sort it well.".into()))
                .is_err()
        );
    }
}
