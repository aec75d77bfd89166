//! Validates the deployment files with every external value unknown, so that no binding is needed.

use std::collections::HashMap;

use config::deploy::Rule;
use lang::{Diagnostic, Diagnostics, Expr, Marks, Phase, Span, Str, Type, Value};

use crate::conversion::convert_non_null;
use crate::evaluation::{Evaluation, NameUse, build_scope_error};
use crate::name::{Name, StoreKey};
use crate::{ProjectHost, evaluate_eager_plan, evaluate_failure_tolerance, evaluate_flag};
use crate::{linked, rules, token};

/// Validates the deployment files of one project.
pub struct Validator<'a>(Evaluation<'a>);

impl<'a> Validator<'a> {
    /// Creates a validator, and evaluates every local value, token, upstream input and store of `project`.
    pub fn new(project: &'a dyn ProjectHost) -> Self {
        let mut validator = Self(Evaluation::new(project, Phase::Validate));
        let files = validator.0.files;
        let locals = files.locals.values().map(|decl| (Name::Local(decl.name.clone()), decl.span.clone()));
        let tokens =
            files.identity_tokens.values().map(|decl| (Name::Token(decl.label.clone()), decl.span.clone()));
        let upstream =
            files.upstream.values().map(|decl| (Name::Upstream(decl.label.clone()), decl.span.clone()));
        let to_name =
            |store: &(Str, Str)| Name::Store(StoreKey { store: store.clone(), key: None, is_stable: false });
        let stores = files.stores.iter().map(|(store, decl)| (to_name(store), decl.span.clone()));
        validator.resolve_names(locals.chain(tokens).chain(upstream).chain(stores).collect());
        validator
    }

    /// Returns the errors in deployment flags, published outputs, groups and rules.
    pub fn validate_blocks(&mut self) -> Diagnostics {
        let (project, files) = (self.0.project, self.0.files);
        let mut errors = Diagnostics::new();
        let mut record = |result: Result<(), Diagnostics>| errors.extend(result.err().into_iter().flatten());
        for decl in files.deployments.values() {
            decl.destroy
                .iter()
                .chain(&decl.import)
                .for_each(|expr| record(evaluate_flag(project, expr).map(drop)));
        }
        for decl in files.published.values() {
            let allowed =
                |name: &Name| matches!(name, Name::Output { .. } | Name::Upstream(_) | Name::Store(_));
            record(
                self.validate_expression(&decl.value, allowed)
                    .and_then(|value| linked::require_publishable_value(value, decl))
                    .map(drop),
            );
        }
        for group in files.groups.values() {
            record(
                evaluate_failure_tolerance(project, group)
                    .and_then(|_| evaluate_eager_plan(project, group))
                    .map(drop),
            );
        }
        let rules = [&files.auto_approve, &files.orchestrate_approve, &files.orchestrate_replan];
        rules.into_iter().flat_map(|rules| rules.values()).for_each(|rule| record(self.validate_rule(rule)));
        errors
    }

    /// Evaluates `expr`, the `inputs` of a deployment. External values are unknown in the result.
    pub fn evaluate_inputs(&mut self, expr: &Expr) -> Result<Value, Diagnostics> {
        self.validate_expression(expr, |name| !matches!(name, Name::Output { .. } | Name::Context))
    }

    /// Returns an error for each store key that `expr` reads both with and without `.stable`.
    pub fn check_store_stability(&self, expr: &Expr) -> Diagnostics {
        find_stability_conflicts(&self.0.list_uses(expr))
    }

    /// Returns the errors of the names that could not be evaluated.
    pub fn into_errors(self) -> Diagnostics {
        self.0.failures
    }

    /// Evaluates `expr`, which may refer only to the external names that `allowed` accepts.
    fn validate_expression(&mut self, expr: &Expr, allowed: fn(&Name) -> bool) -> Result<Value, Diagnostics> {
        let uses = self.0.list_uses(expr);
        let is_internal = |name: &Name| matches!(name, Name::Local(_) | Name::Deployment(_) | Name::Block(_));
        let rejected = uses.iter().filter(|(name, _)| !is_internal(name) && !allowed(name));
        let rejected: Diagnostics = rejected.map(|(name, span)| build_scope_error(name, span)).collect();
        self.resolve_names(uses);
        if rejected.is_empty() { self.0.evaluate_partially(expr) } else { Err(rejected) }
    }

    fn resolve_names(&mut self, uses: Vec<NameUse>) {
        for (name, span) in self.0.list_pending_names_from(uses) {
            let value = self.build_placeholder(&name, &span);
            self.0.set_result(name, value);
        }
    }

    fn build_placeholder(&self, name: &Name, span: &Span) -> Result<Value, Diagnostics> {
        let argument = |ty| {
            name.find_expression(self.0.files).map(|expr| self.0.evaluate_argument(expr, &ty)).transpose()
        };
        let unknown = Value::unknown(Type::Dynamic);
        match name {
            Name::Store(read) => argument(Type::String).map(|_| unknown.with_marks(read.get_marks())),
            Name::Token(_) => {
                argument(Type::set(Type::String)).map(|_| token::mark_token(Value::unknown(Type::String)))
            }
            Name::TokenFile(_) => Ok(Value::unknown(Type::String)),
            Name::Upstream(_) => argument(Type::String).map(|_| unknown),
            Name::Output { name, .. } => build_output_placeholder(self.0.project, name, span),
            Name::Context => Ok(rules::build_unknown_context()),
            Name::Local(_) | Name::Deployment(_) | Name::Block(_) => {
                self.0.evaluate_internal_name(name, span)
            }
        }
    }

    fn validate_rule(&mut self, rule: &Rule) -> Result<(), Diagnostics> {
        let parts = rule
            .checks
            .iter()
            .flat_map(|check| [(&check.condition, Type::Bool), (&check.reason, Type::String)]);
        let check_errors = parts.filter_map(|(expr, ty)| {
            self.validate_expression(expr, |name| *name == Name::Context)
                .and_then(|value| convert_non_null(&value, &ty, expr))
                .err()
        });
        Some(check_errors.flatten().collect::<Diagnostics>())
            .filter(|errors| !errors.is_empty())
            .map_or(Ok(()), Err)
    }
}

/// A key that is read with `.stable` is stored in state, so it cannot also be ephemeral.
fn find_stability_conflicts(uses: &[NameUse]) -> Diagnostics {
    let mut first = HashMap::new();
    let conflicts = uses.iter().filter_map(|(name, span)| {
        let Name::Store(StoreKey { store, key: Some(key), is_stable }) = name else { return None };
        let detail = format!("One deployment cannot read {key:?} both with and without .stable.");
        let differs = *first.entry((store, key)).or_insert(is_stable) != is_stable;
        differs.then(|| Diagnostic::error("Invalid reference", detail).at(span))
    });
    conflicts.collect()
}

/// Returns an unknown value for the root output `name`, or an error if it is undeclared.
fn build_output_placeholder(
    project: &dyn ProjectHost,
    name: &Str,
    span: &Span,
) -> Result<Value, Diagnostics> {
    let declared = project.list_root_outputs();
    let Some((_, is_ephemeral)) = declared.iter().find(|(declared, _)| *declared == name) else {
        let error =
            Diagnostic::error("Invalid reference", format!("The stack has no output named {name:?}."));
        return Err(vec![error.at(span).with_suggestion(name, declared.iter().map(|(name, _)| &***name))]);
    };
    Ok(Value::unknown(Type::Dynamic).with_marks(if *is_ephemeral { Marks::EPHEMERAL } else { Marks::NONE }))
}
