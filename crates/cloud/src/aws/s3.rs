//! The objects of an S3 bucket.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, StatusCode};
use serde::Deserialize;
use url::Url;

use super::{Client, sign_payload};
use crate::request::{append_query, encode_component, encode_path, parse_xml};
use crate::{Error, Headers, Response, build_request, check_status, get_header};

/// One bucket.
pub struct Bucket {
    client: Arc<Client>,
    /// The URL that precedes `/KEY`.
    url: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    #[serde(default)]
    contents: Vec<ListedObject>,
    next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListedObject {
    key: String,
}

impl Bucket {
    /// The bucket's name is part of the host unless `use_path_style` is set or that host would be invalid.
    pub fn new(client: Arc<Client>, name: &str, use_path_style: bool) -> Result<Self, Error> {
        if name.starts_with("arn:") || name.ends_with("--x-s3") {
            return Err(Error::Settings(format!(
                "bucket cannot be an ARN or a directory bucket, got {name:?}"
            )));
        }
        let endpoint = client.resolve_endpoint("s3", client.region())?;
        let is_domain = Url::parse(&endpoint).is_ok_and(|url| url.domain().is_some());
        // A wildcard certificate does not cover a name with dots.
        let is_label = |byte: u8| {
            matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')
                || (byte == b'.' && endpoint.starts_with("http:"))
        };
        let url =
            match !use_path_style && is_domain && (3..64).contains(&name.len()) && name.bytes().all(is_label)
            {
                true => endpoint.replacen("://", &format!("://{name}."), 1),
                false => format!("{endpoint}/{}", encode_component(name)),
            };
        Ok(Bucket { client, url })
    }

    /// Returns `None` if `key` does not exist. A missing bucket is an error.
    pub async fn get_object(
        &self,
        key: &str,
        query: &[(&str, &str)],
        headers: &Headers,
    ) -> Result<Option<Bytes>, Error> {
        match self.send_request(Method::GET, key, query, headers, Bytes::new()).await {
            Err(Error::Service(error)) if error.code == "NoSuchKey" => Ok(None),
            // Any other 404 may come from a wrong bucket or endpoint, in which case listing fails too.
            Err(Error::Service(error)) if error.status == StatusCode::NOT_FOUND => {
                self.list_keys(key).await.map(|_| None)
            }
            result => Ok(Some(result?.into_body())),
        }
    }

    /// Returns the response, or `None` if a condition in `headers` failed.
    pub async fn put_object(
        &self,
        key: &str,
        headers: &Headers,
        body: Bytes,
    ) -> Result<Option<Response>, Error> {
        match self.send_request(Method::PUT, key, &[], headers, body).await {
            Err(Error::Service(error))
                if error.status == StatusCode::PRECONDITION_FAILED
                    || error.code == "ConditionalRequestConflict" =>
            {
                Ok(None)
            }
            result => result.map(Some),
        }
    }

    /// Succeeds if `key` does not exist.
    pub async fn delete_object(&self, key: &str) -> Result<(), Error> {
        match self.send_request(Method::DELETE, key, &[], &Vec::new(), Bytes::new()).await {
            Err(Error::Service(error)) if error.code == "NoSuchKey" => Ok(()),
            result => result.map(drop),
        }
    }

    /// Deletes `key` if it has `etag`. Fails if it has another, or does not exist. Some services that are compatible
    /// with S3 ignore the condition.
    pub async fn delete_matching_object(&self, key: &str, etag: &str) -> Result<(), Error> {
        self.send_request(Method::DELETE, key, &[], &vec![("if-match", etag.into())], Bytes::new())
            .await
            .map(drop)
    }

    /// Lists the keys that start with `prefix`.
    pub async fn list_keys(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let (mut keys, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut query = vec![("list-type", "2"), ("prefix", prefix)];
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let page: Listing =
                parse_xml(self.send_request(Method::GET, "", &query, &Vec::new(), Bytes::new()).await?)?;
            keys.extend(page.contents.into_iter().map(|object| object.key));
            token = page.next_continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(keys);
            }
        }
    }

    async fn send_request(
        &self,
        method: Method,
        key: &str,
        query: &[(&str, &str)],
        headers: &Headers,
        body: Bytes,
    ) -> Result<Response, Error> {
        let (client, path) = (&self.client, encode_path(key));
        let format_url = |path: &str| append_query(&format!("{}/{path}", self.url), query);
        let request = build_request(method, &format_url(&path), headers, body)?;
        let mut request =
            sign_payload("s3", client.region(), &client.get_credential().await?, request).await?;
        // The HTTP client would remove these segments, which are part of the key. S3 decodes the path before it
        // verifies the signature.
        if key.split('/').any(|segment| matches!(segment, "." | ".."))
            && let Ok(uri) = format_url(&encode_component(key)).parse()
        {
            *request.uri_mut() = uri;
        }
        let response = client.send_request(request).await?;
        match get_header(&response, "x-amz-bucket-region") {
            Some(region)
                if matches!(response.status().as_u16(), 301 | 307 | 400) && region != client.region() =>
            {
                Err(Error::Settings(format!("the bucket is in the region {region}, not {}", client.region())))
            }
            _ => check_status(response),
        }
    }
}
