//! Evaluates the root outputs of a plan.

use std::collections::BTreeSet;

use lang::{CollectSorted, Str, Type, Value};
use state::Values;

use super::Goal;
use super::inputs::PlanInputs;
use crate::eval::{EvalContext, Outcome};
use crate::program::NodeId;

/// The root outputs, and the names of those that `--target` excluded.
pub(super) struct Outputs {
    pub values: Values,
    pub untargeted: BTreeSet<Str>,
}

/// An output that fails is omitted, and fails the outcome.
pub(super) async fn compute_outputs(inputs: &PlanInputs, root: &EvalContext) -> (Outputs, Outcome<()>) {
    let outputs = root.outline().outputs.iter().filter(|(name, _)| root.is_stored_output(name));
    let excluded = outputs.filter(|(_, item)| !updates_output(inputs, root, root.get_node_id(**item)));
    let mut untargeted: BTreeSet<Str> = excluded.map(|(name, _)| name.clone()).collect_sorted();
    if !inputs.selection.is_untargeted() {
        let undeclared =
            inputs.stored_outputs.keys().filter(|name| !root.outline().outputs.contains_key(*name));
        untargeted.extend(undeclared.cloned());
    }
    let (mut values, outcome) =
        root.evaluate_outputs(|name| untargeted.contains(name) || !root.is_stored_output(name)).await;
    for name in &untargeted {
        let stored = inputs.stored_outputs.get(name).cloned();
        values.insert(name.clone(), stored.unwrap_or_else(|| Value::unknown(Type::Dynamic)));
    }
    (Outputs { values, untargeted }, outcome)
}

/// As in Terraform, a targeted destroy does not update any output.
fn updates_output(inputs: &PlanInputs, root: &EvalContext, output: NodeId) -> bool {
    inputs.selection.is_untargeted()
        || (inputs.goal != Goal::BeforeDestroy && inputs.selection.covers_output(root.program(), output))
}
