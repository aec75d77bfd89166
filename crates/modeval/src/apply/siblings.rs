//! Resolves provisioner references to other instances of the same resource, such as `node[0].id`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use config::module::When;
use lang::{Body, Step, Value};
use stackaddrs::{Key, ObjectAddr, ResourceInstance};
use state::Action;

use super::applier::Applier;
use crate::eval::Outcome;
use crate::program::{NodeId, Symbol};
use crate::resource::ResourceContext;

/// The values of other instances of one block, by key.
pub(super) type Siblings = BTreeMap<Option<Key>, Value>;

impl Applier {
    /// Waits for the instances of block `node` that this object's create provisioners reference by a constant
    /// key. Returns `None` if they do not reference the block.
    pub(super) async fn wait_for_siblings(
        self: &Arc<Self>,
        resource: &ResourceContext,
        node: NodeId,
    ) -> Outcome<Option<Siblings>> {
        let Some(keys) = find_referenced_keys(resource, node)? else { return Ok(None) };
        let (cx, own) = (&resource.cx, &resource.addr.instance);
        let expansion = cx.get_expansion(node).await?;
        let mut siblings = Siblings::new();
        for key in
            keys.iter().filter(|key| **key != own.key && expansion.find_instance(key).into_option().is_some())
        {
            let addr = ObjectAddr::current(ResourceInstance { key: key.clone(), ..own.clone() });
            // All instances have the same provisioners, so the sibling would also wait for this instance.
            if keys.contains(&own.key) && self.is_created(&addr) {
                let detail = format!("The provisioners of {own} and of {addr} each read the other instance.");
                return Err(resource.report_error("Dependency cycle", detail));
            }
            siblings.insert(key.clone(), self.get_instance_value(cx, &addr).await?);
        }
        Ok(Some(siblings))
    }

    fn is_created(&self, addr: &ObjectAddr) -> bool {
        let changes = &self.plan().changes;
        let index = changes.binary_search_by(|change| change.header.addr.cmp(addr));
        index
            .map(|index| changes[index].header.action)
            .is_ok_and(|action| action == Action::Create || action.is_replace())
    }
}

fn find_referenced_keys(resource: &ResourceContext, node: NodeId) -> Outcome<Option<BTreeSet<Option<Key>>>> {
    let (cx, decl) = (&resource.cx, resource.decl()?);
    let provisioners = decl.provisioners.iter().filter(|provisioner| provisioner.when == When::Create);
    let bodies = provisioners.flat_map(|provisioner| {
        decl.connection.iter().chain(&provisioner.connection).chain([&provisioner.body])
    });
    let mut keys = None;
    for reference in bodies.flat_map(Body::collect_references) {
        if let Ok((Symbol::Item(item), used)) = cx.outline().resolve_reference(&reference)
            && cx.get_node_id(item) == node
        {
            let key = reference.steps.get(used).map(|step| match step {
                Step::Index(index) => Key::Int(*index as u64),
                Step::Attr(name) | Step::Key(name) => Key::Str(name.clone()),
            });
            keys.get_or_insert_with(BTreeSet::new).extend(key.map(Some));
        }
    }
    Ok(keys)
}
