//! Lazy, once-only promises for tokio that report dependency cycles instead of hanging.
//!
//! Store one [`Promise`] for each computed value. The first request spawns the computation as a task, and all
//! requests share its result. Evaluation order follows from the awaits, and a long dependency chain uses no call
//! stack.
//!
//! ```
//! use promising::{Error, Promise, Wait};
//!
//! static FIRST: Promise<Result<u32, Error>> = Promise::new();
//! static SECOND: Promise<Result<u32, Error>> = Promise::new();
//!
//! fn get_first() -> Wait<'static, Result<u32, Error>> {
//!     FIRST.get_or_run(|| async { get_second().await?.clone() })
//! }
//!
//! fn get_second() -> Wait<'static, Result<u32, Error>> {
//!     SECOND.get_or_run(|| async { get_first().await?.clone() })
//! }
//!
//! # #[tokio::main] async fn main() {
//! let result = promising::run(async { get_first().await }).await;
//! let Ok(Err(Error::SelfDependent(cycle))) = result else { panic!("expected a cycle") };
//! assert_eq!(cycle.promises(), [FIRST.id().unwrap(), SECOND.id().unwrap()]);
//! # }
//! ```
//!
//! Each started promise has its own task. If that task panics or is cancelled, the waits for the promise return
//! [`Error::Unresolved`].
//!
//! # Cycles
//!
//! A task depends on every wait that it has polled and not dropped, as with `join`. When such waits form a cycle,
//! each wait on it fails with [`Error::SelfDependent`]. Waits that only lead to the cycle do not fail: they receive
//! the outputs of its tasks. Promises have no names, so match the [`Cycle`]'s ids against [`Promise::id`] to describe
//! it.
//!
//! Registering a wait does not search for cycles. A search for strongly connected components runs when no task is
//! runnable and every task waits for a promise, which never happens in a run without cycles. A task that waits for a
//! semaphore or a channel may also be blocked by a cycle, but cannot be distinguished from one that waits for I/O. So
//! the search also runs periodically when no task is runnable, at intervals that limit it to about 1% of the elapsed
//! time. A search starts only from waits added since the previous one.
//!
//! Cycles are detected among the tasks of one [`run`]. Any future may wait for a promise, but a wait from outside the
//! promise's run is treated as I/O.

#![warn(missing_docs)]

mod cycles;
mod error;
mod graph;
mod promise;
mod run;
mod runtime;
#[cfg(test)]
mod schedules;
mod spawn;
mod task;
mod wait;

pub use error::{Cycle, Error, PromiseId};
pub use graph::Statistics;
pub use promise::Promise;
pub use run::{get_statistics, run};
pub use spawn::{Task, spawn};
pub use wait::Wait;
