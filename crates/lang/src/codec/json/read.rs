//! Decodes JSON. Each nesting level is split into raw text, so numbers keep all their digits.

use std::collections::hash_map::Entry;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::codec::{build_mapping, decode_entry, decode_sequence, increment_depth};
use crate::limits::{LimitError, MAX_VALUE_DEPTH};
use crate::{Number, PathError, Str, Type, Value, convert_value};

/// Decodes a value of type `ty`. Missing attributes are null, and a `Dynamic` value must include its type.
pub fn decode(text: &str, ty: &Type) -> Result<Value, PathError> {
    decode_typed_value(parse_json(text)?, ty, 0)
}

/// Decodes a value and infers its type, as `jsondecode` does: arrays become tuples, and objects become objects.
pub fn decode_untyped(text: &str) -> Result<Value, PathError> {
    infer_value(parse_json(text)?, 0)
}

/// Decodes a type. It replaces the recursion limit of `serde_json` with one derived from `MAX_VALUE_DEPTH`.
pub fn decode_type(json: &[u8]) -> Result<Type, PathError> {
    let (mut bracket_depth, mut in_string, mut escaped) = (0usize, false, false);
    for byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'[' if !in_string && bracket_depth > 2 * MAX_VALUE_DEPTH => {
                return Err(PathError::new(LimitError::Depth));
            }
            b'[' if !in_string => bracket_depth += 1,
            b']' if !in_string => bracket_depth = bracket_depth.saturating_sub(1),
            _ => {}
        }
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.disable_recursion_limit();
    let ty = Type::deserialize(&mut reader).and_then(|ty| reader.end().map(|()| ty));
    ty.map_err(|error| PathError::new(format!("invalid type: {error}")))
}

fn parse_json<'j, T: Deserialize<'j>>(text: &'j str) -> Result<T, PathError> {
    serde_json::from_str(text).map_err(|error| PathError::new(format!("invalid JSON: {error}")))
}

fn infer_value(raw: &RawValue, depth: usize) -> Result<Value, PathError> {
    let text = raw.get();
    match text.bytes().next() {
        Some(b'n') => Ok(Value::null(Type::Dynamic)),
        Some(b't' | b'f') => Ok(Value::bool(text == "true")),
        Some(b'"') => parse_json(text).map(|LossyString(text)| Value::string(text)),
        Some(b'[') => {
            let depth = increment_depth(depth)?;
            let elements =
                parse_json::<Vec<&RawValue>>(text)?.into_iter().map(|element| infer_value(element, depth));
            elements.collect::<Result<_, _>>().map(Value::tuple)
        }
        Some(b'{') => infer_object(parse_json(text)?, increment_depth(depth)?),
        _ => Number::parse(text).map(Value::number).map_err(PathError::new),
    }
}

/// A duplicate name is allowed only if its values have the same type; the last value takes precedence.
fn infer_object(Members(members): Members<'_>, depth: usize) -> Result<Value, PathError> {
    let mut attributes = foldhash::HashMap::<Str, Value>::default();
    for (name, raw) in members {
        let value = infer_value(raw, depth)?;
        match attributes.entry(name.into_normalized()) {
            Entry::Occupied(earlier) if earlier.get().ty() != value.ty() => {
                return Err(PathError::new(
                    "an object has the same key twice, with values of different types",
                ));
            }
            entry => drop(entry.insert_entry(value)),
        }
    }
    Ok(Value::object(attributes))
}

fn decode_typed_value(raw: &RawValue, ty: &Type, depth: usize) -> Result<Value, PathError> {
    let text = raw.get();
    match text.bytes().next() {
        Some(b'n') => Ok(Value::null(ty.without_optional())),
        Some(b'{') if *ty == Type::Dynamic => decode_dynamic_value(parse_json(text)?, depth),
        Some(b'[') if ty.is_sequence() => {
            let depth = increment_depth(depth)?;
            let mut elements = parse_json::<Vec<&RawValue>>(text)?.into_iter();
            decode_sequence(ty, elements.len(), |ty| {
                decode_typed_value(elements.next().unwrap_or(RawValue::NULL), ty, depth)
            })
        }
        Some(b'{') if ty.is_mapping() => {
            let (Members(members), depth) = (parse_json(text)?, increment_depth(depth)?);
            let entries = members
                .iter()
                .map(|(name, raw)| decode_entry(ty, name, |ty| decode_typed_value(raw, ty, depth)));
            build_mapping(ty, entries.collect::<Result<_, _>>()?)
        }
        Some(b'-' | b'0'..=b'9') if *ty == Type::String => Ok(Value::string(text)),
        _ if *ty == Type::Dynamic => Err(build_missing_type_error()),
        _ => convert_value(&infer_value(raw, depth)?, ty),
    }
}

fn decode_dynamic_value(Members(members): Members<'_>, depth: usize) -> Result<Value, PathError> {
    let member = |member_name| members.iter().find(|(name, _)| name == member_name).map(|(_, raw)| *raw);
    let (Some(ty), Some(value), 2) = (member("type"), member("value"), members.len()) else {
        return Err(build_missing_type_error());
    };
    match decode_type(ty.get().as_bytes())? {
        Type::Dynamic => decode_typed_value(value, &Type::Dynamic, increment_depth(depth)?),
        ty => decode_typed_value(value, &ty, depth),
    }
}

fn build_missing_type_error() -> PathError {
    PathError::new("an object with only \"type\" and \"value\" is required")
}

/// The members of an object in source order, including duplicates.
struct Members<'j>(Vec<(Str, &'j RawValue)>);

impl<'j> Deserialize<'j> for Members<'j> {
    fn deserialize<D: Deserializer<'j>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'j> Visitor<'j> for Members<'j> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'j>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((LossyString(name), value)) = map.next_entry()? {
            self.0.push((name, value));
        }
        Ok(self)
    }
}

/// A string in which an unpaired surrogate decodes to U+FFFD, as in Terraform.
struct LossyString(Str);

impl<'j> Deserialize<'j> for LossyString {
    fn deserialize<D: Deserializer<'j>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(LossyString(Str::new()))
    }
}

impl Visitor<'_> for LossyString {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        // The input is UTF-8, so only unpaired surrogates are invalid: three bytes, the first being 0xed.
        let repair = || {
            let replacement = |invalid: &[u8]| if invalid.starts_with(&[0xed]) { "\u{fffd}" } else { "" };
            bytes
                .utf8_chunks()
                .flat_map(|chunk| [chunk.valid(), replacement(chunk.invalid())])
                .collect::<String>()
        };
        Ok(LossyString(str::from_utf8(bytes).map_or_else(|_| repair().into(), Str::from)))
    }
}
