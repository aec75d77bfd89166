//! Finds what the `provider` blocks of a root module are evaluated from.

use std::collections::BTreeSet;

use lang::Str;
use stackaddrs::{ConfigResource, ProviderSlot};

use super::{Item, Program};

impl Program {
    /// Returns the root variables and the resource blocks that the `provider` block of `slot` reads, directly or
    /// transitively.
    pub fn trace_provider_block(&self, slot: &ProviderSlot) -> (BTreeSet<&Str>, BTreeSet<&ConfigResource>) {
        let (mut variables, mut blocks, mut visited) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut pending = Vec::from_iter(self.find_provider_block(slot));
        while let Some(id) = pending.pop() {
            if !visited.insert(id) {
                continue;
            }
            let node = &self.nodes[id];
            if let (Item::Variable(decl), 0) = (&node.item, node.module) {
                variables.insert(&decl.name);
            }
            blocks.extend(node.as_stored_resource().map(|block| &block.addr));
            pending.extend(self.list_direct_dependencies(id).into_iter().map(|(needed, _)| needed));
        }
        (variables, blocks)
    }
}
