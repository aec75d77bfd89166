//! Encryption, key handling and tamper detection.

use std::fs;

use backends::KEY_VARIABLE;
use state::backend::{Contents, Head, Holder, Record};
use state::*;
use testsupport::state_fixture::{build_full_writes, list_objects, put_object};

use crate::test_stack::{KEY, OTHER_KEY, TestStack, build_lock_options};

async fn create_encrypted_stack() -> TestStack {
    let stack = TestStack::new("encrypt = true");
    stack.commit_writes(vec![put_object("a.b[\"canary\"]", "canary"), put_object("a.c", "1")]).await;
    stack
}

fn contains_canary(bytes: &[u8]) -> bool {
    bytes.windows(6).any(|window| window == b"canary")
}

#[tokio::test]
async fn values_and_addresses_are_not_stored_in_plaintext() {
    let stack = create_encrypted_stack().await;
    assert!(!contains_canary(&fs::read(stack.dir().join("cairn.state/default.db")).unwrap()));
    assert_eq!(list_objects(&stack.read_state().await), ["a.b[\"canary\"]", "a.c"]);
}

#[tokio::test]
async fn reports_missing_wrong_or_invalid_key() {
    let mut stack = create_encrypted_stack().await;
    for (key, expected) in
        [("", "no key is set"), (OTHER_KEY, "the key given is wrong"), ("hunter2", "invalid key")]
    {
        stack = stack.with_variable(KEY_VARIABLE, key);
        let message = stack.get_read_error().await;
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        assert!(stack.open_store().acquire_writer(build_lock_options("apply")).await.is_err());
    }
}

#[tokio::test]
async fn shared_store_without_key_is_rejected_before_connecting() {
    for url in ["postgres://127.0.0.1/db?host=/absent", "s3://bucket?endpoint=invalid"] {
        assert!(
            TestStack::from_url(url)
                .with_variable(KEY_VARIABLE, "")
                .get_read_error()
                .await
                .contains("encrypt = false")
        );
    }
}

#[tokio::test]
async fn rejects_encryption_settings_that_mismatch_store() {
    let stack = create_encrypted_stack().await;
    stack.write_settings("encrypt = false");
    assert!(stack.get_read_error().await.contains("Set encrypt = true"));

    let stack = TestStack::without_key();
    stack.commit_writes(build_full_writes()).await;
    let stack = stack.with_variable(KEY_VARIABLE, KEY);
    stack.write_settings("encrypt = true");
    assert!(stack.get_read_error().await.contains("with a state migration"));
}

#[tokio::test]
async fn key_command_supplies_key() {
    let stack = create_encrypted_stack().await.with_variable(KEY_VARIABLE, OTHER_KEY);
    fs::write(stack.dir().join("key"), format!("\u{feff}{KEY}\r\n")).unwrap();
    stack.write_settings(r#"key_command = ["cat", "key"]"#);
    assert_eq!(stack.read_state().await.serial, 1);
    for (command, expected) in
        [("false", "failed"), ("true", "printed no key"), ("./absent", "cannot be run")]
    {
        stack.write_settings(&format!("key_command = [{command:?}]"));
        assert!(stack.get_read_error().await.contains(expected));
    }
}

#[tokio::test]
async fn after_rekey_new_key_reads_history_and_old_key_is_rejected() {
    let stack = create_encrypted_stack().await;
    let before = stack.read_state().await;
    let stack = stack.with_variable(KEY_VARIABLE, &format!("{OTHER_KEY} {KEY}"));
    assert_eq!(stack.read_state().await, before);
    assert_eq!(
        stack.open_storage().rekey_stores(&build_lock_options("rekey")).await.unwrap(),
        [lang::Str::from("default")]
    );
    assert!(stack.open_storage().rekey_stores(&build_lock_options("rekey")).await.unwrap().is_empty());

    let stack = stack.with_variable(KEY_VARIABLE, OTHER_KEY);
    assert_eq!(stack.read_state().await, State { serial: 2, ..before.clone() });
    stack.commit_writes(vec![put_object("a.d", "1")]).await;
    assert_eq!(stack.open_store().read_state_at(1).await.unwrap(), before);
    assert!(stack.with_variable(KEY_VARIABLE, KEY).get_read_error().await.contains("the key given is wrong"));
}

/// Copies the raw records, modified by `change`, into a new store of the same name. Returns its read error, if any.
async fn get_error_after_tampering(
    stack: &TestStack,
    change: impl FnOnce(&mut Head, &mut Vec<(String, String)>),
) -> Option<String> {
    let raw = |stack: &TestStack| {
        backends::open_local_stores(stack.dir()).get_store("default").unwrap().backend().clone()
    };
    let Contents { mut head, mut records } = raw(stack).read_contents().unwrap();
    records.sort();
    change(&mut head, &mut records);
    let records: Vec<Record> = records.into_iter().map(|(key, body)| (key, Some(body))).collect();
    let copy = TestStack::new("encrypt = true");
    let holder = Holder {
        user_at_host: "test".into(),
        process: 1,
        description: "copy".into(),
        acquired_at: jiff::Timestamp::UNIX_EPOCH,
        lease_end: None,
    };
    let (mut lock, _) = raw(&copy).try_lock(&holder).unwrap();
    (1..=head.serial)
        .for_each(|serial| lock.commit_records(&Head { serial, ..head.clone() }, &records).unwrap());
    copy.open_store().read_state().await.err().map(|error| error.to_string())
}

#[tokio::test]
async fn detects_modified_swapped_deleted_or_replayed_record() {
    let stack = create_encrypted_stack().await;
    let mut earlier = Vec::new();
    assert_eq!(get_error_after_tampering(&stack, |_, records| earlier.clone_from(records)).await, None);
    stack.commit_writes(vec![put_object("a.b[\"canary\"]", "2"), put_object("a.c", "2")]).await;
    let messages = [
        get_error_after_tampering(&stack, |_, records| records[0].1.replace_range(4..12, "AAAAAAAA")).await,
        get_error_after_tampering(&stack, |_, records| records[0].1 = records[1].1.clone()).await,
        get_error_after_tampering(&stack, |_, records| drop(records.remove(0))).await,
        get_error_after_tampering(&stack, |_, records| records[0] = earlier[0].clone()).await,
        get_error_after_tampering(&stack, |_, records| records.clone_from(&earlier)).await,
        get_error_after_tampering(&stack, |head, _| head.lineage.push('x')).await,
    ];
    assert!(
        messages.iter().all(|message| message.as_ref().is_some_and(|text| text.contains("is damaged"))),
        "{messages:?}"
    );
}

#[tokio::test]
async fn plans_are_encrypted_if_state_is() {
    let plan = Plan {
        header: PlanHeader { configuration: "canary".into(), ..Default::default() },
        components: [].into(),
    };
    let (stack, plain) = (create_encrypted_stack().await, TestStack::without_key());
    let file = stack.dir().join("plan");
    plain.open_storage().save_plan(&plan, &file).unwrap();
    assert!(stack.open_storage().load_plan(&file).unwrap_err().to_string().contains("is not encrypted"));

    stack.open_storage().save_plan(&plan, &file).unwrap();
    assert_eq!(stack.open_storage().load_plan(&file).unwrap().header.configuration, "canary");
    let (bytes, storage) = (fs::read(&file).unwrap(), stack.open_storage());
    assert!(!contains_canary(&bytes));
    for offset in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[offset] ^= 1;
        for damaged in [&altered, &bytes[..offset]] {
            fs::write(stack.dir().join("damaged"), damaged).unwrap();
            assert!(storage.load_plan(&stack.dir().join("damaged")).is_err());
        }
    }
    assert!(
        stack
            .with_variable(KEY_VARIABLE, OTHER_KEY)
            .open_storage()
            .load_plan(&file)
            .unwrap_err()
            .to_string()
            .contains("key given is wrong")
    );
}

#[test]
fn artifact_store_verifies_hash_encryption_and_name() {
    let stack = TestStack::new("encrypt = true");
    let storage = stack.open_storage();
    let artifacts = backends::ArtifactStore::open("plans", &storage).unwrap();
    let [name, other] = ["canary", "other"].map(|text| artifacts.write_artifact(text.into()).unwrap());
    let file = |name| stack.dir().join("plans").join(name);
    assert!(!contains_canary(&fs::read(file(&name)).unwrap()));
    assert_eq!(artifacts.read_artifact(&name).unwrap(), b"canary");

    fs::copy(file(&other), file(&name)).unwrap();
    assert!(artifacts.read_artifact(&name).unwrap_err().to_string().contains("altered"));
    let keyless = TestStack::without_key().open_storage();
    let forged = backends::ArtifactStore::open(stack.dir().join("plans").to_str().unwrap(), &keyless)
        .unwrap()
        .write_artifact("forged".into())
        .unwrap();
    assert!(artifacts.read_artifact(&forged).unwrap_err().to_string().contains("is not encrypted"));
    assert!(artifacts.remove_artifact("../cairn.hcl").is_err());
    artifacts.remove_artifact(&name).and(artifacts.remove_artifact(&name)).unwrap();
    assert!(!file(&name).exists());
}
