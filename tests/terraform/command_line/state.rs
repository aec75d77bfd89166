//! The state commands' text, and the flags that name local state files.

use super::{SERVER, assert_contains, create_applied_sandbox, create_sandbox};

const NESTED: &str = r#"
    resource "terraform_data" "b" { count = 2 }
    module "a" { source = "./a" }
    module "z" { source = "./z" }
    #- a/main.tf
    module "inner" { source = "../z" }
    #- z/main.tf
    resource "terraform_data" "c" {}"#;

#[test]
fn lists_shallower_modules_first() {
    let expected = "terraform_data.b[0]\nterraform_data.b[1]\nmodule.z.terraform_data.c\nmodule.a.module.inner.terraform_data.c\n";
    assert_eq!(create_applied_sandbox(NESTED).expect_success("terraform state list"), expected);
}

#[test]
fn edits_print_terraforms_text() {
    let sandbox = create_applied_sandbox(NESTED);
    for (arguments, expected) in [
        ("state mv -dry-run module.z module.y", "Would move \"module.z\" to \"module.y\"\n"),
        (
            "state mv module.z module.y",
            "Move \"module.z\" to \"module.y\"\nSuccessfully moved 1 object(s).\n",
        ),
        ("taint terraform_data.b[0]", "Resource instance terraform_data.b[0] has been marked as tainted.\n"),
        (
            "untaint terraform_data.b[0]",
            "Resource instance terraform_data.b[0] has been successfully untainted.\n",
        ),
        ("state rm -dry-run terraform_data.b[1]", "Would remove terraform_data.b[1]\n"),
        (
            "state rm terraform_data.b",
            "Removed terraform_data.b[0]\nRemoved terraform_data.b[1]\nSuccessfully removed 2 resource instance(s).\n",
        ),
        ("state list module.y", "module.y.terraform_data.c\n"),
    ] {
        assert_eq!(sandbox.expect_success(&format!("terraform {arguments}")), expected);
    }
    assert_contains(
        &sandbox.expect_success("terraform import -- terraform_data.b[0] -id"),
        "Import successful!",
    );
    assert_eq!(sandbox.expect_success("terraform state list -id=-id"), "terraform_data.b[0]\n");
}

#[test]
fn shows_exactly_one_instance() {
    let sandbox = create_applied_sandbox(NESTED);
    assert_contains(&sandbox.expect_failure("terraform state show terraform_data.b"), "No instance found");
    let text = sandbox.expect_success("terraform state show terraform_data.b[1]");
    assert!(text.starts_with("# terraform_data.b[1]:\nresource \"terraform_data\" \"b\" {\n"), "{text}");
}

#[test]
fn push_checks_lineage_and_serial() {
    let sandbox = create_applied_sandbox(SERVER);
    let earlier = sandbox.expect_success("terraform state pull");
    assert_eq!(earlier, sandbox.read_file("terraform.tfstate"));
    sandbox.expect_success("terraform apply -auto-approve -var size=2");
    assert_contains(
        &sandbox.run_with_input("terraform state push -", &earlier).assert_exit_code(1).stderr,
        "serial",
    );
    sandbox.run_with_input("terraform state push -force -", &earlier).assert_success();
    assert_eq!(sandbox.expect_success("terraform output size"), "1\n");
}

#[test]
fn state_flags_name_local_files() {
    let sandbox = create_sandbox(SERVER);
    sandbox.expect_success("terraform apply -auto-approve -state=first.tfstate");
    sandbox.expect_success(
        "terraform apply -auto-approve -var size=2 -state=first.tfstate -state-out=second.tfstate",
    );
    assert_eq!(sandbox.expect_success("terraform output -state=first.tfstate -raw size"), "1");
    let document = sandbox.run_cairn("terraform show -json second.tfstate").assert_success().parse_json();
    assert_eq!(document["values"]["root_module"]["resources"][0]["values"]["input"], "2");
    assert_eq!(sandbox.expect_success("terraform output -json"), "{}\n");
}

#[test]
fn moves_objects_to_another_state_file() {
    let sandbox = create_applied_sandbox(NESTED);
    sandbox.expect_success("terraform state mv -state-out=other.tfstate module.z module.z");
    sandbox
        .expect_success("terraform state mv -state-out=other.tfstate terraform_data.b[1] terraform_data.d");
    let error = sandbox
        .expect_failure("terraform state mv -state-out=other.tfstate terraform_data.b[0] terraform_data.d");
    assert_contains(&error, "in state already");
    let moved = sandbox.expect_success("terraform state list -state=other.tfstate");
    assert_eq!(moved, "terraform_data.d\nmodule.z.terraform_data.c\n");
    let remaining = sandbox.expect_success("terraform state list");
    assert_eq!(remaining, "terraform_data.b[0]\nmodule.a.module.inner.terraform_data.c\n");
}

#[test]
fn a_resource_cannot_move_to_a_module_address() {
    let sandbox = create_applied_sandbox("resource \"terraform_data\" \"a\" {}");
    assert_contains(
        &sandbox.expect_failure("terraform state mv terraform_data.a module.m"),
        "Invalid target address",
    );
    assert_eq!(sandbox.expect_success("terraform state list"), "terraform_data.a\n");
}

#[test]
fn an_object_that_replaces_its_dependency_does_not_depend_on_itself() {
    let sandbox = create_applied_sandbox(
        r#"
        resource "terraform_data" "a" {}
        resource "terraform_data" "b" { depends_on = [terraform_data.a] }"#,
    );
    assert_contains(&sandbox.read_file("terraform.tfstate"), "\"terraform_data.a\"");
    sandbox.expect_success("terraform state rm terraform_data.a");
    sandbox.expect_success("terraform state mv terraform_data.b terraform_data.a");
    assert!(!sandbox.read_file("terraform.tfstate").contains("dependencies"));
}

#[test]
fn a_tainted_object_has_the_wording_of_each_dialect() {
    let sandbox = create_applied_sandbox("resource \"terraform_data\" \"a\" {}");
    sandbox.expect_success("terraform taint terraform_data.a");
    assert_contains(&sandbox.expect_success("terraform plan"), "is tainted, so must be replaced");
    assert_contains(&sandbox.expect_success("tofu plan"), "is tainted, so it must be replaced");
}
