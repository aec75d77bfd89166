//! The processes of one provider.

use std::cmp::Reverse;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;

use super::Limits;
use super::worker::{Claim, Reservation, Worker, WorkerGuard};
use crate::ProviderFactory;

/// The minimum interval between evictions, so that a very short idle timeout does not cause a busy loop.
const MIN_EVICTION_INTERVAL: Duration = Duration::from_millis(10);

/// Launches processes on demand and never waits for capacity, so it cannot be part of a deadlock.
pub(super) struct Workers {
    factory: Arc<dyn ProviderFactory>,
    limits: Limits,
    state: Mutex<PoolState>,
}

#[derive(Default)]
struct PoolState {
    workers: Vec<Arc<Worker>>,
    is_evicting: bool,
}

impl Workers {
    pub(super) fn new(factory: Arc<dyn ProviderFactory>, limits: Limits) -> Arc<Self> {
        Arc::new(Self { factory, limits, state: Mutex::default() })
    }

    /// Acquires any worker for a call that needs no configuration, preferring one that has finished launching.
    pub(super) fn acquire_any_worker(self: &Arc<Self>) -> WorkerGuard {
        let mut state = self.state.lock();
        let ready = state.workers.iter().filter(|worker| worker.is_ready());
        let existing = ready.chain(&state.workers).find_map(Worker::try_acquire);
        existing.unwrap_or_else(|| self.launch_worker(&mut state, None))
    }

    /// Reserves a worker without instance settings. It stays unconfigured until the reservation is dropped.
    pub(super) fn reserve_worker(self: &Arc<Self>) -> Reservation {
        let mut state = self.state.lock();
        let ready = state.workers.iter().filter(|worker| worker.is_ready());
        let existing = ready.chain(&state.workers).find_map(Worker::try_reserve);
        existing.unwrap_or_else(|| Reservation::new(self.launch_worker(&mut state, None)))
    }

    /// Claims an unconfigured worker exclusively for one instance.
    pub(super) fn claim_worker(self: &Arc<Self>, claim: Claim) -> WorkerGuard {
        let mut state = self.state.lock();
        let existing = state.workers.iter().find_map(|worker| worker.try_claim(claim));
        existing.unwrap_or_else(|| self.launch_worker(&mut state, Some(claim)))
    }

    fn launch_worker(self: &Arc<Self>, state: &mut PoolState, claim: Option<Claim>) -> WorkerGuard {
        let guard = Worker::launch(self.factory.clone(), claim, self.limits.calls_per_process);
        state.workers.retain(|worker| !worker.has_exited());
        state.workers.push(guard.worker().clone());
        if state.workers.len() > self.limits.idle_processes && !state.is_evicting {
            state.is_evicting = true;
            tokio::spawn(run_eviction_loop(
                Arc::downgrade(self),
                self.limits.idle_timeout.max(MIN_EVICTION_INTERVAL),
            ));
        }
        guard
    }

    /// Retires the excess idle workers, and returns whether the pool still has more than `idle_processes` workers.
    fn evict_idle_workers(&self) -> bool {
        let mut state = self.state.lock();
        state.workers.retain(|worker| !worker.has_exited());
        let mut idle: Vec<_> =
            state.workers.iter().filter_map(|worker| Some((worker.get_idle_start_time()?, worker))).collect();
        idle.sort_by_key(|(since, _)| Reverse(*since));
        for (since, worker) in idle.into_iter().skip(self.limits.idle_processes) {
            if since.elapsed() >= self.limits.idle_timeout {
                worker.retire_if_idle();
            }
        }
        state.is_evicting = state.workers.len() > self.limits.idle_processes;
        state.is_evicting
    }

    pub(super) async fn request_stop(&self) {
        let workers = self.state.lock().workers.clone();
        join_all(workers.iter().map(|worker| worker.request_stop())).await;
    }

    pub(super) async fn retire_idle_workers(&self) {
        self.state.lock().workers.iter().for_each(Worker::retire_if_idle);
        self.factory.release().await;
    }

    pub(super) async fn shut_down_workers(&self) {
        let workers = std::mem::take(&mut self.state.lock().workers);
        join_all(workers.iter().map(|worker| worker.shut_down())).await;
        self.factory.release().await;
    }
}

async fn run_eviction_loop(workers: Weak<Workers>, period: Duration) {
    loop {
        tokio::time::sleep(period).await;
        if !workers.upgrade().is_some_and(|workers| workers.evict_idle_workers()) {
            return;
        }
    }
}
