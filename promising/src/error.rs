//! Wait errors and promise identifiers.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// The error of a failed wait.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The promise depends, directly or transitively, on the waiting task.
    #[error("a promise depends on itself: {0}")]
    SelfDependent(Cycle),
    /// The promise's task panicked or was cancelled before it produced a value.
    #[error("a task ended without resolving its promise")]
    Unresolved,
}

/// A dependency cycle of promises. Cycles with the same edges are equal, whichever wait reported them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cycle(Arc<[PromiseId]>);

impl Cycle {
    pub(crate) fn new(mut promises: Vec<PromiseId>) -> Self {
        let oldest = promises.iter().enumerate().min_by_key(|(_, id)| **id).map_or(0, |(index, _)| index);
        promises.rotate_left(oldest);
        Self(promises.into())
    }

    /// The promises, oldest first. Each waits for the next, and the last waits for the first.
    pub fn promises(&self) -> &[PromiseId] {
        &self.0
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|id| write!(f, "{id} → "))?;
        self.0.first().map_or(Ok(()), |first| first.fmt(f))
    }
}

/// Identifies a started promise within the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PromiseId(u64);

impl PromiseId {
    pub(crate) fn allocate_next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl fmt::Display for PromiseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}
