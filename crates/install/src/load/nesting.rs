//! Memoizes finished trees, and rejects cyclic or oversized ones.

use std::collections::HashMap;
use std::sync::Arc;

use config::early::EarlyReads;
use fetch::MAX_CALLS;

/// The maximum depth of module calls below a root module.
pub const MAX_MODULE_DEPTH: usize = 100;

/// The maximum depth of embedded stacks below the root stack.
pub const MAX_STACK_DEPTH: usize = 20;

/// The trees of one kind: those being built, outermost first, and those finished.
pub(super) struct Nesting<T> {
    max_depth: usize,
    open: Vec<(String, TreeSize)>,
    /// By directory. A directory has several trees if its sources depend on variables.
    finished: HashMap<String, Vec<(Arc<T>, TreeSize, EarlyReads)>>,
    overflowed: bool,
}

/// The depth of a tree, and its number of call paths.
#[derive(Clone, Copy, Default)]
struct TreeSize {
    depth: usize,
    call_count: usize,
}

/// The reason that a call is rejected.
#[derive(Debug, thiserror::Error)]
pub(super) enum NestingError {
    #[error("A directory may not call itself, directly or not: {0}.")]
    Cycle(String),
    #[error("Calls may nest at most {0} deep.")]
    TooDeep(usize),
    #[error("One tree may contain at most {MAX_CALLS} calls, counting each path to a directory separately.")]
    TooManyCalls,
}

impl<T> Nesting<T> {
    pub(super) fn new(max_depth: usize) -> Self {
        Self { max_depth, open: Vec::new(), finished: HashMap::new(), overflowed: false }
    }

    /// Whether [`NestingError::TooManyCalls`] has been returned, after which no call should be followed.
    pub(super) fn has_overflowed(&self) -> bool {
        self.overflowed
    }

    /// Returns a finished tree of `dir` whose inputs `is_reusable` accepts. If there is none, the caller must build
    /// one and pass it to [`leave_tree`](Self::leave_tree).
    pub(super) fn enter_tree(
        &mut self,
        dir: &str,
        is_reusable: impl Fn(&EarlyReads) -> bool,
    ) -> Result<Option<Arc<T>>, NestingError> {
        if let Some(first) = self.open.iter().position(|(open, _)| open == dir) {
            let dirs: Vec<&str> = self.open[first..].iter().map(|(open, _)| &**open).chain([dir]).collect();
            return Err(NestingError::Cycle(dirs.join(" → ")));
        }
        let mut candidates = self.finished.get(dir).into_iter().flatten();
        let finished = candidates
            .find(|(.., reads)| is_reusable(reads))
            .map(|(tree, size, _)| (Arc::clone(tree), *size));
        if self.open.len() + finished.as_ref().map_or(0, |(_, size)| size.depth) > self.max_depth {
            return Err(NestingError::TooDeep(self.max_depth));
        }
        if self.open.iter().map(|(_, size)| size.call_count + 1).sum::<usize>() > MAX_CALLS {
            self.overflowed = true;
            return Err(NestingError::TooManyCalls);
        }
        match &finished {
            Some((_, size)) => self.add_child_size(*size),
            None => self.open.push((dir.into(), TreeSize::default())),
        }
        Ok(finished.map(|(tree, _)| tree))
    }

    /// Finishes the innermost open `tree`, whose sources depend on `reads`.
    pub(super) fn leave_tree(&mut self, tree: T, reads: EarlyReads) -> Arc<T> {
        let tree = Arc::new(tree);
        if let Some((dir, size)) = self.open.pop() {
            self.add_child_size(size);
            self.finished.entry(dir).or_default().push((Arc::clone(&tree), size, reads));
        }
        tree
    }

    fn add_child_size(&mut self, child: TreeSize) {
        if let Some((_, parent)) = self.open.last_mut() {
            parent.depth = parent.depth.max(child.depth + 1);
            parent.call_count += child.call_count + 1;
        }
    }
}
