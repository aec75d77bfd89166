//! Arguments of `cairn state`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use stackaddrs::{ComponentInstance, InComponent, ModuleInstance, Prefix, ProviderSource, ResourceInstance};

use super::{Json, Locking, Reveal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum StateCommand {
    /// List objects, one address a line
    #[command(after_help = "Examples:\n  cairn state list component.network\n  cairn state list --in-doubt")]
    List(List),
    /// Show the objects at or below an address
    Show(StateShow),
    /// Print the identities of resource instances
    Identities(Identities),
    /// Give a stack, component, module or resource a new address
    #[command(
        after_help = "Example:\n  cairn state mv component.app.aws_s3_bucket.logs component.logs.aws_s3_bucket.main"
    )]
    Mv {
        from: Prefix,
        to: Prefix,
        /// Move the objects to this local Terraform state file
        #[arg(long, value_name = "FILE")]
        to_file: Option<PathBuf>,
        /// Accept a component that the configuration does not declare
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        editing: Editing,
    },
    /// Forget objects without destroying them
    Rm(Selection),
    /// Declare that in-doubt objects do not exist, or need no tracking
    Dismiss(Selection),
    /// Read a Terraform or OpenTofu state file
    #[command(after_help = "Examples:\n  cairn state import terraform.tfstate\n  \
        cairn state import all.tfstate --map module.vpc=component.network --component component.rest")]
    Import(StateImport),
    /// Write a component instance as a state file for Terraform or OpenTofu
    #[command(
        after_help = "Example:\n  cairn state export --component component.network --out terraform.tfstate"
    )]
    Export(Export),
    /// Print the state as a Terraform state file, sensitive values included
    Pull,
    /// Replace the state with a Terraform state file
    Push(StatePush),
    /// Assign the objects of one provider to another
    #[command(
        after_help = "Example:\n  cairn state replace-provider hashicorp/aws registry.acme.com/acme/aws"
    )]
    ReplaceProvider(ReplaceProvider),
    /// List the runs that changed the state
    History(Json),
    /// Bring the state back to an earlier serial; real objects are not touched
    Rollback {
        /// A serial from `cairn state history`
        serial: u64,
        #[command(flatten)]
        editing: Editing,
    },
    /// Load the recovery file that a run left when its store failed
    Recover {
        file: PathBuf,
        #[command(flatten)]
        locking: Locking,
    },
    /// Give a deployment's state to a deployment of another name
    Rename {
        from: String,
        to: String,
        /// Accept a deployment that is not declared
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        locking: Locking,
    },
    /// Copy every deployment's state to another store, and verify the copy
    #[command(
        after_help = "With neither option, it copies from cairn.state/ to the store that the settings name.\n\n\
        Examples:\n  cairn state migrate\n  cairn state migrate --to s3://acme-state/network"
    )]
    Migrate {
        /// The store to read, if not the one that the settings name
        #[arg(long, value_name = "URL")]
        from: Option<String>,
        /// The store to write, if not the one that the settings name
        #[arg(long, value_name = "URL")]
        to: Option<String>,
        #[command(flatten)]
        locking: Locking,
    },
    /// Accept what the store holds now as this stack's state, even if that is nothing
    #[command(after_help = "It rewrites cairn.identity, and changes no state.\n\n\
        Example:\n  rm -r cairn.state && cairn state adopt")]
    Adopt,
    /// Encrypt every deployment's state anew, with the first of the keys
    #[command(after_help = "Example:\n  CAIRN_STATE_KEY=\"$NEW $OLD\" cairn state rekey")]
    Rekey(Locking),
}

#[derive(Args)]
pub struct List {
    /// Only objects at or below these addresses
    #[arg(value_name = "ADDR")]
    pub addresses: Vec<Prefix>,
    /// Only objects whose id attribute has this value
    #[arg(long)]
    pub id: Option<String>,
    /// List the objects whose change was started and never recorded
    #[arg(long)]
    pub in_doubt: bool,
    #[command(flatten)]
    pub format: Json,
}

#[derive(Args)]
pub struct StateShow {
    #[arg(value_name = "ADDR")]
    pub address: Prefix,
    #[command(flatten)]
    pub format: Json,
    #[command(flatten)]
    pub reveal: Reveal,
}

#[derive(Args)]
pub struct Identities {
    /// Only objects at or below these addresses
    #[arg(value_name = "ADDR")]
    pub addresses: Vec<Prefix>,
    /// Only objects whose id attribute has this value
    #[arg(long)]
    pub id: Option<String>,
    /// Print JSON, the only format
    #[arg(long, required = true)]
    json: bool,
}

#[derive(Args)]
pub struct Taint {
    #[arg(value_name = "ADDR")]
    pub address: InComponent<ResourceInstance>,
    /// Succeed even if the state has no such instance
    #[arg(long)]
    pub allow_missing: bool,
    #[command(flatten)]
    pub locking: Locking,
}

#[derive(Args)]
pub struct ReplaceProvider {
    pub from: ProviderSource,
    pub to: ProviderSource,
    /// Do not ask for confirmation
    #[arg(long)]
    pub auto_approve: bool,
    #[command(flatten)]
    pub locking: Locking,
}

#[derive(Args)]
pub struct StatePush {
    /// A state file of version 4; `-` reads standard input
    pub file: PathBuf,
    /// Accept another lineage, or a serial that is not higher
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub locking: Locking,
}

#[derive(Args)]
pub struct Editing {
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub locking: Locking,
}

#[derive(Args)]
pub struct Selection {
    /// Stacks, components, modules, resources or instances
    #[arg(value_name = "ADDR", required = true)]
    pub addresses: Vec<Prefix>,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Args)]
pub struct StateImport {
    /// A state file of version 4; `-` reads standard input
    pub file: PathBuf,
    /// The component instance that takes whatever --map does not place
    #[arg(long, value_name = "ADDR")]
    pub component: Option<ComponentInstance>,
    /// Make a module of the file the root module of a component instance
    #[arg(long, value_name = "MODULE=COMPONENT", value_parser = parse_module_mapping)]
    pub map: Vec<(ModuleInstance, ComponentInstance)>,
    /// Accept an undeclared component, or a deployment whose name is not the workspace's
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Args)]
pub struct Export {
    /// The component instance, if the state has several
    #[arg(long, value_name = "ADDR")]
    pub component: Option<ComponentInstance>,
    /// Write to FILE, readable only by you, and not to standard output
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub reveal: Reveal,
}

/// Parses `MODULE=COMPONENT`. Instance keys may contain `=`, so each occurrence is tried as the separator.
fn parse_module_mapping(text: &str) -> Result<(ModuleInstance, ComponentInstance), &'static str> {
    let split_at = |(index, _)| Some((text[..index].parse().ok()?, text[index + 1..].parse().ok()?));
    text.match_indices('=').find_map(split_at).ok_or("expected something like module.vpc=component.network")
}
