//! Translates Terraform's regular expression syntax (RE2) to that of the `regex` crate, to match Terraform exactly.
//!
//! The syntaxes differ in which characters are literal, which classes are ASCII-only and which input is invalid. So
//! the source is parsed completely, and each atom is emitted with explicit flags.

use super::class::{self, Escape, SyntaxError};
use crate::Str;

/// The maximum repetition count. Nested counts are multiplied.
const MAX_REPEAT: u32 = 1000;

/// Returns the translation of `source`, and the name of each capture group.
pub fn translate_regex(source: &str) -> Result<(String, Vec<Option<Str>>), SyntaxError> {
    let mut translator = Translator { rest: source, ..Translator::default() };
    while let Some(c) = class::consume_char(&mut translator.rest) {
        translator.translate_char(c)?;
    }
    if translator.enclosing.is_empty() {
        Ok((translator.out, translator.names))
    } else {
        Err("a ( is not closed")
    }
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    out: String,
    names: Vec<Option<Str>>,
    group: Group,
    enclosing: Vec<Group>,
    /// The atom that a following repetition operator applies to.
    last_atom: Option<Atom>,
    follows_repetition: bool,
}

#[derive(Clone, Copy, Default)]
struct Group {
    atom: Atom,
    flags: Flags,
}

#[derive(Clone, Copy, Default)]
struct Atom {
    /// The byte offset of its translation in the output.
    start: usize,
    /// The largest product of nested repetition counts in the atom.
    repetition_product: u32,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_all: bool,
    lazy: bool,
}

impl Translator<'_> {
    fn translate_char(&mut self, c: char) -> Result<(), SyntaxError> {
        let after_repeat = std::mem::take(&mut self.follows_repetition);
        if let Some((min_count, max_count)) = self.parse_repetition(c) {
            return if after_repeat {
                Err("a repetition is repeated")
            } else {
                self.apply_repetition(min_count, max_count)
            };
        }
        let Flags { multi_line, dot_all, .. } = self.group.flags;
        match c {
            '(' => self.open_group()?,
            ')' => self.close_group()?,
            '|' => {
                self.out.push('|');
                self.last_atom = None;
            }
            '.' => self.write_atom(if dot_all { "(?s:.)" } else { "." }),
            '^' => self.write_atom(if multi_line { "(?m:^)" } else { "^" }),
            '$' => self.write_atom(if multi_line { "(?m:$)" } else { "$" }),
            '[' => class::translate_bracketed_class(&mut self.rest).map(|class| self.write_atom(&class))?,
            '\\' => self.translate_escape()?,
            _ => self.write_literal(c.into()),
        }
        Ok(())
    }

    fn consume_prefix(&mut self, prefix: &str) -> bool {
        class::consume_prefix(&mut self.rest, prefix)
    }

    fn write_atom(&mut self, text: &str) {
        self.last_atom = Some(Atom { start: self.out.len(), repetition_product: 1 });
        self.out.extend(if self.group.flags.ignore_case { ["(?i:", text, ")"] } else { ["", text, ""] });
    }

    fn write_literal(&mut self, code: u32) {
        self.write_atom(&class::format_range(code, code));
    }

    fn translate_escape(&mut self) -> Result<(), SyntaxError> {
        let assertions = [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")];
        if let Some((_, assertion)) = assertions.into_iter().find(|(letter, _)| self.consume_prefix(letter)) {
            self.write_atom(assertion);
        } else if self.consume_prefix("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|c| self.write_literal(c.into()));
            self.rest = rest;
        } else {
            match class::parse_escape(&mut self.rest)? {
                Escape::Code(code) => self.write_literal(code),
                Escape::Class(class) => self.write_atom(&class),
            }
        }
        Ok(())
    }

    /// Parses the bounds of the repetition that starts with `c`. A `{` that starts no repetition is a literal.
    fn parse_repetition(&mut self, c: char) -> Option<(u32, Option<u32>)> {
        let count = |digits: &str| {
            let plain = digits == "0" || digits.starts_with(|c| ('1'..='9').contains(&c));
            (plain && digits.bytes().all(|b| b.is_ascii_digit())).then(|| digits.parse().unwrap_or(u32::MAX))
        };
        match c {
            '*' => Some((0, None)),
            '+' => Some((1, None)),
            '?' => Some((0, Some(1))),
            '{' => {
                let (counts, rest) =
                    self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit() && c != ',')?);
                let (min_count, max_count) = counts.split_once(',').unwrap_or((counts, counts));
                let bounds =
                    (count(min_count)?, if max_count.is_empty() { None } else { Some(count(max_count)?) });
                self.rest = rest.strip_prefix('}')?;
                Some(bounds)
            }
            _ => None,
        }
    }

    fn apply_repetition(&mut self, min_count: u32, max_count: Option<u32>) -> Result<(), SyntaxError> {
        let atom = self.last_atom.ok_or("a repetition has nothing to repeat")?;
        let repeats = atom.repetition_product.max(1).saturating_mul(max_count.unwrap_or(min_count.max(1)));
        if repeats > MAX_REPEAT || max_count.is_some_and(|max_count| max_count < min_count) {
            return Err("a repeat count is out of order or above 1000");
        }
        let lazy = if self.consume_prefix("?") == self.group.flags.lazy { "" } else { "?" };
        let max_count = max_count.map(|max_count| max_count.to_string()).unwrap_or_default();
        self.out.insert_str(atom.start, "(?:");
        self.out.push_str(&format!("){{{min_count},{max_count}}}{lazy}"));
        self.finish_atom(Atom { repetition_product: repeats, ..atom });
        self.follows_repetition = true;
        Ok(())
    }

    fn finish_atom(&mut self, atom: Atom) {
        self.group.atom.repetition_product = self.group.atom.repetition_product.max(atom.repetition_product);
        self.last_atom = Some(atom);
    }

    fn open_group(&mut self) -> Result<(), SyntaxError> {
        let (opening, flags) = if self.consume_prefix("?P<") || self.consume_prefix("?<") {
            let is_name =
                |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let named = self.rest.split_once('>').filter(|(name, _)| is_name(name));
            let (name, rest) = named.ok_or("a group has an invalid name, or looks behind")?;
            self.names.push(Some(name.into()));
            self.rest = rest;
            ("(", self.group.flags)
        } else if self.consume_prefix("?") {
            let flags =
                self.parse_flags().ok_or("a (? is followed by something other than a name or flags")?;
            if self.consume_prefix(")") {
                self.group.flags = flags;
                return Ok(());
            }
            self.consume_prefix(":");
            ("(?:", flags)
        } else {
            self.names.push(None);
            ("(", self.group.flags)
        };
        let group = Group { atom: Atom { start: self.out.len(), repetition_product: 1 }, flags };
        self.enclosing.push(std::mem::replace(&mut self.group, group));
        self.out.push_str(opening);
        self.last_atom = None;
        Ok(())
    }

    /// Reads flags such as `i-s`, up to a `:` or `)`.
    fn parse_flags(&mut self) -> Option<Flags> {
        let (letters, rest) = self.rest.split_at(self.rest.find([':', ')'])?);
        let (enabled, disabled) =
            letters.split_once('-').filter(|(_, disabled)| !disabled.is_empty()).unwrap_or((letters, ""));
        let mut flags = self.group.flags;
        for (letter, setting) in
            enabled.chars().map(|c| (c, true)).chain(disabled.chars().map(|c| (c, false)))
        {
            match letter {
                'i' => flags.ignore_case = setting,
                'm' => flags.multi_line = setting,
                's' => flags.dot_all = setting,
                'U' => flags.lazy = setting,
                _ => return None,
            }
        }
        self.rest = rest;
        Some(flags)
    }

    fn close_group(&mut self) -> Result<(), SyntaxError> {
        let outer = self.enclosing.pop().ok_or("a ) has no matching (")?;
        let closed = std::mem::replace(&mut self.group, outer);
        self.out.push(')');
        self.finish_atom(closed.atom);
        Ok(())
    }
}
