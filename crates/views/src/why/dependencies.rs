//! Static analysis of the references and function calls that the value at a path in an expression depends on.

use std::rc::Rc;

use lang::{AccessKind, AccessStep, Expr, ExprKind, For, FunctionCall, Step, Str};

use super::items::ItemIndex;
use super::scope::Scope;
use super::values::PathPattern;

/// Functions whose result at a path comes from an argument at the same path.
const PATH_PRESERVING_FUNCTIONS: [&str; 7] =
    ["merge", "try", "coalesce", "tomap", "tolist", "sensitive", "nonsensitive"];

pub(super) struct Dependencies<'e> {
    /// The root name of each reference, and the path after it.
    pub references: Vec<(&'e Str, PathPattern)>,
    pub calls: Vec<&'e FunctionCall>,
    items: Rc<ItemIndex>,
}

/// An enclosing `for` expression, and the key of the selected element if it is known.
#[derive(Clone)]
struct Loop<'e> {
    collection: &'e Expr,
    element: Option<Step>,
}

impl<'e> Dependencies<'e> {
    pub fn from_expression(
        scope: &Scope<'_>,
        expr: &'e Expr,
        path: &PathPattern,
        items: Rc<ItemIndex>,
    ) -> Self {
        let mut dependencies = Self { references: Vec::new(), calls: Vec::new(), items };
        dependencies.add_expression(scope, &[], expr, path);
        dependencies
    }

    fn add_expression(&mut self, scope: &Scope<'_>, loops: &[Loop<'e>], expr: &'e Expr, path: &PathPattern) {
        let whole = &PathPattern::default();
        let mut add = |expr, path: &PathPattern| self.add_expression(scope, loops, expr, path);
        match &expr.kind {
            _ if expr.as_constant().is_some() => {}
            ExprKind::Literal(_) | ExprKind::BareKey(_) | ExprKind::Invalid(_) => {}
            ExprKind::Variable(variable) => {
                let steps = PathPattern::from_steps(&variable.reference.steps).join(path);
                self.references.push((&variable.reference.root, steps));
            }
            // Each loop binds two slots: the key, which `add_for_expression` handles, and then the value.
            ExprKind::Bound { slot, .. } => {
                if let Some(Loop { collection, element }) = loops.get(slot / 2).filter(|_| slot % 2 == 1) {
                    self.add_expression(
                        scope,
                        &loops[..slot / 2],
                        collection,
                        &PathPattern(vec![element.clone()]).join(path),
                    );
                }
            }
            ExprKind::Access(access) => {
                let mut keys = Vec::new();
                add(&access.source, &build_access_path(scope, &access.steps, path, &mut keys));
                keys.into_iter().for_each(|key| add(key, whole));
            }
            ExprKind::Tuple(tuple) => tuple.items.iter().for_each(|item| add(item, &path.skip(1))),
            ExprKind::Object(_) | ExprKind::JsonObject(_) => {
                for item in self.items.select_items(expr, path.get_name(0)) {
                    self.add_expression(scope, loops, &item.key, whole);
                    self.add_expression(scope, loops, &item.value, &path.skip(1));
                }
            }
            ExprKind::JsonString(string) => add(&string.template, path),
            ExprKind::Group(inner) => add(inner, path),
            ExprKind::Call(call) => {
                let is_transparent =
                    PATH_PRESERVING_FUNCTIONS.contains(&call.name.as_str()) && !call.expand_final;
                call.args
                    .iter()
                    .for_each(|argument| add(argument, if is_transparent { path } else { whole }));
                self.calls.push(call);
            }
            ExprKind::Conditional(choice) => {
                add(&choice.condition, whole);
                [&choice.then, &choice.otherwise].into_iter().for_each(|branch| add(branch, path));
            }
            ExprKind::For(for_expr) => self.add_for_expression(scope, loops, for_expr, path),
            ExprKind::Unary(_, inner) | ExprKind::Join(inner) => add(inner, whole),
            ExprKind::Binary(binary) => {
                [&binary.left, &binary.right].into_iter().for_each(|side| add(side, whole))
            }
            ExprKind::Template(parts) => parts.iter().for_each(|part| add(part, whole)),
        }
    }

    fn add_for_expression(
        &mut self,
        scope: &Scope<'_>,
        loops: &[Loop<'e>],
        for_expr: &'e For,
        path: &PathPattern,
    ) {
        let is_own_key =
            |key: &Expr| matches!(key.kind, ExprKind::Bound { slot, .. } if slot == 2 * loops.len());
        let element =
            path.0.first().filter(|_| for_expr.key.as_ref().is_some_and(is_own_key)).cloned().flatten();
        let inner = [loops, &[Loop { collection: &for_expr.collection, element: element.clone() }]].concat();
        self.add_expression(scope, &inner, &for_expr.value, &path.skip(1 + usize::from(for_expr.grouped)));
        for_expr
            .key
            .iter()
            .chain(&for_expr.condition)
            .for_each(|expr| self.add_expression(scope, &inner, expr, &PathPattern::default()));
        let mut uses_value = false;
        for expr in for_expr.key.iter().chain([&for_expr.value]).chain(&for_expr.condition) {
            expr.visit_preorder(&mut |inner_expr| {
                uses_value |=
                    matches!(inner_expr.kind, ExprKind::Bound { slot, .. } if slot == 2 * loops.len() + 1)
            });
        }
        // A dependency on an element's value already covers added and removed elements.
        if !uses_value {
            self.add_expression(
                scope,
                loops,
                &for_expr.collection,
                &PathPattern(element.into_iter().map(Some).collect()),
            );
        }
    }
}

/// Returns the path of `steps` followed by `rest`. Appends the index expressions of `steps` to `keys`.
fn build_access_path<'e>(
    scope: &Scope<'_>,
    steps: &'e [AccessStep],
    rest: &PathPattern,
    keys: &mut Vec<&'e Expr>,
) -> PathPattern {
    let Some((first, others)) = steps.split_first() else { return rest.clone() };
    let rest = build_access_path(scope, others, rest, keys);
    match &first.kind {
        AccessKind::Attr(name) => PathPattern::from_steps(&[Step::Attr(name.clone())]).join(&rest),
        AccessKind::Index(key) => {
            keys.push(key);
            PathPattern(vec![scope.resolve_index_step(key)]).join(&rest)
        }
        AccessKind::Splat(inner) => {
            PathPattern(vec![None]).join(&build_access_path(scope, inner, &rest.skip(1), keys))
        }
    }
}
