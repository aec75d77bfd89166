//! Packages in S3 or Cloud Storage: an archive, or the objects under a prefix.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use archives::Unpacker;
use cloud::{AnyBucket, BucketReader, Settings, aws, google};
use url::Url;

use super::http::{ArchiveOptions, take_option};
use crate::environment::InstallEnvironment;
use crate::error::{Error, WithPath};
use crate::net::{self, Download};

/// The query parameters of an S3 source, with the backend arguments that they set.
const S3_OPTIONS: [(&str, &str); 5] = [
    ("region", "region"),
    ("aws_profile", "profile"),
    ("aws_access_key_id", "access_key"),
    ("aws_access_key_secret", "secret_key"),
    ("aws_access_token", "token"),
];

/// An object storage service.
#[derive(Clone, Copy)]
pub(super) enum Service {
    S3,
    Gcs,
}

/// Downloads the package at `url` into `destination`.
pub(super) fn fetch_objects(
    environment: &InstallEnvironment,
    service: Service,
    url: &str,
    destination: &Path,
) -> Result<(), Error> {
    // A diagnostic quotes the line that has the source.
    let parameters = url.split(['?', '&']).filter_map(|parameter| parameter.split_once('='));
    let credentials =
        parameters.filter(|(name, _)| matches!(*name, "aws_access_key_secret" | "aws_access_token"));
    credentials.for_each(|(_, value)| lang::secrets::register_credential(value));
    let mut url = net::parse_url(url)?;
    let archive = ArchiveOptions::take_options(&mut url)?;
    let redacted_url = net::redact_url(&url);
    let convert_error =
        |error: cloud::Error| Error::Transport { url: redacted_url.clone(), reason: error.to_string() };
    let (bucket, key) = match service {
        Service::S3 => open_s3_bucket(environment, &mut url),
        Service::Gcs => open_gcs_bucket(environment, &url),
    }
    .map_err(convert_error)?;
    if url.query().is_some() || url.fragment().is_some() {
        return Err(Error::Unsupported(format!("the query or fragment of {redacted_url}")));
    }
    let reader = BucketReader::new(bucket).with_path(destination)?;
    let missing_error = || convert_error(cloud::Error::Settings("it does not exist".into()));
    let read_object = |key: &str| reader.read_object(key).map_err(convert_error)?.ok_or_else(missing_error);
    if let Some(archive) = archive {
        let (bytes, dir) = (read_object(&key)?, destination.parent().unwrap_or(destination));
        let mut file = tempfile::tempfile_in(dir).with_path(dir)?;
        file.write_all(&bytes).with_path(dir)?;
        let download = Download { file, sha256: hex::encode(cloud::compute_sha256(&bytes)) };
        return archive.unpack_download(download, &url, destination);
    }
    let prefix = format!("{}/", key.trim_end_matches('/'));
    let keys = reader.list_keys(&prefix).map_err(convert_error)?;
    if keys.is_empty() {
        return Err(missing_error());
    }
    let mut unpacker = Unpacker::create_root(destination).with_path(destination)?;
    // A key that ends with a slash is a placeholder for a directory.
    for key in keys.iter().filter(|key| !key.ends_with('/')) {
        let name = Path::new(key.strip_prefix(&prefix).unwrap_or(key));
        unpacker.add_file(name, &read_object(key)?).with_path(destination)?;
    }
    Ok(())
}

/// Returns the bucket and key of `url`, whose options are removed.
fn open_s3_bucket(
    environment: &InstallEnvironment,
    url: &mut Url,
) -> Result<(AnyBucket, String), cloud::Error> {
    let mut arguments = Vec::from_iter(
        S3_OPTIONS.iter().filter_map(|(option, name)| Some((*name, take_option(url, option)?))),
    );
    let version = take_option(url, "version");
    let path = decode_path(url);
    let aws_host = url.host_str().and_then(parse_aws_host);
    let (name, key) = match aws_host {
        Some((Some(name), _)) => (name, &*path),
        _ => split_bucket(&path)?,
    };
    match aws_host {
        Some((_, Some(region))) => arguments.push(("region", region.into())),
        Some((_, None)) => arguments.insert(0, ("region", "us-east-1".into())),
        None => arguments.push(("endpoint", url.origin().ascii_serialization())),
    }
    let arguments = arguments.iter().map(|(name, value)| (*name, value.as_str()));
    let settings = Settings::from_strings(arguments, environment.variables(), &environment.root);
    let client = aws::Client::with_default_region(&settings, Some("us-east-1"))?;
    let use_path_style = client.find_custom_endpoint("s3")?.is_some();
    Ok((
        AnyBucket::S3 { bucket: aws::Bucket::new(Arc::new(client), name, use_path_style)?, version },
        key.into(),
    ))
}

/// Returns the bucket and region in `[BUCKET.]s3[.REGION|-REGION].amazonaws.com`, or `None` for another host.
fn parse_aws_host(host: &str) -> Option<(Option<&str>, Option<&str>)> {
    let rest = host.strip_suffix(".amazonaws.com").or(host.strip_suffix(".amazonaws.com.cn"))?;
    let split_label =
        |text| str::rsplit_once(text, '.').map_or((None, text), |(before, label)| (Some(before), label));
    match split_label(rest) {
        (bucket, "s3") => Some((bucket, None)),
        (bucket, label) if let Some(region) = label.strip_prefix("s3-") => Some((bucket, Some(region))),
        (before, region) => Some(split_label(before?))
            .filter(|(_, label)| *label == "s3")
            .map(|(bucket, _)| (bucket, Some(region))),
    }
}

/// The host must be Google's, so that a module's source cannot direct the token elsewhere.
fn open_gcs_bucket(environment: &InstallEnvironment, url: &Url) -> Result<(AnyBucket, String), cloud::Error> {
    let path = decode_path(url);
    let is_google = url.host_str().is_some_and(|host| host.ends_with(".googleapis.com"));
    let path = path.strip_prefix("storage/v1/").filter(|_| is_google).ok_or_else(|| {
        cloud::Error::Settings(
            "the URL must have the form https://www.googleapis.com/storage/v1/BUCKET/PATH".into(),
        )
    })?;
    let (name, key) = split_bucket(path)?;
    let settings = Settings::from_strings([], environment.variables(), &environment.root);
    Ok((AnyBucket::Gcs(Box::new(google::Bucket::new(&settings, name)?)), key.into()))
}

fn decode_path(url: &Url) -> String {
    percent_encoding::percent_decode_str(url.path().trim_start_matches('/')).decode_utf8_lossy().into()
}

fn split_bucket(path: &str) -> Result<(&str, &str), cloud::Error> {
    path.split_once('/')
        .ok_or_else(|| cloud::Error::Settings("the URL must name a bucket and a path in it".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_each_form_of_aws_host() {
        for (host, expected) in [
            ("s3.amazonaws.com", Some((None, None))),
            ("s3-eu-west-1.amazonaws.com", Some((None, Some("eu-west-1")))),
            ("s3.cn-north-1.amazonaws.com.cn", Some((None, Some("cn-north-1")))),
            ("a.b.s3.amazonaws.com", Some((Some("a.b"), None))),
            ("s3-a.s3-eu-west-1.amazonaws.com", Some((Some("s3-a"), Some("eu-west-1")))),
            ("a.s3.eu-west-1.amazonaws.com", Some((Some("a"), Some("eu-west-1")))),
            ("s3.example.com", None),
        ] {
            assert_eq!(parse_aws_host(host), expected, "{host}");
        }
    }
}
