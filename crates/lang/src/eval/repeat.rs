//! `for` expressions.

use super::{Evaluator, build_untyped_unknown};
use crate::limits::{LimitError, MAX_ITERATIONS};
use crate::syntax::For;
use crate::value::{Kind, sort_normalized_entries};
use crate::{Expr, Marks, Span, Str, Type, Value};

/// The accumulated results of one loop.
#[derive(Default)]
struct LoopOutput {
    /// The elements of a tuple.
    elements: Vec<Value>,
    /// The attributes of an object, and their names.
    attributes: Vec<(Str, Value)>,
    names: foldhash::HashSet<Str>,
    /// The attributes of an object whose values are grouped.
    groups: foldhash::HashMap<Str, Vec<Value>>,
    marks: Marks,
    /// Whether an unknown key or condition makes the result unknown.
    is_unknown: bool,
}

impl Evaluator<'_> {
    pub(super) fn eval_for(&mut self, for_expr: &For, span: &Span) -> Value {
        let collection = self.eval_expr(&for_expr.collection);
        let result = match collection.kind() {
            Kind::Null(_) => self.report_invalid_value(
                &for_expr.collection,
                &collection,
                "Iteration over null value",
                "The collection is null.",
            ),
            _ if collection.is_untyped() => build_untyped_unknown(),
            Kind::Unknown(unknown) if unknown.ty.is_sequence() || unknown.ty.is_mapping() => {
                let is_probed = self.check_condition(for_expr) && self.checks_unreached_attributes();
                match unknown.ty.element().filter(|_| is_probed) {
                    Some(element) => {
                        self.check_loop_attribute_names(for_expr, Value::unknown(element.clone()))
                    }
                    None => build_untyped_unknown(),
                }
            }
            _ if collection.length() == Some(0) && !self.check_condition(for_expr) => build_untyped_unknown(),
            _ if collection.length().is_some() => {
                self.with_collection_marks(&collection, |this| this.run_loop(for_expr, &collection, span))
            }
            _ => {
                let detail =
                    format!("A 'for' needs a collection, not {}.", collection.ty().to_name_with_article());
                self.report_invalid_value(
                    &for_expr.collection,
                    &collection,
                    "Iteration over non-iterable value",
                    detail,
                )
            }
        };
        result.with_marks(collection.marks())
    }

    /// Checks the condition of a loop that has no iterations.
    fn check_condition(&mut self, for_expr: &For) -> bool {
        let Some(condition) = &for_expr.condition else { return true };
        self.with_loop_variables(build_untyped_unknown(), build_untyped_unknown(), |this| {
            this.run_checked_step(|this| this.eval_condition(condition)).1
        })
    }

    /// Checks the attribute names in a loop over an unknown collection of `element`s. A collection of
    /// objects keeps its element type, so that names are also checked in expressions that read the result.
    fn check_loop_attribute_names(&mut self, for_expr: &For, element: Value) -> Value {
        let element_type = self.with_loop_variables(build_untyped_unknown(), element, |this| {
            let condition =
                for_expr.condition.as_ref().map(|condition| this.check_attribute_names(condition));
            if condition.is_some_and(|condition| condition.as_bool() == Some(false)) {
                return Type::Dynamic;
            }
            if let Some(key) = &for_expr.key {
                this.check_attribute_names(key);
            }
            this.check_attribute_names(&for_expr.value).ty()
        });
        match element_type {
            Type::Object(_) if for_expr.key.is_none() => Value::unknown(Type::list(element_type)),
            Type::Object(_) if !for_expr.grouped => Value::unknown(Type::map(element_type)),
            _ => build_untyped_unknown(),
        }
    }

    fn with_loop_variables<T>(&mut self, key: Value, value: Value, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.slots.len();
        self.slots.push(key);
        self.slots.push(value);
        self.invariants.enter_iteration();
        let result = body(self);
        self.invariants.leave_iteration();
        self.slots.truncate(outer);
        result
    }

    fn run_loop(&mut self, for_expr: &For, collection: &Value, span: &Span) -> Value {
        self.count_elements(collection);
        self.iteration_count += collection.length().unwrap_or(0);
        if self.iteration_count > MAX_ITERATIONS {
            return self.report_limit_error(LimitError::Iterations, span);
        }
        let is_set = matches!(collection.kind(), Kind::Set(_));
        let elements = collection.elements().unwrap_or_default().iter().enumerate();
        let elements =
            elements.map(|(index, value)| (if is_set { value.clone() } else { Value::number(index) }, value));
        let entries = collection.entries().unwrap_or_default().iter();
        let entries = entries.map(|(name, value)| (Value::from_normalized_string(name.clone()), value));
        let mut output = LoopOutput::default();
        for (key, value) in elements.chain(entries) {
            let ((), ok) = self.with_loop_variables(key, value.clone(), |this| {
                this.run_checked_step(|this| this.run_iteration(for_expr, &mut output))
            });
            // Report only the first failing iteration. With errors suppressed, continue in order to compute
            // the type.
            if self.fatal_errors.is_some() || !(ok || self.suppresses_errors) {
                return build_untyped_unknown();
            }
        }
        let result = match for_expr.key {
            _ if output.is_unknown => build_untyped_unknown(),
            None => Value::tuple(output.elements),
            Some(_) if for_expr.grouped => {
                Value::object(output.groups.into_iter().map(|(name, group)| (name, Value::tuple(group))))
            }
            Some(_) => Value::from_sorted_object(sort_normalized_entries(output.attributes)),
        };
        result.with_marks(output.marks)
    }

    fn run_iteration(&mut self, for_expr: &For, output: &mut LoopOutput) {
        if let Some(condition) = &for_expr.condition {
            let condition = self.eval_condition(condition);
            output.marks |= condition.marks();
            output.is_unknown |= !condition.is_known();
            if condition.as_bool() != Some(true) {
                return;
            }
        }
        let Some(key_expr) = &for_expr.key else {
            return output.elements.push(self.eval_expr(&for_expr.value));
        };
        let key = self.eval_key(key_expr, "Invalid object key", "Invalid object key");
        output.marks |= key.marks();
        let Some(name) = key.as_string() else {
            output.is_unknown = true;
            return;
        };
        let value = self.eval_expr(&for_expr.value);
        if for_expr.grouped {
            output.groups.entry(name.clone()).or_default().push(value);
        } else if output.names.insert(name.clone()) {
            output.attributes.push((name.clone(), value));
        } else {
            let hint = " To gather the values of equal keys, put ... after the value.";
            self.report_duplicate_key(key_expr, &key, "Duplicate object key", hint);
        }
    }

    /// Evaluates an `if` clause to a bool. The result is unknown if the clause is unknown or invalid.
    fn eval_condition(&mut self, expr: &Expr) -> Value {
        match self.try_eval_expr(expr) {
            Some(value) if value.is_null() => self.report_invalid_value(
                expr,
                &value,
                "Condition is null",
                "The 'if' clause must be true or false, not null.",
            ),
            Some(value) => self
                .convert_or_report(expr, value, &Type::Bool, "Invalid 'for' condition", "condition")
                .unwrap_or_else(build_untyped_unknown),
            None => build_untyped_unknown(),
        }
    }
}
