//! Tests of the language through its public interface.

#![allow(clippy::unwrap_used)]

mod bodies;
mod codecs;
mod conformance;
mod constraints;
mod decoding;
mod diagnostics;
mod evaluation;
mod formatting;
mod functions;
mod incremental_parsing;
mod json_syntax;
mod loops;
mod native_syntax;
mod reuse;
mod secrets;
mod support;
mod syntax_properties;
mod value_properties;
