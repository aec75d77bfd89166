//! Evaluation of resource bodies against a provider's schema.

use serde_json::json;
use testsupport::assert_contains;

use crate::{assert_no_changes, create_module, list_actions, run_plan};

const NESTED: &str = r#"
    variable "last" { default = "b" }
    resource "test_resource" "a" {
      single { value = "s" }
      list { value = "a" }
      dynamic "list" {
        for_each = [var.last]
        content { value = list.value }
      }
      set { value = "a" }
      set { value = var.last }
      map "k" { value = "m" }
      nested_single = { value = "s" }
      nested_list   = [{ value = "a" }, { secret = "hidden" }]
      nested_set    = [{ value = "a" }, { value = var.last }]
      nested_map    = { k = {} }
    }"#;

#[test]
fn every_nesting_mode_is_applied_and_converges() {
    let module = create_module(NESTED);
    let change = &run_plan(&module, "")["resource_changes"][0]["change"];
    let member = |value: Option<&str>| json!({"value": value, "secret": null, "generated": "generated"});
    assert_eq!(change["after"]["list"], json!([member(Some("a")), member(Some("b"))]));
    assert_eq!(change["after"]["group"], member(None));
    assert_eq!(change["after"]["nested_map"], json!({"k": member(None)}));
    assert_eq!(change["after_sensitive"]["nested_list"][1]["secret"], true);
    module.expect_success("apply saved");
    assert_no_changes(&module);
}

#[test]
fn unchanged_members_keep_their_computed_values() {
    let module = create_module(NESTED);
    module.run_apply();
    let plan = run_plan(&module, "--var last=c");
    assert_eq!(list_actions(&plan), ["update test_resource.a"]);
    let change = &plan["resource_changes"][0]["change"];
    for name in ["list", "set", "nested_set"] {
        assert_eq!(change["after"][name][0], change["before"][name][0], "{name}");
    }
    module.expect_success("apply saved");
    module.expect_success("plan --detailed-exitcode --var last=c");
}

#[test]
fn an_unknown_for_each_makes_the_whole_block_type_unknown() {
    let module = create_module(
        r#"
        resource "test_resource" "source" { value = "a,b" }
        resource "test_resource" "user" {
          list { value = "fixed" }
          dynamic "list" {
            for_each = split(",", test_resource.source.output)
            content { value = list.value }
          }
        }
        output "values" { value = join("", test_resource.user.list[*].value) }"#,
    );
    assert_eq!(run_plan(&module, "")["resource_changes"][1]["change"]["after_unknown"]["list"], true);
    module.expect_success("apply saved");
    assert_eq!(module.expect_success("output --raw values"), "fixedab");
}

#[test]
fn changing_only_write_only_argument_plans_no_change() {
    let module = create_module(r#"resource "test_resource" "a" { password = "one" }"#);
    module.run_apply();
    module.replace_text("main.tf", "one", "two");
    assert_no_changes(&module);
}

#[test]
fn provider_meta_is_sent_with_the_calls_of_its_module() {
    let module = create_module(
        r#"
        terraform {
          provider_meta "test" { label = "from-root" }
        }
        resource "test_resource" "a" {}"#,
    );
    module.run_apply();
    let calls = module.get_provider_data().read_calls();
    assert_eq!(calls.iter().find(|call| call.step == "create").unwrap().label, "from-root");
}

#[test]
fn private_data_passes_from_each_step_to_the_next() {
    let module = create_module(r#"resource "test_resource" "a" { value = "one" }"#);
    module.run_apply();
    module.replace_text("main.tf", "one", "two");
    module.run_apply();
    let calls = module.get_provider_data().read_calls();
    let received = |step: &str| calls.iter().rfind(|call| call.step == step).unwrap().private.as_str();
    assert_eq!(["create", "read", "plan", "update"].map(received), ["plan", "create", "read", "plan"]);
}

#[test]
fn provider_functions_nest_and_errors_report_argument_location() {
    let module =
        create_module(r#"output "o" { value = provider::test::join("-", "a", provider::test::echo("b")) }"#);
    module.run_apply();
    assert_eq!(module.expect_success("output --raw o"), "a-b");
    module.replace_text("main.tf", r#""a""#, r#""fail""#);
    assert_contains(&module.expect_failure("plan"), &["main.tf:1:48"]);
}

#[test]
fn validate_caches_results_of_unchanged_blocks_and_plan_does_not() {
    let module = create_module(r#"resource "test_resource" "a" { name = "a" }"#);
    let count_validations = |command: &str| {
        let log = module.get_plugin_dir().join("test.log");
        std::fs::write(&log, "").unwrap();
        module.expect_success(command);
        std::fs::read_to_string(log)
            .unwrap()
            .matches(r#""step":"validate","type_name":"test_resource""#)
            .count()
    };
    assert_eq!(["validate", "validate", "plan"].map(count_validations), [1, 0, 1]);
    module.replace_text("main.tf", r#"name = "a""#, r#"fail_on = "validate""#);
    module.expect_failure("validate");
    module.expect_failure("validate");
}
