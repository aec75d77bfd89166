//! Decodes each block of the deployment language.

use std::collections::BTreeMap;

use lang::{Block, BodySpec, Content, Diagnostic, Expr, Str};

use super::{
    Category, Deployment, Group, IdentityToken, PublishOutput, Rule, RuleCheck, Store, StoreKind,
    UpstreamInput,
};
use crate::Reader;

const DEPLOYMENT: BodySpec =
    BodySpec::new(&["inputs", "variables", "deployment_group", "destroy", "import", "migrate"], &[]);
const VARSET: BodySpec = BodySpec::new(&["id", "name"], &[]).with_required(&["category"]);
const TFVARS: BodySpec = BodySpec::new(&[], &[]).with_required(&["path"]);
const TOKEN: BodySpec = BodySpec::new(&[], &[]).with_required(&["audience"]);
const GROUP: BodySpec = BodySpec::new(&["auto_approve_checks", "failure_tolerance", "eager_plan"], &[]);
const RULE: BodySpec = BodySpec::new(&["description"], &[("check", &[])]);
const CHECK: BodySpec = BodySpec::new(&[], &[]).with_required(&["condition", "reason"]);
const PUBLISH: BodySpec = BodySpec::new(&["description"], &[]).with_required(&["value"]);
const UPSTREAM: BodySpec = BodySpec::new(&[], &[]).with_required(&["type", "source"]);

pub(super) fn decode_deployment(
    reader: &mut Reader,
    block: &Block,
    name: &Str,
    groups: &BTreeMap<Str, Group>,
) -> Deployment {
    let content = reader.decode_body(&block.body, &DEPLOYMENT);
    Deployment {
        name: name.clone(),
        inputs: decode_inputs(reader, &content),
        group: content
            .expr("deployment_group")
            .and_then(|expr| decode_block_reference(reader, expr, "deployment_group", groups)),
        destroy: content.expr("destroy").cloned(),
        import: content.expr("import").or(content.expr("migrate")).cloned(),
        span: block.span.clone(),
    }
}

/// Decodes `inputs`, or its deprecated name `variables`.
fn decode_inputs(reader: &mut Reader, content: &Content) -> Option<Expr> {
    let Some(deprecated) = content.attributes.get("variables") else {
        return content.expr("inputs").cloned();
    };
    match content.attributes.get("inputs") {
        Some(current) => reader.report_duplicate(&deprecated.span, &current.span, "inputs"),
        None => {
            reader.report_warning(&deprecated.name_span, "variables is deprecated", "Rename it to inputs.")
        }
    }
    Some(deprecated.expr.clone())
}

/// Decodes `KIND.NAME`, `"KIND.NAME"` or `"NAME"` to a name, which must be a key of `declared`.
fn decode_block_reference<T>(
    reader: &mut Reader,
    expr: &Expr,
    kind: &str,
    declared: &BTreeMap<Str, T>,
) -> Option<Str> {
    let text = match expr.as_reference() {
        Some(reference) => reference.to_string().into(),
        None => reader.decode_string(expr)?,
    };
    let name = text.strip_prefix(kind).and_then(|rest| rest.strip_prefix('.')).unwrap_or(&text);
    if !declared.contains_key(name) {
        let error =
            Diagnostic::error(format!("Undeclared {kind}"), format!("No {kind} block is named {name:?}."));
        reader
            .diagnostics
            .push(error.at(&expr.span).with_suggestion(name, declared.keys().map(|key| &**key)));
        return None;
    }
    Some(name.into())
}

pub(super) fn decode_store(reader: &mut Reader, block: &Block, label: &Str) -> Option<Store> {
    let is_varset =
        reader.match_choice(block.labels.first()?, &block.span, &[("varset", true), ("tfvars", false)])?;
    let kind = if is_varset {
        decode_varset(reader, block)?
    } else {
        StoreKind::Tfvars { path: reader.decode_body(&block.body, &TFVARS).expr("path")?.clone() }
    };
    Some(Store { label: label.clone(), kind, span: block.span.clone() })
}

fn decode_varset(reader: &mut Reader, block: &Block) -> Option<StoreKind> {
    let content = reader.decode_body(&block.body, &VARSET);
    let Some(set) = content.expr("id").xor(content.expr("name")) else {
        return reader.fail_with_error(
            &block.span,
            "Invalid store",
            "Set exactly one of \"id\" and \"name\".",
        );
    };
    let expr = content.expr("category")?;
    let keyword = reader.decode_string(expr)?;
    let category = reader.match_choice(
        &keyword,
        &expr.span,
        &[("terraform", Category::Terraform), ("env", Category::Env)],
    )?;
    Some(StoreKind::Varset { set: set.clone(), category })
}

pub(super) fn decode_identity_token(
    reader: &mut Reader,
    block: &Block,
    label: &Str,
) -> Option<IdentityToken> {
    let audience = reader.decode_body(&block.body, &TOKEN).expr("audience")?.clone();
    Some(IdentityToken { label: label.clone(), audience, span: block.span.clone() })
}

pub(super) fn decode_group(
    reader: &mut Reader,
    block: &Block,
    name: &Str,
    rules: &BTreeMap<Str, Rule>,
) -> Group {
    let content = reader.decode_body(&block.body, &GROUP);
    let rule = |reader: &mut Reader, expr: &Expr| {
        decode_block_reference(reader, expr, "deployment_auto_approve", rules)
    };
    Group {
        name: name.clone(),
        rules: reader.decode_list_argument(&content, "auto_approve_checks", rule),
        failure_tolerance: content.expr("failure_tolerance").cloned(),
        eager_plan: content.expr("eager_plan").cloned(),
        span: block.span.clone(),
    }
}

pub(super) fn decode_rule(reader: &mut Reader, block: &Block, name: &Str) -> Rule {
    let content = reader.decode_body(&block.body, &RULE);
    if content.blocks.is_empty() {
        reader.report_error(&block.span, "Missing check block", "A rule needs at least one check block.");
    }
    let check = |block: &Block| {
        let content = reader.decode_body(&block.body, &CHECK);
        let (condition, reason) = (content.expr("condition")?.clone(), content.expr("reason")?.clone());
        Some(RuleCheck { condition, reason, span: block.span.clone() })
    };
    Rule {
        name: name.clone(),
        checks: content.blocks.iter().filter_map(check).collect(),
        span: block.span.clone(),
    }
}

pub(super) fn decode_publish_output(reader: &mut Reader, block: &Block, name: &Str) -> Option<PublishOutput> {
    let value = reader.decode_body(&block.body, &PUBLISH).expr("value")?.clone();
    Some(PublishOutput { name: name.clone(), value, span: block.span.clone() })
}

pub(super) fn decode_upstream_input(
    reader: &mut Reader,
    block: &Block,
    label: &Str,
) -> Option<UpstreamInput> {
    let content = reader.decode_body(&block.body, &UPSTREAM);
    let expr = content.expr("type")?;
    let keyword = reader.decode_string(expr)?;
    reader.match_choice(&keyword, &expr.span, &[("stack", ())])?;
    Some(UpstreamInput {
        label: label.clone(),
        source: content.expr("source")?.clone(),
        span: block.span.clone(),
    })
}
