//! Rendering and redaction of diagnostics.

use lang::{Diagnostic, SourceFile, Span, parse_source, suggest_name};
use serde_json::json;

use crate::support::eval_value;

fn build_port_error() -> Diagnostic {
    let span = Span::new(&SourceFile::new("app/main.tf", "a = 1\r\npört = \"x\"\r\n"), 15..18);
    Diagnostic::error("Invalid port", "A number is required.").at(&span).with_address("web.a[0]")
}

#[test]
fn text_shows_the_source_line() {
    let expected = r#"error: Invalid port
 --> app/main.tf:2:8
  |
2 | pört = "x"
  |        ^^^
  |
  = in: web.a[0]
  = A number is required.
  = note: var.x is 1"#;
    assert_eq!(build_port_error().with_note("var.x is 1").render(false), expected);
}

#[test]
fn json_has_the_range() {
    let range = json!({"filename": "app/main.tf", "start": {"line": 2, "column": 8}, "end": {"line": 2, "column": 11}});
    let expected = json!({
        "severity": "error", "summary": "Invalid port", "detail": "A number is required.", "address": "web.a[0]", "range": range,
    });
    assert_eq!(serde_json::to_value(build_port_error()).unwrap(), expected);
}

#[test]
fn control_characters_are_replaced() {
    let control_text = "a\x1b[2J\u{9b}\r\u{202e}b";
    let span = Span::new(&SourceFile::new(control_text, control_text), 1..3);
    let error = Diagnostic::error(control_text, control_text)
        .at(&span)
        .with_address(control_text)
        .with_note(control_text)
        .with_label(&span, control_text);
    for text in [error.render(false), error.to_string()] {
        assert!(!text.contains(['\x1b', '\u{9b}', '\r', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn secret_file_error_has_position_but_no_source() {
    for (name, text) in [
        ("a.tfvars", "password = \"a\" canary"),
        ("a.tfvars", "password = \"canary\\q\""),
        ("a.tfvars.json", "{\"password\": canary}"),
    ] {
        let errors = parse_source(&SourceFile::secret(name, text)).unwrap_err();
        let rendered = format!("{} {errors:?} {}", errors[0].render(false), json!(errors));
        assert!(rendered.contains(&format!("{name}:1:")) && !rendered.contains("canary"), "{rendered}");
    }
}

#[test]
fn redaction_replaces_every_encoding_of_secret() {
    let secrets = eval_value(r#"{a = sensitive(["p\"w0rd", "w0rd-2", 7]), b = token, c = "public"}"#);
    let error =
        Diagnostic::error("bad t0ken", r#"p"w0rd-2, "p\"w0rd", 7 of 70 public"#).redact_value(&secrets);
    assert_eq!(error.summary, "bad (sensitive value)");
    assert_eq!(error.detail, r#"(sensitive value), "(sensitive value)", (sensitive value) of 70 public"#);
}

#[test]
fn redaction_omits_source_line_that_contains_secret() {
    let rendered = build_port_error().redact_value(&eval_value("sensitive(\"x\")")).render(false);
    assert!(rendered.contains("app/main.tf:2:8") && !rendered.contains("\"x\""), "{rendered}");
}

#[test]
fn only_similar_names_are_suggested() {
    assert_eq!(suggest_name("regoin", ["reason", "region"]), Some("region"));
    assert_eq!(suggest_name("id", ["to", "arn"]), None);
}

#[test]
fn a_syntax_error_has_the_header_of_its_block() {
    let errors = lang::parse_file("main.tf", "locals {}\noutput a {\n  value = 1 +\n}\nstray\n").unwrap_err();
    let headers: Vec<_> =
        errors.iter().map(|error| error.span.as_ref().unwrap().find_block_header()).collect();
    assert_eq!(headers, [Some("output \"a\""), None]);
}
