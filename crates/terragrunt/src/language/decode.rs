//! Converts a merged file to the types of [`model`](super::model).

use std::path::{Path, PathBuf};

use config::Constraints;
use lang::{Diagnostic, Span, Str, Value};

use super::decode_blocks::{decode_extra_arguments, decode_generate, decode_ignore_rule};
use super::discovery::ORIGIN_FILE;
use super::evaluation::Evaluation;
use super::model::*;
use super::scope::Stage;
use super::section::Section;
use crate::paths::resolve_path;

/// The last patch number of each minor release of Terragrunt 1 whose language Cairn implements.
const LAST_PATCHES: [u64; 3] = [8, 5, 4];

/// Collects the settings that are unknown.
#[derive(Default)]
struct Unknowns(Vec<Spanned<UnknownSetting>>);

impl Unknowns {
    fn add_setting(&mut self, setting: UnknownSetting, span: &Span) {
        self.0.push(Spanned { value: setting, span: span.clone() });
    }

    /// Whether `section` is wholly known. If not, `setting` is added.
    fn check_section(&mut self, section: &Section, setting: UnknownSetting) -> bool {
        section.find_unknown_span().map(|span| self.add_setting(setting, span)).is_none()
    }

    fn list_known<'a>(
        &mut self,
        parent: Option<&'a Section>,
        name: &'a str,
        setting: &UnknownSetting,
    ) -> Vec<&'a Section> {
        let blocks = parent.into_iter().flat_map(|parent| parent.iter_blocks(name));
        blocks.filter(|block| self.check_section(block, setting.clone())).collect()
    }
}

impl Evaluation<'_> {
    pub(super) fn build_config(&self, merged: &Section) -> UnitConfig {
        self.check_version(merged);
        let mut unknowns = Unknowns::default();
        for (name, Spanned { value, span }) in &merged.arguments {
            match *name {
                _ if value.is_known() => {}
                "inputs" => unknowns.add_setting(UnknownSetting::Inputs, span),
                "download_dir" => unknowns.add_setting(UnknownSetting::Source, span),
                name if name.starts_with("iam_") => unknowns.add_setting(UnknownSetting::IamRole, span),
                _ => unknowns.add_setting(UnknownSetting::Other, span),
            }
        }
        let mut dependencies = Vec::new();
        for block in merged.iter_blocks("dependency") {
            match &block.instances {
                Some(instances) => {
                    dependencies.extend(instances.iter().map(|(_, block)| self.decode_dependency(block)))
                }
                None => dependencies.push(self.decode_dependency(block)),
            }
        }
        let generate = merged.iter_blocks("generate");
        let generate = generate
            .filter(|block| unknowns.check_section(block, UnknownSetting::Generate(block.label.clone())));
        let generate = generate.map(decode_generate).collect();
        let remote_state =
            unknowns.list_known(Some(merged), "remote_state", &UnknownSetting::RemoteState).pop();
        let errors = merged.find_block("errors");
        let retry_blocks = unknowns.list_known(errors, "retry", &UnknownSetting::Other);
        let ignore_blocks = unknowns.list_known(errors, "ignore", &UnknownSetting::Other);
        let get_text = |name| merged.get_spanned_text(name).filter(|text| !text.value.is_empty());
        UnitConfig {
            directory: self.directory().into(),
            span: merged.span.clone(),
            inputs: self.decode_inputs(merged),
            locals: self.own.build_locals(),
            dependencies,
            ordering_paths: self.decode_ordering_paths(merged),
            terraform: self.decode_terraform(merged.find_block("terraform"), &mut unknowns),
            generate,
            remote_state: remote_state.map(|block| self.decode_remote_state(block)),
            features: merged
                .iter_blocks("feature")
                .map(|block| (block.label.clone(), self.resolve_feature(block)))
                .collect(),
            exclude: self.decode_exclude(merged),
            retry_rules: retry_blocks.into_iter().map(|block| self.decode_retry_rule(block)).collect(),
            ignore_rules: ignore_blocks.into_iter().map(decode_ignore_rule).collect(),
            prevent_destroy: decode_prevent_destroy(merged),
            iam_role: self.request.role.cloned().or_else(|| self.find_role(merged)),
            download_dir: get_text("download_dir"),
            terraform_binary: get_text("terraform_binary"),
            terraform_version_constraint: get_text("terraform_version_constraint"),
            terragrunt_version_constraint: get_text("terragrunt_version_constraint"),
            unknown_settings: unknowns.0,
            read_files: self.record.borrow().read_files.clone(),
        }
    }

    fn decode_inputs(&self, merged: &Section) -> std::collections::BTreeMap<Str, Spanned<Value>> {
        let Some(inputs) = merged.find_argument("inputs") else { return Default::default() };
        let spans = self.collect_input_spans();
        let decode_input = |(name, value): &(Str, Value)| {
            let span = spans.get(name).unwrap_or(&inputs.span).clone();
            (name.clone(), Spanned { value: value.marked(inputs.value.marks()), span })
        };
        inputs.value.entries().unwrap_or_default().iter().map(decode_input).collect()
    }

    pub(super) fn decode_ordering_paths(&self, merged: &Section) -> Vec<Spanned<PathBuf>> {
        let scope = self.build_scope(&self.own, Stage::Settings);
        let block = merged
            .find_block("dependencies")
            .filter(|block| scope.require_known(block) && !self.request.lacks_unit);
        let Some(block) = block else { return Vec::new() };
        let decode_path = |path: &String| Spanned {
            value: resolve_path(self.directory(), path),
            span: block.get_span("paths").clone(),
        };
        block.get_texts("paths").iter().map(decode_path).collect()
    }

    /// Returns `source`. With `update_source_with_cas`, a relative one is resolved against the unit's origin.
    pub(super) fn decode_source(&self, terraform: &Section) -> Option<Spanned<String>> {
        let mut source = terraform.get_spanned_text("source")?;
        if terraform.is_true("update_source_with_cas")
            && source.value.starts_with('.')
            && let Ok(origin) = self.request.tree.read_text(&self.directory().join(ORIGIN_FILE))
        {
            let (package, subdirectory) = crate::source::split_subdirectory(&source.value);
            let package = resolve_path(Path::new(&origin), &package);
            let separator = if subdirectory.is_empty() { "" } else { "//" };
            source.value = format!("{}{separator}{subdirectory}", package.display());
        }
        Some(source)
    }

    pub(super) fn decode_exclude(&self, merged: &Section) -> Option<Exclude> {
        let block = merged.find_block("exclude")?;
        self.build_scope(&self.own, Stage::Settings).require_known(block).then(|| Exclude {
            condition: block.is_true("if"),
            actions: block.get_texts("actions"),
            exclude_dependencies: block.is_true("exclude_dependencies"),
            no_run: block.is_true("no_run"),
            span: block.span.clone(),
        })
    }

    /// Returns the unit's role. Each `TG_IAM_*` variable takes precedence over its argument.
    pub(super) fn find_role(&self, merged: &Section) -> Option<IamRole> {
        let tree = self.request.tree;
        let get_text = |variable: &str, name: &str| {
            tree.find_setting(variable)
                .or(merged.get_text(name))
                .filter(|text| !text.is_empty())
                .map(String::from)
        };
        let duration = tree.find_setting("IAM_ASSUME_ROLE_DURATION").and_then(|text| text.parse().ok());
        Some(IamRole {
            role_arn: get_text("IAM_ASSUME_ROLE", "iam_role")?,
            duration: duration.or(merged.get_count("iam_assume_role_duration")),
            session_name: get_text("IAM_ASSUME_ROLE_SESSION_NAME", "iam_assume_role_session_name"),
            web_identity_token: get_text("IAM_ASSUME_ROLE_WEB_IDENTITY_TOKEN", "iam_web_identity_token"),
            span: merged.get_span("iam_role").clone(),
        })
    }

    /// Checks that `terragrunt_version_constraint` allows a release whose language Cairn implements.
    pub(super) fn check_version(&self, merged: &Section) {
        let constraint = merged.get_spanned_text("terragrunt_version_constraint");
        let Some(Spanned { value: text, span }) = constraint.filter(|text| !text.value.is_empty()) else {
            return;
        };
        let mut releases = (0..)
            .zip(LAST_PATCHES)
            .flat_map(|(minor, last)| (0..=last).map(move |patch| config::Version::new(1, minor, patch)));
        let detail = match Constraints::parse_for_module(&text) {
            Ok(constraints) if releases.any(|release| constraints.allows_version(&release)) => return,
            Ok(_) => format!(
                "Cairn implements the language of Terragrunt 1.0.0 to 1.2.4, which {text:?} excludes."
            ),
            Err(error) => error.to_string(),
        };
        self.report_error(Diagnostic::error("Unsupported Terragrunt version", detail).at(&span));
    }

    fn decode_terraform(&self, block: Option<&Section>, unknowns: &mut Unknowns) -> TerraformSettings {
        let Some(terraform) = block else { return TerraformSettings::default() };
        unknowns.check_section(terraform, UnknownSetting::Source);
        if terraform.is_true("no_dot_terragrunt_cache") {
            let detail =
                "no_dot_terragrunt_cache is an experiment of Terragrunt that Cairn does not support.";
            self.report_error(
                Diagnostic::error("Unsupported argument", detail)
                    .at(terraform.get_span("no_dot_terragrunt_cache")),
            );
        }
        let extra_arguments = unknowns.list_known(block, "extra_arguments", &UnknownSetting::ExtraArguments);
        let mut list_blocks = |name| {
            let is_known = |hook: &&Section| {
                let has_commands = hook.get_value("commands").is_some_and(Value::is_wholly_known);
                let commands = has_commands.then(|| hook.get_texts("commands"));
                unknowns.check_section(hook, UnknownSetting::Hook { commands })
            };
            terraform.iter_blocks(name).filter(is_known).collect::<Vec<_>>().into_iter()
        };
        TerraformSettings {
            source: self.decode_source(terraform).filter(|source| !source.value.is_empty()),
            version: terraform.get_spanned_text("version"),
            include_in_copy: terraform.get_texts("include_in_copy"),
            exclude_from_copy: terraform.get_texts("exclude_from_copy"),
            copy_terraform_lock_file: terraform.get_bool("copy_terraform_lock_file"),
            extra_arguments: extra_arguments.into_iter().map(decode_extra_arguments).collect(),
            before_hooks: list_blocks("before_hook").map(|hook| self.decode_hook(hook)).collect(),
            after_hooks: list_blocks("after_hook").map(|hook| self.decode_hook(hook)).collect(),
            error_hooks: list_blocks("error_hook").map(|hook| self.decode_hook(hook)).collect(),
        }
    }

    /// Reports that the argument `name` of `block` must meet `requirement`.
    pub(super) fn report_invalid_argument(&self, block: &Section, name: &str, requirement: &str) {
        let detail = format!("The argument {name:?} must {requirement}.");
        self.report_error(Diagnostic::error("Invalid argument value", detail).at(block.get_span(name)));
    }
}

pub(super) fn decode_prevent_destroy(merged: &Section) -> Option<Spanned<bool>> {
    Some(Spanned {
        value: merged.get_bool("prevent_destroy")?,
        span: merged.get_span("prevent_destroy").clone(),
    })
}
