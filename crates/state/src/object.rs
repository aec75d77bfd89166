//! One stored resource object.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lang::schema::Block;
use lang::{Marks, Path, PathError, Step, Value, codec};
use stackaddrs::{ConfigResource, ObjectAddr, ProviderSlot, Resource};

use crate::SharedSet;

/// The objects of one component instance.
pub type Objects = BTreeMap<ObjectAddr, Arc<Object>>;

/// A managed resource's remote object, or a data source's last result.
#[derive(Clone, PartialEq)]
pub struct Object {
    /// The provider configuration that manages the object.
    pub provider: ProviderSlot,
    /// The object's encoded value.
    pub attributes: Attributes,
    /// The provider's private data, opaque to Cairn.
    pub private: Vec<u8>,
    /// The resource identity, if the provider supports one.
    pub identity: Option<Identity>,
    /// Its creation did not finish, so the next plan replaces it.
    pub tainted: bool,
    /// The transitive dependencies, which determine the destroy order.
    pub dependencies: SharedSet<ConfigResource>,
    /// The `create_before_destroy` setting at the last apply.
    pub create_before_destroy: bool,
    /// OpenTofu's `lifecycle { destroy = false }`: once undeclared, the object is removed from state but not
    /// destroyed.
    pub skip_destroy: bool,
}

/// An object's value as JSON, which a provider can upgrade from any schema version.
#[derive(Clone, PartialEq)]
pub struct Attributes {
    /// The encoded value.
    pub json: Arc<str>,
    /// `json` is a map of strings in the flat format of Terraform 0.11, which only the provider can decode.
    pub is_flat: bool,
    /// The paths that are marked sensitive.
    pub sensitive: Vec<Path>,
    /// Set for an import from an old state file, whose `sensitive` paths may omit schema-sensitive attributes.
    pub has_unmarked_secrets: bool,
    /// The version of the resource schema that `json` conforms to.
    pub schema_version: u64,
    /// The schema of `json`, for decoding without a provider. `None` after an import from Terraform.
    pub schema: Option<Arc<Block>>,
}

/// A resource identity, as JSON that conforms to the identity schema of `version`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    /// The version of the identity schema.
    pub version: u64,
    /// The encoded identity.
    pub json: Arc<str>,
}

impl Attributes {
    /// Encodes a wholly known `value` and records its sensitive paths.
    pub fn from_value(value: &Value, schema: &Arc<Block>, schema_version: u64) -> Result<Self, PathError> {
        Ok(Self {
            json: codec::json::encode(value, schema.ty())?.into(),
            is_flat: false,
            sensitive: value.find_marked_paths(Marks::SENSITIVE),
            has_unmarked_secrets: false,
            schema_version,
            schema: Some(schema.clone()),
        })
    }

    /// Decodes the value with its sensitive marks. Without a schema, types are inferred from the JSON.
    pub fn decode_value(&self) -> Result<Value, PathError> {
        let value = self.decode_with_recorded_marks()?;
        if !self.has_unmarked_secrets {
            return Ok(value);
        }
        Ok(value.map_children(|_, attribute| attribute.clone().marked(Marks::SENSITIVE)))
    }

    /// Returns the keys and values of `json` if it is flat.
    pub fn decode_flat_map(&self) -> Option<BTreeMap<String, String>> {
        self.is_flat.then(|| serde_json::from_str(&self.json).ok())?
    }

    /// Decodes the value and marks only the paths in `sensitive`, ignoring `has_unmarked_secrets`.
    pub(crate) fn decode_with_recorded_marks(&self) -> Result<Value, PathError> {
        let value = match &self.schema {
            Some(schema) => codec::json::decode(&self.json, schema.ty())?,
            None => codec::json::decode_untyped(&self.json)?,
        };
        Ok(value.mark_paths(&self.sensitive, Marks::SENSITIVE))
    }
}

/// An object's value, marked for display: `terraform_data` copies `input` to `output`, where the language
/// drops the marks, and the schema of `terraform_remote_state` cannot mark the credentials in its `config`.
pub fn mark_for_display(resource: &Resource, value: &Value) -> Value {
    if resource.type_name == "terraform_remote_state" {
        return mark_backend_credentials(value);
    }
    let Some(input) = value.get("input").filter(|_| resource.type_name == "terraform_data") else {
        return value.clone();
    };
    let in_output = |path: Path| Path([vec![Step::Attr("output".into())], path.0].concat());
    let paths: Vec<_> = input.find_marked_paths(Marks::ALL).into_iter().map(in_output).collect();
    value.mark_paths(&paths, Marks::SENSITIVE)
}

/// The arguments of a `terraform_remote_state` data source, with the credentials in `config` marked.
pub fn mark_backend_credentials(arguments: &Value) -> Value {
    const CREDENTIAL_SUFFIXES: [&str; 8] = [
        "secret_key",
        "access_key",
        "encryption_key",
        "customer_key",
        "token",
        "secret",
        "password",
        "credentials",
    ];
    let settings = arguments.get("config").and_then(Value::entries).unwrap_or_default();
    let credentials = settings.iter().filter(|(name, value)| {
        let has_suffix = CREDENTIAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        value.as_str().is_some_and(|text| has_suffix || lang::secrets::has_url_password(text))
    });
    let to_path = |name: &lang::Str| Path(vec![Step::Attr("config".into()), Step::Attr(name.clone())]);
    arguments.mark_paths(&credentials.map(|(name, _)| to_path(name)).collect::<Vec<_>>(), Marks::SENSITIVE)
}

/// Omits the attributes and private data, which contain plaintext secrets.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("provider", &self.provider)
            .field("tainted", &self.tainted)
            .field("dependencies", &self.dependencies)
            .finish_non_exhaustive()
    }
}
