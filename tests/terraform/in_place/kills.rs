//! SIGKILL at seeded random points of create, update, replace and destroy.

use rustix::process::Signal;
use testsupport::Sandbox;
use testsupport::backends::RemoteBackend;
use testsupport::kill_cycle::run_kill_cycle;

use super::LOCAL_BACKEND;
use super::uploads::assert_survives_outage;
use crate::harness::install_test_provider;

const PROVIDER: &str = r#"
provider "test" {
  dir      = "world"
  delay_ms = 2
  abandon  = true
  delay_on = "create,update,delete"
}"#;

/// Each object is named after its address, so that one missing from state can be imported.
const PART: &str = r#"
resource "test_resource" "PART_overlapping" {
  name    = "test_resource.PART_overlapping"
  value   = local.generation.value
  trigger = local.generation.overlapping
  late    = "PART" == "top"
  lifecycle { create_before_destroy = true }
}
resource "test_resource" "PART_plain" {
  count   = 2
  name    = "test_resource.PART_plain[${count.index}]"
  value   = "${local.generation.value} ${test_resource.PART_overlapping.id} UPSTREAM"
  trigger = local.generation.plain
  late    = count.index == 0
}"#;

fn create_sandbox() -> Sandbox {
    let parts = [("base", "none"), ("top", "${test_resource.base_overlapping.id}")];
    let parts = parts.map(|(name, upstream)| PART.replace("PART", name).replace("UPSTREAM", upstream));
    Sandbox::new(&format!("{PROVIDER}{}", parts.concat()))
}

#[test]
fn kills_on_the_local_backend_lose_no_object() {
    let sandbox = create_sandbox();
    sandbox.write_files(LOCAL_BACKEND);
    run_kill_cycle(&install_test_provider(sandbox), "generation.tf", Signal::KILL, 1, 10, &|| {});
}

/// Releases the lock that a killed run has left. The run may have held only some of a backend's locks.
pub fn release_lock(sandbox: &Sandbox) {
    let read_lock_id = || {
        let error = sandbox.run_cairn("state rm test_resource.absent").stderr;
        Some(error.split_once(" ID: ")?.1.split_whitespace().next()?.to_owned())
    };
    while let Some(id) = read_lock_id() {
        sandbox.expect_success(&format!("force-unlock --force {id}"));
    }
}

fn assert_recovers_on_backend(backend: &RemoteBackend) {
    let sandbox = backend.configure_sandbox(install_test_provider(create_sandbox()), "kills");
    run_kill_cycle(&sandbox, "generation.tf", Signal::KILL, 2, 3, &|| release_lock(&sandbox));
    assert_survives_outage(backend);
}

#[test]
#[ignore = "needs moto"]
fn kills_and_an_outage_on_s3_lose_no_object() {
    assert_recovers_on_backend(&RemoteBackend::start_s3());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn kills_and_an_outage_on_pg_lose_no_object() {
    assert_recovers_on_backend(&RemoteBackend::start_pg());
}
