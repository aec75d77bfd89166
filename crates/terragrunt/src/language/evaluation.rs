//! Evaluates one file with the files that it includes, in Terragrunt's order.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::{Diagnostic, Diagnostics, Span, Str, Value};

use super::discovery::{AUTOINCLUDE_FILE, VALUES_FILE};
use super::export::export_file;
use super::file::{ConfigFile, FileKind};
use super::frame::Frame;
use super::scope::{FileScope, Stage};
use super::section::Section;
use super::{DependencyEdge, IamRole, Outputs, Tree};

/// The parameters that all files of one unit's evaluation share.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub tree: &'a Tree,
    /// The directory of the running unit, also in a file that it reads.
    pub original_directory: &'a Path,
    pub command: &'a str,
    pub outputs: &'a dyn Fn(&Path) -> Outputs,
    /// The role whose identity the AWS functions return.
    pub role: Option<&'a IamRole>,
    /// The files that are being evaluated, outermost first.
    pub reading_files: &'a [PathBuf],
    /// Whether the purpose is the working directory, so that `get_working_dir()` must not recurse.
    pub is_locating: bool,
    /// Whether the file is checked without a unit that includes it, so that whatever depends on one is unknown.
    pub lacks_unit: bool,
}

/// The items of a file that are evaluated, besides `include`, `feature`, `locals` and `dependency`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Those that determine the working directory.
    Location,
    /// Those that order and select units.
    Outline,
    /// All but `inputs`.
    Settings,
    Full,
}

/// What an evaluation read and depended on.
#[derive(Clone, Default)]
pub(super) struct Record {
    pub read_files: BTreeSet<PathBuf>,
    /// The edges of the `dependency` blocks.
    pub edges: Vec<DependencyEdge>,
    /// The labels of the `dependency` blocks that name a stack.
    pub stack_labels: BTreeSet<Str>,
    /// The edges of the files that `read_terragrunt_config` loaded.
    pub indirect_edges: Vec<DependencyEdge>,
    /// Whether the result may differ for another unit, or at a later time.
    pub is_varying: bool,
    pub uses_identity: bool,
}

/// The state of the evaluation of one file and its includes.
pub(super) struct Evaluation<'a> {
    pub request: Request<'a>,
    pub own: Frame,
    includes: OnceCell<Vec<Frame>>,
    pub autoinclude: Option<Frame>,
    /// The contents of the values file.
    pub values: Option<Value>,
    /// The `dependency` variable of the merged files.
    pub dependencies: OnceCell<Value>,
    pub record: RefCell<Record>,
    pub diagnostics: RefCell<Diagnostics>,
    /// Whether some declarations are unavailable, so that a name that is not found is unknown instead of an error.
    pub is_incomplete: Cell<bool>,
}

impl<'a> Request<'a> {
    pub fn new(
        tree: &'a Tree,
        directory: &'a Path,
        command: &'a str,
        outputs: &'a dyn Fn(&Path) -> Outputs,
    ) -> Self {
        let (role, reading_files, is_locating, lacks_unit) = (None, &[][..], false, false);
        Self {
            tree,
            original_directory: directory,
            command,
            outputs,
            role,
            reading_files,
            is_locating,
            lacks_unit,
        }
    }

    /// Evaluates `file`, and converts its merged top level with `finish`.
    pub fn evaluate_file<T>(
        self,
        file: &Arc<ConfigFile>,
        depth: Depth,
        finish: &dyn for<'e> Fn(&Evaluation<'e>, &Section) -> T,
    ) -> Result<T, Diagnostics> {
        let evaluation = Evaluation::new(self, file);
        let merged = evaluation.evaluate_files(depth);
        // As in Terragrunt, the role is evaluated with the caller's identity, and everything else with the role's.
        if self.role.is_none()
            && evaluation.record.borrow().uses_identity
            && let Some(role) = evaluation.find_role(&evaluation.merge_frames(&|frame| {
                evaluation
                    .build_scope(frame, Stage::Settings)
                    .evaluate_section(&frame.file.root, &|_, name| name.starts_with("iam_"))
            }))
        {
            return Request { role: Some(&role), ..self }.evaluate_file(file, depth, finish);
        }
        let result = finish(&evaluation, &merged);
        evaluation.take_errors().map(|()| result)
    }
}

impl Depth {
    fn includes_item(self, block_type: &str, name: &str) -> bool {
        match (self, block_type, name) {
            (Depth::Full, ..)
            | (_, "", "terraform")
            | (_, "terraform", "source" | "update_source_with_cas") => true,
            (Depth::Settings, ..) => (block_type, name) != ("", "inputs"),
            (Depth::Location, "", "download_dir") | (Depth::Location, "terraform", "version") => true,
            (
                Depth::Outline,
                "",
                "dependencies" | "exclude" | "prevent_destroy" | "terragrunt_version_constraint",
            ) => true,
            (_, block_type, _) => matches!(block_type, "dependencies" | "exclude"),
        }
    }
}

impl<'a> Evaluation<'a> {
    pub fn new(request: Request<'a>, file: &Arc<ConfigFile>) -> Self {
        let mut evaluation = Self {
            request,
            own: Frame::new(file, None),
            includes: OnceCell::new(),
            autoinclude: None,
            values: None,
            dependencies: OnceCell::new(),
            record: RefCell::default(),
            diagnostics: RefCell::default(),
            is_incomplete: Cell::new(request.lacks_unit),
        };
        evaluation.record_file(file);
        let find_sibling = |name: &str| {
            Some(file.directory().join(name)).filter(|path| *path != file.path && request.tree.is_file(path))
        };
        if let Some(values) =
            find_sibling(VALUES_FILE).and_then(|path| evaluation.load_file(&path, FileKind::Values))
        {
            evaluation.values = Some(evaluation.evaluate_values(&values));
        }
        if request.tree.find_unit_file(file.directory()).as_ref() == Some(&file.path) {
            let autoinclude =
                find_sibling(AUTOINCLUDE_FILE).and_then(|path| evaluation.load_file(&path, FileKind::Unit));
            evaluation.autoinclude = autoinclude.map(|file| Frame::new(&file, None));
        }
        if let Some(origins) = request.tree.origins.get(&file.directory().into()) {
            evaluation.record.borrow_mut().read_files.extend(origins.iter().cloned());
        }
        evaluation
    }

    /// The result of `get_terragrunt_dir()`.
    pub fn directory(&self) -> &Path {
        self.own.file.directory()
    }

    /// The included files. There are none while the `include` blocks are being evaluated.
    pub fn get_includes(&self) -> &[Frame] {
        self.includes.get().map_or(&[], Vec::as_slice)
    }

    /// The files that are merged, in increasing order of precedence.
    pub fn list_merged_frames(&self) -> Vec<&Frame> {
        let included = self.get_includes().iter().filter(|frame| frame.is_merged());
        included.chain([&self.own]).chain(&self.autoinclude).collect()
    }

    pub fn build_scope<'s>(&'s self, frame: &'s Frame, stage: Stage) -> FileScope<'s> {
        FileScope { evaluation: self, frame, stage, variables: &[] }
    }

    /// Evaluates the file and its includes, and returns their merged top level.
    pub fn evaluate_files(&self, depth: Depth) -> Section {
        let _ = self.includes.set(self.load_includes());
        self.evaluate_headers();
        let dependencies = self.merge_frames(&|frame| self.evaluate_dependency_blocks(frame));
        let _ = self.dependencies.set(self.resolve_dependencies(&dependencies));
        if depth == Depth::Outline {
            self.discover_indirect_edges();
        }
        self.merge_frames(&|frame| {
            self.evaluate_frame(frame, &|block_type, name| depth.includes_item(block_type, name))
        })
    }

    pub fn load_file(&self, path: &Path, kind: FileKind) -> Option<Arc<ConfigFile>> {
        let result = self.request.tree.load_file(path, kind);
        let file = result.map_err(|errors| self.diagnostics.borrow_mut().extend(errors)).ok()?;
        self.record_file(&file);
        Some(file)
    }

    fn record_file(&self, file: &ConfigFile) {
        let mut record = self.record.borrow_mut();
        record.read_files.insert(file.path.clone());
        record.is_varying |= file.is_varying;
    }

    /// Evaluates the expressions that may load a file with `dependency` blocks. A full evaluation reports their errors.
    fn discover_indirect_edges(&self) {
        for frame in self.list_merged_frames() {
            for expr in &frame.file.reading_exprs {
                let _ = lang::eval_expr(expr, &self.build_scope(frame, Stage::Settings));
            }
        }
    }

    pub fn export_merged(&self, merged: &Section) -> Value {
        export_file(merged, &self.own.build_locals(), self.dependencies.get())
    }

    pub fn report_error(&self, error: Diagnostic) {
        self.diagnostics.borrow_mut().push(error);
    }

    /// Reports an unknown value at `span` in a block of `block_type`, unless an error or the sandbox may be its cause.
    pub fn report_unknown(&self, block_type: &str, span: &Span) {
        if !self.request.tree.is_sandboxed() && self.diagnostics.borrow().is_empty() {
            let detail = format!(
                "This {block_type} block is evaluated before any unit runs, so it cannot use the outputs of a dependency."
            );
            self.report_error(Diagnostic::error("Value is not known", detail).at(span));
        }
    }

    /// Fails with the distinct errors so far, if there are any.
    pub fn take_errors(&self) -> Result<(), Diagnostics> {
        let (mut errors, mut seen) = (self.diagnostics.take(), foldhash::HashSet::default());
        errors.retain(|error| seen.insert(error.clone()));
        let own_name = self.own.file.root.span.file_name();
        for error in &mut errors {
            let is_elsewhere = error.span.as_ref().is_some_and(|span| span.file_name() != own_name);
            if is_elsewhere && self.request.reading_files.is_empty() {
                error.notes.push(format!("While evaluating {own_name}."));
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}
