//! Components and stack outputs, and addresses inside a component.

use std::fmt::{self, Display};

use lang::Str;

use crate::key::MaybeKey;
use crate::parse::{Address, Cursor, Parse, ParseError, impl_text_traits};
use crate::{Key, StackInstance, StackPath};

/// Precedes the path in the name of a unit's component. No block label starts with it.
const UNIT_PREFIX: &str = "./";

/// One instance of a component, which has its own state: `stack.a["k"].component.c["j"]`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ComponentInstance {
    /// The enclosing stack instance.
    pub stack: StackInstance,
    /// The block's label.
    pub name: Str,
    /// The instance key; `None` without `for_each`.
    pub key: Option<Key>,
}

impl ComponentInstance {
    /// `component.main`, the only component of a plain root module.
    pub fn main() -> Self {
        ComponentInstance { stack: StackInstance::root(), name: "main".into(), key: None }
    }

    /// Whether this is [`ComponentInstance::main`].
    pub fn is_main(&self) -> bool {
        self.stack.is_root() && &*self.name == "main" && self.key.is_none()
    }

    /// The component of the unit at the relative `path`: `unit["PATH"]`.
    pub fn from_unit_path(path: &str) -> Self {
        let name = Str::from(format!("{UNIT_PREFIX}{path}")).into_normalized();
        ComponentInstance { stack: StackInstance::root(), name, key: None }
    }

    /// Returns the path of the unit, if this is the component of one.
    pub fn get_unit_path(&self) -> Option<&str> {
        self.name.strip_prefix(UNIT_PREFIX)
    }

    /// The address without its last key.
    pub fn to_component(&self) -> Component {
        Component { stack: self.stack.clone(), name: self.name.clone() }
    }

    /// Whether its key, or the key of an enclosing stack, is [`Key::Any`].
    pub fn has_unknown_key(&self) -> bool {
        self.key == Some(Key::Any) || self.stack.has_unknown_key()
    }

    /// Returns the absolute address of `item` inside this instance.
    pub fn qualify_item<T>(&self, item: T) -> InComponent<T> {
        InComponent { component: self.clone(), item }
    }
}

impl Display for ComponentInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.stack.as_prefix(), format_step("component", &self.name), MaybeKey(&self.key))
    }
}

/// Formats `keyword.NAME`, or `unit["PATH"]` if `name` is that of a unit's component.
pub(crate) fn format_step(keyword: &str, name: &str) -> impl Display {
    fmt::from_fn(move |f| match name.strip_prefix(UNIT_PREFIX) {
        Some(path) => write!(f, "unit{}", Key::Str(path.into())),
        None => write!(f, "{keyword}.{name}"),
    })
}

/// Consumes `unit["PATH"]` if it comes next.
pub(crate) fn consume_unit(cursor: &mut Cursor<'_>) -> Result<Option<ComponentInstance>, ParseError> {
    let mut lookahead = *cursor;
    if !lookahead.consume_keyword("unit") {
        return Ok(None);
    }
    let start = lookahead;
    let Some(key) = Option::<Key>::parse(&mut lookahead)? else { return Ok(None) };
    let path = key.as_str().ok_or_else(|| start.build_error("a path in double quotes"))?;
    *cursor = lookahead;
    Ok(Some(ComponentInstance::from_unit_path(path)))
}

impl Parse for ComponentInstance {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let Component { stack, name } = Parse::parse(cursor)?;
        Ok(ComponentInstance { stack, name, key: Parse::parse(cursor)? })
    }
}

/// Declares an address of the form `STACK.keyword.NAME`.
macro_rules! define_stack_address {
    ($(#[$doc:meta])* $name:ident, $stack:ty, $keyword:literal) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            /// The enclosing stack.
            pub stack: $stack,
            /// The block's label.
            pub name: Str,
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", self.stack.as_prefix(), format_step($keyword, &self.name))
            }
        }

        impl Parse for $name {
            fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
                if $keyword == "component"
                    && let Some(unit) = consume_unit(cursor)?
                {
                    return Ok($name { stack: Default::default(), name: unit.name });
                }
                Ok($name { stack: Parse::parse(cursor)?, name: cursor.expect_keyword_and_name($keyword)? })
            }
        }

        impl_text_traits!($name);
    };
}

define_stack_address! {
    /// A `component` block, over all instances of its stack.
    ConfigComponent, StackPath, "component"
}
define_stack_address! {
    /// All instances of a `component` block in one stack instance. Dependencies are recorded at this level.
    Component, StackInstance, "component"
}
define_stack_address! {
    /// A stack's `output` block, over all instances of that stack.
    ConfigOutput, StackPath, "output"
}
define_stack_address! {
    /// An output of one stack instance.
    AbsOutput, StackInstance, "output"
}

impl Component {
    /// Returns the address of the declaration.
    pub fn to_config(&self) -> ConfigComponent {
        ConfigComponent { stack: self.stack.to_path(), name: self.name.clone() }
    }

    /// Returns the address of the instance `key`.
    pub fn to_instance(&self, key: Option<Key>) -> ComponentInstance {
        ComponentInstance { stack: self.stack.clone(), name: self.name.clone(), key }
    }
}

impl AbsOutput {
    /// Returns the address of the declaration.
    pub fn to_config(&self) -> ConfigOutput {
        ConfigOutput { stack: self.stack.to_path(), name: self.name.clone() }
    }
}

/// Any module-language address, inside a component instance.
///
/// Text without a component is relative to `component.main`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct InComponent<T> {
    /// The enclosing component instance.
    pub component: ComponentInstance,
    /// The address relative to `component`.
    pub item: T,
}

impl<T: Display> Display for InComponent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A root module displays as the empty string, and needs no separator.
        let item = self.item.to_string();
        write!(f, "{}{}{item}", self.component, if item.is_empty() { "" } else { "." })
    }
}

impl<T: Parse> Parse for InComponent<T> {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let component = if cursor.is_at_keyword("component") || cursor.is_at_keyword("stack") {
            Parse::parse(cursor)?
        } else {
            consume_unit(cursor)?.unwrap_or_else(ComponentInstance::main)
        };
        Ok(InComponent { component, item: T::parse(cursor)? })
    }
}

impl_text_traits!(ComponentInstance);
impl_text_traits!(@[T: Address] InComponent<T>);
