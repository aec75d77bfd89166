//! The value of a block in a refresh or an inspection: the objects that exist, whether or not they are declared.

use lang::{Type, Value};
use stackaddrs::{Key, ObjectAddr, ResourceInstance};
use state::Objects;

use super::expansion::MAX_INSTANCES;
use super::{EvalContext, Expansion, Outcome, Presence};
use crate::program::NodeId;

impl EvalContext {
    /// Returns the current `objects` of block `node` in this frame whose keys `expansion` does not produce.
    pub fn list_undeclared_instances(
        &self,
        node: NodeId,
        expansion: &Expansion,
        objects: &Objects,
    ) -> Outcome<Vec<ObjectAddr>> {
        let (module, resource) = (&self.frame.addr, &self.get_resource_node(node)?.decl.addr);
        let first = ResourceInstance { module: module.clone(), resource: resource.clone(), key: None };
        let in_block = (objects.range(ObjectAddr::current(first)..).map(|(addr, _)| addr))
            .take_while(|addr| addr.instance.module == *module && addr.instance.resource == *resource);
        let is_undeclared = |addr: &&ObjectAddr| {
            addr.deposed.is_none() && matches!(expansion.find_instance(&addr.instance.key), Presence::Absent)
        };
        Ok(in_block.filter(is_undeclared).cloned().collect())
    }

    /// Builds the value of block `node` from the `values` of its declared instances, and from the `undeclared` ones.
    /// Unknown instances are omitted where that changes no other instance's key.
    pub fn assemble_existing_value(
        &self,
        node: NodeId,
        expansion: &Expansion,
        mut values: Vec<Value>,
        undeclared: Vec<(ObjectAddr, Value)>,
    ) -> Value {
        if !values.iter().all(Value::is_known) {
            self.record_uncreated_instances(node);
        }
        match expansion {
            Expansion::Count(_) => {
                for (addr, value) in undeclared {
                    if let Some(Key::Int(index)) = addr.instance.key
                        && index < MAX_INSTANCES as u64
                    {
                        values.resize(index as usize, Value::unknown(Type::Dynamic));
                        values.push(value);
                    }
                }
                values.truncate(values.iter().rposition(Value::is_known).map_or(0, |last| last + 1));
                Value::tuple(values)
            }
            Expansion::ForEach(items) => {
                let mut entries: Vec<_> = items.iter().map(|(key, _)| key.clone()).zip(values).collect();
                for (addr, value) in undeclared {
                    if let Some(Key::Str(key)) = addr.instance.key {
                        entries.push((key, value));
                    }
                }
                Value::object(entries.into_iter().filter(|(_, value)| value.is_known()))
            }
            Expansion::Single | Expansion::Disabled | Expansion::Unknown(_) => {
                expansion.assemble_value(values)
            }
        }
    }
}
