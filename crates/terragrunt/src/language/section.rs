//! An evaluated block, before it is converted to the types of [`model`](super::model).

use std::collections::HashMap;

use lang::{Diagnostic, Span, Str, Value};

use super::Spanned;
use super::declaration::{Declaration, build_duplicate_error};
use super::schema::{self, Schema, to_count};
use super::scope::{FileScope, build_unknown};

/// The maximum number of instances of one `expansion`, as in Terragrunt.
const MAX_INSTANCES: u32 = 1_000_000;

/// Decides from the type of a block, and the name of an item in it, whether the item is evaluated.
pub(super) type ItemFilter<'a> = &'a dyn Fn(&str, &str) -> bool;

/// A block, or the top level of a file. Each argument conforms to the schema, and null ones are omitted.
#[derive(Clone)]
pub(super) struct Section {
    pub schema: &'static Schema,
    pub label: Str,
    pub span: Span,
    pub arguments: Vec<(&'static str, Spanned<Value>)>,
    pub blocks: Vec<Section>,
    /// The instances by key, if the block has an `expansion`. It then has no arguments of its own.
    pub instances: Option<Vec<(Str, Section)>>,
}

impl Section {
    pub fn new(schema: &'static Schema, label: &Str, span: &Span) -> Self {
        let (label, span) = (label.clone(), span.clone());
        Self { schema, label, span, arguments: Vec::new(), blocks: Vec::new(), instances: None }
    }

    pub fn find_argument(&self, name: &str) -> Option<&Spanned<Value>> {
        self.arguments.iter().find(|(candidate, _)| *candidate == name).map(|(_, argument)| argument)
    }

    pub fn remove_argument(&mut self, name: &str) -> Option<Spanned<Value>> {
        let index = self.arguments.iter().position(|(candidate, _)| *candidate == name)?;
        Some(self.arguments.remove(index).1)
    }

    pub fn get_value(&self, name: &str) -> Option<&Value> {
        self.find_argument(name).map(|argument| &argument.value)
    }

    /// The span of the argument `name`, or else of the block.
    pub fn get_span(&self, name: &str) -> &Span {
        self.find_argument(name).map_or(&self.span, |argument| &argument.span)
    }

    pub fn get_text(&self, name: &str) -> Option<&str> {
        self.get_value(name)?.as_str()
    }

    pub fn get_spanned_text(&self, name: &str) -> Option<Spanned<String>> {
        let Spanned { value, span } = self.find_argument(name)?;
        Some(Spanned { value: value.as_str()?.into(), span: span.clone() })
    }

    pub fn get_bool(&self, name: &str) -> Option<bool> {
        self.get_value(name)?.as_bool()
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get_bool(name) == Some(true)
    }

    pub fn get_count(&self, name: &str) -> Option<u32> {
        to_count(self.get_value(name)?)
    }

    pub fn get_texts(&self, name: &str) -> Vec<String> {
        let elements = self.get_value(name).and_then(Value::elements).unwrap_or_default();
        elements.iter().filter_map(Value::as_str).map(String::from).collect()
    }

    pub fn find_block(&self, name: &str) -> Option<&Section> {
        self.blocks.iter().find(|block| block.schema.name == name)
    }

    /// Returns the block type and the label.
    pub fn to_key(&self) -> (&'static str, Str) {
        (self.schema.name, self.label.clone())
    }

    /// Returns the index of the first nested block that has each key.
    pub fn index_blocks(&self) -> HashMap<(&'static str, Str), usize> {
        self.blocks.iter().enumerate().rev().map(|(index, block)| (block.to_key(), index)).collect()
    }

    pub fn iter_blocks<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Section> {
        self.blocks.iter().filter(move |block| block.schema.name == name)
    }

    /// Returns the span of the first argument that is not wholly known.
    pub fn find_unknown_span(&self) -> Option<&Span> {
        let mut arguments = self.arguments.iter().map(|(_, argument)| argument);
        arguments.find(|argument| !argument.value.is_wholly_known()).map(|argument| &argument.span)
    }
}

impl FileScope<'_> {
    /// Evaluates the items of `declaration` that `filter` selects, without expanding it.
    pub fn evaluate_section(&self, declaration: &Declaration, filter: ItemFilter<'_>) -> Section {
        let schema = declaration.schema;
        let mut section = Section::new(schema, &declaration.label, &declaration.span);
        for attribute in declaration.attributes.iter().filter(|item| filter(schema.name, &item.name)) {
            let value = self.evaluate_expr(&attribute.expr);
            self.set_argument(&mut section, &attribute.name, &value, &attribute.expr.span);
        }
        for block in &declaration.blocks {
            let name = block.schema.name;
            if !matches!(name, "expansion" | "autoinclude" | "catalog") && filter(schema.name, name) {
                section.blocks.push(self.evaluate_section(block, filter));
            }
        }
        if schema.name.is_empty() {
            self.convert_attribute_forms(&mut section);
        }
        section
    }

    pub fn set_argument(&self, section: &mut Section, name: &str, value: &Value, span: &Span) {
        let Some((name, kind)) = section.schema.find_argument(name) else { return };
        let converted = match value.is_null() {
            true if !section.schema.required.contains(&name) => return,
            true => Err("a value other than null".into()),
            false => kind.convert(value),
        };
        let value = converted.unwrap_or_else(|expected| {
            let detail = format!("The argument {name:?} must be {expected}.");
            self.report_error(Diagnostic::error("Invalid argument value", detail).at(span))
        });
        section.arguments.push((name, Spanned { value, span: span.clone() }));
    }

    /// Converts `object` to a block. As in Terragrunt, keys that `schema` lacks are ignored.
    pub fn convert_to_section(
        &self,
        schema: &'static Schema,
        label: &Str,
        object: &Spanned<Value>,
    ) -> Section {
        let Spanned { value, span } = object;
        let mut section = Section::new(schema, label, span);
        let unknown = build_unknown();
        for (name, _) in schema.arguments {
            match value.get(name) {
                Some(argument) => {
                    self.set_argument(&mut section, name, &argument.marked(value.marks()), span)
                }
                None if !value.is_known() => self.set_argument(&mut section, name, &unknown, span),
                None if schema.required.contains(name) => {
                    let detail =
                        format!("The value of {} must be an object with the key {name:?}.", schema.name);
                    let unknown =
                        self.report_error(Diagnostic::error("Missing required argument", detail).at(span));
                    self.set_argument(&mut section, name, &unknown, span);
                }
                None => {}
            }
        }
        section
    }

    /// Replaces the arguments `remote_state` and `generate` of a file by blocks.
    fn convert_attribute_forms(&self, root: &mut Section) {
        let mut blocks = Vec::new();
        if let Some(object) = root.remove_argument("remote_state") {
            blocks.push(self.convert_to_section(&schema::REMOTE_STATE, &Str::new(), &object));
        }
        if let Some(object) = root.remove_argument("generate") {
            if !object.value.is_known() {
                blocks.push(self.convert_to_section(&schema::GENERATE, &Str::new(), &object));
            }
            for (label, value) in object.value.entries().unwrap_or_default() {
                let entry = Spanned { value: value.marked(object.value.marks()), span: object.span.clone() };
                blocks.push(self.convert_to_section(&schema::GENERATE, label, &entry));
            }
        }
        let declared_indexes = root.index_blocks();
        for block in &blocks {
            if let Some(other) = declared_indexes.get(&block.to_key()).map(|&index| &root.blocks[index]) {
                self.report_error(build_duplicate_error(
                    block.schema.name,
                    &block.label,
                    &block.span,
                    &other.span,
                ));
            }
        }
        root.blocks.extend(blocks);
    }

    /// Evaluates an `expansion` block. Returns the key of each instance with its `each` or `count` variable, or
    /// `None` if they cannot be determined.
    pub fn expand_block(&self, expansion: &Declaration) -> Option<Vec<(Str, (&'static str, Value))>> {
        let section = self.evaluate_section(expansion, &|_, _| true);
        self.require_known(&section).then_some(())?;
        let report = |detail: &str| {
            self.report_error(Diagnostic::error("Invalid expansion block", detail).at(&expansion.span));
            None
        };
        let build_each = |key: &Str, value: &Value| {
            let each = Value::object([("key".into(), Value::string(key)), ("value".into(), value.clone())]);
            (key.clone(), ("each", each))
        };
        let build_count = |index: u32| {
            let count = Value::object([("index".into(), Value::number(index as usize))]);
            (Str::from_display(&index), ("count", count))
        };
        match (section.get_value("for_each"), section.get_count("count")) {
            (None, Some(count)) if count > MAX_INSTANCES => report("count must be at most 1,000,000."),
            (None, Some(count)) => Some((0..count).map(build_count).collect()),
            (Some(collection), None) if !collection.marks().is_empty() => {
                report("for_each must not be sensitive.")
            }
            (Some(collection), None) if let Some(entries) = collection.entries() => {
                Some(entries.iter().map(|(key, value)| build_each(key, value)).collect())
            }
            (Some(collection), None) if let lang::Kind::Set(_) = collection.kind() => {
                let build_instance = |element: &Value| {
                    let key = lang::convert_value(element, &lang::Type::String).ok()?;
                    Some(build_each(key.as_string()?, element))
                };
                let instances: Option<Vec<_>> = collection.elements()?.iter().map(build_instance).collect();
                instances.or_else(|| report("The elements of for_each must be strings or numbers."))
            }
            (Some(_), None) => report("for_each must be a set, map or object. Convert a list with toset()."),
            _ => report("Exactly one of for_each and count must be set."),
        }
    }

    /// Whether every argument of `section` is known. If not, that is reported.
    pub fn require_known(&self, section: &Section) -> bool {
        let span = section.find_unknown_span();
        span.inspect(|span| self.evaluation.report_unknown(section.schema.name, span)).is_none()
    }
}
