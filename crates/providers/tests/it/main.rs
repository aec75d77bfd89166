//! The pool, with a provider that a caller supplies. Tests of real processes are in `testprovider`.

#![allow(clippy::unwrap_used, reason = "the helpers are test code too")]

mod generated;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use async_trait::async_trait;
use futures::future::join_all;
use lang::schema::Block;
use lang::{Type, Value};
use parking_lot::Mutex;
use providers::*;
use stackaddrs::{Mode, ProviderSource};

/// A provider that counts its calls.
#[derive(Default)]
struct CountingProvider {
    calls: AtomicUsize,
    ended: AtomicBool,
}

impl CountingProvider {
    async fn count_call<T>(&self, value: T) -> Reply<T> {
        tokio::task::yield_now().await;
        assert!(self.is_alive(), "the provider exited during a call");
        self.calls.fetch_add(1, SeqCst);
        Reply::ok(value)
    }
}

#[async_trait]
impl Provider for CountingProvider {
    async fn upgrade_state(&self, _: UpgradeRequest) -> Reply<Value> {
        self.count_call(create_null_value()).await
    }

    async fn read(&self, request: ReadRequest) -> Reply<Refreshed> {
        self.count_call(Refreshed { object: request.current, deferred: None }).await
    }

    async fn plan(&self, request: PlanRequest) -> Reply<Planned> {
        self.count_call(Planned {
            object: request.prior,
            requires_replace: Vec::new(),
            legacy: false,
            deferred: None,
        })
        .await
    }

    async fn apply(&self, request: ApplyRequest) -> Reply<Applied> {
        self.count_call(Applied { object: request.planned, legacy: false }).await
    }

    async fn shutdown(&self) {
        self.ended.store(true, SeqCst);
    }

    fn is_alive(&self) -> bool {
        !self.ended.load(SeqCst)
    }
}

#[derive(Default)]
struct Factory(Mutex<Vec<Arc<CountingProvider>>>);

#[async_trait]
impl ProviderFactory for Factory {
    async fn schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics> {
        Ok(Arc::new(ProviderSchema::new(Block::default(), Capabilities::default())))
    }

    async fn launch(&self) -> Result<Arc<dyn Provider>, ProviderDiagnostics> {
        let provider = Arc::new(CountingProvider::default());
        self.0.lock().push(provider.clone());
        Ok(provider)
    }
}

fn create_pool(limits: Limits) -> (Plugins, Plugin, Arc<Factory>) {
    let (plugins, factory) = (Plugins::new(limits), Arc::new(Factory::default()));
    plugins.add_factory(ProviderSource::builtin(), factory.clone());
    let plugin = plugins.get(&ProviderSource::builtin()).unwrap();
    (plugins, plugin, factory)
}

fn create_null_value() -> Value {
    Value::null(Type::Dynamic)
}

fn create_empty_config() -> Value {
    Block::default().to_empty_value()
}

fn build_apply_request() -> ApplyRequest {
    let (prior, planned, config) =
        (create_null_value(), Object::new(create_null_value()), create_null_value());
    ApplyRequest { type_name: "t".into(), prior, planned, config, provider_meta: None }
}

/// Takes one lease, makes 1,000 calls on it, and returns the call count of each process.
async fn count_calls_per_process(config: Value) -> Vec<usize> {
    let parallelism = Parallelism::new(NonZeroUsize::new(1));
    let (plugins, plugin, factory) = create_pool(Limits {
        calls_per_process: 100,
        reads_per_instance: 4,
        local_reads: 4,
        parallelism,
        ..Limits::default()
    });
    let lease = plugin.create_instance(config).acquire_lease().await.unwrap();
    let request =
        ReadRequest { type_name: "t".into(), current: Object::new(create_null_value()), provider_meta: None };
    let replies = join_all((0..1000).map(|_| lease.read(request.clone()))).await;
    assert!(replies.iter().all(|reply| reply.value.is_some()));
    plugins.shut_down_processes().await;
    let launched = factory.0.lock();
    assert!(launched.iter().all(|provider| !provider.is_alive()));
    launched.iter().map(|provider| provider.calls.load(SeqCst)).collect()
}

#[tokio::test]
async fn a_provider_with_no_settings_is_replaced_at_its_call_limit() {
    let calls = count_calls_per_process(create_empty_config()).await;
    assert!(calls.len() == 10 && calls.iter().all(|&calls| calls <= 104), "{calls:?}");
}

#[tokio::test]
async fn a_provider_with_settings_keeps_its_process() {
    assert_eq!(
        count_calls_per_process(Value::object([("region".into(), create_null_value())])).await,
        [1000]
    );
}

#[tokio::test]
async fn changes_use_a_new_process_after_the_call_limit() {
    let (_plugins, plugin, factory) = create_pool(Limits { calls_per_process: 10, ..Limits::default() });
    let lease = plugin.create_instance(create_empty_config()).acquire_lease().await.unwrap();
    for _ in 0..25 {
        assert!(!lease.apply(build_apply_request()).await.has_errors());
    }
    assert_eq!(factory.0.lock().len(), 3);
}

#[tokio::test]
async fn an_unconfigured_process_is_replaced_at_its_call_limit() {
    let (_plugins, plugin, factory) = create_pool(Limits { calls_per_process: 10, ..Limits::default() });
    let request = ValidateRequest { mode: Mode::Managed, type_name: "t".into(), config: create_null_value() };
    for _ in 0..25 {
        assert!(!plugin.validate_resource(request.clone()).await.has_errors());
    }
    assert_eq!(factory.0.lock().len(), 3);
}

#[tokio::test]
async fn a_provider_with_no_settings_serves_later_phases() {
    let (_plugins, plugin, factory) = create_pool(Limits::default());
    for _phase in 0..2 {
        plugin.create_instance(create_empty_config()).acquire_lease().await.unwrap();
    }
    assert_eq!(factory.0.lock().len(), 1);
}

#[tokio::test]
async fn a_shared_process_survives_release_until_the_last_phase() {
    let (plugins, plugin, factory) = create_pool(Limits::default());
    let instance = plugin.create_instance(create_empty_config());
    instance.acquire_lease().await.unwrap();
    instance.release_process();
    plugins.expect_no_later_phase();
    instance.acquire_lease().await.unwrap();
    assert_eq!(factory.0.lock().len(), 1);
    drop(instance);
    plugin.create_instance(create_empty_config()).acquire_lease().await.unwrap();
    assert_eq!(factory.0.lock().len(), 2);
}

#[tokio::test]
async fn a_change_that_waits_for_a_permit_does_not_start_after_a_stop() {
    let (plugins, plugin, factory) =
        create_pool(Limits { parallelism: Parallelism::new(NonZeroUsize::new(1)), ..Limits::default() });
    let lease = plugin.create_instance(create_empty_config()).acquire_lease().await.unwrap();
    let permit = plugins.parallelism().acquire_permit().await;
    let mut change = lease.apply(build_apply_request());
    assert!(futures::poll!(&mut change).is_pending());
    plugins.request_stop().await;
    drop(permit);
    let reply = change.await;
    assert!(reply.has_errors() && !reply.is_lost());
    assert_eq!(factory.0.lock()[0].calls.load(SeqCst), 0);
}
