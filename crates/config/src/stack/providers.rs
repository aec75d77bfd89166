//! A stack's `required_providers` and `provider` blocks.

use std::collections::{BTreeMap, BTreeSet};

use lang::{Attribute, Block, BodySpec, CollectSorted, Diagnostic, Expr, Span, Str};
use stackaddrs::ProviderSource;

use super::{Provider, RequiredProvider, Stack};
use crate::{Constraints, Reader};

const PROVIDER: BodySpec = BodySpec::new(&["for_each"], &[("config", &[])]);

pub(super) fn decode_requirements(reader: &mut Reader, blocks: &[Block]) -> BTreeMap<Str, RequiredProvider> {
    let mut required = BTreeMap::new();
    let blocks = blocks.iter().filter(|block| &*block.kind == "required_providers");
    let block = reader.take_first_block(blocks, "required_providers");
    let entries =
        block.map(|block| block.body.extract_attributes(&mut reader.diagnostics)).unwrap_or_default();
    let mut spans_by_source = BTreeMap::new();
    for entry in entries {
        let Some(decl) = decode_requirement(reader, &entry) else { continue };
        if let Some(first) = spans_by_source.insert(decl.source.clone(), decl.span.clone()) {
            reader.report_duplicate(
                &decl.span,
                &first,
                format_args!("local name for {}", decl.source.to_short_string()),
            );
        }
        required.insert(entry.name, decl);
    }
    let source = ProviderSource::builtin();
    if !spans_by_source.contains_key(&source) {
        let span = block.map_or_else(|| Span::from_name("<built-in>"), |block| block.span.clone());
        let builtin = RequiredProvider { source, version: Constraints::default(), span };
        required.entry("terraform".into()).or_insert(builtin);
    }
    required
}

/// Formats an entry of a stack's `required_providers` that accepts every version of `source`.
pub fn format_provider_requirement(local_name: &str, source: &ProviderSource) -> String {
    match source.is_builtin() {
        true => format!("{local_name} = {{ source = \"{source}\" }}"),
        false => {
            format!("{local_name} = {{ source = \"{}\", version = \">= 0\" }}", source.to_short_string())
        }
    }
}

fn decode_requirement(reader: &mut Reader, entry: &Attribute) -> Option<RequiredProvider> {
    reader.validate_identifier(&entry.name, &entry.name_span, "provider")?;
    let fields = reader.decode_fields(&entry.expr, &["source", "version"]);
    let report_missing = |reader: &mut Reader, name: &str| {
        let example = if name == "source" { format!("hashicorp/{}", entry.name) } else { ">= 1.0".into() };
        let detail =
            format!("The requirement for {} needs a {name}, as in `{name} = \"{example}\"`.", entry.name);
        reader.report_error(&entry.expr.span, "Missing required attribute", detail);
    };
    let Some(source) = fields.get("source") else {
        report_missing(reader, "source");
        return None;
    };
    let source = reader.decode_provider_source(source)?;
    if !source.is_builtin() && !fields.contains_key("version") {
        report_missing(reader, "version");
    }
    let version = fields.get("version").and_then(|expr| reader.decode_provider_version(&source, expr));
    Some(RequiredProvider { source, version: version.unwrap_or_default(), span: entry.span.clone() })
}

pub(super) fn decode_provider(reader: &mut Reader, block: &Block, stack: &Stack) -> Option<Provider> {
    let content = reader.decode_body(&block.body, &PROVIDER);
    let local_name = reader.decode_label(block, 0)?;
    let Some(required) = stack.required_providers.get(&local_name) else {
        let detail = format!("This stack's required_providers block has no entry named {local_name}.");
        let requirement =
            format_provider_requirement(&local_name, &ProviderSource::from_local_name(&local_name));
        let error = Diagnostic::error("Undeclared provider local name", detail)
            .at(&block.span)
            .with_note(format!("an entry has the form `{requirement}`"));
        reader
            .diagnostics
            .push(error.with_suggestion(&local_name, stack.required_providers.keys().map(|name| &**name)));
        return None;
    };
    Some(Provider {
        local_name,
        name: reader.decode_label(block, 1)?,
        source: required.source.clone(),
        for_each: content.expr("for_each").cloned(),
        config: reader.get_config_body(&content, block),
        span: block.span.clone(),
    })
}

impl Stack {
    /// Returns the local names of the providers that this stack configures or whose functions it calls.
    pub fn list_used_providers(&self) -> BTreeSet<Str> {
        let configs =
            self.providers.values().flat_map(|provider| provider.config.collect_provider_functions());
        let called = self.iter_expressions().flat_map(Expr::collect_provider_functions).chain(configs);
        let configured = self.providers.keys().map(|(local_name, _)| local_name.clone());
        configured.chain(called.map(|function| function.provider)).collect_sorted()
    }

    fn iter_expressions(&self) -> impl Iterator<Item = &Expr> {
        let conditions = self.variables.values().flat_map(|variable| &variable.validations);
        let removed_names =
            self.removed.iter().flat_map(|decl| decl.from.stacks.iter().chain(&decl.from.component));
        (self.locals.values().map(|local| &local.expr))
            .chain(self.outputs.values().map(|output| &output.expr))
            .chain(conditions.flat_map(|decl| [&decl.condition, &decl.error_message]))
            .chain(self.providers.values().flat_map(|decl| &decl.for_each))
            .chain(self.components.values().flat_map(|decl| decl.for_each.iter().chain(&decl.inputs)))
            .chain(self.components.values().flat_map(|decl| decl.providers.values()))
            .chain(self.stacks.values().flat_map(|decl| decl.for_each.iter().chain(&decl.inputs)))
            .chain(self.removed.iter().flat_map(|decl| decl.for_each.iter().chain(&decl.inputs)))
            .chain(self.removed.iter().flat_map(|decl| decl.providers.values()))
            .chain(removed_names.flat_map(|name| &name.key))
    }
}
