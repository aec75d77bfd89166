//! The text of the arguments that a `removed` block repeats. State records it, because the block may be deleted.

use config::stack::Stack;
use config::{Source, SourceRef};
use lang::Expr;
use state::BlockSource;

use super::format_object;
use crate::eval::Main;
use crate::eval::scope::Scope;
use crate::tree::{CallConfig, ComponentConfig};
use crate::variables::locate_inputs;

/// The query parameters of a source address that are not credentials.
const PUBLIC_PARAMETERS: [&str; 5] = ["archive", "depth", "digest", "ref", "tag"];
/// The maximum length of a recorded argument, of which each component instance stores a copy.
const MAX_RECORDED_LENGTH: usize = 1024;

/// Describes the `stack` blocks that contain the component `name`, outermost first, and then its own block. `scope` is
/// that of one of its instances.
pub(in crate::eval) fn list_block_sources(
    main: &Main,
    name: &str,
    config: &ComponentConfig,
    scope: &Scope,
) -> Vec<BlockSource> {
    let mut stack = main.get_stack(scope.stack);
    let own = stack.config.decl.components.get(name).filter(|_| main.tree.root_module.is_none());
    let Some(own) = own else { return Vec::new() };
    let mut sources = vec![bind_to_instance(describe_component(config, &own.source), scope)];
    while let Some((caller, step)) = stack.caller.as_ref().zip(stack.addr.steps().last()) {
        stack = main.get_stack(caller.scope.stack);
        let Some(decl) = stack.config.decl.stacks.get(&step.name) else { return Vec::new() };
        sources.push(bind_to_instance(
            describe_call(&caller.config, &decl.source, &stack.config.decl),
            &caller.scope,
        ));
    }
    sources.reverse();
    sources
}

fn bind_to_instance(block: &BlockSource, scope: &Scope) -> BlockSource {
    let is_map = scope.each.as_ref().is_some_and(|each| each.key != each.value);
    let argument = block.argument.as_ref().filter(|text| text.len() <= MAX_RECORDED_LENGTH);
    BlockSource {
        source: block.source.clone(),
        version: block.version.clone(),
        argument: argument.map(|text| if is_map { replace_each_value(text) } else { text.clone() }),
    }
}

/// The values of a map are gone with their keys, and in the set of a `removed` block `each.value` would be the key.
pub(super) fn replace_each_value(text: &str) -> String {
    text.replace("each.value", "FORMER_VALUE")
}

/// Describes a `component` block, with its `providers`.
pub(super) fn describe_component<'a>(config: &'a ComponentConfig, source: &SourceRef) -> &'a BlockSource {
    config.block.source_text.get_or_init(|| {
        let items =
            config.providers.iter().map(|(name, expr)| Some((name.to_string(), quote_expression(expr)?)));
        describe_block(source, items.collect::<Option<Vec<_>>>().map(|items| format_providers(&items)))
    })
}

/// Formats the value of `providers`, which is empty if there are no `items`.
pub(super) fn format_providers(items: &[(String, String)]) -> String {
    if items.is_empty() { String::new() } else { format_object(items, "  ") }
}

/// Describes a `stack` block of `parent`, with its `inputs`.
pub(super) fn describe_call<'a>(
    config: &'a CallConfig,
    source: &SourceRef,
    parent: &Stack,
) -> &'a BlockSource {
    config.block.source_text.get_or_init(|| {
        let Some(inputs) = &config.block.inputs else { return describe_block(source, Some(String::new())) };
        let has_secret =
            locate_inputs(inputs, &parent.locals, &config.stack.decl.variables).may_contain_secret();
        describe_block(source, quote_expression(inputs).filter(|_| !has_secret))
    })
}

fn describe_block(source: &SourceRef, argument: Option<String>) -> BlockSource {
    let text = source.span.text();
    let (address, query) = text.trim_end_matches('"').split_once('?').unwrap_or((text, ""));
    let is_public =
        |parameter: &str| parameter.split_once('=').is_none_or(|(name, _)| PUBLIC_PARAMETERS.contains(&name));
    let has_no_credentials = matches!(source.source, Source::Local(_))
        || (address.matches('@').count() == address.matches("git@").count()
            && query.split('&').all(is_public));
    BlockSource {
        source: has_no_credentials.then(|| text.to_owned()),
        version: (!source.version.is_empty()).then(|| source.version.to_string()),
        argument,
    }
}

/// Returns the text of `expr`, unless it may contain a secret.
pub(super) fn quote_expression(expr: &Expr) -> Option<String> {
    expr.span.find_quotable_lines().map(|_| expr.span.text().replace("\r\n", "\n"))
}
