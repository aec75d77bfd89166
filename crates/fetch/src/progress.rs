//! Progress events of the installer.

use std::fmt;

/// One step of an installation. A command that has nothing to install reports none.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Progress {
    /// A download has started or, at most once a second, has received more bytes.
    Downloading { name: String, bytes: u64, total: Option<u64> },
    /// A request failed with a transient error and is being retried.
    Retrying { reason: String },
    /// A module package or a provider has been installed.
    Installed { name: String, version: Option<String> },
    /// A warning, which does not stop the installation.
    InstallWarning { message: String },
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Downloading { name, bytes: 0, .. } => format!("Downloading {name}"),
            Self::Downloading { name, bytes, total: None } => {
                format!("Downloading {name}: {} MiB", bytes >> 20)
            }
            Self::Downloading { name, bytes, total: Some(total) } => {
                format!("Downloading {name}: {} of {} MiB", bytes >> 20, total >> 20)
            }
            Self::Retrying { reason } => format!("Trying again: {reason}"),
            Self::Installed { name, version: None } => format!("Installed {name}"),
            Self::Installed { name, version: Some(version) } => format!("Installed {name} {version}"),
            Self::InstallWarning { message } => format!("Warning: {message}"),
        };
        f.write_str(&lang::replace_control_characters(&line))
    }
}
