//! Sends requests, with timeouts and retries.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime;

use crate::request::get_header;
use crate::{Error, NetworkOptions, Request, Response, ServiceError, Settings, format_root_cause};

/// The timeout for a response's headers, and for each read of its body.
const TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout for the headers is extended by the duration of the upload at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: u64 = 32 << 10;
const MAX_BODY_BYTES: usize = 2 << 30;

/// How often a transient failure is retried. The delay doubles after each attempt.
#[derive(Clone, Copy)]
pub struct RetryPolicy {
    /// The number of attempts after the first.
    pub max_retries: u64,
    /// The first delay.
    pub min_delay: Duration,
    /// The limit of every delay, including one that `Retry-After` requests.
    pub max_delay: Duration,
}

impl RetryPolicy {
    /// The policy for storage services.
    pub const DEFAULT: Self = Self::new(5);
    /// The policy for credential sources.
    pub(crate) const CREDENTIALS: Self = Self::new(2);

    /// A policy with delays from 200 ms to 20 s.
    pub const fn new(max_retries: u64) -> Self {
        RetryPolicy { max_retries, min_delay: Duration::from_millis(200), max_delay: Duration::from_secs(20) }
    }
}

/// An HTTP client that is built for the first request. Transports with equal options share their connections.
#[derive(Clone)]
pub struct Transport {
    options: Arc<NetworkOptions>,
    /// The clients for HTTP and for HTTPS. Only the second needs the root certificates, which are slow to load.
    clients: Arc<[OnceLock<ClientResult>; 2]>,
}

type ClientResult = Result<Arc<reqwest::Client>, Error>;

/// The options, TLS support and runtime of a client. Its connections are tasks of that runtime.
type ClientKey = (Arc<NetworkOptions>, bool, runtime::Id);

/// The clients that are in use.
static CLIENTS: Mutex<Vec<(ClientKey, Weak<reqwest::Client>)>> = Mutex::new(Vec::new());

impl Transport {
    /// Creates a transport without doing I/O.
    pub fn new(options: NetworkOptions) -> Self {
        Transport { options: Arc::new(options), clients: Arc::default() }
    }

    pub(crate) fn from_settings(settings: &Settings) -> Self {
        Self::new(NetworkOptions::from_environment(settings.environment(), settings.directory()))
    }

    /// Sends `request` until it gets a result that is not transient or `policy` is exhausted.
    pub async fn send_request(&self, request: Request, policy: RetryPolicy) -> Result<Response, Error> {
        let mut delay = policy.min_delay;
        for _ in 0..policy.max_retries {
            let retry_after = match self.send_once(request.clone()).await {
                Err(error) if error.is_transient() => None,
                Ok(response) if is_transient(&response) => {
                    get_header(&response, "retry-after").and_then(|seconds| seconds.parse().ok())
                }
                result => return result,
            };
            tokio::time::sleep(retry_after.map_or(delay, Duration::from_secs).min(policy.max_delay)).await;
            delay = delay.saturating_mul(2);
        }
        self.send_once(request).await
    }

    fn get_shared_client(&self, is_https: bool) -> ClientResult {
        let key = (self.options.clone(), is_https, runtime::Handle::current().id());
        let mut clients = CLIENTS.lock();
        clients.retain(|(_, client)| client.strong_count() > 0);
        if let Some(client) =
            clients.iter().filter(|(other, _)| *other == key).find_map(|(_, client)| client.upgrade())
        {
            return Ok(client);
        }
        let client = Arc::new(self.options.build_client(is_https)?);
        clients.push((key, Arc::downgrade(&client)));
        Ok(client)
    }

    async fn send_once(&self, request: Request) -> Result<Response, Error> {
        let is_https = request.uri().scheme_str() == Some("https");
        let client = self.clients[usize::from(is_https)].get_or_init(|| self.get_shared_client(is_https));
        let client = client.as_ref().map_err(Clone::clone)?;
        // The URL is omitted from errors, because its query may contain a token.
        let host = request.uri().host().unwrap_or_default().to_owned();
        let build_error = |error: reqwest::Error| {
            Error::Request(format!(
                "the request to {host} failed: {}",
                format_root_cause(&error.without_url())
            ))
        };
        let build_timeout_error = |_| Error::Request(format!("the request to {host} timed out"));
        let upload_duration = Duration::from_secs(request.body().len() as u64 / MIN_UPLOAD_BYTES_PER_SECOND);
        let pending = client.execute(request.try_into().map_err(build_error)?);
        let received = tokio::time::timeout(TIMEOUT + upload_duration, pending).await;
        let mut received = received.map_err(build_timeout_error)?.map_err(build_error)?;
        let mut body = Vec::new();
        while let Some(chunk) = tokio::time::timeout(TIMEOUT, received.chunk())
            .await
            .map_err(build_timeout_error)?
            .map_err(build_error)?
        {
            if body.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(Error::Settings(format!(
                    "the response of {host} exceeds {} MiB",
                    MAX_BODY_BYTES >> 20
                )));
            }
            body.extend_from_slice(&chunk);
        }
        let mut response = Response::new(body.into());
        *response.status_mut() = received.status();
        *response.headers_mut() = std::mem::take(received.headers_mut());
        Ok(response)
    }
}

fn is_transient(response: &Response) -> bool {
    !response.status().is_success() && ServiceError::from_response(response).is_transient()
}
