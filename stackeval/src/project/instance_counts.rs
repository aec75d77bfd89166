//! Estimates how many processes of each provider a plan needs, without evaluating anything.

use std::collections::{BTreeMap, BTreeSet};

use config::tree::Root;
use stackaddrs::ProviderSource;

/// The assumed number of keys of a `for_each`.
const ESTIMATED_KEY_COUNT: usize = 3;

/// Returns the estimated number of instances of the `provider` blocks in a root module, or in a stack and the stacks
/// that it embeds.
pub(super) fn estimate_instance_counts(root: &Root) -> BTreeMap<ProviderSource, usize> {
    let mut counts = BTreeMap::<_, usize>::new();
    let repeat = |count: usize, has_keys: bool| match has_keys {
        true => count.saturating_mul(ESTIMATED_KEY_COUNT),
        false => count,
    };
    let mut add_instances = |source, count| {
        let total = counts.entry(source).or_default();
        *total = total.saturating_add(count);
    };
    match root {
        Root::Module(tree) => {
            for block in tree.module.providers.values() {
                let source = tree.module.resolve_provider_source(&block.name.local_name);
                add_instances(source, repeat(1, block.repetition.has_keys()));
            }
        }
        Root::Stack(root) => {
            let (mut pending, mut visited) = (vec![(root, 1)], BTreeSet::new());
            while let Some((tree, count)) = pending.pop() {
                for block in tree.stack.providers.values() {
                    add_instances(block.source.clone(), repeat(count, block.for_each.is_some()));
                }
                if visited.insert(&tree.dir) {
                    pending.extend(tree.stack.stacks.iter().filter_map(|(name, call)| {
                        Some((tree.stacks.get(name)?, repeat(count, call.for_each.is_some())))
                    }));
                }
            }
        }
    }
    counts
}
