//! The root causes at which a trace ends.

use std::fmt::{self, Display};
use std::rc::Rc;

use lang::Span;

/// The root cause of a change.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// A configuration edit.
    Edit(Rc<Edit>),
    /// A new block, by its span and name.
    Addition(Span, String),
    /// A new value of the named root variable.
    Variable(String),
    /// Drift in the object at this address.
    Drift(String),
    /// A new result from the data source at this address.
    Data(String),
    /// The named block is no longer in the configuration.
    Removal(String),
    /// A move from this address.
    Move(String),
    /// Any other cause.
    Other {
        /// The description at the end of a trace.
        text: String,
        /// The description as a noun phrase.
        subject: String,
    },
    /// The cause cannot be determined. The text says what was observed.
    Unknown(&'static str),
    /// The causes of one value beyond the maximum number.
    Omitted,
    /// The trace reached its recursion limit.
    DepthLimit,
}

/// The expressions of which at least one was edited. State stores no source text, so they cannot be told apart.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edit {
    /// The span and name of each expression, deepest first. Names have no instance keys.
    pub candidates: Vec<(Span, String)>,
    /// Whether there are more expressions than `candidates`.
    pub is_truncated: bool,
    /// Whether the value also passes through bare references, which `candidates` omits.
    pub has_references: bool,
}

impl Edit {
    /// Whether only one expression can have been edited.
    pub fn is_exact(&self) -> bool {
        self.candidates.len() == 1 && !self.has_references
    }
}

impl Cause {
    /// Creates an edit whose only candidate is `name` at `span`.
    pub fn from_edit(name: &str, span: &Span) -> Self {
        let candidates = vec![(span.clone(), remove_instance_keys(name))];
        Self::Edit(Rc::new(Edit { candidates, ..Edit::default() }))
    }
}

/// Returns `name` without its `[0]` and `["key"]` steps, so that it is the same for all instances.
pub(super) fn remove_instance_keys(name: &str) -> String {
    let (mut is_in_key, mut is_quoted, mut is_escaped) = (false, false, false);
    let is_retained = |character: &char| {
        let was_in_key = is_in_key;
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' if is_in_key => is_quoted = !is_quoted,
            '[' | ']' if !is_quoted => is_in_key = *character == '[',
            _ => {}
        }
        !was_in_key && !is_in_key
    };
    name.chars().filter(is_retained).collect()
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Edit(edit) => {
                let mut spans: Vec<_> = edit.candidates.iter().map(|(span, _)| span.to_string()).collect();
                spans.dedup();
                write!(f, "an edit at {}", spans.join(" or "))
            }
            Self::Addition(span, _) => write!(f, "an edit at {span}"),
            Self::Variable(name) => write!(f, "a new value for {name}"),
            Self::Drift(address) => write!(f, "{address} changed outside Cairn"),
            Self::Data(address) => write!(f, "{address} reads something new"),
            Self::Removal(name) => write!(f, "an edit: {name} is no longer in the configuration"),
            Self::Move(address) => write!(f, "a move from {address}"),
            Self::Other { text, .. } => f.write_str(text),
            Self::Unknown(text) => write!(f, "an unknown cause: {text}"),
            Self::Omitted => f.write_str("further causes, which are not listed"),
            Self::DepthLimit => f.write_str("something further back; ask about the last object shown"),
        }
    }
}
