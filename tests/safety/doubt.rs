//! Reporting and resolving interrupted changes.

use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::*;

/// `late` makes the change take effect before it hangs.
fn create_hanging_module(late: bool) -> Sandbox {
    create_module(&format!(
        r#"
        resource "test_resource" "a" {{
          count    = 1
          name     = "a"
          value    = "old"
          late     = {late}
          only_if  = "armed"
          block_on = "create,update,delete"
        }}"#
    ))
}

fn kill_at_step(sandbox: &Sandbox, step: &str) {
    set_faults_enabled(sandbox, true);
    BackgroundRun::apply_until_step(sandbox, step).kill();
    assert_providers_exit(sandbox);
    set_faults_enabled(sandbox, false);
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.a[0]\n");
}

#[test]
fn a_create_blocks_every_apply_until_it_is_imported() {
    let sandbox = create_hanging_module(true);
    kill_at_step(&sandbox, "created");
    let listed = sandbox.run_cairn("state list --json").assert_success().parse_json();
    assert_eq!(listed, serde_json::json!([{ "address": "test_resource.a[0]", "in_doubt": "create" }]));
    let hints = ["cairn import 'test_resource.a[0]' ID", "cairn state dismiss 'test_resource.a[0]'"];
    let planned = sandbox.run_cairn("plan --out saved").assert_success();
    assert_contains_unwrapped(&(planned.stdout + &planned.stderr), &hints);
    for command in [
        "apply saved",
        "apply --auto-approve",
        "apply --auto-approve --refresh-only",
        "destroy --auto-approve",
    ] {
        assert_contains_unwrapped(&sandbox.expect_failure(command), &hints);
    }
    assert_contains_unwrapped(&sandbox.expect_failure("state export --show-sensitive"), &["is in doubt"]);

    sandbox.expect_failure("import 'test_resource.a[0]' no-such-id");
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.a[0]\n");
    sandbox.expect_success(&format!(
        "import 'test_resource.a[0]' {}",
        read_provider_objects(&sandbox).pop_first().unwrap().0
    ));
    sandbox.expect_success("plan --detailed-exitcode");
    assert_all_recorded(&sandbox, 1);
}

#[test]
fn an_import_block_resolves_a_create_in_doubt() {
    let sandbox = create_hanging_module(true);
    kill_at_step(&sandbox, "created");
    let id = read_provider_objects(&sandbox).pop_first().unwrap().0;
    sandbox.write_files(&format!("#- import.tf\nimport {{\n  to = test_resource.a[0]\n  id = {id:?}\n}}"));
    sandbox.run_apply();
    assert_all_recorded(&sandbox, 1);
}

#[test]
fn a_dismissed_create_is_retried() {
    let sandbox = create_hanging_module(false);
    kill_at_step(&sandbox, "create");
    assert_contains_unwrapped(
        &sandbox.expect_success("state dismiss test_resource.a --dry-run"),
        &["Would dismiss test_resource.a[0]"],
    );
    sandbox.expect_failure("apply --auto-approve");
    sandbox.expect_success("state dismiss test_resource.a");
    assert_contains_unwrapped(&sandbox.expect_failure("state dismiss test_resource.a"), &["is in doubt"]);
    sandbox.run_apply();
    assert_all_recorded(&sandbox, 1);
}

/// The configuration is reverted to match state, so only a refresh can detect the change.
#[test]
fn an_update_or_delete_in_doubt_is_refreshed_even_with_refresh_disabled() {
    for (old, new, step, activity) in
        [("old", "new", "updated", "updating"), ("= 1", "= 0", "deleted", "deleting")]
    {
        for flags in ["", "--refresh=false", "--changed"] {
            let sandbox = create_hanging_module(true);
            sandbox.run_apply();
            sandbox.replace_text("main.tf", old, new);
            kill_at_step(&sandbox, step);
            sandbox.replace_text("main.tf", new, old);

            let planned = sandbox.run_cairn(&format!("plan --detailed-exitcode {flags}")).assert_exit_code(2);
            assert_contains_unwrapped(
                &(planned.stdout + &planned.stderr),
                &[&format!("cut off while {activity} test_resource.a[0]")],
            );
            sandbox.expect_success(&format!("apply --auto-approve {flags}"));
            assert_all_recorded(&sandbox, 1);
            assert_eq!(sandbox.get_provider_data().read_objects()[0]["value"], "old");
        }
    }
}

#[test]
fn a_completed_delete_in_doubt_is_resolved_by_an_empty_apply() {
    let sandbox = create_hanging_module(true);
    sandbox.run_apply();
    sandbox.write_files("# Nothing is left.");
    kill_at_step(&sandbox, "deleted");
    sandbox.expect_success("plan --out saved");
    sandbox.expect_success("apply saved");
    assert_all_recorded(&sandbox, 0);
}

#[test]
fn a_provider_that_crashes_leaves_its_change_in_doubt_and_the_rest_recorded() {
    let sandbox = create_module(
        r#"
        resource "test_resource" "a" { name = "a" }
        resource "test_resource" "b" {
          name     = "b"
          value    = test_resource.a.id
          late     = true
          crash_on = "create"
        }"#,
    );
    assert_contains_unwrapped(
        &sandbox.expect_failure("apply --auto-approve"),
        &["hashicorp/test", "may exist", "cairn state dismiss"],
    );
    assert_eq!(sandbox.expect_success("state list"), "test_resource.a\n");
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.b\n");
}

#[test]
fn an_object_whose_provisioner_was_interrupted_is_tainted() {
    let sandbox = create_module(
        r#"
        resource "test_resource" "a" {
          name = "a"
          provisioner "local-exec" { command = "test -e once || { touch once; kill -9 $PPID; }" }
        }"#,
    );
    assert_eq!(sandbox.run_cairn("apply --auto-approve").code, None);
    assert_contains_unwrapped(&sandbox.expect_success("state show test_resource.a"), &["(tainted)"]);
    sandbox.run_apply();
    sandbox.expect_success("plan --detailed-exitcode");
    assert_all_recorded(&sandbox, 1);
}

/// Each change takes effect, and then `fault` makes the provider report an error and the prior object.
fn build_abandoning_module(fault: &str) -> Sandbox {
    create_module(&format!(
        r#"
        resource "test_resource" "a" {{
          count   = 1
          name    = "a"
          value   = "old"
          late    = true
          abandon = true
          only_if = "armed"
          {fault}
        }}"#
    ))
}

#[test]
fn a_change_that_fails_after_a_stop_request_is_in_doubt() {
    for (edit, step, intent) in [
        (None, "created", "create"),
        (Some(("old", "new")), "updated", "update"),
        (Some(("= 1", "= 0")), "deleted", "delete"),
    ] {
        let sandbox = build_abandoning_module(&format!("block_on = {intent:?}"));
        if let Some((old, new)) = edit {
            sandbox.run_apply();
            sandbox.replace_text("main.tf", old, new);
        }
        set_faults_enabled(&sandbox, true);
        let run = BackgroundRun::apply_until_step(&sandbox, step);
        run.send_signal(rustix::process::Signal::TERM);
        let output = run.wait().assert_exit_code(1).stderr;
        assert_contains_unwrapped(&output, &["in doubt after", "state list --in-doubt"]);
        assert!(!output.contains("failed after"), "{output}");
        let listed = sandbox.run_cairn("state list --in-doubt --json").assert_success().parse_json();
        assert_eq!(listed, serde_json::json!([{ "address": "test_resource.a[0]", "in_doubt": intent }]));
    }
}

#[test]
fn a_create_that_times_out_is_in_doubt_and_one_that_is_rejected_is_not() {
    for (error, is_in_doubt) in [("context deadline exceeded", true), ("AccessDenied", false)] {
        let sandbox = build_abandoning_module(&format!("fail_on = \"create\"\nfail_with = {error:?}"));
        set_faults_enabled(&sandbox, true);
        let events = sandbox.run_cairn("apply --auto-approve --json").assert_exit_code(1).parse_events();
        let finished = events.iter().find(|event| event["type"] == "object_finished").unwrap();
        assert_eq!(finished["succeeded"], false);
        assert_eq!(finished["in_doubt"] == true, is_in_doubt);
        assert_eq!(
            sandbox.expect_success("state list --in-doubt").contains("test_resource.a[0]"),
            is_in_doubt
        );
    }
}
