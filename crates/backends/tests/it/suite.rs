//! The conformance suite for backends. Each check runs on an empty store.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use backends::Storage;
use lang::Value;
use state::*;
use testsupport::state_fixture::{
    apply_writes, build_full_writes, list_objects, put_object, set_intent, set_object,
};

use crate::test_stack::{TestStack, build_lock_options};

/// Set in the child process that acts as a writer.
const WRITER_DIR: &str = "CAIRN_TEST_WRITER_DIR";

/// Runs all checks. `stack` must return an empty store for each name.
pub async fn run_all_checks(stack: impl Fn(&str) -> TestStack) {
    run_single_process_checks(&stack).await;
    check_crash_durability(stack("crash")).await;
}

async fn run_single_process_checks(stack: impl Fn(&str) -> TestStack) {
    check_unwritten_store_is_empty(stack("empty")).await;
    check_round_trip(stack("written")).await;
    check_history_and_rollback(stack("history")).await;
    check_lock_contention(stack("held")).await;
    check_concurrent_writers(stack("race")).await;
    check_store_isolation(stack("names")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn memory_backend_passes_suite() {
    run_single_process_checks(|_| TestStack::in_memory()).await;
}

#[tokio::test]
async fn in_memory_storage_creates_no_file() {
    let stack = TestStack::in_memory();
    stack.commit_writes(build_full_writes()).await;
    stack.open_storage().record_identity("default", &stack.read_state().await).unwrap();

    // An ephemeral value fails the store, which would otherwise write a recovery file.
    let outputs = [("a".into(), Value::string("x").marked(lang::Marks::EPHEMERAL))].into();
    let writes = vec![Write::Root(RootRecord { outputs, ..RootRecord::default() }), put_object("a.b", "2")];
    let error = stack.lock_store("apply").await.commit_writes(writes).await.unwrap_err();
    assert!(matches!(error, StoreError::Unsaved { recovery: Recovery::Failed(_), .. }), "{error}");
    let file_names = stack.dir().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(file_names), ["cairn.hcl"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn sqlite() {
    if let Ok(dir) = std::env::var(WRITER_DIR) {
        return write_until_killed(&dir).await;
    }
    run_all_checks(|_| TestStack::without_key()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn encrypted_sqlite_backend_passes_suite() {
    run_all_checks(|_| TestStack::new("encrypt = true")).await;
}

async fn check_unwritten_store_is_empty(stack: TestStack) {
    for _ in 0..2 {
        assert_eq!(stack.read_state().await, State::default());
        assert_eq!(stack.open_store().read_state_at(0).await.unwrap(), State::default());
        assert!(matches!(
            stack.open_store().read_state_at(1).await,
            Err(StoreError::NoSuchSerial { latest: 0, .. })
        ));
        assert!(stack.open_store().read_history().await.unwrap().is_empty());
        assert!(
            stack.open_storage().open_stores().unwrap().list_deployments(|_| true).await.unwrap().is_empty()
        );
        stack.commit_writes(Vec::new()).await;
    }
}

async fn check_round_trip(stack: TestStack) {
    let long = (0..3000).map(|number| number.to_string()).collect::<String>();
    let unusual_keys = [
        put_object(&format!("a.long[\"{long}\"]"), &long.repeat(100)),
        put_object(r#"a.odd["'@\u0000\n é"]"#, "\0'"),
    ];
    let repeated_keys = [
        put_object("a.twice", "1"),
        put_object("a.twice", "2"),
        put_object("a.gone", "1"),
        set_object("a.gone", None),
    ];
    let writes = [build_full_writes(), unusual_keys.into(), repeated_keys.into()].concat();
    let writer = stack.lock_store("apply").await;
    writer.commit_writes(writes.clone()).await.unwrap();
    let state = stack.read_state().await;
    assert_eq!(
        state,
        State { lineage: state.lineage.clone(), serial: 1, ..apply_writes(State::default(), &writes) }
    );
    writer.close().await.unwrap();
    assert_eq!(*stack.lock_store("next").await.read_state().await.unwrap(), state);
}

async fn check_history_and_rollback(stack: TestStack) {
    let mut states = vec![State::default()];
    for (description, steps) in [("apply", 0..35), ("destroy", 35..38)] {
        let writer = stack.lock_store(description).await;
        for step in steps {
            writer
                .commit_writes(vec![
                    put_object(&format!("a.b[{}]", step % 3), &step.to_string()),
                    set_object(&format!("a.b[{}]", (step + 2) % 3), None),
                ])
                .await
                .unwrap();
            states.push(State::clone(&writer.read_state().await.unwrap()));
        }
    }
    let history = stack.open_store().read_history().await.unwrap();
    let runs = Vec::from_iter(
        history.iter().map(|run| (&*run.description, run.first_serial, run.serial, run.changes)),
    );
    assert_eq!(runs, [("apply", 1, 35, 69), ("destroy", 36, 38, 6)]);
    let writer = stack.lock_store("rollback").await;
    for serial in [2, 35, 0, 37] {
        assert_eq!(stack.open_store().read_state_at(serial).await.unwrap(), states[serial as usize]);
        writer.roll_back_to_serial(serial).await.unwrap();
        assert_eq!(stack.read_state().await.components, states[serial as usize].components);
    }
    assert!(matches!(
        writer.roll_back_to_serial(u64::MAX).await,
        Err(StoreError::NoSuchSerial { latest: 42, .. })
    ));
}

async fn check_lock_contention(stack: TestStack) {
    let first = stack.lock_store("the first apply").await;
    let message = stack.open_store().acquire_writer(LockOptions::default()).await.err().unwrap().to_string();
    assert!(
        message.contains("the first apply") && message.contains(&std::process::id().to_string()),
        "{message}"
    );
    first.close().await.unwrap();
    assert!(stack.open_store().acquire_writer(LockOptions::default()).await.is_ok());
}

async fn check_concurrent_writers(stack: TestStack) {
    let tasks = (0..8).map(|writer_index| {
        let store = stack.open_store();
        tokio::spawn(async move {
            let writer = store.acquire_writer(build_lock_options("race")).await.unwrap();
            let object_count = list_objects(&writer.read_state().await.unwrap()).len();
            for index in object_count..object_count + 3 {
                writer
                    .commit_writes(vec![put_object(&format!("a.b[{index}]"), &writer_index.to_string())])
                    .await
                    .unwrap();
            }
            writer.close().await.unwrap();
        })
    });
    futures::future::try_join_all(tasks).await.unwrap();
    assert_eq!(list_objects(&stack.read_state().await).len(), 24);
    let runs = stack.open_store().read_history().await.unwrap();
    assert!(
        runs.iter()
            .map(|run| (run.first_serial, run.serial))
            .eq((0..8).map(|run| (3 * run + 1, 3 * run + 3)))
    );
}

async fn check_store_isolation(stack: TestStack) {
    let stores = stack.open_storage().open_stores().unwrap();
    stack.commit_writes(build_full_writes()).await;
    let before = stack.read_state().await;
    stores.rename_deployment("default", "prod-é", build_lock_options("rename")).await.unwrap();
    assert!(stores.get_store("prod-é").unwrap().read_state().await.unwrap().compute_diff(&before).is_empty());
    let publish = |name: &str| {
        stores.publish_values([(name.into(), Value::string(name))].into(), ["a".into(), "b".into()].into())
    };
    tokio::try_join!(publish("a"), publish("b")).unwrap();
    assert!(stores.read_published_values().await.unwrap().unwrap().keys().map(|name| &**name).eq(["a", "b"]));
    assert_eq!(stores.list_deployments(|_| true).await.unwrap(), [lang::Str::from("prod-é")]);
}

async fn write_until_killed(dir: &str) {
    let store = Storage::open(dir, std::env::vars().collect())
        .unwrap()
        .open_stores()
        .unwrap()
        .get_store("default")
        .unwrap();
    let writer = store.acquire_writer(build_lock_options("apply")).await.unwrap();
    for index in list_objects(&writer.read_state().await.unwrap()).len()..usize::MAX {
        let addr = format!("a.b[{index}]");
        writer.commit_writes(vec![set_intent(&addr, Some(Intent::Create))]).await.unwrap();
        writer.commit_writes(vec![put_object(&addr, "1"), set_intent(&addr, None)]).await.unwrap();
        eprintln!("{addr}");
    }
}

async fn check_crash_durability(stack: TestStack) {
    for ack_count in [1, 7, 30] {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", "--nocapture", "suite::sqlite"])
            .env_clear()
            .envs(&stack.environment)
            .env(WRITER_DIR, stack.dir())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let acknowledged: Vec<String> = lines.by_ref().take(ack_count).collect();
        child.kill().unwrap();
        child.wait().unwrap();

        let stored = list_objects(&stack.lock_store("next").await.read_state().await.unwrap());
        assert_eq!(acknowledged.len(), ack_count);
        assert!(acknowledged.iter().all(|addr| stored.contains(addr)), "{acknowledged:?}");
    }
}
