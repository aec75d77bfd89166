//! The entry points of the language, and the caches that all units share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use config::parallel::Memo;
use lang::{Diagnostic, Diagnostics, SourceFile, Span, Value};

use super::discovery::{JSON_UNIT_FILE, UNIT_FILE};
use super::evaluation::{Depth, Request};
use super::file::{ConfigFile, FileKind};
use super::functions::FunctionCaches;
use super::scope::build_unknown;
use super::stack_file::Stack;
use super::{UnitConfig, UnitOutline};
use crate::paths::get_relative_path;

/// The settings of one command.
#[derive(Clone, Default)]
pub struct Options {
    /// The absolute directory in which the command runs. File names in diagnostics are relative to it.
    pub directory: PathBuf,
    /// The environment variables, including Terragrunt's own.
    pub environment: BTreeMap<String, String>,
    /// The values of feature flags. They take precedence over `TG_FEATURE`.
    pub features: BTreeMap<String, String>,
    /// The address that replaces every `terraform.source`.
    pub source: Option<String>,
    /// Replacements of sources, by address.
    pub source_map: Vec<(String, String)>,
    /// The result of `get_terraform_cli_args()`.
    pub cli_arguments: Vec<String>,
    /// Unsaved files. If it is set, functions that run a program or use the network return unknown values.
    pub sandbox: Option<Arc<dyn FileOverlay>>,
}

/// The text of files that are open in an editor.
pub trait FileOverlay: Send + Sync {
    /// Returns the text of the file at the absolute `path`, if it is open.
    fn get_text(&self, path: &Path) -> Option<String>;
}

/// The outputs of a dependency.
#[derive(Clone, Debug)]
pub enum Outputs {
    /// An object whose values may be unknown or sensitive, or an unknown. Mocks are never used.
    Actual(Value),
    /// The object in state, which may be empty. Terragrunt's rules for mocks apply.
    Stored(Value),
}

/// The valid items of a file with the errors of the others, or the errors that prevented parsing it.
pub(super) type LoadResult = Result<(Arc<ConfigFile>, Diagnostics), Diagnostics>;

/// A directory of Terragrunt files. Each file is parsed once, and all methods may be called concurrently.
pub struct Tree {
    options: Options,
    files: Memo<(PathBuf, FileKind), LoadResult>,
    /// For each path that exists, whether it is a directory.
    entries: Memo<PathBuf, Option<bool>>,
    pub(super) stacks: Memo<PathBuf, Arc<Stack>>,
    /// For each generated directory, the files that determine its contents.
    pub(super) origins: Memo<PathBuf, Arc<BTreeSet<PathBuf>>>,
    pub(super) functions: FunctionCaches,
}

pub(super) fn get_unknown_outputs(_: &Path) -> Outputs {
    Outputs::Actual(build_unknown())
}

impl Tree {
    /// A tree of which nothing has been read yet.
    pub fn new(options: Options) -> Self {
        let (files, entries, stacks, origins, functions) = Default::default();
        Self { options, files, entries, stacks, origins, functions }
    }

    /// The settings that the tree was created with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Evaluates what orders and selects the unit in `directory`. It needs no outputs.
    pub fn outline_unit(&self, directory: &Path, command: &str) -> Result<UnitOutline, Diagnostics> {
        let request = Request::new(self, directory, command, &get_unknown_outputs);
        request.evaluate_file(&self.load_unit_file(directory)?, Depth::Outline, &|evaluation, merged| {
            evaluation.build_outline(merged)
        })
    }

    /// Evaluates the unit in `directory`. `outputs` returns the outputs of the unit in a directory.
    pub fn evaluate_unit(
        &self,
        directory: &Path,
        command: &str,
        outputs: &dyn Fn(&Path) -> Outputs,
    ) -> Result<UnitConfig, Diagnostics> {
        self.evaluate_config(directory, command, outputs, Depth::Full)
    }

    /// As [`Tree::evaluate_unit`], but `inputs` is not evaluated.
    pub fn evaluate_settings(
        &self,
        directory: &Path,
        command: &str,
        outputs: &dyn Fn(&Path) -> Outputs,
    ) -> Result<UnitConfig, Diagnostics> {
        self.evaluate_config(directory, command, outputs, Depth::Settings)
    }

    fn evaluate_config(
        &self,
        directory: &Path,
        command: &str,
        outputs: &dyn Fn(&Path) -> Outputs,
        depth: Depth,
    ) -> Result<UnitConfig, Diagnostics> {
        let request = Request::new(self, directory, command, outputs);
        request.evaluate_file(&self.load_unit_file(directory)?, depth, &|evaluation, merged| {
            evaluation.build_config(merged)
        })
    }

    /// Evaluates the unit in `directory` to the object that `terragrunt render` prints.
    pub fn render_unit(
        &self,
        directory: &Path,
        outputs: &dyn Fn(&Path) -> Outputs,
    ) -> Result<Value, Diagnostics> {
        let request = Request::new(self, directory, "render", outputs);
        request.evaluate_file(&self.load_unit_file(directory)?, Depth::Full, &|evaluation, merged| {
            evaluation.build_config(merged);
            evaluation.export_merged(merged)
        })
    }

    pub(super) fn load_unit_file(&self, directory: &Path) -> Result<Arc<ConfigFile>, Diagnostics> {
        if let Some(name) = self.find_setting("CONFIG").filter(|name| *name != UNIT_FILE) {
            let detail =
                format!("TG_CONFIG names {name}, but Cairn reads only {UNIT_FILE} and {JSON_UNIT_FILE}.");
            return Err(Diagnostic::error("Unsupported setting", detail).into());
        }
        let path = self.find_unit_file(directory).ok_or_else(|| {
            let detail = format!("The directory {} has no {UNIT_FILE}.", self.format_path(directory));
            Diagnostic::error("No Terragrunt unit", detail)
        })?;
        self.load_file(&path, FileKind::Unit)
    }

    /// Returns the file at `path` if it has no error.
    pub(super) fn load_file(&self, path: &Path, kind: FileKind) -> Result<Arc<ConfigFile>, Diagnostics> {
        let (file, errors) = self.load_partial_file(path, kind)?;
        if errors.is_empty() { Ok(file) } else { Err(errors) }
    }

    /// Returns the file at `path`, even if some of its items are invalid.
    pub(super) fn load_partial_file(&self, path: &Path, kind: FileKind) -> LoadResult {
        self.files.get_or_compute((path.into(), kind), || {
            let (name, text) = (self.format_path(path), self.read_text(path)?);
            let source = if kind == FileKind::Values {
                SourceFile::secret(name, text)
            } else {
                SourceFile::new(name, text)
            };
            let mut errors = Vec::new();
            let file = ConfigFile::decode(path, &lang::parse_source(&source)?, kind, &mut errors);
            Ok((Arc::new(file), errors))
        })
    }

    pub(super) fn read_text(&self, path: &Path) -> Result<String, Diagnostic> {
        match self.options.sandbox.as_ref().and_then(|overlay| overlay.get_text(path)) {
            Some(text) => Ok(text),
            None => config::read_text(Path::new(""), &path.to_string_lossy())
                .map_err(|error| error.at(&Span::from_name(self.format_path(path)))),
        }
    }

    /// Returns whether `path` is a directory, or `None` if it does not exist.
    pub(super) fn find_entry(&self, path: &Path) -> Option<bool> {
        self.entries.get_or_compute(path.into(), || {
            let find_unsaved = || self.options.sandbox.as_ref()?.get_text(path).map(|_| false);
            path.metadata().ok().map(|metadata| metadata.is_dir()).or_else(find_unsaved)
        })
    }

    pub(super) fn is_file(&self, path: &Path) -> bool {
        self.find_entry(path) == Some(false)
    }

    pub(super) fn find_unit_file(&self, directory: &Path) -> Option<PathBuf> {
        [UNIT_FILE, JSON_UNIT_FILE]
            .into_iter()
            .map(|name| directory.join(name))
            .find(|path| self.is_file(path))
    }

    /// Discards the results that generating a stack may have invalidated.
    pub(super) fn invalidate_entries(&self) {
        self.entries.clear();
    }

    /// Returns `path` relative to the tree's directory.
    pub(super) fn format_path(&self, path: &Path) -> String {
        get_relative_path(&self.options.directory, path)
    }

    /// Returns the value of the environment variable `TG_name`.
    pub(super) fn find_setting(&self, name: &str) -> Option<&str> {
        crate::settings::find_setting(&self.options.environment, name)
    }

    pub(super) fn is_sandboxed(&self) -> bool {
        self.options.sandbox.is_some()
    }
}
