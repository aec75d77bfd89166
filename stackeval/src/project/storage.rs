//! Selects the storage of a project's state.

use std::path::Path;
use std::sync::Arc;

use backends::Storage;
use backends::terraform::{Encryption, RootSettings, check_backend_kind};
use config::FileKind;
use config::early::{EarlyContext, EarlyScope};
use config::module::Module;
use config::tree::{Configuration, Root};
use lang::{CollectSorted, Diagnostics};
use state::terraform::DocumentSettings;

use crate::Options;

/// Opens the storage of the project in `dir`, reading only that directory's own files.
pub fn open_storage(dir: &Path, options: &Options) -> Result<Storage, Diagnostics> {
    let storage = Storage::open(dir, options.environment.clone())?;
    let has_files = |kind| {
        config::list_files(dir, |name| FileKind::from_path(name) == Some(kind))
            .is_ok_and(|names| !names.is_empty())
    };
    if has_files(FileKind::Stack) {
        return Ok(storage);
    }
    Ok(storage.with_root_module(&options.state, || {
        let module = install::load_root_module(dir, options.install.invoked_as)?;
        let settings = read_root_settings(&module, dir, options)?;
        Ok(RootSettings { has_deployments: has_files(FileKind::Deployment), ..settings })
    }))
}

/// Like [`open_storage`], for a loaded `configuration`, which may be that of a saved plan.
pub(super) fn open_configured_storage(
    dir: &Path,
    options: &Options,
    configuration: &Configuration,
) -> Result<Storage, Diagnostics> {
    let storage = Storage::open(dir, options.environment.clone())?;
    let empty_module = Module { dialect: configuration.dialect.dialect, ..Module::default() };
    let module = match &configuration.root {
        Root::Module(tree) => &*tree.module,
        // A directory without files is loaded as an empty stack, but its state may still be Terraform's.
        Root::Stack(_) if configuration.snapshot.list_files(".").next().is_none() => &empty_module,
        Root::Stack(_) => return Ok(storage),
    };
    let storage = storage.with_root_module(&options.state, || {
        let mut settings = read_root_settings(module, dir, options)?;
        let required_providers = configuration.requirements.iter_sources().cloned().collect_sorted();
        settings.document.required_providers = Some(Arc::new(required_providers));
        settings.has_deployments = configuration.deployments.is_some();
        Ok(settings)
    });
    Ok(storage.with_module_encryption(|| {
        run_in_early_scope(module, dir, options, |scope| evaluate_encryption(module, scope, dir, options))
    }))
}

/// Evaluates the blocks of the root `module` in `dir` that concern its state.
fn read_root_settings(module: &Module, dir: &Path, options: &Options) -> Result<RootSettings, Diagnostics> {
    run_in_early_scope(module, dir, options, |scope| {
        let backend = module.backend.as_ref().map(|backend| {
            check_backend_kind(&backend.kind).map_err(|error| vec![error.at(&backend.span)])?;
            backend.evaluate_arguments(&mut |expr| lang::eval_expr(expr, scope))
        });
        Ok(RootSettings {
            backend: backend.transpose()?,
            encryption: evaluate_encryption(module, scope, dir, options)?,
            document: DocumentSettings { dialect: module.dialect, required_providers: None },
            ..RootSettings::default()
        })
    })
}

fn evaluate_encryption(
    module: &Module,
    scope: &dyn lang::Scope,
    dir: &Path,
    options: &Options,
) -> Result<Option<Arc<Encryption>>, Diagnostics> {
    Ok(Encryption::evaluate(module.encryption.as_ref(), scope, dir, &options.environment)?.map(Arc::new))
}

fn run_in_early_scope<T>(
    module: &Module,
    dir: &Path,
    options: &Options,
    work: impl FnOnce(&dyn lang::Scope) -> T,
) -> T {
    let context = EarlyContext {
        root: dir.into(),
        working_directory: options.working_directory.clone().unwrap_or_else(|| dir.into()),
        workspace: Some(options.select_workspace(dir)),
        dialect: module.dialect,
    };
    let values = options.to_constant_sources(dir);
    let get_value = |variable: &config::module::Variable| values.find_value(variable);
    work(&EarlyScope::for_root(module, &context, &get_value))
}
