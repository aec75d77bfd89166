//! The addresses in `target` and `expect_failures`.

use std::collections::HashMap;
use std::fmt;

use lang::{AccessKind, AccessStep, Expr, ExprKind, Step};
use stackaddrs::{Call, Key, Mode, Resource};

/// An address as a list of names, each with an optional key: `module.m[0].aws_vpc.v` has four.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressPattern(Vec<Call>);

/// Patterns with an item each, indexed so that a search compares only those that have the names of its address.
pub struct PatternIndex<T>(HashMap<IndexKey, Vec<(AddressPattern, T)>>);

type IndexKey = (Vec<lang::Str>, Option<Key>);

/// What the last names of an [`AddressPattern`] denote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AddressKind {
    Component,
    Module,
    Resource(Resource),
    /// A variable, an output or a `check` block.
    Checkable,
}

/// The names that cannot be the type of a managed resource.
const RESERVED_NAMES: [&str; 10] =
    ["count", "data", "each", "ephemeral", "local", "module", "path", "run", "self", "terraform"];

impl AddressPattern {
    /// Returns `None` unless `expr` is a name followed by attributes, constant keys and `[*]`.
    pub fn from_expr(expr: &Expr) -> Option<Self> {
        let mut pattern = Self(Vec::new());
        pattern.push_expr(&expr.to_native().ok()?)?;
        Some(pattern)
    }

    /// Parses the text of an address.
    pub fn parse_text(text: &str) -> Option<Self> {
        Self::from_expr(&lang::parse_expression("<address>", text).ok()?)
    }

    /// Splits the address into its `stack`, `component` and `module` calls, as pairs of keyword and call, and
    /// the remaining names.
    pub fn split_calls(&self) -> (&[[Call; 2]], &[Call]) {
        let (pairs, _) = self.0.as_chunks::<2>();
        let mut keywords: &[&str] = &["stack", "component", "module"];
        let is_call = |[keyword, _]: &&[Call; 2]| {
            let is_call = keyword.key.is_none() && keywords.contains(&&*keyword.name);
            if &*keyword.name != "stack" {
                keywords = &["module"];
            }
            is_call
        };
        let call_count = pairs.iter().take_while(is_call).count();
        (&pairs[..call_count], &self.0[2 * call_count..])
    }

    /// Returns `None` if the address denotes nothing that a test can name.
    pub fn get_kind(&self) -> Option<AddressKind> {
        let (calls, rest) = self.split_calls();
        let build_resource = |mode, type_name: &Call, name: &Call| {
            let resource = Resource::new(mode, type_name.name.clone(), name.name.clone());
            type_name.key.is_none().then_some(AddressKind::Resource(resource))
        };
        match rest {
            [] => match &*calls.last()?[0].name {
                "component" => Some(AddressKind::Component),
                "module" => Some(AddressKind::Module),
                _ => None,
            },
            [keyword, name] if ["var", "output", "check"].contains(&&*keyword.name) => {
                (keyword.key.is_none() && name.key.is_none()).then_some(AddressKind::Checkable)
            }
            [keyword, _] if RESERVED_NAMES.contains(&&*keyword.name) => None,
            [type_name, name] => build_resource(Mode::Managed, type_name, name),
            [keyword, type_name, name] => {
                let mode =
                    [Mode::Data, Mode::Ephemeral].into_iter().find(|mode| *keyword.name == *mode.keyword());
                build_resource(mode?, type_name, name)
            }
            _ => None,
        }
    }

    /// Whether the address starts with a stack or a component.
    pub fn is_in_stack(&self) -> bool {
        self.split_calls().0.first().is_some_and(|[keyword, _]| &*keyword.name != "module")
    }

    /// Whether the last name has a specific key.
    pub fn names_one_instance(&self) -> bool {
        self.0.last().is_some_and(|call| call.key.as_ref().is_some_and(|key| *key != Key::Any))
    }

    /// Returns the names, and the last key if it is specific. A pattern can select an address only if the names
    /// are equal, and its key is absent or equal.
    fn to_index_key(&self) -> IndexKey {
        let key = self.0.last().and_then(|call| call.key.clone()).filter(|key| *key != Key::Any);
        (self.0.iter().map(|call| call.name.clone()).collect(), key)
    }

    fn matches_address(&self, address: &Self, expands_calls: bool) -> bool {
        let expands_calls = expands_calls || self.is_in_stack();
        let matches_call = |(index, (pattern, call)): (usize, (&Call, &Call))| {
            pattern.name == call.name
                && match &pattern.key {
                    None => call.key.is_none() || expands_calls || index + 1 == self.0.len(),
                    Some(key) => *key == Key::Any || call.key.as_ref() == Some(key),
                }
        };
        self.0.len() == address.0.len() && self.0.iter().zip(&address.0).enumerate().all(matches_call)
    }

    fn push_expr(&mut self, expr: &Expr) -> Option<()> {
        match &expr.kind {
            ExprKind::Variable(variable) => {
                self.0.push(Call::new(variable.reference.root.clone(), None));
                for step in &variable.reference.steps {
                    match step {
                        Step::Attr(name) => self.0.push(Call::new(name.clone(), None)),
                        Step::Key(key) => self.set_last_key(Key::Str(key.clone()))?,
                        Step::Index(index) => self.set_last_key(Key::Int(*index as u64))?,
                    }
                }
                Some(())
            }
            ExprKind::Access(access) => {
                self.push_expr(&access.source)?;
                self.push_steps(&access.steps)
            }
            _ => None,
        }
    }

    fn push_steps(&mut self, steps: &[AccessStep]) -> Option<()> {
        for step in steps {
            match &step.kind {
                AccessKind::Attr(name) => self.0.push(Call::new(name.clone(), None)),
                AccessKind::Index(key) => self.set_last_key(Key::from_value(key.as_constant()?)?)?,
                AccessKind::Splat(rest) => {
                    self.set_last_key(Key::Any)?;
                    self.push_steps(rest)?;
                }
            }
        }
        Some(())
    }

    fn set_last_key(&mut self, key: Key) -> Option<()> {
        self.0.last_mut()?.key.replace(key).is_none().then_some(())
    }
}

impl<T> PatternIndex<T> {
    /// Whether it has no patterns.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Iterates over the patterns that select `address`: those that name its key, then the others, each in their
    /// original order. An omitted key matches any key at the last name, in a stack, and everywhere if `expands_calls`
    /// is set.
    pub fn iter_matches<'a>(
        &'a self,
        address: &AddressPattern,
        expands_calls: bool,
    ) -> impl Iterator<Item = &'a (AddressPattern, T)> {
        let (names, key) = address.to_index_key();
        let specific_key = key.is_some().then(|| (names.clone(), key));
        let candidates = specific_key.into_iter().chain([(names, None)]).filter_map(|key| self.0.get(&key));
        candidates.flatten().filter(move |(pattern, _)| pattern.matches_address(address, expands_calls))
    }
}

impl<T> Default for PatternIndex<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> FromIterator<(AddressPattern, T)> for PatternIndex<T> {
    fn from_iter<Entries: IntoIterator<Item = (AddressPattern, T)>>(entries: Entries) -> Self {
        let mut index = Self::default();
        for entry in entries {
            index.0.entry(entry.0.to_index_key()).or_default().push(entry);
        }
        index
    }
}

impl fmt::Display for AddressPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, call) in self.0.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "." }, call.name)?;
            call.key.iter().try_for_each(|key| write!(f, "{key}"))?;
        }
        Ok(())
    }
}
