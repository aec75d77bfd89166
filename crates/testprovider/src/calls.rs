//! The calls other than those about managed resources.

use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use lang::codec::msgpack;
use lang::schema::Block;
use lang::{Type, Value};
use providers::wire::proto::{self, action_event::Event};
use tonic::{Result, Status};

use crate::faults::{Step, parse_milliseconds};
use crate::installation::LaunchOptions;
use crate::object_directory::{Call, ObjectDirectory};
use crate::schema::{self};

use crate::provider::{TestProvider, build_call};
use crate::values::{
    decode_value, encode_value, get_attribute, get_string, replace_attribute, to_invalid_argument,
};

impl TestProvider {
    /// Begins a step that requires a configured provider.
    pub(crate) fn begin_step(&self, call: Call, block: &Value) -> Result<Step<'_>> {
        self.config().ok_or_else(|| Status::failed_precondition("the provider is not configured"))?;
        Ok(Step::log_start(self, call, block))
    }

    pub(crate) async fn get_schema(&self, _: proto::Empty) -> Result<proto::SchemaResponse> {
        self.log_call(build_call("schema", ""));
        self.has_served_schema.store(true, Ordering::Relaxed);
        let LaunchOptions { name, old, large, .. } = &self.launch;
        let mut description = self.schema.build_response(name, !old);
        description.capabilities.get_or_insert_default().generate_resource_config =
            self.launch.generates_config;
        if *large {
            schema::add_large_type(name, &mut description);
        }
        Ok(description)
    }

    pub(crate) async fn get_identity_schemas(
        &self,
        _: proto::Empty,
    ) -> Result<proto::IdentitySchemasResponse> {
        if self.launch.old {
            Err(Status::unimplemented("unknown method"))
        } else {
            Ok(schema::build_identity_schemas(&self.launch.name))
        }
    }

    pub(crate) async fn validate_provider(
        &self,
        request: proto::ValidateProviderRequest,
    ) -> Result<proto::ValidateProviderResponse> {
        let config = decode_value(request.config, self.schema.provider.ty())?;
        let outcome = Step::log_start(self, build_call("validate", ""), &config).inject_faults().await;
        Ok(proto::ValidateProviderResponse { diagnostics: outcome.diagnostics })
    }

    pub(crate) async fn validate_block(
        &self,
        request: proto::ConfigRequest,
    ) -> Result<proto::DiagnosticsResponse> {
        let config = decode_value(request.config, self.get_block_schema(&request.type_name).ty())?;
        let outcome =
            Step::log_start(self, build_call("validate", &request.type_name), &config).inject_faults().await;
        Ok(proto::DiagnosticsResponse { diagnostics: outcome.diagnostics })
    }

    fn get_block_schema(&self, type_name: &str) -> &Block {
        match type_name.rsplit('_').next() {
            Some("data") => &self.schema.data,
            Some("ephemeral") => &self.schema.ephemeral,
            Some("action") => &self.schema.action,
            _ => &self.schema.resource,
        }
    }

    pub(crate) async fn configure_provider(
        &self,
        request: proto::ConfigureRequest,
    ) -> Result<proto::DiagnosticsResponse> {
        if self.launch.old && !self.has_served_schema.load(Ordering::Relaxed) {
            return Err(Status::failed_precondition("the schema was not requested before configure"));
        }
        let config = decode_value(request.config, self.schema.provider.ty())?;
        self.may_defer
            .store(request.capabilities.is_some_and(|client| client.deferral_allowed), Ordering::Relaxed);
        self.config.set(config.clone()).map_err(|_| Status::failed_precondition("already configured"))?;
        self.get_object_directory().as_ref().map(ObjectDirectory::create_directories).transpose()?;
        let outcome = self.begin_step(build_call("configure", ""), &config)?.inject_faults().await;
        Ok(proto::DiagnosticsResponse { diagnostics: outcome.diagnostics })
    }

    pub(crate) async fn read_data(&self, request: proto::DataRequest) -> Result<proto::DataResponse> {
        let ty = self.schema.data.ty();
        let config = decode_value(request.config, ty)?;
        let label = self.decode_label(request.provider_meta)?;
        let step = self.begin_step(Call { label, ..build_call("read", &request.type_name) }, &config)?;
        let role =
            self.config().map_or(Value::null(Type::String), |provider| get_attribute(provider, "role"));
        let state = replace_attribute(
            &replace_attribute(&config, "output", get_attribute(&config, "value")),
            "role",
            role.replace_unknown_with_null(),
        );
        let diagnostics = step.inject_faults().await.diagnostics;
        Ok(proto::DataResponse {
            state: encode_value(&state, ty)?,
            diagnostics,
            deferred: step.compute_deferral(),
        })
    }

    /// The private data holds the configuration, so that later steps can read their fault arguments.
    pub(crate) async fn open_ephemeral(&self, request: proto::ConfigRequest) -> Result<proto::OpenResponse> {
        let ty = self.schema.ephemeral.ty();
        let private = request.config.clone().unwrap_or_default().msgpack;
        let config = decode_value(request.config, ty)?;
        let step = self.begin_step(build_call("open", &request.type_name), &config)?;
        let token = Value::string(format!("token-{}", get_string(&config, "value").unwrap_or_default()));
        Ok(proto::OpenResponse {
            diagnostics: step.inject_faults().await.diagnostics,
            renew_at: compute_renewal_time(&config),
            result: encode_value(&replace_attribute(&config, "token", token), ty)?,
            private,
            deferred: step.compute_deferral(),
        })
    }

    pub(crate) async fn renew_ephemeral(
        &self,
        request: proto::EphemeralRequest,
    ) -> Result<proto::RenewResponse> {
        let (config, diagnostics) = self.run_ephemeral_step("renew", &request).await?;
        Ok(proto::RenewResponse {
            diagnostics,
            renew_at: compute_renewal_time(&config),
            private: request.private,
        })
    }

    pub(crate) async fn close_ephemeral(
        &self,
        request: proto::EphemeralRequest,
    ) -> Result<proto::DiagnosticsResponse> {
        Ok(proto::DiagnosticsResponse { diagnostics: self.run_ephemeral_step("close", &request).await?.1 })
    }

    async fn run_ephemeral_step(
        &self,
        step: &str,
        request: &proto::EphemeralRequest,
    ) -> Result<(Value, Vec<proto::Diagnostic>)> {
        let config =
            msgpack::decode(&request.private, self.schema.ephemeral.ty()).map_err(to_invalid_argument)?;
        let outcome = self.begin_step(build_call(step, &request.type_name), &config)?.inject_faults().await;
        Ok((config, outcome.diagnostics))
    }

    pub(crate) async fn plan_action(
        &self,
        request: proto::ConfigRequest,
    ) -> Result<proto::PlanActionResponse> {
        let config = decode_value(request.config, self.schema.action.ty())?;
        let step = self.begin_step(build_call("plan", &request.type_name), &config)?;
        Ok(proto::PlanActionResponse {
            diagnostics: step.inject_faults().await.diagnostics,
            deferred: step.compute_deferral(),
        })
    }

    pub(crate) async fn invoke_action(
        &self,
        request: proto::ConfigRequest,
    ) -> Result<Vec<proto::ActionEvent>> {
        let config = decode_value(request.config, self.schema.action.ty())?;
        let diagnostics = self
            .begin_step(build_call("invoke", &request.type_name), &config)?
            .inject_faults()
            .await
            .diagnostics;
        let messages = config.get("messages").and_then(Value::elements).unwrap_or_default();
        let progress = messages.iter().filter_map(Value::as_str);
        let progress =
            progress.map(|message| Event::Progress(proto::ActionProgress { message: message.to_owned() }));
        let events = progress.chain([Event::Completed(proto::DiagnosticsResponse { diagnostics })]);
        Ok(events.map(|event| proto::ActionEvent { event: Some(event) }).collect())
    }

    pub(crate) async fn call_function(
        &self,
        request: proto::FunctionRequest,
    ) -> Result<proto::FunctionResponse> {
        self.log_call(Call { name: request.name.clone(), ..build_call("function", "") });
        if request.name == "echo" {
            return Ok(proto::FunctionResponse { result: request.arguments.into_iter().next(), error: None });
        }
        let arguments =
            request.arguments.into_iter().map(|argument| decode_value(Some(argument), &Type::String));
        let arguments = arguments.collect::<Result<Vec<_>>>()?;
        let texts: Vec<&str> = arguments.iter().filter_map(Value::as_str).collect();
        let (separator, parts) = texts.split_first().ok_or_else(|| to_invalid_argument("no separator"))?;
        let joined = parts.join(separator);
        let error = (1..).zip(parts).find(|(_, part)| **part == "fail").map(|(position, _)| {
            proto::FunctionError { text: format!("cannot make {joined}"), argument: Some(position) }
        });
        Ok(proto::FunctionResponse { result: encode_value(&Value::string(joined), &Type::String)?, error })
    }
}

fn compute_renewal_time(config: &Value) -> Option<proto::Timestamp> {
    let deadline: Duration =
        SystemTime::UNIX_EPOCH.elapsed().ok()? + parse_milliseconds(config.get("renew_ms")?)?;
    Some(proto::Timestamp { seconds: deadline.as_secs().try_into().ok()?, nanos: deadline.subsec_nanos() })
}
