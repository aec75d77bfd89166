//! The JSON syntax.

use lang::{BodySpec, Content, Diagnostics, Expr, eval_constant, eval_expr, parse_file};

use crate::support::{SCOPE, eval_value};

const SPEC: BodySpec = BodySpec::new(&["a"], &[("plain", &[]), ("named", &["type", "name"])]);

fn read_content(text: &str) -> (Content, Diagnostics) {
    let mut errors = Vec::new();
    (parse_file("main.tf.json", text).unwrap().extract_content(&SPEC, &mut errors), errors)
}

fn parse_json_expr(json: &str) -> Expr {
    read_content(&format!("{{\"a\": {json}}}")).0.expr("a").unwrap().clone()
}

#[test]
fn strings_and_keys_are_templates() {
    let expr = parse_json_expr(r#"{"${var.name}": ["${1 + 1}", "x${\"\\n\"}", "$${y}", 0.10, null]}"#);
    assert_eq!(
        eval_expr(&expr, &*SCOPE).unwrap(),
        eval_value(r#"{ orchard = [2, "x\n", "$${y}", 0.1, null] }"#)
    );
}

#[test]
fn strings_are_plain_text_in_a_constant() {
    assert_eq!(
        eval_constant(&parse_json_expr(r#"["${a", "$${b}", "${\"c\"}"]"#)).unwrap(),
        eval_value(r#"["$${a", "${"$$"}{b}", "$${\"c\"}"]"#)
    );
}

#[test]
fn invalid_template_fails_only_when_evaluated() {
    let errors = eval_expr(&parse_json_expr(r#""${a""#), &*SCOPE).unwrap_err();
    assert_eq!(errors[0].summary, "Unclosed interpolation");
}

#[test]
fn spans_in_string_account_for_escapes() {
    let references = parse_json_expr(r#""\n\u00e9\ud83d\ude00é ${var.tags[\"k\"]}""#).collect_references();
    assert_eq!(references[0].span.text(), r#"var.tags[\"k\"]"#);
}

#[test]
fn static_analysis_parses_string_content() {
    assert_eq!(parse_json_expr(r#""aws.east[0]""#).as_reference().unwrap().to_string(), "aws.east[0]");
    assert_eq!(parse_json_expr(r#""all""#).as_keyword().unwrap().as_str(), "all");
    assert_eq!(parse_json_expr(r#""list(string)""#).as_call().unwrap().name.as_str(), "list");
    assert!(parse_json_expr(r#""${aws.east}""#).as_reference().is_none());
    assert!(parse_json_expr("null").as_keyword().is_none());
}

#[test]
fn blocks_are_objects_or_arrays_at_every_level() {
    let (content, errors) = read_content(
        r#"[{"named": [{"t": {"x": {}, "y": [{}, {}]}}], "plain": null}, {"named": {"u": {"z": {}}}, "plain": {}}]"#,
    );
    let headers: Vec<_> =
        content.blocks.iter().map(|block| format!("{} {:?}", block.kind, block.labels)).collect();
    let expected = [
        r#"named ["t", "x"]"#,
        r#"named ["t", "y"]"#,
        r#"named ["t", "y"]"#,
        r#"named ["u", "z"]"#,
        "plain []",
    ];
    assert_eq!((headers, errors), (expected.map(String::from).to_vec(), Vec::new()));
}

#[test]
fn comment_keys_are_dropped_from_bodies_only() {
    let (content, errors) = read_content(r#"{"//": 1, "//": 2, "a": {"//": 3}}"#);
    assert_eq!(errors, []);
    assert_eq!(eval_constant(content.expr("a").unwrap()).unwrap(), eval_value(r#"{ "//" = 3 }"#));
}

#[test]
fn duplicate_object_keys_are_rejected() {
    assert!(eval_expr(&parse_json_expr(r#"{"k": 1, "k": 2}"#), &*SCOPE).is_err());
}

#[test]
fn malformed_bodies_report_expected_summary() {
    for (text, summary) in [
        (r#"{"a": 1, "a": 2}"#, "Duplicate argument"),
        (r#"{"b": 1}"#, "Extraneous JSON object property"),
        (r#"{"plain": 1}"#, "Incorrect JSON value type"),
        (r#"{"named": {"t": {}}}"#, "Missing block label"),
    ] {
        assert_eq!(read_content(text).1[0].summary, summary);
    }
}

#[test]
fn invalid_json_is_rejected_with_position() {
    for (text, column) in
        [("{\"a\": 1,}", 9), ("{\"a\": 01}", 7), ("{} x", 4), ("{\"a\": \"\\x\"}", 7), ("", 1), ("1", 1)]
    {
        assert_eq!(
            parse_file("a.json", text).unwrap_err()[0].span.as_ref().unwrap().start().column,
            column,
            "{text}"
        );
    }
    assert_eq!(parse_file("a.json", &"[".repeat(1_000_000)).unwrap_err()[0].summary, "Nesting too deep");
}

#[test]
fn a_byte_order_mark_is_skipped() {
    assert_eq!(read_content("\u{feff}{\r\n\"a\": 1\r\n}").0.expr("a").unwrap().span.text(), "1");
}
