//! Errors for the instances in state that no block claims, with the `moved` or `removed` block that would claim them.

mod block_text;
mod moved;
mod removed;

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Diagnostic, Str};
use stackaddrs::{Call, Key, Mode, ResourceInstance};
use state::ComponentState;

use super::Main;
use super::instance::ComponentInstance;
use super::stack::{Stack, StackId};
pub(super) use block_text::list_block_sources;
pub(super) use removed::list_provider_choices;

/// The maximum number of instances that an error names in its first sentence.
const MAX_LISTED_INSTANCES: usize = 5;

/// The unclaimed instances of one `component` or `stack` block, in one stack instance.
struct Group<'a> {
    parent_id: StackId,
    parent: &'a Stack,
    /// `component` or `stack`.
    keyword: &'static str,
    name: Str,
    keys: Vec<Option<Key>>,
    /// The first stored component instance that is, or is inside, one of the instances.
    first: (&'a stackaddrs::ComponentInstance, &'a ComponentState),
}

/// Returns an error for each block that would have declared some of `unclaimed`, which is sorted. `stacks` and
/// `instances` are the claimed ones.
pub(super) async fn diagnose_unclaimed(
    main: &Arc<Main>,
    unclaimed: &[(&stackaddrs::ComponentInstance, &ComponentState)],
    stacks: &[StackId],
    instances: &[Arc<ComponentInstance>],
) -> Vec<Diagnostic> {
    let mut errors = Vec::new();
    // The instances of a stack share its blocks, so one detail serves them all.
    let mut details = BTreeMap::<_, String>::new();
    for group in group_by_block(main, unclaimed, stacks) {
        let block = (group.parent.addr.to_path(), group.keyword, group.name.clone(), group.keys.clone());
        let detail = match details.get(&block) {
            Some(detail) => detail.clone(),
            None => group.describe(main, instances).await,
        };
        errors.push(Diagnostic::error("Unclaimed component instance", &detail).with_address(group.first.0));
        details.insert(block, detail);
    }
    errors
}

fn group_by_block<'a>(
    main: &'a Main,
    unclaimed: &[(&'a stackaddrs::ComponentInstance, &'a ComponentState)],
    stacks: &[StackId],
) -> Vec<Group<'a>> {
    let mut ids = BTreeMap::new();
    for &id in stacks {
        ids.insert(main.get_stack(id).addr.steps(), id);
    }
    let mut groups = Vec::<Group>::new();
    for &(addr, stored) in unclaimed {
        let steps = addr.stack.steps();
        let claimed_ancestors = (0..=steps.len()).map_while(|depth| ids.get(&steps[..depth]));
        let parent_id = claimed_ancestors.last().copied().unwrap_or(StackId::ROOT);
        let parent = &**main.get_stack(parent_id);
        let (keyword, name, key) = match steps.get(parent.addr.steps().len()) {
            Some(Call { name, key }) => ("stack", name.clone(), key.clone()),
            None => ("component", addr.name.clone(), addr.key.clone()),
        };
        // An instance without a key needs a block of its own.
        let is_same_block = |group: &&mut Group| {
            (group.parent_id == parent_id && group.keyword == keyword && group.name == name)
                && group.keys.last().is_some_and(|last| last.is_some() == key.is_some())
        };
        match groups.last_mut().filter(is_same_block) {
            Some(group) if group.keys.last() == Some(&key) => {}
            Some(group) => group.keys.push(key),
            None => groups.push(Group {
                parent_id,
                parent,
                keyword,
                name,
                keys: vec![key],
                first: (addr, stored),
            }),
        }
    }
    groups
}

impl Group<'_> {
    async fn describe(&self, main: &Arc<Main>, instances: &[Arc<ComponentInstance>]) -> String {
        let mut addresses: Vec<_> =
            self.keys.iter().take(MAX_LISTED_INSTANCES).map(|key| self.format_address(key)).collect();
        let unlisted_count = self.keys.len() - addresses.len();
        addresses.extend((unlisted_count > 0).then(|| format!("and {unlisted_count} more")));
        let removed = self.format_removed_block(main).await;
        let moves = self.describe_moves(main, instances).unwrap_or_else(|| {
            "To keep the objects at another address, declare it and plan again for the `moved` block.".into()
        });
        format!(
            "State holds objects of {}, which no block declares.\n\n{moves}\n\nTo destroy the objects, add this to {}:\n\n\
             {removed}\n\nTo forget them instead, also put `lifecycle {{ destroy = false }}` in that block.",
            addresses.join(", "),
            get_file_name(self.parent),
        )
    }

    /// Formats the address of the instance `key`, relative to `parent`.
    fn format_address(&self, key: &Option<Key>) -> String {
        format!("{}.{}", self.keyword, Call::new(self.name.clone(), key.clone()))
    }

    fn is_stack(&self) -> bool {
        self.keyword == "stack"
    }
}

/// Returns the name of a file of `stack` that is in the native syntax.
fn get_file_name(stack: &Stack) -> &str {
    let decl = &stack.config.decl;
    let spans = (decl.components.values().map(|block| &block.span))
        .chain(decl.stacks.values().map(|block| &block.span))
        .chain(decl.providers.values().map(|block| &block.span))
        .chain(decl.variables.values().map(|block| &block.span));
    let mut names = spans.map(lang::Span::file_name);
    names.find(|name| name.ends_with(".hcl")).unwrap_or("a .tfcomponent.hcl file of its stack")
}

fn iter_managed_instances(stored: &ComponentState) -> impl Iterator<Item = &ResourceInstance> {
    let instances = stored.objects.keys().map(|addr| &addr.instance);
    instances.filter(|instance| instance.resource.mode == Mode::Managed)
}

/// Formats a block whose `arguments` are aligned as the formatter aligns them.
fn format_block(keyword: &str, arguments: &[(&str, String)]) -> String {
    format!("{keyword} {}", format_object(arguments, ""))
}

/// Formats `{`, one line for each of `items`, and `}`. `indent` is that of the line with `{`.
fn format_object(items: &[(impl AsRef<str>, String)], indent: &str) -> String {
    let single_lines = items.iter().filter(|(_, value)| !value.contains('\n'));
    let aligned_width = single_lines.map(|(name, _)| name.as_ref().len()).max().unwrap_or_default();
    let mut text = "{\n".to_owned();
    for (name, value) in items {
        let width = if value.contains('\n') { 0 } else { aligned_width };
        text += &format!("{indent}  {:width$} = {value}\n", name.as_ref());
    }
    text + indent + "}"
}
