//! Limits on concurrent provider calls and on processes.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::limiter::Limiter;

/// Limits on concurrent calls and on processes.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The limit shared by all providers.
    pub parallelism: Parallelism,
    /// The initial number of concurrent read-only calls per provider instance, unless `parallelism` has a limit.
    /// These calls reach a rate-limited service, so the default equals Terraform's. Throttling errors lower it.
    pub reads_per_instance: usize,
    /// The number to which the concurrent reads of remote objects may grow while their throughput does, unless
    /// `parallelism` has a limit.
    pub max_reads_per_instance: usize,
    /// A throttled read-only call is retried until its service has answered no call for this long. The default
    /// exceeds the period of a quota per minute.
    pub throttling_timeout: Duration,
    /// The maximum number of concurrent read-only calls to a provider without settings, or without an instance.
    pub local_reads: usize,
    /// The number of idle processes retained per provider. The least recently used exit first.
    pub idle_processes: usize,
    /// The idle timeout of the processes in excess of `idle_processes`.
    pub idle_timeout: Duration,
    /// The number of calls after which a process without settings is replaced, because providers retain memory for
    /// each call.
    pub calls_per_process: usize,
}

impl Limits {
    /// Returns an instance's limiters: for the reads of remote objects, and for its other read-only calls.
    pub(super) fn create_instance_limiters(&self, has_settings: bool) -> (Limiter, Limiter) {
        let (initial_limit, max_limit) = match (has_settings, self.parallelism.limit) {
            (false, _) => (self.local_reads, self.local_reads),
            (true, Some(limit)) => (limit.get(), limit.get()),
            (true, None) => (self.reads_per_instance, self.max_reads_per_instance),
        };
        (Limiter::new(initial_limit, max_limit), Limiter::new(initial_limit, initial_limit))
    }

    pub(super) fn create_local_semaphore(&self) -> Semaphore {
        create_semaphore(self.local_reads)
    }
}

fn create_semaphore(permit_count: usize) -> Semaphore {
    Semaphore::new(permit_count.clamp(1, Semaphore::MAX_PERMITS))
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            parallelism: Parallelism::default(),
            reads_per_instance: 10,
            max_reads_per_instance: 64,
            throttling_timeout: Duration::from_secs(65),
            local_reads: 64,
            idle_processes: 4,
            idle_timeout: Duration::from_secs(5),
            calls_per_process: 3_000,
        }
    }
}

/// An optional limit on all concurrent work. Each provider call acquires its own permit, so never call a provider
/// while holding one.
#[derive(Clone, Debug, Default)]
pub struct Parallelism {
    limit: Option<NonZeroUsize>,
    semaphore: Option<Arc<Semaphore>>,
}

impl Parallelism {
    /// Allows at most `limit` concurrent calls, or any number if it is `None`.
    pub fn new(limit: Option<NonZeroUsize>) -> Self {
        Self { limit, semaphore: limit.map(|limit| Arc::new(create_semaphore(limit.get()))) }
    }

    /// Waits for a permit, which is released on drop. Returns `None` if there is no limit.
    pub async fn acquire_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.semaphore.as_ref()?.acquire().await.ok()
    }
}
