//! Laziness, panics and cancellation.

use std::future::pending;
use std::sync::Arc;

use futures::FutureExt;
use promising::{Error, Promise, run, spawn};
use tokio::sync::oneshot;
use tokio::task::yield_now;

#[tokio::test]
async fn runs_only_first_request() {
    let promise = Promise::new();
    assert_eq!((promise.peek(), promise.id(), size_of_val(&promise)), (None, None, 2 * size_of::<usize>()));
    run(async {
        promise.start_task(|| async { 1 });
        assert_eq!(promise.get_or_run(|| async { 2 }).await, Ok(&1));
    })
    .await;
    assert_eq!(promise.get_or_run(|| async { 3 }).await, Ok(&1));
}

#[tokio::test]
async fn waits_for_detached_tasks() {
    let shared = Arc::new(());
    let captured = Arc::clone(&shared);
    run(async {
        spawn(async {
            yield_now().await;
            spawn(async move {
                yield_now().await;
                drop(captured);
            });
        });
    })
    .await;
    assert_eq!(Arc::strong_count(&shared), 1);
}

#[tokio::test]
async fn leaves_promise_unresolved_after_panic() {
    let promise = Promise::<()>::new();
    run(async {
        assert_eq!(promise.get_or_run(|| async { panic!("injected panic") }).await, Err(Error::Unresolved));
        assert_eq!(promise.get_or_run(|| async {}).await, Err(Error::Unresolved));
    })
    .await;
}

#[tokio::test]
async fn cancels_tasks_when_run_is_dropped() {
    let promise = Promise::<()>::new();
    let (started, has_started) = oneshot::channel();
    let mut main = Box::pin(run(async {
        promise.start_task(|| async {
            started.send(()).unwrap();
            pending().await
        });
    }));
    assert!(main.as_mut().now_or_never().is_none());
    has_started.await.unwrap();
    drop(main);
    assert_eq!(promise.get_or_run(|| async {}).await, Err(Error::Unresolved));
}

#[tokio::test]
async fn awaits_promise_from_another_run() {
    run(async {
        let task = spawn(async {
            yield_now().await;
            5
        });
        assert_eq!(run(task).await, Ok(5));
    })
    .await;
}
