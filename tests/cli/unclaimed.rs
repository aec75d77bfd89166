//! An instance in state that no block claims prints blocks that work when they are pasted.

use testsupport::{Sandbox, assert_contains};

use crate::create_applied_quickstart;

const STACK_FILE: &str = "main.tfcomponent.hcl";

/// Adds the blocks of type `keyword` in `error` to the root stack, with their indentation in the message.
fn paste_blocks(sandbox: &Sandbox, error: &str, keyword: &str) {
    let blocks = error
        .match_indices(&format!(" {keyword} {{\n"))
        .map(|(space, _)| {
            let start = space + 1;
            let indent = &error[error[..start].rfind('\n').unwrap()..start];
            let end = format!("{indent}}}\n");
            &error[start..start + error[start..].find(&end).unwrap() + end.len()]
        })
        .collect::<String>();
    std::fs::write(sandbox.resolve_path("pasted.tfcomponent.hcl"), blocks).unwrap();
}

fn delete_text_from(sandbox: &Sandbox, start: &str) {
    let text = sandbox.read_file(STACK_FILE);
    std::fs::write(sandbox.resolve_path(STACK_FILE), text.split_once(start).unwrap().0).unwrap();
}

#[test]
fn dropped_key_of_a_stack() {
    let (sandbox, plan) = (create_applied_quickstart(), r#"plan --var 'regions=["eu"]'"#);
    let error = sandbox.expect_failure(plan);
    paste_blocks(&sandbox, &error, "removed");
    assert_contains(&sandbox.expect_success(plan), &["0 to add, 0 to change, 1 to destroy"]);
    // The block does not affect a deployment that still has the key.
    sandbox.expect_success("plan --detailed-exitcode");
    snapshot!(error);
}

#[test]
fn deleted_component_block() {
    let sandbox = create_applied_quickstart();
    delete_text_from(&sandbox, "component \"database\"");
    let error = sandbox.expect_failure("plan");
    paste_blocks(&sandbox, &error, "removed");
    // The removed stack's inputs read the removed component.
    sandbox.replace_text("pasted.tfcomponent.hcl", "component.database.url", "\"\"");
    assert_contains(&sandbox.expect_success("plan"), &["0 to add, 0 to change, 3 to destroy"]);
    snapshot!(error);
}

#[test]
fn renamed_component_and_stack() {
    let sandbox = create_applied_quickstart();
    for (old, new) in [("component \"database", "component \"db"), ("component.database", "component.db")] {
        sandbox.replace_text(STACK_FILE, old, new);
    }
    for (old, new) in [("stack \"service", "stack \"shop"), ("stack.service", "stack.shop")] {
        sandbox.replace_text(STACK_FILE, old, new);
    }
    let error = sandbox.expect_failure("plan");
    paste_blocks(&sandbox, &error, "moved");
    assert_contains(&sandbox.expect_success("plan"), &["0 to add, 0 to change, 0 to destroy"]);
    snapshot!(error);
}

#[test]
fn root_module_that_is_split_into_components() {
    let sandbox = Sandbox::new(
        r#"
        module "vpc" { source = "./network" }
        resource "terraform_data" "server" {}
        #- network/main.tf
        resource "terraform_data" "network" {}
        #- app/main.tf
        resource "terraform_data" "server" {}"#,
    );
    sandbox.run_apply();
    std::fs::remove_file(sandbox.resolve_path("main.tf")).unwrap();
    sandbox.write_files(
        r#"
        #- main.tfcomponent.hcl
        required_providers {
          terraform = { source = "terraform.io/builtin/terraform" }
        }
        provider "terraform" "this" {}
        component "network" {
          source    = "./network"
          providers = { terraform = provider.terraform.this }
        }
        component "app" {
          source    = "./app"
          providers = { terraform = provider.terraform.this }
        }"#,
    );
    let error = sandbox.expect_failure("plan");
    paste_blocks(&sandbox, &error, "moved");
    assert_contains(&sandbox.expect_success("plan"), &["0 to add, 0 to change, 0 to destroy"]);
    snapshot!(error);
}

#[test]
fn terraform_state_stops_new_deployments_only_until_one_imports_it() {
    let sandbox = Sandbox::from_directory("examples/terraform");
    std::fs::remove_file(sandbox.resolve_path("main.tf")).unwrap();
    sandbox.write_files(
        "#- main.tfcomponent.hcl\nlocals {}\n#- a.tfdeploy.hcl\ndeployment \"a\" {}\ndeployment \"b\" {}",
    );
    let error = sandbox.expect_failure("plan -d b");
    sandbox.expect_success("-d a state import terraform.tfstate --component component.main");
    sandbox.expect_success("plan -d b");
    snapshot!(error);
}

#[test]
fn dropped_key_of_a_component_is_not_moved_onto_a_sibling() {
    let sandbox = create_applied_quickstart();
    sandbox.write_files(
        r#"
        #- regional.tfcomponent.hcl
        component "cache" {
          for_each  = { eu = "a", us = "b" }
          source    = "./modules/database"
          inputs    = { network_id = each.value }
          providers = { terraform = provider.terraform.this }
        }"#,
    );
    sandbox.run_apply();
    sandbox.replace_text("regional.tfcomponent.hcl", ", us = \"b\"", "");
    let error = sandbox.expect_failure("plan");
    assert!(!error.contains(" moved {"), "{error}");
    paste_blocks(&sandbox, &error, "removed");
    assert_contains(&sandbox.expect_success("plan"), &["0 to add, 0 to change, 1 to destroy"]);
}
