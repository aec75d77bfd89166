//! Expressions with results recorded from Terraform. `CASES=PREFIX` runs the cases whose ID starts with
//! `PREFIX`.

use lang::codec::json;
use lang::{Kind, Marks, Value};
use serde_json::{Value as Json, json};

use crate::support::{SCOPE, get_corpus_directory};

/// Cases whose result is sensitive in Cairn, though Terraform drops the mark. See `docs/differences.md`.
const KEPT_SENSITIVE: &str = include_str!("../../../../tests/conformance/expressions/kept-sensitive.txt");

#[test]
fn expression_results_match_terraform() {
    let prefix = std::env::var("CASES").unwrap_or_default();
    let mut cases = read_cases();
    cases.retain(|case| case["id"].as_str().unwrap().starts_with(&prefix));
    assert!(!cases.is_empty(), "no case has an id that starts with {prefix:?}");
    let failures: Vec<String> = cases.iter().filter_map(find_mismatch).collect();
    assert!(
        failures.is_empty(),
        "{}\n{} of {} cases differ",
        failures.join("\n"),
        failures.len(),
        cases.len()
    );
}

fn read_cases() -> Vec<Json> {
    let cases_directory = std::env::var_os("CASES_DIR").map_or_else(get_corpus_directory, Into::into);
    let mut files: Vec<_> =
        std::fs::read_dir(cases_directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort();
    let text: String = files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn find_mismatch(case: &Json) -> Option<String> {
    let mut expected = case.clone();
    let fields = expected.as_object_mut().unwrap();
    let (id, source) = (fields.remove("id").unwrap(), fields.remove("expr").unwrap());
    if KEPT_SENSITIVE.lines().any(|kept| id == kept) {
        assert_eq!(
            fields.insert("sensitive".into(), true.into()),
            None,
            "{id} is listed in kept-sensitive.txt, but is also sensitive in Terraform"
        );
    }
    let expected_error = fields.get("error").and_then(Json::as_str);
    let actual = match lang::parse_expression("case.tf", source.as_str().unwrap())
        .map(|expr| lang::eval_expr(&expr, &*SCOPE))
    {
        // Cairn's syntax error messages differ from Terraform's.
        Err(_) if expected_error.is_some() => return None,
        Err(errors) => json!({"syntax error": errors[0].to_string()}),
        Ok(Ok(value)) => describe_value(&value),
        Ok(Err(mut errors)) => match errors.remove(0) {
            error
                if expected_error.is_some_and(|summary| {
                    normalize_summary(summary) == normalize_summary(&error.summary)
                }) =>
            {
                return None;
            }
            error => json!({"error": error.to_string()}),
        },
    };
    (actual != expected).then(|| format!("{id} {source}\n  expected {expected}\n  actual   {actual}"))
}

/// Maps equivalent summaries to one. Cairn attributes an error to an argument whenever it can, and to a
/// provider only if the call names one.
fn normalize_summary(summary: &str) -> &str {
    match summary {
        "Invalid function argument" | "Not enough function arguments" | "Too many function arguments" => {
            "Error in function call"
        }
        "Unknown provider function" => "Call to unknown function",
        _ => summary,
    }
}

fn describe_value(value: &Value) -> Json {
    let mut result = json!({"value": json::to_untyped_json(value), "type": value.ty()});
    if !value.is_wholly_known() {
        result["unknown"] = build_unknown_mask(value);
    }
    if value.deep_marks().contains(Marks::SENSITIVE) {
        result["sensitive"] = true.into();
    }
    result
}

fn build_unknown_mask(value: &Value) -> Json {
    match value.kind() {
        Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
            elements.iter().map(build_unknown_mask).collect()
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            let masks = entries.iter().map(|(name, value)| (name.as_str(), build_unknown_mask(value)));
            masks.filter(|(_, mask)| *mask != false).collect()
        }
        _ => Json::Bool(!value.is_known()),
    }
}
