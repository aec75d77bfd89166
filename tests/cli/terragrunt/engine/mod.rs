//! Plans and applies of whole trees.

mod commands;
mod deferral;
mod hooks;
mod isolation;
mod ordering;
mod saved_plans;
mod selection;

use testsupport::Sandbox;

/// A module whose object is replaced when `trigger` changes, and a root file that configures its provider.
const SHARED_FILES: &str = r#"
    #- root.hcl
    terraform { source = "${get_parent_terragrunt_dir()}/modules//node" }
    generate "provider" {
      path      = "provider.tf"
      if_exists = "overwrite"
      contents  = "provider \"test\" { dir = \"${get_parent_terragrunt_dir()}/world\" }"
    }
    inputs = { name = basename(get_terragrunt_dir()) }
    #- modules/node/main.tf
    variable "name" { type = string }
    variable "trigger" { default = "" }
    variable "value" { default = "" }
    variable "fail_on" { default = null }
    resource "test_resource" "this" {
      name    = var.name
      trigger = var.trigger
      value   = var.value
      fail_on = var.fail_on
    }
    output "id" { value = test_resource.this.id }
    output "value" { value = var.value }"#;

/// `app` is replaced with `db`, which is replaced with `vpc`.
const CHAIN: &str = r#"
    #- vpc/terragrunt.hcl
    include "root" { path = find_in_parent_folders("root.hcl") }
    inputs = { trigger = "one", value = "a" }
    #- db/terragrunt.hcl
    include "root" { path = find_in_parent_folders("root.hcl") }
    dependency "vpc" {
      config_path  = "../vpc"
      mock_outputs = { id = "mock-id", value = "mock-value" }
    }
    inputs = { trigger = dependency.vpc.outputs.id, value = dependency.vpc.outputs.value }
    #- app/terragrunt.hcl
    include "root" { path = find_in_parent_folders("root.hcl") }
    dependency "db" { config_path = "../db" }
    inputs = { trigger = dependency.db.outputs.id }"#;

/// Creates a tree with [`SHARED_FILES`] and `fixture`, for which the test provider is in a mirror.
fn create_tree(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new(SHARED_FILES);
    sandbox.write_files(fixture);
    testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
    let (path, mirror) = (sandbox.resolve_path("../terraformrc"), sandbox.get_plugin_dir());
    let text =
        format!("provider_installation {{\n  filesystem_mirror {{ path = \"{}\" }}\n}}\n", mirror.display());
    std::fs::write(&path, text).unwrap();
    sandbox.with_env("TF_CLI_CONFIG_FILE", path.to_str().unwrap())
}

fn create_applied_chain() -> Sandbox {
    let sandbox = create_tree(CHAIN);
    sandbox.run_apply();
    sandbox
}

/// Appends `text` to the file of `unit`.
fn extend_unit(sandbox: &Sandbox, unit: &str, text: &str) {
    let name = format!("{unit}/terragrunt.hcl");
    std::fs::write(sandbox.resolve_path(&name), format!("{}{text}\n", sandbox.read_file(&name))).unwrap();
}

/// Returns each change that the provider has made, as `created vpc`.
fn list_changes(sandbox: &Sandbox) -> Vec<String> {
    let calls = sandbox.get_provider_data().read_calls().into_iter();
    let changes = calls.filter(|call| ["created", "updated", "deleted"].contains(&call.step.as_str()));
    changes.map(|call| format!("{} {}", call.step, call.name)).collect()
}

/// Returns the path of each unit in which `command` plans a change to an object.
fn list_planned_units(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let plan = sandbox.expect_success(command);
    let headlines = plan.lines().filter(|line| line.contains(" will be ") || line.contains(" must be "));
    let paths =
        headlines.filter_map(|line| Some(line.split_once("unit[\"")?.1.split_once('"')?.0.to_owned()));
    paths.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[track_caller]
fn assert_no_changes(sandbox: &Sandbox) {
    sandbox.run_cairn("plan --detailed-exitcode").assert_exit_code(0);
}
