//! Converts values, paths and diagnostics to and from protocol messages.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use lang::codec::{json, msgpack};
use lang::{Diagnostic, Path, Step, Str, Type, Value};

use crate::error::PluginError;
use crate::protocol::proto::{self, deferred::Reason, diagnostic::Severity, path_step::Selector};
use crate::{
    DeferralReason, Object, ProviderDiagnostic, ProviderDiagnostics, RawState, Renewal, ResourceSchema,
};

pub(super) fn encode_value(value: &Value, ty: &Type) -> Result<proto::DynamicValue, PluginError> {
    let msgpack = msgpack::encode(value, ty).map_err(PluginError::Request)?;
    Ok(proto::DynamicValue { msgpack, json: Vec::new() })
}

pub(super) fn decode_value(value: Option<proto::DynamicValue>, ty: &Type) -> Result<Value, PluginError> {
    match value.unwrap_or_default() {
        value if !value.msgpack.is_empty() => msgpack::decode(&value.msgpack, ty),
        value if !value.json.is_empty() => json::decode(&String::from_utf8_lossy(&value.json), ty),
        _ => Ok(Value::null(ty.clone())),
    }
    .map_err(PluginError::Response)
}

/// Converts the values and identities of one resource type.
pub(super) struct Codec {
    pub(super) type_name: Str,
    pub(super) schema: Arc<ResourceSchema>,
}

impl Codec {
    pub(super) fn encode_value(&self, value: &Value) -> Result<Option<proto::DynamicValue>, PluginError> {
        encode_value(value, self.schema.block.ty()).map(Some)
    }

    pub(super) fn decode_value(&self, value: Option<proto::DynamicValue>) -> Result<Value, PluginError> {
        decode_value(value, self.schema.block.ty())
    }

    pub(super) fn get_identity_type(&self) -> Result<&Type, PluginError> {
        let identity = self.schema.identity.as_ref().map(|identity| identity.block.ty());
        identity
            .ok_or_else(|| PluginError::NotInSchema("resource type with an identity", self.type_name.clone()))
    }

    /// Returns `None` if the resource type no longer has an identity schema.
    pub(super) fn encode_identity(
        &self,
        identity: Option<&Value>,
    ) -> Result<Option<proto::Identity>, PluginError> {
        let (Some(identity), Some(schema)) = (identity, &self.schema.identity) else { return Ok(None) };
        Ok(Some(proto::Identity { data: Some(encode_value(identity, schema.block.ty())?) }))
    }

    pub(super) fn decode_identity(
        &self,
        identity: Option<proto::Identity>,
    ) -> Result<Option<Value>, PluginError> {
        let (Some(identity), Some(schema)) = (identity, &self.schema.identity) else { return Ok(None) };
        Ok(Some(decode_value(identity.data, schema.block.ty())?).filter(|identity| !identity.is_null()))
    }

    pub(super) fn decode_object(
        &self,
        state: Option<proto::DynamicValue>,
        private: Vec<u8>,
        identity: Option<proto::Identity>,
    ) -> Result<Object, PluginError> {
        Ok(Object { value: self.decode_value(state)?, private, identity: self.decode_identity(identity)? })
    }
}

pub(super) fn encode_raw_state(raw: RawState) -> proto::RawState {
    match raw {
        RawState::Json(json) => proto::RawState { json: json.into_bytes(), ..Default::default() },
        RawState::Flat(flatmap) => proto::RawState { flatmap, ..Default::default() },
    }
}

pub(super) fn decode_path(path: proto::AttributePath) -> Path {
    let step = |step: proto::PathStep| match step.selector? {
        Selector::Attribute(name) => Some(Step::Attr(name.into())),
        Selector::Key(key) => Some(Step::Key(key.into())),
        Selector::Index(index) => usize::try_from(index).ok().map(Step::Index),
    };
    Path(path.steps.into_iter().map_while(step).collect())
}

pub(super) fn decode_diagnostics(reported: Vec<proto::Diagnostic>) -> ProviderDiagnostics {
    let convert = |reported: proto::Diagnostic| {
        let diagnostic = match reported.severity() {
            Severity::Warning => Diagnostic::warning(reported.summary, reported.detail),
            Severity::Error | Severity::Invalid => Diagnostic::error(reported.summary, reported.detail),
        };
        let path = reported.attribute.map(decode_path).filter(|path| !path.0.is_empty());
        ProviderDiagnostic { diagnostic, path, lost: false }
    };
    reported.into_iter().map(convert).collect()
}

pub(super) fn decode_deferral(deferred: Option<proto::Deferred>) -> Option<DeferralReason> {
    Some(match deferred?.reason() {
        Reason::Unknown => DeferralReason::Unknown,
        Reason::ResourceConfigUnknown => DeferralReason::ResourceConfigUnknown,
        Reason::ProviderConfigUnknown => DeferralReason::ProviderConfigUnknown,
        Reason::AbsentPrereq => DeferralReason::AbsentPrerequisite,
    })
}

/// A time before 1970 is Go's zero time, which means never.
pub(super) fn decode_renewal(private: Vec<u8>, renew_at: Option<proto::Timestamp>) -> Renewal {
    let time = |at: proto::Timestamp| {
        let seconds = Duration::from_secs(at.seconds.try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(seconds + Duration::from_nanos(at.nanos.into()))
    };
    Renewal { private, renew_at: renew_at.and_then(time) }
}
