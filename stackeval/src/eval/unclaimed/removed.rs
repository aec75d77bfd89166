//! Writes the `removed` block for unclaimed instances, from their former block or else from state.

use std::collections::BTreeSet;
use std::sync::Arc;

use lang::{CollectSorted, Expr};
use state::BlockSource;

use super::block_text::{
    describe_call, describe_component, format_providers, quote_expression, replace_each_value,
};
use super::{Group, format_block};
use crate::eval::Main;
use crate::eval::scope::Scope;
use crate::eval::stack::Stack;
use crate::tree::Block;

impl Group<'_> {
    /// Returns the block of the instances and its text, if it is still declared with other keys.
    pub(super) fn find_block(&self) -> Option<(&Block, &BlockSource)> {
        let (stack, name) = (&self.parent.config, &self.name);
        if self.is_stack() {
            let config = stack.calls.get(name)?.as_ref()?;
            return Some((
                &config.block,
                describe_call(config, &stack.decl.stacks.get(name)?.source, &stack.decl),
            ));
        }
        let config = stack.components.get(name)?.as_ref()?;
        Some((&config.block, describe_component(config, &stack.decl.components.get(name)?.source)))
    }

    pub(super) async fn format_removed_block(&self, main: &Arc<Main>) -> String {
        let declared = self.find_block().and_then(|(block, _)| block.for_each.as_ref());
        let mut is_map = false;
        if let Some(expr) = declared {
            let value = Scope::from_stack(self.parent_id).evaluate_expression(main, expr).await;
            is_map = value.is_ok_and(|value| value.entries().is_some());
        }
        let mut arguments = match self.format_for_each(declared, is_map) {
            Some(for_each) => {
                vec![("for_each", for_each), ("from", format!("{}[each.key]", self.format_address(&None)))]
            }
            None => vec![("from", self.format_address(&None))],
        };
        // A block that has gained a `for_each` uses `each`, which the `removed` block of its old instance lacks.
        let current = self.find_block().map(|(_, text)| text);
        let is_usable = declared.is_none() || self.keys[0].is_some();
        let text = if is_usable { current.or(self.find_recorded_text()) } else { self.find_recorded_text() };
        let BlockSource { source, version, .. } = current.or(text).cloned().unwrap_or_default();
        arguments.push(("source", source.unwrap_or_else(|| "\"SOURCE\" # as in the former block".into())));
        arguments.extend(version.map(|version| ("version", format!("{version:?}"))));
        let argument = text.and_then(|text| text.argument.clone());
        let (name, value) = match self.is_stack() {
            true => ("inputs", argument.unwrap_or_else(|| "{} # as in the former block".into())),
            false => ("providers", argument.unwrap_or_else(|| self.infer_providers())),
        };
        arguments.extend(
            (!value.is_empty()).then(|| (name, if is_map { replace_each_value(&value) } else { value })),
        );
        format_block("removed", &arguments)
    }

    /// Subtracts the declared keys, because another deployment or stack instance may still declare these.
    fn format_for_each(&self, declared: Option<&Expr>, is_map: bool) -> Option<String> {
        let keys: Vec<_> = self.keys.iter().flatten().map(ToString::to_string).collect();
        let keys: Vec<_> = keys.iter().filter_map(|key| key.strip_prefix('[')?.strip_suffix(']')).collect();
        let keys = (!keys.is_empty()).then(|| format!("[{}]", keys.join(", ")))?;
        Some(match declared.and_then(quote_expression).filter(|text| !text.contains('\n')) {
            Some(text) if is_map => format!("setsubtract({keys}, keys({text}))"),
            Some(text) => format!("setsubtract({keys}, {text})"),
            None => format!("toset({keys})"),
        })
    }

    fn find_recorded_text(&self) -> Option<&BlockSource> {
        let (addr, stored) = self.first;
        let sources = &stored.record.sources;
        sources.get(self.parent.addr.steps().len()).filter(|_| sources.len() == addr.stack.steps().len() + 1)
    }

    /// Infers `providers` from the stored objects, for a state that does not record the block.
    fn infer_providers(&self) -> String {
        let slots =
            self.first.1.objects.values().map(|object| (&object.provider.source, &object.provider.alias));
        let slots: BTreeSet<_> = slots.collect_sorted();
        let items = slots.into_iter().filter_map(|(source, alias)| {
            let name = config::ProviderRef { local_name: source.name.clone(), alias: alias.clone() };
            Some((name.to_string(), format_provider_choice(self.parent, source)?))
        });
        format_providers(&items.collect::<Vec<_>>())
    }
}

/// Names the configuration of `source` in `stack`. If there are several, the choice is left to the user, because the
/// wrong one would not find the objects. Returns `None` for the built-in provider if `stack` does not configure it.
fn format_provider_choice(stack: &Stack, source: &stackaddrs::ProviderSource) -> Option<String> {
    let choices = list_provider_choices(&stack.config.decl, source);
    match choices.as_slice() {
        [] if source.is_builtin() => None,
        [] => Some(format!("provider.{}.NAME # restore its provider block", source.name)),
        [only] => Some(only.clone()),
        _ => Some(format!("provider.{}.NAME # the former one of {}", source.name, choices.join(", "))),
    }
}

/// Returns an expression for each configuration of `source` that the stack `decl` has.
pub(in crate::eval) fn list_provider_choices(
    decl: &config::stack::Stack,
    source: &stackaddrs::ProviderSource,
) -> Vec<String> {
    let blocks = decl.providers.values().filter(|block| block.source == *source).map(|block| {
        let key = if block.for_each.is_some() { "[KEY]" } else { "" };
        format!("provider.{}.{}{key}", block.local_name, block.name)
    });
    let passed_type = config::stack::build_provider_config_type(source);
    let variables = decl.variables.values().filter(|variable| variable.constraint.ty == passed_type);
    blocks.chain(variables.map(|variable| format!("var.{}", variable.name))).collect()
}
