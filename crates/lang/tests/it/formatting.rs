//! The formatter. The expected texts are what `terraform fmt` prints, unless a test says otherwise.

#[track_caller]
fn assert_formats(text: &str, expected: &str) {
    assert_eq!(lang::format_source("main.tf", text).unwrap(), expected);
    assert_eq!(lang::format_source("main.tf", expected).unwrap(), expected);
}

#[test]
fn adjacent_lines_are_aligned() {
    assert_formats(
        "a=1 # x\néé=22 # y\nlong={\nb=1\n}\n\nc=1\n",
        "a  = 1  # x\néé = 22 # y\nlong = {\n  b = 1\n}\n\nc = 1\n",
    );
}

#[test]
fn several_brackets_on_a_line_indent_once() {
    assert_formats("a = f([{\n\tb = 1\n}, {\nc = 2\n}])\n", "a = f([{\n  b = 1\n  }, {\n  c = 2\n}])\n");
}

#[test]
fn tokens_are_spaced_by_kind() {
    assert_formats(
        "a=[for k,v in[ 1 ]:- v -1*p :: f ( x . y [0] ... )if! k]\n",
        "a = [for k, v in [1] : -v - 1 * p::f(x.y[0]...) if !k]\n",
    );
    assert_formats(
        "a=\"x ${ {b={ }} } %{ if c }%{ endif }\"\n",
        "a = \"x ${ { b = {} } } %{if c}%{endif}\"\n",
    );
}

#[test]
fn heredoc_text_and_line_endings_are_kept() {
    assert_formats("b {\r\na=<<-E\r\n   x  ${ y }\r\n E\r\n}", "b {\r\n  a = <<-E\r\n   x  ${y}\r\n E\r\n}");
}

#[test]
fn single_interpolation_is_unwrapped() {
    assert_formats("a = \"${ b }\"\nc = [\"${d}\"]\n", "a = b\nc = [\"${d}\"]\n");
    assert_formats("a = \"${b\n? 1 : 2}\"\n", "a = (b\n? 1 : 2)\n");
}

#[test]
fn unquoted_labels_and_legacy_types_are_rewritten() {
    assert_formats(
        "variable a {\ntype = \"list\"\n}\nb { type = map }\n",
        "variable \"a\" {\n  type = list(string)\n}\nb { type = map }\n",
    );
}

#[test]
fn unlike_terraform_comments_between_labels_are_kept() {
    assert_formats("b /* c */ \"l\" {}\n", "b /* c */ \"l\" {}\n");
}

#[test]
fn invalid_files_are_rejected() {
    assert_eq!(lang::format_source("main.tf", "a = (\n").unwrap_err()[0].summary, "Unclosed parenthesis");
    assert!(
        !lang::format_source("a.tfvars", "a = 1 canary").unwrap_err()[0].render(false).contains("canary")
    );
}
