//! A parsed file, with everything about it that does not depend on the unit that reads it.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use lang::{
    Attribute, Block, Body, BodySpec, Diagnostic, Diagnostics, Expr, ExprKind, LazyValues, Reference, Span,
    Str,
};

use super::declaration::{Declaration, build_duplicate_error, check_duplicates};
use super::schema;
use crate::paths::get_parent;

const REMOVED_ARGUMENTS: [&str; 4] =
    ["skip", "retryable_errors", "retry_max_attempts", "retry_sleep_interval_sec"];

const EXPERIMENTAL_BLOCKS: [(&str, &[&str]); 4] =
    [("engine", &[]), ("variables", &[]), ("values", &[]), ("outputs", &[])];

/// The top-level items that a file may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum FileKind {
    Unit,
    Stack,
    /// Only arguments, which are stored as locals.
    Values,
}

/// A unit's file, a stack file, a values file, or a file that one of them includes or reads.
pub(super) struct ConfigFile {
    pub path: PathBuf,
    pub root: Declaration,
    pub includes: Vec<Declaration>,
    /// In dependency order.
    pub locals: Vec<Attribute>,
    /// Whether it calls a function whose result differs between evaluations.
    pub is_varying: bool,
    /// The expressions outside `locals` that call `read_terragrunt_config`, and so may add dependencies.
    pub reading_exprs: Vec<Expr>,
}

impl ConfigFile {
    /// Decodes `body`. Invalid items are reported and omitted.
    pub fn decode(path: &Path, body: &Body, kind: FileKind, diagnostics: &mut Diagnostics) -> Self {
        let (includes, locals, rest) = if kind == FileKind::Values {
            (Vec::new(), body.extract_attributes(diagnostics), Body::empty(body.span().clone()))
        } else {
            let (includes, rest) = extract_includes(body, diagnostics);
            let (locals, rest) = extract_locals(&rest, diagnostics);
            (includes, locals, reject_unsupported_items(&rest, diagnostics))
        };
        let (root_schema, include_schema) = match kind {
            FileKind::Stack => (&schema::STACK_FILE, &schema::STACK_INCLUDE),
            _ => (&schema::UNIT_FILE, &schema::INCLUDE),
        };
        let includes: Vec<_> = includes
            .iter()
            .map(|block| Declaration::from_block(block, include_schema, diagnostics))
            .collect();
        check_duplicates(&includes, diagnostics);
        let root = Declaration::from_body(&rest, root_schema, diagnostics);
        let calls_varying_function = |expr: &Expr| calls_any_function(expr, &["uuid", "timestamp", "bcrypt"]);
        let mut is_varying = locals.iter().any(|local| calls_varying_function(&local.expr));
        let mut reading_exprs = Vec::new();
        root.visit_attributes(&mut |attribute| {
            is_varying |= calls_varying_function(&attribute.expr);
            if calls_any_function(&attribute.expr, &["read_terragrunt_config"]) {
                reading_exprs.push(attribute.expr.clone());
            }
        });
        let locals = sort_locals(&locals, diagnostics);
        Self { path: path.into(), root, includes, locals, is_varying, reading_exprs }
    }

    pub fn directory(&self) -> &Path {
        get_parent(&self.path)
    }

    /// Returns the references of every expression in the file.
    pub fn collect_references(&self) -> Vec<Reference> {
        let mut references: Vec<_> =
            self.locals.iter().flat_map(|local| local.expr.collect_references()).collect();
        for declaration in self.includes.iter().chain([&self.root]) {
            declaration
                .visit_attributes(&mut |attribute| references.extend(attribute.expr.collect_references()));
        }
        references
    }
}

fn calls_any_function(expr: &Expr, names: &[&str]) -> bool {
    let mut is_found = false;
    expr.visit_preorder(&mut |expr| {
        is_found |= matches!(&expr.kind, ExprKind::Call(call) if names.contains(&call.name.as_str()));
    });
    is_found
}

/// Returns the `include` blocks, whose label is optional, and the rest of `body`.
fn extract_includes(body: &Body, diagnostics: &mut Diagnostics) -> (Vec<Block>, Body) {
    let mut errors = Vec::new();
    let (labeled, rest) =
        body.extract_partial_content(&BodySpec::new(&[], &[("include", &["name"])]), &mut errors);
    if errors.is_empty() {
        return (labeled.blocks, rest);
    }
    let mut blocks =
        body.extract_partial_content(&BodySpec::new(&[], &[("include", &[])]), &mut Vec::new()).0.blocks;
    // In JSON, both forms match the same property.
    if !body.span().file_name().ends_with(".json") {
        errors.retain(|error| blocks.iter().all(|block| error.span.as_ref() != Some(&block.span)));
        diagnostics.extend(errors);
        blocks.extend(labeled.blocks);
        blocks.sort_by_key(|block| block.span.range().start);
    }
    (blocks, rest)
}

fn extract_locals(body: &Body, diagnostics: &mut Diagnostics) -> (Vec<Attribute>, Body) {
    let (content, rest) = body.extract_partial_content(&BodySpec::new(&[], &[("locals", &[])]), diagnostics);
    if let [first, second, ..] = &content.blocks[..] {
        diagnostics.push(build_duplicate_error("locals", "", &second.span, &first.span));
    }
    (content.blocks.first().map(|block| block.body.extract_attributes(diagnostics)).unwrap_or_default(), rest)
}

/// Reports the items that Terragrunt has removed or that are experimental, and returns the rest of `body`.
fn reject_unsupported_items(body: &Body, diagnostics: &mut Diagnostics) -> Body {
    let spec = BodySpec::new(&REMOVED_ARGUMENTS, &EXPERIMENTAL_BLOCKS);
    let (content, rest) = body.extract_partial_content(&spec, diagnostics);
    for Attribute { name, name_span, .. } in content.attributes.values() {
        let replacement =
            if *name == "skip" { "an exclude block" } else { "a retry block in an errors block" };
        let detail = format!("Terragrunt 1.0 removed the argument {name:?}. Use {replacement} instead.");
        diagnostics.push(Diagnostic::error("Unsupported argument", detail).at(name_span));
    }
    for Block { kind, span, .. } in &content.blocks {
        let detail = format!("The {kind} block is an experiment of Terragrunt that Cairn does not support.");
        diagnostics.push(Diagnostic::error("Unsupported block type", detail).at(span));
    }
    rest
}

/// Returns `locals` in dependency order. Cycles are reported.
fn sort_locals(locals: &[Attribute], diagnostics: &mut Diagnostics) -> Vec<Attribute> {
    let by_name: HashMap<&str, &Attribute> =
        locals.iter().map(|local| (local.name.as_str(), local)).collect();
    let find_dependencies = |name: &Str, _: &Span| {
        let mut dependencies = Vec::new();
        let references = by_name.get(name.as_str()).map(|local| local.expr.collect_references());
        for reference in references.into_iter().flatten().filter(|reference| reference.root == "local") {
            let target = reference.steps.first().and_then(|step| by_name.get(&**step.name()?));
            dependencies.extend(target.map(|target| (target.name.clone(), reference.span)));
        }
        dependencies
    };
    let roots = locals.iter().map(|local| (local.name.clone(), local.name_span.clone())).collect();
    let pending = LazyValues::default().find_pending(roots, find_dependencies);
    for cycle in &pending.cycles {
        let names = cycle.path.iter().map(|(name, _)| name).chain([&cycle.name]);
        let names: Vec<_> = names.map(|name| format!("local.{name}")).collect();
        let detail = format!("These locals refer to each other: {}.", names.join(" -> "));
        diagnostics.push(Diagnostic::error("Dependency cycle", detail).at(&cycle.closing_span));
    }
    pending.order.iter().filter_map(|(name, _)| by_name.get(name.as_str()).copied().cloned()).collect()
}
