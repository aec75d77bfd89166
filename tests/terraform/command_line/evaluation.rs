//! Failed plans, and the console's scope.

use super::{assert_contains, create_applied_sandbox, create_sandbox};

const PARTIAL_PLAN: &str = "Terraform planned the following actions, but then encountered a problem:";

#[test]
fn failed_plan_lists_the_changes_that_were_planned() {
    let sandbox = create_sandbox(
        r#"
        resource "terraform_data" "valid" { input = sensitive("correct-horse-battery") }
        resource "terraform_data" "invalid" { input = tonumber("${plantimestamp()}x") }
        resource "terraform_data" "dependent" { input = terraform_data.invalid.id }
        output "known" { value = 1 }
        output "failed" { value = terraform_data.dependent.id }"#,
    );
    let outcome = sandbox.run_cairn("terraform plan -out=saved").assert_exit_code(1);
    for expected in [PARTIAL_PLAN, "# terraform_data.valid will be created", "Plan: 1 to add", "+ known = 1"]
    {
        assert_contains(&outcome.stdout, expected);
    }
    assert!(!outcome.stdout.contains("failed") && !outcome.stdout.contains("correct-horse"));
    assert!(!sandbox.resolve_path("saved").exists());

    let events = sandbox.run_cairn("terraform plan -json").assert_exit_code(1).parse_events();
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["version", "planned_change", "change_summary", "outputs", "diagnostic"]);
}

#[test]
fn prevented_destroy_is_listed_and_not_applied() {
    let sandbox = create_applied_sandbox(
        "resource \"terraform_data\" \"a\" {\nlifecycle { prevent_destroy = true }\n}",
    );
    for (flag, expected) in
        [("-destroy", "will be destroyed"), ("-replace=terraform_data.a", "will be replaced")]
    {
        let outcome = sandbox.run_cairn(&format!("terraform apply -auto-approve {flag}")).assert_exit_code(1);
        assert_contains(&outcome.stdout, PARTIAL_PLAN);
        assert_contains(&outcome.stdout, expected);
        assert_contains(&outcome.stderr, "Instance cannot be destroyed");
    }
    sandbox.expect_success("terraform plan -detailed-exitcode");
}

#[test]
fn console_reads_the_stored_instances_of_a_block() {
    let sandbox = create_applied_sandbox(
        r#"
        variable "size" { default = 2 }
        resource "terraform_data" "a" { count = var.size }
        resource "terraform_data" "b" { for_each = toset([for index in range(var.size) : "k${index}"]) }"#,
    );
    for size in [0, 1, 3] {
        let input = r#"join(",", concat([length(terraform_data.a)], keys(terraform_data.b)))"#;
        let outcome = sandbox.run_with_input(&format!("terraform console -var size={size}"), input);
        assert_eq!(outcome.assert_success().stdout, "\"2,k0,k1\"\n");
    }
}

#[test]
fn console_evaluates_inside_a_module_instance() {
    let sandbox = create_applied_sandbox(
        r#"
        module "m" {
          for_each = toset(["j", "k"])
          source   = "./m"
          name     = each.key
        }
        #- m/main.tf
        variable "name" {}
        resource "terraform_data" "a" { input = upper(var.name) }"#,
    );
    let evaluate = |scope: &str| {
        let input = r#""${var.name}${terraform_data.a.output}""#;
        sandbox.run_with_input(&format!("terraform console '-scope={scope}'"), input)
    };
    assert_eq!(evaluate(r#"module.m["k"]"#).assert_success().stdout, "\"kK\"\n");
    for scope in ["module.m", r#"module.m["z"]"#, "module.other"] {
        assert_contains(&evaluate(scope).assert_exit_code(1).stderr, "No such instance");
    }
}

#[test]
fn opentofu_consolidates_errors_on_request() {
    let sandbox = create_sandbox("output \"a\" { value = var.a }\noutput \"b\" { value = var.b }");
    let count_errors =
        |flags| sandbox.expect_failure(&format!("tofu plan {flags}")).matches("Error:").count();
    assert_eq!((count_errors(""), count_errors("-consolidate-errors")), (2, 1));
}
