//! What is read from and written to the state file.

use serde_json::json;
use testsupport::{Sandbox, assert_contains, assert_contains_unwrapped};

use super::{
    LOCAL_BACKEND, RESOURCE, STATE_FILE, build_state, create_applied_module, read_state, write_state,
};
use crate::harness::{BackgroundRun, create_module};

const BACKUP_FILE: &str = "terraform.tfstate.backup";

#[test]
fn a_run_without_changes_writes_nothing() {
    let sandbox = create_applied_module(RESOURCE);
    let text = format!("\u{feff}{}", sandbox.read_file(STATE_FILE).replace('\n', "\r\n"));
    std::fs::write(sandbox.resolve_path(STATE_FILE), &text).unwrap();
    for command in
        ["plan --out saved", "apply saved", "apply --auto-approve", "apply --auto-approve --refresh-only"]
    {
        sandbox.expect_success(command);
    }
    assert_eq!(sandbox.read_file(STATE_FILE), text);
    assert!(!sandbox.resolve_path(BACKUP_FILE).exists());

    let sandbox = Sandbox::new(&format!("{RESOURCE}\n{LOCAL_BACKEND}"));
    sandbox.expect_success("plan");
    assert!(!sandbox.resolve_path(STATE_FILE).exists());
}

#[test]
fn a_write_keeps_the_lineage_and_unknown_fields_and_makes_a_backup() {
    let sandbox = Sandbox::new(&format!("{RESOURCE}\noutput \"o\" {{ value = 2 }}"));
    let mut state = build_state(7);
    state["future"] = json!({"a": [1]});
    state["outputs"]["o"] = json!({"value": 1, "type": "number", "future": "output"});
    state["resources"][0]["future"] = "resource".into();
    state["resources"][0]["instances"][0]["future"] = "instance".into();
    write_state(&sandbox, STATE_FILE, &state);
    sandbox.run_apply();
    assert_eq!(read_state(&sandbox, BACKUP_FILE), state);
    (state["serial"], state["outputs"]["o"]["value"]) = (8.into(), 2.into());
    assert_eq!(read_state(&sandbox, STATE_FILE), state);

    assert!(!sandbox.expect_success("state mv terraform_data.a terraform_data.b").contains("rollback"));
    assert_eq!(
        read_state(&sandbox, STATE_FILE)["resources"][0]["instances"],
        state["resources"][0]["instances"]
    );
}

#[test]
fn an_unreadable_state_is_never_treated_as_empty() {
    let encrypted = json!({"serial": 1, "lineage": "a", "meta": {}, "encrypted_data": "AA==", "encryption_version": "v0"});
    for (text, expected) in [
        (encrypted.to_string(), "is encrypted"),
        ("{}".into(), "not of version 4"),
        ("{\"version\": 4, \"resources\": [".into(), "is damaged"),
    ] {
        let sandbox = Sandbox::new(&format!("{RESOURCE}\n#- {STATE_FILE}\n{text}"));
        for command in ["apply --auto-approve", "state list"] {
            assert_contains_unwrapped(&sandbox.expect_failure(command), &[STATE_FILE, expected]);
        }
        assert_eq!(sandbox.read_file(STATE_FILE).trim_end(), text);
    }
}

#[test]
fn a_saved_plan_needs_the_same_lineage_and_serial() {
    let sandbox = create_applied_module(RESOURCE);
    sandbox.expect_success("plan --destroy --out saved");
    write_state(&sandbox, STATE_FILE, &build_state(8));
    assert_contains(&sandbox.expect_failure("apply saved"), &["Saved plan is stale"]);
    write_state(&sandbox, STATE_FILE, &build_state(7));
    sandbox.replace_text(STATE_FILE, "first", "second");
    assert_contains_unwrapped(&sandbox.expect_failure("apply saved"), &["another state"]);
    write_state(&sandbox, STATE_FILE, &build_state(7));
    assert_contains(
        &sandbox.expect_success("apply saved"),
        &["State: terraform.tfstate (serial 7)", "1 destroyed"],
    );
}

#[test]
fn a_plan_and_an_apply_are_refused_while_the_lock_is_held() {
    let sandbox = create_module(&format!(
        "resource \"test_resource\" \"a\" {{\nblock_on = \"create\"\nrelease_file = \"go\"\n}}\n{LOCAL_BACKEND}"
    ));
    let run = BackgroundRun::apply_until_step(&sandbox, "create");
    let id = read_state(&sandbox, ".terraform.tfstate.lock.info")["ID"].as_str().unwrap().to_owned();
    for command in ["plan", "apply --auto-approve", "state rm test_resource.a"] {
        let expected = ["Error acquiring the state lock", "Lock Info:", &id, "OperationTypeApply"];
        assert_contains(&sandbox.expect_failure(command), &expected);
    }
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.a\n");
    let waiting = BackgroundRun::start(&sandbox, "plan --detailed-exitcode --lock-timeout 2m");
    sandbox.get_provider_data().create_file("go").unwrap();
    run.wait().assert_success();
    waiting.wait().assert_success();
}

#[test]
fn the_console_decodes_objects_with_their_schemas() {
    let sandbox =
        Sandbox::new(&format!("resource \"terraform_data\" \"a\" {{ input = [1] }}\n{LOCAL_BACKEND}"));
    sandbox.run_apply();
    assert_eq!(
        sandbox.run_with_input("console", "terraform_data.a.output[0]").assert_success().stdout,
        "1\n"
    );
}

#[test]
fn a_replacement_is_not_attributed_to_an_earlier_release_or_another_dialect() {
    let sandbox = create_applied_module(
        "#- sub/main.tf\nresource \"terraform_data\" \"a\" { triggers_replace = path.cwd }",
    );
    let mut state = build_state(7);
    let directory = sandbox.resolve_path("sub").canonicalize().unwrap();
    state["resources"][0]["instances"][0]["attributes"]["triggers_replace"] =
        json!({"value": directory, "type": "string"});
    write_state(&sandbox, "sub/terraform.tfstate", &state);
    assert_contains(&sandbox.expect_success("-C sub plan"), &["1 to destroy"]);
    sandbox.write_files("#- sub/main.tofu\nresource \"terraform_data\" \"b\" {}");
    assert_contains(&sandbox.expect_failure("-C sub plan"), &["Dialect must be set"]);
    assert_contains(&sandbox.expect_success("tofu -chdir=sub plan -no-color"), &["1 to destroy"]);
}

#[test]
fn flat_attributes_are_kept_until_the_provider_upgrades_them() {
    let sandbox = Sandbox::with_test_provider(
        r#"
        resource "terraform_data" "other" {}
        resource "test_resource" "a" {
          name  = "a"
          value = "stored"
        }"#,
    );
    let flat = json!({"id": "a-1", "name": "a", "old_value": "stored", "output": "stored"});
    let mut state = build_state(7);
    state["resources"] = json!([{
        "mode": "managed", "type": "test_resource", "name": "a",
        "provider": "provider[\"registry.terraform.io/hashicorp/test\"]",
        "instances": [{"schema_version": 0, "attributes_flat": flat}],
    }]);
    write_state(&sandbox, STATE_FILE, &state);
    let read_instance = || read_state(&sandbox, STATE_FILE)["resources"][1]["instances"][0].clone();

    sandbox.expect_success("apply --auto-approve --target terraform_data.other");
    assert_eq!((&read_instance()["attributes_flat"], read_instance().get("attributes")), (&flat, None));
    sandbox.expect_success("apply --auto-approve --refresh-only");
    let instance = read_instance();
    assert_eq!((&instance["attributes"]["value"], instance.get("attributes_flat")), (&json!("stored"), None));
}
