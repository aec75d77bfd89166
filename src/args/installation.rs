//! Arguments of the commands that install and describe modules and providers.

use std::path::PathBuf;

use clap::{ArgAction, Args, Subcommand, ValueEnum};
use stackaddrs::ProviderSource;

use super::{Json, Locking, Variables};

#[derive(Args)]
pub struct Init {
    /// Select the newest modules and providers that the constraints allow
    #[arg(long)]
    pub upgrade: bool,
    /// Take providers only from DIR/HOST/NAMESPACE/TYPE/VERSION/OS_ARCH/, now and later
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// First copy this module into the directory, which must have no configuration
    #[arg(long, value_name = "SOURCE")]
    pub from_module: Option<String>,
    /// Fail instead of changing the provider selections in the lock file
    #[arg(long, value_name = "MODE", value_enum, conflicts_with = "upgrade")]
    pub lockfile: Option<LockFileMode>,
    #[command(flatten)]
    pub backend: Backend,
    #[command(flatten)]
    pub locking: Locking,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub format: Json,
    #[command(flatten)]
    pub units: super::Units,
}

#[derive(Args)]
pub struct Backend {
    /// Whether to configure Terraform's backend [default: true]
    #[arg(long = "backend", value_name = "BOOL")]
    pub is_enabled: Option<bool>,
    /// Complete the backend block with NAME=VALUE, or with the arguments in a file
    #[arg(long, value_name = "SETTING")]
    pub backend_config: Vec<String>,
    /// Discard the saved backend settings, and copy no state from that backend
    #[arg(long)]
    pub reconfigure: bool,
    /// Copy the state from the previous backend, after a prompt
    #[arg(long)]
    pub migrate_state: bool,
    /// As --migrate-state, without the prompt
    #[arg(long)]
    pub force_copy: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum LockFileMode {
    Readonly,
}

#[derive(Args)]
pub struct Get {
    /// Fetch the newest versions that the constraints allow, even if others are installed
    #[arg(long)]
    pub update: bool,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub format: Json,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum ProvidersCommand {
    /// Print every provider's schema in Terraform's format
    Schema {
        /// Print JSON, the only format
        #[arg(long, required = true)]
        json: bool,
    },
    /// Add checksums for other platforms to the lock file
    #[command(after_help = "Example:\n  cairn providers lock --platform darwin_arm64 --platform linux_amd64")]
    Lock(ProvidersLock),
    /// Copy the providers' archives to a directory that can serve as a mirror
    #[command(after_help = "Example:\n  cairn providers mirror --platform linux_arm64 /srv/providers")]
    Mirror(ProvidersMirror),
}

#[derive(Args)]
pub struct ProvidersLock {
    /// Only these providers
    #[arg(value_name = "SOURCE")]
    pub sources: Vec<ProviderSource>,
    /// A platform; the default is this one
    #[arg(long, value_name = "OS_ARCH")]
    pub platform: Vec<String>,
    /// Take the packages from this filesystem mirror
    #[arg(long, value_name = "DIR", conflicts_with = "net_mirror")]
    pub fs_mirror: Option<PathBuf>,
    /// Take the packages from this network mirror
    #[arg(long, value_name = "URL")]
    pub net_mirror: Option<String>,
}

#[derive(Args)]
pub struct ProvidersMirror {
    /// The mirror's directory; its other archives are kept
    #[arg(value_name = "DIR")]
    pub directory: PathBuf,
    /// A platform; the default is this one
    #[arg(long, value_name = "OS_ARCH")]
    pub platform: Vec<String>,
    /// Whether to use the versions in the lock file
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub lock_file: bool,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum MetadataCommand {
    /// Print the signatures of the built-in functions
    Functions {
        /// Print JSON, the only format
        #[arg(long, required = true)]
        json: bool,
    },
}

#[derive(Args)]
pub struct Host {
    /// The host of a registry or of HCP Terraform
    #[arg(default_value = "app.terraform.io")]
    pub host: String,
}
