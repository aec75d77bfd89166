//! The lifecycle calls of managed resources.

use std::fs;
use std::io::ErrorKind;

use lang::codec::json;
use lang::{Type, Value};
use providers::wire::proto::{self, diagnostic::Severity};
use tonic::Result;

use crate::computed_blocks;
use crate::faults::{Outcome, Step, build_attribute_path};
use crate::object_directory::Call;
use crate::provider::{TestProvider, build_call};
use crate::values::{
    decode_value, encode_value, get_attribute, get_string, replace_attribute, to_invalid_argument,
};

/// A change to one of these replaces the object.
const FORCE_NEW: [&str; 2] = ["name", "trigger"];

type Fields = serde_json::Map<String, serde_json::Value>;

impl TestProvider {
    fn object_type(&self) -> &Type {
        self.schema.resource.ty()
    }

    fn build_resource_call(
        &self,
        call: Call,
        private: &[u8],
        meta: Option<proto::DynamicValue>,
    ) -> Result<Call> {
        Ok(Call {
            private: String::from_utf8_lossy(private).into_owned(),
            label: self.decode_label(meta)?,
            ..call
        })
    }

    pub(crate) fn encode_identity(&self, id: Option<&str>) -> Result<Option<proto::Identity>> {
        let Some(id) = id.filter(|_| !self.launch.old) else { return Ok(None) };
        let identity = Value::object([("id".into(), Value::string(id))]);
        Ok(Some(proto::Identity { data: encode_value(&identity, self.schema.identity.ty())? }))
    }

    /// Decodes `fields`, filling in missing attributes and ignoring unknown ones.
    pub(crate) fn decode_object(&self, mut fields: Fields) -> Result<Value> {
        let empty = json::encode(&self.schema.resource.to_empty_value(), self.object_type())
            .map_err(to_invalid_argument)?;
        let mut complete: Fields = serde_json::from_str(&empty).map_err(to_invalid_argument)?;
        for (name, field) in &mut complete {
            *field = fields.remove(name).unwrap_or_else(|| field.take());
        }
        json::decode(&serde_json::Value::Object(complete).to_string(), self.object_type())
            .map_err(to_invalid_argument)
    }

    pub(crate) async fn upgrade_state(
        &self,
        request: proto::UpgradeRequest,
    ) -> Result<proto::UpgradeStateResponse> {
        let mut fields = parse_raw_state(request.raw)?;
        if request.version == 0 {
            let value = fields.remove("old_value").unwrap_or_default();
            fields.insert("value".to_owned(), value);
        }
        let object = self.decode_object(fields)?;
        Step::log_start(self, build_call("upgrade", &request.type_name), &object);
        Ok(proto::UpgradeStateResponse {
            state: encode_value(&object, self.object_type())?,
            diagnostics: Vec::new(),
        })
    }

    pub(crate) async fn upgrade_identity(
        &self,
        request: proto::UpgradeRequest,
    ) -> Result<proto::UpgradeIdentityResponse> {
        let fields = parse_raw_state(request.raw)?;
        let id = fields.get(if request.version == 0 { "key" } else { "id" }).and_then(|id| id.as_str());
        Ok(proto::UpgradeIdentityResponse { identity: self.encode_identity(id)?, diagnostics: Vec::new() })
    }

    pub(crate) async fn move_state(&self, request: proto::MoveRequest) -> Result<proto::MoveResponse> {
        let object = self.decode_object(parse_raw_state(request.source_state)?)?;
        Step::log_start(self, build_call("move", &request.target_type), &object);
        Ok(proto::MoveResponse {
            state: encode_value(&object, self.object_type())?,
            identity: self.encode_identity(get_string(&object, "id"))?,
            private: b"move".to_vec(),
            diagnostics: Vec::new(),
        })
    }

    /// Reads the stored object, or null if it is missing. Returns `expected` if no `dir` is configured.
    fn read_stored_object(&self, expected: &Value) -> Result<Value> {
        let (Some(directory), Some(id)) = (self.get_object_directory(), get_string(expected, "id")) else {
            return Ok(expected.clone());
        };
        match fs::read(directory.get_object_path(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::null(self.object_type().clone())),
            content => self.decode_object(serde_json::from_slice(&content?).map_err(to_invalid_argument)?),
        }
    }

    pub(crate) async fn read_resource(&self, request: proto::ReadRequest) -> Result<proto::ReadResponse> {
        let current = decode_value(request.state, self.object_type())?;
        let call = self.build_resource_call(
            build_call("read", &request.type_name),
            &request.private,
            request.provider_meta,
        )?;
        let step = self.begin_step(call, &current)?;
        let diagnostics = step.inject_faults().await.diagnostics;
        let object = self.read_stored_object(&current)?;
        Ok(proto::ReadResponse {
            state: encode_value(&object, self.object_type())?,
            identity: self.encode_identity(get_string(&current, "id"))?,
            private: b"read".to_vec(),
            deferred: step.compute_deferral(),
            diagnostics,
        })
    }

    pub(crate) async fn import_resource(
        &self,
        request: proto::ImportRequest,
    ) -> Result<proto::ImportResponse> {
        let identity =
            decode_value(request.identity.and_then(|identity| identity.data), self.schema.identity.ty())?;
        let id = get_string(&identity, "id").unwrap_or(&request.id);
        let stub = replace_attribute(&self.schema.resource.to_empty_value(), "id", Value::string(id));
        let step = self.begin_step(build_call("import", &request.type_name), &stub)?;
        let object = proto::ImportedObject {
            type_name: request.type_name,
            state: encode_value(&stub, self.object_type())?,
            identity: self.encode_identity(Some(id))?,
            private: b"import".to_vec(),
        };
        let diagnostics = step.inject_faults().await.diagnostics;
        Ok(proto::ImportResponse { objects: vec![object], diagnostics, deferred: step.compute_deferral() })
    }

    pub(crate) async fn plan_change(&self, request: proto::PlanRequest) -> Result<proto::PlanResponse> {
        let ty = self.object_type();
        let (prior, proposed) = (decode_value(request.prior, ty)?, decode_value(request.proposed, ty)?);
        let config = decode_value(request.config, ty)?;
        let call = self.build_resource_call(
            Call {
                planned_private: String::from_utf8_lossy(&request.planned_private).into_owned(),
                ..build_call("plan", &request.type_name)
            },
            &request.private,
            request.provider_meta,
        )?;
        let step = self.begin_step(call, if config.is_null() { &prior } else { &config })?;
        let changed = |name: &&str| {
            !prior.is_null()
                && !proposed.is_null()
                && get_attribute(&prior, name) != get_attribute(&proposed, name)
        };
        let planned =
            if proposed.is_null() { proposed.clone() } else { plan_object(&step, &prior, &proposed) };
        let planned = computed_blocks::plan_block(&step, &config, planned)?;
        Ok(proto::PlanResponse {
            state: encode_value(&planned, ty)?,
            requires_replace: FORCE_NEW.into_iter().filter(changed).map(build_attribute_path).collect(),
            private: b"plan".to_vec(),
            identity: self.encode_identity(get_string(&planned, "id"))?,
            diagnostics: step.inject_faults().await.diagnostics,
            legacy_type_system: step.is_flag_set("legacy"),
            deferred: step.compute_deferral(),
        })
    }

    pub(crate) async fn apply_change(&self, request: proto::ApplyRequest) -> Result<proto::ApplyResponse> {
        let ty = self.object_type();
        let (prior, planned) = (decode_value(request.prior, ty)?, decode_value(request.planned, ty)?);
        let config = decode_value(request.config, ty)?;
        let (verb, block) = match (prior.is_null(), planned.is_null()) {
            (_, true) => ("delete", &prior),
            (true, false) => ("create", &config),
            (false, false) => ("update", &config),
        };
        let call = self.build_resource_call(
            build_call(verb, &request.type_name),
            &request.private,
            request.provider_meta,
        )?;
        let step = self.begin_step(call, block)?;
        let planned = computed_blocks::apply_block(&step, planned);
        let late = step.is_flag_set("late");
        let mut outcome = if late { Outcome::default() } else { step.inject_faults().await };
        let mut object = prior.clone();
        if !outcome.failed {
            object = self.execute_change(&prior, &planned, &mut outcome)?;
            step.log_effect();
        }
        if late {
            let late_outcome = step.inject_faults().await;
            outcome.diagnostics.extend(late_outcome.diagnostics);
            if late_outcome.failed && step.is_flag_set("abandon") {
                object = prior.clone();
            }
        }
        Ok(proto::ApplyResponse {
            state: self.encode_with_violations(&step, &object)?,
            identity: self.encode_identity(get_string(&object, "id"))?,
            private: verb.into(),
            diagnostics: outcome.diagnostics,
            legacy_type_system: step.is_flag_set("legacy"),
        })
    }

    /// Applies the change to the object directory, and returns the resulting object.
    fn execute_change(&self, prior: &Value, planned: &Value, outcome: &mut Outcome) -> Result<Value> {
        let directory = self.get_object_directory();
        if planned.is_null() {
            let file =
                directory.zip(get_string(prior, "id")).map(|(directory, id)| directory.get_object_path(id));
            file.filter(|file| file.exists()).map(fs::remove_file).transpose()?;
            return Ok(planned.clone());
        }
        if !prior.is_null() && self.read_stored_object(prior)?.is_null() {
            let summary = "The object to update does not exist".to_owned();
            outcome.diagnostics.push(proto::Diagnostic {
                severity: Severity::Error.into(),
                summary,
                ..Default::default()
            });
            return Ok(prior.clone());
        }
        let new_id = || format!("{}-{}", get_string(planned, "name").unwrap_or("object"), generate_suffix());
        let id = get_string(planned, "id").map_or_else(new_id, str::to_owned);
        let mut object = replace_attribute(planned, "id", Value::string(id.as_str()));
        if !get_attribute(planned, "output").is_known() {
            object = replace_attribute(&object, "output", get_attribute(planned, "value"));
        }
        if let Some(directory) = directory {
            directory.write_object(
                &id,
                &json::encode(&object, self.object_type()).map_err(to_invalid_argument)?,
            )?;
        }
        Ok(object)
    }

    fn encode_with_violations(&self, step: &Step<'_>, object: &Value) -> Result<Option<proto::DynamicValue>> {
        let reported = if object.is_null() {
            object.clone()
        } else if step.should_violate("wrong_type") {
            return encode_value(&Value::bool(true), &Type::Bool);
        } else if step.should_violate("inconsistent_apply") {
            replace_attribute(object, "value", Value::string("inconsistent"))
        } else if step.should_violate("unknown_after_apply") {
            replace_attribute(object, "output", Value::unknown(Type::String))
        } else {
            object.clone()
        };
        encode_value(&reported, self.object_type())
    }
}

fn plan_object(step: &Step<'_>, prior: &Value, proposed: &Value) -> Value {
    let unknown = Value::unknown(Type::String);
    let retained_password =
        step.get_argument("password").filter(|_| step.should_violate("keep_write_only")).cloned();
    let mut planned = replace_attribute(
        &fill_generated_attributes(proposed),
        "password",
        retained_password.unwrap_or_else(|| Value::null(Type::String)),
    );
    if prior.is_null() {
        planned = replace_attribute(&planned, "id", unknown.clone());
    }
    if prior.is_null() || get_attribute(prior, "value") != get_attribute(proposed, "value") {
        planned = replace_attribute(&planned, "output", unknown);
    }
    if step.should_violate("wrong_plan") {
        planned = replace_attribute(&planned, "value", Value::string("wrong"));
    }
    if step.should_violate("unstable_plan") {
        planned = replace_attribute(&planned, "output", Value::string(generate_suffix()));
    }
    planned
}

/// Fills in `generated` in the nested blocks and attributes.
fn fill_generated_attributes(value: &Value) -> Value {
    value.map_children(|step, child| match step {
        lang::Step::Attr(name) if &*name == "data" => child.clone(),
        lang::Step::Attr(name) if &*name == "generated" => Value::string("generated"),
        _ => fill_generated_attributes(child),
    })
}

fn generate_suffix() -> String {
    format!("{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

fn parse_raw_state(raw: Option<proto::RawState>) -> Result<Fields> {
    let raw = raw.unwrap_or_default();
    if raw.json.is_empty() {
        return Ok(raw.flatmap.into_iter().map(|(name, text)| (name, text.into())).collect());
    }
    serde_json::from_slice(&raw.json).map_err(to_invalid_argument)
}
