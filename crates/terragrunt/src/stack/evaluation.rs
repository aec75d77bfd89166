//! Evaluates a unit's files, and classifies the settings that are still unknown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lang::{Type, Value};

use super::run::Run;
use super::{SharedResult, run_blocking};
use crate::language::{Outputs, Spanned, UnitConfig, UnknownSetting};

impl Run {
    /// Evaluates the unit in `directory`. A dependency that is not in `outputs` has unknown outputs.
    pub async fn evaluate_unit(
        self: &Arc<Self>,
        directory: &Path,
        outputs: BTreeMap<PathBuf, Outputs>,
        includes_inputs: bool,
    ) -> SharedResult<UnitConfig> {
        let (run, directory) = (self.clone(), directory.to_owned());
        run_blocking(move || {
            let get_outputs = |path: &Path| {
                outputs.get(path).cloned().unwrap_or(Outputs::Actual(Value::unknown(Type::Dynamic)))
            };
            let command = run.request.operation.get_evaluated_command();
            let config = match includes_inputs {
                true => run.tree.evaluate_unit(&directory, command, &get_outputs),
                false => run.tree.evaluate_settings(&directory, command, &get_outputs),
            };
            config.map(Arc::new)
        })
        .await
    }
}

/// Whether the unit's module cannot be loaded without `setting`.
pub(super) fn hides_module(setting: &UnknownSetting) -> bool {
    !matches!(setting, UnknownSetting::Inputs | UnknownSetting::Hook { .. })
}

/// Whether the unit's state cannot be located without `setting`.
pub(super) fn hides_state(setting: &UnknownSetting) -> bool {
    hides_module(setting) && !matches!(setting, UnknownSetting::Generate(_))
}

pub(super) fn find_unknown_setting(
    config: &UnitConfig,
    predicate: impl Fn(&UnknownSetting) -> bool,
) -> Option<&Spanned<UnknownSetting>> {
    config.unknown_settings.iter().find(|setting| predicate(&setting.value))
}

pub(super) fn describe_setting(setting: &Spanned<UnknownSetting>) -> String {
    let subject = match &setting.value {
        UnknownSetting::Source => "its source".into(),
        UnknownSetting::RemoteState => "its remote_state block".into(),
        UnknownSetting::Generate(label) if !label.is_empty() => format!("generate {:?}", label.as_str()),
        UnknownSetting::Generate(_) => "generate".into(),
        UnknownSetting::IamRole => "its role".into(),
        UnknownSetting::Hook { .. } => "a hook".into(),
        _ => "a setting".to_owned(),
    };
    format!("the outputs that {subject} reads at {}", setting.span)
}
