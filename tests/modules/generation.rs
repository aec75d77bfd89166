//! Configuration that is generated for imports and for the results of a query.

use std::fmt::Write;

use serde_json::{Value, json};
use testsupport::{Sandbox, assert_contains};

use crate::{assert_no_changes, create_module, list_calls};

/// Strings that need escapes, or that `jsonencode` or a null would change.
const STRINGS: [&str; 8] = [
    "",
    "plain",
    "a \"b\" \\ ${c} %{d}\n\té\u{7}",
    r#"{"for":[1,{"b c":null}]}"#,
    "{ \"b\": 1.0, \"a\": 2 }",
    "[",
    "[]",
    "null",
];

fn get_object_count() -> usize {
    std::env::var("GENERATED_OBJECT_COUNT").map_or(24, |count| count.parse().unwrap())
}

fn build_object(index: usize) -> Value {
    let text = |offset: usize| STRINGS[(index + index / STRINGS.len() * offset + offset) % STRINGS.len()];
    let member = |offset| json!({"value": text(offset), "secret": null, "generated": "generated"});
    let mut object = json!({"id": format!("o{index}"), "name": format!("o{index}"), "value": text(0)});
    object["group"] = member(1);
    if !index.is_multiple_of(3) {
        object["tags"] = json!({"for": text(1), "a b": text(2), "": text(3)});
        object["single"] = member(2);
        object["list"] = json!([member(3), member(4)]);
        object["set"] = json!([member(5), member(6)]);
        object["nested_set"] = json!([member(2)]);
        object["map"] = json!({"k \"1\"": member(6)});
        object["nested_single"] = member(7);
        object["nested_list"] = json!([member(1), member(2)]);
        object["nested_map"] = json!({"for": member(3)});
    }
    object
}

fn write_object(module: &Sandbox, object: &Value) {
    let path = module.get_provider_data().get_object_path(object["id"].as_str().unwrap());
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, object.to_string()).unwrap();
}

#[test]
fn generated_configuration_plans_no_change() {
    let (count, mut imports) = (get_object_count(), String::new());
    for index in 0..count {
        writeln!(imports, "import {{\nto = test_resource.r{index}\nid = \"o{index}\"\n}}").unwrap();
    }
    let module = create_module(&imports);
    (0..count).for_each(|index| write_object(&module, &build_object(index)));
    let expected = format!("{count} to import, 0 to add, 0 to change, 0 to destroy");
    assert_contains(&module.expect_success("plan --generate-config-out generated.tf"), &[&expected]);
    assert_contains(&module.read_file("generated.tf"), &["jsonencode({", "\"for\" = [1, {"]);
    module.expect_success("fmt --check generated.tf");
    assert_contains(&module.expect_success("plan"), &[&expected]);
    module.run_apply();
    assert_no_changes(&module);
    assert!(list_calls(&module, &["create", "update", "delete"]).is_empty());
}

#[test]
fn a_secret_is_not_generated_and_the_saved_plan_applies_the_generated_block() {
    let module = create_module("import {\nto = test_resource.a\nid = \"a\"\n}");
    write_object(&module, &json!({"id": "a", "name": "a", "secret": "correct-horse-battery"}));
    let output = module.expect_success("plan --generate-config-out generated.tf --out saved");
    let generated = module.read_file("generated.tf");
    assert_contains(&generated, &["= null # sensitive"]);
    assert!(!(generated + &output).contains("correct-horse"));
    module.expect_success("apply saved");
    assert_eq!(list_calls(&module, &["updated"]), ["updated a"]);
    assert_no_changes(&module);
}

#[test]
fn the_file_is_written_even_if_the_plan_fails() {
    let module = create_module("import {\nto = test_resource.a\nid = \"a\"\n}");
    write_object(&module, &json!({"id": "a", "name": "a", "fail_on": "validate"}));
    assert_contains(
        &module.expect_failure("plan --generate-config-out generated.tf"),
        &["Requested failure"],
    );
    assert_contains(&module.read_file("generated.tf"), &["\"validate\""]);
}

#[test]
fn only_the_secrets_of_a_set_are_withheld() {
    let module = create_module("import {\nto = test_resource.a\nid = \"a\"\n}");
    let members = json!([
        {"value": "user-name-1", "secret": "correct-horse-battery"},
        {"value": "copy of correct-horse-battery"},
    ]);
    let object = json!({"id": "a", "name": "user-name-1", "set": members, "nested_set": members});
    write_object(&module, &object);
    let output = module.expect_success("plan --generate-config-out generated.tf");
    let generated = module.read_file("generated.tf");
    assert_eq!(generated.matches("\"user-name-1\"").count(), 3, "{generated}");
    assert_contains(&generated, &["set {", "value  = null # sensitive"]);
    assert!(!(generated + &output).contains("correct-horse"));
}

#[test]
fn a_set_that_is_sensitive_in_state_is_withheld() {
    let module = create_module("resource \"test_resource\" \"a\" {\nset { value = sensitive(\"plain\") }\n}");
    module.run_apply();
    module.write_files("import {\nto = test_resource.a\nid = \"a\"\n}");
    module.expect_success("plan --generate-config-out generated.tf");
    assert!(!module.read_file("generated.tf").contains("plain"));
}
