//! Explains the planned change of an object.

use std::rc::Rc;

use config::module::{AddressStep, Resource};
use lang::{Path, Span, Step, Str};
use stackaddrs::{ComponentInstance, ObjectAddr};
use state::{Action, Deferral, Reason, ResourceChange};

use super::cause::Cause;
use super::scope::{Scope, ScopeAddress};
use super::trace::{Label, LabelKind, TraceNode, TraceResult};
use super::values::PathPattern;
use super::{TraceKey, Tracer};
use crate::review::wording;

/// An object with the block that declares it.
pub(super) struct DeclaredObject<'a> {
    pub name: String,
    pub block: &'a Resource,
    pub scope: Scope<'a>,
    /// The planned change, unless its action is no-op.
    pub change: Option<&'a ResourceChange>,
    pub drift: Option<&'a ResourceChange>,
}

impl<'a> Tracer<'a> {
    pub(super) fn explain_object(
        &mut self,
        component: &ComponentInstance,
        change: &'a ResourceChange,
    ) -> Rc<TraceNode> {
        let header = &change.header;
        let text = format!(
            "{} {}",
            self.names.format_address(component, &header.addr),
            wording::describe_outcome(header)
        );
        let mut trace = self.memoize_trace(TraceKey::Object(text.clone()), |tracer| {
            let declared = tracer.find_declaration(component, &header.addr);
            let reasons = tracer.collect_reasons(component, change, declared.as_ref());
            let label = Label { kind: LabelKind::Object, ..text.into() };
            TraceNode::new(label, declared.map(|declaration| &declaration.block.span), reasons).into()
        });
        trace.nodes.remove(0)
    }

    pub(super) fn explain_deferral(
        &self,
        component: &ComponentInstance,
        change: &ResourceChange,
        deferral: &Deferral,
    ) -> Rc<TraceNode> {
        let addr = &change.header.addr;
        let text = format!("{} {}", self.names.format_address(component, addr), wording::DEFERRED);
        let span = self.find_declaration(component, addr).map(|declaration| &declaration.block.span);
        TraceNode::new(
            text,
            span,
            vec![TraceNode::from_text(wording::describe_deferral(deferral), "a deferral")],
        )
    }

    pub(super) fn find_declaration(
        &self,
        component: &ComponentInstance,
        addr: &ObjectAddr,
    ) -> Option<DeclaredObject<'a>> {
        let instance = &addr.instance;
        let block = &**self
            .find_module_tree(component, &instance.module)?
            .module
            .resources
            .get(&instance.resource)?;
        let address = ScopeAddress::Module(component.clone(), instance.module.clone());
        let planned = &self.plan.components.get(component)?.module;
        Some(DeclaredObject {
            name: self.names.format_address(component, addr).to_string(),
            block,
            scope: Scope::from_instance(address, block.repetition.expr(), &instance.key),
            change: find_change(&planned.changes, addr).filter(|change| change.header.action != Action::NoOp),
            drift: find_change(&planned.drift, addr),
        })
    }

    fn collect_reasons(
        &mut self,
        component: &ComponentInstance,
        change: &ResourceChange,
        declared: Option<&DeclaredObject<'a>>,
    ) -> Vec<Rc<TraceNode>> {
        let header = &change.header;
        let mut nodes = Vec::new();
        nodes.extend(header.moved_from.iter().map(|from| {
            TraceNode::from_described_cause(Cause::Move(
                self.names.format_address(component, from).to_string(),
            ))
        }));
        nodes.extend(match (header.action, header.reason, declared) {
            // An imported object was never applied, so it differs from its block for no other reason.
            _ if header.importing.is_some() => vec![TraceNode::from_text("an import block", "an import")],
            (Action::NoOp, ..) => Vec::new(),
            (Action::Create | Action::Read, ..) if self.state.is_empty() => {
                vec![TraceNode::from_text("nothing has been applied yet", "the first apply")]
            }
            (Action::Delete | Action::Forget, ..) | (.., None) => self.explain_removal(component, header),
            (Action::Create, _, Some(DeclaredObject { name, drift: Some(_), .. })) => {
                vec![TraceNode::from_cause("it went missing outside Cairn", None, Cause::Drift(name.clone()))]
            }
            (Action::Create, ..) => self.explain_creation(component, &header.addr.instance),
            (_, Some(Reason::ReplaceBecauseTainted), _) => {
                vec![TraceNode::from_text("its creation did not finish, so it is tainted", "a taint")]
            }
            (_, Some(Reason::ReplaceByRequest), _) => {
                vec![TraceNode::from_text("the option --replace", "the option --replace")]
            }
            (_, Some(Reason::ReplaceByTriggers), Some(declared)) => self.trace_triggers(declared),
            (Action::Read, _, Some(DeclaredObject { block, scope, .. })) => {
                let trace = TraceResult::from_iter([
                    self.trace_body(scope, &block.body),
                    self.trace_references(scope, &block.depends_on),
                ]);
                let pending = "a pending change of a dependency";
                match trace.nodes.is_empty() {
                    true => vec![TraceNode::from_text(
                        "it depends on something that has changes pending",
                        pending,
                    )],
                    false => trace.nodes,
                }
            }
            (.., Some(declared)) => self.trace_attributes(change, declared),
        });
        nodes
    }

    fn trace_triggers(
        &mut self,
        DeclaredObject { block, scope, .. }: &DeclaredObject<'a>,
    ) -> Vec<Rc<TraceNode>> {
        let mut nodes = Vec::new();
        for trigger in &block.lifecycle.replace_triggered_by {
            let key = trigger.key.iter().map(|key| scope.resolve_index_step(key));
            let rest = trigger.rest.iter().map(|step| match step {
                AddressStep::Name(name) => Some(Step::Attr(name.clone())),
                AddressStep::Index(key) => scope.resolve_index_step(key),
            });
            let steps = [Some(Step::Attr(trigger.resource.name.clone()))].into_iter().chain(key).chain(rest);
            let trace =
                self.trace_reference(scope, &trigger.resource.type_name, &PathPattern(steps.collect()));
            nodes.extend(trace.wrap_in_node("replace_triggered_by".into(), &trigger.span).nodes);
        }
        apply_fallback_reason(nodes, "something in replace_triggered_by changes")
    }
}

pub(super) fn find_change<'c>(
    changes: &'c [ResourceChange],
    addr: &ObjectAddr,
) -> Option<&'c ResourceChange> {
    changes.binary_search_by(|change| change.header.addr.cmp(addr)).ok().map(|index| &changes[index])
}

/// Returns the span of the argument or nested block `name`, or `None` if `block` does not set it.
pub(super) fn find_argument_span(block: &Resource, name: &Str) -> Option<Span> {
    block.body.find_span(&Path(vec![Step::Attr(name.clone())]))
}

/// Returns `nodes`, or an unknown cause with `text` if there are none.
pub(super) fn apply_fallback_reason(nodes: Vec<Rc<TraceNode>>, text: &'static str) -> Vec<Rc<TraceNode>> {
    if nodes.is_empty() { vec![TraceNode::from_described_cause(Cause::Unknown(text))] } else { nodes }
}
