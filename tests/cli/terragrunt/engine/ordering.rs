//! True plans, and the order of changes across units.

use testsupport::assert_contains;

use super::{
    CHAIN, assert_no_changes, create_applied_chain, create_tree, extend_unit, list_changes,
    list_planned_units,
};

#[test]
fn first_plan_has_planned_outputs_and_no_mocks() {
    let sandbox = create_tree(CHAIN);
    let plan = sandbox.expect_success("plan");
    assert_contains(
        &plan,
        &[r#"unit["db"].test_resource.this will be created"#, "(known after apply)", "3 to add"],
    );
    assert!(!plan.contains("mock"), "{plan}");
    assert_eq!(list_changes(&sandbox), [""; 0]);
}

#[test]
fn apply_follows_dependencies_and_destroy_reverses_them() {
    let sandbox = create_applied_chain();
    assert_no_changes(&sandbox);
    sandbox.expect_success("destroy --auto-approve");
    let expected = ["created vpc", "created db", "created app", "deleted app", "deleted db", "deleted vpc"];
    assert_eq!(list_changes(&sandbox), expected);
    assert_eq!(sandbox.expect_success("output --json").trim(), "{}");
    sandbox.expect_success("destroy --auto-approve");
}

#[test]
fn upstream_replacement_shows_in_the_first_plan_and_deletes_dependents_first() {
    let sandbox = create_applied_chain();
    sandbox.replace_text("vpc/terragrunt.hcl", "one", "two");
    assert_eq!(list_planned_units(&sandbox, "plan"), ["app", "db", "vpc"]);
    sandbox.run_apply();
    let expected = ["deleted app", "deleted db", "deleted vpc", "created vpc", "created db", "created app"];
    assert_eq!(list_changes(&sandbox)[3..], expected);
    assert_no_changes(&sandbox);
}

#[test]
fn create_before_destroy_keeps_the_upstream_object_until_its_dependents_have_moved() {
    let sandbox = create_tree(CHAIN);
    sandbox.replace_text(
        "modules/node/main.tf",
        "fail_on = var.fail_on",
        "lifecycle { create_before_destroy = true }",
    );
    sandbox.run_apply();
    sandbox.replace_text("vpc/terragrunt.hcl", "one", "two");
    sandbox.run_apply();
    let expected = ["created vpc", "created db", "created app", "deleted app", "deleted db", "deleted vpc"];
    assert_eq!(list_changes(&sandbox)[3..], expected);
}

#[test]
fn resources_that_leave_a_shared_module_are_deleted_dependents_first() {
    let sandbox = create_applied_chain();
    sandbox.write_files(
        "#- modules/node/main.tf\noutput \"id\" { value = \"\" }\noutput \"value\" { value = \"\" }",
    );
    sandbox.run_apply();
    assert_eq!(list_changes(&sandbox)[3..], ["deleted app", "deleted db", "deleted vpc"]);
}

#[test]
fn ordering_dependency_orders_apply_and_destroy() {
    let sandbox = create_tree(CHAIN);
    sandbox
        .write_files("#- a/terragrunt.hcl\ninclude \"root\" { path = find_in_parent_folders(\"root.hcl\") }");
    extend_unit(&sandbox, "a", r#"dependencies { paths = ["../app"] }"#);
    sandbox.run_apply();
    sandbox.expect_success("destroy --auto-approve");
    assert_eq!(list_changes(&sandbox)[2..6], ["created app", "created a", "deleted a", "deleted app"]);
}

#[test]
fn units_are_ordered_through_one_that_is_not_selected() {
    let sandbox = create_applied_chain();
    let options = "--filter app --filter vpc";
    assert_contains(&sandbox.expect_success(&format!("graph --format mermaid {options}")), &["n2 --> n0"]);
    sandbox.expect_success(&format!("destroy --auto-approve {options}"));
    assert_eq!(list_changes(&sandbox)[3..], ["deleted app", "deleted vpc"]);
}

#[test]
fn change_to_an_output_alone_is_applied() {
    let sandbox = create_applied_chain();
    sandbox.write_files("#- modules/node/extra.tf\noutput \"extra\" { value = var.name }");
    assert_contains(&sandbox.run_cairn("plan --detailed-exitcode").assert_exit_code(2).stdout, &["db.extra"]);
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("output --raw db.extra"), "db");
    assert_no_changes(&sandbox);
}

#[test]
fn failed_unit_skips_its_dependents() {
    let sandbox = create_tree(CHAIN);
    sandbox.replace_text("db/terragrunt.hcl", "inputs = { ", "inputs = { fail_on = \"create\", ");
    assert_contains(
        &sandbox.expect_failure("apply --auto-approve"),
        &[r#"unit["db"]"#, "modules/node/main.tf"],
    );
    assert_eq!(list_changes(&sandbox), ["created vpc"]);
}

#[test]
fn cycle_is_reported_at_its_dependency_blocks() {
    let sandbox = create_tree(CHAIN);
    extend_unit(&sandbox, "vpc", r#"dependencies { paths = ["../app"] }"#);
    assert_contains(&sandbox.expect_failure("plan"), &["app -> db -> vpc -> app", "vpc/terragrunt.hcl:3"]);
}

#[test]
fn prevent_destroy_refuses_every_kind_of_destroy() {
    let sandbox = create_applied_chain();
    extend_unit(&sandbox, "db", "prevent_destroy = true");
    for command in ["destroy --auto-approve", "plan --destroy", "apply --destroy --auto-approve"] {
        assert_contains(&sandbox.expect_failure(command), &["prevent_destroy", "db/terragrunt.hcl:7"]);
    }
    sandbox.expect_success("-C app destroy --auto-approve");
    assert_eq!(list_changes(&sandbox)[3..], ["deleted app"]);
}
