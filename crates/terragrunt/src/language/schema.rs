//! The blocks and arguments of Terragrunt's files.

use lang::{Type, Value, convert_value};

/// The contents that a file or a type of block allows.
pub(super) struct Schema {
    /// The block's type, or an empty string for a file.
    pub name: &'static str,
    pub is_labeled: bool,
    pub arguments: &'static [(&'static str, Kind)],
    pub required: &'static [&'static str],
    pub blocks: &'static [&'static Schema],
}

/// The values that an argument accepts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Any,
    Bool,
    /// A non-negative integer.
    Count,
    Text,
    TextList,
    TextMap,
    Object,
    Keyword(&'static [&'static str]),
}

use Kind::{Any, Bool, Count, Keyword, Object, Text, TextList, TextMap};

impl Schema {
    const fn new(name: &'static str, arguments: &'static [(&'static str, Kind)]) -> Self {
        Self { name, is_labeled: false, arguments, required: &[], blocks: &[] }
    }

    const fn with_label(self) -> Self {
        Self { is_labeled: true, ..self }
    }

    const fn with_required(self, required: &'static [&'static str]) -> Self {
        Self { required, ..self }
    }

    const fn with_blocks(self, blocks: &'static [&'static Schema]) -> Self {
        Self { blocks, ..self }
    }

    pub fn find_argument(&self, name: &str) -> Option<(&'static str, Kind)> {
        self.arguments.iter().find(|(candidate, _)| *candidate == name).copied()
    }
}

impl Kind {
    /// Converts the non-null `value`, or returns a description of the accepted values.
    pub fn convert(self, value: &Value) -> Result<Value, String> {
        let (ty, description) = match self {
            Any => return Ok(value.clone()),
            Object if value.entries().is_some() || !value.is_known() => return Ok(value.clone()),
            Object => return Err("a map or object".into()),
            Bool => (Type::Bool, "true or false".into()),
            Count => (Type::Number, "a non-negative integer".into()),
            Text => (Type::String, "a string".into()),
            TextList => (Type::list(Type::String), "a list of strings".into()),
            TextMap => (Type::map(Type::String), "a map of strings".into()),
            Keyword(keywords) => (Type::String, format!("one of {}", keywords.join(", "))),
        };
        let is_valid = |value: &Value| match self {
            _ if !value.is_known() => true,
            Count => to_count(value).is_some(),
            Keyword(keywords) => value.as_str().is_some_and(|text| keywords.contains(&text)),
            _ => value.children().all(|(_, child)| !child.is_null()),
        };
        convert_value(value, &ty).ok().filter(is_valid).ok_or(description)
    }
}

pub(super) fn to_count(value: &Value) -> Option<u32> {
    value.as_number()?.to_u64()?.try_into().ok()
}

const IF_EXISTS: Kind = Keyword(&["overwrite", "overwrite_terragrunt", "skip", "error"]);

const UNIT_ARGUMENTS: &[(&str, Kind)] = &[
    ("inputs", Object),
    ("remote_state", Object),
    ("generate", Object),
    ("download_dir", Text),
    ("prevent_destroy", Bool),
    ("iam_role", Text),
    ("iam_assume_role_duration", Count),
    ("iam_assume_role_session_name", Text),
    ("iam_web_identity_token", Text),
    ("terraform_binary", Text),
    ("terraform_version_constraint", Text),
    ("terragrunt_version_constraint", Text),
];

static UNIT_BLOCKS: [&Schema; 9] =
    [&TERRAFORM, &REMOTE_STATE, &GENERATE, &DEPENDENCY, &DEPENDENCIES, &FEATURE, &EXCLUDE, &ERRORS, &CATALOG];

/// A unit's file or an included one, without its `include` and `locals` blocks.
pub(super) static UNIT_FILE: Schema = Schema::new("", UNIT_ARGUMENTS).with_blocks(&UNIT_BLOCKS);

/// A stack file, without its `include` and `locals` blocks.
pub(super) static STACK_FILE: Schema = Schema::new("", &[]).with_blocks(&[&UNIT, &STACK]);

pub(super) static INCLUDE: Schema = Schema::new(
    "include",
    &[("path", Text), ("expose", Bool), ("merge_strategy", Keyword(&["shallow", "deep", "no_merge"]))],
)
.with_label()
.with_required(&["path"]);

pub(super) static STACK_INCLUDE: Schema =
    Schema::new("include", &[("path", Text)]).with_label().with_required(&["path"]);

static TERRAFORM: Schema = Schema::new(
    "terraform",
    &[
        ("source", Text),
        ("version", Text),
        ("include_in_copy", TextList),
        ("exclude_from_copy", TextList),
        ("copy_terraform_lock_file", Bool),
        ("no_dot_terragrunt_cache", Bool),
        ("update_source_with_cas", Bool),
        ("mutable", Bool),
    ],
)
.with_blocks(&[&EXTRA_ARGUMENTS, &BEFORE_HOOK, &AFTER_HOOK, &ERROR_HOOK]);

static EXTRA_ARGUMENTS: Schema = Schema::new(
    "extra_arguments",
    &[
        ("commands", TextList),
        ("arguments", TextList),
        ("env_vars", TextMap),
        ("required_var_files", TextList),
        ("optional_var_files", TextList),
    ],
)
.with_label()
.with_required(&["commands"]);

const HOOK_ARGUMENTS: &[(&str, Kind)] = &[
    ("commands", TextList),
    ("execute", TextList),
    ("working_dir", Text),
    ("run_on_error", Bool),
    ("suppress_stdout", Bool),
    ("if", Bool),
];

static BEFORE_HOOK: Schema =
    Schema::new("before_hook", HOOK_ARGUMENTS).with_label().with_required(&["commands", "execute"]);

static AFTER_HOOK: Schema =
    Schema::new("after_hook", HOOK_ARGUMENTS).with_label().with_required(&["commands", "execute"]);

static ERROR_HOOK: Schema = Schema::new(
    "error_hook",
    &[
        ("commands", TextList),
        ("execute", TextList),
        ("on_errors", TextList),
        ("working_dir", Text),
        ("suppress_stdout", Bool),
    ],
)
.with_label()
.with_required(&["commands", "execute", "on_errors"]);

pub(super) static REMOTE_STATE: Schema = Schema::new(
    "remote_state",
    &[
        ("backend", Text),
        ("config", Object),
        ("generate", Object),
        ("disable_init", Bool),
        ("disable_dependency_optimization", Bool),
        ("encryption", Object),
    ],
)
.with_required(&["backend"]);

/// The `generate` argument of `remote_state`.
pub(super) static BACKEND_FILE: Schema = Schema::new("generate", &[("path", Text), ("if_exists", IF_EXISTS)])
    .with_required(&["path", "if_exists"]);

pub(super) static GENERATE: Schema = Schema::new(
    "generate",
    &[
        ("path", Text),
        ("if_exists", IF_EXISTS),
        ("contents", Text),
        ("disable", Bool),
        ("if_disabled", Keyword(&["skip", "remove", "remove_terragrunt"])),
        ("comment_prefix", Text),
        ("disable_signature", Bool),
        ("hcl_fmt", Bool),
        ("mutable", Bool),
    ],
)
.with_label()
.with_required(&["path", "if_exists", "contents"]);

/// `config_path` is required only after merging, and only if the block is enabled.
static DEPENDENCY: Schema = Schema::new(
    "dependency",
    &[
        ("config_path", Text),
        ("enabled", Bool),
        ("skip_outputs", Bool),
        ("mock_outputs", Any),
        ("mock_outputs_allowed_terraform_commands", TextList),
        ("mock_outputs_merge_strategy_with_state", Keyword(&["no_merge", "shallow", "deep_map_only"])),
        ("mock_outputs_merge_with_state", Bool),
    ],
)
.with_label()
.with_blocks(&[&EXPANSION]);

static DEPENDENCIES: Schema = Schema::new("dependencies", &[("paths", TextList)]).with_required(&["paths"]);

static FEATURE: Schema = Schema::new("feature", &[("default", Any)]).with_label();

static EXCLUDE: Schema = Schema::new(
    "exclude",
    &[("if", Bool), ("actions", TextList), ("exclude_dependencies", Bool), ("no_run", Bool)],
)
.with_required(&["if", "actions"]);

static ERRORS: Schema = Schema::new("errors", &[]).with_blocks(&[&RETRY, &IGNORE]);

static RETRY: Schema = Schema::new(
    "retry",
    &[("retryable_errors", TextList), ("max_attempts", Count), ("sleep_interval_sec", Count)],
)
.with_label()
.with_required(&["retryable_errors", "max_attempts", "sleep_interval_sec"]);

static IGNORE: Schema =
    Schema::new("ignore", &[("ignorable_errors", TextList), ("message", Text), ("signals", Object)])
        .with_label()
        .with_required(&["ignorable_errors"]);

/// It configures only Terragrunt's module browser, and has no effect on a run.
static CATALOG: Schema = Schema::new(
    "catalog",
    &[("urls", TextList), ("default_template", Text), ("no_shell", Bool), ("no_hooks", Bool)],
);

static EXPANSION: Schema = Schema::new("expansion", &[("for_each", Any), ("count", Count)]);

const COMPONENT_ARGUMENTS: &[(&str, Kind)] = &[
    ("source", Text),
    ("path", Text),
    ("values", Object),
    ("enabled", Bool),
    ("no_dot_terragrunt_stack", Bool),
    ("no_validation", Bool),
    ("update_source_with_cas", Bool),
    ("mutable", Bool),
];

static UNIT: Schema = Schema::new("unit", COMPONENT_ARGUMENTS)
    .with_label()
    .with_required(&["source", "path"])
    .with_blocks(&[&EXPANSION, &UNIT_AUTOINCLUDE]);

static STACK: Schema = Schema {
    name: "stack",
    is_labeled: true,
    arguments: COMPONENT_ARGUMENTS,
    required: &["source", "path"],
    blocks: &[&EXPANSION, &STACK_AUTOINCLUDE],
};

static UNIT_AUTOINCLUDE: Schema = Schema::new("autoinclude", UNIT_ARGUMENTS).with_blocks(&UNIT_BLOCKS);

static STACK_AUTOINCLUDE: Schema = Schema {
    name: "autoinclude",
    is_labeled: false,
    arguments: &[],
    required: &[],
    blocks: &[&UNIT, &STACK],
};
