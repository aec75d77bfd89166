//! Writes one component instance as the state file of a root module.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use lang::{Marks, Str, Value, codec};
use serde_json::value::RawValue;
use stackaddrs::{ComponentInstance, ConfigResource, Mode, ObjectAddr, ProviderSlot, ProviderSource};

use super::Error;
use super::file::{self, Fields, Instance, Output, Resource, StateFile, Status};
use super::indent::indent_json;
use super::summary::get_export_version;
use super::unknown_fields::UnknownFields;
use crate::record::{CodecError, to_json};
use crate::{ComponentState, Intent, Object, Objects, SetVisitor, SharedSet, State, Values};

/// Serializes `component` as a Terraform state file, which contains plaintext secrets.
pub fn export_state(state: &State, component: &ComponentInstance) -> Result<String, Error> {
    let stored = state.components.get(component).ok_or_else(|| Error::NoComponent(component.to_string()))?;
    // Terraform's refresh resolves an in-doubt update or delete, but cannot discover an in-doubt create.
    if let Some((addr, _)) = stored.in_doubt.iter().find(|(_, intent)| **intent == Intent::Create) {
        return Err(Error::InDoubt(component.qualify_item(addr).to_string()));
    }
    let (lineage, serial) = get_export_version(state, component);
    serialize_state_file(stored, &state.root.deprecated_outputs, lineage, serial)
        .map_err(|error| Error::Unencodable(error.with_context(component).0))
}

fn serialize_state_file(
    stored: &ComponentState,
    deprecations: &BTreeMap<Str, Str>,
    lineage: String,
    serial: u64,
) -> Result<String, CodecError> {
    let unknown = UnknownFields::default();
    let file = StateFile {
        version: file::VERSION,
        terraform_version: lang::TERRAFORM_VERSION.into(),
        serial,
        lineage,
        outputs: build_outputs(&stored.record.outputs, deprecations, &unknown)?,
        resources: build_resources(&stored.objects, &unknown, ProviderSource::clone)?,
        check_results: None,
        exported_by_cairn: true,
        unknown_fields: Fields::new(),
    };
    Ok(indent_json(&to_json(&file)?))
}

/// Encodes the `outputs` that are not null.
pub(super) fn build_outputs(
    outputs: &Values,
    deprecations: &BTreeMap<Str, Str>,
    unknown: &UnknownFields,
) -> Result<BTreeMap<Str, Output>, CodecError> {
    let outputs = outputs.iter().map(|(name, value)| (name, value.replace_unknown_with_null()));
    let build_output = |(name, value): (&Str, Value)| {
        let ty = value.ty();
        let json = codec::json::encode(&value, &ty).map_err(CodecError::from_reason)?;
        let output = Output {
            value: RawValue::from_string(json)?,
            ty,
            sensitive: value.deep_marks().contains(Marks::SENSITIVE),
            deprecated: deprecations.get(name).cloned(),
            unknown_fields: unknown.get_output_fields(name),
        };
        Ok((name.clone(), output))
    };
    outputs.filter(|(_, value)| !value.is_null()).map(build_output).collect()
}

/// Groups `objects` by resource, in Terraform's order. `select_source` returns the address to store for a provider.
pub(super) fn build_resources(
    objects: &Objects,
    unknown: &UnknownFields,
    select_source: impl Fn(&ProviderSource) -> ProviderSource,
) -> Result<Vec<Resource>, CodecError> {
    let (mut resources, mut dependency_lists) = (Vec::new(), HashMap::default());
    let objects = Vec::from_iter(objects);
    for group in objects.chunk_by(|(a, _), (b, _)| {
        a.instance.resource == b.instance.resource && a.instance.module == b.instance.module
    }) {
        let Some((first_addr, first)) = group.first() else { continue };
        let format_provider = |object: &Object| {
            ProviderSlot { source: select_source(&object.provider.source), ..object.provider.clone() }
                .to_string()
        };
        // With OpenTofu's `for_each` on providers, each instance names its own.
        let has_provider_keys = group.iter().any(|(_, object)| object.provider.key.is_some());
        let mut instances = Vec::with_capacity(group.len());
        for (addr, object) in group {
            let dependencies = match dependency_lists.entry(&object.dependencies) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(encode_dependencies(&object.dependencies)?),
            };
            let provider = has_provider_keys.then(|| format_provider(object));
            instances
                .push(Instance { provider, ..build_instance(addr, object, dependencies.clone(), unknown)? });
        }
        let addr = first_addr.instance.to_abs_resource();
        resources.push(Resource {
            unknown_fields: unknown.get_resource_fields(&addr),
            module: addr.module,
            mode: addr.resource.mode,
            type_name: addr.resource.type_name,
            name: addr.resource.name,
            provider: (!has_provider_keys).then(|| format_provider(first)),
            instances,
        });
    }
    resources.sort_by_cached_key(|resource| {
        let module = if resource.module.is_root() { String::new() } else { resource.module.to_string() };
        (module, resource.mode != Mode::Data, resource.type_name.clone(), resource.name.clone())
    });
    Ok(resources)
}

fn encode_dependencies(
    dependencies: &SharedSet<ConfigResource>,
) -> Result<Option<Box<RawValue>>, CodecError> {
    let members = SetVisitor::default().visit_members(dependencies);
    let addresses: BTreeSet<_> = members.into_iter().map(ToString::to_string).collect();
    Ok((!addresses.is_empty()).then(|| serde_json::value::to_raw_value(&addresses)).transpose()?)
}

fn build_instance(
    addr: &ObjectAddr,
    object: &Object,
    dependencies: Option<Box<RawValue>>,
    unknown: &UnknownFields,
) -> Result<Instance, CodecError> {
    let raw = |json: &str| RawValue::from_string(json.into());
    let attributes = Some(raw(&object.attributes.json)?);
    let (attributes, attributes_flat) =
        if object.attributes.is_flat { (None, attributes) } else { (attributes, None) };
    Ok(Instance {
        index_key: addr.instance.key.as_ref().map(file::encode_key),
        status: object.tainted.then_some(Status::Tainted),
        deposed: addr.deposed,
        provider: None,
        schema_version: object.attributes.schema_version,
        attributes,
        attributes_flat,
        sensitive_attributes: object
            .attributes
            .sensitive
            .iter()
            .map(file::encode_path)
            .collect::<Result<_, _>>()?,
        identity_schema_version: Some(object.identity.as_ref().map_or(0, |identity| identity.version)),
        identity: object.identity.as_ref().map(|identity| raw(&identity.json)).transpose()?,
        private: BASE64_STANDARD.encode(&object.private),
        dependencies,
        create_before_destroy: object.create_before_destroy,
        skip_destroy: object.skip_destroy,
        unknown_fields: unknown.get_instance_fields(addr, object),
    })
}
