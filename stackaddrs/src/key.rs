//! Instance keys, and block names paired with them.

use std::fmt::{self, Display, Write};

use lang::{Str, Value};

use crate::parse::{Cursor, Parse, ParseError, impl_text_traits};

/// Identifies one instance of a block. `Display` includes the brackets.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    /// From `count`.
    Int(u64),
    /// From `for_each`.
    Str(Str),
    /// A wildcard for all instances, used while their keys are unknown.
    Any,
}

impl Key {
    /// The value of `count.index` or `each.key`; an unknown string for [`Key::Any`].
    pub fn to_value(&self) -> Value {
        match self {
            Key::Int(index) => Value::number(*index),
            Key::Str(text) => Value::string(text.clone()),
            Key::Any => Value::unknown(lang::Type::String),
        }
    }

    /// Converts a known string or non-negative integer to a key. Marks are ignored.
    pub fn from_value(value: &Value) -> Option<Key> {
        match value.kind() {
            lang::Kind::String(text) => Some(Key::Str(text.clone())),
            lang::Kind::Number(number) => number.to_u64().map(Key::Int),
            _ => None,
        }
    }

    /// The string, for a key from `for_each`.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Key::Str(text) => Some(text),
            _ => None,
        }
    }
}

impl From<&str> for Key {
    /// Normalizes `text` to NFC, like every string of the language.
    fn from(text: &str) -> Self {
        Key::Str(Str::from(text).into_normalized())
    }
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Key::Int(index) => write!(f, "[{index}]"),
            Key::Str(text) => {
                f.write_str("[\"")?;
                write_escaped(f, text)?;
                f.write_str("\"]")
            }
            Key::Any => f.write_str("[*]"),
        }
    }
}

fn write_escaped(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\' | b'{')) {
        return f.write_str(text);
    }
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\n' => f.write_str("\\n")?,
            '\r' => f.write_str("\\r")?,
            '\t' => f.write_str("\\t")?,
            '"' | '\\' => write!(f, "\\{c}")?,
            '$' | '%' if chars.peek() == Some(&'{') => write!(f, "{c}{c}")?,
            _ if lang::is_printable(c) => f.write_char(c)?,
            '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(c))?,
            _ => write!(f, "\\U{:08x}", u32::from(c))?,
        }
    }
    Ok(())
}

impl Parse for Option<Key> {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        if !cursor.consume_literal("[") {
            return Ok(None);
        }
        cursor.take_while(|c| c == ' ');
        let key = if cursor.consume_literal("\"") {
            parse_quoted_key(cursor)?
        } else if cursor.consume_literal("*") {
            Key::Any
        } else {
            let expected = "a whole number or a string in double quotes (which a shell may have removed)";
            let start = *cursor;
            Key::Int(
                cursor.take_while(|c| c.is_ascii_digit()).parse().map_err(|_| start.build_error(expected))?,
            )
        };
        cursor.take_while(|c| c == ' ');
        cursor.expect_literal("]")?;
        Ok(Some(key))
    }
}

impl Parse for Key {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        Option::parse(cursor)?.ok_or_else(|| cursor.build_error("`[`"))
    }
}

/// Parses the rest of a string key whose opening quote has been consumed.
fn parse_quoted_key(cursor: &mut Cursor<'_>) -> Result<Key, ParseError> {
    let mut text = String::new();
    loop {
        let plain = cursor.take_while(|c| !matches!(c, '"' | '\\' | '$' | '%' | '\n'));
        if cursor.consume_literal("\"") {
            return Ok(if text.is_empty() { plain.into() } else { (text + plain).as_str().into() });
        }
        text.push_str(plain);
        if cursor.consume_literal("\\") {
            text.push(parse_escape(cursor)?);
        } else if cursor.consume_literal("$${") {
            text.push_str("${");
        } else if cursor.consume_literal("%%{") {
            text.push_str("%{");
        } else if cursor.consume_literal("${") || cursor.consume_literal("%{") {
            return Err(cursor.build_error("a constant key (write `$${` for `${`, and `%%{` for `%{`)"));
        } else {
            let literal = cursor.take_bytes(1).filter(|literal| *literal != "\n");
            text.push_str(literal.ok_or_else(|| cursor.build_error("a closing quote"))?);
        }
    }
}

fn parse_escape(cursor: &mut Cursor<'_>) -> Result<char, ParseError> {
    let code_point = |digits: &str| {
        let hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        u32::from_str_radix(digits, 16).ok().filter(|_| hex).and_then(char::from_u32)
    };
    let start = *cursor;
    let escaped = match cursor.take_bytes(1) {
        Some("n") => Some('\n'),
        Some("r") => Some('\r'),
        Some("t") => Some('\t'),
        Some("\"") => Some('"'),
        Some("\\") => Some('\\'),
        Some("u") => cursor.take_bytes(4).and_then(code_point),
        Some("U") => cursor.take_bytes(8).and_then(code_point),
        _ => None,
    };
    escaped.ok_or_else(|| start.build_error("an escape sequence"))
}

/// Displays a key, or nothing for `None`.
pub(crate) struct MaybeKey<'a>(pub &'a Option<Key>);

impl Display for MaybeKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |key| key.fmt(f))
    }
}

/// One instance of a `module`, `stack` or `component` block: `name` or `name[key]`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Call {
    /// The block's label.
    pub name: Str,
    /// The instance key; `None` without `count` or `for_each`.
    pub key: Option<Key>,
}

impl Call {
    /// The instance `key` of the block `name`.
    pub fn new(name: impl Into<Str>, key: Option<Key>) -> Self {
        Call { name: name.into(), key }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, MaybeKey(&self.key))
    }
}

impl Parse for Call {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        Ok(Call { name: Str::parse(cursor)?, key: Option::parse(cursor)? })
    }
}

impl Parse for Str {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        cursor.expect_name("a name")
    }
}

impl_text_traits!(Key, Call);
