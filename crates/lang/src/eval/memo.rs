//! Reuses the result of an expensive subexpression across evaluations, such as those of a block's instances.
//!
//! `element(aws_subnet.all[*].id, count.index)` would otherwise build the list once for each instance. A result is
//! reused while the subexpression's references resolve to the same values, and the files that it read are unchanged.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Evaluator, Scope};
use crate::functions::{self, Effect, FileAccess, TemplateKind};
use crate::syntax::{ExprKind, FunctionCall};
use crate::{Expr, Reference, Value};

/// The number of elements that an evaluation must process for its result to be stored, unless it reads a file.
const MIN_ELEMENT_COUNT: usize = 64;
/// The length of text that counts as one element.
const BYTES_PER_ELEMENT: usize = 16;
/// Several, since the instances of different modules are evaluated concurrently.
const MAX_RESULTS_PER_SITE: usize = 4;
/// After this many consecutive evaluations without reuse, a site is no longer tracked.
const MAX_MISS_COUNT: usize = 32;
const BUCKET_COUNT: usize = 251;

/// The stored results of one run.
pub(super) struct Memo {
    sites: Mutex<HashMap<usize, Site>>,
    /// The number of sites with results, by the hash of their ID. Most lookups therefore take no lock.
    active_counts: Box<[AtomicU16; BUCKET_COUNT]>,
}

/// A subexpression whose result may be stored.
#[derive(Clone, Copy)]
pub(super) struct SiteKey<'e> {
    /// The address of a syntax node that `owner` keeps alive.
    pub id: usize,
    pub owner: &'e Expr,
    /// Contains all references and calls that the result depends on.
    pub inputs: &'e Expr,
}

struct Site {
    _owner: Expr,
    /// `None` if the site is not tracked, because it calls an impure function or its results are never reused.
    references: Option<Arc<[Reference]>>,
    /// Oldest first.
    results: Vec<Arc<StoredResult>>,
    miss_count: usize,
}

struct StoredResult {
    /// The values of the site's references.
    inputs: Vec<Value>,
    file_accesses: Vec<FileAccess>,
    value: Value,
}

/// The counters of an [`Evaluator`] before it evaluates a site.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    element_count: usize,
    file_access_count: usize,
}

impl Default for Memo {
    fn default() -> Self {
        Self { sites: Mutex::default(), active_counts: Box::new([const { AtomicU16::new(0) }; BUCKET_COUNT]) }
    }
}

/// Omits the values, which may be secret.
impl fmt::Debug for Memo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memo").finish_non_exhaustive()
    }
}

impl<'e> SiteKey<'e> {
    /// The key of the whole of `expr`, if it has a form that can be expensive.
    pub fn from_expr(expr: &'e Expr) -> Option<Self> {
        let id = match &expr.kind {
            ExprKind::Access(node) => Arc::as_ptr(node).addr(),
            ExprKind::Call(node) => Arc::as_ptr(node).addr(),
            ExprKind::Conditional(node) => Arc::as_ptr(node).addr(),
            ExprKind::For(node) => Arc::as_ptr(node).addr(),
            _ => return None,
        };
        Some(Self { id, owner: expr, inputs: expr })
    }
}

impl Memo {
    #[inline]
    fn get_active_count(&self, id: usize) -> &AtomicU16 {
        &self.active_counts[id % BUCKET_COUNT]
    }

    fn find_result(&self, id: usize, scope: &dyn Scope) -> Option<Arc<StoredResult>> {
        let references = self.sites.lock().get(&id)?.references.clone()?;
        let inputs = resolve_references(&references, scope)?;
        let mut sites = self.sites.lock();
        let site = sites.get_mut(&id)?;
        let is_match = |stored: &[Value]| stored.iter().zip(&inputs).all(|(old, new)| old.is_identical(new));
        let result = site.results.iter().rfind(|result| is_match(&result.inputs))?.clone();
        site.miss_count = 0;
        Some(result)
    }

    /// The first evaluation of a site stores nothing, so that an expression that runs once retains no memory.
    fn store_result(
        &self,
        key: SiteKey<'_>,
        scope: &dyn Scope,
        result: &Value,
        file_accesses: &[FileAccess],
    ) -> Option<()> {
        let references = match self.sites.lock().entry(key.id) {
            std::collections::hash_map::Entry::Occupied(site) => site.get().references.clone()?,
            std::collections::hash_map::Entry::Vacant(entry) => {
                let references = is_repeatable(key.inputs).then(|| key.inputs.collect_references().into());
                entry.insert(Site {
                    _owner: key.owner.clone(),
                    references,
                    results: Vec::new(),
                    miss_count: 0,
                });
                return None;
            }
        };
        let inputs = resolve_references(&references, scope);
        let mut sites = self.sites.lock();
        let site = sites.get_mut(&key.id).filter(|site| site.references.is_some())?;
        let was_active = !site.results.is_empty();
        site.miss_count += 1;
        match inputs.filter(|_| site.miss_count <= MAX_MISS_COUNT) {
            Some(inputs) => {
                site.results.drain(..(site.results.len() + 1).saturating_sub(MAX_RESULTS_PER_SITE));
                let file_accesses = file_accesses.to_vec();
                site.results.push(Arc::new(StoredResult { inputs, file_accesses, value: result.clone() }));
            }
            None => (site.references, site.results) = (None, Vec::new()),
        }
        match (was_active, site.results.is_empty()) {
            (false, false) => _ = self.get_active_count(key.id).fetch_add(1, Ordering::Relaxed),
            (true, true) => _ = self.get_active_count(key.id).fetch_sub(1, Ordering::Relaxed),
            _ => {}
        }
        Some(())
    }
}

fn resolve_references(references: &[Reference], scope: &dyn Scope) -> Option<Vec<Value>> {
    let mut values = Vec::with_capacity(2 * references.len());
    for reference in references {
        let (value, step_count) = scope.resolve_reference(reference).ok()?;
        values.extend([value, Value::number(step_count)]);
    }
    Some(values)
}

/// Whether every call in `expr` depends only on its arguments and on files.
fn is_repeatable(expr: &Expr) -> bool {
    let is_repeatable_call = |call: &FunctionCall| {
        call.provider().is_none()
            && functions::get_effect(&call.name).is_some_and(|effect| effect != Effect::Impure)
            && functions::find_function(&call.name).is_none_or(functions::Function::is_repeatable)
    };
    let mut has_varying_call = false;
    expr.visit_preorder(&mut |expr| {
        has_varying_call |= matches!(&expr.kind, ExprKind::Call(call) if !is_repeatable_call(call));
    });
    !has_varying_call
}

impl<'s> Evaluator<'s> {
    /// Returns the result of an earlier evaluation of the site `id` with the same inputs.
    #[inline]
    pub(super) fn find_memoized(&mut self, id: usize) -> Option<Value> {
        let memo = self.memo?;
        if memo.get_active_count(id).load(Ordering::Relaxed) == 0 {
            return None;
        }
        let result = memo.find_result(id, self.scope?)?;
        if result.file_accesses.iter().any(FileAccess::may_have_changed) {
            return None;
        }
        self.file_accesses.extend_from_slice(&result.file_accesses);
        Some(result.value.clone())
    }

    #[inline]
    pub(super) fn create_checkpoint(&self) -> Checkpoint {
        Checkpoint { element_count: self.element_count, file_access_count: self.file_accesses.len() }
    }

    /// Offers the `result` of an evaluation that read no loop variable, reported no error, and began at `start`.
    #[inline]
    pub(super) fn memoize(&self, key: SiteKey<'_>, start: Checkpoint, result: &Value) {
        let file_accesses = &self.file_accesses[start.file_access_count..];
        if (self.element_count - start.element_count >= MIN_ELEMENT_COUNT || !file_accesses.is_empty())
            && self.fatal_errors.is_none()
            && let Some((memo, scope)) = self.memo.zip(self.scope)
        {
            memo.store_result(key, scope, result, file_accesses);
        }
    }

    /// Counts the elements or the text of `value` as processed.
    #[inline]
    pub(super) fn count_elements(&mut self, value: &Value) {
        self.element_count += match value.as_str() {
            Some(text) => text.len() / BYTES_PER_ELEMENT,
            None => value.length().unwrap_or(0),
        };
    }

    /// Returns the memo of `scope`, unless a skipped evaluation would be observable: in the log of branches, or in a
    /// scope that has its own functions, evaluates a reference on demand or must not read files.
    pub(super) fn select_memo(scope: &'s dyn Scope) -> Option<&'s Memo> {
        let host = scope.host();
        let is_plain = scope.get_function_names().is_empty()
            && !scope.has_suppressible_errors()
            && scope.template_kind() != Some(TemplateKind::String);
        (is_plain && host.get_branch_log().is_none()).then(|| host.get_memo())
    }
}
