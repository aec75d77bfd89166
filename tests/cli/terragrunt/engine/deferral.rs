//! Units whose instances, files, source or backend depend on outputs.

use testsupport::{Sandbox, assert_contains};

use super::{CHAIN, assert_no_changes, create_tree, extend_unit, list_changes, list_planned_units};

/// Returns the chain with a unit `late` that depends on `vpc` and has `settings`.
fn create_late_unit(settings: &str) -> Sandbox {
    let sandbox = create_tree(CHAIN);
    sandbox.write_files(
        r#"
        #- late/terragrunt.hcl
        dependency "vpc" { config_path = "../vpc" }
        #- late/main.tf
        resource "test_resource" "this" { name = "late" }"#,
    );
    extend_unit(&sandbox, "late", settings);
    sandbox
}

/// Generates a provider block whose role is the output `output` of `vpc`.
fn format_provider_block(output: &str) -> String {
    format!(
        r#"generate "provider" {{
             path      = "provider.tf"
             if_exists = "overwrite"
             contents  = "provider \"test\" {{\n dir = \"${{get_terragrunt_dir()}}/../world\"\n role = \"${{dependency.vpc.outputs.{output}}}\"\n}}"
           }}"#
    )
}

fn find_last_role(sandbox: &Sandbox, step: &str) -> String {
    let mut calls = sandbox.get_provider_data().read_calls().into_iter();
    calls.rfind(|call| call.step == step && call.name == "late").unwrap().role
}

#[test]
fn file_generated_from_a_planned_output_needs_one_round() {
    let sandbox = create_late_unit(&format_provider_block("value"));
    assert_eq!(list_planned_units(&sandbox, "plan --out next.plan"), ["app", "db", "late", "vpc"]);
    sandbox.expect_success("apply next.plan");
    assert_eq!(find_last_role(&sandbox, "created"), "a");
    assert_no_changes(&sandbox);
}

#[test]
fn file_generated_from_an_unknown_output_is_deferred_and_converges() {
    let sandbox = create_late_unit(&format_provider_block("id"));
    assert_contains(&sandbox.expect_success("plan"), &[r#"unit["late"]"#, r#"generate "provider""#]);
    sandbox.run_apply();
    assert_eq!(find_last_role(&sandbox, "created"), sandbox.expect_success("output --raw vpc.id"));
    assert_no_changes(&sandbox);

    sandbox.expect_success("destroy --auto-approve");
    let changes = list_changes(&sandbox);
    assert_eq!((changes.len(), changes[7].as_str()), (8, "deleted vpc"));
}

#[test]
fn early_delete_uses_the_provider_from_before_the_apply() {
    let sandbox = create_late_unit(&format_provider_block("value"));
    extend_unit(&sandbox, "late", "inputs = { trigger = dependency.vpc.outputs.id }");
    sandbox.replace_text(
        "late/main.tf",
        "{ name = \"late\" }",
        "{\n name = \"late\"\n trigger = var.trigger\n}\nvariable \"trigger\" {}",
    );
    sandbox.run_apply();
    sandbox.replace_text("vpc/terragrunt.hcl", r#""one", value = "a""#, r#""two", value = "b""#);
    sandbox.run_apply();
    assert_eq!([find_last_role(&sandbox, "deleted"), find_last_role(&sandbox, "created")], ["a", "b"]);
    assert_no_changes(&sandbox);
}

#[test]
fn backend_that_depends_on_an_output_is_opened_in_a_later_round() {
    let sandbox = create_late_unit(
        r#"remote_state {
             backend  = "local"
             generate = { path = "backend.tf", if_exists = "overwrite" }
             config   = { path = "${get_terragrunt_dir()}/${dependency.vpc.outputs.id}.tfstate" }
           }"#,
    );
    sandbox.run_apply();
    let id = sandbox.expect_success("output --raw vpc.id");
    assert_contains(&sandbox.read_file(&format!("late/{id}.tfstate")), &["test_resource"]);
    assert_no_changes(&sandbox);
}

#[test]
fn backend_in_a_generated_file_is_never_replaced_by_the_default() {
    let sandbox = create_late_unit(
        r#"generate "backend" {
             path      = "backend.tf"
             if_exists = "overwrite"
             contents  = "terraform {\n backend \"local\" { path = \"${get_terragrunt_dir()}/${dependency.vpc.outputs.value}.tfstate\" }\n}"
           }"#,
    );
    sandbox.run_apply();
    assert_contains(&sandbox.read_file("late/a.tfstate"), &["test_resource"]);
    assert_no_changes(&sandbox);
}

#[test]
fn source_that_depends_on_an_output_converges() {
    let sandbox = create_late_unit(
        r#"terraform { source = "../modules//${substr(dependency.vpc.outputs.id, 0, 3)}" }"#,
    );
    sandbox.write_files("#- modules/vpc/outputs.tf\noutput \"origin\" { value = \"vpc\" }");
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("output --raw late.origin"), "vpc");
    assert_no_changes(&sandbox);
}

#[test]
fn unknown_keys_converge() {
    let sandbox = create_late_unit("inputs = { key = dependency.vpc.outputs.id }");
    sandbox.write_files("#- late/main.tf\nvariable \"key\" {}\nresource \"terraform_data\" \"x\" { for_each = toset([var.key]) }");
    sandbox.run_apply();
    assert_contains(&sandbox.expect_success("state list"), &[r#"unit["late"].terraform_data.x["vpc-"#]);
}

#[test]
fn unselected_dependency_without_outputs_defers_and_is_never_mocked() {
    let sandbox = create_tree(CHAIN);
    let plan = sandbox.expect_success("-C db plan");
    assert!(plan.contains(r#"unit["../vpc"]"#) && !plan.contains("mock"), "{plan}");
    assert_contains(
        &sandbox.expect_failure("-C db apply --auto-approve"),
        &[r#"unit["../vpc"]"#, "not selected"],
    );
    assert_eq!(list_changes(&sandbox), [""; 0]);
}
