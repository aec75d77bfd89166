//! Classifies files by name. Clients' language identifiers are unreliable.

use std::path::Path;

use config::settings::{Dialect, Settings};
use config::{File, FileKind};

/// The language of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Language {
    Module,
    Stack,
    Deployment,
    Variables,
    Test,
    Settings,
    Terragrunt,
}

impl Language {
    /// Returns `None` for a file that Cairn does not read.
    pub fn from_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let native_name = name.strip_suffix(".json").unwrap_or(name);
        Some(match FileKind::from_path(name) {
            Some(FileKind::Module) => Self::Module,
            Some(FileKind::Stack) => Self::Stack,
            Some(FileKind::Deployment) => Self::Deployment,
            _ if native_name.ends_with(".tfvars") => Self::Variables,
            _ if config::test::split_test_name(name).is_some() => Self::Test,
            _ if name == Settings::FILE_NAME => Self::Settings,
            _ if is_terragrunt_file(path) => Self::Terragrunt,
            _ => return None,
        })
    }

    /// Whether the engine loads files of this language with a project.
    pub fn is_configuration(self) -> bool {
        matches!(self, Self::Module | Self::Stack | Self::Deployment)
    }

    /// Decodes `file` alone, as a file of `directory`, and returns its diagnostics.
    pub fn decode_file(self, file: &File, directory: &Path) -> lang::Diagnostics {
        let files = std::slice::from_ref(file);
        match self {
            Self::Module => config::module::Module::parse(files, Dialect::default()).1,
            Self::Stack => config::stack::Stack::parse(files).1,
            Self::Deployment => config::deploy::Deployments::parse(files).1,
            Self::Variables => config::tfvars::parse_file(&file.name, &file.text).err().unwrap_or_default(),
            Self::Test => config::test::TestFile::parse(file, directory).1,
            Self::Terragrunt => lang::parse_source(file).err().unwrap_or_default(),
            Self::Settings => Settings::parse_source(file).err().unwrap_or_default(),
        }
    }
}

/// Whether the file at `path` is Terragrunt's. Shared files may have any name, so a plain `NAME.hcl` counts if it is
/// above a unit, or below a root file.
fn is_terragrunt_file(path: &Path) -> bool {
    let (Some(name), Some(directory)) = (path.file_name().and_then(|name| name.to_str()), path.parent())
    else {
        return false;
    };
    let stem = name.strip_suffix(".stack.hcl").or(name.strip_suffix(".hcl"));
    let has_root_file = |directory: &Path| {
        ["root.hcl", terragrunt::language::UNIT_FILE].iter().any(|name| directory.join(name).is_file())
    };
    has_reserved_name(name)
        || (stem.is_some_and(|stem| !stem.contains('.'))
            && (directory.ancestors().any(has_root_file) || terragrunt::language::is_tree(directory)))
}

pub(crate) fn has_reserved_name(name: &str) -> bool {
    name == terragrunt::language::JSON_UNIT_FILE
        || name == "root.hcl"
        || (name.starts_with("terragrunt.") && name.ends_with(".hcl"))
}
