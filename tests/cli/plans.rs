//! The text rendering of planned objects and components.

use testsupport::Sandbox;

use crate::{create_applied_module, create_applied_quickstart, introduce_drift};

const SINGLE_RESOURCE: &str = r#"
    resource "test_resource" "a" {
      name  = "a"
      value = "wanted"
    }"#;

#[test]
fn a_stack_plan_starts_with_a_component_summary() {
    snapshot!(Sandbox::from_directory("examples/quickstart").expect_success("plan"));
}

#[test]
fn destroys_are_listed_again_at_the_end() {
    snapshot!(create_applied_quickstart().expect_success("plan --var cidr=10.1.0.0/16"));
}

#[test]
fn a_destroy_plan_shows_deleted_attributes() {
    snapshot!(create_applied_module(SINGLE_RESOURCE).expect_success("plan --destroy"));
}

#[test]
fn moves_imports_and_forgets_are_distinguished_from_destroys() {
    let sandbox = create_applied_module(
        r#"
        resource "test_resource" "old" { name = "moved" }
        resource "test_resource" "forgotten" { name = "forgotten" }
        resource "test_resource" "dropped" { name = "dropped" }"#,
    );
    sandbox.write_files(
        r#"
        resource "test_resource" "new" { name = "moved" }
        moved {
          from = test_resource.old
          to   = test_resource.new
        }
        removed {
          from = test_resource.forgotten
          lifecycle { destroy = false }
        }
        resource "terraform_data" "adopted" {}
        import {
          to = terraform_data.adopted
          id = "existing"
        }"#,
    );
    snapshot!(sandbox.expect_success("plan"));
}

#[test]
fn drift_comes_before_the_change_that_undoes_it() {
    let sandbox = create_applied_module(SINGLE_RESOURCE);
    introduce_drift(&sandbox, Some(("value", "tampered")));
    snapshot!(sandbox.expect_success("plan") + "\n" + &sandbox.expect_success("plan --refresh-only"));
}

#[test]
fn deferred_changes_and_reads_name_their_dependencies() {
    let sandbox = create_applied_module("");
    sandbox.write_files(
        r#"
        resource "terraform_data" "first" {}
        resource "terraform_data" "later" { count = length(terraform_data.first.id) }
        data "test_data" "late" { value = terraform_data.first.id }"#,
    );
    snapshot!(sandbox.expect_success("plan"));
}

#[test]
fn instances_with_equal_diffs_are_grouped() {
    let sandbox = create_applied_module(
        r#"
        variable "tag" { default = "old" }
        resource "test_resource" "a" {
          count = 7
          name  = "a${count.index}"
          tags  = { tag = count.index == 5 ? "${var.tag}!" : var.tag }
        }"#,
    );
    snapshot!(sandbox.expect_success("plan --var tag=new"));
}

#[test]
fn a_partial_plan_lists_skipped_components() {
    let sandbox = create_applied_quickstart();
    snapshot!(
        sandbox.expect_success("plan --changed") + &sandbox.expect_success("plan --target component.network")
    );
}

#[test]
fn a_log_has_a_line_for_each_start_and_end() {
    snapshot!(
        Sandbox::new("resource \"terraform_data\" \"a\" {}\noutput \"answer\" { value = 42 }").run_apply()
    );
}

#[test]
fn show_renders_a_saved_plan_like_plan() {
    let sandbox = create_applied_quickstart();
    let plan_output = sandbox.expect_success("plan --var cidr=10.1.0.0/16 --out saved");
    assert!(plan_output.starts_with(&sandbox.expect_success("show saved")));
}
