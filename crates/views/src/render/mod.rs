//! Human-readable output formats. Each one escapes text from users and providers.

mod comment;
pub mod drift;
pub mod graph;
pub mod html;
pub mod inventory;
mod layout;
pub mod markdown;
mod reduction;
mod svg;
mod terraform_graph;
pub mod text;
mod why;

use stackeval::Changes;

const COLUMNS: [&str; 4] = ["Add", "Change", "Destroy", "Deferred"];

/// A row of the table of components, in the order of [`COLUMNS`].
fn get_column_counts(changes: &Changes) -> [usize; 4] {
    [changes.add, changes.change, changes.remove, changes.defer]
}

/// Escapes `text` for the content of an HTML element or quoted attribute.
fn escape_html(text: impl std::fmt::Display) -> String {
    html_escape::encode_quoted_attribute(&lang::replace_control_characters(&text.to_string())).into_owned()
}
