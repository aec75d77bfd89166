//! The interface through which `provisioner` blocks are validated and run.

use std::collections::BTreeMap;
use std::path::Path;

use async_trait::async_trait;
use lang::schema::Block;
use lang::{Diagnostic, Diagnostics, Value};
use tokio_util::sync::CancellationToken;

/// Implements every provisioner type. The caller supplies it in the [`Environment`](crate::Environment).
#[async_trait]
pub trait Provisioner: Send + Sync {
    /// Returns the schema of the provisioner `type_name`, or `None` if that type is unsupported.
    fn get_schema(&self, type_name: &str) -> Option<&Block>;

    /// Returns the schema of `connection` blocks.
    fn get_connection_schema(&self) -> &Block;

    /// Checks the constraints that the schemas cannot express. Unknown values are accepted.
    fn validate_config(&self, type_name: &str, config: &Value, connection: &Value) -> Diagnostics;

    /// Runs one provisioner. Its output and the returned error contain no secret of `request`.
    async fn run_provisioner(&self, request: ProvisionRequest<'_>) -> Result<(), Diagnostic>;
}

/// The arguments of one provisioner run.
pub struct ProvisionRequest<'a> {
    /// The label of the `provisioner` block.
    pub type_name: &'a str,
    /// The block's arguments, wholly known.
    pub config: &'a Value,
    /// The merged `connection` blocks, wholly known, or null.
    pub connection: &'a Value,
    /// The provisioned object, whose secrets are redacted from the output.
    pub object: &'a Value,
    /// The base directory of relative paths.
    pub base_dir: &'a Path,
    /// The environment variables of local commands.
    pub variables: &'a BTreeMap<String, String>,
    /// Receives each line of output.
    pub on_output: &'a (dyn Fn(&str) + Send + Sync),
    /// Interrupts the run.
    pub cancel: &'a CancellationToken,
}
