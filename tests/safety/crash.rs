//! SIGKILL, SIGTERM and SIGHUP at seeded random points of create, update, replace and destroy.

use rustix::process::Signal;
use testsupport::Sandbox;
use testsupport::kill_cycle::run_kill_cycle;

/// Each object is named after its address, so that one missing from state can be imported.
const STACK: &str = r#"
    #- stack.tfcomponent.hcl
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }
    provider "test" "main" {
      config {
        dir      = "world"
        delay_ms = DELAY_MS
        abandon  = true
        delay_on = "create,update,delete"
      }
    }
    component "base" {
      source    = "./part"
      inputs    = { name = "base", upstream = "none", generation = local.generation }
      providers = { test = provider.test.main }
    }
    component "top" {
      source    = "./part"
      inputs    = { name = "top", upstream = component.base.id, generation = local.generation }
      providers = { test = provider.test.main }
    }
    #- part/main.tf
    terraform {
      required_providers {
        test = { source = "hashicorp/test" }
      }
    }
    variable "name" { type = string }
    variable "upstream" { type = string }
    variable "generation" { type = object({ value = number, plain = number, overlapping = number }) }
    resource "test_resource" "overlapping" {
      name    = "component.${var.name}.test_resource.overlapping"
      value   = var.generation.value
      trigger = var.generation.overlapping
      late    = var.name == "top"
      lifecycle { create_before_destroy = true }
    }
    resource "test_resource" "plain" {
      count   = 2
      name    = "component.${var.name}.test_resource.plain[${count.index}]"
      value   = "${var.generation.value} ${test_resource.overlapping.id} ${var.upstream}"
      trigger = var.generation.plain
      late    = count.index == 0
    }
    output "id" { value = test_resource.overlapping.id }
    #- generation.tfcomponent.hcl
    locals { generation = { value = 0, plain = 0, overlapping = 0 } }
"#;

/// Returns the duration of each change in milliseconds. It is longer if Cairn handles `signal`, so that
/// the provider receives the stop request during a change.
fn get_delay_ms(signal: Signal) -> u64 {
    if signal == Signal::KILL { 2 } else { 30 }
}

#[test]
fn kills_lose_no_object() {
    std::thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || assert_recovers_from_kills(&[], seed, 50));
        }
    });
}

#[test]
fn sigterms_lose_no_object() {
    assert_recovers_for_four_seeds(Signal::TERM, 10);
}

#[test]
fn sighups_lose_no_object() {
    assert_recovers_for_four_seeds(Signal::HUP, 20);
}

fn assert_recovers_for_four_seeds(signal: Signal, first_seed: u64) {
    std::thread::scope(|scope| {
        for seed in first_seed..first_seed + 4 {
            scope.spawn(move || assert_recovers_from_signals(&[], signal, seed, 25));
        }
    });
}

/// Calls [`assert_recovers_from_signals`] with SIGKILL.
pub fn assert_recovers_from_kills(environment: &[(&str, &str)], seed: u64, kills: usize) {
    assert_recovers_from_signals(environment, Signal::KILL, seed, kills);
}

/// Runs the kill cycle on a stack. `environment` may select an empty store of any kind.
fn assert_recovers_from_signals(environment: &[(&str, &str)], signal: Signal, seed: u64, kills: usize) {
    let stack = STACK.replace("DELAY_MS", &get_delay_ms(signal).to_string());
    let with = |sandbox: Sandbox, (name, value): &(&str, &str)| sandbox.with_env(name, value);
    let sandbox = environment.iter().fold(Sandbox::with_test_provider(&stack), with);
    run_kill_cycle(&sandbox, "generation.tfcomponent.hcl", signal, seed, kills, &|| {});
}
