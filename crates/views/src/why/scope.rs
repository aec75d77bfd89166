//! The stack or module instance in which an expression is traced.

use lang::{Expr, Step};
use stackaddrs::{ComponentInstance, Key, ModuleInstance, StackInstance};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum ScopeAddress {
    Stack(StackInstance),
    Module(ComponentInstance, ModuleInstance),
}

/// The scope in which an expression is evaluated.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub address: ScopeAddress,
    /// The `count` or `for_each` expression of the enclosing block, and the instance key.
    pub repetition: Option<(&'a Expr, Key)>,
}

impl<'a> Scope<'a> {
    pub fn new(address: ScopeAddress) -> Self {
        Self { address, repetition: None }
    }

    pub fn from_instance(address: ScopeAddress, repetition: Option<&'a Expr>, key: &Option<Key>) -> Self {
        Self { address, repetition: repetition.zip(key.clone()) }
    }

    pub fn get_instance_step(&self) -> Option<Step> {
        convert_key_to_step(&self.repetition.as_ref()?.1)
    }

    /// Returns the path step for the index expression `key`, if it is known without evaluation.
    pub fn resolve_index_step(&self, key: &Expr) -> Option<Step> {
        match key.as_constant() {
            Some(value) => convert_key_to_step(&Key::from_value(value)?),
            None => {
                self.get_instance_step().filter(|_| matches!(key.span.text(), "each.key" | "count.index"))
            }
        }
    }
}

fn convert_key_to_step(key: &Key) -> Option<Step> {
    match key {
        Key::Int(index) => Some(Step::Index(*index as usize)),
        Key::Str(key) => Some(Step::Key(key.clone())),
        Key::Any => None,
    }
}
