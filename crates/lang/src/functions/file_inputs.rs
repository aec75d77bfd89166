//! The files that a plan has read, listed so that they can be checked before the plan's first change.

use std::cell::RefCell;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::table::Call;
use crate::{Diagnostics, Expr, Host, Marks, Phase, Reference, Scope, Str, Value};

/// One call of a file function, with the digest of its result in the plan phase.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileInput {
    function: Str,
    /// Relative to the base directory or to `~` where possible, as the apply may run on another machine.
    pub path: Str,
    /// The second argument of `fileset`.
    pub pattern: Option<Str>,
    /// `None` if the file could not be opened, which `try` and `can` turn into a result.
    digest: Option<String>,
    /// Whether `path` or `pattern` may come from a sensitive value.
    pub is_sensitive: bool,
}

thread_local! {
    /// The file reads of the expressions that this thread is evaluating. Function bodies receive unmarked arguments,
    /// so only the whole expression determines whether a path may be stored.
    static PENDING_INPUTS: RefCell<Vec<FileInput>> = const { RefCell::new(Vec::new()) };
}

impl FileInput {
    /// Whether the call now returns a different result, with relative paths resolved against `base_dir`.
    pub fn has_changed(&self, base_dir: &Path) -> bool {
        let scope = ReplayScope(Host::new(base_dir, Phase::Apply, None));
        let arguments: Vec<_> =
            std::iter::once(&self.path).chain(&self.pattern).cloned().map(Value::string).collect();
        // The host receives the digest, or none if the call fails to read.
        let _ = super::find_function(&self.function).map(|function| function.call(&arguments, &scope));
        scope.0.get_read_digests().into_values().next() != self.digest
    }
}

struct ReplayScope(Host);

impl Scope for ReplayScope {
    fn resolve_reference(&self, _: &Reference) -> Result<(Value, usize), Diagnostics> {
        Err(Vec::new())
    }

    fn host(&self) -> &Host {
        &self.0
    }
}

/// Records the file read of `call` if the phase is plan.
pub(super) fn record_input(call: Call, digest: Option<&str>) {
    let host = call.scope.host();
    let get_argument = |index: usize| call.args.get(index).and_then(Value::as_str);
    let Some(path) = get_argument(0).filter(|_| host.phase() == Phase::Plan) else { return };
    let is_listing = call.name == "fileset";
    let relative = Path::new(path).strip_prefix(host.base_dir()).map(|rest| Path::new(".").join(rest)).ok();
    // `fileset` does not expand `~`.
    let portable = relative.or_else(|| {
        let home = std::env::home_dir().filter(|_| !is_listing)?;
        Some(Path::new("~").join(Path::new(path).strip_prefix(home).ok()?))
    });
    let input = FileInput {
        function: if call.name == "templatefile" { "file" } else { call.name }.into(),
        path: portable.as_deref().and_then(Path::to_str).unwrap_or(path).into(),
        pattern: get_argument(1).filter(|_| is_listing).map(Str::from),
        digest: digest.map(str::to_owned),
        is_sensitive: false,
    };
    PENDING_INPUTS.with_borrow_mut(|pending| pending.push(input));
}

/// Runs `evaluate`, which evaluates `expr`, and records its file reads in the host.
///
/// The reads are discarded if `expr` refers to an ephemeral value: the path may be a secret that must not be stored,
/// and the apply may read a different file.
pub(crate) fn collect_inputs<T>(expr: &Expr, scope: &dyn Scope, evaluate: impl FnOnce() -> T) -> T {
    let outer_count = PENDING_INPUTS.with_borrow(Vec::len);
    let result = evaluate();
    let inputs = PENDING_INPUTS
        .with_borrow_mut(|pending| (pending.len() > outer_count).then(|| pending.split_off(outer_count)));
    let Some(inputs) = inputs else { return result };
    let get_marks =
        |reference| scope.resolve_reference(reference).map_or(Marks::ALL, |(value, _)| value.deep_marks());
    let references = expr.collect_references();
    let marks = references.iter().map(get_marks).fold(Marks::NONE, |all, marks| all | marks);
    if !marks.contains(Marks::EPHEMERAL) {
        let is_sensitive = marks.contains(Marks::SENSITIVE);
        scope.host().add_file_inputs(inputs.into_iter().map(|input| FileInput { is_sensitive, ..input }));
    }
    result
}
