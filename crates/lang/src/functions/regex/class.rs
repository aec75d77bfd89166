//! Character classes and escapes of Terraform's regular expressions.

use regex_syntax::ast::ClassAsciiKind;

use crate::unicode_tables::ASSIGNED;

/// A syntax error message. It never quotes the source.
pub type SyntaxError = &'static str;

const EMPTY_CLASS: &str = r"[^\x{0}-\x{10FFFF}]";
const INVALID_ESCAPE: SyntaxError = "an escape sequence is invalid";
const UNCLOSED_CLASS: SyntaxError = "a [ is not closed";

/// A parsed escape sequence: a code point or a character class.
pub enum Escape {
    Code(u32),
    Class(String),
}

pub fn consume_char(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let next = chars.next();
    *rest = chars.as_str();
    next
}

pub fn consume_prefix(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

/// Formats the class of the code points `first..=last`, excluding surrogates, which cannot occur in a string.
pub fn format_range(first: u32, last: u32) -> String {
    let first = if char::from_u32(first).is_some() { first } else { 0xE000 };
    let last = if char::from_u32(last).is_some() { last } else { 0xD7FF };
    if first > last { EMPTY_CLASS.into() } else { format!(r"[\x{{{first:X}}}-\x{{{last:X}}}]") }
}

/// Translates a bracketed class. `rest` starts after its `[`.
pub fn translate_bracketed_class(rest: &mut &str) -> Result<String, SyntaxError> {
    let mut class = String::from(if consume_prefix(rest, "^") { "[^" } else { "[" });
    loop {
        class.push_str(&translate_class_member(rest)?);
        if consume_prefix(rest, "]") {
            return Ok(class + "]");
        }
    }
}

fn translate_class_member(rest: &mut &str) -> Result<String, SyntaxError> {
    if let Some((name, after)) = rest.strip_prefix("[:").and_then(|named| named.split_once(":]")) {
        ClassAsciiKind::from_name(name.strip_prefix('^').unwrap_or(name)).ok_or("a [:class:] is unknown")?;
        *rest = after;
        return Ok(format!("[[:{name}:]]"));
    }
    let first = match parse_class_atom(rest)? {
        Escape::Class(class) => return Ok(class),
        Escape::Code(code) => code,
    };
    if rest.starts_with("-]") || !consume_prefix(rest, "-") {
        return Ok(format_range(first, first));
    }
    match parse_class_atom(rest)? {
        Escape::Code(last) if first <= last => Ok(format_range(first, last)),
        _ => Err("a range of characters is invalid"),
    }
}

fn parse_class_atom(rest: &mut &str) -> Result<Escape, SyntaxError> {
    match consume_char(rest).ok_or(UNCLOSED_CLASS)? {
        '\\' => parse_escape(rest),
        c => Ok(Escape::Code(c.into())),
    }
}

/// Parses an escape sequence. `rest` starts after its backslash.
pub fn parse_escape(rest: &mut &str) -> Result<Escape, SyntaxError> {
    let letter = consume_char(rest).ok_or(INVALID_ESCAPE)?;
    let mut negated = letter.is_ascii_uppercase();
    let members = match letter {
        'd' | 'D' => "0-9".into(),
        's' | 'S' => r"\t\n\f\r ".into(),
        'w' | 'W' => "0-9A-Za-z_".into(),
        'p' | 'P' => {
            let mut name = parse_property_name(rest).ok_or(INVALID_ESCAPE)?;
            negated ^= consume_prefix(&mut name, "^");
            translate_property(name).ok_or("a Unicode class is unknown")?
        }
        _ => return parse_code_point(letter, rest).map(Escape::Code).ok_or(INVALID_ESCAPE),
    };
    Ok(Escape::Class(format!("[{}{members}]", if negated { "^" } else { "" })))
}

/// Reads a name in braces, or of one letter.
fn parse_property_name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (name, after) =
        if consume_prefix(rest, "{") { rest.split_once('}')? } else { rest.split_at_checked(1)? };
    *rest = after;
    Some(name)
}

/// Translates the general category or script `name`. RE2 supports no other properties.
fn translate_property(name: &str) -> Option<String> {
    if name.eq_ignore_ascii_case("Cs") {
        return Some(EMPTY_CLASS.into());
    }
    let is_plain = name.chars().all(|c| c.is_ascii_alphabetic() || " _-".contains(c));
    let mut candidates = ["gc", "sc"].into_iter().map(|kind| format!(r"\p{{{kind}={name}}}"));
    let class = candidates.find(|class| is_plain && regex_syntax::parse(class).is_ok())?;
    let contains_unassigned = regex::Regex::new(&class).is_ok_and(|class| class.is_match("\u{ffff}"));
    Some(if contains_unassigned { format!("{class}[^{ASSIGNED}]") } else { format!("[{class}&&{ASSIGNED}]") })
}

fn parse_code_point(letter: char, rest: &mut &str) -> Option<u32> {
    let is_octal = |c: char| c.is_digit(8);
    match letter {
        // A lone digit other than zero would be a back reference.
        '0'..='7' if letter == '0' || rest.starts_with(is_octal) => {
            let (digits, after) = rest.split_at(rest.chars().take(2).take_while(|c| is_octal(*c)).count());
            *rest = after;
            u32::from_str_radix(&format!("{letter}{digits}"), 8).ok()
        }
        'x' => {
            let (digits, after) =
                if consume_prefix(rest, "{") { rest.split_once('}')? } else { rest.split_at_checked(2)? };
            *rest = after;
            u32::from_str_radix(digits, 16)
                .ok()
                .filter(|code| *code <= char::MAX.into() && !digits.starts_with('+'))
        }
        'a' => Some(0x07),
        't' => Some(0x09),
        'n' => Some(0x0A),
        'v' => Some(0x0B),
        'f' => Some(0x0C),
        'r' => Some(0x0D),
        _ => (letter.is_ascii() && !letter.is_ascii_alphanumeric()).then_some(letter.into()),
    }
}
