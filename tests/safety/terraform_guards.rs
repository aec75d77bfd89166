//! Imports and exports that would lose objects, or leave two tools with diverging states, are refused.

use std::fs;

use serde_json::{Value, json};
use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::read_all_files;

const RESOURCE: &str = "resource \"terraform_data\" \"a\" {}";
const STACK: &str = r#"
    #- main.tfcomponent.hcl
    required_providers {
      terraform = { source = "terraform.io/builtin/terraform" }
    }
    provider "terraform" "main" {}
    component "single" {
      source    = "./module"
      providers = { terraform = provider.terraform.main }
    }
    stack "inner" { source = "./inner" }
    #- inner/main.tfcomponent.hcl
    component "each" {
      for_each = toset(["x"])
      source   = "../module"
    }
    #- module/main.tf
    resource "terraform_data" "a" {}"#;

/// A state file as Terraform writes it, with `terraform_data.a`.
fn build_state(lineage: &str, serial: u64) -> Value {
    let attributes = json!({"id": "original", "input": null, "output": null, "triggers_replace": null});
    json!({
        "version": 4, "terraform_version": "1.15.5", "serial": serial, "lineage": lineage, "check_results": null,
        "resources": [{
            "mode": "managed", "type": "terraform_data", "name": "a",
            "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"attributes": attributes}],
        }],
    })
}

fn write_state(sandbox: &Sandbox, path: &str, state: &Value) {
    sandbox.write_files(&format!("#- {path}\n{state}"));
}

fn read_state(sandbox: &Sandbox, path: &str) -> Value {
    serde_json::from_str(&sandbox.read_file(path)).unwrap()
}

#[test]
fn a_run_stops_once_terraform_has_advanced_the_imported_state() {
    for (path, import_path) in
        [("terraform.tfstate", "pulled.json"), ("old/prod.tfstate", "old/prod.tfstate")]
    {
        let sandbox = Sandbox::new(RESOURCE);
        for path in [path, import_path] {
            write_state(&sandbox, path, &build_state("first", 7));
        }
        sandbox.expect_success(&format!("state import {import_path}"));
        sandbox.run_apply();
        sandbox.expect_success("plan --out saved");
        write_state(&sandbox, path, &build_state("first", 8));
        for command in ["plan", "apply saved", "destroy --auto-approve"] {
            assert_contains_unwrapped(
                &sandbox.expect_failure(command),
                &["Terraform's state has advanced", path],
            );
        }
        sandbox.expect_success("state rm terraform_data.a");
        sandbox.expect_success(&format!("state import {path}"));
        sandbox.expect_success("plan --detailed-exitcode");
    }
}

#[test]
fn a_run_stops_once_terraform_has_added_to_a_state_that_format_1_imported() {
    let sandbox = Sandbox::new("output \"a\" { value = 1 }");
    sandbox.copy_directory("tests/safety/format-1/imported", "cairn.state");
    let mut state = build_state("first", 1);
    write_state(&sandbox, "terraform.tfstate", &state);
    assert_contains_unwrapped(&sandbox.run_apply(), &["1 destroyed"]);
    sandbox.expect_success("plan --detailed-exitcode");
    state["resources"][0]["name"] = "b".into();
    write_state(&sandbox, "terraform.tfstate", &state);
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["Terraform's state has advanced"]);
}

#[test]
fn a_run_stops_once_terraform_has_advanced_an_export() {
    let sandbox = Sandbox::new(RESOURCE);
    sandbox.run_apply();
    sandbox.expect_success("state export --out terraform.tfstate");
    sandbox.expect_success("plan --detailed-exitcode");
    let lineage = read_state(&sandbox, "terraform.tfstate")["lineage"].as_str().unwrap().to_owned();
    write_state(&sandbox, "terraform.tfstate", &build_state(&lineage, 99));
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["Terraform's state has advanced"]);
}

#[test]
fn undoing_an_import_restores_the_guard_but_a_destroy_does_not() {
    let sandbox = Sandbox::new(RESOURCE);
    write_state(&sandbox, "terraform.tfstate", &build_state("first", 1));
    sandbox.expect_success("state import terraform.tfstate");
    sandbox.expect_success("state rollback 0");
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["State lives elsewhere"]);
    sandbox.expect_success("state import terraform.tfstate");
    sandbox.expect_success("destroy --auto-approve");
    assert_contains_unwrapped(&sandbox.run_apply(), &["1 added"]);
}

#[test]
fn an_export_continues_the_imported_lineage() {
    let sandbox = Sandbox::new(RESOURCE);
    write_state(&sandbox, "terraform.tfstate", &build_state("first", 40));
    sandbox.expect_success("state import terraform.tfstate");
    let mut previous_serial = 40;
    for _ in 0..2 {
        sandbox.expect_success("apply --auto-approve --replace terraform_data.a");
        sandbox.expect_success("state export --out terraform.tfstate");
        let exported = read_state(&sandbox, "terraform.tfstate");
        let serial = exported["serial"].as_u64().unwrap();
        assert!(exported["lineage"] == "first" && serial > previous_serial, "{exported}");
        previous_serial = serial;
    }
}

#[test]
fn no_output_path_overwrites_state_or_configuration() {
    let sandbox = Sandbox::new(RESOURCE);
    write_state(&sandbox, "imported.json", &build_state("first", 1));
    sandbox.expect_success("state import imported.json");
    fs::remove_file(sandbox.resolve_path("imported.json")).unwrap();
    write_state(&sandbox, "other/newer.json", &build_state("first", 2));
    write_state(&sandbox, "other/unrelated", &build_state("second", 1));
    sandbox.write_files("#- other/damaged.tfstate\n{\"version\": 4,");
    std::os::unix::fs::symlink("cairn.state/default.db", sandbox.resolve_path("link")).unwrap();
    let before = read_all_files(&sandbox.get_project_dir());
    let paths =
        ["other/newer.json", "other/unrelated", "other/damaged.tfstate", "cairn.state/default.db", "link"];
    for path in paths.into_iter().chain(["cairn.state/default.db-wal", "main.tf", backends::IDENTITY_FILE]) {
        for command in ["plan", "state export"] {
            assert_contains_unwrapped(
                &sandbox.expect_failure(&format!("{command} --out {path}")),
                &["was left untouched"],
            );
        }
    }
    assert!(before.iter().all(|(path, bytes)| fs::read(path).unwrap() == *bytes));
}

#[test]
fn a_workspace_is_imported_only_into_the_deployment_of_its_name() {
    let sandbox = Sandbox::new(RESOURCE);
    for path in ["terraform.tfstate.d/staging/terraform.tfstate", "pulled.json"] {
        write_state(&sandbox, path, &build_state("first", 1));
    }
    write_state(&sandbox, "remote.json", &build_state("second", 1));
    sandbox.write_files("#- .terraform/environment\nproduction");
    assert_contains_unwrapped(
        &sandbox.expect_failure("state import pulled.json"),
        &["workspace \"staging\""],
    );
    assert_contains_unwrapped(
        &sandbox.expect_failure("state import remote.json"),
        &["workspace \"production\""],
    );
    sandbox.expect_success("state import pulled.json --force --dry-run");

    sandbox.write_files("#- main.tfdeploy.hcl\ndeployment \"staging\" {}\ndeployment \"production\" {}");
    assert_contains_unwrapped(
        &sandbox.expect_failure("state import -d production pulled.json"),
        &["workspace \"staging\""],
    );
    sandbox.expect_success("state import -d staging pulled.json");
    write_state(&sandbox, "terraform.tfstate", &build_state("third", 1));
    sandbox.expect_success("state import -d production terraform.tfstate --dry-run");
    sandbox.write_files("#- name.tf\nmodule \"name\" { source = \"./name\" }\n#- name/main.tf\nlocals { a = terraform.workspace }");
    assert_contains_unwrapped(
        &sandbox.expect_failure("state import -d production terraform.tfstate"),
        &["workspace \"default\""],
    );
}

#[test]
fn objects_require_declared_destination_component_and_deployment() {
    let sandbox = Sandbox::new(STACK);
    write_state(&sandbox, "old.json", &build_state("first", 1));
    sandbox.expect_success("state import old.json --component component.single");
    for (addr, reason) in [
        ("component.absent", "no component block is named \"absent\""),
        ("component.single[\"x\"]", "takes no key"),
        ("stack.absent.component.each[\"x\"]", "no stack block"),
        ("stack.inner.component.each", "needs a key"),
    ] {
        assert_contains_unwrapped(
            &sandbox.expect_failure(&format!("state import old.json --component '{addr}'")),
            &[reason],
        );
        let command = format!("state mv component.single.terraform_data.a '{addr}.terraform_data.a'");
        assert_contains_unwrapped(&sandbox.expect_failure(&command), &[reason]);
    }
    assert_contains_unwrapped(
        &sandbox.expect_failure("state rename default absent"),
        &["Undeclared deployment"],
    );
    assert_eq!(sandbox.expect_success("state list"), "component.single.terraform_data.a\n");
    sandbox.expect_success("state import old.json --component 'stack.inner.component.each[\"x\"]'");
    sandbox.expect_success("state mv component.single component.absent --force");
}

#[test]
fn an_object_with_skip_destroy_is_forgotten_and_unknown_fields_are_refused() {
    let sandbox = Sandbox::new("output \"a\" { value = 1 }");
    let mut state = build_state("first", 1);
    state["resources"][0]["instances"][0]["skip_destroy"] = true.into();
    state["resources"][0]["instances"][0]["future_field"] = true.into();
    write_state(&sandbox, "old.json", &state);
    assert_contains_unwrapped(
        &sandbox.expect_failure("state import old.json"),
        &["terraform_data.a", "future_field"],
    );
    state["resources"][0]["instances"][0]["future_field"] = false.into();
    write_state(&sandbox, "old.json", &state);
    sandbox.expect_success("state import old.json");
    sandbox.expect_success("apply --auto-approve --refresh-only");
    assert_contains_unwrapped(&sandbox.expect_success("state export"), &["\"skip_destroy\": true"]);
    for command in ["plan --json", "plan --json --destroy"] {
        assert_contains_unwrapped(&sandbox.expect_success(command), &[r#""actions":["forget"]"#]);
    }
    sandbox.write_files("removed { from = terraform_data.a }");
    assert_contains_unwrapped(&sandbox.expect_success("plan --json"), &[r#""actions":["delete"]"#]);
}
