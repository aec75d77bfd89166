//! Slash-separated paths relative to the project's directory.

/// The root directory's own path.
pub const ROOT: &str = ".";

/// Joins `path` to `dir`, and normalizes the result lexically.
pub fn join_path(dir: &str, path: &str) -> String {
    let dir = if path.starts_with('/') { "/" } else { dir };
    let mut segments: Vec<&str> = Vec::new();
    for segment in dir.split('/').chain(path.split('/')) {
        match segment {
            "" | "." => {}
            ".." if segments.last().is_some_and(|last| *last != "..") => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    match (dir.starts_with('/'), segments.join("/")) {
        (true, path) => format!("/{path}"),
        (false, path) if path.is_empty() => ROOT.into(),
        (false, path) => path,
    }
}
