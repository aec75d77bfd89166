//! Packages at an HTTP URL: archives, and pages that point to another source.

use std::path::Path;

use archives::Format;
use config::Package;
use url::Url;

use crate::error::Error;
use crate::net::{self, Document, Download, HttpClient};

const FORMATS: [(&str, Option<Format>); 10] = [
    ("zip", Some(Format::Zip)),
    ("tar", Some(Format::Tar)),
    ("tar.gz", Some(Format::TarGz)),
    ("tgz", Some(Format::TarGz)),
    ("tar.bz2", Some(Format::TarBz2)),
    ("tar.tbz2", Some(Format::TarBz2)),
    ("tbz2", Some(Format::TarBz2)),
    ("tar.xz", Some(Format::TarXz)),
    ("txz", Some(Format::TarXz)),
    ("tar.zst", None),
];

/// Unpacks the archive at `url` into `destination`. If `url` is a page, returns the source that it refers to.
pub(super) fn fetch_url(
    client: &HttpClient,
    url: &str,
    name: &str,
    destination: &Path,
) -> Result<Option<(Package, String)>, Error> {
    let mut url = client.add_login(net::parse_url(url)?);
    let Some(archive) = ArchiveOptions::take_options(&mut url)? else {
        url.query_pairs_mut().append_pair("terraform-get", "1");
        let page = client.fetch_document(&url, None)?;
        let location =
            super::find_header_location(&page).map(str::to_owned).or_else(|| find_meta_location(&page));
        let location = location.ok_or_else(|| {
            page.build_protocol_error("it is not named as an archive, and points to no source")
        })?;
        return super::parse_location(&page, &location).map(Some);
    };
    let download = client.download_archive(&url, name, destination.parent().unwrap_or(destination))?;
    archive.unpack_download(download, &url, destination).map(|()| None)
}

/// The format and expected checksum of the archive at a URL.
pub(super) struct ArchiveOptions {
    format: Format,
    sha256: Option<String>,
}

impl ArchiveOptions {
    /// Removes the options from the query of `url`. Returns `None` if that does not name an archive.
    pub(super) fn take_options(url: &mut Url) -> Result<Option<Self>, Error> {
        match (take_option(url, "checksum"), detect_format(url)?) {
            (None, None) => Ok(None),
            (Some(_), None) => Err(Error::Unsupported("a checksum on a URL that is not an archive's".into())),
            (checksum, Some(format)) => {
                Ok(Some(Self { format, sha256: checksum.as_deref().map(parse_checksum).transpose()? }))
            }
        }
    }

    /// Verifies `download`, which came from `url`, and unpacks it into `destination`.
    pub(super) fn unpack_download(
        self,
        download: Download,
        url: &Url,
        destination: &Path,
    ) -> Result<(), Error> {
        if self.sha256.is_some_and(|expected| expected != download.sha256) {
            return Err(Error::Checksum(net::redact_url(url)));
        }
        archives::unpack_archive(self.format, download.file, destination).map_err(Error::Archive)
    }
}

/// Returns the format from the `archive` query parameter, which is removed, or else from the file extension.
fn detect_format(url: &mut Url) -> Result<Option<Format>, Error> {
    let option = take_option(url, "archive");
    let is_named = |suffix: &str| match &option {
        Some(option) => option == suffix,
        None => url.path().strip_suffix(suffix).is_some_and(|rest| rest.ends_with('.')),
    };
    match (FORMATS.iter().find(|(suffix, _)| is_named(suffix)), &option) {
        (Some((_, Some(format))), _) => Ok(Some(*format)),
        (None, None) => Ok(None),
        _ => Err(Error::Unsupported(
            "this kind of archive; it reads zip, tar, tar.gz, tar.bz2 and tar.xz".into(),
        )),
    }
}

fn parse_checksum(checksum: &str) -> Result<String, Error> {
    let digest = checksum.strip_prefix("sha256:").unwrap_or(checksum).to_lowercase();
    match hex::decode(&digest) {
        Ok(bytes) if bytes.len() == 32 => Ok(digest),
        _ => Err(Error::Unsupported("this checksum; it reads checksum=sha256:DIGEST".into())),
    }
}

/// Removes the query parameter `name` and returns its value. The others are not re-encoded, because the URL may be
/// signed.
pub(super) fn take_option(url: &mut Url, name: &str) -> Option<String> {
    let value = url.query_pairs().find(|(key, _)| key == name)?.1.into_owned();
    let remaining_pairs = url.query()?.split('&').filter(|pair| pair.split('=').next() != Some(name));
    let query = remaining_pairs.collect::<Vec<_>>().join("&");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
    Some(value)
}

/// Returns the source in `<meta name="terraform-get" content="SOURCE">`.
fn find_meta_location(page: &Document) -> Option<String> {
    let html = String::from_utf8_lossy(&page.body);
    let mut tags = html.split("<meta").skip(1).filter_map(|rest| rest.split('>').next());
    let tag = tags.find(|tag| find_attribute(tag, "name") == Some("terraform-get"))?;
    find_attribute(tag, "content").map(|source| source.replace("&amp;", "&"))
}

fn find_attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = tag.split_once(&format!("{name}="))?;
    let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    rest.split(quote).nth(1)
}
