//! The tokens of the native syntax.

use std::ops::Range;

/// A token and its byte range in the input.
#[derive(Clone, Debug)]
pub struct Token {
    /// The token's class.
    pub kind: TokenKind,
    /// Its byte offsets.
    pub range: Range<usize>,
}

/// The class of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are named after their characters")]
pub enum TokenKind {
    Name,
    Number,
    /// LF or CRLF.
    Newline,
    /// From `#` or `//` to just before the line break.
    LineComment,
    BlockComment,
    /// Literal text in a string, heredoc or template.
    Text,
    Open(Delimiter),
    Close(Delimiter),
    Equal,
    Colon,
    DoubleColon,
    Question,
    Comma,
    Dot,
    Ellipsis,
    Bang,
    Minus,
    Star,
    /// Any other binary operator, or `=>`.
    Operator,
}

/// A kind of paired delimiter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants are named after their characters")]
pub enum Delimiter {
    Paren,
    Bracket,
    Brace,
    Quote,
    /// Opens with `<<NAME` and its line break. Closes with the marker's line, without its line break.
    Heredoc,
    /// `${` or `${~`, to `}` or `~}`.
    Interpolation,
    /// `%{` or `%{~`, to `}` or `~}`.
    Directive,
}

impl Delimiter {
    /// Returns the delimiter's name and closing text, for error messages.
    pub(crate) fn get_name_and_closer(self) -> (&'static str, &'static str) {
        match self {
            Self::Paren => ("parenthesis", ")"),
            Self::Bracket => ("bracket", "]"),
            Self::Brace => ("brace", "}"),
            Self::Quote => ("string", "\""),
            Self::Heredoc => ("heredoc", "its marker, alone on a line"),
            Self::Interpolation => ("interpolation", "}"),
            Self::Directive => ("directive", "}"),
        }
    }
}

impl TokenKind {
    /// The punctuation that `text` starts with, and its length.
    pub(crate) fn scan_punctuation(text: &[u8]) -> Option<(Self, usize)> {
        Some(match text {
            [b'.', b'.', b'.', ..] => (Self::Ellipsis, 3),
            [b':', b':', ..] => (Self::DoubleColon, 2),
            [b'=' | b'!' | b'<' | b'>', b'=', ..]
            | [b'=', b'>', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..] => (Self::Operator, 2),
            [b'<' | b'>' | b'+' | b'/' | b'%', ..] => (Self::Operator, 1),
            [b'=', ..] => (Self::Equal, 1),
            [b':', ..] => (Self::Colon, 1),
            [b'?', ..] => (Self::Question, 1),
            [b',', ..] => (Self::Comma, 1),
            [b'.', ..] => (Self::Dot, 1),
            [b'!', ..] => (Self::Bang, 1),
            [b'-', ..] => (Self::Minus, 1),
            [b'*', ..] => (Self::Star, 1),
            _ => return None,
        })
    }
}

/// Whether `text` is a name that needs no quotes.
pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && measure_name(text) == text.len()
}

/// The length of the name that `text` starts with; 0 if there is none.
pub(super) fn measure_name(text: &str) -> usize {
    if !text.starts_with(|first| first == '_' || unicode_ident::is_xid_start(first)) {
        return 0;
    }
    let is_ascii_part = |byte: &u8| matches!(byte, b'a'..=b'z' | b'_' | b'A'..=b'Z' | b'0'..=b'9' | b'-');
    let ascii_length = text.bytes().take_while(is_ascii_part).count();
    if text.as_bytes().get(ascii_length).is_none_or(u8::is_ascii) {
        return ascii_length;
    }
    text.find(|next| !continues_name(next)).unwrap_or(text.len())
}

/// Whether `next` can continue an identifier. U+200C and U+200D are excluded, as in Terraform's Unicode
/// version.
pub(super) fn continues_name(next: char) -> bool {
    next == '-' || (unicode_ident::is_xid_continue(next) && !matches!(next, '\u{200c}' | '\u{200d}'))
}

/// Returns the length of the digits, dots and exponents that start `text`, excluding trailing dots.
pub(super) fn measure_number(text: &[u8]) -> usize {
    let (mut offset, mut end) = (0, 0);
    loop {
        match text.get(offset..).unwrap_or_default() {
            [b'0'..=b'9', ..] => (offset, end) = (offset + 1, offset + 1),
            [b'.', ..] | [b'e' | b'E', b'0'..=b'9', ..] => offset += 1,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => offset += 2,
            _ => return end,
        }
    }
}
