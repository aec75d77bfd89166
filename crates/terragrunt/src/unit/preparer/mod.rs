//! Prepares the units of one run, which share their sources and roles.

mod copy;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use config::parallel::Memo;
use config::{Constraints, Package};
use install::{InstallOptions, Installer};
use lang::{Diagnostics, Span, Type, Value};

use super::data_directory::restore_data_directory;
use super::listing::{CopyRules, Listing};
use super::synchronize::COPY_ERROR;
use super::{
    CACHE_DIRECTORY, Environment, INIT_REQUIRED_FILE, PreparedUnit, RunContext, UnitOptions, build_error,
    check_known, describe_io_error, list_pending_files,
};
use crate::language::{SourceFetcher, UnitConfig, UnknownSetting};
use crate::role::{DEFAULT_ROLE_SECONDS, assume_role};
use crate::source::{SourceAddress, SourceOverrides, compute_hash};

const SOURCE_ERROR: &str = "Cannot get the source";

/// A role's settings, and the part of the run in which its credentials are used.
type RoleKey = ([Option<String>; 3], u64, u64);

/// Fetches each source, lists each directory and assumes each role once. Many threads may use it.
pub struct Preparer {
    run: Arc<RunContext>,
    /// The installers that reuse a fetched package, and that fetch it again.
    installers: [Installer; 2],
    packages: Memo<(Package, Constraints), Result<PathBuf, String>>,
    listings: Memo<(PathBuf, CopyRules), Result<Arc<Listing>, String>>,
    roles: Memo<RoleKey, Result<Arc<Environment>, Diagnostics>>,
    /// The result of each unit's hooks for reading its configuration.
    config_hooks: Memo<PathBuf, Result<(), Diagnostics>>,
    started: Instant,
}

impl Preparer {
    /// Creates the preparer of a run in the absolute directory `root`. Performs no I/O.
    pub fn new(root: &Path, options: UnitOptions) -> Self {
        let installers = [false, true].map(|upgrade| {
            let environment = Some(options.environment.clone());
            Installer::new(
                root.join(CACHE_DIRECTORY),
                InstallOptions { upgrade, environment, ..options.install.clone() },
            )
        });
        Self {
            run: Arc::new(RunContext { root: root.into(), options }),
            installers,
            packages: Memo::default(),
            listings: Memo::default(),
            roles: Memo::default(),
            config_hooks: Memo::default(),
            started: Instant::now(),
        }
    }

    /// Returns the unit's working directory, without creating it.
    pub fn locate_unit(&self, config: &UnitConfig) -> Result<PathBuf, Diagnostics> {
        let address = self.parse_source(config)?;
        Ok(address.join_subdirectory(
            &address.compute_package_directory(&self.select_cache(config), &config.directory),
        ))
    }

    /// Assumes the unit's role and brings its working directory up to date.
    pub fn prepare_unit(&self, config: Arc<UnitConfig>) -> Result<PreparedUnit, Diagnostics> {
        check_known(&config, &[UnknownSetting::IamRole])?;
        if self.run.options.get_variable("AUTH_PROVIDER_CMD").is_some() {
            let detail =
                "Cairn does not run TG_AUTH_PROVIDER_CMD. Unset it, and export the credentials instead.";
            return Err(build_error("Unsupported setting", detail, &config.span));
        }
        let (address, cache_directory) = (self.parse_source(&config)?, self.select_cache(&config));
        let package_directory = address.compute_package_directory(&cache_directory, &config.directory);
        let is_own_cache = cache_directory == config.directory.join(CACHE_DIRECTORY);
        let unit = PreparedUnit {
            working_directory: address.join_subdirectory(&package_directory),
            pending_files: list_pending_files(&config),
            run: self.run.clone(),
            role_variables: self.get_role_variables(&config)?,
            cache_directory: match is_own_cache {
                true => cache_directory,
                false => cache_directory.join(compute_hash(&config.directory.to_string_lossy())),
            },
            config,
        };
        self.config_hooks.get_or_compute(unit.config.directory.clone(), || {
            let commands = ["terragrunt-read-config", "read-config"];
            commands
                .iter()
                .try_for_each(|command| unit.run_after_hooks(command, &Value::null(Type::Dynamic), None))
        })?;
        let has_changed = self.update_directory(&unit, &address, &package_directory)?;
        let (directory, span) = (&unit.working_directory, &unit.config.span);
        let data_directory =
            backends::terraform::get_data_directory(directory, &self.run.options.environment);
        if has_changed && data_directory.join("providers").exists() {
            write_marker(&directory.join(INIT_REQUIRED_FILE), "", span)?;
        }
        if unit.config.remote_state.is_some() && data_directory.parent() == Some(directory.as_path()) {
            restore_data_directory(directory, &data_directory)
                .map_err(|error| build_error(COPY_ERROR, describe_io_error(&data_directory, error), span))?;
        }
        if unit.pending_files.is_empty() && !has_module_files(&unit.working_directory) {
            let detail = "Neither the unit's directory nor the directory that its source names has a .tf or .tofu file.";
            return Err(build_error("No module files", detail, get_source_span(&unit.config)));
        }
        Ok(unit)
    }

    fn fetch_package(
        &self,
        address: &SourceAddress,
        config: Option<&UnitConfig>,
        is_refetched: bool,
    ) -> Result<PathBuf, String> {
        if let Some(directory) = &address.local_directory {
            return Ok(directory.clone());
        }
        let options = &self.run.options;
        let is_opentofu =
            options.select_binary(config).rsplit('/').next().is_some_and(|name| name.contains("tofu"));
        let registry = options.get_variable("TF_DEFAULT_REGISTRY_HOST");
        let key = address.to_package(registry.unwrap_or(if is_opentofu {
            "registry.opentofu.org"
        } else {
            "registry.terraform.io"
        }))?;
        self.packages.get_or_compute(key.clone(), || {
            self.installers[usize::from(is_refetched)].fetch_package(&key.0, &key.1)
        })
    }

    fn parse_source(&self, config: &UnitConfig) -> Result<SourceAddress, Diagnostics> {
        check_known(config, &[UnknownSetting::Source])?;
        let source = config.terraform.source.as_ref().map(|source| source.value.as_str());
        let address = self.get_overrides().parse_source(&config.directory, source);
        let mut address =
            address.map_err(|detail| build_error("Invalid source", detail, get_source_span(config)))?;
        config.terraform.version.iter().for_each(|version| address.set_version_constraint(&version.value));
        Ok(address)
    }

    fn select_cache(&self, config: &UnitConfig) -> PathBuf {
        let download_dir = config.download_dir.as_ref().map(|path| path.value.as_str());
        self.get_overrides().select_cache_directory(&config.directory, download_dir)
    }

    fn get_overrides(&self) -> SourceOverrides<'_> {
        self.run.options.get_overrides(&self.run.root)
    }

    fn get_role_variables(&self, config: &UnitConfig) -> Result<Arc<Environment>, Diagnostics> {
        let Some(role) = &config.iam_role else { return Ok(Arc::default()) };
        let settings =
            [Some(role.role_arn.clone()), role.session_name.clone(), role.web_identity_token.clone()];
        let seconds = u64::from(role.duration.unwrap_or(DEFAULT_ROLE_SECONDS));
        // Credentials are reused for a quarter of their duration, so that a later round does not get expired ones.
        let period = self.started.elapsed().as_secs() / (seconds / 4).max(1);
        self.roles.get_or_compute((settings, seconds, period), || {
            assume_role(role, &self.run.options.environment, &self.run.root).map(Arc::new)
        })
    }
}

fn get_source_span(config: &UnitConfig) -> &Span {
    config.terraform.source.as_ref().map_or(&config.span, |source| &source.span)
}

fn has_module_files(directory: &Path) -> bool {
    config::list_files(directory, config::is_module_file).is_ok_and(|names| !names.is_empty())
}

fn write_marker(path: &Path, contents: &str, span: &Span) -> Result<(), Diagnostics> {
    fs::write(path, contents).map_err(|error| build_error(COPY_ERROR, describe_io_error(path, error), span))
}

impl SourceFetcher for Preparer {
    fn fetch_source(&self, source: &str, base_directory: &Path, span: &Span) -> Result<PathBuf, Diagnostics> {
        let fetch = || -> Result<PathBuf, String> {
            let address = SourceAddress::parse(&self.get_overrides().map_source(source), base_directory)?;
            Ok(address.join_subdirectory(&self.fetch_package(
                &address,
                None,
                self.run.options.updates_sources(),
            )?))
        };
        fetch().map_err(|detail| build_error(SOURCE_ERROR, detail, span))
    }
}
