//! The values of one file in one evaluation: its locals, features and exposed items.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use foldhash::HashMap;
use lang::{Host, Phase, Str, Value};

use super::evaluation::Evaluation;
use super::export::export_file;
use super::file::ConfigFile;
use super::merge::Strategy;
use super::scope::Stage;
use super::section::{ItemFilter, Section};

/// One file, as one unit evaluates it.
pub(super) struct Frame {
    pub file: Arc<ConfigFile>,
    /// `None` unless an `include` block names the file.
    pub include: Option<Include>,
    pub host: Host,
    /// The locals that have been evaluated so far.
    pub locals: RefCell<HashMap<Str, Value>>,
    /// The `feature` variable.
    pub features: OnceCell<Value>,
    /// A top level with only the file's `feature` blocks.
    pub feature_blocks: OnceCell<Section>,
    /// A top level with only the file's `dependency` blocks.
    pub dependency_blocks: OnceCell<Section>,
    /// The `dependency` variable of this file alone.
    own_dependencies: OnceCell<Value>,
    /// The exposed objects, by the one key that each was evaluated for and whether dependencies had been merged.
    exposed: RefCell<HashMap<(Option<Str>, bool), Value>>,
    /// The file's own `inputs`.
    pub inputs: OnceCell<Value>,
}

/// An evaluated `include` block.
pub(super) struct Include {
    pub label: Str,
    pub is_exposed: bool,
    /// `None` for `no_merge`.
    pub strategy: Option<Strategy>,
}

impl Frame {
    pub fn new(file: &Arc<ConfigFile>, include: Option<Include>) -> Self {
        // Terragrunt's impure functions always return known values, as in the apply phase.
        let host = Host::new(file.directory(), Phase::Apply, None);
        let (locals, features, feature_blocks, dependency_blocks, own_dependencies, exposed, inputs) =
            Default::default();
        let file = Arc::clone(file);
        Self {
            file,
            include,
            host,
            locals,
            features,
            feature_blocks,
            dependency_blocks,
            own_dependencies,
            exposed,
            inputs,
        }
    }

    pub fn is_merged(&self) -> bool {
        self.include.as_ref().is_none_or(|include| include.strategy.is_some())
    }

    pub fn is_exposed(&self) -> bool {
        self.include.as_ref().is_some_and(|include| include.is_exposed)
    }

    pub fn build_locals(&self) -> Value {
        Value::object(self.locals.borrow().iter().map(|(name, value)| (name.clone(), value.clone())))
    }

    fn build_empty_section(&self) -> Section {
        Section::new(self.file.root.schema, &Str::new(), &self.file.root.span)
    }

    pub fn get_feature_blocks(&self) -> Section {
        self.feature_blocks.get().cloned().unwrap_or_else(|| self.build_empty_section())
    }
}

impl Evaluation<'_> {
    pub fn evaluate_locals(&self, frame: &Frame) {
        let scope = self.build_scope(frame, Stage::Locals);
        for local in &frame.file.locals {
            let value = scope.evaluate_expr(&local.expr);
            frame.locals.borrow_mut().insert(local.name.clone(), value);
        }
    }

    /// Evaluates the arguments of a values file. Secrets that were written to it are marked again.
    pub fn evaluate_values(&self, file: &Arc<ConfigFile>) -> Value {
        let frame = Frame::new(file, None);
        let scope = self.build_scope(&frame, Stage::Include);
        let values = Value::object(
            file.locals.iter().map(|item| (item.name.clone(), scope.evaluate_expr(&item.expr))),
        );
        lang::secrets::mark_secrets(&values, lang::secrets::OutputKind::Value)
    }

    /// Returns a top level with only the `dependency` blocks of `frame`.
    pub fn evaluate_dependency_blocks(&self, frame: &Frame) -> Section {
        if let Some(section) = frame.dependency_blocks.get() {
            return section.clone();
        }
        let scope = self.build_scope(frame, Stage::Dependency);
        let mut root = frame.build_empty_section();
        // A block that the autoinclude file replaces may refer to values that the stack file does not set.
        let overrides =
            self.autoinclude.as_ref().filter(|other| frame.is_merged() && !std::ptr::eq(*other, frame));
        let is_replaced = |label: &Str| {
            overrides.is_some_and(|other| {
                other.file.root.iter_blocks("dependency").any(|block| block.label == *label)
            })
        };
        for declaration in
            frame.file.root.iter_blocks("dependency").filter(|block| !is_replaced(&block.label))
        {
            let section = match declaration.find_block("expansion") {
                None => scope.evaluate_section(declaration, &|_, _| true),
                Some(expansion) => {
                    let Some(keys) = scope.expand_block(expansion) else {
                        self.is_incomplete.set(true);
                        continue;
                    };
                    let instances = keys.into_iter().map(|(key, variable)| {
                        (key, scope.with_variables(&[variable]).evaluate_section(declaration, &|_, _| true))
                    });
                    let empty = Section::new(declaration.schema, &declaration.label, &declaration.span);
                    Section { instances: Some(instances.collect()), ..empty }
                }
            };
            root.blocks.push(section);
        }
        let _ = frame.dependency_blocks.set(root.clone());
        root
    }

    /// Returns the `dependency` variable of `frame`. Until the files are merged, it has only the file's own blocks.
    pub fn get_dependencies(&self, frame: &Frame) -> Value {
        if let Some(value) =
            self.dependencies.get().filter(|_| frame.is_merged()).or(frame.own_dependencies.get())
        {
            return value.clone();
        }
        let value = self.resolve_dependencies(&self.evaluate_dependency_blocks(frame));
        let _ = frame.own_dependencies.set(value.clone());
        value
    }

    /// Evaluates the items of `frame` that `filter` selects.
    pub fn evaluate_frame(&self, frame: &Frame, filter: ItemFilter<'_>) -> Section {
        let scope = self.build_scope(frame, Stage::Settings);
        let is_selected = |block_type: &str, name: &str| {
            !matches!(name, "feature" | "dependency" | "inputs") && filter(block_type, name)
        };
        let mut root = scope.evaluate_section(&frame.file.root, &is_selected);
        root.blocks.extend(frame.get_feature_blocks().blocks);
        if filter("", "dependency") {
            root.blocks.extend(self.evaluate_dependency_blocks(frame).blocks);
        }
        if filter("", "inputs")
            && let Some(expr) = self.find_inputs_expr(frame)
        {
            let inputs = scope.evaluate_expr(&expr);
            scope.set_argument(&mut root, "inputs", &inputs, &expr.span);
            let _ = frame.inputs.set(inputs);
        }
        root
    }

    /// Returns the object that exposes the included `frame`. If `key` is set, only that attribute is evaluated.
    pub fn export_frame(&self, frame: &Frame, key: Option<&Str>) -> Value {
        let cache_key = (key.cloned(), self.dependencies.get().is_some());
        if let Some(value) = frame.exposed.borrow().get(&cache_key) {
            return value.clone();
        }
        let is_selected =
            |block_type: &str, name: &str| !block_type.is_empty() || key.is_none_or(|key| *key == name);
        let root = self.evaluate_frame(frame, &is_selected);
        let dependencies = is_selected("", "dependency").then(|| self.get_dependencies(frame));
        let value = export_file(&root, &frame.build_locals(), dependencies.as_ref());
        frame.exposed.borrow_mut().insert(cache_key, value.clone());
        value
    }
}
