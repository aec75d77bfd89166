//! Parses JSON text to expressions, keeping spans, exact numbers and repeated keys.

use super::string;
use crate::syntax::{Input, MAX_JSON_NESTING, Parsed};
use crate::{Diagnostic, Expr, ExprKind, Items, Number, ObjectItem, Type, Value};

struct Parser<'a> {
    input: &'a Input<'a>,
    offset: usize,
    depth: usize,
}

pub(super) fn parse_json(input: &Input<'_>) -> Parsed<Expr> {
    let mut parser = Parser { input, offset: 0, depth: 0 };
    let root = parser.parse_value()?;
    match parser.peek_byte() {
        None => Ok(root),
        Some(_) => Err(parser.build_syntax_error("the end of the file")),
    }
}

impl<'a> Parser<'a> {
    fn get_remaining_text(&self) -> &'a str {
        self.input.get_text_from(self.offset)
    }

    /// Skips white space and returns the next byte.
    fn peek_byte(&mut self) -> Option<u8> {
        self.offset += self
            .get_remaining_text()
            .bytes()
            .take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n'))
            .count();
        self.get_remaining_text().bytes().next()
    }

    fn consume_byte(&mut self, byte: u8) -> bool {
        let is_match = self.peek_byte() == Some(byte);
        self.offset += usize::from(is_match);
        is_match
    }

    fn build_syntax_error(&self, description: &str) -> Box<Diagnostic> {
        let hint = match self.get_remaining_text().bytes().next() {
            None => " The file ends too early.",
            Some(b'/' | b'#') => " JSON has no comments, but a block may have a property named \"//\".",
            Some(b'}' | b']') if self.input.slice(0..self.offset).trim_end().ends_with(',') => {
                " JSON allows no comma after the last item."
            }
            Some(_) => "",
        };
        let range = self.offset..self.offset + self.get_remaining_text().ceil_char_boundary(1);
        self.input.build_error(range, "Invalid JSON", format!("Expected {description}.{hint}"))
    }

    fn parse_value(&mut self) -> Parsed<Expr> {
        let (first, start) = (self.peek_byte(), self.offset);
        let kind = match first {
            Some(b'"') => return self.parse_string(),
            Some(b'{') => {
                ExprKind::JsonObject(Items::object(self.parse_members(b'}', Self::parse_property)?))
            }
            Some(b'[') => ExprKind::Tuple(Items::tuple(self.parse_members(b']', Self::parse_value)?)),
            _ => ExprKind::Literal(self.parse_number_or_keyword()?),
        };
        Ok(Expr { kind, span: self.input.to_span(start..self.offset) })
    }

    fn parse_members<T>(&mut self, closer: u8, member: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.depth >= MAX_JSON_NESTING {
            return Err(self.input.build_nesting_error(self.offset..self.offset + 1, MAX_JSON_NESTING));
        }
        (self.offset, self.depth) = (self.offset + 1, self.depth + 1);
        let mut members = Vec::new();
        while !self.consume_byte(closer) {
            if !members.is_empty() && !self.consume_byte(b',') {
                return Err(self.build_syntax_error(&format!("a comma or {}", char::from(closer))));
            }
            members.push(member(self)?);
        }
        self.depth -= 1;
        Ok(members)
    }

    fn parse_property(&mut self) -> Parsed<ObjectItem> {
        if self.peek_byte() != Some(b'"') {
            return Err(self.build_syntax_error("a property's name in double quotes"));
        }
        let key = self.parse_string()?;
        if !self.consume_byte(b':') {
            return Err(self.build_syntax_error("a colon after the property's name"));
        }
        Ok(ObjectItem { key, value: self.parse_value()? })
    }

    fn parse_string(&mut self) -> Parsed<Expr> {
        let (start, bytes) = (self.offset, self.get_remaining_text().as_bytes());
        let mut length = 1;
        loop {
            match bytes.get(length) {
                Some(b'"') => break,
                Some(b'\\') => length += 2,
                Some(b' '..) => length += 1,
                _ => {
                    let detail = "A string must close on the line where it opens, and write control characters as escapes.";
                    return Err(self.input.build_error(start..start + length, "Invalid JSON string", detail));
                }
            }
        }
        self.offset += length + 1;
        string::lower_string(self.input.to_span(start..self.offset), self.depth)
    }

    /// Parses a number or keyword.
    fn parse_number_or_keyword(&mut self) -> Parsed<Value> {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let word =
            &self.get_remaining_text()[..self.get_remaining_text().bytes().take_while(in_word).count()];
        let value = match word {
            "null" => Value::null(Type::Dynamic),
            "true" | "false" => Value::bool(word == "true"),
            _ => {
                let number = word.parse::<serde_json::Number>().ok().and_then(|_| Number::parse(word).ok());
                Value::number(number.ok_or_else(|| self.build_syntax_error("a JSON value"))?)
            }
        };
        self.offset += word.len();
        Ok(value)
    }
}
