//! The cursor and traits for parsing addresses.

use lang::Str;

/// The error for text that is not an address of the expected kind.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a valid address: expected {expected} at character {column}")]
pub struct ParseError {
    /// The complete input.
    pub text: String,
    /// The syntax that was expected at `column`.
    pub expected: String,
    /// The position of the error in characters, starting at 1.
    pub column: usize,
}

/// An address that can be parsed as part of a longer one.
pub trait Parse: Sized {
    /// Parses one address at `cursor` and advances past it.
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError>;
}

/// A position in the text of an address. A name is consumed together with its leading dot.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    /// Parses all of `text` as one `T`.
    pub(crate) fn parse_all<T: Parse>(text: &'a str) -> Result<T, ParseError> {
        let mut cursor = Cursor { text, rest: text };
        let parsed = T::parse(&mut cursor)?;
        if cursor.is_at_end() { Ok(parsed) } else { Err(cursor.build_error("the end of the address")) }
    }

    pub(crate) fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub(crate) fn build_error(&self, expected: impl Into<String>) -> ParseError {
        let column = self.text.chars().count() - self.rest.chars().count() + 1;
        ParseError { text: self.text.to_owned(), expected: expected.into(), column }
    }

    /// Consumes `literal` if it comes next.
    pub(crate) fn consume_literal(&mut self, literal: &str) -> bool {
        self.rest.strip_prefix(literal).map(|rest| self.rest = rest).is_some()
    }

    pub(crate) fn expect_literal(&mut self, literal: &str) -> Result<(), ParseError> {
        if self.consume_literal(literal) { Ok(()) } else { Err(self.build_error(format!("`{literal}`"))) }
    }

    pub(crate) fn take_while(&mut self, predicate: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !predicate(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub(crate) fn take_bytes(&mut self, count: usize) -> Option<&'a str> {
        let (taken, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(taken)
    }

    /// Consumes the next name, if there is one.
    pub(crate) fn consume_name(&mut self) -> Option<&'a str> {
        let mut lookahead = *self;
        if self.rest.len() != self.text.len() && !lookahead.consume_literal(".") {
            return None;
        }
        let word =
            lookahead.take_while(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-' || !c.is_ascii());
        if word.is_empty() || word.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            return None;
        }
        *self = lookahead;
        Some(word)
    }

    /// Whether the next name is `keyword`.
    pub(crate) fn is_at_keyword(mut self, keyword: &str) -> bool {
        self.consume_name() == Some(keyword)
    }

    /// Consumes the next name if it is `keyword`.
    pub(crate) fn consume_keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.consume_name().is_some()
    }

    pub(crate) fn expect_keyword(&mut self, keyword: &str) -> Result<(), ParseError> {
        if self.consume_keyword(keyword) { Ok(()) } else { Err(self.build_error(format!("`{keyword}`"))) }
    }

    /// Consumes a name, or returns an error that names `expected`.
    pub(crate) fn expect_name(&mut self, expected: &str) -> Result<Str, ParseError> {
        self.consume_name().map(Str::from).ok_or_else(|| self.build_error(expected))
    }

    /// Consumes `keyword.NAME`.
    pub(crate) fn expect_keyword_and_name(&mut self, keyword: &str) -> Result<Str, ParseError> {
        self.expect_keyword(keyword)?;
        self.expect_name("a name")
    }
}

/// Deserializes an address from a string in any format, without copying the string.
pub(crate) fn deserialize_address<'de, D: serde::Deserializer<'de>, T: Parse>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct TextVisitor<T>(std::marker::PhantomData<T>);

    impl<T: Parse> serde::de::Visitor<'_> for TextVisitor<T> {
        type Value = T;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an address")
        }

        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
            Cursor::parse_all(text).map_err(E::custom)
        }
    }

    deserializer.deserialize_str(TextVisitor(std::marker::PhantomData))
}

/// Derives `FromStr`, `Debug` and serde from a type's [`Parse`] and `Display`.
macro_rules! impl_text_traits {
    (@[$($param:ident: $bound:path),*] $ty:ty) => {
        impl<$($param: $bound),*> std::str::FromStr for $ty {
            type Err = $crate::ParseError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $crate::parse::Cursor::parse_all(text)
            }
        }

        impl<$($param: $bound),*> std::fmt::Debug for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        impl<$($param: $bound),*> serde::Serialize for $ty {
            fn serialize<To: serde::Serializer>(&self, serializer: To) -> Result<To::Ok, To::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de, $($param: $bound),*> serde::Deserialize<'de> for $ty {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::parse::deserialize_address(deserializer)
            }
        }
    };
    ($($ty:ty),+) => { $($crate::parse::impl_text_traits!(@[] $ty);)+ };
}
pub(crate) use impl_text_traits;

/// A type that displays and parses as part of an address.
pub trait Address: Parse + std::fmt::Display {}

impl<T: Parse + std::fmt::Display> Address for T {}
