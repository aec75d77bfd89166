//! Splits the references of an `inputs` argument by the variable that they set.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::OnceLock;

use config::stack::Stack;
use lang::{Expr, ExprKind, Reference, Str};

/// The references of one `inputs` expression.
#[derive(Default)]
pub(crate) struct InputReferences {
    by_variable: BTreeMap<Str, Vec<Reference>>,
    /// The inverse of `by_variable`, which only ephemeral outputs need.
    variables: OnceLock<HashMap<Reference, Str>>,
    /// References that cannot be statically attributed to a variable, and so may affect any.
    unattributed: Vec<Reference>,
}

impl InputReferences {
    /// Analyzes `inputs`, descending into object literals, `merge` calls, conditionals and the locals of `stack`.
    pub fn new(inputs: Option<&Expr>, stack: &Stack) -> Self {
        let mut references = Self::default();
        let mut visited_locals = HashSet::new();
        let mut pending = Vec::from_iter(inputs);
        while let Some(expr) = pending.pop() {
            match &expr.kind {
                ExprKind::Object(object) | ExprKind::JsonObject(object) => {
                    object.items.iter().for_each(|item| references.add_item(&item.key, &item.value));
                }
                ExprKind::Group(inner) => pending.push(inner),
                ExprKind::JsonString(string) => pending.push(&string.template),
                ExprKind::Call(call) if call.name == "merge" && call.namespace.is_empty() => {
                    pending.extend(&call.args);
                }
                ExprKind::Conditional(conditional) => {
                    references.unattributed.extend(conditional.condition.collect_references());
                    pending.extend([&conditional.then, &conditional.otherwise]);
                }
                ExprKind::Variable(variable)
                    if variable.reference.root == "local"
                        && variable.reference.steps.len() == 1
                        && let Some(name) = variable.reference.get_attr(0)
                        && let Some(local) = stack.locals.get(name) =>
                {
                    pending.extend(visited_locals.insert(name).then_some(&local.expr));
                }
                _ => references.unattributed.extend(expr.collect_references()),
            }
        }
        references
    }

    /// The references that may affect the variable `name`.
    pub fn get(&self, name: &Str) -> impl Iterator<Item = &Reference> {
        self.by_variable.get(name).into_iter().flatten().chain(&self.unattributed)
    }

    /// Whether `reference`, which is identified by its span, affects only a variable other than `name`.
    pub fn sets_other_variable(&self, reference: &Reference, name: &Str) -> bool {
        let variables = self.variables.get_or_init(|| {
            let by_variable = self.by_variable.iter();
            by_variable
                .flat_map(|(name, references)| {
                    references.iter().map(|reference| (reference.clone(), name.clone()))
                })
                .collect()
        });
        variables.get(reference).is_some_and(|other| other != name)
    }

    fn add_item(&mut self, key: &Expr, value: &Expr) {
        let references = match key.as_constant().and_then(|key| key.as_string()) {
            Some(name) => self.by_variable.entry(name.clone()).or_default(),
            None => &mut self.unattributed,
        };
        references.extend(key.collect_references().into_iter().chain(value.collect_references()));
    }
}
