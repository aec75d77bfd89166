//! Selects between Cairn's own store and Terraform's state in place.

use std::sync::Arc;

use lang::{Diagnostic, Diagnostics};
use state::{STATE_DIR, StoreError};

use super::Storage;
use crate::plan_container::ENCODED_PLAN_PREFIX;
use crate::settings::KEY_VARIABLE;
use crate::terraform::{
    Codec, InitOptions, InitOutcome, MigrationPrompt, Payload, RootSettings, StateOptions, WorkingDirectory,
    Workspaces, build_import_error,
};

impl Storage {
    /// Lets a root module use Terraform's state in place, unless Cairn's own store is configured or has been used.
    /// `read_root` is called only if needed, and its errors are reported when the state is used.
    #[must_use]
    pub fn with_root_module(
        mut self,
        options: &StateOptions,
        read_root: impl FnOnce() -> Result<RootSettings, Diagnostics>,
    ) -> Self {
        if options.state_path.is_some() || !self.has_own_store() {
            let root = read_root();
            self.module_encryption = Ok(root.as_ref().ok().and_then(|root| root.encryption.clone()));
            let directory = WorkingDirectory::new(&self.dir, &self.environment, options, root);
            self.is_in_place = options.state_path.is_some() || directory.uses_terraform_state();
            self.working_directory = Some(directory);
        }
        self
    }

    fn has_own_store(&self) -> bool {
        let settings = &self.settings;
        settings.url.is_some()
            || settings.key_command.is_some()
            || settings.encrypt == Some(true)
            || self.has_url_variable
            || self.dir.join(STATE_DIR).exists()
            || !matches!(self.has_identity(), Ok(false))
    }

    /// Whether the state is Terraform's, used in place.
    pub fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    fn get_in_place_directory(&self) -> Option<&WorkingDirectory> {
        self.working_directory.as_ref().filter(|_| self.is_in_place)
    }

    /// Returns the workspaces if the state is in place.
    pub(super) fn find_workspaces(&self) -> Result<Option<&Workspaces>, StoreError> {
        self.get_in_place_directory().map(WorkingDirectory::get_workspaces).transpose()
    }

    /// If the state is in place, the workspace that an operation uses unless it names one.
    pub fn get_selected_workspace(&self) -> Option<&str> {
        self.get_in_place_directory().map(WorkingDirectory::get_workspace)
    }

    /// Whether the state is in place, and the directory declares deployments, each of which is a workspace.
    pub fn has_deployment_workspaces(&self) -> bool {
        self.get_in_place_directory().is_some_and(WorkingDirectory::has_deployments)
    }

    /// Returns the workspaces of Terraform's state. A root module that has no state yet has them too: creating one
    /// selects Terraform's state.
    pub fn get_workspaces(&self) -> Result<&Workspaces, StoreError> {
        let directory = self
            .working_directory
            .as_ref()
            .filter(|directory| self.is_in_place || !directory.has_deployments());
        let message = "This directory uses Cairn's own store, which has deployments instead of workspaces. Each is a \
                       deployment block in a .tfdeploy.hcl file.";
        directory.ok_or_else(|| StoreError::Refused(message.into()))?.get_workspaces()
    }

    /// Initializes the backend of Terraform's state, and does nothing for Cairn's own store. `confirm` decides
    /// whether state is copied from the previous backend, or returns `None` to abort. Blocks.
    pub fn init_backend(
        &self,
        options: &InitOptions,
        confirm: &mut dyn FnMut(&MigrationPrompt) -> Option<bool>,
    ) -> Result<InitOutcome, Diagnostics> {
        self.get_in_place_directory()
            .map_or_else(|| Ok(InitOutcome::default()), |directory| directory.init_backend(options, confirm))
    }

    /// Whether a plan must hold the lock, as Terraform's does.
    pub fn locks_for_plan(&self) -> bool {
        self.has_units()
            || self.find_workspaces().is_ok_and(|workspaces| workspaces.is_some_and(Workspaces::uses_lock))
    }

    /// Returns the warnings that reading or locking the state has produced since the previous call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        if let Some(units) = &self.units {
            return units.take_warnings();
        }
        self.find_workspaces().ok().flatten().map(Workspaces::take_warnings).unwrap_or_default()
    }

    /// Fails if the state is in place, because only Cairn's own stores support `operation`.
    pub(super) fn check_own_store(&self, operation: &str) -> Result<(), StoreError> {
        if self.is_in_place { Err(build_import_error(operation)) } else { Ok(()) }
    }

    pub(super) fn build_unused_key_warning(&self) -> Diagnostic {
        let detail = format!(
            "{KEY_VARIABLE} is set, but it encrypts only Cairn's own stores, and this directory uses Terraform's state in place."
        );
        Diagnostic::warning("State key is not used", detail)
    }

    fn find_plan_codec(&self) -> Option<Arc<dyn Codec>> {
        match &self.units {
            Some(units) => units.find_encryption().map(|encryption| encryption as Arc<dyn Codec>),
            None => self.get_in_place_directory().and_then(WorkingDirectory::get_codec),
        }
    }

    /// Encodes a plan of Terraform's state with the module's own encryption, if it has any.
    pub(super) fn encode_in_place_plan(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        let Some(codec) = self.find_plan_codec() else {
            return Ok(bytes);
        };
        Ok([ENCODED_PLAN_PREFIX, &codec.encode_bytes(Payload::Plan, bytes)?].concat())
    }

    /// Inverts [`Storage::encode_in_place_plan`].
    pub(super) fn decode_in_place_plan(&self, bytes: Vec<u8>) -> Result<Vec<u8>, StoreError> {
        let bytes = bytes.strip_prefix(ENCODED_PLAN_PREFIX).map(Vec::from).unwrap_or(bytes);
        match self.find_plan_codec() {
            Some(codec) if !bytes.is_empty() => Ok(codec.decode_bytes(Payload::Plan, bytes)?.bytes),
            None if bytes.starts_with(b"{") => {
                self.get_in_place_directory().map_or(Ok(()), WorkingDirectory::check_settings)?;
                let message =
                    "The plan is encrypted, but the configuration has no encryption block that decrypts it.";
                Err(StoreError::Refused(message.into()))
            }
            _ => Ok(bytes),
        }
    }
}
