//! Every provider that a run can use.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::RwLock;
use stackaddrs::{ConfigProvider, ProviderSource};

use super::credentials::CredentialSources;
use super::{CredentialSource, Limits, Parallelism, Plugin};
use crate::factory::SchemaCell;
use crate::{PluginBinary, ProviderFactory};

/// The providers of a run, by source address. Clones share their processes.
#[derive(Clone, Default)]
pub struct Plugins {
    limits: Limits,
    credentials: CredentialSources,
    pub(super) plugins: Arc<RwLock<BTreeMap<ProviderSource, Plugin>>>,
    overrides: Arc<RwLock<BTreeMap<ConfigProvider, Plugin>>>,
    scoped: Arc<RwLock<ScopedPlugins>>,
}

/// The results of [`Plugins::create_scoped_plugin`].
#[derive(Default)]
struct ScopedPlugins {
    plugins: Vec<Plugin>,
    schemas: BTreeMap<(String, Vec<u8>), Arc<SchemaCell>>,
}

impl Plugins {
    /// Creates an empty set of providers with `limits`.
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Adds a provider that `factory` supplies.
    pub fn add_factory(&self, source: ProviderSource, factory: Arc<dyn ProviderFactory>) {
        let plugin =
            Plugin::new(source.clone(), factory, self.limits.clone(), self.credentials.clone(), None);
        self.plugins.write().insert(source, plugin);
    }

    /// Adds `plugin`, whose schema and processes are then shared with its other users.
    pub fn add_plugin(&self, plugin: Plugin) {
        self.plugins.write().insert(plugin.source().clone(), plugin);
    }

    /// Adds an installed plugin binary. Nothing is launched or read yet.
    pub fn add_binary(&self, binary: PluginBinary) {
        let (source, factory) = (binary.source.clone(), binary.clone().into_factory());
        let credentials = self.credentials.clone();
        self.add_plugin(Plugin::new(source, factory, self.limits.clone(), credentials, Some(&binary)));
    }

    /// Creates an empty set of providers that shares the limits of this one.
    pub fn create_sibling(&self) -> Self {
        Self { limits: self.limits.clone(), credentials: self.credentials.clone(), ..Self::default() }
    }

    /// Creates a plugin for [`Plugins::add_plugin`] of a sibling. It has its own processes, which this set stops
    /// with the others, and shares its schema with each plugin of the same executable.
    pub fn create_scoped_plugin(&self, binary: PluginBinary) -> Plugin {
        let key = binary.build_schema_key();
        let schema = self.scoped.write().schemas.entry(key).or_default().clone();
        let (source, factory) = (binary.source.clone(), binary.clone().into_factory_with_schema(schema));
        let plugin =
            Plugin::new(source, factory, self.limits.clone(), self.credentials.clone(), Some(&binary));
        self.scoped.write().plugins.push(plugin.clone());
        plugin
    }

    /// Removes and returns the provider with the address `source`.
    pub fn remove_plugin(&self, source: &ProviderSource) -> Option<Plugin> {
        self.plugins.write().remove(source)
    }

    /// Lets `source` update each configuration before a process is configured with it, until `source` is dropped.
    pub fn add_credential_source(&self, source: &Arc<impl CredentialSource + 'static>) {
        self.credentials.add_source(Arc::downgrade(source) as _);
    }

    /// The provider with this source address.
    pub fn get(&self, source: &ProviderSource) -> Option<Plugin> {
        self.plugins.read().get(source).cloned()
    }

    /// Every provider, in order of source address, followed by the overrides and the scoped plugins.
    pub fn list_plugins(&self) -> Vec<Plugin> {
        let mut plugins: Vec<_> = self.plugins.read().values().cloned().collect();
        plugins.extend(self.overrides.read().values().cloned());
        plugins.extend(self.scoped.read().plugins.iter().cloned());
        plugins
    }

    /// Registers `factory` as the provider of the single `provider` block `addr`.
    pub fn add_override(&self, addr: ConfigProvider, factory: Arc<dyn ProviderFactory>) {
        let plugin =
            Plugin::new(addr.source.clone(), factory, self.limits.clone(), self.credentials.clone(), None);
        self.overrides.write().insert(addr, plugin);
    }

    /// Returns the provider that [`Plugins::add_override`] registered for `addr`.
    pub fn get_override(&self, addr: &ConfigProvider) -> Option<Plugin> {
        self.overrides.read().get(addr).cloned()
    }

    /// The concurrency limit that provider calls share with other work, such as provisioners.
    pub fn parallelism(&self) -> &Parallelism {
        &self.limits.parallelism
    }

    /// Sends a stop request to every running provider. In-flight calls still return replies.
    pub async fn request_stop(&self) {
        join_all(self.list_plugins().iter().map(Plugin::request_stop)).await;
    }

    /// Stops retaining processes for a later phase, so that each exits when its last instance is dropped.
    pub fn expect_no_later_phase(&self) {
        self.list_plugins().iter().for_each(|plugin| plugin.0.shared_slots.expect_no_later_phase());
    }

    /// Terminates every provider process. Later calls start new ones.
    pub async fn shut_down_processes(&self) {
        join_all(self.list_plugins().iter().map(Plugin::shut_down_processes)).await;
    }
}
