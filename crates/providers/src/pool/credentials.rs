//! Renews the credentials in a configuration, which may be evaluated long before a process is configured with it.

use std::sync::{Arc, Weak};

use async_trait::async_trait;
use lang::{Diagnostic, Value};
use parking_lot::Mutex;

/// A credential that expires.
#[async_trait]
pub trait CredentialSource: Send + Sync {
    /// Returns `config` with a current credential wherever it contains this one.
    async fn renew_credential(&self, config: Value) -> Result<Value, Box<Diagnostic>>;
}

/// The sources that are in use. Clones share them.
#[derive(Clone, Default)]
pub(super) struct CredentialSources(Arc<Mutex<Vec<Weak<dyn CredentialSource>>>>);

impl CredentialSources {
    pub(super) fn add_source(&self, source: Weak<dyn CredentialSource>) {
        let mut sources = self.0.lock();
        sources.retain(|source| source.strong_count() > 0);
        sources.push(source);
    }

    pub(super) async fn renew_credentials(&self, mut config: Value) -> Result<Value, Box<Diagnostic>> {
        let sources: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        for source in sources {
            config = source.renew_credential(config).await?;
        }
        Ok(config)
    }
}
