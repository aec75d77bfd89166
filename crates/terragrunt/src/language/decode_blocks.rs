//! Converts single, wholly known blocks to the types of [`model`](super::model).

use lang::{Str, Value};

use super::evaluation::Evaluation;
use super::model::*;
use super::schema;
use super::scope::Stage;
use super::section::Section;

impl Evaluation<'_> {
    pub(super) fn decode_hook(&self, block: &Section) -> Hook {
        let execute = block.get_texts("execute");
        if execute.first().is_none_or(String::is_empty) {
            self.report_invalid_argument(block, "execute", "start with the name of a program");
        }
        Hook {
            name: block.label.clone(),
            commands: block.get_texts("commands"),
            execute,
            working_dir: block.get_text("working_dir").map(String::from),
            run_on_error: block.is_true("run_on_error"),
            suppress_stdout: block.is_true("suppress_stdout"),
            is_enabled: block.get_bool("if").unwrap_or(true),
            on_errors: block.get_texts("on_errors"),
            span: block.span.clone(),
        }
    }

    pub(super) fn decode_remote_state(&self, block: &Section) -> RemoteState {
        let backend = block.get_text("backend").unwrap_or_default();
        if backend.is_empty() {
            self.report_invalid_argument(block, "backend", "not be empty");
        }
        let generate = block.find_argument("generate").map(|object| {
            let scope = self.build_scope(&self.own, Stage::Settings);
            let file = scope.convert_to_section(&schema::BACKEND_FILE, &Str::new(), object);
            (file.get_text("path").unwrap_or_default().into(), decode_if_exists(&file))
        });
        RemoteState {
            backend: backend.into(),
            config: block.get_value("config").cloned().unwrap_or_else(|| Value::object([])),
            generate,
            disable_init: block.is_true("disable_init"),
            disable_dependency_optimization: block.is_true("disable_dependency_optimization"),
            encryption: block.get_value("encryption").cloned(),
            span: block.span.clone(),
        }
    }

    pub(super) fn decode_retry_rule(&self, block: &Section) -> RetryRule {
        let max_attempts = block.get_count("max_attempts").unwrap_or_default();
        if max_attempts == 0 {
            self.report_invalid_argument(block, "max_attempts", "be at least 1");
        }
        RetryRule {
            name: block.label.clone(),
            retryable_errors: block.get_texts("retryable_errors"),
            max_attempts,
            sleep_interval_sec: block.get_count("sleep_interval_sec").unwrap_or_default(),
            span: block.span.clone(),
        }
    }
}

pub(super) fn decode_extra_arguments(block: &Section) -> ExtraArguments {
    let variables = block.get_value("env_vars").and_then(Value::entries).unwrap_or_default();
    ExtraArguments {
        name: block.label.clone(),
        commands: block.get_texts("commands"),
        arguments: block.get_texts("arguments"),
        env_vars: variables
            .iter()
            .filter_map(|(name, value)| Some((name.to_string(), value.as_str()?.into())))
            .collect(),
        required_var_files: block.get_texts("required_var_files"),
        optional_var_files: block.get_texts("optional_var_files"),
        span: block.span.clone(),
    }
}

pub(super) fn decode_generate(block: &Section) -> Generate {
    Generate {
        name: block.label.clone(),
        path: block.get_text("path").unwrap_or_default().into(),
        contents: block.get_text("contents").unwrap_or_default().into(),
        if_exists: decode_if_exists(block),
        is_disabled: block.is_true("disable"),
        if_disabled: match block.get_text("if_disabled") {
            Some("remove") => IfDisabled::Remove,
            Some("remove_terragrunt") => IfDisabled::RemoveTerragrunt,
            _ => IfDisabled::Skip,
        },
        comment_prefix: block.get_text("comment_prefix").unwrap_or("# ").into(),
        disable_signature: block.is_true("disable_signature"),
        hcl_fmt: block.get_bool("hcl_fmt"),
        span: block.span.clone(),
    }
}

fn decode_if_exists(block: &Section) -> IfExists {
    match block.get_text("if_exists") {
        Some("overwrite") => IfExists::Overwrite,
        Some("overwrite_terragrunt") => IfExists::OverwriteTerragrunt,
        Some("skip") => IfExists::Skip,
        _ => IfExists::Error,
    }
}

pub(super) fn decode_ignore_rule(block: &Section) -> IgnoreRule {
    IgnoreRule {
        name: block.label.clone(),
        ignorable_errors: block.get_texts("ignorable_errors"),
        message: block.get_text("message").map(String::from),
        signals: block.get_value("signals").cloned(),
        span: block.span.clone(),
    }
}
