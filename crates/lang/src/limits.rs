//! Limits on values, so that an erroneous expression fails before it exhausts memory or the stack.

use crate::Value;

/// The maximum length of a string.
pub const MAX_STRING_BYTES: usize = 256 << 20;
/// The maximum number of direct elements in one collection.
pub const MAX_COLLECTION_LENGTH: usize = 10_000_000;
/// The maximum number of nested values in one value. A shared part counts once per use.
pub const MAX_VALUE_SIZE: usize = 200_000_000;
/// The maximum nesting depth of collections.
pub const MAX_VALUE_DEPTH: usize = 100;
/// The maximum absolute decimal exponent of a finite, non-zero number.
pub const MAX_DECIMAL_EXPONENT: usize = 10_000;
/// The maximum total number of iterations of all the `for` loops in one expression.
pub const MAX_ITERATIONS: usize = 20_000_000;

/// The limit that a value would exceed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    /// See [`MAX_STRING_BYTES`].
    #[error("a string may hold at most {MAX_STRING_BYTES} bytes")]
    String,
    /// See [`MAX_COLLECTION_LENGTH`].
    #[error("a collection may hold at most {MAX_COLLECTION_LENGTH} elements")]
    Collection,
    /// See [`MAX_VALUE_SIZE`].
    #[error("a value may hold at most {MAX_VALUE_SIZE} nested values")]
    Size,
    /// See [`MAX_VALUE_DEPTH`].
    #[error("a value may be nested at most {MAX_VALUE_DEPTH} levels deep")]
    Depth,
    /// See [`MAX_ITERATIONS`].
    #[error("the loops of one expression may make at most {MAX_ITERATIONS} rounds")]
    Iterations,
}

/// Checks the length of a string before it is built.
pub fn check_string(bytes: usize) -> Result<(), LimitError> {
    if bytes > MAX_STRING_BYTES { Err(LimitError::String) } else { Ok(()) }
}

/// Checks the length of a collection before it is built.
pub fn check_collection(length: usize) -> Result<(), LimitError> {
    if length > MAX_COLLECTION_LENGTH { Err(LimitError::Collection) } else { Ok(()) }
}

/// Checks the depth, size and length of `value`, in constant time.
#[inline]
pub fn check_value(value: &Value) -> Result<(), LimitError> {
    if value.depth() > MAX_VALUE_DEPTH {
        return Err(LimitError::Depth);
    }
    if value.size() > MAX_VALUE_SIZE {
        return Err(LimitError::Size);
    }
    match value.as_str() {
        Some(text) => check_string(text.len()),
        None => check_collection(value.length().unwrap_or(0)),
    }
}
