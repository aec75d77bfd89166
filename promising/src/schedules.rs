//! Explores thread schedules with shuttle. A deadlock appears as a schedule that exceeds the step limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::channel::oneshot;
use futures::future::{self, FutureExt, join_all, select};
use shuttle::scheduler::RandomScheduler;

use crate::{Error, Promise, Wait, run, spawn};

fn explore_schedules<F: Future<Output = ()> + 'static>(scenario: fn() -> F) {
    let runner = shuttle::Runner::new(RandomScheduler::new_from_seed(7, 500), shuttle::Config::new());
    runner.run(move || shuttle::future::block_on(scenario()));
}

/// Each node waits for all its targets at once, and yields the errors of those waits.
struct Nodes {
    targets: &'static [&'static [usize]],
    promises: Vec<Promise<Vec<Error>>>,
    started: AtomicUsize,
}

impl Nodes {
    fn new(targets: &'static [&'static [usize]]) -> Arc<Self> {
        let promises = targets.iter().map(|_| Promise::new()).collect();
        Arc::new(Self { targets, promises, started: AtomicUsize::new(0) })
    }

    fn request_node(self: &Arc<Self>, node: usize) -> Wait<'_, Vec<Error>> {
        let nodes = Arc::clone(self);
        self.promises[node].get_or_run(|| async move {
            nodes.started.fetch_add(1, SeqCst);
            let results =
                join_all(nodes.targets[node].iter().map(|&target| nodes.request_node(target))).await;
            results.into_iter().filter_map(Result::err).collect()
        })
    }

    /// Requests each node from a separate task, and counts each node's failed waits.
    async fn count_failed_waits(targets: &'static [&'static [usize]]) -> Vec<usize> {
        let nodes = Self::new(targets);
        let spawn_request = |node| {
            let nodes = Arc::clone(&nodes);
            spawn(async move { nodes.request_node(node).await.unwrap().len() })
        };
        let counts = run(async { join_all((0..targets.len()).map(spawn_request)).await }).await;
        assert_eq!(nodes.started.load(SeqCst), targets.len());
        counts.into_iter().map(Result::unwrap).collect()
    }
}

#[test]
fn runs_each_promise_of_diamond_once_without_cycle() {
    explore_schedules(|| async {
        assert_eq!(Nodes::count_failed_waits(&[&[1, 2], &[3], &[3], &[]]).await, [0, 0, 0, 0])
    });
}

#[test]
fn fails_only_waits_on_cycles() {
    explore_schedules(|| async {
        assert_eq!(Nodes::count_failed_waits(&[&[1], &[2, 4], &[1, 3], &[1], &[]]).await, [0, 1, 2, 1, 0]);
    });
}

#[test]
fn detects_cycle_while_task_waits_on_channel() {
    explore_schedules(|| {
        run(async {
            let (sender, receiver) = oneshot::channel();
            spawn(async {
                let nodes = Nodes::new(&[&[0]]);
                let errors = nodes.request_node(0).await.unwrap();
                sender.send(errors[0].clone()).unwrap();
            });
            assert!(matches!(receiver.await, Ok(Error::SelfDependent(_))));
        })
    });
}

#[test]
fn ignores_waits_of_woken_task() {
    explore_schedules(|| {
        run(async {
            let promise = Arc::new(Promise::<u32>::new());
            let shared_promise = Arc::clone(&promise);
            let (task_sender, task_receiver) = oneshot::channel();
            promise.start_task(|| async move {
                let (sender, receiver) = oneshot::channel();
                let waiter = spawn(async move {
                    sender.send(()).unwrap();
                    shared_promise.get_or_run(|| async { 0 }).await.copied()
                });
                let future::Either::Right((_, waiter)) = select(waiter, receiver).await else {
                    panic!("`waiter` finished before `promise` was resolved")
                };
                assert!(task_sender.send(waiter).is_ok());
                1
            });
            assert_eq!(task_receiver.await.unwrap().await, Ok(Ok(1)));
        })
    });
}

#[test]
fn cancels_task_at_any_point() {
    explore_schedules(|| async {
        let (sender, receiver) = oneshot::channel::<()>();
        let main = run(async {
            spawn(async move {
                let _sender = sender;
                shuttle::future::yield_now().await;
                future::pending::<()>().await;
            });
        });
        assert!(main.now_or_never().is_none());
        assert!(receiver.await.is_err());
    });
}
