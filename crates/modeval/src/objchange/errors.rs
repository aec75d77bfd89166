//! Collects errors in a provider's response, without exposing secrets.

use lang::{Kind, Marks, Path, PathError, Step, Value};

/// The errors collected so far, and the path currently being checked.
#[derive(Default)]
pub(super) struct ErrorCollector {
    errors: Vec<PathError>,
    path: Vec<Step>,
    /// The length of the prefix of `path` that ends at the outermost secret. Map keys below it are also secret.
    secret_depth: Option<usize>,
}

impl ErrorCollector {
    /// Runs `check` with `step` appended to the path. `secret` is true if the value
    /// at that path must not be displayed.
    pub fn check_child(&mut self, step: Step, secret: bool, check: impl FnOnce(&mut Self)) {
        let outer = self.secret_depth;
        self.path.push(step);
        self.secret_depth = outer.or(secret.then_some(self.path.len()));
        check(self);
        self.path.pop();
        self.secret_depth = outer;
    }

    /// Records an error at the current path. Inside a secret, `message` is replaced and the path is truncated.
    pub fn report_error(&mut self, message: impl Into<String>) {
        let (steps, message) = match self.secret_depth {
            Some(length) => (length, "a sensitive value is inconsistent".into()),
            None => (self.path.len(), message.into()),
        };
        let error = PathError { path: Path(self.path.iter().take(steps).cloned().collect()), message };
        if self.errors.last() != Some(&error) {
            self.errors.push(error);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn into_errors(self) -> Vec<PathError> {
        self.errors
    }
}

pub(super) fn is_any_marked<const N: usize>(values: [&Value; N]) -> bool {
    values.iter().any(|value| value.marks() != Marks::NONE)
}

/// Formats a primitive as its value and any other value as its kind, since the
/// schema may declare parts of it sensitive.
pub(super) fn describe_value(value: &Value) -> String {
    match value.kind() {
        Kind::Null(_) | Kind::Bool(_) | Kind::Number(_) | Kind::String(_) => value.to_string(),
        Kind::Unknown(_) => "an unknown value".into(),
        _ => format!("this {}", value.ty().keyword()),
    }
}
