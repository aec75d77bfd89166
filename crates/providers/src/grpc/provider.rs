//! The [`Provider`] calls as gRPC calls.

use std::sync::atomic::Ordering;

use async_trait::async_trait;
use lang::Value;
use stackaddrs::Mode;

use super::client::{DecodedResponse, GrpcProvider};
use super::values::{self, Codec, decode_deferral, decode_renewal};
use crate::calls::*;
use crate::error::PluginError;
use crate::protocol::proto;
use crate::protocol::{Method, Protocol};
use crate::{Provider, Reply};

impl GrpcProvider {
    fn get_capabilities(&self) -> Option<proto::ClientCapabilities> {
        let deferral_allowed = self.allows_deferral.load(Ordering::Relaxed);
        let is_protocol_6 = self.connection.protocol() == Protocol::V6;
        Some(proto::ClientCapabilities {
            deferral_allowed,
            write_only_attributes_allowed: true,
            store_planned_private: is_protocol_6,
            computed_blocks_allowed: is_protocol_6,
        })
    }

    fn build_config_request(
        &self,
        codec: &Codec,
        config: &Value,
    ) -> Result<proto::ConfigRequest, PluginError> {
        let (type_name, capabilities) = (codec.type_name.to_string(), self.get_capabilities());
        Ok(proto::ConfigRequest { type_name, config: codec.encode_value(config)?, capabilities })
    }

    async fn run_action(
        &self,
        request: ConfigRequest,
        progress: &Progress<'_>,
    ) -> Result<Vec<proto::Diagnostic>, PluginError> {
        let request = self
            .build_config_request(&self.create_codec(Mode::Action, &request.type_name)?, &request.config)?;
        let mut events =
            self.connection.open_stream::<proto::ActionEvent>(Method::InvokeAction, request).await?;
        loop {
            match self.connection.read_response(Method::InvokeAction, &mut events).await?.event {
                Some(proto::action_event::Event::Progress(event)) => progress(event.message),
                Some(proto::action_event::Event::Completed(event)) => return Ok(event.diagnostics),
                None => {}
            }
        }
    }
}

fn build_upgrade_request(request: UpgradeRequest) -> proto::UpgradeRequest {
    let UpgradeRequest { type_name, version, raw } = request;
    proto::UpgradeRequest {
        type_name: type_name.to_string(),
        version,
        raw: Some(values::encode_raw_state(raw)),
    }
}

fn build_ephemeral_request(handle: EphemeralHandle) -> proto::EphemeralRequest {
    proto::EphemeralRequest { type_name: handle.type_name.to_string(), private: handle.private }
}

fn extract_diagnostics(response: proto::DiagnosticsResponse) -> DecodedResponse<()> {
    (response.diagnostics, Ok(()))
}

#[async_trait]
impl Provider for GrpcProvider {
    async fn validate_provider(&self, config: Value) -> Reply<()> {
        let request =
            self.encode_provider_config(&config).map(|config| proto::ValidateProviderRequest { config });
        let read = |response: proto::ValidateProviderResponse| (response.diagnostics, Ok(()));
        self.send_request(Method::ValidateProvider, request, read).await
    }

    async fn validate_resource(&self, request: ValidateRequest) -> Reply<()> {
        let method = match request.mode {
            Mode::Managed => Method::ValidateResource,
            Mode::Data => Method::ValidateData,
            Mode::Ephemeral => Method::ValidateEphemeral,
            Mode::Action => Method::ValidateAction,
            Mode::List => return Reply::unsupported("validating a list block without its arguments"),
        };
        let build = |codec: &Codec| self.build_config_request(codec, &request.config);
        let read = |_: &Codec, response| extract_diagnostics(response);
        self.send_resource_request((method, request.mode, &request.type_name), build, read).await
    }

    fn forbid_deferral(&self) {
        self.allows_deferral.store(false, Ordering::Relaxed);
    }

    async fn configure(&self, config: Value) -> Reply<()> {
        self.configured.store(true, Ordering::Relaxed);
        let request = self.encode_provider_config(&config).map(|config| proto::ConfigureRequest {
            terraform_version: lang::TERRAFORM_VERSION.to_owned(),
            config,
            capabilities: self.get_capabilities(),
        });
        self.send_request(Method::Configure, request, extract_diagnostics).await
    }

    async fn upgrade_state(&self, request: UpgradeRequest) -> Reply<Value> {
        let call = (Method::UpgradeState, Mode::Managed, &request.type_name.clone());
        let read = |codec: &Codec, response: proto::UpgradeStateResponse| {
            (response.diagnostics, codec.decode_value(response.state))
        };
        self.send_resource_request(call, |_| Ok(build_upgrade_request(request)), read).await
    }

    async fn upgrade_identity(&self, request: UpgradeRequest) -> Reply<Value> {
        let call = (Method::UpgradeIdentity, Mode::Managed, &request.type_name.clone());
        let build = |codec: &Codec| codec.get_identity_type().map(|_| build_upgrade_request(request));
        let read = |codec: &Codec, response: proto::UpgradeIdentityResponse| {
            let data = response.identity.and_then(|identity| identity.data);
            (response.diagnostics, codec.get_identity_type().and_then(|ty| values::decode_value(data, ty)))
        };
        self.send_resource_request(call, build, read).await
    }

    async fn read(&self, request: ReadRequest) -> Reply<Refreshed> {
        let build = |codec: &Codec| {
            Ok(proto::ReadRequest {
                type_name: codec.type_name.to_string(),
                state: codec.encode_value(&request.current.value)?,
                private: request.current.private,
                identity: codec.encode_identity(request.current.identity.as_ref())?,
                provider_meta: self.encode_provider_meta(request.provider_meta)?,
                capabilities: self.get_capabilities(),
            })
        };
        let read = |codec: &Codec, response: proto::ReadResponse| {
            let object = codec.decode_object(response.state, response.private, response.identity);
            let deferred = decode_deferral(response.deferred);
            (response.diagnostics, object.map(|object| Refreshed { object, deferred }))
        };
        self.send_resource_request((Method::Read, Mode::Managed, &request.type_name), build, read).await
    }

    async fn plan(&self, request: PlanRequest) -> Reply<Planned> {
        let build = |codec: &Codec| {
            Ok(proto::PlanRequest {
                type_name: codec.type_name.to_string(),
                prior: codec.encode_value(&request.prior.value)?,
                proposed: codec.encode_value(&request.proposed)?,
                config: codec.encode_value(&request.config)?,
                private: request.prior.private,
                planned_private: match self.connection.protocol() {
                    Protocol::V5 => Vec::new(),
                    Protocol::V6 => request.planned_private,
                },
                identity: codec.encode_identity(request.prior.identity.as_ref())?,
                provider_meta: self.encode_provider_meta(request.provider_meta)?,
                capabilities: self.get_capabilities(),
            })
        };
        let read = |codec: &Codec, response: proto::PlanResponse| {
            let object = codec.decode_object(response.state, response.private, response.identity);
            let planned = object.map(|object| Planned {
                object,
                requires_replace: response.requires_replace.into_iter().map(values::decode_path).collect(),
                legacy: response.legacy_type_system,
                deferred: decode_deferral(response.deferred),
            });
            (response.diagnostics, planned)
        };
        self.send_resource_request((Method::Plan, Mode::Managed, &request.type_name), build, read).await
    }

    async fn apply(&self, request: ApplyRequest) -> Reply<Applied> {
        let build = |codec: &Codec| {
            Ok(proto::ApplyRequest {
                type_name: codec.type_name.to_string(),
                prior: codec.encode_value(&request.prior)?,
                planned: codec.encode_value(&request.planned.value)?,
                config: codec.encode_value(&request.config)?,
                private: request.planned.private,
                identity: codec.encode_identity(request.planned.identity.as_ref())?,
                provider_meta: self.encode_provider_meta(request.provider_meta)?,
            })
        };
        // An invalid identity must not prevent the object from being recorded.
        let mut identity_error = None;
        let read = |codec: &Codec, response: proto::ApplyResponse| {
            let identity =
                codec.decode_identity(response.identity).map_err(|error| identity_error = Some(error));
            let applied = codec.decode_value(response.state).map(|value| Applied {
                object: Object { value, private: response.private, identity: identity.unwrap_or_default() },
                legacy: response.legacy_type_system,
            });
            (response.diagnostics, applied)
        };
        let mut reply =
            self.send_resource_request((Method::Apply, Mode::Managed, &request.type_name), build, read).await;
        let error =
            identity_error.map(|error| error.to_diagnostic(self.connection.source()).diagnostic.into());
        reply.diagnostics.extend(error);
        reply
    }

    async fn import(&self, request: ImportRequest) -> Reply<Imported> {
        let build = |codec: &Codec| {
            let (id, identity) = match &request.key {
                ImportKey::Id(id) => (id.to_string(), None),
                ImportKey::Identity(identity) => {
                    let data = Some(values::encode_value(identity, codec.get_identity_type()?)?);
                    (String::new(), Some(proto::Identity { data }))
                }
            };
            let type_name = codec.type_name.to_string();
            Ok(proto::ImportRequest { type_name, id, identity, capabilities: self.get_capabilities() })
        };
        let read = |_: &Codec, response: proto::ImportResponse| {
            let objects: Result<_, _> =
                response.objects.into_iter().map(|object| self.decode_imported_object(object)).collect();
            let deferred = decode_deferral(response.deferred);
            (response.diagnostics, objects.map(|objects| Imported { objects, deferred }))
        };
        self.send_resource_request((Method::Import, Mode::Managed, &request.type_name), build, read).await
    }

    async fn move_state(&self, request: MoveRequest) -> Reply<Object> {
        let (identity, identity_version) = request.source_identity.unzip();
        let message = proto::MoveRequest {
            source_provider: request.source_provider.to_string(),
            source_type: request.source.type_name.to_string(),
            source_version: request.source.version,
            source_state: Some(values::encode_raw_state(request.source.raw)),
            source_private: request.source_private,
            source_identity: identity.map(values::encode_raw_state),
            source_identity_version: identity_version.unwrap_or_default(),
            target_type: request.target_type.to_string(),
        };
        let read = |codec: &Codec, response: proto::MoveResponse| {
            (response.diagnostics, codec.decode_object(response.state, response.private, response.identity))
        };
        self.send_resource_request((Method::Move, Mode::Managed, &request.target_type), |_| Ok(message), read)
            .await
    }

    async fn read_data(&self, request: DataRequest) -> Reply<Data> {
        let build = |codec: &Codec| {
            Ok(proto::DataRequest {
                type_name: codec.type_name.to_string(),
                config: codec.encode_value(&request.config)?,
                provider_meta: self.encode_provider_meta(request.provider_meta)?,
                capabilities: self.get_capabilities(),
            })
        };
        let read = |codec: &Codec, response: proto::DataResponse| {
            let deferred = decode_deferral(response.deferred);
            (response.diagnostics, codec.decode_value(response.state).map(|value| Data { value, deferred }))
        };
        self.send_resource_request((Method::ReadData, Mode::Data, &request.type_name), build, read).await
    }

    async fn open_ephemeral(&self, request: ConfigRequest) -> Reply<Opened> {
        let build = |codec: &Codec| self.build_config_request(codec, &request.config);
        let read = |codec: &Codec, response: proto::OpenResponse| {
            let opened = codec.decode_value(response.result).map(|value| Opened {
                value,
                renewal: decode_renewal(response.private, response.renew_at),
                deferred: decode_deferral(response.deferred),
            });
            (response.diagnostics, opened)
        };
        self.send_resource_request((Method::Open, Mode::Ephemeral, &request.type_name), build, read).await
    }

    async fn renew_ephemeral(&self, handle: EphemeralHandle) -> Reply<Renewal> {
        let read = |response: proto::RenewResponse| {
            (response.diagnostics, Ok(decode_renewal(response.private, response.renew_at)))
        };
        self.send_request(Method::Renew, Ok(build_ephemeral_request(handle)), read).await
    }

    async fn close_ephemeral(&self, handle: EphemeralHandle) -> Reply<()> {
        self.send_request(Method::Close, Ok(build_ephemeral_request(handle)), extract_diagnostics).await
    }

    async fn call_function(&self, request: FunctionRequest) -> Reply<Result<Value, FunctionError>> {
        let missing = |kind| PluginError::NotInSchema(kind, request.name.clone());
        let Some(function) = self.schema.get_function(&request.name) else {
            return self.build_reply((Vec::new(), Err(missing("function"))));
        };
        let encode = |(position, argument)| {
            let parameter = function.get_parameter(position).ok_or_else(|| missing("variadic function"))?;
            values::encode_value(argument, &parameter.ty)
        };
        let arguments: Result<_, _> = request.arguments.iter().enumerate().map(encode).collect();
        let message =
            arguments.map(|arguments| proto::FunctionRequest { name: request.name.to_string(), arguments });
        let read = |response: proto::FunctionResponse| {
            let result = match response.error {
                Some(proto::FunctionError { text, argument }) => Ok(Err(FunctionError {
                    message: text,
                    argument: argument.and_then(|index| index.try_into().ok()),
                })),
                None => values::decode_value(response.result, &function.returns).map(Ok),
            };
            (Vec::new(), result)
        };
        self.send_request(Method::CallFunction, message, read).await
    }

    async fn plan_action(&self, request: ConfigRequest) -> Reply<Option<DeferralReason>> {
        let build = |codec: &Codec| self.build_config_request(codec, &request.config);
        let read = |_: &Codec, response: proto::PlanActionResponse| {
            (response.diagnostics, Ok(decode_deferral(response.deferred)))
        };
        self.send_resource_request((Method::PlanAction, Mode::Action, &request.type_name), build, read).await
    }

    async fn invoke_action(&self, request: ConfigRequest, progress: &Progress<'_>) -> Reply<()> {
        self.build_reply(match self.run_action(request, progress).await {
            Ok(reported) => (reported, Ok(())),
            Err(error) => (Vec::new(), Err(error)),
        })
    }

    async fn validate_list(&self, request: ListRequest) -> Reply<()> {
        self.send_list_validation(request).await
    }

    async fn list_resources(&self, request: ListRequest) -> Reply<Vec<ListedObject>> {
        self.send_list_request(request).await
    }

    async fn generate_config(&self, request: ConfigRequest) -> Reply<Value> {
        let build = |codec: &Codec| {
            Ok(proto::ConfigRequest {
                capabilities: None,
                ..self.build_config_request(codec, &request.config)?
            })
        };
        let read = |codec: &Codec, response: proto::GenerateConfigResponse| {
            (response.diagnostics, codec.decode_value(response.config))
        };
        let call = (Method::GenerateConfig, Mode::Managed, &request.type_name);
        self.send_resource_request(call, build, read).await
    }

    async fn stop(&self) {
        let response = self.connection.call_unary::<proto::StopResponse>(Method::Stop, proto::Empty {}).await;
        let error = response.map_or_else(|error| error.to_string(), |response| response.error);
        if !error.is_empty() {
            tracing::debug!(provider = %self.connection.source(), error, "the provider did not stop");
        }
    }

    /// A process that was never configured has nothing to clean up.
    async fn shutdown(&self) {
        if self.configured.load(Ordering::Relaxed) {
            self.connection.shut_down().await;
        } else {
            self.connection.kill_process().await;
        }
    }

    fn is_alive(&self) -> bool {
        self.connection.is_alive()
    }
}
