//! Sends a signal at seeded random points of create, update, replace and destroy, and checks that no object is lost.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::time::Duration;

use rustix::process::Signal;

use crate::Sandbox;
use crate::harness::{
    BackgroundRun, assert_providers_exit, read_provider_objects, read_state_objects, wait_until,
};

const OBJECT_COUNT: usize = 6;

/// One apply of the cycle.
struct Stage {
    command: &'static str,
    value: u32,
    plain: u32,
    overlapping: u32,
    /// The number of create, update and delete calls.
    changes: usize,
}

/// Create, update, replace, replace with `create_before_destroy` (which updates the dependents), destroy.
const CYCLE: [Stage; 5] = [
    Stage { command: "apply", value: 0, plain: 0, overlapping: 0, changes: 6 },
    Stage { command: "apply", value: 1, plain: 0, overlapping: 0, changes: 6 },
    Stage { command: "apply", value: 1, plain: 1, overlapping: 0, changes: 8 },
    Stage { command: "apply", value: 1, plain: 1, overlapping: 1, changes: 8 },
    Stage { command: "destroy", value: 1, plain: 1, overlapping: 1, changes: 6 },
];
/// On a shared store, a killed writer's lease may have to expire first.
const LOCK_TIMEOUT_FLAG: &str = "--lock-timeout 2m";

/// Repeats the cycle until `signal` has ended `kills` runs, or `KILL_COUNT` if that is set. The configuration has two
/// groups of three objects, and reads `local.generation` from `generation_file`. `release_lock` is called after each run
/// that was ended.
pub fn run_kill_cycle(
    sandbox: &Sandbox,
    generation_file: &str,
    signal: Signal,
    seed: u64,
    kills: usize,
    release_lock: &dyn Fn(),
) {
    let kills = std::env::var("KILL_COUNT").map_or(kills, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut killed, mut in_doubt_count) = (0, 0);
    for stage @ Stage { command, value, plain, overlapping, .. } in CYCLE.iter().cycle() {
        let generation = format!("{{ value = {value}, plain = {plain}, overlapping = {overlapping} }}");
        sandbox.write_files(&format!("#- {generation_file}\nlocals {{ generation = {generation} }}"));
        let arguments = format!("{command} --auto-approve {LOCK_TIMEOUT_FLAG}");
        if signal_at_random_point(sandbox, &arguments, stage, signal, &mut random) {
            killed += 1;
            assert_providers_exit(sandbox);
            release_lock();
            in_doubt_count += verify_and_resolve_in_doubt_objects(sandbox);
            sandbox.expect_success(&arguments);
        }
        assert_converged(sandbox, stage);
        if killed == kills {
            break;
        }
    }
    assert_eq!(sandbox.expect_success("state list --in-doubt"), "");
    assert!(in_doubt_count > 0, "no signal arrived during a change");
}

/// Sends `signal` shortly after a random change starts or takes effect. Returns false if the run succeeded.
fn signal_at_random_point(
    sandbox: &Sandbox,
    arguments: &str,
    stage: &Stage,
    signal: Signal,
    random: &mut fastrand::Rng,
) -> bool {
    let (point, delay) = (random.usize(0..=2 * stage.changes), Duration::from_micros(random.u64(0..4000)));
    let log = sandbox.resolve_path("world/calls.log");
    for log in [&log, &sandbox.get_plugin_dir().join("test.log")].into_iter().filter(|log| log.exists()) {
        fs::remove_file(log).unwrap();
    }
    let mut run = BackgroundRun::start(sandbox, arguments);
    wait_until(|| log.exists() || run.has_exited());
    let (mut log, mut new_lines, mut event_count) = (fs::File::open(&log).unwrap(), String::new(), 0);
    wait_until(|| {
        new_lines.clear();
        log.read_to_string(&mut new_lines).unwrap();
        let count = |step| new_lines.matches(&format!("\"step\":\"{step}")).count();
        event_count += count("create") + count("update") + count("delete");
        event_count >= point || run.has_exited()
    });
    std::thread::sleep(delay);
    if !run.has_exited() {
        run.send_signal(signal);
    }
    let outcome = run.wait();
    if signal == Signal::KILL {
        assert!(matches!(outcome.code, None | Some(0)), "{}", outcome.stderr);
    } else {
        assert!(matches!(outcome.code, Some(0 | 1)), "{outcome:?}");
    }
    outcome.code != Some(0)
}

/// Asserts that state matches the provider except for objects in doubt, then imports or dismisses each
/// create in doubt. Returns the number of objects that were in doubt.
fn verify_and_resolve_in_doubt_objects(sandbox: &Sandbox) -> usize {
    let (real, stored) = (read_provider_objects(sandbox), read_state_objects(sandbox));
    let in_doubt = sandbox.run_cairn("state list --in-doubt --json").assert_success().parse_json();
    let in_doubt = in_doubt.as_array().unwrap();
    let intents = |name: &str| -> Vec<&str> {
        let matching = in_doubt.iter().filter(|entry| entry["address"].as_str().unwrap().starts_with(name));
        matching.map(|entry| entry["in_doubt"].as_str().unwrap()).collect()
    };
    for id in real.keys().chain(stored.keys()) {
        let (object, intent) = match (real.get(id), stored.get(id)) {
            (Some(real), None) => (real, "create"),
            (None, Some(stored)) => (stored, "delete"),
            (Some(real), Some(stored)) if real != stored => (real, "update"),
            _ => continue,
        };
        assert!(intents(&object.name).contains(&intent), "the {intent} of {id} is lost: {in_doubt:?}");
    }
    for doubt in in_doubt.iter().filter(|doubt| doubt["in_doubt"] == "create") {
        let address = doubt["address"].as_str().unwrap();
        match real.iter().find(|(id, object)| object.name == address && !stored.contains_key(*id)) {
            Some((id, _)) => {
                sandbox.expect_success(&format!("import '{address}' '{id}' {LOCK_TIMEOUT_FLAG}"))
            }
            None => sandbox.expect_success(&format!("state dismiss '{address}' {LOCK_TIMEOUT_FLAG}")),
        };
    }
    in_doubt.len()
}

/// Asserts that exactly the objects of `stage` exist, once each and up to date, and that state has them all.
fn assert_converged(sandbox: &Sandbox, stage: &Stage) {
    let real = read_provider_objects(sandbox);
    assert_eq!(read_state_objects(sandbox), real);
    let names: BTreeSet<_> = real.values().map(|object| &object.name).collect();
    let expected_count = if stage.command == "destroy" { 0 } else { OBJECT_COUNT };
    assert_eq!((real.len(), names.len()), (expected_count, expected_count), "{real:#?}");
    for object in real.values() {
        let trigger = if object.name.ends_with("overlapping") { stage.overlapping } else { stage.plain };
        assert_eq!(object.trigger, trigger.to_string());
        let mut words = object.value.as_str().unwrap().split(' ');
        assert_eq!(words.next(), Some(&*stage.value.to_string()));
        assert!(
            words.all(|id| id == "none" || real.contains_key(id)),
            "{object:?} refers to a deleted object"
        );
    }
}
