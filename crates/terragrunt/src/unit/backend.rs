//! A unit's backend: the `backend` block of its module, and `remote_state`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use backends::terraform::{
    Encryption, RootSettings, StateOptions, UnitSettings, UnitState, apply_overrides, check_backend_kind,
};
use config::early::{EarlyContext, EarlyScope};
use config::module::{BackendArgument, BackendBlock, Module, Variable};
use lang::{Diagnostics, Str, Value, encode_expr};
use stackaddrs::ComponentInstance;
use state::terraform::DocumentSettings;

use super::{PreparedUnit, build_error, check_known};
use crate::language::{Generate, IfDisabled, RemoteState, UnknownSetting};
use crate::manifest::{UNIT_MANIFEST, read_entries};

/// The keys of `remote_state.config` with which Terragrunt creates a backend's storage, by backend.
#[rustfmt::skip]
const BOOTSTRAP_KEYS: [(&str, &[&str]); 3] = [
    ("s3", &[
        "s3_bucket_tags", "dynamodb_table_tags", "accesslogging_*", "skip_bucket_*", "skip_accesslogging_*", "bucket_sse_*",
        "disable_bucket_update", "enable_lock_table_ssencryption", "disable_aws_client_checksums",
    ]),
    ("gcs", &["project", "location", "gcs_bucket_labels", "skip_bucket_*", "enable_bucket_policy_only"]),
    ("azurerm", &[
        "location", "account_tier", "account_replication_type", "account_kind", "access_tier", "minimum_tls_version", "tags",
        "skip_resource_group_creation", "skip_storage_account_creation", "skip_container_creation", "skip_versioning",
        "enable_soft_delete", "soft_delete_retention_days", "allow_blob_public_access", "assign_blob_data_role",
        "principal_id", "msi_resource_id",
    ]),
];

impl PreparedUnit {
    /// Returns the state of the unit, whose root module in the working directory is `module`. Opens no connection.
    pub fn open_state(
        &self,
        module: &Module,
        component: ComponentInstance,
        name: Str,
        is_selected: bool,
        options: &StateOptions,
        document: DocumentSettings,
    ) -> Result<UnitState, Diagnostics> {
        check_known(&self.config, &[UnknownSetting::RemoteState])?;
        let command =
            Some(self.run.options.command.as_str()).filter(|name| !name.is_empty()).unwrap_or("plan");
        let mut environment = self.build_environment("init");
        let init = self.parse_arguments("init", &environment)?;
        self.add_argument_variables(&mut environment, command);
        let directory = &self.working_directory;
        let workspace = options
            .workspace
            .clone()
            .unwrap_or_else(|| backends::terraform::read_selected_workspace(directory, &environment));
        let context = EarlyContext {
            root: directory.clone(),
            working_directory: directory.clone(),
            workspace: Some(workspace.into()),
            dialect: module.dialect,
        };
        let get_value = |variable: &Variable| {
            let input = self.config.inputs.get(&variable.name);
            let span = input.map_or(&self.config.span, |input| &input.span);
            self.read_variables(module, command)?.resolve_variable(
                variable,
                input.map(|input| &input.value),
                span,
            )
        };
        let scope = EarlyScope::for_root(module, &context, &get_value);
        let backend = module.backend.as_ref().map(|backend| {
            let span =
                self.config.remote_state.as_ref().map_or(&backend.span, |remote_state| &remote_state.span);
            check_backend_kind(&backend.kind).map_err(|error| vec![error.at(span)])?;
            backend.evaluate_arguments(&mut |expr| lang::eval_expr(expr, &scope))
        });
        let mut backend = backend.transpose()?;
        if let Some(remote_state) = &self.config.remote_state {
            merge_remote_state(remote_state, backend.as_mut())?;
        }
        if let Some(block) = &mut backend {
            apply_overrides(block, &init.backend_overrides, directory)?;
        }
        let encryption =
            Encryption::evaluate(module.encryption.as_ref(), &scope, directory, &environment)?.map(Arc::new);
        let (unit_directory, cache_directory) = (self.config.directory.clone(), self.cache_directory.clone());
        let is_guarded = !init.reconfigures;
        UnitState::open(UnitSettings {
            component,
            name,
            span: self
                .config
                .remote_state
                .as_ref()
                .map_or(&self.config.span, |remote_state| &remote_state.span)
                .clone(),
            unit_directory: unit_directory.clone(),
            working_directory: directory.clone(),
            environment,
            root: RootSettings { backend, encryption, document, has_deployments: false },
            options: options.clone(),
            is_selected,
            list_former_directories: Box::new(move || {
                let mut directories = Vec::new();
                if is_guarded {
                    // Older releases of Terragrunt ran a unit that has no source in its own directory.
                    directories.push(unit_directory.clone());
                    collect_working_directories(&cache_directory, &mut directories);
                }
                directories
            }),
        })
    }
}

/// Adds the settings of `remote_state` to the module's `block`, so that errors point at the user's file.
pub(super) fn merge_remote_state(
    remote_state: &RemoteState,
    block: Option<&mut BackendBlock>,
) -> Result<(), Diagnostics> {
    let span = &remote_state.span;
    match (block.filter(|block| block.kind.as_str() == remote_state.backend), &remote_state.generate) {
        (Some(block), None) => {
            let arguments =
                list_backend_arguments(remote_state).into_iter().filter(|(_, value)| !value.is_null());
            block.arguments.extend(
                arguments.map(|(name, value)| (name, BackendArgument { value, span: Some(span.clone()) })),
            );
            block.span = span.clone();
        }
        (Some(block), Some((path, _))) if Path::new(block.span.file_name()).ends_with(path) => {
            block.arguments.values_mut().for_each(|argument| argument.span = Some(span.clone()));
            block.span = span.clone();
        }
        (None, None) => {
            let detail = format!(
                "remote_state has no generate argument, so the module must declare terraform {{ backend {:?} {{}} }}.",
                remote_state.backend
            );
            return Err(build_error("Missing backend block", detail, span));
        }
        _ => {}
    }
    Ok(())
}

/// Returns the entries of `config` that reach the backend.
fn list_backend_arguments(remote_state: &RemoteState) -> Vec<(Str, Value)> {
    let keys = BOOTSTRAP_KEYS.iter().find(|(backend, _)| *backend == remote_state.backend);
    let keys = keys.map(|(_, keys)| *keys).unwrap_or_default();
    let is_bootstrap_key = |name: &str| {
        keys.iter().any(|key| key.strip_suffix('*').map_or(name == *key, |prefix| name.starts_with(prefix)))
    };
    let entries =
        remote_state.config.entries().unwrap_or_default().iter().filter(|(name, _)| !is_bootstrap_key(name));
    let entries = entries.map(|(name, value)| match (remote_state.backend.as_str(), name.as_str()) {
        ("s3", "lock_table") => (Str::from("dynamodb_table"), value.clone()),
        _ => (name.clone(), value.clone()),
    });
    entries.collect()
}

/// Formats the `encryption` block. `fallback` and `enforced` apply to states and plans, and the other keys of
/// `encryption` configure its key provider.
fn format_encryption(encryption: &Value, remote_state: &RemoteState) -> Result<String, Diagnostics> {
    let build_invalid = |detail| build_error("Invalid remote_state", detail, &remote_state.span);
    let provider =
        encryption.get("key_provider").and_then(Value::as_str).filter(|name| lang::is_identifier(name));
    let provider =
        provider.ok_or_else(|| build_invalid("encryption must have a key_provider, such as \"pbkdf2\"."))?;
    let get_option = |name| encryption.get(name).filter(|value| !value.is_null());
    let (mut methods, mut target) = (String::new(), String::from("method = method.aes_gcm.default\n"));
    if let Some(enforced) = get_option("enforced") {
        target += &format!("enforced = {}\n", encode_expr(&enforced.unmarked_deep()));
    }
    if let Some(fallback) = get_option("fallback") {
        if fallback.length() != Some(1)
            || fallback.get("method").and_then(Value::as_str) != Some("unencrypted")
        {
            return Err(build_invalid("The fallback of encryption must be { method = \"unencrypted\" }."));
        }
        methods += "method \"unencrypted\" \"fallback\" {\n}\n";
        target += "fallback {\nmethod = method.unencrypted.fallback\n}\n";
    }
    let arguments = encryption.entries().unwrap_or_default().iter().filter(|(name, value)| {
        !["key_provider", "fallback", "enforced"].contains(&name.as_str()) && value.as_str() != Some("")
    });
    let body = format_body(arguments.cloned().collect(), remote_state)?;
    Ok(format!(
        "encryption {{\nkey_provider \"{provider}\" \"default\" {body}\nmethod \"aes_gcm\" \"default\" {{\n\
         keys = key_provider.{provider}.default\n}}\n{methods}state {{\n{target}}}\nplan {{\n{target}}}\n}}\n"
    ))
}

/// Expresses `remote_state` as a `generate` block, if it has a `generate` argument.
pub(super) fn build_backend_block(remote_state: &RemoteState) -> Result<Option<Generate>, Diagnostics> {
    let Some((path, if_exists)) = &remote_state.generate else { return Ok(None) };
    let kind = encode_expr(&Value::string(remote_state.backend.as_str()));
    let mut contents = format!(
        "terraform {{\nbackend {kind} {}\n",
        format_body(list_backend_arguments(remote_state), remote_state)?
    );
    if let Some(encryption) =
        remote_state.encryption.as_ref().filter(|value| value.length().is_some_and(|length| length > 0))
    {
        contents += &format_encryption(encryption, remote_state)?;
    }
    Ok(Some(Generate {
        name: "remote_state".into(),
        path: path.clone(),
        contents: contents + "}\n",
        if_exists: *if_exists,
        is_disabled: false,
        if_disabled: IfDisabled::Skip,
        comment_prefix: "# ".into(),
        disable_signature: false,
        hcl_fmt: Some(true),
        span: remote_state.span.clone(),
    }))
}

fn format_body(arguments: Vec<(Str, Value)>, remote_state: &RemoteState) -> Result<String, Diagnostics> {
    if let Some((name, _)) = arguments.iter().find(|(name, _)| !lang::is_identifier(name)) {
        let detail = format!("{:?} is not a valid argument name.", name.as_str());
        return Err(build_error("Invalid remote_state", detail, &remote_state.span));
    }
    let arguments = Value::object(arguments).unmarked_deep();
    let lines = arguments.entries().unwrap_or_default().iter().map(|(name, value)| {
        format!("{name} = {}\n", if value.is_null() { "null".into() } else { encode_expr(value) })
    });
    Ok(format!("{{\n{}}}", String::from_iter(lines)))
}

/// Adds the directories at or below `directory` in which the unit has run.
fn collect_working_directories(directory: &Path, directories: &mut Vec<PathBuf>) {
    if let Some((copied_path, _)) = read_entries(&directory.join(UNIT_MANIFEST)).first() {
        // A cache that was copied along with another unit still names that unit's files, which exist.
        let is_own = copied_path.starts_with(directory)
            || copied_path
                .canonicalize()
                .ok()
                .zip(directory.canonicalize().ok())
                .is_none_or(|(path, own)| path.starts_with(own));
        directories.extend(is_own.then(|| directory.to_owned()));
        return;
    }
    for entry in directory.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir())
            && !entry.file_name().as_encoded_bytes().starts_with(b".")
        {
            collect_working_directories(&entry.path(), directories);
        }
    }
}
