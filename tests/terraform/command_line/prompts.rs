//! Prompts for approval and variables, and the console.

use super::{SERVER, assert_contains, create_applied_sandbox, create_sandbox};

const REQUIRED: &str = r#"
    variable "name" { description = "The server's name." }
    variable "ports" { type = list(number) }
    output "both" { value = "${var.name}:${sum(var.ports)}" }"#;

#[test]
fn only_yes_approves() {
    let sandbox = create_sandbox(SERVER).with_env("TF_INPUT", "0");
    let refused = sandbox.run_with_input("terraform apply", "y\n").assert_exit_code(1);
    let question = "\nDo you want to perform these actions?\n  Terraform will perform the actions described above.\n  \
                    Only 'yes' will be accepted to approve.\n\n  Enter a value: \nApply cancelled.\n";
    assert!(refused.stdout.ends_with(question) && refused.stderr.is_empty(), "{refused:?}");
    assert_contains(&sandbox.expect_failure("terraform apply"), "Error: error asking for approval: EOF");

    let applied = sandbox.run_with_input("terraform apply", "yes\r\n").assert_success();
    assert_contains(&applied.stdout, "Apply complete! Resources: 1 added, 0 changed, 0 destroyed.");
    let refused = sandbox.run_with_input("terraform destroy", "no\n").assert_exit_code(1);
    assert_contains(&refused.stdout, "Do you really want to destroy all resources?");
    assert!(refused.stdout.ends_with("Destroy cancelled.\n"));
    assert_eq!(sandbox.expect_success("terraform state list"), "terraform_data.server\n");
}

#[test]
fn json_needs_approval_in_advance() {
    let outcome = create_sandbox(SERVER).run_with_input("terraform apply -json", "yes\n").assert_exit_code(1);
    let events = outcome.parse_events();
    assert_eq!(events.last().unwrap()["diagnostic"]["summary"], "Plan file or auto-approve required");
}

#[test]
fn missing_variables_are_requested_before_approval() {
    let sandbox = create_sandbox(REQUIRED);
    let outcome = sandbox.run_with_input("terraform apply", "web\n[1, 2]\nyes\n").assert_success();
    let prompts = "var.name\n  The server's name.\n\n  Enter a value: \nvar.ports\n  Enter a value: \n";
    assert!(outcome.stdout.starts_with(prompts), "{}", outcome.stdout);
    assert_eq!(sandbox.expect_success("terraform output -raw both"), "web:3");

    let outcome = sandbox.run_with_input("terraform plan -var name=web", "[3]\n").assert_success();
    assert!(outcome.stdout.starts_with("var.ports\n"), "{}", outcome.stdout);
}

#[test]
fn missing_variable_is_an_error_without_input() {
    for (arguments, variable) in [("-input=false", ""), ("", "0"), ("-input=true", "false"), ("-json", "")] {
        let sandbox = create_sandbox(REQUIRED).with_env("TF_INPUT", variable);
        let outcome =
            sandbox.run_with_input(&format!("terraform plan {arguments}"), "web\n[1]\n").assert_exit_code(1);
        assert!(!outcome.stdout.contains("Enter a value"));
        assert_contains(&(outcome.stdout + &outcome.stderr), "No value for required variable");
    }
    assert_contains(
        &create_sandbox(REQUIRED).expect_failure("terraform plan"),
        "No value for required variable",
    );
}

#[test]
fn console_prints_types() {
    let sandbox = create_applied_sandbox(SERVER);
    let cases = [
        ("type(terraform_data.server.id)", "string"),
        ("type(sensitive(toset([])))", "set(dynamic)"),
        ("type({})", "object({})"),
        ("type(1 +\n2)", "number"),
        ("type(tomap({ a = [null] }))", "map(\n    tuple([\n        dynamic,\n    ]),\n)"),
        ("type({ \"a b\" = tolist([1]) })", "object({\n    a b: list(number),\n})"),
    ];
    for (input, expected) in cases {
        assert_eq!(
            sandbox.run_with_input("terraform console", input).assert_success().stdout,
            format!("{expected}\n")
        );
    }
}

#[test]
fn piped_console_prints_last_result() {
    let sandbox = create_applied_sandbox(SERVER);
    let outcome =
        sandbox.run_with_input("terraform console", "1 + 1\n[\n  terraform_data.server.output,\n]\n");
    assert_eq!(outcome.assert_success().stdout, "[\n  1,\n]\n");
    assert_eq!(sandbox.run_with_input("terraform console", "1\n1 +\n2\n").assert_exit_code(1).stdout, "");
}
