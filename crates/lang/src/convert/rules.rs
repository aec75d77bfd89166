//! Type-level conversion rules, which need no value.

use super::unify_types;
use crate::{ObjectType, PathError, Step, Str, Type};

/// Whether some value of type `from` converts to `to`.
pub fn is_convertible(from: &Type, to: &Type) -> bool {
    check_conversion(from, to).is_ok()
}

/// The type of a null or unknown of type `from` once it is converted to `to`.
pub(super) fn compute_result_type(from: &Type, to: &Type) -> Result<Type, PathError> {
    check_conversion(from, to)?;
    Ok(fill_dynamic(from, &to.without_optional()))
}

fn check_conversion(from: &Type, to: &Type) -> Result<(), PathError> {
    match (from, to) {
        (Type::Dynamic, _)
        | (_, Type::Dynamic)
        | (Type::Number | Type::Bool, Type::String)
        | (Type::String, Type::Number | Type::Bool) => Ok(()),
        _ if from == to => Ok(()),
        (Type::List(a) | Type::Set(a), Type::List(b) | Type::Set(b)) | (Type::Map(a), Type::Map(b)) => {
            check_conversion(a, b).map_err(|error| PathError::new(format!("in the elements, {error}")))
        }
        (Type::Tuple(_), Type::List(element) | Type::Set(element))
        | (Type::Object(_), Type::Map(element)) => {
            let element = if **element == Type::Dynamic {
                resolve_element_type(from, to)?
            } else {
                (**element).clone()
            };
            iter_members(from).try_for_each(|(step, member)| {
                check_conversion(member, &element).map_err(|error| error.prepend_step(step))
            })
        }
        (Type::Tuple(actual), Type::Tuple(expected)) if actual.len() == expected.len() => {
            iter_members(from).zip(&**expected).try_for_each(|((step, actual), expected)| {
                check_conversion(actual, expected).map_err(|error| error.prepend_step(step))
            })
        }
        (Type::Map(element), Type::Object(object)) => check_map_to_object(element, object),
        (Type::Object(actual), Type::Object(expected)) => {
            expected.attributes().iter().try_for_each(|(name, ty)| match actual.get(name) {
                Some(actual) => {
                    check_conversion(actual, ty).map_err(|error| error.prepend_step(Step::Attr(name.clone())))
                }
                None if expected.is_optional(name) => Ok(()),
                None => Err(build_missing_attribute_error(name)),
            })
        }
        _ => Err(build_mismatch_error(from, to)),
    }
}

/// Checks that `element` converts to each required attribute of `object`. The map may omit optional attributes.
pub(super) fn check_map_to_object(element: &Type, object: &ObjectType) -> Result<(), PathError> {
    let mut required = object.attributes().iter().filter(|(name, _)| !object.is_optional(name));
    required.try_for_each(|(name, ty)| {
        check_conversion(element, ty).map_err(|error| error.prepend_step(Step::Attr(name.clone())))
    })
}

/// The members of a tuple or object type, each with the step to it.
fn iter_members(ty: &Type) -> impl Iterator<Item = (Step, &Type)> {
    let elements = if let Type::Tuple(elements) = ty { &**elements } else { &[] };
    let attributes = ty.attributes().unwrap_or_default().iter();
    (elements.iter().enumerate().map(|(index, ty)| (Step::Index(index), ty)))
        .chain(attributes.map(|(name, ty)| (Step::Attr(name.clone()), ty)))
}

/// The types of the members of a tuple or object type.
pub(super) fn iter_member_types(ty: &Type) -> impl Iterator<Item = Type> {
    iter_members(ty).map(|(_, member)| member.clone())
}

/// Resolves the element type `any` when the tuple or object type `structure` is converted to `collection`.
pub(super) fn resolve_element_type(structure: &Type, collection: &Type) -> Result<Type, PathError> {
    let types: Vec<Type> = iter_member_types(structure).collect();
    if types.iter().all(|ty| *ty == Type::Dynamic) {
        return Ok(Type::Dynamic);
    }
    let is_map = matches!(collection, Type::Map(_));
    unify_types(&types)
        .filter(|common| is_map || *common != Type::Dynamic)
        .ok_or_else(|| build_mixed_elements_error(collection))
}

/// Returns `to` with each `Dynamic` replaced by the type at the same path in `from`.
fn fill_dynamic(from: &Type, to: &Type) -> Type {
    match (from, to) {
        _ if *from == Type::Dynamic || !to.has_dynamic() => to.clone(),
        (_, Type::Dynamic) => from.clone(),
        (Type::Tuple(actual), Type::Tuple(expected)) => Type::tuple(
            actual.iter().zip(&**expected).map(|(actual, expected)| fill_dynamic(actual, expected)),
        ),
        (_, Type::Object(expected)) => Type::object(expected.attributes().iter().map(|(name, expected)| {
            let actual = from.attribute(name).or(from.element()).unwrap_or(&Type::Dynamic);
            (name.clone(), fill_dynamic(actual, expected))
        })),
        _ => {
            let actual =
                from.element().cloned().or_else(|| unify_types(&iter_member_types(from).collect::<Vec<_>>()));
            match (actual, to.element()) {
                (Some(actual), Some(expected)) => to.with_element(fill_dynamic(&actual, expected)),
                _ => to.clone(),
            }
        }
    }
}

pub(super) fn build_mismatch_error(from: &Type, to: &Type) -> PathError {
    PathError::new(match (from, to) {
        (Type::Tuple(actual), Type::Tuple(expected)) => {
            format!("a tuple of length {} is required, not of length {}", expected.len(), actual.len())
        }
        _ => format!("{} is required, not {}", to.to_name_with_article(), from.to_name_with_article()),
    })
}

pub(super) fn build_missing_attribute_error(name: &Str) -> PathError {
    PathError::new(format!("the attribute {name:?} is required"))
}

pub(super) fn build_mixed_elements_error(collection: &Type) -> PathError {
    PathError::new(format!("all elements of a {} must have the same type", collection.keyword()))
}
