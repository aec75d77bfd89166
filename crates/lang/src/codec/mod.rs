//! Values and types as JSON and MessagePack.

pub mod json;
pub mod msgpack;
mod stored;
mod type_json;

use std::borrow::Cow;

use crate::limits::{LimitError, MAX_VALUE_DEPTH};
use crate::value::sort_entries;
use crate::{PathError, Step, Str, Type, Value, convert_value};

/// Returns `value`, converted to `ty` unless it already conforms.
fn ensure_conformance<'v>(value: &'v Value, ty: &Type) -> Result<Cow<'v, Value>, PathError> {
    if value.check_conformance(ty).is_ok() {
        Ok(Cow::Borrowed(value))
    } else {
        convert_value(value, ty).map(Cow::Owned)
    }
}

/// Returns the type of the child of `ty` at `position`. Attributes are ordered by name.
fn get_child_type(ty: &Type, position: usize) -> &Type {
    let child = match ty {
        Type::Tuple(elements) => elements.get(position),
        Type::Object(object) => object.attributes().get(position).map(|(_, ty)| ty),
        _ => ty.element(),
    };
    child.unwrap_or(&Type::Dynamic)
}

/// Prepends the step to the child at `position` to the path of `error`. If `parent` is marked, the path is dropped.
fn prepend_child_step(error: PathError, parent: &Value, position: usize) -> PathError {
    match parent.children().nth(position) {
        Some((step, _)) if parent.marks().is_empty() => error.prepend_step(step),
        _ => PathError::new(error.message),
    }
}

/// Returns `depth + 1`, or an error if that exceeds `MAX_VALUE_DEPTH`.
fn increment_depth(depth: usize) -> Result<usize, PathError> {
    if depth < MAX_VALUE_DEPTH { Ok(depth + 1) } else { Err(PathError::new(LimitError::Depth)) }
}

/// Decodes a list, set or tuple of `length` elements, each by `decode_element`.
fn decode_sequence(
    ty: &Type,
    length: usize,
    mut decode_element: impl FnMut(&Type) -> Result<Value, PathError>,
) -> Result<Value, PathError> {
    if let Type::Tuple(types) = ty
        && types.len() != length
    {
        return Err(PathError::new(format!(
            "a tuple of length {} is required, not of length {length}",
            types.len()
        )));
    }
    let elements = (0..length).map(|index| {
        decode_element(get_child_type(ty, index)).map_err(|error| error.prepend_step(Step::Index(index)))
    });
    let elements = elements.collect::<Result<_, _>>()?;
    match ty {
        Type::Tuple(_) => Ok(Value::tuple(elements)),
        _ => crate::convert::build_collection(&ty.without_optional(), [], elements),
    }
}

/// Decodes one entry of a map or object by `decode`.
fn decode_entry(
    ty: &Type,
    name: &str,
    decode: impl FnOnce(&Type) -> Result<Value, PathError>,
) -> Result<(Str, Value), PathError> {
    let (step, name, ty): (fn(Str) -> Step, _, _) = match ty {
        Type::Map(element) => (Step::Key, Str::from(name), &**element),
        _ => {
            // Sharing the name stored in `ty` saves an allocation for each attribute of each object.
            let attributes = ty.attributes().unwrap_or_default();
            let position = attributes.binary_search_by(|(candidate, _)| candidate.as_str().cmp(name));
            let attribute = position.ok().and_then(|position| attributes.get(position));
            let (name, ty) =
                attribute.ok_or_else(|| PathError::new(format!("the attribute {name:?} is not expected")))?;
            (Step::Attr, name.clone(), ty)
        }
    };
    match decode(ty) {
        Ok(value) => Ok((name, value)),
        Err(error) => Err(error.prepend_step(step(name))),
    }
}

/// Builds a map, or an object with null for each missing attribute, from decoded entries.
fn build_mapping(ty: &Type, entries: Vec<(Str, Value)>) -> Result<Value, PathError> {
    let entries = sort_entries(entries);
    let ty = ty.without_optional();
    match ty.attributes() {
        None => {
            let (keys, elements): (Vec<_>, _) = entries.into_iter().unzip();
            crate::convert::build_collection(&ty, keys, elements)
        }
        Some(attributes) if attributes.len() == entries.len() => {
            Ok(Value::from_mapping(crate::Kind::Object, (!ty.has_dynamic()).then_some(ty), entries))
        }
        Some(attributes) => {
            let nulls = attributes.iter().map(|(name, ty)| (name.clone(), Value::null(ty.clone())));
            Ok(Value::object(nulls.chain(entries)))
        }
    }
}
