//! Loads a unit's root module from its working directory, and opens its state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use backends::terraform::{StateOptions, UnitState};
use config::Reader;
use config::module::Module;
use install::{DisplayName, InstallOptions, InstalledProvider};
use lang::{CollectSorted, Diagnostic, Diagnostics, Expr, Type, Value};
use stackeval::{Options, UnitModule};
use state::terraform::DocumentSettings;

use super::run::Run;
use super::run_blocking;
use crate::language::{UnitConfig, UnknownSetting, get_relative_path, normalize_path};
use crate::unit::{PreparedUnit, UnitVariables, format_input_variables};

/// A selected unit with its module.
#[derive(Clone)]
pub(super) struct LoadedUnit {
    pub prepared: PreparedUnit,
    pub module: Arc<UnitModule>,
    pub variables: Arc<UnitVariables>,
}

impl Run {
    pub async fn prepare_unit(
        self: &Arc<Self>,
        config: Arc<UnitConfig>,
    ) -> Result<PreparedUnit, Diagnostics> {
        let run = self.clone();
        run_blocking(move || run.preparer.prepare_unit(config)).await
    }

    /// Loads the module of `prepared`. The first time, also installs its providers between the hooks of `init`.
    pub async fn load_unit(self: &Arc<Self>, prepared: PreparedUnit) -> Result<LoadedUnit, Diagnostics> {
        let is_first = self.progress.lock().initialized.insert(prepared.config.directory.clone());
        let has_hooks = is_first && prepared.has_hooks("init");
        let loaded = async {
            if has_hooks {
                let unit = prepared.clone();
                run_blocking(move || unit.run_before_hooks("init", &collect_inputs(&unit.config), &|_| true))
                    .await?;
            }
            let loaded = self
                .load_module(prepared.clone())
                .await?
                .ok_or_else(|| self.diagnose_empty_unit(&prepared))?;
            self.install_providers(&loaded).await?;
            Ok::<_, Diagnostics>(loaded)
        };
        let loaded = loaded.await;
        if !has_hooks {
            return loaded;
        }
        super::hooks::run_after_hooks(&prepared, "init", loaded).await?;
        // A hook may have written module files.
        self.load_module(prepared.clone()).await?.ok_or_else(|| self.diagnose_empty_unit(&prepared))
    }

    pub async fn install_providers(
        &self,
        loaded: &LoadedUnit,
    ) -> Result<Arc<[InstalledProvider]>, Diagnostics> {
        let installed = self.loader.install_providers(&loaded.module).await?;
        if !installed.is_empty() {
            loaded.prepared.copy_lock_file_back()?;
        }
        loaded.prepared.initialize_data_directory(&loaded.module.tree().module, &installed)?;
        Ok(installed)
    }

    /// Returns `None` if the working directory has no module files.
    pub async fn load_module(&self, prepared: PreparedUnit) -> Result<Option<LoadedUnit>, Diagnostics> {
        let (config, base) = (&prepared.config, self.loader.options());
        let command = self.request.operation.get_evaluated_command();
        let arguments = prepared.read_init_arguments()?;
        // Module sources may read variables.
        let mut environment = format_input_variables(&collect_inputs(config));
        environment.extend(prepared.build_environment("init"));
        let options = Options {
            install: InstallOptions {
                upgrade: base.install.upgrade || arguments.upgrades_providers,
                is_lock_file_read_only: base.install.is_lock_file_read_only
                    || arguments.is_lock_file_read_only,
                plugin_dirs: match base.install.plugin_dirs.is_empty() {
                    true => arguments
                        .plugin_dirs
                        .iter()
                        .map(|path| prepared.working_directory.join(path))
                        .collect(),
                    false => base.install.plugin_dirs.clone(),
                },
                invoked_as: self.select_dialect(config),
                display_name: Some(self.create_display_name(&prepared)),
                ..base.install.clone()
            },
            working_directory: None,
            constants: base
                .constants
                .iter()
                .filter(|given| !matches!(given, stackeval::Variable::File(_)))
                .cloned()
                .collect(),
            environment,
            ..base.clone()
        };
        let Some(module) = UnitModule::load(&prepared.working_directory, &options).await? else {
            return Ok(None);
        };
        check_version(config, &module.tree().module)?;
        let variables = Arc::new(prepared.read_variables(&module.tree().module, command)?);
        Ok(Some(LoadedUnit { prepared, module: Arc::new(module), variables }))
    }

    /// Names each module file by the original that it was copied from, if that is local.
    fn create_display_name(&self, prepared: &PreparedUnit) -> Arc<DisplayName> {
        let (config, root) = (&prepared.config, self.directory.clone());
        let source = config.terraform.source.as_ref().filter(|_| self.request.settings.source.is_none());
        let source = source.map(|source| config.directory.join(&source.value));
        let originals: Vec<PathBuf> = [config.directory.clone()].into_iter().chain(source).collect();
        let working_directory = prepared.working_directory.clone();
        Arc::new(move |path: &str| {
            let copy = normalize_path(&working_directory.join(path));
            let mut candidates = originals.iter().map(|directory| normalize_path(&directory.join(path)));
            let original = candidates.find(|original| has_same_size(original, &copy));
            get_relative_path(&root, &original.unwrap_or(copy))
        })
    }

    fn diagnose_empty_unit(&self, prepared: &PreparedUnit) -> Diagnostics {
        let config = &prepared.config;
        let (detail, span) = match &config.terraform.source {
            Some(source) => ("Neither this source nor the unit's directory has a .tf file.", &source.span),
            None => (
                "The unit's directory has no .tf file, and its `terraform` block has no `source`.",
                &config.span,
            ),
        };
        Diagnostic::error("Unit has no module", detail).at(span).into()
    }

    pub fn open_loaded_state(&self, loaded: &LoadedUnit) -> Result<UnitState, Diagnostics> {
        let (configuration, module) = (loaded.module.configuration(), &loaded.module.tree().module);
        let required_providers = configuration.requirements.iter_sources().cloned().collect_sorted();
        let document = DocumentSettings {
            dialect: module.dialect,
            required_providers: Some(Arc::new(required_providers)),
        };
        let options = &self.loader.options().state;
        let options = StateOptions {
            skips_lock: options.skips_lock || loaded.variables.arguments.skips_lock,
            ..options.clone()
        };
        let node = self.get_node(&loaded.prepared.config.directory)?;
        loaded.prepared.open_state(
            module,
            node.addr.clone(),
            node.get_path().into(),
            true,
            &options,
            document,
        )
    }

    /// Opens the state of a unit that is not planned, which needs neither child modules nor providers. Blocks.
    pub fn open_unloaded_state(&self, config: Arc<UnitConfig>) -> Result<UnitState, Diagnostics> {
        let (node, dialect) = (self.get_node(&config.directory)?, self.select_dialect(&config));
        let is_selected = self.selected.contains(&config.directory);
        let prepared = self.preparer.prepare_unit(config)?;
        let module = install::load_root_module(&prepared.working_directory, dialect)?;
        let document = DocumentSettings { dialect: module.dialect, required_providers: None };
        prepared.open_state(
            &module,
            node.addr.clone(),
            node.get_path().into(),
            is_selected,
            &self.loader.options().state,
            document,
        )
    }
}

/// A generated file may have replaced the copy of `original`.
fn has_same_size(original: &Path, copy: &Path) -> bool {
    original.metadata().is_ok_and(|original| copy.metadata().is_ok_and(|copy| copy.len() == original.len()))
}

/// Checks `terraform_version_constraint` as a module's `required_version` is.
fn check_version(config: &UnitConfig, module: &Module) -> Result<(), Diagnostics> {
    let Some(constraint) = &config.terraform_version_constraint else { return Ok(()) };
    let mut reader = Reader { dialect: module.dialect, ..Reader::default() };
    let expr = Expr::literal(Value::string(constraint.value.as_str()), constraint.span.clone());
    config::module::check_version_constraint(&mut reader, &expr, module.dialect);
    reader.into_result(())
}

/// Returns the inputs of `config` as an object, or an unknown if not even their names are known.
pub(super) fn collect_inputs(config: &UnitConfig) -> Value {
    if config.unknown_settings.iter().any(|setting| setting.value == UnknownSetting::Inputs) {
        return Value::unknown(Type::Dynamic);
    }
    Value::object(config.inputs.iter().map(|(name, input)| (name.clone(), input.value.clone())))
}
