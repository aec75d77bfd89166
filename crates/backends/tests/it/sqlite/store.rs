//! Writing, reading and locking.

use std::collections::BTreeSet;
use std::time::Duration;

use lang::Value;
use state::*;
use testsupport::state_fixture::*;

use super::Stack;

#[tokio::test]
async fn writes_are_readable_before_and_after_close() {
    let stack = Stack::new();
    let writer = stack.lock_store("apply").await;
    writer.commit_writes(build_full_writes()).await.unwrap();
    let state = stack.read_state().await;
    assert_eq!(
        state,
        State {
            lineage: state.lineage.clone(),
            serial: 1,
            ..apply_writes(State::default(), &build_full_writes())
        }
    );
    assert_eq!(*writer.read_state().await.unwrap(), state);
    writer.close().await.unwrap();
    assert_eq!(stack.read_state().await, state);
}

#[tokio::test]
async fn reading_creates_nothing() {
    let stack = Stack::new();
    assert_eq!(stack.read_state().await, State::default());
    assert!(stack.open_store().read_history().await.unwrap().is_empty());
    assert!(backends::open_local_stores(stack.dir()).list_deployments(|_| true).await.unwrap().is_empty());
    assert_eq!(stack.dir().read_dir().unwrap().count(), 0);

    stack.commit_writes(build_full_writes()).await;
    let modified = || stack.get_state_path("").metadata().unwrap().modified().unwrap();
    let before = modified();
    stack.read_state().await;
    assert_eq!(modified(), before);
}

#[tokio::test]
async fn files_are_private_and_ignored_by_git() {
    let stack = Stack::new();
    let writer = stack.lock_store("apply").await;
    writer.commit_writes(build_full_writes()).await.unwrap();
    assert_eq!(read_file_mode(&stack.get_state_path("")), 0o700);
    assert!(
        stack
            .get_state_path("")
            .read_dir()
            .unwrap()
            .all(|file| read_file_mode(&file.unwrap().path()) == 0o600)
    );
    writer.close().await.unwrap();
    let names: BTreeSet<_> =
        stack.get_state_path("").read_dir().unwrap().map(|file| file.unwrap().file_name()).collect();
    assert_eq!(Vec::from_iter(names), [".gitignore", "default.db", "default.lock"]);
}

#[tokio::test]
async fn writes_that_change_nothing_keep_the_serial() {
    let stack = Stack::with_writes(build_full_writes()).await;
    let before = stack.read_state().await;
    stack
        .commit_writes(
            [build_full_writes(), vec![set_object("a.absent", None), set_intent("a.absent", None)]].concat(),
        )
        .await;
    assert_eq!(stack.read_state().await, before);
}

#[tokio::test]
async fn objects_share_one_stored_schema() {
    let copy = |id| {
        let mut object = build_object(id);
        object.attributes.schema = Some((**SCHEMA).clone().into());
        set_object(&format!("a.{id}"), Some(object))
    };
    let stack = Stack::with_writes(vec![copy("x"), copy("y")]).await;
    stack.commit_writes(vec![copy("z")]).await;
    assert_eq!(stack.open_store().backend().read_contents().unwrap().records.len(), 4);
}

#[tokio::test]
async fn enqueued_writes_share_the_next_commit_in_order() {
    // A new store commits its first write at once, so this one exists already.
    let stack = Stack::with_writes(vec![put_object("a.b", "0")]).await;
    let writer = stack.lock_store("apply").await;
    writer.enqueue_writes(vec![put_object("a.b", "1"), put_object("a.c", "1")]);
    writer.commit_writes(vec![set_object("a.b", None)]).await.unwrap();
    writer.enqueue_writes(vec![put_object("a.d", "1")]);
    drop(writer);
    let state = stack.lock_store("next").await.read_state().await.unwrap();
    assert_eq!((list_objects(&state), state.serial), (vec!["a.c".into(), "a.d".into()], 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn readers_see_atomic_commits_during_concurrent_writes() {
    let stack = Stack::new();
    let store = stack.open_store();
    let writing = tokio::spawn(async move {
        for run in 0..40 {
            let writer = store.acquire_writer(LockOptions::default()).await.unwrap();
            writer
                .commit_writes(vec![
                    put_object(&format!("a.b[{run}]"), "1"),
                    put_object(&format!("a.c[{run}]"), "1"),
                ])
                .await
                .unwrap();
            writer.close().await.unwrap();
        }
    });
    while !writing.is_finished() {
        let state = stack.read_state().await;
        assert_eq!(list_objects(&state).len() as u64, 2 * state.serial);
    }
    writing.await.unwrap();
}

#[tokio::test]
async fn second_writer_gets_lock_holder_or_waits() {
    let stack = Stack::new();
    let first = stack.lock_store("the first apply").await;
    let message = stack.open_store().acquire_writer(LockOptions::default()).await.err().unwrap().to_string();
    assert!(
        message.contains("the first apply") && message.contains(&std::process::id().to_string()),
        "{message}"
    );

    let store = stack.open_store();
    let waiting_options = LockOptions { timeout: Duration::from_secs(600), ..Default::default() };
    let (second, _) = tokio::join!(store.acquire_writer(waiting_options), async {
        first.commit_writes(vec![put_object("a.b", "1")]).await.unwrap();
        first.close().await
    });
    assert_eq!(list_objects(&second.unwrap().read_state().await.unwrap()), ["a.b"]);
    assert!(first.commit_writes(vec![put_object("a.c", "1")]).await.is_err());
}

#[tokio::test]
async fn non_empty_deployment_is_listed_and_can_be_renamed() {
    let stack = Stack::with_writes(build_full_writes()).await;
    let stores = backends::open_local_stores(stack.dir());
    let before = stack.read_state().await;
    stores.rename_deployment("default", "prod", LockOptions::default()).await.unwrap();
    assert_eq!(stores.list_deployments(|_| true).await.unwrap(), [lang::Str::from("prod")]);
    assert!(stores.get_store("prod").unwrap().read_state().await.unwrap().compute_diff(&before).is_empty());

    assert!(matches!(
        stores.rename_deployment("default", "x", LockOptions::default()).await,
        Err(StoreError::NoState(_))
    ));
    stack.commit_writes(vec![put_object("a.b", "2")]).await;
    assert!(matches!(
        stores.rename_deployment("default", "prod", LockOptions::default()).await,
        Err(StoreError::HasState(_))
    ));
    assert!(matches!(stores.get_store("../x"), Err(StoreError::InvalidName(_))));
}

#[tokio::test]
async fn published_values_are_merged_and_removed() {
    let stack = Stack::new();
    let stores = backends::open_local_stores(stack.dir());
    let values =
        |names: &[&str]| Values::from_iter(names.iter().map(|name| ((*name).into(), Value::string(*name))));
    assert_eq!(stores.read_published_values().await.unwrap(), None);
    let (a, b) = tokio::join!(
        stores.publish_values(values(&["a"]), ["b".into()].into()),
        stores.publish_values(values(&["b"]), ["a".into()].into())
    );
    a.and(b).unwrap();
    assert_eq!(stores.read_published_values().await.unwrap(), Some(values(&["a", "b"])));
    stores.publish_values(values(&["c"]), ["b".into()].into()).await.unwrap();
    assert_eq!(stores.read_published_values().await.unwrap(), Some(values(&["b", "c"])));
}
