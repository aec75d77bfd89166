//! The moments at which hooks and `errors` rules run.

use testsupport::{Sandbox, assert_contains};

use super::{CHAIN, create_tree, extend_unit, list_changes};

/// Returns a hook that appends its unit, kind and command, and the input `value`, to the file `log`.
fn format_hook(kind: &str, commands: &str, arguments: &str) -> String {
    format!(
        r#"{kind} "{kind}" {{
             commands = [{commands}]
             execute  = ["sh", "-c", "echo $TF_VAR_name {kind} $TG_CTX_COMMAND $TF_VAR_value >> ${{get_terragrunt_dir()}}/../log"]
             {arguments}
           }}"#
    )
}

fn add_root_hooks(sandbox: &Sandbox, hooks: &[String]) {
    sandbox.replace_text("root.hcl", "terraform { source", "terraform {\nsource");
    sandbox.replace_text("root.hcl", "//node\" }", &format!("//node\"\n{}\n}}", hooks.join("\n")));
}

fn take_log(sandbox: &Sandbox) -> Vec<String> {
    let log = std::fs::read_to_string(sandbox.resolve_path("log")).unwrap_or_default();
    std::fs::write(sandbox.resolve_path("log"), "").unwrap();
    log.lines().map(str::to_owned).collect()
}

#[test]
fn no_hook_runs_if_the_environment_disables_them() {
    let sandbox = create_tree(CHAIN).with_env("TG_NO_HOOKS", "true");
    add_root_hooks(&sandbox, &["before_hook", "after_hook"].map(|kind| format_hook(kind, r#""apply""#, "")));
    sandbox.run_apply();
    assert_eq!(take_log(&sandbox), [""; 0]);
}

#[test]
fn apply_hooks_surround_each_unit_after_approval() {
    let sandbox = create_tree(CHAIN);
    let commands = r#""apply", "destroy""#;
    add_root_hooks(
        &sandbox,
        &[format_hook("before_hook", commands, ""), format_hook("after_hook", commands, "")],
    );
    sandbox.expect_success("plan");
    sandbox.run_cairn("apply").assert_exit_code(1);
    assert_eq!(take_log(&sandbox), [""; 0]);

    sandbox.expect_success("apply --auto-approve --filter 'db...'");
    let expected = [
        "vpc before_hook apply a",
        "vpc after_hook apply a",
        "db before_hook apply a",
        "db after_hook apply a",
    ];
    assert_eq!(take_log(&sandbox), expected);
    sandbox.expect_success("destroy --auto-approve");
    let expected = [
        "db before_hook destroy a",
        "db after_hook destroy a",
        "vpc before_hook destroy a",
        "vpc after_hook destroy a",
    ];
    assert_eq!(take_log(&sandbox), expected);
}

#[test]
fn hook_of_plan_and_apply_runs_once_and_may_write_module_files() {
    let sandbox = create_tree(CHAIN);
    let write_file = r#"before_hook "write" {
      commands = ["plan", "apply"]
      execute  = ["sh", "-c", "echo 'output \"extra\" { value = 1 }' > extra.tf; echo written"]
    }"#;
    add_root_hooks(&sandbox, &[format_hook("before_hook", r#""plan", "apply""#, ""), write_file.into()]);
    assert_contains(&sandbox.expect_success("-C vpc apply --auto-approve"), &["(write): written"]);
    assert_eq!(take_log(&sandbox), ["vpc before_hook apply a"]);
    assert_eq!(sandbox.expect_success("-C vpc output --raw extra"), "1");
}

#[test]
fn hook_of_apply_that_reads_an_unknown_output_does_not_defer_the_plan() {
    let sandbox = create_tree(CHAIN);
    let hook = "terraform {\n after_hook \"id\" {\n commands = [\"apply\"]\n execute = [\"echo\", dependency.vpc.outputs.id]\n }\n}";
    extend_unit(&sandbox, "db", hook);
    assert_contains(&sandbox.expect_success("plan --out next.plan"), &["3 to add"]);
    assert_contains(&sandbox.expect_success("apply next.plan"), &[r#"unit["db"] (id): vpc-"#]);
}

#[test]
fn failed_hook_stops_its_unit() {
    let sandbox = create_tree(CHAIN);
    extend_unit(
        &sandbox,
        "db",
        "terraform {\n before_hook \"gate\" {\n commands = [\"apply\"]\n execute = [\"false\"]\n }\n}",
    );
    assert_contains(&sandbox.expect_failure("apply --auto-approve"), &["Hook failed", "db/terragrunt.hcl:8"]);
    assert_eq!(list_changes(&sandbox), ["created vpc"]);
}

#[test]
fn error_hook_sees_the_error() {
    let sandbox = create_tree(CHAIN);
    add_root_hooks(&sandbox, &[format_hook("error_hook", "\"apply\"", "on_errors = [\".*create.*\"]")]);
    sandbox.expect_failure("-C vpc apply --auto-approve --var fail_on=create");
    assert_eq!(take_log(&sandbox), ["vpc error_hook apply a"]);
}

/// Returns the chain, in which the first `failure_count` creations of an object in `db` fail, with `rule` in `errors`.
fn create_flaky_unit(failure_count: usize, rule: &str) -> Sandbox {
    let sandbox = create_tree(CHAIN);
    sandbox.write_files(&format!(
        r#"
        #- db/flaky.tf
        resource "terraform_data" "flaky" {{
          provisioner "local-exec" {{ command = "echo >> attempts; test $(wc -l < attempts) -gt {failure_count} || ! echo transient" }}
        }}"#
    ));
    extend_unit(&sandbox, "db", &format!("errors {{\n{rule}\n}}"));
    sandbox
}

const RETRY: &str =
    "retry \"a\" {\n retryable_errors = [\".*transient.*\"]\n max_attempts = 3\n sleep_interval_sec = 0\n}";

#[test]
fn failed_apply_is_retried_up_to_max_attempts() {
    let sandbox = create_flaky_unit(2, RETRY);
    sandbox.run_apply();
    assert_eq!(list_changes(&sandbox), ["created vpc", "created db", "created app"]);

    let sandbox = create_flaky_unit(3, RETRY);
    assert_contains(&sandbox.expect_failure("apply --auto-approve"), &["transient"]);
    assert_eq!(list_changes(&sandbox), ["created vpc", "created db"]);
}

#[test]
fn ignored_error_is_a_warning_and_dependents_continue() {
    let sandbox = create_flaky_unit(
        1,
        "ignore \"a\" {\n ignorable_errors = [\".*transient.*\"]\n message = \"known issue\"\n}",
    );
    assert_contains(&sandbox.run_cairn("apply --auto-approve").assert_success().stderr, &["known issue"]);
    assert_eq!(list_changes(&sandbox), ["created vpc", "created db", "created app"]);
}

#[test]
fn failed_plan_is_retried() {
    let sandbox = create_tree(CHAIN);
    extend_unit(&sandbox, "vpc", &format!("errors {{\n{}\n}}", RETRY.replace("transient", "")));
    sandbox.expect_failure("-C vpc plan --var fail_on=plan");
    assert_eq!(sandbox.get_provider_data().read_calls().iter().filter(|call| call.step == "plan").count(), 3);
}
