//! Rollouts through the binary, on a real Temporal server.

#![allow(clippy::unwrap_used, reason = "a helper's failure is its test's failure")]

mod temporal;

use temporal::{Fleet, wait_until};

const CANARY: &str = "canary-7c1f";

/// `second` depends on the unknown id of `first`, so each deployment takes two rounds.
const STACK: &str = r#"
#- main.tfcomponent.hcl
required_providers {
  test = { source = "hashicorp/test", version = ">= 0" }
}
provider "test" "main" {
  config { dir = "world" }
}
variable "name" { type = string }
variable "fault" {
  type    = map(string)
  default = {}
}
component "app" {
  source    = "./app"
  inputs    = { name = var.name, fault = var.fault }
  providers = { test = provider.test.main }
}
#- app/main.tf
terraform {
  required_providers {
    test = { source = "hashicorp/test" }
  }
}
variable "name" { type = string }
variable "fault" { type = map(string) }
resource "test_resource" "first" {
  name     = var.name
  value    = "canary-7c1f"
  fail_on  = lookup(var.fault, "fail_on", null)
  block_on = lookup(var.fault, "block_on", null)
}
resource "test_resource" "second" {
  for_each = toset([test_resource.first.id])
  name     = "${var.name} canary-7c1f"
}
#- main.tfdeploy.hcl
deployment_auto_approve "never" {
  check {
    condition = false
    reason    = "canary-7c1f says no"
  }
}
deployment_auto_approve "always" {
  check {
    condition = true
    reason    = ""
  }
}
"#;

/// Each element of `deployments` is a name, a group and the fault arguments.
fn start_fleet(groups: &str, deployments: &[(&str, &str, &str)]) -> Fleet {
    let block = |(name, group, fault): &(&str, &str, &str)| {
        format!(
            "deployment {name:?} {{\n  inputs = {{ name = {name:?}, fault = {{{fault}}} }}\n  deployment_group = deployment_group.{group}\n}}\n"
        )
    };
    Fleet::start(&format!("{STACK}{groups}\n{}", deployments.iter().map(block).collect::<String>()))
}

fn format_group(name: &str, rule: &str, extra_arguments: &str) -> String {
    format!(
        "deployment_group {name:?} {{\n  auto_approve_checks = [deployment_auto_approve.{rule}]\n  {extra_arguments}\n}}\n"
    )
}

#[test]
#[ignore = "needs temporal and PostgreSQL"]
fn waves_wait_for_approval_and_only_apply_workers_change_anything() {
    let groups = format_group("z_first", "never", "") + &format_group("a_second", "always", "");
    let fleet =
        start_fleet(&groups, &[("one", "z_first", ""), ("two", "z_first", ""), ("three", "a_second", "")]);
    let (sandbox, planner) = (&fleet.sandbox, fleet.start_worker("plan"));
    sandbox.expect_success("fleet apply --all --detach");
    assert!(sandbox.expect_failure("fleet apply --all").contains("under way"));
    let status = fleet.wait_for_stages(&["needs_approval", "needs_approval", "waiting"]);
    let review = sandbox.expect_success("fleet status -d one");
    assert!(review.contains("test_resource.first") && review.contains("says no"), "{review}");

    let approval = format!("fleet approve {}", status[0]["plan"].as_str().unwrap());
    sandbox.expect_success(&approval);
    sandbox.expect_success("fleet approve --all --reject");
    fleet.wait_for_stages(&["applying", "rejected", "waiting"]);
    assert!(sandbox.get_provider_data().read_objects().is_empty());

    // The next worker must replay the history to the same point.
    drop(planner);
    let _worker = fleet.start_worker("plan apply");
    assert_eq!(fleet.wait_for_stages(&["needs_approval", "rejected", "waiting"])[0]["round"], 2);
    assert!(sandbox.expect_failure(&approval).contains("No such plan"));
    sandbox.expect_success("fleet approve --all");
    fleet.wait_for_stages(&["converged", "rejected", "converged"]);
    assert_eq!(sandbox.get_provider_data().read_objects().len(), 4);

    let history = fleet.run_temporal("workflow show --workflow-id test --detailed").assert_success().stdout;
    assert!(history.contains("three") && !history.contains(CANARY) && !history.contains("test_resource"));
}

#[test]
#[ignore = "needs temporal and PostgreSQL"]
fn failures_beyond_the_tolerance_halt_the_rollout_and_a_cancelled_one_stops() {
    let groups = format_group("first", "always", "failure_tolerance = 1\n  eager_plan = \"off\"")
        + &format_group("second", "never", "");
    let fails = "fail_on = \"create\"";
    let fleet = start_fleet(
        &groups,
        &[("a", "first", fails), ("b", "first", fails), ("c", "first", ""), ("d", "second", "")],
    );
    let _worker = fleet.start_worker("plan apply");
    fleet.sandbox.expect_failure("fleet apply --all");
    fleet.wait_for_stages(&["failed", "failed", "stopped", "stopped"]);
    assert!(fleet.sandbox.get_provider_data().read_objects().is_empty());
    assert!(fleet.sandbox.expect_success("fleet status -d a").contains("test_resource.first"));
    assert!(
        !fleet
            .run_temporal("workflow show --workflow-id test --detailed")
            .assert_success()
            .stdout
            .contains(CANARY)
    );

    fleet.sandbox.expect_success("fleet apply --group second --group first --detach");
    fleet.wait_for_stages(&["needs_approval", "waiting", "waiting", "waiting"]);
    fleet.run_temporal("workflow cancel --workflow-id test").assert_success();
    fleet.wait_for_stages(&["stopped"; 4]);
}

#[test]
#[ignore = "needs temporal and PostgreSQL"]
fn a_worker_killed_during_a_create_leaves_it_in_doubt_and_the_plan_is_not_retried() {
    let fleet = start_fleet(&format_group("all", "always", ""), &[("slow", "all", "block_on = \"create\"")]);
    let creates =
        || fleet.sandbox.get_provider_data().read_calls().iter().filter(|call| call.step == "create").count();
    let (_planner, first_applier) = (fleet.start_worker("plan"), fleet.start_worker("apply"));
    fleet.sandbox.expect_success("fleet apply --worker-timeout 5s --detach");
    wait_until(|| creates() == 1);
    drop(first_applier);

    let _applier = fleet.start_worker("apply");
    fleet.wait_for_stages(&["in_doubt"]);
    assert!(fleet.sandbox.run_cairn("fleet apply").assert_exit_code(1).stdout.contains("1 in doubt"));
    assert!(
        fleet.sandbox.expect_success("fleet status -d slow").contains("component.app.test_resource.first")
    );
    assert_eq!(creates(), 1);
}
