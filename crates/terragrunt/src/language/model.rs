//! The evaluated configuration of a unit, after its includes are merged.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

pub use crate::role::IamRole;
use lang::{Span, Str, Value};

/// A setting, with the span of the expression that set it.
#[derive(Clone, Debug)]
pub struct Spanned<T> {
    /// The evaluated setting.
    pub value: T,
    /// The expression, in the unit's file or an included one.
    pub span: Span,
}

/// The merged configuration of a unit.
#[derive(Clone, Debug)]
pub struct UnitConfig {
    /// The unit's absolute directory.
    pub directory: PathBuf,
    /// The start of the unit's file.
    pub span: Span,
    /// The `inputs` by name. A value may be unknown or sensitive.
    pub inputs: BTreeMap<Str, Spanned<Value>>,
    /// The `locals` of the unit's own file, as an object.
    pub locals: Value,
    /// The `dependency` blocks, including disabled ones.
    pub dependencies: Vec<Dependency>,
    /// The `paths` of the `dependencies` block, made absolute.
    pub ordering_paths: Vec<Spanned<PathBuf>>,
    /// The `terraform` block, or its defaults.
    pub terraform: TerraformSettings,
    /// The `generate` blocks, without that of `remote_state`.
    pub generate: Vec<Generate>,
    /// The `remote_state` block.
    pub remote_state: Option<RemoteState>,
    /// The value of each `feature`, after overrides.
    pub features: BTreeMap<Str, Value>,
    /// The `exclude` block.
    pub exclude: Option<Exclude>,
    /// The `retry` blocks of `errors`, in declaration order.
    pub retry_rules: Vec<RetryRule>,
    /// The `ignore` blocks of `errors`, in declaration order.
    pub ignore_rules: Vec<IgnoreRule>,
    /// `prevent_destroy`, if it is set.
    pub prevent_destroy: Option<Spanned<bool>>,
    /// The role to assume, after the overrides of the environment.
    pub iam_role: Option<IamRole>,
    /// `download_dir`, as written.
    pub download_dir: Option<Spanned<String>>,
    /// `terraform_binary`.
    pub terraform_binary: Option<Spanned<String>>,
    /// `terraform_version_constraint`, which the caller checks against its dialect's version.
    pub terraform_version_constraint: Option<Spanned<String>>,
    /// `terragrunt_version_constraint`, which has been checked.
    pub terragrunt_version_constraint: Option<Spanned<String>>,
    /// The settings that depend on an unknown output. Each is omitted from the other fields, so a unit that has
    /// any cannot be planned yet. A single unknown input is not listed.
    pub unknown_settings: Vec<Spanned<UnknownSetting>>,
    /// The absolute path of each file that the evaluation read, including the unit's own.
    pub read_files: BTreeSet<PathBuf>,
}

/// The kind of a setting whose value is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UnknownSetting {
    /// The whole `inputs` map, so that not even its keys are known.
    Inputs,
    /// `terraform.source`, or another argument that determines the working directory.
    Source,
    /// The `remote_state` block.
    RemoteState,
    /// The `generate` block with this label, which is empty for the whole attribute form.
    Generate(Str),
    /// An `extra_arguments` block.
    ExtraArguments,
    /// A hook.
    Hook {
        /// Its `commands`, if they are known.
        commands: Option<Vec<String>>,
    },
    /// One of the `iam_*` arguments.
    IamRole,
    /// Any other setting.
    Other,
}

/// A `dependency` block.
#[derive(Clone, Debug)]
pub struct Dependency {
    /// The block's label.
    pub name: Str,
    /// The absolute, normalized directory of `config_path`. `None` only if the block is disabled.
    pub directory: Option<PathBuf>,
    /// `config_path`, as written.
    pub config_path: Option<String>,
    /// `enabled`.
    pub is_enabled: bool,
    /// `skip_outputs`.
    pub skips_outputs: bool,
    /// `mock_outputs`.
    pub mock_outputs: Option<Value>,
    /// `mock_outputs_allowed_terraform_commands`. An empty list allows every command.
    pub mock_commands: Vec<String>,
    /// How the mocks are combined with stored outputs.
    pub mock_merge_strategy: MockMergeStrategy,
    /// The block's header.
    pub span: Span,
}

/// `mock_outputs_merge_strategy_with_state`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MockMergeStrategy {
    /// Mocks apply only if there are no outputs.
    #[default]
    NoMerge,
    /// Mocks supply missing outputs.
    Shallow,
    /// Mocks supply missing keys of maps at any depth.
    DeepMapOnly,
}

/// The `terraform` block.
#[derive(Clone, Debug, Default)]
pub struct TerraformSettings {
    /// `source`, as written. `--source` and `--source-map` are not applied.
    pub source: Option<Spanned<String>>,
    /// `version`: the version constraint of a registry source.
    pub version: Option<Spanned<String>>,
    /// `include_in_copy`.
    pub include_in_copy: Vec<String>,
    /// `exclude_from_copy`.
    pub exclude_from_copy: Vec<String>,
    /// `copy_terraform_lock_file`, which defaults to true.
    pub copy_terraform_lock_file: Option<bool>,
    /// The `extra_arguments` blocks.
    pub extra_arguments: Vec<ExtraArguments>,
    /// The `before_hook` blocks.
    pub before_hooks: Vec<Hook>,
    /// The `after_hook` blocks.
    pub after_hooks: Vec<Hook>,
    /// The `error_hook` blocks.
    pub error_hooks: Vec<Hook>,
}

/// An `extra_arguments` block. Each field is the argument of the same name.
#[derive(Clone, Debug)]
pub struct ExtraArguments {
    /// The block's label.
    pub name: Str,
    /// The commands to which the block applies.
    pub commands: Vec<String>,
    /// Command-line arguments.
    pub arguments: Vec<String>,
    /// Environment variables.
    pub env_vars: BTreeMap<String, String>,
    /// Variable files that must exist.
    pub required_var_files: Vec<String>,
    /// Variable files that are skipped if they do not exist.
    pub optional_var_files: Vec<String>,
    /// The block's header.
    pub span: Span,
}

/// A `before_hook`, `after_hook` or `error_hook` block.
#[derive(Clone, Debug)]
pub struct Hook {
    /// The block's label.
    pub name: Str,
    /// The commands that trigger the hook.
    pub commands: Vec<String>,
    /// The program and its arguments. It is not empty.
    pub execute: Vec<String>,
    /// `working_dir`, as written.
    pub working_dir: Option<String>,
    /// `run_on_error`.
    pub run_on_error: bool,
    /// `suppress_stdout`.
    pub suppress_stdout: bool,
    /// `if`, which defaults to true.
    pub is_enabled: bool,
    /// The regular expressions of an `error_hook`.
    pub on_errors: Vec<String>,
    /// The block's header.
    pub span: Span,
}

/// A `generate` block.
#[derive(Clone, Debug)]
pub struct Generate {
    /// The block's label.
    pub name: Str,
    /// `path`, as written.
    pub path: String,
    /// `contents`, without the signature.
    pub contents: String,
    /// `if_exists`.
    pub if_exists: IfExists,
    /// `disable`.
    pub is_disabled: bool,
    /// `if_disabled`.
    pub if_disabled: IfDisabled,
    /// `comment_prefix`, which defaults to `"# "`.
    pub comment_prefix: String,
    /// `disable_signature`.
    pub disable_signature: bool,
    /// `hcl_fmt`, if it is set.
    pub hcl_fmt: Option<bool>,
    /// The block's header.
    pub span: Span,
}

/// What to do if the file to generate exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// `overwrite`
    Overwrite,
    /// `overwrite_terragrunt`
    OverwriteTerragrunt,
    /// `skip`
    Skip,
    /// `error`
    Error,
}

/// What to do with the existing file of a disabled `generate` block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfDisabled {
    /// `skip`
    Skip,
    /// `remove`
    Remove,
    /// `remove_terragrunt`
    RemoveTerragrunt,
}

/// The `remote_state` block.
#[derive(Clone, Debug)]
pub struct RemoteState {
    /// The backend's type.
    pub backend: String,
    /// `config`: a wholly known object, with the keys that only Terragrunt reads. It may have sensitive parts.
    pub config: Value,
    /// The `path` and `if_exists` of `generate`.
    pub generate: Option<(String, IfExists)>,
    /// `disable_init`.
    pub disable_init: bool,
    /// `disable_dependency_optimization`.
    pub disable_dependency_optimization: bool,
    /// `encryption`: a wholly known object.
    pub encryption: Option<Value>,
    /// The block's header.
    pub span: Span,
}

/// The `exclude` block.
#[derive(Clone, Debug)]
pub struct Exclude {
    /// `if`.
    pub condition: bool,
    /// `actions`.
    pub actions: Vec<String>,
    /// `exclude_dependencies`.
    pub exclude_dependencies: bool,
    /// `no_run`.
    pub no_run: bool,
    /// The block's header.
    pub span: Span,
}

impl Exclude {
    /// Whether the block excludes its unit from a run of `command` over several units.
    pub fn applies_to(&self, command: &str) -> bool {
        let matches_command = |action: &String| match action.as_str() {
            "all" => true,
            "all_except_output" => command != "output",
            action => action.eq_ignore_ascii_case(command),
        };
        self.condition && self.actions.iter().any(matches_command)
    }
}

/// A `retry` block.
#[derive(Clone, Debug)]
pub struct RetryRule {
    /// The block's label.
    pub name: Str,
    /// Regular expressions. The prefix `!` negates one.
    pub retryable_errors: Vec<String>,
    /// `max_attempts`.
    pub max_attempts: u32,
    /// `sleep_interval_sec`.
    pub sleep_interval_sec: u32,
    /// The block's header.
    pub span: Span,
}

/// An `ignore` block.
#[derive(Clone, Debug)]
pub struct IgnoreRule {
    /// The block's label.
    pub name: Str,
    /// Regular expressions. The prefix `!` negates one.
    pub ignorable_errors: Vec<String>,
    /// `message`.
    pub message: Option<String>,
    /// `signals`: a wholly known object.
    pub signals: Option<Value>,
    /// The block's header.
    pub span: Span,
}
