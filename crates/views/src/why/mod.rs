//! Traces planned changes to their root causes.
//!
//! State stores values but no source text, so the trace compares values whose prior and planned versions are both
//! known: root variables, component inputs and outputs, and objects. If a value changes and none of its dependencies
//! does, one of the intermediate expressions was edited.

mod argument;
pub mod cause;
mod dependencies;
mod expansion;
mod expression;
mod items;
mod module;
mod object;
mod object_reference;
mod scope;
mod stack;
mod subjects;
mod summary;
pub mod trace;
mod values;

use std::collections::BTreeSet;
use std::rc::Rc;

use config::tree::Configuration;
use foldhash::{HashMap, HashSet};
use lang::{CollectSorted, Span, Str, Value};
use stackaddrs::{ComponentInstance, Prefix};
use state::{Plan, ResourceChange, State};

use crate::review::wording::AddressFormatter;
use crate::secrets::Secrets;
use cause::Cause;
use expansion::OccupiedScopes;
use items::ItemIndex;
use scope::{Scope, ScopeAddress};
pub use summary::find_causes;
use trace::{LabelKind, TraceNode, TraceResult};
use values::PathPattern;

/// The recursion limit of a trace, which prevents a stack overflow.
const MAX_DEPTH: usize = 400;

/// The causes of one object's change.
pub struct Explanation {
    /// The root of the object's trace.
    pub node: Rc<TraceNode>,
    /// The number of other instances of the same block that change for the same causes.
    pub other_instance_count: usize,
}

/// Traces the changes of one plan, and memoizes intermediate results.
pub struct Tracer<'a> {
    plan: &'a Plan,
    /// The state that the plan was made from.
    state: &'a State,
    configuration: &'a Configuration,
    names: AddressFormatter,
    secrets: Secrets,
    cache: HashMap<TraceKey, TraceResult>,
    /// The prior and planned value of each referenced object, by address.
    object_values: HashMap<String, Option<(Value, Value)>>,
    items: Rc<ItemIndex>,
    occupied_scopes: Option<OccupiedScopes>,
    /// Whether the previous round applied the same configuration, so that nothing can have been edited.
    is_later_round: bool,
    depth: usize,
    /// If set, a reference at `MAX_DEPTH` is postponed instead of truncated. Holds those that have been.
    postponed_references: Option<HashSet<TraceKey>>,
    /// The reference that was just postponed. While it is set, traces return without a usable result.
    unwinding_from: Option<TraceKey>,
}

/// The key under which the result of a trace is memoized.
#[derive(Clone, PartialEq, Eq, Hash)]
enum TraceKey {
    /// An object's change, by its headline.
    Object(String),
    /// A path into the `for_each` expression at a span.
    ForEach(ScopeAddress, Span, PathPattern),
    /// A reference, by its root name and its steps.
    Reference(ScopeAddress, Str, PathPattern),
    /// A difference in a stored value, by the value's absolute name. Many references can select the same one.
    Difference(String, PathPattern),
}

impl<'a> Tracer<'a> {
    /// Creates a tracer for `plan`, which was computed from `state` and `configuration`.
    pub fn new(plan: &'a Plan, state: &'a State, configuration: &'a Configuration, secrets: Secrets) -> Self {
        let names = AddressFormatter { root_module: plan.header.root_module };
        Self {
            plan,
            state,
            configuration,
            names,
            secrets,
            cache: HashMap::default(),
            object_values: HashMap::default(),
            items: Rc::default(),
            occupied_scopes: None,
            is_later_round: false,
            depth: 0,
            postponed_references: None,
            unwinding_from: None,
        }
    }

    /// Explains every change at or below `prefix`.
    pub fn explain_changes(&mut self, prefix: &Prefix) -> Vec<Explanation> {
        let (mut explanations, mut groups) = (Vec::<Explanation>::new(), HashMap::default());
        for (component, planned) in &self.plan.components {
            let Some(target) = prefix.select_target(component) else { continue };
            let changes = planned.module.changes.iter().filter(|change| change.is_change());
            let deferred =
                planned.module.deferred.iter().map(|deferred| (&deferred.change, Some(&deferred.deferral)));
            for (change, deferral) in changes.map(|change| (change, None)).chain(deferred) {
                let instance = &change.header.addr.instance;
                if !target.contains(instance) {
                    continue;
                }
                let node = match deferral {
                    Some(deferral) => self.explain_deferral(component, change, deferral),
                    None => self.explain_object(component, change),
                };
                let group = (component, instance.to_config(), change.header.action, node.causes.clone());
                let index = *groups.entry(group).or_insert(explanations.len());
                match explanations.get_mut(index) {
                    Some(first) => first.other_instance_count += 1,
                    None => explanations.push(Explanation { node, other_instance_count: 0 }),
                }
            }
        }
        explanations
    }

    /// Like `explain_object`, for a chain of any length: a reference at the recursion limit is traced from an empty
    /// stack, and the interrupted trace then finds it in the cache.
    fn explain_object_fully(
        &mut self,
        component: &ComponentInstance,
        change: &'a ResourceChange,
    ) -> Rc<TraceNode> {
        self.postponed_references.get_or_insert_default();
        let mut pending = Vec::new();
        loop {
            let node = match pending.last() {
                Some(TraceKey::Reference(address, root, steps)) => {
                    self.trace_reference(&Scope::new(address.clone()), root, steps);
                    None
                }
                _ => Some(self.explain_object(component, change)),
            };
            match (self.unwinding_from.take(), node) {
                (Some(reference), _) => pending.push(reference),
                (None, Some(node)) => return node,
                (None, None) => drop(pending.pop()),
            }
        }
    }

    /// Calls `trace` on the first request for `key`, and returns the cached result afterwards.
    fn memoize_trace(&mut self, key: TraceKey, trace: impl FnOnce(&mut Self) -> TraceResult) -> TraceResult {
        if let Some(result) = self.find_memoized_trace(&key) {
            return result;
        }
        self.depth += 1;
        let result = trace(self);
        self.depth -= 1;
        if self.unwinding_from.is_none() {
            self.cache.insert(key, result.clone());
        }
        result
    }

    /// Returns the cached result for `key`, or a placeholder if it must not be traced at this depth.
    fn find_memoized_trace(&mut self, key: &TraceKey) -> Option<TraceResult> {
        if let Some(result) = self.cache.get(key) {
            return Some(result.clone());
        }
        if self.unwinding_from.is_none() {
            // Every recursion passes through a reference, and only a reference can be resumed from its key.
            if self.depth < MAX_DEPTH || !matches!(key, TraceKey::Reference(..)) {
                return None;
            }
            let is_postponed =
                self.postponed_references.as_mut().is_some_and(|keys| keys.insert(key.clone()));
            self.unwinding_from = is_postponed.then(|| key.clone());
        }
        Some(TraceNode::from_cause("(and further back)", None, Cause::DepthLimit).into())
    }

    /// Whether an expression in `scope` may have been edited since the last complete apply of its component.
    fn may_be_edited(&self, scope: &ScopeAddress) -> bool {
        let ScopeAddress::Module(component, _) = scope else { return true };
        let stored =
            self.state.components.get(component).and_then(|stored| stored.record.fingerprint.as_ref());
        let planned =
            self.plan.components.get(component).and_then(|planned| planned.header.fingerprint.as_ref());
        let [stored, planned] = [stored, planned].map(|fingerprint| fingerprint?.get(state::SOURCES_DIGEST));
        stored.is_none() || stored != planned
    }
}

/// Returns the union of the root causes of `explanations`.
pub fn collect_causes(explanations: &[Explanation]) -> BTreeSet<&Cause> {
    explanations.iter().flat_map(|explanation| explanation.node.causes.iter()).collect_sorted()
}

/// Calls `visit` with each node that `roots` reach, and whether it is redacted: it is sensitive, or a sensitive value
/// depends on it through no object node. A node that is reached in both ways is visited twice.
pub(crate) fn visit_nodes<'n>(roots: Vec<&'n Rc<TraceNode>>, visit: &mut dyn FnMut(&'n Rc<TraceNode>, bool)) {
    let mut pending: Vec<_> = roots.into_iter().rev().map(|node| (node, false)).collect();
    let mut visited = HashSet::default();
    while let Some((node, feeds_secret)) = pending.pop() {
        let is_hidden = match node.label.kind {
            LabelKind::Plain => feeds_secret,
            LabelKind::Sensitive => true,
            LabelKind::Object => false,
        };
        if visited.insert((Rc::as_ptr(node), is_hidden)) {
            visit(node, is_hidden);
            pending.extend(node.reasons.iter().rev().map(|reason| (reason, is_hidden)));
        }
    }
}
