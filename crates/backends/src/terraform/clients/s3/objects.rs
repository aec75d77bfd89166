//! Reads and writes objects with the backend's encryption, ACL, tags and checksum.

use base64::prelude::*;
use bytes::Bytes;
use cloud::aws::Bucket;
use cloud::{Error, Headers, Response};
use state::StoreError;

use super::super::remote::{JSON_CONTENT_TYPE, decode_key};
use crate::terraform::BackendSettings;

pub(super) struct Objects {
    pub bucket: Bucket,
    /// The customer's key, which reads need too.
    read_headers: Headers,
    state_headers: Headers,
    lock_headers: Headers,
    sends_checksum: bool,
}

impl Objects {
    pub fn new(bucket: Bucket, settings: &BackendSettings) -> Result<Self, StoreError> {
        let customer_key = settings.get_string("sse_customer_key");
        let customer_key =
            customer_key.map(|text| decode_key(settings, "sse_customer_key", text)).transpose()?;
        let mut read_headers = Headers::new();
        let mut headers = vec![(JSON_CONTENT_TYPE.0, JSON_CONTENT_TYPE.1.to_owned())];
        if settings.get_bool("encrypt") == Some(true) {
            if let Some(key_id) = settings.get_string("kms_key_id") {
                headers.push(("x-amz-server-side-encryption", "aws:kms".into()));
                headers.push(("x-amz-server-side-encryption-aws-kms-key-id", key_id.into()));
            } else if let Some(key) = customer_key {
                read_headers = vec![
                    ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                    ("x-amz-server-side-encryption-customer-key", BASE64_STANDARD.encode(&key)),
                    (
                        "x-amz-server-side-encryption-customer-key-md5",
                        BASE64_STANDARD.encode(cloud::compute_md5(&key)),
                    ),
                ];
                headers.extend(read_headers.clone());
            } else {
                headers.push(("x-amz-server-side-encryption", "AES256".into()));
            }
        }
        headers.extend(settings.get_string("acl").map(|acl| ("x-amz-acl", acl.into())));
        let [state_headers, mut lock_headers] = ["state_tags", "lock_tags"].map(|name| {
            let tags = Vec::from_iter(settings.get_string_map(name));
            let tagging = (!tags.is_empty()).then(|| ("x-amz-tagging", cloud::encode_query(&tags)));
            headers.iter().cloned().chain(tagging).collect::<Headers>()
        });
        lock_headers.push(("if-none-match", "*".into()));
        let sends_checksum = settings.get_bool("skip_s3_checksum") != Some(true);
        Ok(Objects { bucket, read_headers, state_headers, lock_headers, sends_checksum })
    }

    pub async fn read_object(&self, key: &str) -> Result<Option<Bytes>, Error> {
        self.bucket.get_object(key, &[], &self.read_headers).await
    }

    pub async fn write_state(&self, key: &str, bytes: &[u8]) -> Result<(), Error> {
        let response = self.put_object(key, &self.state_headers, bytes).await?;
        response.map(drop).ok_or_else(|| Error::Request("the write conflicted with another request".into()))
    }

    /// Returns `None` if the lock file exists.
    pub async fn create_lock_file(&self, key: &str, bytes: &[u8]) -> Result<Option<Response>, Error> {
        self.put_object(key, &self.lock_headers, bytes).await
    }

    async fn put_object(
        &self,
        key: &str,
        headers: &Headers,
        bytes: &[u8],
    ) -> Result<Option<Response>, Error> {
        let mut headers = headers.clone();
        if self.sends_checksum {
            headers.push(("x-amz-sdk-checksum-algorithm", "SHA256".into()));
            headers.push(("x-amz-checksum-sha256", BASE64_STANDARD.encode(cloud::compute_sha256(bytes))));
        }
        self.bucket.put_object(key, &headers, Bytes::copy_from_slice(bytes)).await
    }
}
