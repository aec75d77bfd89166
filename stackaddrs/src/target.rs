//! Addresses that select a set of objects.

use std::fmt::{self, Display};

use lang::{Diagnostic, Reference, Step};

use crate::key::MaybeKey;
use crate::parse::{Cursor, Parse, ParseError, impl_text_traits};
use crate::{Call, ComponentInstance, Key, Mode, ModuleInstance, Resource, ResourceInstance, StackInstance};

/// A module, resource or instance as written in `--target`, `moved` and `removed`.
///
/// An omitted last key matches all instances, and `[*]` matches all instances at any step.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    /// The module instance.
    pub module: ModuleInstance,
    /// The resource and its key; `None` selects the whole module.
    pub resource: Option<(Resource, Option<Key>)>,
}

impl Target {
    /// Parses the whole of `reference` as an address.
    pub fn from_reference(reference: &Reference) -> Result<Self, Box<Diagnostic>> {
        let mut text = reference.root.to_string();
        for step in &reference.steps {
            text += &match step {
                Step::Attr(name) => format!(".{name}"),
                Step::Key(key) => Key::Str(key.clone()).to_string(),
                Step::Index(index) => format!("[{index}]"),
            };
        }
        text.parse().map_err(|error: ParseError| {
            let detail =
                format!("{text} is not the address of a module or resource: expected {}.", error.expected);
            Box::new(Diagnostic::error("Invalid address", detail).at(&reference.span))
        })
    }

    /// Whether `instance` is selected.
    pub fn contains(&self, instance: &ResourceInstance) -> bool {
        match &self.resource {
            None => matches_call_prefix(self.module.steps(), instance.module.steps()),
            Some((resource, key)) => {
                *resource == instance.resource
                    && matches_last_key(key, &instance.key)
                    && matches_calls(self.module.steps(), instance.module.steps())
            }
        }
    }

    /// The resource instance that this names, if any. An omitted key names the keyless instance.
    pub fn to_instance(&self) -> Option<ResourceInstance> {
        let (resource, key) = self.resource.clone()?;
        Some(ResourceInstance { module: self.module.clone(), resource, key })
    }

    /// An address that precedes or equals every selected one, with nothing else between it and the first.
    pub fn get_lower_bound(&self) -> ResourceInstance {
        let (resource, key) =
            self.resource.clone().unwrap_or_else(|| (Resource::new(Mode::Managed, "", ""), None));
        ResourceInstance { module: self.module.clone(), resource, key }
    }

    /// Returns the key of the resource or, if there is no resource, of the last module call.
    pub(crate) fn get_last_key(&self) -> Option<&Key> {
        match &self.resource {
            Some((_, key)) => key.as_ref(),
            None => self.module.steps().last()?.key.as_ref(),
        }
    }
}

fn matches_key(pattern: &Option<Key>, key: &Option<Key>) -> bool {
    pattern == key || *pattern == Some(Key::Any)
}

fn matches_last_key(pattern: &Option<Key>, key: &Option<Key>) -> bool {
    pattern.is_none() || matches_key(pattern, key)
}

fn matches_calls(pattern: &[Call], calls: &[Call]) -> bool {
    pattern.len() == calls.len()
        && pattern.iter().zip(calls).all(|(a, b)| a.name == b.name && matches_key(&a.key, &b.key))
}

/// Whether `calls` matches `pattern` or is a descendant of a match.
fn matches_call_prefix(pattern: &[Call], calls: &[Call]) -> bool {
    let Some((last, parents)) = pattern.split_last() else { return true };
    match calls.split_at_checked(parents.len()) {
        Some((outer, [call, ..])) => {
            matches_calls(parents, outer) && last.name == call.name && matches_last_key(&last.key, &call.key)
        }
        _ => false,
    }
}

impl From<ResourceInstance> for Target {
    fn from(instance: ResourceInstance) -> Self {
        Target { module: instance.module, resource: Some((instance.resource, instance.key)) }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.resource {
            None => self.module.fmt(f),
            Some((resource, key)) => write!(f, "{}{resource}{}", self.module.as_prefix(), MaybeKey(key)),
        }
    }
}

impl Parse for Target {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let module = Parse::parse(cursor)?;
        let resource =
            if cursor.is_at_end() { None } else { Some((Parse::parse(cursor)?, Parse::parse(cursor)?)) };
        Ok(Target { module, resource })
    }
}

/// A prefix of an absolute address, from an embedded stack down to one resource instance.
///
/// Text that starts with a module or resource is relative to `component.main`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Prefix {
    /// The stack instance.
    pub stack: StackInstance,
    /// The component and the target within it. The default [`Target`] selects everything.
    pub component: Option<(Call, Target)>,
}

impl Prefix {
    /// Returns the target selected within `instance`, or `None` if `instance` does not match.
    pub fn select_target(&self, instance: &ComponentInstance) -> Option<Target> {
        let Some((call, target)) = &self.component else {
            return matches_call_prefix(self.stack.steps(), instance.stack.steps()).then(Target::default);
        };
        let matches = if *target == Target::default() { matches_last_key } else { matches_key };
        let selected = call.name == instance.name
            && matches(&call.key, &instance.key)
            && matches_calls(self.stack.steps(), instance.stack.steps());
        selected.then(|| target.clone())
    }

    /// Whether `instance` of `component` is selected.
    pub fn contains(&self, component: &ComponentInstance, instance: &ResourceInstance) -> bool {
        self.select_target(component).is_some_and(|target| target.contains(instance))
    }

    /// Returns the component instance in this prefix, if any. An omitted key names the keyless instance.
    pub fn to_component_instance(&self) -> Option<ComponentInstance> {
        let (call, _) = self.component.as_ref()?;
        Some(ComponentInstance { stack: self.stack.clone(), name: call.name.clone(), key: call.key.clone() })
    }

    /// Returns the key of the last step.
    pub(crate) fn get_last_key(&self) -> Option<&Key> {
        match &self.component {
            None => self.stack.steps().last()?.key.as_ref(),
            Some((call, target)) if *target == Target::default() => call.key.as_ref(),
            Some((_, target)) => target.get_last_key(),
        }
    }
}

impl Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.to_component_instance(), &self.component) {
            (Some(instance), Some((_, target))) => instance.qualify_item(target).fmt(f),
            _ => self.stack.fmt(f),
        }
    }
}

impl Parse for Prefix {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        // An empty argument is probably an unset shell variable, so it must not select everything.
        if cursor.is_at_end() {
            return Err(cursor.build_error("a stack, component, module or resource"));
        }
        let stack = StackInstance::parse(cursor)?;
        if cursor.is_at_end() {
            return Ok(Prefix { stack, component: None });
        }
        let call = if stack.is_root() && !cursor.is_at_keyword("component") {
            Call::new(
                crate::component::consume_unit(cursor)?.unwrap_or_else(ComponentInstance::main).name,
                None,
            )
        } else {
            cursor.expect_keyword("component")?;
            Call::parse(cursor)?
        };
        Ok(Prefix { stack, component: Some((call, Parse::parse(cursor)?)) })
    }
}

impl_text_traits!(Target, Prefix);
