//! Explains why a referenced object or attribute changes.

use std::rc::Rc;

use lang::{Str, Value};
use stackaddrs::{ComponentInstance, Mode, ObjectAddr};
use state::{Action, Attributes, ComponentPlan};

use super::cause::Cause;
use super::object::{DeclaredObject, find_argument_span, find_change};
use super::trace::{TraceNode, TraceResult};
use super::values::{Difference, PathPattern, find_differences};
use super::{TraceKey, Tracer};
use crate::review::align::Pair;

impl<'a> Tracer<'a> {
    /// Traces a reference to the value at `path` in the object `addr`.
    pub(super) fn trace_object_reference(
        &mut self,
        component: &ComponentInstance,
        addr: &ObjectAddr,
        path: &PathPattern,
    ) -> TraceResult {
        let plan = self.plan;
        let Some(planned) = plan.components.get(component) else { return TraceResult::default() };
        let change =
            find_change(&planned.module.changes, addr).filter(|change| change.header.action != Action::NoOp);
        let may_differ = change.is_some()
            || addr.instance.resource.mode == Mode::Data
            || find_change(&planned.module.drift, addr).is_some();
        let Some(declared) = may_differ.then(|| self.find_declaration(component, addr)).flatten() else {
            return TraceResult::default();
        };
        if let Some(change) = change
            .filter(|change| path.get_name(0).is_none() || change.before.is_null() || change.after.is_null())
        {
            return self.explain_object(component, change).into();
        }
        if !self.object_values.contains_key(&declared.name) {
            let mark_value = |side: Value| self.secrets.mark_object(&declared.block.addr, &side);
            let values = self.read_object_values(component, planned, addr, &declared);
            let values = values.map(|(before, after)| (mark_value(before), mark_value(after)));
            self.object_values.insert(declared.name.clone(), values);
        }
        let Some((before, after)) = self.object_values.get(&declared.name).cloned().flatten() else {
            return TraceResult::default();
        };
        let mut trace = TraceResult::default();
        for mut difference in find_differences(Pair::new(&before, &after), path) {
            if change.is_none() && difference.is_between_empty_values() {
                continue;
            }
            let key = TraceKey::Difference(declared.name.clone(), difference.path.clone());
            let (name, rest) = difference.path.split_name();
            let name = name.cloned().unwrap_or_default();
            difference.path = rest;
            trace.merge(self.memoize_trace(key, |tracer| {
                tracer.trace_attribute_reference(component, &declared, &name, &difference).into()
            }));
        }
        trace
    }

    /// Returns the value with which the object's dependents were last evaluated, which predates any drift, and the
    /// planned value.
    fn read_object_values(
        &self,
        component: &ComponentInstance,
        planned: &ComponentPlan,
        addr: &ObjectAddr,
        DeclaredObject { change, drift, .. }: &DeclaredObject<'a>,
    ) -> Option<(Value, Value)> {
        let refreshed = planned.module.prior.get(addr).map(|object| &object.attributes);
        let before = match drift {
            Some(drift) => drift.before.clone(),
            None if addr.instance.resource.mode == Mode::Data => {
                let stored = &self.state.components.get(component)?.objects.get(addr)?.attributes;
                if change.is_none() && refreshed?.json == stored.json {
                    return None;
                }
                // Terraform's state files store no schemas, and without one a set would be decoded as a tuple.
                let schema = stored.schema.clone().or_else(|| refreshed?.schema.clone());
                Attributes { schema, ..stored.clone() }.decode_value().ok()?
            }
            None => change.as_ref()?.before.clone(),
        };
        let after = change.map(|change| change.after.clone()).or_else(|| refreshed?.decode_value().ok())?;
        Some((before, after))
    }

    fn trace_attribute_reference(
        &mut self,
        component: &ComponentInstance,
        declared: &DeclaredObject<'a>,
        name: &Str,
        difference: &Difference,
    ) -> Rc<TraceNode> {
        let label = if name.is_empty() { declared.name.clone() } else { format!("{}.{name}", declared.name) };
        let cause = |text: &str, cause: fn(String) -> Cause| {
            vec![TraceNode::from_cause(text, None, cause(declared.name.clone()))]
        };
        let reasons = match declared.change {
            Some(_) if find_argument_span(declared.block, name).is_some() => {
                return self.trace_argument(declared, &label, name, difference);
            }
            Some(change) if difference.becomes_unknown() || declared.drift.is_none() => {
                vec![self.explain_object(component, change)]
            }
            _ if declared.drift.is_some() => cause("it changed outside Cairn", Cause::Drift),
            _ => {
                let nodes = self.trace_body(&declared.scope, &declared.block.body).nodes;
                if nodes.is_empty() {
                    cause("the data source gives a new result, or was edited", Cause::Data)
                } else {
                    nodes
                }
            }
        };
        TraceNode::new(
            difference.build_label(label, false, self.secrets),
            Some(&declared.block.span),
            reasons,
        )
    }
}
