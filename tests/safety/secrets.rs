//! Runs every command with canary secrets and logging enabled, then searches all output and files for them.

mod children;
mod copies;
mod routes;

use std::os::unix::fs::PermissionsExt;

use testsupport::{Outcome, Sandbox, assert_contains_unwrapped};

use crate::harness::{install_test_provider, read_all_files, run_with_limits};

/// Every canary starts with `CANARY` or `CANARY_BASE64`; ephemeral ones start with `EPHEMERAL`.
const CANARY: &str = "canary-";
const CANARY_BASE64: &str = "Y2FuYXJ5L";
const EPHEMERAL: &str = "canary-ephemeral";

pub fn create_canary_stack(log: &str) -> Sandbox {
    let sandbox =
        install_test_provider(Sandbox::from_directory("tests/safety/canaries")).with_env("TF_LOG", log);
    sandbox.with_env("TF_VAR_secret", "canary-first \"quoted\"").with_env("TF_VAR_token", EPHEMERAL)
}

#[track_caller]
pub fn assert_hidden(command: &str, outcome: &Outcome) {
    let lines = outcome.stdout.lines().chain(outcome.stderr.lines());
    let leaks: Vec<_> = lines.filter(|line| line.contains(CANARY) || line.contains(CANARY_BASE64)).collect();
    assert!(leaks.is_empty(), "{command} shows a secret: {leaks:#?}");
}

#[track_caller]
pub fn assert_all_hidden(sandbox: &Sandbox, code: i32, commands: &[&str]) {
    for command in commands {
        assert_hidden(command, &sandbox.run_cairn(command).assert_exit_code(code));
    }
}

/// Asserts that only `allowed_paths` contain secrets and are private, and that no file has an ephemeral value.
#[track_caller]
fn assert_files_are_safe(sandbox: &Sandbox, allowed_paths: &[&str]) {
    let is_input = |path: &std::path::Path| {
        ["world", "app"].iter().any(|dir| path.starts_with(sandbox.resolve_path(dir)))
    };
    for (path, bytes) in read_all_files(sandbox.get_project_dir().parent().unwrap())
        .into_iter()
        .filter(|(path, _)| !is_input(path))
    {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(EPHEMERAL), "{path:?} contains an ephemeral value");
        if allowed_paths.iter().any(|allowed_path| path.starts_with(sandbox.resolve_path(allowed_path))) {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?} is not private");
        } else {
            assert!(!text.contains(CANARY), "{path:?} contains a secret");
        }
    }
}

const SHOW_PLAN: [&str; 9] = [
    "show saved",
    "show saved --json",
    "show saved --json --component component.app",
    "show saved --format markdown",
    "show saved --format html",
    "graph saved",
    "graph saved --format mermaid",
    "why component.app --plan saved",
    "why component.app.test_resource.a --plan saved",
];
const SHOW_STATE: [&str; 9] = [
    "show",
    "show --json",
    "output",
    "output --json",
    "state list --json",
    "state show component.app",
    "state history",
    "state history --json",
    "state export --out exported",
];

#[test]
fn no_command_shows_a_secret_and_no_file_keeps_an_ephemeral_value() {
    let sandbox = create_canary_stack("trace");
    let before = [
        "init --json",
        "validate",
        "validate --json",
        "graph",
        "deployments --json",
        "providers schema --json",
    ];
    assert_all_hidden(&sandbox, 0, &before);
    for flags in ["", "--json --var secret=canary-second"] {
        assert_all_hidden(&sandbox, 0, &[&format!("plan --out saved {flags}")]);
        assert_all_hidden(&sandbox, 0, &SHOW_PLAN);
        assert_all_hidden(&sandbox, 0, &[&format!("apply saved {flags}")]);
        assert_all_hidden(&sandbox, 0, &SHOW_STATE);
        assert_files_are_safe(&sandbox, &["cairn.state", "saved", "exported"]);
    }
    assert_all_hidden(&sandbox, 1, &["state export", "plan --var canary-without-a-name", "apply saved"]);
    for (scope, expression) in [
        ("", "[var.secret, var.token, component.app]"),
        ("", "tonumber(var.secret)"),
        ("--scope component.app", "[test_resource.a, data.test_data.a, file(var.secret)]"),
        ("--scope component.app", "[test_resource.a, data.test_data.a, terraform_data.a]"),
    ] {
        assert_hidden(expression, &sandbox.run_with_input(&format!("console {scope}"), expression));
    }

    let sandbox = sandbox.with_env("TF_LOG", "json").with_env("TF_LOG_PATH", "log");
    let object = sandbox.get_provider_data().read_objects().remove(0);
    let id = object["id"].as_str().unwrap();
    std::fs::write(
        sandbox.get_provider_data().get_object_path(id),
        object.to_string().replace("canary-s", "canary-drifted-s"),
    )
    .unwrap();
    assert_all_hidden(
        &sandbox,
        0,
        &["plan --refresh-only --out saved", "show saved --json", "why component.app"],
    );
    assert_all_hidden(&sandbox, 0, &["apply --auto-approve", "plan --destroy --out saved"]);
    assert_all_hidden(&sandbox, 0, &SHOW_PLAN);
    assert_all_hidden(&sandbox, 0, &["destroy --auto-approve", "state rollback 1 --dry-run"]);
    assert!(sandbox.read_file("log").contains("Requested warning"));
    assert_files_are_safe(&sandbox, &["cairn.state", "saved", "exported"]);
}

#[test]
fn secrets_are_shown_on_request() {
    let sandbox = create_canary_stack("off");
    sandbox.expect_success("plan --out saved");
    sandbox.expect_success("apply saved");
    for command in [
        "show saved",
        "show saved --json",
        "show",
        "show --json",
        "output",
        "state show component.app",
        "state export",
    ] {
        let shown = sandbox.expect_success(&format!("{command} --show-sensitive"));
        assert!(shown.contains("canary-first") && !shown.contains(EPHEMERAL), "{command}: {shown}");
    }
    assert_eq!(sandbox.expect_success("output --raw secret inner"), "canary-first \"quoted\"");
}

#[test]
fn files_are_private_regardless_of_umask_or_previous_mode() {
    let sandbox = Sandbox::new(r#"resource "terraform_data" "a" {}"#)
        .with_env("TF_LOG", "info")
        .with_env("TF_LOG_PATH", "log");
    for command in ["plan --out saved", "apply saved", "state export --out exported"] {
        run_with_limits(&sandbox, "umask 0; test -e saved || touch saved exported", command).assert_success();
    }
    let mode = |name| sandbox.resolve_path(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["saved", "exported", "log", "cairn.state/default.db"].map(mode), [0o600; 4]);
    assert_eq!(mode("cairn.state"), 0o700);
    assert_eq!(sandbox.read_file("cairn.state/.gitignore"), "*\n");
}

#[test]
#[ignore = "needs real providers"]
fn a_providers_own_log_is_included_only_on_request() {
    let sandbox = Sandbox::with_real_providers(r#"resource "random_password" "a" { length = 20 }"#)
        .with_env("TF_LOG", "trace");
    let applied = sandbox.run_cairn("apply --auto-approve").assert_success();
    assert!(
        applied.stderr.contains("phase started") && !applied.stderr.contains("tf_rpc"),
        "{}",
        applied.stderr
    );
    assert_contains_unwrapped(
        &sandbox.with_env("TF_LOG_PROVIDER", "trace").run_cairn("plan").assert_success().stderr,
        &["tf_rpc"],
    );
}
