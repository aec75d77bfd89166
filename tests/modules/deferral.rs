//! Changes that a root module defers to a later round.

use testsupport::assert_contains;

use crate::{assert_no_changes, create_module, iter_elements, list_actions, list_calls, run_plan};

const COUNTED: &str = r#"
    variable "names" { default = "a,b" }
    resource "test_resource" "source" { value = var.names }
    resource "test_resource" "each" {
      for_each = toset(split(",", test_resource.source.output))
      name     = each.key
    }
    resource "test_resource" "after" { value = length(test_resource.each) }"#;

#[test]
fn unknown_keys_defer_the_block_and_its_dependents() {
    let module = create_module(COUNTED);
    let plan = run_plan(&module, "");
    assert_eq!(list_actions(&plan), ["create test_resource.source"]);
    let deferred: Vec<_> = iter_elements(&plan["deferred_changes"])
        .map(|change| {
            format!("{} {}", change["resource_change"]["address"], change["reason"]).replace('"', "")
        })
        .collect();
    assert_eq!(
        deferred,
        ["test_resource.after deferred_prereq", "test_resource.each[*] instance_count_unknown"]
    );
    module.run_apply();
    assert_eq!(module.get_provider_data().read_objects().len(), 4);
    assert_no_changes(&module);
}

#[test]
fn nothing_is_deleted_while_the_keys_are_unknown() {
    let module = create_module(COUNTED);
    module.run_apply();
    assert_eq!(list_actions(&run_plan(&module, "--var names=b")), ["update test_resource.source"]);
    module.expect_success("apply saved");
    assert_eq!(module.get_provider_data().read_objects().len(), 4);
    assert!(
        list_actions(&run_plan(&module, "--var names=b"))
            .contains(&r#"delete test_resource.each["a"]"#.into())
    );
}

#[test]
fn a_module_with_an_unknown_count_converges() {
    let module = create_module(
        r#"
        #- main.tf
        resource "test_resource" "source" { value = "2" }
        module "m" {
          source = "./m"
          count  = test_resource.source.output
        }
        output "ids" { value = length(module.m[*].id) }
        #- m/main.tf
        resource "test_resource" "inner" {}
        output "id" { value = test_resource.inner.id }"#,
    );
    module.run_apply();
    assert_eq!(module.expect_success("output --raw ids"), "2");
    module.expect_success("destroy --auto-approve");
    assert!(module.get_provider_data().read_objects().is_empty());
}

#[test]
fn a_provider_may_defer_a_change() {
    let module = create_module(
        r#"
        resource "test_resource" "first" { name = "first" }
        resource "test_resource" "second" { defer_until = "first" }"#,
    );
    assert_eq!(list_actions(&run_plan(&module, "")), ["create test_resource.first"]);
    module.run_apply();
    assert_no_changes(&module);
}

#[test]
fn keys_that_never_become_known_fail_with_no_progress() {
    let module = create_module(r#"resource "test_resource" "a" { for_each = toset([uuid()]) }"#);
    assert_contains(&module.expect_failure("apply --auto-approve"), &["No progress", "test_resource.a[*]"]);
}

/// The provider's `role` is unknown in every plan, because every apply replaces `login`.
const ALWAYS_UNKNOWN_PROVIDER: &str = r#"
    resource "test_resource" "login" {
      name    = "login"
      trigger = timestamp()
      value   = "admin"
    }
    provider "test" {
      alias = "inner"
      dir   = "world"
      role  = test_resource.login.output
    }
    resource "test_resource" "settings" {
      provider = test.inner
      name     = "settings"
    }"#;

#[test]
fn a_provider_that_is_unknown_in_every_plan_applies_in_one_round() {
    let module = create_module(ALWAYS_UNKNOWN_PROVIDER);
    assert_eq!(
        list_actions(&run_plan(&module, "")),
        ["create test_resource.login", "create test_resource.settings"]
    );
    module.expect_success("apply saved");
    assert_eq!(list_calls(&module, &["created"]), ["created login", "created settings"]);
    module.replace_text("main.tf", "\"settings\"\n}", "\"settings\"\n value = \"new\"\n}");
    module.run_apply();
    assert_eq!(list_calls(&module, &["created", "updated"])[2..], ["created login", "updated settings"]);
    module.expect_success("destroy --auto-approve");
    assert!(module.get_provider_data().read_objects().is_empty());
}

#[test]
fn a_provider_configured_from_timestamp_applies_and_destroys() {
    let module = create_module(&ALWAYS_UNKNOWN_PROVIDER.replace("test_resource.login.output", "timestamp()"));
    module.run_apply();
    assert_eq!(module.get_provider_data().read_objects().len(), 2);
    module.expect_success("destroy --auto-approve");
    assert!(module.get_provider_data().read_objects().is_empty());
}

#[test]
fn an_object_that_an_unknown_provider_does_not_find_is_deferred_one_round() {
    let module = create_module(ALWAYS_UNKNOWN_PROVIDER);
    module.run_apply();
    let settings = module.get_provider_data().read_objects().pop().unwrap();
    std::fs::remove_file(module.get_provider_data().get_object_path(settings["id"].as_str().unwrap()))
        .unwrap();
    assert_eq!(list_actions(&run_plan(&module, "")), ["delete create test_resource.login"]);
    module.run_apply();
    assert_eq!(module.get_provider_data().read_objects().len(), 2);
}
