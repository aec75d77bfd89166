//! OpenTofu's settings for OCI registries.

use std::path::{Path, PathBuf};

use config::{OciRepository, Reader};
use lang::{Block, BodySpec, Span};
use stackaddrs::ProviderSource;

use super::Pattern;

const CREDENTIALS: BodySpec = BodySpec::new(
    &["username", "password", "access_token", "refresh_token", "docker_credentials_helper"],
    &[],
);
const DEFAULTS: BodySpec = BodySpec::new(
    &["discover_ambient_credentials", "docker_style_config_files", "docker_credentials_helper"],
    &[],
);

/// The placeholders of a template, in the order of the parts of a [`Pattern`].
const PLACEHOLDERS: [&str; 3] = ["${hostname}", "${namespace}", "${type}"];

/// The `oci_credentials` and `oci_default_credentials` blocks.
#[derive(Default)]
pub(crate) struct OciSettings {
    /// Each with the prefix of the repository addresses that it applies to. An empty prefix matches all.
    pub credentials: Vec<(String, OciCredentials)>,
    /// Replaces the default list of Docker configuration files.
    pub docker_files: Option<Vec<PathBuf>>,
}

/// The credentials of a repository. The default is anonymous access.
#[derive(Clone, Default)]
pub(crate) struct OciCredentials {
    /// A user name and password.
    pub login: Option<(String, String)>,
    pub access_token: Option<String>,
    pub refresh_token: Option<String>,
    /// The name of a Docker credential helper, which returns the other fields.
    pub helper: Option<String>,
}

/// The `repository_template` of an `oci_mirror` block.
#[derive(Clone)]
pub(crate) struct RepositoryTemplate(String);

impl OciSettings {
    pub(super) fn add_credentials(&mut self, reader: &mut Reader, block: &Block, prefix: &str) {
        let content = reader.decode_body(&block.body, &CREDENTIALS);
        let [username, password, access_token, refresh_token, helper] =
            ["username", "password", "access_token", "refresh_token", "docker_credentials_helper"]
                .map(|name| reader.decode_string_argument(&content, name).map(String::from));
        let kinds = [username.is_some(), access_token.is_some() || refresh_token.is_some(), helper.is_some()];
        if username.is_some() != password.is_some() || kinds.into_iter().filter(|is_set| *is_set).count() != 1
        {
            let detail =
                "Set username and password, or access_token and refresh_token, or docker_credentials_helper.";
            return reader.report_error(&block.span, "Invalid oci_credentials block", detail);
        }
        let credentials =
            OciCredentials { login: username.zip(password), access_token, refresh_token, helper };
        self.credentials.push((prefix.trim_end_matches('/').to_lowercase(), credentials));
    }

    /// Reads an `oci_default_credentials` block, whose paths are relative to `directory`.
    pub(super) fn add_defaults(&mut self, reader: &mut Reader, block: &Block, directory: &Path) {
        let content = reader.decode_body(&block.body, &DEFAULTS);
        let files = reader.decode_string_list_argument(&content, "docker_style_config_files");
        self.docker_files = match reader.decode_bool_argument(&content, "discover_ambient_credentials", true)
        {
            true => files.map(|files| files.iter().map(|file| directory.join(&**file)).collect()),
            false => Some(Vec::new()),
        };
        if let Some(helper) = reader.decode_string_argument(&content, "docker_credentials_helper") {
            let credentials = OciCredentials { helper: Some(helper.into()), ..OciCredentials::default() };
            self.credentials.push((String::new(), credentials));
        }
    }
}

impl RepositoryTemplate {
    /// Parses `text`, which must map the providers that `include` matches to distinct repositories.
    pub(super) fn parse(reader: &mut Reader, text: &str, include: &[Pattern], span: &Span) -> Option<Self> {
        let template = Self(text.into());
        let is_unconstrained = |index: usize| {
            let get_part = |pattern: &Pattern| pattern.0[index].clone();
            let first = include.first().map(get_part).filter(|part| part != "*");
            first.is_none() || include.iter().any(|pattern| Some(get_part(pattern)) != first)
        };
        let missing = (0..PLACEHOLDERS.len())
            .find(|index| is_unconstrained(*index) && !text.contains(PLACEHOLDERS[*index]));
        let detail = match missing {
            Some(index) => format!("It must use {}, because `include` matches several.", PLACEHOLDERS[index]),
            None if OciRepository::parse(&template.expand_for(&ProviderSource::builtin())).is_some() => {
                return Some(template);
            }
            None => format!("It must be HOST/PATH, and may use only {}.", PLACEHOLDERS.join(", ")),
        };
        reader.fail_with_error(span, "Invalid repository_template", detail)
    }

    /// Returns the address of the repository for `source`.
    pub(crate) fn expand_for(&self, source: &ProviderSource) -> String {
        let values = PLACEHOLDERS.into_iter().zip([&source.host, &source.namespace, &source.name]);
        values.fold(self.0.clone(), |text, (placeholder, value)| text.replace(placeholder, value))
    }
}
