//! Admits the read-only calls of one provider instance, under a limit that adapts to throttling.

use std::time::{Duration, Instant};

use lang::Str;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::concurrency::ConcurrencyEstimator;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(50);
/// The longest delay while the service answers other calls.
const SHORT_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(10);

pub(super) struct Limiter {
    semaphore: Semaphore,
    state: Mutex<LimiterState>,
}

struct LimiterState {
    estimator: ConcurrencyEstimator,
    /// The permits that are available or held. After the limit drops, the excess is withdrawn as calls end.
    permit_count: usize,
    running_count: usize,
    /// The time of the first throttling error since the last other response.
    throttled_since: Option<Instant>,
}

/// Admits one call and its retries.
pub(super) struct Permit<'a>(&'a Limiter);

impl Limiter {
    pub fn new(initial_limit: usize, max_limit: usize) -> Self {
        let [initial_limit, max_limit] =
            [initial_limit, max_limit].map(|limit| limit.clamp(1, Semaphore::MAX_PERMITS));
        let state = LimiterState {
            estimator: ConcurrencyEstimator::new(initial_limit, max_limit, Instant::now()),
            permit_count: initial_limit,
            running_count: 0,
            throttled_since: None,
        };
        Self { semaphore: Semaphore::new(initial_limit), state: Mutex::new(state) }
    }

    pub async fn acquire_permit(&self) -> Permit<'_> {
        // A call that had to wait continues the round, even if all others have ended meanwhile.
        let was_available = self.semaphore.try_acquire().map(|permit| permit.forget()).is_ok();
        if !was_available && let Ok(permit) = self.semaphore.acquire().await {
            permit.forget();
        }
        let mut state = self.state.lock();
        if was_available && state.running_count == 0 {
            state.estimator.restart_round(Instant::now());
        }
        state.running_count += 1;
        Permit(self)
    }
}

impl Permit<'_> {
    /// Records a response other than a throttling error to the attempt that began at `start_time`.
    pub fn record_response(&self, type_name: Option<&Str>, start_time: Instant) {
        let (mut state, now) = (self.0.state.lock(), Instant::now());
        state.throttled_since = None;
        state.estimator.record_response(type_name, now.saturating_duration_since(start_time), now);
    }

    /// Returns the delay before the next attempt, or `None` if the service has answered no call within `timeout`.
    pub fn record_throttling_error(&self, retry_count: u32, timeout: Duration) -> Option<Duration> {
        let mut state = self.0.state.lock();
        state.estimator.record_throttling_error();
        let outage = state.throttled_since.get_or_insert_with(Instant::now).elapsed();
        let max_delay = (outage / 2).clamp(SHORT_RETRY_DELAY, MAX_RETRY_DELAY);
        let delay = FIRST_RETRY_DELAY.saturating_mul(2_u32.saturating_pow(retry_count)).min(max_delay);
        // Jitter separates the calls that were rejected together.
        let jitter = 0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        (outage < timeout).then(|| delay.mul_f64(jitter))
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        let (limit, remaining_count) = (state.estimator.get_limit(), state.permit_count - 1);
        let added_count = limit.saturating_sub(remaining_count);
        let removed_count = self.0.semaphore.forget_permits(remaining_count.saturating_sub(limit));
        state.permit_count = remaining_count + added_count - removed_count;
        state.running_count -= 1;
        drop(state);
        self.0.semaphore.add_permits(added_count);
    }
}
