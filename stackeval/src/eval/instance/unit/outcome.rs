//! Ends a unit's step, and reports, retries or ignores its errors as its hooks decide.

use lang::{Diagnostic, Failed, Severity};
use state::Values;

use crate::eval::Main;
use crate::eval::instance::{ComponentInstance, InstanceResult};
use crate::{ErrorAction, UnitStep};

impl ComponentInstance {
    /// Runs the hooks after a destroy plan with `result`. Its errors are never retried or ignored, because the
    /// unit's dependencies would then be destroyed before it.
    pub(in crate::eval::instance) async fn finish_destroy_step<T>(
        &self,
        main: &Main,
        result: Result<T, Failed>,
    ) -> Result<T, Failed> {
        let step = UnitStep { is_final: true, ..UnitStep::default() };
        self.finish_unit_step(main, step, result.as_ref().map(drop).map_err(|failed| *failed)).await?;
        result
    }

    /// Runs the hooks after a step with `result`, and reports the captured errors. Returns `None` if the step
    /// succeeded or this is not a unit, and the action if its failure is retried or ignored.
    pub(super) async fn finish_unit_step(
        &self,
        main: &Main,
        step: UnitStep,
        result: Result<(), Failed>,
    ) -> Result<Option<ErrorAction>, Failed> {
        let Some(unit) = self.get_bound_unit() else { return result.map(|()| None) };
        let errors = std::mem::take(&mut *unit.captured_errors.lock());
        let has_failed = result.is_err() || !errors.is_empty();
        let text = has_failed.then(|| crate::format_errors(&errors));
        let action = match unit.binding.hooks.finish_step(step, text).await {
            Ok(_) if !has_failed => return Ok(None),
            Ok(action) => action,
            Err(hook_errors) => return Err(self.report_unit_errors(main, [errors, hook_errors].concat())),
        };
        let note = match &action {
            ErrorAction::Fail => return Err(main.reporter.report_errors(errors)),
            ErrorAction::Retry => "a `retry` block matches this error".into(),
            ErrorAction::Ignore { message: None } => "an `ignore` block matches this error".into(),
            ErrorAction::Ignore { message: Some(message) } => format!("ignored: {message}"),
        };
        for error in errors {
            main.reporter
                .report_diagnostic(Diagnostic { severity: Severity::Warning, ..error }.with_note(&note));
        }
        Ok(Some(action))
    }

    /// Returns the result that dependents read after the unit's apply has failed, if that failure is ignored.
    pub(in crate::eval::instance) fn find_ignored_result(&self, main: &Main) -> Option<InstanceResult> {
        let outputs = self.get_bound_unit()?.ignored_outputs.lock().take()?;
        Some(self.build_ignored_result(main, outputs))
    }

    pub(super) fn build_ignored_result(&self, main: &Main, evaluated: Values) -> InstanceResult {
        let mut outputs = self.get_stored_state(main).record.outputs.clone();
        outputs.extend(evaluated.into_iter().filter(|(_, value)| value.is_wholly_known()));
        match outputs.is_empty() {
            true => InstanceResult::without_value(true),
            false => InstanceResult { value: self.build_unit_outputs(&outputs), complete: true },
        }
    }
}
