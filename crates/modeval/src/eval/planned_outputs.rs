//! The outputs of called modules that a plan has decided.
//!
//! Evaluating one again can give another value: an unknown argument of a variable that is not nullable counts as set,
//! but is replaced with the default if it becomes null.

use std::collections::BTreeMap;

use lang::{CollectSorted, Marks};
use stackaddrs::ModuleInstance;
use state::Values;

use super::EvalContext;
use crate::Role;

impl EvalContext {
    /// Returns the outputs of the called modules that have been evaluated to known values that are not ephemeral.
    /// A component has none, because the Stacks runtime evaluates every output again.
    pub fn collect_known_outputs(&self) -> BTreeMap<ModuleInstance, Values> {
        if self.program().role != Role::Root {
            return BTreeMap::new();
        }
        let modules = self.list_evaluated_frames(|module| module != 0).into_iter().map(|cx| {
            let outputs = cx.outline().outputs.iter().filter_map(|(name, item)| {
                let value = cx.frame.get_promises(cx.get_node_id(*item)).value.peek()?.as_ref().ok()?;
                let is_kept = value.is_wholly_known() && !value.deep_marks().contains(Marks::EPHEMERAL);
                is_kept.then(|| (name.clone(), value.clone()))
            });
            let outputs: Values = outputs.collect_sorted();
            (cx.frame.addr.clone(), outputs)
        });
        modules.filter(|(_, outputs)| !outputs.is_empty()).collect_sorted()
    }
}
