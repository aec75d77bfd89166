//! Traces references in a component's modules.

use std::collections::BTreeSet;

use config::tree::ModuleTree;
use lang::{CollectSorted, Str};
use stackaddrs::{
    Call, ComponentInstance, ModuleInstance, ModuleReferenceable, ObjectAddr, Resource, ResourceInstance,
};

use super::Tracer;
use super::scope::{Scope, ScopeAddress};
use super::stack::trace_default;
use super::trace::TraceResult;
use super::values::PathPattern;
use crate::sources;

impl<'a> Tracer<'a> {
    pub(super) fn find_module_tree(
        &self,
        component: &ComponentInstance,
        module: &ModuleInstance,
    ) -> Option<&'a ModuleTree> {
        sources::find_module_tree(self.configuration, component, module)
    }

    /// Traces the reference `root` with its `steps`. Returns `None` if `module` does not declare the target.
    pub(super) fn trace_module_reference(
        &mut self,
        component: &ComponentInstance,
        module: &ModuleInstance,
        root: &Str,
        steps: &PathPattern,
    ) -> Option<TraceResult> {
        let declared = &self.find_module_tree(component, module)?.module;
        let (target, step_count) =
            ModuleReferenceable::from_names(root, |index| steps.get_name(index)).ok()?;
        let path = &steps.skip(step_count);
        match target {
            ModuleReferenceable::Local(name) => {
                let scope = Scope::new(ScopeAddress::Module(component.clone(), module.clone()));
                let label = format!("{}local.{name}", module.as_prefix());
                Some(self.trace_named_value(&scope, label, &declared.locals.get(name)?.expr, path))
            }
            ModuleReferenceable::Variable(name) => {
                let label = format!("{}var.{name}", module.as_prefix());
                let variable = declared.variables.get(name)?;
                match module.parent().zip(module.steps().last()) {
                    Some((parent, Call { name: call, key })) => {
                        let call = self.find_module_tree(component, &parent)?.module.calls.get(call)?;
                        let scope = Scope::from_instance(
                            ScopeAddress::Module(component.clone(), parent),
                            call.repetition.expr(),
                            key,
                        );
                        let given = call
                            .arguments
                            .get(name)
                            .map(|argument| self.trace_named_value(&scope, label, &argument.expr, path));
                        let is_editable = self.may_be_edited(&scope.address);
                        given.or_else(|| is_editable.then(|| trace_default(name, &variable.span, &call.span)))
                    }
                    None if self.names.root_module => {
                        Some(self.trace_root_variable(name, variable.sensitive, &variable.span, path))
                    }
                    None => self.trace_component_input(component, variable, path),
                }
            }
            ModuleReferenceable::ModuleCall(name) => {
                let is_repeated = declared.calls.get(name)?.repetition.has_keys();
                let (key, path) = path.split_key(is_repeated);
                let mut instances = BTreeSet::new();
                if is_repeated && key.is_none() {
                    instances = self.list_module_instances(component, module, name);
                }
                instances
                    .extend(instances.is_empty().then(|| module.with_step(Call::new(name.clone(), key))));
                Some(TraceResult::from_instances(
                    instances
                        .into_iter()
                        .filter_map(|instance| self.trace_module_outputs(component, instance, &path)),
                ))
            }
            ModuleReferenceable::Resource(resource) => {
                self.trace_resource(component, module, &resource, path)
            }
            _ => None,
        }
    }

    /// Returns the instances of the module call `name`. A plan records only those that contain a resource.
    fn list_module_instances(
        &self,
        component: &ComponentInstance,
        parent: &ModuleInstance,
        name: &Str,
    ) -> BTreeSet<ModuleInstance> {
        let changes = self.plan.components.get(component).map_or(&[][..], |planned| &planned.module.changes);
        let first = parent.with_step(Call::new(name.clone(), None));
        let start = changes.partition_point(|change| change.header.addr.instance.module < first);
        let calls = changes[start..].iter().map_while(|change| {
            let module = &change.header.addr.instance.module;
            module
                .steps()
                .get(parent.steps().len())
                .filter(|call| module.starts_with(parent) && call.name == *name)
        });
        calls.map(|call| parent.with_step(call.clone())).collect_sorted()
    }

    fn trace_module_outputs(
        &mut self,
        component: &ComponentInstance,
        module: ModuleInstance,
        path: &PathPattern,
    ) -> Option<TraceResult> {
        let outputs = &self.find_module_tree(component, &module)?.module.outputs;
        let ((selected_name, path), scope) =
            (path.split_name(), Scope::new(ScopeAddress::Module(component.clone(), module.clone())));
        let selected_outputs =
            outputs.iter().filter(|(name, _)| selected_name.is_none_or(|selected| selected == *name));
        Some(
            selected_outputs
                .map(|(name, output)| {
                    self.trace_named_value(&scope, format!("{module}.{name}"), &output.expr, &path)
                })
                .collect(),
        )
    }

    fn trace_resource(
        &mut self,
        component: &ComponentInstance,
        module: &ModuleInstance,
        resource: &Resource,
        path: &PathPattern,
    ) -> Option<TraceResult> {
        let block = self.find_module_tree(component, module)?.module.resources.get(resource)?;
        let (key, path) = path.split_key(block.repetition.has_keys());
        let planned = &self.plan.components.get(component)?.module;
        let first = ResourceInstance { module: module.clone(), resource: resource.clone(), key: key.clone() };
        let first = ObjectAddr::current(first);
        let is_selected = |addr: &&ObjectAddr| {
            let instance = &addr.instance;
            instance.module == *module
                && instance.resource == *resource
                && (key.is_none() || instance.key == key)
        };
        let changes =
            &planned.changes[planned.changes.partition_point(|change| change.header.addr < first)..];
        let mut instances: BTreeSet<_> =
            changes.iter().map(|change| &change.header.addr).take_while(is_selected).collect_sorted();
        instances.extend(planned.prior.range(first..).map(|(addr, _)| addr).take_while(is_selected));
        let current = instances.into_iter().filter(|addr| addr.deposed.is_none());
        Some(TraceResult::from_instances(
            current.map(|addr| self.trace_object_reference(component, addr, &path)),
        ))
    }
}
