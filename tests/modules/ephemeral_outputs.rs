//! Ephemeral outputs that pass between components.

use testsupport::{Sandbox, assert_contains};

use crate::{assert_no_changes, create_stack, list_calls, record_calls};

const TOKEN: &str = "token-administrator";
const STEPS: &[&str] = &["open", "close", "created", "updated", "deleted"];

const STACK: &str = r#"
    #- issuer.tfcomponent.hcl
    component "issuer" {
      source    = "./issuer"
      providers = { test = provider.test.main }
    }
    #- app.tfcomponent.hcl
    provider "test" "privileged" {
      config {
        dir  = "world"
        role = component.issuer.token
      }
    }
    component "app" {
      source    = "./app"
      providers = { test = provider.test.privileged }
    }
    #- issuer/main.tf
    resource "test_resource" "role" {
      name  = "role"
      value = "administrator"
    }
    ephemeral "test_ephemeral" "lease" {
      name  = "lease"
      value = test_resource.role.value
    }
    output "id" { value = test_resource.role.id }
    output "token" {
      value     = ephemeral.test_ephemeral.lease.token
      ephemeral = true
    }
    #- app/main.tf
    resource "test_resource" "server" {
      name  = "server"
      value = "1"
    }"#;

/// Passes the token to a write-only argument instead of a provider.
const PASSWORD_APP: &str = r#"
    #- app.tfcomponent.hcl
    locals { password = "prefix-${component.issuer.token}" }
    component "app" {
      source    = "./app"
      inputs    = { password = local.password, id = component.issuer.id }
      providers = { test = provider.test.main }
    }
    #- app/main.tf
    variable "id" {}
    variable "password" {
      ephemeral = true
      validation {
        condition     = endswith(var.password, "-administrator")
        error_message = "Wrong password."
      }
    }
    resource "test_resource" "server" {
      name     = "server"
      password = var.password
    }"#;

/// Saves a plan with `flags`, and returns the calls of its apply.
fn apply_saved_plan(stack: &Sandbox, flags: &str) -> Vec<String> {
    stack.expect_success(&format!("plan --out saved {flags}"));
    let calls = record_calls(stack, STEPS, || stack.expect_success("apply saved"));
    assert_token_is_not_stored(stack);
    let [open_count, close_count] = ["open", "close"].map(|step| list_calls(stack, &[step]).len());
    assert_eq!(open_count, close_count);
    calls
}

/// Searches the project and the cache. The test provider's own directories stand for the remote service.
fn assert_token_is_not_stored(stack: &Sandbox) {
    let is_local =
        |entry: &walkdir::DirEntry| !matches!(entry.file_name().to_str(), Some("world" | "plugins"));
    let entries = walkdir::WalkDir::new(stack.resolve_path("..")).into_iter().filter_entry(is_local);
    for entry in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let bytes = std::fs::read(entry.path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(TOKEN), "{} has the token", entry.path().display());
    }
    assert!(!stack.expect_success("show saved --json --show-sensitive").contains(TOKEN));
}

/// Returns the provider's role in each call with `step` for the object `name`.
fn list_roles(stack: &Sandbox, step: &str, name: &str) -> Vec<String> {
    let calls = stack.get_provider_data().read_calls().into_iter();
    calls.filter(|call| call.step == step && call.name == name).map(|call| call.role).collect()
}

fn create_applied_stack() -> Sandbox {
    let stack = create_stack(STACK);
    stack.run_apply();
    stack
}

#[test]
fn token_configures_a_provider_through_a_saved_plan_and_a_destroy() {
    let stack = create_stack(STACK);
    assert_eq!(apply_saved_plan(&stack, ""), ["created role", "open lease", "created server", "close lease"]);
    assert_eq!(list_calls(&stack, &["open"]).len(), 2, "one for the plan and one for the apply");
    assert_no_changes(&stack);
    assert_eq!(
        apply_saved_plan(&stack, "--destroy"),
        ["open lease", "deleted server", "close lease", "deleted role"]
    );
    for step in ["created", "deleted"] {
        assert_eq!(list_roles(&stack, step, "server"), [TOKEN]);
    }
    assert!(list_roles(&stack, "read", "server").iter().all(|role| role == TOKEN));
}

#[test]
fn unchanged_or_skipped_issuer_opens_its_resource() {
    let stack = create_applied_stack();
    for (old, new, flags) in [("\"1\"", "\"2\"", ""), ("\"2\"", "\"3\"", "--changed")] {
        stack.replace_text("app/main.tf", old, new);
        assert_eq!(apply_saved_plan(&stack, flags), ["open lease", "updated server", "close lease"]);
    }
    assert_eq!(list_roles(&stack, "updated", "server"), [TOKEN; 2]);
    assert_contains(&stack.expect_success("plan --changed"), &["component.app", "component.issuer"]);
}

#[test]
fn unselected_issuer_opens_its_resource() {
    let stack = create_applied_stack();
    let calls = apply_saved_plan(&stack, "--destroy --target component.app");
    assert_eq!(calls, ["open lease", "deleted server", "close lease"]);
    assert_eq!(list_roles(&stack, "deleted", "server"), [TOKEN]);
}

#[test]
fn removed_component_is_destroyed_with_the_token() {
    let stack = create_applied_stack();
    stack.replace_text("app.tfcomponent.hcl", "component \"app\" {", "removed {\nfrom = component.app");
    assert_eq!(apply_saved_plan(&stack, ""), ["open lease", "deleted server", "close lease"]);
    assert_eq!(list_roles(&stack, "deleted", "server"), [TOKEN]);
}

#[test]
fn early_delete_uses_a_token_from_the_prior_objects() {
    let stack = create_applied_stack();
    stack.replace_text(
        "issuer/main.tf",
        "value = \"administrator\"",
        "value = \"operator\"\ntrigger = \"2\"",
    );
    stack.replace_text("app/main.tf", "value = \"1\"", "trigger = \"2\"");
    let mut calls = apply_saved_plan(&stack, "");
    calls.retain(|call| !call.ends_with("lease"));
    assert_eq!(calls, ["deleted server", "deleted role", "created role", "created server"]);
    assert_eq!(list_roles(&stack, "deleted", "server"), [TOKEN]);
    assert_eq!(list_roles(&stack, "created", "server"), [TOKEN, "token-operator"]);
}

#[test]
fn apply_opens_nothing_that_no_step_needs() {
    for app in ["", PASSWORD_APP] {
        let stack = create_stack(STACK);
        stack.write_files(app);
        stack.run_apply();
        let directory = if app.is_empty() { "issuer" } else { "app" };
        stack.write_files(&format!(
            "#- {directory}/more.tf\nresource \"test_resource\" \"b\" {{ name = \"b\" }}"
        ));
        assert_eq!(apply_saved_plan(&stack, ""), ["created b"]);
    }
}

#[test]
fn issuer_and_reader_share_one_value_in_an_apply() {
    let stack = create_stack(STACK);
    stack.write_files(PASSWORD_APP);
    stack.write_files(
        r#"
        #- issuer/user.tf
        resource "test_resource" "user" {
          name     = "user"
          password = ephemeral.test_ephemeral.lease.token
        }"#,
    );
    assert_eq!(
        apply_saved_plan(&stack, ""),
        ["created role", "open lease", "created user", "created server", "close lease"]
    );
}

#[test]
fn variable_validation_sees_the_opened_value() {
    let stack = create_stack(STACK);
    stack.write_files(PASSWORD_APP);
    stack.replace_text("issuer/main.tf", "administrator", "operator");
    assert_contains(&stack.expect_failure("plan"), &["Wrong password."]);
    assert_eq!(list_calls(&stack, STEPS), ["open lease", "close lease"]);
}

#[test]
fn resource_is_renewed_while_a_reader_runs_and_closed_when_it_fails() {
    let stack = create_stack(STACK);
    stack.replace_text("issuer/main.tf", "name  = \"lease\"", "name = \"lease\"\nrenew_ms = 10");
    let faults = "block_on = \"create\"\nrelease_step = \"renew\"\nfail_on = \"create\"";
    stack.replace_text("app/main.tf", "value = \"1\"", faults);
    stack.expect_failure("apply --auto-approve");
    let calls = list_calls(&stack, &["create", "renew", "close"]);
    assert!(
        calls.iter().skip_while(|call| *call != "create server").any(|call| call == "renew lease"),
        "{calls:?}"
    );
    assert_eq!(calls.last().unwrap(), "close lease");
}

#[test]
fn resource_is_closed_before_an_unrelated_component_finishes() {
    let stack = create_stack(STACK);
    stack.write_files(
        r#"
        #- slow.tfcomponent.hcl
        component "slow" {
          source    = "./slow"
          providers = { test = provider.test.main }
        }
        #- slow/main.tf
        resource "test_resource" "slow" {
          name         = "slow"
          block_on     = "create"
          release_step = "close"
        }"#,
    );
    stack.replace_text("app/main.tf", "value = \"1\"", "delay_ms = 200\ndelay_on = \"create\"");
    assert_eq!(apply_saved_plan(&stack, "").last().unwrap(), "created slow");
}

#[test]
fn only_the_instance_that_is_read_is_opened() {
    for (for_each, token) in [
        ("toset([\"a\", \"b\"])", "component.issuer[each.key].token"),
        ("component.issuer", "each.value.token"),
    ] {
        let stack = create_stack(STACK);
        stack.write_files(&format!(
            r#"
            #- issuer.tfcomponent.hcl
            component "issuer" {{
              for_each  = toset(["a", "b"])
              source    = "./keyed"
              inputs    = {{ name = each.key }}
              providers = {{ test = provider.test.main }}
            }}
            #- app.tfcomponent.hcl
            provider "test" "privileged" {{
              for_each = {for_each}
              config {{
                dir  = "world"
                role = {token}
              }}
            }}
            component "app" {{
              source    = "./app"
              providers = {{ test = provider.test.privileged["b"] }}
            }}
            #- keyed/main.tf
            variable "name" {{}}
            ephemeral "test_ephemeral" "lease" {{
              name  = var.name
              value = var.name
            }}
            output "token" {{
              value     = ephemeral.test_ephemeral.lease.token
              ephemeral = true
            }}"#
        ));
        assert_eq!(apply_saved_plan(&stack, ""), ["open b", "created server", "close b"]);
        assert_eq!(list_roles(&stack, "created", "server"), ["token-b"]);
    }
}

#[test]
fn inputs_read_other_instances_beside_the_one_that_is_opened() {
    for (name, expected, open_count) in
        [(r#"component.issuer["Z"].name"#, "Z", 1), ("length(component.issuer)", "3", 3)]
    {
        let stack = create_stack(&format!(
            r#"
            #- main.tfcomponent.hcl
            component "issuer" {{
              for_each  = toset(["é", "Z", "b"])
              source    = "./issuer"
              inputs    = {{ name = each.key }}
              providers = {{ test = provider.test.main }}
            }}
            component "app" {{
              source    = "./app"
              inputs    = {{ name = {name}, password = "${{component.issuer["é"].token}}/${{{name}}}" }}
              providers = {{ test = provider.test.main }}
            }}
            #- issuer/main.tf
            variable "name" {{}}
            ephemeral "test_ephemeral" "lease" {{
              name  = var.name
              value = var.name
            }}
            output "name" {{ value = var.name }}
            output "token" {{
              value     = ephemeral.test_ephemeral.lease.token
              ephemeral = true
            }}
            #- app/main.tf
            variable "name" {{}}
            variable "password" {{
              ephemeral = true
              validation {{
                condition     = var.password == "token-é/{expected}"
                error_message = "Wrong password."
              }}
            }}
            resource "test_resource" "server" {{
              name     = var.name
              password = var.password
            }}"#
        ));
        let calls = apply_saved_plan(&stack, "");
        assert_eq!(
            calls.iter().position(|call| *call == format!("created {expected}")),
            Some(open_count),
            "{calls:?}"
        );
    }
}

#[test]
fn chained_tokens_pass_through_an_embedded_stack_and_close_in_reverse_order() {
    let stack = create_stack(STACK);
    stack.replace_text("app.tfcomponent.hcl", "component.issuer.token", "stack.broker.token");
    stack.write_files(
        r#"
        #- broker.tfcomponent.hcl
        stack "broker" {
          source = "./broker"
          inputs = { token = component.issuer.token, test = provider.test.main }
        }
        #- broker/main.tfcomponent.hcl
        required_providers {
          test = { source = "hashicorp/test", version = "1.0.0" }
        }
        variable "test" { type = providerconfig(test) }
        variable "token" {
          type      = string
          ephemeral = true
        }
        component "session" {
          source    = "./session"
          inputs    = { token = var.token }
          providers = { test = var.test }
        }
        output "token" {
          type      = string
          value     = component.session.token
          ephemeral = true
        }
        #- broker/session/main.tf
        variable "token" { ephemeral = true }
        ephemeral "test_ephemeral" "session" {
          name  = "session"
          value = var.token
        }
        output "token" {
          value     = ephemeral.test_ephemeral.session.token
          ephemeral = true
        }"#,
    );
    let uses = |change| ["open lease", "open session", change, "close session", "close lease"];
    assert_eq!(apply_saved_plan(&stack, "")[1..], uses("created server"));
    assert_eq!(apply_saved_plan(&stack, "--destroy")[..5], uses("deleted server"));
    assert_eq!(list_roles(&stack, "deleted", "server"), [format!("token-{TOKEN}")]);
}

#[test]
fn token_is_rejected_where_it_would_be_stored() {
    let stack = create_stack(STACK);
    stack.write_files(
        "#- output.tfcomponent.hcl\noutput \"o\" {\ntype = string\nvalue = component.issuer.token\n}",
    );
    for command in ["validate", "plan"] {
        assert_contains(
            &stack.expect_failure(command),
            &["Ephemeral value not allowed", "output.tfcomponent.hcl:3"],
        );
    }
    stack.replace_text(
        "output.tfcomponent.hcl",
        "component.issuer.token",
        "jsonencode(ephemeralasnull(component.issuer.token))",
    );
    apply_saved_plan(&stack, "");
    assert_eq!(stack.expect_success("output --raw o").trim(), "null");
    assert_no_changes(&stack);

    stack.write_files(PASSWORD_APP);
    stack.replace_text("app.tfcomponent.hcl", "component.issuer.id", "component.issuer.token");
    assert_contains(&stack.expect_failure("plan"), &["Ephemeral value not allowed", "app.tfcomponent.hcl:4"]);
}

#[test]
fn token_that_is_unknown_in_the_first_plan_converges() {
    let stack = create_stack(STACK);
    stack.replace_text("issuer/main.tf", "role.value", "role.output");
    stack.run_apply();
    assert_eq!(list_roles(&stack, "created", "server"), [TOKEN]);
}

#[test]
fn removed_stack_destroys_the_reader_before_its_issuer() {
    let stack = create_stack(&STACK.replace("#- ", "#- inner/"));
    stack.write_files(&crate::STACK_PROVIDER.replace("#- ", "#- inner/"));
    stack.write_files("#- main.tfcomponent.hcl\nstack \"inner\" { source = \"./inner\" }");
    stack.run_apply();
    stack.write_files("#- main.tfcomponent.hcl\nremoved {\nfrom = stack.inner\nsource = \"./inner\"\n}");
    assert_eq!(apply_saved_plan(&stack, ""), ["open lease", "deleted server", "close lease", "deleted role"]);
}

#[test]
fn late_delete_finishes_before_the_resource_is_closed() {
    let stack = create_stack(STACK);
    stack.write_files(
        r#"
        #- app/main.tf
        resource "test_resource" "server" {
          name    = "server"
          trigger = "1"
          lifecycle { create_before_destroy = true }
        }
        output "id" { value = test_resource.server.id }
        #- dns.tfcomponent.hcl
        component "dns" {
          source    = "./dns"
          inputs    = { server = component.app.id }
          providers = { test = provider.test.main }
        }
        #- dns/main.tf
        variable "server" {}
        resource "test_resource" "record" {
          name  = "record"
          value = var.server
        }"#,
    );
    stack.run_apply();
    stack.replace_text("app/main.tf", "\"1\"", "\"2\"");
    let expected = ["open lease", "created server", "updated record", "deleted server", "close lease"];
    assert_eq!(apply_saved_plan(&stack, ""), expected);
}
