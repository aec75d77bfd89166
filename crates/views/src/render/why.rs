//! Renders the traces of `cairn why` as text.

use std::io::{self, Write};
use std::rc::Rc;

use anstyle::Style;
use foldhash::HashSet;
use lang::replace_control_characters;

use super::text::{BOLD, DIM, TextWriter, YELLOW};
use crate::review::listing::format_count;
use crate::why::trace::{Label, TraceNode};
use crate::why::{Explanation, collect_causes, visit_nodes};

impl<W: Write> TextWriter<'_, W> {
    /// Writes the trace of each of `explanations`, followed by their root causes.
    pub fn write_explanations(&mut self, explanations: &[Explanation]) -> io::Result<()> {
        let (mut printed, hidden) = (HashSet::default(), find_inputs_of_secrets(explanations));
        for Explanation { node, other_instance_count: others } in explanations {
            self.write_node(&node.label.name, node, BOLD)?;
            self.write_reasons(node, "  ", None, &hidden, &mut printed)?;
            if *others > 0 {
                writeln!(
                    self.out,
                    "  (and {} for the same causes)",
                    format_count(*others, "other instance")
                )?;
            }
            writeln!(self.out)?;
        }
        let mut causes: Vec<_> = collect_causes(explanations).into_iter().map(ToString::to_string).collect();
        causes.dedup();
        writeln!(self.out, "{}", self.palette.apply_style(BOLD, "Started by:"))?;
        causes.iter().try_for_each(|cause| {
            writeln!(self.out, "  {}", self.palette.apply_style(YELLOW, replace_control_characters(cause)))
        })
    }

    /// Indents only below a node with several reasons. A shared node is expanded once, and a value change equal to
    /// `last_change` is not repeated.
    fn write_reasons(
        &mut self,
        node: &Rc<TraceNode>,
        indent: &str,
        mut last_change: Option<String>,
        hidden: &HashSet<*const TraceNode>,
        printed: &mut HashSet<*const TraceNode>,
    ) -> io::Result<()> {
        printed.insert(Rc::as_ptr(node));
        let get_change = |node: &Rc<TraceNode>| {
            let change = node.label.change.clone()?;
            Some(if hidden.contains(&Rc::as_ptr(node)) { "(sensitive)".into() } else { change })
        };
        last_change = get_change(node).or(last_change);
        let inner = if node.reasons.len() > 1 { format!("{indent}    ") } else { indent.into() };
        for reason in &node.reasons {
            let (Label { name, .. }, change) = (&reason.label, &get_change(reason));
            let is_cause = reason.reasons.is_empty();
            let is_repeated = printed.contains(&Rc::as_ptr(reason)) && !is_cause;
            let text = match change {
                _ if is_repeated => format!("{name}, as above"),
                Some(text) if is_cause || *change != last_change => format!("{name}: {text}"),
                _ => name.clone(),
            };
            write!(self.out, "{indent}<- ")?;
            self.write_node(&text, reason, if is_cause { YELLOW } else { Style::new() })?;
            if !is_repeated {
                self.write_reasons(reason, &inner, last_change.clone(), hidden, printed)?;
            }
        }
        Ok(())
    }

    fn write_node(&mut self, text: &str, node: &TraceNode, style: Style) -> io::Result<()> {
        write!(self.out, "{}", self.palette.apply_style(style, replace_control_characters(text)))?;
        match &node.span {
            Some(span) => {
                let source =
                    node.label.source.as_ref().map(|source| format!(", {source}")).unwrap_or_default();
                writeln!(
                    self.out,
                    "  {}",
                    self.palette.apply_style(DIM, replace_control_characters(&format!("({span}{source})")))
                )
            }
            None => writeln!(self.out),
        }
    }
}

/// Returns the nodes that a sensitive value depends on, up to the nearest object node.
fn find_inputs_of_secrets(explanations: &[Explanation]) -> HashSet<*const TraceNode> {
    let mut hidden = HashSet::default();
    let roots = explanations.iter().map(|explanation| &explanation.node).collect();
    visit_nodes(roots, &mut |node, is_hidden| hidden.extend(is_hidden.then_some(Rc::as_ptr(node))));
    hidden
}
