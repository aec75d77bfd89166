//! Formats a file in the canonical style, like `terraform fmt`.

mod layout;
mod modernize;
mod spacing;

use super::lexer::Lexer;
use super::token::TokenKind;
use super::{Input, Parsed};
use crate::{Diagnostic, Diagnostics, SourceFile, Span};

/// A token and its text.
#[derive(Clone, Copy)]
struct Lexeme<'a> {
    kind: TokenKind,
    text: &'a str,
}

/// Formats `text` in the native syntax, preserving its semantics, comments and line breaks. Diagnostics for a
/// `.tfvars` file do not quote its source.
pub fn format_source(name: &str, text: &str) -> Result<String, Diagnostics> {
    let source = if name.ends_with(".tfvars") { SourceFile::secret } else { SourceFile::new };
    let file = source(name, text.to_owned());
    if super::is_json(&file) {
        let detail = "Only files in the native syntax can be formatted.";
        return Err(vec![Diagnostic::error("Cannot format JSON", detail).at(&Span::from_name(name))]);
    }
    let rewritten_file =
        source(name, modernize::rewrite_deprecated_syntax(text, &super::parse_source(&file)?));
    format_layout(&rewritten_file, text)
}

/// Like [`format_source`], but changes only whitespace, and requires only valid tokens.
pub fn format_whitespace(text: &str) -> Result<String, Diagnostics> {
    format_layout(&SourceFile::secret("", text), text)
}

fn format_layout(file: &std::sync::Arc<SourceFile>, text: &str) -> Result<String, Diagnostics> {
    let input = Input::from_file(file);
    let tokens = tokenize_input(&input).map_err(|error| vec![*error])?;
    // Whitespace after the last token is kept, as spaces.
    let ends_in_comment = tokens.last().is_some_and(|token| token.kind == TokenKind::LineComment);
    let trailing_space_count =
        if ends_in_comment { 0 } else { text.len() - text.trim_end_matches([' ', '\t']).len() };
    Ok(layout::format_tokens(&tokens) + &" ".repeat(trailing_space_count))
}

fn tokenize_input<'a>(input: &'a Input<'a>) -> Parsed<Vec<Lexeme<'a>>> {
    let (mut lexer, mut tokens) = (Lexer::new(input, false), Vec::new());
    while let Some(token) = lexer.next_token()? {
        tokens.push(Lexeme { kind: token.kind, text: input.slice(token.range) });
    }
    Ok(tokens)
}
