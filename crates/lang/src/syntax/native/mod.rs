//! The native syntax. `hcl::edit` parses it, and only this module lowers that library's tree to [`Expr`].
//!
//! `hcl::edit` rejects some valid text, accepts some invalid text, misparses some templates and is quadratic
//! in an object's key count. It is therefore given a [masked copy](mask) of the same length that keeps only
//! the structure. Its spans remain valid, and every name, number and string is read from the original.

mod access;
mod errors;
mod lower;
mod mask;
mod template;
mod text;

use hcl::edit::parser;

use super::{Body, Expr, Input, Parsed};
use lower::Lowering;
use mask::Context;

/// The stack bytes that parsing and lowering require at the nesting limit.
const REQUIRED_STACK_BYTES: usize =
    if matches!(env!("OPT_LEVEL").as_bytes(), b"0") { 16 << 20 } else { 3 << 19 };
const ALLOCATED_STACK_BYTES: usize = 32 << 20;

pub(super) fn parse_body(input: &Input<'_>) -> Parsed<Body> {
    parse_and_lower(input, Context::Body, parser::parse_body, |lowering, body| {
        lowering.lower_body(body, input.to_span(0..0))
    })
}

pub(super) fn parse_expression(input: &Input<'_>) -> Parsed<Expr> {
    parse_and_lower(input, Context::Expression, parser::parse_expr, Lowering::lower_expr)
}

/// Parses a template that is nested `depth` levels deep in a larger expression.
pub(super) fn parse_template(input: &Input<'_>, depth: usize) -> Parsed<Expr> {
    parse_and_lower(input, Context::Template, parser::parse_template, |lowering, template| {
        lowering.with_nesting(depth + 1, 0..0, |lowering| lowering.lower_bare_template(template))
    })
}

fn parse_and_lower<'a, Tree, T>(
    input: &'a Input<'a>,
    root: Context,
    parser: fn(&str) -> Result<Tree, parser::Error>,
    lower: impl FnOnce(&mut Lowering<'a>, &Tree) -> Parsed<T>,
) -> Parsed<T> {
    let masked = mask::mask_input(input, root)?;
    // `parse_expr` rejects leading and trailing whitespace.
    let shift = masked.len() - masked.trim_start().len();
    stacker::maybe_grow(REQUIRED_STACK_BYTES, ALLOCATED_STACK_BYTES, || match parser(masked.trim()) {
        Ok(tree) => lower(&mut Lowering::new(input, shift), &tree),
        Err(error) => {
            let location = (shift + error.location().offset(), masked.as_str());
            Err(errors::build_parse_error(input, root, error.message(), location))
        }
    })
}
