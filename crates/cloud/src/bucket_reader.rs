//! Blocking reads of a bucket, for callers that have no runtime.

use tokio::runtime::{Builder, Runtime};

use crate::{Error, aws, google};

/// A bucket of either service.
pub enum AnyBucket {
    /// An S3 bucket.
    S3 {
        /// The bucket.
        bucket: aws::Bucket,
        /// The version of the objects to read, instead of the latest.
        version: Option<String>,
    },
    /// A Cloud Storage bucket.
    Gcs(Box<google::Bucket>),
}

/// Reads a bucket on a runtime of its own.
pub struct BucketReader {
    bucket: AnyBucket,
    runtime: Runtime,
}

impl BucketReader {
    /// Starts the runtime, and sends no request.
    pub fn new(bucket: AnyBucket) -> std::io::Result<Self> {
        Ok(Self { bucket, runtime: Builder::new_current_thread().enable_all().build()? })
    }

    /// Returns `None` if `key` does not exist.
    pub fn read_object(&self, key: &str) -> Result<Option<Vec<u8>>, Error> {
        let bytes = match &self.bucket {
            AnyBucket::S3 { bucket, version } => {
                let query = Vec::from_iter(version.as_deref().map(|version| ("versionId", version)));
                self.runtime.block_on(bucket.get_object(key, &query, &Vec::new()))?
            }
            AnyBucket::Gcs(bucket) => self.runtime.block_on(bucket.get_object(key, &Vec::new()))?,
        };
        Ok(bytes.map(Into::into))
    }

    /// Lists the keys that start with `prefix`.
    pub fn list_keys(&self, prefix: &str) -> Result<Vec<String>, Error> {
        match &self.bucket {
            AnyBucket::S3 { bucket, .. } => self.runtime.block_on(bucket.list_keys(prefix)),
            AnyBucket::Gcs(bucket) => self.runtime.block_on(bucket.list_names(prefix, true)),
        }
    }
}
