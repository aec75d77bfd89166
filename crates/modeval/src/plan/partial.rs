//! Reports the changes that a failed pass has planned.

use lang::Failed;
use state::{ModuleSummary, PlanMode};

use super::builder::PlanBuilder;
use super::inputs::PlanInputs;
use super::outputs::Outputs;
use crate::eval::EvalContext;
use crate::{Event, PartialPlan};

/// Emits the changes in `builder`. `outputs` is `None` if `builder` has them.
pub(super) fn report_partial_plan(
    inputs: &PlanInputs,
    root: &EvalContext,
    mut builder: PlanBuilder,
    mode: PlanMode,
    outputs: Option<Outputs>,
) -> Failed {
    let Some(Outputs { mut values, untargeted }) = outputs.or(builder.partial_outputs.take()) else {
        return Failed;
    };
    values.retain(|name, _| mode != PlanMode::Destroy && !untargeted.contains(name));
    let mut prior_outputs = inputs.stored_outputs.clone();
    prior_outputs.retain(|name, _| {
        let is_deleted = mode == PlanMode::Destroy || !root.outline().outputs.contains_key(name);
        values.contains_key(name) || (is_deleted && !untargeted.contains(name))
    });
    let module = builder.into_plan(ModuleSummary { mode, outputs: values, ..ModuleSummary::default() });
    // An interrupt fails a pass without an error.
    if root.has_errors() {
        root.emit_event(Event::PlanFailed(Box::new(PartialPlan { module, prior_outputs })));
    }
    Failed
}
