//! Module language features that depend on provider behaviour, run with the test provider.

#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod actions;
mod bodies;
mod component_enabled;
mod component_order;
mod deferral;
mod dialects;
mod ephemeral;
mod ephemeral_outputs;
mod faults;
mod generation;
mod growth;
mod paths;
mod provider_instances;
mod providers;
mod refactoring;
mod splitting;
mod stack_exclusions;
mod stack_imports;
mod throttling;
mod validation;

use serde_json::Value;
use testsupport::Sandbox;

/// Creates and initializes a root module from `text`, with the test provider configured.
fn create_module(text: &str) -> Sandbox {
    let sandbox = Sandbox::new(text);
    sandbox.write_files(
        r#"
        #- provider.tf
        terraform {
          required_providers {
            test = { source = "hashicorp/test" }
          }
        }
        provider "test" { dir = "world" }"#,
    );
    testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
    sandbox.run_init(&sandbox.get_plugin_dir());
    sandbox
}

/// Creates and initializes a stack from `fixture`, with `provider.test.main` configured.
fn create_stack(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new(fixture);
    sandbox.write_files(STACK_PROVIDER);
    testprovider::install_provider(&sandbox.get_plugin_dir(), testprovider::Options::default());
    sandbox.run_init(&sandbox.get_plugin_dir());
    sandbox
}

const STACK_PROVIDER: &str = r#"
    #- provider.tfcomponent.hcl
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }
    provider "test" "main" {
      config { dir = "world" }
    }"#;

/// Returns the result of [`list_calls`] for the calls that `action` causes.
fn record_calls<T>(sandbox: &Sandbox, steps: &[&str], action: impl FnOnce() -> T) -> Vec<String> {
    let earlier_count = list_calls(sandbox, steps).len();
    action();
    list_calls(sandbox, steps).split_off(earlier_count)
}

/// Saves a plan with `flags`, and returns its JSON in Terraform's format.
fn run_plan(module: &Sandbox, flags: &str) -> Value {
    module.expect_success(&format!("plan --out saved {flags}"));
    module
        .run_cairn("show saved --json --show-sensitive --component component.main")
        .assert_success()
        .parse_json()
}

/// Formats each change of `plan` as `create test_resource.a`.
fn list_actions(plan: &Value) -> Vec<String> {
    let describe = |change: &Value| {
        let actions: Vec<_> =
            iter_elements(&change["change"]["actions"]).map(|action| action.as_str().unwrap()).collect();
        format!("{} {}", actions.join(" "), change["address"].as_str().unwrap())
    };
    iter_elements(&plan["resource_changes"]).map(describe).collect()
}

fn iter_elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// Formats each logged provider call whose step is in `steps` as `create a`.
fn list_calls(module: &Sandbox, steps: &[&str]) -> Vec<String> {
    let matching = module
        .get_provider_data()
        .read_calls()
        .into_iter()
        .filter(|call| steps.contains(&call.step.as_str()));
    matching.map(|call| format!("{} {}", call.step, call.name)).collect()
}

#[track_caller]
fn assert_no_changes(module: &Sandbox) {
    module.expect_success("plan --detailed-exitcode");
}
