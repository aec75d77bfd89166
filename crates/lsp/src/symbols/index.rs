//! The declarations and references of one file.

use std::collections::HashSet;
use std::ops::Range;

use config::module::RESERVED_NAMES;
use lang::{Expr, ExprKind, Item, ItemKind};

use super::walker::ExpressionWalker;
use super::{IndexCache, PROJECT_CALL, get_root, is_call_root};
use crate::language::Language;

/// The symbols that one file mentions.
#[derive(Default)]
pub(crate) struct FileIndex {
    pub occurrences: Vec<Occurrence>,
    /// The calls whose inputs or outputs are passed as a whole value, so that not all of their uses are known.
    pub opaque_calls: Vec<String>,
}

/// One mention of a symbol.
#[derive(Clone)]
pub(crate) struct Occurrence {
    /// The addresses of the calls that lead from the file's namespace to the symbol's.
    pub calls: Vec<String>,
    pub address: String,
    /// The last name of the address.
    pub range: Range<usize>,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Declaration,
    Reference,
    /// An address in a `moved` or `removed` block, which refers to state and so is not renamed.
    StateAddress,
}

impl FileIndex {
    pub fn new(structure: &lang::FileStructure, language: Language, cache: &IndexCache) -> Self {
        let mut index = cache.index_items(structure, |item| {
            let mut index = Self::default();
            match (language, item.name.as_str()) {
                (Language::Settings, _) => {}
                (Language::Variables, _) => index.add_input(PROJECT_CALL, &item.name, item.name_range()),
                (Language::Test, "variables") => index.add_input_arguments(PROJECT_CALL, item),
                _ => index.add_block(item, language),
            }
            index
        });
        if language == Language::Test {
            index.resolve_test_declarations();
        }
        index
    }

    /// Appends the entries of `other`, whose text has moved by `shift` bytes.
    pub(super) fn append_entries(&mut self, other: &Self, shift: isize) {
        for occurrence in &other.occurrences {
            let Range { start, end } = occurrence.range;
            let range = start.saturating_add_signed(shift)..end.saturating_add_signed(shift);
            self.occurrences.push(Occurrence { range, ..occurrence.clone() });
        }
        self.opaque_calls.extend_from_slice(&other.opaque_calls);
    }

    /// A test file's locals hide those of the configuration, whereas its `variable` blocks name the configuration's.
    fn resolve_test_declarations(&mut self) {
        let is_own_local = |occurrence: &&Occurrence| {
            occurrence.role == Role::Declaration && get_root(&occurrence.address) == "local"
        };
        let locals: HashSet<_> =
            self.occurrences.iter().filter(is_own_local).map(|local| local.address.clone()).collect();
        for occurrence in &mut self.occurrences {
            if locals.contains(&occurrence.address) {
                occurrence.calls.clear();
            } else if occurrence.role == Role::Declaration && get_root(&occurrence.address) == "var" {
                (occurrence.calls, occurrence.role) = (vec![PROJECT_CALL.into()], Role::Reference);
            }
        }
    }

    /// Returns the occurrence whose name contains `offset`, or ends there.
    pub fn find_occurrence(&self, offset: usize) -> Option<&Occurrence> {
        self.occurrences
            .iter()
            .find(|occurrence| (occurrence.range.start..=occurrence.range.end).contains(&offset))
    }

    fn add_block(&mut self, block: &Item, language: Language) {
        let address = get_block_address(block, language);
        if let (Some(address), Some((_, range))) = (&address, block.labels.last()) {
            self.add_occurrence(Vec::new(), address.clone(), range.clone(), Role::Declaration);
        }
        let call = address.filter(|address| is_call_root(get_root(address)));
        let subject = (language == Language::Test).then(|| call.clone().unwrap_or(PROJECT_CALL.into()));
        let mut walker = ExpressionWalker::new(self, subject);
        for item in block.children() {
            match (block.name.as_str(), item.name.as_str(), &call) {
                ("locals", name, _) => {
                    let address = format!("local.{name}");
                    walker.index.add_occurrence(Vec::new(), address, item.name_range(), Role::Declaration);
                }
                ("module", name, Some(call)) if !RESERVED_NAMES.contains(&name) => {
                    walker.index.add_input(call, name, item.name_range());
                }
                ("run", "variables", Some(call)) => walker.index.add_input_arguments(call, item),
                (_, "inputs", Some(call)) => {
                    item.parse_value().iter().for_each(|inputs| walker.index.add_input_keys(call, inputs));
                }
                _ => {}
            }
        }
        walker.visit_top_level_block(block);
    }

    fn add_input_arguments(&mut self, call: &str, block: &Item) {
        block.children().iter().for_each(|item| self.add_input(call, &item.name, item.name_range()));
        ExpressionWalker::new(self, Some(call.into())).visit_top_level_block(block);
    }

    fn add_input_keys(&mut self, call: &str, inputs: &Expr) {
        match &inputs.kind {
            ExprKind::Object(object) => {
                for item in &object.items {
                    match item.key.as_constant().and_then(|key| key.as_str()) {
                        Some(name) => self.add_input(call, name, find_name_range(&item.key.span, name)),
                        None => self.opaque_calls.push(call.into()),
                    }
                }
            }
            ExprKind::Call(function) if function.name == "merge" => {
                function.args.iter().for_each(|argument| self.add_input_keys(call, argument));
            }
            _ => self.opaque_calls.push(call.into()),
        }
    }

    fn add_input(&mut self, call: &str, name: &str, range: Range<usize>) {
        self.add_occurrence(vec![call.into()], format!("var.{name}"), range, Role::Reference);
    }

    pub(super) fn add_occurrence(
        &mut self,
        calls: Vec<String>,
        address: String,
        range: Range<usize>,
        role: Role,
    ) {
        self.occurrences.push(Occurrence { calls, address, range, role });
    }
}

/// Returns the address that the top-level `block` declares.
pub(crate) fn get_block_address(block: &Item, language: Language) -> Option<String> {
    let ItemKind::Block(..) = block.kind else { return None };
    Some(match (block.name.as_str(), block.labels.as_slice()) {
        ("variable", [(name, _)]) => format!("var.{name}"),
        ("resource", [(type_name, _), (name, _)]) => format!("{type_name}.{name}"),
        // A module's providers are named by alias, outside the namespace of expressions.
        ("provider", _) if language != Language::Stack => return None,
        (keyword, [(name, _)]) => format!("{keyword}.{name}"),
        (keyword, [(type_name, _), (name, _)]) => format!("{keyword}.{type_name}.{name}"),
        _ => return None,
    })
}

/// Returns the range of `name` at the end of `span`, which may also have a dot, quotes and brackets.
pub(super) fn find_name_range(span: &lang::Span, name: &str) -> Range<usize> {
    let start = span.text().rfind(name).map(|offset| span.range().start + offset);
    start.map_or(span.range(), |start| start..start + name.len())
}
