use super::*;
use serde_json::json;

const CLEAN: &str = "text,expected answer\n\"Café, \"\"now\"\"\nplease\",007\na; b,1.50\n";

fn read(bytes: impl AsRef<[u8]>, fields: &[&str]) -> Result<Vec<Value>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.XLSX");
    std::fs::write(&path, bytes).unwrap();
    let wanted = Wanted {
        fields: fields.iter().map(ToString::to_string).collect(),
        sheet: None,
        lifted: Vec::new(),
    };
    Ok(read_rows(&path, &wanted, &Warnings::default())?
        .iter()
        .map(|row| row.value.clone())
        .collect())
}

fn clean_rows() -> Vec<Value> {
    vec![
        json!({"text": "Café, \"now\"\nplease", "expected answer": "007"}),
        json!({"text": "a; b", "expected answer": "1.50"}),
    ]
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}")
            .encode_utf16()
            .flat_map(order)
            .collect()
    };
    let semicolons = "text;expected answer\n\"Café, \"\"now\"\"\nplease\";007\n\"a; b\";1.50";
    let lines = clean_rows()
        .iter()
        .map(|row| format!("{row}\r\n\r\n"))
        .collect::<String>();
    let files: Vec<Vec<u8>> = vec![
        CLEAN.into(),
        format!("\u{feff}{CLEAN}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        semicolons.into(),
        "text, expected answer\n\"Café, \"\"now\"\"\nplease\", 007\na; b,  \"1.50\"\n".into(),
        format!("```csv\n{CLEAN}```\n").into(),
        format!("```json\n// exported\n{lines}```").into(),
        format!("sep=;\n{semicolons}").into(),
        "text\texpected answer\n\"Café, \"\"now\"\"\nplease\"\t007\na; b\t1.50\n".into(),
        format!("Tickets,\n\n{CLEAN},\n\n").into(),
        format!("Tickets\nExported,March\n\n{CLEAN}").into(),
        CLEAN
            .replace("text,expected answer", " text , expected answer ,,")
            .into(),
        format!("\u{feff}{lines}").into(),
        serde_json::to_vec_pretty(&clean_rows()).unwrap(),
    ];
    for file in files {
        assert_eq!(
            read(&file, &[]).unwrap(),
            clean_rows(),
            "{}",
            String::from_utf8_lossy(&file)
        );
    }
}

#[test]
fn an_inch_mark_does_not_upset_a_file_with_spaces_after_commas() {
    let rows = read("item, note\n5\" disk, old\n\"a, b\", new\n", &[]).unwrap();
    assert_eq!(
        rows,
        [
            json!({"item": "5\" disk", "note": "old"}),
            json!({"item": "a, b", "note": "new"})
        ]
    );
}

#[test]
fn a_header_takes_the_spelling_of_the_flag() {
    let file = format!(
        "Made by,me\n{}",
        CLEAN.replace("text,expected answer", "TEXT,Expected_Answer")
    );
    assert_eq!(
        read(file, &["text", "expected answer"]).unwrap(),
        clean_rows()
    );
}

#[test]
fn a_workbook_is_read_from_the_sheet_with_the_wanted_columns() {
    let workbook = include_bytes!("../../__test__/fixtures/tickets.xlsx");
    let rows = read(workbook, &["text", "code"]).unwrap();
    assert_eq!(
        rows[0],
        json!({"text": "Café\nplease", "code": "007", "amount": "0.3", "day": "2026-03-01"})
    );
    assert_eq!(
        rows[1],
        json!({"text": "second", "code": "12", "amount": "", "day": ""})
    );
    assert!(read(workbook, &[]).unwrap_err().message.contains("--sheet"));
}

#[test]
fn a_number_formatted_as_a_code_keeps_its_zeros() {
    let rows = read(include_bytes!("../../__test__/fixtures/codes.xlsx"), &[]).unwrap();
    let shown: Vec<_> = rows
        .iter()
        .map(|row| row["value"].as_str().unwrap())
        .collect();
    assert_eq!(
        shown,
        ["007", "02134-0001", "1234", "-7", "2.5", "0.5", "1234.567"]
    );
}

#[test]
fn json_is_read_in_every_usual_shape() {
    for text in [
        r#"{"tags":[{"x":1}],"data":[{"a":"NaN"},{"a":null}]}"#,
        r#"{"cases":[{"a":"NaN"},{"a":NaN}]}"#,
        r#"{"a":{"0":"NaN","1":null}}"#,
        r#"{"0":{"a":"NaN"},"1":{"a":-Infinity}}"#,
        r#"{"columns":["a"],"index":[0,1],"data":[["NaN"],[null]]}"#,
    ] {
        assert_eq!(
            read(text, &["a"]).unwrap(),
            [json!({"a": "NaN"}), json!({"a": null})],
            "{text}"
        );
    }
}

#[test]
fn a_small_file_that_would_fill_the_memory_is_refused() {
    let wide: Vec<_> = (0..1000).map(|column| format!("c{column}")).collect();
    for (text, limit) in [
        (
            format!("{}\n{}", wide.join(","), "1\n".repeat(5000)),
            "3000000 cells",
        ),
        (format!("a,b\n{}1", ",".repeat(20_000)), "columns"),
        (format!("a\n{}", "1\n".repeat(500_010)), "500000 rows"),
        (
            format!("{},b\n{}", "a".repeat(100_000), "1,2\n".repeat(3000)),
            "256 MiB",
        ),
    ] {
        assert!(
            read(text, &["c0"]).unwrap_err().message.contains(limit),
            "{limit}"
        );
    }
}

#[test]
fn an_ambiguous_file_is_refused_with_its_line() {
    let cases: [(&[u8], &str); 10] = [
        (
            b"{\"train\":[{\"a\":1}],\"test\":[]}",
            "several splits (train, test)",
        ),
        (b"a,b\n1,2\n\n3,4,5\n6,7\n", "line 4: it has 3 cells"),
        (b"a,b\n1,2\n\"3,4\n5,6\n", "line 3: a quote opens"),
        (
            b"a,b\n\"Hi\" she said,2\n",
            "line 2: a cell starts with a quote",
        ),
        (b"a,a\n1,2\n", "line 1: two columns"),
        (b"{\"a\":1}\n{\"a\":}\n", "line 2: expected value"),
        (b"a,b\n\xc3\xa9,2\n\xe9,3\n", "line 3 is not UTF-8"),
        (b"a,b\r\xc3\xe4\xe5,2\r", "line 2 is not UTF-8"),
        (b"a\0,\0b\0\n\0", "line 1 has a NUL"),
        (b"PK\x03\x04 broken", "Save it again"),
    ];
    for (file, expected) in cases {
        let message = read(file, &[]).unwrap_err().message;
        assert!(
            message.contains(expected) && message.contains("rows.XLSX"),
            "{message}"
        );
    }
}

#[test]
fn rows_shared_between_splits_are_noticed_whatever_their_ids() {
    let rows = |id| {
        identify(
            vec![json!({"id": id, "text": "same"})],
            &Wanted::default(),
            None,
        )
    };
    let mut data = Dataset {
        train: rows("a"),
        validation: rows("b"),
        test: rows("c"),
        ..Dataset::default()
    };
    data.grouping.input_columns = vec!["text".into()];
    assert_eq!(data.validation_rows_in_train()[0].id, "b");
    assert_eq!(data.leave_out_seen_test_rows()[0].id, "c");
    assert!(data.test.is_empty());
}
