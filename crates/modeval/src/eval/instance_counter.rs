//! Limits the total instance count of a run. Nested modules multiply their counts,
//! so a per-block limit is insufficient.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use lang::{Diagnostic, Failed, Span};

use super::expansion::MAX_INSTANCES;
use super::{EvalContext, Outcome};
use crate::program::{Item, NodeId};

const MAX_MODULE_INSTANCES: usize = 100_000;

/// The number of instances that `count` and `for_each` have produced.
#[derive(Default)]
pub(super) struct InstanceCounter {
    module_count: AtomicUsize,
    resource_count: AtomicUsize,
    is_exceeded: AtomicBool,
}

impl InstanceCounter {
    /// Fails if a limit was exceeded. The error is already reported.
    pub fn check_limits(&self) -> Outcome<()> {
        if self.is_exceeded.load(Ordering::Relaxed) { Err(Failed) } else { Ok(()) }
    }
}

impl EvalContext {
    pub(super) fn count_instances(&self, node: NodeId, instance_count: usize, span: &Span) -> Outcome<()> {
        let counter = &self.run.instance_counter;
        let (kind, total, limit) = match self.node(node).item {
            Item::Call(_) => ("module", &counter.module_count, MAX_MODULE_INSTANCES),
            _ => ("resource", &counter.resource_count, MAX_INSTANCES),
        };
        let exceeds_limit = total.fetch_add(instance_count, Ordering::Relaxed) + instance_count > limit;
        if exceeds_limit && !counter.is_exceeded.swap(true, Ordering::Relaxed) {
            let detail = format!("A module and all that it calls may have at most {limit} {kind} instances.");
            self.run.diagnostics.emit_diagnostic(Diagnostic::error("Too many instances", detail).at(span));
        }
        counter.check_limits()
    }
}
