//! Decides whether a unit's source is copied again, and runs the hooks of that step.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use lang::{Diagnostics, Type, Value};

use super::{Preparer, SOURCE_ERROR, get_source_span, has_module_files, write_marker};
use crate::language::UnitConfig;
use crate::manifest::{Manifest, UNIT_MANIFEST};
use crate::source::SourceAddress;
use crate::unit::backend::build_backend_block;
use crate::unit::listing::{CopyRules, Listing};
use crate::unit::synchronize::{COPY_ERROR, Layers};
use crate::unit::{CACHE_DIRECTORY, PreparedUnit, build_error};

/// The file that names the version of a remote source in its copy.
const VERSION_FILE: &str = ".terragrunt-source-version";
/// The pseudo-command whose hooks run around the copy of a source.
const COPY_COMMAND: &str = "init-from-module";

impl Preparer {
    /// Returns whether any file changed.
    pub(super) fn update_directory(
        &self,
        unit: &PreparedUnit,
        address: &SourceAddress,
        package_directory: &Path,
    ) -> Result<bool, Diagnostics> {
        let (config, working_directory) = (&*unit.config, unit.working_directory.as_path());
        let span = get_source_span(config);
        let list_unit_files = || {
            let mut rules = self.build_rules(config, &config.directory);
            rules
                .included
                .extend(config.directory.join(".tflint.hcl").exists().then(|| ".tflint.hcl".to_owned()));
            Listing::read_directory(&config.directory, &rules)
                .map_err(|detail| build_error(COPY_ERROR, detail, &config.span))
        };
        let (unit_files, backend_block) = (
            list_unit_files()?,
            config.remote_state.as_ref().map(build_backend_block).transpose()?.flatten(),
        );
        let generate = Vec::from_iter(config.generate.iter().chain(&backend_block));
        let (version_path, version) = (package_directory.join(VERSION_FILE), address.compute_version());
        let is_remote = address.local_directory.is_none();
        let is_current = is_remote
            && !self.run.options.updates_sources()
            && fs::read_to_string(&version_path).is_ok_and(|stored| stored == version)
            && has_module_files(working_directory)
            // A removed file of the unit may have replaced one of the source.
            && (Manifest::read_file(working_directory, UNIT_MANIFEST).files.iter())
                .all(|path| path.strip_prefix(working_directory).is_ok_and(|path| config.directory.join(path).exists()));
        let source = (!is_current).then(|| self.list_source(config, address, true)).transpose()?;
        let is_package = is_remote && !is_current;
        let layers = Layers {
            package_directory,
            working_directory,
            source: source.as_deref(),
            is_package,
            unit_files: &unit_files,
            generate: &generate,
            span,
        };
        let update_source = |layers: &Layers<'_>| -> Result<bool, Diagnostics> {
            if is_package {
                // An interrupted copy must not count as either version.
                let _ = fs::remove_file(&version_path);
            }
            let has_changed = layers.update_files()?;
            if is_package {
                write_marker(&version_path, &version, span)?;
            }
            Ok(has_changed)
        };
        if !unit.has_hooks(COPY_COMMAND)
            || !(is_package || !package_directory.exists() || layers.is_source_outdated()?)
        {
            return update_source(&layers);
        }
        // These hooks may add files to the source and to the unit.
        let no_inputs = Value::null(Type::Dynamic);
        let copied = unit.run_before_hooks(COPY_COMMAND, &no_inputs, &|_| true).and_then(|()| {
            let source = self.list_source(config, address, false)?;
            update_source(&Layers { source: Some(&source), ..layers })
        });
        let error =
            copied.as_ref().err().and_then(|errors| errors.first()).map(|error| error.detail.as_str());
        let hooks_result = unit.run_after_hooks(COPY_COMMAND, &no_inputs, error);
        copied.and(hooks_result)?;
        Layers { source: None, is_package: false, unit_files: &list_unit_files()?, ..layers }
            .update_files()
            .map(|_| true)
    }

    fn list_source(
        &self,
        config: &UnitConfig,
        address: &SourceAddress,
        is_cached: bool,
    ) -> Result<Arc<Listing>, Diagnostics> {
        let list = || -> Result<Arc<Listing>, String> {
            // Like Terragrunt, a unit that lacks a branch gets its latest commit.
            let directory = self.fetch_package(address, Some(config), true)?;
            if directory == config.directory && address.join_subdirectory(&directory) == directory {
                return Ok(Arc::default());
            }
            if !address.join_subdirectory(&directory).is_dir() {
                return Err(match &address.local_directory {
                    Some(_) => format!(
                        "The directory {} does not exist. A source in a registry starts with tfr://.",
                        address.join_subdirectory(&directory).display()
                    ),
                    None => "The package has no directory with the path that follows //.".into(),
                });
            }
            let rules = match address.local_directory {
                Some(_) => self.build_rules(config, &directory),
                None => CopyRules { is_package: true, ..CopyRules::default() },
            };
            let read = || Listing::read_directory(&directory, &rules).map(Arc::new);
            if is_cached {
                self.listings.get_or_compute((directory.clone(), rules.clone()), read)
            } else {
                read()
            }
        };
        list().map_err(|detail| build_error(SOURCE_ERROR, detail, get_source_span(config)))
    }

    fn build_rules(&self, config: &UnitConfig, directory: &Path) -> CopyRules {
        let cache_directory = Some(self.select_cache(config));
        CopyRules {
            included: config.terraform.include_in_copy.clone(),
            excluded: config.terraform.exclude_from_copy.clone(),
            skipped_directory: cache_directory
                .filter(|cache| cache.starts_with(directory) && !cache.ends_with(CACHE_DIRECTORY)),
            is_package: false,
        }
    }
}
