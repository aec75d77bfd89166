//! Shared stores, on a real PostgreSQL server and on moto's S3.

use backends::{KEY_VARIABLE, URL_VARIABLE};
use rustix::process::{Pid, Signal};
use testsupport::servers::{AWS_CREDENTIALS, Postgres, S3};
use testsupport::{Sandbox, assert_contains_unwrapped};

use crate::crash::assert_recovers_from_kills;
use crate::harness::{
    BackgroundRun, assert_all_recorded, create_module, read_all_files, read_provider_objects, wait_until,
};

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const NEW_KEY: &str = "Hx4dHBsaGRgXFhUUExIREA8ODQwLCgkIBwYFBAMCAQA=";
const CANARY: &str = "canary-7c1f";

fn build_store_environment(url: &str) -> Vec<(&str, &str)> {
    [(URL_VARIABLE, url), (KEY_VARIABLE, KEY)].into_iter().chain(AWS_CREDENTIALS).collect()
}

fn configure_store(url: &str, sandbox: Sandbox) -> Sandbox {
    build_store_environment(url)
        .into_iter()
        .fold(sandbox, |sandbox, (name, value)| sandbox.with_env(name, value))
}

/// Each apply sets a distinct value on every object, so overlapping applies would interleave in the call log.
///
/// `CANARY` occurs in an address and in a secret. The name must not contain the whole secret, or `show --json`
/// would redact it.
fn assert_applies_are_serialized(url: &str) {
    let text = format!(
        r#"
        variable "racer" {{ type = string }}
        resource "test_resource" "a" {{
          for_each = toset(["{CANARY}", "b", "c"])
          name     = each.key
          value    = var.racer
          secret   = "secret-{CANARY}"
          delay_ms = 30
          delay_on = "create,update"
        }}"#
    );
    let sandbox = configure_store(url, create_module(&text));
    let start = |racer| {
        BackgroundRun::start(&sandbox, &format!("apply --auto-approve --lock-timeout 2m --var racer={racer}"))
    };
    (0..8).map(start).collect::<Vec<_>>().into_iter().for_each(|run| drop(run.wait().assert_success()));

    assert_all_recorded(&sandbox, 3);
    let calls = sandbox.get_provider_data().read_calls();
    let is_change = |step: &str| step.starts_with("create") || step.starts_with("update");
    let mut providers: Vec<_> =
        calls.iter().filter(|call| is_change(&call.step)).map(|call| call.pid).collect();
    providers.dedup();
    assert_eq!(providers.len(), 8, "{providers:?}");

    sandbox.expect_success("plan --var racer=planned --out plan");
    assert!(
        !String::from_utf8_lossy(&read_all_files(&sandbox.get_project_dir())[&sandbox.resolve_path("plan")])
            .contains(CANARY)
    );
    sandbox.expect_success("apply plan");
    assert!(!sandbox.resolve_path("cairn.state").exists());
}

/// Suspends an apply during a create, calls `revoke_lock`, and resumes it after another process has written.
fn assert_stale_writer_is_fenced(url: &str, revoke_lock: impl FnOnce()) {
    let text = r#"
        resource "test_resource" "first" {
          name         = "first"
          block_on     = "create"
          release_file = "released"
        }
        resource "test_resource" "second" {
          name  = "second"
          value = test_resource.first.id
        }"#;
    let sandbox = configure_store(url, create_module(text));
    let old = BackgroundRun::apply_until_step(&sandbox, "create");
    old.send_signal(Signal::STOP);
    revoke_lock();
    sandbox.expect_success("state dismiss test_resource.first --lock-timeout 2m");
    let history = sandbox.expect_success("state history --json");

    // The create must take effect first: the resumed process would cancel it with a stop request.
    sandbox.get_provider_data().create_file("released").unwrap();
    wait_until(|| !read_provider_objects(&sandbox).is_empty());
    old.send_signal(Signal::CONT);
    assert_contains_unwrapped(
        &old.wait().assert_exit_code(1).stderr,
        &["lock", "lost", "cairn state recover"],
    );
    assert_eq!(sandbox.expect_success("state history --json"), history);
    assert!(read_provider_objects(&sandbox).values().map(|object| &object.name).eq(["first"]));

    let mut store_files = read_all_files(&sandbox.resolve_path("cairn.state")).into_keys();
    let recovery = store_files.find(|file| file.to_string_lossy().contains("recovery")).unwrap();
    sandbox.expect_success(&format!("state recover '{}'", recovery.display()));
    sandbox.run_apply();
    assert_all_recorded(&sandbox, 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_applies_never_interleave_and_a_disconnected_writer_is_fenced_out() {
    let server = Postgres::start();
    assert_applies_are_serialized(&server.get_url("race"));
    let stored = server.dump_database();
    assert!(stored.contains("seal") && !stored.contains(CANARY));
    assert_stale_writer_is_fenced(&server.get_url("fence"), || server.terminate_writers());
}

#[test]
#[ignore = "needs moto"]
fn on_s3_applies_never_interleave_and_a_writer_paused_past_its_lease_is_fenced_out() {
    let server = S3::start();
    assert_applies_are_serialized(&server.get_url("race", "30s"));
    let stored = server.dump_bucket();
    assert!(stored.contains("seal") && !stored.contains(CANARY));
    assert_stale_writer_is_fenced(&server.get_url("fence", "2s"), || ());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_kills_lose_no_object() {
    assert_recovers_from_kills(&build_store_environment(&Postgres::start().get_url("kills")), 1, 10);
}

#[test]
#[ignore = "needs moto"]
fn on_s3_kills_lose_no_object() {
    assert_recovers_from_kills(&build_store_environment(&S3::start().get_url("kills", "2s")), 1, 5);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn planning_needs_only_read_access() {
    let server = Postgres::start();
    let owner = configure_store(
        &server.get_url("stack"),
        Sandbox::new("resource \"terraform_data\" \"a\" { input = 1 }"),
    );
    owner.run_apply();
    server.execute_sql("CREATE ROLE reader LOGIN; GRANT pg_read_all_data TO reader");
    owner.replace_text("main.tf", "1", "2");
    let reader = owner.with_env(URL_VARIABLE, &server.get_url("stack").replace("cairn@", "reader@"));
    reader.run_cairn("plan --detailed-exitcode --out plan").assert_exit_code(2);
    assert_contains_unwrapped(&reader.expect_failure("apply plan"), &["permission denied"]);
    reader.with_env(URL_VARIABLE, &server.get_url("stack")).expect_success("apply plan");
}

#[test]
#[ignore = "needs moto"]
fn other_stacks_and_terraform_state_files_are_read_from_a_bucket() {
    let server = S3::start();
    let (upstream, endpoint) = (server.get_url("network", "30s"), server.get_endpoint());
    let network = r#"
        #- main.tfcomponent.hcl
        output "id" {
          type  = string
          value = "net-1"
        }
        #- main.tfdeploy.hcl
        deployment "prod" {}
        publish_output "id" { value = deployment.prod.id }"#;
    configure_store(&upstream, Sandbox::new(network)).run_apply();
    let file = r#"{"version": 4, "serial": 1, "lineage": "l", "outputs": {"id": {"value": "tf-1", "type": "string"}}, "resources": []}"#;
    server.put_object("env:/test/old.tfstate", file);

    let app = format!(
        r#"
        #- cairn.hcl
        upstream_input "network" {{ url = "{upstream}" }}
        #- main.tfdeploy.hcl
        upstream_input "network" {{
          type   = "stack"
          source = "example.com/org/project/network"
        }}
        deployment "prod" {{ inputs = {{ id = upstream_input.network.id }} }}
        #- main.tfcomponent.hcl
        required_providers {{ terraform = {{ source = "terraform.io/builtin/terraform" }} }}
        provider "terraform" "main" {{}}
        variable "id" {{ type = string }}
        component "reader" {{
          source    = "./reader"
          providers = {{ terraform = provider.terraform.main }}
        }}
        output "ids" {{
          type  = string
          value = "${{var.id}} ${{component.reader.ids}}"
        }}
        #- reader/main.tf
        data "terraform_remote_state" "cairn" {{
          backend = "cairn"
          config  = {{ url = "{upstream}", deployment = "prod" }}
        }}
        data "terraform_remote_state" "terraform" {{
          backend   = "s3"
          workspace = "test"
          config    = {{ bucket = "state", key = "old.tfstate", encrypt = true, endpoints = {{ s3 = "{endpoint}" }} }}
        }}
        output "ids" {{ value = "${{data.terraform_remote_state.cairn.outputs.id}} ${{data.terraform_remote_state.terraform.outputs.id}}" }}"#
    );
    let app = configure_store(&server.get_url("app", "30s"), Sandbox::new(&app));
    app.run_apply();
    assert_eq!(app.expect_success("output --raw ids"), "net-1 net-1 tf-1");
}

#[test]
fn state_is_migrated_to_an_encrypted_store_whose_key_is_then_changed() {
    let sandbox = Sandbox::new(&format!("resource \"terraform_data\" \"a\" {{ input = \"{CANARY}\" }}"));
    sandbox.run_apply();
    sandbox.write_files("#- cairn.hcl\nstate {\n  url = \"sqlite:vault\"\n  encrypt = true\n}");
    sandbox.expect_success("validate");
    assert_contains_unwrapped(&sandbox.expect_failure("plan"), &["no key is set", KEY_VARIABLE]);

    let sandbox = sandbox.with_env(KEY_VARIABLE, KEY);
    assert_contains_unwrapped(
        &sandbox.expect_failure("apply --auto-approve"),
        &["sqlite:vault has no state", "cairn state migrate"],
    );
    assert_contains_unwrapped(
        &sandbox.expect_success("state migrate"),
        &["Copied and verified deployment default: 1 object."],
    );
    assert!(
        read_all_files(&sandbox.resolve_path("vault"))
            .values()
            .all(|bytes| !String::from_utf8_lossy(bytes).contains(CANARY))
    );

    let sandbox = sandbox.with_env(KEY_VARIABLE, &format!("{NEW_KEY} {KEY}"));
    assert_contains_unwrapped(
        &sandbox.expect_success("state rekey"),
        &["Encrypted deployment default anew."],
    );
    let sandbox = sandbox.with_env(KEY_VARIABLE, NEW_KEY);
    sandbox.expect_success("plan --detailed-exitcode --out plan");
    let sandbox = sandbox.with_env(KEY_VARIABLE, KEY);
    for command in ["state list", "show plan"] {
        assert_contains_unwrapped(&sandbox.expect_failure(command), &["the key given is wrong"]);
    }
}

/// Starts an apply whose only create has taken effect, and blocks until the provider receives a stop request.
fn start_slow_apply(url: &str) -> (Sandbox, BackgroundRun) {
    let text = r#"
        resource "test_resource" "slow" {
          name     = "slow"
          late     = true
          block_on = "create"
        }"#;
    let sandbox = configure_store(url, create_module(text));
    let run = BackgroundRun::apply_until_step(&sandbox, "created");
    (sandbox, run)
}

#[test]
#[ignore = "needs moto"]
fn a_signal_while_the_store_stalls_writes_a_recovery_file() {
    let server = S3::start();
    let (sandbox, run) = start_slow_apply(&server.get_url("stall", "2s"));
    let server_pid = Pid::from_raw(server.get_pid().cast_signed()).unwrap();
    rustix::process::kill_process(server_pid, Signal::STOP).unwrap();
    run.send_signal(Signal::TERM);
    let error = run.wait().assert_exit_code(1).stderr;
    assert_contains_unwrapped(&error, &["did not respond to a write in 4 seconds"]);

    rustix::process::kill_process(server_pid, Signal::CONT).unwrap();
    let command = error.split('`').find_map(|part| part.strip_prefix("cairn state recover")).unwrap();
    sandbox.expect_success(&format!("state recover {command} --lock-timeout 2m"));
    assert_all_recorded(&sandbox, 1);
}

fn assert_plan_detects_running_and_killed_apply(url: &str) {
    let (sandbox, run) = start_slow_apply(url);
    let holder = format!("(process {})", run.id());
    assert_contains_unwrapped(
        &sandbox.run_cairn("plan").assert_success().stderr,
        &["Another run is changing the state", &holder],
    );
    run.kill();
    wait_until(|| sandbox.run_cairn("plan").assert_success().stderr.contains("Object in doubt"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql_a_plan_distinguishes_a_running_apply_from_a_killed_one() {
    assert_plan_detects_running_and_killed_apply(&Postgres::start().get_url("holder"));
}

#[test]
#[ignore = "needs moto"]
fn on_s3_a_plan_distinguishes_a_running_apply_from_a_killed_one() {
    assert_plan_detects_running_and_killed_apply(&S3::start().get_url("holder", "10s"));
}
