//! The functions that Terragrunt adds to the language.

mod aws;
mod files;
mod paths;
mod programs;
mod values;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use config::parallel::Memo;
use lang::{Diagnostic, Diagnostics, FileVersion, Marks, ProviderCall, Str, Type, Value};

use super::Tree;
use super::evaluation::{Evaluation, Record};
use super::scope::{FileScope, build_unknown};

/// The working directory, unless the result is the same in all, and the arguments.
type ProgramKey = (Option<PathBuf>, Vec<String>);

/// The results that all units of a tree share.
#[derive(Default)]
pub(super) struct FunctionCaches {
    /// The output of each program.
    programs: Memo<ProgramKey, Result<String, String>>,
    /// The result of `read_terragrunt_config`, by path and command.
    configs: Memo<(PathBuf, String), (Value, Arc<Record>)>,
    /// The result of `file`, by path and version.
    texts: Memo<(PathBuf, FileVersion), Value>,
    /// The result of `jsondecode` or `yamldecode`, by function, text and whether that is sensitive.
    documents: Memo<(Str, Str, bool), Value>,
    /// The caller's identity, by role and session name.
    identities: Memo<aws::RoleKey, Result<cloud::aws::CallerIdentity, String>>,
    aliases: Memo<aws::RoleKey, Result<String, String>>,
}

/// A call whose leading string arguments are known.
struct Call<'a> {
    scope: &'a FileScope<'a>,
    request: &'a ProviderCall,
    /// The unmarked leading string arguments.
    texts: Vec<String>,
}

type CallResult = Result<Value, Diagnostics>;

/// What a function needs besides its arguments. The result is unknown if that is unavailable.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Nothing,
    /// The unit that includes the file.
    Unit,
    /// Permission to run a program or to use the network.
    SideEffects,
}

use Need::{Nothing, SideEffects, Unit};

/// A function's name, its argument count, how many leading arguments are strings, its need and its body.
type Function = (&'static str, RangeInclusive<usize>, usize, Need, fn(&Call<'_>) -> CallResult);

const ANY: usize = usize::MAX;

#[rustfmt::skip]
static FUNCTIONS: &[Function] = &[
    ("abspath", 1..=1, 1, Nothing, paths::make_absolute_path),
    ("base64gzip_compat", 1..=1, 1, Nothing, values::compress_text),
    ("constraint_check", 2..=2, 2, Nothing, values::check_constraint),
    ("deep_merge", 0..=ANY, 0, Nothing, values::merge_maps),
    ("file", 1..=1, 0, Nothing, files::read_text),
    ("find_in_parent_folders", 0..=2, 2, Unit, paths::find_in_parent_directories),
    ("from_slash", 1..=1, 1, Nothing, |call| Ok(Value::string(call.get_text(0)))),
    ("get_aws_account_alias", 0..=0, 0, SideEffects, aws::get_account_alias),
    ("get_aws_account_id", 0..=0, 0, SideEffects, |call| Ok(aws::get_identity(call)?.account.into())),
    ("get_aws_caller_identity_arn", 0..=0, 0, SideEffects, |call| Ok(aws::get_identity(call)?.arn.into())),
    ("get_aws_caller_identity_user_id", 0..=0, 0, SideEffects, |call| Ok(aws::get_identity(call)?.user_id.into())),
    ("get_default_retryable_errors", 0..=0, 0, Nothing, |_| Ok(build_list(values::RETRYABLE_ERRORS))),
    ("get_env", 1..=2, 2, Nothing, values::get_variable),
    ("get_original_terragrunt_dir", 0..=0, 0, Unit, paths::get_original_directory),
    ("get_parent_terragrunt_dir", 0..=1, 1, Nothing, paths::get_included_directory),
    ("get_path_from_repo_root", 0..=0, 0, Unit, paths::get_path_from_repository),
    ("get_path_to_repo_root", 0..=0, 0, Unit, paths::get_path_to_repository),
    ("get_platform", 0..=0, 0, Nothing, |_| Ok(if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS }.into())),
    ("get_repo_root", 0..=0, 0, Nothing, paths::get_repository_root),
    ("get_terraform_cli_args", 0..=0, 0, Nothing, values::get_cli_arguments),
    ("get_terraform_command", 0..=0, 0, Nothing, |call| Ok(call.evaluation().request.command.into())),
    ("get_terraform_commands_that_need_input", 0..=0, 0, Nothing, |_| Ok(build_list(&["apply", "import", "init", "plan", "refresh"]))),
    ("get_terraform_commands_that_need_locking", 0..=0, 0, Nothing, |_| Ok(build_list(&["apply", "destroy", "import", "plan", "refresh", "taint", "untaint"]))),
    ("get_terraform_commands_that_need_parallelism", 0..=0, 0, Nothing, |_| Ok(build_list(&["apply", "plan", "destroy"]))),
    ("get_terraform_commands_that_need_vars", 0..=0, 0, Nothing, |_| Ok(build_list(&["apply", "console", "destroy", "import", "plan", "push", "refresh"]))),
    ("get_terragrunt_dir", 0..=0, 0, Unit, |call| Ok(crate::paths::to_path_value(call.directory()))),
    ("get_terragrunt_source_cli_flag", 0..=0, 0, Nothing, |call| Ok(call.get_source_override().unwrap_or_default().into())),
    ("get_working_dir", 0..=0, 0, SideEffects, paths::get_working_directory),
    ("jsondecode", 1..=1, 0, Nothing, values::decode_document),
    ("mark_as_read", 1..=1, 1, Nothing, files::mark_file),
    ("mark_glob_as_read", 1..=2, 2, Unit, files::mark_matching_files),
    ("path_relative_from_include", 0..=1, 1, Unit, paths::get_path_from_include),
    ("path_relative_to_include", 0..=1, 1, Unit, paths::get_path_to_include),
    ("read_terragrunt_config", 1..=2, 1, Unit, files::read_config),
    ("read_tfvars_file", 1..=1, 1, Unit, files::read_variables),
    ("run_cmd", 1..=ANY, ANY, SideEffects, programs::run_command),
    ("sops_decrypt_file", 1..=1, 1, SideEffects, programs::decrypt_file),
    ("to_slash", 1..=1, 1, Nothing, |call| Ok(Value::string(call.get_text(0)))),
    ("yamldecode", 1..=1, 0, Nothing, values::decode_document),
];

/// Returns the names of the functions that Terragrunt adds or replaces, in alphabetical order.
pub(super) fn list_function_names() -> &'static [&'static str] {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| FUNCTIONS.iter().map(|function| function.0).collect());
    &NAMES
}

/// Checks and converts the arguments of `request`, and computes its result.
pub(super) fn call_function(scope: &FileScope<'_>, request: &ProviderCall) -> CallResult {
    let mut call = Call { scope, request, texts: Vec::new() };
    let function =
        FUNCTIONS.iter().find(|function| request.provider.is_empty() && request.function == function.0);
    let Some((_, arity, text_count, need, body)) = function else {
        return Err(call.build_error("provider functions are not available in Terragrunt's files"));
    };
    if !arity.contains(&request.args.len()) {
        let expected = match (*arity.start(), *arity.end()) {
            (min, ANY) => format!("at least {min}"),
            (min, max) if min == max => min.to_string(),
            (min, max) => format!("from {min} to {max}"),
        };
        return Err(call
            .build_error(format!("the number of arguments must be {expected}, got {}", request.args.len())));
    }
    let mut marks = Marks::NONE;
    let mut is_known = match need {
        Nothing => true,
        Unit => !scope.evaluation.request.lacks_unit,
        SideEffects => !call.tree().is_sandboxed(),
    };
    for (index, argument) in request.args.iter().enumerate().take(*text_count) {
        let text = lang::convert_value(argument, &Type::String).ok().filter(|text| !text.is_null());
        let text = text.ok_or_else(|| call.build_argument_error(index, "the argument must be a string"))?;
        marks |= text.marks();
        is_known &= text.is_known();
        call.texts.push(text.as_str().unwrap_or_default().into());
    }
    Ok(if is_known { body(&call)? } else { build_unknown() }.with_marks(marks))
}

fn build_list(texts: &[&str]) -> Value {
    Value::list(Type::String, texts.iter().copied().map(Value::string).collect())
}

impl Call<'_> {
    fn evaluation(&self) -> &Evaluation<'_> {
        self.scope.evaluation
    }

    fn tree(&self) -> &Tree {
        self.scope.evaluation.request.tree
    }

    /// The directory of the unit, also in an included file.
    fn directory(&self) -> &Path {
        self.scope.evaluation.directory()
    }

    fn get_text(&self, index: usize) -> &str {
        self.texts.get(index).map_or("", String::as_str)
    }

    fn get_source_override(&self) -> Option<&str> {
        self.tree().options().source.as_deref().or_else(|| self.tree().find_setting("SOURCE"))
    }

    /// Returns the argument at `index` as a path relative to the unit, and records it as read.
    fn record_path_argument(&self, index: usize) -> PathBuf {
        let path = crate::paths::resolve_path(self.directory(), self.get_text(index));
        self.evaluation().record.borrow_mut().read_files.insert(path.clone());
        path
    }

    /// Prevents other units from reusing the result of the file that contains the call.
    fn mark_varying(&self) {
        self.evaluation().record.borrow_mut().is_varying = true;
    }

    /// An error of the whole call. `reason` is omitted if it may quote a sensitive argument.
    fn build_error(&self, reason: impl AsRef<str>) -> Diagnostics {
        let is_sensitive = self.request.args.iter().any(|argument| !argument.deep_marks().is_empty());
        let reason = if is_sensitive {
            "the reason is not shown, because it may quote a sensitive value"
        } else {
            reason.as_ref()
        };
        let detail = format!("In the call of {}(): {}.", self.request.function, reason.trim_end_matches('.'));
        Diagnostic::error("Error in function call", detail).at(&self.request.span).into()
    }

    fn build_argument_error(&self, index: usize, reason: impl AsRef<str>) -> Diagnostics {
        let span = self.request.arg_spans.get(index).unwrap_or(&self.request.span);
        let relocate =
            |error: Diagnostic| Diagnostic::error("Invalid function argument", error.detail).at(span);
        self.build_error(reason).into_iter().map(relocate).collect()
    }
}
