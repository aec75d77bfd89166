//! The shared state of a started promise, and the future that waits for it.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker, ready};

use crate::graph::{TaskKey, WaitKey};
use crate::run::Run;
use crate::task::{self, TaskState};
use crate::{Error, PromiseId};

/// A future for a promise's value. Dropping it unregisters the wait; the promise's task keeps running.
#[must_use = "the work has started, but only awaiting gives its result"]
pub struct Wait<'a, T> {
    cell: &'a Cell<T>,
    key: Option<WaitKey>,
}

impl<'a, T> Future for Wait<'a, T> {
    type Output = Result<&'a T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let cell = self.cell;
        cell.poll_value(&mut self.key, cx.waker())
    }
}

impl<T> Drop for Wait<'_, T> {
    fn drop(&mut self) {
        self.cell.handle.cancel_wait(self.key);
    }
}

/// A started promise. If its task has ended without setting `value`, it is permanently unresolved.
pub(crate) struct Cell<T> {
    pub(crate) handle: Handle,
    pub(crate) value: OnceLock<T>,
}

impl<T> Cell<T> {
    pub(crate) fn new(handle: Handle) -> Arc<Self> {
        Arc::new(Self { handle, value: OnceLock::new() })
    }

    pub(crate) fn create_wait(&self) -> Wait<'_, T> {
        Wait { cell: self, key: None }
    }

    pub(crate) fn poll_value(&self, key: &mut Option<WaitKey>, waker: &Waker) -> Poll<Result<&T, Error>> {
        // A wait that failed on a cycle returns the cycle, even if `value` was set afterwards.
        if key.is_some() || self.value.get().is_none() {
            ready!(self.handle.poll_task_end(key, waker))?;
        }
        Poll::Ready(self.value.get().ok_or(Error::Unresolved))
    }
}

/// Identifies the task that computes a promise.
pub(crate) struct Handle {
    pub(crate) id: PromiseId,
    pub(crate) run: Arc<Run>,
    pub(crate) key: TaskKey,
}

impl Handle {
    pub(crate) fn new(task: &TaskState) -> Self {
        Self { id: task.promise_id, run: Arc::clone(&task.run), key: task.key }
    }

    fn poll_task_end(&self, key: &mut Option<WaitKey>, waker: &Waker) -> Poll<Result<(), Error>> {
        let task = task::get_current_task_key(&self.run);
        let mut replaced = None;
        let poll_result = self.run.graph.lock().poll_wait(key, task, self.key, waker, &mut replaced);
        poll_result.map_err(Error::SelfDependent)
    }

    pub(crate) fn cancel_wait(&self, wait: Option<WaitKey>) {
        let _waker = wait.and_then(|wait| self.run.graph.lock().remove_wait(wait));
    }
}
