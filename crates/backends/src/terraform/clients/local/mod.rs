//! The `local` backend: one state file for each workspace.

mod file;
mod lock;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use state::StoreError;
use state::backend::files::ignore_not_found;

use self::file::LocalDocument;
use crate::terraform::{
    Argument, BackendKind, BackendSettings, Client, DEFAULT_WORKSPACE, Document, StateOptions,
};

/// The default name of a state file.
pub const STATE_FILE: &str = "terraform.tfstate";
/// The default directory of the workspaces other than the default one.
pub const WORKSPACES_DIRECTORY: &str = "terraform.tfstate.d";

pub const KIND: BackendKind = BackendKind {
    name: "local",
    arguments: &[Argument::string("path"), Argument::string("workspace_dir")],
    create_client: |settings| Ok(Arc::new(LocalClient::new(settings))),
};

/// All paths but `dir` are relative to `dir`, or absolute.
pub struct LocalClient {
    dir: PathBuf,
    default_path: PathBuf,
    workspaces_directory: PathBuf,
    /// Has the paths that replace those of every workspace.
    options: StateOptions,
}

impl LocalClient {
    pub fn new(settings: &BackendSettings) -> Self {
        Self {
            dir: settings.dir().into(),
            default_path: settings.get_string("path").unwrap_or(STATE_FILE).into(),
            workspaces_directory: settings.get_string("workspace_dir").unwrap_or(WORKSPACES_DIRECTORY).into(),
            options: StateOptions::default(),
        }
    }

    pub fn with_paths(self, options: &StateOptions) -> Self {
        Self { options: options.clone(), ..self }
    }

    /// Makes each location an absolute path.
    pub fn with_absolute_paths(self) -> Self {
        let [default_path, workspaces_directory] = [&self.default_path, &self.workspaces_directory]
            .map(|path| self.dir.join(path).components().collect());
        Self { default_path, workspaces_directory, ..self }
    }

    fn get_input_path(&self, workspace: &str) -> PathBuf {
        self.options.state_path.clone().unwrap_or_else(|| match workspace {
            DEFAULT_WORKSPACE => self.default_path.clone(),
            _ => self.workspaces_directory.join(workspace).join(STATE_FILE),
        })
    }

    fn get_output_path(&self, workspace: &str) -> PathBuf {
        self.options.state_out_path.clone().unwrap_or_else(|| self.get_input_path(workspace))
    }
}

impl Client for LocalClient {
    fn format_location(&self, workspace: &str) -> String {
        self.get_output_path(workspace).display().to_string()
    }

    fn list_workspaces(&self) -> Result<Vec<String>, StoreError> {
        let entries = ignore_not_found(self.dir.join(&self.workspaces_directory).read_dir());
        let entries =
            entries.map_err(|error| StoreError::unavailable(self.workspaces_directory.display(), error))?;
        let directories = entries.into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
        Ok(directories.filter_map(|entry| entry.file_name().into_string().ok()).collect())
    }

    fn open_document(&self, workspace: &str) -> Box<dyn Document> {
        let path = self.dir.join(self.get_output_path(workspace));
        let backup_path = match &self.options.backup_path {
            Some(backup_path) => (backup_path != Path::new("-")).then(|| self.dir.join(backup_path)),
            None => Some(path.with_added_extension("backup")),
        };
        Box::new(LocalDocument {
            location: self.format_location(workspace),
            input_path: self.dir.join(self.get_input_path(workspace)),
            workspace_directory: self.dir.join(&self.workspaces_directory).join(workspace),
            path,
            backup_path,
            backup_bytes: None,
            lock: None,
        })
    }
}
