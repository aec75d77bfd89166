//! One loaded module or stack with its test files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use config::module::{ProviderBlock, Repetition};
use config::settings::Dialect;
use config::test::{Run, TestFile};
use config::tree::{Configuration, ModuleTree, Root};
use config::{Constraints, ProviderRef, SourceRef};
use lang::{Body, Diagnostic, Diagnostics, Str, has_errors};
use parking_lot::Mutex;
use stackeval::{EventKind, Events, Options, Project, Storage};
use tokio::sync::OnceCell;

use crate::assignment::Assignment;
use crate::discovery::{SuiteFiles, normalize_path};
use crate::session::Session;
use crate::variables::ExternalValues;

/// A directory whose runs share parsed modules, schemas and provider processes.
pub(crate) struct Suite {
    pub session: Arc<Session>,
    /// The directory, relative to that of the session.
    pub prefix: PathBuf,
    pub directory: PathBuf,
    pub project: Project,
    pub dialect: Dialect,
    pub files: Vec<Arc<TestFile>>,
    pub external_values: ExternalValues,
    /// The root configuration, followed by that of each of `module_sources`.
    configurations: Vec<Arc<Configuration>>,
    module_sources: Vec<SourceRef>,
    variants: Mutex<BTreeMap<VariantKey, Arc<OnceCell<Arc<Variant>>>>>,
    unfinished_file_count: AtomicUsize,
    shares_plugins: OnceCell<()>,
}

/// A configuration's index, the providers that a test supplies to it, and whether it keeps its deployments.
type VariantKey = (usize, BTreeSet<ProviderRef>, bool);

/// A compiled configuration and the result of its validation.
pub(crate) struct Variant {
    /// `None` if the configuration is invalid.
    pub project: Option<Project>,
    pub diagnostics: Diagnostics,
}

impl Suite {
    /// Loads the directory of `files` and every module that their runs name. Returns `None` after an error.
    pub async fn load(session: &Arc<Session>, files: SuiteFiles) -> (Option<Arc<Self>>, Diagnostics) {
        let SuiteFiles { prefix, files, mut diagnostics } = files;
        let suite = match has_errors(&diagnostics) {
            true => None,
            false => Self::load_project(session, prefix.clone(), files, &mut diagnostics).await,
        };
        if prefix != Path::new("") {
            let note = format!("in the directory {}", prefix.display());
            diagnostics.iter_mut().for_each(|diagnostic| diagnostic.notes.push(note.clone()));
        }
        (suite, diagnostics)
    }

    async fn load_project(
        session: &Arc<Session>,
        prefix: PathBuf,
        files: Vec<Arc<TestFile>>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Arc<Self>> {
        let options = &session.options;
        let directory = normalize_path(&options.directory.join(&prefix));
        let external_values = ExternalValues::read_sources(options, &directory);
        let external_values = external_values.map_err(|errors| diagnostics.extend(errors)).ok()?;
        let mut module_sources: Vec<SourceRef> = Vec::new();
        for source in files.iter().flat_map(|file| &file.runs).filter_map(|run| run.module.as_ref()) {
            if !module_sources.iter().any(|other| is_same_source(other, source)) {
                module_sources.push(source.clone());
            }
        }
        let (events, collected) = collect_diagnostics(Some(options.project.events.clone()));
        let storage = Arc::new(Storage::in_memory(&directory, options.project.environment.clone()));
        let project_options = Options { events, storage: Some(storage), ..options.project.clone() };
        let loaded = Project::load_with_modules(&directory, project_options, &module_sources).await;
        diagnostics.append(&mut collected.lock());
        let (project, modules) = loaded.ok()?;
        diagnostics.extend(crate::state_directory::warn_of_remaining_objects(&directory));
        Some(Arc::new(Self {
            session: session.clone(),
            dialect: project.dialect(),
            configurations: [project.configuration().clone()]
                .into_iter()
                .chain(modules)
                .map(Arc::new)
                .collect(),
            unfinished_file_count: files.len().into(),
            variants: Mutex::default(),
            shares_plugins: OnceCell::new(),
            prefix,
            directory,
            project,
            files,
            external_values,
            module_sources,
        }))
    }

    /// Adds the directory to the session's coverage and, if `is_isolated`, to its shared providers.
    pub fn join_session(&self, is_isolated: bool) {
        // A provider's process has the directory of its module, which only matters if the provider is configured.
        if is_isolated {
            self.session.shared_plugins.share_plugins(self.project.plugins());
            _ = self.shares_plugins.set(());
        }
        if self.session.options.collects_coverage {
            let test_directory = normalize_path(Path::new(&self.session.options.test_directory));
            let mut coverage = self.session.coverage.lock();
            for configuration in &self.configurations {
                coverage.add_configuration(&self.prefix, configuration, &test_directory);
            }
        }
    }

    /// Records the end of one file. After the last, stops the providers that no other directory uses.
    pub async fn finish_file(&self) {
        if self.unfinished_file_count.fetch_sub(1, Ordering::AcqRel) == 1
            && !self.shares_plugins.initialized()
        {
            self.project.close().await;
        }
    }

    /// Returns the configuration that `run` executes.
    pub fn get_configuration(&self, run: &Run) -> &Arc<Configuration> {
        &self.configurations[self.get_configuration_index(run)]
    }

    /// Returns the number that identifies the configuration of `run`. The root directory's is 0.
    pub fn get_configuration_index(&self, run: &Run) -> usize {
        let find_source = |source| self.module_sources.iter().position(|other| is_same_source(other, source));
        run.module.as_ref().and_then(find_source).map_or(0, |index| index + 1)
    }

    /// Returns the `source` of the module of `run`, as the first run that names that module spells it.
    pub fn get_source_text(&self, run: &Run) -> Option<&str> {
        let source = &self.module_sources[self.get_configuration_index(run).checked_sub(1)?];
        Some(source.span.text().trim_matches('"'))
    }

    /// Returns the deployment whose inputs `run` takes.
    pub fn get_deployment(&self, run: &Run) -> Option<Str> {
        let default = self.session.options.deployment.as_deref().filter(|_| run.module.is_none());
        run.deployment.as_ref().map(|(name, _)| name.clone()).or(default.map(Str::from))
    }

    /// Returns the configuration of `run` with the providers of `assignments`, which is validated once.
    pub async fn get_variant(&self, run: &Run, assignments: &[Assignment]) -> Arc<Variant> {
        let has_deployment = self.get_deployment(run).is_some();
        let names = assignments.iter().map(|assignment| assignment.name.clone()).collect();
        let key = (self.get_configuration_index(run), names, has_deployment);
        let cell = self.variants.lock().entry(key).or_default().clone();
        let validate = || async {
            let mut configuration = Configuration::clone(self.get_configuration(run));
            configuration.deployments = configuration.deployments.filter(|_| has_deployment);
            if let Root::Module(tree) = &configuration.root {
                configuration.root = Root::Module(Arc::new(replace_provider_blocks(tree, assignments)));
            }
            let (events, collected) = collect_diagnostics(None);
            let project = self.project.validate_variant(configuration, events).await.ok();
            let diagnostics = std::mem::take(&mut *collected.lock());
            Arc::new(Variant { project, diagnostics })
        };
        cell.get_or_init(validate).await.clone()
    }
}

fn is_same_source(first: &SourceRef, second: &SourceRef) -> bool {
    first.source == second.source && first.version == second.version
}

/// Returns `tree` with an empty `provider` block for each of `assignments`, whose provider the test supplies.
fn replace_provider_blocks(tree: &ModuleTree, assignments: &[Assignment]) -> ModuleTree {
    let mut module = config::module::Module::clone(&tree.module);
    for Assignment { name, provider, .. } in assignments {
        let (body, span) = (Body::empty(provider.span.clone()), provider.span.clone());
        let for_each = provider.as_mock().and_then(|mock| mock.for_each.clone());
        let repetition = match module.providers.get(name) {
            Some(original) => original.repetition.clone(),
            None => for_each.map_or(Repetition::Single, Repetition::ForEach),
        };
        let block = ProviderBlock {
            name: name.clone(),
            repetition,
            version: Constraints::default(),
            body,
            is_empty: true,
            span,
        };
        module.providers.insert(name.clone(), Arc::new(block));
    }
    ModuleTree { module: Arc::new(module), ..tree.clone() }
}

/// Returns a handler that stores diagnostics, and passes the progress of installation to `progress`.
fn collect_diagnostics(progress: Option<Events>) -> (Events, Arc<Mutex<Vec<Diagnostic>>>) {
    let collected = Arc::new(Mutex::new(Vec::new()));
    let diagnostics = collected.clone();
    let events = Events::new(move |event| match event.kind {
        EventKind::Diagnostic(diagnostic) => diagnostics.lock().push(diagnostic),
        EventKind::Install(_) => progress.iter().for_each(|progress| progress.emit_event(event.clone())),
        _ => {}
    });
    (events, collected)
}
