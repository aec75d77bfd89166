//! Copying state, and reading another stack's.

use backends::{CopiedStore, KEY_VARIABLE, URL_VARIABLE, migrate_stores};
use lang::Value;
use state::{StoreError, Values};
use testsupport::state_fixture::{build_full_writes, put_object};

use crate::test_stack::{KEY, OTHER_KEY, TestStack, build_lock_options};

fn build_published_values() -> Values {
    [("id".into(), Value::string("1"))].into()
}

pub async fn populate_stack(stack: TestStack) -> TestStack {
    stack.commit_writes(build_full_writes()).await;
    stack
        .open_storage()
        .open_stores()
        .unwrap()
        .publish_values(build_published_values(), [].into())
        .await
        .unwrap();
    stack
}

pub async fn copy_and_verify(from: &TestStack, to: &TestStack) -> Result<Vec<CopiedStore>, StoreError> {
    let [source, target] = [from, to].map(|stack| stack.open_storage().open_stores().unwrap());
    let copied = migrate_stores(&source, &target, None, &build_lock_options("migrate")).await?;
    let mut expected = from.read_state().await;
    expected.root.provenance.copied_from.push(expected.lineage.clone());
    assert!(to.read_state().await.compute_diff(&expected).is_empty());
    assert_eq!(target.read_published_values().await.unwrap(), Some(build_published_values()));
    Ok(copied)
}

#[tokio::test]
async fn migration_copies_all_stores_and_is_idempotent() {
    let (from, to) = (populate_stack(TestStack::without_key()).await, TestStack::new("encrypt = true"));
    for _ in 0..2 {
        let copied = copy_and_verify(&from, &to).await.unwrap();
        assert!(
            copied.iter().map(|copy| (&*copy.name, copy.objects)).eq([("default", 3), (".published", 0)])
        );
        assert_eq!(to.read_state().await.serial, 1);
    }
}

#[tokio::test]
async fn other_state_in_the_target_is_never_overwritten() {
    let (from, to) = (populate_stack(TestStack::new("")).await, TestStack::new(""));
    to.commit_writes(vec![put_object("a.other", "1")]).await;
    assert!(copy_and_verify(&from, &to).await.unwrap_err().to_string().contains("holds other state"));
    assert_eq!(
        (
            to.read_state().await.serial,
            to.open_storage().open_stores().unwrap().read_published_values().await.unwrap()
        ),
        (1, None)
    );
    assert!(copy_and_verify(&from, &from).await.unwrap_err().to_string().contains("both"));
    assert!(copy_and_verify(&TestStack::new(""), &to).await.unwrap_err().to_string().contains("no state"));
}

#[tokio::test]
async fn another_stack_is_read_by_its_own_settings_or_by_url() {
    let upstream = populate_stack(TestStack::new("url = \"sqlite:kept\"\nencrypt = true")).await;
    let reader = TestStack::new("")
        .with_variable(URL_VARIABLE, "sqlite:own")
        .with_variable(KEY_VARIABLE, &format!("{OTHER_KEY} {KEY}"));
    let directory = upstream.dir().display();
    for location in [directory.to_string(), format!("sqlite:{directory}/kept")] {
        assert_eq!(
            reader
                .open_storage()
                .open_external_stores(&location)
                .unwrap()
                .read_published_values()
                .await
                .unwrap(),
            Some(build_published_values())
        );
    }
}

#[tokio::test]
async fn an_invalid_url_is_refused_without_being_quoted() {
    for url in [
        "mysql://me:secret@db",
        "postgres://me:secret@db:x/a",
        "postgres://me:a@secret@db/a",
        "postgres://me:secret@db/a?sslmode=no",
        "s3://me:secret@b",
        "s3://b?lease=0s",
        "s3://b?nonsense=secret",
    ] {
        let message = TestStack::from_url(url).open_storage().open_stores().err().unwrap().to_string();
        assert!(!message.contains("secret"), "{message}");
    }
}
