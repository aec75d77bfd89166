//! The `s3` backend.

mod arguments;
mod document;
mod objects;
mod shared_client;
mod table;

use std::sync::Arc;

use cloud::aws;
use state::StoreError;

use self::document::S3Document;
use self::objects::Objects;
use self::table::Table;
use super::remote::{build_settings_error, format_endpoint_suffix, normalize_path, run_request};
use crate::terraform::{BackendKind, BackendSettings, Client, DEFAULT_WORKSPACE, Document};

pub(super) const KIND: BackendKind =
    BackendKind { name: "s3", arguments: arguments::ARGUMENTS, create_client };

const DEFAULT_WORKSPACE_PREFIX: &str = "env:";

#[derive(Clone)]
struct S3Client {
    objects: Arc<Objects>,
    table: Option<Arc<Table>>,
    uses_lock_file: bool,
    bucket_name: String,
    key: String,
    /// Empty, or with a trailing slash.
    workspace_prefix: String,
    endpoint_suffix: String,
}

fn create_client(settings: &BackendSettings) -> Result<Arc<dyn Client>, StoreError> {
    let convert_error = |error| build_settings_error(settings, error);
    let [bucket_name, key] = ["bucket", "key"].map(|name| settings.get_string(name).unwrap_or_default());
    let prefix = settings.get_raw_string("workspace_key_prefix").unwrap_or(DEFAULT_WORKSPACE_PREFIX);
    if key.split('/').any(str::is_empty) {
        return Err(build_settings_error(settings, "key must not start or end with / or contain //"));
    }
    if prefix.starts_with('/') || prefix.ends_with('/') {
        return Err(build_settings_error(settings, "workspace_key_prefix must not start or end with /"));
    }
    for (first, second) in [
        ("kms_key_id", "sse_customer_key"),
        ("allowed_account_ids", "forbidden_account_ids"),
        ("endpoint", "endpoints.s3"),
        ("dynamodb_endpoint", "endpoints.dynamodb"),
        ("sts_endpoint", "endpoints.sts"),
    ] {
        let has_value =
            |name| settings.get_string(name).is_some() || !settings.get_string_list(name).is_empty();
        if has_value(first) && has_value(second) {
            return Err(build_settings_error(
                settings,
                format_args!("{first} and {second} cannot both be set"),
            ));
        }
    }
    let client = shared_client::get_client(settings).map_err(convert_error)?;
    let use_path_style = settings.get_bool("use_path_style").or(settings.get_bool("force_path_style"));
    let bucket =
        aws::Bucket::new(client.clone(), bucket_name, use_path_style == Some(true)).map_err(convert_error)?;
    Ok(Arc::new(S3Client {
        objects: Arc::new(Objects::new(bucket, settings)?),
        uses_lock_file: settings.get_bool("use_lockfile") == Some(true),
        bucket_name: bucket_name.into(),
        key: key.into(),
        workspace_prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
        endpoint_suffix: format_endpoint_suffix(
            client.find_custom_endpoint("s3").map_err(convert_error)?.as_deref(),
        ),
        table: settings
            .get_string("dynamodb_table")
            .map(|name| Arc::new(Table { client, name: name.into() })),
    }))
}

impl S3Client {
    fn format_key(&self, workspace: &str) -> String {
        match workspace {
            DEFAULT_WORKSPACE => self.key.clone(),
            // Terraform joins these parts as a path, which removes the `./` that Terragrunt may give a key.
            _ => normalize_path(&format!("{}{workspace}/{}", self.workspace_prefix, self.key)),
        }
    }
}

impl Client for S3Client {
    fn format_location(&self, workspace: &str) -> String {
        format!("s3://{}/{}{}", self.bucket_name, self.format_key(workspace), self.endpoint_suffix)
    }

    fn list_workspaces(&self) -> Result<Vec<String>, StoreError> {
        let has_default_prefix = self.workspace_prefix.strip_suffix('/') == Some(DEFAULT_WORKSPACE_PREFIX);
        let keys = run_request(&self.format_location(DEFAULT_WORKSPACE), async {
            match self.objects.bucket.list_keys(&self.workspace_prefix).await {
                // A team that uses no workspaces need not grant access to their prefix.
                Err(cloud::Error::Service(error)) if has_default_prefix && error.code == "AccessDenied" => {
                    Ok(Vec::new())
                }
                result => result,
            }
        })?;
        let find_workspace = |key: &String| {
            let (name, _) = key.strip_prefix(&self.workspace_prefix)?.split_once('/')?;
            (self.format_key(name) == *key).then(|| name.to_owned())
        };
        Ok(keys.iter().filter_map(find_workspace).collect())
    }

    fn open_document(&self, workspace: &str) -> Box<dyn Document> {
        Box::new(S3Document::new(self.clone(), workspace))
    }
}
