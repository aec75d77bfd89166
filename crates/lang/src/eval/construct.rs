//! Tuple and object constructors.

use super::{Evaluator, build_untyped_unknown};
use crate::syntax::{Items, ObjectItem};
use crate::value::{Quoted, sort_normalized_entries};
use crate::{Diagnostic, Expr, Marks, Str, Type, Value};

/// How an object constructor handles a duplicate key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DuplicateKeys {
    Overwrite,
    Reject,
}

impl Evaluator<'_> {
    pub(super) fn eval_tuple(&mut self, tuple: &Items<Expr>) -> Value {
        tuple
            .constant
            .clone()
            .unwrap_or_else(|| Value::tuple(tuple.items.iter().map(|item| self.eval_expr(item)).collect()))
    }

    pub(super) fn eval_object(&mut self, object: &Items<ObjectItem>, duplicate_keys: DuplicateKeys) -> Value {
        if let Some(constant) = &object.constant {
            return constant.clone();
        }
        let mut attributes = Vec::with_capacity(object.items.len());
        let mut seen = foldhash::HashSet::default();
        let mut marks = Marks::NONE;
        for item in &object.items {
            let key = self.eval_key(&item.key, "Null value as key", "Incorrect key type");
            let value = self.eval_expr(&item.value);
            marks |= key.marks();
            let Some(name) = key.as_string() else { continue };
            if duplicate_keys == DuplicateKeys::Reject && !seen.insert(name.clone()) {
                self.report_duplicate_key(&item.key, &key, "Duplicate object attribute", "");
            }
            attributes.push((name.clone(), value));
        }
        if attributes.len() < object.items.len() {
            return build_untyped_unknown().with_marks(marks);
        }
        Value::from_sorted_object(sort_normalized_entries(attributes)).with_marks(marks)
    }

    /// Evaluates an object key to a string. The result is unknown if the key is unknown or invalid.
    pub(super) fn eval_key(&mut self, expr: &Expr, null_summary: &str, type_summary: &str) -> Value {
        if let Some(key) = expr.as_constant().filter(|key| key.as_string().is_some()) {
            return key.clone();
        }
        match self.try_eval_expr(expr) {
            Some(key) if key.is_null() => {
                self.report_invalid_value(expr, &key, null_summary, "A key must not be null.")
            }
            Some(key) => self
                .convert_or_report(expr, key, &Type::String, type_summary, "key")
                .unwrap_or_else(build_untyped_unknown),
            None => build_untyped_unknown(),
        }
    }

    pub(super) fn report_duplicate_key(&mut self, expr: &Expr, key: &Value, summary: &str, hint: &str) {
        self.report_error(|this| {
            let shown = key.as_string().filter(|_| this.may_show_value(key, &expr.span));
            let key = shown
                .map_or_else(|| "The same key".to_owned(), |key: &Str| format!("The key {}", Quoted(key)));
            Diagnostic::error(summary, format!("{key} occurs twice.{hint}")).at(&expr.span)
        });
    }
}
