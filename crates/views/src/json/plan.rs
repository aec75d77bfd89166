//! `show --json` of a plan.

use std::collections::BTreeMap;

use config::tree::{Configuration, Root};
use lang::{CollectSorted, Dialect, Value};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use stackaddrs::ComponentInstance;
use state::{
    Action, ComponentHeader, ComponentPlan, DeferredChange, Invocation, ModulePlan, Objects, OnFailure, Plan,
    PlanMode,
};

use super::change::{Change, ResourceChangeDocument, list_drift, sort_changes};
use super::checks::describe_checks;
use super::configuration::Configurations;
use super::modules::Module;
use super::state::{ModuleState, ModuleValues, Outputs};
use super::value::{Index, Mask, Output, PlainValue};
use super::{Array, Object, stack_plan};
use crate::secrets::Secrets;

const FORMAT_VERSION: &str = "1.2";

/// The JSON document of a plan, in Terraform's format for a root module. For a stack, it has the plan's outcome and
/// one Terraform-format document per component instance.
pub struct Document<'a> {
    plan: &'a Plan,
    configuration: &'a Configuration,
    configurations: Configurations<'a>,
    secrets: Secrets,
    /// Set for Terraform's command line, whose documents omit empty members and have none of Cairn's.
    dialect: Option<Dialect>,
}

impl<'a> Document<'a> {
    /// Creates the document of `plan`, which was computed from `configuration`.
    pub fn new(plan: &'a Plan, configuration: &'a Configuration, secrets: Secrets) -> Self {
        Self {
            plan,
            configuration,
            configurations: Configurations::new(plan, secrets),
            secrets,
            dialect: None,
        }
    }

    pub(crate) fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self.configurations.dialect = Some(dialect);
        self
    }

    /// Returns the Terraform-format document of the component instance `addr`.
    pub fn describe_component(&self, addr: &'a ComponentInstance, plan: &'a ComponentPlan) -> impl Serialize {
        Component { document: self, addr, plan }
    }

    fn describe_output_changes(&self) -> impl Serialize {
        Object(|| {
            self.plan
                .header
                .outputs
                .iter()
                .map(|(name, change)| (name, Change::from_output(change, self.secrets)))
        })
    }
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let header = &self.plan.header;
        if let Some((addr, plan)) = self.plan.components.first_key_value().filter(|_| header.root_module) {
            return self.describe_component(addr, plan).serialize(serializer);
        }
        if header.root_module && self.dialect.is_some() {
            // A destroy plan of an empty state has no component.
            let header = ComponentHeader { inputs: header.variables.clone(), ..ComponentHeader::default() };
            let (addr, plan) =
                (ComponentInstance::main(), ComponentPlan { header, module: ModulePlan::default() });
            return Component { document: self, addr: &addr, plan: &plan }.serialize(serializer);
        }
        let moves = || header.moves.iter().map(|(from, to)| BTreeMap::from([("from", from), ("to", to)]));
        let components =
            || self.plan.components.iter().map(|(addr, plan)| (addr, self.describe_component(addr, plan)));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("format_version", FORMAT_VERSION)?;
        map.serialize_entry("terraform_version", lang::TERRAFORM_VERSION)?;
        map.serialize_entry("timestamp", &header.timestamp)?;
        map.serialize_entry("applyable", &header.applyable)?;
        map.serialize_entry("complete", &header.complete)?;
        map.serialize_entry("errored", &false)?;
        map.serialize_entry("skipped", &header.skipped)?;
        map.serialize_entry("output_changes", &self.describe_output_changes())?;
        stack_plan::serialize_members(&mut map, self.plan, self.secrets)?;
        // A root module reaches this point only if it was skipped or had nothing to destroy.
        if !header.root_module {
            map.serialize_entry("deployment", &header.deployment)?;
            map.serialize_entry("mode", &header.mode)?;
            map.serialize_entry("moves", &Array(moves))?;
            map.serialize_entry("components", &Object(components))?;
        }
        map.end()
    }
}

struct Component<'a> {
    document: &'a Document<'a>,
    addr: &'a ComponentInstance,
    plan: &'a ComponentPlan,
}

impl Component<'_> {
    fn build_planned_values(&self) -> ModuleValues<'_> {
        let (module, secrets) = (&self.plan.module, self.document.secrets);
        if self.document.dialect.is_some() {
            let mut root_module = Module::from_changes(&module.changes, None, secrets);
            root_module.set_dialect(self.document.dialect);
            return ModuleValues { outputs: self.collect_planned_outputs(), root_module };
        }
        let is_destroyed = matches!(self.plan.header.action, Action::Delete | Action::Forget);
        let outputs = module.summary.outputs.iter().filter(|_| !is_destroyed);
        ModuleValues {
            outputs: outputs
                .map(|(name, value)| (name, Output::from_planned(value, secrets)))
                .collect_sorted(),
            root_module: Module::from_changes(&module.changes, None, secrets),
        }
    }

    /// Terraform lists the outputs that the plan evaluated, and one that stays null has no type.
    fn collect_planned_outputs(&self) -> Outputs<'_> {
        let changes =
            self.document.plan.header.outputs.iter().filter(|(_, change)| change.action != Action::Delete);
        let outputs = changes.map(|(name, change)| {
            let value = if change.before.is_null() && change.after.is_null() {
                Value::null(lang::Type::Dynamic)
            } else {
                change.after.clone()
            };
            let value = value.marked(change.before.marks() | change.after.marks());
            (name, Output::from_planned(&value, self.document.secrets))
        });
        outputs.collect_sorted()
    }

    /// A plan records prior outputs only for the root.
    fn collect_prior_outputs(&self) -> Outputs<'_> {
        let header = &self.document.plan.header;
        let outputs = header.outputs.iter().filter(|_| header.root_module).filter_map(|(name, change)| {
            // Terraform's planning writes each declared, wholly known output to the prior state.
            let is_written = self.document.dialect.is_some()
                && header.mode != PlanMode::Destroy
                && change.after.is_wholly_known()
                && matches!(&self.document.configuration.root, Root::Module(tree) if tree.module.outputs.contains_key(name));
            let value = if is_written { &change.after } else { &change.before };
            (!value.is_null()).then(|| (name, Output::from_stored(value, self.document.secrets)))
        });
        let (summary, secrets) = (&self.plan.module.summary, self.document.secrets);
        let untargeted =
            summary.untargeted_outputs.iter().filter(|_| header.root_module).filter_map(|name| {
                let value = summary.outputs.get(name).filter(|value| value.is_known() && !value.is_null())?;
                Some((name, Output::from_stored(value, secrets)))
            });
        untargeted.chain(outputs).collect_sorted()
    }

    fn describe_relevant_attributes(&self) -> Vec<serde_json::Value> {
        let Root::Module(tree) = &self.document.configuration.root else { return Vec::new() };
        let attributes =
            stackeval::find_relevant_attributes(tree, &self.document.plan.header, &self.plan.module);
        let describe = |(resource, path): &(stackaddrs::ResourceInstance, lang::Path)| {
            let steps: Vec<_> = path.0.iter().map(Index::from_step).collect();
            serde_json::json!({"resource": resource, "attribute": steps})
        };
        attributes.iter().map(describe).collect()
    }
}

impl Serialize for Component<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (stack, secrets) = (&self.document.plan.header, self.document.secrets);
        let ComponentPlan { header, module } = self.plan;
        let variable = |value: &Value| BTreeMap::from([("value", PlainValue(value.clone(), secrets))]);
        let is_listed =
            |name: &lang::Str| self.document.dialect.is_none() || !stack.ephemeral_variables.contains(name);
        let variables = || {
            header
                .inputs
                .iter()
                .filter(|(name, _)| is_listed(name))
                .map(|(name, value)| (name, variable(value)))
        };
        let dialect = self.document.dialect;
        let drift = if dialect.is_some() { list_drift(module) } else { module.drift.as_slice().into() };
        let change = |change| ResourceChangeDocument::new(change, &module.prior, secrets, dialect);
        let deferred = || {
            module.deferred.iter().map(|deferred| describe_deferred_change(deferred, &module.prior, secrets))
        };
        let invocations =
            || module.summary.invocations.iter().map(|call| describe_invocation(call, secrets, dialect));

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("format_version", FORMAT_VERSION)?;
        map.serialize_entry("terraform_version", super::get_version(dialect))?;
        if dialect.is_none() || variables().next().is_some() {
            map.serialize_entry("variables", &Object(variables))?;
        }
        map.serialize_entry("planned_values", &self.build_planned_values())?;
        if !drift.is_empty() {
            // Terraform's drift has no identities.
            let prior = if dialect.is_some() { const { &Objects::new() } } else { &module.prior };
            let describe = |change| ResourceChangeDocument::new(change, prior, secrets, dialect);
            map.serialize_entry("resource_drift", &Array(|| sort_changes(&drift).into_iter().map(describe)))?;
        }
        if dialect.is_none() || !module.changes.is_empty() {
            map.serialize_entry(
                "resource_changes",
                &Array(|| sort_changes(&module.changes).into_iter().map(change)),
            )?;
        }
        if dialect.is_none() || !module.deferred.is_empty() {
            map.serialize_entry("deferred_changes", &Array(deferred))?;
        }
        if !module.summary.invocations.is_empty() {
            map.serialize_entry("action_invocations", &Array(invocations))?;
        }
        if stack.root_module && !stack.outputs.is_empty() {
            map.serialize_entry("output_changes", &self.document.describe_output_changes())?;
        }
        let prior_outputs = self.collect_prior_outputs();
        if dialect.is_none() || !module.prior.is_empty() || !prior_outputs.is_empty() {
            let prior = ModuleState::new(&module.prior, prior_outputs, secrets).with_dialect(dialect);
            map.serialize_entry("prior_state", &prior)?;
        }
        if let Some(configuration) =
            self.document.configurations.describe_component(self.document.configuration, self.addr)
        {
            map.serialize_entry("configuration", &configuration)?;
        }
        let relevant_attributes = dialect.map(|_| self.describe_relevant_attributes()).unwrap_or_default();
        if !relevant_attributes.is_empty() {
            map.serialize_entry("relevant_attributes", &relevant_attributes)?;
        }
        if !module.summary.checks.is_empty() {
            map.serialize_entry("checks", &describe_checks(&module.summary.checks))?;
        }
        if let Some(deferral) = &header.deferral {
            map.serialize_entry("deferral", deferral)?;
        }
        map.serialize_entry("timestamp", &stack.timestamp)?;
        map.serialize_entry("applyable", &stack.applyable)?;
        map.serialize_entry("complete", &(self.plan.is_complete() || stack.invoked_action.is_some()))?;
        map.serialize_entry("errored", &false)?;
        map.end()
    }
}

fn describe_deferred_change<'a>(
    deferred: &'a DeferredChange,
    prior: &'a Objects,
    secrets: Secrets,
) -> impl Serialize {
    #[derive(Serialize)]
    struct DeferredChangeDocument<'a> {
        #[serde(flatten)]
        deferral: &'a state::Deferral,
        resource_change: ResourceChangeDocument<'a>,
    }
    DeferredChangeDocument {
        deferral: &deferred.deferral,
        resource_change: ResourceChangeDocument::new(&deferred.change, prior, secrets, None),
    }
}

fn describe_invocation(
    invocation: &Invocation,
    secrets: Secrets,
    dialect: Option<Dialect>,
) -> serde_json::Value {
    let Invocation { action, provider, trigger, config, .. } = invocation;
    let (trigger_name, trigger) = match trigger {
        None => ("invoke_action_trigger", serde_json::json!({})),
        Some(caller) if invocation.is_direct() => {
            ("invoke_action_trigger", serde_json::json!({"calling_resource_address": caller}))
        }
        Some(trigger) => {
            let event =
                dialect.map_or_else(|| invocation.event.clone(), |_| format_trigger_event(invocation));
            let members = serde_json::json!({
                "triggering_resource_address": trigger,
                "action_trigger_event": event,
                "action_trigger_block_index": invocation.trigger_index,
                "actions_list_index": invocation.action_index,
                "on_failure": match invocation.on_failure {
                    OnFailure::Halt => "ActionOnFailureHalt",
                    OnFailure::Continue => "ActionOnFailureContinue",
                    OnFailure::Taint => "ActionOnFailureTaint",
                },
            });
            ("lifecycle_action_trigger", members)
        }
    };
    serde_json::json!({
        "address": action,
        "type": action.resource.type_name,
        "name": action.resource.name,
        "provider_name": super::get_provider_name(&provider.source, dialect),
        "config_values": PlainValue(config.clone(), secrets),
        "config_sensitive": Mask::sensitive(config),
        "config_unknown": Mask::unknown(config, secrets),
        trigger_name: trigger,
    })
}

/// Converts the event `before_create` to `BeforeCreate`.
pub(crate) fn format_trigger_event(invocation: &Invocation) -> String {
    let capitalize = |word: &str| word.split_at_checked(1).map(|(first, rest)| first.to_uppercase() + rest);
    invocation.event.split('_').filter_map(capitalize).collect()
}
