//! The provider interface, independent of protocol and process.

use std::sync::Arc;

use async_trait::async_trait;
use lang::Value;

use crate::calls::*;
use crate::{ProviderDiagnostics, ProviderSchema, Reply};

/// One running provider. Marks on input values are ignored, and returned values have none.
///
/// Write-only attributes are allowed, and so is deferral by default. A call that a provider need not
/// support has a default body.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Validates a provider configuration, which may contain unknown values. Does not require [`Self::configure`].
    async fn validate_provider(&self, _config: Value) -> Reply<()> {
        Reply::ok(())
    }

    /// Validates the body of a resource, data, ephemeral or action block. Does not require [`Self::configure`].
    async fn validate_resource(&self, _request: ValidateRequest) -> Reply<()> {
        Reply::ok(())
    }

    /// Called before [`Self::configure`] if the provider must plan with unknown settings instead of deferring.
    fn forbid_deferral(&self) {}

    /// Configures the provider. Called at most once.
    async fn configure(&self, _config: Value) -> Reply<()> {
        Reply::ok(())
    }

    /// Upgrades a stored object to the current schema.
    async fn upgrade_state(&self, request: UpgradeRequest) -> Reply<Value>;

    /// Upgrades a stored identity to the current identity schema.
    async fn upgrade_identity(&self, _request: UpgradeRequest) -> Reply<Value> {
        Reply::unsupported("resource identity")
    }

    /// Refreshes an object.
    async fn read(&self, request: ReadRequest) -> Reply<Refreshed>;

    /// Plans a create, update or delete.
    async fn plan(&self, request: PlanRequest) -> Reply<Planned>;

    /// Applies a change. Never drop this future: its reply is the only record of the resulting object.
    async fn apply(&self, request: ApplyRequest) -> Reply<Applied>;

    /// Finds existing objects by id or identity.
    async fn import(&self, _request: ImportRequest) -> Reply<Imported> {
        Reply::unsupported("import")
    }

    /// Converts an object of another resource type. Does not require [`Self::configure`].
    async fn move_state(&self, _request: MoveRequest) -> Reply<Object> {
        Reply::unsupported("moves between resource types")
    }

    /// Reads a data source.
    async fn read_data(&self, _request: DataRequest) -> Reply<Data> {
        Reply::unsupported("data sources")
    }

    /// Opens an ephemeral resource. Keep the [`Lease`](crate::Lease) until it is closed.
    async fn open_ephemeral(&self, _request: ConfigRequest) -> Reply<Opened> {
        Reply::unsupported("ephemeral resources")
    }

    /// Renews an open ephemeral resource.
    async fn renew_ephemeral(&self, _handle: EphemeralHandle) -> Reply<Renewal> {
        Reply::unsupported("ephemeral resources")
    }

    /// Closes an open ephemeral resource.
    async fn close_ephemeral(&self, _handle: EphemeralHandle) -> Reply<()> {
        Reply::unsupported("ephemeral resources")
    }

    /// Calls a function whose arguments already match its signature. Does not require [`Self::configure`].
    async fn call_function(&self, _request: FunctionRequest) -> Reply<Result<Value, FunctionError>> {
        Reply::unsupported("functions")
    }

    /// Plans an action, and returns the reason if it is deferred.
    async fn plan_action(&self, _request: ConfigRequest) -> Reply<Option<DeferralReason>> {
        Reply::unsupported("actions")
    }

    /// Runs an action, passing each of its messages to `progress`.
    async fn invoke_action(&self, _request: ConfigRequest, _progress: &Progress<'_>) -> Reply<()> {
        Reply::unsupported("actions")
    }

    /// Validates a `list` block. Does not require [`Self::configure`].
    async fn validate_list(&self, _request: ListRequest) -> Reply<()> {
        Reply::ok(())
    }

    /// Lists existing objects of a managed resource type.
    async fn list_resources(&self, _request: ListRequest) -> Reply<Vec<ListedObject>> {
        Reply::unsupported("list resources")
    }

    /// Returns a configuration for the object in `config`, if the provider has the `generate_resource_config`
    /// capability.
    async fn generate_config(&self, _request: ConfigRequest) -> Reply<Value> {
        Reply::unsupported("generating configuration")
    }

    /// Requests cancellation of the in-flight calls. They still return replies.
    async fn stop(&self) {}

    /// Terminates the provider and waits for it to exit.
    async fn shutdown(&self) {}

    /// False once the provider has crashed or been shut down.
    fn is_alive(&self) -> bool {
        true
    }
}

/// A source of running providers: a plugin binary, the built-in provider or a caller's own.
#[async_trait]
pub trait ProviderFactory: Send + Sync {
    /// Returns the provider's schema.
    async fn schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics>;

    /// Starts a provider that is not yet configured.
    async fn launch(&self) -> Result<Arc<dyn Provider>, ProviderDiagnostics>;

    /// Announces that about `count` providers will be launched and configured once the schema is known.
    fn expect_launches(&self, _count: usize) {}

    /// Terminates any process that the factory started but has not returned from [`Self::launch`].
    async fn release(&self) {}
}
