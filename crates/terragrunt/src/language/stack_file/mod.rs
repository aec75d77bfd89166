//! `terragrunt.stack.hcl`: the units and stacks that it declares, and the directories that are generated for them.

mod autoinclude;
mod copy;
mod generate;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, Str, Value};

pub use generate::SourceFetcher;

use super::declaration::{Declaration, build_duplicate_error};
use super::discovery::{STACK_AUTOINCLUDE_FILE, STACK_FILE};
use super::evaluation::{Evaluation, Record, Request};
use super::export::export_block;
use super::file::{ConfigFile, FileKind};
use super::scope::{FileScope, Stage, build_unknown};
use super::section::Section;
use crate::paths::{resolve_path, to_path_value};

/// The maximum nesting depth of stacks. A stack that contains itself reaches it.
pub(super) const MAX_STACK_DEPTH: usize = 32;

const OUTPUT_DIRECTORY: &str = ".terragrunt-stack";

/// An evaluated stack file.
pub(super) struct Stack {
    /// The enabled instances of its blocks. Those of one block are adjacent.
    pub components: Vec<Component>,
    /// The result of `read_terragrunt_config`.
    pub exported: Value,
    pub record: Record,
}

/// One instance of a `unit` or `stack` block.
pub(super) struct Component {
    pub section: Section,
    /// The key of the instance, if the block has an `expansion`.
    pub key: Option<Str>,
    /// The absolute directory to generate.
    pub directory: PathBuf,
    /// The text of the autoinclude file to generate.
    autoinclude: Option<String>,
}

/// A component whose `values` and `autoinclude` remain to be evaluated.
struct Instance<'a> {
    declaration: &'a Declaration,
    /// `each` or `count`, if the block has an `expansion`.
    variables: Vec<(&'static str, Value)>,
    component: Component,
}

impl Request<'_> {
    /// Evaluates the stack file in `directory`, once.
    pub(super) fn load_stack(self, directory: &Path) -> Result<Arc<Stack>, Diagnostics> {
        if let Some(stack) = self.tree.stacks.get(&directory.into()) {
            return Ok(stack);
        }
        let file = self.tree.load_file(&directory.join(STACK_FILE), FileKind::Stack)?;
        let outputs = &super::tree::get_unknown_outputs;
        let request = Request { original_directory: directory, outputs, role: None, ..self };
        let stack = Arc::new(request.evaluate_stack(&file)?);
        self.tree.stacks.insert(directory.into(), Arc::clone(&stack));
        Ok(stack)
    }

    pub(super) fn evaluate_stack(self, file: &Arc<ConfigFile>) -> Result<Stack, Diagnostics> {
        let evaluation = Evaluation::new(self, file);
        evaluation.evaluate_headers();
        let scope = evaluation.build_scope(&evaluation.own, Stage::Locals);
        let included = scope.load_stack_includes();
        let path = file.directory().join(STACK_AUTOINCLUDE_FILE);
        let overrides =
            self.tree.is_file(&path).then(|| evaluation.load_file(&path, FileKind::Stack)).flatten();
        let declarations = scope.collect_declarations(&included, overrides.as_deref());
        let instances: Vec<_> =
            declarations.iter().flat_map(|declaration| scope.expand_component(declaration)).collect();
        let paths = ["unit", "stack"].map(|kind| {
            let build_entry =
                |component: &Component| Value::object([("path".into(), to_path_value(&component.directory))]);
            let value = group_components(
                &mut instances.iter().map(|instance| &instance.component),
                kind,
                &build_entry,
            );
            (kind, if evaluation.is_incomplete.get() { build_unknown() } else { value })
        });
        let mut components = Vec::new();
        for Instance { declaration, mut variables, mut component } in instances {
            if component.section.get_bool("enabled") == Some(false) {
                continue;
            }
            variables.extend(paths.clone());
            let scope = scope.with_variables(&variables);
            component
                .section
                .arguments
                .extend(scope.evaluate_section(declaration, &|_, name| name == "values").arguments);
            scope.require_known(&component.section);
            component.autoinclude = declaration
                .find_block("autoinclude")
                .map(|body| scope.format_autoinclude(body, &component.directory));
            components.push(component);
        }
        scope.check_directories(&components);
        let export = |kind| {
            group_components(&mut components.iter(), kind, &|component| {
                export_block(&component.section, None)
            })
        };
        let locals = evaluation.own.build_locals();
        let exported = Value::object([
            ("local".into(), locals),
            ("unit".into(), export("unit")),
            ("stack".into(), export("stack")),
        ]);
        evaluation.take_errors().map(|()| Stack { components, exported, record: evaluation.record.take() })
    }
}

/// Returns an object with `describe` of each component of the block type `kind`, by name and then by key.
fn group_components(
    components: &mut dyn Iterator<Item = &Component>,
    kind: &str,
    describe: &dyn Fn(&Component) -> Value,
) -> Value {
    let components: Vec<_> = components.filter(|component| component.section.schema.name == kind).collect();
    let blocks = components.chunk_by(|first, second| first.section.label == second.section.label);
    Value::object(blocks.map(|instances| {
        let value = match instances {
            [only] if only.key.is_none() => describe(only),
            _ => Value::object(
                instances
                    .iter()
                    .map(|instance| (instance.key.clone().unwrap_or_default(), describe(instance))),
            ),
        };
        (instances[0].section.label.clone(), value)
    }))
}

impl FileScope<'_> {
    fn load_stack_includes(&self) -> Vec<Arc<ConfigFile>> {
        let load_include = |declaration: &Declaration| {
            let section = self.evaluate_section(declaration, &|_, _| true);
            let file = self.evaluation.load_included_file(self, &section, FileKind::Stack)?;
            if let Some(local) = file.locals.first() {
                let detail = "A file that a stack file includes may have only unit and stack blocks.";
                self.report_error(Diagnostic::error("Unsupported block type", detail).at(&local.name_span));
            }
            Some(file)
        };
        self.frame.file.includes.iter().filter_map(load_include).collect()
    }

    /// Returns the blocks of the stack file and of `included`. Those of `overrides` replace them by name.
    fn collect_declarations<'d>(
        &'d self,
        included: &'d [Arc<ConfigFile>],
        overrides: Option<&'d ConfigFile>,
    ) -> Vec<&'d Declaration> {
        let overrides = overrides.map_or(&[][..], |file| &file.root.blocks[..]);
        let (mut declarations, mut spans) = (Vec::new(), foldhash::HashMap::default());
        for block in [&self.frame.file].into_iter().chain(included).flat_map(|file| &file.root.blocks) {
            if let Some(first) = spans.insert((block.schema.name, &block.label), &block.span) {
                self.report_error(build_duplicate_error(block.schema.name, &block.label, &block.span, first));
            } else if !overrides
                .iter()
                .any(|other| other.schema.name == block.schema.name && other.label == block.label)
            {
                declarations.push(block);
            }
        }
        declarations.extend(overrides);
        if declarations.is_empty() && !self.evaluation.is_incomplete.get() {
            let detail = "A stack file must have at least one unit or stack block.";
            self.report_error(Diagnostic::error("Empty stack", detail).at(&self.frame.file.root.span));
        }
        declarations
    }

    fn expand_component<'d>(&self, declaration: &'d Declaration) -> Vec<Instance<'d>> {
        let keys = match declaration.find_block("expansion").map(|expansion| self.expand_block(expansion)) {
            None => vec![(None, Vec::new())],
            Some(Some(keys)) => keys.into_iter().map(|(key, variable)| (Some(key), vec![variable])).collect(),
            Some(None) => {
                self.evaluation.is_incomplete.set(true);
                Vec::new()
            }
        };
        let mut instances = Vec::new();
        for (key, variables) in keys {
            let section =
                self.with_variables(&variables).evaluate_section(declaration, &|_, name| name != "values");
            let base = resolve_path(
                self.evaluation.directory(),
                if section.is_true("no_dot_terragrunt_stack") { "." } else { OUTPUT_DIRECTORY },
            );
            let path = section.get_text("path");
            let directory = resolve_path(&base, path.unwrap_or_default());
            let is_invalid = |path: &str| {
                path.is_empty()
                    || path.starts_with('/')
                    || !directory.starts_with(&base)
                    || directory == self.evaluation.directory()
            };
            if path.is_some_and(is_invalid) {
                self.evaluation.report_invalid_argument(
                    &section,
                    "path",
                    "be a relative path inside the stack's directory",
                );
            }
            if section.get_text("source") == Some("") {
                self.evaluation.report_invalid_argument(&section, "source", "not be empty");
            }
            instances.push(Instance {
                declaration,
                variables,
                component: Component { section, key, directory, autoinclude: None },
            });
        }
        instances
    }

    fn check_directories(&self, components: &[Component]) {
        let mut spans = foldhash::HashMap::default();
        for Component { section, directory, .. } in
            components.iter().filter(|component| component.section.get_text("path").is_some())
        {
            if let Some(first) = spans.insert(directory, section.get_span("path")) {
                let name = self.evaluation.request.tree.format_path(directory);
                let error =
                    Diagnostic::error("Duplicate path", format!("Two blocks or instances generate {name}."));
                self.report_error(error.at(section.get_span("path")).with_label(first, "the other path"));
            }
        }
    }
}
