//! Lines of a diff, before any output format styles them.

use std::borrow::Cow;

use state::Action;

/// One line of a diff.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// The nesting level.
    pub depth: usize,
    /// The kind of change.
    pub mark: Mark,
    /// The content, without control characters.
    pub text: String,
    /// The trailing comment.
    pub note: Option<Note>,
}

/// The kind of change that a line shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// An unchanged value.
    Keep,
    /// A comment that is not part of the value.
    Comment,
    /// An added value or created object.
    Add,
    /// An in-place change.
    Update,
    /// A removed value or destroyed object.
    Remove,
    /// A data source read or an action invocation.
    Read,
    /// An object removed from state but not destroyed.
    Forget,
    /// A replacement that destroys first.
    RemoveThenAdd,
    /// A replacement that creates first.
    AddThenRemove,
    /// A replacement that first removes the old object from state.
    ForgetThenAdd,
    /// A replacement that then removes the old object from state.
    AddThenForget,
}

/// A comment at the end of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Note {
    /// The change forces replacement.
    ForcesReplacement(Option<HiddenChange>),
    /// The change is not visible in the diff.
    HiddenChange(HiddenChange),
}

/// A difference that the lines of a diff do not show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HiddenChange {
    /// Only the sensitive mark differs.
    Sensitivity,
    /// Only the type differs.
    Type,
    /// Two JSON strings encode the same document.
    Formatting,
    /// A multi-line string gains a trailing newline.
    FinalNewlineAdded,
    /// A multi-line string loses its trailing newline.
    FinalNewlineRemoved,
}

impl Line {
    /// Creates a line without a note, and escapes the control characters in `text`.
    pub fn new(depth: usize, mark: Mark, text: String) -> Self {
        let text = match lang::replace_control_characters(&text) {
            Cow::Owned(escaped) => escaped,
            Cow::Borrowed(_) => text,
        };
        Self { depth, mark, text, note: None }
    }
}

impl Mark {
    /// Returns the mark for `action`.
    pub fn from_action(action: Action) -> Self {
        match action {
            Action::NoOp => Self::Keep,
            Action::Create => Self::Add,
            Action::Read => Self::Read,
            Action::Update => Self::Update,
            Action::DeleteThenCreate => Self::RemoveThenAdd,
            Action::CreateThenDelete => Self::AddThenRemove,
            Action::Delete => Self::Remove,
            Action::Forget => Self::Forget,
            Action::ForgetThenCreate => Self::ForgetThenAdd,
            Action::CreateThenForget => Self::AddThenForget,
        }
    }

    /// Returns the prefix of the line, such as `+`.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Keep | Self::Comment => "",
            Self::Add => "+",
            Self::Update => "~",
            Self::Remove => "-",
            Self::Read => "<=",
            Self::Forget => ".",
            Self::RemoveThenAdd => "-/+",
            Self::AddThenRemove => "+/-",
            Self::ForgetThenAdd => "./+",
            Self::AddThenForget => "+/.",
        }
    }

    /// Returns whether the change destroys an object.
    pub fn is_destructive(self) -> bool {
        matches!(self, Self::Remove | Self::RemoveThenAdd | Self::AddThenRemove)
    }
}

impl Note {
    /// Combines the replacement note `forcing` and `change` into one note.
    pub fn from_parts(forcing: Option<Self>, change: Option<HiddenChange>) -> Option<Self> {
        forcing.map(|_| Self::ForcesReplacement(change)).or(change.map(Self::HiddenChange))
    }

    /// Formats the note as a `#` comment.
    pub fn format_comment(self) -> String {
        match self {
            Self::ForcesReplacement(None) => "# forces replacement".into(),
            Self::ForcesReplacement(Some(change)) => {
                format!("# forces replacement: {}", change.get_description())
            }
            Self::HiddenChange(change) => format!("# {}", change.get_description()),
        }
    }
}

impl HiddenChange {
    fn get_description(self) -> &'static str {
        match self {
            Self::Sensitivity => "only its sensitivity changes",
            Self::Type => "only its type changes",
            Self::Formatting => "only its whitespace or formatting changes",
            Self::FinalNewlineAdded => "a final newline is added",
            Self::FinalNewlineRemoved => "the final newline is removed",
        }
    }
}

/// Formats `count` and `noun`, pluralized unless `count` is 1.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Joins `phrases` with commas, and the last two with `conjunction`.
pub fn join_phrases(phrases: &[String], conjunction: &str) -> String {
    match phrases {
        [leading @ .., last] if !leading.is_empty() => format!("{} {conjunction} {last}", leading.join(", ")),
        _ => phrases.concat(),
    }
}

/// Returns `prefix` followed by the comma-separated `items`, wrapped into lines.
pub fn wrap_list(prefix: &str, items: &[impl AsRef<str>]) -> Vec<String> {
    const MAX_LINE_BYTES: usize = 88;
    let (mut lines, mut line) = (Vec::new(), prefix.to_owned());
    for (index, item) in items.iter().map(AsRef::as_ref).enumerate() {
        if index > 0 {
            line.push(',');
            if line.len() + item.len() >= MAX_LINE_BYTES {
                lines.push(std::mem::replace(&mut line, " ".into()));
            }
        }
        line.extend([" ", item]);
    }
    lines.push(line);
    lines
}

/// Returns the column width for `names`, ignoring any name longer than 72 characters.
pub fn compute_column_width(names: impl Iterator<Item = impl AsRef<str>>) -> usize {
    const MAX_WIDTH: usize = 72;
    names
        .map(|name| name.as_ref().chars().count())
        .filter(|width| *width <= MAX_WIDTH)
        .max()
        .unwrap_or_default()
}
