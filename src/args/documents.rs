//! Arguments of the commands that print or format a document.

use std::path::PathBuf;

use clap::{ArgAction, Args, ValueEnum};

use super::{Json, Reveal, Variables};

#[derive(Args)]
pub struct Show {
    /// A saved plan or a Terraform state file; without one, the state is shown
    pub plan: Option<PathBuf>,
    /// The output format; markdown and html are for plans
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// Describe the root module's configuration instead
    #[arg(long, requires = "json", conflicts_with_all = ["plan", "component", "module"])]
    pub config: bool,
    /// Describe the module in DIR instead, without its expressions and without installing anything
    #[arg(long, value_name = "DIR", requires = "json", conflicts_with_all = ["plan", "component"])]
    pub module: Option<PathBuf>,
    /// Only this component instance; as JSON, its Terraform-format document alone
    #[arg(long, value_name = "ADDR")]
    pub component: Option<stackaddrs::ComponentInstance>,
    #[command(flatten)]
    pub reveal: Reveal,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
    Html,
}

#[derive(Args)]
pub struct Output {
    /// One output, which is printed even if it is sensitive
    pub name: Option<String>,
    /// A key, attribute or index within that output
    pub key: Option<String>,
    #[command(flatten)]
    pub format: Json,
    /// Print a string, number or bool as it is, with no quotes and no line break
    #[arg(long, requires = "name", conflicts_with = "json")]
    pub raw: bool,
    #[command(flatten)]
    pub reveal: Reveal,
    #[command(flatten)]
    pub units: super::Units,
}

#[derive(Args)]
pub struct Graph {
    /// A saved plan, whose execution graph is drawn
    pub plan: Option<PathBuf>,
    /// The language to write
    #[arg(long, value_enum, default_value = "dot")]
    pub format: GraphFormat,
    #[command(flatten)]
    pub variables: Variables,
    #[command(flatten)]
    pub units: super::Units,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Dot,
    Mermaid,
}

#[derive(Args)]
pub struct Fmt {
    /// Files or directories; `-` filters standard input
    #[arg(default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Change nothing, and exit with 1 if a file is not formatted
    #[arg(long)]
    pub check: bool,
    /// Print the changes
    #[arg(long)]
    pub diff: bool,
    /// Include subdirectories
    #[arg(long)]
    pub recursive: bool,
    /// Whether to print the names of files that differ
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub list: bool,
    /// Whether to rewrite files that differ
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub write: bool,
}
