//! Converts `hcl::edit` errors to diagnostics. No message quotes a name or value, as the file may hold secrets.

use super::mask::{self, Context};
use crate::Diagnostic;
use crate::syntax::token::{TokenKind, measure_name, measure_number};
use crate::syntax::{Input, MAX_NESTING, MAX_OPERATOR_CHAIN};

/// The errors of `hcl::edit` that have a specific diagnostic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ErrorKind {
    NestingTooDeep,
    TooManyOperators,
    RedefinedAttribute,
    InvalidExpression,
    InvalidTraversal,
    MissingColon,
    InvalidStructure,
}

/// The message fragment that identifies each kind, in order of precedence. `hcl::edit` exposes only messages.
const ERROR_MESSAGES: [(&str, ErrorKind); 7] = [
    ("nested levels", ErrorKind::NestingTooDeep),
    ("chained binary operators", ErrorKind::TooManyOperators),
    ("redefined attribute", ErrorKind::RedefinedAttribute),
    ("invalid expression", ErrorKind::InvalidExpression),
    ("invalid traversal operator", ErrorKind::InvalidTraversal),
    ("expected `:`", ErrorKind::MissingColon),
    ("invalid structure", ErrorKind::InvalidStructure),
];

fn classify_message(message: &str) -> Option<ErrorKind> {
    ERROR_MESSAGES.iter().find(|(fragment, _)| message.contains(fragment)).map(|&(_, kind)| kind)
}

/// Builds the diagnostic for the parser's `message`. `location` is the error's offset and the masked text.
pub(super) fn build_parse_error(
    input: &Input<'_>,
    root: Context,
    message: &str,
    location: (usize, &str),
) -> Box<Diagnostic> {
    let (offset, masked) = location;
    let rest = masked.get(offset..).unwrap_or_default();
    let offset = offset + rest.len() - rest.trim_start_matches([' ', '\t']).len();
    let (found, length) = describe_token(input.get_text_from(offset));
    let range = offset..offset + length;
    let (summary, detail) = match classify_message(message) {
        Some(ErrorKind::NestingTooDeep) => return input.build_nesting_error(range, MAX_NESTING),
        Some(ErrorKind::TooManyOperators) => {
            ("Too many operators", format!("An expression may chain at most {MAX_OPERATOR_CHAIN} operators."))
        }
        Some(ErrorKind::RedefinedAttribute) => (
            "Attribute redefined",
            "This argument is already set above. Each may be set only once.".to_owned(),
        ),
        kind => {
            let (summary, expected) = describe_expected_syntax(kind, mask::find_context(input, root, offset));
            (summary, format!("Expected {expected}, but found {found}."))
        }
    };
    input.build_error(range, summary, detail)
}

/// Returns the summary of an error of `kind` in `context`, and the syntax that was expected.
fn describe_expected_syntax(kind: Option<ErrorKind>, context: Context) -> (&'static str, &'static str) {
    match context {
        _ if kind == Some(ErrorKind::InvalidExpression) => {
            ("Invalid expression", "the start of an expression")
        }
        _ if kind == Some(ErrorKind::InvalidTraversal) => {
            ("Invalid attribute name", "an attribute's name after the dot")
        }
        Context::For => {
            ("Invalid 'for' expression", "the form [for x in xs : x] or {for k, v in xs : k => v}")
        }
        _ if kind == Some(ErrorKind::MissingColon) => {
            ("Missing false expression in conditional", "a colon and a second result")
        }
        Context::Body if kind == Some(ErrorKind::InvalidStructure) => {
            ("Argument or block definition required", "an equals sign, or a block's labels and opening brace")
        }
        Context::Body => {
            ("Invalid block definition", "plain labels, an opening brace, and each item on its own line")
        }
        Context::Argument => {
            ("Missing newline after argument", "the end of the line after the argument's value")
        }
        Context::Expression => ("Extra characters after expression", "the end of the expression"),
        Context::Template => ("Invalid template", "text, an interpolation or a directive"),
        Context::Parentheses => ("Unbalanced parentheses", "a closing parenthesis"),
        Context::Arguments => ("Missing argument separator", "a comma or a closing parenthesis"),
        Context::Tuple => ("Missing item separator", "a comma or a closing bracket"),
        Context::ObjectKey => ("Missing key/value separator", "an equals sign after the object's key"),
        Context::ObjectValue => ("Missing attribute separator", "a line break, a comma or a closing brace"),
        Context::Interpolation => (
            "Extra characters after interpolation expression",
            "a closing brace (for a literal ${, write $${)",
        ),
        Context::Directive => {
            ("Invalid template directive", "a directive such as %{ if c } or %{ for x in xs }")
        }
    }
}

/// Returns a description of the token that starts `text`, and its length.
fn describe_token(text: &str) -> (String, usize) {
    let (description, length) = match (text.as_bytes(), measure_name(text)) {
        ([], _) => ("the end of the text", 0),
        ([b'\n' | b'\r', ..], _) => ("the end of the line", 0),
        ([b'"', ..] | [b'<', b'<', ..], _) => ("a string", 1),
        (bytes @ [b'0'..=b'9', ..], _) => ("a number", measure_number(bytes)),
        (_, length @ 1..) => ("a name", length),
        (bytes, _) => {
            let length =
                TokenKind::scan_punctuation(bytes).map_or(text.ceil_char_boundary(1), |(_, length)| length);
            return (format!("{:?}", &text[..length]), length);
        }
    };
    (description.to_owned(), length)
}

#[cfg(test)]
mod tests {
    use super::{ERROR_MESSAGES, ErrorKind, MAX_NESTING, MAX_OPERATOR_CHAIN, classify_message};

    /// Returns a body that `hcl::edit` rejects with an error of `kind`.
    fn build_invalid_body(kind: ErrorKind) -> String {
        match kind {
            ErrorKind::NestingTooDeep => format!("a = {}1\n", "(".repeat(4 * MAX_NESTING)),
            ErrorKind::TooManyOperators => format!("a = {}1\n", "1 + ".repeat(4 * MAX_OPERATOR_CHAIN)),
            ErrorKind::RedefinedAttribute => "a = 1\na = 2\n".into(),
            ErrorKind::InvalidExpression => "a = ?\n".into(),
            ErrorKind::InvalidTraversal => "a = b.?\n".into(),
            ErrorKind::MissingColon => "a = (b ? c)\n".into(),
            ErrorKind::InvalidStructure => "a ?\n".into(),
        }
    }

    #[test]
    fn table_matches_library_messages() {
        for (_, kind) in ERROR_MESSAGES {
            let text = build_invalid_body(kind);
            let parse = || hcl::edit::parser::parse_body(&text).unwrap_err();
            let error = stacker::grow(super::super::ALLOCATED_STACK_BYTES, parse);
            assert_eq!(classify_message(error.message()), Some(kind), "{}", error.message());
        }
    }
}
