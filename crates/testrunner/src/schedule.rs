//! Selects the runs of a file, and computes their order.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use config::test::{Command, Run, TestFile, TestProviderKind};
use config::tree::Configuration;
use lang::{Diagnostic, Diagnostics, LazyValues, Span, Str};
use serde::{Deserialize, Serialize};

use crate::assignment::{Assignment, assign_providers};
use crate::discovery::SuiteFiles;
use crate::isolation::{is_isolated, remove_overridden_modules};
use crate::scope::{FileScope, Name, list_root_variables};
use crate::suite::Suite;

/// A run, with everything that is known about it before any run starts. Indexes are into the file's selected runs.
pub(crate) struct ScheduledRun {
    pub run: Arc<Run>,
    pub configuration: Arc<Configuration>,
    pub assignments: Vec<Assignment>,
    /// The warnings about providers of the file that are not among `assignments`.
    pub provider_warnings: Diagnostics,
    pub state_key: StateKey,
    pub is_isolated: bool,
    /// The variables and local values of the file that the run reads.
    pub file_names: Vec<(Name, Span)>,
    /// The runs whose outputs it reads.
    pub referenced_runs: BTreeSet<Str>,
    /// The runs that it follows in Terraform. It is skipped if one of them is skipped or has an error.
    pub predecessors: Vec<usize>,
    /// The runs that must finish before it starts. For an isolated plan, these are fewer than `predecessors`.
    pub prerequisites: Vec<usize>,
}

/// Identifies a state within one file.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct StateKey {
    /// `state_key`, or else the source of the run's module, or else empty.
    pub name: String,
    pub deployment: Option<Str>,
}

impl StateKey {
    pub fn from_run(suite: &Suite, run: &Run) -> Self {
        let source = || suite.get_source_text(run).map(str::to_owned);
        let name = run.state_key.as_ref().map(Str::to_string).or_else(source).unwrap_or_default();
        Self { name, deployment: suite.get_deployment(run) }
    }
}

/// Returns an error for each of `names` that no run has.
pub(crate) fn check_run_names(suites: &[SuiteFiles], names: &[String]) -> Diagnostics {
    let runs = suites.iter().flat_map(|suite| &suite.files).flat_map(|file| &file.runs);
    let known: BTreeSet<&str> = runs.map(|run| &*run.name).collect();
    let errors = names.iter().filter(|name| !known.contains(name.as_str())).map(|name| {
        Diagnostic::error("Unknown run", format!("No selected test file has a run named {name:?}."))
            .with_suggestion(name, known.iter().copied())
    });
    errors.collect()
}

/// Removes the files that have no run in `names`, unless that is empty.
pub(crate) fn select_files(suite: &mut SuiteFiles, names: &[String]) {
    suite.files.retain(|file| names.is_empty() || file.runs.iter().any(|run| is_named(run, names)));
}

fn is_named(run: &Run, names: &[String]) -> bool {
    names.iter().any(|name| **name == *run.name)
}

/// Returns the selected runs of `file` in source order.
pub(crate) fn schedule_runs(suite: &Suite, file: &TestFile, scope: &FileScope) -> Vec<ScheduledRun> {
    let mut runs: Vec<_> = file.runs.iter().map(|run| analyze_run(suite, file, scope, run)).collect();
    if !suite.session.options.run_names.is_empty() {
        let needed = find_needed_runs(&runs, &suite.session.options.run_names);
        runs.retain(|scheduled| needed.contains(&scheduled.run.name));
    }
    let indices = index_runs(&runs);
    let is_file_isolated = runs.iter().all(|scheduled| scheduled.is_isolated);
    let (mut last_applies, mut last_parallel_indexes, mut last_sequential_index) =
        (BTreeMap::new(), BTreeMap::new(), None);
    for (index, current) in runs.iter_mut().enumerate() {
        let referenced: Vec<usize> =
            current.referenced_runs.iter().filter_map(|name| indices.get(name).copied()).collect();
        let mut predecessors = referenced.clone();
        if current.run.parallel {
            predecessors.extend(last_sequential_index);
            predecessors.extend(last_parallel_indexes.insert(current.state_key.clone(), index));
        } else {
            // A sequential run follows all runs before it.
            predecessors.extend(last_sequential_index.replace(index).unwrap_or(0)..index);
            last_parallel_indexes.clear();
        }
        let prerequisites = match current.run.command {
            Command::Plan if is_file_isolated => {
                referenced.into_iter().chain(last_applies.get(&current.state_key).copied()).collect()
            }
            Command::Plan => predecessors.clone(),
            Command::Apply => {
                last_applies.insert(current.state_key.clone(), index);
                predecessors.clone()
            }
        };
        (current.predecessors, current.prerequisites) = (predecessors, prerequisites);
    }
    runs
}

/// Returns the index of each of `runs`, by name.
pub(crate) fn index_runs(runs: &[ScheduledRun]) -> HashMap<Str, usize> {
    runs.iter().map(|scheduled| scheduled.run.name.clone()).zip(0..).collect()
}

/// Returns an error if a run reads the outputs of itself or of a run that follows it.
pub(crate) fn check_cycles(runs: &[ScheduledRun]) -> Option<Diagnostic> {
    let locate = |index: usize| (index, runs[index].run.span.clone());
    let list_predecessors =
        |index: &usize, _: &Span| runs[*index].predecessors.iter().copied().map(locate).collect();
    let pending =
        LazyValues::default().find_pending((0..runs.len()).map(locate).collect(), list_predecessors);
    let cycle = pending.cycles.into_iter().next()?;
    let names: Vec<_> =
        cycle.path.iter().map(|(index, _)| format!("run.{}", runs[*index].run.name)).collect();
    let detail = "A run can read the outputs of earlier runs only, also through variables and providers.";
    Some(Diagnostic::error(format!("Cycle: {}", names.join(", ")), detail).at(&cycle.closing_span))
}

pub(crate) fn analyze_run(suite: &Suite, file: &TestFile, scope: &FileScope, run: &Arc<Run>) -> ScheduledRun {
    let configuration = suite.get_configuration(run).clone();
    let (assignments, provider_warnings) = assign_providers(file, run, &configuration, scope.dialect);
    let root_variables = list_root_variables(&configuration.root);
    let inherited = root_variables.keys().filter(|name| !run.variables.contains_key(**name));
    let mut file_names: Vec<_> = inherited
        .filter_map(|name| Some((Name::Variable(Str::clone(name)), scope.find_variable(name)?.clone())))
        .collect();

    let mut references: Vec<_> =
        run.variables.values().flat_map(|attribute| attribute.expr.collect_references()).collect();
    let overrides = run.overrides.iter().chain(&file.overrides).map(|decl| &decl.values);
    references
        .extend(overrides.filter_map(|values| values.expr.as_ref()).flat_map(lang::Expr::collect_references));
    for assignment in &assignments {
        references.extend(match &assignment.provider.kind {
            TestProviderKind::Real(body) => body.collect_references(),
            TestProviderKind::Mock(mock) => {
                let values = mock.defaults.values().chain(mock.overrides.iter().map(|decl| &decl.values));
                values
                    .filter_map(|values| values.expr.as_ref())
                    .flat_map(lang::Expr::collect_references)
                    .collect()
            }
        });
    }
    let mut names = Name::from_references(references);
    let is_file_variable = |(name, _): &&(Name, Span)| matches!(name, Name::Variable(name) if scope.find_variable(name).is_some());
    file_names.extend(names.iter().filter(is_file_variable).cloned());
    names.extend(file_names.iter().cloned());
    // An assertion reads a variable or local value of the file only if the run and its module have none of that name.
    let is_shadowed = |(name, _): &(Name, Span)| match (name, &configuration.root) {
        (Name::Variable(name), _) => root_variables.contains_key(name) || run.variables.contains_key(name),
        (Name::Local(name), config::tree::Root::Module(tree)) => tree.module.locals.contains_key(name),
        (Name::Local(name), config::tree::Root::Stack(tree)) => tree.stack.locals.contains_key(name),
        (Name::Run(_), _) => false,
    };
    names.extend(
        Name::from_references(list_assertion_references(run)).into_iter().filter(|name| !is_shadowed(name)),
    );
    ScheduledRun {
        run: run.clone(),
        state_key: StateKey::from_run(suite, run),
        is_isolated: is_isolated(
            &remove_overridden_modules(&configuration.root, run.overrides.iter().chain(&file.overrides)),
            &assignments,
        ),
        referenced_runs: scope.list_run_dependencies(names),
        predecessors: Vec::new(),
        prerequisites: Vec::new(),
        configuration,
        assignments,
        provider_warnings,
        file_names,
    }
}

/// Returns the references in the conditions and messages of the assertions of `run`.
pub(crate) fn list_assertion_references(run: &Run) -> Vec<lang::Reference> {
    let exprs = run.asserts.iter().flat_map(|assert| [&assert.condition, &assert.error_message]);
    exprs.flat_map(lang::Expr::collect_references).collect()
}

/// Returns `names`, the runs that they read, and the earlier applies whose state or real objects they may see.
fn find_needed_runs(runs: &[ScheduledRun], names: &[String]) -> BTreeSet<Str> {
    // A run sees the applies of its own state and, unless it is isolated, those of the group `None`.
    let list_groups = |scheduled: &ScheduledRun| {
        [Some(scheduled.state_key.clone())].into_iter().chain((!scheduled.is_isolated).then_some(None))
    };
    let mut unvisited_applies: BTreeMap<_, VecDeque<usize>> = BTreeMap::new();
    for (index, apply) in
        runs.iter().enumerate().filter(|(_, scheduled)| scheduled.run.command == Command::Apply)
    {
        list_groups(apply).for_each(|group| unvisited_applies.entry(group).or_default().push_back(index));
    }
    let indices = index_runs(runs);
    let mut pending: Vec<usize> =
        names.iter().filter_map(|name| indices.get(name.as_str()).copied()).collect();
    let mut needed = BTreeSet::new();
    while let Some(index) = pending.pop() {
        let current = &runs[index];
        if !needed.insert(current.run.name.clone()) {
            continue;
        }
        pending.extend(current.referenced_runs.iter().filter_map(|name| indices.get(name)));
        for group in list_groups(current) {
            let applies = unvisited_applies.entry(group).or_default();
            pending.extend(applies.drain(..applies.partition_point(|other| *other < index)));
        }
    }
    needed
}
