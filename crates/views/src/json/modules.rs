//! Terraform's "values representation": resources, nested by module.

use std::borrow::Cow;
use std::collections::BTreeMap;

use lang::{Dialect, PathError, Str, Value};
use serde::ser::{Error, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use stackaddrs::{Call, DeposedKey, Mode, ModuleInstance, ObjectAddr, ProviderSlot};
use stackaddrs::{ComponentInstance, ProviderSource, ResourceInstance};
use state::{Action, Identity, Object, Objects, ResourceChange};

use super::address::QualifiedAddress;
use super::value::{Index, Mask, PlainValue};
use super::{Array, is_false};
use crate::secrets::Secrets;

/// A module's resources and child modules.
#[derive(Default)]
pub struct Module<'a> {
    /// Set if addresses must be unique across a stack.
    component: Option<&'a ComponentInstance>,
    address: Option<ModuleInstance>,
    resources: Vec<Resource<'a>>,
    children: BTreeMap<&'a Call, Module<'a>>,
}

impl<'a> Module<'a> {
    pub fn from_objects(objects: &'a Objects, secrets: Secrets) -> Self {
        let resources = objects.iter().map(|(addr, object)| Resource {
            component: None,
            addr,
            source: Source::Stored(object),
            secrets,
            dialect: None,
        });
        Self::from_resources(None, resources)
    }

    /// The objects that remain after `changes`.
    pub fn from_changes(
        changes: &'a [ResourceChange],
        component: Option<&'a ComponentInstance>,
        secrets: Secrets,
    ) -> Self {
        let remaining = changes.iter().filter(|change| {
            !matches!(change.header.action, Action::Delete | Action::Forget)
                && change.header.addr.deposed.is_none()
        });
        let resources = remaining.map(|change| Resource {
            component,
            addr: &change.header.addr,
            source: Source::Planned(change),
            secrets,
            dialect: None,
        });
        Self::from_resources(component, resources)
    }

    pub fn set_dialect(&mut self, dialect: Option<Dialect>) {
        self.resources.iter_mut().for_each(|resource| resource.dialect = dialect);
        self.children.values_mut().for_each(|child| child.set_dialect(dialect));
    }

    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.children.is_empty()
    }

    fn from_resources(
        component: Option<&'a ComponentInstance>,
        resources: impl Iterator<Item = Resource<'a>>,
    ) -> Self {
        let mut root = Self { component, ..Self::default() };
        for resource in resources {
            let module = resource.addr.instance.module.steps().iter().fold(&mut root, |parent, call| {
                let address =
                    || parent.address.clone().unwrap_or_else(ModuleInstance::root).with_step(call.clone());
                parent.children.entry(call).or_insert_with(|| Self {
                    component,
                    address: Some(address()),
                    ..Self::default()
                })
            });
            module.resources.push(resource);
        }
        root
    }
}

impl Serialize for Module<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if let Some(address) = QualifiedAddress::from_module(self.component, self.address.as_ref()) {
            map.serialize_entry("address", &address)?;
        }
        if !self.resources.is_empty() {
            let mut sorted: Vec<_> = self.resources.iter().collect();
            // Terraform lists stored data sources first, and sorts planned objects as text.
            sorted.sort_by_cached_key(|Resource { addr, source, .. }| match source {
                Source::Stored(_) => (addr.instance.resource.mode != Mode::Data, String::new()),
                Source::Planned(_) => (false, addr.instance.to_string()),
            });
            map.serialize_entry("resources", &sorted)?;
        }
        if !self.children.is_empty() {
            map.serialize_entry("child_modules", &Array(|| self.children.values()))?;
        }
        map.end()
    }
}

/// One object. A stored object is decoded only during serialization.
struct Resource<'a> {
    component: Option<&'a ComponentInstance>,
    addr: &'a ObjectAddr,
    source: Source<'a>,
    secrets: Secrets,
    dialect: Option<Dialect>,
}

enum Source<'a> {
    Stored(&'a Object),
    Planned(&'a ResourceChange),
}

/// Returns the document of `state show -json`.
pub fn describe_object<'a>(addr: &'a ObjectAddr, object: &'a Object, secrets: Secrets) -> impl Serialize {
    #[derive(Serialize)]
    struct Document<'a> {
        format_version: &'static str,
        resource: Resource<'a>,
        diagnostics: [(); 0],
    }
    let resource = Resource { component: None, addr, source: Source::Stored(object), secrets, dialect: None };
    Document { format_version: "1.0", resource, diagnostics: [] }
}

impl Resource<'_> {
    fn build_document(&self) -> Result<ResourceDocument<'_>, PathError> {
        let Self { addr, secrets, .. } = *self;
        let (provider, schema_version, value, stored, identity) = match self.source {
            Source::Stored(object) => {
                let attributes = &object.attributes;
                (
                    &object.provider,
                    attributes.schema_version,
                    attributes.decode_value()?,
                    Some(object),
                    &object.identity,
                )
            }
            Source::Planned(ResourceChange { header, after, .. }) => {
                (&header.provider, header.schema_version, after.clone(), None, &header.identity)
            }
        };
        let value: Value = secrets.mark_object(&addr.instance.resource, &value);
        let has_known_attribute =
            value.entries().is_none_or(|entries| entries.iter().any(|(_, value)| value.is_known()));
        let dependencies = stored.iter().flat_map(|object| object.dependencies.list_members());
        let mut depends_on: Vec<_> = dependencies.map(ToString::to_string).collect();
        depends_on.sort();
        Ok(ResourceDocument {
            names: InstanceFields::new(self.component, &addr.instance, provider, self.dialect),
            schema_version,
            sensitive_values: Mask::sensitive(&value),
            values: has_known_attribute.then_some(PlainValue(value, secrets)),
            depends_on,
            tainted: stored.is_some_and(|object| object.tainted),
            deposed_key: addr.deposed,
            identity_schema_version: identity.as_ref().map(|identity| identity.version),
            identity: get_raw_identity(identity, secrets),
        })
    }
}

impl Serialize for Resource<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let unreadable = |error| S::Error::custom(format!("the stored {} is unreadable: {error}", self.addr));
        self.build_document().map_err(unreadable)?.serialize(serializer)
    }
}

#[derive(Serialize)]
struct ResourceDocument<'a> {
    #[serde(flatten)]
    names: InstanceFields<'a>,
    schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<PlainValue>,
    sensitive_values: Mask,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "is_false")]
    tainted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed_key: Option<DeposedKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<&'a RawValue>,
}

/// The members that identify a resource instance, wherever one appears.
#[derive(Serialize)]
pub struct InstanceFields<'a> {
    pub address: QualifiedAddress<'a, ResourceInstance>,
    mode: Mode,
    #[serde(rename = "type")]
    type_name: &'a Str,
    name: &'a Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<Index<'a>>,
    provider_name: Cow<'a, ProviderSource>,
}

impl<'a> InstanceFields<'a> {
    pub fn new(
        component: Option<&'a ComponentInstance>,
        address: &'a ResourceInstance,
        provider: &'a ProviderSlot,
        dialect: Option<Dialect>,
    ) -> Self {
        let stackaddrs::Resource { mode, type_name, name } = &address.resource;
        let index = Index::from_key(address.key.as_ref());
        let address = QualifiedAddress::new(component, address);
        Self {
            address,
            mode: *mode,
            type_name,
            name,
            index,
            provider_name: super::get_provider_name(&provider.source, dialect),
        }
    }
}

/// An identity has no marks, so one that contains a secret is omitted.
pub fn get_raw_identity(identity: &Option<Identity>, secrets: Secrets) -> Option<&RawValue> {
    let json = &identity.as_ref()?.json;
    serde_json::from_str(json).ok().filter(|_| !secrets.is_hidden(&Value::string(&**json)))
}
