//! The context that a value in a diff inherits from its parent.

use std::collections::BTreeMap;

use lang::schema::Attribute;
use lang::{Step, Str};

use super::listing::{Mark, Note};

/// The prefix, suffix, replacement paths and schema of a value in a diff.
#[derive(Clone, Default)]
pub(super) struct ValueContext<'a> {
    /// The text before the value, such as `name = `.
    pub label: String,
    /// The text after the value, such as a comma.
    pub suffix: &'static str,
    /// The paths that force replacement, relative to this value.
    pub replace_paths: Vec<&'a [Step]>,
    /// The attribute schemas, if the value has a nested type.
    pub members: Option<Members<'a>>,
    /// A set element has no key, so its unchanged attributes are shown to identify it.
    pub is_in_set: bool,
}

/// The attribute schemas of a nested type: of the value itself, or of its elements if `is_collection`.
#[derive(Clone, Copy)]
pub(super) struct Members<'a> {
    pub attributes: &'a BTreeMap<Str, Attribute>,
    pub is_collection: bool,
}

impl<'a> ValueContext<'a> {
    pub fn build_child(&self, step: &Step, label: String, end: &'static str) -> Self {
        let matches_step =
            |first: &Step| first == step || (first.name().is_some() && first.name() == step.name());
        let split_paths = self.replace_paths.iter().filter_map(|path| path.split_first());
        let forcing = split_paths.filter(|(first, _)| matches_step(first)).map(|(_, rest)| rest).collect();
        let members = self
            .members
            .filter(|members| members.is_collection)
            .map(|members| Members { is_collection: false, ..members });
        Self { label, suffix: end, replace_paths: forcing, members, is_in_set: false }
    }

    /// Returns the note for the opening line of a collection or block, whose children have their own notes.
    pub fn get_opening_note(&self, mark: Mark) -> Option<Note> {
        (mark != Mark::Keep && self.replace_paths.iter().any(|path| path.is_empty()))
            .then_some(Note::ForcesReplacement(None))
    }

    pub fn get_value_note(&self, mark: Mark) -> Option<Note> {
        (mark != Mark::Keep && !self.replace_paths.is_empty()).then_some(Note::ForcesReplacement(None))
    }
}
