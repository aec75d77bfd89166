//! One provider, and the calls that need no configuration.

use std::collections::HashMap;
use std::sync::Arc;

use lang::codec::msgpack;
use lang::{Type, Value};
use parking_lot::Mutex;
use stackaddrs::ProviderSource;
use tokio::sync::{OnceCell, Semaphore};

use super::credentials::CredentialSources;
use super::instance::SharedSlots;
use super::worker::WorkerGuard;
use super::workers::Workers;
use super::{Limits, ProviderInstance};
use crate::cache::{EnvironmentScope, ValidationCache};
use crate::schema::has_no_settings;
use crate::{
    MoveRequest, Object, PluginBinary, Provider, ProviderDiagnostics, ProviderFactory, ProviderSchema, Reply,
    ValidateRequest,
};

/// A provider that can be validated against, called for functions, and configured any number of times.
#[derive(Clone)]
pub struct Plugin(pub(super) Arc<Inner>);

/// Two plugins are equal if one is a clone of the other.
impl PartialEq for Plugin {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

type Validation = Arc<OnceCell<Reply<()>>>;

/// Which processes may serve a call that belongs to no instance.
#[derive(Clone, Copy)]
enum Eligibility {
    Any,
    /// A provider's validators can read the settings that its process was configured with.
    Unconfigured,
}

pub(super) struct Inner {
    source: ProviderSource,
    factory: Arc<dyn ProviderFactory>,
    /// The package checksum of an installed binary.
    pub(super) checksum: Option<String>,
    pub(super) limits: Limits,
    pub(super) workers: Arc<Workers>,
    pub(super) shared_slots: SharedSlots,
    pub(super) credentials: CredentialSources,
    /// Limits the concurrent calls that belong to no instance.
    read_semaphore: Semaphore,
    schema: OnceCell<Result<Arc<ProviderSchema>, ProviderDiagnostics>>,
    /// In-flight and successful validations, by encoded configuration.
    validations: Mutex<HashMap<Vec<u8>, Validation>>,
    validation_cache: Option<ValidationCache>,
}

impl Plugin {
    pub(super) fn new(
        source: ProviderSource,
        factory: Arc<dyn ProviderFactory>,
        limits: Limits,
        credentials: CredentialSources,
        binary: Option<&PluginBinary>,
    ) -> Self {
        Self(Arc::new(Inner {
            source,
            checksum: binary.map(|binary| binary.checksum.clone()),
            workers: Workers::new(factory.clone(), limits.clone()),
            factory,
            read_semaphore: limits.create_local_semaphore(),
            limits,
            shared_slots: SharedSlots::default(),
            credentials,
            schema: OnceCell::new(),
            validations: Mutex::default(),
            validation_cache: binary.and_then(PluginBinary::open_validation_cache),
        }))
    }

    /// Creates a provider that belongs to no [`Plugins`](super::Plugins), and has the default limits.
    pub fn from_factory(source: ProviderSource, factory: Arc<dyn ProviderFactory>) -> Self {
        Self::new(source, factory, Limits::default(), CredentialSources::default(), None)
    }

    /// The provider's source address.
    pub fn source(&self) -> &ProviderSource {
        &self.0.source
    }

    /// Returns the provider's schema. No process is started if the schema is cached.
    pub async fn get_schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics> {
        self.0.schema.get_or_init(|| self.0.factory.schema()).await.clone()
    }

    /// Starts a process in the background, unless one is running, to reduce the latency of the first call.
    pub fn start_in_background(&self) {
        self.0.workers.acquire_any_worker();
    }

    /// Announces that about `count` instances will be configured, so that their processes can start while a large
    /// schema is awaited.
    pub fn expect_instances(&self, count: usize) {
        self.0.factory.expect_launches(count);
    }

    /// Creates an instance with `config`. No process is started until it is used.
    pub fn create_instance(&self, config: Value) -> ProviderInstance {
        ProviderInstance::new(self.clone(), config)
    }

    /// Validates a provider configuration. Equal configurations are validated once, and a reply that has at most
    /// deprecation warnings is cached between runs.
    pub async fn validate_provider(&self, config: Value) -> Reply<()> {
        self.validate_provider_on_worker(None, config).await
    }

    pub(super) async fn validate_provider_on_worker(
        &self,
        preferred: Option<WorkerGuard>,
        config: Value,
    ) -> Reply<()> {
        let uncached_call = self.call_process(preferred, Eligibility::Unconfigured, |provider| {
            let config = config.clone();
            async move { provider.validate_provider(config).await }
        });
        let encoded = match self.get_schema().await {
            Ok(schema) => msgpack::encode(&config, schema.provider().ty()),
            Err(diagnostics) => return Reply::failed(diagnostics),
        };
        let Ok(encoded) = encoded else { return uncached_call.await.redact_secrets(&config) };
        let validation = self.0.validations.lock().entry(encoded.clone()).or_default().clone();
        let scope = if has_no_settings(&config) {
            EnvironmentScope::NamesAndFlags
        } else {
            EnvironmentScope::AllValues
        };
        let validate = || self.validate_with_cache(&encoded, scope, uncached_call);
        let reply = validation.get_or_init(validate).await.clone();
        if reply.has_errors() {
            self.0.validations.lock().remove(&encoded);
        }
        reply.redact_secrets(&config)
    }

    async fn validate_with_cache(
        &self,
        cache_key: &[u8],
        scope: EnvironmentScope,
        uncached_call: impl Future<Output = Reply<()>>,
    ) -> Reply<()> {
        let cache = self.0.validation_cache.as_ref();
        if let Some(diagnostics) = cache.and_then(|cache| cache.get(cache_key, scope)) {
            return Reply { value: Some(()), diagnostics };
        }
        let reply = uncached_call.await;
        if let Some(cache) = cache {
            cache.insert(cache_key, scope, &reply.diagnostics);
        }
        reply
    }

    /// Validates the body of a resource, data, ephemeral or action block on an unconfigured process. Once the
    /// block's provider instance is known, use that instead.
    pub async fn validate_resource(&self, request: ValidateRequest) -> Reply<()> {
        let request = &request;
        let call =
            |provider: Arc<dyn Provider>| async move { provider.validate_resource(request.clone()).await };
        self.call_process(None, Eligibility::Unconfigured, call).await.redact_secrets(&request.config)
    }

    /// Like [`Self::validate_resource`], for a block whose variables are still unknown. The reply is cached
    /// as in [`Self::validate_provider`], since a plan validates each instance again.
    pub async fn validate_declaration(&self, request: ValidateRequest) -> Reply<()> {
        let Ok(encoded) = msgpack::encode(&request.config, &Type::Dynamic) else {
            return self.validate_resource(request).await;
        };
        // No provider configuration starts with a letter, as it is encoded as a map.
        let cache_key =
            [format!("{} {} ", request.mode.keyword(), request.type_name).into_bytes(), encoded].concat();
        self.validate_with_cache(&cache_key, EnvironmentScope::NamesAndFlags, self.validate_resource(request))
            .await
    }

    /// Validates a `list` block on an unconfigured process.
    pub async fn validate_list(&self, request: crate::ListRequest) -> Reply<()> {
        let request = &request;
        let call = |provider: Arc<dyn Provider>| async move { provider.validate_list(request.clone()).await };
        self.call_process(None, Eligibility::Unconfigured, call).await
    }

    /// Converts a stored object of another resource type.
    pub async fn move_state(&self, request: MoveRequest) -> Reply<Object> {
        let request = &request;
        let call = |provider: Arc<dyn Provider>| async move { provider.move_state(request.clone()).await };
        self.call_process(None, Eligibility::Unconfigured, call).await
    }

    /// Runs the read-only `call` on any process. If the process crashes, possibly because of another caller, `call`
    /// is retried once.
    pub(super) async fn call_any_process<T, Call: Future<Output = Reply<T>>>(
        &self,
        call: impl Fn(Arc<dyn Provider>) -> Call,
    ) -> Reply<T> {
        self.call_process(None, Eligibility::Any, call).await
    }

    async fn call_process<T, Call: Future<Output = Reply<T>>>(
        &self,
        mut preferred: Option<WorkerGuard>,
        eligibility: Eligibility,
        call: impl Fn(Arc<dyn Provider>) -> Call,
    ) -> Reply<T> {
        let _read_permit = self.0.read_semaphore.acquire().await;
        let mut retried = false;
        loop {
            let (guard, _reservation) = match (preferred.take(), eligibility) {
                (Some(guard), _) => (guard, None),
                (None, Eligibility::Any) => (self.0.workers.acquire_any_worker(), None),
                (None, Eligibility::Unconfigured) => {
                    let reservation = self.0.workers.reserve_worker();
                    (reservation.clone_guard(), Some(reservation))
                }
            };
            let provider = match guard.worker().wait_for_provider().await {
                Ok(provider) => provider,
                Err(diagnostics) => return Reply::failed(diagnostics),
            };
            let _permit = self.0.limits.parallelism.acquire_permit().await;
            guard.worker().count_call();
            let reply = call(provider.clone()).await;
            if retried || reply.value.is_some() || provider.is_alive() || guard.worker().is_retired() {
                return guard.worker().secrets.get().into_iter().fold(reply, Reply::redact_secrets);
            }
            retried = true;
        }
    }

    pub(super) async fn request_stop(&self) {
        self.0.workers.request_stop().await;
    }

    /// Lets each process exit that no call or lease is using. Later calls start new ones.
    pub async fn release_idle_processes(&self) {
        self.0.workers.retire_idle_workers().await;
    }

    /// Terminates the provider's processes. Later calls start new ones.
    pub async fn shut_down_processes(&self) {
        self.0.workers.shut_down_workers().await;
    }
}
