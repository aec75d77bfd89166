//! `state list`, `show`, `mv`, `rm`, `history` and `rollback`.

use testsupport::{Sandbox, assert_contains_unwrapped};

const STACK: &str = r#"
    #- main.tfcomponent.hcl
    required_providers {
      terraform = { source = "terraform.io/builtin/terraform" }
    }
    provider "terraform" "main" {}
    component "app" {
      for_each  = toset(["x", "y"])
      source    = "./app"
      providers = { terraform = provider.terraform.main }
    }
    #- app/main.tf
    resource "terraform_data" "a" { input = "hello" }
    module "inner" { source = "./inner" }
    #- app/inner/main.tf
    resource "terraform_data" "b" { count = 2 }
"#;

fn create_applied_stack() -> Sandbox {
    let sandbox = Sandbox::new(STACK);
    sandbox.run_apply();
    sandbox
}

fn get_latest_serial(sandbox: &Sandbox) -> u64 {
    let history = sandbox.run_cairn("state history --json").assert_success().parse_json();
    history.as_array().unwrap().last().unwrap()["serial"].as_u64().unwrap()
}

#[test]
fn any_prefix_selects_objects() {
    let sandbox = create_applied_stack();
    for (prefixes, count) in [
        ("", 6),
        ("component.app", 6),
        (r#"'component.app["x"]'"#, 3),
        (r#"'component.app["x"].module.inner'"#, 2),
        (r#"'component.app["x"].module.inner.terraform_data.b[1]' 'component.app["y"].terraform_data.a'"#, 2),
    ] {
        assert_eq!(
            sandbox.expect_success(&format!("state list {prefixes}")).lines().count(),
            count,
            "{prefixes}"
        );
    }
    assert_contains_unwrapped(
        &sandbox.expect_failure("state list component.ap"),
        &["nothing at component.ap"],
    );
    let shown = sandbox.expect_success(r#"state show 'component.app["y"].terraform_data.a'"#);
    assert_contains_unwrapped(&shown, &[r#"# component.app["y"].terraform_data.a:"#, r#"input = "hello""#]);
}

#[test]
fn a_move_follows_a_rename_in_the_configuration() {
    let sandbox = create_applied_stack();
    sandbox.replace_text("main.tfcomponent.hcl", r#"component "app""#, r#"component "web""#);
    sandbox.replace_text("app/main.tf", r#"module "inner""#, r#"module "nested""#);
    sandbox.expect_failure("plan");
    assert_contains_unwrapped(
        &sandbox.expect_success("state mv component.app component.web"),
        &["Moved 6 objects."],
    );
    for key in ["x", "y"] {
        sandbox.expect_success(&format!(
            r#"state mv 'component.web["{key}"].module.inner' 'component.web["{key}"].module.nested'"#
        ));
    }
    sandbox.expect_success("plan --detailed-exitcode");
}

#[test]
fn a_dry_run_or_a_refused_edit_changes_nothing() {
    let sandbox = create_applied_stack();
    let before = sandbox.expect_success("state history");
    assert_contains_unwrapped(
        &sandbox.expect_success("state mv component.app component.web --force --dry-run"),
        &["Would move 6 objects."],
    );
    assert_contains_unwrapped(
        &sandbox.expect_success("state rm component.app --dry-run"),
        &["Would remove 6 objects."],
    );
    assert_contains_unwrapped(
        &sandbox.expect_success("state rollback 0 --dry-run"),
        &[r#"Would remove component.app["x"].terraform_data.a"#],
    );
    for (command, reason) in [
        (r#"state mv 'component.app["x"]' 'component.app["y"]'"#, "is in state already"),
        (
            r#"state mv 'component.app["x"].terraform_data.a' 'component.app["x"].other_type.a'"#,
            "types differ",
        ),
        ("state rm component.app component.absent", "Nothing in state matches component.absent"),
        ("state rollback 9999", "There is no serial 9999"),
        ("state recover main.tfcomponent.hcl", "not a recovery file"),
    ] {
        assert_contains_unwrapped(&sandbox.expect_failure(command), &[reason]);
    }
    assert_eq!(sandbox.expect_success("state history"), before);
}

#[test]
fn every_change_and_every_rollback_can_be_rolled_back() {
    let sandbox = create_applied_stack();
    let snapshot = || (get_latest_serial(&sandbox), sandbox.expect_success("show --json"));
    let mut snapshots = vec![snapshot()];
    for command in [
        r#"apply --auto-approve --replace 'component.app["x"].terraform_data.a'"#,
        r#"state rm 'component.app["x"].module.inner'"#,
        r#"state mv 'component.app["y"].module.inner' 'component.app["x"].module.inner'"#,
        "destroy --auto-approve",
    ] {
        let (before, _) = snapshots.last().unwrap();
        let printed = sandbox.expect_success(command);
        assert!(
            !command.starts_with("state") || printed.contains(&format!("state rollback {before}`")),
            "{printed}"
        );
        snapshots.push(snapshot());
    }
    assert_contains_unwrapped(
        &sandbox.expect_success("state history"),
        &["apply by", "state rm by", "state mv by", "destroy by"],
    );
    for (serial, state) in snapshots.iter().rev().chain(&snapshots) {
        sandbox.expect_success(&format!("state rollback {serial}"));
        assert_eq!(sandbox.expect_success("show --json"), *state);
    }
}
