//! `cairn drift`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use testsupport::{Sandbox, assert_contains};

use crate::{create_applied_module, introduce_drift};

const STACK: &str = r#"
    #- main.tfcomponent.hcl
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }
    provider "test" "this" {
      config { dir = "world" }
    }
    variable "name" { type = string }
    component "app" {
      source    = "./app"
      inputs    = { name = var.name }
      providers = { test = provider.test.this }
    }
    #- main.tfdeploy.hcl
    deployment "production" { inputs = { name = "production" } }
    deployment "staging" { inputs = { name = "staging" } }
    deployment "unused" { inputs = { name = "unused" } }
    #- app/main.tf
    variable "name" { type = string }
    resource "test_resource" "a" {
      for_each = toset(["bucket", "queue", "table"])
      name     = "${var.name}-${each.key}"
      value    = "expected"
    }"#;

/// Applies two of three deployments, then changes one object of `production` and deletes another.
pub fn create_drifted_deployments() -> Sandbox {
    let sandbox = Sandbox::with_test_provider(STACK);
    for name in ["production", "staging"] {
        sandbox.expect_success(&format!("apply --auto-approve -d {name}"));
    }
    let data = sandbox.get_provider_data();
    for mut object in data.read_objects() {
        let path = data.get_object_path(object["id"].as_str().unwrap());
        if object["name"] == "production-bucket" {
            object["value"] = "<b>tampered</b>".into();
            std::fs::write(path, object.to_string()).unwrap();
        } else if object["name"] == "production-queue" {
            std::fs::remove_file(path).unwrap();
        }
    }
    sandbox
}

fn list_statuses(document: &Value) -> Vec<&str> {
    let deployments = document["deployments"].as_array().unwrap();
    deployments.iter().map(|deployment| deployment["status"].as_str().unwrap()).collect()
}

#[test]
fn every_deployment_is_reported_in_each_format_and_nothing_changes() {
    let sandbox = create_drifted_deployments();
    let read_state = || {
        let history = sandbox.expect_success("state history -d production");
        (history, sandbox.expect_success("show -d production"), sandbox.get_provider_data().read_objects())
    };
    let before = read_state();
    let run = |arguments: &str| sandbox.run_cairn(&format!("drift {arguments}")).assert_exit_code(2);
    snapshot!(run("").stdout + "\n" + &run("--format markdown").stdout);
    assert_contains(&run("--format html").stdout, &["&lt;b&gt;tampered", "Drift: 2 objects in 1 of 3"]);
    let document = run("--json").parse_json();
    assert_eq!(list_statuses(&document), ["drifted", "unchanged", "empty"]);
    assert_eq!([&document["drifted"], &document["complete"]], [true, true]);
    let objects = &document["deployments"][0]["resource_drift"];
    assert_eq!(objects[0]["address"], r#"component.app.test_resource.a["bucket"]"#);
    assert_eq!(objects[0]["change"]["after"]["value"], "<b>tampered</b>");
    assert_eq!(objects[1]["change"]["actions"], json!(["delete"]));
    assert_eq!(read_state(), before);
    assert_contains(&sandbox.expect_success("drift -d staging"), &["No drift in 1 deployment."]);
}

#[test]
fn a_failed_deployment_exits_with_1_and_the_others_are_reported() {
    let sandbox = create_drifted_deployments();
    sandbox.replace_text("main.tfdeploy.hcl", r#"name = "staging""#, "name = []");
    let document = sandbox.run_cairn("drift --json").assert_exit_code(1).parse_json();
    assert_eq!(list_statuses(&document), ["drifted", "failed", "empty"]);
    let summary = document["deployments"][1]["errors"][0]["summary"].as_str().unwrap();
    let comment = sandbox.run_cairn("drift --format markdown").assert_exit_code(1).stdout;
    assert_contains(&comment, &["1 could not be checked", summary]);
}

#[test]
fn edits_and_empty_values_are_not_drift() {
    let sandbox = create_applied_module(r#"resource "test_resource" "a" { name = "old" }"#);
    sandbox.write_files(
        "resource \"test_resource\" \"a\" { name = \"new\" }\nresource \"test_resource\" \"b\" {}",
    );
    introduce_drift(&sandbox, Some(("value", "")));
    assert_contains(&sandbox.expect_success("drift"), &["No drift"]);
}

#[test]
fn what_another_managed_object_adds_is_not_drift() {
    let sandbox = create_applied_module(
        r#"
        resource "test_resource" "table" { value = "old" }
        resource "terraform_data" "route" { input = [test_resource.table.id, "10.0.0.0/8"] }"#,
    );
    introduce_drift(&sandbox, Some(("output", "10.0.0.0/8")));
    let document = sandbox.run_cairn("drift --json").assert_success().parse_json();
    assert_eq!(document["deployments"][0]["side_effects"], json!(["test_resource.table"]));
    introduce_drift(&sandbox, Some(("output", "0.0.0.0/0")));
    sandbox.run_cairn("drift").assert_exit_code(2);
    // The same content in an attribute that the block sets is drift.
    introduce_drift(&sandbox, Some(("output", "10.0.0.0/8")));
    introduce_drift(&sandbox, Some(("value", "10.0.0.0/8")));
    sandbox.run_cairn("drift").assert_exit_code(2);
}

#[test]
fn a_drifted_secret_is_hidden() {
    let sandbox =
        create_applied_module(r#"resource "test_resource" "a" { value = sensitive("canary-old") }"#);
    introduce_drift(&sandbox, Some(("value", "canary-new")));
    for format in ["text", "json", "markdown", "html"] {
        let report = sandbox.run_cairn(&format!("drift --format {format}")).assert_exit_code(2).stdout;
        assert!(!report.contains("canary"), "{report}");
    }
    assert_contains(&sandbox.run_cairn("drift --show-sensitive").stdout, &["canary-new"]);
}

#[test]
fn objects_that_cannot_be_read_are_not_reported_as_unchanged() {
    let sandbox = Sandbox::with_test_provider(STACK);
    sandbox.expect_success("apply --auto-approve -d staging");
    sandbox.write_files(
        r#"
        #- role.tfcomponent.hcl
        provider "test" "bootstrap" {}
        component "role" {
          source    = "./role"
          providers = { test = provider.test.bootstrap }
        }
        #- role/main.tf
        resource "test_resource" "a" {}
        output "id" { value = test_resource.a.id }"#,
    );
    sandbox.replace_text(
        "main.tfcomponent.hcl",
        "dir = \"world\"",
        "\ndir = \"world\"\nrole = component.role.id\n",
    );
    let document = sandbox.run_cairn("drift --json").assert_exit_code(1).parse_json();
    assert_eq!(list_statuses(&document), ["empty", "incomplete", "empty"]);
    assert_eq!(document["deployments"][1]["unchecked"][0], r#"component.app.test_resource.a["bucket"]"#);
}

#[test]
fn an_instance_whose_count_is_unknown_is_checked() {
    let sandbox = create_applied_module(r#"resource "test_resource" "a" { count = 1 }"#);
    sandbox.write_files(
        r#"
        resource "terraform_data" "new" {}
        resource "test_resource" "a" { count = length(terraform_data.new.id) }"#,
    );
    introduce_drift(&sandbox, Some(("value", "tampered")));
    sandbox.run_cairn("drift").assert_exit_code(2);
}

#[test]
fn a_terraform_state_file_is_not_written() {
    let sandbox =
        create_applied_module("terraform {\nbackend \"local\" {}\n}\nresource \"test_resource\" \"a\" {}");
    introduce_drift(&sandbox, None);
    let read_files = || -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = std::fs::read_dir(sandbox.get_project_dir()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter_map(|path| Some((path.clone(), std::fs::read(path).ok()?))).collect()
    };
    let before = read_files();
    assert!(before.contains_key(&sandbox.resolve_path("terraform.tfstate")));
    assert_contains(
        &sandbox.run_cairn("drift").assert_exit_code(2).stdout,
        &["test_resource.a went missing"],
    );
    assert_eq!(read_files(), before);
}
