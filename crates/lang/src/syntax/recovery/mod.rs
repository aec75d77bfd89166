//! Recovers from syntax errors. The parser stops at the first one, so a broken file is split into items, and each
//! is parsed separately.

mod items;
mod tokens;

use std::sync::Arc;

use foldhash::HashSet;

pub use items::{FileStructure, Item, ItemKind};

use super::body::Form;
use super::incremental::Edit;
use crate::{Attribute, Block, Body, Diagnostic, Diagnostics, Expr, ExprKind, SourceFile, Span};

/// The maximum size of a file for which more than the first syntax error is reported.
pub const MAX_RECOVERED_BYTES: usize = 4 << 20;

/// The maximum number of syntax errors that are reported for one file.
pub const MAX_SYNTAX_ERRORS: usize = 100;

/// Returns the valid parts of `file`, and the error of each innermost invalid item. An argument with an invalid value
/// is kept, as [`ExprKind::Invalid`]. The blocks that `edit` did not touch are not parsed.
pub(super) fn recover_file(file: &Arc<SourceFile>, edit: Option<&Edit<'_>>) -> (Body, Diagnostics) {
    let mut errors = Vec::new();
    let body = recover_body(&FileStructure::new(file).items, Span::new(file, 0..0), edit, &mut errors);
    (body, errors)
}

fn recover_body(items: &[Item], span: Span, edit: Option<&Edit<'_>>, errors: &mut Diagnostics) -> Body {
    let (mut attributes, mut blocks) = (Vec::new(), Vec::new());
    for item in items {
        if let Some(block) = edit.and_then(|edit| edit.find_unchanged_block(item.get_line_range())) {
            blocks.push(block);
            continue;
        }
        match item.parse_body() {
            Ok(body) => {
                attributes.extend_from_slice(body.as_parts().0);
                blocks.extend_from_slice(body.as_parts().1);
            }
            Err(_) if errors.len() >= MAX_SYNTAX_ERRORS => break,
            Err(error) => {
                let error_count = errors.len();
                match item.kind {
                    ItemKind::Argument(_) => attributes.push(build_invalid_attribute(item, &error)),
                    ItemKind::Block(..) => blocks.push(recover_block(item, errors)),
                    ItemKind::Other => {}
                }
                if errors.len() == error_count {
                    errors.push(*error);
                }
            }
        }
    }
    let mut names = HashSet::default();
    attributes.retain(|attribute| names.insert(attribute.name.clone()));
    Body::new(Form::Native { attributes, blocks }, span)
}

fn build_invalid_attribute(item: &Item, error: &Diagnostic) -> Attribute {
    let expr = Expr { kind: ExprKind::Invalid(Arc::new(error.clone())), span: item.span.clone() };
    let name_span = Span::new(item.span.file(), item.name_range());
    Attribute { name: item.name.clone(), expr, span: item.span.clone(), name_span }
}

fn recover_block(item: &Item, errors: &mut Diagnostics) -> Block {
    let file = item.span.file();
    let (labels, label_spans): (_, Vec<_>) =
        item.labels.iter().map(|(label, range)| (label.clone(), Span::new(file, range.clone()))).unzip();
    let name_span = Span::new(file, item.name_range());
    let span = name_span.extend_to(label_spans.last().unwrap_or(&name_span));
    let body = recover_body(item.children(), span.clone(), None, errors);
    Block { kind: item.name.clone(), labels, label_spans, body, span }
}
