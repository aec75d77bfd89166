//! The warning for heredocs, the only construct whose value depends on line endings.

use std::sync::Arc;

use super::input::Input;
use super::lexer::Lexer;
use super::token::{Delimiter, TokenKind};
use crate::{Diagnostic, SourceFile};

/// Returns a warning for the first heredoc in `file` with CRLF line endings. The value keeps them, as in
/// Terraform: removing them would change objects that Terraform created from the same file.
pub fn check_line_endings(file: &Arc<SourceFile>) -> Option<Diagnostic> {
    if super::is_json(file) || file.text.len() > super::MAX_SOURCE_BYTES || !file.text.contains("\r\n") {
        return None;
    }
    let input = Input::from_file(file);
    let mut lexer = Lexer::new(&input, false);
    let opening = std::iter::from_fn(|| lexer.next_token().ok()?).find(|token| {
        token.kind == TokenKind::Open(Delimiter::Heredoc) && input.text[..token.range.end].ends_with("\r\n")
    })?;
    let detail = "This file has CRLF line endings, so each line of its heredocs ends in \"\\r\\n\", as in Terraform. \
                  Save it with LF line endings to get the same values on every machine.";
    let marker = input.to_span(opening.range.start..opening.range.end - "\r\n".len());
    Some(Diagnostic::warning("Carriage returns in a heredoc", detail).at(&marker))
}
