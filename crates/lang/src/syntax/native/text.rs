//! The literal text of strings and templates: escapes, strip markers and indentation.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::syntax::{Input, Parsed};

/// Decodes the escape sequences in `range`, a literal part of a quoted string.
pub(super) fn unescape_literal<'a>(input: &Input<'a>, range: Range<usize>) -> Parsed<Cow<'a, str>> {
    let mut rest = input.slice(range.clone());
    if !rest.contains('\\') {
        return Ok(unescape_markers(rest));
    }
    let mut text = String::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('\\') {
        let (escaped, length) = parse_escape(after).ok_or_else(|| {
            let detail =
                r#"The escapes are \n, \r, \t, \", \\, and a character's code as \uNNNN or \UNNNNNNNN."#;
            let start = range.end - after.len();
            input.build_error(
                start - 1..start + after.ceil_char_boundary(1),
                "Invalid escape sequence",
                detail,
            )
        })?;
        text.push_str(&unescape_markers(before));
        text.push(escaped);
        rest = &after[length..];
    }
    text.push_str(&unescape_markers(rest));
    Ok(text.into())
}

/// Parses the escape sequence that starts `text`, after its backslash. Returns the character and the length.
fn parse_escape(text: &str) -> Option<(char, usize)> {
    let digits = match text.chars().next()? {
        'n' => return Some(('\n', 1)),
        'r' => return Some(('\r', 1)),
        't' => return Some(('\t', 1)),
        character @ ('"' | '\\') => return Some((character, 1)),
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let hex = text.get(1..=digits).filter(|hex| !hex.starts_with('+'))?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits + 1))
}

/// Turns `$${` and `%%{` into `${` and `%{`.
pub(super) fn unescape_markers(text: &str) -> Cow<'_, str> {
    if text.contains('{') { text.replace("$${", "${").replace("%%{", "%{").into() } else { text.into() }
}

/// Splits literal `text` into lines. Everything from a carriage return without a line feed is one segment.
pub(super) fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let lone_return = text.match_indices('\r').find(|(offset, _)| !text[*offset..].starts_with("\r\n"));
    let (lines, rest) = text.split_at(lone_return.map_or(text.len(), |(offset, _)| offset));
    // Terraform also ends a segment at a carriage return after a single `$` or `%`, so `~` trims only the
    // line feed.
    let segments = lines.split_inclusive('\n').flat_map(|line| {
        let is_split = line
            .strip_suffix("\r\n")
            .is_some_and(|text| text.len() == text.trim_end_matches(['$', '%']).len() + 1);
        <[_; 2]>::from(line.split_at(line.len() - usize::from(is_split)))
    });
    segments.chain([rest]).filter(|segment| !segment.is_empty())
}

/// Replaces `text` with the substring that `select` returns.
pub(super) fn replace_with_substring(text: &mut Cow<'_, str>, select: impl Fn(&str) -> &str) {
    *text = match text {
        Cow::Borrowed(borrowed) => Cow::Borrowed(select(borrowed)),
        Cow::Owned(owned) => Cow::Owned(select(owned).to_owned()),
    };
}

/// Removes the common indentation from the lines of a `<<-` heredoc. `segments` are its literals, at most one
/// line each, with `None` for each interpolation or directive.
pub(super) fn dedent_lines<'p, 't: 'p>(segments: impl Iterator<Item = Option<&'p mut Cow<'t, str>>>) {
    let mut indented = Vec::new();
    let mut at_line_start = true;
    for segment in segments {
        let starts_line =
            std::mem::replace(&mut at_line_start, segment.as_ref().is_some_and(|text| text.ends_with('\n')));
        match segment {
            None if starts_line => return,
            Some(text) if starts_line && !(at_line_start && text.trim().is_empty()) => indented.push(text),
            _ => {}
        }
    }
    let indent = |text: &str| text.chars().take_while(|next| next.is_whitespace()).count();
    let min_indent = indented.iter().map(|text| indent(text)).min().unwrap_or(0);
    for text in indented {
        replace_with_substring(text, |text| {
            text.grapheme_indices(true).nth(min_indent).map_or("", |(offset, _)| &text[offset..])
        });
    }
}
