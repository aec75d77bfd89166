//! Caches loop-invariant subexpressions.
//!
//! `[for name in names : contains(keys(all), name)]` would otherwise list the keys once for each name.

use foldhash::HashMap;

use super::Evaluator;
use super::memo::SiteKey;
use crate::{Expr, Value};

/// The cached results, and the loops that the current subexpression depends on.
#[derive(Default)]
pub(super) struct Invariants {
    /// The cached results, by the address of the expression.
    results: HashMap<*const Expr, CachedResult>,
    /// The unique ID of the current iteration of each enclosing loop, outermost first.
    iteration_ids: Vec<u64>,
    last_iteration_id: u64,
    read_loops: LoopSet,
}

/// A bit for each enclosing loop whose variables were read. Bit 0 is the outermost loop.
type LoopSet = u64;

struct CachedResult {
    value: Value,
    read_loops: LoopSet,
    /// The iteration of the innermost loop that was read. `value` is valid until that iteration ends.
    iteration: Option<u64>,
}

impl Invariants {
    pub fn enter_iteration(&mut self) {
        self.last_iteration_id += 1;
        self.iteration_ids.push(self.last_iteration_id);
    }

    pub fn leave_iteration(&mut self) {
        self.iteration_ids.pop();
    }

    /// Records a read of the loop variable in `slot`.
    pub fn record_slot_read(&mut self, slot: usize) {
        self.read_loops |= LoopSet::unbounded_shl(1, (slot / 2) as u32);
    }

    /// Records a call whose result may differ in each iteration.
    pub fn record_varying_call(&mut self) {
        self.read_loops = LoopSet::MAX;
    }

    fn get_innermost_iteration(&self, loops: LoopSet) -> Option<u64> {
        self.iteration_ids.get(loops.checked_ilog2()? as usize).copied()
    }
}

impl Evaluator<'_> {
    /// Calls `evaluate`, which must read no loop variable, unless an earlier evaluation of `site` had the same inputs.
    #[inline]
    pub(super) fn eval_memoized(
        &mut self,
        site: Option<SiteKey<'_>>,
        evaluate: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        if let Some(value) = site.and_then(|site| self.find_memoized(site.id)) {
            return value;
        }
        let start = self.create_checkpoint();
        let (value, ok) = self.run_checked_step(evaluate);
        if let Some(site) = site.filter(|_| ok) {
            self.memoize(site, start, &value);
        }
        value
    }

    /// Calls `evaluate`, unless a result for `expr` is cached and the loop variables that it read are
    /// unchanged.
    #[inline]
    pub(super) fn eval_cached(&mut self, expr: &Expr, evaluate: impl FnOnce(&mut Self) -> Value) -> Value {
        let depth = self.invariants.iteration_ids.len();
        if depth == 0 {
            return self.eval_memoized(SiteKey::from_expr(expr), evaluate);
        }
        if depth >= LoopSet::BITS as usize {
            return evaluate(self);
        }
        if let Some(cached) = self.invariants.results.get(&std::ptr::from_ref(expr))
            && cached.iteration == self.invariants.get_innermost_iteration(cached.read_loops)
        {
            self.invariants.read_loops |= cached.read_loops;
            return cached.value.clone();
        }
        let outer = std::mem::take(&mut self.invariants.read_loops);
        let (site, start) = (SiteKey::from_expr(expr), self.create_checkpoint());
        let memoized = site.and_then(|site| self.find_memoized(site.id));
        let is_new = memoized.is_none();
        let (value, ok) = memoized.map_or_else(|| self.run_checked_step(evaluate), |value| (value, true));
        let read = self.invariants.read_loops & ((1 << depth) - 1);
        if let Some(site) = site.filter(|_| is_new && ok && read == 0) {
            self.memoize(site, start, &value);
        }
        self.invariants.read_loops = outer | read;
        if ok && read >> (depth - 1) == 0 {
            let iteration = self.invariants.get_innermost_iteration(read);
            self.invariants
                .results
                .insert(expr, CachedResult { value: value.clone(), read_loops: read, iteration });
        }
        value
    }
}
