//! Selects the command line from the name under which the program was invoked.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::LazyLock;

use config::settings::Dialect;

/// A command line: its arguments, output formats and exit codes. All run the same commands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frontend {
    Cairn,
    /// The command line of `terraform` or `tofu`.
    Terraform(Dialect),
}

/// This process's command line, and the number of leading arguments that select it.
static CURRENT: LazyLock<(Frontend, usize)> = LazyLock::new(|| {
    let mut arguments = std::env::args_os();
    if let Some(dialect) = arguments.next().and_then(|program| parse_program_name(&program)) {
        return (Frontend::Terraform(dialect), 1);
    }
    match arguments.next().as_deref().and_then(OsStr::to_str) {
        Some("terraform") => (Frontend::Terraform(Dialect::Terraform), 2),
        Some("tofu") => (Frontend::Terraform(Dialect::OpenTofu), 2),
        _ => (Frontend::Cairn, 1),
    }
});

/// Accepts a suffix, because wrappers install the program as `terraform1.9.0` or `terraform-bin`.
fn parse_program_name(program: &OsStr) -> Option<Dialect> {
    let name = Path::new(program).file_name()?.to_str()?;
    match name.split(|c: char| !c.is_ascii_alphabetic()).next()? {
        "terraform" => Some(Dialect::Terraform),
        "tofu" => Some(Dialect::OpenTofu),
        _ => None,
    }
}

impl Frontend {
    pub fn get_current() -> Self {
        CURRENT.0
    }

    /// Returns the process's arguments, in which `cairn terraform` counts as the program's name.
    pub fn list_arguments() -> Vec<OsString> {
        std::env::args_os().skip(CURRENT.1 - 1).collect()
    }

    pub fn get_dialect(self) -> Option<Dialect> {
        match self {
            Self::Cairn => None,
            Self::Terraform(dialect) => Some(dialect),
        }
    }

    pub fn is_terraform(self) -> bool {
        self != Self::Cairn
    }

    pub fn get_program_name(self) -> &'static str {
        match self {
            Self::Cairn => "cairn",
            Self::Terraform(Dialect::Terraform) => "terraform",
            Self::Terraform(Dialect::OpenTofu) => "tofu",
        }
    }

    pub fn get_product_name(self) -> &'static str {
        match self {
            Self::Cairn => "Cairn",
            Self::Terraform(Dialect::Terraform) => "Terraform",
            Self::Terraform(Dialect::OpenTofu) => "OpenTofu",
        }
    }

    /// Returns the option `long_name` with this command line's dashes.
    pub fn format_option(self, long_name: &str) -> String {
        format!("{}{long_name}", if self.is_terraform() { "-" } else { "--" })
    }
}
