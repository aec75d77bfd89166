//! Behaviour that the conformance cases do not cover: messages, redaction, limits and provider calls.

use lang::{Host, Marks, Phase};

use crate::support::{CountingScope, eval_error, eval_value, evaluate_text, get_corpus_directory};

fn get_error_span_text(text: &str) -> String {
    eval_error(text).span.unwrap().text().to_owned()
}

#[test]
fn error_span_covers_invalid_subexpression() {
    assert_eq!(get_error_span_text("1 + var.name"), "var.name");
    assert_eq!(get_error_span_text("var.object.zones[7]"), "[7]");
    assert_eq!(get_error_span_text(r#""a${var.zones}b""#), "var.zones");
    assert_eq!(get_error_span_text(r#"join(",", var.tags)"#), "var.tags");
}

#[test]
fn errors_show_the_values_involved() {
    assert_eq!(eval_error("1 + var.name").notes, [r#"var.name is "orchard""#]);
    assert_eq!(
        eval_error("var.zones[var.n]").notes,
        ["var.zones is a list of string with 3 elements", "var.n is 3"]
    );
}

#[test]
fn misspellings_get_a_suggestion() {
    assert!(eval_error("var.object.zonse").detail.ends_with(r#"Did you mean "zones"?"#));
    assert!(eval_error(r#"var.tags["tier"]"#).detail.ends_with(r#"Did you mean "Tier"?"#));
    assert!(eval_error(r#"lookup(var.tags, "tier")"#).detail.ends_with(r#"Did you mean "Tier"?"#));
    assert!(eval_error("lenght([])").detail.ends_with(r#"Did you mean "length"?"#));
}

#[test]
fn inconsistent_branches_report_conflicting_types() {
    let detail = eval_error("true ? { a = [1] } : { a = [true] }").detail;
    assert!(
        detail.ends_with(r#"in the attribute "a", in element 0, one is a number and the other is a bool."#)
    );
}

#[test]
fn independent_errors_are_reported_together_and_a_loop_reports_once() {
    assert_eq!(evaluate_text("[var.tags.x, 1 + true]").unwrap_err().len(), 2);
    assert_eq!(evaluate_text("[for zone in var.zones : zone.id]").unwrap_err().len(), 1);
}

#[test]
fn errors_never_show_secrets() {
    let expressions = [
        "var.secret + 1",
        "var.tags[var.secret]",
        "{ (var.secret) = 1 }[\"plum\\u002d43\"]",
        "{ for x in [var.secret, var.secret] : x => 1 }",
        "[for x in sensitive([nonsensitive(var.secret)]) : x + 1]",
        "[for x in sensitive([nonsensitive(var.secret)]) : tonumber(x)]",
        "{ for i, x in sensitive([for _ in [1, 2] : nonsensitive(var.secret)]) : x => i }",
        "true ? { (var.secret) = [] } : { a = 1 }",
        "convert({ (var.secret) = [] }, map(string))",
        "try(var.tags[var.secret])",
        "lookup({ (var.secret) = 1 }, \"plum\\u002d43\")",
        "token + 1",
    ];
    for text in expressions {
        let rendered = eval_error(text).render(false);
        assert!(!rendered.contains("plum-42") && !rendered.contains("t0ken"), "{rendered}");
    }
}

#[test]
fn debug_and_display_hide_marked_parts() {
    let value = eval_value("{ a = var.secret, b = [token, 1] }");
    assert_eq!(value.to_string(), "{ a = (sensitive value), b = [(ephemeral value), 1] }");
    assert_eq!(format!("{value:?}"), value.to_string());
}

#[test]
fn ephemeral_marks_propagate() {
    for text in [
        r#""a${token}""#,
        "token == 1",
        "true ? 1 : token",
        "{ (token) = 1 }",
        "[for x in [1] : x if token != 1]",
    ] {
        assert_eq!(eval_value(text).marks(), Marks::EPHEMERAL, "{text}");
    }
}

#[test]
fn try_does_not_suppress_undeclared_name_error() {
    assert_eq!(eval_error("try(nope, 1)").summary, "Invalid reference");
    assert_eq!(eval_error("true ? 1 : nope").summary, "Invalid reference");
}

#[test]
fn constants_use_no_variables_or_functions() {
    let summary = |text| {
        let result = lang::eval_constant(&lang::parse_expression("test.tfvars", text).unwrap());
        result.unwrap_err().remove(0).summary
    };
    assert_eq!(summary("var.name"), "Variables not allowed");
    assert_eq!(summary("upper(1)"), "Function calls not allowed");
}

/// Builds an expression that applies `step` to `seed` `times` times, binding each result to `x`.
fn build_iterated_expression(seed: &str, step: &str, times: usize) -> String {
    (0..times).fold(seed.to_owned(), |inner, _| format!("[for x in [{inner}] : {step}][0]"))
}

#[test]
fn values_over_limit_are_rejected_inside_try() {
    let deep = build_iterated_expression("1", "[[[[[[[[[[x]]]]]]]]]]", 11);
    let wide = build_iterated_expression("1", "[x, x, x, x, x, x, x, x, x, x]", 9);
    for text in [deep, wide] {
        assert_eq!(eval_error(&format!("try({text}, 1)")).summary, "Value too large");
    }
    assert_eq!(eval_error("1e9000 * 1e9000").summary, "Operation failed");
}

#[test]
fn function_limit_errors_are_not_suppressed_by_try() {
    let too_wide = r#"format("%999999999d", 1)"#;
    for text in [
        too_wide.to_owned(),
        "setproduct(range(1000), range(1000), range(1000), range(1000))".to_owned(),
        format!(r#"jsondecode("{}{}")"#, "[".repeat(101), "]".repeat(101)),
        format!(r#"[for t in [{:?}] : templatestring(t, {{}})]"#, format!("$${{{too_wide}}}")),
    ] {
        assert!(eval_error(&format!("try({text}, 1)")).detail.contains("at most"), "{text}");
    }
}

#[test]
fn read_that_differs_from_plan_is_rejected() {
    let host =
        Host::new(".", Phase::Apply, None).with_expected_reads([("seen".to_owned(), "1".to_owned())].into());
    assert!(host.record_read("seen".into(), "1".into()).is_ok());
    assert!(host.record_read("new".into(), "2".into()).is_ok());
    assert!(host.record_read("seen".into(), "2".into()).is_err());
}

#[test]
fn try_does_not_suppress_changed_file_error() {
    let expr = lang::parse_expression("test.tf", r#"try(file("files/hello.txt"), "")"#).unwrap();
    let plan = CountingScope::new(Host::new(get_corpus_directory(), Phase::Plan, None));
    lang::eval_expr(&expr, &plan).unwrap();
    let changed = plan.host.get_read_digests().into_keys().map(|key| (key, "other".to_owned())).collect();
    let apply = CountingScope::new(
        Host::new(get_corpus_directory(), Phase::Apply, None).with_expected_reads(changed),
    );
    let errors = lang::eval_expr(&expr, &apply).unwrap_err();
    assert!(errors[0].detail.contains("plan again"), "{errors:?}");
}
