//! Conversion of a value to a type, and unification of types.

mod collection;
mod rules;
mod unify;

pub(crate) use collection::build_collection;
pub use rules::is_convertible;
pub use unify::unify_types;

use crate::value::{Kind, Refinements, Unknown};
use crate::{Number, PathError, Step, Str, Type, Value};

/// Converts `value` to `ty`, preserving marks. Where `ty` is `Dynamic`, the value keeps its own type.
///
/// An error never quotes `value`, and its path never enters a marked value.
pub fn convert_value(value: &Value, ty: &Type) -> Result<Value, PathError> {
    match convert_unmarked(value, ty) {
        Ok(converted) => Ok(converted.with_marks(value.marks())),
        Err(error) if value.marks().is_empty() => Err(error),
        Err(error) => Err(PathError::new(error.message)),
    }
}

fn convert_unmarked(value: &Value, ty: &Type) -> Result<Value, PathError> {
    match (value.kind(), ty) {
        (_, Type::Dynamic)
        | (Kind::String(_), Type::String)
        | (Kind::Number(_), Type::Number)
        | (Kind::Bool(_), Type::Bool) => Ok(value.clone()),
        (Kind::Number(number), Type::String) => Ok(Value::from_normalized_string(Str::from_display(number))),
        (Kind::Bool(value), Type::String) => Ok(Value::from_normalized_string(Str::from_display(value))),
        (Kind::String(text), Type::Number) => Number::parse(text).map(Value::number).map_err(PathError::new),
        (Kind::String(text), Type::Bool) => parse_bool(text).map(Value::bool),
        (Kind::List(_), Type::List(element))
        | (Kind::Set(_), Type::Set(element))
        | (Kind::Map(_), Type::Map(element))
            if **element == Type::Dynamic =>
        {
            Ok(value.clone())
        }
        (Kind::List(_), Type::List(_))
        | (Kind::Set(_), Type::Set(_))
        | (Kind::Map(_), Type::Map(_))
        | (Kind::Tuple(_), Type::Tuple(_))
        | (Kind::Object(_), Type::Object(_))
        | (Kind::Null(_) | Kind::Unknown(_) | Kind::Capsule(_), _)
            if value.ty() == *ty =>
        {
            Ok(value.clone())
        }
        (Kind::Null(from), _) => Ok(Value::null(rules::compute_result_type(from, ty)?)),
        (Kind::Unknown(unknown), _) => convert_unknown(unknown, ty),
        (Kind::List(_) | Kind::Set(_) | Kind::Tuple(_), Type::List(element) | Type::Set(element))
        | (Kind::Map(_) | Kind::Object(_), Type::Map(element)) => {
            value.get_or_convert(ty, || collection::convert_to_collection(value, ty, element))
        }
        (Kind::Tuple(elements), Type::Tuple(types)) if elements.len() == types.len() => {
            let converted = elements.iter().zip(&**types).enumerate().map(|(index, (element, ty))| {
                convert_value(element, ty).map_err(|error| error.prepend_step(Step::Index(index)))
            });
            converted.collect::<Result<_, _>>().map(Value::tuple)
        }
        (Kind::Map(_) | Kind::Object(_), Type::Object(object)) => convert_to_object(value, object),
        _ => Err(rules::build_mismatch_error(&value.ty(), ty)),
    }
}

fn parse_bool(text: &str) -> Result<bool, PathError> {
    match text {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => {
            Err(PathError::new("a bool is required; of strings, only \"true\" and \"false\" convert to one"))
        }
    }
}

fn convert_to_object(value: &Value, object: &crate::ObjectType) -> Result<Value, PathError> {
    if let Kind::Map(entries) = value.kind() {
        rules::check_map_to_object(entries.element_type(), object)?;
    }
    let mut attributes = Vec::with_capacity(object.attributes().len());
    for (name, ty) in object.attributes() {
        let attribute = match value.get(name) {
            Some(attribute_value) => convert_value(attribute_value, ty)
                .map_err(|error| error.prepend_step(Step::Attr(name.clone())))?,
            None if object.is_optional(name) => Value::null(ty.without_optional()),
            None => return Err(rules::build_missing_attribute_error(name)),
        };
        attributes.push((name.clone(), attribute));
    }
    Ok(Value::from_sorted_object(attributes))
}

/// Converts `unknown` to `ty`, keeping the refinements that remain valid.
fn convert_unknown(unknown: &Unknown, ty: &Type) -> Result<Value, PathError> {
    let ty = rules::compute_result_type(&unknown.ty, ty)?;
    let refinements = &unknown.refinements;
    let (mut min_length, max_length) = match &unknown.ty {
        Type::Tuple(elements) => (elements.len(), Some(elements.len())),
        Type::Object(object) => (object.attributes().len(), Some(object.attributes().len())),
        _ => (refinements.min_length, refinements.max_length),
    };
    if matches!(ty, Type::Set(_)) {
        min_length = min_length.min(1);
    }
    Ok(Value::refined(
        ty,
        Refinements { not_null: refinements.not_null, min_length, max_length, ..Refinements::default() },
    ))
}
