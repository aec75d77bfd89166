//! Finds where an input, or a part of its value, is written, so that an error can point at it.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Expr, ExprKind, ObjectItem, Span, Step, Str};

use crate::Local;

/// The maximum number of references to local values that one search follows. Local values may form a cycle.
const MAX_FOLLOWED_LOCALS: usize = 64;

/// The local values of one module, stack or set of deployment files.
pub type Locals = BTreeMap<Str, Arc<Local>>;

/// The keys and values of an `inputs` argument. No span that it returns lets a diagnostic quote a secret.
pub struct InputSources<'a> {
    inputs: &'a Expr,
    locals: &'a Locals,
    items: BTreeMap<&'a str, &'a ObjectItem>,
    /// The expressions that may contain the value of a secret variable as a literal.
    secret_spans: Vec<&'a Span>,
}

impl<'a> InputSources<'a> {
    /// Indexes `inputs`. `secret_names` are the sensitive and ephemeral variables, in sorted order.
    pub fn new(inputs: &'a Expr, locals: &'a Locals, secret_names: &[&str]) -> Self {
        let mut members = Vec::new();
        Search::new(locals).collect_members(inputs, &mut members);
        let (mut items, mut secret_spans) = (BTreeMap::new(), Vec::new());
        for member in members {
            let secret = match member {
                Member::Item(name, item) => {
                    items.insert(name, item);
                    secret_names.binary_search(&name).is_ok().then_some(&item.value)
                }
                Member::Computed(expr) => {
                    items.clear();
                    (!secret_names.is_empty()).then_some(expr)
                }
            };
            secret_spans.extend(secret.filter(|expr| expr.as_reference().is_none()).map(|expr| &expr.span));
        }
        Self { inputs, locals, items, secret_spans }
    }

    /// Returns the span of the key `name`, or of the whole argument if the key is computed.
    pub fn find_key(&self, name: &str) -> Span {
        self.protect_span(self.items.get(name).map_or(&self.inputs.span, |item| &item.key.span))
    }

    /// Returns the span of the innermost expression that contains the part at `path` of the input `name`.
    pub fn find_value(&self, name: &str, path: &[Step]) -> Span {
        let value = self.items.get(name).map(|item| find_value_part(&item.value, path, self.locals));
        self.protect_span(&value.unwrap_or(self.inputs).span)
    }

    /// Whether the text of the argument may contain a secret.
    pub fn may_contain_secret(&self) -> bool {
        !self.secret_spans.is_empty()
    }

    fn protect_span(&self, span: &Span) -> Span {
        let shares_line = |secret: &&Span| {
            secret.file_name() == span.file_name()
                && (secret.start().line..=secret.end().line).contains(&span.start().line)
        };
        if self.secret_spans.iter().any(shares_line) { span.to_secret() } else { span.clone() }
    }
}

/// Returns the innermost expression that contains the part at `path` of the value of `expr`.
pub fn find_value_part<'a>(expr: &'a Expr, path: &[Step], locals: &'a Locals) -> &'a Expr {
    let mut search = Search::new(locals);
    let innermost = path.iter().try_fold(expr, |parent, step| search.find_child(parent, step).ok_or(parent));
    innermost.unwrap_or_else(|parent| parent)
}

/// A contribution to an object. A later one overrides an earlier one.
enum Member<'a> {
    Item(&'a str, &'a ObjectItem),
    /// An expression whose keys are not known without evaluating it.
    Computed(&'a Expr),
}

struct Search<'a> {
    locals: &'a Locals,
    followed_count: usize,
}

impl<'a> Search<'a> {
    fn new(locals: &'a Locals) -> Self {
        Self { locals, followed_count: 0 }
    }

    fn find_child(&mut self, parent: &'a Expr, step: &Step) -> Option<&'a Expr> {
        let name = match step {
            Step::Index(index) => return self.resolve_expression(parent).as_list()?.get(*index),
            Step::Attr(name) | Step::Key(name) => name,
        };
        let mut members = Vec::new();
        self.collect_members(parent, &mut members);
        let mut effective = members.into_iter().rev().map_while(|member| match member {
            Member::Item(key, item) => Some((key, &item.value)),
            Member::Computed(_) => None,
        });
        effective.find(|(key, _)| *key == &**name).map(|(_, value)| value)
    }

    fn collect_members(&mut self, expr: &'a Expr, members: &mut Vec<Member<'a>>) {
        let expr = self.resolve_expression(expr);
        match (&expr.kind, expr.as_map()) {
            (_, Some(items)) => members.extend(items.iter().map(|item| {
                match item.key.as_constant().and_then(|key| key.as_str()) {
                    Some(name) => Member::Item(name, item),
                    None => Member::Computed(&item.value),
                }
            })),
            (ExprKind::Call(call), _) if &*call.name == "merge" && !call.expand_final => {
                call.args.iter().for_each(|argument| self.collect_members(argument, members));
            }
            _ => members.push(Member::Computed(expr)),
        }
    }

    /// Follows parentheses, conversions that keep the order of elements, and references to local values.
    fn resolve_expression(&mut self, expr: &'a Expr) -> &'a Expr {
        let inner = match &expr.kind {
            ExprKind::Group(inner) => Some(&**inner),
            ExprKind::JsonString(string) => Some(&string.template),
            ExprKind::Call(call) if matches!(&*call.name, "tomap" | "tolist") => call.args.first(),
            ExprKind::Variable(variable) if &*variable.reference.root == "local" => {
                self.follow_local(&variable.reference.steps)
            }
            _ => None,
        };
        inner.map_or(expr, |inner| self.resolve_expression(inner))
    }

    fn follow_local(&mut self, steps: &[Step]) -> Option<&'a Expr> {
        self.followed_count += 1;
        let (first, rest) = steps.split_first().filter(|_| self.followed_count <= MAX_FOLLOWED_LOCALS)?;
        let local = self.locals.get(first.name()?)?;
        rest.iter().try_fold(&local.expr, |parent, step| self.find_child(parent, step))
    }
}
