//! Reads a state file into one component, or splits it over several.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;
use lang::{Marks, codec};
use serde_json::value::RawValue;
use stackaddrs::{
    ComponentInstance, ConfigResource, Mode, ModulePath, ObjectAddr, ProviderSlot, ResourceInstance,
};

use super::file::{self, Instance, Resource, StateFile};
use super::indent::compact_json;
use super::{Error, ModuleMapping};
use crate::edit::Renames;
use crate::{
    Attributes, ComponentRecord, Edit, Identity, ImportedFile, Object, SharedSet, State, Values, Write,
};

/// Parses the root outputs of the state file in `text`.
pub fn parse_outputs(text: &str) -> Result<Values, Error> {
    read_outputs(&StateFile::parse(text)?)
}

/// Plans the import of the state file in `text` into `state`. Fails if an address is occupied. `paths` lists the
/// files to which Terraform may write later serials.
pub fn plan_import(
    state: &State,
    text: &str,
    mapping: &ModuleMapping,
    paths: Vec<String>,
) -> Result<Edit, Error> {
    let file = StateFile::parse(text)?;
    file::check_instance_fields(text)?;
    mapping.validate_modules(&file)?;
    let (mut reader, mut objects) = (ObjectReader::new(&file), BTreeMap::new());
    let mut block_pairs = BTreeMap::<ComponentInstance, Vec<_>>::new();
    for resource in &file.resources {
        for instance in &resource.instances {
            let (addr, object) = reader.read_object(resource, instance)?;
            let to = mapping.map_address(&addr).ok_or_else(|| Error::UnmappedObject(addr.to_string()))?;
            block_pairs
                .entry(to.component.clone())
                .or_default()
                .push((addr.instance.to_config(), to.item.instance.to_config()));
            let stored = state
                .components
                .get(&to.component)
                .is_some_and(|component| component.objects.contains_key(&to.item));
            if stored || objects.insert(to.clone(), object).is_some() {
                return Err(Error::Occupied(to.to_string()));
            }
        }
    }

    let outputs = read_outputs(&file)?;
    let mut root = state.root.clone();
    let component = match mapping.modules.as_slice() {
        [(module, component)] if module.is_root() => Some(component.clone()),
        _ => None,
    };
    root.provenance.imports.retain(|import| import.lineage != file.lineage);
    root.provenance.imports.push(ImportedFile {
        lineage: file.lineage.clone(),
        serial: file.serial,
        paths,
        component,
    });
    let mut edit = Edit::default();
    if let Some((_, addr)) = mapping.modules.iter().find(|(module, _)| module.is_root()) {
        let mut record: ComponentRecord =
            state.components.get(addr).map(|stored| stored.record.clone()).unwrap_or_default();
        record.outputs.extend(outputs.clone());
        edit.writes.push(Write::Component(addr.clone(), Some(record)));
        if mapping.root_outputs {
            root.outputs.extend(outputs);
        }
    }
    edit.writes.push(Write::Root(root));
    let mut renames: HashMap<_, _> = (block_pairs.into_iter())
        .map(|(component, pairs)| (component, Renames::from_exhaustive_pairs(pairs)))
        .collect();
    for (to, mut object) in objects {
        // Order between components comes from the stack's configuration instead.
        if let Some(renames) = renames.get_mut(&to.component) {
            object.dependencies = renames.rename_set(&object.dependencies);
        }
        if !mapping.root_outputs {
            object.provider = ProviderSlot { module: ModulePath::root(), ..object.provider.to_unkeyed() };
        }
        edit.writes.push(Write::Object(to.component.clone(), to.item.clone(), Some(Arc::new(object))));
        edit.writes.push(Write::Intent(to.component.clone(), to.item.clone(), None));
        edit.objects.push((to, None));
    }
    Ok(edit)
}

pub(super) fn read_outputs(file: &StateFile) -> Result<Values, Error> {
    let read = |(name, output): (&lang::Str, &file::Output)| {
        let value = codec::json::decode(output.value.get(), &output.ty)
            .map_err(|_| Error::Invalid(format!("the output {name:?} does not have the type it states")))?;
        Ok((name.clone(), value.marked(if output.sensitive { Marks::SENSITIVE } else { Marks::NONE })))
    };
    file.outputs.iter().map(read).collect()
}

/// Decodes the instances of one file, parsing each distinct provider and dependency list once.
pub(super) struct ObjectReader<'f> {
    has_unmarked_secrets: bool,
    providers: HashMap<&'f str, Option<ProviderSlot>>,
    dependencies: HashMap<&'f str, Option<SharedSet<ConfigResource>>>,
}

impl<'f> ObjectReader<'f> {
    pub fn new(file: &StateFile) -> Self {
        let has_unmarked_secrets = !file.marks_all_secrets();
        Self { has_unmarked_secrets, providers: HashMap::default(), dependencies: HashMap::default() }
    }

    pub fn read_object(
        &mut self,
        resource: &'f Resource,
        instance: &'f Instance,
    ) -> Result<(ObjectAddr, Object), Error> {
        let addr = read_address(resource, instance)?;
        let invalid = |field: &str| Error::Invalid(format!("{addr} has no valid {field}"));
        let is_flat = instance.attributes.is_none();
        let attributes = instance.attributes.as_ref().or(instance.attributes_flat.as_ref());
        let attributes =
            attributes.filter(|json| json.get().starts_with('{')).ok_or_else(|| invalid("attributes"))?;
        let provider = instance.provider.as_deref().or(resource.provider.as_deref()).unwrap_or_default();
        let provider = self.providers.entry(provider).or_insert_with(|| provider.parse().ok());
        let dependencies = instance.dependencies.as_deref().map_or("[]", RawValue::get);
        let dependencies = self.dependencies.entry(dependencies).or_insert_with(|| {
            serde_json::from_str::<Vec<ConfigResource>>(dependencies).ok().map(SharedSet::from_iter)
        });
        let object = Object {
            provider: provider.clone().ok_or_else(|| invalid("provider"))?,
            attributes: Attributes {
                json: compact_json(attributes),
                is_flat,
                sensitive: instance
                    .sensitive_attributes
                    .iter()
                    .map(|steps| file::decode_path(steps))
                    .collect(),
                has_unmarked_secrets: self.has_unmarked_secrets || is_flat,
                schema_version: instance.schema_version,
                schema: None,
            },
            private: BASE64_STANDARD.decode(&instance.private).map_err(|_| invalid("private data"))?,
            identity: instance.identity.as_ref().map(|json| Identity {
                version: instance.identity_schema_version.unwrap_or_default(),
                json: compact_json(json),
            }),
            tainted: instance.status.is_some(),
            dependencies: dependencies.clone().ok_or_else(|| invalid("dependencies"))?,
            create_before_destroy: instance.create_before_destroy,
            skip_destroy: instance.skip_destroy,
        };
        if is_flat && object.attributes.decode_flat_map().is_none() {
            return Err(invalid("attributes_flat"));
        }
        Ok((addr, object))
    }
}

pub(super) fn read_address(resource: &Resource, instance: &Instance) -> Result<ObjectAddr, Error> {
    let Resource { module, mode, type_name, name, .. } = resource;
    let invalid = || Error::Invalid(format!("the resource {type_name:?} {name:?} has an invalid address"));
    let has_valid_names = lang::is_identifier(type_name) && lang::is_identifier(name);
    if !has_valid_names || !matches!(mode, Mode::Managed | Mode::Data) || module.has_unknown_key() {
        return Err(invalid());
    }
    let key = instance.index_key.as_ref().map(|key| file::decode_key(key).ok_or_else(invalid)).transpose()?;
    let resource = stackaddrs::Resource::new(*mode, type_name, name);
    Ok(ObjectAddr {
        instance: ResourceInstance { module: module.clone(), resource, key },
        deposed: instance.deposed,
    })
}
