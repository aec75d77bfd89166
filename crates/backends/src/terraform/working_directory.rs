//! Selects the backend and the workspace of a root module's directory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use config::module::BackendBlock;
use lang::{Diagnostic, Diagnostics, Hint};
use state::StoreError;
use state::terraform::DocumentSettings;

use super::backend_record::BackendRecord;
use super::clients::local::{self, LocalClient};
use super::workspaces::WorkspaceContext;
use super::{BackendSettings, Client, Codec, DEFAULT_WORKSPACE, Encryption, PlainCodec, Workspaces};
use crate::Environment;

pub(super) const WORKSPACE_VARIABLE: &str = "TF_WORKSPACE";
/// The file in the data directory that names the selected workspace.
pub(super) const WORKSPACE_FILE: &str = "environment";

/// A front end's options for Terraform's state.
#[derive(Clone, Debug, Default)]
pub struct StateOptions {
    /// Selects `terraform.tfstate` for a directory that has no state yet, and requires an initialization before a
    /// `backend` block is used.
    pub is_terraform_command_line: bool,
    /// The existing workspace to use instead of the selected one.
    pub workspace: Option<String>,
    /// Reads and writes Terraform's state without its lock.
    pub skips_lock: bool,
    /// A local state file to use instead of that of the workspace.
    pub state_path: Option<PathBuf>,
    /// The file to which a local state is written, instead of the one that was read.
    pub state_out_path: Option<PathBuf>,
    /// The file to which a local state is copied before its first change. `-` disables the copy.
    pub backup_path: Option<PathBuf>,
}

/// The settings of a root module that concern its state.
#[derive(Default)]
pub struct RootSettings {
    /// The evaluated `backend` block.
    pub backend: Option<BackendBlock>,
    /// The evaluated `encryption` block and `TF_ENCRYPTION`, if there is either.
    pub encryption: Option<Arc<Encryption>>,
    /// The settings for reading and writing the state file.
    pub document: DocumentSettings,
    /// Whether the directory declares deployments, each of which is then the workspace of its name.
    pub has_deployments: bool,
}

/// Returns the directory of Terraform's working files: `TF_DATA_DIR`, or else `.terraform`.
pub fn get_data_directory(dir: &Path, environment: &Environment) -> PathBuf {
    dir.join(config::environment::get_data_directory(environment))
}

/// Returns `TF_WORKSPACE`, or else the workspace that the data directory names, or else the default one.
pub fn read_selected_workspace(dir: &Path, environment: &Environment) -> String {
    let variable = environment.get(WORKSPACE_VARIABLE).filter(|name| !name.is_empty()).cloned();
    let name = variable.or_else(|| {
        let text = std::fs::read_to_string(get_data_directory(dir, environment).join(WORKSPACE_FILE)).ok()?;
        Some(text.trim_start_matches('\u{feff}').trim().to_owned())
    });
    name.filter(|name| !name.is_empty()).unwrap_or_else(|| DEFAULT_WORKSPACE.into())
}

/// A root module's directory. Its errors are reported only when its state is used.
pub(crate) struct WorkingDirectory {
    pub(super) dir: PathBuf,
    pub(super) data_directory: PathBuf,
    pub(super) environment: Environment,
    pub(super) options: StateOptions,
    pub(super) root: Result<RootSettings, Diagnostics>,
    selected_workspace: String,
    workspaces: OnceLock<Result<Workspaces, StoreError>>,
}

impl WorkingDirectory {
    pub fn new(
        dir: &Path,
        environment: &Environment,
        options: &StateOptions,
        root: Result<RootSettings, Diagnostics>,
    ) -> Self {
        Self {
            dir: dir.into(),
            data_directory: get_data_directory(dir, environment),
            environment: environment.clone(),
            options: options.clone(),
            root,
            selected_workspace: read_selected_workspace(dir, environment),
            workspaces: OnceLock::new(),
        }
    }

    /// Whether the directory has, or may have, a state of Terraform's.
    pub fn uses_terraform_state(&self) -> bool {
        self.options.is_terraform_command_line
            || !self.root.as_ref().is_ok_and(|root| root.backend.is_none())
            || self.get_codec().is_some()
            || [local::STATE_FILE, local::WORKSPACES_DIRECTORY]
                .iter()
                .any(|name| self.dir.join(name).exists())
            || !matches!(BackendRecord::read_latest(&self.data_directory), Ok(None))
    }

    pub fn has_deployments(&self) -> bool {
        self.root.as_ref().is_ok_and(|root| root.has_deployments)
    }

    /// Returns the codec of state and plans, if the module configures one.
    pub fn get_codec(&self) -> Option<Arc<dyn Codec>> {
        let encryption = self.root.as_ref().ok()?.encryption.clone()?;
        encryption.has_own_methods().then_some(encryption as Arc<dyn Codec>)
    }

    /// Fails if the root module's settings could not be evaluated.
    pub fn check_settings(&self) -> Result<(), StoreError> {
        self.root.as_ref().map(drop).map_err(|errors| select_first_error(errors.clone()))
    }

    /// The workspace that an operation uses unless it names one.
    pub fn get_workspace(&self) -> &str {
        self.options.workspace.as_ref().unwrap_or(&self.selected_workspace)
    }

    pub fn get_workspaces(&self) -> Result<&Workspaces, StoreError> {
        self.workspaces.get_or_init(|| self.resolve_workspaces()).as_ref().map_err(Clone::clone)
    }

    fn resolve_workspaces(&self) -> Result<Workspaces, StoreError> {
        let root = self.root.as_ref().map_err(|errors| select_first_error(errors.clone()))?;
        let (settings, new_record) = self.resolve_settings(root)?;
        let StateOptions { state_path, state_out_path, .. } = &self.options;
        let is_local = settings.kind().name == local::KIND.name;
        let client: Arc<dyn Client> = if is_local || state_path.is_some() || state_out_path.is_some() {
            Arc::new(LocalClient::new(&settings).with_paths(&self.options))
        } else {
            settings.create_client()?
        };
        let mut context =
            self.build_context(client, is_local || state_path.is_some() || state_out_path.is_some());
        context.bypasses_backend = !is_local && context.is_local;
        context.new_record = new_record;
        Ok(Workspaces::new(context))
    }

    /// Also returns the record to write on first use, if the directory was never initialized.
    fn resolve_settings(
        &self,
        root: &RootSettings,
    ) -> Result<(BackendSettings, Option<BackendRecord>), StoreError> {
        let record = BackendRecord::read_latest(&self.data_directory)?;
        let block = root
            .backend
            .as_ref()
            .map(|block| self.check_block(block))
            .transpose()
            .map_err(select_first_error)?;
        let reason = match (block, record) {
            (None, None) => return Ok((self.build_implicit_settings().map_err(select_first_error)?, None)),
            (None, Some(record)) => format!("The backend block of type {:?} was removed", record.kind),
            (Some(block), Some(record)) if record.has_block(&block) || record.has_settings(&block) => {
                return Ok((
                    record.to_settings(&self.dir, &self.environment).map_err(select_first_error)?,
                    None,
                ));
            }
            (Some(_), Some(_)) => "The backend block has changed".into(),
            (Some(block), None) if self.options.is_terraform_command_line => {
                return Err(build_first_init_error(&format!(
                    "The {:?} backend is not initialized",
                    block.kind().name
                )));
            }
            (Some(block), None) => {
                let implicit =
                    self.open_workspaces(&self.build_implicit_settings().map_err(select_first_error)?)?;
                if implicit.has_state_outside(&self.open_workspaces(&block)?)? {
                    return Err(build_first_init_error(
                        "The directory has local state that the backend may lack",
                    ));
                }
                let record = BackendRecord::new(&block, &block);
                return Ok((block, Some(record)));
            }
        };
        let hints = [Hint::MigrateBackend, Hint::ReconfigureBackend];
        let [migrate, reconfigure] = &hints;
        let detail = format!(
            "{reason} since the directory was initialized. Run {migrate} to copy the state, or {reconfigure} to use \
             the new settings without copying it."
        );
        Err(Diagnostic::error(INIT_REQUIRED, detail).with_hints(hints).into())
    }

    pub(super) fn check_block(&self, block: &BackendBlock) -> Result<BackendSettings, Diagnostics> {
        BackendSettings::from_arguments(
            &block.kind,
            &block.arguments,
            Some(&block.span),
            &self.dir,
            &self.environment,
        )
    }

    /// The settings of a module without a `backend` block.
    pub(super) fn build_implicit_settings(&self) -> Result<BackendSettings, Diagnostics> {
        BackendSettings::from_arguments(
            local::KIND.name,
            &BTreeMap::new(),
            None,
            &self.dir,
            &self.environment,
        )
    }

    /// Opens the backend of `settings`, whether or not the directory is initialized for it.
    pub(super) fn open_workspaces(&self, settings: &BackendSettings) -> Result<Workspaces, StoreError> {
        Ok(Workspaces::new(
            self.build_context(settings.create_client()?, settings.kind().name == local::KIND.name),
        ))
    }

    pub(super) fn build_context(&self, client: Arc<dyn Client>, is_local: bool) -> WorkspaceContext {
        WorkspaceContext {
            client,
            is_local,
            bypasses_backend: false,
            codec: self.get_codec().unwrap_or_else(|| Arc::new(PlainCodec)),
            document_settings: self.root.as_ref().map(|root| root.document.clone()).unwrap_or_default(),
            has_deployments: self.has_deployments(),
            dir: self.dir.clone(),
            data_directory: self.data_directory.clone(),
            environment: self.environment.clone(),
            options: self.options.clone(),
            selected_workspace: self.selected_workspace.clone(),
            new_record: None,
            warnings: Default::default(),
        }
    }
}

/// Wrappers of Terraform match this text.
const INIT_REQUIRED: &str = "Backend initialization required";

fn build_first_init_error(reason: &str) -> StoreError {
    let hint = Hint::InitBackend;
    Diagnostic::error(INIT_REQUIRED, format!("{reason}. Run {hint}.")).with_hints([hint]).into()
}

pub(crate) fn select_first_error(diagnostics: Diagnostics) -> StoreError {
    let error = diagnostics.into_iter().find(Diagnostic::is_error);
    error
        .map_or_else(|| StoreError::Refused("The backend's settings are not valid.".into()), StoreError::from)
}
