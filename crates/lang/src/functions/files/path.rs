//! Lexical operations on slash-separated paths, without file system access. Hand-written to match Terraform:
//! `std::path` does not resolve `..` lexically.

/// Returns the shortest equivalent of `path`, assuming no symbolic links. An empty result becomes `.`.
pub fn normalize_path(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut components = Vec::new();
    for name in split_components(path) {
        match (name, components.last()) {
            ("..", None) if is_absolute => {}
            ("..", Some(last)) if *last != ".." => drop(components.pop()),
            _ => components.push(name),
        }
    }
    if is_absolute { format!("/{}", components.join("/")) } else { join_components(&components) }
}

/// Returns the last component of `path`, ignoring trailing slashes.
pub fn get_base_name(path: &str) -> &str {
    path.rsplit('/').find(|name| !name.is_empty()).unwrap_or(if path.is_empty() { "." } else { "/" })
}

/// Returns `path` up to its last slash, normalized.
pub fn get_directory(path: &str) -> String {
    normalize_path(path.trim_end_matches(|c| c != '/'))
}

/// Returns the relative path from `from` to `to`, which must both be normalized.
pub fn compute_relative_path(from: &str, to: &str) -> String {
    let common_length = split_components(from).zip(split_components(to)).take_while(|(a, b)| a == b).count();
    join_components(
        &split_components(from)
            .skip(common_length)
            .map(|_| "..")
            .chain(split_components(to).skip(common_length))
            .collect::<Vec<_>>(),
    )
}

pub fn split_components(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

fn join_components(names: &[&str]) -> String {
    if names.is_empty() { ".".into() } else { names.join("/") }
}
