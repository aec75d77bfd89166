//! The progress and the summary of an apply that fails or is declined.

use testsupport::{Sandbox, assert_contains};

use crate::commands::run_on_terminal;
use crate::create_applied_module;

/// A chain of three objects. `FAULT` stands for the arguments of the second.
const CHAIN: &str = r#"
    resource "test_resource" "a" {}
    resource "test_resource" "b" {
      value = test_resource.a.id
      FAULT
    }
    resource "test_resource" "c" { value = test_resource.b.id }"#;

/// Three deployments, of which `a` fails.
const DEPLOYMENTS: &str = r#"
    variable "command" { default = "true" }
    resource "terraform_data" "job" {
      provisioner "local-exec" { command = var.command }
    }
    #- main.tfdeploy.hcl
    deployment "a" { inputs = { command = "false" } }
    deployment "b" {}
    deployment "c" {}"#;

fn create_chain(fault: &str) -> Sandbox {
    let sandbox = create_applied_module("");
    sandbox.write_files(&CHAIN.replace("FAULT", fault));
    sandbox
}

/// Runs `command`, which must fail, and returns its standard output after the plan.
fn get_progress(sandbox: &Sandbox, command: &str) -> String {
    let stdout = sandbox.run_cairn(command).assert_exit_code(1).stdout;
    stdout.rsplit(" to destroy.\n\n").next().unwrap().to_owned()
}

/// Returns the lines of a terminal session that start with one of `prefixes`.
fn select_lines(transcript: &str, prefixes: &[&str]) -> String {
    let lines = transcript.lines().filter(|line| prefixes.iter().any(|prefix| line.starts_with(prefix)));
    lines.map(|line| format!("{}\n", line.trim_end())).collect()
}

#[test]
fn failed_change_shows_its_reason() {
    snapshot!(get_progress(&create_chain("fail_on = \"create\""), "apply --auto-approve"));
}

#[test]
fn failed_precondition_counts_as_a_failed_change() {
    let fault = "lifecycle {\nprecondition {\ncondition = test_resource.a.id == \"\"\nerror_message = \"No ID.\"\n}\n}";
    snapshot!(get_progress(&create_chain(fault), "apply --auto-approve"));
}

#[test]
fn failed_expression_counts_as_a_failed_change() {
    let progress = get_progress(&create_chain("data = tonumber(test_resource.a.id)"), "apply --auto-approve");
    assert_contains(&progress, &["Error: Invalid function argument", "1 succeeded, 1 failed, 1 skipped"]);
}

#[test]
fn interrupted_apply_says_how_to_continue() {
    let sandbox = create_chain("provisioner \"local-exec\" { command = \"kill -INT $PPID; sleep 30\" }");
    let progress = get_progress(&sandbox, "apply --auto-approve");
    assert_contains(
        &progress,
        &["Apply interrupted. Changes: 1 succeeded", "Next: To continue, run `cairn apply`."],
    );
}

#[test]
fn create_in_doubt_gives_the_commands_that_resolve_it() {
    let sandbox = create_chain("fail_on = \"create\"\nfail_with = \"context deadline exceeded\"");
    snapshot!(get_progress(&sandbox, "-C . apply --auto-approve"));
}

#[test]
fn failed_saved_plan_has_a_summary() {
    let sandbox = create_chain("fail_on = \"delete\"");
    sandbox.run_apply();
    sandbox.expect_success("plan --destroy --out saved");
    snapshot!(get_progress(&sandbox, "apply saved"));
}

#[test]
fn reason_is_printed_while_other_changes_run() {
    // The provisioner ends only once the other object's failure is in the output.
    let sandbox = create_applied_module("");
    sandbox.write_files(
        r#"
        resource "test_resource" "a" {
          fail_on   = "create"
          fail_with = "Quota exceeded"
        }
        resource "terraform_data" "waiter" {
          provisioner "local-exec" {
            command = "for i in $(seq 600); do grep -q 'failed after.*: Quot[a]' log && exit; sleep 0.05; done; exit 1"
          }
        }"#,
    );
    let log = std::fs::File::create(sandbox.resolve_path("log")).unwrap();
    sandbox.build_cairn_command("apply --auto-approve").stdout(log).output().unwrap();
    assert_contains(&sandbox.read_file("log"), &["1 succeeded, 1 failed, 0 skipped, 0 in doubt"]);
}

#[test]
fn several_deployments_have_a_line_each() {
    let stdout = Sandbox::new(DEPLOYMENTS).run_cairn("apply --all --auto-approve").assert_exit_code(1).stdout;
    snapshot!(select_lines(&stdout, &["a ", "b ", "c ", "Next"]));
}

#[test]
#[ignore = "needs util-linux's script"]
fn prompt_names_earlier_failures_and_a_refusal_is_declined() {
    let outcome = run_on_terminal(&Sandbox::new(DEPLOYMENTS), "apply --all --no-color", "yes\nno\nyes\n");
    let prefixes = ["Apply this", "Deployment ", "error", "a ", "b ", "c ", "Next"];
    snapshot!(select_lines(&outcome.assert_exit_code(1).stdout, &prefixes));
}

#[test]
#[ignore = "needs util-linux's script"]
fn declined_plan_is_no_error_and_halts_no_rollout() {
    let sandbox = Sandbox::new(DEPLOYMENTS);
    let stdout = run_on_terminal(&sandbox, "apply -d b --no-color", "no\n").assert_exit_code(1).stdout;
    assert_eq!(select_lines(&stdout, &["Apply d", "error"]), "Apply declined. Nothing was changed.\n");

    sandbox.replace_text("main.tfdeploy.hcl", "{}", "{ deployment_group = deployment_group.g }");
    sandbox.write_files("#- group.tfdeploy.hcl\ndeployment_group \"g\" { failure_tolerance = 0 }");
    let stdout =
        run_on_terminal(&sandbox, "apply --group g --no-color", "no\nyes\n").assert_exit_code(1).stdout;
    assert_contains(&stdout, &["b  declined", "c  complete"]);
}
