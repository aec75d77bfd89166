//! Secrets without a sensitive mark: in provider errors, provisioner output, source lines and old state files.

use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::{create_module, set_faults_enabled};
use crate::secrets::{assert_all_hidden, assert_hidden, create_canary_stack};

#[test]
fn a_secret_in_a_provider_error_is_redacted() {
    let sandbox = create_canary_stack("trace");
    for (step, command) in ["validate", "configure", "open", "read", "plan", "create", "invoke"]
        .map(|step| (step, "apply"))
        .into_iter()
        .chain([("delete", "destroy")])
    {
        let command = format!("{command} --auto-approve --var fail_on={step}");
        let outcome = sandbox.run_cairn(&command).assert_exit_code(1);
        assert_contains_unwrapped(&outcome.stderr, &["Requested failure"]);
        assert_hidden(&command, &outcome);
    }
}

#[test]
fn a_secret_that_a_provisioner_reads_from_a_file_is_redacted() {
    let sandbox = create_module(
        r#"
        variable "secret" { sensitive = true }
        resource "test_resource" "a" {
          secret = var.secret
          provisioner "local-exec" { command = "cat world/objects/*; exit 1" }
        }"#,
    );
    let outcome = sandbox.run_cairn("apply --auto-approve --var secret=canary-found").assert_exit_code(1);
    assert_contains_unwrapped(&outcome.stderr, &["exit status: 1", "\"secret\":"]);
    assert_hidden("apply", &outcome);
}

#[test]
fn provider_crash_logs_and_invalid_values_are_not_printed() {
    let sandbox = create_module(
        r#"
        variable "secret" {
          type      = map(number)
          sensitive = true
          validation {
            condition     = var.secret.a > 1
            error_message = "Too small."
          }
        }
        resource "test_resource" "a" {
          only_if  = "armed"
          crash_on = "plan"
        }
        #- wrong.tfvars
        secret = { a = "canary-type" }
        #- broken.tfvars
        secret = { a = "canary-syntax }
        #- broken.tfvars.json
        {"secret": {"a": "canary-json",}}"#,
    );
    let files = [
        "plan --var-file wrong.tfvars",
        "plan --var-file broken.tfvars",
        "plan --json --var-file broken.tfvars.json",
    ];
    assert_all_hidden(&sandbox, 1, &files);
    assert_all_hidden(
        &sandbox,
        1,
        &["plan --var 'secret={a=\"canary-flag\"}'", "plan --var 'secret={canary-key=1}'"],
    );
    set_faults_enabled(&sandbox, true);
    let error = sandbox.expect_failure("plan --var secret={a=2}");
    assert!(error.contains("requested crash") && !error.contains("private log line"), "{error}");
}

/// State files of older releases do not record which attributes the schema marks as sensitive.
#[test]
fn imported_state_is_hidden_until_its_schema_is_known() {
    let sandbox = create_module(
        r#"
        resource "test_resource" "a" { name = "visible" }
        #- old.tfstate
        {"version": 4, "resources": [{"mode": "managed", "type": "test_resource", "name": "a",
          "provider": "provider[\"registry.terraform.io/hashicorp/test\"]",
          "instances": [{"schema_version": 1, "attributes": {"id": "1", "name": "visible", "secret": "canary-old"}}]}]}"#,
    );
    let commands = [
        "show",
        "show --json",
        "state show test_resource.a",
        "plan --refresh=false --out saved",
        "show saved --json",
    ];
    assert_all_hidden(&sandbox, 0, &["state import old.tfstate"]);
    assert_all_hidden(&sandbox, 0, &commands);
    assert_all_hidden(&sandbox, 1, &["state export"]);
    assert_hidden("console", &sandbox.run_with_input("console", "test_resource.a").assert_success());
    assert_contains_unwrapped(
        &sandbox.expect_success("state show test_resource.a --show-sensitive"),
        &["canary-old"],
    );

    std::fs::write(
        sandbox.get_provider_data().get_object_path("1"),
        r#"{"id": "1", "name": "visible", "secret": "canary-old"}"#,
    )
    .unwrap();
    sandbox.expect_success("apply --auto-approve --refresh-only");
    assert_all_hidden(&sandbox, 0, &commands);
    assert_contains_unwrapped(&sandbox.expect_success("show"), &["visible"]);
}

#[test]
fn a_secret_written_in_a_deployments_inputs_is_not_quoted() {
    let sandbox = Sandbox::new(
        r#"
        #- main.tfcomponent.hcl
        variable "secret" {
          type      = number
          sensitive = true
        }
        #- main.tfdeploy.hcl
        deployment "a" {
          inputs = { secret = "canary-literal", undeclared = 1 }
        }"#,
    );
    assert_all_hidden(&sandbox, 1, &["validate", "plan", "plan --json"]);
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["main.tfdeploy.hcl:2", "Undeclared input"]);
    sandbox.replace_text("main.tfdeploy.hcl", ", undeclared = 1", "");
    assert_all_hidden(&sandbox, 1, &["validate", "plan", "plan --json"]);
    assert_contains_unwrapped(
        &sandbox.expect_failure("plan"),
        &["main.tfdeploy.hcl:2", "a number is required"],
    );
}
