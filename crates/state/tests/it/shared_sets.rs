//! Large dependency sets in memory and in a store.

use std::collections::BTreeSet;

use stackaddrs::ConfigResource;
use state::backend::{Catalog, MemoryCatalog};
use state::{LockOptions, Object, SetCache, SetIndex, SharedSet, Store, Write};
use testsupport::state_fixture::{build_object, set_object};

/// Returns the transitive dependencies of each block in a chain of `length`, whose names start with `prefix`.
fn build_chain(prefix: &str, length: usize) -> Vec<SharedSet<ConfigResource>> {
    let mut sets = vec![SharedSet::default()];
    for index in 1..length {
        let previous = format!("a.{prefix}{}", index - 1).parse().unwrap();
        sets.push(SharedSet::from_parts(vec![previous], vec![sets[index - 1].clone()]));
    }
    sets
}

#[test]
fn operations_agree_with_flat_sets() {
    let mut random_state = 1_usize;
    let mut get_random = |bound: usize| {
        random_state = random_state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (random_state >> 33) % bound
    };
    let mut pairs = vec![(SharedSet::<usize>::default(), BTreeSet::<usize>::new())];
    let (mut even_cache, mut index) = (SetCache::default(), SetIndex::<usize, usize>::new(|member| member));
    for _ in 0..300 {
        let members: Vec<usize> = (0..get_random(6)).map(|_| get_random(200)).collect();
        let parts: Vec<_> = (0..get_random(4)).map(|_| pairs[get_random(pairs.len())].clone()).collect();
        let mut expected: BTreeSet<usize> = members.iter().copied().collect();
        parts.iter().for_each(|(_, flat)| expected.extend(flat));
        let set = SharedSet::from_parts(members, parts.into_iter().map(|(set, _)| set).collect());

        assert_eq!(set.list_members(), Vec::from_iter(&expected));
        let even: SharedSet<usize> = even_cache.filter(&set, &|member| member % 2 == 0);
        assert_eq!(even.list_members(), Vec::from_iter(expected.iter().filter(|member| *member % 2 == 0)));
        let probe = get_random(200);
        assert_eq!(set.contains(&probe), expected.contains(&probe));
        assert!(index.may_contain(&set, &[probe]) || !expected.contains(&probe));
        pairs.push((set, expected));
    }
}

#[test]
fn a_deep_chain_is_listed_and_dropped_without_recursion() {
    let chain =
        (0..30_000).fold(SharedSet::default(), |set, member| SharedSet::from_parts(vec![member], vec![set]));
    assert_eq!(chain.list_members().len(), 30_000);
}

#[tokio::test]
async fn a_store_keeps_each_set_once_and_removes_unreferenced_ones() {
    let store = Store::new("default", MemoryCatalog::default().get_backend("default"), Vec::new());
    let mut serials = Vec::new();
    for (prefix, expected_set_count) in [("x", 83), ("y", 166), ("z", 166), ("y", 166)] {
        let chain = build_chain(prefix, 100);
        let to_write = |(index, dependencies): (usize, &SharedSet<ConfigResource>)| -> Write {
            let object = Object { dependencies: dependencies.clone(), ..build_object("id") };
            set_object(&format!("a.r{index}"), Some(object))
        };
        let writer = store.acquire_writer(LockOptions::default()).await.unwrap();
        writer.commit_writes(chain.iter().enumerate().map(to_write).collect()).await.unwrap();
        let written = writer.read_state().await.unwrap();
        writer.close().await.unwrap();

        // The sets that a run stops using are removed by the next run.
        let records = store.backend().read_contents().unwrap().records;
        assert_eq!(records.iter().filter(|(key, _)| key.starts_with("set ")).count(), expected_set_count);
        assert_eq!(store.read_state().await.unwrap(), *written);
        serials.push((written.serial, written));
    }
    for (serial, expected) in serials {
        assert_eq!(store.read_state_at(serial).await.unwrap(), *expected);
    }
}
