//! Recovery of results after a commit fails during a run.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use lang::Marks;
use state::backend::{Backend, Contents, Head, History, Holder, Lock, Record};
use state::*;
use testsupport::state_fixture::*;

use super::Stack;

/// A backend that passes each lock of `inner` through `wrap_lock`.
struct FaultyBackend<F> {
    inner: Arc<dyn Backend>,
    wrap_lock: F,
}

/// A lock whose commits fail with "disk full" after the first.
struct DiskFullLock(Box<dyn Lock>, bool);

impl<F: Fn(Box<dyn Lock>) -> Box<dyn Lock> + Send + Sync> Backend for FaultyBackend<F> {
    fn location(&self) -> String {
        self.inner.location()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        self.inner.read_contents()
    }

    fn get_history(&self) -> Result<&dyn History, StoreError> {
        self.inner.get_history()
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        let (lock, contents) = self.inner.try_lock(holder)?;
        Ok(((self.wrap_lock)(lock), contents))
    }
}

impl Lock for DiskFullLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        if std::mem::replace(&mut self.1, true) {
            return Err(StoreError::Unavailable { location: "the store".into(), reason: "disk full".into() });
        }
        self.0.commit_records(head, records)
    }
}

fn unwrap_recovery(error: StoreError) -> Recovery {
    let StoreError::Unsaved { recovery, .. } = error else { panic!("{error}") };
    recovery
}

fn unwrap_saved_file(recovery: Recovery) -> PathBuf {
    let Recovery::Saved(file) = recovery else { panic!("{recovery:?}") };
    file
}

/// Commits two create intents, then fails to commit a third intent and the results of the first two.
async fn run_until_disk_full(stack: &Stack, recovery_dirs: Vec<PathBuf>) -> Recovery {
    let wrap_lock = |lock: Box<dyn Lock>| -> Box<dyn Lock> { Box::new(DiskFullLock(lock, false)) };
    let backend = FaultyBackend { inner: stack.open_store().backend().clone(), wrap_lock };
    let store = Store::new("default", Arc::new(backend), recovery_dirs);
    let writer = store.acquire_writer(LockOptions::default()).await.unwrap();
    writer
        .commit_writes(["a.b", "a.c"].map(|addr| set_intent(addr, Some(Intent::Create))).into())
        .await
        .unwrap();
    let error = writer.commit_writes(vec![set_intent("a.d", Some(Intent::Create))]).await.unwrap_err();
    assert!(matches!(unwrap_recovery(error), Recovery::NotNeeded) && writer.has_failed());
    for addr in ["a.b", "a.c"] {
        assert!(writer.commit_writes(vec![put_object(addr, "1"), set_intent(addr, None)]).await.is_err());
    }
    unwrap_recovery(writer.close().await.unwrap_err())
}

#[tokio::test]
async fn unsaved_results_are_in_doubt_until_recovered() {
    let stack = Stack::new();
    let file = unwrap_saved_file(
        run_until_disk_full(&stack, vec![stack.dir().join("absent"), stack.dir().into()]).await,
    );
    assert_eq!(read_file_mode(&file), 0o600);
    assert_eq!(list_objects(&stack.read_state().await), ["a.b?", "a.c?"]);

    stack.commit_writes(vec![put_object("a.unrelated", "1")]).await;
    let writer = stack.lock_store("recover").await;
    assert_eq!(writer.load_recovery_file(&file).await.unwrap(), 4);
    assert_eq!(writer.load_recovery_file(&file).await.unwrap(), 0);
    assert_eq!(list_objects(&stack.read_state().await), ["a.b", "a.c", "a.unrelated"]);
}

#[tokio::test]
async fn recovery_overwrites_neither_later_changes_nor_another_state() {
    let stack = Stack::new();
    let file = unwrap_saved_file(run_until_disk_full(&stack, vec![stack.dir().into()]).await);
    stack.commit_writes(vec![put_object("a.b", "imported")]).await;
    let other = Stack::with_writes(build_full_writes()).await;
    for (stack, file, expected) in [
        (&stack, &file, "changed since"),
        (&other, &file, "another state"),
        (&other, &other.get_state_path(".gitignore"), "not a"),
    ] {
        let message =
            stack.lock_store("recover").await.load_recovery_file(file).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn reports_failure_to_write_recovery_file() {
    let stack = Stack::new();
    assert!(matches!(
        run_until_disk_full(&stack, vec![stack.dir().join("absent")]).await,
        Recovery::Failed(_)
    ));
}

#[tokio::test]
async fn ephemeral_value_is_rejected_and_other_writes_are_saved() {
    let stack = Stack::new();
    let writer = stack.lock_store("apply").await;
    let outputs = [("a".into(), build_value("canary").marked(Marks::EPHEMERAL))].into();
    let writes = vec![Write::Root(RootRecord { outputs, ..Default::default() }), put_object("a.b", "kept")];
    let text = fs::read_to_string(unwrap_saved_file(unwrap_recovery(
        writer.commit_writes(writes).await.unwrap_err(),
    )))
    .unwrap();
    assert!(text.contains("kept") && !text.contains("canary"));
}

#[tokio::test]
async fn detects_deletion_of_database_or_lock_file_during_run() {
    for deleted in ["default.db", "default.lock"] {
        let stack = Stack::new();
        let writer = stack.lock_store("apply").await;
        writer.commit_writes(vec![put_object("a.b", "1")]).await.unwrap();
        fs::remove_file(stack.get_state_path(deleted)).unwrap();
        if deleted == "default.lock" {
            stack.commit_writes(vec![put_object("a.b", "2")]).await;
        }
        assert!(
            unwrap_saved_file(unwrap_recovery(
                writer.commit_writes(vec![put_object("a.c", "1")]).await.unwrap_err()
            ))
            .exists()
        );
    }
}

#[tokio::test]
async fn a_recovery_file_is_pending_until_it_is_loaded() {
    let stack = Stack::new();
    let file = unwrap_saved_file(run_until_disk_full(&stack, vec![stack.dir().into()]).await);
    let store = Store::new("default", stack.open_store().backend().clone(), vec![stack.dir().into()]);
    let is_pending = async || match store.check_no_pending_recovery(&stack.read_state().await).await {
        Err(StoreError::PendingRecovery { .. }) => true,
        other => other.map(|()| false).unwrap(),
    };
    assert!(is_pending().await);
    stack.commit_writes(vec![put_object("a.unrelated", "1")]).await;
    assert!(is_pending().await);

    let serial_before_recovery = stack.read_state().await.serial;
    stack.lock_store("recover").await.load_recovery_file(&file).await.unwrap();
    assert!(!is_pending().await);
    // The same records as before the recovery, as after a destroy and another interrupted create.
    stack.lock_store("rollback").await.roll_back_to_serial(serial_before_recovery).await.unwrap();
    assert!(!is_pending().await);
}

/// A lock that stores each commit and then blocks until the sender of its channel is dropped.
struct StallingLock(Box<dyn Lock>, Arc<Mutex<mpsc::Receiver<()>>>);

impl Lock for StallingLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        self.0.commit_records(head, records)?;
        self.1.lock().unwrap().recv().unwrap_err();
        Ok(())
    }
}

#[tokio::test]
async fn interrupted_run_times_out_stalled_commit_and_recovers() {
    let stack = Stack::with_writes(vec![set_intent("a.b", Some(Intent::Create))]).await;
    let (stall, receiver) = mpsc::channel();
    let receiver = Arc::new(Mutex::new(receiver));
    let wrap_lock =
        move |lock: Box<dyn Lock>| -> Box<dyn Lock> { Box::new(StallingLock(lock, receiver.clone())) };
    let backend = FaultyBackend { inner: stack.open_store().backend().clone(), wrap_lock };
    let store = Store::new("default", Arc::new(backend), vec![stack.dir().into()]);
    let writer = store.acquire_writer(LockOptions::default()).await.unwrap();
    writer.set_interrupt_check(|| true);
    writer.commit_writes(vec![put_object("a.b", "first"), set_intent("a.b", None)]).await.unwrap_err();
    writer.commit_writes(vec![put_object("a.b", "second")]).await.unwrap_err();
    let file = unwrap_saved_file(unwrap_recovery(writer.close().await.unwrap_err()));

    drop(stall);
    let options = LockOptions { timeout: Duration::from_secs(120), ..LockOptions::default() };
    let writer = stack.open_store().acquire_writer(options).await.unwrap();
    assert_eq!(writer.load_recovery_file(&file).await.unwrap(), 1);
    assert_eq!(list_objects(&stack.read_state().await), ["a.b"]);
}
