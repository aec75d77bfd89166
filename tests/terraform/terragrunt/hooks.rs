//! Hooks and the `errors` block.

use testsupport::{Sandbox, assert_contains_unwrapped};

use super::{RESOURCE, find_working_directory};

/// A module whose create fails until its third attempt.
const FLAKY_MODULE: &str = r#"
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo >> attempts; test $(wc -l < attempts) -ge 3" }
}"#;

fn format_hook(kind: &str, name: &str, command: &str, script: &str, extra: &str) -> String {
    let script =
        format!("echo $TG_CTX_HOOK_NAME $TG_CTX_COMMAND >> ${{get_terragrunt_dir()}}/.log; {script}");
    format!(
        "{kind} {name:?} {{\ncommands = [{command:?}]\nexecute = [\"sh\", \"-c\", {script:?}]\n{extra}\n}}\n"
    )
}

fn create_unit(module: &str, hooks: &[String]) -> Sandbox {
    Sandbox::new(&format!(
        "{module}\n#- terragrunt.hcl\ninputs = {{ list = [1] }}\nterraform {{\n{}}}",
        hooks.concat()
    ))
}

#[test]
fn hooks_run_in_order_with_the_inputs() {
    let sandbox = create_unit(
        RESOURCE,
        &[
            format_hook("after_hook", "after", "plan", "echo $TF_VAR_list > inputs", ""),
            format_hook("before_hook", "before", "plan", "test -f added.txt", ""),
            format_hook("before_hook", "disabled", "plan", "", "if = false"),
            format_hook("before_hook", "other", "apply", "", ""),
            format_hook("after_hook", "copy", "init-from-module", "touch added.txt", ""),
            format_hook("after_hook", "read", "terragrunt-read-config", "", ""),
        ],
    );
    sandbox.expect_success("plan");
    let expected = "read terragrunt-read-config\ncopy init-from-module\nbefore plan\nafter plan\n";
    assert_eq!(sandbox.read_file(".log"), expected);
    assert_eq!(
        std::fs::read_to_string(find_working_directory(&sandbox, ".").join("inputs")).unwrap(),
        "[1]\n"
    );
}

#[test]
fn a_failed_hook_prevents_the_command_and_triggers_error_hooks() {
    let sandbox = create_unit(
        RESOURCE,
        &[
            format_hook("before_hook", "check", "apply", "echo policy denied >&2; exit 3", ""),
            format_hook("after_hook", "skipped", "apply", "", ""),
            format_hook("after_hook", "always", "apply", "", "run_on_error = true"),
            format_hook("error_hook", "matched", "apply", "", "on_errors = [\"policy d.*\"]"),
            format_hook("error_hook", "unmatched", "apply", "", "on_errors = [\"timeout\"]"),
        ],
    );
    let error = sandbox.expect_failure("apply --auto-approve");
    assert_contains_unwrapped(&error, &["Hook failed", "exit status 3", "policy denied"]);
    assert_eq!(sandbox.read_file(".log"), "check apply\nalways apply\nmatched apply\n");
    assert!(!find_working_directory(&sandbox, ".").join("terraform.tfstate").exists());
}

#[test]
fn errors_are_retried_up_to_the_limit_or_ignored_with_signals() {
    let retry = |count| {
        format!(
            "retry \"r\" {{\nretryable_errors = [\"provisioner\"]\nmax_attempts = {count}\nsleep_interval_sec = 0\n}}"
        )
    };
    let ignore = |patterns| {
        format!("ignore \"i\" {{\nignorable_errors = {patterns}\nsignals = {{ alert = true }}\n}}")
    };
    for (rule, exit_code, attempt_count, has_signals) in [
        (retry(3), 0, 3, false),
        (retry(2), 1, 2, false),
        (ignore("[\"provisioner\"]"), 0, 1, true),
        (ignore("[\"!provisioner\", \".*\"]"), 1, 1, false),
    ] {
        let sandbox = Sandbox::new(&format!("{FLAKY_MODULE}\n#- terragrunt.hcl\nerrors {{\n{rule}\n}}"));
        sandbox.run_cairn("apply --auto-approve").assert_exit_code(exit_code);
        let attempts = std::fs::read(find_working_directory(&sandbox, ".").join("attempts")).unwrap();
        let signals = std::fs::read_to_string(sandbox.resolve_path("error-signals.json")).ok();
        assert_eq!(
            (attempts.len(), signals.as_deref()),
            (attempt_count, has_signals.then_some("{\n  \"alert\": true\n}")),
            "{rule}"
        );
    }
}

#[test]
fn an_interrupt_reaches_the_running_hook() {
    let script =
        "trap 'touch interrupted; exit 1' INT; kill -TERM $PPID; for i in $(seq 300); do sleep 0.1; done";
    let sandbox = create_unit(RESOURCE, &[format_hook("before_hook", "slow", "apply", script, "")]);
    assert_ne!(sandbox.run_cairn("apply --auto-approve").code, Some(0));
    assert!(find_working_directory(&sandbox, ".").join("interrupted").exists());
}
