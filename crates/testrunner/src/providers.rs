//! Starts each of a test file's providers once.

use std::collections::BTreeMap;
use std::sync::Arc;

use config::ProviderRef;
use config::test::TestProviderKind;
use lang::{Body, Diagnostic, Diagnostics};
use parking_lot::Mutex;
use providers::{Plugin, Plugins, ProviderInstance, ProviderSchema};
use stackaddrs::ProviderSource;
use tokio::sync::OnceCell;

use crate::assignment::Assignment;
use crate::mock::{self, MockValues};
use crate::scope::FileScope;

/// A configured provider, or a mock.
#[derive(Clone)]
pub(crate) struct StartedProvider {
    pub instance: ProviderInstance,
    pub mock: Option<Arc<MockValues>>,
}

/// The providers of one file, by their name in the file and their source.
#[derive(Default)]
pub(crate) struct FileProviders(Mutex<BTreeMap<(ProviderRef, ProviderSource), StartResult>>);

type StartResult = Arc<OnceCell<Result<StartedProvider, Diagnostics>>>;

impl FileProviders {
    /// Returns the provider of `assignment`, which is evaluated in `scope` and configured on the first call.
    pub async fn start_provider(
        &self,
        assignment: &Assignment,
        plugins: &Plugins,
        scope: &FileScope,
    ) -> Result<StartedProvider, Diagnostics> {
        let Assignment { source, provider, .. } = assignment;
        let cell = self.0.lock().entry((provider.name.clone(), source.clone())).or_default().clone();
        let start = || async {
            let build_error =
                || Diagnostic::error("Provider not installed", format!("{source} is not installed."));
            let plugin = plugins.get(source).ok_or_else(|| build_error().at(&provider.span))?;
            let empty_body = Body::empty(provider.span.clone());
            let schema = plugin.get_schema().await;
            let schema = schema.map_err(|errors| modeval::locate_diagnostics(errors, &empty_body, &[]))?;
            match &provider.kind {
                TestProviderKind::Real(body) => configure_provider(&plugin, &schema, body, scope).await,
                TestProviderKind::Mock(decl) => Ok(StartedProvider {
                    mock: Some(Arc::new(MockValues::evaluate_block(decl, scope)?)),
                    instance: mock::create_instance(source, schema),
                }),
            }
        };
        cell.get_or_init(start).await.clone()
    }
}

async fn configure_provider(
    plugin: &Plugin,
    schema: &ProviderSchema,
    body: &Body,
    scope: &FileScope,
) -> Result<StartedProvider, Diagnostics> {
    let config = schema.provider().mark_sensitive(&lang::decode_body(body, schema.provider(), scope)?);
    let instance = plugin.create_instance(config.clone());
    instance.forbid_deferral();
    let diagnostics = match instance.acquire_lease().await {
        Ok(_) => instance.wait_for_validation().await,
        Err(errors) => errors,
    };
    let diagnostics = modeval::locate_diagnostics(diagnostics, body, &[&config]);
    if lang::has_errors(&diagnostics) {
        Err(diagnostics)
    } else {
        Ok(StartedProvider { instance, mock: None })
    }
}
