//! Mock providers and overrides.

mod fill;
mod generator;
mod overrides;
mod provider;
mod realistic;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use config::test::Mock;
use lang::{Diagnostic, Diagnostics, Str, Value};
use providers::{
    Applied, ApplyRequest, PlanRequest, Planned, Plugin, Provider, ProviderDiagnostics, ProviderFactory,
    ProviderInstance, ProviderSchema, ReadRequest, Refreshed, Reply, UpgradeRequest,
};
use stackaddrs::{Mode, ProviderSource};

pub(crate) use self::generator::Generator;
pub(crate) use self::overrides::{Overrides, Supplied, evaluate_overrides, find_override};
pub(crate) use self::provider::MockObject;
use crate::scope::FileScope;

/// An evaluated `mock_provider` block.
#[derive(Default)]
pub(crate) struct MockValues {
    pub defaults: BTreeMap<(Mode, Str), Supplied>,
    pub overrides: Overrides,
    pub generates_realistic_values: bool,
}

impl MockValues {
    pub fn evaluate_block(decl: &Mock, scope: &FileScope) -> Result<Self, Diagnostics> {
        let defaults = decl
            .defaults
            .iter()
            .map(|(key, values)| Ok((key.clone(), Supplied::evaluate_block(values, scope)?)));
        Ok(Self {
            defaults: defaults.collect::<Result<_, Diagnostics>>()?,
            overrides: evaluate_overrides(&decl.overrides, scope)?,
            generates_realistic_values: decl.generates_realistic_values,
        })
    }
}

/// Creates the provider instance of a mock. It starts no process, and has a plugin of its own that identifies it.
pub(crate) fn create_instance(source: &ProviderSource, schema: Arc<ProviderSchema>) -> ProviderInstance {
    let config = schema.provider().to_empty_value();
    Plugin::from_factory(source.clone(), Arc::new(UnboundMock(schema))).create_instance(config)
}

/// A mock that is not bound to an object. It accepts any configuration, and a [`MockObject`] serves all other calls.
#[derive(Clone)]
struct UnboundMock(Arc<ProviderSchema>);

#[async_trait]
impl ProviderFactory for UnboundMock {
    async fn schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics> {
        Ok(self.0.clone())
    }

    async fn launch(&self) -> Result<Arc<dyn Provider>, ProviderDiagnostics> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Provider for UnboundMock {
    async fn upgrade_state(&self, _: UpgradeRequest) -> Reply<Value> {
        reject_call()
    }

    async fn read(&self, _: ReadRequest) -> Reply<Refreshed> {
        reject_call()
    }

    async fn plan(&self, _: PlanRequest) -> Reply<Planned> {
        reject_call()
    }

    async fn apply(&self, _: ApplyRequest) -> Reply<Applied> {
        reject_call()
    }
}

fn reject_call<T>() -> Reply<T> {
    Reply::error(Diagnostic::error(
        "Internal error",
        "This is a bug in Cairn: a mock was called without an object.",
    ))
}
