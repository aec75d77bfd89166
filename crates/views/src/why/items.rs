//! Selects the items of an object expression by key. Each instance of a block selects one item of its `for_each`, so
//! a linear search would be quadratic in total.

use std::cell::RefCell;

use foldhash::HashMap;
use lang::{Expr, ExprKind, ObjectItem, Step, Str};

use super::values::PathPattern;

/// An object with at most this many items is searched without an index.
const MAX_SEARCHED_ITEMS: usize = 16;

/// The item indices of one object, by key. `None` stands for the keys that are not constant.
type IndicesByKey = HashMap<Option<Str>, Vec<usize>>;

/// An index for each large object, by the address of its items, which the stored expression keeps allocated.
#[derive(Default)]
pub(super) struct ItemIndex(RefCell<HashMap<*const ObjectItem, (Expr, IndicesByKey)>>);

impl ItemIndex {
    /// Returns the items of `object` whose key may equal `name`. A `name` of `None` matches any key.
    pub fn select_items<'e>(&self, object: &'e Expr, name: Option<&Str>) -> Vec<&'e ObjectItem> {
        let items = object.as_map().unwrap_or_default();
        let Some(name) = name else { return items.iter().collect() };
        if items.len() <= MAX_SEARCHED_ITEMS {
            return items
                .iter()
                .filter(|item| get_constant_key(item).is_none_or(|key| key == name))
                .collect();
        }
        let mut objects = self.0.borrow_mut();
        let (_, indices) = objects.entry(items.as_ptr()).or_insert_with(|| {
            let mut indices = IndicesByKey::default();
            for (index, item) in items.iter().enumerate() {
                indices.entry(get_constant_key(item).cloned()).or_default().push(index);
            }
            (object.clone(), indices)
        });
        let selected = [indices.get(&None), indices.get(&Some(name.clone()))];
        selected.into_iter().flatten().flatten().map(|index| &items[*index]).collect()
    }

    /// Returns the innermost subexpression of `expr` that produces the value at `path`, and the remaining path.
    pub fn narrow_expression<'e>(&self, expr: &'e Expr, path: &PathPattern) -> (&'e Expr, PathPattern) {
        let inner = match (&expr.kind, path.0.first()) {
            (ExprKind::Group(inner), _) => return self.narrow_expression(inner, path),
            (ExprKind::JsonString(string), _) => return self.narrow_expression(&string.template, path),
            (_, Some(Some(Step::Index(index)))) => expr.as_list().and_then(|items| items.get(*index)),
            (_, Some(Some(Step::Attr(name) | Step::Key(name)))) => {
                let mut items = self.select_items(expr, Some(name)).into_iter();
                items.rfind(|item| get_constant_key(item).is_some()).map(|item| &item.value)
            }
            _ => None,
        };
        inner.map_or_else(|| (expr, path.clone()), |inner| self.narrow_expression(inner, &path.skip(1)))
    }
}

fn get_constant_key(item: &ObjectItem) -> Option<&Str> {
    item.key.as_constant()?.as_string()
}
