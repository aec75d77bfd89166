//! Assertions shared by the fuzz targets. Run a target from the repository root, on stable Rust:
//!
//! ```text
//! mkdir -p .fuzz/corpus/native
//! cargo fuzz run --fuzz-dir .fuzz -s none native .fuzz/corpus/native .fuzz/seeds/native
//! ```
//!
//! Expressions are evaluated as constants, so that no input can call a function that reads files.

use lang::{Body, BodySpec, Diagnostic, Expr, Value};

const SPEC: BodySpec =
    BodySpec::new(&["a", "type"], &[("b", &[]), ("c", &["x", "y"]), ("dynamic", &["type"])]);

/// Asserts that each of `errors` has a span and renders without terminal escape sequences.
pub fn check_errors(errors: &[Diagnostic]) {
    for error in errors {
        assert!(error.span.is_some(), "{error}");
        assert!(!error.render(false).contains('\x1b'));
    }
}

/// Runs every static analysis on `expr`, and returns its value if it is constant.
pub fn check_expr(expr: &Expr) -> Option<Value> {
    let outer_range = expr.span.range();
    expr.visit_preorder(&mut |inner| {
        let inner_range = inner.span.range();
        assert!(
            outer_range.start <= inner_range.start && inner_range.end <= outer_range.end,
            "{inner_range:?} is outside {outer_range:?}"
        );
    });
    drop((expr.as_reference(), expr.as_call(), lang::Constraint::parse(expr)));
    lang::eval_constant(expr).map_err(|errors| check_errors(&errors)).ok()
}

/// Runs every accessor on `body`, and returns the values of its arguments at any depth.
pub fn check_body(body: &Body) -> Vec<Option<Value>> {
    let mut errors = Vec::new();
    drop(body.merge_overrides(body).collect_references());
    let blocks = body.extract_content(&SPEC, &mut errors).blocks;
    let attributes = body.extract_attributes(&mut errors);
    check_errors(&errors);
    let values = attributes.iter().map(|attribute| check_expr(&attribute.expr));
    values.chain(blocks.iter().flat_map(|block| check_body(&block.body))).collect()
}
