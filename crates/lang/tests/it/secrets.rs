//! Redaction by content. The registry is shared by all tests, so each one uses secrets of its own.

use base64::prelude::*;
use lang::secrets::{self, OutputKind, PLACEHOLDER, SecretSet};
use lang::{Diagnostic, Marks, SourceFile, Span, Value};

fn build_secret(text: &str) -> Value {
    Value::string(text).marked(Marks::SENSITIVE)
}

fn redact_secret(secret: &str, text: &str) -> String {
    SecretSet::from_value(&build_secret(secret)).redact_text(text)
}

#[test]
fn common_encodings_are_recognised() {
    let secret = "p&ss <w\"ö/rd>😀\\9";
    let encodings = [
        secret.to_owned(),
        r#"p&ss <w\"ö/rd>😀\\9"#.into(),
        r#"p\u0026ss \u003cw\"ö/rd\u003e😀\\9"#.into(),
        r#"p&ss <w\"\u00f6\/rd>\ud83d\ude00\\9"#.into(),
        r#"p&ss <w\"\xc3\xb6/rd>\U0001f600\\9"#.into(),
        r#"p\\u0026ss \\u003cw\\\"ö/rd\\u003e😀\\\\9"#.into(),
        "p%26ss%20%3Cw%22%C3%B6/rd%3E%F0%9F%98%80%5C9".into(),
        "p%26ss+%3cw%22%c3%b6%2frd%3e%f0%9f%98%80%5c9".into(),
        "p&amp;ss &lt;w&#34;ö&#x2F;rd&gt;😀\\9".into(),
        hex::encode(secret),
        BASE64_STANDARD.encode(secret),
        BASE64_URL_SAFE_NO_PAD.encode(format!("a:{secret}")),
        BASE64_STANDARD.encode(format!("abc:{secret}.")),
        BASE64_STANDARD.encode(serde_json::json!({"key": secret}).to_string()),
    ];
    for encoded in encodings {
        assert_eq!(
            redact_secret(secret, &format!("got [{encoded}].")),
            format!("got [{PLACEHOLDER}]."),
            "{encoded}"
        );
    }
}

#[test]
fn each_line_of_a_secret_is_recognised() {
    let redacted = redact_secret("{\r\n  first-line\r\n  second-line\r\n}", "> {\n> second-line\n");
    assert_eq!(redacted, format!("> {{\n> {PLACEHOLDER}\n"));
}

#[test]
fn ordinary_words_do_not_corrupt_text() {
    assert_eq!(redact_secret("true", "it is true"), "it is true");
    assert_eq!(redact_secret("test", "the latest test"), format!("the latest {PLACEHOLDER}"));
    assert_eq!(redact_secret("value", PLACEHOLDER), PLACEHOLDER);

    secrets::register_value(&build_secret("swordfish"));
    assert_eq!(secrets::redact_text("a swordfish", OutputKind::Message), "a swordfish");
    assert_eq!(secrets::redact_text("a swordfish", OutputKind::External), format!("a {PLACEHOLDER}"));
}

#[test]
fn malformed_escapes_are_unchanged() {
    let text =
        r"\ \u \u12 \ud83d \ud83d\u \u{} \u{110000} \xZZ \U99999999 % %4 %zz & &#; &#x; &#99999999; $${ é\";
    assert_eq!(redact_secret("absent-secret", text), text);
}

#[test]
fn url_passwords_are_redacted_without_registration() {
    let text = "postgres://app:p@ss@db/x?password=other&a=b https://host:443/a@b";
    let expected =
        format!("postgres://app:{PLACEHOLDER}@db/x?password={PLACEHOLDER}&a=b https://host:443/a@b");
    assert_eq!(secrets::redact_text(text, OutputKind::Message), expected);
}

/// Comparing each secret with each position would take more than 10^10 steps.
#[test]
fn many_similar_secrets_and_repetitive_text_are_searched() {
    let similar = (0..20_000).map(|index| build_secret(&format!("password-{index}-x")));
    let secrets =
        SecretSet::from_value(&Value::tuple(similar.chain([build_secret(&"a ".repeat(50_000))]).collect()));
    let text = format!("{}{}password-19999-x", "a ".repeat(200_000), "password-1 ".repeat(20_000));
    let redacted = secrets.redact_text(&text);
    assert!(redacted.starts_with(PLACEHOLDER) && redacted.ends_with(&format!("password-1 {PLACEHOLDER}")));
}

#[test]
fn every_format_of_a_diagnostic_is_redacted() {
    secrets::register_value(&build_secret("format-canary"));
    let file = SourceFile::new("main.tf", "name = \"format-canary\"");
    let error = Diagnostic::error("format-canary", "format-canary")
        .with_note("format-canary")
        .at(&Span::new(&file, 0..4));
    let formats = format!("{error} {} {}", error.render(false), serde_json::json!(error));
    assert!(formats.contains("main.tf:1:1") && !formats.contains("canary"), "{formats}");
}

#[test]
fn source_lines_that_may_contain_secret_are_not_quoted() {
    let is_quoted = |name: &str, text: &str| {
        let offset = text.find("MARKER").unwrap();
        let span = Span::new(&SourceFile::new(name, text), offset..offset + 1);
        Diagnostic::error("Invalid", "").at(&span).render(false).contains("MARKER")
    };
    for text in [
        "variable \"a\" {\n  default = \"MARKER\n  sensitive = true\n}",
        "variable \"a\" {\n  ephemeral = true\n  default = <<EOT\nMARKER\n",
        "output \"a\" {\n  value = { b = \"MARKER\" c }\n  sensitive = true\n}",
        "provider \"a\" {\n  client_secret = \"MARKER\n}",
        "locals { a = sensitive(\"MARKER) }",
        "module \"a\" { source = \"git::https://user:MARKER@host/a }",
    ] {
        assert!(!is_quoted("main.tf", text), "{text}");
    }
    assert!(!is_quoted("other/cairn.hcl", "state { url = MARKER }"));
    assert!(!is_quoted(
        "main.tf.json",
        "{\"variable\": {\"a\": {\"default\": \"MARKER\",\n\"sensitive\": true"
    ));
    for text in [
        "variable \"a\" {\n  default = \"MARKER\"\n}\nvariable \"b\" {\n  sensitive = true\n}",
        "variable \"a\" {\n  sensitive = true\n  type = MARKER\n}",
        "provider \"a\" {\n  password = var.MARKER\n}",
    ] {
        assert!(is_quoted("main.tf", text), "{text}");
    }
}
