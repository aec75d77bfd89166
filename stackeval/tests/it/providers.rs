//! The providers that a phase starts, and their settings.

use std::collections::BTreeSet;

use stackeval::PlanOptions;
use testprovider::Call;

use crate::support::{Stack, render_component, render_resource_component};

/// Returns every provider call made by the apply of a new plan, including calls to unconfigured processes.
fn record_apply_calls(stack: &Stack) -> Vec<Call> {
    let plan = stack.create_plan(&PlanOptions::default()).unwrap();
    // Without a cached schema, even reading a provider's settings would launch it.
    std::fs::remove_dir_all(stack.directory.resolve_path("cache")).unwrap();
    let before = stack.provider.read_calls().len();
    stack.apply_plan(&plan).unwrap();
    stack.provider.read_calls().split_off(before)
}

fn list_roles(calls: &[Call], step: &str) -> Vec<String> {
    calls.iter().filter(|call| call.step == step).map(|call| call.role.clone()).collect()
}

fn render_provider(name: &str, role: &str) -> String {
    format!("provider \"test\" \"{name}\" {{\n config {{\n dir = \"world\"\n role = {role}\n }}\n}}\n")
}

fn assign_provider(provider: &str, block: &str) -> String {
    block.replace("provider.test.main", &format!("provider.test.{provider}"))
}

#[test]
fn an_apply_without_changes_launches_no_provider() {
    let files = [
        render_resource_component("a", ""),
        render_provider("derived", "component.a.output"),
        assign_provider("derived", &render_resource_component("b", "")),
    ];
    let stack = Stack::new(&files.concat());
    stack.apply_until_converged();
    assert_eq!(record_apply_calls(&stack), []);
}

#[test]
fn an_apply_starts_only_the_provider_instances_that_its_steps_need() {
    let files = |value: &str| {
        let providers =
            ["idle", "busy", "unused"].map(|name| render_provider(name, &format!("{name:?}"))).concat();
        [
            providers,
            assign_provider("idle", &render_resource_component("a", "")),
            assign_provider("busy", &render_resource_component("b", value)),
        ]
        .concat()
    };
    let stack = Stack::new(&files(""));
    stack.create_plan(&PlanOptions::default()).unwrap();
    let configured = BTreeSet::from_iter(list_roles(&stack.provider.read_calls(), "configure"));
    assert_eq!(Vec::from_iter(configured), ["", "busy", "idle", "unused"]);
    stack.apply_until_converged();

    stack.directory.write_files(&files("value = 2"));
    let calls = record_apply_calls(&stack);
    assert_eq!(list_roles(&calls, "configure"), ["busy"]);
    assert_eq!(list_roles(&calls, "launch").len(), 1);
}

#[test]
fn an_apply_opens_only_the_ephemeral_resources_that_its_steps_need() {
    let files = |value: usize| {
        render_component("a", "./secrets", &format!("inputs = {{ value = {value} }}"))
            + r#"
            #- secrets/main.tf
            variable "value" {}
            ephemeral "test_ephemeral" "idle" { name = "idle" }
            ephemeral "test_ephemeral" "busy" { name = "busy" }
            ephemeral "test_ephemeral" "unused" { name = "unused" }
            resource "test_resource" "idle" { password = ephemeral.test_ephemeral.idle.token }
            resource "test_resource" "busy" {
              value    = var.value
              password = ephemeral.test_ephemeral.busy.token
            }"#
    };
    let stack = Stack::new(&files(1));
    stack.apply_until_converged();
    stack.directory.write_files(&files(2));
    let calls = record_apply_calls(&stack);
    let opened: Vec<_> = calls.iter().filter(|call| call.step == "open").map(|call| &call.name).collect();
    assert_eq!(opened, ["busy"]);
    assert_eq!(list_roles(&calls, "close").len(), 1);
}

#[test]
fn the_privileged_role_is_assumed_only_at_apply() {
    let files = [
        render_provider("phased", r#"terraform.applying ? "admin" : "reader""#),
        assign_provider("phased", &render_resource_component("a", "")),
    ];
    let stack = Stack::new(&files.concat());
    let plan = stack.create_plan(&PlanOptions::default()).unwrap();
    let planning = stack.provider.read_calls();
    assert_eq!(list_roles(&planning, "plan"), ["reader"]);
    assert!(planning.iter().all(|call| call.role != "admin"));

    stack.apply_plan(&plan).unwrap();
    let applying = stack.provider.read_calls().split_off(planning.len());
    assert_eq!(list_roles(&applying, "create"), ["admin"]);
    assert!(applying.iter().all(|call| call.role != "reader"));
}

#[test]
fn components_share_one_process_of_a_provider_instance() {
    let stack = Stack::new(
        &[
            render_resource_component("a", ""),
            render_resource_component("b", ""),
            render_resource_component("c", "value = component.a.output"),
        ]
        .concat(),
    );
    assert_eq!(list_roles(&record_apply_calls(&stack), "configure").len(), 1);
}

#[test]
fn the_providers_of_a_stack_exit_while_another_stack_is_applied() {
    let stack = Stack::new(
        &(render_resource_component("a", "")
            + r#"
            stack "later" {
              source     = "./later"
              depends_on = [component.a]
            }
            #- later/main.tfcomponent.hcl
            required_providers {
              terraform = { source = "terraform.io/builtin/terraform" }
            }
            provider "terraform" "main" {}
            component "waits" {
              source    = "./waits"
              providers = { terraform = provider.terraform.main }
            }
            #- later/waits/main.tf
            resource "terraform_data" "this" {
              provisioner "local-exec" {
                command = "timeout 60 sh -c 'until grep -q shutdown plugins/test.log; do sleep 0.02; done'"
              }
            }"#),
    );
    let plan = stack.create_plan(&PlanOptions::default()).unwrap();
    std::fs::remove_file(stack.directory.resolve_path("plugins/test.log")).unwrap();
    stack.apply_plan(&plan).unwrap();
    assert_eq!(list_roles(&stack.provider.read_calls(), "launch").len(), 1);
}

/// The provisioner runs while the provider does, so it can copy that process's environment too.
#[cfg(target_os = "linux")]
#[test]
fn child_processes_get_the_environment_of_the_options_without_cairns_secrets() {
    let files = r##"
#- dump/main.tf
resource "test_resource" "a" {
  provisioner "local-exec" {
    command = <<-EOT
      env >provisioner.env
      pid=$(grep '"created"' world/calls.log | sed 's/.*"pid":\([0-9]*\).*/\1/')
      tr '\0' '\n' </proc/$pid/environ >provider.env
    EOT
  }
}"##;
    let mut stack = Stack::new(&(render_component("a", "./dump", "") + files));
    let variables = [
        ("PATH", "/usr/bin:/bin"),
        ("ONLY_IN_OPTIONS", "1"),
        ("CAIRN_STORE_keys_password", "private"),
        ("CAIRN_IDENTITY_TOKEN_cloud", "private"),
        ("CAIRN_FLEET_PLANS", "private"),
    ];
    stack.environment = variables.map(|(name, value)| (name.into(), value.into())).into();
    stack.apply_until_converged();
    for name in ["provisioner.env", "provider.env"] {
        let text = std::fs::read_to_string(stack.directory.resolve_path(name)).unwrap();
        assert!(text.contains("ONLY_IN_OPTIONS=1"), "{name}: {text}");
        assert!(!text.contains("=private") && !text.contains("CARGO_MANIFEST_DIR"), "{name}: {text}");
    }
}
