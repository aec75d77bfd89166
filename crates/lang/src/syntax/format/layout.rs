//! Indents lines, and aligns the equals signs and comments of adjacent lines.

use unicode_segmentation::UnicodeSegmentation;

use super::Lexeme;
use super::spacing::is_spaced;
use crate::syntax::token::{Delimiter, TokenKind};

const INDENT: &str = "  ";

/// One line. A heredoc's text is part of the line that opens it.
struct Line<'a> {
    /// The text formatted so far.
    text: String,
    /// From the equals sign on, if the value ends on this line.
    assignment: Option<String>,
    /// A comment after code.
    comment: Option<String>,
    ending: &'a str,
}

pub(super) fn format_tokens(tokens: &[Lexeme<'_>]) -> String {
    let mut indents = Indents::default();
    let lines = tokens.split_inclusive(|token| token.kind == TokenKind::Newline);
    let mut lines: Vec<Line<'_>> = lines.map(|tokens| Line::new(tokens, &mut indents)).collect();
    align_column(&mut lines, |line| &mut line.assignment);
    align_column(&mut lines, |line| &mut line.comment);
    lines.iter().flat_map(|line| [&line.text, line.ending]).collect()
}

impl<'a> Line<'a> {
    fn new(tokens: &[Lexeme<'a>], indents: &mut Indents) -> Self {
        let (tokens, ending) = match tokens {
            [tokens @ .., last] if last.kind == TokenKind::Newline => (tokens, last.text),
            _ => (tokens, ""),
        };
        let (tokens, comment) = match tokens {
            [code @ .., last] if !code.is_empty() && last.kind == TokenKind::LineComment => {
                (code, Some(last.text.to_owned()))
            }
            _ => (tokens, None),
        };
        let equals =
            tokens.iter().skip(1).position(|token| token.kind == TokenKind::Equal).map(|index| index + 1);
        let (lead, assignment) = tokens.split_at(
            equals.filter(|&index| compute_depth_change(&tokens[index..]) == 0).unwrap_or(tokens.len()),
        );
        let before_heredoc =
            lead.split(|token| token.kind == TokenKind::Open(Delimiter::Heredoc)).next().unwrap_or_default();
        let level = indents.advance_line(compute_depth_change(before_heredoc));
        let text = if lead.is_empty() { String::new() } else { INDENT.repeat(level) + &join_tokens(lead) };
        Self { text, assignment: (!assignment.is_empty()).then(|| join_tokens(assignment)), comment, ending }
    }

    fn compute_width(&self) -> usize {
        self.text.graphemes(true).count()
    }
}

fn compute_depth_change(tokens: &[Lexeme<'_>]) -> isize {
    tokens.iter().map(Lexeme::get_depth_change).sum()
}

fn join_tokens(tokens: &[Lexeme<'_>]) -> String {
    let mut text = String::new();
    let (mut before, mut left) = (None, None);
    for token in tokens {
        if left.is_some_and(|left| is_spaced(before, left, token)) {
            text.push(' ');
        }
        text.push_str(token.text);
        (before, left) = (left, Some(token));
    }
    text
}

/// Appends each line's `cell`, in one column for every run of lines that have one.
fn align_column<'a>(
    lines: &mut [Line<'a>],
    cell: impl for<'l> Fn(&'l mut Line<'a>) -> &'l mut Option<String>,
) {
    let mut cells: Vec<_> = lines
        .iter_mut()
        .map(|line| cell(line).take().map(|cell| (line.compute_width(), line, cell)))
        .collect();
    for run in cells.split_mut(Option::is_none) {
        let column = run.iter().flatten().map(|(width, ..)| width + 1).max().unwrap_or(0);
        for (width, line, cell) in run.iter_mut().flatten() {
            line.text.extend(std::iter::repeat_n(' ', column - *width));
            line.text.push_str(cell);
        }
    }
}

/// For each level of indentation, how many of the brackets that began it are still open.
#[derive(Default)]
struct Indents(Vec<usize>);

impl Indents {
    /// Returns the indentation level of a line that opens `change` more brackets than it closes.
    fn advance_line(&mut self, change: isize) -> usize {
        if change > 0 {
            self.0.push(change.unsigned_abs());
            return self.0.len() - 1;
        }
        let mut closed = change.unsigned_abs();
        while let Some(open) = self.0.pop() {
            if open > closed {
                self.0.push(open - closed);
                break;
            }
            closed -= open;
        }
        self.0.len()
    }
}
