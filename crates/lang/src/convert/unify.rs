//! Type unification: finding one type that several types convert to.

use std::cmp::Ordering;

use super::rules::{is_convertible, iter_member_types};
use crate::Type;

/// Returns the most general type that all of `types` convert to, if any. It may contain `Dynamic`.
pub fn unify_types(types: &[Type]) -> Option<Type> {
    let first = types.first()?;
    if types.iter().all(|ty| ty == first) {
        return Some(first.clone());
    }
    let has_kind = |keyword| types.iter().any(|ty| ty.keyword() == keyword);
    let has_only_kinds =
        |keywords: &[&str]| types.iter().all(|ty| *ty == Type::Dynamic || keywords.contains(&ty.keyword()));
    if ["list", "set", "map", "tuple", "object"].into_iter().any(|keyword| has_only_kinds(&[keyword])) {
        return if has_kind("any") { Some(Type::Dynamic) } else { unify_same_kind(first, types) };
    }
    if has_kind("object") && has_kind("tuple") {
        return None;
    }
    let flattened = if has_only_kinds(&["map", "object"]) || has_only_kinds(&["list", "tuple"]) {
        unify_flattened_types(types)
    } else {
        None
    };
    flattened.or_else(|| find_most_general_type(types))
}

fn unify_same_kind(first: &Type, types: &[Type]) -> Option<Type> {
    let accept_if_convertible =
        |candidate: Type| types.iter().all(|ty| is_convertible(ty, &candidate)).then_some(candidate);
    if first.element().is_some() {
        let elements: Vec<Type> = types.iter().filter_map(Type::element).cloned().collect();
        return accept_if_convertible(first.with_element(unify_types(&elements)?));
    }
    if types.iter().all(|ty| has_same_structure(first, ty)) {
        let mut rows: Vec<_> = types.iter().map(iter_member_types).collect();
        let columns = iter_member_types(first)
            .map(|_| unify_types(&rows.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
        let members: Vec<Type> = columns.collect::<Option<_>>()?;
        let structure = match first.attributes() {
            Some(attributes) => Type::object(attributes.iter().map(|(name, _)| name.clone()).zip(members)),
            None => Type::tuple(members),
        };
        if let Some(structure) = accept_if_convertible(structure) {
            return Some(structure);
        }
    }
    unify_to_collection(types)
}

/// Whether `a` and `b` are tuple types of equal length, or object types with the same attribute names.
fn has_same_structure(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => {
            a.attributes().iter().map(|(name, _)| name).eq(b.attributes().iter().map(|(name, _)| name))
        }
        _ => false,
    }
}

/// Unifies tuple types to a list type, or object types to a map type.
fn unify_to_collection(structures: &[Type]) -> Option<Type> {
    let element = unify_types(&structures.iter().flat_map(iter_member_types).collect::<Vec<_>>())?;
    let collection = if structures.first()?.is_mapping() { Type::map(element) } else { Type::list(element) };
    structures.iter().all(|ty| is_convertible(ty, &collection)).then_some(collection)
}

/// Unifies tuples with lists, or objects with maps, by first unifying the tuples or objects to a collection type.
fn unify_flattened_types(types: &[Type]) -> Option<Type> {
    let (structures, mut others): (Vec<Type>, Vec<Type>) =
        types.iter().cloned().partition(|ty| matches!(ty, Type::Tuple(_) | Type::Object(_)));
    others.push(unify_to_collection(&structures)?);
    unify_types(&others).filter(|unified| unified.element().is_some())
}

/// Returns the most general member of `types` that all the others convert to.
fn find_most_general_type(types: &[Type]) -> Option<Type> {
    let mut seen = foldhash::HashSet::default();
    let distinct: Vec<&Type> = types.iter().filter(|ty| seen.insert(*ty)).collect();
    let candidates =
        distinct.iter().filter(|candidate| distinct.iter().all(|ty| is_convertible(ty, candidate)));
    candidates
        .reduce(|best, next| if compare_generality(next, best).is_gt() { next } else { best })
        .map(|ty| (*ty).clone())
}

/// Orders two mutually convertible types by preference as the result of unification.
fn compare_generality(a: &Type, b: &Type) -> Ordering {
    let rank = |ty: &Type| match ty {
        Type::Dynamic => 0,
        Type::Bool | Type::Number | Type::Set(_) | Type::Object(_) | Type::Capsule(_) => 1,
        Type::Tuple(_) => 2,
        Type::String | Type::List(_) | Type::Map(_) => 3,
    };
    rank(a).cmp(&rank(b)).then_with(|| match (a.element(), b.element()) {
        (Some(a), Some(b)) => compare_generality(a, b),
        _ if has_same_structure(a, b) => {
            let orders: Vec<_> = iter_member_types(a)
                .zip(iter_member_types(b))
                .map(|(a, b)| compare_generality(&a, &b))
                .collect();
            orders.contains(&Ordering::Greater).cmp(&orders.contains(&Ordering::Less))
        }
        _ => Ordering::Equal,
    })
}
