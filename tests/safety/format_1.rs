//! Stores and a plan of format 1, which every later version must open. The files in `format-1/` never change.

mod stores;

use std::fs;

use serde_json::json;
use testsupport::{Sandbox, assert_contains_unwrapped};

/// Git ignores `cairn.state`, so the fixture has `default.db` at its top level.
fn load_fixture(name: &str) -> Sandbox {
    let sandbox = Sandbox::from_directory(&format!("tests/safety/format-1/{name}"));
    fs::create_dir(sandbox.resolve_path("cairn.state")).unwrap();
    fs::rename(sandbox.resolve_path("default.db"), sandbox.resolve_path("cairn.state/default.db")).unwrap();
    sandbox
}

#[test]
fn the_plan_is_shown_and_applied() {
    let sandbox = load_fixture("stack");
    let shown = sandbox.expect_success("show second.plan");
    assert_contains_unwrapped(
        &shown,
        &[r#"component.app["a"]"#, r#""first" -> "second""#, "(known after apply)", "(sensitive"],
    );
    assert!(!shown.contains("\"hidden\""), "{shown}");

    sandbox.expect_success("apply second.plan");
    assert_eq!(
        sandbox.run_cairn("output --json texts").assert_success().parse_json(),
        json!({"a": "second", "b": "second"})
    );
    sandbox.expect_success("plan --detailed-exitcode --var text=second");
}

#[test]
fn a_stacks_store_is_read_planned_from_and_rolled_back() {
    let sandbox = load_fixture("stack");
    assert_eq!(sandbox.expect_success("state list").lines().count(), 4);
    assert_eq!(sandbox.expect_success("output --raw secret"), "hidden");
    assert!(!sandbox.expect_success("output").contains("hidden"));
    sandbox.expect_success("plan --detailed-exitcode --var text=first");

    let history = sandbox.run_cairn("state history --json").assert_success().parse_json();
    sandbox.expect_success(&format!("state rollback {}", history[0]["serial"]));
    assert_eq!(sandbox.expect_success("output --raw texts a"), "zeroth");
}

#[test]
fn provider_objects_keep_every_field() {
    let sandbox = load_fixture("module");
    let in_doubt = sandbox.run_cairn("state list --in-doubt --json").assert_success().parse_json();
    assert_eq!(in_doubt, json!([{"address": "test_resource.cut_off[0]", "in_doubt": "create"}]));
    sandbox.expect_success("state dismiss test_resource.cut_off");

    let exported = sandbox.run_cairn("state export --show-sensitive").assert_success().parse_json();
    let resources = exported["resources"].as_array().unwrap();
    let instances =
        |name: &str| &resources.iter().find(|resource| resource["name"] == name).unwrap()["instances"];
    let plain = &instances("plain")[0];
    assert_eq!(plain["attributes"]["data"]["value"].to_string(), "12345678901234567890.5");
    assert_eq!(plain["identity"]["id"], plain["attributes"]["id"]);
    assert_eq!(
        [&plain["index_key"], &plain["schema_version"], &plain["private"]],
        [&json!("é"), &json!(1), &json!("cmVhZA==")]
    );
    assert!(plain["sensitive_attributes"].to_string().contains("secret"));
    let [current, deposed] = [0, 1].map(|index| &instances("replaced")[index]);
    assert_eq!([&current["status"], &current["create_before_destroy"]], [&json!("tainted"), &json!(true)]);
    assert_eq!(current["dependencies"], json!(["test_resource.plain"]));
    assert!(deposed["deposed"].is_string());
}
