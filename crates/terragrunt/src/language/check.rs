//! Checks one file for an editor.

use std::path::{Path, PathBuf};

use lang::{Diagnostics, Span, Str};

use super::discovery::{STACK_AUTOINCLUDE_FILE, STACK_FILE, VALUES_FILE, has_nested_units};
use super::evaluation::{Depth, Evaluation, Request};
use super::file::FileKind;
use super::scope::{Stage, get_name};
use super::tree::get_unknown_outputs;
use super::{Tree, UNIT_FILE};
use crate::paths::{get_parent, resolve_path};

/// The errors of a file, and the definitions that its text refers to.
#[derive(Default)]
pub struct FileReport {
    /// The errors, which may be in the files that it includes or reads.
    pub diagnostics: Diagnostics,
    /// Each reference or path in the file, with its definition. The spans may be nested.
    pub definitions: Vec<(Span, Definition)>,
}

/// The target of a reference or of a path.
#[derive(Clone, Debug)]
pub enum Definition {
    /// A declaration. The span's file name is relative to the tree's directory.
    Declaration(Span),
    /// A whole file.
    File(PathBuf),
}

impl Tree {
    /// Checks the file at `path`. In a file that is not a unit's, whatever depends on the unit is unknown.
    pub fn check_file(&self, path: &Path) -> FileReport {
        let kind = match path.file_name().and_then(|name| name.to_str()) {
            Some(VALUES_FILE) => FileKind::Values,
            Some(name) if name.ends_with(".stack.hcl") => FileKind::Stack,
            _ => FileKind::Unit,
        };
        let (file, mut diagnostics) = match self.load_partial_file(path, kind) {
            Ok(loaded) => loaded,
            Err(diagnostics) => return FileReport { diagnostics, ..FileReport::default() },
        };
        let directory = get_parent(path);
        let is_entry_point =
            path.ends_with(STACK_FILE) || self.find_unit_file(directory).as_deref() == Some(path);
        // A file that needs values but has none is a template, which a stack file copies elsewhere.
        let is_template = !self.is_file(&directory.join(VALUES_FILE))
            && file.collect_references().iter().any(|reference| reference.root == "values");
        // Older trees give the file that their units include the name of a unit's file.
        let is_shared_parent =
            path.ends_with(UNIT_FILE) && file.includes.is_empty() && has_nested_units(directory);
        let request = Request {
            lacks_unit: !is_entry_point || is_template || is_shared_parent,
            ..Request::new(self, directory, "plan", &get_unknown_outputs)
        };
        let evaluation = Evaluation::new(request, &file);
        match kind {
            FileKind::Unit => drop(evaluation.check_unit()),
            FileKind::Stack if path.ends_with(STACK_FILE) || path.ends_with(STACK_AUTOINCLUDE_FILE) => {
                diagnostics.extend(request.evaluate_stack(&file).err().unwrap_or_default());
            }
            FileKind::Stack | FileKind::Values => {}
        }
        diagnostics.extend(evaluation.take_errors().err().unwrap_or_default());
        FileReport { diagnostics, definitions: evaluation.collect_definitions() }
    }
}

impl Evaluation<'_> {
    fn check_unit(&self) -> super::UnitConfig {
        let merged = self.evaluate_files(Depth::Full);
        self.collect_ordering_edges(&merged);
        self.build_config(&merged)
    }

    fn collect_definitions(&self) -> Vec<(Span, Definition)> {
        let (tree, file) = (self.request.tree, &self.own.file);
        let mut definitions = Vec::new();
        let scope = self.build_scope(&self.own, Stage::Settings);
        let mut add_path = |expr: &lang::Expr| {
            let value = lang::eval_expr(expr, &scope).ok();
            let Some(path) = value.as_ref().and_then(lang::Value::as_str) else { return };
            let path = resolve_path(self.directory(), path);
            let candidates = [path.join(UNIT_FILE), path.join(STACK_FILE), path.join("main.tf"), path];
            let target = candidates.into_iter().find(|candidate| tree.is_file(candidate));
            definitions.extend(target.map(|target| (expr.span.clone(), Definition::File(target))));
        };
        let mut visit_attribute = |attribute: &lang::Attribute, is_path: bool| {
            if is_path {
                attribute
                    .expr
                    .as_list()
                    .unwrap_or(std::slice::from_ref(&attribute.expr))
                    .iter()
                    .for_each(&mut add_path);
            }
            attribute.expr.visit_preorder(&mut |expr| match &expr.kind {
                lang::ExprKind::Call(call) if call.name == "find_in_parent_folders" => add_path(expr),
                lang::ExprKind::Call(call) if call.name == "read_terragrunt_config" => {
                    call.args.iter().take(1).for_each(&mut add_path)
                }
                _ => {}
            });
        };
        file.includes
            .iter()
            .flat_map(|block| &block.attributes)
            .for_each(|item| visit_attribute(item, item.name == "path"));
        file.locals.iter().for_each(|local| visit_attribute(local, false));
        file.root.visit_attributes(&mut |item| {
            visit_attribute(item, matches!(item.name.as_str(), "config_path" | "paths" | "source"))
        });
        for reference in file.collect_references() {
            let names = [0, 1, 2].map(|index| get_name(&reference, index));
            let target = self.find_declaration(&reference.root, names);
            definitions
                .extend(target.map(|target| (reference.span.clone(), Definition::Declaration(target))));
        }
        definitions
    }

    /// Returns the declaration that a reference with the variable `root` and the leading `names` refers to.
    fn find_declaration(&self, root: &str, names: [Option<&Str>; 3]) -> Option<Span> {
        let (tree, file, name) = (self.request.tree, &self.own.file, names[0]?);
        let find_local = |file: &super::file::ConfigFile, name: Option<&Str>| {
            file.locals.iter().find(|local| Some(&local.name) == name).map(|local| local.name_span.clone())
        };
        let is_locals = |name: Option<&Str>| name.is_some_and(|name| *name == "locals");
        match root {
            "local" => {
                let local = file.locals.iter().find(|local| local.name == *name)?;
                let find_in_read_file = || {
                    let call = local
                        .expr
                        .as_call()
                        .filter(|call| call.name == "read_terragrunt_config" && is_locals(names[1]))?;
                    let path =
                        lang::eval_expr(call.args.first()?, &self.build_scope(&self.own, Stage::Locals))
                            .ok()?;
                    let path = resolve_path(self.directory(), path.as_str()?);
                    find_local(&tree.load_partial_file(&path, FileKind::Unit).ok()?.0, names[2])
                };
                find_in_read_file().or_else(|| Some(local.name_span.clone()))
            }
            "values" => find_local(
                &tree.load_partial_file(&self.directory().join(VALUES_FILE), FileKind::Values).ok()?.0,
                Some(name),
            ),
            "include" => {
                let block =
                    file.includes.iter().find(|block| block.label == *name || block.label.is_empty())?;
                let frame = self
                    .get_includes()
                    .iter()
                    .find(|frame| frame.include.as_ref().is_some_and(|include| include.label == block.label));
                let rest = &names[usize::from(!block.label.is_empty())..];
                let local =
                    frame.filter(|_| is_locals(rest[0])).and_then(|frame| find_local(&frame.file, rest[1]));
                local.or_else(|| Some(block.span.clone()))
            }
            _ => self.list_merged_frames().into_iter().rev().find_map(|frame| {
                frame
                    .file
                    .root
                    .iter_blocks(root)
                    .find(|block| block.label == *name)
                    .map(|block| block.span.clone())
            }),
        }
    }
}
