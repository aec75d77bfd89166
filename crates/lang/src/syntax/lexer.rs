//! Splits native syntax into tokens, and checks that delimiters are balanced.

use std::ops::Range;

use super::token::{Delimiter, Token, TokenKind, measure_name, measure_number};
use super::{Input, MAX_NESTING, Parsed};
use crate::Diagnostic;

/// Reads tokens one at a time.
pub(crate) struct Lexer<'a> {
    input: &'a Input<'a>,
    pub(super) offset: usize,
    pub(super) open_delimiters: Vec<(Delimiter, Range<usize>)>,
    is_template: bool,
}

impl<'a> Lexer<'a> {
    /// Starts in code or, with `is_template`, in the literal text of a template.
    pub fn new(input: &'a Input<'a>, is_template: bool) -> Self {
        Self { input, offset: 0, open_delimiters: Vec::new(), is_template }
    }

    pub fn next_token(&mut self) -> Parsed<Option<Token>> {
        let innermost = self.open_delimiters.last().cloned();
        let in_text = innermost
            .as_ref()
            .map_or(self.is_template, |open| matches!(open.0, Delimiter::Quote | Delimiter::Heredoc));
        if !in_text {
            self.offset +=
                self.get_remaining_text().bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        }
        if self.get_remaining_text().is_empty() {
            return innermost.map_or(Ok(None), |(pair, range)| Err(self.build_unclosed_error(pair, range)));
        }
        let (kind, length) = match innermost {
            Some((Delimiter::Quote, _)) => self.scan_quoted_string()?,
            Some((Delimiter::Heredoc, header)) => self.scan_heredoc(header)?,
            None if in_text => self.scan_bare_template(),
            _ => self.scan_code()?,
        };
        let token = Token { kind, range: self.offset..self.offset + length };
        self.offset += length;
        self.track_delimiters(&token)?;
        Ok(Some(token))
    }

    /// Reads all tokens, and returns whether the only error is that the text ends inside a delimiter.
    pub fn ends_inside_delimiter(mut self) -> bool {
        while let Ok(Some(_)) = self.next_token() {}
        self.get_remaining_text().is_empty() && !self.open_delimiters.is_empty()
    }

    fn get_remaining_text(&self) -> &'a str {
        self.input.get_text_from(self.offset)
    }

    fn build_error(
        &self,
        offsets: Range<usize>,
        summary: &str,
        detail: impl Into<String>,
    ) -> Box<Diagnostic> {
        self.input.build_error(self.offset + offsets.start..self.offset + offsets.end, summary, detail)
    }

    fn track_delimiters(&mut self, token: &Token) -> Parsed<()> {
        let range = token.range.clone();
        match token.kind {
            // A string and its interpolation count as two nesting levels in the lexer, and one in the parser.
            TokenKind::Open(_) if self.open_delimiters.len() >= 2 * MAX_NESTING => {
                Err(self.input.build_nesting_error(range, MAX_NESTING))
            }
            TokenKind::Open(pair) => {
                self.open_delimiters.push((pair, range));
                Ok(())
            }
            TokenKind::Close(pair) => match self.open_delimiters.pop() {
                Some((opened, _)) if opened == pair => Ok(()),
                opened => Err(self.build_mismatch_error(pair, range, opened)),
            },
            _ => Ok(()),
        }
    }

    fn build_mismatch_error(
        &self,
        pair: Delimiter,
        range: Range<usize>,
        open: Option<(Delimiter, Range<usize>)>,
    ) -> Box<Diagnostic> {
        let (name, found) = pair.get_name_and_closer();
        let summary = format!("Unexpected closing {name}");
        let Some((opened, opening_range)) = open else {
            return self.input.build_error(
                range,
                &summary,
                format!("Nothing is open for this {found} to close."),
            );
        };
        let (name, expected) = opened.get_name_and_closer();
        let error = self.input.build_error(
            range,
            &summary,
            format!("Expected {expected} to close the {name} first."),
        );
        Box::new(error.with_label(&self.input.to_span(opening_range), "opened here"))
    }

    fn build_unclosed_error(&self, pair: Delimiter, range: Range<usize>) -> Box<Diagnostic> {
        let (name, closer) = pair.get_name_and_closer();
        let end = range.start + self.input.slice(range.clone()).trim_end().len();
        let detail = format!("The text ends before this {name} is closed with {closer}");
        self.input.build_error(range.start..end, &format!("Unclosed {name}"), detail)
    }

    fn scan_code(&self) -> Parsed<(TokenKind, usize)> {
        let rest = self.get_remaining_text();
        let sequence = self
            .open_delimiters
            .last()
            .map(|open| open.0)
            .filter(|pair| matches!(pair, Delimiter::Interpolation | Delimiter::Directive));
        Ok(match (rest.as_bytes(), sequence) {
            ([b'\n', ..], _) => (TokenKind::Newline, 1),
            ([b'\r', b'\n', ..], _) => (TokenKind::Newline, 2),
            ([b'#', ..] | [b'/', b'/', ..], _) => (TokenKind::LineComment, self.measure_comment(rest)?),
            ([b'/', b'*', ..], _) => match rest[2..].find("*/") {
                Some(length) => (TokenKind::BlockComment, length + 4),
                None => {
                    return Err(self.build_error(
                        0..2,
                        "Unclosed comment",
                        "The text ends before a closing */",
                    ));
                }
            },
            (bytes @ [b'0'..=b'9', ..], _) => (TokenKind::Number, measure_number(bytes)),
            ([b'"', ..], _) => (TokenKind::Open(Delimiter::Quote), 1),
            ([b'<', b'<', ..], _) => (TokenKind::Open(Delimiter::Heredoc), self.measure_heredoc_header()?),
            ([b'(', ..], _) => (TokenKind::Open(Delimiter::Paren), 1),
            ([b')', ..], _) => (TokenKind::Close(Delimiter::Paren), 1),
            ([b'[', ..], _) => (TokenKind::Open(Delimiter::Bracket), 1),
            ([b']', ..], _) => (TokenKind::Close(Delimiter::Bracket), 1),
            ([b'{', ..], _) => (TokenKind::Open(Delimiter::Brace), 1),
            ([b'}', ..], _) => (TokenKind::Close(sequence.unwrap_or(Delimiter::Brace)), 1),
            ([b'~', b'}', ..], Some(pair)) => (TokenKind::Close(pair), 2),
            (bytes, _) => match measure_name(rest) {
                0 => {
                    TokenKind::scan_punctuation(bytes).ok_or_else(|| self.build_invalid_character_error(0))?
                }
                length => (TokenKind::Name, length),
            },
        })
    }

    /// Rejects a file with CR-only line endings, whose first comment would otherwise extend to the end of the
    /// file.
    fn measure_comment(&self, rest: &str) -> Parsed<usize> {
        let comment = get_first_line(rest);
        match comment.trim_end().find('\r') {
            Some(offset) if rest[comment.len()..].trim_start().is_empty() => {
                Err(self.build_invalid_character_error(offset))
            }
            _ => Ok(comment.len()),
        }
    }

    fn build_invalid_character_error(&self, offset: usize) -> Box<Diagnostic> {
        let found = self.input.get_text_from(self.offset + offset).chars().next().unwrap_or_default();
        let detail = match found {
            '\'' | '`' | '‘' | '’' | '“' | '”' => {
                "Strings are written between straight double quotes (\")."
            }
            ';' => "Semicolons are not used. Put each argument on its own line, and commas between items.",
            '&' | '|' | '^' | '~' => "There are no bitwise operators. The logical ones are &&, || and !.",
            '$' => "An interpolation belongs inside a string. Outside one, write the expression alone.",
            '\r' => {
                "A carriage return must be followed by a line feed. Save the file with LF or CRLF line endings."
            }
            '\0' => "This is a NUL character. Save the file as UTF-8.",
            _ if found.is_whitespace() || found == '\u{feff}' => {
                "This invisible character is not a space or a tab."
            }
            _ => "This character is not part of the language.",
        };
        let summary = if "&|^~".contains(found) { "Unsupported operator" } else { "Invalid character" };
        self.build_error(offset..offset + found.len_utf8(), summary, detail)
    }

    fn measure_heredoc_header(&self) -> Parsed<usize> {
        let line = self.get_remaining_text().split_inclusive('\n').next().unwrap_or_default();
        if line.ends_with('\n') && super::is_identifier(get_heredoc_marker(line)) {
            return Ok(line.len());
        }
        let detail = "A heredoc starts with <<NAME or <<-NAME, with no spaces, at the very end of a line.";
        Err(self.build_error(0..2, "Invalid expression", detail))
    }

    fn scan_quoted_string(&self) -> Parsed<(TokenKind, usize)> {
        let bytes = self.get_remaining_text().as_bytes();
        // Quotes, line breaks, `$` and `%` precede `&` in ASCII.
        let is_plain = |byte: &&u8| matches!(byte, b' ' | b'&'..) && **byte != b'\\';
        let mut length = bytes.iter().take_while(is_plain).count();
        loop {
            match &bytes[length..] {
                [b'"', ..] if length == 0 => return Ok((TokenKind::Close(Delimiter::Quote), 1)),
                [b'\n' | b'\r', ..] => {
                    let detail = "A quoted string must close on the line where it opens. \
                        For a line break, write \\n or use a heredoc.";
                    return Err(self.build_error(length..length, "Invalid multi-line string", detail));
                }
                [b'\\', b'"' | b'\\', ..] => length += 2,
                [b'"', ..] | [] => return Ok((TokenKind::Text, length)),
                rest => match measure_text_unit(rest) {
                    0 => return Ok(scan_text_or_sequence(bytes, length)),
                    step => length += step,
                },
            }
        }
    }

    fn scan_heredoc(&self, header: Range<usize>) -> Parsed<(TokenKind, usize)> {
        let rest = self.get_remaining_text();
        if self.input.slice(0..self.offset).ends_with('\n') {
            let line = get_first_line(rest);
            if line.trim() == get_heredoc_marker(self.input.slice(header)) {
                if line.len() == rest.len() {
                    let detail = "A heredoc's closing marker must be followed by a line break, even at the end of a file.";
                    return Err(self.build_error(0..line.len(), "Unclosed heredoc", detail));
                }
                return Ok((TokenKind::Close(Delimiter::Heredoc), line.len()));
            }
        }
        let (kind, length) = self.scan_template();
        match get_first_line(&rest[..length]).find('\r') {
            Some(offset) => Err(self.build_invalid_character_error(offset)),
            None => Ok((kind, length)),
        }
    }

    /// After a carriage return without a line feed, Terraform treats the remaining input as literal text.
    fn scan_bare_template(&self) -> (TokenKind, usize) {
        let (kind, length) = self.scan_template();
        if get_first_line(&self.get_remaining_text()[..length]).contains('\r') {
            (kind, self.get_remaining_text().len())
        } else {
            (kind, length)
        }
    }

    /// Reads literal text up to a sequence or through the end of the line.
    fn scan_template(&self) -> (TokenKind, usize) {
        let bytes = self.get_remaining_text().as_bytes();
        let mut length = 0;
        while let step @ 1.. = measure_text_unit(&bytes[length..]) {
            length += step;
            if bytes[length - 1] == b'\n' {
                break;
            }
        }
        scan_text_or_sequence(bytes, length)
    }
}

/// Returns the length of the literal unit that starts `bytes`; 0 at a template sequence or the end of input.
fn measure_text_unit(bytes: &[u8]) -> usize {
    match bytes {
        [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => 3,
        [b'$' | b'%', b'{', ..] | [] => 0,
        _ => 1,
    }
}

fn scan_text_or_sequence(bytes: &[u8], text_length: usize) -> (TokenKind, usize) {
    if text_length > 0 {
        return (TokenKind::Text, text_length);
    }
    let pair = if bytes.starts_with(b"$") { Delimiter::Interpolation } else { Delimiter::Directive };
    (TokenKind::Open(pair), if bytes.get(2) == Some(&b'~') { 3 } else { 2 })
}

fn get_first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn get_heredoc_marker(header: &str) -> &str {
    let after = get_first_line(header).get(2..).unwrap_or_default();
    after.strip_prefix('-').unwrap_or(after)
}
