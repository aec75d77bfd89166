//! The options and environment variables that replace a unit's source or its cache directory.

use std::path::{Path, PathBuf};

use super::{CACHE_DIRECTORY, SourceAddress, split_subdirectory};
use crate::paths::normalize_path;
use crate::settings::{Environment, find_setting};

/// The overrides of one run. Each option takes precedence over its variable in `environment`.
pub(crate) struct SourceOverrides<'a> {
    /// The directory in which the command runs.
    pub root: &'a Path,
    pub environment: &'a Environment,
    pub source: Option<&'a str>,
    pub source_map: &'a [(String, String)],
}

impl SourceOverrides<'_> {
    /// Returns the working directory of the unit in `unit_directory`. `source` and `download_dir` are the unit's own
    /// settings. The error is the detail of a diagnostic.
    pub fn locate_directory(
        &self,
        unit_directory: &Path,
        source: Option<&str>,
        download_dir: Option<&str>,
    ) -> Result<PathBuf, String> {
        let address = self.parse_source(unit_directory, source)?;
        let cache_directory = self.select_cache_directory(unit_directory, download_dir);
        Ok(address.join_subdirectory(&address.compute_package_directory(&cache_directory, unit_directory)))
    }

    pub fn select_cache_directory(&self, unit_directory: &Path, download_dir: Option<&str>) -> PathBuf {
        normalize_path(&match find_setting(self.environment, "DOWNLOAD_DIR") {
            Some(path) => self.root.join(path),
            None => {
                unit_directory.join(download_dir.filter(|path| !path.is_empty()).unwrap_or(CACHE_DIRECTORY))
            }
        })
    }

    pub fn parse_source(&self, unit_directory: &Path, source: Option<&str>) -> Result<SourceAddress, String> {
        SourceAddress::parse(&self.select_source(unit_directory, source), unit_directory)
    }

    /// Applies the overrides to the unit's `source`. A unit without one is its own source.
    fn select_source(&self, unit_directory: &Path, source: Option<&str>) -> String {
        let source = source.filter(|source| !source.is_empty());
        match (self.source.or(find_setting(self.environment, "SOURCE")), source) {
            (Some(replacement), _) if unit_directory == self.root => replacement.into(),
            (Some(replacement), Some(source)) => replace_package(source, &split_subdirectory(replacement).0),
            (_, source) => self.map_source(source.unwrap_or(".")),
        }
    }

    pub fn map_source(&self, source: &str) -> String {
        let package = split_subdirectory(source).0;
        let location = package.split_once('?').map_or(&*package, |(location, _)| location);
        let variable_entries =
            find_setting(self.environment, "SOURCE_MAP").into_iter().flat_map(|text| text.split(','));
        let mut entries = (self.source_map.iter().map(|(from, to)| (from.as_str(), to.as_str())))
            .chain(variable_entries.filter_map(|entry| entry.trim().split_once('=')));
        entries
            .find(|(from, _)| *from == location)
            .map_or_else(|| source.into(), |(_, to)| replace_package(source, to))
    }
}

/// Returns the subdirectory of `source` in `package`. Without a subdirectory, the repository's name is used as one.
fn replace_package(source: &str, package: &str) -> String {
    let (original, subdirectory) = split_subdirectory(source);
    let name =
        original.split('?').next().and_then(|location| location.trim_end_matches('/').rsplit('/').next());
    let name = name.and_then(|name| name.split('.').next()).unwrap_or_default();
    let subdirectory = if subdirectory.is_empty() { name } else { subdirectory.trim_start_matches('/') };
    match package.split_once('?') {
        Some((location, query)) => format!("{}//{subdirectory}?{query}", location.trim_end_matches('/')),
        None => format!("{}//{subdirectory}", package.trim_end_matches('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overrides_keep_the_subdirectory() {
        let select = |overrides: &SourceOverrides<'_>, unit: &str, source| {
            overrides.select_source(Path::new(unit), source)
        };
        let source = Some("git::ssh://git@host/modules.git//vpc?ref=v1");
        let replaced = SourceOverrides {
            root: Path::new("/r"),
            environment: &Environment::new(),
            source: Some("/local/"),
            source_map: &[],
        };
        assert_eq!(select(&replaced, "/r/a", source), "/local//vpc");
        assert_eq!(select(&replaced, "/r/a", Some("github.com/org/vpc.git?ref=v1")), "/local//vpc");
        assert_eq!(select(&replaced, "/r/a", None), ".");
        assert_eq!(select(&replaced, "/r", source), "/local/");
        let map = "other=x,git::ssh://git@host/modules.git=git::file:///fork?ref=v2";
        let mapped = SourceOverrides {
            environment: &[("TG_SOURCE_MAP".into(), map.into())].into(),
            source: None,
            ..replaced
        };
        assert_eq!(select(&mapped, "/r/a", source), "git::file:///fork//vpc?ref=v2");
        assert_eq!(select(&mapped, "/r/a", Some("../modules//vpc")), "../modules//vpc");
    }
}
