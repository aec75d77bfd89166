//! The resources, conditions, validations and branches that runs have reached.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use config::tree::Configuration;
use config::{Condition, FileKind};
use lang::{SourceFile, Span};

use crate::discovery::normalize_path;
use crate::sources::Sources;

/// The declarations of the tested modules and stacks, each with the number of runs that reached it.
#[derive(Default)]
pub struct Coverage {
    /// By file, byte offset and kind.
    items: BTreeMap<(PathBuf, usize, CoverageKind), CoverageItem>,
}

/// The kinds of [`CoverageItem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CoverageKind {
    /// A resource or data block, which is reached if it has an instance.
    Resource,
    /// A precondition, a postcondition or an assertion of a `check` block.
    Condition,
    /// A validation rule of a variable.
    Validation,
    /// A conditional expression or an `if` directive.
    Branch,
}

/// One declaration or expression.
#[derive(Clone, Debug, serde::Serialize)]
pub struct CoverageItem {
    /// The file, relative to the tested directory.
    pub path: PathBuf,
    /// The line on which it starts.
    pub line: usize,
    /// What it is.
    pub kind: CoverageKind,
    /// The address of the object that has it or, for a branch, the text of the condition.
    pub label: String,
    /// The number of runs in which it was true or, for a resource, had an instance.
    pub true_count: usize,
    /// The number of runs in which it was false.
    pub false_count: usize,
}

/// What one run reached. Each `bool` is the result of a condition.
#[derive(Default)]
pub(crate) struct Hits {
    pub resources: BTreeSet<Span>,
    pub conditions: BTreeSet<(Span, bool)>,
    pub branches: BTreeSet<(Span, bool)>,
}

impl Coverage {
    /// Iterates over the items in source order.
    pub fn iter_items(&self) -> impl Iterator<Item = &CoverageItem> {
        self.items.values()
    }

    /// Adds the items of `configuration`, except those of downloaded modules and of modules in `test_directory`.
    pub(crate) fn add_configuration(
        &mut self,
        prefix: &Path,
        configuration: &Configuration,
        test_directory: &Path,
    ) {
        let is_tested = |directory: &str| {
            let path = normalize_path(Path::new(directory));
            !path.starts_with(".cairn")
                && (test_directory == Path::new("") || !path.starts_with(test_directory))
        };
        let sources = Sources::from_root(&configuration.root);
        let mut add_conditions = |kind, label: String, conditions: &[Condition]| {
            conditions
                .iter()
                .for_each(|condition| self.add_item(prefix, kind, &condition.span, label.clone()));
        };
        let modules: Vec<_> = sources.modules.iter().filter(|tree| is_tested(&tree.dir)).collect();
        let stacks: Vec<_> = sources.stacks.iter().filter(|tree| is_tested(&tree.dir)).collect();
        for (name, decl) in stacks.iter().flat_map(|tree| &tree.stack.variables) {
            add_conditions(CoverageKind::Validation, format!("var.{name}"), &decl.validations);
        }
        for module in modules.iter().map(|tree| &tree.module) {
            for (name, decl) in &module.variables {
                add_conditions(CoverageKind::Validation, format!("var.{name}"), &decl.validations);
            }
            for (name, decl) in &module.outputs {
                add_conditions(CoverageKind::Condition, format!("output.{name}"), &decl.preconditions);
            }
            for (name, decl) in &module.checks {
                add_conditions(CoverageKind::Condition, format!("check.{name}"), &decl.asserts);
            }
            for (addr, decl) in &module.resources {
                add_conditions(CoverageKind::Condition, addr.to_string(), &decl.preconditions);
                add_conditions(CoverageKind::Condition, addr.to_string(), &decl.postconditions);
            }
        }
        for (addr, decl) in modules.iter().flat_map(|tree| &tree.module.resources) {
            self.add_item(prefix, CoverageKind::Resource, &decl.span, addr.to_string());
        }
        let directories = modules.iter().map(|tree| (&tree.dir, FileKind::Module));
        for (directory, kind) in directories.chain(stacks.iter().map(|tree| (&tree.dir, FileKind::Stack))) {
            let files = configuration.snapshot.list_files(directory);
            for (name, text) in files.filter(|(name, _)| FileKind::from_path(name) == Some(kind)) {
                let Ok(body) = lang::parse_source(&SourceFile::new(format!("{directory}/{name}"), text))
                else {
                    continue;
                };
                for span in body.collect_branch_conditions() {
                    let label = span.text().split_whitespace().collect::<Vec<_>>().join(" ");
                    self.add_item(prefix, CoverageKind::Branch, &span, label);
                }
            }
        }
    }

    pub(crate) fn add_hits(&mut self, prefix: &Path, hits: &Hits) {
        let mut add_hit = |kind, span: &Span, result: bool| {
            if let Some(item) = self.items.get_mut(&build_key(prefix, kind, span)) {
                *(if result { &mut item.true_count } else { &mut item.false_count }) += 1;
            }
        };
        hits.resources.iter().for_each(|span| add_hit(CoverageKind::Resource, span, true));
        hits.branches.iter().for_each(|(span, result)| add_hit(CoverageKind::Branch, span, *result));
        for (span, result) in &hits.conditions {
            add_hit(CoverageKind::Condition, span, *result);
            add_hit(CoverageKind::Validation, span, *result);
        }
    }

    fn add_item(&mut self, prefix: &Path, kind: CoverageKind, span: &Span, label: String) {
        self.items.entry(build_key(prefix, kind, span)).or_insert_with_key(|(path, ..)| CoverageItem {
            path: path.clone(),
            line: span.start().line,
            kind,
            label,
            true_count: 0,
            false_count: 0,
        });
    }
}

fn build_key(prefix: &Path, kind: CoverageKind, span: &Span) -> (PathBuf, usize, CoverageKind) {
    (normalize_path(&prefix.join(span.file_name())), span.range().start, kind)
}
