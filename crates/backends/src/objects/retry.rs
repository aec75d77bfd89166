//! The retry policy for object store requests.
//!
//! `object_store` retries each request with its own backoff. This HTTP layer also honours `Retry-After`, and limits
//! the total duration of an outage across all requests.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use parking_lot::Mutex;

use super::errors::describe_response;

/// How long every request may fail before the service counts as unavailable.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// The outage timeout for an endpoint that has never responded, and so may be misspelled.
const FIRST_RESPONSE_TIMEOUT: Duration = Duration::from_secs(15);
/// A longer `Retry-After` fails the request at once.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

/// These limits apply only to a request that keeps failing while others succeed.
pub(super) const RETRY_CONFIG: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(3),
        base: 4.0,
    },
    max_retries: 300,
    retry_timeout: Duration::from_secs(60),
};

/// Creates a [`RetryService`] for each of a store's HTTP clients.
#[derive(Debug)]
pub(super) struct RetryConnector;

impl HttpConnector for RetryConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(RetryService { client, availability: Mutex::default() }))
    }
}

#[derive(Debug)]
struct RetryService {
    client: HttpClient,
    availability: Mutex<Availability>,
}

#[derive(Debug, Default)]
struct Availability {
    has_responded: bool,
    /// The times of the first and the latest failure since the last success.
    outage: Option<(Instant, Instant)>,
}

impl Availability {
    /// Returns whether the failed request may be repeated.
    fn record_failure(&mut self, now: Instant) -> bool {
        let ongoing = self.outage.filter(|(_, latest)| now.duration_since(*latest) < OUTAGE_TIMEOUT);
        let start = ongoing.map_or(now, |(start, _)| start);
        self.outage = Some((start, now));
        now.duration_since(start) < if self.has_responded { OUTAGE_TIMEOUT } else { FIRST_RESPONSE_TIMEOUT }
    }
}

#[async_trait]
impl HttpService for RetryService {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = match self.client.execute(request).await {
            Ok(response) => response,
            Err(error) if self.availability.lock().record_failure(Instant::now()) => return Err(error),
            Err(error) => {
                let reason = cloud::format_root_cause(&error);
                return Err(build_final_error(format!("the request failed: {reason}")));
            }
        };
        let status = response.status();
        let may_retry = {
            let mut availability = self.availability.lock();
            availability.has_responded = true;
            if !matches!(status.as_u16(), 408 | 429 | 500 | 502..) {
                availability.outage = None;
                return Ok(response);
            }
            availability.record_failure(Instant::now())
        };
        let header = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        let delay = header.and_then(|value| parse_retry_after(value, Timestamp::now())).unwrap_or_default();
        if delay > MAX_RETRY_AFTER {
            let seconds = delay.as_secs();
            let reason = describe_response(status, &[]);
            return Err(build_final_error(format!("{reason}, with Retry-After of {seconds} seconds")));
        }
        if !may_retry {
            let body = response.into_body().bytes().await.unwrap_or_default();
            return Err(build_final_error(describe_response(status, &body)));
        }
        tokio::time::sleep(delay).await;
        Ok(response)
    }
}

/// An error of a kind that `object_store` does not retry.
fn build_final_error(reason: String) -> HttpError {
    HttpError::new_boxed(HttpErrorKind::Unknown, reason.into())
}

/// Parses a number of seconds or an HTTP date. Returns `None` for a date before `now`.
fn parse_retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    jiff::fmt::rfc2822::parse(value).ok()?.timestamp().duration_since(now).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_retry_after_as_seconds_or_date() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        let get_seconds = |value| parse_retry_after(value, now).map(|delay| delay.as_secs());
        assert_eq!(get_seconds("3"), Some(3));
        assert_eq!(get_seconds("Wed, 21 Oct 2015 07:28:07 GMT"), Some(7));
        assert_eq!(get_seconds("Wed, 21 Oct 2015 07:27:00 GMT"), None);
        assert_eq!(get_seconds("soon"), None);
    }

    #[test]
    fn outage_timeout_spans_requests_and_resets_after_inactivity() {
        let start = Instant::now();
        let record_failures = |has_responded| {
            let mut availability = Availability { has_responded, outage: None };
            [0, 14, 29, 31, 32, 100]
                .map(|seconds| availability.record_failure(start + Duration::from_secs(seconds)))
        };
        assert_eq!(record_failures(true), [true, true, true, false, false, true]);
        assert_eq!(record_failures(false), [true, true, false, false, false, true]);
    }
}
