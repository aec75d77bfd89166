//! Routes provider calls to processes.
//!
//! A provider instance claims a process and configures it; no other instance uses that process. Function calls use
//! any process of the same provider, and other calls without an instance use an unconfigured one.

mod concurrency;
mod credentials;
mod function;
mod instance;
mod lease;
mod limiter;
mod limits;
mod plugin;
mod plugins;
mod shared;
mod worker;
mod workers;

pub use credentials::CredentialSource;
pub use instance::ProviderInstance;
pub use lease::Lease;
pub use limits::{Limits, Parallelism};
pub use plugin::Plugin;
pub use plugins::Plugins;
pub use shared::SharedPlugins;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

/// The result of a spawned task, which any number of callers can await.
type SharedTask<T> = Shared<BoxFuture<'static, T>>;

/// Makes the result of `task` shareable. It is `cancelled()` if the task panicked or was aborted.
fn share_task<T: Clone + Send + Sync + 'static>(
    task: tokio::task::JoinHandle<T>,
    cancelled: fn() -> T,
) -> SharedTask<T> {
    task.map(move |result| result.unwrap_or_else(|_| cancelled())).boxed().shared()
}

fn diagnose_cancellation() -> crate::ProviderDiagnostics {
    let detail = "The provider was shut down before it was ready.";
    vec![lang::Diagnostic::error("Provider is not running", detail).into()]
}
