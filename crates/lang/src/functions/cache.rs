//! A cache of compiled regular expressions and templates, keyed by source text.

use std::cell::RefCell;
use std::rc::Rc;

/// The maximum entry count. A full cache is cleared.
const CAPACITY: usize = 1024;

/// A thread-local cache, so that hot loops take no lock.
pub(super) struct CompileCache<T>(RefCell<foldhash::HashMap<Box<str>, Rc<T>>>);

impl<T> CompileCache<T> {
    pub(super) fn new() -> Self {
        Self(RefCell::default())
    }

    /// Returns the cached result for `source`, calling `compile` on a miss.
    pub(super) fn get_or_compile<E>(
        &self,
        source: &str,
        compile: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Rc<T>, E> {
        if let Some(compiled) = self.0.borrow().get(source) {
            return Ok(Rc::clone(compiled));
        }
        let compiled = Rc::new(compile(source)?);
        let mut entries = self.0.borrow_mut();
        if entries.len() >= CAPACITY {
            entries.clear();
        }
        entries.insert(source.into(), Rc::clone(&compiled));
        Ok(compiled)
    }
}
