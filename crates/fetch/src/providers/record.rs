//! `.cairn/providers.json`: the project's plugin directories, and the packages that have been verified.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stackaddrs::ProviderSource;

use super::checksum::Package;
use crate::disk;
use crate::environment::{InstallEnvironment, WORK_DIR};
use crate::error::{Error, WithPath};

/// The data that earlier runs in this root directory recorded.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct InstallRecord {
    /// From `--plugin-dir`. Relative paths are resolved against the root directory.
    pub plugin_dirs: Vec<PathBuf>,
    pub packages: BTreeMap<ProviderSource, Package>,
}

const FILE_NAME: &str = "providers.json";

impl InstallRecord {
    /// Reads the record, and stores this run's `--plugin-dir` in it.
    pub(super) fn read_and_update(environment: &InstallEnvironment) -> Result<Self, Error> {
        let record: Self =
            disk::read_metadata(&environment.root.join(WORK_DIR).join(FILE_NAME)).unwrap_or_default();
        let configured = &environment.options.plugin_dirs;
        let plugin_dirs: Vec<_> =
            configured.iter().filter(|dir| !dir.as_os_str().is_empty()).cloned().collect();
        if configured.is_empty() || plugin_dirs == record.plugin_dirs {
            return Ok(record);
        }
        for dir in &plugin_dirs {
            environment.root.join(dir).read_dir().with_path(dir)?;
        }
        let record = Self { plugin_dirs, packages: BTreeMap::new() };
        record.write_file(environment)?;
        Ok(record)
    }

    /// Records verified `packages`. If the root directory is read-only, the next run verifies them again.
    pub(super) fn add_packages<'a>(
        &self,
        environment: &InstallEnvironment,
        packages: impl Iterator<Item = (&'a ProviderSource, &'a Package)>,
    ) {
        let mut record = self.clone();
        record.packages.extend(packages.map(|(source, package)| (source.clone(), package.clone())));
        if record != *self {
            record.write_file(environment).ok();
        }
    }

    fn write_file(&self, environment: &InstallEnvironment) -> Result<(), Error> {
        disk::write_metadata(&environment.create_work_directory()?.join(FILE_NAME), self)
    }
}
