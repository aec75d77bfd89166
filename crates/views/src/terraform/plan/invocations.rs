//! The action invocations of a plan, each listed below the change that triggers it.

use std::collections::BTreeMap;

use stackaddrs::ObjectAddr;
use state::Invocation;

use crate::review::align::Pair;
use crate::review::format_block_header;
use crate::secrets::Secrets;
use crate::terraform::diff::{Change, DiffWriter, Options, hide_secrets};
use crate::terraform::state::infer_schema;
use crate::terraform::style::Escapes;
use crate::terraform::{Style, append};

/// The invocations that have not been written, by trigger.
pub struct Invocations<'a>(BTreeMap<Option<ObjectAddr>, Vec<&'a Invocation>>);

impl<'a> Invocations<'a> {
    pub fn new(invocations: &'a [Invocation]) -> Self {
        let mut by_trigger = BTreeMap::<_, Vec<_>>::new();
        for invocation in invocations {
            let trigger = invocation.get_trigger_object().filter(|_| !invocation.is_direct());
            by_trigger.entry(trigger).or_default().push(invocation);
        }
        Self(by_trigger)
    }

    pub fn write_triggered(&mut self, mut out: &mut String, trigger: &ObjectAddr, style: Style) {
        let Escapes { reset, bold, .. } = style.get_escapes();
        let invocations = self.0.remove(&Some(trigger.clone())).unwrap_or_default();
        let mut separator = "\n";
        for timing in ["before", "after"] {
            let mut selected =
                invocations.iter().filter(|invocation| invocation.event.starts_with(timing)).peekable();
            if selected.peek().is_none() {
                continue;
            }
            append!(
                out,
                "{separator}    {bold}# Actions to be invoked {timing} this change in order:{reset}\n{reset}"
            );
            selected.for_each(|invocation| write_action(out, invocation, style));
            separator = "\n\n";
        }
        out.push_str(if invocations.is_empty() { "" } else { "\n" });
    }

    /// Writes the direct invocations, and any other that no listed change triggers.
    pub fn write_remaining(self, mut out: &mut String, style: Style) {
        let Escapes { reset, bold, .. } = style.get_escapes();
        for invocation in self.0.into_values().flatten() {
            let address = invocation.action.to_string();
            let address = lang::replace_control_characters(&address);
            append!(out, "\n{bold}  # {address}{reset} will be invoked\n{reset}");
            write_action(out, invocation, style);
        }
    }
}

fn write_action(mut out: &mut String, invocation: &Invocation, style: Style) {
    append!(out, "    {} {{\n", format_block_header(&invocation.action.resource));
    let config = hide_secrets(&invocation.config, &Secrets::Hide.mark_hidden(&invocation.config));
    if !config.is_null() {
        out.push_str("        config ");
        let node = Change::new(Pair::new(&config, &config), style.dialect).diff_block(&infer_schema(&config));
        DiffWriter { out, escapes: style.get_escapes(), has_symbols: false }
            .write_node(&node, Options::new(2, true));
        out.push('\n');
    }
    out.push_str("    }\n");
}
