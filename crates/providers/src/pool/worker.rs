//! One launched provider and its usage counts.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use lang::Value;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, OnceCell};
use tokio::task::AbortHandle;
use tokio::time::Instant;

use super::{SharedTask, diagnose_cancellation, share_task};
use crate::{Provider, ProviderDiagnostics, ProviderFactory};

type LaunchResult = Result<Arc<dyn Provider>, ProviderDiagnostics>;

/// A provider process, from the start of its launch until it exits.
pub(super) struct Worker {
    launch: SharedTask<LaunchResult>,
    abort_launch: AbortHandle,
    usage: Mutex<Usage>,
    /// The number of stop requests sent to it.
    stop_count: AtomicUsize,
    stop_requested: Notify,
    call_count: AtomicUsize,
    call_limit: usize,
    ended: OnceCell<()>,
    /// Its configuration, which is redacted from the replies to calls without an instance.
    pub(super) secrets: OnceLock<Value>,
}

struct Usage {
    guard_count: usize,
    last_used: Instant,
    claim: Option<Claim>,
    /// The number of calls that require it to stay unconfigured.
    reservation_count: usize,
    /// It accepts no new work, and exits when the last guard is dropped.
    retired: bool,
}

/// The kind of claim that a provider instance has on a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Claim {
    /// The provider has no settings, so any other process is equivalent.
    Replaceable,
    /// A provider with settings may rely on locks within its one process.
    Pinned,
}

/// Prevents a worker from being shut down as idle.
pub(super) struct WorkerGuard(Arc<Worker>);

/// Prevents a worker from being configured with any settings.
pub(super) struct Reservation(WorkerGuard);

impl Worker {
    /// Launches a provider from `factory` in the background.
    pub(super) fn launch(
        factory: Arc<dyn ProviderFactory>,
        claim: Option<Claim>,
        call_limit: usize,
    ) -> WorkerGuard {
        let task = tokio::spawn(async move { factory.launch().await });
        WorkerGuard(Arc::new(Self {
            abort_launch: task.abort_handle(),
            launch: share_task(task, || Err(diagnose_cancellation())),
            usage: Mutex::new(Usage {
                guard_count: 1,
                last_used: Instant::now(),
                claim,
                reservation_count: 0,
                retired: false,
            }),
            stop_count: AtomicUsize::new(0),
            stop_requested: Notify::new(),
            call_count: AtomicUsize::new(0),
            call_limit,
            ended: OnceCell::new(),
            secrets: OnceLock::new(),
        }))
    }

    pub(super) async fn wait_for_provider(&self) -> LaunchResult {
        self.launch.clone().await
    }

    /// Returns the result of the launch, or `None` while it is pending.
    fn peek_launch_result(&self) -> Option<&LaunchResult> {
        if self.launch.peek().is_none() && self.abort_launch.is_finished() {
            futures::FutureExt::now_or_never(self.launch.clone());
        }
        self.launch.peek()
    }

    pub(super) fn is_ready(&self) -> bool {
        self.peek_launch_result().is_some()
    }

    fn is_dead(&self) -> bool {
        self.peek_launch_result()
            .is_some_and(|launched| !launched.as_ref().is_ok_and(|provider| provider.is_alive()))
    }

    pub(super) fn is_retired(&self) -> bool {
        self.usage.lock().retired
    }

    /// Whether it has exited and no shutdown is pending.
    pub(super) fn has_exited(&self) -> bool {
        self.ended.initialized() || (self.is_dead() && !self.is_retired())
    }

    /// Returns a guard, unless the worker has crashed or is retired.
    pub(super) fn try_acquire(self: &Arc<Self>) -> Option<WorkerGuard> {
        self.try_acquire_if(|_| true)
    }

    /// Claims the worker for a provider instance. Returns `None` if it is unavailable.
    pub(super) fn try_claim(self: &Arc<Self>, claim: Claim) -> Option<WorkerGuard> {
        self.try_acquire_if(|usage| {
            let is_free =
                usage.claim.is_none() && (usage.reservation_count == 0 || claim == Claim::Replaceable);
            if is_free {
                usage.claim = Some(claim);
            }
            is_free
        })
    }

    /// Reserves the worker for a call that must not observe any instance's settings. Returns `None` if it has such
    /// settings.
    pub(super) fn try_reserve(self: &Arc<Self>) -> Option<Reservation> {
        let guard = self.try_acquire_if(|usage| {
            let has_no_settings = usage.claim != Some(Claim::Pinned);
            usage.reservation_count += usize::from(has_no_settings);
            has_no_settings
        });
        guard.map(Reservation)
    }

    fn try_acquire_if(self: &Arc<Self>, accept: impl FnOnce(&mut Usage) -> bool) -> Option<WorkerGuard> {
        let mut usage = self.usage.lock();
        if usage.retired || self.is_dead() || !accept(&mut usage) {
            return None;
        }
        usage.guard_count += 1;
        Some(WorkerGuard(self.clone()))
    }

    /// The time at which it became idle, or `None` if it is in use or retired.
    pub(super) fn get_idle_start_time(&self) -> Option<Instant> {
        let usage = self.usage.lock();
        (usage.guard_count == 0 && !usage.retired).then_some(usage.last_used)
    }

    /// Shuts the worker down once its last guard is dropped.
    pub(super) fn mark_retired(self: &Arc<Self>) {
        self.retire_if(|_| true);
    }

    pub(super) fn retire_if_idle(self: &Arc<Self>) {
        self.retire_if(|usage| usage.guard_count == 0);
    }

    fn retire_if(self: &Arc<Self>, condition: impl FnOnce(&Usage) -> bool) {
        let mut usage = self.usage.lock();
        if condition(&usage) {
            usage.retired = true;
            self.shut_down_if_unused(&usage);
        }
    }

    /// A graceful shutdown needs a runtime; without one, dropping the provider kills its process.
    fn shut_down_if_unused(self: &Arc<Self>, usage: &Usage) {
        if let (true, 0, Ok(runtime)) = (usage.retired, usage.guard_count, Handle::try_current()) {
            let worker = self.clone();
            runtime.spawn(async move { worker.shut_down().await });
        }
    }

    /// Shuts the worker down immediately and waits for it to exit.
    pub(super) async fn shut_down(&self) {
        self.usage.lock().retired = true;
        self.abort_launch.abort();
        let shut_down = async || {
            if let Ok(provider) = self.wait_for_provider().await {
                provider.shutdown().await;
            }
        };
        self.ended.get_or_init(shut_down).await;
    }

    pub(super) async fn request_stop(&self) {
        self.stop_count.fetch_add(1, Ordering::Relaxed);
        self.stop_requested.notify_waiters();
        if let Some(Ok(provider)) = self.peek_launch_result() {
            provider.stop().await;
        }
    }

    /// Returns once any stop has been requested.
    pub(super) async fn wait_for_stop_request(&self) {
        let requested = self.stop_requested.notified();
        if self.stop_count() == 0 {
            requested.await;
        }
    }

    /// Counts a call, and retires a replaceable worker when the count reaches `call_limit`.
    pub(super) fn count_call(self: &Arc<Self>) {
        if self.call_count.fetch_add(1, Ordering::Relaxed) + 1 == self.call_limit {
            self.retire_if(|usage| usage.claim != Some(Claim::Pinned));
        }
    }

    pub(super) fn has_reached_call_limit(&self) -> bool {
        self.call_count.load(Ordering::Relaxed) >= self.call_limit && self.is_retired()
    }

    pub(super) fn stop_count(&self) -> usize {
        self.stop_count.load(Ordering::Relaxed)
    }
}

impl WorkerGuard {
    pub(super) fn worker(&self) -> &Arc<Worker> {
        &self.0
    }
}

impl Reservation {
    /// Reserves a worker that was launched without a claim, and that no other task can access yet.
    pub(super) fn new(guard: WorkerGuard) -> Self {
        guard.0.usage.lock().reservation_count += 1;
        Self(guard)
    }

    pub(super) fn clone_guard(&self) -> WorkerGuard {
        self.0.clone()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.worker().usage.lock().reservation_count -= 1;
    }
}

impl Clone for WorkerGuard {
    fn clone(&self) -> Self {
        self.0.usage.lock().guard_count += 1;
        Self(self.0.clone())
    }
}

impl Drop for WorkerGuard {
    fn drop(&mut self) {
        let mut usage = self.0.usage.lock();
        usage.guard_count -= 1;
        if usage.guard_count == 0 {
            usage.last_used = Instant::now();
            self.0.shut_down_if_unused(&usage);
        }
    }
}
