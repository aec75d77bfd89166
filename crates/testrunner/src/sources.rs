//! The distinct modules and stacks of a configuration.

use std::collections::HashSet;
use std::sync::Arc;

use config::tree::{ModuleTree, Root, StackTree};

/// The distinct modules and stacks of a configuration.
#[derive(Default)]
pub(crate) struct Sources<'a> {
    pub modules: Vec<&'a ModuleTree>,
    pub stacks: Vec<&'a StackTree>,
    visited: HashSet<usize>,
}

impl<'a> Sources<'a> {
    pub fn from_root(root: &'a Root) -> Self {
        let mut sources = Self::default();
        sources.add_root(root);
        sources
    }

    fn add_root(&mut self, root: &'a Root) {
        match root {
            Root::Module(tree) => self.add_module(tree),
            Root::Stack(tree) => self.add_stack(tree),
        }
    }

    fn add_module(&mut self, tree: &'a Arc<ModuleTree>) {
        if self.visited.insert(Arc::as_ptr(tree).addr()) {
            self.modules.push(tree);
            tree.children.values().for_each(|child| self.add_module(child));
        }
    }

    fn add_stack(&mut self, tree: &'a Arc<StackTree>) {
        if self.visited.insert(Arc::as_ptr(tree).addr()) {
            self.stacks.push(tree);
            tree.components.values().for_each(|module| self.add_module(module));
            tree.stacks.values().for_each(|stack| self.add_stack(stack));
            tree.removed.values().for_each(|removed| self.add_root(removed));
        }
    }
}
