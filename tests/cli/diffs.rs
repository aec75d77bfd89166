//! Each kind of attribute diff.

use crate::create_applied_module;

/// Renders the plan that changes one object's arguments from `before` to `after`.
fn render_diff(before: &str, after: &str) -> String {
    let resource = |arguments| format!("resource \"test_resource\" \"a\" {{\nname = \"a\"\n{arguments}\n}}");
    let sandbox = create_applied_module(&resource(before));
    sandbox.write_files(&resource(after));
    sandbox.expect_success("plan")
}

#[test]
fn scalars_are_added_changed_and_removed() {
    snapshot!(render_diff("value = \"old\"\ndata = 1", "value = \"new\"\ntags = { a = \"b\" }"));
}

#[test]
fn unchanged_keys_and_elements_are_folded() {
    snapshot!(render_diff(
        r#"data = { list = [1, 2, 3, 4, 5, 6, 7], same = true }
           tags = { kept = "1", edited = "1", gone = "1" }"#,
        r#"data = { list = [1, 2, 3, 9, 4, 5, 6], same = true }
           tags = { kept = "1", edited = "2", new = "1" }"#,
    ));
}

#[test]
fn sets_show_removed_and_added_elements() {
    snapshot!(render_diff(r#"data = toset(["a", "b", "c"])"#, r#"data = toset(["b", "c", "d"])"#));
}

#[test]
fn an_edited_element_of_a_set_is_shown_as_one() {
    let rule = |from, port| format!(r#"{{ from = ["{from}"], protocol = "tcp", port = {port}, note = "" }}"#);
    let rules = |port| format!("data = toset([{}, {}])", rule("anywhere", port), rule("office", 22));
    snapshot!(render_diff(&rules(443), &rules(444)));
}

#[test]
fn nested_blocks_are_diffed_in_every_nesting_mode() {
    let blocks = |value| {
        format!(
            r#"single {{ value = "{value}" }}
               list {{ value = "kept" }}
               list {{ value = "{value}" }}
               set {{ value = "{value}" }}
               map "key" {{ value = "{value}" }}
               nested_list = [{{ value = "{value}" }}]"#
        )
    };
    snapshot!(render_diff(&blocks("old"), &blocks("new")));
}

#[test]
fn multi_line_strings_are_diffed_by_line() {
    let text = |fifth| format!(r#"data = "1\n2\n3\n4\n{fifth}\n6\n7\n8\n9\n10\n""#);
    snapshot!(render_diff(&text("five"), &text("FIVE")));
}

#[test]
fn json_strings_are_diffed_by_member() {
    let policy = |action| {
        format!(
            r#"data = jsonencode({{ Version = 1, Statement = [{{ Action = "{action}", Effect = "Allow" }}] }})"#
        )
    };
    snapshot!(render_diff(&policy("get"), &policy("put")));
}

#[test]
fn invisible_changes_are_explained() {
    snapshot!(render_diff(
        r#"data = { json = "{\"a\":1}", marked = "x", text = "a\nb" }"#,
        r#"data = { json = "{ \"a\": 1 }", marked = sensitive("x"), text = "a\nb\n" }"#,
    ));
}

#[test]
fn secrets_stay_hidden_on_both_sides() {
    snapshot!(render_diff(
        "secret = \"old\"\ndata = { was = sensitive(\"hush\"), open = 1 }",
        "secret = \"new\"\ndata = { was = \"hush2\", open = 2 }",
    ));
}

#[test]
fn a_replacement_marks_the_attribute_that_forces_it() {
    snapshot!(render_diff("trigger = \"1\"\nvalue = \"1\"", "trigger = \"2\"\nvalue = \"2\""));
}

#[test]
fn create_before_destroy_has_its_own_symbol() {
    snapshot!(render_diff("trigger = \"1\"", "trigger = \"2\"\nlifecycle { create_before_destroy = true }"));
}

#[test]
fn a_value_may_change_its_type() {
    snapshot!(render_diff("data = [\"a\"]", "data = { a = 1 }"));
}

#[test]
#[ignore = "needs the real providers"]
fn many_unknown_attributes_of_a_new_object_are_listed_together() {
    let fixture = r#"resource "tls_private_key" "a" { algorithm = "ED25519" }
                     resource "time_static" "a" {}"#;
    snapshot!(testsupport::Sandbox::with_real_providers(fixture).expect_success("plan"));
}

#[test]
fn a_replacement_that_no_line_shows_is_explained() {
    for (before, after, expected) in [
        (r#""{\"a\":1}""#, r#""{ \"a\": 1 }""#, "only its whitespace or formatting changes"),
        (r#""a\nb\n""#, r#""a\nb""#, "the final newline is removed"),
        (r#""a\nb""#, r#""a\nb\n""#, "a final newline is added"),
    ] {
        let text = render_diff(&format!("trigger = {before}"), &format!("trigger = {after}"));
        assert!(text.contains(&format!("# forces replacement: {expected}")), "{text}");
    }
}
