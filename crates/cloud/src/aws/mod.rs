//! AWS: credentials, endpoints and signed requests.

mod chain;
mod endpoint;
mod profile;
mod s3;
mod sts;

use http::Method;
pub use reqsign_aws_v4::Credential;
use reqsign_aws_v4::RequestSigner;

use self::profile::Profiles;
pub use self::s3::Bucket;
pub use self::sts::CallerIdentity;
use crate::adapter::sign_request;
use crate::cache::{Cache, Expiring};
use crate::request::{check_host_label, parse_json};
use crate::{
    Error, NetworkOptions, Request, Response, RetryPolicy, ServiceError, Settings, Transport, build_request,
    compute_sha256,
};

/// The arguments that [`Client::new`] accepts. Cairn calls neither IAM nor, without an account list, STS, so
/// `endpoints.iam` and the `skip_` arguments for those calls have no effect.
#[rustfmt::skip]
pub const ARGUMENTS: &[&str] = &[
    "region", "sts_region", "access_key", "secret_key", "token", "profile", "shared_config_files",
    "shared_credentials_file", "shared_credentials_files", "allowed_account_ids", "forbidden_account_ids",
    "assume_role.role_arn", "assume_role.duration", "assume_role.external_id", "assume_role.policy",
    "assume_role.policy_arns", "assume_role.session_name", "assume_role.source_identity", "assume_role.tags",
    "assume_role.transitive_tag_keys", "assume_role_with_web_identity.role_arn",
    "assume_role_with_web_identity.duration", "assume_role_with_web_identity.policy",
    "assume_role_with_web_identity.policy_arns", "assume_role_with_web_identity.session_name",
    "assume_role_with_web_identity.web_identity_token", "assume_role_with_web_identity.web_identity_token_file",
    "endpoints.iam", "endpoints.sso", "endpoints.sts", "use_dualstack_endpoint", "use_fips_endpoint",
    "ec2_metadata_service_endpoint", "ec2_metadata_service_endpoint_mode", "custom_ca_bundle", "insecure",
    "http_proxy", "https_proxy", "no_proxy", "max_retries", "retry_mode", "skip_credentials_validation",
    "skip_metadata_api_check", "skip_region_validation", "skip_requesting_account_id",
];

/// Signs and sends requests in one region, as one identity.
pub struct Client {
    settings: Settings,
    profiles: Profiles,
    region: String,
    transport: Transport,
    retry_policy: RetryPolicy,
    credential: Cache<Credential>,
}

impl Client {
    /// Validates `settings` and reads the shared configuration files.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Self::with_default_region(settings, None)
    }

    /// Like [`Client::new`], but uses `default_region` if no argument, variable or profile names a region.
    pub fn with_default_region(settings: &Settings, default_region: Option<&str>) -> Result<Self, Error> {
        let profiles = Profiles::read_files(settings)?;
        let region =
            settings.require_string("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]).or_else(|error| {
                profiles.get_property("region").or(default_region).map(Into::into).ok_or(error)
            })?;
        check_host_label("region", &region)?;
        if settings
            .get_string("retry_mode", &[])?
            .is_some_and(|mode| mode != "standard" && mode != "adaptive")
        {
            return Err(Error::Settings("retry_mode must be standard or adaptive".into()));
        }
        let max_retries = settings.get_integer("max_retries", &[])?;
        Ok(Client {
            transport: Transport::new(build_network_options(settings, &profiles)?),
            retry_policy: max_retries.map_or(RetryPolicy::DEFAULT, RetryPolicy::new),
            settings: settings.clone(),
            profiles,
            region,
            credential: Cache::new(),
        })
    }

    /// The region of the requests.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// Resolves the credential chain, or returns its cached result.
    pub async fn get_credential(&self) -> Result<Credential, Error> {
        self.credential.get_or_load(self.resolve_credential()).await
    }

    /// Calls the operation `target` of a service with a JSON protocol, such as `dynamodb` or `kms`.
    pub async fn call_json_api(
        &self,
        service: &str,
        target: &str,
        input: &serde_json::Value,
    ) -> Result<Result<serde_json::Value, ServiceError>, Error> {
        let version = if service == "dynamodb" { "1.0" } else { "1.1" };
        let headers =
            [("content-type", &*format!("application/x-amz-json-{version}")), ("x-amz-target", target)];
        let url = self.resolve_endpoint(service, &self.region)? + "/";
        let request = build_request(Method::POST, &url, &headers, input.to_string())?;
        let request = sign_payload(service, &self.region, &self.get_credential().await?, request).await?;
        match parse_json(self.send_request(request).await?) {
            Err(Error::Service(error)) => Ok(Err(error)),
            result => result.map(Ok),
        }
    }

    async fn send_request(&self, request: Request) -> Result<Response, Error> {
        self.transport.send_request(request, self.retry_policy).await
    }
}

impl Expiring for Credential {
    fn get_expiration(&self) -> Option<std::time::SystemTime> {
        self.expires_in.map(|time| time.as_system_time())
    }
}

/// Signs `request`, including its body, with Signature Version 4.
async fn sign_payload(
    service: &str,
    region: &str,
    credential: &Credential,
    mut request: Request,
) -> Result<Request, Error> {
    if let Ok(digest) = hex::encode(compute_sha256(request.body())).try_into() {
        request.headers_mut().insert("x-amz-content-sha256", digest);
    }
    sign_request(RequestSigner::new(service, region), credential, request).await
}

fn build_network_options(settings: &Settings, profiles: &Profiles) -> Result<NetworkOptions, Error> {
    let mut options = NetworkOptions::from_environment(settings.environment(), settings.directory());
    options.http_proxy = settings.get_string("http_proxy", &[])?.or(options.http_proxy);
    options.https_proxy = settings.get_string("https_proxy", &[])?.or(options.https_proxy);
    options.no_proxy = settings.get_string("no_proxy", &[])?.or(options.no_proxy);
    options.is_insecure = settings.get_bool("insecure", &[])? == Some(true);
    let bundle = settings.get_string("custom_ca_bundle", &["AWS_CA_BUNDLE"])?;
    let bundle = bundle.as_deref().or(profiles.get_property("ca_bundle"));
    options.ca_files.extend(bundle.map(|path| settings.resolve_path(path)));
    Ok(options)
}
