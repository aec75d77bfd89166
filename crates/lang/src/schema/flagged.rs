//! Finds the parts of a value that its schema flags as sensitive or write-only.

use std::collections::BTreeMap;

use super::{Attribute, Block, Nesting};
use crate::{Marks, Path, Step, Str, Value};

impl Block {
    /// Returns `value` with its sensitive attributes marked, including null and unknown ones. Every object
    /// and provider configuration is passed to this function, so it also registers their secrets for
    /// redaction.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        let mut search = FlagSearch::new(|attribute| attribute.sensitive, |block| &block.derived().sensitive);
        search.visit_block(self, value);
        let paths: Vec<Path> = search.matches.into_iter().map(|(path, _)| path).collect();
        let marked =
            if paths.is_empty() { value.clone() } else { value.mark_paths(&paths, Marks::SENSITIVE) };
        crate::secrets::register_value(&marked);
        marked
    }

    /// Returns the paths of the non-null write-only attributes of `value`.
    pub fn find_write_only_paths(&self, value: &Value) -> Vec<Path> {
        let mut search =
            FlagSearch::new(|attribute| attribute.write_only, |block| &block.derived().write_only);
        search.visit_block(self, value);
        search.matches.into_iter().filter(|(_, value)| !value.is_null()).map(|(path, _)| path).collect()
    }

    /// Returns `value` with each write-only attribute replaced by a non-ephemeral null.
    pub fn nullify_write_only(&self, value: &Value) -> Value {
        if self.derived().write_only.is_empty() {
            return value.clone();
        }
        value.map_children(|step, child| match step.name() {
            Some(name) => match (self.attributes.get(name), self.blocks.get(name)) {
                (Some(attribute), _) => attribute.nullify_write_only(child),
                (_, Some(nested)) => {
                    map_objects(nested.nesting, child, |object| nested.block.nullify_write_only(object))
                }
                _ => child.clone(),
            },
            None => child.clone(),
        })
    }
}

impl Attribute {
    fn nullify_write_only(&self, value: &Value) -> Value {
        if self.write_only {
            return Value::null(self.ty.clone()).marked(value.marks().without(Marks::EPHEMERAL));
        }
        let Some(nested) = &self.nested else { return value.clone() };
        map_objects(nested.nesting, value, |object| {
            object.map_children(|step, child| {
                match step.name().and_then(|name| nested.attributes.get(name)) {
                    Some(member) => member.nullify_write_only(child),
                    None => child.clone(),
                }
            })
        })
    }
}

fn map_objects(nesting: Nesting, value: &Value, replace: impl Fn(&Value) -> Value) -> Value {
    if nesting.is_single() { replace(value) } else { value.map_children(|_, object| replace(object)) }
}

/// A traversal that visits only the members that contain a flagged attribute.
pub(crate) struct FlagSearch<'v> {
    flag: fn(&Attribute) -> bool,
    members: fn(&Block) -> &[Str],
    steps: Vec<Step>,
    pub matches: Vec<(Path, &'v Value)>,
}

impl<'v> FlagSearch<'v> {
    pub fn new(flag: fn(&Attribute) -> bool, members: fn(&Block) -> &[Str]) -> Self {
        Self { flag, members, steps: Vec::new(), matches: Vec::new() }
    }

    fn visit_block(&mut self, block: &Block, object: &'v Value) {
        for name in (self.members)(block) {
            let Some(value) = object.get(name) else { continue };
            if let Some(attribute) = block.attributes.get(name) {
                self.visit_attribute(name, attribute, value);
            } else if let Some(nested) = block.blocks.get(name) {
                self.visit_objects(name, nested.nesting, value, |search, object| {
                    search.visit_block(&nested.block, object)
                });
            }
        }
    }

    pub fn visit_attribute(&mut self, name: &Str, attribute: &Attribute, value: &'v Value) {
        if (self.flag)(attribute) {
            self.matches.push((Path([&self.steps[..], &[Step::Attr(name.clone())]].concat()), value));
        } else if let Some(nested) = &attribute.nested {
            self.visit_objects(name, nested.nesting, value, |search, object| {
                search.visit_members(&nested.attributes, object)
            });
        }
    }

    fn visit_members(&mut self, attributes: &BTreeMap<Str, Attribute>, object: &'v Value) {
        for (name, value) in object.entries().unwrap_or_default() {
            if let Some(attribute) = attributes.get(name) {
                self.visit_attribute(name, attribute, value);
            }
        }
    }

    fn visit_objects(
        &mut self,
        name: &Str,
        nesting: Nesting,
        value: &'v Value,
        visit: impl Fn(&mut Self, &'v Value),
    ) {
        self.steps.push(Step::Attr(name.clone()));
        if nesting.is_single() {
            visit(self, value);
        } else {
            for (step, object) in value.children() {
                self.steps.push(step);
                visit(self, object);
                self.steps.pop();
            }
        }
        self.steps.pop();
    }
}
