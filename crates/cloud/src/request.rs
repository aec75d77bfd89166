//! Builds requests and decodes responses.

use bytes::Bytes;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use crate::{Error, ServiceError};

/// A request with its complete body.
pub type Request = http::Request<Bytes>;
/// A response with its complete body.
pub type Response = http::Response<Bytes>;
/// Pairs of header name and value.
pub type Headers = Vec<(&'static str, String)>;

/// Every byte except RFC 3986's unreserved characters.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Builds a request. An invalid URL or header is an error that quotes neither.
pub fn build_request<N: AsRef<str>, V: AsRef<str>>(
    method: Method,
    url: &str,
    headers: &[(N, V)],
    body: impl Into<Bytes>,
) -> Result<Request, Error> {
    let body = body.into();
    let mut builder = http::Request::builder().uri(url);
    // Azure and Google require the length of an empty body too.
    if !body.is_empty() || matches!(method, Method::PUT | Method::POST) {
        builder = builder.header("content-length", body.len());
    }
    for (name, value) in headers {
        builder = builder.header(name.as_ref(), value.as_ref());
    }
    builder.method(method).body(body).map_err(|error| Error::Settings(format!("invalid request: {error}")))
}

/// Builds a POST request with `parameters` as a form.
pub(crate) fn build_form_request<N: AsRef<str>, V: AsRef<str>>(
    url: &str,
    parameters: &[(N, V)],
) -> Result<Request, Error> {
    let headers = [("content-type", "application/x-www-form-urlencoded")];
    build_request(Method::POST, url, &headers, encode_query(parameters))
}

/// Returns `response` if its status is 2xx.
pub fn check_status(response: Response) -> Result<Response, Error> {
    match response.status().is_success() {
        true => Ok(response),
        false => Err(ServiceError::from_response(&response).into()),
    }
}

/// S3 and Azure use this element as the root. STS nests it in another.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct XmlError {
    code: String,
    message: String,
    error: Option<Box<XmlError>>,
}

impl ServiceError {
    /// Extracts the code and message. The rest of the body is omitted, because it may quote the request.
    pub fn from_response(response: &Response) -> Self {
        let (code, message) = match serde_json::from_slice::<serde_json::Value>(response.body()) {
            Ok(document) => {
                let find_text = |pointers: &[&str]| {
                    let text = pointers.iter().find_map(|pointer| document.pointer(pointer)?.as_str());
                    text.unwrap_or_default().to_owned()
                };
                (
                    find_text(&["/__type", "/error", "/error/code", "/error/status"]),
                    find_text(&["/message", "/Message", "/error_description", "/error/message"]),
                )
            }
            Err(_) => {
                let root: XmlError = quick_xml::de::from_reader(&response.body()[..]).unwrap_or_default();
                root.error.map_or((root.code, root.message), |error| (error.code, error.message))
            }
        };
        // DynamoDB prefixes its codes with a namespace. A response to HEAD has no body.
        let code = get_header(response, "x-ms-error-code").or(code.rsplit('#').next()).unwrap_or_default();
        let message = message.lines().next().unwrap_or_default().trim_end_matches(['.', ' ']);
        ServiceError { status: response.status(), code: code.into(), message: message.into() }
    }
}

/// Returns the header `name`, if it is present and ASCII.
pub fn get_header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Decodes a 2xx response. The decoder's message is omitted, because it may quote a credential.
pub(crate) fn parse_json<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    serde_json::from_slice(check_status(response)?.body()).map_err(|_| build_format_error("JSON"))
}

/// Like [`parse_json`], for XML.
pub(crate) fn parse_xml<T: DeserializeOwned>(response: Response) -> Result<T, Error> {
    quick_xml::de::from_reader(&check_status(response)?.body()[..]).map_err(|_| build_format_error("XML"))
}

fn build_format_error(format: &str) -> Error {
    Error::Request(format!("the response is not the expected {format} document"))
}

pub(crate) fn encode_component(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Percent-encodes each segment of `path`.
pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode_component).collect::<Vec<_>>().join("/")
}

/// Percent-encodes `parameters` as a query string or form.
pub fn encode_query<N: AsRef<str>, V: AsRef<str>>(parameters: &[(N, V)]) -> String {
    let encode_pair = |(name, value): &(N, V)| {
        format!("{}={}", encode_component(name.as_ref()), encode_component(value.as_ref()))
    };
    parameters.iter().map(encode_pair).collect::<Vec<_>>().join("&")
}

/// Appends `parameters` to the query of `url`.
pub(crate) fn append_query(url: &str, parameters: &[(&str, &str)]) -> String {
    match parameters {
        [] => url.to_owned(),
        _ => format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, encode_query(parameters)),
    }
}

/// Normalizes a service's base URL, without a trailing slash. The default scheme is HTTPS.
pub(crate) fn parse_endpoint(name: &str, text: &str) -> Result<String, Error> {
    let text = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    match Url::parse(&text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && !url.authority().contains('@') => {
            Ok(url[..url::Position::AfterPath].trim_end_matches('/').to_owned())
        }
        _ => Err(Error::Settings(format!("{name} must be an HTTP or HTTPS URL without credentials"))),
    }
}

/// Checks a value that becomes part of a host name.
pub(crate) fn check_host_label(name: &str, value: &str) -> Result<(), Error> {
    match value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        true => Ok(()),
        false => {
            Err(Error::Settings(format!("{name} may contain only letters, digits and dashes, got {value:?}")))
        }
    }
}
