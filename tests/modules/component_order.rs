//! The order of creates and destroys across components.

use testsupport::{Sandbox, assert_contains};

const COMMON_FILES: &str = r#"
    #- providers.tfcomponent.hcl
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }
    provider "test" "main" {
      config { dir = "world" }
    }
    variable "release" {
      type    = string
      default = "1"
    }
    component "network" {
      source    = "./network"
      inputs    = { release = var.release }
      providers = { test = provider.test.main }
    }
    #- network/main.tf
    variable "release" {}
    resource "test_resource" "vpc" {
      name    = "vpc"
      trigger = var.release
      value   = "vpc-${var.release}"
      lifecycle { create_before_destroy = false }
    }
    output "id" { value = test_resource.vpc.id }
    output "endpoint" { value = test_resource.vpc.output }
    #- app/main.tf
    variable "vpc" { default = "" }
    variable "release" { default = "" }
    resource "test_resource" "server" {
      name    = "server"
      trigger = var.vpc
    }
    #- empty/main.tf
    terraform {
      required_providers {
        test = { source = "hashicorp/test" }
      }
    }
    variable "vpc" { default = "" }
    variable "release" { default = "" }"#;

const APP: &str = r#"
    #- app.tfcomponent.hcl
    component "app" {
      source    = "./app"
      inputs    = { vpc = component.network.id, release = var.release }
      providers = { test = provider.test.main }
    }"#;

const REMOVED_APP: &str = r#"
    #- app.tfcomponent.hcl
    removed {
      from      = component.app
      source    = "./empty"
      providers = { test = provider.test.main }
    }"#;

const REPLACE_BOTH: [&str; 4] = ["deleted server", "deleted vpc", "created vpc", "created server"];

/// Applies a stack at release 1. Later fixtures overwrite earlier files.
fn create_applied_stack(fixtures: &[&str]) -> Sandbox {
    let stack = Sandbox::new(COMMON_FILES);
    fixtures.iter().for_each(|fixture| stack.write_files(fixture));
    testprovider::install_provider(&stack.get_plugin_dir(), testprovider::Options::default());
    stack.run_init(&stack.get_plugin_dir());
    stack.run_apply();
    stack
}

/// Runs `arguments` and returns its changes, as `deleted server`, each with the provider's role if set.
fn record_changes(stack: &Sandbox, arguments: &str, exit_code: i32) -> Vec<String> {
    let earlier_count = stack.get_provider_data().read_calls().len();
    stack.run_cairn(arguments).assert_exit_code(exit_code);
    let calls = stack.get_provider_data().read_calls().into_iter().skip(earlier_count);
    let changes = calls.filter(|call| ["created", "updated", "deleted"].contains(&call.step.as_str()));
    changes.map(|call| format!("{} {} {}", call.step, call.name, call.role).trim_end().to_owned()).collect()
}

/// Applies release 2 through a saved plan.
fn apply_next_release(stack: &Sandbox) -> Vec<String> {
    stack.expect_success("plan --var release=2 --out saved");
    let changes = record_changes(stack, "apply saved", 0);
    stack.expect_success("plan --var release=2 --detailed-exitcode");
    changes
}

#[test]
fn dependent_is_destroyed_before_the_replaced_object() {
    assert_eq!(apply_next_release(&create_applied_stack(&[APP])), REPLACE_BOTH);
}

#[test]
fn depends_on_relates_all_objects_of_both_components() {
    let stack = create_applied_stack(&[&APP
        .replace("component.network.id,", "var.release,")
        .replace("providers =", "depends_on = [component.network]\n      providers =")]);
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH);
}

#[test]
fn relation_passes_through_a_component_without_objects() {
    let relay = r#"
        #- relay.tfcomponent.hcl
        locals { relay_inputs = merge({ vpc = component.network.id }, { unused = var.release }) }
        component "relay" {
          source = "./relay"
          inputs = local.relay_inputs
        }
        #- relay/main.tf
        variable "vpc" {}
        variable "unused" {}
        output "id" { value = var.vpc }"#;
    let stack = create_applied_stack(&[relay, &APP.replace("component.network", "component.relay")]);
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH);
}

#[test]
fn instances_whose_keys_come_from_the_upstream_component_are_destroyed_first() {
    let stack = create_applied_stack(&[
        "#- network/zones.tf\noutput \"zones\" { value = { a = test_resource.vpc.id } }",
        &APP.replace("component.network.id", "each.value")
            .replace("providers =", "for_each = component.network.zones\n      providers ="),
    ]);
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH);
}

#[test]
fn unrelated_object_is_not_destroyed_early() {
    let logs =
        "#- app/logs.tf\nresource \"test_resource\" \"logs\" {\n name = \"logs\"\n trigger = var.release\n}";
    let changes = apply_next_release(&create_applied_stack(&[APP, logs]));
    assert_eq!(changes[..3], REPLACE_BOTH[..3]);
    assert_eq!(changes.len(), 6);
}

#[test]
fn object_whose_block_and_reference_are_removed_is_ordered_by_state() {
    let stack = create_applied_stack(&[APP]);
    stack.write_files(&APP.replace("./app", "./empty").replace("vpc = component.network.id,", ""));
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH[..3]);
}

#[test]
fn removed_component_is_destroyed_before_the_replaced_object() {
    let stack = create_applied_stack(&[APP]);
    stack.write_files(REMOVED_APP);
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH[..3]);
    assert_eq!(stack.expect_success("state list"), "component.network.test_resource.vpc\n");
}

#[test]
fn stored_relations_follow_a_renamed_component() {
    let stack = create_applied_stack(&[APP]);
    stack.replace_text("providers.tfcomponent.hcl", "component \"network\"", "component \"base\"");
    stack
        .write_files("#- moved.tfcomponent.hcl\nmoved {\n from = component.network\n to = component.base\n}");
    stack.write_files(REMOVED_APP);
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH[..3]);
}

#[test]
fn early_destroy_configures_its_provider_from_prior_outputs() {
    let provider = r#"
        #- inner.tfcomponent.hcl
        provider "test" "inner" {
          config {
            dir  = "world"
            role = "${component.network.endpoint}-${terraform.applying ? "admin" : "reader"}"
          }
        }"#;
    let stack = create_applied_stack(&[provider, &APP.replace("test.main", "test.inner")]);
    stack.replace_text("network/main.tf", "test_resource.vpc.output", "test_resource.vpc.value");
    assert_eq!(
        apply_next_release(&stack),
        ["deleted server vpc-1-admin", "deleted vpc", "created vpc", "created server vpc-2-admin"]
    );
}

#[test]
fn old_object_is_destroyed_after_its_dependent_is_updated() {
    let stack = create_applied_stack(&[APP]);
    stack.replace_text("network/main.tf", "create_before_destroy = false", "create_before_destroy = true");
    stack.replace_text("app/main.tf", "trigger =", "value =");
    stack.run_apply();
    assert_eq!(apply_next_release(&stack), ["created vpc", "updated server", "deleted vpc"]);
}

#[test]
fn create_before_destroy_propagates_upstream() {
    let stack = create_applied_stack(&[APP]);
    stack.replace_text(
        "app/main.tf",
        "trigger = var.vpc",
        "trigger = var.vpc\n lifecycle { create_before_destroy = true }",
    );
    assert_eq!(
        apply_next_release(&stack),
        ["created vpc", "created server", "deleted server", "deleted vpc"]
    );
}

#[test]
fn deleted_object_inherits_create_before_destroy_from_a_dependent_without_instances() {
    let standby = r#"
        #- app/standby.tf
        resource "test_resource" "standby" {
          count = 0
          value = var.vpc
          lifecycle { create_before_destroy = true }
        }"#;
    let stack = create_applied_stack(&[APP, standby]);
    stack.replace_text("app/main.tf", "trigger =", "value =");
    stack.run_apply();
    stack.write_files("#- network/main.tf\nvariable \"release\" {}\noutput \"id\" { value = \"none\" }");
    assert_eq!(apply_next_release(&stack), ["updated server", "deleted vpc"]);
}

#[test]
fn failed_early_destroy_keeps_the_upstream_object() {
    let stack = create_applied_stack(&[APP]);
    stack.replace_text(
        "app/main.tf",
        "trigger = var.vpc",
        "trigger = var.vpc\n fail_on = \"delete\"\n only_if = \"fault\"",
    );
    stack.run_apply();
    stack.write_files("#- world/fault\n");
    assert_eq!(record_changes(&stack, "apply --auto-approve --var release=2", 1), [""; 0]);
    std::fs::remove_file(stack.resolve_path("world/fault")).unwrap();
    assert_eq!(apply_next_release(&stack), REPLACE_BOTH);
}

#[test]
fn failed_dependent_keeps_the_old_object_until_the_next_apply() {
    let stack = create_applied_stack(&[APP]);
    stack.replace_text("network/main.tf", "create_before_destroy = false", "create_before_destroy = true");
    stack.replace_text(
        "app/main.tf",
        "trigger = var.vpc",
        "value = var.vpc\n fail_on = \"update\"\n only_if = \"fault\"",
    );
    stack.run_apply();
    stack.write_files("#- world/fault\n");
    assert_eq!(record_changes(&stack, "apply --auto-approve --var release=2", 1), ["created vpc"]);
    std::fs::remove_file(stack.resolve_path("world/fault")).unwrap();
    assert_eq!(apply_next_release(&stack), ["updated server", "deleted vpc"]);
}

const DEFERRED_APP_MODULE: &str = r#"
    #- app/main.tf
    variable "vpc" {}
    variable "release" {}
    resource "test_resource" "server" {
      for_each = toset([var.vpc])
      name     = "server"
    }"#;

#[test]
fn plan_warns_when_a_deferred_dependent_cannot_be_destroyed_first() {
    let stack = create_applied_stack(&[APP, DEFERRED_APP_MODULE]);
    let planned = stack.run_cairn("plan --var release=2").assert_success();
    assert_contains(
        &(planned.stdout + &planned.stderr),
        &["Destroy cannot wait for a deferred dependent", "component.app.test_resource.server"],
    );
}

#[test]
fn old_object_is_retained_while_its_dependent_is_deferred() {
    let stack = create_applied_stack(&[APP, DEFERRED_APP_MODULE]);
    stack.replace_text("network/main.tf", "create_before_destroy = false", "create_before_destroy = true");
    let changes = record_changes(&stack, "apply --auto-approve --var release=2", 0);
    assert_eq!((changes.len(), &*changes[0], &*changes[3]), (4, "created vpc", "deleted vpc"));
    assert_eq!(stack.get_provider_data().read_objects().len(), 2);
}

#[test]
fn graph_shows_the_early_stage() {
    let stack = create_applied_stack(&[APP]);
    stack.expect_success("plan --var release=2 --out saved");
    assert_contains(&stack.expect_success("graph saved"), &["finish early destroys of component.app"]);
}
