//! Lazy promises.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::wait::Cell;
use crate::{PromiseId, Wait, spawn};

/// A value that is computed at most once, on the first request, and shared by all requests.
///
/// It takes two words and allocates nothing until it is started.
pub struct Promise<T> {
    cell: OnceLock<Arc<Cell<T>>>,
}

impl<T> Promise<T> {
    /// Creates a promise that has not started.
    pub const fn new() -> Self {
        Self { cell: OnceLock::new() }
    }

    /// Returns the value if the promise is resolved, without starting it.
    pub fn peek(&self) -> Option<&T> {
        self.cell.get()?.value.get()
    }

    /// The id under which this promise appears in a [`Cycle`](crate::Cycle), once it has started.
    pub fn id(&self) -> Option<PromiseId> {
        self.cell.get().map(|cell| cell.handle.id)
    }
}

impl<T: Send + Sync + 'static> Promise<T> {
    /// Starts `work` unless the promise has already started, and returns a future for the promise's value.
    ///
    /// Only the first caller's `work` is called. Its future becomes a task of the current run.
    /// A method that returns the [`Wait`] itself may be used by its own work, which the compiler
    /// does not allow of an `async fn` whose future must be `Send`.
    ///
    /// # Panics
    ///
    /// If the promise has not started and the caller is outside a [`run`](crate::run).
    pub fn get_or_run<F>(&self, work: impl FnOnce() -> F) -> Wait<'_, T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        self.get_or_start_cell(work).create_wait()
    }

    /// Like [`get_or_run`](Self::get_or_run), but returns no [`Wait`].
    pub fn start_task<F>(&self, work: impl FnOnce() -> F)
    where
        F: Future<Output = T> + Send + 'static,
    {
        self.get_or_start_cell(work);
    }

    fn get_or_start_cell<F>(&self, work: impl FnOnce() -> F) -> &Cell<T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        if let Some(cell) = self.cell.get() {
            return cell;
        }
        // Register the task before publishing the cell. A caller that loses the race drops its task.
        let (task, handle) = spawn::register_task();
        let id = handle.id;
        let cell = self.cell.get_or_init(|| Cell::new(handle));
        if cell.handle.id == id {
            spawn::spawn_registered_task(task, Arc::clone(cell), work(), std::convert::identity);
        }
        cell
    }
}

impl<T> Default for Promise<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: fmt::Debug> fmt::Debug for Promise<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Promise").field("id", &self.id()).field("value", &self.peek()).finish()
    }
}
