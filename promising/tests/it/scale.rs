//! Large graphs need a small stack and linearly many steps.

use std::future::pending;
use std::sync::Arc;

use promising::{Error, Promise, Statistics, Wait, run};

use crate::graph::PromiseGraph;

const NODE_COUNT: usize = 100_000;

/// Runs `test`, including its destructors, on one thread with a 128 KiB stack.
fn run_on_small_stack<F: Future<Output = ()> + 'static>(test: fn() -> F) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let thread = std::thread::Builder::new().stack_size(128 << 10).spawn(move || runtime.block_on(test()));
    thread.unwrap().join().unwrap();
}

/// The bound on `search_steps` allows for extra timer-triggered searches on a slow machine.
fn assert_linear(statistics: Statistics, edge_count: usize) {
    assert!(statistics.tasks <= NODE_COUNT + 2 && statistics.waits <= 2 * edge_count, "{statistics:?}");
    assert!(statistics.search_steps <= 50 * edge_count, "{statistics:?}");
}

async fn check_graph(targets: impl Fn(usize) -> Vec<usize>, failures: usize) {
    let graph = PromiseGraph::new((0..NODE_COUNT).map(targets));
    assert_linear(graph.resolve_roots([0]).await, graph.targets.iter().map(Vec::len).sum());
    assert_eq!(graph.iter_failed_waits().count(), failures);
}

#[test]
fn resolves_long_chain() {
    run_on_small_stack(|| check_graph(|node| (node + 1..NODE_COUNT).take(1).collect(), 0));
}

#[test]
fn resolves_wide_fan_out_and_fan_in() {
    fn list_targets(node: usize) -> Vec<usize> {
        match node {
            0 => (2..NODE_COUNT).collect(),
            1 => Vec::new(),
            _ => vec![1],
        }
    }
    run_on_small_stack(|| check_graph(list_targets, 0));
}

#[test]
fn detects_long_cycle() {
    run_on_small_stack(|| check_graph(|node| vec![(node + 1) % NODE_COUNT], NODE_COUNT));
}

#[test]
fn detects_long_overlapping_cycles() {
    run_on_small_stack(|| check_graph(|node| vec![(node + 1) % NODE_COUNT, 0], 2 * NODE_COUNT));
}

struct Chain(Vec<Promise<bool>>);

impl Chain {
    fn new() -> Arc<Self> {
        Arc::new(Self((0..NODE_COUNT).map(|_| Promise::new()).collect()))
    }

    /// Waits for promise `index + 1` and then for itself, so that the cycles form sequentially.
    fn request_with_self_cycle(self: &Arc<Self>, index: usize) -> Wait<'_, bool> {
        let chain = Arc::clone(self);
        self.0[index].get_or_run(|| async move {
            let rest = index + 1 == NODE_COUNT || chain.request_with_self_cycle(index + 1).await == Ok(&true);
            rest && matches!(chain.request_with_self_cycle(index).await, Err(Error::SelfDependent(_)))
        })
    }

    fn request_never_resolving(self: &Arc<Self>, index: usize) -> Wait<'_, bool> {
        let chain = Arc::clone(self);
        self.0[index].get_or_run(|| async move {
            if index + 1 == NODE_COUNT {
                pending().await
            } else {
                chain.request_never_resolving(index + 1).await.is_ok()
            }
        })
    }
}

#[test]
fn detects_sequential_cycles() {
    run_on_small_stack(|| {
        run(async {
            assert_eq!(Chain::new().request_with_self_cycle(0).await, Ok(&true));
            assert_linear(promising::get_statistics().unwrap(), 2 * NODE_COUNT);
        })
    });
}

#[test]
fn cancels_long_chain() {
    run_on_small_stack(|| async {
        let chain = Chain::new();
        let fully_started = async {
            while chain.0[NODE_COUNT - 1].id().is_none() {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            _ = run(async { chain.request_never_resolving(0).await }) => panic!("the last promise must stay pending"),
            () = fully_started => {}
        }
        for index in 0..NODE_COUNT {
            assert_eq!(chain.request_never_resolving(index).await, Err(Error::Unresolved));
        }
    });
}
