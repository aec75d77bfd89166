//! Paths to nested values.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Str;
use crate::value::{Quoted, Value};

/// The steps from a value to one of its descendants.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path(pub Vec<Step>);

/// Selects one child of a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// An attribute of an object.
    Attr(Str),
    /// An element of a map.
    Key(Str),
    /// An element of a list, tuple or set, by index.
    Index(usize),
}

impl Step {
    /// The name of an attribute or map element.
    pub fn name(&self) -> Option<&Str> {
        match self {
            Self::Attr(name) | Self::Key(name) => Some(name),
            Self::Index(_) => None,
        }
    }

    /// Returns the child of `value` that this step selects. Attributes and keys are interchangeable.
    pub fn select_child<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        match self {
            Self::Attr(name) | Self::Key(name) => value.get(name),
            Self::Index(index) => value.elements()?.get(*index),
        }
    }
}

impl Path {
    /// Returns the descendant of `value` at this path. It does not inherit the marks of its ancestors.
    pub fn select_descendant<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(value, |value, step| step.select_child(value))
    }

    /// Returns this path with `step` appended.
    pub fn with_step(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attr(name) => write!(f, ".{name}"),
            Self::Key(key) => write!(f, "[{}]", Quoted(key)),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| step.fmt(f))
    }
}

/// An error at a path within a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct PathError {
    /// The path of the invalid part; empty for the whole value.
    pub path: Path,
    /// A lower-case phrase, such as "a number is required".
    pub message: String,
}

impl PathError {
    /// An error about the whole value.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { path: Path::default(), message: message.to_string() }
    }

    /// Prepends `step` to `path`, making the error relative to the parent value.
    pub fn prepend_step(mut self, step: Step) -> Self {
        self.path.0.insert(0, step);
        self
    }
}

impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.0.is_empty() {
            write!(f, "at {}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}
