//! Results that are derived from a large collection. Each instance of a block may search or convert the same one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Kind, Value};
use crate::{Marks, PathError, Type};

/// Up to this length, an operation on a collection is about as fast as its cache.
const MAX_UNCACHED_LENGTH: usize = 16;
/// The number of operations after which a result is stored, so that most collections retain no extra memory.
const UNCACHED_OPERATION_COUNT: usize = 16;

/// The cache of one collection. Boxed, since few collections ever have one.
pub(super) type CacheCell = OnceLock<Box<Cache>>;

#[derive(Default)]
pub(super) struct Cache {
    operation_count: AtomicUsize,
    /// The first index of each element.
    indexes: OnceLock<HashMap<Value, usize>>,
    /// The target type and the result of the last conversion.
    conversion: Mutex<Option<(Type, Value)>>,
    /// The top-level marks with which the collection was last registered as a secret.
    registered_marks: Mutex<Option<Marks>>,
}

impl Value {
    /// Counts an operation on a large collection, and returns its cache if operations are frequent.
    fn select_cache(&self) -> Option<&Cache> {
        let cell = match &self.kind {
            _ if self.length()? <= MAX_UNCACHED_LENGTH => return None,
            Kind::List(elements) | Kind::Set(elements) | Kind::Tuple(elements) => elements.cache(),
            Kind::Map(entries) | Kind::Object(entries) => entries.cache(),
            _ => return None,
        };
        let cache = cell.get_or_init(Box::default);
        (cache.operation_count.fetch_add(1, Ordering::Relaxed) >= UNCACHED_OPERATION_COUNT).then_some(cache)
    }

    /// Returns the index of the first element of a list, set or tuple that equals `target`, including marks.
    pub(crate) fn find_index(&self, target: &Value) -> Option<usize> {
        let elements = self.elements()?;
        let Some(cache) = self.select_cache() else {
            return elements.iter().position(|element| element == target);
        };
        let build =
            || elements.iter().cloned().enumerate().rev().map(|(index, element)| (element, index)).collect();
        cache.indexes.get_or_init(build).get(target).copied()
    }

    /// Returns the result of `convert`, which converts this collection to `ty` and ignores its top-level marks.
    pub(crate) fn get_or_convert(
        &self,
        ty: &Type,
        convert: impl FnOnce() -> Result<Value, PathError>,
    ) -> Result<Value, PathError> {
        let Some(cache) = self.select_cache() else { return convert() };
        if let Some((cached_type, converted)) = &*cache.conversion.lock()
            && cached_type == ty
        {
            return Ok(converted.clone());
        }
        convert().inspect(|converted| *cache.conversion.lock() = Some((ty.clone(), converted.clone())))
    }

    /// Calls `register`, unless it has returned before for this collection with the same marks.
    pub(crate) fn register_once(&self, register: impl FnOnce()) {
        let Some(cache) = self.select_cache() else { return register() };
        if *cache.registered_marks.lock() != Some(self.marks) {
            register();
            *cache.registered_marks.lock() = Some(self.marks);
        }
    }
}
