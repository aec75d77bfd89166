//! `--filter`, `--run`, `--recursive` and `--watch`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{check_statuses, create_sandbox};

const FIXTURE: &str = r#"
output "value" { value = 1 }
#- a.tftest.hcl
run "first" {}
run "plan" { command = plan }
run "read" {
  command   = plan
  state_key = "other"
}
run "last" {
  assert output.value == run.read.value
}
#- tests/b.tftest.json
{"run": {"json": {"command": "plan"}}}
#- modules/inner/main.tf
output "value" { value = 2 }
#- modules/inner/tests/c.tftest.hcl
run "inner" {
  assert output.value == 2
}
"#;

#[test]
fn a_filter_selects_a_file_and_must_match() {
    let sandbox = create_sandbox(FIXTURE);
    check_statuses(&sandbox, "--filter ./tests/b.tftest.json", "json=pass file=pass");
    assert!(sandbox.expect_failure("test --filter b.tftest.json").contains("Unknown test file"));
    sandbox.expect_success("terraform test -filter=b.tftest.json");
}

#[test]
fn a_named_run_brings_the_runs_that_it_needs() {
    let sandbox = create_sandbox(FIXTURE);
    check_statuses(&sandbox, "--run last", "first=pass read=pass last=pass file=pass");
    assert!(sandbox.expect_failure("test --run lats").contains("Did you mean \"last\"?"));
}

#[test]
fn recursion_continues_after_an_invalid_module() {
    let sandbox = create_sandbox(FIXTURE);
    check_statuses(
        &sandbox,
        "--recursive --run json --run inner",
        "json=pass file=pass inner=pass file=pass",
    );
    sandbox.write_files("output {");
    let outcome = sandbox.run_cairn("test --recursive").assert_exit_code(1);
    assert!(outcome.stdout.contains("modules/inner/tests/c.tftest.hcl... pass"), "{outcome:?}");
}

#[test]
fn watching_runs_only_the_files_that_an_edit_affects() {
    let sandbox = create_sandbox(FIXTURE);
    let mut command = sandbox.build_cairn_command("test --recursive --watch");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut summaries = lines.filter(|line| line.contains(" passed, "));
    let first = summaries.next();
    sandbox.replace_text("modules/inner/main.tf", "2", "30");
    let second = summaries.next();
    sandbox.replace_text("a.tftest.hcl", "\"first\"", "\"renamed\"");
    let third = summaries.next();
    child.kill().unwrap();
    child.wait().unwrap();
    let expected =
        ["Success! 6 passed, 0 failed.", "Failure! 0 passed, 1 failed.", "Success! 4 passed, 0 failed."];
    assert_eq!([first, second, third].map(Option::unwrap), expected);
}

#[test]
fn a_directory_without_tests_fails_only_if_its_module_is_invalid() {
    create_sandbox("output \"a\" { value = 1 }").expect_success("test");
    assert!(create_sandbox("output \"a\" {").expect_failure("test").contains("Unclosed brace"));
}
