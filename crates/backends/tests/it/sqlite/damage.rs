//! A corrupt or too new store is rejected and not modified.

use std::fs;

use state::*;
use testsupport::state_fixture::*;

use super::Stack;

async fn get_open_error(stack: &Stack) -> StoreError {
    let before = fs::read(stack.get_state_path("default.db")).unwrap();
    let error = stack.open_store().read_state().await.unwrap_err();
    let lock_error = stack.open_store().acquire_writer(LockOptions::default()).await.err().unwrap();
    assert_eq!(error.to_string(), lock_error.to_string());
    assert!(fs::read(stack.get_state_path("default.db")).unwrap() == before);
    error
}

async fn create_altered_stack(sql: &str) -> Stack {
    let stack = Stack::with_writes(build_full_writes()).await;
    rusqlite::Connection::open(stack.get_state_path("default.db")).unwrap().execute_batch(sql).unwrap();
    stack
}

#[tokio::test]
async fn truncated_or_overwritten_file_is_damaged() {
    let stack = Stack::with_writes(build_full_writes()).await;
    let original = fs::read(stack.get_state_path("default.db")).unwrap();
    for bytes in [
        &[][..],
        &original[..100],
        &original[..original.len() / 2],
        b"not a database, but long enough to be one",
    ] {
        fs::write(stack.get_state_path("default.db"), bytes).unwrap();
        assert!(matches!(get_open_error(&stack).await, StoreError::Damaged { .. }), "{} bytes", bytes.len());
    }
}

#[tokio::test]
async fn modified_or_missing_row_is_reported_as_damaged() {
    for sql in [
        "UPDATE records SET body = replace(body, '\"1\"', '\"2\"')",
        "DELETE FROM records WHERE key LIKE 'intent%'",
        "DELETE FROM commits",
        "DELETE FROM runs",
        "DROP TABLE records",
    ] {
        assert!(
            matches!(get_open_error(&create_altered_stack(sql).await).await, StoreError::Damaged { .. }),
            "{sql}"
        );
    }
}

#[tokio::test]
async fn flipped_bit_never_changes_decoded_state() {
    let stack = Stack::with_writes(build_full_writes()).await;
    let (state, original) = (stack.read_state().await, fs::read(stack.get_state_path("default.db")).unwrap());
    for offset in (0..original.len()).filter(|offset| original[*offset] != 0).step_by(13) {
        let mut bytes = original.clone();
        bytes[offset] ^= 0x04;
        fs::write(stack.get_state_path("default.db"), bytes).unwrap();
        if let Ok(read) = stack.open_store().read_state().await {
            assert!(read.compute_diff(&state).is_empty(), "byte {offset}");
        }
    }
}

#[tokio::test]
async fn a_newer_format_or_release_is_refused_but_not_a_newer_patch() {
    for sql in ["PRAGMA user_version = 999", "UPDATE runs SET release = '999.0.0'"] {
        assert!(
            matches!(get_open_error(&create_altered_stack(sql).await).await, StoreError::TooNew { .. }),
            "{sql}"
        );
    }
    assert_eq!(
        create_altered_stack("UPDATE runs SET release = release || '9'").await.read_state().await.serial,
        1
    );
}
