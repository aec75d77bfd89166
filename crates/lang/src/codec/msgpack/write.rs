//! Encodes MessagePack.

use rmp::encode::{self as mp, ByteBuf};

use super::{IS_NULL, MAX, MAX_LENGTH, MAX_REFINEMENT_BYTES, MIN, MIN_LENGTH, PREFIX, REFINED_UNKNOWN};
use crate::codec::{ensure_conformance, get_child_type, prepend_child_step};
use crate::value::{Kind, Refinements};
use crate::{Number, PathError, Type, Value};

/// The maximum length of an encoded prefix refinement.
const MAX_PREFIX_BYTES: usize = 255;

/// Encodes `value` as type `ty`. Where `ty` is `Dynamic`, the value's type is included.
pub fn encode(value: &Value, ty: &Type) -> Result<Vec<u8>, PathError> {
    let mut out = ByteBuf::with_capacity(256);
    write_value(&mut out, &*ensure_conformance(value, ty)?, ty)?;
    Ok(out.into_vec())
}

/// Discards the result of a write to a `ByteBuf`, which cannot fail.
fn ignore_infallible<T, E>(_: Result<T, E>) {}

/// The limits on strings and collections keep `length` far below `u32::MAX`.
fn to_wire_length(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}

fn write_value(out: &mut ByteBuf, value: &Value, ty: &Type) -> Result<(), PathError> {
    match value.kind() {
        Kind::Capsule(_) => {
            return Err(PathError::new(format!("{} cannot be sent", value.ty().to_name_with_article())));
        }
        _ if matches!(ty, Type::Dynamic) && !value.is_untyped() => {
            let ty = value.ty();
            ignore_infallible(mp::write_array_len(out, 2));
            ignore_infallible(mp::write_bin(out, &serde_json::to_vec(&ty).map_err(PathError::new)?));
            write_value(out, value, &ty)?;
        }
        Kind::Null(_) => ignore_infallible(mp::write_nil(out)),
        Kind::Unknown(unknown) => write_unknown(out, &unknown.refinements),
        Kind::Bool(value) => ignore_infallible(mp::write_bool(out, *value)),
        Kind::Number(number) => write_number(out, number),
        Kind::String(text) => ignore_infallible(mp::write_str(out, text)),
        Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
            ignore_infallible(mp::write_array_len(out, to_wire_length(elements.len())));
            for (position, element) in elements.iter().enumerate() {
                write_value(out, element, get_child_type(ty, position))
                    .map_err(|error| prepend_child_step(error, value, position))?;
            }
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            ignore_infallible(mp::write_map_len(out, to_wire_length(entries.len())));
            for (position, (name, entry)) in entries.iter().enumerate() {
                ignore_infallible(mp::write_str(out, name));
                write_value(out, entry, get_child_type(ty, position))
                    .map_err(|error| prepend_child_step(error, value, position))?;
            }
        }
    }
    Ok(())
}

fn write_number(out: &mut ByteBuf, number: &Number) {
    if let Some(integer) = number.to_i64() {
        return ignore_infallible(mp::write_sint(out, integer));
    }
    let float = number.to_f64();
    if !number.is_integer() && Number::from_f64(float).is_some_and(|exact| exact.cmp_exact(number).is_eq()) {
        ignore_infallible(mp::write_f64(out, float));
    } else {
        ignore_infallible(mp::write_str(out, &number.to_lossless_string()));
    }
}

fn write_unknown(out: &mut ByteBuf, refinements: &Refinements) {
    let mut payload = ByteBuf::new();
    if *refinements != Refinements::default() {
        write_refinements(&mut payload, refinements);
    }
    // Omitting refinements is always safe, and decoders reject more than `MAX_REFINEMENT_BYTES`.
    let (code, payload) = match payload.as_slice() {
        bytes if (2..=MAX_REFINEMENT_BYTES).contains(&bytes.len()) => (REFINED_UNKNOWN, bytes),
        _ => (0, &[0][..]),
    };
    ignore_infallible(mp::write_ext_meta(out, to_wire_length(payload.len()), code));
    out.as_mut_vec().extend_from_slice(payload);
}

fn write_refinements(out: &mut ByteBuf, refinements: &Refinements) {
    let Refinements { not_null, prefix, min, max, min_length, max_length } = refinements;
    let prefix = match prefix.get(..prefix.floor_char_boundary(MAX_PREFIX_BYTES)) {
        Some(start) if start.len() < prefix.len() => Refinements::with_prefix(start).prefix,
        _ => prefix.clone(),
    };
    let bounds = [(MIN, min), (MAX, max)].into_iter().filter_map(|(key, bound)| Some((key, bound.as_ref()?)));
    let lengths =
        [(MIN_LENGTH, Some(*min_length).filter(|min_length| *min_length > 0)), (MAX_LENGTH, *max_length)];
    let lengths = lengths.into_iter().filter_map(|(key, length)| Some((key, length?)));
    let count = usize::from(*not_null)
        + usize::from(!prefix.is_empty())
        + bounds.clone().count()
        + lengths.clone().count();
    ignore_infallible(mp::write_map_len(out, to_wire_length(count)));
    if *not_null {
        ignore_infallible(mp::write_pfix(out, IS_NULL));
        ignore_infallible(mp::write_bool(out, false));
    }
    if !prefix.is_empty() {
        ignore_infallible(mp::write_pfix(out, PREFIX));
        ignore_infallible(mp::write_str(out, &prefix));
    }
    for (key, bound) in bounds {
        ignore_infallible(mp::write_pfix(out, key));
        ignore_infallible(mp::write_array_len(out, 2));
        write_number(out, &bound.value);
        ignore_infallible(mp::write_bool(out, bound.inclusive));
    }
    for (key, length) in lengths {
        ignore_infallible(mp::write_pfix(out, key));
        ignore_infallible(mp::write_uint(out, length as u64));
    }
}
