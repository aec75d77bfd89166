//! Properties of the parsers and the formatter, checked on seeded random text.

use lang::{Quoted, Value, eval_constant, eval_expr, parse_expression, parse_file, parse_template};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::support::SCOPE;

const FRAGMENTS: &[&str] = &[
    "a", "é", "1", "1e", ".", "*", "-", "!", "?", ":", "::", ",", "=", "=>", "...", " ", "\n", "\r", "(",
    ")", "[", "]", "{", "}", "\"", "\\", "\\u", "$", "${", "%{", "~", "for ", " in ", "if ", "else", "endif",
    "<<E\n", "<<-E\n", "\nE\n", "#", "/*", "*/", "null", "\u{feff}",
];

fn generate_fragment_text() -> impl Strategy<Value = String> {
    vec(select(FRAGMENTS), 0..12).prop_map(|fragments| fragments.concat())
}

/// Generates a valid constant expression with `@` wherever a line break is allowed.
fn generate_expression() -> impl Strategy<Value = String> {
    let leaf = select(&["1", "-2.5", "true", "null", "\"a$${\"", "<<-E\n  x\n   y\n  E\n"][..])
        .prop_map(str::to_owned);
    leaf.prop_recursive(4, 24, 2, |inner| {
        let forms = &[
            "(@A@==@B@)",
            "[@A@,@B@,@]",
            "{@k = (A), k : (@B@)}",
            "[@for @k@,@v in @[A]@:@[v, k, B]@][@0@]",
            "{@for v in [A] :@\"k\"@=>@[v, B]...@}",
            "\"${@[A, B]@}\"",
            "\"%{@if @!@(A == B)@~} n%{@endif@}\"",
        ];
        (select(&forms[..]), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    })
}

fn eval_argument(text: &str) -> Value {
    eval_constant(&parse_file("main.tf", text).unwrap().extract_attributes(&mut Vec::new())[0].expr).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arbitrary_text_parses_or_reports_error_with_span(texts in vec(generate_fragment_text(), 8)) {
        for text in texts {
            let errors = [
                parse_file("a.tf", &format!("a = {text}")).err(),
                parse_file("a.json", &format!("{{\"a\": [{text}]}}")).err(),
                parse_expression("a", &text).err(),
                parse_template("a", &text).err(),
            ];
            for error in errors.iter().flatten().flatten() {
                prop_assert!(error.render(false).contains("--> a"));
            }
        }
    }

    #[test]
    fn quoted_text_round_trips(text in generate_fragment_text()) {
        let expr = parse_expression("a", &Quoted(&text).to_string()).unwrap();
        prop_assert_eq!(eval_constant(&expr).unwrap(), Value::string(text));
    }

    #[test]
    fn comments_and_line_breaks_in_brackets_are_ignored(text in generate_expression(), gap in select(&["\n", "\r\n", " # }\n", "/*\n\"*/"][..])) {
        prop_assert_eq!(eval_argument(&format!("a = {}\n", text.replace('@', gap))), eval_argument(&format!("a = {}\n", text.replace('@', ""))));
    }

    #[test]
    fn formatting_preserves_value(text in generate_expression(), gap in select(&["", "  ", "\n", " # c\n"][..])) {
        let text = format!("a = {}\n", text.replace('@', gap));
        prop_assert_eq!(eval_argument(&lang::format_source("main.tf", &text).unwrap()), eval_argument(&text));
    }

    #[test]
    fn json_string_evaluates_like_its_expression(text in generate_expression()) {
        let text = text.replace('@', "\n");
        let json = serde_json::json!({"a": format!("${{{text}}}")}).to_string();
        let attribute = parse_file("a.json", &json).unwrap().extract_attributes(&mut Vec::new()).remove(0);
        prop_assert_eq!(eval_expr(&attribute.expr, &*SCOPE).unwrap(), eval_argument(&format!("a = {text}\n")));
    }
}
