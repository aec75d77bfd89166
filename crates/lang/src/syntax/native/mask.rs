//! Rewrites source text, byte for byte, into a form that `hcl::edit` reads correctly.
//!
//! - Comments and insignificant line breaks become spaces.
//! - Literal text becomes `x`s, a heredoc a quoted string, a number zeros, and the index in `a.0` a name.
//! - An object becomes a tuple of its keys and values, so that duplicate keys are allowed.
//!
//! The same pass rejects invalid input that `hcl::edit` would accept.

use std::ops::Range;

use crate::Diagnostic;
use crate::syntax::lexer::Lexer;
use crate::syntax::token::{Delimiter, Token, TokenKind};
use crate::syntax::{Input, MAX_NESTING, Parsed};

/// The syntactic construct that encloses a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Context {
    /// A file or block, outside its arguments' values.
    Body,
    /// The value of an argument in a body.
    Argument,
    /// An expression that is the whole input.
    Expression,
    Template,
    Parentheses,
    Arguments,
    Tuple,
    ObjectKey,
    ObjectValue,
    For,
    Interpolation,
    Directive,
}

struct Frame {
    context: Context,
    /// The offset of the opening delimiter.
    opener_offset: usize,
    /// Whether the current line or object item has any token yet.
    has_token: bool,
    /// The number of `?` tokens without a matching `:`.
    open_conditional_count: usize,
    /// The open `if`, `else` and `for` directives of a template.
    directives: Vec<(&'static str, Range<usize>)>,
}

impl Frame {
    fn new(context: Context, opener: usize) -> Self {
        Self {
            context,
            opener_offset: opener,
            has_token: false,
            open_conditional_count: 0,
            directives: Vec::new(),
        }
    }

    fn reset_context(&mut self, context: Context) {
        (self.context, self.has_token, self.open_conditional_count) = (context, false, 0);
    }
}

struct Masker<'a> {
    input: &'a Input<'a>,
    bytes: Vec<u8>,
    frame: Frame,
    outer: Vec<Frame>,
    /// The last two tokens other than comments and line breaks, most recent first.
    previous: [Option<TokenKind>; 2],
}

pub(super) fn mask_input(input: &Input<'_>, root: Context) -> Parsed<String> {
    let masker = Masker::scan_input(input, root, usize::MAX)?;
    masker.check_directives_closed()?;
    Ok(String::from_utf8(masker.bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

/// The context of the token at `offset`.
pub(super) fn find_context(input: &Input<'_>, root: Context, offset: usize) -> Context {
    Masker::scan_input(input, root, offset).map_or(root, |masker| masker.frame.context)
}

impl<'a> Masker<'a> {
    fn scan_input(input: &'a Input<'a>, root: Context, end: usize) -> Parsed<Self> {
        let (bytes, frame) = (input.text.as_bytes().to_vec(), Frame::new(root, 0));
        let mut masker = Self { input, bytes, frame, outer: Vec::new(), previous: [None; 2] };
        let mut lexer = Lexer::new(input, root == Context::Template);
        while let Some(token) = lexer.next_token()?.filter(|token| token.range.start < end) {
            match token.kind {
                TokenKind::LineComment | TokenKind::BlockComment => masker.fill_token(&token, b' '),
                TokenKind::Newline => masker.handle_line_break(&token)?,
                kind => {
                    masker.handle_token(&token)?;
                    masker.previous = [Some(kind), masker.previous[0]];
                }
            }
        }
        Ok(masker)
    }

    fn fill_token(&mut self, token: &Token, byte: u8) {
        self.bytes[token.range.clone()].fill(byte);
    }

    fn build_error(&self, token: &Token, summary: &str, detail: impl Into<String>) -> Box<Diagnostic> {
        self.input.build_error(token.range.clone(), summary, detail)
    }

    fn handle_line_break(&mut self, token: &Token) -> Parsed<()> {
        self.fill_token(token, b' ');
        let (byte, next) = match self.frame.context {
            Context::Body | Context::Argument => (b'\n', Context::Body),
            Context::ObjectValue => (b',', Context::ObjectKey),
            _ => return self.check_key_has_value(token),
        };
        self.check_value_is_complete(token)?;
        self.bytes[token.range.start] = byte;
        self.frame.reset_context(next);
        Ok(())
    }

    fn check_key_has_value(&self, token: &Token) -> Parsed<()> {
        if self.frame.context != Context::ObjectKey || !self.frame.has_token {
            return Ok(());
        }
        let detail = "Expected an equals sign and a value after the object's key, on the same line.";
        Err(self.build_error(token, "Missing key/value separator", detail))
    }

    fn check_value_is_complete(&self, end: &Token) -> Parsed<()> {
        let is_operand = matches!(
            self.previous,
            [Some(TokenKind::Name | TokenKind::Number | TokenKind::Close(_)), _]
                | [Some(TokenKind::Star), Some(TokenKind::Dot)]
        );
        if self.frame.context == Context::Body || (is_operand && self.frame.open_conditional_count == 0) {
            return Ok(());
        }
        let detail = match (self.frame.has_token, end.kind) {
            (false, _) => "Expected a value after the equals sign, on the same line.",
            (true, TokenKind::Newline) => {
                "The line ends in the middle of an expression. To continue on the next line, \
                 put the whole expression in parentheses."
            }
            (true, _) => "The expression before this is incomplete.",
        };
        Err(self.build_error(end, "Invalid expression", detail))
    }

    fn handle_token(&mut self, token: &Token) -> Parsed<()> {
        if self.handle_separator(token)? {
            return Ok(());
        }
        if let TokenKind::Close(pair) = token.kind {
            return self.close_frame(pair, token);
        }
        if !std::mem::replace(&mut self.frame.has_token, true) {
            self.handle_first_token(token)?;
        }
        match token.kind {
            TokenKind::Open(pair) => self.open_frame(pair, token),
            TokenKind::Text => self.fill_token(token, b'x'),
            TokenKind::Number if self.previous[0] == Some(TokenKind::Dot) => self.fill_token(token, b'_'),
            TokenKind::Number => self.fill_token(token, b'0'),
            TokenKind::Question => self.frame.open_conditional_count += 1,
            TokenKind::Colon => {
                self.frame.open_conditional_count = self.frame.open_conditional_count.saturating_sub(1)
            }
            _ => {}
        }
        Ok(())
    }

    /// Handles `token` if it ends a key or a value.
    fn handle_separator(&mut self, token: &Token) -> Parsed<bool> {
        let ends_key = token.kind == TokenKind::Equal
            || (token.kind == TokenKind::Colon && self.frame.open_conditional_count == 0);
        match (self.frame.context, token.kind) {
            (Context::Body, TokenKind::Equal) if self.frame.has_token => {
                self.frame.reset_context(Context::Argument)
            }
            (Context::ObjectKey, _) if ends_key => {
                self.fill_token(token, b',');
                self.frame.reset_context(Context::ObjectValue);
            }
            (Context::ObjectKey, TokenKind::Comma) => {
                self.check_key_has_value(token)?;
                return Err(self.build_error(
                    token,
                    "Invalid expression",
                    "Expected an object key before this comma.",
                ));
            }
            (Context::ObjectValue, TokenKind::Comma) => {
                self.check_value_is_complete(token)?;
                self.frame.reset_context(Context::ObjectKey);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn handle_first_token(&mut self, token: &Token) -> Parsed<()> {
        let name = if token.kind == TokenKind::Name { self.input.slice(token.range.clone()) } else { "" };
        let follows_opener = matches!(self.previous[0], Some(TokenKind::Open(_)));
        match self.frame.context {
            Context::Body if name.is_empty() => {
                let detail = "A line must start with the unquoted name of an argument or a block. An expression \
                    that continues from the line above must be in parentheses.";
                Err(self.build_error(token, "Argument or block definition required", detail))
            }
            Context::Tuple | Context::ObjectKey if name == "for" && follows_opener => self.begin_for(token),
            Context::Directive => self.handle_directive(name, token),
            _ => Ok(()),
        }
    }

    fn begin_for(&mut self, keyword: &Token) -> Parsed<()> {
        if !self.input.get_text_from(keyword.range.end).starts_with([' ', '\t', '\r', '\n', '#', '/']) {
            let detail =
                "Expected the name of a variable after \"for\". As a first key, write \"for\" in quotes.";
            return Err(self.build_error(keyword, "Invalid 'for' expression", detail));
        }
        let opener = self.frame.opener_offset;
        self.bytes[opener] = self.input.text.as_bytes()[opener];
        self.frame.context = Context::For;
        Ok(())
    }

    fn handle_directive(&mut self, keyword: &str, token: &Token) -> Parsed<()> {
        let Some(Frame { directives: open, .. }) = self.outer.last_mut() else { return Ok(()) };
        let range = token.range.clone();
        match (keyword, open.last().map(|directive| directive.0)) {
            ("if" | "for", _) if open.len() >= MAX_NESTING => {
                return Err(self.input.build_nesting_error(range, MAX_NESTING));
            }
            ("if", _) => open.push(("if", range)),
            ("for", _) => open.push(("for", range)),
            ("else", Some("if")) => {
                open.pop();
                open.push(("else", range));
            }
            ("endif", Some("if" | "else")) | ("endfor", Some("for")) => drop(open.pop()),
            ("else" | "endif" | "endfor", innermost) => {
                let detail = innermost.map_or("No directive is open here.".to_owned(), describe_expected_end);
                return Err(self.build_error(token, &format!("Unexpected {keyword} directive"), detail));
            }
            _ => {
                let detail =
                    "A directive starts with if, else, endif, for or endfor. For a literal %{, write %%{.";
                return Err(self.build_error(token, "Invalid template control keyword", detail));
            }
        }
        Ok(())
    }

    fn check_directives_closed(&self) -> Parsed<()> {
        let Some((keyword, range)) = self.frame.directives.last() else { return Ok(()) };
        Err(self.input.build_error(
            range.clone(),
            "Unexpected end of template",
            describe_expected_end(keyword),
        ))
    }

    fn open_frame(&mut self, pair: Delimiter, token: &Token) {
        let context = match pair {
            Delimiter::Paren if self.previous[0] == Some(TokenKind::Name) => Context::Arguments,
            Delimiter::Paren => Context::Parentheses,
            Delimiter::Bracket => Context::Tuple,
            Delimiter::Brace if self.frame.context == Context::Body => Context::Body,
            Delimiter::Brace => {
                self.fill_token(token, b'[');
                Context::ObjectKey
            }
            Delimiter::Quote | Delimiter::Heredoc => {
                self.fill_token(token, b'x');
                self.bytes[token.range.start] = b'"';
                Context::Template
            }
            Delimiter::Interpolation => Context::Interpolation,
            Delimiter::Directive => Context::Directive,
        };
        self.outer.push(std::mem::replace(&mut self.frame, Frame::new(context, token.range.start)));
    }

    fn close_frame(&mut self, pair: Delimiter, token: &Token) -> Parsed<()> {
        self.check_key_has_value(token)?;
        self.check_directives_closed()?;
        match self.frame.context {
            Context::ObjectValue => self.check_value_is_complete(token)?,
            Context::Directive if !self.frame.has_token => self.handle_directive("", token)?,
            _ => {}
        }
        if matches!(self.frame.context, Context::ObjectKey | Context::ObjectValue) {
            self.fill_token(token, b']');
        } else if pair == Delimiter::Heredoc {
            self.fill_token(token, b'x');
            self.bytes[token.range.end - 1] = b'"';
        }
        if let Some(outer) = self.outer.pop() {
            self.frame = outer;
        }
        Ok(())
    }
}

fn describe_expected_end(open: &str) -> String {
    let end = if open == "for" { "endfor" } else { "endif" };
    format!("Expected %{{ {end} }} to close the open {open} directive.")
}
