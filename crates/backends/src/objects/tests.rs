//! Tests of the journal on an in-memory object store.

use object_store::memory::InMemory;
use object_store::path::Path;
use state::backend::{Head, History, Holder, Record};

use super::entry::{Entry, Step};
use super::*;

fn create_journal() -> Journal {
    let objects = ObjectClient::new(
        Box::new(|| Ok(Box::new(InMemory::new()))),
        Default::default(),
        Path::from("stack"),
    );
    Journal { objects, lease: DEFAULT_LEASE }
}

fn build_holder(user_at_host: &str) -> Holder {
    Holder {
        user_at_host: user_at_host.into(),
        process: 1,
        description: "apply".into(),
        acquired_at: jiff::Timestamp::UNIX_EPOCH,
        lease_end: None,
    }
}

fn build_head(serial: u64) -> Head {
    Head { serial, ..Head::default() }
}

fn build_records(serial: u64) -> [Record; 1] {
    [("object a".into(), Some(serial.to_string()))]
}

/// Writes a copy of entry 1, modified by `change`, at `position`, bypassing the lease.
fn inject_entry(journal: &Journal, position: u64, change: impl FnOnce(&mut Entry<'static>)) {
    block_on(async {
        let (mut entry, _) = journal.read_entry(1).await?;
        change(&mut entry);
        journal
            .get_entry_object(position)
            .put_object(crate::json::encode_json("", &entry)?.into(), object_store::PutMode::Create)
            .await
    })
    .unwrap();
}

#[test]
fn every_serial_is_readable_before_and_after_snapshot() {
    let journal = create_journal();
    for run in 0..3 {
        let (mut lock, _) = journal.try_lock(&build_holder("a")).unwrap();
        (run * 20 + 1..=run * 20 + 20)
            .for_each(|serial| lock.commit_records(&build_head(serial), &build_records(serial)).unwrap());
    }
    assert_eq!(block_on(journal.find_replay_range(None)).unwrap().snapshot, (44, 40));
    for serial in 1..=60 {
        assert_eq!(journal.read_at(serial).unwrap().records, [("object a".into(), serial.to_string())]);
    }
    let runs = journal.list_runs().unwrap();
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| (run.first_serial, run.changes))),
        [(1, 20), (21, 20), (41, 20)]
    );
}

#[test]
fn put_with_lost_response_is_applied_once() {
    let journal = create_journal();
    let (mut lock, _) = journal.try_lock(&build_holder("a")).unwrap();
    inject_entry(&journal, 2, |entry| entry.step = Step::Renew);
    inject_entry(&journal, 3, |entry| {
        entry.step = Step::Commit(std::borrow::Cow::Owned(build_head(1)), build_records(1).to_vec().into())
    });
    lock.commit_records(&build_head(1), &build_records(1)).unwrap();
    lock.commit_records(&build_head(2), &build_records(2)).unwrap();
    assert_eq!(journal.list_runs().unwrap()[0].changes, 2);
}

#[test]
fn fenced_writer_cannot_commit_after_new_holder_unlocks() {
    let journal = create_journal();
    let (mut lock, _) = journal.try_lock(&build_holder("a")).unwrap();
    for (position, step) in [(2, Step::Lock), (3, Step::Unlock)] {
        inject_entry(&journal, position, |entry| {
            (entry.owner.token, entry.owner.holder, entry.step) = ("other".into(), build_holder("b"), step)
        });
    }
    for _ in 0..3 {
        assert!(
            lock.commit_records(&build_head(1), &build_records(1))
                .unwrap_err()
                .to_string()
                .contains("lost to b")
        );
    }
    drop(lock);
    assert_eq!(block_on(journal.find_replay_range(None)).unwrap().last, 3);
}

#[test]
fn missing_journal_entry_is_reported_as_damaged() {
    let journal = create_journal();
    drop(journal.try_lock(&build_holder("a")).unwrap());
    inject_entry(&journal, 4, |_| {});
    assert!(matches!(journal.read_contents(), Err(StoreError::Damaged { .. })));
}
