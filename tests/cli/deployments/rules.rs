//! Approval and replan rules. Standard input is not a terminal, so a plan that no rule approves is rejected.

use testsupport::assert_contains_unwrapped;

use super::create_stack;

fn format_check(condition: &str, reason: &str) -> String {
    format!("{{\n check {{\n condition = {condition}\n reason = \"{reason}\"\n }}\n}}\n")
}

/// The deployment `ruled` is in a group with a rule for each condition; `free` is in none.
fn format_group_with_rules(conditions: &[&str]) -> String {
    let rule = |(n, condition): (usize, &&str)| {
        format!(
            "deployment_auto_approve \"r{n}\" {}",
            format_check(condition, &format!("Rule {n} saw ${{context.plan.changes.total}}."))
        )
    };
    let names: Vec<_> = (0..conditions.len()).map(|n| format!("deployment_auto_approve.r{n}")).collect();
    format!(
        "{}deployment_group \"g\" {{ auto_approve_checks = [{}] }}\n\
         deployment \"ruled\" {{ deployment_group = deployment_group.g }}\ndeployment \"free\" {{}}",
        conditions.iter().enumerate().map(rule).collect::<String>(),
        names.join(", ")
    )
}

#[test]
fn all_rules_of_a_group_must_pass() {
    let sandbox = create_stack(&format_group_with_rules(&[
        "context.plan.changes.remove == 0",
        "context.plan.changes.add < 3",
    ]));
    let errors = sandbox.expect_failure("apply -d ruled --var items=3");
    assert!(errors.contains("Rule 1 saw 3.") && !errors.contains("Rule 0"), "{errors}");
    assert_eq!(sandbox.expect_success("state list -d ruled"), "");
    sandbox.expect_success("apply -d ruled");
    assert_contains_unwrapped(&sandbox.expect_failure("destroy -d ruled"), &["Rule 0 saw 1."]);
    assert_contains_unwrapped(
        &sandbox.expect_failure("apply -d ruled --replace component.c.terraform_data.item[0]"),
        &["Rule 0 saw 2."],
    );
}

#[test]
fn a_group_without_rules_requires_approval() {
    let sandbox = create_stack(&format_group_with_rules(&[]));
    sandbox.expect_failure("apply -d ruled");
    create_stack(&format_group_with_rules(&["true"])).expect_failure("apply -d free");
    sandbox.expect_success("apply -d ruled --auto-approve");
    sandbox.expect_success("apply -d ruled");
}

#[test]
fn context_describes_the_plan() {
    create_stack(&format_group_with_rules(&[
        "context.operation == \"plan\" && context.success && length(context.errors) == 0",
        "context.plan.mode == \"normal\" && context.plan.applyable && context.plan.replans == 0",
        "context.plan.component_changes[\"component.c\"].add == 1",
        "context.plan.deployment == deployment.ruled && context.plan.deployment != deployment.free",
        "context.plan.deployment.deployment_name == \"ruled\"",
    ]))
    .expect_success("apply -d ruled");
}

#[test]
fn a_check_that_cannot_be_evaluated_does_not_approve() {
    let sandbox = create_stack(&format_group_with_rules(&[
        "context.plan.component_changes[\"component.absent\"].add == 0",
    ]));
    assert_contains_unwrapped(&sandbox.expect_failure("apply -d ruled"), &["\"r0\" could not be evaluated"]);
}

#[test]
fn any_one_orchestrate_rule_approves() {
    let sandbox = create_stack(&format!(
        "orchestrate \"auto_approve\" \"never\" {}orchestrate \"auto_approve\" \"dev\" {}\
         deployment \"dev\" {{}}\ndeployment \"prod\" {{}}",
        format_check("false", "Never."),
        format_check("context.plan.deployment == deployment.dev", "Not dev.")
    ));
    assert_contains_unwrapped(&sandbox.run_cairn("apply -d dev").assert_success().stderr, &["deprecated"]);
    assert_contains_unwrapped(&sandbox.expect_failure("apply -d prod"), &["Never.", "Not dev."]);
}

#[test]
fn a_replan_rule_retries_a_failed_apply() {
    let sandbox = create_stack(&format!(
        "orchestrate \"replan\" \"retry\" {}deployment \"d\" {{ inputs = {{ script = \"echo >> tries; false\" }} }}",
        format_check("context.operation == \"apply\" && !context.success && context.plan.replans < 2", "")
    ));
    sandbox.expect_failure("apply --auto-approve");
    assert_eq!(sandbox.read_file("tries").len(), 3);
}

#[test]
fn a_replan_rule_retries_a_failed_apply_that_defers_changes() {
    let sandbox = testsupport::Sandbox::new(
        r#"
        #- main.tf
        resource "terraform_data" "flaky" {
          provisioner "local-exec" { command = "echo >> attempts; test $(wc -l < attempts) -ge 3" }
        }
        resource "terraform_data" "deferred" { for_each = toset([terraform_data.flaky.id]) }
        #- main.tfdeploy.hcl
        deployment "production" {}
        orchestrate "replan" "retry" {
          check {
            condition = context.operation == "apply" && !context.success && context.plan.replans < 5
            reason    = "Only a failed apply is retried."
          }
        }"#,
    );
    sandbox.run_apply();
    assert_eq!(sandbox.read_file("attempts").len(), 3);
    sandbox.expect_success("plan --detailed-exitcode");
}
