//! Units: root modules whose inputs a front end computes from each other's outputs, as Terragrunt does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lang::{CollectSorted, Expr, ExprKind, Items, ObjectItem, Reference, SourceFile, Span, Step, Str, Value};
use serde::{Deserialize, Serialize};

use super::{CallSources, Configuration, DialectSelection, ModuleTree, Root, Snapshot, StackTree};
use crate::stack::{Component, Dependency, Kind, Stack};
use crate::{Source, SourceRef};

/// The lowered input that stands for a unit's source, generated files and backend. No variable has this name.
pub const SETTINGS_INPUT: &str = "(settings)";

/// The declaration of one unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unit {
    /// The start of the unit's file.
    pub range: SourceRange,
    /// Whether the run may change the unit. If not, only its stored outputs are read.
    pub is_selected: bool,
    /// The component name of each unit that must be applied first, with the block that names it.
    pub dependencies: BTreeMap<Str, SourceRange>,
    /// The inputs by name, and [`SETTINGS_INPUT`].
    pub inputs: BTreeMap<Str, UnitInput>,
    /// The root module, unless its source is not known yet or the unit is not selected.
    pub module: Option<UnitModuleSnapshot>,
    /// A digest of the other files that the front end read for the unit, and of its providers.
    pub digest: String,
}

/// The expression of one input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnitInput {
    pub range: SourceRange,
    /// The outputs that the value may be derived from.
    pub reads: Vec<OutputRead>,
}

/// A reference to the outputs of another unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputRead {
    /// The component name of that unit.
    pub component: Str,
    /// `None` reads all outputs.
    pub output: Option<Str>,
    pub range: SourceRange,
}

/// The files of a unit's root module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnitModuleSnapshot {
    /// The unit's working directory, relative to the root directory.
    pub directory: String,
    pub snapshot: Snapshot,
}

/// A span in a file of a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceRange(Str, usize, usize);

impl Snapshot {
    /// Adds the file of `span` to the root directory's files, and returns the range that refers to it.
    pub fn add_span(&mut self, span: &Span) -> SourceRange {
        let (file, range) = (span.file(), span.range());
        let files = self.directories.entry(".".into()).or_default();
        files.entry(file.name.to_string()).or_insert_with(|| file.text.clone());
        SourceRange(file.name.clone(), range.start, range.end)
    }
}

impl Configuration {
    /// Lowers the units of `snapshot` to a stack with a component for each. `modules` has their root modules.
    ///
    /// An input becomes an expression that only lists its references, from which changes are ordered and explained.
    /// It is never evaluated.
    pub fn from_units(snapshot: Snapshot, mut modules: BTreeMap<Str, Arc<ModuleTree>>) -> Self {
        let files = snapshot.list_files(".").map(|(name, text)| (name, SourceFile::new(name, text)));
        let lowering = Lowering { files: files.collect_sorted() };
        let components = snapshot.units.iter().map(|(name, unit)| {
            modules.entry(name.clone()).or_default();
            (name.clone(), Arc::new(lowering.build_component(name, unit)))
        });
        let stack = Stack { components: components.collect_sorted(), ..Stack::default() };
        let tree = StackTree {
            stack: Arc::new(stack),
            dir: ".".into(),
            components: modules,
            stacks: BTreeMap::new(),
            removed: BTreeMap::new(),
            call_sources: CallSources::default(),
        };
        Self {
            root: Root::Stack(Arc::new(tree)),
            deployments: None,
            requirements: Default::default(),
            call_directories: Arc::default(),
            dialect: DialectSelection { dialect: snapshot.dialect, ..DialectSelection::default() },
            file_conflict: None,
            snapshot,
            warnings: Vec::new(),
        }
    }
}

struct Lowering<'a> {
    files: BTreeMap<&'a str, Arc<SourceFile>>,
}

impl Lowering<'_> {
    fn build_component(&self, name: &Str, unit: &Unit) -> Component {
        let span = self.resolve_range(&unit.range);
        let items = unit.inputs.iter().map(|(name, input)| {
            let span = self.resolve_range(&input.range);
            let parts = input.reads.iter().map(|read| self.build_reference(read)).collect();
            ObjectItem {
                key: Expr::literal(Value::string(name.clone()), span.clone()),
                value: Expr { kind: ExprKind::Template(parts), span },
            }
        });
        let inputs = ExprKind::Object(Arc::new(Items { items: items.collect(), constant: None }));
        let reads = unit.inputs.values().flat_map(|input| &input.reads);
        let read_components: BTreeSet<_> = reads.map(|read| &read.component).collect_sorted();
        let depends_on = unit.dependencies.iter().filter(|(name, _)| !read_components.contains(name));
        let depends_on = depends_on.map(|(name, range)| Dependency {
            kind: Kind::Component,
            name: name.clone(),
            span: self.resolve_range(range),
        });
        Component {
            name: name.clone(),
            source: SourceRef {
                source: Source::Local(name.to_string()),
                version: Default::default(),
                span: span.clone(),
            },
            for_each: None,
            enabled: None,
            inputs: Some(Expr { kind: inputs, span: span.clone() }),
            providers: BTreeMap::new(),
            depends_on: depends_on.collect(),
            span,
        }
    }

    fn build_reference(&self, read: &OutputRead) -> Expr {
        let span = self.resolve_range(&read.range);
        let steps: Vec<_> =
            std::iter::once(&read.component).chain(&read.output).cloned().map(Step::Attr).collect();
        let variable = lang::Variable {
            step_spans: vec![span.clone(); steps.len()],
            reference: Reference { root: "component".into(), steps, span: span.clone() },
        };
        Expr { kind: ExprKind::Variable(Arc::new(variable)), span }
    }

    fn resolve_range(&self, SourceRange(name, start, end): &SourceRange) -> Span {
        match self.files.get(&**name) {
            Some(file) => Span::new(file, *start..*end),
            None => Span::from_name(name.clone()),
        }
    }
}
