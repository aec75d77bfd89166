//! Errors of settings, credential sources and requests.

use std::fmt;

use http::StatusCode;

/// The error codes with which AWS asks for a retry although the status is 400.
const THROTTLING_CODES: [&str; 5] = [
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "Throttling",
    "ThrottlingException",
];

/// A failure. `Display` is a lowercase clause without a final period, and contains no credential.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// An argument, environment variable or configuration file is invalid.
    #[error("{0}")]
    Settings(String),
    /// No credentials were found, or the selected source failed.
    #[error("{0}")]
    Credentials(String),
    /// No valid response was received.
    #[error("{0}")]
    Request(String),
    /// The service responded with an error.
    #[error(transparent)]
    Service(#[from] ServiceError),
}

impl Error {
    /// Whether the same operation may succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            Error::Settings(_) | Error::Credentials(_) => false,
            Error::Request(_) => true,
            Error::Service(error) => error.is_transient(),
        }
    }

    /// Prefixes the message with the credential source that failed, and preserves [`Error::is_transient`].
    pub(crate) fn attribute_to_source(self, source: &str) -> Self {
        let message = format!("cannot get credentials from {source}: {self}");
        if self.is_transient() { Error::Request(message) } else { Error::Credentials(message) }
    }
}

/// An error response of a service.
#[derive(Clone, Debug, thiserror::Error)]
pub struct ServiceError {
    /// The HTTP status.
    pub status: StatusCode,
    /// The service's error code, such as `NoSuchBucket`. Empty if the response has none.
    pub code: String,
    /// The first line of the service's message. Empty if the response has none.
    pub message: String,
}

impl ServiceError {
    fn describe_cause(&self) -> &'static str {
        match (&*self.code, self.status.as_u16()) {
            ("NoSuchBucket", _) => "the bucket does not exist",
            ("ContainerNotFound", _) => "the container does not exist",
            ("ExpiredToken" | "ExpiredTokenException" | "TokenRefreshRequired", _) => {
                "the credentials have expired"
            }
            ("RequestTimeTooSkewed", _) => "this machine's clock differs too much from the service's",
            (
                "PermanentRedirect" | "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException",
                _,
            ) => "the bucket is in another region",
            ("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "AuthenticationFailed", _)
            | (_, 401) => "the service rejected the credentials",
            (_, 403) => "access was denied",
            _ if self.is_transient() => "the service is unavailable",
            _ => "the service rejected the request",
        }
    }

    /// Whether the request should be retried.
    pub fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 429 | 500 | 502..) || THROTTLING_CODES.contains(&&*self.code)
    }
}

impl fmt::Display for ServiceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (status {}", self.describe_cause(), self.status.as_u16())?;
        let details = [&self.code, &self.message];
        details.iter().filter(|text| !text.is_empty()).try_for_each(|text| write!(f, ": {text}"))?;
        f.write_str(")")
    }
}

/// Formats the innermost source of `error`. The outer ones of a failed connection name only the client's layers.
pub fn format_root_cause(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.last().map_or_else(|| error.to_string(), ToString::to_string)
}

/// Formats `error` and each of its sources whose text it does not already include.
pub fn format_error_chain(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") },
    )
}
