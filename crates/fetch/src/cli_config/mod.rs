//! Terraform's CLI configuration (`~/.terraformrc`, or OpenTofu's `~/.tofurc`): the parts that concern installation.

mod files;
mod hcl1;
mod oci;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use config::Reader;
use lang::{Block, BodySpec, Content, Diagnostics, Expr, SourceFile, Str};
use stackaddrs::ProviderSource;

pub(crate) use oci::{OciCredentials, RepositoryTemplate};

use crate::environment::InstallEnvironment;
use crate::error::Error;

/// A [`CliConfig`] that is read on first use.
pub(crate) struct LazyCliConfig {
    environment: Arc<InstallEnvironment>,
    result: OnceLock<Result<CliConfig, Diagnostics>>,
}

/// The user's settings. Relative paths in them are resolved against the root directory.
#[derive(Default)]
pub(crate) struct CliConfig {
    pub plugin_cache_dir: Option<PathBuf>,
    /// `None` without a `provider_installation` block.
    pub methods: Option<Vec<Method>>,
    pub dev_overrides: BTreeMap<ProviderSource, PathBuf>,
    /// By host, in lower case.
    pub tokens: BTreeMap<String, Str>,
    /// The name and arguments of a `credentials_helper`.
    pub helper: Option<(Str, Vec<Str>)>,
    /// URLs that override service discovery: by host, then by service.
    pub services: BTreeMap<String, BTreeMap<Str, Str>>,
    pub oci: oci::OciSettings,
}

/// An installation method, with the patterns of the providers that it applies to.
pub(crate) struct Method {
    pub origin: Origin,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

/// A mirror or registry from which providers are installed.
#[derive(Clone)]
pub(crate) enum Origin {
    /// A filesystem mirror.
    Directory(PathBuf),
    /// A network mirror's URL.
    Mirror(String),
    /// A mirror in an OCI registry.
    OciMirror(RepositoryTemplate),
    /// The registry at the host in the provider's source address.
    Registry,
}

/// A host, namespace and name, each of which may be `*`.
struct Pattern([String; 3]);

const FILE_SPEC: BodySpec = BodySpec::new(
    &["plugin_cache_dir"],
    &[
        ("provider_installation", &[]),
        ("credentials", &["host"]),
        ("credentials_helper", &["name"]),
        ("host", &["name"]),
        ("oci_credentials", &["repository"]),
        ("oci_default_credentials", &[]),
    ],
);
const INSTALLATION_SPEC: BodySpec = BodySpec::new(
    &["dev_overrides"],
    &[("direct", &[]), ("filesystem_mirror", &[]), ("network_mirror", &[]), ("oci_mirror", &[])],
);
const FILTER_SPEC: BodySpec = BodySpec::new(&["include", "exclude"], &[]);

impl LazyCliConfig {
    pub(crate) fn new(environment: Arc<InstallEnvironment>) -> Self {
        Self { environment, result: OnceLock::new() }
    }

    pub(crate) fn get(&self) -> Result<&CliConfig, Error> {
        let result = self.result.get_or_init(|| CliConfig::read_files(&self.environment));
        result.as_ref().map_err(|diagnostics| Error::CliConfig(diagnostics.clone()))
    }
}

impl CliConfig {
    fn read_files(environment: &InstallEnvironment) -> Result<Self, Diagnostics> {
        let mut config = Self::default();
        let mut reader = Reader::default();
        for path in files::list_config_files(environment) {
            let name = path.to_string_lossy();
            let Some(text) =
                config::read_optional_text(&environment.root, &name).map_err(|error| vec![error])?
            else {
                continue;
            };
            let text = if name.ends_with(".json") { text } else { hcl1::convert_to_hcl2(&text) };
            let body = lang::parse_source(&SourceFile::secret(&*name, text))?;
            let (content, _) = reader.decode_partial_body(&body, &FILE_SPEC);
            if let Some(dir) = reader.decode_string_argument(&content, "plugin_cache_dir") {
                config.plugin_cache_dir = Some(environment.root.join(expand_variables(&dir, environment)));
            }
            for block in &content.blocks {
                match &*block.kind {
                    "oci_default_credentials" => {
                        config.oci.add_defaults(
                            &mut reader,
                            block,
                            path.parent().unwrap_or(&environment.root),
                        );
                    }
                    _ => config.add_block(&mut reader, block, &environment.root),
                }
            }
        }
        reader.into_result(config)
    }

    fn add_block(&mut self, reader: &mut Reader, block: &Block, root: &Path) {
        let label = block.labels.first().cloned().unwrap_or_else(|| "".into());
        let mut read_argument =
            |name| reader.decode_partial_body(&block.body, &BodySpec::new(&[name], &[])).0;
        match &*block.kind {
            "credentials" => {
                let content = read_argument("token");
                self.tokens.extend(
                    reader
                        .decode_string_argument(&content, "token")
                        .map(|token| (label.to_lowercase(), token)),
                );
            }
            "credentials_helper" => {
                let content = read_argument("args");
                self.helper =
                    Some((label, reader.decode_string_list_argument(&content, "args").unwrap_or_default()));
            }
            "oci_credentials" => self.oci.add_credentials(reader, block, &label),
            "host" => {
                let content = read_argument("services");
                let services = read_string_map(reader, &content, "services")
                    .into_iter()
                    .map(|(name, url, _)| (name, url));
                self.services.insert(label.to_lowercase(), services.collect());
            }
            _ => self.add_installation(reader, block, root),
        }
    }

    fn add_installation(&mut self, reader: &mut Reader, block: &Block, root: &Path) {
        let content = reader.decode_body(&block.body, &INSTALLATION_SPEC);
        self.methods = Some(content.blocks.iter().filter_map(|block| read_method(reader, block)).collect());
        for (source, dir, key) in read_string_map(reader, &content, "dev_overrides") {
            match source.parse() {
                Ok(source) => drop(self.dev_overrides.insert(source, root.join(&*dir))),
                Err(error) => reader.report_error(&key.span, "Invalid provider source", format!("{error}.")),
            }
        }
    }
}

/// Replaces each `$NAME` and `${NAME}` with that environment variable.
fn expand_variables(text: &str, environment: &InstallEnvironment) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let split_unbraced =
            || part.split_at(part.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(part.len()));
        let (name, rest) =
            part.strip_prefix('{').and_then(|part| part.split_once('}')).unwrap_or_else(split_unbraced);
        expanded.extend([environment.variables().get(name).map_or("", String::as_str), rest]);
    }
    expanded
}

/// Reads the attribute `name` as a map of strings. Returns each key, value and key expression.
fn read_string_map<'a>(reader: &mut Reader, content: &'a Content, name: &str) -> Vec<(Str, Str, &'a Expr)> {
    let items = content.expr(name).map(|expr| reader.decode_map(expr)).unwrap_or_default();
    items
        .iter()
        .filter_map(|item| {
            Some((reader.decode_string(&item.key)?, reader.decode_string(&item.value)?, &item.key))
        })
        .collect()
}

fn read_method(reader: &mut Reader, block: &Block) -> Option<Method> {
    let required: &[&str] = match &*block.kind {
        "filesystem_mirror" => &["path"],
        "network_mirror" => &["url"],
        "oci_mirror" => &["repository_template"],
        _ => &[],
    };
    let content = reader.decode_body(&block.body, &FILTER_SPEC.with_required(required));
    let location =
        required.first().map_or(Some("".into()), |name| reader.decode_string_argument(&content, name))?;
    let [include, exclude]: [Vec<Pattern>; 2] = ["include", "exclude"].map(|name| {
        let texts = reader.decode_string_list_argument(&content, name).unwrap_or_default();
        let detail = "A pattern is [HOST/]NAMESPACE/NAME, where any part may be *.";
        let pattern = |text: &Str| {
            Pattern::parse(text).or_else(|| reader.fail_with_error(&block.span, "Invalid pattern", detail))
        };
        texts.iter().filter_map(pattern).collect()
    });
    let origin = match &*block.kind {
        "filesystem_mirror" => Origin::Directory(PathBuf::from(&*location)),
        "network_mirror" => Origin::Mirror(location.into()),
        "oci_mirror" => {
            Origin::OciMirror(RepositoryTemplate::parse(reader, &location, &include, &block.span)?)
        }
        _ => Origin::Registry,
    };
    Some(Method { origin, include, exclude })
}

impl Method {
    pub(crate) fn matches_provider(&self, source: &ProviderSource) -> bool {
        let matches_any =
            |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches_source(source));
        (self.include.is_empty() || matches_any(&self.include)) && !matches_any(&self.exclude)
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let mut parts: Vec<String> = text.split('/').map(str::to_lowercase).collect();
        if parts.len() == 2 {
            parts.insert(0, String::new());
        }
        parts.try_into().ok().map(Self)
    }

    fn matches_source(&self, source: &ProviderSource) -> bool {
        let [host, namespace, name] = &self.0;
        let is_match = |pattern: &str, part: &str| pattern == "*" || pattern == part;
        // A pattern without a host matches the default registry of either dialect.
        let is_host_match = match host.as_str() {
            "" => source.is_in_opentofu_registry() || source.to_opentofu_registry().is_some(),
            host => is_match(host, &source.host),
        };
        is_host_match && is_match(namespace, &source.namespace) && is_match(name, &source.name)
    }
}
