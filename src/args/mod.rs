//! The command line. Doc comments on these types are the help text.

mod documents;
mod drift;
mod evaluation;
#[cfg(feature = "fleet")]
mod fleet;
mod installation;
mod parsed;
mod query;
pub mod redaction;
mod render;
mod repeats;
pub mod spelling;
mod state;
pub mod suggestions;
mod test;
mod units;
mod workspace;

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::FalseyValueParser;
use clap::{Args, CommandFactory, Parser, Subcommand};
use views::secrets::Secrets;

#[cfg(feature = "fleet")]
pub use self::fleet::*;
pub use self::state::*;
pub use documents::*;
pub use drift::Drift;
pub use evaluation::*;
pub use installation::*;
pub use parsed::{Channel, Invocation, UsageError, get_json_channel};
pub use query::Query;
pub use render::Render;
pub use test::*;
pub use units::Units;
pub use workspace::*;

const EXAMPLES: &str = "Examples:
  cairn plan                         See what would change
  cairn apply -d production          Plan, approve and apply one deployment
  cairn plan --out next.plan         Save a plan for review, then: cairn apply next.plan
  cairn why                          Group the planned changes by root cause
  cairn drift                        Report what has changed outside Cairn

Terraform's spellings work too: -chdir=DIR, -auto-approve, -var-file=FILE.
Exit codes: 0 success, 1 error or refusal, 2 drift, or changes under --detailed-exitcode.";

/// Validates, plans and applies Terraform Stacks and root modules on your own machine
#[derive(Parser)]
#[command(name = "cairn", version, after_help = EXAMPLES, args_override_self = true, max_term_width = 110)]
pub struct Arguments {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Work in DIR; other paths are relative to it
    #[arg(short = 'C', long = "chdir", value_name = "DIR", global = true)]
    pub dir: Option<PathBuf>,
    /// The deployment to work on
    #[arg(short, long, value_name = "NAME", global = true)]
    pub deployment: Option<String>,
    /// Print no colours (or set NO_COLOR)
    #[arg(long, global = true)]
    pub no_color: bool,
    /// Print each warning on one line
    #[arg(long, global = true)]
    pub compact_warnings: bool,
    /// Whether Cairn may ask for approval
    #[arg(long, value_name = "BOOL", global = true, env = "TF_INPUT", value_parser = FalseyValueParser::new())]
    #[arg(hide_possible_values = true, hide_env_values = true)]
    pub input: Option<bool>,
    /// OpenTofu's `-consolidate-warnings=false`.
    #[arg(skip)]
    pub lists_all_warnings: bool,
    /// OpenTofu's `-consolidate-errors`.
    #[arg(skip)]
    pub merges_errors: bool,
    /// OpenTofu's `-show-sensitive`.
    #[arg(skip)]
    pub shows_sensitive: bool,
    /// Terraform's `-var` and `-var-file`, for the commands that have no such option.
    #[arg(skip)]
    pub variables: Vec<stackeval::Variable>,
    /// The value of `--lock`, and Terraform's flags that name local state files.
    #[arg(skip)]
    pub state: backends::StateOptions,
}

// `defer` builds the arguments of only the selected command. It applies to a nested command only if that is a field.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Configure the backend, fetch modules and providers, and write the lock file
    #[command(after_help = "Examples:\n  cairn init --upgrade\n  cairn init --plugin-dir /opt/providers")]
    Init(Init),
    /// Check the configuration, without variables, state or credentials
    #[command(after_help = "Example:\n  cairn validate --json")]
    Validate(Validate),
    /// Show what an apply would change
    #[command(after_help = "Examples:\n  cairn plan -d staging --out next.plan\n  \
        cairn plan --var region=eu-west-1 --target component.network\n  cairn plan --detailed-exitcode")]
    Plan(Plan),
    /// Apply a saved plan, or plan, approve and apply until nothing is deferred
    #[command(
        after_help = "Examples:\n  cairn apply next.plan\n  cairn apply --group canaries --auto-approve\n  \
        cairn apply --replace component.app.aws_instance.web"
    )]
    Apply(Apply),
    /// Destroy everything in a deployment
    #[command(after_help = "Example:\n  cairn destroy -d staging")]
    Destroy(Destroy),
    /// Run the tests of a module or stack
    #[command(after_help = "Examples:\n  cairn test --filter tests/network.tftest.hcl\n  \
                            cairn test --recursive --coverage\n  cairn test cleanup")]
    Test(Test),
    /// Record in state what has changed outside Cairn, without asking
    Refresh(Planning),
    /// Report what has changed outside Cairn in every deployment, and change nothing
    #[command(
        after_help = "Examples:\n  cairn drift\n  cairn drift --group production --format markdown\n\n\
        Exit codes: 0 no drift, 2 drift, 1 if anything could not be checked."
    )]
    Drift(Drift),
    /// Show a saved plan, or the state
    #[command(after_help = "Examples:\n  cairn show next.plan --format markdown\n  \
        cairn show next.plan --json --component component.network")]
    Show(Show),
    /// Trace planned changes back to the edit, variable or drift that started them
    #[command(after_help = "Examples:\n  cairn why\n  cairn why component.app.aws_instance.web\n  \
        cairn why component.app --plan next.plan")]
    Why(Why),
    /// Print the evaluated configuration of a Terragrunt unit as JSON
    #[command(after_help = "Examples:\n  cairn -C live/prod/app render\n  cairn render --all --mock-outputs")]
    Render(Render),
    /// Run the language server on standard input and output
    #[command(after_help = "Example:\n  cairn lsp")]
    Lsp {
        /// Accepted because clients pass it; there is no other transport
        #[arg(long)]
        stdio: bool,
    },
    /// Print the root outputs
    #[command(after_help = "Examples:\n  cairn output\n  cairn output --raw endpoints eu-west-1")]
    Output(Output),
    /// Inspect and edit state
    State {
        #[command(subcommand)]
        command: StateCommand,
    },
    /// Mark a resource instance, so that the next apply replaces it
    Taint(Taint),
    /// Remove the mark of a tainted resource instance
    Untaint(Taint),
    /// Adopt an existing object
    #[command(after_help = "Example:\n  cairn import component.network.aws_vpc.main vpc-0a1b2c")]
    Import(Import),
    /// Find existing objects with the list blocks of *.tfquery.hcl files
    #[command(after_help = "Examples:\n  cairn query\n  cairn query --generate-config-out found.tf")]
    Query(Query),
    /// Evaluate expressions against state
    #[command(after_help = "Examples:\n  echo 'component.network.vpc_id' | cairn console\n  \
        cairn console --scope component.network")]
    Console(Console),
    /// Manage the workspaces of Terraform's state
    Workspace {
        #[command(subcommand)]
        command: WorkspaceCommand,
    },
    /// Release the lock on Terraform's state that a killed run left
    ForceUnlock(ForceUnlock),
    /// List the deployments
    #[command(after_help = "Example:\n  cairn deployments --json")]
    Deployments(Json),
    /// Roll out many deployments on workers, through Temporal
    #[cfg(feature = "fleet")]
    Fleet {
        #[command(subcommand)]
        command: FleetCommand,
    },
    /// Roll out many deployments on workers, through Temporal (not in this build)
    #[cfg(not(feature = "fleet"))]
    #[command(hide = true)]
    Fleet {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<String>,
    },
    /// Draw the dependencies, or the steps of a saved plan
    #[command(
        after_help = "Examples:\n  cairn graph | dot -Tsvg > stack.svg\n  cairn graph next.plan --format mermaid"
    )]
    Graph(Graph),
    /// Rewrite files in the standard style
    #[command(after_help = "Example:\n  cairn fmt --check --diff --recursive")]
    Fmt(Fmt),
    /// List, describe, lock or mirror the providers
    Providers {
        #[command(subcommand)]
        command: Option<ProvidersCommand>,
    },
    /// List the module calls, with their sources and versions
    Modules(Modules),
    /// Fetch modules, and no providers
    Get(Get),
    /// Describe the language
    Metadata {
        #[command(subcommand)]
        command: MetadataCommand,
    },
    /// Obtain and store an API token for a host
    Login(Host),
    /// Remove the stored API token of a host
    Logout(Host),
    /// Run Terraform's command line, as through a symbolic link named terraform
    #[command(visible_alias = "tofu")]
    Terraform {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        _arguments: Vec<String>,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(cairn completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for each command to a directory
    #[command(after_help = "Example:\n  cairn man-pages ~/.local/share/man/man1")]
    ManPages { directory: PathBuf },
    /// Print the version
    Version(Json),
}

impl Command {
    /// Returns the values of `--var` and `--var-file`. Loading needs them for `const` variables in module sources.
    pub fn variables(&self) -> &[stackeval::Variable] {
        match self {
            Self::Init(Init { variables, .. })
            | Self::Validate(Validate { variables, .. })
            | Self::Modules(Modules { variables, .. })
            | Self::Get(Get { variables, .. })
            | Self::Graph(Graph { variables, .. })
            | Self::Test(Test { variables, .. })
            | Self::Import(Import { variables, .. })
            | Self::Console(Console { variables, .. })
            | Self::Query(Query { variables, .. })
            | Self::Why(Why { variables, .. }) => &variables.0,
            Self::Plan(Plan { planning, .. })
            | Self::Drift(Drift { planning, .. })
            | Self::Refresh(planning)
            | Self::Destroy(Destroy { planning, .. })
            | Self::Apply(Apply { rounds: Destroy { planning, .. }, .. }) => &planning.variables.0,
            _ => &[],
        }
    }
}

#[derive(Args)]
pub struct Json {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Reveal {
    /// Print sensitive values too
    #[arg(long)]
    show_sensitive: bool,
}

impl Reveal {
    pub fn to_secrets_policy(&self) -> Secrets {
        Secrets::from_show_flag(self.show_sensitive)
    }
}

#[derive(Args)]
pub struct Modules {
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub format: Json,
}

#[derive(Args)]
pub struct Validate {
    /// Check the query files too
    #[arg(long)]
    pub query: bool,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub format: Json,
    #[command(flatten)]
    pub units: Units,
}

/// Finds an option of `command`, or of any command if there is none of that name.
fn find_argument(command: &str, long_name: &str) -> Option<&'static clap::Arg> {
    /// The fully built command. Parsing builds the arguments of only the selected subcommand.
    static WHOLE_COMMAND: LazyLock<clap::Command> = LazyLock::new(|| {
        let mut command = Arguments::command();
        command.build();
        command
    });
    fn search_command<'a>(command: &'a clap::Command, long_name: &str) -> Option<&'a clap::Arg> {
        let own = command.get_arguments().find(|option| option.get_long() == Some(long_name));
        own.or_else(|| command.get_subcommands().find_map(|inner| search_command(inner, long_name)))
    }
    search_command(WHOLE_COMMAND.find_subcommand(command).unwrap_or(&WHOLE_COMMAND), long_name)
}
