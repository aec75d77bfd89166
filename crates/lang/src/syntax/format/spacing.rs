//! Determines whether a space separates two tokens on a line.

use super::Lexeme;
use crate::syntax::token::Delimiter::{Brace, Bracket, Directive, Heredoc, Interpolation, Paren, Quote};
use crate::syntax::token::TokenKind::{
    Bang, Close, Colon, Comma, Dot, DoubleColon, Ellipsis, Equal, Minus, Name, Number, Open, Operator,
    Question, Star, Text,
};

/// Whether a space separates `left` and `right`. `before` is the token that precedes `left`.
pub(super) fn is_spaced(before: Option<&Lexeme<'_>>, left: &Lexeme<'_>, right: &Lexeme<'_>) -> bool {
    match (left.kind, right.kind) {
        (Name, Open(Paren) | DoubleColon) | (DoubleColon, Name) | (Dot, _) | (_, Dot | Comma | Ellipsis) => {
            false
        }
        (Comma, _) => true,
        (Text | Open(Quote | Heredoc), _) | (_, Text | Close(Quote | Heredoc)) => false,
        (Name, _) if left.text == "in" && before.is_some_and(|token| token.kind == Name) => true,
        (Name | Number, Open(Bracket)) => false,
        (_, Open(Bracket)) if left.get_depth_change() < 0 => false,
        (Minus, _) => before.is_some_and(makes_minus_binary),
        (Open(Brace), Close(Brace)) => false,
        (Open(Brace), _) | (_, Close(Brace)) => true,
        (Open(Interpolation | Directive), Open(Brace)) | (Close(Brace), Close(Interpolation | Directive)) => {
            true
        }
        (Close(Interpolation | Directive), Open(Interpolation | Directive)) | (Bang, _) => false,
        _ => left.get_depth_change() <= 0 && right.get_depth_change() >= 0,
    }
}

fn makes_minus_binary(before: &Lexeme<'_>) -> bool {
    match before.kind {
        Open(Paren | Brace | Bracket) | Equal | Colon | Comma | Question | Star | Minus | Bang => false,
        Operator => before.text == "=>",
        _ => true,
    }
}

impl Lexeme<'_> {
    /// 1 for an opening bracket of any kind, -1 for a closing one.
    pub(super) fn get_depth_change(&self) -> isize {
        match self.kind {
            Open(Quote | Heredoc) | Close(Quote | Heredoc) => 0,
            Open(_) => 1,
            Close(_) => -1,
            _ => 0,
        }
    }
}
