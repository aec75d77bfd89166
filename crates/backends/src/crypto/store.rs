//! Backend wrappers that encrypt records.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lang::{Hint, HintedError};
use state::StoreError;
use state::backend::{Backend, Catalog, Contents, Head, History, Holder, Lock, Record, Run};

use super::store_cipher::{Secrets, StoreCipher, has_encryption_header};
use super::{Keys, decrypt_file, encrypt_file, is_encrypted_file};

/// A catalog wrapper that enforces an [`EncryptionPolicy`] on its stores.
#[derive(Clone)]
pub(crate) struct EncryptingCatalog {
    inner: Arc<dyn Catalog>,
    policy: EncryptionPolicy,
    keys: Keys,
    /// Set once the existing stores are known to be consistent with `policy` and `keys`.
    is_consistent: Arc<AtomicBool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EncryptionPolicy {
    Plain,
    Encrypted,
    /// Like `Encrypted`, and acquiring the lock re-encrypts the store with the primary key.
    Rekeying,
    /// Accepts encrypted and plaintext stores, for a stack whose settings are unknown.
    Detect,
}

struct EncryptingBackend {
    inner: Arc<dyn Backend>,
    name: String,
    policy: EncryptionPolicy,
    keys: Keys,
    catalog: EncryptingCatalog,
}

struct EncryptingLock {
    inner: Box<dyn Lock>,
    cipher: StoreCipher,
}

impl Catalog for EncryptingCatalog {
    fn location(&self) -> String {
        self.inner.location()
    }

    fn list_names(&self) -> Result<Vec<String>, StoreError> {
        self.inner.list_names()
    }

    fn get_backend(&self, name: &str) -> Arc<dyn Backend> {
        Arc::new(self.open_store(name))
    }
}

impl EncryptingCatalog {
    pub fn new(inner: Arc<dyn Catalog>, policy: EncryptionPolicy, keys: Keys) -> Self {
        Self { inner, policy, keys, is_consistent: Arc::default() }
    }

    fn open_store(&self, name: &str) -> EncryptingBackend {
        let (policy, keys, catalog) = (self.policy, self.keys.clone(), self.clone());
        EncryptingBackend { inner: self.inner.get_backend(name), name: name.into(), policy, keys, catalog }
    }

    /// Fails if the catalog has stores and none of them is readable with the policy and keys. A new store would
    /// then be unreadable to other users, or be the only unencrypted one.
    fn check_new_store(&self) -> Result<(), StoreError> {
        if self.policy == EncryptionPolicy::Detect || self.is_consistent.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut mismatch = None;
        for name in self.inner.list_names()? {
            let store = self.open_store(&name);
            // A damaged or inaccessible store cannot validate the keys, so it is skipped.
            let Some(stored) = store.inner.read_contents().ok().filter(|stored| stored.head.serial > 0)
            else {
                continue;
            };
            let result = store.check_policy(&stored).and_then(|is_encrypted| {
                if is_encrypted { store.load_cipher(&stored, &Secrets::new()).map(drop) } else { Ok(()) }
            });
            match result {
                Ok(()) => {
                    mismatch = None;
                    break;
                }
                Err(reason) if reason.is_refusal() => mismatch = Some(reason),
                Err(_) => {}
            }
        }
        self.is_consistent.store(mismatch.is_none(), Ordering::Relaxed);
        mismatch.map_or(Ok(()), |reason| {
            let message = format!("All deployments of a stack are encrypted alike. {reason}");
            Err(StoreError::refused_with_hints(message, reason.list_hints()))
        })
    }
}

/// Whether the stores in `catalog` are encrypted; `None` if it has none.
pub(crate) fn detect_encryption(catalog: &dyn Catalog) -> Result<Option<bool>, StoreError> {
    for name in catalog.list_names()? {
        let stored = catalog.get_backend(&name).read_contents()?;
        if stored.head.serial > 0 {
            return Ok(Some(has_encryption_header(&stored)));
        }
    }
    Ok(None)
}

impl Backend for EncryptingBackend {
    fn location(&self) -> String {
        self.inner.location()
    }

    fn read_contents(&self) -> Result<Contents, StoreError> {
        self.require_key()?;
        self.decrypt_contents(self.inner.read_contents()?, || Ok(Secrets::new()))
    }

    fn get_history(&self) -> Result<&dyn History, StoreError> {
        self.inner.get_history()?;
        Ok(self)
    }

    fn find_holder(&self) -> Result<Option<Holder>, StoreError> {
        self.inner.find_holder()
    }

    fn try_lock(&self, holder: &Holder) -> Result<(Box<dyn Lock>, Contents), StoreError> {
        self.require_key()?;
        let (inner, stored) = self.inner.try_lock(holder)?;
        if stored.head.serial == 0 {
            self.catalog.check_new_store()?;
        }
        if !self.check_policy(&stored)? {
            if !self.requires_encryption() {
                return Ok((inner, stored));
            }
            let cipher = StoreCipher::new(&self.keys, &self.name, self.location(), Secrets::new())?;
            return Ok((Box::new(EncryptingLock { inner, cipher }), stored));
        }
        let (cipher, head) = self.load_cipher(&stored, &Secrets::new())?;
        let mut contents = Contents { head, records: cipher.decrypt_records(&stored.records)? };
        let mut lock = EncryptingLock { inner, cipher };
        if self.policy == EncryptionPolicy::Rekeying
            && !self.keys.is_primary(&lock.cipher.label, &self.location())?
        {
            let next =
                StoreCipher::new(&self.keys, &self.name, self.location(), lock.cipher.collect_secrets())?;
            lock.rotate_cipher(next, &mut contents)?;
        }
        Ok((Box::new(lock), contents))
    }

    fn is_encrypted(&self) -> Result<bool, StoreError> {
        Ok(has_encryption_header(&self.inner.read_contents()?))
    }

    fn encrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        if self.requires_encryption() { encrypt_file(&self.keys, bytes) } else { Ok(bytes) }
    }

    fn decrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        if is_encrypted_file(&bytes) { decrypt_file(&self.keys, bytes, "It") } else { Ok(bytes) }
    }
}

impl History for EncryptingBackend {
    fn read_at(&self, serial: u64) -> Result<Contents, StoreError> {
        self.require_key()?;
        self.decrypt_contents(self.inner.get_history()?.read_at(serial)?, || {
            Ok(self.load_cipher(&self.inner.read_contents()?, &Secrets::new())?.0.collect_secrets())
        })
    }

    fn list_runs(&self) -> Result<Vec<Run>, StoreError> {
        self.inner.get_history()?.list_runs()
    }
}

impl EncryptingBackend {
    fn requires_encryption(&self) -> bool {
        matches!(self.policy, EncryptionPolicy::Encrypted | EncryptionPolicy::Rekeying)
    }

    fn require_key(&self) -> Result<(), StoreError> {
        if self.requires_encryption() { self.keys.require_primary_key(&self.location()) } else { Ok(()) }
    }

    /// Decrypts `stored` if it is encrypted. `load_secrets` returns the secrets of later commits, which decrypt a
    /// commit made before a key rotation.
    fn decrypt_contents(
        &self,
        stored: Contents,
        load_secrets: impl FnOnce() -> Result<Secrets, StoreError>,
    ) -> Result<Contents, StoreError> {
        // Every apply reads the published values, which most stacks never write.
        if stored.head.serial == 0 && self.name != state::PUBLISHED {
            self.catalog.check_new_store()?;
        }
        if !self.check_policy(&stored)? {
            return Ok(stored);
        }
        let (cipher, head) = self.load_cipher(&stored, &load_secrets()?)?;
        Ok(Contents { head, records: cipher.decrypt_records(&stored.records)? })
    }

    /// Checks `stored` against the policy and returns whether it is encrypted. A store is never converted in place,
    /// since its history would not be.
    fn check_policy(&self, stored: &Contents) -> Result<bool, StoreError> {
        let is_encrypted = has_encryption_header(stored);
        let problem = match (is_encrypted, self.policy) {
            (true, EncryptionPolicy::Plain) if self.keys.is_empty() => {
                "is encrypted, but no key is set. Put the key that it was encrypted with in CAIRN_STATE_KEY, or set \
                 key_command in the state block of cairn.hcl"
            }
            (true, EncryptionPolicy::Plain) => {
                "is encrypted, but the settings say that it is not. Set encrypt = true in the state block of cairn.hcl"
            }
            (false, _) if self.requires_encryption() && stored.head.serial > 0 => {
                let hint = Hint::MigrateState;
                let message = format!(
                    "{} is not encrypted, but the settings say that it must be. Copy it to a new place with {hint}, \
                     which encrypts it, or set encrypt = false in the state block of cairn.hcl.",
                    self.location()
                );
                return Err(StoreError::refused_with_hints(message, [hint]));
            }
            _ => return Ok(is_encrypted),
        };
        Err(StoreError::Refused(format!("{} {problem}.", self.location())))
    }

    fn load_cipher(
        &self,
        stored: &Contents,
        known_secrets: &Secrets,
    ) -> Result<(StoreCipher, Head), StoreError> {
        StoreCipher::from_stored(stored, &self.keys, known_secrets, &self.name, self.location())
    }
}

impl EncryptingLock {
    /// Re-encrypts every record with `next` in one commit.
    fn rotate_cipher(
        &mut self,
        next: StoreCipher,
        Contents { head, records }: &mut Contents,
    ) -> Result<(), StoreError> {
        head.serial += 1;
        let plain: Vec<Record> =
            records.iter().map(|(key, body)| (key.clone(), Some(body.clone()))).collect();
        let (stored_head, mut stored) = next.encrypt_commit(head, &plain)?;
        stored.extend(records.iter().map(|(key, _)| (self.cipher.hash_record_key(key), None)));
        self.cipher = next;
        self.inner.commit_records(&stored_head, &stored)
    }
}

impl Lock for EncryptingLock {
    fn commit_records(&mut self, head: &Head, records: &[Record]) -> Result<(), StoreError> {
        let (head, records) = self.cipher.encrypt_commit(head, records)?;
        self.inner.commit_records(&head, &records)
    }
}
