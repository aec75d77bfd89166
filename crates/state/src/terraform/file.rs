//! The JSON schema of a Terraform state file.

use std::collections::BTreeMap;

use lang::{Path, Step, Str, Type};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use stackaddrs::{DeposedKey, Key, Mode, ModuleInstance};

use super::{CheckedBlock, Error};
use crate::record::from_json;

pub(super) const VERSION: u64 = 4;

/// Members of a JSON object that no type here declares.
pub(super) type Fields = BTreeMap<String, Box<RawValue>>;

/// The fields of [`StateFile`].
pub(super) const FILE_FIELDS: [&str; 8] = [
    "version",
    "terraform_version",
    "serial",
    "lineage",
    "outputs",
    "resources",
    "check_results",
    "exported_by_cairn",
];
/// The fields of [`Output`].
pub(super) const OUTPUT_FIELDS: [&str; 4] = ["value", "type", "sensitive", "deprecated"];
/// The fields of [`Resource`].
pub(super) const RESOURCE_FIELDS: [&str; 6] = ["module", "mode", "type", "name", "provider", "instances"];

#[derive(Serialize, Deserialize)]
pub(super) struct StateFile {
    pub version: u64,
    #[serde(default)]
    pub terraform_version: String,
    #[serde(default)]
    pub serial: u64,
    #[serde(default)]
    pub lineage: String,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub outputs: BTreeMap<Str, Output>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub resources: Vec<Resource>,
    /// An export omits the field, whereas Terraform writes null if there is no condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check_results: Option<Option<Vec<CheckedBlock>>>,
    /// See [`super::Summary`].
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    pub exported_by_cairn: bool,
    #[serde(flatten, skip_deserializing)]
    pub unknown_fields: Fields,
}

fn deserialize_nullable<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl StateFile {
    /// Whether the release that wrote it is known to list the attributes that a provider's schema marks sensitive.
    pub fn marks_all_secrets(&self) -> bool {
        let numbers = self.terraform_version.split('.').map_while(|number| number.parse::<u64>().ok());
        numbers.ge([1, 11])
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Envelope {
            version: Option<u64>,
            encrypted_data: Option<IgnoredAny>,
        }

        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let result = match from_json::<Self>(text) {
            // An encrypted file has no resources in the clear, and must not be read as empty.
            Ok(file) if file.version == VERSION && !file.resources.is_empty() => return Ok(file),
            result => result.map_err(|error| Error::Invalid(error.0)),
        };
        match from_json(text).map_err(|error| Error::Invalid(error.0))? {
            Envelope { encrypted_data: Some(_), .. } => Err(Error::Encrypted),
            Envelope { version: Some(VERSION), .. } => result,
            Envelope { .. } => Err(Error::UnsupportedVersion),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Output {
    pub value: Box<RawValue>,
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<Str>,
    #[serde(flatten, skip_deserializing)]
    pub unknown_fields: Fields,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Resource {
    #[serde(default, skip_serializing_if = "ModuleInstance::is_root")]
    pub module: ModuleInstance,
    pub mode: Mode,
    #[serde(rename = "type")]
    pub type_name: Str,
    pub name: Str,
    /// OpenTofu omits this field if each instance sets its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub instances: Vec<Instance>,
    #[serde(flatten, skip_deserializing)]
    pub unknown_fields: Fields,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Instance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_key: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deposed: Option<DeposedKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Box<RawValue>>,
    /// Replaces `attributes` in an object that was last written before Terraform 0.12.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes_flat: Option<Box<RawValue>>,
    #[serde(deserialize_with = "deserialize_nullable")]
    pub sensitive_attributes: Vec<Vec<PathStep>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub private: String,
    /// Many instances have the same list, so each distinct text is parsed once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub create_before_destroy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_destroy: bool,
    #[serde(flatten, skip_deserializing)]
    pub unknown_fields: Fields,
}

/// The fields of [`Instance`], then `depends_on`, which `dependencies` replaced in Terraform 0.12.
pub(super) const INSTANCE_FIELDS: [&str; 15] = [
    "index_key",
    "status",
    "deposed",
    "provider",
    "schema_version",
    "attributes",
    "sensitive_attributes",
    "identity_schema_version",
    "identity",
    "private",
    "dependencies",
    "create_before_destroy",
    "skip_destroy",
    "attributes_flat",
    "depends_on",
];

/// Fails if an instance sets a field that an import would drop, since the field may affect a plan.
pub(super) fn check_instance_fields(text: &str) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct RawFile<'a> {
        #[serde(default, borrow)]
        resources: Vec<RawResource<'a>>,
    }
    #[derive(Deserialize)]
    struct RawResource<'a> {
        #[serde(rename = "type")]
        type_name: String,
        name: String,
        #[serde(borrow)]
        instances: Vec<BTreeMap<String, &'a RawValue>>,
    }

    let file: RawFile<'_> =
        from_json(text.trim_start_matches('\u{feff}')).map_err(|error| Error::Invalid(error.0))?;
    for RawResource { type_name, name, instances } in file.resources {
        let unknown = instances.into_iter().flatten().find(|(field, value)| {
            !INSTANCE_FIELDS.contains(&field.as_str())
                && !["null", "false", "\"\"", "[]", "{}"].contains(&value.get())
        });
        if let Some((field, _)) = unknown {
            return Err(Error::UnknownField { resource: format!("{type_name}.{name}"), field });
        }
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Tainted,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PathStep {
    #[serde(rename = "type")]
    kind: String,
    value: Box<RawValue>,
}

pub(super) fn encode_key(key: &Key) -> serde_json::Value {
    match key {
        Key::Int(index) => (*index).into(),
        _ => key.as_str().into(),
    }
}

pub(super) fn decode_key(json: &serde_json::Value) -> Option<Key> {
    json.as_str().map(Key::from).or_else(|| json.as_u64().map(Key::Int))
}

pub(super) fn encode_path(path: &Path) -> Result<Vec<PathStep>, serde_json::Error> {
    let quote = |text: &str| {
        let mut json = String::new();
        lang::codec::json::write_quoted(&mut json, text);
        json
    };
    let step = |step: &Step| match step {
        Step::Attr(name) => ("get_attr", quote(name)),
        Step::Key(key) => ("index", format!(r#"{{"value":{},"type":"string"}}"#, quote(key))),
        Step::Index(index) => ("index", format!(r#"{{"value":{index},"type":"number"}}"#)),
    };
    let steps = path.0.iter().map(step);
    steps
        .map(|(kind, json)| Ok(PathStep { kind: kind.into(), value: RawValue::from_string(json)? }))
        .collect()
}

/// Truncates the path at a step that selects a set element by value, which makes the whole set sensitive.
pub(super) fn decode_path(steps: &[PathStep]) -> Path {
    let step = |step: &PathStep| {
        let value: serde_json::Value = serde_json::from_str(step.value.get()).ok()?;
        if step.kind == "get_attr" {
            return value.as_str().map(|name| Step::Attr(name.into()));
        }
        match decode_key(value.get("value")?)? {
            Key::Int(index) => index.try_into().ok().map(Step::Index),
            key => key.as_str().map(|key| Step::Key(key.into())),
        }
    };
    Path(steps.iter().map_while(step).collect())
}
