//! The dependencies of an expression: its free variables and provider functions.

use std::fmt;

use super::expr::{AccessKind, AccessStep, Expr, ExprKind, FunctionCall};
use crate::{Path, Span, Step, Str};

/// A free variable and the attribute and literal index steps that follow it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    /// The first name, such as `var`.
    pub root: Str,
    /// `.name` is an `Attr`, `["name"]` a `Key`, and `[0]` or `.0` an `Index`.
    pub steps: Vec<Step>,
    /// From the root to the last step.
    pub span: Span,
}

/// A use of `provider::PROVIDER::FUNCTION`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProviderFunction {
    /// The provider's local name.
    pub provider: Str,
    /// The unqualified function name.
    pub function: Str,
    /// The span of the qualified name.
    pub span: Span,
}

impl Reference {
    /// The name in step `index`, if that step is `.name`.
    pub fn get_attr(&self, index: usize) -> Option<&Str> {
        match self.steps.get(index)? {
            Step::Attr(name) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root, Path(self.steps.clone()))
    }
}

impl Expr {
    /// Returns the free variables in source order, including duplicates.
    pub fn collect_references(&self) -> Vec<Reference> {
        let mut results = Vec::new();
        self.visit_preorder(&mut |expr| results.extend(expr.as_variable_reference().cloned()));
        results
    }

    /// Returns the provider functions called, in source order, including duplicates.
    pub fn collect_provider_functions(&self) -> Vec<ProviderFunction> {
        let mut results = Vec::new();
        self.visit_preorder(&mut |expr| results.extend(expr.to_provider_function()));
        results
    }

    pub(super) fn as_variable_reference(&self) -> Option<&Reference> {
        match &self.kind {
            ExprKind::Variable(variable) => Some(&variable.reference),
            _ => None,
        }
    }

    pub(super) fn to_provider_function(&self) -> Option<ProviderFunction> {
        let ExprKind::Call(call) = &self.kind else { return None };
        let provider = call.provider()?.clone();
        Some(ProviderFunction { provider, function: call.name.clone(), span: call.name_span.clone() })
    }

    /// Calls `visitor` on this expression and then on each subexpression that is evaluated.
    pub fn visit_preorder<'a>(&'a self, visitor: &mut dyn FnMut(&'a Expr)) {
        visitor(self);
        match &self.kind {
            ExprKind::Literal(_)
            | ExprKind::BareKey(_)
            | ExprKind::Variable(_)
            | ExprKind::Bound { .. }
            | ExprKind::Invalid(_) => {}
            ExprKind::Access(access) => {
                access.source.visit_preorder(visitor);
                visit_steps(&access.steps, visitor);
            }
            ExprKind::Tuple(tuple) => visit_exprs(&tuple.items, visitor),
            ExprKind::Object(object) | ExprKind::JsonObject(object) => {
                visit_exprs(object.items.iter().flat_map(|item| [&item.key, &item.value]), visitor);
            }
            ExprKind::JsonString(string) => string.template.visit_preorder(visitor),
            ExprKind::Call(call) => visit_exprs(call.get_value_arguments(), visitor),
            ExprKind::Unary(_, inner) | ExprKind::Join(inner) | ExprKind::Group(inner) => {
                inner.visit_preorder(visitor)
            }
            ExprKind::Binary(binary) => visit_exprs([&binary.left, &binary.right], visitor),
            ExprKind::Conditional(conditional) => {
                visit_exprs([&conditional.condition, &conditional.then, &conditional.otherwise], visitor);
            }
            ExprKind::For(for_expr) => {
                for_expr.collection.visit_preorder(visitor);
                visit_exprs(for_expr.key.iter().chain([&for_expr.value]).chain(&for_expr.condition), visitor);
            }
            ExprKind::Template(parts) => visit_exprs(parts.iter(), visitor),
        }
    }
}

impl FunctionCall {
    /// The arguments that are evaluated. The second argument of `convert` is a type constraint instead.
    fn get_value_arguments(&self) -> &[Expr] {
        let is_convert =
            self.name.as_str() == "convert" && (self.namespace.is_empty() || self.namespace == ["core"]);
        match self.args.as_slice() {
            [value, _] if is_convert => std::slice::from_ref(value),
            arguments => arguments,
        }
    }
}

fn visit_exprs<'a>(exprs: impl IntoIterator<Item = &'a Expr>, visitor: &mut dyn FnMut(&'a Expr)) {
    for expr in exprs {
        expr.visit_preorder(visitor);
    }
}

fn visit_steps<'a>(steps: &'a [AccessStep], visitor: &mut dyn FnMut(&'a Expr)) {
    for step in steps {
        match &step.kind {
            AccessKind::Attr(_) => {}
            AccessKind::Index(key) => key.visit_preorder(visitor),
            AccessKind::Splat(element_steps) => visit_steps(element_steps, visitor),
        }
    }
}
