//! The provider configurations that are assigned to a component instance.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use config::ProviderRef;
use config::stack::{Stack, build_provider_config_type, format_provider_requirement};
use lang::{CollectSorted, Diagnostic, Expr, ExprKind, Failed, Span, Type};
use modeval::{ProviderAssignment, ProviderSlots};
use stackaddrs::{Mode, ProviderSlot};

use super::{ComponentInstance, InstanceAction};
use crate::eval::provider::ProviderInstance;
use crate::eval::unclaimed::list_provider_choices;
use crate::eval::{Main, Pending, join_results};

/// An instance's evaluated `providers` argument.
pub(super) struct Slots {
    /// A value is `None` if the assigned configuration is unknown.
    pub assigned: BTreeMap<ProviderSlot, Option<Arc<ProviderInstance>>>,
    span: Span,
    /// The stack of the block.
    stack: Arc<Stack>,
    /// Weak to avoid a reference cycle: `Main` owns each refreshed module, which owns its slots.
    main: Weak<Main>,
}

impl Slots {
    pub async fn evaluate_assignments(
        main: &Arc<Main>,
        instance: &ComponentInstance,
    ) -> Result<Self, Failed> {
        let entries: Vec<_> = instance
            .config
            .providers
            .iter()
            .map(|(name, expr)| evaluate_assignment(main, instance, name, expr))
            .collect();
        let slots = Self {
            assigned: join_results(entries).await?,
            span: instance.config.block.span.clone(),
            stack: main.get_stack(instance.scope.stack).config.decl.clone(),
            main: Arc::downgrade(main),
        };
        if main.tree.root_module.is_none() && !instance.is_unit() {
            let unassigned = list_required_slots(main, instance)
                .into_iter()
                .filter(|slot| !slots.assigned.contains_key(slot));
            main.reporter.check_diagnostics(unassigned.map(|slot| slots.build_missing_slot_error(slot)))?;
        }
        Ok(slots)
    }

    /// Checks the assignments once the types of outputs are known. One that only names a `provider` block has the
    /// same result as in the first pass of validation.
    pub async fn check_reference_types(main: &Arc<Main>, instance: &ComponentInstance) -> Result<(), Failed> {
        let names_block = |expr: &Expr| match &expr.kind {
            ExprKind::Variable(variable) => {
                variable.reference.root == "provider" && variable.reference.steps.len() == 2
            }
            _ => false,
        };
        if instance.config.providers.values().all(names_block) {
            return Ok(());
        }
        Self::evaluate_assignments(main, instance).await.map(drop)
    }

    /// Waits for each started provider to validate its settings.
    pub async fn wait_for_validation(&self, main: &Main) -> Result<(), Failed> {
        let validations: Vec<_> =
            self.assigned.values().flatten().map(|provider| provider.wait_for_validation(main)).collect();
        join_results(validations).await
    }

    fn build_missing_slot_error(&self, slot: &ProviderSlot) -> Diagnostic {
        let detail = format!(
            "The module, or an object in this component's state, needs {slot}. Assign it a configuration in `providers`."
        );
        let (source, mut error) = (
            &slot.source,
            Diagnostic::error("Missing required provider configuration", detail).at(&self.span),
        );
        let requirement =
            self.stack.required_providers.iter().find(|(_, required)| required.source == *source);
        let local_name = requirement.map_or(&source.name, |(name, _)| name);
        if requirement.is_none() {
            let entry = format_provider_requirement(local_name, source);
            error.notes.push(format!("add to the stack's `required_providers` block: {entry}"));
        }
        let mut choices = list_provider_choices(&self.stack, source);
        if choices.is_empty() {
            error.notes.push(format!("add to the stack: provider \"{local_name}\" \"this\" {{}}"));
            choices.push(format!("provider.{local_name}.this"));
        }
        let name = ProviderRef { local_name: source.name.clone(), alias: slot.alias.clone() };
        error.with_note(format!("add to this block: providers = {{ {name} = {} }}", choices.join(" or ")))
    }
}

impl ProviderSlots for Slots {
    fn resolve_provider<'a>(&'a self, slot: &'a ProviderSlot) -> Pending<'a, ProviderAssignment> {
        Box::pin(async move {
            let main = self.main.upgrade().ok_or(Failed)?;
            match self.assigned.get(slot) {
                Some(Some(provider)) => provider.get_or_start(&main).await.map(ProviderAssignment::Known),
                Some(None) => Ok(ProviderAssignment::Unknown),
                None => Err(main.reporter.report_error(self.build_missing_slot_error(slot))),
            }
        })
    }
}

/// Returns the slots that the module or its stored objects use.
fn list_required_slots<'a>(main: &'a Main, instance: &'a ComponentInstance) -> BTreeSet<&'a ProviderSlot> {
    let objects = instance
        .get_stored_state(main)
        .objects
        .iter()
        .filter(|_| matches!(instance.action, InstanceAction::Retain | InstanceAction::Destroy));
    let managed = objects.filter(|(addr, _)| addr.instance.resource.mode == Mode::Managed);
    // An imported object may name a provider block of a child module. Its resource block selects the provider instead.
    let stored = managed.map(|(_, object)| &object.provider).filter(|slot| slot.module.is_root());
    instance.config.program.slots().iter().chain(stored).collect_sorted()
}

async fn evaluate_assignment(
    main: &Arc<Main>,
    instance: &ComponentInstance,
    name: &ProviderRef,
    expr: &Expr,
) -> Result<(ProviderSlot, Option<Arc<ProviderInstance>>), Failed> {
    let program = &instance.config.program;
    let value = instance.scope.evaluate_expression(main, expr).await?;
    let mut slot = ProviderSlot::root(program.get_provider_source(&name.local_name), name.alias.clone());
    let provider = ProviderInstance::from_value(&value);
    // If the module no longer declares the local name, the assigned configuration determines the source.
    let is_declared =
        program.slots().contains(&slot) || program.module().required_providers.contains_key(&name.local_name);
    if let Some(provider) = provider.filter(|_| !is_declared) {
        slot.source = provider.source().clone();
    }
    let is_valid = match value.ty() {
        _ if value.is_null() => false,
        Type::Dynamic => true,
        Type::Capsule(_) if !is_declared => true,
        Type::Capsule(_) if let Some(provider) = provider => *provider.source() == slot.source,
        ty @ Type::Capsule(_) => ty == build_provider_config_type(&slot.source),
        _ => false,
    };
    if is_valid {
        return Ok((slot, provider.cloned()));
    }
    let actual = match value.ty() {
        _ if value.is_null() => "null".into(),
        Type::Capsule(other) => format!("one of {other}"),
        ty if ty.is_mapping() => "a collection; select one element by its key".into(),
        ty => ty.to_short_name(),
    };
    let detail = format!("The slot {name} takes one configuration of {}, but this is {actual}.", slot.source);
    Err(main
        .reporter
        .report_error(Diagnostic::error("Invalid provider configuration", detail).at(&expr.span)))
}
