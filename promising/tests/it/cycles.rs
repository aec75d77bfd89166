//! Cycle detection: which waits fail, and the cycle that each reports.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join;
use promising::{run, spawn};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tokio::sync::Semaphore;

use crate::graph::PromiseGraph;

#[tokio::test]
async fn reports_cycle_in_wait_order_to_every_waiter() {
    let graph = PromiseGraph::new([vec![1], vec![3], vec![1], vec![2]]);
    graph.resolve_roots([0]).await;
    let failures: Vec<_> =
        graph.iter_failed_waits().map(|(node, _, cycle)| (node, graph.get_cycle_nodes(cycle))).collect();
    assert_eq!(failures, [1, 2, 3].map(|node| (node, vec![1, 3, 2])));
}

#[tokio::test]
async fn reports_both_cycles_that_share_a_wait() {
    let graph = PromiseGraph::new([vec![1], vec![0, 2], vec![0]]);
    graph.resolve_roots([0]).await;
    let cycles: BTreeSet<_> =
        graph.iter_failed_waits().map(|(_, _, cycle)| graph.get_cycle_nodes(cycle)).collect();
    assert_eq!(cycles, BTreeSet::from([vec![0, 1], vec![0, 1, 2]]));
}

#[tokio::test]
async fn detects_cycle_while_task_waits_on_semaphore() {
    run(async {
        let semaphore = Arc::new(Semaphore::new(1));
        let permit = Arc::clone(&semaphore).acquire_owned().await.unwrap();
        let permit_task = spawn(async move {
            let _permit = permit;
            let graph = PromiseGraph::new([vec![0]]);
            let failures = graph.request_node(0).await.unwrap();
            failures.len()
        });
        let _permit = semaphore.acquire().await.unwrap();
        assert_eq!(permit_task.await, Ok(1));
    })
    .await;
}

#[tokio::test]
async fn detects_cycle_during_continuous_io() {
    let graph = PromiseGraph::new([vec![1], vec![0]]);
    run(async {
        while graph.request_node(0).now_or_never().is_none() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    })
    .await;
    assert_eq!(graph.iter_failed_waits().count(), 2);
}

#[tokio::test]
async fn reports_no_cycle_for_slow_io() {
    run(async {
        let simulate_io = || tokio::time::sleep(Duration::from_millis(250));
        assert_eq!(join(spawn(simulate_io()), simulate_io()).await, (Ok(()), ()));
    })
    .await;
}

fn is_reachable(targets: &[Vec<usize>], from: usize, to: usize) -> bool {
    let (mut seen, mut stack) = (BTreeSet::from([from]), vec![from]);
    while let Some(node) = stack.pop() {
        stack.extend(targets[node].iter().filter(|&&next| seen.insert(next)));
    }
    seen.contains(&to)
}

fn generate_graph() -> impl Strategy<Value = Vec<Vec<usize>>> {
    (1..16_usize, 2..5_usize).prop_flat_map(|(nodes, degree)| vec(vec(0..nodes, 0..degree), nodes))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn matches_reachability_on_random_graphs(targets in generate_graph()) {
        let graph = PromiseGraph::new(targets.clone());
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
        runtime.block_on(graph.resolve_roots(0..targets.len()));

        let waits = targets.iter().enumerate().flat_map(|(node, all)| all.iter().map(move |&target| (node, target)));
        let expected: Vec<_> = waits.filter(|&(node, target)| is_reachable(&targets, target, node)).collect();
        prop_assert_eq!(graph.iter_failed_waits().map(|(node, target, _)| (node, target)).collect::<Vec<_>>(), expected);

        for (node, target, cycle) in graph.iter_failed_waits() {
            let nodes = graph.get_cycle_nodes(cycle);
            let edges: Vec<_> = nodes.iter().copied().zip(nodes.iter().copied().cycle().skip(1)).collect();
            prop_assert!(edges.contains(&(node, target)));
            prop_assert!(edges.iter().all(|(from, to)| graph.targets[*from].contains(to)));
            prop_assert_eq!(nodes.iter().collect::<BTreeSet<_>>().len(), nodes.len());
        }
    }
}
