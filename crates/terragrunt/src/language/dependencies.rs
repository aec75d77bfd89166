//! Resolves `dependency` blocks to units and to their outputs.

use std::path::{Path, PathBuf};

use lang::{Diagnostic, Span, Str, Value};

use super::discovery::{STACK_FILE, UNIT_FILE};
use super::evaluation::Evaluation;
use super::merge::{merge_deeply, merge_entries};
use super::scope::build_unknown;
use super::section::Section;
use super::stack_file::MAX_STACK_DEPTH;
use super::{Dependency, DependencyEdge, MockMergeStrategy, Outputs};
use crate::paths::{get_parent, resolve_path};

/// The units that a path names.
pub(super) enum Target {
    Unit(PathBuf),
    /// A stack, or the instances of one of its blocks, by name or key.
    Group(Vec<(Str, Target)>),
}

impl Target {
    pub fn visit_units(&self, visitor: &mut dyn FnMut(&Path)) {
        match self {
            Target::Unit(directory) => visitor(directory),
            Target::Group(members) => members.iter().for_each(|(_, member)| member.visit_units(visitor)),
        }
    }
}

impl Dependency {
    fn allows_mocks(&self, command: &str) -> bool {
        command == "render"
            || self.mock_commands.is_empty()
            || self.mock_commands.iter().any(|allowed| allowed == command)
    }
}

impl Evaluation<'_> {
    /// Returns the `dependency` variable for the blocks of `root`, and records their edges.
    pub fn resolve_dependencies(&self, root: &Section) -> Value {
        let resolve_block = |block: &Section| match &block.instances {
            Some(instances) => Value::object(
                instances.iter().map(|(key, instance)| (key.clone(), self.resolve_dependency(instance))),
            ),
            None => self.resolve_dependency(block),
        };
        Value::object(root.blocks.iter().map(|block| (block.label.clone(), resolve_block(block))))
    }

    /// Whether a `dependency` block with `label` has a mock of `output`.
    pub fn has_mock(&self, label: &Str, output: &str) -> bool {
        let roots = self.list_merged_frames().into_iter().filter_map(|frame| frame.dependency_blocks.get());
        let blocks = roots.flat_map(|root| &root.blocks).filter(|block| block.label == *label);
        blocks.filter_map(|block| block.get_value("mock_outputs")).any(|mocks| mocks.get(output).is_some())
    }

    pub fn decode_dependency(&self, section: &Section) -> Dependency {
        let config_path = section.get_text("config_path").filter(|path| !path.is_empty());
        let find_directory = |path: &str| match resolve_path(self.directory(), path) {
            path if self.request.tree.is_file(&path) => get_parent(&path).into(),
            path => path,
        };
        Dependency {
            name: section.label.clone(),
            directory: config_path.map(find_directory),
            config_path: config_path.map(String::from),
            is_enabled: section.get_bool("enabled").unwrap_or(true),
            skips_outputs: section.is_true("skip_outputs"),
            mock_outputs: section.get_value("mock_outputs").cloned(),
            mock_commands: section.get_texts("mock_outputs_allowed_terraform_commands"),
            mock_merge_strategy: match section.get_text("mock_outputs_merge_strategy_with_state") {
                Some("shallow") => MockMergeStrategy::Shallow,
                Some("deep_map_only") => MockMergeStrategy::DeepMapOnly,
                None if section.is_true("mock_outputs_merge_with_state") => MockMergeStrategy::Shallow,
                _ => MockMergeStrategy::NoMerge,
            },
            span: section.span.clone(),
        }
    }

    /// Returns the object with the attribute `outputs`, which is absent if there are neither outputs nor mocks.
    fn resolve_dependency(&self, section: &Section) -> Value {
        self.record.borrow_mut().is_varying = true;
        let mut arguments = section.arguments.iter().filter(|(name, _)| *name != "mock_outputs");
        if let Some((_, argument)) = arguments.find(|(_, argument)| !argument.value.is_wholly_known()) {
            self.report_unknown("dependency", &argument.span);
            return build_unknown();
        }
        let dependency = self.decode_dependency(section);
        let outputs = match dependency.is_enabled {
            true => self.resolve_outputs(&dependency, section),
            false => dependency.mock_outputs,
        };
        Value::object(outputs.map(|outputs| (Str::from("outputs"), outputs)))
    }

    fn resolve_outputs(&self, dependency: &Dependency, section: &Section) -> Option<Value> {
        let span = section.get_span("config_path");
        let Some(target) = self.find_dependency_target(dependency, span) else {
            return Some(build_unknown());
        };
        // A plan may use only the mocks that its apply would use. Otherwise it reads the real outputs.
        let command = if self.request.command == "plan" { "apply" } else { self.request.command };
        let is_skipped = dependency.skips_outputs
            && (dependency.mock_outputs.is_none() || dependency.allows_mocks(command));
        target.visit_units(&mut |directory| {
            let (directory, name) = (directory.into(), Some(dependency.name.clone()));
            let edge = DependencyEdge { directory, name, reads_outputs: !is_skipped, span: span.clone() };
            self.record.borrow_mut().edges.push(edge);
        });
        if matches!(target, Target::Group(_)) {
            self.record.borrow_mut().stack_labels.insert(dependency.name.clone());
        }
        if is_skipped {
            return dependency.mock_outputs.clone();
        }
        let stored = match self.read_outputs(&target) {
            Outputs::Actual(outputs) => return Some(outputs),
            Outputs::Stored(outputs) => outputs,
        };
        let mocks =
            dependency.mock_outputs.as_ref().filter(|_| dependency.allows_mocks(self.request.command));
        Some(match (mocks, dependency.mock_merge_strategy) {
            (Some(mocks), _) if stored.length() == Some(0) => mocks.clone(),
            (Some(mocks), MockMergeStrategy::Shallow) => {
                merge_entries(mocks, &stored, &|_, stored| stored.clone())
            }
            (Some(mocks), MockMergeStrategy::DeepMapOnly) => merge_deeply(mocks, &stored, false),
            _ => stored,
        })
    }

    fn find_dependency_target(&self, dependency: &Dependency, span: &Span) -> Option<Target> {
        if self.request.lacks_unit {
            return None;
        }
        let (Some(directory), Some(config_path)) = (&dependency.directory, &dependency.config_path) else {
            let detail = "The argument \"config_path\" is required unless enabled is false.";
            self.report_error(Diagnostic::error("Missing required argument", detail).at(span));
            return None;
        };
        let (tree, path) = (self.request.tree, resolve_path(self.directory(), config_path));
        if path != *directory
            && !path.ends_with(STACK_FILE)
            && tree.find_unit_file(directory).as_ref() != Some(&path)
        {
            let detail = format!(
                "config_path must name a directory, or the {UNIT_FILE} in one. Other files are not supported."
            );
            self.report_error(Diagnostic::error("Unsupported dependency", detail).at(span));
            return None;
        }
        self.find_target(directory, span, 0)
    }

    /// Returns the unit or stack in `directory`, which is `depth` stacks below the one that `span` names.
    pub fn find_target(&self, directory: &Path, span: &Span, depth: usize) -> Option<Target> {
        let tree = self.request.tree;
        if tree.find_unit_file(directory).is_some() {
            return Some(Target::Unit(directory.into()));
        }
        if depth > MAX_STACK_DEPTH || !tree.is_file(&directory.join(STACK_FILE)) {
            if depth == 0 || !tree.is_sandboxed() {
                let advice = if depth == 0 {
                    ""
                } else {
                    " Run from a directory that contains its stack file, to generate it."
                };
                let detail = format!(
                    "The directory {} has no {UNIT_FILE} or {STACK_FILE}.{advice}",
                    tree.format_path(directory)
                );
                self.report_error(Diagnostic::error("Dependency not found", detail).at(span));
            }
            return None;
        }
        let stack = self
            .request
            .load_stack(directory)
            .map_err(|errors| self.diagnostics.borrow_mut().extend(errors))
            .ok()?;
        let mut members: Vec<(Str, Target)> = Vec::new();
        for component in &stack.components {
            let (name, target) =
                (&component.section.label, self.find_target(&component.directory, span, depth + 1)?);
            match (component.key.clone(), members.last_mut()) {
                (None, _) => members.push((name.clone(), target)),
                (Some(key), Some((last, Target::Group(instances)))) if last == name => {
                    instances.push((key, target))
                }
                (Some(key), _) => members.push((name.clone(), Target::Group(vec![(key, target)]))),
            }
        }
        Some(Target::Group(members))
    }

    /// As in Terragrunt, a group omits the members that have no outputs.
    fn read_outputs(&self, target: &Target) -> Outputs {
        let members = match target {
            Target::Unit(directory) => return (self.request.outputs)(directory),
            Target::Group(members) => members,
        };
        let (mut entries, mut is_stored) = (Vec::new(), true);
        for (name, member) in members {
            let outputs = self.read_outputs(member);
            is_stored &= matches!(outputs, Outputs::Stored(_));
            let (Outputs::Actual(value) | Outputs::Stored(value)) = outputs;
            entries.extend((value.length() != Some(0)).then(|| (name.clone(), value)));
        }
        if is_stored {
            Outputs::Stored(Value::object(entries))
        } else {
            Outputs::Actual(Value::object(entries))
        }
    }
}
