//! Records how the engine interprets source files, for an editor.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{BodySpec, Expr, ParseCache, Span, Str, Value};

/// The values of the expressions and the expected items of the bodies in the files that were created with
/// [`SourceFile::logged`](crate::SourceFile::logged).
#[derive(Default)]
pub struct SourceLog {
    /// Whether a file with syntax errors is parsed to its valid parts, without diagnostics.
    pub(crate) tolerates_syntax_errors: bool,
    pub(crate) parse_cache: Arc<ParseCache>,
    /// By file name and start offset.
    values: Mutex<HashMap<(Str, usize), Value>>,
    expected_items: Mutex<HashMap<BodyKey, Vec<ExpectedItem>>>,
}

/// A file name, and the start offset of a block or `None` for the top level.
type BodyKey = (Str, Option<usize>);

/// An argument or block type that a decoder accepts in a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExpectedItem {
    /// The argument's name or the block's type.
    pub name: Str,
    /// The names of a block's labels; `None` for an argument.
    pub labels: Option<Vec<Str>>,
}

impl SourceLog {
    /// Creates a log whose files are parsed to their valid parts, without reporting syntax errors.
    pub fn with_syntax_recovery() -> Self {
        Self { tolerates_syntax_errors: true, ..Self::default() }
    }

    /// Makes the files of this log reuse the blocks of the earlier versions in `parse_cache`, and replace those.
    #[must_use]
    pub fn with_parse_cache(self, parse_cache: Arc<ParseCache>) -> Self {
        Self { parse_cache, ..self }
    }

    /// Returns the value of `expr`, which must be the whole value of an argument. It is unknown if evaluations
    /// disagreed, and `None` if none succeeded.
    pub fn get_value(&self, expr: &Expr) -> Option<Value> {
        self.values.lock().get(&(expr.span.file().name.clone(), expr.span.range().start)).cloned()
    }

    /// Returns the items that were expected in the block at `block_start` of `file_name`, or at its top level.
    pub fn get_expected_items(&self, file_name: &str, block_start: Option<usize>) -> Vec<ExpectedItem> {
        self.expected_items.lock().get(&(file_name.into(), block_start)).cloned().unwrap_or_default()
    }

    pub(crate) fn record_value(&self, span: &Span, value: &Value) {
        match self.values.lock().entry((span.file().name.clone(), span.range().start)) {
            Entry::Vacant(entry) => drop(entry.insert(value.clone())),
            Entry::Occupied(mut entry) if entry.get() != value => {
                let earlier = entry.get();
                let ty = if earlier.ty().has_dynamic() { value.ty() } else { earlier.ty() };
                entry.insert(Value::unknown(ty).with_marks(earlier.deep_marks() | value.deep_marks()));
            }
            Entry::Occupied(_) => {}
        }
    }

    pub(crate) fn record_spec(&self, body_span: &Span, spec: &BodySpec<'_>) {
        let arguments = spec.attributes.iter().chain(spec.required).map(|name| (name, None));
        let blocks = spec.blocks.iter().map(|(name, labels)| (name, Some(labels)));
        let items = arguments.chain(blocks).map(|(name, labels)| ExpectedItem {
            name: Str::from(*name),
            labels: labels.map(|labels| labels.iter().copied().map(Str::from).collect()),
        });
        let block_start = Some(body_span.range()).filter(|range| !range.is_empty()).map(|range| range.start);
        let key = (body_span.file().name.clone(), block_start);
        self.expected_items.lock().entry(key).or_default().extend(items);
    }
}
