//! State in object storage: for each deployment, a journal and snapshots of it.
//!
//! Journal entries are numbered, and each is created with a conditional put that fails if its position exists.
//! Acquiring, renewing and releasing the lock are entries too. A writer that takes over an expired lease therefore
//! occupies the position that the previous holder would write next, which fences that holder permanently. Clocks
//! determine only when a takeover is allowed. No object is ever modified or deleted.

mod client;
mod credentials;
mod entry;
mod errors;
mod journal;
mod lease;
mod retry;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use state::StoreError;
use state::backend::{Backend, Catalog};

use self::client::Cloud;
pub(crate) use self::client::ObjectClient;
use self::journal::Journal;
use crate::Environment;
use crate::runtime::block_on;
use crate::settings::build_url_error;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const LEASE_RANGE: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(3600);

/// One stack's prefix in a bucket.
pub(crate) struct Bucket {
    pub objects: ObjectClient,
    lease: Duration,
}

impl Bucket {
    pub fn from_url(url: &str, environment: &Environment) -> Result<Self, StoreError> {
        let url = url::Url::parse(url).map_err(build_url_error)?;
        let cloud = Cloud::from_scheme(url.scheme())
            .ok_or_else(|| build_url_error("it must start with s3://, gs:// or az://"))?;
        let bucket = url
            .host_str()
            .filter(|_| url.username().is_empty() && url.password().is_none() && url.port().is_none());
        let bucket =
            bucket.ok_or_else(|| build_url_error("a bucket's name, and nothing else, must follow the //"))?;
        let (mut lease, mut options) = (DEFAULT_LEASE, Vec::new());
        for (name, value) in url.query_pairs() {
            if name == "lease" {
                let duration =
                    humantime::parse_duration(&value).ok().filter(|lease| LEASE_RANGE.contains(lease));
                lease = duration.ok_or_else(|| build_url_error("lease must be a duration from 1s to 1h"))?;
            } else {
                options.push((name.into(), value.into()));
            }
        }
        let prefix = object_store::path::Path::from_url_path(url.path()).map_err(build_url_error)?;
        Ok(Bucket { objects: ObjectClient::connect(cloud, bucket, prefix, options, environment)?, lease })
    }
}

impl Catalog for Bucket {
    fn location(&self) -> String {
        self.objects.location()
    }

    fn list_names(&self) -> Result<Vec<String>, StoreError> {
        block_on(self.objects.list_directories())
    }

    fn get_backend(&self, name: &str) -> Arc<dyn Backend> {
        Arc::new(Journal { objects: self.objects.create_child_client(name), lease: self.lease })
    }
}
