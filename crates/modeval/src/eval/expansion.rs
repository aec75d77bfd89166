//! Evaluates `count`, `for_each` and `enabled`.

use config::module::Repetition;
use lang::{Diagnostic, Marks, Phase, Span, Str, Type, Value, convert_value};
use stackaddrs::Key;

use super::{Bindings, EvalContext, Outcome, Presence, RepetitionData, convert_enabled};
use crate::Role;
use crate::program::{Item, NodeId};

/// The maximum instance count of one block, and of all resources of a module tree combined.
pub const MAX_INSTANCES: usize = 1_000_000;

/// The instances of one block in one frame.
pub(crate) enum Expansion {
    Single,
    /// `enabled` is false.
    Disabled,
    Count(u64),
    /// Sorted by key.
    ForEach(Vec<(Str, Value)>),
    /// The instance keys are unknown. Holds the `count` or `each` values of the placeholder instance.
    Unknown(RepetitionData),
}

impl Expansion {
    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown(_))
    }

    /// Iterates over the instances in key order. An unknown expansion yields one
    /// placeholder with a wildcard key.
    pub fn iter_instances(&self) -> Box<dyn Iterator<Item = (Option<Key>, RepetitionData)> + Send + '_> {
        match self {
            Self::Single => Box::new(std::iter::once((None, RepetitionData::None))),
            Self::Disabled => Box::new(std::iter::empty()),
            Self::Count(count) => Box::new(
                (0..*count)
                    .map(|index| Some(Key::Int(index)))
                    .map(|key| (key.clone(), RepetitionData::from_key(&key))),
            ),
            Self::ForEach(items) => Box::new(
                items.iter().map(|(key, value)| (Some(Key::Str(key.clone())), build_each_item(key, value))),
            ),
            Self::Unknown(each) => Box::new(std::iter::once((Some(Key::Any), each.clone()))),
        }
    }

    pub fn find_instance(&self, key: &Option<Key>) -> Presence<RepetitionData> {
        match (self, key) {
            (Self::Unknown(_), _) => Presence::Undecided,
            (Self::Single, None) => Presence::Present(RepetitionData::None),
            (Self::Count(count), Some(Key::Int(index))) if index < count => {
                Presence::Present(RepetitionData::from_key(key))
            }
            (Self::ForEach(items), Some(Key::Str(key))) => {
                match items.binary_search_by(|(known, _)| known.cmp(key)) {
                    Ok(position) => Presence::Present(build_each_item(key, &items[position].1)),
                    Err(_) => Presence::Absent,
                }
            }
            _ => Presence::Absent,
        }
    }

    /// Builds the value of the block from its instance `values`, which are in key order.
    pub fn assemble_value(&self, mut values: Vec<Value>) -> Value {
        match self {
            Self::Single => values.pop().unwrap_or_else(|| Value::unknown(Type::Dynamic)),
            Self::Disabled => Value::null(Type::Dynamic),
            Self::Count(_) => Value::tuple(values),
            Self::ForEach(items) => Value::object(items.iter().map(|(key, _)| key.clone()).zip(values)),
            Self::Unknown(_) => Value::unknown(Type::Dynamic),
        }
    }
}

fn build_each_item(key: &Str, value: &Value) -> RepetitionData {
    RepetitionData::Item { key: Value::string(key.clone()), value: value.clone() }
}

impl EvalContext {
    /// Returns the expansion of the resource or module call `node` in this frame.
    pub async fn get_expansion(&self, node: NodeId) -> Outcome<&Expansion> {
        self.unwrap_promise(
            self.frame
                .get_promises(node)
                .expansion
                .get_or_run(|| self.with_node(node).expand_block(node))
                .await,
        )
    }

    fn expand_block(self, node: NodeId) -> futures::future::BoxFuture<'static, Outcome<Expansion>> {
        Box::pin(async move {
            if self.find_replacement_outputs().is_some() {
                return Ok(Expansion::Count(0));
            }
            if matches!(&self.node(node).item, Item::Call(decl) if !decl.depends_on.is_empty()) {
                self.run.evaluator.clone().wait_for_dependencies(&self, node).await;
            }
            let repetition = self.node(node).item.repetition();
            let Some(expr) = repetition.expr() else { return Ok(Expansion::Single) };
            let value = self.evaluate_expression(expr, &Bindings::default()).await?;
            let known = match repetition {
                Repetition::Count(_) => {
                    convert_count(&value, &expr.span).map(|count| count.map(Expansion::Count))
                }
                Repetition::Enabled(_) => self.expand_enabled(&value, &expr.span),
                _ => convert_for_each(&value, &expr.span).map(|items| items.map(Expansion::ForEach)),
            };
            let known = known.map_err(|error| self.report_error(error))?;
            if known.is_none() {
                self.check_deferral_is_allowed(repetition, &expr.span)?;
            }
            let expansion = known.unwrap_or_else(|| Expansion::Unknown(RepetitionData::unknown(repetition)));
            self.count_instances(node, expansion.iter_instances().size_hint().0, &expr.span)?;
            Ok(expansion)
        })
    }

    fn expand_enabled(&self, value: &Value, span: &Span) -> Result<Option<Expansion>, Diagnostic> {
        match convert_enabled(value, span)? {
            Some(is_enabled) => Ok(Some(if is_enabled { Expansion::Single } else { Expansion::Disabled })),
            None if self.requires_known_selection() => {
                let detail = "`enabled` must be known when planning, but it depends on a value that is known only \
                              after apply.";
                Err(Diagnostic::error("Invalid enabled argument", detail).at(span))
            }
            None => Ok(None),
        }
    }

    /// Whether an unknown `enabled` argument or provider instance key is an error, as in OpenTofu. A stack's
    /// component and a placeholder module instance defer the block instead.
    pub(super) fn requires_known_selection(&self) -> bool {
        self.run.phase == Phase::Plan
            && !self.run.evaluator.is_refresh()
            && self.program().role == Role::Root
            && !self.frame.addr.has_unknown_key()
    }
}

fn convert_count(value: &Value, span: &Span) -> Result<Option<u64>, Diagnostic> {
    let invalid = |detail: String| Diagnostic::error("Invalid count argument", detail).at(span);
    if value.deep_marks().contains(Marks::EPHEMERAL) {
        return Err(invalid(
            "count cannot be ephemeral, because instances must be the same at apply.".into(),
        ));
    }
    let value = convert_value(value, &Type::Number)
        .map_err(|error| invalid(format!("count must be a number: {error}.")))?;
    if !value.is_known() {
        return Ok(None);
    }
    let number = value.as_number().ok_or_else(|| invalid("count must be a number, not null.".into()))?;
    if number.is_negative() || !number.is_integer() {
        return Err(invalid("count must be a whole number, zero or more.".into()));
    }
    let count = number.to_u64().filter(|count| *count <= MAX_INSTANCES as u64);
    count.map(Some).ok_or_else(|| build_instance_limit_error(span))
}

/// Converts a `for_each` argument to key-value pairs sorted by key. Returns `None` if the keys are unknown.
pub fn convert_for_each(value: &Value, span: &Span) -> Result<Option<Vec<(Str, Value)>>, Diagnostic> {
    let invalid = |detail: &str| Err(Diagnostic::error("Invalid for_each argument", detail).at(span));
    // An untyped unknown may be marked only because a nested value is sensitive.
    if !value.is_known() && value.is_untyped() {
        return Ok(None);
    }
    if value.marks().contains(Marks::EPHEMERAL) {
        return invalid("for_each cannot be ephemeral, because instance keys are stored.");
    }
    if value.marks().contains(Marks::SENSITIVE) {
        return invalid("for_each cannot be sensitive, because instance keys are shown in addresses.");
    }
    if value.is_null() {
        return invalid("for_each must be a map or a set of strings, not null.");
    }
    if value.length().is_some_and(|length| length > MAX_INSTANCES) {
        return Err(build_instance_limit_error(span));
    }
    if let Some(entries) = value.entries() {
        return Ok(Some(entries.to_vec()));
    }
    match value.ty() {
        Type::Map(_) | Type::Object(_) => Ok(None),
        Type::Set(_) if value.length() == Some(0) => Ok(Some(Vec::new())),
        Type::Set(element) if !matches!(*element, Type::String | Type::Dynamic) => {
            invalid(&format!("A for_each set must hold strings, not values of type {element}."))
        }
        Type::Set(_) if !value.is_wholly_known() => Ok(None),
        Type::Set(_) => {
            let members = value.elements().unwrap_or_default().iter();
            let items: Option<Vec<_>> =
                members.map(|member| Some((member.as_string()?.clone(), member.clone()))).collect();
            let Some(mut items) = items else { return invalid("A for_each set cannot hold null.") };
            items.sort_by(|(left, _), (right, _)| left.cmp(right));
            Ok(Some(items))
        }
        Type::List(_) | Type::Tuple(_) => {
            invalid("for_each must be a map or a set of strings, not a list. Try toset().")
        }
        other => {
            invalid(&format!("for_each must be a map or a set of strings, not a value of type {other}."))
        }
    }
}

fn build_instance_limit_error(span: &Span) -> Diagnostic {
    Diagnostic::error("Too many instances", format!("One block may have at most {MAX_INSTANCES} instances."))
        .at(span)
}
