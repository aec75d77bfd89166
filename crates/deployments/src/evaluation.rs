//! Evaluates expressions of the deployment files. Each name is evaluated once, after its dependencies.

use std::sync::LazyLock;

use config::deploy::Deployments;
use lang::{
    Diagnostic, Diagnostics, Expr, Host, LazyValues, Phase, Reference, Scope, Span, Str, Type, Value,
};

use crate::ProjectHost;
use crate::conversion::{build_value_error, convert_non_null};
use crate::name::{DEPLOYMENT_NAME, Name};

/// The memoized values of the names evaluated so far.
///
/// A name that failed evaluates to unknown, and its errors are reported only if a result is unknown. So a
/// deployment needs no binding for the part of a shared local value that only another deployment uses.
pub(crate) struct Evaluation<'a> {
    pub project: &'a dyn ProjectHost,
    pub files: &'a Deployments,
    /// The errors of the names that failed.
    pub failures: Diagnostics,
    host: Host,
    values: LazyValues<Name>,
}

/// A name, and the span of a reference to it.
pub(crate) type NameUse = (Name, Span);

static NO_FILES: LazyLock<Deployments> = LazyLock::new(Deployments::default);

impl<'a> Evaluation<'a> {
    pub fn new(project: &'a dyn ProjectHost, phase: Phase) -> Self {
        Self {
            project,
            files: project.get_deployment_files().unwrap_or(&NO_FILES),
            failures: Diagnostics::new(),
            host: Host::new(project.get_directory().to_owned(), phase, Some(jiff::Timestamp::now())),
            values: LazyValues::default(),
        }
    }

    /// Returns the names that `expr` refers to directly. An invalid reference is reported when it is evaluated.
    pub fn list_uses(&self, expr: &Expr) -> Vec<NameUse> {
        let to_use = |reference: Reference| {
            Some((Name::from_reference(&reference, self.files).ok()?.0, reference.span))
        };
        expr.collect_references().into_iter().filter_map(to_use).collect()
    }

    /// Returns the unevaluated transitive dependencies of `expr`, in dependency order.
    pub fn list_pending_names(&mut self, expr: &Expr) -> Vec<NameUse> {
        self.list_pending_names_from(self.list_uses(expr))
    }

    /// Like [`Self::list_pending_names`], starting from the names in `first`.
    pub fn list_pending_names_from(&mut self, first: Vec<NameUse>) -> Vec<NameUse> {
        let pending = self.values.find_pending(first, |name, span| self.list_dependencies(name, span));
        for lang::ReferenceCycle { name, path, closing_span } in pending.cycles {
            self.set_result(name, Err(vec![build_cycle_error(&path, &closing_span)]));
        }
        pending.order
    }

    fn list_dependencies(&self, name: &Name, span: &Span) -> Vec<NameUse> {
        match name {
            Name::TokenFile(label) => vec![(Name::Token(label.clone()), span.clone())],
            _ => name.find_expression(self.files).map(|expr| self.list_uses(expr)).unwrap_or_default(),
        }
    }

    pub fn set_result(&mut self, name: Name, result: Result<Value, Diagnostics>) {
        let value = result.unwrap_or_else(|errors| {
            self.failures.extend(errors);
            Value::unknown(Type::Dynamic)
        });
        self.values.insert(name, Ok(value));
    }

    pub fn get_value(&self, name: &Name) -> Value {
        match self.values.get(name) {
            Some(Ok(value)) => value.clone(),
            _ => Value::unknown(Type::Dynamic),
        }
    }

    /// Evaluates a `name` that depends only on the deployment files. Any other name is an error at `span`.
    pub fn evaluate_internal_name(&self, name: &Name, span: &Span) -> Result<Value, Diagnostics> {
        match (name, name.find_expression(self.files)) {
            (Name::Local(_), Some(expr)) => self.evaluate_partially(expr),
            (Name::Deployment(label), _) => Ok(build_deployment_value(label)),
            (Name::Block(address), _) => Ok(Value::string(address)),
            _ => Err(vec![build_scope_error(name, span)]),
        }
    }

    /// Evaluates `expr` to a known value. External names must already be set.
    pub fn evaluate_expression(&mut self, expr: &Expr) -> Result<Value, Diagnostics> {
        for (name, span) in self.list_pending_names(expr) {
            let value = self.evaluate_internal_name(&name, &span);
            self.set_result(name, value);
        }
        self.require_known_value(self.evaluate_partially(expr)?, expr)
    }

    /// Evaluates `expr` with the names set so far. The result may contain unknown values.
    pub fn evaluate_partially(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        lang::eval_expr(expr, self)
    }

    /// Returns `value`, the result of `expr`, if it is wholly known, and otherwise the errors that made it
    /// unknown.
    pub fn require_known_value(&self, value: Value, expr: &Expr) -> Result<Value, Diagnostics> {
        match (value.is_wholly_known(), self.failures.is_empty()) {
            (true, _) => Ok(value),
            (false, true) => Err(build_value_error("This must be known before anything is planned.", expr)),
            (false, false) => Err(self.failures.clone()),
        }
    }

    /// Evaluates the argument `expr` of a store, token or upstream input. Returns `None` after an earlier
    /// failure.
    pub fn evaluate_argument(&self, expr: &Expr, ty: &Type) -> Result<Option<Value>, Diagnostics> {
        let value = convert_non_null(&self.evaluate_partially(expr)?, ty, expr)?;
        if !value.deep_marks().is_empty() {
            return Err(build_value_error(
                "This is shown in messages, so it cannot be made from a secret.",
                expr,
            ));
        }
        Ok(value.is_wholly_known().then_some(value))
    }

    /// Like [`evaluate_argument`](Self::evaluate_argument), for a string.
    pub fn evaluate_string_argument(&self, expr: &Expr) -> Result<Option<Str>, Diagnostics> {
        Ok(self.evaluate_argument(expr, &Type::String)?.and_then(|value| value.as_string().cloned()))
    }
}

impl Scope for Evaluation<'_> {
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics> {
        let (name, step_count) = Name::from_reference(reference, self.files).map_err(|error| vec![*error])?;
        Ok((self.get_value(&name), step_count))
    }

    fn host(&self) -> &Host {
        &self.host
    }
}

/// Builds the value of `deployment.LABEL` and `context.plan.deployment`.
pub(crate) fn build_deployment_value(label: &Str) -> Value {
    Value::object([(DEPLOYMENT_NAME.into(), Value::string(label))])
}

pub(crate) fn build_scope_error(name: &Name, span: &Span) -> Diagnostic {
    let valid_scope = match name {
        Name::Context => "the checks of a rule",
        Name::Output { .. } => "publish_output",
        Name::Upstream(_) => "a deployment's inputs and publish_output",
        _ => "a deployment's inputs",
    };
    Diagnostic::error("Invalid reference", format!("{name} can be used only in {valid_scope}.")).at(span)
}

/// Builds the error for a cycle: each of `links` depends on the next, and the last refers to the first at
/// `closing`.
fn build_cycle_error(links: &[NameUse], closing: &Span) -> Diagnostic {
    let names: Vec<String> = links.iter().chain(links.first()).map(|(name, _)| name.to_string()).collect();
    let error = Diagnostic::error("Dependency cycle", format!("{}.", names.join(" → "))).at(closing);
    let add_label = |error: Diagnostic, pair: &[NameUse]| {
        error.with_label(&pair[1].1, format!("{} needs {}", pair[0].0, pair[1].0))
    };
    links.windows(2).fold(error, add_label)
}
