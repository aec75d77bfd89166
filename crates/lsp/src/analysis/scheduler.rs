//! Decides which projects an edit affects, validates them, and publishes their diagnostics.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lang::{Hint, ParseCache};
use lsp_server::{Message, Notification};
use parking_lot::{Condvar, Mutex};
use serde_json::{Value as Json, json};
use stackeval::Analyzer;
use tokio::runtime::Handle;
use tokio::task::AbortHandle;

use super::Analysis;
use super::Resolver;
use super::diagnostics::{DiagnosticCollector, FileDiagnostics};
use super::run::AnalysisRun;
use crate::document::Document;
use crate::protocol::format_uri;
use crate::workspace::Workspace;

/// After this time, the diagnostics found so far are published, because a provider may take seconds to start.
const INTERIM_DELAY: Duration = Duration::from_millis(80);

/// The projects of the open documents.
pub(crate) struct Scheduler {
    state: Mutex<State>,
    has_published: Condvar,
    analyzer: Analyzer,
    runtime: Handle,
    format_hint: fn(&Hint) -> String,
    send_message: Box<dyn Fn(Message) + Send + Sync>,
}

#[derive(Default)]
struct State {
    workspace: Workspace,
    /// By root directory.
    projects: BTreeMap<PathBuf, ProjectState>,
    run_count: u64,
}

#[derive(Default)]
struct ProjectState {
    /// The latest run. The results of others are stale.
    run: Option<(u64, AbortHandle)>,
    is_current: bool,
    analysis: Option<Arc<Analysis>>,
    diagnostics: FileDiagnostics,
    parse_cache: Arc<ParseCache>,
}

impl Scheduler {
    pub fn new(
        analyzer: Analyzer,
        runtime: Handle,
        format_hint: fn(&Hint) -> String,
        send_message: impl Fn(Message) + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (state, has_published) = Default::default();
        Arc::new(Self {
            state,
            has_published,
            analyzer,
            runtime,
            format_hint,
            send_message: Box::new(send_message),
        })
    }

    /// Replaces the workspace, and validates the projects that include a file in one of `changed_directories`.
    pub fn update_workspace(self: &Arc<Self>, workspace: Workspace, changed_directories: &[PathBuf]) {
        let mut state = self.state.lock();
        state.workspace = workspace;
        let is_affected = |(root, project): &(&PathBuf, &ProjectState)| {
            project.analysis.is_none()
                || changed_directories.iter().any(|changed| project.includes(root, changed))
        };
        let affected: Vec<_> =
            state.projects.iter().filter(is_affected).map(|(root, _)| root.clone()).collect();
        affected.into_iter().for_each(|root| self.start_run(&mut state, root));
        self.select_projects(&mut state);
    }

    pub fn list_analyses(&self) -> Vec<Arc<Analysis>> {
        self.state.lock().list_analyses()
    }

    /// Waits until every project's analysis reflects the latest edit, or for `timeout`. Returns whether it waited.
    pub fn wait_until_current(&self, timeout: Duration) -> bool {
        let is_pending = |state: &mut State| state.projects.values().any(|project| !project.is_current);
        let mut state = self.state.lock();
        let was_pending = is_pending(&mut state);
        self.has_published.wait_while_for(&mut state, is_pending, timeout);
        was_pending
    }

    /// Returns the published diagnostics of the file at `path`.
    pub fn get_diagnostics(&self, path: &Path) -> Vec<Json> {
        self.state.lock().merge_diagnostics(path)
    }

    pub fn shut_down_providers(&self) {
        self.runtime.block_on(self.analyzer.close());
    }

    /// Starts a project for each open document that none includes, and drops the projects that are not needed.
    fn select_projects(self: &Arc<Self>, state: &mut State) {
        let (workspace, analyses) = (state.workspace.clone(), state.list_analyses());
        let resolver = Resolver::new(&workspace, &analyses);
        let open_documents = workspace.open_documents.values();
        let directories: BTreeSet<_> =
            open_documents.map(|document| workspace.find_project_directory(document)).collect();
        let mut needed = BTreeSet::new();
        for directory in &directories {
            let is_caller = |(root, project): &(&PathBuf, &ProjectState)| {
                *root != directory && project.includes(root, directory)
            };
            let callers: Vec<_> =
                state.projects.iter().filter(is_caller).map(|(root, _)| root.clone()).collect();
            // A called module is validated with its callers, whose lock files select its providers.
            let is_own_caller = |root: &PathBuf| {
                state.projects.get(directory).is_some_and(|own| own.includes(directory, root))
            };
            match callers.iter().all(is_own_caller) {
                true if state.projects.contains_key(directory) => needed.extend([directory.clone()]),
                true => needed.extend([find_outermost_caller(&resolver, directory)]),
                false => needed.extend(callers),
            }
        }
        let dropped: Vec<_> = state.projects.extract_if(.., |root, _| !needed.contains(root)).collect();
        for (_, project) in dropped {
            project.run.iter().for_each(|(_, task)| task.abort());
            project.diagnostics.keys().for_each(|path| self.publish_diagnostics(state, path, &workspace));
        }
        needed.retain(|root| !state.projects.contains_key(root));
        needed.into_iter().for_each(|root| self.start_run(state, root));
        self.has_published.notify_all();
    }

    fn start_run(self: &Arc<Self>, state: &mut State, root: PathBuf) {
        state.run_count += 1;
        let project = state.projects.entry(root.clone()).or_default();
        let mut documents = Vec::from_iter(state.workspace.open_documents.values().cloned());
        documents.retain(|document| project.includes(&root, document.directory()));
        let workspace = state.workspace.clone();
        self.runtime.spawn_blocking(move || build_indexes(&workspace, &documents));
        let (workspace, parse_cache) = (state.workspace.clone(), project.parse_cache.clone());
        let task =
            self.runtime.spawn(self.clone().run_analysis(root, workspace, parse_cache, state.run_count));
        project.is_current = false;
        if let Some((_, stale)) = project.run.replace((state.run_count, task.abort_handle())) {
            stale.abort();
        }
    }

    async fn run_analysis(
        self: Arc<Self>,
        root: PathBuf,
        workspace: Workspace,
        parse_cache: Arc<ParseCache>,
        run_id: u64,
    ) {
        let (diagnostics, analysis) = Default::default();
        let run = AnalysisRun {
            root: &root,
            workspace: &workspace,
            analyzer: &self.analyzer,
            parse_cache,
            diagnostics,
            analysis,
        };
        let publish_interim = || self.publish_results(&run, run_id, false);
        let mut validation = std::pin::pin!(run.validate_project(&publish_interim));
        let finished = tokio::time::timeout(INTERIM_DELAY, &mut validation).await;
        let _project = if let Ok(project) = finished {
            project
        } else {
            // An empty interim result would clear errors that are about to be reported again.
            let is_first =
                self.state.lock().projects.get(&root).is_some_and(|project| project.diagnostics.is_empty());
            if run.analysis.lock().is_some() && (is_first || !run.diagnostics.lock().is_empty()) {
                publish_interim();
            }
            validation.await
        };
        self.publish_results(&run, run_id, true);
    }

    fn publish_results(self: &Arc<Self>, run: &AnalysisRun<'_>, run_id: u64, is_final: bool) {
        let analysis = run.analysis.lock().clone();
        // The previous analysis is freed last, as that takes milliseconds.
        let previous = self.state.lock().projects.get(run.root).and_then(|project| project.analysis.clone());
        let analysis = analysis.or_else(|| previous.clone());
        let resolver = Resolver::new(run.workspace, analysis.as_slice());
        let mut collector = DiagnosticCollector::new(&resolver, self.format_hint);
        let mut documents = Vec::from_iter(run.workspace.open_documents.values());
        documents.retain(|document| {
            let directory = run.workspace.find_project_directory(document);
            directory == run.root || analysis.iter().any(|analysis| analysis.includes_directory(&directory))
        });
        let fallback = documents.iter().find(|document| document.language.is_configuration());
        let diagnostics = run.diagnostics.lock().clone();
        collector.add_diagnostics(run.root, diagnostics, fallback.map(|document| &*document.path));
        documents.iter().for_each(|document| collector.check_document(document));

        let mut state = self.state.lock();
        let is_latest =
            |project: &&mut ProjectState| project.run.as_ref().is_some_and(|(id, _)| *id == run_id);
        let Some(project) = state.projects.get_mut(run.root).filter(is_latest) else { return };
        let mut paths: BTreeSet<_> = collector.diagnostics.keys().cloned().collect();
        paths.extend(std::mem::replace(&mut project.diagnostics, collector.diagnostics).into_keys());
        project.analysis.clone_from(&analysis);
        project.is_current = is_final;
        paths.iter().for_each(|path| self.publish_diagnostics(&state, path, run.workspace));
        self.select_projects(&mut state);
    }

    fn publish_diagnostics(&self, state: &State, path: &Path, workspace: &Workspace) {
        let document = workspace.open_documents.get(path);
        let uri = document.map_or_else(|| format_uri(path), |document| document.uri.clone());
        let mut parameters = json!({"uri": uri, "diagnostics": state.merge_diagnostics(path)});
        if let Some(version) = document.and_then(|document| document.version) {
            parameters["version"] = version.into();
        }
        (self.send_message)(Notification::new("textDocument/publishDiagnostics".into(), parameters).into());
    }
}

impl State {
    fn list_analyses(&self) -> Vec<Arc<Analysis>> {
        self.projects.values().filter_map(|project| project.analysis.clone()).collect()
    }

    /// Several projects may call one module, and report the same diagnostic in it.
    fn merge_diagnostics(&self, path: &Path) -> Vec<Json> {
        let mut seen = std::collections::HashSet::new();
        let diagnostics =
            self.projects.values().filter_map(|project| project.diagnostics.get(path)).flatten();
        diagnostics.filter(|diagnostic| seen.insert(*diagnostic)).cloned().collect()
    }
}

impl ProjectState {
    fn includes(&self, root: &Path, directory: &Path) -> bool {
        root == directory
            || self.analysis.as_ref().is_some_and(|analysis| analysis.includes_directory(directory))
    }
}

/// Builds the indexes that the check for unused declarations in `documents` reads, concurrently with validation.
fn build_indexes(workspace: &Workspace, documents: &[Arc<Document>]) {
    let resolver = Resolver::new(workspace, &[]);
    let namespaces: BTreeSet<_> = documents.iter().map(|document| resolver.get_namespace(document)).collect();
    for document in namespaces.iter().flat_map(|namespace| resolver.list_documents(namespace)) {
        document.get_index();
    }
}

/// Returns the outermost ancestor in the workspace whose project calls `directory`, or `directory` itself.
fn find_outermost_caller(resolver: &Resolver<'_>, directory: &Path) -> PathBuf {
    let ancestors =
        directory.ancestors().skip(1).take_while(|ancestor| resolver.workspace.contains(ancestor));
    ancestors
        .filter(|ancestor| resolver.reaches_directory(ancestor, directory))
        .last()
        .unwrap_or(directory)
        .into()
}
