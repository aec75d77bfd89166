//! A provider with one configuration.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use lang::{Kind, Value};
use parking_lot::Mutex;

use super::lease::ConfiguredProcess;
use super::limiter::Limiter;
use super::worker::{Claim, Worker, WorkerGuard};
use super::{Lease, Plugin, SharedTask, diagnose_cancellation, share_task};
use crate::schema::has_no_settings;
use crate::{Provider, ProviderDiagnostics};

/// One provider configuration and the process that serves it. The process starts on first use, restarts after a
/// crash or an idle timeout, and exits when the last clone is dropped.
///
/// The configuration's secrets are redacted from every diagnostic.
#[derive(Clone)]
pub struct ProviderInstance {
    plugin: Plugin,
    slot: Arc<Slot>,
    /// Set on first use. It is per instance, even if `slot` is shared.
    validation: Arc<OnceLock<SharedTask<ProviderDiagnostics>>>,
}

struct Slot {
    config: Value,
    /// Admits the reads of remote objects.
    read_limiter: Limiter,
    /// Admits the other calls that change nothing, most of which reach no service.
    call_limiter: Limiter,
    allows_deferral: AtomicBool,
    session: Mutex<Option<Session>>,
}

/// A claimed worker and the outcome of configuring it.
#[derive(Clone)]
struct Session {
    worker: Arc<Worker>,
    configured: SharedTask<Result<Configured, ProviderDiagnostics>>,
}

#[derive(Clone)]
struct Configured {
    provider: Arc<dyn Provider>,
    /// The configuration, with the schema's sensitive attributes marked as well.
    secrets: Value,
    warnings: ProviderDiagnostics,
}

impl ProviderInstance {
    pub(super) fn new(plugin: Plugin, config: Value) -> Self {
        let create = || {
            let (read_limiter, call_limiter) =
                plugin.0.limits.create_instance_limiters(!has_no_settings(&config));
            Arc::new(Slot {
                config: config.clone(),
                read_limiter,
                call_limiter,
                allows_deferral: true.into(),
                session: Mutex::default(),
            })
        };
        let slot = if is_empty(&config) {
            plugin.0.shared_slots.get_or_insert_with(&config, create)
        } else {
            create()
        };
        Self { plugin, slot, validation: Arc::default() }
    }

    /// The provider that this configures.
    pub fn plugin(&self) -> &Plugin {
        &self.plugin
    }

    /// The configuration, with its marks.
    pub fn config(&self) -> &Value {
        &self.slot.config
    }

    /// Whether it has been started or validated.
    pub fn is_used(&self) -> bool {
        self.validation.get().is_some()
    }

    /// Makes the provider plan with unknown settings instead of deferring. Call it before the first use.
    pub fn forbid_deferral(&self) {
        self.slot.allows_deferral.store(false, Ordering::Relaxed);
    }

    /// Launches, configures and validates in the background.
    pub fn start_in_background(&self) {
        self.acquire_session();
    }

    /// Returns a lease on the configured provider without waiting for [`Self::wait_for_validation`].
    pub async fn acquire_lease(&self) -> Result<Lease, ProviderDiagnostics> {
        Ok(Lease::new(self.clone(), self.acquire_process().await?))
    }

    pub(super) async fn acquire_process(&self) -> Result<ConfiguredProcess, ProviderDiagnostics> {
        let (session, guard) = self.acquire_session();
        match (session.configured.await, guard) {
            (Ok(Configured { provider, secrets, .. }), Some(guard)) => {
                Ok(ConfiguredProcess { provider, worker_guard: guard, secrets })
            }
            (Ok(_), None) => Err(diagnose_cancellation()),
            (Err(failure), _) => {
                // Prefer validation errors: an invalid configuration is the likely cause of `failure`.
                let validation = self.start_validation(None).await;
                Err(if validation.iter().any(|entry| entry.diagnostic.is_error()) {
                    validation
                } else {
                    failure
                })
            }
        }
    }

    /// Returns the configuration's validation diagnostics, and the warnings of the configure call if it has
    /// started. Await it before saving a plan or applying a change.
    pub async fn wait_for_validation(&self) -> ProviderDiagnostics {
        let mut diagnostics = self.start_validation(None).await;
        let session = self.slot.session.lock().clone();
        if let Some(session) = session
            && let Ok(configured) = session.configured.await
        {
            diagnostics.extend(configured.warnings);
        }
        diagnostics
    }

    /// Terminates the process once it is unused, unless other instances may share it. A later call starts a new
    /// process.
    pub fn release_process(&self) {
        if !is_empty(self.config()) {
            self.slot.retire_worker();
        }
    }

    pub(super) fn read_limiter(&self) -> &Limiter {
        &self.slot.read_limiter
    }

    pub(super) fn call_limiter(&self) -> &Limiter {
        &self.slot.call_limiter
    }

    fn start_validation(&self, preferred: Option<WorkerGuard>) -> SharedTask<ProviderDiagnostics> {
        let start = || {
            let (plugin, config) = (self.plugin.clone(), self.config().clone());
            let task = tokio::spawn(async move {
                let config = apply_schema_marks(&plugin, config).await;
                plugin.validate_provider_on_worker(preferred, config).await.diagnostics
            });
            share_task(task, diagnose_cancellation)
        };
        self.validation.get_or_init(start).clone()
    }

    /// Returns the current session, starting one if needed, and a guard on its worker. A failed configure call is
    /// not retried.
    fn acquire_session(&self) -> (Session, Option<WorkerGuard>) {
        let mut current = self.slot.session.lock();
        let reusable = current.as_ref().and_then(|session| {
            let guard = session.worker.try_acquire();
            let failed = matches!(session.configured.peek(), Some(Err(_))) && !session.worker.is_retired();
            (guard.is_some() || failed).then(|| (session.clone(), guard))
        });
        let (session, guard) = reusable.unwrap_or_else(|| {
            let claim = if has_no_settings(self.config()) { Claim::Replaceable } else { Claim::Pinned };
            let guard = self.plugin.0.workers.claim_worker(claim);
            let allows_deferral = self.slot.allows_deferral.load(Ordering::Relaxed);
            let task = tokio::spawn(configure_worker(
                self.plugin.clone(),
                guard.clone(),
                self.config().clone(),
                allows_deferral,
            ));
            let session = Session {
                worker: guard.worker().clone(),
                configured: share_task(task, || Err(diagnose_cancellation())),
            };
            (current.insert(session).clone(), Some(guard))
        });
        // Validate on this worker: validation can be slow, and would delay the exit of another instance's process.
        if !self.is_used() {
            drop(self.start_validation(guard.clone()));
        }
        (session, guard)
    }
}

async fn configure_worker(
    plugin: Plugin,
    guard: WorkerGuard,
    config: Value,
    allows_deferral: bool,
) -> Result<Configured, ProviderDiagnostics> {
    let provider = guard.worker().wait_for_provider().await?;
    if !allows_deferral {
        provider.forbid_deferral();
    }
    let _permit = plugin.0.limits.parallelism.acquire_permit().await;
    let config =
        plugin.0.credentials.renew_credentials(config).await.map_err(|error| vec![(*error).into()])?;
    let secrets = apply_schema_marks(&plugin, config).await;
    guard.worker().secrets.get_or_init(|| secrets.clone());
    let ((), warnings) = provider.configure(secrets.clone()).await.redact_secrets(&secrets).into_result()?;
    Ok(Configured { provider, secrets, warnings })
}

async fn apply_schema_marks(plugin: &Plugin, config: Value) -> Value {
    match plugin.get_schema().await {
        Ok(schema) => schema.provider().mark_sensitive(&config),
        Err(_) => config,
    }
}

impl Slot {
    fn retire_worker(&self) {
        if let Some(session) = &*self.session.lock() {
            session.worker.mark_retired();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.retire_worker();
    }
}

/// Whether `config` sets no attribute or block.
fn is_empty(config: &Value) -> bool {
    let unset = |value: &Value| match value.kind() {
        Kind::Null(_) => true,
        Kind::Object(_) | Kind::Map(_) => value.entries().is_some_and(<[_]>::is_empty),
        _ => value.elements().is_some_and(<[_]>::is_empty),
    };
    config.entries().is_some_and(|entries| entries.iter().all(|(_, value)| unset(value)))
}

/// The slots of empty configurations, which are the only ones that share a process.
#[derive(Default)]
pub(super) struct SharedSlots {
    slots: Mutex<Vec<Weak<Slot>>>,
    /// A provider without settings has no remote service whose responses it could have cached, so its process is
    /// reused in later phases.
    retained_slot: Mutex<Option<Arc<Slot>>>,
}

impl SharedSlots {
    fn get_or_insert_with(&self, config: &Value, create: impl FnOnce() -> Arc<Slot>) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        slots.retain(|slot| slot.strong_count() > 0);
        let existing = slots.iter().filter_map(Weak::upgrade).find(|slot| slot.config == *config);
        let slot = existing.unwrap_or_else(|| {
            let slot = create();
            slots.push(Arc::downgrade(&slot));
            slot
        });
        if has_no_settings(config) {
            *self.retained_slot.lock() = Some(slot.clone());
        }
        slot
    }

    pub(super) fn expect_no_later_phase(&self) {
        self.retained_slot.lock().take();
    }
}
