//! Human-readable formatting of values. Marked values are always redacted.

use std::fmt::{self, Write};

use super::{Kind, Value};

/// Displays text as a string literal that parses to the same text.
pub struct Quoted<'a>(pub &'a str);

/// Displays an attribute name unquoted if it is an identifier, and quoted otherwise.
pub struct AttributeName<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut chars = self.0.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' | '\\' | '\n' | '\r' | '\t' => write!(f, "{}", c.escape_default()),
                '$' | '%' if chars.peek() == Some(&'{') => write!(f, "{c}{c}"),
                _ if c.is_control() => write!(f, "\\u{:04x}", u32::from(c)),
                _ => f.write_char(c),
            }?;
        }
        f.write_char('"')
    }
}

impl fmt::Display for AttributeName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_identifier = self.0.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && self.0.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
        if is_identifier { f.write_str(self.0) } else { Quoted(self.0).fmt(f) }
    }
}

/// Formats the value on one line, in a syntax close to that of a configuration.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        match &self.kind {
            _ if !self.marks.is_empty() => write!(f, "({:?} value)", self.marks),
            Kind::Null(_) => f.write_str("null"),
            Kind::Unknown(_) => f.write_str("(known after apply)"),
            Kind::Bool(value) => value.fmt(f),
            Kind::Number(number) => number.fmt(f),
            Kind::String(text) => Quoted(text).fmt(f),
            Kind::Capsule(capsule) => write!(f, "({})", capsule.type_name),
            Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => {
                f.write_char('[')?;
                elements
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, value)| write!(f, "{}{value}", comma(index)))?;
                f.write_char(']')
            }
            Kind::Map(entries) | Kind::Object(entries) if entries.is_empty() => f.write_str("{}"),
            Kind::Map(entries) | Kind::Object(entries) => {
                f.write_str("{ ")?;
                for (index, (name, value)) in entries.iter().enumerate() {
                    write!(f, "{}{} = {value}", comma(index), AttributeName(name))?;
                }
                f.write_str(" }")
            }
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The attribute names in the type of a marked value may be secret too.
        if self.deep_marks().is_empty() { write!(f, "{self}: {}", self.ty()) } else { write!(f, "{self}") }
    }
}
