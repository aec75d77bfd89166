//! Access to a configured provider, subject to the concurrency limits.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use futures::future::BoxFuture;
use lang::{Diagnostic, Str, Value};
use tokio::sync::SemaphorePermit;

use super::ProviderInstance;
use super::worker::WorkerGuard;
use crate::calls::*;
use crate::{Provider, Reply};

/// A configured provider whose process keeps running until every clone is dropped.
#[derive(Clone)]
pub struct Lease {
    leased: Arc<ThrottledProvider>,
    substitute: Option<Arc<dyn Provider>>,
}

impl Lease {
    pub(super) fn new(instance: ProviderInstance, process: ConfiguredProcess) -> Self {
        Self { leased: Arc::new(ThrottledProvider { instance, leased_process: process }), substitute: None }
    }

    /// The provider whose instance is leased.
    pub fn plugin(&self) -> &super::Plugin {
        self.leased.instance.plugin()
    }

    /// Returns a lease whose calls go to `substitute` instead.
    #[must_use]
    pub fn with_substitute(self, substitute: Arc<dyn Provider>) -> Self {
        Self { substitute: Some(substitute), ..self }
    }
}

impl Deref for Lease {
    type Target = dyn Provider;

    fn deref(&self) -> &Self::Target {
        self.substitute.as_deref().unwrap_or(&*self.leased)
    }
}

/// A configured provider and the guard that keeps its process running.
pub(super) struct ConfiguredProcess {
    pub(super) provider: Arc<dyn Provider>,
    pub(super) worker_guard: WorkerGuard,
    /// Redacted from every reply.
    pub(super) secrets: Value,
}

impl ConfiguredProcess {
    async fn run_call<T>(&self, call: impl Future<Output = Reply<T>>) -> Reply<T> {
        self.worker_guard.worker().count_call();
        call.await.redact_secrets(&self.secrets)
    }
}

/// Acquires a concurrency permit before each provider call.
struct ThrottledProvider {
    instance: ProviderInstance,
    leased_process: ConfiguredProcess,
}

impl ThrottledProvider {
    async fn acquire_permit(&self) -> Option<SemaphorePermit<'_>> {
        self.instance.plugin().0.limits.parallelism.acquire_permit().await
    }

    /// Returns a replacement if the leased process has reached its call limit. This is checked for each call,
    /// because thousands of leases can exist before their calls get a permit.
    async fn find_replacement(&self) -> Option<ConfiguredProcess> {
        if self.leased_process.worker_guard.worker().has_reached_call_limit() {
            self.instance.acquire_process().await.ok()
        } else {
            None
        }
    }

    async fn run_read_call<T>(
        &self,
        call: impl FnOnce(&dyn Provider) -> BoxFuture<'_, Reply<T>>,
    ) -> Reply<T> {
        let _read_permit = self.instance.call_limiter().acquire_permit().await;
        let replacement = self.find_replacement().await;
        let process = replacement.as_ref().unwrap_or(&self.leased_process);
        let _permit = self.acquire_permit().await;
        process.run_call(call(&*process.provider)).await
    }

    /// Runs a call that changes nothing but may reach a service, and retries it while the service throttles it.
    /// `read_type` is set if the call reads one remote object of that type.
    async fn run_retried_call<T>(
        &self,
        read_type: Option<&Str>,
        call: impl Fn(&dyn Provider) -> BoxFuture<'_, Reply<T>>,
    ) -> Reply<T> {
        let instance = &self.instance;
        let limiter = if read_type.is_some() { instance.read_limiter() } else { instance.call_limiter() };
        // The permit is held between attempts, so that no other call adds to the load meanwhile.
        let read_permit = limiter.acquire_permit().await;
        let replacement = self.find_replacement().await;
        let process = replacement.as_ref().unwrap_or(&self.leased_process);
        let (timeout, mut retry_count) = (instance.plugin().0.limits.throttling_timeout, 0);
        loop {
            let permit = self.acquire_permit().await;
            let start_time = Instant::now();
            let reply = process.run_call(call(&*process.provider)).await;
            drop(permit);
            if !reply.is_throttled() {
                read_permit.record_response(read_type, start_time);
                return reply;
            }
            let Some(delay) = read_permit.record_throttling_error(retry_count, timeout) else { return reply };
            tracing::debug!(provider = %instance.plugin().source(), retry_count, "a call was throttled");
            let stop_request = process.worker_guard.worker().wait_for_stop_request();
            if Box::pin(tokio::time::timeout(delay, stop_request)).await.is_ok() {
                return reply;
            }
            retry_count += 1;
        }
    }

    /// Runs a call that changes infrastructure, unless a stop was requested while it waited for a permit.
    async fn run_change_call<T, Call: Future<Output = Reply<T>>>(
        &self,
        call: impl FnOnce(Arc<dyn Provider>) -> Call,
    ) -> Reply<T> {
        let initial_stop_count = self.leased_process.worker_guard.worker().stop_count();
        let replacement = self.find_replacement().await;
        let process = replacement.as_ref().unwrap_or(&self.leased_process);
        let _permit = self.acquire_permit().await;
        if self.leased_process.worker_guard.worker().stop_count() != initial_stop_count {
            return Reply::error(Diagnostic::error("Interrupted", "The change was not started."));
        }
        let reply = process.run_call(call(process.provider.clone())).await;
        // After a stop request, a provider cancels requests that its service may already have executed.
        reply.mark_unconfirmed_errors(process.worker_guard.worker().stop_count() > 0)
    }
}

#[async_trait]
impl Provider for ThrottledProvider {
    async fn validate_provider(&self, config: Value) -> Reply<()> {
        self.run_read_call(|provider| provider.validate_provider(config)).await
    }

    async fn validate_resource(&self, request: ValidateRequest) -> Reply<()> {
        self.run_read_call(|provider| provider.validate_resource(request)).await
    }

    async fn configure(&self, _config: Value) -> Reply<()> {
        Reply::unsupported("being configured twice")
    }

    async fn upgrade_state(&self, request: UpgradeRequest) -> Reply<Value> {
        self.run_read_call(|provider| provider.upgrade_state(request)).await
    }

    async fn upgrade_identity(&self, request: UpgradeRequest) -> Reply<Value> {
        self.run_read_call(|provider| provider.upgrade_identity(request)).await
    }

    async fn read(&self, request: ReadRequest) -> Reply<Refreshed> {
        self.run_retried_call(Some(&request.type_name), |provider| provider.read(request.clone())).await
    }

    async fn plan(&self, request: PlanRequest) -> Reply<Planned> {
        self.run_retried_call(None, |provider| provider.plan(request.clone())).await
    }

    async fn apply(&self, request: ApplyRequest) -> Reply<Applied> {
        self.run_change_call(|provider| async move { provider.apply(request).await }).await
    }

    async fn import(&self, request: ImportRequest) -> Reply<Imported> {
        self.run_retried_call(Some(&request.type_name), |provider| provider.import(request.clone())).await
    }

    async fn move_state(&self, request: MoveRequest) -> Reply<Object> {
        self.run_read_call(|provider| provider.move_state(request)).await
    }

    async fn read_data(&self, request: DataRequest) -> Reply<Data> {
        self.run_retried_call(Some(&request.type_name), |provider| provider.read_data(request.clone())).await
    }

    async fn open_ephemeral(&self, request: ConfigRequest) -> Reply<Opened> {
        let _permit = self.acquire_permit().await;
        self.leased_process.run_call(self.leased_process.provider.open_ephemeral(request)).await
    }

    /// Acquires no permit, because the long call that holds the permit may depend on this renewal.
    async fn renew_ephemeral(&self, handle: EphemeralHandle) -> Reply<Renewal> {
        self.leased_process.run_call(self.leased_process.provider.renew_ephemeral(handle)).await
    }

    async fn close_ephemeral(&self, handle: EphemeralHandle) -> Reply<()> {
        let _permit = self.acquire_permit().await;
        self.leased_process.run_call(self.leased_process.provider.close_ephemeral(handle)).await
    }

    async fn call_function(&self, request: FunctionRequest) -> Reply<Result<Value, FunctionError>> {
        self.run_read_call(|provider| provider.call_function(request)).await
    }

    async fn plan_action(&self, request: ConfigRequest) -> Reply<Option<DeferralReason>> {
        self.run_retried_call(None, |provider| provider.plan_action(request.clone())).await
    }

    async fn invoke_action(&self, request: ConfigRequest, progress: &Progress<'_>) -> Reply<()> {
        let redacted = |message| {
            progress(Diagnostic::warning("", message).redact_value(&self.leased_process.secrets).detail)
        };
        self.run_change_call(|provider| async move { provider.invoke_action(request, &redacted).await }).await
    }

    async fn validate_list(&self, request: ListRequest) -> Reply<()> {
        self.run_read_call(|provider| provider.validate_list(request)).await
    }

    async fn list_resources(&self, request: ListRequest) -> Reply<Vec<ListedObject>> {
        self.run_retried_call(None, |provider| provider.list_resources(request.clone())).await
    }

    async fn generate_config(&self, request: ConfigRequest) -> Reply<Value> {
        self.run_read_call(|provider| provider.generate_config(request)).await
    }

    async fn stop(&self) {
        self.leased_process.worker_guard.worker().request_stop().await;
    }

    async fn shutdown(&self) {
        self.leased_process.worker_guard.worker().shut_down().await;
    }

    fn is_alive(&self) -> bool {
        self.leased_process.provider.is_alive()
    }
}
