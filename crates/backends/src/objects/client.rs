//! A client for the objects under one prefix in S3, Cloud Storage or Azure Blob Storage.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::path::Path;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use state::StoreError;

use super::credentials::{ChainSettings, UseChain};
use super::errors::describe_error;
use super::retry::{RETRY_CONFIG, RetryConnector};
use crate::Environment;

/// A snapshot is one request, so the total timeout is long and `read_timeout` detects a stalled connection.
const TIMEOUTS: [(&str, &str); 2] = [("timeout", "10m"), ("read_timeout", "60s")];
const CHECKSUM_OPTION: &str = "checksum_algorithm";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cloud {
    S3,
    Google,
    Azure,
}

type ConnectResult = Result<Box<dyn ObjectStore>, Error>;
type Connect = Box<dyn FnOnce() -> ConnectResult + Send>;

#[derive(Clone)]
pub(crate) struct ObjectClient {
    /// Built lazily, since that loads the system's root certificates.
    store: Arc<LazyLock<ConnectResult, Connect>>,
    /// `SCHEME://BUCKET`, with the endpoint if it is not the cloud's default.
    bucket: (String, String),
    prefix: Path,
}

impl Cloud {
    const ALL: [Cloud; 3] = [Cloud::S3, Cloud::Google, Cloud::Azure];

    pub fn from_scheme(scheme: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|cloud| cloud.get_scheme_and_variable_prefix().0 == scheme)
    }

    /// Returns the URL option that configures the credential chain instead of `object_store`.
    fn get_chain_option(self) -> Option<&'static str> {
        match self {
            Cloud::S3 => Some("profile"),
            Cloud::Google => Some("impersonate_service_account"),
            Cloud::Azure => None,
        }
    }

    /// Returns the URL scheme and the prefix of the cloud's environment variables.
    fn get_scheme_and_variable_prefix(self) -> (&'static str, &'static str) {
        match self {
            Cloud::S3 => ("s3", "AWS_"),
            Cloud::Google => ("gs", "GOOGLE_"),
            Cloud::Azure => ("az", "AZURE_"),
        }
    }
}

/// Configures a builder with the recognized environment settings, then with all explicit options.
macro_rules! configured {
    ($builder:ty, $url:expr, $environment_options:expr, $options:expr, $chain:expr) => {{
        let mut builder =
            <$builder>::new().with_url($url).with_retry(RETRY_CONFIG).with_http_connector(RetryConnector);
        for (key, value) in $environment_options.filter_map(|(name, value)| Some((name.parse().ok()?, value)))
        {
            builder = builder.with_config(key, value);
        }
        for (name, value) in $options {
            let unknown = |_| StoreError::Refused(format!("{} has no option named {name:?}.", $url));
            builder = builder.with_config(name.parse().map_err(unknown)?, value);
        }
        Box::new(move || Ok(Box::new(builder.add_chain(&$chain)?.build()?) as Box<dyn ObjectStore>))
            as Connect
    }};
}

impl ObjectClient {
    /// `options` use the key names of `object_store` and override `environment`.
    pub(super) fn connect(
        cloud: Cloud,
        bucket: &str,
        prefix: Path,
        mut options: Vec<(String, String)>,
        environment: &Environment,
    ) -> Result<Self, StoreError> {
        let (scheme, variable_prefix) = cloud.get_scheme_and_variable_prefix();
        let url = format!("{scheme}://{bucket}");
        let get_option = |name: &str| {
            options.iter().find(|(option, _)| option.ends_with(name)).map(|(_, value)| value.clone())
        };
        let (endpoint, has_credentials) =
            (get_option("endpoint").or(get_option("base_url")), get_option("access_key_id").is_some());
        let chain = ChainSettings { options: options.clone(), environment: environment.clone() };
        options.retain(|(name, _)| Some(name.as_str()) != cloud.get_chain_option());
        let is_overridden = |name: &str| {
            (has_credentials && name == "AWS_SESSION_TOKEN")
                || (endpoint.is_some() && name == "AWS_ENDPOINT_URL_S3")
        };
        let environment_options =
            environment.iter().filter(|(name, _)| name.starts_with(variable_prefix) && !is_overridden(name));
        let mut environment_options: Vec<_> =
            environment_options.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect();
        // An explicit http:// endpoint implies `allow_http`.
        if options
            .iter()
            .chain(&environment_options)
            .any(|(name, value)| is_endpoint(name) && value.starts_with("http://"))
        {
            options.insert(0, ("allow_http".into(), "true".into()));
        }
        match (cloud, environment.get("IDENTITY_ENDPOINT")) {
            (Cloud::S3, _) => enable_checksums(&mut environment_options, &mut options),
            // App Service, Functions and Container Apps serve managed identity tokens at this endpoint.
            (Cloud::Azure, Some(url)) => {
                environment_options.insert(0, ("identity_endpoint".into(), url.clone()))
            }
            _ => {}
        }
        let environment_options = TIMEOUTS
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .chain(environment_options);
        let connect = match cloud {
            Cloud::S3 => configured!(AmazonS3Builder, &url, environment_options, options, chain),
            Cloud::Google => {
                configured!(GoogleCloudStorageBuilder, &url, environment_options, options, chain)
            }
            Cloud::Azure => configured!(MicrosoftAzureBuilder, &url, environment_options, options, chain),
        };
        let endpoint_suffix = endpoint
            .map(|endpoint| format!(" at {}", config::strip_url_credentials(&endpoint)))
            .unwrap_or_default();
        Ok(Self::new(connect, (url, endpoint_suffix), prefix))
    }

    pub fn new(connect: Connect, bucket: (String, String), prefix: Path) -> Self {
        ObjectClient { store: Arc::new(LazyLock::new(connect)), bucket, prefix }
    }

    pub fn location(&self) -> String {
        format!("{}/{}{}", self.bucket.0, self.prefix, self.bucket.1)
    }

    pub fn create_child_client(&self, name: &str) -> Self {
        ObjectClient { prefix: self.prefix.clone().join(name), ..self.clone() }
    }

    /// Reads the object whose key is the prefix. Returns `None` if it does not exist.
    pub async fn get_object(&self) -> Result<Option<(Bytes, ObjectMeta)>, StoreError> {
        let response = match self.get_store()?.get(&self.prefix).await {
            Err(Error::NotFound { .. }) => return Ok(None),
            response => response.map_err(|error| self.build_error(&error))?,
        };
        let meta = response.meta.clone();
        Ok(Some((response.bytes().await.map_err(|error| self.build_error(&error))?, meta)))
    }

    /// Writes the object whose key is the prefix. Returns false if `mode` is `Create` and the object exists.
    pub async fn put_object(&self, bytes: Bytes, mode: PutMode) -> Result<bool, StoreError> {
        let is_create = mode == PutMode::Create;
        match self.get_store()?.put_opts(&self.prefix, bytes.into(), mode.into()).await {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. }) => Ok(false),
            // A service may check the permission to overwrite before it checks the condition.
            Err(Error::PermissionDenied { .. })
                if is_create && matches!(self.get_object().await, Ok(Some(_))) =>
            {
                Ok(false)
            }
            Err(error) => Err(self.build_error(&error)),
        }
    }

    pub async fn delete_object(&self) -> Result<(), StoreError> {
        match self.get_store()?.delete(&self.prefix).await {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.build_error(&error)),
        }
    }

    /// The names of the objects under the prefix that sort after `after`, in any order.
    pub async fn list_names(&self, after: Option<&str>) -> Result<Vec<String>, StoreError> {
        let listing = match after {
            Some(name) => {
                self.get_store()?.list_with_offset(Some(&self.prefix), &self.create_child_client(name).prefix)
            }
            None => self.get_store()?.list(Some(&self.prefix)),
        };
        let names = listing.map_ok(|meta| meta.location.filename().unwrap_or_default().to_owned());
        names.try_collect().await.map_err(|error| self.build_error(&error))
    }

    pub async fn list_directories(&self) -> Result<Vec<String>, StoreError> {
        let listing = self
            .get_store()?
            .list_with_delimiter(Some(&self.prefix))
            .await
            .map_err(|error| self.build_error(&error))?;
        // `Path` percent-encodes some characters of a name.
        let name = |path: &Path| Some(Path::from_url_path(path.filename()?).ok()?.to_string());
        Ok(listing.common_prefixes.iter().filter_map(name).collect())
    }

    fn get_store(&self) -> Result<&dyn ObjectStore, StoreError> {
        LazyLock::force(&self.store).as_deref().map_err(|error| self.build_error(error))
    }

    fn build_error(&self, error: &Error) -> StoreError {
        StoreError::unavailable(self.location(), describe_error(error))
    }
}

/// A bucket with Object Lock rejects a put without a checksum. The value `none` is for services that reject one.
fn enable_checksums(environment_options: &mut Vec<(String, String)>, options: &mut Vec<(String, String)>) {
    let mut algorithm = "sha256".to_owned();
    for settings in [&mut *environment_options, options] {
        let matching = settings.extract_if(.., |(name, _)| name.ends_with(CHECKSUM_OPTION));
        algorithm = matching.fold(algorithm, |_, (_, value)| value);
    }
    if algorithm != "none" {
        environment_options.push((CHECKSUM_OPTION.into(), algorithm));
    }
}

fn is_endpoint(name: &str) -> bool {
    ["endpoint", "endpoint_url", "endpoint_url_s3", "base_url"].iter().any(|suffix| name.ends_with(suffix))
}
