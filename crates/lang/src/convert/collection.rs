//! Conversion to a list, set or map, whose elements must all have the same type.

use super::rules::{build_mixed_elements_error, compute_result_type, resolve_element_type};
use super::unify_types;
use crate::value::Kind;
use crate::{PathError, Type, Value};

/// Converts a known collection, tuple or object to the collection type `ty` of `element`.
pub(super) fn convert_to_collection(value: &Value, ty: &Type, element: &Type) -> Result<Value, PathError> {
    let is_structure = matches!(value.kind(), Kind::Tuple(_) | Kind::Object(_));
    match (value.kind(), ty) {
        // Unknown elements may be equal once known, so the length of the list is unknown.
        (Kind::Set(elements), Type::List(_)) if elements.len() > 1 && !value.is_wholly_known() => {
            return Ok(Value::unknown(compute_result_type(&value.ty(), ty)?));
        }
        _ if value.length() == Some(0) => {
            let resolved_type = compute_result_type(&value.ty(), ty)?;
            let is_any = matches!(element, Type::Dynamic);
            return assemble_collection(
                &if is_any { resolved_type } else { ty.without_optional() },
                value,
                Vec::new(),
            );
        }
        _ => {}
    }
    let element = match element {
        Type::Dynamic if is_structure => resolve_element_type(&value.ty(), ty)?,
        _ => element.clone(),
    };
    let mut elements = Vec::with_capacity(value.length().unwrap_or(0));
    for (step, child) in value.children() {
        elements.push(super::convert_value(child, &element).map_err(|error| error.prepend_step(step))?);
    }
    let needs_unification = match ty {
        Type::List(_) => is_structure,
        Type::Map(_) => element.element().is_some() || matches!(element, Type::Object(_)),
        _ => false,
    };
    if needs_unification && element.has_dynamic() {
        let types: Vec<Type> = elements.iter().map(Value::ty).collect();
        let common = unify_types(&types).ok_or_else(|| build_mixed_elements_error(ty))?;
        elements = elements
            .iter()
            .map(|element| super::convert_value(element, &common))
            .collect::<Result<_, _>>()?;
    }
    assemble_collection(&ty.without_optional(), value, elements)
}

/// Builds a collection of type `ty` from converted elements, under the keys of `source` if it is a map.
fn assemble_collection(ty: &Type, source: &Value, elements: Vec<Value>) -> Result<Value, PathError> {
    let keys = source.entries().unwrap_or_default().iter().map(|(key, _)| key.clone());
    build_collection(ty, keys, elements)
}

/// Builds a collection of type `ty` from `elements`, which conform to its element type, and from sorted `keys` if it
/// is a map. If that type contains `Dynamic`, all typed elements must have the same type.
pub(crate) fn build_collection(
    ty: &Type,
    keys: impl IntoIterator<Item = crate::Str>,
    mut elements: Vec<Value>,
) -> Result<Value, PathError> {
    let mut ty = ty.clone();
    if ty.has_dynamic()
        && let Some(common) = elements.iter().find(|element| !element.is_untyped()).map(Value::ty)
    {
        for element in &mut elements {
            if element.is_untyped() {
                *element = super::convert_value(element, &common)?;
            } else if element.ty() != common {
                return Err(build_mixed_elements_error(&ty));
            }
        }
        ty = ty.with_element(common);
    }
    Ok(match ty {
        Type::Set(element) => Value::set((*element).clone(), elements),
        Type::Map(_) => Value::from_mapping(Kind::Map, Some(ty), keys.into_iter().zip(elements).collect()),
        _ => Value::from_sequence(Kind::List, Some(ty), elements),
    })
}
