//! Stores on a real PostgreSQL server.

use state::{Intent, LockOptions, Recovery, StoreError};
use testsupport::servers::Postgres;
use testsupport::state_fixture::{list_objects, put_object, set_intent};

use crate::migrate::{copy_and_verify, populate_stack};
use crate::suite;
use crate::test_stack::TestStack;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn postgres_backend_passes_suite_with_and_without_encryption() {
    let server = Postgres::start();
    suite::run_all_checks(|name| TestStack::from_url(&server.get_url(name))).await;
    suite::run_all_checks(|name| {
        TestStack::new(&format!("url = {:?}\nencrypt = false", server.get_url(&format!("Plain.{name}"))))
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn disconnected_writer_cannot_commit_and_its_results_are_recovered() {
    let server = Postgres::start();
    let stack = TestStack::from_url(&server.get_url("cut"));
    let old = stack.lock_store("apply").await;
    old.commit_writes(vec![set_intent("a.b", Some(Intent::Create))]).await.unwrap();
    server.terminate_writers();
    stack.commit_writes(vec![put_object("a.new", "1")]).await;

    let error =
        old.commit_writes(vec![put_object("a.b", "canary"), set_intent("a.b", None)]).await.unwrap_err();
    let StoreError::Unsaved { recovery: Recovery::Saved(file), .. } = error else { panic!("{error}") };
    assert_eq!(list_objects(&stack.read_state().await), ["a.b?", "a.new"]);
    assert!(!String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains("canary"));
    stack.lock_store("recover").await.load_recovery_file(&file).await.unwrap();
    assert_eq!(list_objects(&stack.read_state().await), ["a.b", "a.new"]);
    assert!(!server.dump_database().contains("canary"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn reader_needs_only_select_and_denied_access_is_an_error() {
    let server = Postgres::start();
    let (local, owner) =
        (populate_stack(TestStack::new("")).await, TestStack::from_url(&server.get_url("shared")));
    copy_and_verify(&local, &owner).await.unwrap();
    server.execute_sql("CREATE ROLE reader LOGIN");
    let reader = TestStack::from_url(&server.get_url("shared").replace("cairn@", "reader@"));
    assert!(reader.get_read_error().await.contains("permission denied"));

    server.execute_sql(
        "GRANT USAGE ON SCHEMA shared TO reader; GRANT SELECT ON ALL TABLES IN SCHEMA shared TO reader",
    );
    assert_eq!(reader.read_state().await, owner.read_state().await);
    assert!(reader.open_store().acquire_writer(LockOptions::default()).await.is_err());

    server.execute_sql("UPDATE shared.cairn_format SET format = 99");
    assert!(matches!(
        owner.open_store().acquire_writer(LockOptions::default()).await,
        Err(StoreError::TooNew { .. })
    ));
}
