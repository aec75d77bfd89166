//! Encodes a value as block-style YAML, with every string double-quoted or a literal block.

use crate::functions::error::CallResult;
use crate::functions::table::{Arg, OrUnknown};
use crate::{Kind, Str, Value, limits};

/// Past this column, quoted text is folded at its next space.
const LINE_WIDTH: usize = 80;
/// A key with more bytes than this is introduced by `?`.
const MAX_SIMPLE_KEY_BYTES: usize = 128;

struct Emitter<'a> {
    source: Arg<&'a Value>,
    out: String,
    column: usize,
}

pub fn encode_yaml(value: Arg<&Value>) -> CallResult<OrUnknown<String>> {
    if !value.is_wholly_known() {
        return Ok(OrUnknown::unknown());
    }
    let mut emitter = Emitter { source: value, out: String::new(), column: 0 };
    let is_collection = value.length().is_some();
    emitter.write_node(&value, if is_collection { 0 } else { 2 })?;
    emitter.start_line(0);
    if !is_collection && value.as_str().is_none() {
        emitter.write_text("...\n");
    }
    Ok(OrUnknown::Known(emitter.out))
}

impl Emitter<'_> {
    fn write_text(&mut self, text: &str) {
        text.chars().for_each(|c| self.write_char(c));
    }

    fn write_char(&mut self, c: char) {
        self.out.push(c);
        self.column = if is_line_break(c) { 0 } else { self.column + 1 };
    }

    /// Ends the current line, unless it is empty, and indents the next.
    fn start_line(&mut self, indent: usize) {
        if self.column > 0 {
            self.write_char('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    /// Writes `value` at the current column. Continuation lines start at `indent`.
    fn write_node(&mut self, value: &Value, indent: usize) -> CallResult<()> {
        limits::check_string(self.out.len())?;
        match (value.kind(), value.elements(), value.entries()) {
            (Kind::Capsule(_), ..) => return Err(self.source.build_error("this value has no YAML form")),
            (Kind::String(text), ..) => self.write_string(text, indent),
            (_, Some(elements @ [_, ..]), _) => self.write_lines(elements, indent, |this, element| {
                this.write_text("- ");
                this.write_node(element, indent + 2)
            })?,
            (_, _, Some(entries @ [_, ..])) => {
                self.write_lines(entries, indent, |this, entry| this.write_entry(entry, indent))?
            }
            _ => self.write_text(&value.to_string()),
        }
        Ok(())
    }

    fn write_lines<T>(
        &mut self,
        items: &[T],
        indent: usize,
        write: impl Fn(&mut Self, &T) -> CallResult<()>,
    ) -> CallResult<()> {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.start_line(indent);
            }
            write(self, item)?;
        }
        Ok(())
    }

    fn write_entry(&mut self, (key, value): &(Str, Value), indent: usize) -> CallResult<()> {
        if key.len() > MAX_SIMPLE_KEY_BYTES || key.contains(is_line_break) {
            self.write_text("? ");
            self.write_string(key, indent + 2);
            self.start_line(indent);
            self.write_text(": ");
            return self.write_node(value, indent + 2);
        }
        self.write_quoted(key, None);
        self.write_char(':');
        let inner = if value.elements().is_some() { indent } else { indent + 2 };
        if value.length().unwrap_or(0) > 0 {
            self.start_line(inner)
        } else {
            self.write_char(' ')
        }
        self.write_node(value, inner)
    }

    fn write_string(&mut self, text: &str, indent: usize) {
        let ends_line_with_space = || text.split(is_line_break).any(|line| line.ends_with(' '));
        if text.contains('\n') && text.chars().all(is_printable) && !ends_line_with_space() {
            self.write_literal_block(text, indent);
        } else {
            self.write_quoted(text, Some(indent));
        }
    }

    fn write_literal_block(&mut self, text: &str, indent: usize) {
        self.write_text(if text.starts_with(|c| c == ' ' || is_line_break(c)) { "|2" } else { "|" });
        self.write_text(match text.strip_suffix(is_line_break) {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with(is_line_break) => "+\n",
            Some(_) => "\n",
        });
        for line in text.split_inclusive(is_line_break) {
            if !line.starts_with(is_line_break) {
                self.start_line(indent);
            }
            self.write_text(line);
        }
    }

    /// Writes `text` double-quoted. Long lines are folded only if `indent` is given.
    fn write_quoted(&mut self, text: &str, indent: Option<usize>) {
        // Terraform escapes every character of a string that starts with a byte order mark.
        let escapes_all = text.starts_with('\u{feff}');
        let mut may_fold = false;
        let mut chars = text.chars().peekable();
        self.write_char('"');
        while let Some(c) = chars.next() {
            match (indent, chars.peek()) {
                _ if escapes_all || !is_printable(c) || is_line_break(c) || c == '"' || c == '\\' => {
                    self.write_text(&escape_char(c))
                }
                (Some(indent), Some(next)) if c == ' ' && may_fold && self.column > LINE_WIDTH => {
                    self.start_line(indent);
                    self.write_text(if *next == ' ' { "\\" } else { "" });
                }
                _ => self.write_char(c),
            }
            may_fold = c != ' ';
        }
        self.write_char('"');
    }
}

fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn escape_char(c: char) -> String {
    let specials = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}".chars();
    match (specials.zip("0abtnvfre\"\\N_LP".chars()).find(|(special, _)| *special == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..=0xFF) => format!("\\x{code:02X}"),
        (None, code @ ..=0xFFFF) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
