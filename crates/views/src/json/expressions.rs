//! Bodies and expressions in the `configuration` of a JSON plan.

use lang::schema::{Block, Nesting};
use lang::{Body, BodySpec, Expr, Reference, Step};
use serde_json::{Map, Value as Json, json};

use super::configuration::{Configurations, convert_to_json};
use super::remove_empty_members;
use crate::secrets::Secrets;

impl Configurations<'_> {
    /// Without a `schema`, every constant is treated as sensitive except `region`, which cost estimation tools need.
    pub(super) fn describe_body(&self, body: &Body, schema: Option<&Block>) -> Json {
        let kinds = schema
            .map_or_else(|| body.collect_block_types(), |schema| schema.blocks.keys().cloned().collect());
        let nested = |kind: &str| schema.and_then(|schema| schema.blocks.get(kind));
        let labels = |kind: &str| {
            nested(kind).filter(|block| block.nesting == Nesting::Map).map_or(&[][..], |_| &["key"])
        };
        let expected: Vec<_> = kinds.iter().map(|kind| (kind.as_str(), labels(kind))).collect();
        // The body was validated during planning, so the only diagnostics are for `dynamic` blocks, which the format
        // omits.
        let diagnostics = &mut Vec::new();
        let (content, rest) = body.extract_partial_content(&BodySpec::new(&[], &expected), diagnostics);
        let mut members = Map::new();
        for attribute in rest.extract_attributes(diagnostics) {
            let is_secret = schema.map_or(attribute.name != "region", |schema| {
                schema.attributes.get(&attribute.name).is_some_and(contains_secret)
            });
            members.insert(attribute.name.to_string(), self.describe_expression(&attribute.expr, is_secret));
        }
        // An attribute that is a collection of objects may be written as blocks.
        for kind in rest.collect_block_types() {
            let (written, _) =
                rest.extract_partial_content(&BodySpec::new(&[], &[(&kind, &[])]), diagnostics);
            let references = written.blocks.iter().flat_map(|block| block.body.collect_references());
            let references: Vec<_> =
                references.flat_map(|reference| list_reference_prefixes(&reference)).collect();
            members.insert(kind.to_string(), remove_empty_members(json!({"references": references})));
        }
        for block in content.blocks {
            let nested = nested(&block.kind);
            let inner = self.describe_body(&block.body, nested.map(|nested| &nested.block));
            let slot = members.entry(block.kind.as_str()).or_insert(Json::Null);
            match (nested.map(|nested| nested.nesting), block.labels.first(), slot) {
                (Some(Nesting::Single | Nesting::Group), _, slot) => *slot = inner,
                (_, Some(key), slot @ (Json::Null | Json::Object(_))) => slot[key.as_str()] = inner,
                (_, _, Json::Array(blocks)) => blocks.push(inner),
                (_, _, slot) => *slot = json!([inner]),
            }
        }
        members.into()
    }

    pub(super) fn describe_expression(&self, expr: &Expr, is_secret: bool) -> Json {
        let references: Vec<_> = expr.collect_references().iter().flat_map(list_reference_prefixes).collect();
        if !references.is_empty() {
            return json!({"references": references});
        }
        match lang::eval_constant(expr) {
            Ok(value) if self.is_visible(is_secret) => {
                json!({"constant_value": convert_to_json(&value, self.secrets)})
            }
            _ => json!({}),
        }
    }

    pub(super) fn is_visible(&self, is_secret: bool) -> bool {
        !is_secret || self.secrets == Secrets::Show
    }
}

fn contains_secret(attribute: &lang::schema::Attribute) -> bool {
    let mut members = attribute.nested.iter().flat_map(|nested| nested.attributes.values());
    attribute.sensitive || attribute.write_only || members.any(contains_secret)
}

/// Returns `reference` and each of its prefixes, down to the referenced object.
fn list_reference_prefixes(reference: &Reference) -> Vec<String> {
    let name_steps = match reference.root.as_str() {
        "data" | "ephemeral" => 2,
        "self" => 0,
        "module" if matches!(reference.steps.get(1), Some(Step::Key(_) | Step::Index(_))) => 2,
        _ => 1,
    };
    let shortened =
        |length| Reference { steps: reference.steps[..length].to_vec(), ..reference.clone() }.to_string();
    (name_steps.min(reference.steps.len())..=reference.steps.len()).rev().map(shortened).collect()
}
