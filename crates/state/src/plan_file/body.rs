//! A plan as frames: its schemas, its header, then each component's objects and changes.
//!
//! In format 2, the large sets precede those frames, and address prefixes are compressed.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::schema::Block;
use lang::{Marks, Path, Value, codec};
use stackaddrs::ComponentInstance;

use super::frames::{FrameReader, FrameWriter};
use super::prefixes;
use crate::record::{CodecError, Decoder, Encoder};
use crate::shared_set::SetReader;
use crate::{
    BASE_FORMAT, ChangeHeader, ComponentPlan, DeferredChange, FORMAT, ModulePlan, Plan, ResourceChange,
};

/// The number of enclosing stacks and modules from which the prefixes of a plan's addresses are compressed.
const MIN_COMPRESSED_DEPTH: usize = 8;

/// Returns the oldest format that stores `plan` in linear size, and the body in that format.
pub(super) fn write_plan(plan: &Plan) -> Result<(u32, Vec<u8>), CodecError> {
    let (mut frames, mut encoder) = (Vec::new(), Encoder::default());
    encoder.collect_sets(|encoder| write_frames(&mut FrameWriter(&mut frames), encoder, plan))?;
    let sets = encoder.take_sets();
    if sets.is_empty() && !has_deep_address(plan) {
        return Ok((BASE_FORMAT, frames));
    }
    let (mut plain, mut compressed) = (Vec::new(), Vec::new());
    FrameWriter(&mut plain).write_json(&sets)?;
    plain.append(&mut frames);
    prefixes::write_compressed(&mut FrameWriter(&mut compressed), &plain)?;
    Ok((FORMAT, compressed))
}

fn has_deep_address(plan: &Plan) -> bool {
    plan.components.iter().any(|(addr, ComponentPlan { module, .. })| {
        let changes = module.changes.iter().chain(module.deferred.iter().map(|deferred| &deferred.change));
        let objects = changes.map(|change| &change.header.addr).chain(module.prior.keys());
        let module_depth = objects.map(|object| object.instance.module.steps().len()).max();
        addr.stack.steps().len() + module_depth.unwrap_or(0) >= MIN_COMPRESSED_DEPTH
    })
}

fn write_frames(writer: &mut FrameWriter<'_>, encoder: &mut Encoder, plan: &Plan) -> Result<(), CodecError> {
    write_schemas(writer, encoder, plan)?;
    writer.write_json(&plan.header)?;
    writer.write_count(plan.components.len())?;
    plan.components.iter().try_for_each(|(addr, component)| {
        write_component(writer, encoder, addr, component).map_err(|error| error.with_context(addr))
    })
}

pub(super) fn read_plan(format: u32, bytes: &[u8]) -> Result<Plan, CodecError> {
    if format <= BASE_FORMAT {
        return read_frames(&mut FrameReader(bytes));
    }
    let plain = prefixes::read_compressed(&mut FrameReader(bytes))?;
    let reader = &mut FrameReader(&plain);
    SetReader::new(reader.read_json()?).run(|| read_frames(reader))
}

fn read_frames(reader: &mut FrameReader<'_>) -> Result<Plan, CodecError> {
    let decoder = &mut Decoder::new(
        reader.read_list::<_, Vec<_>>(|reader| Ok((reader.read_text()?, reader.read_text()?)))?,
    );
    let plan = Plan {
        header: reader.read_json()?,
        components: reader.read_list(|reader| read_component(reader, decoder))?,
    };
    plan.register_secrets();
    Ok(plan)
}

fn write_schemas(writer: &mut FrameWriter<'_>, encoder: &mut Encoder, plan: &Plan) -> Result<(), CodecError> {
    for ComponentPlan { module, .. } in plan.components.values() {
        let changes = module
            .changes
            .iter()
            .chain(&module.drift)
            .chain(module.deferred.iter().map(|deferred| &deferred.change));
        let stored = module.prior.values().filter_map(|object| object.attributes.schema.as_ref());
        for schema in changes.map(|change| &change.schema).chain(stored) {
            encoder.intern_schema(schema)?;
        }
    }
    let schemas = BTreeMap::from_iter(encoder.take_schemas());
    writer.write_count(schemas.len())?;
    schemas.iter().flat_map(|(id, json)| [id, json]).try_for_each(|text| writer.write_bytes(text.as_bytes()))
}

fn write_component(
    writer: &mut FrameWriter<'_>,
    encoder: &mut Encoder,
    addr: &ComponentInstance,
    ComponentPlan { header, module }: &ComponentPlan,
) -> Result<(), CodecError> {
    let ModulePlan { prior, changes, deferred, drift, summary } = module;
    writer.write_json(&(addr, header, summary))?;
    writer.write_count(prior.len())?;
    for (addr, object) in prior {
        writer.write_bytes(addr.to_string().as_bytes())?;
        writer.write_bytes(encoder.encode_object(object)?.as_bytes())?;
    }
    for list in [changes, drift] {
        writer.write_count(list.len())?;
        list.iter().try_for_each(|change| write_change(writer, encoder, change))?;
    }
    writer.write_count(deferred.len())?;
    deferred.iter().try_for_each(|deferred| {
        writer.write_json(&deferred.deferral).and_then(|()| write_change(writer, encoder, &deferred.change))
    })
}

fn read_component<'b>(
    reader: &mut FrameReader<'b>,
    decoder: &mut Decoder<'b>,
) -> Result<(ComponentInstance, ComponentPlan), CodecError> {
    let (addr, header, summary) = reader.read_json()?;
    let module = ModulePlan {
        prior: reader.read_list(|reader| {
            Ok((
                reader.read_text()?.parse().map_err(CodecError::from_reason)?,
                Arc::new(decoder.decode_object(reader.read_text()?)?),
            ))
        })?,
        changes: reader.read_list(|reader| read_change(reader, decoder))?,
        drift: reader.read_list(|reader| read_change(reader, decoder))?,
        deferred: reader.read_list(|reader| {
            Ok(DeferredChange { deferral: reader.read_json()?, change: read_change(reader, decoder)? })
        })?,
        summary,
    };
    Ok((addr, ComponentPlan { header, module }))
}

fn write_change(
    writer: &mut FrameWriter<'_>,
    encoder: &mut Encoder,
    change: &ResourceChange,
) -> Result<(), CodecError> {
    let ResourceChange { header, schema, before, after } = change;
    let unchanged = before == after;
    writer.write_json(&(header, encoder.intern_schema(schema)?, unchanged))?;
    let mut sides = [before, after].into_iter().take(if unchanged { 1 } else { 2 });
    sides
        .try_for_each(|value| write_value(writer, schema, value))
        .map_err(|error| error.with_context(&header.addr))
}

fn read_change<'b>(
    reader: &mut FrameReader<'b>,
    decoder: &mut Decoder<'b>,
) -> Result<ResourceChange, CodecError> {
    let (header, schema, unchanged): (ChangeHeader, &str, bool) = reader.read_json()?;
    let schema = decoder.decode_schema(schema)?;
    let before = read_value(reader, &schema)?;
    let after = if unchanged { before.clone() } else { read_value(reader, &schema)? };
    Ok(ResourceChange { header, schema, before, after })
}

fn write_value(writer: &mut FrameWriter<'_>, schema: &Block, value: &Value) -> Result<(), CodecError> {
    if value.deep_marks().contains(Marks::EPHEMERAL) {
        return Err(CodecError::from_reason("an ephemeral value cannot be saved"));
    }
    writer.write_bytes(&codec::msgpack::encode(value, schema.ty()).map_err(CodecError::from_reason)?)?;
    writer.write_json(&value.find_marked_paths(Marks::SENSITIVE))
}

fn read_value(reader: &mut FrameReader<'_>, schema: &Block) -> Result<Value, CodecError> {
    let value = codec::msgpack::decode(reader.read_bytes()?, schema.ty()).map_err(CodecError::from_reason)?;
    Ok(value.mark_paths(&reader.read_json::<Vec<Path>>()?, Marks::SENSITIVE))
}
