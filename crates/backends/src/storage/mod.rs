//! Builds a stack's stores from its settings and the environment.

mod binding;
mod encryption;
mod in_place;
mod migration;
mod module_encryption;
mod units;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use config::settings::{Settings, StateSettings};
use lang::{Diagnostics, Str};
use parking_lot::Mutex;
use state::backend::Catalog;
use state::{LockOptions, Plan, PlanFileError, StoreError, Stores};

use self::encryption::get_configured_policy;
pub use self::migration::Migration;
use crate::crypto::{self, EncryptingCatalog, EncryptionPolicy, KeySource, Keys};
use crate::identity::{IdentityFile, VerifiedCatalog};
use crate::location::{StateLocation, is_same_store, is_url, resolve_path};
use crate::plan_archive;
use crate::settings::{Environment, KEY_VARIABLE, URL_VARIABLE};
use crate::terraform::{UnitStore, WorkingDirectory};

/// The location and encryption of a stack's state and saved plans.
pub struct Storage {
    dir: PathBuf,
    environment: Environment,
    settings: StateSettings,
    keys: Keys,
    has_key_variable: bool,
    has_url_variable: bool,
    primary_location: Result<StateLocation, StoreError>,
    identity: Arc<IdentityFile>,
    /// The other stacks whose `key_command` may run.
    trusted_directories: Mutex<BTreeSet<PathBuf>>,
    own_policy: OnceLock<EncryptionPolicy>,
    /// Shared by all callers, so that checks of the whole catalog run once.
    own_stores: OnceLock<Result<Stores, StoreError>>,
    /// Set for a root module for which Cairn's own store is neither configured nor used.
    working_directory: Option<WorkingDirectory>,
    /// Set for a tree of root modules, each of which has its own state.
    units: Option<UnitStore>,
    is_in_place: bool,
    module_encryption: Result<Option<Arc<crate::terraform::Encryption>>, StoreError>,
}

impl Storage {
    /// Reads the settings of the stack in `dir`.
    pub fn open(dir: impl Into<PathBuf>, environment: Environment) -> Result<Self, Diagnostics> {
        let dir = dir.into();
        let Settings { state: settings, upstream_inputs, .. } = Settings::read(&dir)?;
        let [url_variable, key_variable] =
            [URL_VARIABLE, KEY_VARIABLE].map(|name| get_variable(&environment, name));
        let command =
            settings.key_command.as_ref().map(|command| KeySource::from_command(command, &dir, &environment));
        let upstream_directories = upstream_inputs.values().filter(|binding| !is_url(binding));
        Ok(Storage {
            keys: Keys::default().with_source(command).with_source(key_variable.map(KeySource::from_text)),
            has_key_variable: key_variable.is_some(),
            has_url_variable: url_variable.is_some(),
            primary_location: select_location(settings.url.as_deref(), url_variable, &dir, &environment),
            identity: Arc::new(IdentityFile::open(&dir)),
            trusted_directories: Mutex::new(
                upstream_directories.map(|path| resolve_path(&dir.join(path.as_str()))).collect(),
            ),
            own_policy: OnceLock::new(),
            working_directory: None,
            units: None,
            is_in_place: false,
            module_encryption: Ok(None),
            own_stores: OnceLock::new(),
            dir,
            environment,
            settings,
        })
    }

    /// Creates empty, unencrypted storage in process memory for the stack in `dir`. It ignores `cairn.hcl`,
    /// [`URL_VARIABLE`] and any existing state, and writes no store, identity or recovery file. `environment`
    /// supplies only the credentials and keys for reading other stacks' state.
    pub fn in_memory(dir: impl Into<PathBuf>, environment: Environment) -> Self {
        let dir = dir.into();
        Storage {
            settings: StateSettings::default(),
            keys: Keys::default()
                .with_source(get_variable(&environment, KEY_VARIABLE).map(KeySource::from_text)),
            has_key_variable: false,
            has_url_variable: false,
            primary_location: Ok(StateLocation::in_memory()),
            identity: Arc::new(IdentityFile::disabled(&dir)),
            trusted_directories: Mutex::default(),
            own_policy: OnceLock::from(EncryptionPolicy::Plain),
            working_directory: None,
            units: None,
            is_in_place: false,
            module_encryption: Ok(None),
            own_stores: OnceLock::new(),
            dir,
            environment,
        }
    }

    /// The stack's directory.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The environment variables passed to the constructor.
    pub fn environment(&self) -> &Environment {
        &self.environment
    }

    /// The stack's stores. Each of Cairn's own is checked against the identity file whenever it is read or locked.
    pub fn open_stores(&self) -> Result<Stores, StoreError> {
        if let Some(units) = &self.units {
            return Ok(Stores::without_recovery_files(Arc::new(units.clone())));
        }
        if let Some(workspaces) = self.find_workspaces()? {
            return Ok(Stores::without_recovery_files(Arc::new(workspaces.clone())));
        }
        self.own_stores.get_or_init(|| self.build_verified_stores(self.get_own_catalog()?, false)).clone()
    }

    /// Returns Cairn's own stores, even if they were deleted or the state is in place, for commands that restore
    /// state.
    pub fn get_stores_to_restore(&self) -> Result<Stores, StoreError> {
        self.build_verified_stores(self.get_own_catalog()?, true)
    }

    /// Whether other machines can access the stack's stores.
    pub fn is_shared(&self) -> Result<bool, StoreError> {
        Ok(self.get_location()?.is_shared())
    }

    /// Returns the stores in `cairn.state/` if the settings now select another location. For reading only.
    pub fn get_previous_stores(&self) -> Result<Option<Stores>, StoreError> {
        if self.get_location()?.is_in_memory() {
            return Ok(None);
        }
        let local = StateLocation::from_stack_directory(&self.dir);
        let is_own = local.resolve_location() == self.get_location()?.resolve_location();
        Ok((!is_own).then(|| {
            Stores::new(self.wrap_with_encryption(&local, EncryptionPolicy::Detect, &self.keys), &self.dir)
        }))
    }

    /// Opens another stack's stores for reading, from a URL or from the settings in a directory. That stack's
    /// `key_command` runs only after [`Storage::trust_directory`].
    pub fn open_external_stores(&self, url_or_directory: &str) -> Result<Stores, StoreError> {
        if is_url(url_or_directory) {
            let location = StateLocation::from_url(url_or_directory, &self.dir, &self.environment)?;
            return Ok(Stores::new(
                self.wrap_with_encryption(&location, EncryptionPolicy::Detect, &self.keys),
                &self.dir,
            ));
        }
        let dir = self.dir.join(url_or_directory);
        if dir.canonicalize().is_ok_and(|dir| self.dir.canonicalize().is_ok_and(|own| own == dir)) {
            return self.open_stores();
        }
        let invalid = |errors: Diagnostics| {
            let reasons: Vec<_> =
                errors.iter().map(|error| format!("{}: {}", error.summary, error.detail)).collect();
            StoreError::Refused(format!(
                "{} is not valid. {}",
                dir.join(Settings::FILE_NAME).display(),
                reasons.join(" ")
            ))
        };
        let settings = Settings::read(&dir).map_err(invalid)?.state;
        // `CAIRN_STATE_URL` applies only to this stack's stores.
        let location = select_location(settings.url.as_deref(), None, &dir, &self.environment)?;
        let policy = get_configured_policy(&settings, &location).unwrap_or(EncryptionPolicy::Detect);
        let catalog =
            self.wrap_with_encryption(&location, policy, &self.get_keys_for_directory(&dir, &settings));
        let verified =
            VerifiedCatalog::new(catalog, Arc::new(IdentityFile::open(&dir)), location.name, false);
        Ok(Stores::new(Arc::new(verified), &self.dir))
    }

    /// Re-encrypts each store that does not use the primary key. Returns the names of those stores.
    pub async fn rekey_stores(&self, options: &LockOptions) -> Result<Vec<Str>, StoreError> {
        self.check_own_store("be encrypted with Cairn's keys")?;
        let location = self.get_location()?;
        if self.get_own_policy(location) != EncryptionPolicy::Encrypted {
            return Err(StoreError::Refused(format!("{} is not encrypted.", location.catalog.location())));
        }
        let mut changed = Vec::new();
        for store in self
            .build_verified_stores(
                self.wrap_with_encryption(location, EncryptionPolicy::Rekeying, &self.keys),
                false,
            )?
            .list_stores()
            .await?
        {
            let before = store.read_state().await?.serial;
            store.acquire_writer(options.clone()).await?.close().await?;
            if store.read_state().await?.serial > before {
                changed.push(store.deployment().clone());
            }
        }
        Ok(changed)
    }

    /// Atomically writes `plan` to `path` with mode 0600, encrypted if the state is.
    pub fn save_plan(&self, plan: &Plan, path: &Path) -> Result<(), PlanFileError> {
        crate::check_overwritable(path)?;
        state::write_private_file(path, &self.encode_plan(plan)?)
            .map_err(|source| PlanFileError::Io { path: path.into(), source })
    }

    /// Like [`Storage::save_plan`], in the container by which tools recognize a plan of Terraform.
    pub fn save_plan_archive(&self, plan: &Plan, path: &Path) -> Result<(), PlanFileError> {
        crate::check_overwritable(path)?;
        plan_archive::pack_plan(&self.encode_plan(plan)?)
            .and_then(|archive| state::write_private_file(path, &archive))
            .map_err(|source| PlanFileError::Io { path: path.into(), source })
    }

    fn encode_plan(&self, plan: &Plan) -> Result<Vec<u8>, PlanFileError> {
        let bytes = plan.to_bytes()?;
        Ok(if self.is_in_place { self.encode_in_place_plan(bytes) } else { self.encrypt_file(bytes) }?)
    }

    /// Reads a plan that [`Storage::save_plan`] or [`Storage::save_plan_archive`] wrote.
    pub fn load_plan(&self, path: &Path) -> Result<Plan, PlanFileError> {
        let bytes = match plan_archive::read_archived_plan(path) {
            Some(entry) => entry.map_err(|source| PlanFileError::Io { path: path.into(), source })?,
            None => Plan::read_file(path)?,
        };
        if self.is_in_place && !crypto::is_encrypted_file(&bytes) {
            return Plan::from_bytes(&self.decode_in_place_plan(bytes)?, path);
        }
        if !crypto::is_encrypted_file(&bytes) && self.is_encrypted()? {
            // A file that is not a plan gets `NotAPlan` rather than an encryption error.
            Plan::from_bytes(&bytes, path)?;
        }
        Plan::from_bytes(&self.decrypt_file(bytes, &path.display().to_string())?, path)
    }

    pub(crate) fn encrypt_file(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        if self.is_encrypted()? { crypto::encrypt_file(&self.keys, bytes) } else { Ok(bytes) }
    }

    /// Decrypts `bytes`. If state is encrypted, plaintext is rejected, so only a key holder can create an accepted
    /// file.
    pub(crate) fn decrypt_file(&self, bytes: Vec<u8>, name: &str) -> Result<Vec<u8>, StoreError> {
        if crypto::is_encrypted_file(&bytes) {
            return crypto::decrypt_file(&self.keys, bytes, name);
        }
        if self.is_encrypted()? {
            let message = format!(
                "{name} is not encrypted, so it was not made from this stack's state. Make a new plan."
            );
            return Err(StoreError::Refused(message));
        }
        Ok(bytes)
    }

    fn get_location(&self) -> Result<&StateLocation, StoreError> {
        self.primary_location.as_ref().map_err(Clone::clone)
    }

    fn is_encrypted(&self) -> Result<bool, StoreError> {
        Ok(self.get_own_policy(self.get_location()?) == EncryptionPolicy::Encrypted)
    }

    fn get_own_catalog(&self) -> Result<Arc<dyn Catalog>, StoreError> {
        self.check_module_encryption()?;
        let location = self.get_location()?;
        Ok(self.wrap_with_encryption(location, self.get_own_policy(location), &self.keys))
    }

    fn build_verified_stores(
        &self,
        catalog: Arc<dyn Catalog>,
        allows_missing: bool,
    ) -> Result<Stores, StoreError> {
        if self.get_location()?.is_in_memory() {
            return Ok(Stores::without_recovery_files(catalog));
        }
        let verified = VerifiedCatalog::new(
            catalog,
            self.identity.clone(),
            self.get_location()?.name.clone(),
            allows_missing,
        );
        Ok(Stores::new(Arc::new(verified), &self.dir))
    }

    fn wrap_with_encryption(
        &self,
        location: &StateLocation,
        policy: EncryptionPolicy,
        keys: &Keys,
    ) -> Arc<dyn Catalog> {
        Arc::new(EncryptingCatalog::new(location.catalog.clone(), policy, keys.clone()))
    }
}

/// Returns the trimmed value of the variable `name`, unless it is unset or empty.
fn get_variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

/// `variable_url` may complete `configured_url`, but not name another store.
fn select_location(
    configured_url: Option<&str>,
    variable_url: Option<&str>,
    dir: &Path,
    environment: &Environment,
) -> Result<StateLocation, StoreError> {
    let Some(url) = variable_url.or(configured_url) else {
        return Ok(StateLocation::from_stack_directory(dir));
    };
    let location = StateLocation::from_url(url, dir, environment)?;
    if configured_url.zip(variable_url).is_some_and(|(configured, _)| !is_same_store(configured, url, dir)) {
        return Err(StoreError::Refused(format!(
            "{URL_VARIABLE} names {}, which is not the store that url in cairn.hcl names. The variable may supply a \
             host, credentials or options, but not another directory, database, schema, bucket or prefix. Unset it, \
             or change cairn.hcl.",
            location.name
        )));
    }
    Ok(location)
}
