//! Static analysis of an expression in either syntax, without evaluating it.

use std::sync::Arc;

use super::expr::{AccessKind, Expr, ExprKind, FunctionCall, ObjectItem};
use super::{Input, json, native};
use crate::{Diagnostics, Kind, Reference, Step, Str};

impl Expr {
    /// The expression as a reference, if it has only attribute and literal index steps.
    pub fn as_reference(&self) -> Option<Reference> {
        let name = |root: &str| Reference { root: root.into(), steps: Vec::new(), span: self.span.clone() };
        match &self.kind {
            ExprKind::Variable(variable) => Some(variable.reference.clone()),
            ExprKind::BareKey(key) => key.as_str().map(name),
            ExprKind::Literal(value) if !self.is_json() => match value.kind() {
                Kind::Null(_) => Some(name("null")),
                Kind::Bool(true) => Some(name("true")),
                Kind::Bool(false) => Some(name("false")),
                _ => None,
            },
            // A provider may be named after a keyword: `null.replica`.
            ExprKind::Access(access) if matches!(access.source.kind, ExprKind::Literal(_)) => {
                let steps = access.steps.iter().map(|step| match &step.kind {
                    AccessKind::Attr(name) => Some(Step::Attr(name.clone())),
                    _ => None,
                });
                Some(Reference { steps: steps.collect::<Option<_>>()?, ..name(&access.source.as_keyword()?) })
            }
            ExprKind::JsonString(_) | ExprKind::Invalid(_) => {
                self.to_native().ok()?.as_variable_reference().cloned()
            }
            _ => None,
        }
    }

    /// The expression as one bare name.
    pub fn as_keyword(&self) -> Option<Str> {
        self.as_reference().filter(|reference| reference.steps.is_empty()).map(|reference| reference.root)
    }

    /// The members of `[a, b]`.
    pub fn as_list(&self) -> Option<&[Expr]> {
        match &self.kind {
            ExprKind::Tuple(tuple) => Some(&tuple.items),
            _ => None,
        }
    }

    /// The members of `{ a = b }`.
    pub fn as_map(&self) -> Option<&[ObjectItem]> {
        match &self.kind {
            ExprKind::Object(object) | ExprKind::JsonObject(object) => Some(&object.items),
            _ => None,
        }
    }

    /// The expression as `f(a, b)`.
    pub fn as_call(&self) -> Option<Arc<FunctionCall>> {
        match self.to_native().ok()?.kind {
            ExprKind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Parses a JSON string or a dotted object key as a native expression. Other expressions are unchanged.
    pub fn to_native(&self) -> Result<Expr, Diagnostics> {
        match &self.kind {
            ExprKind::JsonString(_) => json::string_as_expression(&self.span).map_err(|error| vec![*error]),
            ExprKind::Invalid(_) => {
                native::parse_expression(&Input::from_span(&self.span)).map_err(|error| vec![*error])
            }
            _ => Ok(self.clone()),
        }
    }

    /// Whether the expression was written in a JSON file.
    pub fn is_json(&self) -> bool {
        super::is_json(self.span.file())
    }
}
