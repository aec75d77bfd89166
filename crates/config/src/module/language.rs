//! Language versions, and OpenTofu's `language` block.

use lang::{Block, BodySpec, Diagnostic, Dialect, Span};

use crate::{Constraints, Reader, Version};

const LANGUAGE: BodySpec = BodySpec::new(&["edition", "experiments"], &[("compatible_with", &[])]);

/// Returns a message if `constraints` exclude every release of `dialect` whose language Cairn implements. Each 1.x
/// release accepts the configurations of the earlier ones.
pub(super) fn describe_version_conflict(constraints: &Constraints, dialect: Dialect) -> Option<String> {
    let oldest = match dialect {
        Dialect::Terraform => Version::new(1, 0, 0),
        Dialect::OpenTofu => Version::new(1, 6, 0),
    };
    let (product, newest) = (dialect.product_name(), Version::parse(dialect.version()).ok()?);
    (!constraints.allows_any_version(&oldest, &newest)).then(|| {
        format!(
            "Cairn implements the language of {product} {oldest} to {newest}, all of which this excludes."
        )
    })
}

/// Returns an error if a `language` block among `blocks` excludes the releases of OpenTofu that Cairn implements.
pub(super) fn check_compatibility(blocks: &[Block]) -> Option<Diagnostic> {
    let mut reader = Reader::default();
    blocks
        .iter()
        .filter(|block| &*block.kind == "language")
        .flat_map(|block| decode_constraints(&mut reader, block))
        .find_map(|(constraints, span)| {
            let detail = describe_version_conflict(&constraints, Dialect::OpenTofu)?;
            Some(Diagnostic::error("Incompatible module", detail).at(&span))
        })
}

/// Reports the errors of a `language` block.
pub(super) fn check_language(reader: &mut Reader, block: &Block) {
    decode_constraints(reader, block);
    let content = reader.decode_body(&block.body, &LANGUAGE);
    reader.find_single_block(&content, "compatible_with");
    if let Some(expr) = content.expr("edition")
        && expr.as_keyword().as_deref() != Some("tofu2024")
    {
        let detail = "The only edition is tofu2024, written without quotes.";
        reader.report_error(&expr.span, "Invalid language edition", detail);
    }
    reject_experiments(reader, &content);
}

/// Reports an error for each element of the `experiments` argument in `content`.
pub(super) fn reject_experiments(reader: &mut Reader, content: &lang::Content) {
    reader.decode_list_argument(content, "experiments", |reader, expr| {
        let detail = "Cairn does not implement experimental language features.";
        reader.fail_with_error::<()>(&expr.span, "Unsupported experiment", detail)
    });
}

pub(super) fn build_symbols_error(span: &Span) -> Diagnostic {
    let detail = "Symbol libraries are an experimental feature of OpenTofu, which Cairn does not implement.";
    Diagnostic::error("Unsupported experiment", detail).at(span)
}

/// Decodes the `opentofu` argument of each `compatible_with` block. Other arguments are for other software.
fn decode_constraints(reader: &mut Reader, language: &Block) -> Vec<(Constraints, Span)> {
    let content = language.body.extract_partial_content(&LANGUAGE, &mut Vec::new()).0;
    let decode = |block: &Block| {
        let arguments = reader.decode_partial_body(&block.body, &BodySpec::new(&["opentofu"], &[])).0;
        let expr = arguments.expr("opentofu")?;
        Some((reader.decode_constraints(expr, Constraints::parse_for_module)?, expr.span.clone()))
    };
    content.iter_blocks("compatible_with").filter_map(decode).collect()
}
