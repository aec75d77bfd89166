//! Launches the processes of a [`PluginBinary`], and loads its schema once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use prost::Message;
use tokio::sync::OnceCell;

use crate::cache::SchemaCache;
use crate::error::PluginError;
use crate::grpc::{Connection, GrpcProvider, fetch_description, schema};
use crate::process::Lifetime;
use crate::protocol::proto;
use crate::schema::has_no_settings;
use crate::spares::Spares;
use crate::{PluginBinary, Provider, ProviderDiagnostics, ProviderFactory, ProviderSchema};

/// Once it has returned its schema, a provider retains dozens of times the schema's size in memory.
const LARGE_SCHEMA_BYTES: usize = 1 << 20;

/// An executable of this size probably has a large schema, and takes about a second to return it.
const LARGE_EXECUTABLE_BYTES: u64 = 100 << 20;

pub(crate) type SchemaCell = OnceCell<Result<Arc<ProviderSchema>, ProviderDiagnostics>>;

struct BinaryFactory {
    binary: PluginBinary,
    schema: Arc<SchemaCell>,
    /// The process that returned the schema, or its replacements. The first launches reuse them.
    spares: Spares,
    expected_launch_count: AtomicUsize,
}

impl PluginBinary {
    /// A factory that starts one process for each launch.
    pub fn into_factory(self) -> Arc<dyn ProviderFactory> {
        self.into_factory_with_schema(Arc::default())
    }

    pub(crate) fn into_factory_with_schema(self, schema: Arc<SchemaCell>) -> Arc<dyn ProviderFactory> {
        let (spares, expected_launch_count) = Default::default();
        Arc::new(BinaryFactory { binary: self, schema, spares, expected_launch_count })
    }

    fn diagnose_error(&self, error: &PluginError) -> ProviderDiagnostics {
        vec![error.to_diagnostic(&self.source)]
    }
}

impl BinaryFactory {
    async fn open_connection(&self, lifetime: Lifetime) -> Result<Connection, ProviderDiagnostics> {
        Connection::open(&self.binary, lifetime).await.map_err(|error| self.binary.diagnose_error(&error))
    }

    /// Fetches the description from a new process, and starts up to `spare_count` others until it arrives.
    async fn fetch_with_spares(
        &self,
        lifetime: Lifetime,
        spare_count: usize,
    ) -> Result<(proto::Description, Connection), ProviderDiagnostics> {
        let fetch = async {
            let connection = self.open_connection(lifetime).await?;
            fetch_description(&connection).await.map(|description| (description, connection))
        };
        let mut fetch = std::pin::pin!(fetch);
        tokio::select! {
            biased;
            fetched = &mut fetch => fetched,
            () = self.spares.start_processes(&self.binary, spare_count) => fetch.await,
        }
    }

    async fn load_schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics> {
        let cache = self.binary.open_schema_cache();
        if let Some(Ok(schema)) =
            cache.as_ref().and_then(SchemaCache::load_description).map(schema::index_schema)
        {
            return Ok(Arc::new(schema));
        }
        let is_large =
            std::fs::metadata(&self.binary.executable).is_ok_and(|file| file.len() >= LARGE_EXECUTABLE_BYTES);
        let spare_count = if is_large { self.expected_launch_count.load(Ordering::Relaxed) } else { 0 };
        // For validation alone, a second process would add to the time and to the peak memory.
        let is_retained = is_large && spare_count == 0;
        let lifetime = if is_retained { Lifetime::WithLargeSchema } else { Lifetime::Unbounded };
        let (description, connection) = self.fetch_with_spares(lifetime, spare_count).await?;
        let is_replaced = !is_retained && should_replace_process(&description);
        let index_task = tokio::task::spawn_blocking(move || cache_and_index_schema(description, cache));
        if is_replaced {
            self.spares.schedule_expiry();
            connection.kill_process().await;
        } else {
            self.spares.kill_processes().await;
            self.spares.add_process(connection);
        }
        let indexed = index_task.await;
        let indexed = indexed.unwrap_or_else(|error| Err(PluginError::Schema(error.to_string())));
        indexed.map(Arc::new).map_err(|error| self.binary.diagnose_error(&error))
    }
}

/// Whether a new process that has not returned `description` would also work, and use much less memory.
fn should_replace_process(description: &proto::Description) -> bool {
    let capabilities = description.schema.as_ref().and_then(|schema| schema.capabilities);
    capabilities.is_some_and(|capabilities| capabilities.get_provider_schema_optional)
        && description.encoded_len() > LARGE_SCHEMA_BYTES
}

/// Validates, caches and indexes `description`. It is cached only if all of it decodes, so that lazy decoding
/// cannot fail.
fn cache_and_index_schema(
    description: proto::Description,
    cache: Option<SchemaCache>,
) -> Result<ProviderSchema, PluginError> {
    schema::validate_schema(&description)?;
    if let Some(cache) = cache {
        cache.store_description(&description);
    }
    schema::index_schema(description)
}

#[async_trait]
impl ProviderFactory for BinaryFactory {
    async fn schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics> {
        self.schema.get_or_init(|| self.load_schema()).await.clone()
    }

    async fn launch(&self) -> Result<Arc<dyn Provider>, ProviderDiagnostics> {
        let schema = self.schema().await?;
        let connection = match self.spares.take_process().await {
            Some(connection) => connection,
            None => {
                // The pool replaces the process of a provider that has no settings.
                let is_replaced = has_no_settings(&schema.provider().to_empty_value());
                let connection = self
                    .open_connection(if is_replaced { Lifetime::Short } else { Lifetime::Unbounded })
                    .await?;
                if !schema.capabilities.get_provider_schema_optional {
                    fetch_description(&connection).await?;
                }
                connection
            }
        };
        Ok(Arc::new(GrpcProvider::new(connection, schema)))
    }

    fn expect_launches(&self, count: usize) {
        self.expected_launch_count.store(count, Ordering::Relaxed);
    }

    async fn release(&self) {
        self.spares.kill_processes().await;
    }
}
