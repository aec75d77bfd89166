//! Typed addresses for everything in a stack and its modules.
//!
//! `Config…` types name a declaration, before `count` and `for_each` are expanded; the others name the
//! expanded instances. For every address, `FromStr` is the inverse of `Display`, and serde uses the same
//! text.

mod component;
mod key;
mod module_reference;
mod moves;
mod parse;
mod pattern;
mod provider;
mod reference;
mod resource;
mod steps;
mod target;

pub use component::{AbsOutput, Component, ComponentInstance, ConfigComponent, ConfigOutput, InComponent};
pub use key::{Call, Key};
pub use module_reference::ModuleReferenceable;
pub use moves::{Move, MovePattern};
pub use parse::ParseError;
pub use pattern::{AddressIndex, AddressPattern, PrefixSet, TargetSet};
pub use provider::{
    AbsProvider, AbsProviderInstance, ConfigProvider, OPENTOFU_HOST, ProviderSlot, ProviderSource,
};
pub use reference::{AbsReference, Referenceable, StackReference};
pub use resource::{AbsResource, ConfigResource, DeposedKey, Mode, ObjectAddr, Resource, ResourceInstance};
pub use steps::{ModuleInstance, ModulePath, StackInstance, StackPath, Steps};
pub use target::{Prefix, Target};
