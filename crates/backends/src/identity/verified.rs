//! Backend wrappers that reject a store whose lineage differs from its entry in the identity file.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lang::Hint;
use serde::Deserialize;
use state::backend::{Backend, Catalog, Contents, Head, History, Holder, Lock, Record, Run};
use state::{Provenance, StoreError};

use super::IdentityFile;

/// A catalog whose stores are checked against an identity file, and recorded there when they are created.
#[derive(Clone)]
pub(crate) struct VerifiedCatalog(Arc<Verifier>);

struct Verifier {
    inner: Arc<dyn Catalog>,
    identity: Arc<IdentityFile>,
    store_name: String,
    /// Whether a recorded store may be absent from its recorded location, because it is about to be restored.
    allows_missing: bool,
    /// Set once one deployment has its recorded lineage, which proves that the catalog belongs to the stack.
    is_confirmed: AtomicBool,
}

struct VerifiedBackend {
    inner: Arc<dyn Backend>,
    name: String,
    verifier: Arc<Verifier>,
}

/// The lock of a store that does not exist yet.
struct RecordingLock {
    inner: Box<dyn Lock>,
    name: String,
    verifier: Arc<Verifier>,
}

impl VerifiedCatalog {
    pub fn new(
        inner: Arc<dyn Catalog>,
        identity: Arc<IdentityFile>,
        store_name: String,
        allows_missing: bool,
    ) -> Self {
        Self(Arc::new(Verifier { inner, identity, store_name, allows_missing, is_confirmed: false.into() }))
    }
}

impl Catalog for VerifiedCatalog {
    fn location(&self) -> String {
        self.0.inner.location()
    }

    fn list_names(&self) -> Result<Vec<String>, StoreError> {
        self.0.inner.list_names()
    }

    fn get_backend(&self, name: &str) -> Arc<dyn Backend> {
        Arc::new(VerifiedBackend {
            inner: self.0.inner.get_backend(name),
            name: name.into(),
            verifier: self.0.clone(),
        })
    }
}

impl Backend for VerifiedBackend {
    fn location(&self) -> String {
        self.inner.location()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        // Read first: another thread may create the store, and record it, while it is being read.
        let expected = self.verifier.get_lineage(&self.name)?;
        let contents = self.inner.read_contents()?;
        self.verifier.verify_lineage(&self.name, expected, &contents).map(|()| contents)
    }

    fn get_history(&self) -> Result<&dyn History, StoreError> {
        self.inner.get_history()?;
        Ok(self)
    }

    fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        self.inner.find_holder()
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        let expected = self.verifier.get_lineage(&self.name)?;
        let (inner, contents) = self.inner.try_lock(holder)?;
        self.verifier.verify_lineage(&self.name, expected, &contents)?;
        if contents.head.serial > 0 || !lang::is_identifier(&self.name) {
            return Ok((inner, contents));
        }
        Ok((
            Box::new(RecordingLock { inner, name: self.name.clone(), verifier: self.verifier.clone() }),
            contents,
        ))
    }

    fn is_encrypted(&self) -> Result<bool, StoreError> {
        self.inner.is_encrypted()
    }

    fn encrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        self.inner.encrypt_file(bytes)
    }

    fn decrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        self.inner.decrypt_file(bytes)
    }
}

impl History for VerifiedBackend {
    fn read_at(&self, serial: u64) -> Result<Contents, StoreError> {
        // The lineage is verified against the latest records.
        self.read_contents()?;
        self.inner.get_history()?.read_at(serial)
    }

    fn list_runs(&self) -> Result<Vec<Run>, StoreError> {
        self.inner.get_history()?.list_runs()
    }
}

impl Lock for RecordingLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        self.inner.commit_records(head, records)?;
        if head.serial == 1 {
            let Verifier { identity, store_name, is_confirmed, .. } = &*self.verifier;
            is_confirmed.store(true, Ordering::Relaxed);
            // The commit has succeeded. An apply records the lineage again when it ends, and reports a failure.
            if let Err(error) = identity.set_lineage(store_name, &self.name, Some(&head.lineage)) {
                tracing::warn!("{error}");
            }
        }
        Ok(())
    }
}

impl Verifier {
    fn get_lineage(&self, name: &str) -> Result<Option<String>, StoreError> {
        self.identity.with_identity(|identity| identity.lineages.get(name).cloned())
    }

    fn verify_lineage(
        &self,
        name: &str,
        expected: Option<String>,
        contents: &Contents,
    ) -> Result<(), StoreError> {
        let Some(expected) = expected else { return self.verify_catalog() };
        if contents.head.serial == 0 {
            return self.verify_missing(name);
        }
        if contents.head.lineage != expected && !is_copy_of(contents, &expected) {
            let hint = Hint::AdoptState;
            let message = format!(
                "{} holds other state for the deployment {name:?} than {} records, which was in {}. It may be \
                 another stack's, or an outdated copy. Check the url in cairn.hcl and CAIRN_STATE_URL. If this \
                 is the right state, run {hint}.",
                self.store_name,
                self.identity.get_path().display(),
                self.identity.with_identity(|identity| identity.store.clone())?,
            );
            return Err(StoreError::refused_with_hints(message, [hint]));
        }
        self.is_confirmed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Accepts a store with no entry if the identity file is empty, or if another store in the catalog matches its
    /// entry.
    fn verify_catalog(&self) -> Result<(), StoreError> {
        if self.is_confirmed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let lineages = self.identity.with_identity(|identity| identity.lineages.clone())?;
        let Some(first_name) = lineages.keys().next() else { return Ok(()) };
        let existing_names = BTreeSet::from_iter(self.inner.list_names()?);
        match lineages.iter().find(|(name, _)| existing_names.contains(*name)) {
            Some((name, lineage)) => self.verify_lineage(
                name,
                Some(lineage.clone()),
                &self.inner.get_backend(name).read_contents()?,
            ),
            None => self.verify_missing(first_name),
        }
    }

    fn verify_missing(&self, name: &str) -> Result<(), StoreError> {
        let recorded_store = self.identity.with_identity(|identity| identity.store.clone())?;
        let (store, path) = (&self.store_name, self.identity.get_path());
        let mut hints = vec![Hint::AdoptState];
        let advice = if recorded_store != *store {
            hints.push(Hint::MigrateState);
            format!(
                "Name that store, with url in cairn.hcl or with CAIRN_STATE_URL, or copy it to {store} with {}",
                Hint::MigrateState
            )
        } else if self.allows_missing {
            return Ok(());
        } else if store == state::STATE_DIR {
            "Git ignores that directory, so a new clone does not have it. Copy it from where the stack was applied, \
             or restore it from a backup"
                .into()
        } else {
            "Restore it from a backup".into()
        };
        let message = format!(
            "{store} has no state for the deployment {name:?}, but {} records that it has state in \
             {recorded_store}. A plan would create everything again. {advice}. To start from an empty state on \
             purpose, run {}.",
            path.display(),
            Hint::AdoptState
        );
        Err(StoreError::refused_with_hints(message, hints))
    }
}

/// Whether `contents` descend, by migration, from the store that has `lineage`.
fn is_copy_of(contents: &Contents, lineage: &str) -> bool {
    #[derive(Deserialize)]
    struct Root {
        provenance: Provenance,
    }

    let body = contents.records.iter().find(|(key, _)| key == "root").map(|(_, body)| body);
    let root = body.and_then(|body| serde_json::from_str::<Root>(body).ok());
    root.is_some_and(|root| root.provenance.copied_from.iter().any(|ancestor| ancestor == lineage))
}
