//! Paths through the tree of modules or of stacks.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::sync::Arc;

use lang::Str;

use crate::parse::{Address, Cursor, Parse, ParseError, impl_text_traits};
use crate::{Call, Key};

/// A path from the root of a tree. The root displays as the empty string.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Steps<K, S> {
    steps: Arc<[S]>,
    tree: PhantomData<K>,
}

/// The objects of one module share its path, so most comparisons of equal paths read no step.
impl<K: Ord, S: Ord> Ord for Steps<K, S> {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.steps, &other.steps) { Ordering::Equal } else { self.steps.cmp(&other.steps) }
    }
}

impl<K: Ord, S: Ord> PartialOrd for Steps<K, S> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A module before expansion: `module.a.module.b`.
pub type ModulePath = Steps<Modules, Str>;
/// One instance of a module: `module.a[0].module.b`.
pub type ModuleInstance = Steps<Modules, Call>;
/// An embedded stack before expansion: `stack.a.stack.b`.
pub type StackPath = Steps<Stacks, Str>;
/// One instance of an embedded stack: `stack.a["k"].stack.b`.
pub type StackInstance = Steps<Stacks, Call>;

/// The kind of tree that a path belongs to.
pub trait Tree {
    /// The keyword before each step.
    const KEYWORD: &'static str;
}

/// Marks a path in the module tree.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Modules;

impl Tree for Modules {
    const KEYWORD: &'static str = "module";
}

/// Marks a path in the stack tree.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stacks;

impl Tree for Stacks {
    const KEYWORD: &'static str = "stack";
}

impl<K, S> Steps<K, S> {
    /// The empty path.
    pub fn root() -> Self {
        Steps { steps: Arc::default(), tree: PhantomData }
    }

    /// Creates a path from `steps`, outermost first.
    pub fn from_steps(steps: Vec<S>) -> Self {
        if steps.is_empty() { Self::root() } else { Steps { steps: steps.into(), tree: PhantomData } }
    }

    /// Whether the path is empty.
    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }

    /// The steps, outermost first.
    pub fn steps(&self) -> &[S] {
        &self.steps
    }

    /// Displays the path with a trailing dot, or nothing for the root.
    pub fn as_prefix(&self) -> impl Display
    where
        Self: Display,
    {
        fmt::from_fn(move |f| if self.is_root() { Ok(()) } else { write!(f, "{self}.") })
    }
}

impl<K, S: Clone + PartialEq> Steps<K, S> {
    /// Returns this path with `step` appended.
    pub fn with_step(&self, step: impl Into<S>) -> Self {
        Steps { steps: self.steps.iter().cloned().chain([step.into()]).collect(), tree: PhantomData }
    }

    /// This path without its last step; `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        self.steps.split_last().map(|(_, rest)| Self::from_steps(rest.to_vec()))
    }

    /// This path followed by `relative`.
    pub fn join(&self, relative: &Self) -> Self {
        Self::from_steps([self.steps(), relative.steps()].concat())
    }

    /// Whether this path equals `ancestor` or is its descendant.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.steps.starts_with(&ancestor.steps)
    }
}

impl<K> Steps<K, Call> {
    /// The path without its keys.
    pub fn to_path(&self) -> Steps<K, Str> {
        Steps::from_steps(self.steps.iter().map(|call| call.name.clone()).collect())
    }

    /// Whether any step has the key [`Key::Any`].
    pub fn has_unknown_key(&self) -> bool {
        self.steps.iter().any(|call| call.key == Some(Key::Any))
    }
}

impl<K> Steps<K, Str> {
    /// The instance that has no key at any step.
    pub fn to_unkeyed_instance(&self) -> Steps<K, Call> {
        Steps::from_steps(self.steps.iter().map(|name| Call::new(name.clone(), None)).collect())
    }
}

impl<K, S> Default for Steps<K, S> {
    fn default() -> Self {
        Self::root()
    }
}

impl<K: Tree, S: Display> Display for Steps<K, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.steps.iter().enumerate() {
            write!(f, "{}{}.{step}", if index == 0 { "" } else { "." }, K::KEYWORD)?;
        }
        Ok(())
    }
}

impl<K: Tree, S: Parse> Parse for Steps<K, S> {
    fn parse(cursor: &mut Cursor<'_>) -> Result<Self, ParseError> {
        let mut steps = Vec::new();
        while cursor.consume_keyword(K::KEYWORD) {
            steps.push(S::parse(cursor)?);
        }
        Ok(Self::from_steps(steps))
    }
}

impl_text_traits!(@[K: Tree, S: Address] Steps<K, S>);
