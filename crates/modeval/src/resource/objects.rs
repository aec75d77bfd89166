//! Converts between stored objects and values that conform to the provider's current schema.

use lang::{Dialect, Marks, Value, codec};
use stackaddrs::ConfigResource;
use state::{Attributes, Identity, Object};

use super::ResourceContext;
use crate::eval::Outcome;
use crate::remote_state;

/// A managed object under the current schema, with its sensitive marks.
#[derive(Clone)]
pub(crate) struct LiveObject {
    pub object: providers::Object,
    pub tainted: bool,
}

impl ResourceContext {
    /// Decodes an identity that conforms to the current identity schema.
    pub fn decode_identity(&self, stored: Option<&Identity>) -> Outcome<Option<Value>> {
        let decoded = stored.zip(self.ty.schema.identity.as_ref());
        let decoded =
            decoded.map(|(stored, schema)| codec::json::decode(&stored.json, schema.block.ty())).transpose();
        decoded.map_err(|error| {
            self.report_error("Invalid stored identity", format!("It does not fit its schema: {error}."))
        })
    }

    pub fn encode_identity(&self, identity: Option<&Value>) -> Option<Identity> {
        let (identity, schema) = identity.zip(self.ty.schema.identity.as_ref())?;
        let json = codec::json::encode(&identity.replace_unknown_with_null(), schema.block.ty()).ok()?;
        Some(Identity { version: schema.version, json: json.into() })
    }

    /// Encodes the wholly known object `live` for storage in state.
    pub fn to_stored(
        &self,
        live: &LiveObject,
        dependencies: state::SharedSet<ConfigResource>,
        create_before_destroy: bool,
    ) -> Outcome<Object> {
        let value = remote_state::mark_for_state(&self.addr.instance.resource, &live.object.value);
        let mut attributes = Attributes::from_value(&value, self.ty.block(), self.ty.schema.version)
            .map_err(|problem| {
                self.report_provider_fault("produced an object that cannot be stored", &[problem])
            })?;
        if self.ty.slot.source.is_builtin() {
            omit_null_store(&mut attributes, &value);
        }
        let skip_destroy = self.decl.as_ref().is_some_and(|decl| decl.lifecycle.skip_destroy)
            && self.cx.environment().host.dialect() == Dialect::OpenTofu;
        Ok(Object {
            provider: self.ty.slot.clone(),
            attributes,
            private: live.object.private.clone(),
            identity: self.encode_identity(live.object.identity.as_ref()),
            tainted: live.tainted,
            dependencies,
            create_before_destroy,
            skip_destroy,
        })
    }

    /// Decodes `stored` without a provider call. Returns an unknown value if it does
    /// not conform to the current schema.
    pub fn decode_stored_value(&self, stored: &Object) -> Value {
        let value = match stored.attributes.is_flat {
            true => Ok(self.ty.build_unknown()),
            false => codec::json::decode(&stored.attributes.json, self.ty.block().ty()),
        };
        let value = value.map(|value| value.mark_paths(&stored.attributes.sensitive, Marks::SENSITIVE));
        let value = self.ty.block().mark_sensitive(&value.unwrap_or_else(|_| self.ty.build_unknown()));
        remote_state::unmark_for_evaluation(&self.addr.instance.resource, &value)
    }
}

/// Omits the unused `store` block of a `terraform_data` object, so that a state that is shared with OpenTofu or an
/// earlier Terraform is not rewritten by each tool in turn. A missing attribute decodes as null.
fn omit_null_store(attributes: &mut Attributes, value: &Value) {
    const ENTRY: &str = ",\"store\":null";
    if value.get("store").is_some_and(Value::is_null)
        && let Some((before, after)) = attributes.json.split_once(ENTRY)
        && !after.contains(ENTRY)
    {
        attributes.json = [before, after].concat().into();
    }
}

impl LiveObject {
    pub fn new(object: providers::Object) -> Self {
        Self { object, tainted: false }
    }
}
