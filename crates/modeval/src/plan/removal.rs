//! Plans the delete or forget of one object, for an orphan or a destroy.

use config::module::Repetition;
use lang::{Diagnostic, Dialect};
use stackaddrs::Key;
use state::{Action, Deferral, ModulePlan, Reason, ResourceChange};

use super::inputs::PlanInputs;
use crate::eval::{EvalContext, Outcome, Presence};
use crate::resource::{LiveObject, ResourceClient, ResourceContext};

/// Returns a delete or forget change, and the provider's deferral if any. `client` is
/// `None` if the change is already deferred.
pub(super) async fn plan_removal(
    inputs: &PlanInputs,
    resource: &ResourceContext,
    client: Option<&ResourceClient<'_>>,
    live: &LiveObject,
) -> Outcome<(ResourceChange, Option<Deferral>)> {
    let action = if inputs.is_forgotten(&resource.addr) { Action::Forget } else { Action::Delete };
    let mut change = resource.build_change(action, live.object.value.clone(), resource.ty.build_null());
    if action == Action::Forget {
        let is_removed = inputs.program.find_removal(&resource.addr.instance.to_config()).is_some();
        if !is_removed && resource.cx.environment().host.dialect() == Dialect::OpenTofu {
            change.header.reason = inputs.find_forget_reason(&resource.addr);
        }
        return Ok((change, None));
    }
    // A deposed object is already replaced; enforcing `prevent_destroy` would make it impossible to delete.
    if resource.addr.deposed.is_none()
        && let Err(failed) = resource.check_destroyable().await
    {
        // A reported error fails the pass, whose partial plan then shows the change.
        return if resource.cx.has_errors() { Ok((change, None)) } else { Err(failed) };
    }
    let Some(client) = client else { return Ok((change, None)) };
    let (private, deferred) = client.propose_delete(live).await?;
    change.header.private = private;
    Ok((change, deferred.map(|reason| resource.build_provider_deferral(reason))))
}

/// Warns of the objects that `plan` forgets, as Terraform does and OpenTofu does not.
pub(super) fn warn_of_forgotten_objects(root: &EvalContext, plan: &ModulePlan) {
    let forgotten = plan.changes.iter().filter(|change| change.header.action.forgets_object());
    let lines: String = forgotten.map(|change| format!("\n - {}", change.header.addr)).collect();
    if !lines.is_empty() && root.environment().host.dialect() == Dialect::Terraform {
        let detail = format!(
            "These objects will be removed from state, but not destroyed. To manage one again, import it:{lines}"
        );
        root.report_diagnostic(Diagnostic::warning(
            "Some objects will no longer be managed by Terraform",
            detail,
        ));
    }
}

pub(super) fn get_removal_reason(inputs: &PlanInputs, resource: &ResourceContext) -> Option<Reason> {
    let addr = &resource.addr.instance;
    let reason = match (resource.decl.as_ref().map(|decl| &decl.repetition), &addr.key) {
        _ if resource.addr.deposed.is_some() => return None,
        (None, _) if inputs.stored.origins.contains_key(addr) => Reason::DeleteBecauseNoMoveTarget,
        (None, _) => Reason::DeleteBecauseNoResourceConfig,
        _ if matches!(resource.cx.find_frame(&addr.module), Presence::Absent) => {
            Reason::DeleteBecauseNoModule
        }
        (Some(Repetition::Count(_)), Some(Key::Int(_))) => Reason::DeleteBecauseCountIndex,
        (Some(Repetition::ForEach(_)), Some(Key::Str(_))) => Reason::DeleteBecauseEachKey,
        (Some(Repetition::Enabled(_)), None) => Reason::DeleteBecauseEnabledFalse,
        _ => Reason::DeleteBecauseWrongRepetition,
    };
    Some(reason)
}
