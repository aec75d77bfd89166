//! The built-in functions.
//!
//! Each is an ordinary Rust function, registered in one table. Its signature declares its arity and parameter types;
//! the table handles conversion, nulls, unknowns and marks.

mod assume;
mod cache;
mod cidr;
mod collections;
mod conversion;
mod crypto;
mod encoding;
mod error;
mod file_inputs;
mod files;
mod float;
mod format;
mod numeric;
mod regex;
mod table;
mod template;
mod text;
mod time;

use std::sync::LazyLock;

pub use self::regex::compile_regex;
pub use encoding::encode_expr;
pub use error::CallError;
pub use file_inputs::FileInput;
pub(crate) use file_inputs::collect_inputs;
pub(crate) use files::access_log::{FileAccess, collect_accesses};
pub use files::path::{compute_relative_path, normalize_path};
pub use files::{compile_name_pattern, hash_stream};
use table::FunctionTable;
pub use table::{Effect, Function, NamedParameter, Signature, find_signature};

/// The function that is rendering a template. A template cannot call either function, and one given as a string
/// cannot read files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemplateKind {
    /// `templatefile`.
    File,
    /// `templatestring`.
    String,
}

/// Functions that take unevaluated expressions, and are therefore implemented in the evaluator.
const SPECIAL_FORMS: [&str; 3] = ["can", "convert", "try"];

static TABLE: LazyLock<FunctionTable> = LazyLock::new(|| {
    let mut table = FunctionTable::default();
    assume::register_functions(&mut table);
    cidr::register_functions(&mut table);
    collections::register_functions(&mut table);
    conversion::register_functions(&mut table);
    crypto::register_functions(&mut table);
    encoding::register_functions(&mut table);
    files::register_functions(&mut table);
    format::register_functions(&mut table);
    numeric::register_functions(&mut table);
    regex::register_functions(&mut table);
    template::register_functions(&mut table);
    text::register_functions(&mut table);
    time::register_functions(&mut table);
    table
});

/// Finds a function by `name`, with or without `core::`. Returns `None` for `try`, `can` and `convert`.
pub fn find_function(name: &str) -> Option<&'static Function> {
    TABLE.get(name.strip_prefix("core::").unwrap_or(name))
}

/// Returns the effect of the built-in function `name`, with or without `core::`, or `None` if it is undefined.
pub fn get_effect(name: &str) -> Option<Effect> {
    let name = name.strip_prefix("core::").unwrap_or(name);
    let special_form = || SPECIAL_FORMS.contains(&name).then_some(Effect::Pure);
    TABLE.get(name).map(|function| function.effect).or_else(special_form)
}

/// Returns the names of all functions, including `try`, `can` and `convert`, in alphabetical order.
pub fn list_names() -> impl Iterator<Item = &'static str> {
    let is_supported =
        |name: &&str| collections::REMOVED_FUNCTIONS.iter().all(|(removed, _)| removed != name);
    let mut names: Vec<_> = TABLE.iter_names().filter(is_supported).chain(SPECIAL_FORMS).collect();
    names.sort_unstable();
    names.into_iter()
}

/// Returns the [`list_names`] that the product of `dialect` defines. Every function is callable in both dialects.
pub fn list_dialect_names(dialect: crate::Dialect) -> impl Iterator<Item = &'static str> {
    let is_opentofu_only = |name: &str| {
        name.starts_with("assume") || matches!(name, "base64gunzip" | "cidrcontains" | "urldecode")
    };
    list_names().filter(move |name| dialect == crate::Dialect::OpenTofu || !is_opentofu_only(name))
}
