//! An encrypted state reaches no file as plaintext, unless the configuration says so.

use testsupport::backends::RemoteBackend;
use testsupport::{Sandbox, assert_contains_unwrapped};

use super::*;
use crate::harness::{BackgroundRun, install_test_provider, read_all_files, wait_until};

const UNENCRYPTED: &str = "method \"unencrypted\" \"plain\" {}\n";

fn format_state_block(method: &str, fallback: &str) -> String {
    format!("state {{\nmethod = method.{method}\nfallback {{ method = method.{fallback} }}\n}}")
}

#[test]
fn state_backup_and_plan_are_encrypted() {
    let sandbox = create_encrypted_module();
    sandbox.run_apply();
    sandbox.write_files("#- b.tf\nresource \"terraform_data\" \"b\" {}");
    sandbox.expect_success("plan --out saved");
    assert!(sandbox.read_file("saved").contains("\"encryption_version\":\"v0\""));
    assert!(sandbox.expect_success("show saved").contains("terraform_data.b"));
    sandbox.expect_success("apply saved");
    assert!(sandbox.read_file("terraform.tfstate.backup").contains("encrypted_data"));
    assert!(!sandbox.resolve_path("cairn.state").exists());
    assert_no_plaintext(&sandbox);
    assert_state_is_readable(&sandbox);
}

#[test]
fn a_failed_plan_removes_the_older_encrypted_plan() {
    let sandbox = create_encrypted_module();
    sandbox.expect_success("plan --out saved");
    sandbox.write_files("#- b.tf\noutput \"b\" { value = local.undeclared }");
    sandbox.expect_failure("plan --out saved");
    assert!(!sandbox.resolve_path("saved").exists());
}

#[test]
fn plan_block_selects_the_method_of_saved_plans() {
    let methods = format_method("main", 1) + &format_method("plans", 2) + UNENCRYPTED + ENCRYPTED_STATE;
    let sandbox = create_module(&format!("{methods}\nplan {{ method = method.unencrypted.plain }}"));
    sandbox.expect_success("plan --out plain");
    set_encryption(&sandbox, &format!("{methods}\nplan {{ method = method.aes_gcm.plans }}"));
    assert_contains_unwrapped(&sandbox.expect_failure("apply plain"), &["The plan is not encrypted"]);
    sandbox.expect_success("plan --out saved");
    assert!(sandbox.read_file("saved").contains("key_provider.external.plans"));
    sandbox.expect_success("apply saved");
    assert_eq!(list_metadata_names(&sandbox), ["key_provider.external.main"]);
}

/// Starts an apply, and returns while the create of `test_other.second` waits for the file `go`.
fn start_blocked_apply(sandbox: Sandbox) -> (Sandbox, BackgroundRun) {
    sandbox.write_files(
        r#"
        #- remote.tf
        terraform {
          required_providers {
            test = { source = "hashicorp/test" }
          }
        }
        provider "test" { dir = "world" }
        resource "test_resource" "first" { value = terraform_data.a.output }
        resource "test_other" "second" {
          value        = test_resource.first.id
          block_on     = "create"
          release_file = "go"
        }"#,
    );
    let sandbox = install_test_provider(sandbox);
    let run = BackgroundRun::start(&sandbox, "apply --auto-approve");
    let is_blocked = |call: &testprovider::Call| call.step == "create" && call.type_name == "test_other";
    wait_until(|| sandbox.get_provider_data().read_calls().iter().any(is_blocked));
    (sandbox, run)
}

#[test]
fn journal_of_a_killed_run_is_encrypted_and_replayed() {
    let (sandbox, run) = start_blocked_apply(create_encrypted_module());
    run.kill();
    let journals = read_all_files(&sandbox.resolve_path("cairn.journal"));
    let text = String::from_utf8_lossy(&journals.into_values().flatten().collect::<Vec<_>>()).into_owned();
    assert!(text.contains("encrypted_data") && !text.contains("test_other"), "{text}");
    assert_no_plaintext(&sandbox);
    assert_contains_unwrapped(&sandbox.expect_success("state list"), &["test_resource.first"]);
    assert_contains_unwrapped(&sandbox.expect_success("state list --in-doubt"), &["test_other.second"]);
}

#[test]
fn state_that_a_backend_does_not_accept_is_saved_encrypted() {
    let backend = RemoteBackend::start_http();
    let sandbox = backend.configure_sandbox(create_encrypted_module(), "a");
    let sandbox = sandbox.with_env("CAIRN_BACKEND_RETRY_SECONDS", "0").with_env("TF_HTTP_RETRY_MAX", "0");
    let (sandbox, run) = start_blocked_apply(sandbox);
    backend.set_outage(true);
    sandbox.get_provider_data().create_file("go").unwrap();
    run.wait().assert_exit_code(1);
    assert!(sandbox.read_file("errored.tfstate").contains("encrypted_data"));
    assert_no_plaintext(&sandbox);
    backend.set_outage(false);
    assert_contains_unwrapped(&sandbox.expect_success("state list"), &["test_other.second"]);
}

#[test]
fn fallbacks_migrate_to_encryption_to_another_key_and_back() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.write_files("#- backend.tf\nterraform {\n  backend \"local\" {}\n}");
    sandbox.run_apply();
    let methods = format_method("main", 1) + &format_method("next", 2) + UNENCRYPTED;
    set_encryption(&sandbox, &(methods.clone() + ENCRYPTED_STATE));
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["The state is not encrypted"]);

    for (method, fallback) in [("main", "unencrypted.plain"), ("next", "aes_gcm.main")] {
        set_encryption(
            &sandbox,
            &(methods.clone() + &format_state_block(&format!("aes_gcm.{method}"), fallback)),
        );
        let before = sandbox.read_file(STATE_FILE);
        assert_state_is_readable(&sandbox);
        assert_eq!(sandbox.read_file(STATE_FILE), before, "a plan writes nothing");
        sandbox.run_apply();
        assert_eq!(list_metadata_names(&sandbox), [format!("key_provider.external.{method}")]);
        assert_no_plaintext(&sandbox);
    }

    set_encryption(&sandbox, &(methods + &format_state_block("unencrypted.plain", "aes_gcm.next")));
    sandbox.run_apply();
    assert_eq!(read_envelope(&sandbox)["outputs"]["value"]["value"], CANARY);
}

#[test]
fn unreadable_state_is_left_untouched() {
    let sandbox = create_encrypted_module();
    sandbox.run_apply();
    let original = sandbox.read_file(STATE_FILE);
    let expect_refusal = |message: &str| {
        let before = sandbox.read_file(STATE_FILE);
        assert_contains_unwrapped(&sandbox.expect_failure("apply --auto-approve"), &[message]);
        assert_eq!(sandbox.read_file(STATE_FILE), before);
    };
    for (old, new, message) in [
        ("\"serial\":", "\"serial\":9", "does not have the serial and lineage"),
        ("\"encrypted_data\":\"", "\"encrypted_data\":\"AAAA", "the data was altered"),
        ("\"v0\"", "\"v1\"", "unsupported encryption_version \"v1\""),
    ] {
        std::fs::write(sandbox.resolve_path(STATE_FILE), original.replace(old, new)).unwrap();
        expect_refusal(message);
    }
    std::fs::write(sandbox.resolve_path(STATE_FILE), original).unwrap();
    set_encryption(&sandbox, &(format_method("main", 2) + ENCRYPTED_STATE));
    expect_refusal("the key is wrong");
    std::fs::remove_file(sandbox.resolve_path("encryption.tf")).unwrap();
    expect_refusal("is encrypted");
}

#[test]
fn backend_migration_and_new_workspaces_stay_encrypted() {
    let sandbox = create_encrypted_module();
    sandbox.run_apply();
    sandbox.write_files("#- backend.tf\nterraform {\n  backend \"local\" { path = \"moved.tfstate\" }\n}");
    sandbox.expect_success("tofu init -migrate-state -force-copy");
    assert!(sandbox.read_file("moved.tfstate").contains("encrypted_data"));
    assert_state_is_readable(&sandbox);
    sandbox.expect_success("tofu workspace new other");
    sandbox.run_apply();
    assert!(sandbox.read_file("terraform.tfstate.d/other/terraform.tfstate").contains("encrypted_data"));
    assert_no_plaintext(&sandbox);
}

#[test]
fn unencrypted_store_of_cairn_is_refused() {
    let sandbox = Sandbox::new(MODULE);
    sandbox.run_apply();
    set_encryption(&sandbox, &(format_method("main", 1) + ENCRYPTED_STATE));
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["asks for encrypted state"]);
    sandbox.write_files("#- cairn.hcl\nstate { encrypt = false }");
    assert_state_is_readable(&sandbox);
}
