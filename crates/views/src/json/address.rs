//! Addresses in JSON documents.

use std::fmt::Display;

use serde::{Serialize, Serializer};
use stackaddrs::{ComponentInstance, ModuleInstance};

/// An address in a module tree, prefixed with `component` if that is set.
pub struct QualifiedAddress<'a, T> {
    pub component: Option<&'a ComponentInstance>,
    relative: Option<&'a T>,
}

impl<'a, T> QualifiedAddress<'a, T> {
    pub fn new(component: Option<&'a ComponentInstance>, relative: &'a T) -> Self {
        Self { component, relative: Some(relative) }
    }
}

impl<'a> QualifiedAddress<'a, ModuleInstance> {
    /// A `module` of `None` is the root module, which has an address only if `component` is set.
    pub fn from_module(
        component: Option<&'a ComponentInstance>,
        module: Option<&'a ModuleInstance>,
    ) -> Option<Self> {
        (component.is_some() || module.is_some()).then_some(Self { component, relative: module })
    }
}

impl<T: Display> Serialize for QualifiedAddress<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.component, self.relative) {
            (Some(component), Some(relative)) => {
                serializer.collect_str(&format_args!("{component}.{relative}"))
            }
            (Some(component), None) => serializer.collect_str(component),
            (None, Some(relative)) => serializer.collect_str(relative),
            (None, None) => serializer.serialize_none(),
        }
    }
}
