//! A test fixture: promises that wait for each other according to an adjacency list.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use promising::{Cycle, Error, Promise, Statistics, Wait};

/// Each node waits for all its targets at once, and yields the waits that failed.
pub struct PromiseGraph {
    pub targets: Vec<Vec<usize>>,
    promises: Vec<Promise<Vec<(usize, Cycle)>>>,
}

impl PromiseGraph {
    pub fn new(targets: impl IntoIterator<Item = Vec<usize>>) -> Arc<Self> {
        let targets: Vec<_> = targets.into_iter().collect();
        Arc::new(Self { promises: targets.iter().map(|_| Promise::new()).collect(), targets })
    }

    pub fn request_node(self: &Arc<Self>, node: usize) -> Wait<'_, Vec<(usize, Cycle)>> {
        let graph = Arc::clone(self);
        self.promises[node].get_or_run(|| async move {
            let targets = &graph.targets[node];
            let results = join_all(targets.iter().map(|&target| graph.request_node(target))).await;
            let failure = |(&target, result)| match result {
                Err(Error::SelfDependent(cycle)) => Some((target, cycle)),
                _ => None,
            };
            targets.iter().zip(results).filter_map(failure).collect()
        })
    }

    pub async fn resolve_roots(self: &Arc<Self>, roots: impl IntoIterator<Item = usize>) -> Statistics {
        promising::run(async {
            for result in join_all(roots.into_iter().map(|root| self.request_node(root))).await {
                result.unwrap();
            }
            promising::get_statistics().unwrap()
        })
        .await
    }

    /// Returns each failed wait as (waiting node, target node, reported cycle).
    pub fn iter_failed_waits(&self) -> impl Iterator<Item = (usize, usize, &Cycle)> {
        self.promises.iter().enumerate().flat_map(|(node, promise)| {
            promise.peek().unwrap().iter().map(move |(target, cycle)| (node, *target, cycle))
        })
    }

    pub fn get_cycle_nodes(&self, cycle: &Cycle) -> Vec<usize> {
        let nodes: HashMap<_, _> = self.promises.iter().map(Promise::id).zip(0..).collect();
        cycle.promises().iter().map(|id| nodes[&Some(*id)]).collect()
    }
}
