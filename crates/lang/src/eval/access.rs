//! Attribute, index and splat steps.

use super::memo::SiteKey;
use super::report::format_count;
use super::{Evaluator, build_untyped_unknown};
use crate::syntax::{Access, AccessKind, AccessStep, Variable};
use crate::value::{Kind, Quoted, Refinements};
use crate::{Diagnostic, Expr, Span, Step, Str, Type, Value, convert_value};

pub(super) const UNSUPPORTED_ATTRIBUTE: &str = "Unsupported attribute";

/// The reason that an access step failed.
enum AccessError {
    NullSource,
    NullKey,
    /// The source has a type that this kind of step does not apply to.
    Unsupported,
    /// The key does not convert to the type named.
    KeyType(&'static str),
    InvalidIndex,
    MissingName(Str),
}

impl Evaluator<'_> {
    /// Applies the steps of `variable` after the first `consumed`, which the scope resolved.
    pub(super) fn apply_variable_steps(
        &mut self,
        mut value: Value,
        variable: &Variable,
        consumed: usize,
    ) -> Value {
        for (step, span) in variable.reference.steps.iter().zip(&variable.step_spans).skip(consumed) {
            let key = match step {
                Step::Attr(_) => None,
                Step::Key(key) => Some(Value::string(key)),
                Step::Index(index) => Some(Value::number(*index)),
            };
            let child = match (&key, step.name()) {
                (Some(key), _) => access_index(&value, key),
                (None, name) => {
                    name.ok_or(AccessError::Unsupported).and_then(|name| access_attribute(&value, name))
                }
            };
            value = match child {
                Ok(child) => child,
                Err(failure) => {
                    let origin = Some(&variable.reference.span);
                    return self.report_error(|this| {
                        this.describe_access_error(failure, &value, key.as_ref(), origin, span)
                    });
                }
            };
        }
        value
    }

    pub(super) fn eval_access(&mut self, access: &Access) -> Value {
        let Some(source) = self.try_eval_expr(&access.source) else { return build_untyped_unknown() };
        self.apply_steps(source, &access.steps, Some(&access.source.span))
    }

    /// Evaluates `access`, which is `expr`. In `a.*.id[count.index]`, the part before the index is memoized.
    pub(super) fn eval_splat_access(&mut self, expr: &Expr, access: &Access) -> Value {
        let (splat, rest) = match access.steps.split_first() {
            Some((splat, rest)) if self.slots.is_empty() && !rest.is_empty() && is_attribute_splat(splat) => {
                (splat, rest)
            }
            _ => return self.eval_access(access),
        };
        let origin = Some(&access.source.span);
        let site = SiteKey { id: std::ptr::from_ref(splat).addr(), owner: expr, inputs: &access.source };
        let (elements, ok) = self.run_checked_step(|this| {
            this.eval_memoized(Some(site), |this| match this.try_eval_expr(&access.source) {
                Some(source) => this.apply_steps(source, std::slice::from_ref(splat), origin),
                None => build_untyped_unknown(),
            })
        });
        if ok { self.apply_steps(elements, rest, origin) } else { build_untyped_unknown() }
    }

    /// Applies `steps` to `value`. `origin` is the span at which the source text of `value` starts, if any.
    fn apply_steps(&mut self, mut value: Value, steps: &[AccessStep], origin: Option<&Span>) -> Value {
        let failures = self.error_count;
        for step in steps {
            value = match &step.kind {
                _ if self.error_count > failures => return build_untyped_unknown(),
                AccessKind::Attr(name) => access_attribute(&value, name).unwrap_or_else(|failure| {
                    self.report_error(|this| {
                        this.describe_access_error(failure, &value, None, origin, &step.span)
                    })
                }),
                AccessKind::Index(expr) => {
                    let key = self.eval_expr(expr);
                    access_index(&value, &key).unwrap_or_else(|failure| {
                        self.report_error(|this| {
                            this.add_value_note(
                                this.describe_access_error(failure, &value, Some(&key), origin, &step.span),
                                expr,
                                &key,
                            )
                        })
                    })
                }
                AccessKind::Splat(element_steps) => self
                    .with_collection_marks(&value, |this| this.eval_splat(&value, element_steps, &step.span))
                    .with_marks(value.marks()),
            };
        }
        value
    }

    fn eval_splat(&mut self, source: &Value, element_steps: &[AccessStep], span: &Span) -> Value {
        self.count_elements(source);
        match source.kind() {
            Kind::Null(ty) if ty.is_sequence() => self.report_error(|_| {
                Diagnostic::error(
                    "Splat of null value",
                    "A splat cannot be applied to a null list, set or tuple.",
                )
                .at(span)
            }),
            Kind::Null(_) => Value::tuple(Vec::new()),
            Kind::Unknown(unknown) if unknown.ty.is_sequence() => {
                let refinements = Refinements { not_null: true, ..unknown.refinements.clone() };
                Value::refined(self.compute_splat_type(&unknown.ty, element_steps), refinements)
            }
            // The result has no elements if the value is null, and one otherwise.
            Kind::Unknown(unknown) if !unknown.refinements.not_null => {
                self.apply_steps(source.clone(), element_steps, None);
                build_untyped_unknown()
            }
            Kind::List(elements) | Kind::Set(elements) => {
                match self.eval_splat_elements(elements, element_steps) {
                    Some(results) if results.is_empty() => Value::list(
                        self.apply_steps(
                            Value::unknown(elements.element_type().clone()),
                            element_steps,
                            None,
                        )
                        .ty(),
                        results,
                    ),
                    Some(results) => {
                        crate::convert::build_collection(&Type::list(Type::Dynamic), [], results)
                            .unwrap_or_else(|_| self.report_error(|_| build_splat_type_error(span)))
                    }
                    None => self.build_failed_splat_result(source, element_steps),
                }
            }
            Kind::Tuple(elements) => self
                .eval_splat_elements(elements, element_steps)
                .map_or_else(|| self.build_failed_splat_result(source, element_steps), Value::tuple),
            _ => self.eval_splat(&Value::tuple(vec![source.clone()]), element_steps, span),
        }
    }

    fn eval_splat_elements(
        &mut self,
        elements: &[Value],
        element_steps: &[AccessStep],
    ) -> Option<Vec<Value>> {
        let results = elements.iter().map(|element| {
            let (result, ok) =
                self.run_checked_step(|this| this.apply_steps(element.clone(), element_steps, None));
            ok.then_some(result)
        });
        results.collect()
    }

    /// An unknown of the type that the splat would have had.
    fn build_failed_splat_result(&mut self, source: &Value, element_steps: &[AccessStep]) -> Value {
        let was_suppressed = std::mem::replace(&mut self.suppresses_errors, true);
        let ty = self.compute_splat_type(&source.ty(), element_steps);
        self.suppresses_errors = was_suppressed;
        Value::unknown(ty)
    }

    fn compute_splat_type(&mut self, sequence: &Type, element_steps: &[AccessStep]) -> Type {
        let mut result =
            |element: &Type| self.apply_steps(Value::unknown(element.clone()), element_steps, None).ty();
        match sequence {
            Type::Tuple(elements) => Type::tuple(elements.iter().map(result)),
            _ => Type::list(result(sequence.element().unwrap_or(&Type::Dynamic))),
        }
    }

    /// Describes a failed step at `span`: an index step if it has a `key`, else an attribute step.
    fn describe_access_error(
        &self,
        failure: AccessError,
        source: &Value,
        key: Option<&Value>,
        origin: Option<&Span>,
        span: &Span,
    ) -> Diagnostic {
        let ty = source.ty();
        let summary = match (&failure, key) {
            (AccessError::NullSource, Some(_)) => "Attempt to index null value",
            (AccessError::NullSource, None) => "Attempt to get attribute from null value",
            (_, Some(_)) => "Invalid index",
            (AccessError::MissingName(_), None) if matches!(ty, Type::Map(_)) => "Missing map element",
            (_, None) => UNSUPPORTED_ATTRIBUTE,
        };
        let show_key = key.is_none_or(|key| self.may_show_value(key, span));
        let show_source = self.may_show_value(source, span);
        let mut error = Diagnostic::error(
            summary,
            explain_access_error(&failure, source, key.is_some(), show_key, show_source),
        )
        .at(span);
        if let AccessError::MissingName(name) = &failure
            && show_key
            && show_source
        {
            let keys = source.entries().unwrap_or_default().iter().map(|(key, _)| key.as_str());
            let attributes = ty.attributes().unwrap_or_default().iter().map(|(name, _)| name.as_str());
            error = error.with_suggestion(name, keys.chain(attributes));
        }
        match origin.filter(|origin| origin.range().start < span.range().start) {
            Some(origin) => self.add_value_note_at(
                error,
                &Span::new(span.file(), origin.range().start..span.range().start),
                source,
            ),
            None => error,
        }
    }
}

fn is_attribute_splat(step: &AccessStep) -> bool {
    matches!(&step.kind, AccessKind::Splat(steps) if steps.iter().all(|step| matches!(step.kind, AccessKind::Attr(_))))
}

fn build_splat_type_error(span: &Span) -> Diagnostic {
    let detail = "The inner splat gives results of different types, which cannot form one list. \
                  Use a 'for' expression for the outer one.";
    Diagnostic::error("Invalid nested splat expressions", detail).at(span)
}

fn explain_access_error(
    failure: &AccessError,
    source: &Value,
    is_index_step: bool,
    show_key: bool,
    show_source: bool,
) -> String {
    let ty = source.ty();
    let kind = ty.keyword();
    match failure {
        AccessError::NullSource => {
            format!(
                "This value is null, so it has no {}.",
                if is_index_step { "elements" } else { "attributes" }
            )
        }
        AccessError::NullKey => "The key is null.".to_owned(),
        AccessError::KeyType(expected_type) => format!("The key for this {kind} must be a {expected_type}."),
        AccessError::Unsupported if is_index_step && matches!(ty, Type::Set(_)) => {
            "The elements of a set have no index or key. Use a 'for' expression, or tolist().".to_owned()
        }
        AccessError::Unsupported if is_index_step => {
            format!("This value is {}, which has no elements.", ty.to_name_with_article())
        }
        AccessError::Unsupported if ty.is_sequence() => format!(
            "This value is {}, which has no attributes. To read one from each element, put [*] before it.",
            ty.to_name_with_article()
        ),
        AccessError::Unsupported => {
            format!("This value is {}, which has no attributes.", ty.to_name_with_article())
        }
        AccessError::InvalidIndex => match source.length().filter(|_| show_source) {
            Some(0) => format!("This {kind} is empty."),
            Some(length) => {
                format!(
                    "This {kind} has {}, so an index is a whole number from 0 to {}.",
                    format_count(length, "element"),
                    length - 1
                )
            }
            None => format!("This {kind} has no element with that index."),
        },
        AccessError::MissingName(name) => {
            let member = if matches!(ty, Type::Map(_)) { "key" } else { "attribute" };
            let name = if show_key { Quoted(name).to_string() } else { "with that name".to_owned() };
            format!("This {kind} has no {member} {name}.")
        }
    }
}

fn access_attribute(source: &Value, name: &Str) -> Result<Value, AccessError> {
    let child = match source.kind() {
        Kind::Null(_) => return Err(AccessError::NullSource),
        Kind::Map(_) | Kind::Object(_) => source.get(name).cloned(),
        Kind::Unknown(unknown) => match &unknown.ty {
            Type::Dynamic => Some(build_untyped_unknown()),
            Type::Map(element) => Some(Value::unknown((**element).clone())),
            Type::Object(object) => object.get(name).cloned().map(Value::unknown),
            _ => return Err(AccessError::Unsupported),
        },
        _ => return Err(AccessError::Unsupported),
    };
    child.map(|child| child.with_marks(source.marks())).ok_or_else(|| AccessError::MissingName(name.clone()))
}

fn access_index(source: &Value, key: &Value) -> Result<Value, AccessError> {
    let key_type = match source.kind() {
        Kind::Null(_) => return Err(AccessError::NullSource),
        _ if key.is_null() => return Err(AccessError::NullKey),
        _ if source.is_untyped() || key.is_untyped() => {
            return Ok(build_untyped_unknown().with_marks(source.marks() | key.marks()));
        }
        Kind::List(_) | Kind::Tuple(_) => Type::Number,
        Kind::Map(_) | Kind::Object(_) => Type::String,
        Kind::Unknown(unknown) if matches!(unknown.ty, Type::List(_) | Type::Tuple(_)) => Type::Number,
        Kind::Unknown(unknown) if unknown.ty.is_mapping() => Type::String,
        _ => return Err(AccessError::Unsupported),
    };
    let expected_type = if key_type == Type::Number { "number" } else { "string" };
    let key = convert_value(key, &key_type).map_err(|_| AccessError::KeyType(expected_type))?;
    let child = match (key.kind(), source.kind()) {
        (Kind::String(name), _) => access_attribute(source, name)?,
        (Kind::Number(number), Kind::List(elements) | Kind::Tuple(elements)) => number
            .to_usize()
            .and_then(|position| elements.get(position))
            .ok_or(AccessError::InvalidIndex)?
            .clone(),
        (key, _) => Value::unknown(match (key, source.ty()) {
            (Kind::Number(number), Type::Tuple(types)) => number
                .to_usize()
                .and_then(|position| types.get(position))
                .ok_or(AccessError::InvalidIndex)?
                .clone(),
            (_, ty) => ty.element().cloned().unwrap_or(Type::Dynamic),
        }),
    };
    Ok(child.with_marks(source.marks() | key.marks()))
}
