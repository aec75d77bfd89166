//! Set operations.

use super::{build_uniform_collection, find_common_type, get_element_type, get_elements, get_known_length};
use crate::functions::error::{CallError, CallResult};
use crate::functions::table::{Arg, FunctionTable, MarkPropagation, Set, UnknownHandling};
use crate::{Type, Value, limits};

pub fn register_functions(table: &mut FunctionTable) {
    table
        .add_function("setintersection", |first: Arg<Set>, rest: Vec<Arg<Set>>| {
            filter_by_membership(first, rest, true)
        })
        .with_unknowns(UnknownHandling::All);
    table
        .add_function("setproduct", compute_product)
        .with_unknowns(UnknownHandling::All)
        .with_marking(MarkPropagation::Top);
    table
        .add_function("setsubtract", |first: Arg<Set>, other: Arg<Set>| {
            filter_by_membership(first, vec![other], false)
        })
        .with_unknowns(UnknownHandling::All);
    table.add_function("setunion", compute_union).with_unknowns(UnknownHandling::All);
}

/// Returns the common element type of the sets, and each set converted to it.
fn unify_sets(first: Arg<Set>, rest: Vec<Arg<Set>>) -> CallResult<(Type, Vec<Value>)> {
    let sets: Vec<_> = std::iter::once(first).chain(rest).map(|set| set.with_value(set.0)).collect();
    let typed = sets.iter().filter(|set| set.length() != Some(0) || get_element_type(set) != Type::Dynamic);
    let types: Vec<_> = typed.map(|set| get_element_type(set)).collect();
    let element = if types.is_empty() { Some(Type::Dynamic) } else { find_common_type(types) };
    let element = element.ok_or_else(|| CallError::new("the sets have no common element type"))?;
    let ty = Type::set(element.clone());
    Ok((element, sets.iter().map(|set| set.convert_to_type(&ty)).collect::<CallResult<_>>()?))
}

fn compute_union(first: Arg<Set>, rest: Vec<Arg<Set>>) -> CallResult<Value> {
    let (element, sets) = unify_sets(first, rest)?;
    if !sets.iter().all(Value::is_known) {
        return Ok(Value::unknown(Type::set(element)));
    }
    limits::check_collection(sets.iter().map(|set| get_elements(set).len()).sum())?;
    build_uniform_collection(&Type::set(element), sets.iter().flat_map(get_elements).cloned().collect())
}

/// Returns the elements of `first` that are in all of `others` if `keep_members` is set, or else in none of them.
fn filter_by_membership(first: Arg<Set>, others: Vec<Arg<Set>>, keep_members: bool) -> CallResult<Value> {
    let (element, mut sets) = unify_sets(first, others)?;
    if !sets.iter().all(Value::is_wholly_known) {
        return Ok(Value::unknown(Type::set(element)));
    }
    if keep_members {
        // An intersection then takes time proportional to its smallest set.
        sets.sort_by_key(Value::length);
    }
    let mut sets = sets.iter();
    let mut result = sets.next().map(get_elements).unwrap_or_default().to_vec();
    for other in sets {
        result.retain(|element| other.find_index(element).is_some() == keep_members);
    }
    Ok(Value::set(element, result))
}

/// Returns the Cartesian product of `args`: a set if any of them is a set, and a list otherwise.
fn compute_product(args: Vec<Arg<&Value>>) -> CallResult<Value> {
    if args.len() < 2 {
        return Err(CallError::new("at least two collections are required"));
    } else if args.iter().any(|arg| arg.is_untyped()) {
        return Ok(Value::unknown(Type::Dynamic));
    }
    let (types, factors): (Vec<_>, Vec<_>) =
        args.iter().map(|arg| convert_factor(*arg)).collect::<CallResult<_>>()?;
    let row_type = Type::tuple(types);
    let is_set = args.iter().any(|arg| matches!(arg.ty(), Type::Set(_)));
    if !factors.iter().all(|factor| factor.is_known() && get_known_length(factor).is_some()) {
        return Ok(Value::unknown(if is_set { Type::set(row_type) } else { Type::list(row_type) }));
    }
    let count = factors.iter().map(|factor| get_elements(factor).len()).fold(1, usize::saturating_mul);
    limits::check_collection(count.saturating_mul(factors.len()))?;
    let rows = (0..count).map(|row| build_product_row(&factors, row)).collect();
    Ok(if is_set { Value::set(row_type, rows) } else { Value::list(row_type, rows) })
}

/// Returns the element type of `arg`, and `arg` as a list or set of that type.
fn convert_factor(arg: Arg<&Value>) -> CallResult<(Type, Value)> {
    match arg.ty() {
        Type::List(_) | Type::Set(_) => Ok((get_element_type(&arg), arg.value.clone())),
        Type::Tuple(types) => {
            let element =
                if types.is_empty() { Some(Type::Dynamic) } else { find_common_type(types.iter().cloned()) };
            let element = element.ok_or_else(|| arg.build_error("the elements have no common type"))?;
            Ok((element.clone(), arg.convert_to_type(&Type::list(element))?))
        }
        _ => Err(arg.build_type_error("a list, set or tuple")),
    }
}

/// Returns the tuple at index `row` of the product, decoding `row` as a mixed-radix number. The last factor varies
/// fastest.
fn build_product_row(factors: &[Value], mut row: usize) -> Value {
    let mut row_elements = Vec::with_capacity(factors.len());
    for choices in factors.iter().rev().map(get_elements) {
        row_elements.extend(choices.get(row % choices.len()).cloned());
        row /= choices.len();
    }
    row_elements.reverse();
    Value::tuple(row_elements)
}
