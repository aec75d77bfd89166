//! `terraform` blocks.

use std::collections::BTreeMap;

use lang::{Block, BodySpec, Content, Dialect, Expr, Str};

use super::files::Settings;
use super::requirements::decode_requirement;
use super::{Backend, Module};
use crate::{Constraints, Reader};

const TERRAFORM: BodySpec = BodySpec::new(
    &["required_version", "experiments", "language"],
    &[
        ("required_providers", &[]),
        ("provider_meta", &["provider"]),
        ("encryption", &[]),
        ("backend", &["type"]),
        ("state_store", &["type"]),
        ("cloud", &[]),
    ],
);

/// Reads all the `terraform` blocks into `module`.
pub(super) fn decode_settings(reader: &mut Reader, settings: &Settings, module: &mut Module) {
    let mut required_versions = Vec::new();
    for blocks in std::iter::once(&settings.base).chain(&settings.overrides) {
        let contents: Vec<Content> =
            blocks.iter().map(|block| reader.decode_body(&block.body, &TERRAFORM)).collect();
        let versions: Vec<Expr> =
            contents.iter().filter_map(|content| content.expr("required_version").cloned()).collect();
        if !versions.is_empty() {
            required_versions = versions;
        }
        read_layer(reader, &contents, module);
    }
    for expr in &required_versions {
        check_version(reader, expr);
    }
}

/// Decodes the base files, or one override file, and merges the result into `module`.
fn read_layer(reader: &mut Reader, contents: &[Content], module: &mut Module) {
    let blocks = |kinds: &'static [&str]| {
        contents.iter().flat_map(|content| &content.blocks).filter(|block| kinds.contains(&&*block.kind))
    };
    if let Some(block) = reader.take_first_block(blocks(&["required_providers"]), "required_providers") {
        for entry in block.body.extract_attributes(&mut reader.diagnostics) {
            decode_requirement(reader, &entry, module);
        }
    }
    if let Some(block) = reader.take_first_block(blocks(&["backend", "cloud"]), "backend or cloud") {
        let kind = block.labels.first().unwrap_or(&block.kind).clone();
        module.backend = Some(Backend { kind, body: block.body.clone(), span: block.span.clone() });
    }
    if let Some(block) = reader.take_first_block(blocks(&["encryption"]), "encryption") {
        module
            .encryption
            .get_or_insert_default()
            .merge_overrides(super::Encryption::decode(reader, &block.body));
    }
    for block in blocks(&["state_store"]) {
        let detail = "`state_store` is an experimental feature of Terraform, which Cairn does not implement. Use a \
                      `backend` block.";
        reader.report_error(&block.span, "Unsupported experiment", detail);
    }
    let mut metas = BTreeMap::new();
    for block in blocks(&["provider_meta"]) {
        if let Some(name) = decode_provider_meta(reader, block) {
            reader.add_declaration(&mut metas, name, block.clone(), "provider_meta block");
        }
    }
    module.provider_meta.extend(metas.into_iter().map(|(name, block)| (name, block.body)));
    for content in contents {
        check_language(reader, content);
    }
}

/// OpenTofu checks `required_version` only in `.tofu` files, which Terraform never reads.
fn check_version(reader: &mut Reader, expr: &Expr) {
    let dialect = Dialect::Terraform.resolve_at(&expr.span);
    if dialect == Dialect::Terraform && reader.dialect == Dialect::OpenTofu {
        return;
    }
    check_version_constraint(reader, expr, dialect);
}

/// Reports an error if the constraints in `expr` exclude every release of `dialect` that Cairn implements.
pub fn check_version_constraint(reader: &mut Reader, expr: &Expr, dialect: Dialect) {
    if let Some(constraints) = reader.decode_constraints(expr, Constraints::parse_for_module)
        && let Some(detail) = super::language::describe_version_conflict(&constraints, dialect)
    {
        let summary = format!("Unsupported {} language version", dialect.product_name());
        reader.report_error(&expr.span, summary, detail);
    }
}

fn check_language(reader: &mut Reader, content: &Content) {
    if let Some(expr) = content.expr("language")
        && expr.as_keyword().as_deref() != Some("TF2021")
    {
        let detail = "The only edition is TF2021, written without quotes.";
        reader.report_error(&expr.span, "Invalid language edition", detail);
    }
    super::language::reject_experiments(reader, content);
}

/// Checks that the block's arguments are constants, and returns its provider's local name.
fn decode_provider_meta(reader: &mut Reader, block: &Block) -> Option<Str> {
    for attribute in block.body.extract_attributes(&mut reader.diagnostics) {
        reader.evaluate_constant(&attribute.expr);
    }
    reader.validate_local_name(block.labels.first()?, &block.span)
}
