//! Maps the modules of a state file to component instances.

use stackaddrs::{Call, ComponentInstance, InComponent, Key, ModuleInstance, ObjectAddr, ResourceInstance};

use super::Error;
use super::file::StateFile;

/// The destination component of each module in a state file.
#[derive(Clone, Debug, Default)]
pub struct ModuleMapping {
    /// Each module becomes the root of its component; the longest match is used, and the root module matches
    /// everything. If neither has a last key, each instance of the module becomes one of the component.
    pub modules: Vec<(ModuleInstance, ComponentInstance)>,
    /// The directory is a plain root module: the file's outputs are the deployment's own too, and its
    /// modules may configure providers.
    pub root_outputs: bool,
}

impl ModuleMapping {
    pub(super) fn validate_modules(&self, file: &StateFile) -> Result<(), Error> {
        for (module, component) in &self.modules {
            let keys = component.stack.steps().iter().map(|call| &call.key).chain([&component.key]);
            if keys.flatten().any(|key| key.as_str().is_none()) {
                return Err(Error::InvalidComponent(component.to_string()));
            }
            // Otherwise the objects of a misspelled module would match the root mapping and be planned for
            // destruction.
            let is_used = file
                .resources
                .iter()
                .any(|resource| match_module(module, component, &resource.module).is_some());
            if !is_used && !module.is_root() {
                return Err(Error::UnusedModule(module.to_string()));
            }
        }
        Ok(())
    }

    pub(super) fn map_address(&self, addr: &ObjectAddr) -> Option<InComponent<ObjectAddr>> {
        let matches = self
            .modules
            .iter()
            .filter_map(|(module, component)| match_module(module, component, &addr.instance.module));
        let (_, component, inner) = matches.max_by_key(|(rank, ..)| *rank)?;
        let instance =
            ResourceInstance { module: ModuleInstance::from_steps(inner.to_vec()), ..addr.instance.clone() };
        Some(InComponent { component, item: ObjectAddr { instance, deposed: addr.deposed } })
    }
}

/// If `candidate` is `module` or a descendant, returns the match's rank, the component instance and the remaining
/// module path.
fn match_module<'f>(
    module: &ModuleInstance,
    component: &ComponentInstance,
    candidate: &'f ModuleInstance,
) -> Option<((usize, bool), ComponentInstance, &'f [Call])> {
    let (outer, inner) = candidate.steps().split_at_checked(module.steps().len())?;
    let exact = outer == module.steps();
    let component = if exact { component.clone() } else { map_module_instance(module, outer, component)? };
    Some(((outer.len(), exact), component, inner))
}

/// Returns the instance of `component` for `calls`, if `calls` address an instance of the keyless `module`.
fn map_module_instance(
    module: &ModuleInstance,
    calls: &[Call],
    component: &ComponentInstance,
) -> Option<ComponentInstance> {
    let ((pattern, parent_calls), (call, outer)) = module.steps().split_last().zip(calls.split_last())?;
    let matches = parent_calls == outer
        && pattern.name == call.name
        && pattern.key.is_none()
        && component.key.is_none();
    let key = match call.key.as_ref().filter(|_| matches)? {
        Key::Int(index) => index.to_string().as_str().into(),
        key => key.clone(),
    };
    Some(component.to_component().to_instance(Some(key)))
}
