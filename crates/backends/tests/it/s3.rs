//! Stores on moto's S3.

use std::time::Duration;

use state::{LockOptions, StoreError};
use testsupport::servers::S3;
use testsupport::state_fixture::put_object;

use crate::migrate::{copy_and_verify, populate_stack};
use crate::suite;
use crate::test_stack::TestStack;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs moto"]
async fn s3_backend_passes_suite() {
    let server = S3::start();
    suite::run_all_checks(|name| {
        TestStack::from_url(&server.get_url(name, if name == "crash" { "1s" } else { "30s" }))
    })
    .await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn idle_writer_keeps_lease_and_state_migrates_in_both_directions() {
    let server = S3::start();
    let (local, stack) =
        (populate_stack(TestStack::new("")).await, TestStack::from_url(&server.get_url("a/b", "3s")));
    copy_and_verify(&local, &stack).await.unwrap();
    copy_and_verify(&stack, &TestStack::new("")).await.unwrap();

    let writer = stack.lock_store("apply").await;
    let lock_result = stack
        .open_store()
        .acquire_writer(LockOptions { timeout: Duration::from_secs(5), ..Default::default() })
        .await;
    assert!(matches!(lock_result, Err(StoreError::Locked { .. })));
    writer.commit_writes(vec![put_object("a.b", "canary")]).await.unwrap();
    assert!(!server.dump_bucket().contains("canary"));

    let absent = TestStack::from_url(&server.get_url("a", "1s").replace("s3://", "s3://no-such-"));
    assert!(absent.get_read_error().await.contains("NoSuchBucket"));
}
