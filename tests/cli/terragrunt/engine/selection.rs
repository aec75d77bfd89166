//! Filters, `exclude` blocks, targets and `--changed`.

use testsupport::{Outcome, assert_contains};

use super::{CHAIN, create_applied_chain, create_tree, extend_unit, list_changes, list_planned_units};

#[test]
fn filters_select_units() {
    let sandbox = create_applied_chain();
    sandbox.replace_text("modules/node/main.tf", "fail_on = var.fail_on", "tags = { new = true }");
    for (arguments, expected) in [
        ("--filter db", "db"),
        ("--filter db --filter ./app", "app db"),
        ("--filter '!db'", "app vpc"),
        ("--filter 'db...'", "db vpc"),
        ("--filter '...^vpc'", "app db"),
        ("--filter 'app...1'", "app db"),
        ("--filter './* | !name=[av]*'", "db"),
        ("--filter reading=root.hcl --filter '!{./vpc}'", "app db"),
        ("--filter 'db...' --filter '!vpc | !name=none'", "db"),
        ("--filter db --filter '!db | name=a*'", "app db"),
        ("--filter reading=modules/node/main.tf --filter '!app'", "db vpc"),
        ("--filter 'app...(.)'", "app db vpc"),
        ("--filter '(db)...vpc'", "db vpc"),
        ("--filter 'app...(vpc)'", "app"),
        ("--queue-include-dir 'v*'", "vpc"),
        ("--queue-exclude-dir app", "db vpc"),
        ("--target db", "db vpc"),
        ("--exclude db.test_resource.this", "vpc"),
        ("-C app", "."),
        ("-C app --queue-include-external", ". ../db ../vpc"),
    ] {
        assert_eq!(
            list_planned_units(&sandbox, &format!("plan {arguments}")).join(" "),
            expected,
            "{arguments}"
        );
    }
    sandbox.write_files("#- .terragrunt-excludes\n# Managed elsewhere\nvpc");
    assert_eq!(list_planned_units(&sandbox, "plan"), ["app", "db"]);
    assert_contains(&sandbox.expect_failure("plan --filter size=1"), &["Invalid filter"]);
    assert_contains(
        &sandbox.run_cairn("plan --filter none").assert_success().stderr,
        &["No unit is selected"],
    );
}

#[test]
fn environment_variables_select_units() {
    for (name, value, expected) in [
        ("TERRAGRUNT_EXCLUDE_DIR", "app", "db vpc"),
        ("TERRAGRUNT_INCLUDE_DIR", "vpc", "vpc"),
        ("TG_UNITS_THAT_INCLUDE", "other.hcl", ""),
        ("TG_WORKING_DIR", ".", "app db vpc"),
    ] {
        let sandbox = create_tree(CHAIN).with_env(name, value);
        assert_eq!(list_planned_units(&sandbox, "plan").join(" "), expected, "{name}");
    }
    let sandbox = create_tree(CHAIN).with_env("TG_DISCOVERY_BOUNDARY", "vpc");
    assert_eq!(list_planned_units(&sandbox, "plan --filter ...vpc"), ["vpc"]);
    let sandbox = create_tree(CHAIN).with_env("TG_WORKING_DIR", "vpc");
    assert_contains(&sandbox.expect_failure("destroy --auto-approve"), &["TG_WORKING_DIR names vpc"]);
}

#[test]
fn unselected_dependency_is_read_from_its_state_and_not_changed() {
    let sandbox = create_applied_chain();
    sandbox.replace_text("vpc/terragrunt.hcl", "\"a\"", "get_env(\"UNSET_VARIABLE\")");
    sandbox.replace_text(
        "db/terragrunt.hcl",
        "dependency.vpc.outputs.value",
        "\"${dependency.vpc.outputs.value}!\"",
    );
    sandbox.expect_success("-C db apply --auto-approve");
    assert_eq!(list_changes(&sandbox)[3..], ["updated db"]);
    assert_eq!(sandbox.expect_success("-C db output --raw value"), "a!");
}

#[test]
fn git_filter_selects_the_units_whose_files_changed() {
    let sandbox = create_tree(CHAIN);
    let script =
        "git init -qb main && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm a";
    Outcome::from_command(sandbox.build_command("sh").args(["-c", script])).assert_success();
    sandbox.run_apply();
    sandbox.replace_text("vpc/terragrunt.hcl", "\"a\"", "\"b\"");
    assert_eq!(list_planned_units(&sandbox, "plan --filter '[main...HEAD]'"), ["vpc"]);
    assert_eq!(list_planned_units(&sandbox, "plan --filter '...[main]'"), ["db", "vpc"]);
}

#[test]
fn exclude_block_follows_features_and_actions() {
    let sandbox = create_tree(CHAIN);
    let blocks =
        "feature \"skip\" { default = true }\nexclude {\n if = feature.skip.value\n actions = [\"plan\"]\n}";
    extend_unit(&sandbox, "app", blocks);
    assert_eq!(list_planned_units(&sandbox, "plan"), ["db", "vpc"]);
    assert_eq!(list_planned_units(&sandbox, "plan --feature skip=false"), ["app", "db", "vpc"]);
    sandbox.run_apply();
    assert_eq!(list_planned_units(&sandbox, "-C app plan --destroy"), ["."]);
    sandbox.replace_text(
        "app/terragrunt.hcl",
        "[\"plan\"]",
        "[\"all\"]\n exclude_dependencies = true\n no_run = true",
    );
    for command in ["destroy --auto-approve", "-C app destroy --auto-approve"] {
        sandbox.expect_success(command);
    }
    assert_eq!(list_changes(&sandbox).len(), 3);
}

#[test]
fn changed_refreshes_only_the_units_that_differ() {
    let sandbox = create_applied_chain();
    sandbox.replace_text("vpc/terragrunt.hcl", "\"a\"", "\"b\"");
    let call_count = sandbox.get_provider_data().read_calls().len();
    assert_eq!(list_planned_units(&sandbox, "plan --changed"), ["db", "vpc"]);
    let calls = sandbox.get_provider_data().read_calls().split_off(call_count);
    let reads: Vec<_> =
        calls.iter().filter(|call| call.step == "read").map(|call| call.name.as_str()).collect();
    assert_eq!(reads, ["vpc", "db"]);
    sandbox.expect_success("apply --changed --auto-approve");
    assert_eq!(list_changes(&sandbox)[3..], ["updated vpc", "updated db"]);
}

#[test]
fn parent_named_like_a_unit_is_not_run() {
    let sandbox =
        create_tree(&CHAIN.replace("find_in_parent_folders(\"root.hcl\")", "find_in_parent_folders()"));
    sandbox.replace_text("root.hcl", "terraform { source", "# { source");
    std::fs::rename(sandbox.resolve_path("root.hcl"), sandbox.resolve_path("terragrunt.hcl")).unwrap();
    for unit in ["vpc", "db", "app"] {
        extend_unit(&sandbox, unit, r#"terraform { source = "../modules//node" }"#);
    }
    assert_eq!(list_planned_units(&sandbox, "plan"), ["app", "db", "vpc"]);
}

#[test]
fn unit_hides_the_units_below_it_unless_all_are_requested() {
    let sandbox = create_tree(CHAIN);
    sandbox.write_files(
        "#- vpc/peering/terragrunt.hcl\ninclude \"root\" { path = find_in_parent_folders(\"root.hcl\") }",
    );
    assert_eq!(list_planned_units(&sandbox, "-C vpc plan"), ["."]);
    assert_eq!(list_planned_units(&sandbox, "-C vpc plan --all"), [".", "peering"]);
}
