//! The mirrors and registries from which providers are installed.

use std::path::{Path, PathBuf};

use config::Version;
use stackaddrs::ProviderSource;

use super::release::{Release, ReleaseLocation};
use super::{mirror, oci_mirror, registry};
use crate::cli_config::Origin;
use crate::context::Context;
use crate::error::Error;

impl Origin {
    pub(super) fn list_versions(
        &self,
        context: &Context,
        source: &ProviderSource,
        platform: &str,
    ) -> Result<Vec<Version>, Error> {
        match self {
            Self::Directory(dir) => {
                mirror::list_directory_versions(&context.environment.root.join(dir), source, platform)
            }
            Self::Mirror(url) => mirror::fetch_network_versions(context, url, source),
            Self::OciMirror(template) => oci_mirror::fetch_versions(context, template, source),
            Self::Registry => registry::fetch_versions(context, source),
        }
    }

    pub(super) fn find_release(
        &self,
        context: &Context,
        release: &Release<'_>,
    ) -> Result<Option<ReleaseLocation>, Error> {
        match self {
            Self::Directory(dir) => {
                Ok(mirror::find_directory_release(&context.environment.root.join(dir), release))
            }
            Self::Mirror(url) => {
                Ok(mirror::fetch_network_release(context, url, release)?.map(ReleaseLocation::Archive))
            }
            Self::OciMirror(template) => {
                Ok(oci_mirror::fetch_release(context, template, release)?.map(ReleaseLocation::Archive))
            }
            Self::Registry => Ok(registry::fetch_release(context, release)?.map(ReleaseLocation::Archive)),
        }
    }
}

/// Returns the origins of `source`, in search order.
pub(super) fn select_origins(
    context: &Context,
    plugin_dirs: &[PathBuf],
    source: &ProviderSource,
) -> Result<Vec<Origin>, Error> {
    let options = &context.environment.options;
    let mirror = options.filesystem_mirror.clone().map(Origin::Directory);
    if let Some(mirror) = mirror.or(options.network_mirror.clone().map(Origin::Mirror)) {
        return Ok(vec![mirror]);
    }
    if !plugin_dirs.is_empty() {
        return Ok(plugin_dirs.iter().cloned().map(Origin::Directory).collect());
    }
    if let Some(methods) = &context.cli_config.get()?.methods {
        return Ok(methods
            .iter()
            .filter(|method| method.matches_provider(source))
            .map(|method| method.origin.clone())
            .collect());
    }
    let local: Vec<_> = list_implied_mirrors(context)
        .into_iter()
        .filter(|dir| contains_provider(dir, source))
        .map(Origin::Directory)
        .collect();
    Ok(if local.is_empty() { vec![Origin::Registry] } else { local })
}

/// Whether the filesystem mirror in `dir` has any version of `source`.
pub(super) fn contains_provider(dir: &Path, source: &ProviderSource) -> bool {
    dir.join(source.to_string()).is_dir()
}

/// Returns the directories that Terraform treats as mirrors if no installation method is configured.
fn list_implied_mirrors(context: &Context) -> Vec<PathBuf> {
    let home = context.environment.get_path_variable("HOME");
    let data_home = context
        .environment
        .get_path_variable("XDG_DATA_HOME")
        .or_else(|| Some(home.as_ref()?.join(".local/share")));
    let data_dirs = context
        .environment
        .variables()
        .get("XDG_DATA_DIRS")
        .map_or("/usr/local/share:/usr/share", String::as_str);
    let is_opentofu = context.environment.get_dialect().dialect == lang::Dialect::OpenTofu;
    let opentofu_plugins = data_home.as_ref().filter(|_| is_opentofu).map(|dir| dir.join("opentofu/plugins"));
    let data = data_home.into_iter().chain(std::env::split_paths(data_dirs));
    std::iter::once(context.environment.root.join("terraform.d/plugins"))
        .chain(home.map(|home| home.join(".terraform.d/plugins")))
        .chain(opentofu_plugins)
        .chain(data.map(|dir| dir.join("terraform/plugins")))
        .collect()
}

/// Formats `origins` for an error message.
pub(super) fn describe_origins(origins: &[Origin], source: &ProviderSource) -> String {
    let format_origin = |origin: &Origin| match origin {
        Origin::Directory(dir) => dir.join(source.to_string()).display().to_string(),
        Origin::Mirror(url) => config::strip_url_credentials(url),
        Origin::OciMirror(template) => format!("the OCI repository {}", template.expand_for(source)),
        Origin::Registry => format!("the registry at {}", source.host),
    };
    match origins {
        [] => "any location, because no method in provider_installation includes this provider".into(),
        _ => origins.iter().map(format_origin).collect::<Vec<_>>().join(" or "),
    }
}
