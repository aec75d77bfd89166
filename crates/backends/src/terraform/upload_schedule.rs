//! Decides when the results in the journal are uploaded, and for how long a failed request is retried.

use std::time::{Duration, Instant};

use state::StoreError;

use crate::Environment;

/// The shortest delay between a result and its upload.
const MIN_DELAY: Duration = Duration::from_secs(2);
/// The longest delay, unless `TF_STATE_PERSIST_INTERVAL` is set. It equals Terraform's.
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(20);
/// Between those delays, uploads average this rate, so that their total size is linear in the run's duration.
const BYTES_PER_SECOND: u64 = 16 << 10;
/// The delay is at least this multiple of the previous upload's duration.
const IDLE_FACTOR: u32 = 10;
/// The duration of an outage after which requests are no longer retried, unless `CAIRN_BACKEND_RETRY_SECONDS` is set.
const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(90);
const MIN_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);

/// The timing of one run's requests.
pub(super) struct UploadSchedule {
    max_delay: Duration,
    retry_timeout: Duration,
    previous_duration: Duration,
    /// The start of the first request of the current outage.
    failing_since: Option<Instant>,
}

impl UploadSchedule {
    pub fn from_environment(environment: &Environment) -> Self {
        let read_seconds = |name: &str| environment.get(name)?.parse().ok().map(Duration::from_secs);
        Self {
            max_delay: read_seconds("TF_STATE_PERSIST_INTERVAL").unwrap_or(DEFAULT_MAX_DELAY),
            retry_timeout: read_seconds("CAIRN_BACKEND_RETRY_SECONDS").unwrap_or(DEFAULT_RETRY_TIMEOUT),
            previous_duration: Duration::ZERO,
            failing_since: None,
        }
    }

    /// Returns the delay between the oldest unsaved result and the upload of a document of about `byte_count` bytes.
    pub fn compute_upload_delay(&self, byte_count: u64) -> Duration {
        let delay = Duration::from_secs(byte_count / BYTES_PER_SECOND).max(MIN_DELAY).min(self.max_delay);
        delay.max(self.previous_duration * IDLE_FACTOR)
    }

    /// Makes the first failure of a request final.
    pub fn disable_retries(&mut self) {
        self.retry_timeout = Duration::ZERO;
    }

    /// Records a successful upload that began at `started`.
    pub fn record_success(&mut self, started: Instant) {
        // A request that an outage delayed does not predict the cost of the next.
        self.previous_duration = started.elapsed().min(DEFAULT_MAX_DELAY);
        self.failing_since = None;
    }

    /// Records a failed request that began at `started`. Returns the delay before a retry, if there is to be one.
    pub fn record_failure(&mut self, started: Instant, error: &StoreError) -> Option<Duration> {
        let outage = self.failing_since.get_or_insert(started).elapsed();
        let is_retried = matches!(error, StoreError::Unavailable { .. }) && outage < self.retry_timeout;
        is_retried.then(|| (outage / 4).clamp(MIN_RETRY_DELAY, MAX_RETRY_DELAY))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_grows_with_the_document_up_to_the_persist_interval() {
        let schedule = UploadSchedule::from_environment(&Environment::new());
        let delays =
            [0, 160 << 10, 100 << 20].map(|byte_count| schedule.compute_upload_delay(byte_count).as_secs());
        assert_eq!(delays, [2, 10, 20]);
    }
}
