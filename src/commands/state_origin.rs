//! The origin of a Terraform state file: its workspace, and the files that Terraform may still write.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use backends::terraform::DEFAULT_WORKSPACE;
use config::module::{CallSource, Module};
use config::{FileKind, Source};
use state::terraform::Summary;

use super::state_targets::{FORCE_ADVICE, read_files};
use crate::error::{Error, Result};

const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACES_DIRECTORY: &str = "terraform.tfstate.d";

/// The origin of an imported state file, inferred from the working directory.
pub struct Origin {
    /// The local files that have its lineage, relative to the working directory unless given otherwise.
    pub paths: Vec<String>,
    workspace: Option<String>,
    /// The workspace that `terraform workspace select` chose.
    selected_workspace: Option<String>,
}

impl Origin {
    /// `text` is the content of `file`, which may be `-`.
    pub fn from_file(file: &Path, text: &str, environment: &BTreeMap<String, String>) -> Self {
        let data_directory = Path::new(config::environment::get_data_directory(environment));
        let mut paths = Vec::new();
        if let Some(imported) = Summary::parse(text) {
            let workspaces = Path::new(WORKSPACES_DIRECTORY).read_dir().into_iter().flatten().flatten();
            let candidates = workspaces.map(|entry| entry.path().join(STATE_FILE)).chain([STATE_FILE.into()]);
            paths.extend(candidates.chain(read_backend_path(data_directory)).filter(|path| {
                Summary::read_file(path).is_some_and(|summary| summary.lineage == imported.lineage)
            }));
        }
        if file != "-" && file.is_file() && !paths.iter().any(|path| path == file) {
            paths.insert(0, file.into());
        }
        let selected_workspace = std::fs::read_to_string(data_directory.join("environment")).ok();
        Self {
            workspace: paths.iter().find_map(|path| get_workspace(path)),
            selected_workspace: selected_workspace
                .map(|name| name.trim().to_owned())
                .filter(|name| !name.is_empty()),
            paths: paths.iter().map(|path| path.display().to_string()).collect(),
        }
    }

    /// Fails if `terraform.workspace` would change, or a named workspace would become another deployment.
    pub fn check_workspace(&self, deployment: &str) -> Result {
        // `TF_WORKSPACE=NAME terraform state pull` overrides the selection, so `-d NAME` is taken as correct.
        let selected_workspace = self.selected_workspace.as_ref().filter(|_| deployment == DEFAULT_WORKSPACE);
        let Some(workspace) = self.workspace.as_ref().or(selected_workspace) else { return Ok(()) };
        if workspace == deployment
            || (workspace == DEFAULT_WORKSPACE && !reads_workspace(Path::new("."), &mut BTreeSet::new()))
        {
            return Ok(());
        }
        let detail = format!(
            "This state is from Terraform's workspace {workspace:?}, but would go to the deployment {deployment:?}. \
             terraform.workspace is the deployment's name, so whatever is derived from it would change or be replaced. \
             Declare deployment {workspace:?} in a .tfdeploy.hcl file, and import with -d {workspace}. {FORCE_ADVICE}"
        );
        Err(Error::new("State of another workspace", detail))
    }
}

/// The `path` of the `local` backend, as `terraform init` recorded it.
fn read_backend_path(data_directory: &Path) -> Option<PathBuf> {
    let text = std::fs::read_to_string(data_directory.join(STATE_FILE)).ok()?;
    let backend = &serde_json::from_str::<serde_json::Value>(&text).ok()?["backend"];
    backend["config"]["path"].as_str().filter(|_| backend["type"] == "local").map(PathBuf::from)
}

fn get_workspace(path: &Path) -> Option<String> {
    let parent = path.parent().filter(|_| path.ends_with(STATE_FILE))?;
    if parent.parent().is_some_and(|grandparent| grandparent.ends_with(WORKSPACES_DIRECTORY)) {
        return Some(parent.file_name()?.to_string_lossy().into());
    }
    Some(DEFAULT_WORKSPACE.into())
}

/// Returns whether the module in `directory`, or a local module that it calls, references the workspace name.
fn reads_workspace(directory: &Path, visited: &mut BTreeSet<PathBuf>) -> bool {
    if !directory.canonicalize().is_ok_and(|directory| visited.insert(directory)) {
        return false;
    }
    let files = read_files(directory, FileKind::Module).unwrap_or_default();
    let mentions_workspace =
        |text: &str| text.contains("terraform.workspace") || text.contains("tofu.workspace");
    files.iter().any(|file| mentions_workspace(&file.text))
        || Module::parse(&files, lang::Dialect::default()).0.calls.values().any(|call| match &call.source {
            CallSource::Fixed(reference) => {
                matches!(&reference.source, Source::Local(path) if reads_workspace(&directory.join(path), visited))
            }
            CallSource::Computed { .. } => false,
        })
}
