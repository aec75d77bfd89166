//! One saved plan for a whole tree.

use testsupport::{Sandbox, assert_contains};

use super::{CHAIN, assert_no_changes, create_applied_chain, create_tree, extend_unit, list_changes};

fn save_update() -> Sandbox {
    let sandbox = create_applied_chain();
    sandbox.replace_text("vpc/terragrunt.hcl", "\"a\"", "\"b\"");
    sandbox.expect_success("plan --out next.plan");
    sandbox
}

#[test]
fn saved_plan_is_reviewed_explained_and_applied_once() {
    let sandbox = save_update();
    for format in ["text", "markdown", "html", "json"] {
        assert_contains(
            &sandbox.expect_success(&format!("show next.plan --format {format}")),
            &["vpc", "db"],
        );
    }
    assert_contains(&sandbox.expect_success("graph next.plan"), &["db"]);
    assert_contains(
        &sandbox.expect_success("why db --plan next.plan"),
        &["db/terragrunt.hcl:6", "vpc/terragrunt.hcl:2"],
    );
    sandbox.expect_success("apply next.plan");
    assert_eq!(list_changes(&sandbox)[3..], ["updated vpc", "updated db"]);
    assert_no_changes(&sandbox);
    assert_contains(&sandbox.expect_failure("apply next.plan"), &["Saved plan is stale"]);
}

#[test]
fn changed_tree_or_state_makes_a_plan_stale() {
    let sandbox = save_update();
    for (name, old, new) in [
        ("db/terragrunt.hcl", "dependency.vpc.outputs.value", "\"other\""),
        ("root.hcl", "basename(", "dirname("),
        ("modules/node/main.tf", "var.value }", "upper(var.value) }"),
    ] {
        sandbox.replace_text(name, old, new);
        assert_contains(
            &sandbox.expect_failure("apply next.plan"),
            &["Saved plan is stale", r#"unit["db"]"#],
        );
        sandbox.replace_text(name, new, old);
    }
    sandbox.expect_success("-C app apply --auto-approve --var value=other");
    assert_contains(&sandbox.expect_failure("apply next.plan"), &["Saved plan is stale", "state"]);
    assert_eq!(list_changes(&sandbox)[3..], ["updated app"]);
}

#[test]
fn apply_uses_the_planned_inputs_features_and_selection() {
    let sandbox = create_tree(CHAIN);
    extend_unit(&sandbox, "vpc", r#"feature "size" { default = "small" }"#);
    sandbox.replace_text(
        "vpc/terragrunt.hcl",
        "\"a\"",
        r#""${feature.size.value} ${get_env("NOTE", "")} ${uuid()}""#,
    );
    let sandbox = sandbox.with_env("NOTE", "planned");
    let plan =
        sandbox.expect_success("plan --out next.plan --feature size=large --filter vpc --var trigger=given");
    let sandbox = sandbox.with_env("NOTE", "changed");
    sandbox.expect_success("apply next.plan");
    let value = sandbox.expect_success("output --raw vpc.value");
    assert!(value.starts_with("large planned ") && plan.contains(&value), "{value}");
    assert_eq!(list_changes(&sandbox), ["created vpc"]);
}

#[test]
fn file_that_a_module_read_is_checked_before_any_change() {
    let sandbox = create_tree(CHAIN);
    sandbox
        .write_files("#- app/extra.tf\noutput \"note\" { value = file(\"note.txt\") }\n#- app/note.txt\none");
    sandbox.expect_success("plan --out next.plan");
    sandbox.write_files("#- app/note.txt\ntwo");
    assert_contains(&sandbox.expect_failure("apply next.plan"), &["note.txt"]);
    assert_eq!(list_changes(&sandbox), [""; 0]);
}

#[test]
fn sensitive_output_stays_hidden_in_its_dependents() {
    let sandbox = create_tree(CHAIN);
    sandbox.write_files(
        "#- vpc/secret.tf\noutput \"password\" {\n value = \"hunter2-${var.name}\"\n sensitive = true\n}",
    );
    sandbox.replace_text(
        "db/terragrunt.hcl",
        "dependency.vpc.outputs.value",
        "dependency.vpc.outputs.password",
    );
    sandbox.expect_success("-C vpc apply --auto-approve");
    for command in ["plan --out next.plan", "show next.plan --format markdown", "apply next.plan"] {
        let output = sandbox.expect_success(&format!("-C db {command}"));
        assert!(!output.contains("hunter2"), "{output}");
    }
    assert_eq!(sandbox.expect_success("-C db output --raw value"), "hunter2-vpc");
}
