//! A run: a main task, the tasks spawned from it, and the timer that triggers cycle searches.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::Statistics;
use crate::graph::{Graph, Wakers};
use crate::runtime::{self, AtomicBool, AtomicUsize, Mutex};
use crate::task::{self, LiveTask};

/// The minimum interval between cycle searches while I/O may be pending.
const CYCLE_SEARCH_INTERVAL: Duration = Duration::from_millis(100);
/// Added to the interval for each step of the previous search: about 100 times the duration of a step.
const CYCLE_SEARCH_INTERVAL_PER_STEP: Duration = Duration::from_micros(10);

/// Runs `main` as a task, and returns its output once every task started from it has ended too.
///
/// Dropping the returned future cancels those tasks. A task's panic is reported only to its waiters,
/// as [`Error::Unresolved`](crate::Error::Unresolved), so await each task whose work must not be lost.
///
/// # Panics
///
/// If polled outside a tokio runtime that has timers enabled.
pub async fn run<F: Future>(main: F) -> F::Output {
    let run = Arc::new(Run::default());
    let _cancel = CancelOnDrop(&run);
    let mut work = pin!(async {
        let output = {
            let mut task = LiveTask::new(&run, &mut run.graph.lock());
            let mut main = pin!(main);
            poll_fn(|cx| task.poll_future(main.as_mut(), cx)).await
        };
        poll_fn(|cx| run.poll_empty(cx.waker())).await;
        output
    });
    let mut search_timer = pin!(run.search_periodically());
    poll_fn(|cx| {
        let output = work.as_mut().poll(cx);
        if output.is_pending() {
            let _pending = search_timer.as_mut().poll(cx);
        }
        output
    })
    .await
}

/// Returns the counters of the current run, or `None` outside a run.
pub fn get_statistics() -> Option<Statistics> {
    task::with_current_task(|task| task.map(|task| task.run.graph.lock().statistics))
}

#[derive(Default)]
pub(crate) struct Run {
    pub(crate) graph: Mutex<Graph>,
    /// The number of polls in progress plus woken tasks not yet polled. At zero, no task is runnable.
    activity_count: AtomicUsize,
    /// Requests a cycle search when the activity count is next zero, even if I/O may be pending.
    is_search_requested: AtomicBool,
    cancelled: AtomicBool,
}

impl Run {
    /// Calls `change` with the graph locked, then wakes the collected wakers after unlocking it.
    pub(crate) fn update_graph<R>(&self, change: impl FnOnce(&mut Graph, &mut Wakers) -> R) -> R {
        let mut wakers = Wakers::new();
        let result = change(&mut self.graph.lock(), &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
        result
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(SeqCst)
    }

    pub(crate) fn begin_activity(&self) {
        self.activity_count.fetch_add(1, SeqCst);
    }

    pub(crate) fn end_activity(&self) {
        if self.activity_count.fetch_sub(1, SeqCst) == 1 {
            self.search_if_blocked();
        }
    }

    fn search_if_blocked(&self) {
        self.update_graph(|graph, wakers| {
            if self.activity_count.load(SeqCst) == 0
                && (self.is_search_requested.swap(false, SeqCst) || graph.is_every_task_waiting())
            {
                graph.break_cycles(wakers);
            }
        });
    }

    async fn search_periodically(&self) {
        let mut previous_steps = 0;
        loop {
            runtime::sleep(CYCLE_SEARCH_INTERVAL).await;
            let steps = self.graph.lock().statistics.search_steps;
            let new_steps = u32::try_from(steps - previous_steps).unwrap_or(u32::MAX);
            previous_steps = steps;
            runtime::sleep(CYCLE_SEARCH_INTERVAL_PER_STEP * new_steps).await;
            self.is_search_requested.store(true, SeqCst);
            self.search_if_blocked();
        }
    }

    fn poll_empty(&self, waker: &Waker) -> Poll<()> {
        let mut graph = self.graph.lock();
        if graph.tasks().len() == 0 {
            return Poll::Ready(());
        }
        graph.empty_waker = Some(waker.clone());
        Poll::Pending
    }
}

struct CancelOnDrop<'a>(&'a Run);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        self.0.cancelled.store(true, SeqCst);
        self.0.update_graph(|graph, wakers| wakers.extend(graph.tasks().cloned().map(Waker::from)));
    }
}
