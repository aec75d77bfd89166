//! The values that mocks and overrides supply, and the objects that overrides select.

use config::settings::Dialect;
use config::test::{AddressPattern, Override, PatternIndex, SuppliedValues};
use lang::{Diagnostic, Diagnostics, Span, Value};

use crate::scope::FileScope;

/// Evaluated `defaults`, `values` or `outputs`.
#[derive(Clone)]
pub(crate) struct Supplied {
    /// An object or a map.
    pub value: Value,
    pub is_known_at_plan: bool,
    pub span: Span,
}

/// Evaluated overrides, in declaration order.
pub(crate) type Overrides = PatternIndex<Supplied>;

impl Supplied {
    pub fn evaluate_block(decl: &SuppliedValues, scope: &FileScope) -> Result<Self, Diagnostics> {
        let mut value = Value::object([]);
        if let Some(expr) = &decl.expr {
            let references = expr.collect_references();
            let build_error =
                |span: &Span, detail: &str| Diagnostic::error("Invalid mock values", detail).at(span);
            if let Some(reference) = references.iter().find(|reference| &*reference.root != "local") {
                let detail = "Supplied values can call functions and read the test file's local values, and nothing else.";
                return Err(build_error(&reference.span, detail).into());
            }
            let evaluated = lang::eval_expr(expr, scope)?;
            if !evaluated.is_wholly_known() || !(evaluated.is_null() || evaluated.entries().is_some()) {
                return Err(build_error(&expr.span, "The supplied values must be a known object.").into());
            }
            lang::secrets::register_value(&evaluated);
            value = if evaluated.is_null() { value } else { evaluated };
        }
        Ok(Self { value, is_known_at_plan: decl.is_known_at_plan, span: decl.span.clone() })
    }
}

pub(crate) fn evaluate_overrides<'a>(
    decls: impl IntoIterator<Item = &'a Override>,
    scope: &FileScope,
) -> Result<Overrides, Diagnostics> {
    let evaluate =
        |decl: &Override| Ok((decl.target.clone(), Supplied::evaluate_block(&decl.values, scope)?));
    decls.into_iter().map(evaluate).collect()
}

/// Returns the first of `overrides` that selects only the instance at `address`, or else the first that selects it.
pub(crate) fn find_override<'a>(
    overrides: &[&'a Overrides],
    format_address: impl FnOnce() -> String,
    dialect: Dialect,
) -> Option<&'a Supplied> {
    if overrides.iter().all(|group| group.is_empty()) {
        return None;
    }
    let address = AddressPattern::parse_text(&format_address())?;
    let matches =
        overrides.iter().flat_map(|group| group.iter_matches(&address, dialect == Dialect::OpenTofu));
    matches.min_by_key(|(target, _)| !target.names_one_instance()).map(|(_, supplied)| supplied)
}
