//! The interface between the evaluator and its caller.

use std::path::Path;

use crate::functions::TemplateKind;
use crate::{Diagnostic, Diagnostics, Host, Reference, Span, Str, Value};

/// The names and services that an expression can use.
pub trait Scope {
    /// Returns the value of the object that `reference` starts with, and the number of steps consumed: for
    /// `var.x.y`, the value of `x` and 1.
    fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostics>;

    /// The environment of the built-in functions.
    fn host(&self) -> &Host;

    /// Returns the result of `call`. A scope that has not made the call yet returns an unknown, and evaluates
    /// the expression again afterwards.
    fn call_provider(&self, call: ProviderCall) -> Result<Value, Diagnostics> {
        let detail = "Provider functions cannot be called here.";
        Err(vec![Diagnostic::error("Provider function not allowed", detail).at(&call.span)])
    }

    /// The functions that this scope adds or replaces. [`Scope::call_provider`] receives their calls, with an empty
    /// provider name.
    fn get_function_names(&self) -> &[&str] {
        &[]
    }

    /// Whether `try`, `can` and untaken branches suppress the errors of [`Scope::resolve_reference`].
    fn has_suppressible_errors(&self) -> bool {
        false
    }

    /// Receives each `path` that a built-in function reads or tests for.
    fn record_file_read(&self, _path: &Path) {}

    /// Whether attribute names are checked in expressions that an unknown value leaves unevaluated: the
    /// branches of an unknown condition, and the body of a `for` over an unknown collection.
    fn checks_unreached_attributes(&self) -> bool {
        false
    }

    /// The kind of template being rendered, if any. A scope that wraps another must forward this.
    fn template_kind(&self) -> Option<TemplateKind> {
        None
    }
}

/// A call of a provider's function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderCall {
    /// The provider's local name.
    pub provider: Str,
    /// The unqualified function name.
    pub function: Str,
    /// The arguments, expanded but not converted.
    pub args: Vec<Value>,
    /// The whole call.
    pub span: Span,
    /// The source of each argument.
    pub arg_spans: Vec<Span>,
}
