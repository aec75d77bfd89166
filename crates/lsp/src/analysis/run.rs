//! One validation of one project.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use install::{InstallOptions, Overlay};
use lang::{Diagnostics, Hint, ParseCache, SourceLog};
use parking_lot::Mutex;
use stackeval::{Analyzer, EventKind, Events, Options, Project, Storage};

use super::Analysis;
use crate::language::Language;
use crate::workspace::Workspace;

/// Which of the engine's diagnostics a run collects.
#[derive(Clone, Copy)]
enum Stage {
    /// All of them.
    Loading,
    /// Loading has reported each missing provider once, so the error of each block that uses it is omitted.
    Validating,
    /// None, because `validate` stops at errors in the files.
    Recovering,
}

/// The inputs of a validation, and its results so far.
pub(super) struct AnalysisRun<'a> {
    pub root: &'a Path,
    pub workspace: &'a Workspace,
    pub analyzer: &'a Analyzer,
    pub parse_cache: Arc<ParseCache>,
    pub diagnostics: Arc<Mutex<Diagnostics>>,
    /// Set before validation starts. Its values are filled in as validation proceeds.
    pub analysis: Mutex<Option<Arc<Analysis>>>,
}

impl AnalysisRun<'_> {
    /// Collects the diagnostics of `validate`. Where that stops at errors in the files, their valid parts are still
    /// evaluated, for their values only, after a call of `publish_diagnostics`. Returns the project, so that the
    /// caller can publish before it is freed.
    pub async fn validate_project(&self, publish_diagnostics: impl Fn()) -> Option<Project> {
        // A unit's module is incomplete without its generated files, so opening only its settings does not load it.
        let has_other_documents = self.workspace.open_documents.values().any(|document| {
            document.language != Language::Terragrunt && document.path.starts_with(self.root)
        });
        if !has_other_documents && terragrunt::language::find_unit_file(self.root).is_some() {
            return None;
        }
        let stage = Arc::new(Mutex::new(Stage::Loading));
        let mut log = Arc::new(SourceLog::default().with_parse_cache(self.parse_cache.clone()));
        let (mut project, is_valid) = self.load_project(&log, &stage).await.ok()?;
        *stage.lock() = if is_valid { Stage::Validating } else { Stage::Recovering };
        if !is_valid {
            publish_diagnostics();
            log = Arc::new(SourceLog::with_syntax_recovery().with_parse_cache(self.parse_cache.clone()));
            project = self.load_project(&log, &stage).await.ok()?.0;
        }
        let mut schemas = BTreeMap::new();
        for plugin in project.plugins().list_plugins() {
            schemas.extend(plugin.get_schema().await.ok().map(|schema| (plugin.source().clone(), schema)));
        }
        *self.analysis.lock() =
            Some(Arc::new(Analysis::new(self.root, &project.configuration().root, schemas, log)));
        project.validate().await.ok();
        Some(project)
    }

    async fn load_project(
        &self,
        log: &Arc<SourceLog>,
        stage: &Arc<Mutex<Stage>>,
    ) -> Result<(Project, bool), lang::Failed> {
        let mut overlay = Overlay { log: log.clone(), ..Overlay::default() };
        for document in
            self.workspace.open_documents.values().filter(|document| document.language.is_configuration())
        {
            let files = overlay.directories.entry(document.directory().into()).or_default();
            files.insert(document.file.name.to_string(), document.text().into());
        }
        let (diagnostics, stage) = (self.diagnostics.clone(), stage.clone());
        let events = Events::new(move |event| {
            let EventKind::Diagnostic(diagnostic) = event.kind else { return };
            let is_collected = match *stage.lock() {
                Stage::Loading => true,
                Stage::Validating => !diagnostic.hints.contains(&Hint::InstallProviders),
                Stage::Recovering => false,
            };
            diagnostics.lock().extend(is_collected.then_some(diagnostic));
        });
        let mut options = Options { events, ..Options::default() };
        options.storage = Some(Arc::new(Storage::in_memory(self.root, options.environment.clone())));
        options.install = InstallOptions { overlay: Some(Arc::new(overlay)), ..InstallOptions::default() };
        self.analyzer.load_project(self.root.into(), options).await
    }
}
