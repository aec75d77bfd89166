//! The native syntax, especially the inputs that `hcl::edit` alone parses incorrectly.

use lang::{Body, BodySpec, Diagnostic, MAX_NESTING, MAX_OPERATOR_CHAIN, MAX_SOURCE_BYTES, parse_file};

use crate::support::{SCOPE, eval_error, eval_value};

#[track_caller]
fn assert_equivalent(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(eval_value(text), eval_value(expected), "{text}");
    }
}

#[track_caller]
fn get_file_error(text: &str) -> Diagnostic {
    parse_file("main.tf", text).unwrap_err().remove(0)
}

fn eval_argument(body: &Body) -> lang::Value {
    lang::eval_expr(&body.extract_attributes(&mut Vec::new())[0].expr, &*SCOPE).unwrap()
}

#[test]
fn line_breaks_inside_brackets_are_ignored() {
    assert_equivalent(&[
        ("{for x in [1] : \"k\" => x # why\n + 1}", "{ k = 2 }"),
        ("[for x in true\n ? [1]\n : [2] : x]", "[1]"),
        ("\"%{ if true &&\n true }y%{ endif }\"", "\"y\""),
        ("[!\ntrue, -\n1, - /* c */ 2]", "[false, -1, -2]"),
        ("[for\r\nx in [1] : x]", "[1]"),
    ]);
}

#[test]
fn line_breaks_end_object_items() {
    assert_equivalent(&[
        ("{a = max(1)\n(\"b\") = 2}", "{ a = 1, b = 2 }"),
        ("{a = [1]\n-1 = 2}", "{ a = [1], \"-1\" = 2 }"),
        ("{true ? \"a\" : \"b\" : false ? 1 : 2}", "{ a = 2 }"),
        ("{a = [1].*\nb = 2}", "{ a = [1], b = 2 }"),
    ]);
}

#[test]
fn duplicate_key_overwrites_earlier_value() {
    assert_equivalent(&[("{a = 1, b = 2, a = 3, \"a\" = 4}", "{ a = 4, b = 2 }")]);
}

#[test]
fn keywords_are_strings_as_keys() {
    assert_equivalent(&[("{null = 1, true = 2}", "{ \"null\" = 1, \"true\" = 2 }")]);
}

#[test]
fn heredoc_ends_only_at_marker_on_its_own_line() {
    assert_equivalent(&[
        ("<<E\nE marks the end\nE\n", r#""E marks the end\n""#),
        ("<<E\n${1}E\n\u{a0}E \n", r#""1E\n""#),
        ("<<E\nE\n== \"\" ? <<E\nb\nE\n: \"c\"", r#""b\n""#),
    ]);
}

#[test]
fn heredoc_dedent_applies_inside_directives() {
    assert_equivalent(&[
        ("<<-E\n    a\n    %{ if true }\n  b\n\n    %{ endif }\n  E\n", r#""  a\n  \nb\n\n  \n""#),
        ("<<-E\n  a\n${1}\nE\n", r#""  a\n1\n""#),
        ("<<E\n${1 ~}\n  \n a\nE\n", r#""1  \n a\n""#),
    ]);
}

#[test]
fn escapes_work_inside_directives() {
    assert_equivalent(&[(r#""%{ if true }\"\\${1}\n\\$${2}%{ endif }""#, r#""\"\\1\n\\${"$"}{2}""#)]);
}

#[test]
fn numbers_are_read_from_their_text() {
    assert_equivalent(&[
        ("1.e3", "1000"),
        ("1e400 > 1e399", "true"),
        ("[1, 2].01", "2"),
        ("18446744073709551617 - 18446744073709551616", "1"),
    ]);
}

#[test]
fn full_and_attribute_splats_apply_different_steps() {
    assert_equivalent(&[
        ("[{a = [1, 2]}][*].a[0]", "[1]"),
        ("[{a = [1, 2]}].*.a[0]", "[1, 2]"),
        ("[[1, 2]].*.1", "[2]"),
    ]);
}

#[test]
fn inner_names_shadow_outer_ones() {
    assert_equivalent(&[("[for var in [[1]] : [for k, var in var : [k, var]]]", "[[[0, 1]]]")]);
}

#[test]
fn invalid_expressions_report_expected_summary() {
    for (text, summary) in [
        ("\"a\nb\"", "Invalid multi-line string"),
        ("[[1]].0.0", "Invalid legacy index syntax"),
        ("[].*.a.*.b", "Nested splat expression not allowed"),
        ("{for=1}", "Invalid 'for' expression"),
        ("[for(x)]", "Invalid 'for' expression"),
        ("[for x in [1] : x iftrue]", "Invalid 'for' expression"),
        ("{var.name = 1}", "Ambiguous attribute key"),
        ("{a = 1 b = 2}", "Missing attribute separator"),
        ("{a, b}", "Missing key/value separator"),
        ("1.2.3", "Invalid number literal"),
        ("-1[*]", "Invalid operand"),
        ("(1]", "Unexpected closing bracket"),
        ("\"%{ ifx }\"", "Invalid template control keyword"),
        ("\"%{ if true }\"", "Unexpected end of template"),
        ("\"\\u+123\"", "Invalid escape sequence"),
    ] {
        assert_eq!(eval_error(text).summary, summary, "{text}");
    }
}

#[test]
fn invalid_files_report_expected_summary_and_line() {
    for (text, summary, line) in [
        ("a = b.\nc\n", "Invalid expression", 1),
        ("a = f(1) +\n 2\n", "Invalid expression", 1),
        ("a = [1]\n[0]\n", "Argument or block definition required", 2),
        ("a = 1 b = 2\n", "Missing newline after argument", 1),
        ("a = 1\na = 2\n", "Attribute redefined", 2),
        ("a = <<E\nx\nE", "Unclosed heredoc", 3),
        ("a = 1\nb {\n  c = 1\n", "Unclosed brace", 2),
        ("a = 1 /* b\n", "Unclosed comment", 1),
        ("a\u{200d} = 1\n", "Invalid character", 1),
        ("a = <<E\nx\nE b\n", "Unclosed heredoc", 1),
        ("a = “b”\n", "Invalid character", 1),
    ] {
        let error = get_file_error(text);
        assert_eq!((error.summary.as_str(), error.span.unwrap().start().line), (summary, line), "{text}");
    }
}

#[test]
fn bom_crlf_and_missing_final_newline_are_accepted() {
    let clean = "é = {\n  b = [1, # one\n  2]\n}\n";
    let expected = eval_argument(&parse_file("main.tf", clean).unwrap());
    for text in [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), clean.trim_end().to_owned()] {
        let body = parse_file("my directory/main.tf", &text).unwrap();
        assert_eq!(eval_argument(&body), expected);
        assert_eq!(body.extract_attributes(&mut Vec::new())[0].span.start().column, 1);
    }
}

#[test]
fn labels_are_unescaped() {
    let body = parse_file("main.tf", "b bare \"a\\\"$${\" {}\n").unwrap();
    let content = body.extract_content(&BodySpec::new(&[], &[("b", &["x", "y"])]), &mut Vec::new());
    assert_eq!(content.blocks[0].labels, ["bare", "a\"${"].map(lang::Str::from));
}

#[test]
fn object_with_20000_keys_is_parsed() {
    let items: String = (0..20_000).map(|index| format!("k{index} = 1\n")).collect();
    assert_eq!(eval_value(&format!("{{{items}}}")).length(), Some(20_000));
}

const NESTINGS: [(&str, &str); 8] = [
    ("(", ")"),
    ("max(", ")"),
    ("{a = ", "}.a"),
    ("[for x in [1] : ", "][0]"),
    ("\"0${", "}\""),
    ("- ", ""),
    ("false ? 0 : ", ""),
    ("\"%{ for x in [1] }${", "}%{ endfor }\""),
];

#[test]
fn excessive_nesting_is_rejected() {
    for (open, close) in NESTINGS.into_iter().chain([("", "[*]")]) {
        let levels = if open == "(" { 1_000_000 } else { 5_000 };
        let text = format!("a = {}1{}\n", open.repeat(levels), close.repeat(levels));
        assert_eq!(get_file_error(&text).summary, "Nesting too deep", "{open}");
    }
    assert_eq!(get_file_error(&"a {\n".repeat(1_000_000)).summary, "Nesting too deep");
    assert_eq!(eval_error(&"1 + ".repeat(5_000)).summary, "Too many operators");
}

#[test]
fn maximum_nesting_fits_2_mib_stack() {
    let deepest = |(open, close): (&str, &str)| {
        let chain = format!("1{}", " * 1".repeat(MAX_OPERATOR_CHAIN));
        let nest = |levels| format!("a = {}({chain}){}\n", open.repeat(levels), close.repeat(levels));
        let body =
            (20..=MAX_NESTING).rev().find_map(|levels| parse_file("main.tf", &nest(levels)).ok()).unwrap();
        assert!(body.collect_references().is_empty());
        assert!(eval_argument(&body).is_known());
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(move || NESTINGS.into_iter().for_each(deepest)).unwrap().join().unwrap();
}

#[test]
fn oversized_file_is_rejected() {
    assert_eq!(get_file_error(&" ".repeat(MAX_SOURCE_BYTES + 1)).summary, "File too large");
}
