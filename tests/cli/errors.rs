//! Diagnostics for the most common user errors.

use testsupport::Sandbox;

use crate::{create_applied_module, create_applied_quickstart};

#[test]
fn reports_syntax_error() {
    snapshot!(Sandbox::new("locals {\n  a = [1, 2\n}").expect_failure("validate"));
}

#[test]
fn reports_misspelled_names() {
    let sandbox = Sandbox::new(
        r#"
        variable "region" { default = "eu" }
        output "a" { value = var.regoin }
        resource "terraform_data" "a" { inptu = 1 }
        output "b" { value = uper("a") }"#,
    );
    snapshot!(sandbox.expect_failure("validate"));
}

#[test]
fn reports_missing_and_mistyped_variables() {
    let sandbox = Sandbox::new("variable \"size\" { type = number }");
    snapshot!(sandbox.expect_failure("plan") + &sandbox.expect_failure("plan --var size=large"));
}

#[test]
fn reports_cycle_between_components() {
    let sandbox = Sandbox::from_directory("examples/quickstart");
    sandbox.replace_text("main.tfcomponent.hcl", "cidr = var.cidr", "cidr = component.database.url");
    snapshot!(sandbox.expect_failure("plan"));
}

#[test]
fn reports_failure_shared_by_several_objects() {
    let sandbox = create_applied_module("");
    sandbox.write_files("resource \"test_resource\" \"a\" {\n  count   = 3\n  fail_on = \"create\"\n}");
    snapshot!(sandbox.expect_failure("apply --auto-approve"));
}

#[test]
fn reports_stale_plan() {
    let sandbox = create_applied_quickstart();
    sandbox.expect_success("plan --var release=2 --out saved");
    sandbox.expect_success("apply --var release=3 --auto-approve");
    let message = sandbox.expect_failure("apply saved");
    snapshot!(message.replace(char::is_numeric, ""));
}

#[test]
fn reports_missing_configuration() {
    snapshot!(Sandbox::new("").expect_failure("plan"));
}

#[test]
fn suggests_equivalents_of_terraform_commands_and_options() {
    let sandbox = Sandbox::new("");
    let commands = ["plan -state=old.tfstate", "state list -state old.tfstate"];
    snapshot!(commands.map(|command| sandbox.expect_failure(command)).concat());
}

#[test]
fn reports_unknown_names() {
    let sandbox = create_applied_quickstart();
    let commands = ["output endpoint", "plan -d staging", "show missing.plan", "why component.nothing"];
    snapshot!(commands.map(|command| sandbox.expect_failure(command)).concat());
}
