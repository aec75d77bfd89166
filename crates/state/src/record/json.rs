//! JSON serialization whose errors never include a value.

use serde::{Deserialize, Serialize};

use super::CodecError;

/// Each level of a value may take two levels of JSON to write its type.
const MAX_JSON_DEPTH: usize = 2 * lang::limits::MAX_VALUE_DEPTH + 56;

pub(crate) fn to_json(value: &impl Serialize) -> Result<String, CodecError> {
    serde_json::to_string(value).map_err(CodecError::from_reason)
}

/// Deserializes the output of [`to_json`], which may exceed serde_json's default recursion limit.
pub(crate) fn from_json<'j, T: Deserialize<'j>>(text: &'j str) -> Result<T, CodecError> {
    if measure_depth(text) > MAX_JSON_DEPTH {
        return Err(CodecError(format!("it is nested more than {MAX_JSON_DEPTH} levels deep")));
    }
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    Ok(T::deserialize(&mut deserializer).and_then(|value| deserializer.end().map(|()| value))?)
}

impl From<serde_json::Error> for CodecError {
    /// serde's data errors quote the input, so only the line and column are kept.
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() {
            CodecError(format!("unexpected content at line {} column {}", error.line(), error.column()))
        } else {
            CodecError::from_reason(error)
        }
    }
}

fn measure_depth(text: &str) -> usize {
    let (mut max_depth, mut level, mut in_string) = (0, 0_usize, false);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => {
                level += 1;
                max_depth = max_depth.max(level);
            }
            b']' | b'}' if !in_string => level = level.saturating_sub(1),
            _ => {}
        }
    }
    max_depth
}
