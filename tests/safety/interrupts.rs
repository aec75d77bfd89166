//! Signals, a second writer, and a store that fails in the middle of an apply.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal};
use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::harness::*;

/// With faults enabled, the create of `slow` takes effect but blocks until a stop request.
fn create_blocking_module() -> Sandbox {
    let sandbox = create_module(
        r#"
        resource "test_resource" "slow" {
          name     = "slow"
          late     = true
          only_if  = "armed"
          block_on = "create"
        }
        resource "test_resource" "later" {
          name  = "later"
          value = test_resource.slow.id
        }"#,
    );
    set_faults_enabled(&sandbox, true);
    sandbox
}

#[test]
fn one_signal_stops_gracefully_and_records_everything() {
    for send in [BackgroundRun::send_signal, BackgroundRun::send_group_signal] {
        for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT] {
            let sandbox = create_blocking_module();
            let run = BackgroundRun::apply_until_step(&sandbox, "created");
            send(&run, signal);
            run.wait().assert_exit_code(1);
            assert_providers_exit(&sandbox);
            assert_all_recorded(&sandbox, 1);

            set_faults_enabled(&sandbox, false);
            sandbox.run_apply();
            assert_all_recorded(&sandbox, 2);
        }
    }
}

#[test]
fn a_closed_terminal_stops_gracefully_and_does_not_kill_the_provider() {
    let sandbox = create_blocking_module()
        .with_env("CAIRN", env!("CARGO_BIN_EXE_cairn"))
        .with_env("TF_LOG", "debug")
        .with_env("SHELL", "/bin/sh");
    let mut command = sandbox.build_command("script");
    command.args(["-qc", r#"env --default-signal=HUP "$CAIRN" apply --auto-approve; true"#, "/dev/null"]);
    let mut terminal = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| sandbox.get_provider_data().read_calls().iter().any(|call| call.step == "created"));
    terminal.kill().unwrap();
    terminal.wait().unwrap();

    assert_providers_exit(&sandbox);
    wait_until(|| {
        std::fs::File::open(sandbox.resolve_path("cairn.state/default.lock")).unwrap().try_lock().is_ok()
    });
    assert_all_recorded(&sandbox, 1);
}

#[test]
fn a_hangup_under_nohup_is_ignored() {
    let sandbox = Sandbox::new(
        r#"
        resource "terraform_data" "first" {
          provisioner "local-exec" { command = "kill -HUP $PPID; sleep 0.2" }
        }
        resource "terraform_data" "second" { input = terraform_data.first.id }"#,
    );
    BackgroundRun::start_with_wrapper(&sandbox, &["nohup"], "apply --auto-approve").wait().assert_success();
}

#[test]
fn a_second_signal_exits_immediately_and_leaves_the_change_in_doubt() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = create_blocking_module().with_env("CAIRN_IDENTITY_TOKEN_cloud", "canary-token");
        sandbox.write_files(
            r#"
            #- variables.tf
            variable "token_file" { ephemeral = true }
            #- main.tfdeploy.hcl
            identity_token "cloud" { audience = ["example"] }
            deployment "default" { inputs = { token_file = identity_token.cloud.jwt_filename } }"#,
        );
        let token_file = sandbox.resolve_path(".cairn/tokens/default.cloud.jwt");
        let run = BackgroundRun::apply_until_step(&sandbox, "created");
        assert!(token_file.exists());
        let provider = sandbox.get_provider_data().read_calls().pop().unwrap().pid;
        rustix::process::kill_process(Pid::from_raw(provider.cast_signed()).unwrap(), Signal::STOP).unwrap();
        run.send_signal(signal);
        wait_until(|| run.read_output().contains("Interrupt again"));
        run.send_signal(signal);
        assert_contains_unwrapped(&run.wait().assert_exit_code(1).stderr, &["state list --in-doubt"]);
        assert!(!token_file.exists());
        assert_providers_exit(&sandbox);
        assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.slow\n");
    }
}

#[test]
fn a_second_writer_reports_the_lock_holder_or_waits_for_the_lock() {
    let sandbox = create_blocking_module();
    let first = BackgroundRun::apply_until_step(&sandbox, "created");
    let holder = format!("(process {}) for \"apply\"", first.id());
    for command in
        ["apply --auto-approve", "state dismiss test_resource.slow", "state rollback 0 --lock-timeout 50ms"]
    {
        assert_contains_unwrapped(
            &sandbox.expect_failure(command),
            &["is locked by", &holder, "--lock-timeout"],
        );
    }
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.slow\n");

    let warnings = sandbox.run_cairn("plan").assert_success().stderr;
    assert_contains_unwrapped(&warnings, &["Another run is changing the state", &holder]);
    assert!(!warnings.contains("state dismiss"), "{warnings}");

    set_faults_enabled(&sandbox, false);
    let second = BackgroundRun::start(&sandbox, "apply --auto-approve --lock-timeout 2m");
    sandbox.expect_success("plan");
    first.send_signal(Signal::INT);
    first.wait().assert_exit_code(1);
    second.wait().assert_success();
    assert_all_recorded(&sandbox, 2);
}

/// Each result takes 200 kB, so none fits in the store and only one in the recovery file.
#[test]
fn a_recovery_file_that_reaches_the_size_limit_keeps_its_earlier_results() {
    let sandbox = create_module(
        r#"
        resource "test_resource" "a" {
          count    = 2
          name     = count.index
          value    = file("big")
          late     = true
          block_on = count.index == 0 ? "create" : "none"
        }"#,
    );
    std::fs::write(sandbox.resolve_path("big"), "x".repeat(100_000)).unwrap();
    let run =
        BackgroundRun::start_with_wrapper(&sandbox, &["prlimit", "--fsize=230000"], "apply --auto-approve");
    wait_until(|| {
        run.read_output().contains("but not saved in state") && read_provider_objects(&sandbox).len() == 2
    });
    run.send_signal(Signal::TERM);
    let error = run.wait().assert_exit_code(1).stderr;
    assert_contains_unwrapped(&error, &["Only some of the unsaved results"]);
    sandbox.expect_success(error.split('`').find_map(|part| part.strip_prefix("cairn ")).unwrap());
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.a[0]\n");
}

/// A file size limit simulates a full disk. Each object takes 200 kB, so the third does not fit.
#[test]
fn a_full_disk_stops_new_changes_and_the_recovery_file_restores_unsaved_results() {
    let block = |name: &str, after: &str| {
        format!(
            "resource \"test_resource\" {name:?} {{\n name = {name:?}\n value = file(\"big\")\n depends_on = [{after}]\n}}\n"
        )
    };
    let blocks = [("a", ""), ("b", "test_resource.a"), ("c", "test_resource.b"), ("d", "test_resource.c")];
    let sandbox = create_module(&blocks.map(|(name, after)| block(name, after)).concat());
    std::fs::write(sandbox.resolve_path("big"), "x".repeat(100_000)).unwrap();

    let outcome = run_with_limits(&sandbox, "ulimit -f 1150", "apply --auto-approve").assert_exit_code(1);
    assert_contains_unwrapped(&outcome.stdout, &["but not saved in state"]);
    assert!(!outcome.stdout.contains("Creation failed"));
    let error = outcome.stderr;
    assert_eq!(read_provider_objects(&sandbox).len(), 3, "{error}");
    assert_eq!(error.matches("cairn state recover").count(), 1, "{error}");
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "test_resource.c\n");
    assert_contains_unwrapped(&sandbox.run_cairn("plan").assert_success().stderr, &["Recovery pending"]);
    for command in [
        "apply --auto-approve",
        "state dismiss test_resource.c",
        "state rm test_resource.c",
        "state rename default other --force",
    ] {
        assert_contains_unwrapped(&sandbox.expect_failure(command), &["cairn state recover -d default"]);
    }

    let command = error.split('`').find_map(|part| part.strip_prefix("cairn ")).unwrap();
    let file = shlex::split(command).unwrap().pop().unwrap();
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    sandbox.expect_success(command);
    assert_all_recorded(&sandbox, 3);
    sandbox.run_apply();
    assert_all_recorded(&sandbox, 4);
}
