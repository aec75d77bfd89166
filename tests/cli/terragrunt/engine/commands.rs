//! The commands other than `plan`, `apply` and `destroy`.

use testsupport::{Sandbox, assert_contains};

use super::{CHAIN, assert_no_changes, create_applied_chain, create_tree, list_changes, list_planned_units};

#[test]
fn validate_reports_errors_at_the_users_files() {
    let sandbox = create_tree(CHAIN);
    sandbox.expect_success("init");
    sandbox.expect_success("validate");
    for (name, old, new, location) in [
        ("app/terragrunt.hcl", "outputs.id", "outputs.missing", "app/terragrunt.hcl:3"),
        ("modules/node/main.tf", "var.trigger", "var.missing", "modules/node/main.tf:7"),
        (
            "modules/node/main.tf",
            "\"value\" { default = \"\" }",
            "\"value\" { type = number }",
            "vpc/terragrunt.hcl:2",
        ),
    ] {
        sandbox.replace_text(name, old, new);
        assert_contains(&sandbox.expect_failure("validate"), &[location]);
        sandbox.replace_text(name, new, old);
    }
}

#[test]
fn graph_needs_no_modules() {
    let sandbox = create_tree(CHAIN);
    snapshot!(sandbox.expect_success("graph --format mermaid"));
    assert!(!sandbox.resolve_path("vpc/.terragrunt-cache").exists());
}

#[test]
fn output_names_units_by_path() {
    let sandbox = create_applied_chain();
    assert_contains(&sandbox.expect_success("output"), &["db.value", "vpc.id"]);
    assert_eq!(sandbox.run_cairn("output --json").parse_json()["db.value"]["value"], "a");
    assert_eq!(sandbox.run_cairn("-C db output --json").parse_json()["value"]["value"], "a");
    assert_eq!(sandbox.expect_success("output --raw db value"), "a");
}

#[test]
fn why_traces_a_change_to_the_upstream_input() {
    let sandbox = create_applied_chain();
    sandbox.replace_text("vpc/terragrunt.hcl", "one", "two");
    snapshot!(sandbox.expect_success("why app.test_resource.this") + &sandbox.expect_success("why"));
    assert_contains(&sandbox.expect_failure("why test_resource.this"), &["path of a unit"]);
    assert_contains(&sandbox.expect_success("-C vpc why test_resource.this"), &["terragrunt.hcl:2"]);
}

#[test]
fn replace_import_refresh_and_drift_work_on_units() {
    let sandbox = create_applied_chain();
    sandbox.expect_success("apply --auto-approve --replace app.test_resource.this");
    assert_eq!(list_changes(&sandbox)[3..], ["deleted app", "created app"]);

    let id = sandbox.expect_success("output --raw app.id");
    std::fs::remove_dir_all(sandbox.resolve_path("app/.terragrunt-cache")).unwrap();
    sandbox.expect_success(&format!("-C app import test_resource.this {id}"));
    sandbox.expect_success("refresh");
    assert_no_changes(&sandbox);

    std::fs::remove_file(sandbox.get_provider_data().get_object_path(&id)).unwrap();
    assert_contains(
        &sandbox.run_cairn("drift").assert_exit_code(2).stdout,
        &[r#"unit["app"].test_resource.this"#],
    );
}

#[test]
fn state_rm_forgets_an_object_of_one_unit() {
    let sandbox = create_applied_chain();
    sandbox.expect_success("-C app state rm test_resource.this");
    assert_eq!(list_planned_units(&sandbox, "plan"), ["app"]);
}

#[test]
fn object_in_doubt_blocks_the_apply_until_it_is_dismissed() {
    let sandbox = create_tree(CHAIN);
    sandbox.replace_text("modules/node/main.tf", "fail_on = var.fail_on", "crash_on = var.fail_on");
    sandbox.replace_text("db/terragrunt.hcl", "inputs = { ", "inputs = { fail_on = \"create\", ");
    sandbox.expect_failure("apply --auto-approve");
    sandbox.replace_text("db/terragrunt.hcl", "fail_on = \"create\", ", "");
    assert_contains(&sandbox.expect_failure("apply --auto-approve"), &["Object in doubt", "state dismiss"]);
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "unit[\"db\"].test_resource.this\n");
    sandbox.expect_success("-C db state dismiss test_resource.this");
    sandbox.run_apply();
    assert_no_changes(&sandbox);
}

#[test]
fn commands_that_read_no_project_run_in_a_tree() {
    let sandbox = create_tree(CHAIN);
    for command in ["version", "completions bash", "metadata functions --json", "man-pages manual"] {
        sandbox.expect_success(command);
    }
    assert_contains(&sandbox.read_file("manual/cairn-plan.1"), &["cairn-plan"]);
}

#[test]
fn other_commands_say_that_they_do_not_support_trees() {
    let sandbox = create_tree(CHAIN);
    for command in ["console", "show", "-C vpc state mv a.b a.c", "taint a.b", "workspace list", "providers"]
    {
        assert_contains(&sandbox.expect_failure(command), &["Not supported in a Terragrunt tree"]);
    }
    let module = Sandbox::new("output \"a\" { value = 1 }");
    assert_contains(&module.expect_failure("plan --filter a"), &["not a Terragrunt tree"]);
}

#[test]
fn variable_must_be_declared_by_some_unit() {
    assert_contains(&create_tree(CHAIN).expect_failure("plan --var size=1"), &["No selected unit", "size"]);
}
