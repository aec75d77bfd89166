//! An installed provider plugin, and the caches that are keyed by it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use stackaddrs::ProviderSource;

use crate::cache::{EnvironmentKey, EnvironmentScope, SchemaCache, ValidationCache};

/// A provider's executable and its launch settings.
#[derive(Clone)]
pub struct PluginBinary {
    /// The provider's source address.
    pub source: ProviderSource,
    /// The path of the executable.
    pub executable: PathBuf,
    /// Identifies the executable's content. It is part of every cache key.
    pub checksum: String,
    /// The process's working directory, which is the stack's directory.
    pub working_dir: PathBuf,
    /// The process's environment variables. Those that hold Cairn's own secrets are removed at launch.
    pub environment: Arc<BTreeMap<String, String>>,
    /// Usually [`find_cache_dir`](crate::find_cache_dir). `None` disables caching between runs.
    pub cache_dir: Option<PathBuf>,
    /// Forwards the provider's logs to `tracing`. They may contain secrets, and logging slows the provider.
    pub logs: bool,
}

impl PluginBinary {
    pub(crate) fn open_validation_cache(&self) -> Option<ValidationCache> {
        Some(ValidationCache::new(self.cache_dir.as_deref()?, &self.checksum, &self.get_environment_key()))
    }

    pub(crate) fn open_schema_cache(&self) -> Option<SchemaCache> {
        Some(SchemaCache::new(self.cache_dir.as_deref()?, &self.checksum, &self.get_environment_key()))
    }

    fn get_environment_key(&self) -> EnvironmentKey {
        EnvironmentKey::new(self.environment.iter().map(|(name, value)| (name.into(), value.into())))
    }

    /// Binaries with equal keys have the same schema.
    pub(crate) fn build_schema_key(&self) -> (String, Vec<u8>) {
        (self.checksum.clone(), self.get_environment_key().encode_variables(EnvironmentScope::NamesAndFlags))
    }
}
