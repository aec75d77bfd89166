//! Tracks which tasks of a run are runnable, and which task the current thread is polling.

use std::cell::RefCell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};

use atomic_waker::AtomicWaker;

use crate::PromiseId;
use crate::graph::{Graph, TaskKey};
use crate::run::Run;
use crate::runtime::{AtomicBool, task_local};

/// Wraps the scheduler's waker, so that the run counts every wake of the task.
pub(crate) struct TaskState {
    pub(crate) run: Arc<Run>,
    pub(crate) key: TaskKey,
    pub(crate) promise_id: PromiseId,
    /// While this is set and the task has not ended, it contributes 1 to the run's activity count.
    woken: AtomicBool,
    scheduler: AtomicWaker,
}

impl Wake for TaskState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Increment first, so that the activity count is never zero while `woken` is set.
        self.run.begin_activity();
        if self.woken.swap(true, SeqCst) {
            self.run.end_activity();
        } else {
            self.scheduler.wake();
        }
    }
}

/// Keeps a task registered in its run. Dropping it removes the task and wakes the waits for its promise.
pub(crate) struct LiveTask {
    pub(crate) state: Arc<TaskState>,
    /// A poll that finishes or panics stays active until the task's waiters are woken.
    polling: bool,
}

impl LiveTask {
    pub(crate) fn new(run: &Arc<Run>, graph: &mut Graph) -> Self {
        run.begin_activity();
        let state = graph.add_task(|key| {
            let (woken, scheduler) = (AtomicBool::new(true), AtomicWaker::new());
            Arc::new(TaskState {
                run: Arc::clone(run),
                key,
                promise_id: PromiseId::allocate_next(),
                woken,
                scheduler,
            })
        });
        Self { state, polling: false }
    }

    pub(crate) fn poll_future<F: Future>(
        &mut self,
        future: Pin<&mut F>,
        cx: &Context<'_>,
    ) -> Poll<F::Output> {
        let (_current, waker) = self.enter_task(cx);
        let output = future.poll(&mut Context::from_waker(&waker));
        if output.is_pending() {
            self.polling = false;
            self.state.run.end_activity();
        }
        output
    }

    fn enter_task(&mut self, cx: &Context<'_>) -> (CurrentTaskGuard, Waker) {
        self.state.scheduler.register(cx.waker());
        self.state.run.begin_activity();
        self.polling = true;
        if self.state.woken.swap(false, SeqCst) {
            self.state.run.end_activity();
        }
        let outer = CURRENT.with(|current| current.replace(Some(Arc::clone(&self.state))));
        (CurrentTaskGuard { outer }, Waker::from(Arc::clone(&self.state)))
    }
}

impl Drop for LiveTask {
    fn drop(&mut self) {
        let TaskState { run, key, woken, scheduler, .. } = &*self.state;
        run.update_graph(|graph, wakers| graph.end_task(*key, wakers));
        // `woken` stays set, so later wakes do not change the activity count.
        for _ in 0..usize::from(woken.swap(true, SeqCst)) + usize::from(self.polling) {
            run.end_activity();
        }
        scheduler.take();
    }
}

task_local! {
    static CURRENT: RefCell<Option<Arc<TaskState>>> = const { RefCell::new(None) };
}

/// Restores the previous value of `CURRENT` when dropped.
struct CurrentTaskGuard {
    outer: Option<Arc<TaskState>>,
}

impl Drop for CurrentTaskGuard {
    fn drop(&mut self) {
        CURRENT.with(|current| current.replace(self.outer.take()));
    }
}

pub(crate) fn with_current_task<R>(read: impl FnOnce(Option<&TaskState>) -> R) -> R {
    CURRENT.with(|current| read(current.borrow().as_deref()))
}

/// Like [`with_current_task`], but panics outside a task.
pub(crate) fn require_current_task<R>(callback: impl FnOnce(&TaskState) -> R) -> R {
    with_current_task(|task| {
        callback(task.expect("promises and tasks can only be started inside `promising::run`"))
    })
}

/// Returns the key of the task being polled, if it belongs to `run`.
pub(crate) fn get_current_task_key(run: &Arc<Run>) -> Option<TaskKey> {
    with_current_task(|task| task.filter(|task| Arc::ptr_eq(&task.run, run)).map(|task| task.key))
}
