//! Estimates how many concurrent calls a provider's service accepts.
//!
//! A service throttles either with errors or, if the provider retries, only with longer latencies. Both lower the
//! *useful concurrency*: the completed calls per second, multiplied by their unthrottled latency. After each round of
//! calls the limit is set slightly above that value. It therefore grows while throughput follows it, and settles
//! just above the service's capacity.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use lang::Str;

/// The growth per round until the first sign of throttling.
const INITIAL_GAIN: f64 = 2.0;
/// The growth per round after that. The excess calls wait in retries, which delay the end of a refresh.
const STEADY_GAIN: f64 = 1.15;
/// The fraction of the limit that must be useful for the initial growth to continue.
const MIN_UTILIZATION: f64 = 0.8;
/// The number of calls that determine the first latency estimate of a resource type.
const FIRST_BATCH_SIZE: u32 = 10;
/// The number of calls that determine each later estimate.
const BATCH_SIZE: u32 = 32;

/// Computes a concurrency limit from the outcomes of calls. It does no I/O.
pub(super) struct ConcurrencyEstimator {
    limit: usize,
    initial_limit: usize,
    max_limit: usize,
    /// Only errors lower it below `initial_limit`, because latency also varies for other reasons.
    min_limit: usize,
    is_growing_quickly: bool,
    previous_useful_concurrency: f64,
    round: Round,
    latencies: HashMap<Str, LatencyEstimate>,
}

/// As many successful calls as the limit.
struct Round {
    start_time: Instant,
    call_count: usize,
    /// The sum of the calls' unthrottled latencies.
    useful_time: Duration,
    has_throttling_error: bool,
}

/// The unthrottled latency of one resource type: the lowest mean of a batch of calls.
#[derive(Default)]
struct LatencyEstimate {
    lowest_mean: Option<Duration>,
    batch_time: Duration,
    batch_size: u32,
}

impl Round {
    fn new(start_time: Instant) -> Self {
        Self { start_time, call_count: 0, useful_time: Duration::ZERO, has_throttling_error: false }
    }
}

impl LatencyEstimate {
    /// Returns the useful time that the call adds. The first batch counts only once it is complete.
    fn record_latency(&mut self, latency: Duration) -> Duration {
        self.batch_time += latency;
        self.batch_size += 1;
        let lowest_mean = self.lowest_mean;
        if self.batch_size < lowest_mean.map_or(FIRST_BATCH_SIZE, |_| BATCH_SIZE) {
            return lowest_mean.unwrap_or_default();
        }
        let (batch_time, mean) = (self.batch_time, self.batch_time / self.batch_size);
        *self = Self { lowest_mean: Some(lowest_mean.unwrap_or(mean).min(mean)), ..Self::default() };
        lowest_mean.unwrap_or(batch_time)
    }
}

impl ConcurrencyEstimator {
    pub fn new(initial_limit: usize, max_limit: usize, now: Instant) -> Self {
        Self {
            limit: initial_limit,
            initial_limit,
            max_limit: max_limit.max(initial_limit),
            min_limit: initial_limit,
            is_growing_quickly: true,
            previous_useful_concurrency: 0.0,
            round: Round::new(now),
            latencies: HashMap::new(),
        }
    }

    pub fn get_limit(&self) -> usize {
        self.limit
    }

    /// Discards the current round's measurements, because time without calls is not evidence of throttling.
    pub fn restart_round(&mut self, now: Instant) {
        self.round = Round { has_throttling_error: self.round.has_throttling_error, ..Round::new(now) };
    }

    pub fn record_throttling_error(&mut self) {
        self.round.has_throttling_error = true;
    }

    /// Records a call that the service answered. Without a `type_name`, its latency is ignored.
    pub fn record_response(&mut self, type_name: Option<&Str>, latency: Duration, now: Instant) {
        if let Some(type_name) = type_name {
            let estimate = self.latencies.entry(type_name.clone()).or_default();
            self.round.useful_time += estimate.record_latency(latency);
        }
        self.round.call_count += 1;
        if self.round.call_count >= self.limit {
            self.finish_round(now);
        }
    }

    fn finish_round(&mut self, now: Instant) {
        let round = std::mem::replace(&mut self.round, Round::new(now));
        let elapsed = now.saturating_duration_since(round.start_time).max(Duration::from_nanos(1));
        let useful = round.useful_time.div_duration_f64(elapsed).min(self.limit as f64);
        self.is_growing_quickly &=
            !round.has_throttling_error && useful >= MIN_UTILIZATION * self.limit as f64;
        let (gain, min_limit) = match (round.has_throttling_error, self.is_growing_quickly) {
            (true, _) => (1.0, self.min_limit / 2),
            (false, true) => (INITIAL_GAIN, self.min_limit + 1),
            (false, false) => (STEADY_GAIN, self.min_limit + 1),
        };
        self.min_limit = min_limit.clamp(1, self.initial_limit);
        // One slow round must not discard the estimate.
        let target = useful.max(std::mem::replace(&mut self.previous_useful_concurrency, useful)) * gain;
        self.limit = (target.ceil() as usize + 1).clamp(self.min_limit, self.max_limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LATENCY: Duration = Duration::from_millis(100);

    /// Runs 40 rounds against a service that serves `capacity` calls at once, and returns the last limit.
    fn run_rounds(estimator: &mut ConcurrencyEstimator, capacity: usize, has_errors: bool) -> usize {
        let type_name = Str::from("a");
        for _ in 0..40 {
            let limit = estimator.get_limit();
            let duration = LATENCY.mul_f64((limit as f64 / capacity as f64).max(1.0));
            if has_errors && limit > capacity {
                estimator.record_throttling_error();
            }
            let (latency, now) =
                (if has_errors { LATENCY } else { duration }, estimator.round.start_time + duration);
            (0..limit).for_each(|_| estimator.record_response(Some(&type_name), latency, now));
        }
        estimator.get_limit()
    }

    #[test]
    fn limit_settles_just_above_capacity() {
        for (capacity, has_errors, expected) in [
            (1000, false, 64..=64),
            (30, false, 30..=38),
            (30, true, 30..=34),
            (2, false, 10..=14),
            (2, true, 2..=4),
        ] {
            let limit =
                run_rounds(&mut ConcurrencyEstimator::new(10, 64, Instant::now()), capacity, has_errors);
            assert!(expected.contains(&limit), "capacity {capacity}, errors {has_errors}: limit {limit}");
        }
    }

    #[test]
    fn limit_recovers_up_to_its_maximum() {
        let mut estimator = ConcurrencyEstimator::new(20, 20, Instant::now());
        assert!(run_rounds(&mut estimator, 2, true) <= 4);
        assert_eq!(run_rounds(&mut estimator, 1000, true), 20);
    }
}
