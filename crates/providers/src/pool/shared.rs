//! Providers that several projects use.

use std::collections::BTreeMap;

use futures::future::join_all;
use parking_lot::Mutex;
use stackaddrs::ProviderSource;

use super::{Plugin, Plugins};

/// One plugin for each source address and package checksum, whose schema and processes several projects share. Its
/// processes have the working directory and the environment of the first of them.
#[derive(Default)]
pub struct SharedPlugins(Mutex<BTreeMap<(ProviderSource, String), Plugin>>);

impl SharedPlugins {
    /// Replaces each installed binary of `plugins` with the first one that was shared with its source and checksum.
    pub fn share_plugins(&self, plugins: &Plugins) {
        let mut shared = self.0.lock();
        for (source, plugin) in plugins.plugins.write().iter_mut() {
            if let Some(checksum) = plugin.0.checksum.clone() {
                *plugin = shared.entry((source.clone(), checksum)).or_insert_with(|| plugin.clone()).clone();
            }
        }
    }

    /// Terminates every provider process, and forgets the plugins.
    pub async fn shut_down_processes(&self) {
        let plugins = std::mem::take(&mut *self.0.lock());
        join_all(plugins.values().map(Plugin::shut_down_processes)).await;
    }
}
