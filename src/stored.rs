//! Opens a deployment's state without installing or evaluating its configuration.

use std::path::Path;

use backends::StateOptions;
use backends::terraform::DEFAULT_WORKSPACE;
use lang::{Diagnostic, Str};
use stackeval::Options;
use state::{State, Store, Stores};
use views::review::wording::AddressFormatter;

use crate::directory::get_working_directory;
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;
use crate::view::iter_objects;

pub struct DeploymentStore {
    pub store: Store,
    pub names: AddressFormatter,
}

impl DeploymentStore {
    pub async fn open(session: &Session<'_>) -> Result<Self> {
        Self::open_named(session, session.resolve_deployment_name().map(Str::from)).await
    }

    /// Opens the local Terraform state file at `path`, which may not exist.
    pub fn open_file(session: &Session<'_>, path: &Path) -> Result<Self> {
        let options = select_state_file(session.build_options_without_events(), path);
        let storage = stackeval::open_storage(&get_working_directory()?, &options)?;
        let workspace = storage.get_selected_workspace().unwrap_or(DEFAULT_WORKSPACE);
        let store = storage.open_stores().and_then(|stores| stores.get_store(workspace));
        Ok(Self {
            store: store.with_summary("Cannot open the state")?,
            names: AddressFormatter { root_module: true },
        })
    }

    /// Like [`DeploymentStore::open`], but accepts a deleted store, for commands that restore state.
    pub async fn open_for_restore(session: &Session<'_>) -> Result<Self> {
        let stores = session.open_storage()?.get_stores_to_restore().with_summary("Cannot open the state")?;
        Self::select_deployment(session.resolve_deployment_name().map(Str::from), stores).await
    }

    /// A deployment that is no longer declared can be opened as long as it has state.
    pub async fn open_named(session: &Session<'_>, name: Option<Str>) -> Result<Self> {
        if let Some(tree) = &session.tree {
            let stores = tree.open_storage(session.build_options()).await?.open_stores();
            let store = stores.and_then(|stores| stores.get_store(DEFAULT_WORKSPACE));
            let names = AddressFormatter { root_module: false };
            return Ok(Self { store: store.with_summary("Cannot open the state")?, names });
        }
        let storage = session.open_storage()?;
        let stores = storage.open_stores().with_summary("Cannot open the state")?;
        match storage.get_selected_workspace().filter(|_| !storage.has_deployment_workspaces()) {
            Some(selected) => {
                let store = stores.get_store(name.as_deref().unwrap_or(selected));
                Ok(Self {
                    store: store.with_summary("Cannot open the state")?,
                    names: AddressFormatter { root_module: true },
                })
            }
            None => Self::select_deployment(name, stores).await,
        }
    }

    async fn select_deployment(name: Option<Str>, stores: Stores) -> Result<Self> {
        let dir = get_working_directory()?;
        let summary = install::summarize_project(&dir)?;
        let declared = summary.deployments.unwrap_or_else(|| vec![config::DEFAULT_DEPLOYMENT.into()]);
        let name = match (name, declared.as_slice()) {
            (Some(name), _) => name,
            (None, [only]) => only.clone(),
            (None, _) => {
                return Err(build_selection_error(
                    "No deployment selected",
                    "Select one with -d NAME.",
                    &declared,
                )
                .into());
            }
        };
        if !declared.contains(&name)
            && stores
                .list_deployments(|stored_name| *stored_name == name)
                .await
                .with_summary("Cannot read the state")?
                .is_empty()
        {
            let unknown =
                build_selection_error("No such deployment", &format!("None is named {name:?}."), &declared);
            return Err(unknown.with_suggestion(&name, declared.iter().map(Str::as_str)).into());
        }
        let store = stores.get_store(&name).with_summary("Cannot open the state")?;
        Ok(Self { store, names: AddressFormatter { root_module: summary.root_module } })
    }

    pub async fn read_state(&self) -> Result<State> {
        self.store.read_state().await.with_summary("Cannot read the state")
    }

    /// Like [`DeploymentStore::load_read_only`], but under Terraform's command line a missing state is an error.
    pub fn load_existing(session: &Session<'_>) -> Result<(&'static State, AddressFormatter)> {
        let (state, names) = Self::load_read_only(session)?;
        if session.frontend.is_terraform() && state.lineage.is_empty() && state.is_empty() {
            return Err(Error::new("No state file was found!", "State management commands require a state."));
        }
        Ok((state, names))
    }

    /// Loads the state, or the state file at `path`, for a command that prints attributes. Terraform's format has no
    /// schemas, so they are requested from the providers.
    pub fn load_with_schemas(
        session: &Session<'_>,
        path: Option<&Path>,
    ) -> Result<(&'static State, AddressFormatter)> {
        let options = match path {
            _ if session.tree.is_some() => {
                return Err(Error::new(
                    "Not supported in a Terragrunt tree",
                    "Only a saved plan can be shown.",
                ));
            }
            Some(path) => select_state_file(session.build_options(), path),
            None => {
                let (state, names) = Self::load_read_only(session)?;
                if iter_objects(state).next().is_none() || !session.open_storage()?.is_in_place() {
                    return Ok((state, names));
                }
                session.build_options()
            }
        };
        let state = session.with_project(options, None, async |project| {
            Ok(session.select_deployment(project)?.read_state_with_schemas().await?)
        })?;
        Ok((Box::leak(Box::new(state)), AddressFormatter { root_module: true }))
    }

    /// Loads the state for a read-only command. The state is leaked, because the process exits soon.
    pub fn load_read_only(session: &Session<'_>) -> Result<(&'static State, AddressFormatter)> {
        session.block_on(async {
            let stored = Self::open(session).await?;
            Ok((&*Box::leak(Box::new(stored.read_state().await?)), stored.names))
        })
    }
}

fn select_state_file(mut options: Options, path: &Path) -> Options {
    options.state = StateOptions { state_path: Some(path.into()), backup_path: None, ..options.state };
    options
}

pub fn open_stores(session: &Session<'_>) -> Result<Stores> {
    session.open_storage()?.open_stores().with_summary("Cannot open the state")
}

fn build_selection_error(summary: &str, detail: &str, declared: &[Str]) -> Diagnostic {
    Diagnostic::error(summary, format!("{detail} The deployments are: {}.", declared.join(", ")))
}
