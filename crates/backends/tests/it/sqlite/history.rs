//! History and rollback.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use state::*;
use testsupport::state_fixture::*;

use super::Stack;

#[tokio::test]
async fn each_run_that_changed_anything_is_listed() {
    let stack = Stack::with_writes(vec![put_object("a.b", "1"), put_object("a.c", "1")]).await;
    stack.commit_writes(Vec::new()).await;
    let writer = stack.lock_store("destroy").await;
    writer.commit_writes(vec![set_intent("a.b", Some(Intent::Delete))]).await.unwrap();
    writer.commit_writes(vec![set_object("a.b", None), set_intent("a.b", None)]).await.unwrap();
    let history = stack.open_store().read_history().await.unwrap();
    let runs: Vec<_> =
        history.iter().map(|run| (&*run.description, run.first_serial, run.serial, run.changes)).collect();
    assert_eq!(runs, [("apply", 1, 1, 2), ("destroy", 2, 3, 1)]);
}

#[tokio::test]
async fn a_future_serial_is_refused() {
    let stack = Stack::with_writes(build_full_writes()).await;
    for serial in [2, u64::MAX] {
        let result = stack.lock_store("rollback").await.roll_back_to_serial(serial).await;
        assert!(matches!(result, Err(StoreError::NoSuchSerial { latest: 1, .. })));
    }
}

fn generate_write() -> impl Strategy<Value = Write> {
    ("component\\.[ab]", "a\\.[xy]", 0..7, "[12]").prop_map(|(component, resource, kind, id)| {
        let addr = format!("{component}.{resource}");
        match kind {
            0 | 1 => put_object(&addr, &id),
            2 => set_object(&addr, None),
            3 => set_intent(&addr, Some(Intent::Update)),
            4 => set_intent(&addr, None),
            _ => Write::Component(component.parse().unwrap(), (kind == 5).then(ComponentRecord::default)),
        }
    })
}

async fn check_history(batches: Vec<Vec<Write>>) {
    let stack = Stack::new();
    let writer = stack.lock_store("apply").await;
    let mut states = vec![State::default()];
    for batch in batches {
        let expected = apply_writes(states.last().unwrap().clone(), &batch);
        writer.commit_writes(batch).await.unwrap();
        let stored = stack.read_state().await;
        assert_eq!(stored.components, expected.components);
        assert_eq!(stored, *writer.read_state().await.unwrap());
        states.push(stored);
    }
    for state in states {
        assert_eq!(stack.open_store().read_state_at(state.serial).await.unwrap(), state);
        writer.roll_back_to_serial(state.serial).await.unwrap();
        assert_eq!(stack.read_state().await.components, state.components);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_serial_can_be_read_and_restored(batches in prop::collection::vec(prop::collection::vec(generate_write(), 0..5), 1..10)) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(check_history(batches));
    }
}
