//! Maps source addresses to destination addresses for a move.

use stackaddrs::{
    Call, ComponentInstance, InComponent, Key, ModulePath, Move, Prefix, Resource, ResourceInstance,
    StackInstance, Target,
};

/// The source and destination of a move. If neither ends in a key, all instances move and keep their keys.
pub(super) enum Route {
    /// Whole component instances move.
    Components(ComponentRoute),
    /// Objects move out of, or within, one component instance.
    Objects(ObjectRoute),
}

pub(super) enum ComponentRoute {
    Stack(StackInstance, StackInstance),
    Component(ComponentInstance, ComponentInstance),
}

pub(super) struct ObjectRoute {
    pub from: InComponent<Target>,
    pub to: InComponent<Target>,
}

impl Route {
    /// Returns the route from `from` to `to`, or the reason why they are incompatible.
    pub fn from_prefixes(from: &Prefix, to: &Prefix) -> Result<Self, &'static str> {
        if from == to {
            return Err("the two addresses are the same");
        }
        check_keys(from)?;
        check_keys(to)?;
        let get_component_target =
            |prefix: &Prefix| Some(prefix.to_component_instance()?.qualify_item(prefix.component.clone()?.1));
        match (get_component_target(from), get_component_target(to)) {
            (None, None) => {
                Ok(Route::Components(ComponentRoute::Stack(from.stack.clone(), to.stack.clone())))
            }
            (Some(from), Some(to)) if from.item == Target::default() && to.item == Target::default() => {
                Ok(Route::Components(ComponentRoute::Component(from.component, to.component)))
            }
            (Some(from), Some(to)) => ObjectRoute::from_targets(from, to).map(Route::Objects),
            _ => Err("a stack can only move to a stack"),
        }
    }
}

fn check_keys(prefix: &Prefix) -> Result<(), &'static str> {
    let mut outer = prefix.stack.steps().iter().chain(prefix.component.iter().map(|(call, _)| call));
    let has_wildcard = |(_, target): &(Call, Target)| {
        target.module.has_unknown_key() || matches!(target.resource, Some((_, Some(Key::Any))))
    };
    if outer.any(|call| matches!(call.key, Some(Key::Int(_) | Key::Any))) {
        Err("the key of a stack or component must be a string")
    } else if prefix.component.as_ref().is_some_and(has_wildcard) {
        Err("[*] does not name an instance")
    } else {
        Ok(())
    }
}

impl ComponentRoute {
    /// A lower bound of the addresses that move, which are contiguous.
    pub fn get_first_address(&self) -> ComponentInstance {
        match self {
            ComponentRoute::Stack(from, _) => {
                ComponentInstance { stack: from.clone(), name: "".into(), key: None }
            }
            ComponentRoute::Component(from, _) => from.clone(),
        }
    }

    pub fn map_address(&self, addr: &ComponentInstance) -> Option<ComponentInstance> {
        match self {
            ComponentRoute::Stack(from, to) => Move { from, to }.map_address(addr),
            ComponentRoute::Component(from, to) => Move { from, to }.map_address(addr),
        }
    }
}

impl ObjectRoute {
    fn from_targets(from: InComponent<Target>, mut to: InComponent<Target>) -> Result<Self, &'static str> {
        let kind = |resource: &Resource| (resource.mode, resource.type_name.clone());
        match (&from.item.resource, &to.item.resource) {
            (None, Some(_)) => return Err("a module or component cannot become a resource"),
            (Some((from, _)), Some((to, _))) if kind(from) != kind(to) => {
                return Err("the resource types differ");
            }
            // A resource that moves into a module or component keeps its name.
            (Some(_), None) => to.item.resource = from.item.resource.clone(),
            _ => {}
        }
        Ok(ObjectRoute { from, to })
    }

    pub fn map_address(&self, addr: &ResourceInstance) -> Option<ResourceInstance> {
        Move { from: &self.from.item, to: &self.to.item }.map_address(addr, 0)
    }

    /// Returns the module of a moved object's provider configuration after the move.
    pub fn map_provider_module(&self, module: &ModulePath) -> ModulePath {
        let (from, to) = (self.from.item.module.to_path(), self.to.item.module.to_path());
        match module.steps().strip_prefix(from.steps()) {
            // Components get all their providers from the stack.
            _ if self.from.component != self.to.component => ModulePath::root(),
            Some(rest) if self.from.item.resource.is_none() && !from.is_root() => {
                to.join(&ModulePath::from_steps(rest.to_vec()))
            }
            _ => module.clone(),
        }
    }
}
