//! Encodes JSON. Hand-written to match Terraform's string escapes and number format exactly.

use std::fmt::Write;

use serde_json::Value as Json;

use crate::codec::{ensure_conformance, get_child_type, prepend_child_step};
use crate::limits::check_string;
use crate::value::Kind;
use crate::{PathError, Type, Value};

/// Encodes a wholly known `value` as type `ty`. Where `ty` is `Dynamic`, the value's type is included.
pub fn encode(value: &Value, ty: &Type) -> Result<String, PathError> {
    let mut text = String::new();
    write_value(&mut text, &*ensure_conformance(value, ty)?, Some(ty))?;
    Ok(text)
}

/// Writes a wholly known value with no types, exactly as `jsonencode` does.
pub fn encode_untyped(value: &Value) -> Result<String, PathError> {
    let mut text = String::new();
    write_value(&mut text, value, None)?;
    Ok(text)
}

fn write_value(out: &mut String, value: &Value, ty: Option<&Type>) -> Result<(), PathError> {
    match value.kind() {
        Kind::Unknown(_) => return Err(PathError::new("an unknown value has no JSON form")),
        Kind::Capsule(_) => {
            return Err(PathError::new(format!("{} has no JSON form", value.ty().to_name_with_article())));
        }
        _ if matches!(ty, Some(Type::Dynamic)) && !value.is_untyped() => return write_with_type(out, value),
        Kind::Null(_) => out.push_str("null"),
        Kind::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Kind::Number(number) if number.is_infinite() => {
            return Err(PathError::new("infinity has no JSON form"));
        }
        // Typed JSON is state, which must read back as the same number.
        Kind::Number(number) if ty.is_some() && number.to_i64().is_none() => {
            out.push_str(&number.to_lossless_string())
        }
        Kind::Number(number) => number.append_to(out),
        Kind::String(text) => write_quoted(out, text),
        Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
            write_children(out, ['[', ']'], value, ty, elements.iter().map(|element| (None, element)))?;
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            write_children(
                out,
                ['{', '}'],
                value,
                ty,
                entries.iter().map(|(name, value)| (Some(&**name), value)),
            )?;
        }
    }
    check_string(out.len()).map_err(PathError::new)
}

fn write_children<'v>(
    out: &mut String,
    [open, close]: [char; 2],
    parent: &Value,
    ty: Option<&Type>,
    children: impl Iterator<Item = (Option<&'v str>, &'v Value)>,
) -> Result<(), PathError> {
    out.push(open);
    for (position, (name, child)) in children.enumerate() {
        if position > 0 {
            out.push(',');
        }
        if let Some(name) = name {
            write_quoted(out, name);
            out.push(':');
        }
        let written = match (child.as_str(), ty.map(|ty| get_child_type(ty, position))) {
            // Fast path for strings, the most common children: a recursive call costs as much as writing one.
            (Some(text), None | Some(Type::String)) if check_string(out.len()).is_ok() => {
                write_quoted(out, text);
                continue;
            }
            (_, ty) => write_value(out, child, ty),
        };
        written.map_err(|error| prepend_child_step(error, parent, position))?;
    }
    out.push(close);
    Ok(())
}

fn write_with_type(out: &mut String, value: &Value) -> Result<(), PathError> {
    out.push_str("{\"value\":");
    let ty = value.ty();
    write_value(out, value, Some(&ty))?;
    let ty = serde_json::to_string(&ty).map_err(PathError::new)?;
    write!(out, ",\"type\":{ty}}}").map_err(PathError::new)
}

/// The bytes that may start a character needing an escape. `0xe2` starts U+2028 and U+2029.
const MAY_NEED_ESCAPE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, ..0x20 | b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2);
        byte += 1;
    }
    table
};

/// Appends `text` as a JSON string. Like Terraform, it escapes what is unsafe in HTML or JavaScript.
#[inline(always)]
pub fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    if text.bytes().any(|byte| MAY_NEED_ESCAPE[usize::from(byte)]) {
        write_escaped(out, text);
    } else {
        out.push_str(text);
    }
    out.push('"');
}

#[inline(never)]
fn write_escaped(out: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            '\x08' => out.push_str("\\b"),
            '\x0c' => out.push_str("\\f"),
            ..'\x20' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                out.push_str(&format!("\\u{:04x}", u32::from(c)))
            }
            _ => out.push(c),
        }
    }
}

/// Converts `value` to untyped JSON. Unknowns and capsules become null, and infinities become strings.
pub fn to_untyped_json(value: &Value) -> Json {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(_) | Kind::Capsule(_) => Json::Null,
        Kind::Bool(value) => Json::Bool(*value),
        Kind::Number(number) => {
            let text = number.to_string();
            text.parse().map_or(Json::String(text), Json::Number)
        }
        Kind::String(text) => Json::String(text.to_string()),
        Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
            elements.iter().map(to_untyped_json).collect()
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            entries.iter().map(|(name, value)| (name.as_str(), to_untyped_json(value))).collect()
        }
    }
}
