//! The root causes that a plan starts with, and `cairn why` without an address.

use testsupport::{Sandbox, assert_contains};

use crate::{create_applied_module, create_applied_quickstart, introduce_drift};

/// Returns the sentence of each cause that `plan` prints with `arguments`.
fn list_causes(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let plan = sandbox.expect_success(&format!("plan {arguments}"));
    plan.lines().filter_map(|line| line.strip_prefix("Cause: ")).map(String::from).collect()
}

/// Applies `fixture` with the built-in provider.
fn create_applied_sandbox(fixture: &str) -> Sandbox {
    let sandbox = Sandbox::new(fixture);
    sandbox.run_apply();
    sandbox
}

#[test]
fn why_groups_all_changes_by_root_cause() {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    assert_contains(&sandbox.expect_success("why"), &["Cause: the first apply creates"]);
    sandbox.run_apply();
    assert_eq!(sandbox.expect_success("why"), "No object changes.\n");
    let variables = "--var cidr=10.1.0.0/16 --var release=1.1";
    let text = sandbox.expect_success(&format!("why {variables}"));
    snapshot!(text);
    sandbox.expect_success(&format!("plan {variables} --out saved"));
    sandbox.expect_success("apply saved");
    assert_eq!(sandbox.expect_success("why --plan saved"), text);
}

#[test]
fn one_component_shows_only_its_own_causes() {
    let sandbox = create_applied_quickstart();
    sandbox.expect_success("plan --var cidr=10.1.0.0/16 --var release=1.1 --out saved");
    let text = sandbox.expect_success("show saved --component component.database");
    assert!(
        text.contains("var.cidr replaces 1 object in 1 component") && !text.contains("var.release"),
        "{text}"
    );
}

#[test]
fn terraforms_command_line_prints_no_causes_but_saves_them() {
    let sandbox =
        Sandbox::new("variable \"a\" {}\nresource \"terraform_data\" \"a\" { triggers_replace = var.a }");
    sandbox.expect_success("terraform apply -auto-approve -var a=1");
    let text = sandbox.expect_success("terraform plan -no-color -var a=2 -out=saved");
    assert!(text.contains("must be replaced") && !text.to_lowercase().contains("cause"), "{text}");
    assert_contains(&sandbox.expect_success("show saved"), &["Cause: an edit to var.a (main.tf:1)"]);
}

#[test]
fn a_variable_that_state_lacks_is_not_reported_as_changed() {
    let sandbox = create_applied_sandbox(
        r#"
        terraform {
          backend "local" {}
        }
        variable "name" { default = "shop" }
        resource "terraform_data" "a" { input = "${var.name}-old" }"#,
    );
    sandbox.replace_text("main.tf", "-old", "-new");
    let expected = "an edit to var.name (main.tf:4) or terraform_data.a.input (main.tf:5) updates 1 object";
    assert_eq!(list_causes(&sandbox, ""), [expected]);
}

#[test]
fn one_edit_with_several_readers_is_one_cause() {
    let sandbox = create_applied_sandbox(
        r#"
        locals { name = "shop" }
        resource "terraform_data" "a" { triggers_replace = "${local.name}-a" }
        resource "terraform_data" "b" { input = local.name }"#,
    );
    sandbox.replace_text("main.tf", "shop", "store");
    let expected = "an edit to local.name (main.tf:1), terraform_data.a.triggers_replace (main.tf:2) or a reference \
                    replaces 1 object and updates 1";
    assert_eq!(list_causes(&sandbox, ""), [expected]);
}

#[test]
fn added_and_removed_blocks_are_not_attributed_to_a_changed_for_each() {
    let sandbox = create_applied_sandbox(
        r#"
        #- main.tf
        variable "names" { default = { a = 1, b = 1 } }
        module "child" {
          source   = "./child"
          for_each = var.names
        }
        #- child/main.tf
        resource "terraform_data" "kept" {}
        resource "terraform_data" "old" {}"#,
    );
    sandbox.replace_text("child/main.tf", "old", "new");
    sandbox.replace_text("main.tf", "a = 1, b = 1", "a = 2, c = 1");
    snapshot!(sandbox.expect_success("why"));
}

#[test]
fn moves_imports_and_options_are_causes_of_their_own_objects() {
    let sandbox = create_applied_sandbox(
        r#"
        variable "a" { default = 1 }
        resource "terraform_data" "old" {
          count            = 2
          triggers_replace = count.index == 0 ? var.a : 0
        }
        resource "terraform_data" "requested" {}"#,
    );
    sandbox.write_files(
        r#"
        variable "a" { default = 2 }
        resource "terraform_data" "new" {
          count            = 2
          triggers_replace = count.index == 0 ? var.a : 0
        }
        resource "terraform_data" "requested" {}
        resource "terraform_data" "adopted" {}
        moved {
          from = terraform_data.old
          to   = terraform_data.new
        }
        import {
          to = terraform_data.adopted
          id = "existing"
        }"#,
    );
    let expected = [
        "a new value for var.a replaces 1 object",
        "the option --replace replaces 1 object",
        "an import imports 1 object",
        "a change of address moves 1 object",
    ];
    assert_eq!(list_causes(&sandbox, "--replace terraform_data.requested"), expected);
}

#[test]
fn only_the_selected_branch_or_instance_is_a_cause() {
    let sandbox = create_applied_sandbox(
        r#"
        variable "a" { default = "a1" }
        variable "b" { default = "b1" }
        variable "use_a" { default = true }
        resource "terraform_data" "a" { input = var.use_a ? var.a : var.b }"#,
    );
    assert_eq!(list_causes(&sandbox, "--var a=a2 --var b=b2"), ["a new value for var.a updates 1 object"]);
}

#[test]
fn drift_and_an_edit_of_one_argument_are_both_causes() {
    let sandbox = create_applied_module(r#"resource "test_resource" "a" { value = "old" }"#);
    introduce_drift(&sandbox, Some(("value", "tampered")));
    let drift = "a change to test_resource.a outside Cairn updates 1 object";
    assert_eq!(list_causes(&sandbox, ""), [drift]);
    sandbox.replace_text("main.tf", "old", "new");
    assert_eq!(
        list_causes(&sandbox, ""),
        ["an edit to test_resource.a.value (main.tf:1) updates 1 object", drift]
    );
}

#[test]
fn a_change_without_an_edit_has_an_unknown_cause() {
    let sandbox = create_applied_sandbox(
        r#"
        variable "a" { default = 1 }
        resource "terraform_data" "a" { input = var.a }
        resource "terraform_data" "b" { triggers_replace = var.a }"#,
    );
    sandbox.expect_success("apply --auto-approve --var a=2 --target terraform_data.a");
    snapshot!(sandbox.expect_success("why --var a=2"));
}

#[test]
fn a_later_round_reports_no_edit() {
    let sandbox = Sandbox::new(
        r#"
        resource "terraform_data" "first" {}
        resource "terraform_data" "later" { count = min(1, length(terraform_data.first.id)) }"#,
    );
    assert_contains(&sandbox.run_apply(), &["Cause: a change left from the previous round creates 1 object"]);
}

#[test]
fn a_value_is_shown_only_if_a_diff_shows_it() {
    let sandbox = create_applied_sandbox(
        r#"
        variable "unmarked" { default = "canary-1" }
        variable "marked" {
          default   = { canary-key = "canary-2" }
          sensitive = true
        }
        variable "seed" { default = "old" }
        resource "terraform_data" "hashed" { triggers_replace = sha256(var.unmarked) }
        resource "terraform_data" "marked" { triggers_replace = var.marked }
        resource "terraform_data" "derived" { triggers_replace = sensitive(var.seed) }"#,
    );
    sandbox.replace_text("main.tf", "unmarked\" { default = \"canary-1", "unmarked\" { default = \"plain-2");
    sandbox.replace_text("main.tf", "canary-2", "canary-3");
    let mut text = sandbox.expect_success("plan --var seed=pin --out saved");
    for command in ["why --plan saved", "show saved --format markdown", "show saved --format html"] {
        text += &sandbox.expect_success(command);
    }
    assert_contains(
        &text,
        &["var.unmarked (now its default)", "var.marked: (sensitive)", "var.seed: (sensitive)"],
    );
    assert!(!["canary", "plain-2", "\"pin", ";pin"].iter().any(|secret| text.contains(secret)), "{text}");
    assert_contains(&sandbox.expect_success("why --plan saved --show-sensitive"), &["plain-2", "canary-3"]);
}

#[test]
fn a_chain_longer_than_the_recursion_limit_reaches_its_cause() {
    let links: String = (1..1000).map(|index| format!("l{index} = local.l{}\n", index - 1)).collect();
    let sandbox = create_applied_sandbox(&format!(
        "variable \"a\" {{ default = 1 }}\nlocals {{\nl0 = var.a\n{links}}}\n\
         resource \"terraform_data\" \"a\" {{ input = local.l999 }}"
    ));
    assert_eq!(list_causes(&sandbox, "--var a=2"), ["a new value for var.a updates 1 object"]);
}

#[test]
fn many_causes_and_objects_are_counted_instead_of_listed() {
    let block = |index| {
        format!(
            "variable \"v{index}\" {{ default = \"old\" }}\n\
             resource \"terraform_data\" \"r{index}\" {{\ncount = {index}\ntriggers_replace = var.v{index}\n}}\n"
        )
    };
    let sandbox = create_applied_sandbox(&(1..=12).map(block).collect::<String>());
    sandbox.replace_text("main.tf", "old", "new");
    let text = sandbox.expect_success("plan");
    assert_contains(&text, &["-/+ terraform_data.r12[0] and 11 more\n", "(2 more causes not shown)"]);
    assert_eq!(text.matches("# (caused by a new value for var.v").count(), (1..=12).sum::<usize>());
    assert_eq!(sandbox.expect_success("why").matches("Cause: ").count(), 12);
}
