//! Store identity checks, which reject another stack's state and an unexpectedly empty store.

use std::fs;

use backends::{IDENTITY_FILE, URL_VARIABLE};
use testsupport::{Outcome, Sandbox, assert_contains_unwrapped};

const RESOURCE_A: &str = "resource \"terraform_data\" \"a\" {}";
const RESOURCE_B: &str = "resource \"terraform_data\" \"b\" {}";
const SHARED_STORE: &str = "state { url = \"sqlite:../store\" }";

/// Writes a root module in `directory`, with `settings` as its `cairn.hcl`.
fn write_stack(sandbox: &Sandbox, directory: &str, resources: &str, settings: &str) {
    sandbox
        .write_files(&format!("#- {directory}/main.tf\n{resources}\n#- {directory}/cairn.hcl\n{settings}"));
}

fn run_with_url(sandbox: &Sandbox, url: &str, arguments: &str) -> Outcome {
    Outcome::from_command(sandbox.build_cairn_command(arguments).env(URL_VARIABLE, url))
}

#[test]
fn a_deleted_store_is_refused_by_every_command_until_it_is_adopted() {
    let sandbox = Sandbox::new(RESOURCE_A);
    sandbox.run_apply();
    fs::remove_dir_all(sandbox.resolve_path("cairn.state")).unwrap();
    for command in ["plan", "apply --auto-approve", "destroy --auto-approve", "output", "show", "state list"]
    {
        assert_contains_unwrapped(
            &sandbox.expect_failure(command),
            &["has no state", IDENTITY_FILE, "cairn state adopt"],
        );
    }
    assert_contains_unwrapped(&sandbox.expect_success("state adopt"), &["the next plan creates everything"]);
    assert_contains_unwrapped(&sandbox.run_apply(), &["1 added"]);
}

#[test]
fn a_destroyed_stack_needs_no_store() {
    let sandbox = Sandbox::new(RESOURCE_A);
    sandbox.run_apply();
    sandbox.expect_success("destroy --auto-approve");
    assert!(!sandbox.resolve_path(IDENTITY_FILE).exists());
    fs::remove_dir_all(sandbox.resolve_path("cairn.state")).unwrap();
    sandbox.run_apply();
    assert!(sandbox.resolve_path(IDENTITY_FILE).exists());
}

#[test]
fn a_clone_without_the_store_cannot_apply_any_deployment() {
    let sandbox = Sandbox::new(RESOURCE_A);
    sandbox.write_files("#- main.tfdeploy.hcl\ndeployment \"east\" {}\ndeployment \"west\" {}");
    sandbox.expect_success("apply -d east --auto-approve");
    fs::create_dir(sandbox.resolve_path("clone")).unwrap();
    for name in ["main.tf", "main.tfdeploy.hcl", IDENTITY_FILE] {
        fs::copy(sandbox.resolve_path(name), sandbox.resolve_path("clone").join(name)).unwrap();
    }
    for name in ["east", "west"] {
        assert_contains_unwrapped(
            &sandbox.expect_failure(&format!("-C clone plan -d {name}")),
            &["\"east\"", "a new clone"],
        );
    }
    sandbox.expect_success("apply -d west --auto-approve");
    fs::remove_file(sandbox.resolve_path("cairn.state/west.db")).unwrap();
    assert_contains_unwrapped(
        &sandbox.expect_failure("plan -d west"),
        &["has no state for the deployment \"west\""],
    );
    sandbox.expect_success("plan -d east --detailed-exitcode");
}

#[test]
fn a_store_named_by_the_variable_is_required_afterwards() {
    let sandbox = Sandbox::new("");
    for (directory, resources) in [("network", RESOURCE_A), ("database", RESOURCE_A)] {
        write_stack(&sandbox, directory, resources, "");
        let apply = format!("-C {directory} apply --auto-approve");
        run_with_url(&sandbox, &format!("sqlite:../{directory}-store"), &apply).assert_success();
    }
    assert_contains_unwrapped(
        &sandbox.expect_failure("-C network plan"),
        &["sqlite:../network-store", URL_VARIABLE],
    );
    sandbox.expect_failure("-C network state list");
    for (url, reason) in
        [("sqlite:../database-store", "holds other state"), ("sqlite:../absent", "has no state")]
    {
        assert_contains_unwrapped(
            &run_with_url(&sandbox, url, "-C network plan").assert_exit_code(1).stderr,
            &[reason],
        );
    }
    fs::rename(sandbox.resolve_path("network-store"), sandbox.resolve_path("moved")).unwrap();
    run_with_url(&sandbox, "sqlite:../moved", "-C network plan --detailed-exitcode").assert_success();
}

#[test]
fn the_variable_cannot_replace_the_configured_store() {
    let sandbox = Sandbox::new("");
    write_stack(&sandbox, "stack", RESOURCE_A, SHARED_STORE);
    let error =
        run_with_url(&sandbox, "sqlite:other", "-C stack apply --auto-approve").assert_exit_code(1).stderr;
    assert_contains_unwrapped(&error, &[URL_VARIABLE, "not the store that url in cairn.hcl names"]);
    let url = format!("sqlite:{}", sandbox.resolve_path("store").display());
    run_with_url(&sandbox, &url, "-C stack apply --auto-approve").assert_success();
    sandbox.expect_success("-C stack plan --detailed-exitcode");
}

#[test]
fn a_new_stack_cannot_take_over_the_store_of_another() {
    let sandbox = Sandbox::new("");
    write_stack(&sandbox, "network", &format!("{RESOURCE_A}\n{RESOURCE_B}"), SHARED_STORE);
    sandbox.expect_success("-C network apply --auto-approve");
    for (directory, resources) in
        [("database", RESOURCE_A), ("other/network", "resource \"terraform_data\" \"c\" {}")]
    {
        let settings = format!("state {{ url = \"sqlite:{}\" }}", sandbox.resolve_path("store").display());
        write_stack(&sandbox, directory, resources, &settings);
        for command in ["plan", "destroy --auto-approve"] {
            assert_contains_unwrapped(
                &sandbox.expect_failure(&format!("-C {directory} {command}")),
                &["State of another stack"],
            );
        }
    }
    sandbox.expect_success("-C database state adopt");
    assert_contains_unwrapped(&sandbox.expect_success("-C database plan"), &["1 to destroy"]);
}

#[test]
fn checkouts_share_a_store_without_an_identity_file() {
    let sandbox = Sandbox::new("");
    let settings = format!("state {{ url = \"sqlite:{}\" }}", sandbox.resolve_path("store").display());
    let both = format!("{RESOURCE_A}\n{RESOURCE_B}");
    for (directory, resources) in
        [("1/app", &*both), ("2/app", &both), ("3/app", RESOURCE_A), ("3/copy", RESOURCE_A)]
    {
        write_stack(&sandbox, directory, resources, &settings);
        fs::create_dir_all(sandbox.resolve_path(directory).join("../.git")).unwrap();
    }
    sandbox.expect_success("-C 1/app plan --out ../../first.plan");
    sandbox.expect_success("-C 2/app apply ../../first.plan");
    assert_contains_unwrapped(&sandbox.expect_success("-C 3/app apply --auto-approve"), &["1 destroyed"]);
    assert_eq!(
        sandbox.read_file(&format!("2/app/{IDENTITY_FILE}")),
        sandbox.read_file(&format!("3/app/{IDENTITY_FILE}"))
    );
    assert_contains_unwrapped(&sandbox.expect_failure("-C 3/copy plan"), &["\"app\"", "\"copy\""]);
}

#[test]
fn a_first_plan_is_applied_only_to_its_store() {
    let sandbox = Sandbox::new("");
    write_stack(&sandbox, "shared", RESOURCE_A, SHARED_STORE);
    write_stack(&sandbox, "local", RESOURCE_A, "");
    write_stack(&sandbox, "checkout", RESOURCE_A, "");
    write_stack(&sandbox, "other", RESOURCE_B, "");
    fs::create_dir(sandbox.resolve_path("job")).unwrap();
    sandbox.expect_success("-C shared plan --out ../shared.plan");
    sandbox.expect_success("-C local plan --out ../local.plan");
    for (directory, plan) in
        [("job", "shared"), ("local", "shared"), ("job", "local"), ("other", "local"), ("shared", "local")]
    {
        let error = sandbox.expect_failure(&format!("-C {directory} apply ../{plan}.plan"));
        assert_contains_unwrapped(&error, &["The plan was made for the store"]);
        assert!(!sandbox.resolve_path(directory).join("cairn.state").exists());
    }
    sandbox.expect_success("-C checkout apply ../local.plan");
    run_with_url(&sandbox, "sqlite:../store", "-C other apply ../shared.plan").assert_success();
    assert!(!sandbox.resolve_path("other").join(IDENTITY_FILE).exists());
    sandbox.expect_success("-C shared plan --detailed-exitcode");
}

#[test]
fn a_migration_keeps_the_identity_and_invalidates_the_source() {
    let sandbox = Sandbox::new(RESOURCE_A);
    sandbox.run_apply();
    sandbox.expect_success("state migrate --to sqlite:copy");
    sandbox.write_files("#- cairn.hcl\nstate { url = \"sqlite:copy\" }");
    assert_contains_unwrapped(&sandbox.run_apply(), &["0 added"]);
    fs::remove_file(sandbox.resolve_path("cairn.hcl")).unwrap();
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["holds other state", "sqlite:copy"]);
}

#[test]
fn a_merge_conflict_in_the_identity_file_is_reported() {
    let sandbox = Sandbox::new(RESOURCE_A);
    sandbox.run_apply();
    let original = sandbox.read_file(IDENTITY_FILE);
    fs::write(sandbox.resolve_path(IDENTITY_FILE), format!("<<<<<<< HEAD\n{original}")).unwrap();
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["is not valid at line 1"]);
    sandbox.expect_success("state adopt");
    assert_eq!(sandbox.read_file(IDENTITY_FILE), original);
}

#[test]
fn a_store_of_format_1_is_adopted_by_its_next_apply() {
    let sandbox = Sandbox::from_directory("tests/safety/format-1/stack");
    fs::create_dir(sandbox.resolve_path("store")).unwrap();
    fs::rename(sandbox.resolve_path("default.db"), sandbox.resolve_path("store/default.db")).unwrap();
    run_with_url(&sandbox, "sqlite:store", "apply --auto-approve --var text=first").assert_success();
    assert_contains_unwrapped(&sandbox.expect_failure("plan --var text=first"), &["sqlite:store"]);
}

#[test]
fn plans_and_applies_name_their_store() {
    let sandbox = Sandbox::new("");
    write_stack(&sandbox, "stack", RESOURCE_A, SHARED_STORE);
    for command in ["plan --out saved", "show saved", "apply saved"] {
        assert_contains_unwrapped(
            &sandbox.expect_success(&format!("-C stack {command}")),
            &["State: sqlite:../store (empty)"],
        );
    }
    assert_contains_unwrapped(
        &sandbox.expect_success("-C stack apply --auto-approve"),
        &["State: sqlite:../store (serial "],
    );
    for command in ["plan --json --out saved", "apply --json saved", "apply --json --auto-approve"] {
        assert_contains_unwrapped(
            &sandbox.expect_success(&format!("-C stack {command}")),
            &[r#""type":"state_read","store":"sqlite:../store""#],
        );
    }
    for format in ["markdown", "html"] {
        assert_contains_unwrapped(
            &sandbox.expect_success(&format!("-C stack show saved --format {format}")),
            &["sqlite", "store"],
        );
    }
}
