//! Provider calls that yield an object's prior state: upgrade, move, refresh and import.

use std::cmp::Ordering;

use lang::secrets::SecretSet;
use lang::{Marks, PathError, Value};
use providers::{ImportKey, ImportRequest, MoveRequest, RawState, ReadRequest, UpgradeRequest};
use state::{Attributes, DeferralReason, Identity, Object};

use super::LiveObject;
use super::client::{ResourceClient, convert_deferral_reason};
use crate::eval::{ActivityReport, Outcome};
use crate::{Activity, ActivityDetail, objchange};

/// The result of refreshing an object.
pub(crate) enum RefreshResult {
    Found(LiveObject),
    NotFound,
    Deferred(DeferralReason),
}

impl ResourceClient<'_> {
    /// Upgrades `stored` to the current schema. `moved_type` is its previous
    /// resource type, if this plan moves it.
    pub async fn upgrade_object(&self, stored: &Object, moved_type: Option<&str>) -> Outcome<LiveObject> {
        let is_foreign = |former: &&str| {
            *former != &*self.resource.ty.name || stored.provider.source != self.resource.ty.slot.source
        };
        let former_type = moved_type.filter(is_foreign);
        let mut object = match former_type {
            Some(former) => self.convert_moved_object(stored, former).await?,
            None => providers::Object {
                value: self.upgrade_attributes(&stored.attributes).await?,
                private: stored.private.clone(),
                identity: self.upgrade_identity(stored.identity.as_ref()).await?,
            },
        };
        self.check_known(&object.value, "produced an invalid upgraded object")?;
        let mut value = objchange::normalize_blocks(self.resource.ty.block(), &object.value);
        if former_type.is_some() || stored.attributes.schema_version != self.resource.ty.schema.version {
            value = mark_relocated_secrets(&value, &stored.attributes);
        }
        object.value = self
            .resource
            .ty
            .block()
            .mark_sensitive(&value.mark_paths(&stored.attributes.sensitive, Marks::SENSITIVE));
        Ok(LiveObject { object, tainted: stored.tainted })
    }

    async fn upgrade_attributes(&self, stored: &Attributes) -> Outcome<Value> {
        let (version, current) = (stored.schema_version, self.resource.ty.schema.version);
        let raw = match version.cmp(&current) {
            Ordering::Equal if !stored.is_flat => RawState::Json(
                objchange::drop_unknown_attributes(self.resource.ty.block(), &stored.json).into_owned(),
            ),
            Ordering::Less | Ordering::Equal => to_raw_state(stored),
            Ordering::Greater => return Err(self.report_newer_schema(version, current)),
        };
        let request = UpgradeRequest { type_name: self.resource.ty.name.clone(), version, raw };
        self.unwrap_stored_reply(self.provider.upgrade_state(request).await, stored)
    }

    async fn upgrade_identity(&self, stored: Option<&Identity>) -> Outcome<Option<Value>> {
        let (Some(stored), Some(schema)) = (stored, &self.resource.ty.schema.identity) else {
            return Ok(None);
        };
        match stored.version.cmp(&schema.version) {
            Ordering::Less => {
                let raw = RawState::Json(stored.json.to_string());
                let request =
                    UpgradeRequest { type_name: self.resource.ty.name.clone(), version: stored.version, raw };
                self.resource.unwrap_reply(self.provider.upgrade_identity(request).await, &[]).map(Some)
            }
            Ordering::Equal => self.resource.decode_identity(Some(stored)),
            Ordering::Greater => Err(self.report_newer_schema(stored.version, schema.version)),
        }
    }

    fn report_newer_schema(&self, stored: u64, current: u64) -> lang::Failed {
        let source = &self.resource.ty.slot.source;
        let detail = format!(
            "The object was stored with schema version {stored}, but {source} has {current}. Upgrade the provider."
        );
        self.resource.report_error("Resource instance managed by newer provider version", detail)
    }

    /// Calls the provider to convert `stored` from `stored_type` to this resource type.
    async fn convert_moved_object(&self, stored: &Object, stored_type: &str) -> Outcome<providers::Object> {
        if !self.resource.ty.capabilities.move_resource_state {
            let detail = format!(
                "{} cannot convert a {stored_type} to a {}.",
                self.resource.ty.slot.source, self.resource.ty.name
            );
            return Err(self.resource.report_error("Unsupported move across resource types", detail));
        }
        let raw = to_raw_state(&stored.attributes);
        let request = MoveRequest {
            source_provider: stored.provider.source.clone(),
            source: UpgradeRequest {
                type_name: stored_type.into(),
                version: stored.attributes.schema_version,
                raw,
            },
            source_private: stored.private.clone(),
            source_identity: stored
                .identity
                .as_ref()
                .map(|identity| (RawState::Json(identity.json.to_string()), identity.version)),
            target_type: self.resource.ty.name.clone(),
        };
        self.unwrap_stored_reply(self.resource.ty.plugin.move_state(request).await, &stored.attributes)
    }

    /// Unwraps `reply`. Decodes `stored` only if there are diagnostics to redact.
    fn unwrap_stored_reply<T>(&self, reply: providers::Reply<T>, stored: &Attributes) -> Outcome<T> {
        let sent = (!reply.diagnostics.is_empty()).then(|| stored.decode_value().ok()).flatten();
        self.resource.unwrap_reply(reply, sent.as_ref().as_slice())
    }

    pub async fn refresh_object(&self, live: &LiveObject) -> Outcome<RefreshResult> {
        let request = ReadRequest {
            type_name: self.resource.ty.name.clone(),
            current: live.object.clone(),
            provider_meta: self.resource.ty.meta.clone(),
        };
        let read =
            async { self.resource.unwrap_reply(self.provider.read(request).await, &[&live.object.value]) };
        let detail = ActivityDetail::from_object(&live.object.value);
        let mut report =
            ActivityReport::report_start(&self.resource.cx, &self.resource.addr, Activity::Refresh, detail);
        let outcome = read.await;
        if outcome.as_ref().is_ok_and(|read| read.object.value.is_null()) {
            report.detail = ActivityDetail::None;
        }
        let mut read = report.report_outcome(outcome)?;
        if let Some(reason) = read.deferred {
            return Ok(RefreshResult::Deferred(convert_deferral_reason(reason)));
        }
        if read.object.value.is_null() {
            return Ok(RefreshResult::NotFound);
        }
        self.check_known(&read.object.value, "produced an invalid refreshed object")?;
        let value = objchange::normalize_blocks(self.resource.ty.block(), &read.object.value);
        if self.resource.decl.as_ref().is_some_and(|decl| decl.is_placeholder) {
            crate::generate::declassify_set_members(self.resource.ty.block(), &value);
        }
        read.object.value = self.resource.copy_sensitive_marks(&value, &live.object.value);
        Ok(RefreshResult::Found(LiveObject { object: read.object, tainted: live.tainted }))
    }

    /// Imports the object that `import_key`, an ID or an identity, names. The inner error is the provider's
    /// deferral reason.
    pub async fn import_object(&self, import_key: Value) -> Outcome<Result<LiveObject, DeferralReason>> {
        const INVALID: &str = "produced an invalid imported object";
        let key = import_key
            .as_string()
            .cloned()
            .map_or_else(|| ImportKey::Identity(import_key.clone()), ImportKey::Id);
        let request = ImportRequest { type_name: self.resource.ty.name.clone(), key };
        let imported = self.resource.unwrap_reply(self.provider.import(request).await, &[&import_key])?;
        if let Some(reason) = imported.deferred {
            return Ok(Err(convert_deferral_reason(reason)));
        }
        let [(_, mut object)] = <[_; 1]>::try_from(imported.objects).map_err(|objects| {
            self.resource.report_error(
                "Import did not find one object",
                format!("The provider returned {} objects.", objects.len()),
            )
        })?;
        self.check_schema_conformance(&object.value, INVALID)?;
        if object.value.is_null() {
            return Err(self
                .resource
                .report_provider_fault(INVALID, &[PathError::new("there is no object")]));
        }
        object.value =
            objchange::normalize_blocks(self.resource.ty.block(), &object.value.replace_unknown_with_null());
        match self.refresh_object(&LiveObject::new(object)).await? {
            RefreshResult::Found(live) => Ok(Ok(live)),
            RefreshResult::Deferred(reason) => Ok(Err(reason)),
            RefreshResult::NotFound => Err(self.resource.report_error(
                "Cannot import non-existent remote object",
                "The provider found no such object.",
            )),
        }
    }
}

fn to_raw_state(stored: &Attributes) -> RawState {
    stored.decode_flat_map().map_or_else(|| RawState::Json(stored.json.to_string()), RawState::Flat)
}

/// Marks the secrets of `stored` that a provider has moved to other paths of `converted`.
fn mark_relocated_secrets(converted: &Value, stored: &Attributes) -> Value {
    let recorded = Attributes { has_unmarked_secrets: false, ..stored.clone() };
    let Ok(former) = recorded.decode_value() else { return converted.clone() };
    let secrets = SecretSet::from_value(&former);
    converted.map_children(|step, attribute| {
        let is_unchanged = step.select_child(&former).is_some_and(|before| before.eq_unmarked(attribute));
        if is_unchanged { attribute.clone() } else { secrets.mark_value(attribute) }
    })
}
