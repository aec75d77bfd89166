//! A service's rate limit on reads, and the retries of a provider's SDK.

use std::time::{Duration, Instant};

use lang::Value;
use parking_lot::Mutex;

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);

/// A token bucket, which starts full.
pub(crate) struct RateLimit {
    tokens_per_second: f64,
    capacity: f64,
    max_retries: u64,
    /// The number of tokens, and the time at which it was computed.
    tokens: Mutex<(f64, Instant)>,
}

impl RateLimit {
    /// Returns `None` unless the provider's `config` sets `rate_limit`.
    pub(crate) fn from_config(config: &Value) -> Option<Self> {
        let get_number = |name: &str| config.get(name)?.as_number()?.to_u64();
        let rate = get_number("rate_limit")?;
        let capacity = get_number("rate_burst").unwrap_or(rate) as f64;
        Some(Self {
            tokens_per_second: rate as f64,
            capacity,
            max_retries: get_number("max_retries").unwrap_or(0),
            tokens: Mutex::new((capacity, Instant::now())),
        })
    }

    /// Takes a token, retrying with exponential backoff and full jitter. Returns false if no attempt found one.
    pub(crate) async fn acquire_token(&self) -> bool {
        let mut delay = FIRST_RETRY_DELAY;
        for _ in 0..self.max_retries {
            if self.try_take_token() {
                return true;
            }
            let jitter = f64::from(uuid::Uuid::new_v4().as_fields().0) / f64::from(u32::MAX);
            tokio::time::sleep(delay.mul_f64(jitter)).await;
            delay = (delay * 2).min(MAX_RETRY_DELAY);
        }
        self.try_take_token()
    }

    fn try_take_token(&self) -> bool {
        let (mut tokens, now) = (self.tokens.lock(), Instant::now());
        let refill = now.duration_since(tokens.1).as_secs_f64() * self.tokens_per_second;
        let count = (tokens.0 + refill).min(self.capacity);
        let has_token = count >= 1.0;
        *tokens = (if has_token { count - 1.0 } else { count }, now);
        has_token
    }
}
