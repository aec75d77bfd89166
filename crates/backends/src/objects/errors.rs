//! Words the errors of `object_store`, whose own text has the request's URL, its retry settings and the response body.

use cloud::ServiceError;
use http::StatusCode;
use object_store::RetryError;
use object_store::client::HttpError;

use crate::runtime::format_error_chain;

/// Returns a lowercase clause that describes `error`.
pub(super) fn describe_error(error: &object_store::Error) -> String {
    let first: &(dyn std::error::Error + 'static) = error;
    let mut causes = std::iter::successors(Some(first), |cause| cause.source());
    let reason = causes.find_map(|cause| {
        if let Some(request_error) = cause.downcast_ref::<RetryError>() {
            let body = request_error.body().unwrap_or_default();
            return Some(describe_response(request_error.status()?, body.as_bytes()));
        }
        if let Some(cloud_error) = cause.downcast_ref::<cloud::Error>() {
            return Some(cloud_error.to_string());
        }
        Some(cloud::format_root_cause(cause.downcast_ref::<HttpError>()?))
    });
    reason.unwrap_or_else(|| format_error_chain(error))
}

/// Describes an error response by its code and message.
pub(super) fn describe_response(status: StatusCode, body: &[u8]) -> String {
    let mut response = cloud::Response::new(body.to_vec().into());
    *response.status_mut() = status;
    ServiceError::from_response(&response).to_string()
}
