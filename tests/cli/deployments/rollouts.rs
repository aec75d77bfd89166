//! Several deployments in one run.

use testsupport::{Sandbox, assert_contains_unwrapped};

use super::create_stack;

/// Creates one deployment per script (`d0`, `d1`, …) in the group `g`, whose body is `group`.
fn create_deployments(group: &str, scripts: &[&str]) -> Sandbox {
    let block = |(n, script): (usize, &&str)| {
        format!(
            "deployment \"d{n}\" {{\n deployment_group = deployment_group.g\n inputs = {{ value = {n}, script = {script:?} }}\n}}\n"
        )
    };
    create_stack(&format!(
        "deployment_group \"g\" {{ {group} }}\n{}",
        scripts.iter().enumerate().map(block).collect::<String>()
    ))
}

#[test]
fn deployments_run_concurrently_up_to_the_limit() {
    // Each script waits until two have started, so sequential execution would fail.
    let script = "echo + >> log; for i in $(seq 600); do [ $(grep -c + log) -ge 2 ] && echo - >> log && exit; sleep 0.05; done; exit 1";
    let sandbox = create_deployments("", &[script; 5]);
    sandbox.expect_success("apply --all --auto-approve --deployments-at-once 2");
    let log = sandbox.read_file("log");
    let running = log.lines().scan(0, |count, line| {
        *count += if line == "+" { 1 } else { -1 };
        Some(*count)
    });
    assert_eq!((log.lines().count(), running.max()), (10, Some(2)));
}

#[test]
fn a_failed_deployment_does_not_stop_the_others() {
    let sandbox = create_deployments("", &["true", "false", "true", "true"]);
    sandbox.replace_text(super::DEPLOYMENT_FILE, "value = 2,", "items = \"many\",");
    let events = sandbox
        .run_cairn("apply --group g --auto-approve --json --deployments-at-once 1")
        .assert_exit_code(1)
        .parse_events();
    let failed = events.iter().filter(|event| event["diagnostic"]["severity"] == "error");
    assert_eq!(failed.map(|event| event["deployment"].as_str().unwrap()).collect::<Vec<_>>(), ["d1", "d2"]);
    for name in ["d0", "d3"] {
        sandbox.expect_success(&format!("plan -d {name} --detailed-exitcode"));
    }
}

#[test]
fn a_rollout_halts_beyond_its_failure_tolerance() {
    let sandbox = create_deployments("failure_tolerance = 1", &["echo >> started; false"; 5]);
    assert_contains_unwrapped(
        &sandbox.expect_failure("apply --all --auto-approve"),
        &["Rollout halted", "d4"],
    );
    assert_eq!(sandbox.read_file("started").len(), 2);
}

#[test]
fn deployments_are_listed_as_json_without_bindings() {
    let sandbox = create_deployments("", &["true", "true"]);
    let listed = sandbox.run_cairn("deployments --json").assert_success().parse_json();
    let names: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|deployment| (&deployment["name"], &deployment["group"]))
        .collect();
    assert_eq!(serde_json::json!(names), serde_json::json!([["d0", "g"], ["d1", "g"]]));
}
