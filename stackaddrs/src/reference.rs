//! The objects that an expression in a stack file can reference.

use std::fmt::{self, Display};

use lang::{Diagnostic, Reference, Span, Step, Str};

use crate::StackInstance;
use crate::parse::{Cursor, Parse, ParseError, impl_text_traits};

/// An object of one stack, as that stack's expressions name it.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Referenceable {
    /// `var.NAME`
    Variable(Str),
    /// `local.NAME`
    Local(Str),
    /// `component.NAME`
    Component(Str),
    /// `stack.NAME`
    StackCall(Str),
    /// `provider.LOCAL_NAME.NAME`
    Provider { local_name: Str, name: Str },
    /// `each.key`
    EachKey,
    /// `each.value`
    EachValue,
    /// `terraform.applying`
    Applying,
    /// `_test_only_global.NAME`, which only tests can set.
    TestOnlyGlobal(Str),
}

impl Referenceable {
    /// Returns the number of steps after a reference's root that belong to this name.
    pub fn step_count(&self) -> usize {
        if matches!(self, Referenceable::Provider { .. }) { 2 } else { 1 }
    }

    /// Builds the object from `root` and the names that `next` yields. The error is the expected syntax.
    pub fn from_names(root: &str, mut next: impl FnMut() -> Option<Str>) -> Result<Self, &'static str> {
        let name = next();
        match root {
            "var" => name.map(Self::Variable).ok_or("var.NAME"),
            "local" => name.map(Self::Local).ok_or("local.NAME"),
            "component" => name.map(Self::Component).ok_or("component.NAME"),
            "stack" => name.map(Self::StackCall).ok_or("stack.NAME"),
            "_test_only_global" => name.map(Self::TestOnlyGlobal).ok_or("_test_only_global.NAME"),
            "provider" => {
                let (local_name, name) = name.zip(next()).ok_or("provider.TYPE.NAME")?;
                Ok(Self::Provider { local_name, name })
            }
            "each" => match name.as_deref() {
                Some("key") => Ok(Self::EachKey),
                Some("value") => Ok(Self::EachValue),
                _ => Err("each.key or each.value"),
            },
            "terraform" if name.as_deref() == Some("applying") => Ok(Self::Applying),
            "terraform" => Err("terraform.applying"),
            _ => Err("a name that starts with var, local, component, stack, provider, each or terraform"),
        }
    }
}

impl Display for Referenceable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Component(name) => crate::component::format_step("component", name).fmt(f),
            Self::StackCall(name) => write!(f, "stack.{name}"),
            Self::Provider { local_name, name } => write!(f, "provider.{local_name}.{name}"),
            Self::EachKey => f.write_str("each.key"),
            Self::EachValue => f.write_str("each.value"),
            Self::Applying => f.write_str("terraform.applying"),
            Self::TestOnlyGlobal(name) => write!(f, "_test_only_global.{name}"),
        }
    }
}

impl Parse for Referenceable {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let start = *cursor;
        let root = cursor.consume_name().unwrap_or_default();
        Self::from_names(root, || cursor.consume_name().map(Str::from))
            .map_err(|expected| start.build_error(expected))
    }
}

/// A reference written in a stack file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StackReference {
    /// The referenced object.
    pub target: Referenceable,
    /// The source of the reference.
    pub span: Span,
}

impl StackReference {
    /// Parses the object that `reference` starts with, without checking that it is declared.
    pub fn from_reference(reference: &Reference) -> Result<Self, Box<Diagnostic>> {
        let mut steps = reference.steps.iter();
        let next = || match steps.next() {
            Some(Step::Attr(name)) => Some(name.clone()),
            _ => None,
        };
        let target = Referenceable::from_names(&reference.root, next).map_err(|expected| {
            let detail = format!("A stack has nothing of this name. Expected {expected}.");
            Diagnostic::error("Invalid reference", detail).at(&reference.span)
        })?;
        Ok(StackReference { target, span: reference.span.clone() })
    }
}

/// An object of one stack instance, named from the root stack: `stack.a["k"].local.x`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsReference {
    /// The stack instance that declares `target`.
    pub stack: StackInstance,
    /// The referenced object.
    pub target: Referenceable,
}

impl Display for AbsReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.stack.as_prefix(), self.target)
    }
}

impl Parse for AbsReference {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let stack = StackInstance::parse(cursor)?;
        // In `stack.a.stack.b` the last step is the referenced object.
        if let (true, Some(last), Some(parent)) = (cursor.is_at_end(), stack.steps().last(), stack.parent())
            && last.key.is_none()
        {
            return Ok(AbsReference { stack: parent, target: Referenceable::StackCall(last.name.clone()) });
        }
        Ok(AbsReference { stack, target: Parse::parse(cursor)? })
    }
}

impl_text_traits!(Referenceable, AbsReference);
