//! Assertions on the text that a command prints.

/// Asserts that `text` contains each of `parts`.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// Like [`assert_contains`], but treats each run of whitespace in `text`, such as a line wrap, as one space.
#[track_caller]
pub fn assert_contains_unwrapped(text: &str, parts: &[&str]) {
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(unwrapped.contains(part), "expected {part:?} in:\n{text}");
    }
}
