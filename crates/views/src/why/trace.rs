//! The result of tracing a change: a graph of changed values and their root causes.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashSet;
use lang::Span;

use super::cause::{Cause, Edit, remove_instance_keys};

/// The maximum number of expressions listed as possible locations of an edit.
const MAX_EDIT_CANDIDATES: usize = 6;

/// The number of changed instances that a reference to a whole block shows, unless more have other causes.
const MAX_TRACED_INSTANCES: usize = 3;

/// The maximum number of root causes of one value, which keeps the total size of all sets linear.
const MAX_CAUSES: usize = 16;

/// A changed value or object, and the changes that cause it.
pub struct TraceNode {
    /// The text to display.
    pub label: Label,
    /// The source of the declaration or expression.
    pub span: Option<Span>,
    /// The direct causes. Empty for a root cause.
    pub reasons: Vec<Rc<TraceNode>>,
    /// The root causes reachable from this node.
    pub causes: Rc<BTreeSet<Cause>>,
}

/// The display text of a [`TraceNode`].
pub struct Label {
    /// The name of the value, or the description of a cause.
    pub name: String,
    /// `old -> new`, if both values are known.
    pub change: Option<String>,
    /// Controls redaction.
    pub kind: LabelKind,
    /// The source of a root variable's new value.
    pub source: Option<String>,
}

/// How a node affects the redaction of the nodes that it depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LabelKind {
    /// A value that is redacted only if a sensitive value depends on it.
    Plain,
    /// A redacted value. Its inputs are redacted too, because they could reveal it.
    Sensitive,
    /// A whole object. Redaction does not propagate to its arguments.
    Object,
}

impl From<String> for Label {
    fn from(name: String) -> Self {
        Self { name, change: None, kind: LabelKind::Plain, source: None }
    }
}

impl From<&str> for Label {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

/// The result of tracing an expression.
#[derive(Clone, Default)]
pub struct TraceResult {
    /// The changed values that the expression depends on.
    pub nodes: Vec<Rc<TraceNode>>,
    /// The name and span of each intermediate expression whose prior value is not stored, deepest first.
    pub edit_candidates: Vec<(String, Span)>,
    /// Whether a bare reference was omitted from `edit_candidates`.
    pub has_references: bool,
}

impl TraceNode {
    /// Creates a node that inherits the root causes of `reasons`, from which duplicates are removed.
    pub fn new(label: impl Into<Label>, span: Option<&Span>, mut reasons: Vec<Rc<TraceNode>>) -> Rc<Self> {
        if reasons.len() > 1 {
            let mut visited = HashSet::default();
            reasons.retain(|reason| visited.insert(Rc::as_ptr(reason)));
        }
        let mut causes = reasons.first().map(|reason| reason.causes.clone()).unwrap_or_default();
        reasons.iter().skip(1).for_each(|reason| _ = add_causes(&mut causes, reason));
        Rc::new(Self { label: label.into(), span: span.cloned(), reasons, causes })
    }

    /// Creates a leaf node for `cause`.
    pub fn from_cause(label: impl Into<Label>, span: Option<&Span>, cause: Cause) -> Rc<Self> {
        let mut causes = BTreeSet::new();
        causes.insert(cause);
        Rc::new(Self {
            label: label.into(),
            span: span.cloned(),
            reasons: Vec::new(),
            causes: Rc::new(causes),
        })
    }

    /// Creates a leaf node whose label is the description of `cause`.
    pub fn from_described_cause(cause: Cause) -> Rc<Self> {
        Self::from_cause(cause.to_string(), None, cause)
    }

    /// Creates a leaf node for [`Cause::Other`].
    pub fn from_text(text: impl Into<String>, subject: impl Into<String>) -> Rc<Self> {
        Self::from_described_cause(Cause::Other { text: text.into(), subject: subject.into() })
    }

    /// Whether no root cause of the node is known.
    pub fn is_unexplained(&self) -> bool {
        self.causes.iter().all(|cause| matches!(cause, Cause::Unknown(_)))
    }
}

/// Iterative, because a chain of nodes can be as long as the plan.
impl Drop for TraceNode {
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.reasons);
        while let Some(reason) = pending.pop() {
            if let Some(mut node) = Rc::into_inner(reason) {
                pending.append(&mut node.reasons);
            }
        }
    }
}

/// Adds the causes of `node` to `causes`, up to `MAX_CAUSES`. Returns whether the set grew.
fn add_causes(causes: &mut Rc<BTreeSet<Cause>>, node: &TraceNode) -> bool {
    let previous_count = causes.len();
    if !Rc::ptr_eq(causes, &node.causes) && previous_count <= MAX_CAUSES {
        for cause in node.causes.iter() {
            if !causes.contains(cause) {
                let cause = if causes.len() < MAX_CAUSES { cause.clone() } else { Cause::Omitted };
                Rc::make_mut(causes).insert(cause);
            }
        }
    }
    causes.len() > previous_count
}

impl TraceResult {
    /// Merges the results of a block's instances. Beyond `MAX_TRACED_INSTANCES`, only nodes that add a cause are kept.
    pub fn from_instances(traces: impl Iterator<Item = Self>) -> Self {
        let (mut merged, mut causes) = (Self::default(), Rc::default());
        for mut trace in traces {
            let is_full = merged.nodes.len() >= MAX_TRACED_INSTANCES;
            trace.nodes.retain(|node| add_causes(&mut causes, node) || !is_full);
            merged.merge(trace);
        }
        merged
    }

    /// Creates a result whose only edit candidate is `name` at `span`.
    pub fn from_edit_candidate(name: String, span: &Span) -> Self {
        Self { edit_candidates: vec![(name, span.clone())], ..Self::default() }
    }

    /// Adds the nodes and edit candidates of `other`.
    pub fn merge(&mut self, other: Self) {
        self.nodes.extend(other.nodes);
        self.has_references |= other.has_references;
        other.edit_candidates.into_iter().for_each(|(name, span)| self.add_edit_candidate(name, &span));
    }

    /// Adds an edit candidate. One more than `MAX_EDIT_CANDIDATES` is kept, to detect truncation.
    pub fn add_edit_candidate(&mut self, name: String, span: &Span) {
        if self.edit_candidates.len() <= MAX_EDIT_CANDIDATES
            && self.edit_candidates.iter().all(|(_, existing)| existing != span)
        {
            self.edit_candidates.push((name, span.clone()));
        }
    }

    /// Groups the nodes, if any, under a new node for the value `name`, whose prior value is not stored.
    pub fn wrap_in_node(self, name: String, span: &Span) -> Self {
        if self.nodes.is_empty() { self } else { TraceNode::new(name, Some(span), self.nodes).into() }
    }

    /// Returns the reasons for a changed value: the nodes, or an edit if there are none.
    pub fn into_reasons(self) -> Vec<Rc<TraceNode>> {
        if !self.nodes.is_empty() {
            return self.nodes;
        }
        let listed = self.edit_candidates.iter().take(MAX_EDIT_CANDIDATES);
        let is_truncated = self.edit_candidates.len() > MAX_EDIT_CANDIDATES;
        let cause = Cause::Edit(Rc::new(Edit {
            candidates: listed
                .clone()
                .map(|(name, span)| (span.clone(), remove_instance_keys(name)))
                .collect(),
            is_truncated,
            has_references: self.has_references,
        }));
        let node = match self.edit_candidates.as_slice() {
            [] => TraceNode::from_described_cause(Cause::Unknown(
                "neither its module nor a value that it reads has changed since the last apply",
            )),
            [(name, span)] => TraceNode::from_cause(format!("an edit to {name}"), Some(span), cause),
            _ => {
                let mut names: Vec<_> = listed.map(|(name, span)| format!("{name} ({span})")).collect();
                names.extend(is_truncated.then(|| "others".into()));
                TraceNode::from_cause(format!("an edit to one of {}", names.join(", ")), None, cause)
            }
        };
        vec![node]
    }
}

impl From<Rc<TraceNode>> for TraceResult {
    fn from(node: Rc<TraceNode>) -> Self {
        Self { nodes: vec![node], ..Self::default() }
    }
}

impl FromIterator<Self> for TraceResult {
    fn from_iter<I: IntoIterator<Item = Self>>(traces: I) -> Self {
        let mut merged = Self::default();
        traces.into_iter().for_each(|trace| merged.merge(trace));
        merged
    }
}
