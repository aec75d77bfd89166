//! Converts a unit's inputs to the values of its module's variables.

use lang::{Diagnostics, Kind, Step, Str, Value};
use state::Values;

use crate::UnitBinding;
use crate::eval::instance::ComponentInstance;
use crate::eval::{Main, PhaseContext};

impl ComponentInstance {
    /// An apply keeps what was known in its plan: a front end may read the clock, the environment or the output of
    /// a command, and what is applied must be what was reviewed.
    pub(super) fn convert_unit_inputs(
        &self,
        main: &Main,
        binding: &UnitBinding,
    ) -> Result<Values, Diagnostics> {
        let planned = main.applied_plan.as_ref().and_then(|plan| plan.components.get(&self.addr));
        let (mut inputs, mut errors) = (Values::new(), Vec::new());
        for (name, decl) in &binding.module.tree().module.variables {
            let planned = planned.and_then(|planned| planned.header.inputs.get(name));
            let planned = planned.filter(|_| !decl.ephemeral && !self.reads_prior_outputs(main, name));
            let given = binding.inputs.get(name).inspect(|given| lang::secrets::register_value(given));
            let given = given.map(Value::unmarked_deep);
            let value = match planned {
                Some(planned) if planned.is_wholly_known() => Ok(planned.clone()),
                // The value may be given to a later plan.
                _ if given.is_none() && main.is_validating() => continue,
                _ => modeval::prepare_variable_value(decl, given, binding.input_spans.get(name)),
            };
            match (value, planned) {
                (Ok(value), Some(planned)) => {
                    drop(inputs.insert(name.clone(), keep_planned_parts(planned, &value)))
                }
                (Ok(value), None) => drop(inputs.insert(name.clone(), value)),
                (Err(error), _) if binding.input_spans.contains_key(name) => errors.push(error),
                (Err(error), _) => {
                    errors.push(error.with_label(&self.config.block.span, "the unit is declared here"))
                }
            }
        }
        if errors.is_empty() { Ok(inputs) } else { Err(errors) }
    }

    /// Whether `main` is a view from before the apply, in which the input `name` may differ from the planned one.
    fn reads_prior_outputs(&self, main: &Main, name: &Str) -> bool {
        matches!(main.phase_context, PhaseContext::Inspect)
            && self.config.block.get_input_references(&main.tree.root.decl).get(name).next().is_some()
    }
}

/// Returns `actual` with each part that is known in `planned` replaced by it.
fn keep_planned_parts(planned: &Value, actual: &Value) -> Value {
    if planned.is_wholly_known() {
        return if planned.ty() == actual.ty() { planned } else { actual }.clone();
    }
    // The elements of a set have no stable index.
    if matches!(actual.kind(), Kind::Set(_)) {
        return actual.clone();
    }
    actual.map_children(|step, child| {
        let planned_child = match &step {
            Step::Attr(name) | Step::Key(name) => planned.get(name),
            Step::Index(index) => planned.elements().and_then(|elements| elements.get(*index)),
        };
        planned_child.map_or_else(|| child.clone(), |planned| keep_planned_parts(planned, child))
    })
}
