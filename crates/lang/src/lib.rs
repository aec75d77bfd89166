//! The language: types, values, parsing, evaluation, functions, schemas and diagnostics.
//!
//! The crate is synchronous, and independent of modules, stacks and processes.

pub mod codec;
mod collect;
mod constraint;
mod convert;
mod decode;
mod diagnostic;
mod dialect;
mod eval;
mod file_version;
pub mod functions;
mod lazy;
pub mod limits;
mod marks;
mod number;
mod path;
pub mod schema;
pub mod secrets;
mod source;
mod source_log;
mod str;
mod syntax;
mod types;
mod unicode_tables;
mod value;

pub use collect::CollectSorted;
pub use constraint::*;
pub use convert::{convert_value, is_convertible, unify_types};
pub use decode::*;
pub use diagnostic::*;
pub use dialect::{Dialect, OPENTOFU_VERSION};
pub use eval::{BranchLog, Host, Phase, ProviderCall, Scope, eval_constant, eval_expr};
pub use file_version::FileVersion;
pub use functions::encode_expr;
pub use lazy::{LazyValues, PendingNames, ReferenceCycle};
pub use marks::Marks;
pub use number::{Number, NumberError};
pub use path::{Path, PathError, Step};
pub use source::*;
pub use source_log::{ExpectedItem, SourceLog};
pub use str::Str;
pub use syntax::*;
pub use types::{ObjectType, Type};
pub use unicode_tables::is_printable;
pub use value::{AttributeName, Bound, Capsule, Entries, Kind, Quoted, Refinements, Seq, Unknown, Value};

/// The release of Terraform whose language and formats Cairn implements.
pub const TERRAFORM_VERSION: &str = "1.17.2";
