//! How `inputs` reach a module's variables, and what takes precedence over them.

use serde_json::json;
use testsupport::{Sandbox, assert_contains_unwrapped};

use super::read_cached_state;

#[test]
fn inputs_pass_through_text_and_have_the_lowest_precedence() {
    let sandbox = Sandbox::new(
        r#"
        variable "number" {}
        variable "list" {}
        variable "parsed" { type = list(number) }
        variable "cleared" { default = "default" }
        variable "environment" {}
        variable "file" {}
        variable "argument" {}
        variable "option" {}
        output "all" { value = [var.number, var.list, var.parsed, var.cleared, var.environment, var.file, var.argument, var.option] }
        #- terraform.tfvars
        file     = "file"
        cleared  = "file"
        argument = "file"
        #- terragrunt.hcl
        terraform {
          extra_arguments "a" {
            commands  = ["apply"]
            arguments = ["-var", "argument=argument", "-var=option=argument", "-no-color"]
          }
        }
        inputs = { number = 5, list = [1], parsed = "[2]", cleared = null, environment = 0, file = 0, undeclared = 0 }
        "#,
    );
    let sandbox =
        sandbox.with_env("TF_VAR_environment", "environment").with_env("TF_VAR_file", "environment");
    sandbox.expect_success("apply --auto-approve --var option=option");
    let expected = json!(["5", "[1]", [2], null, "environment", "file", "argument", "option"]);
    assert_eq!(read_cached_state(&sandbox, ".")["outputs"]["all"]["value"], expected);
}

#[test]
fn arguments_that_cannot_apply_are_errors() {
    for (setting, expected) in [
        ("arguments = [\"-target=terraform_data.a\"]", "has -target, which Cairn does not support"),
        ("arguments = [\"-parallelism=many\"]", "invalid value for -parallelism"),
        ("arguments = [\"-var=missing=1\"]", "no variable \"missing\""),
        ("required_var_files = [\"missing.tfvars\"]", "missing.tfvars"),
    ] {
        let block =
            format!("terraform {{\nextra_arguments \"a\" {{\ncommands = [\"plan\"]\n{setting}\n}}\n}}");
        let sandbox = Sandbox::new(&format!("{}\n#- terragrunt.hcl\n{block}", super::RESOURCE));
        assert_contains_unwrapped(&sandbox.expect_failure("plan"), &[expected, "extra_arguments \"a\""]);
    }
}
