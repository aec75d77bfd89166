//! Arguments of the commands that manage Terraform's workspaces and locks.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Json, Locking};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum WorkspaceCommand {
    /// List the workspaces, and mark the selected one
    List(Json),
    /// Print the name of the selected workspace
    Show,
    /// Select the workspace that later commands use
    Select {
        name: String,
        /// Create it if it does not exist
        #[arg(long)]
        or_create: bool,
    },
    /// Create and select a workspace
    New {
        name: String,
        /// Start with a copy of this state file
        #[arg(long, value_name = "FILE")]
        state: Option<PathBuf>,
        #[command(flatten)]
        locking: Locking,
    },
    /// Delete a workspace and its state
    Delete {
        name: String,
        /// Delete it even if it has objects, which are then unmanaged
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        locking: Locking,
    },
}

#[derive(Args)]
pub struct ForceUnlock {
    /// The ID in the error about the lock
    pub lock_id: String,
    /// Do not ask for confirmation
    #[arg(long)]
    pub force: bool,
}
