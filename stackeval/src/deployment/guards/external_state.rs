//! Detects that a deployment's current state is outside the configured store.

use std::collections::{BTreeMap, BTreeSet};

use config::tree::Root;
use lang::{Diagnostic, Failed, Hint};
use stackaddrs::{ComponentInstance, InComponent, Mode, ModuleInstance, ObjectAddr};
use state::State;
use state::terraform::{ModuleMapping, Summary};

use crate::deployment::{Deployment, report_store_error};
use crate::report::Reporter;
use config::DEFAULT_DEPLOYMENT;

/// The paths of Terraform's local state, relative to the project directory.
const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACES_DIRECTORY: &str = "terraform.tfstate.d";

impl Deployment {
    /// For an unused state: fails if the previous local store, a `backend` block or a Terraform state file may hold
    /// the actual state.
    pub(super) async fn check_no_external_state(&self, reporter: &Reporter) -> Result<(), Failed> {
        let import = Hint::ImportState { deployment: None };
        let build_error = |evidence: &str, advice: &str| {
            let detail = format!(
                "{evidence}, and Cairn has no state for it, so a plan would create everything again. {advice} \
                 To use Terraform's state in place instead, remove the state block of cairn.hcl, CAIRN_STATE_URL and {}/.",
                state::STATE_DIR
            );
            Diagnostic::error("State lives elsewhere", detail).with_hints([import.clone()])
        };
        if let Some(former) =
            self.project.storage().get_previous_stores().map_err(report_store_error(reporter))?
        {
            let previous_state = async { former.get_store(&self.name)?.read_state().await };
            if !previous_state.await.map_err(report_store_error(reporter))?.is_empty() {
                let hint = Hint::MigrateState;
                let detail = format!(
                    "The store that the settings name has no state for this deployment, but {} has, so a plan would \
                     create everything again. Copy it with {hint}.",
                    former.location()
                );
                let error = Diagnostic::error("State lives elsewhere", detail);
                return Err(reporter.report_error(error.with_hints([hint])));
            }
        }
        if let Root::Module(tree) = &self.project.configuration().root
            && let Some(backend) = &tree.module.backend
        {
            let advice = format!(
                "Run `terraform state pull > FILE` and {import}. If nothing has been applied yet, delete this block."
            );
            return Err(reporter.report_error(
                build_error("This block keeps the directory's state somewhere else", &advice)
                    .at(&backend.span),
            ));
        }
        let Some(path) = self.find_unimported_state(reporter).await? else { return Ok(()) };
        if matches!(self.project.configuration().root, Root::Module(_)) {
            let error =
                build_error(&format!("The directory holds {path}"), &format!("Load it with {import}."));
            return Err(reporter.report_error(error));
        }
        let hint = Hint::ImportRootState { file: path.clone() };
        let detail = format!(
            "The directory holds {path}, and no deployment has imported it, so a plan would create everything again. \
             If it is this deployment's state, load it with {hint}; the next plan then prints the `moved` blocks \
             that assign its objects to components. If not, move the file out of the directory."
        );
        Err(reporter.report_error(Diagnostic::error("State lives elsewhere", detail).with_hints([hint])))
    }

    /// Returns the path of a local state of Terraform that no other deployment has imported, preferring that of the
    /// workspace with this deployment's name.
    async fn find_unimported_state(&self, reporter: &Reporter) -> Result<Option<String>, Failed> {
        let directory = &self.project.0.dir;
        let format_path = |workspace: &str| format!("{WORKSPACES_DIRECTORY}/{workspace}/{STATE_FILE}");
        let own_path = format_path(&self.name);
        if directory.join(&own_path).exists() {
            return Ok(Some(own_path));
        }
        let workspaces =
            std::fs::read_dir(directory.join(WORKSPACES_DIRECTORY)).into_iter().flatten().flatten();
        let paths = workspaces
            .map(|entry| format_path(&entry.file_name().to_string_lossy()))
            .chain([STATE_FILE.into()]);
        let mut lineages = BTreeMap::new();
        for path in paths.filter(|path| directory.join(path).exists()) {
            let lineage = Summary::read_file(&directory.join(&path)).map(|summary| summary.lineage);
            lineages.insert(path, lineage);
        }
        for other in self.project.deployments().into_iter().filter(|other| other.name != self.name) {
            if lineages.is_empty() {
                break;
            }
            let state =
                other.open_store(reporter)?.read_state().await.map_err(report_store_error(reporter))?;
            let imports = &state.root.provenance.imports;
            lineages
                .retain(|_, lineage| !imports.iter().any(|import| Some(&import.lineage) == lineage.as_ref()));
        }
        Ok(lineages.into_keys().next())
    }

    /// Fails if Terraform has written a state file since `state` imported or exported it.
    pub(super) async fn check_terraform_state(
        &self,
        state: &State,
        reporter: &Reporter,
    ) -> Result<(), Failed> {
        let own_path = match self.name.as_str() {
            DEFAULT_DEPLOYMENT => "terraform.tfstate".into(),
            name => format!("terraform.tfstate.d/{name}/terraform.tfstate"),
        };
        let imports = &state.root.provenance.imports;
        let imported_paths = imports.iter().flat_map(|import| &import.paths).map(String::as_str);
        for path in BTreeSet::from_iter(imported_paths.chain(["terraform.tfstate", &own_path])) {
            let Some(summary) = Summary::read_file(&self.project.0.dir.join(path)) else { continue };
            let may_be_imported = imports.is_empty() && path == own_path && summary.is_written_by_terraform();
            if summary.is_ahead_of(state)
                || (may_be_imported && self.has_objects_added_since_import(path, state, reporter).await?)
            {
                let (remove, import) = (Hint::RemoveObjects, Hint::ImportState { deployment: None });
                let detail = format!(
                    "Terraform has written serial {} to {path} since Cairn imported or exported that state, so Cairn's \
                     copy is outdated. If the file is correct, forget its objects with {remove} and load it with \
                     {import}. If Cairn's state is correct, remove the file.",
                    summary.serial
                );
                let error = Diagnostic::error("Terraform's state has advanced", detail);
                return Err(reporter.report_error(error.with_hints([remove, import])));
            }
        }
        Ok(())
    }

    /// Cairn 0.1.0 recorded no serial with an import, so the file's objects are compared with the history.
    async fn has_objects_added_since_import(
        &self,
        path: &str,
        state: &State,
        reporter: &Reporter,
    ) -> Result<bool, Failed> {
        if !matches!(self.project.configuration().root, Root::Module(_)) {
            return Ok(false);
        }
        let placement = ModuleMapping {
            modules: vec![(ModuleInstance::root(), ComponentInstance::main())],
            root_outputs: true,
        };
        let text = std::fs::read_to_string(self.project.0.dir.join(path)).unwrap_or_default();
        let Ok(edit) = state::terraform::plan_import(&State::default(), &text, &placement, Vec::new()) else {
            return Ok(false);
        };
        let addrs = edit.objects.iter().map(|(addr, _)| addr);
        let missing: Vec<_> = addrs
            .filter(|addr| addr.item.instance.resource.mode == Mode::Managed && !has_object(state, addr))
            .collect();
        if missing.is_empty() {
            return Ok(false);
        }
        let store = self.open_store(reporter)?;
        let runs = store.read_history().await.map_err(report_store_error(reporter))?;
        let Some(import) = runs.iter().rfind(|run| run.description == "state import") else {
            return Ok(false);
        };
        let imported = store.read_state_at(import.serial).await.map_err(report_store_error(reporter))?;
        Ok(missing.iter().any(|addr| !has_object(&imported, addr)))
    }
}

fn has_object(state: &State, addr: &InComponent<ObjectAddr>) -> bool {
    state.components.get(&addr.component).is_some_and(|component| component.objects.contains_key(&addr.item))
}
