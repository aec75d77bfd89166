//! Initializes a directory's backend: completes its settings, migrates state and records the result.

use std::time::Duration;

use lang::{Diagnostic, Diagnostics, Hint};
use state::StoreError;

use super::backend_record::BackendRecord;
use super::overrides::apply_overrides;
use super::{BackendSettings, DEFAULT_WORKSPACE, MigrationPrompt, WorkingDirectory};

/// The options of an initialization.
#[derive(Clone, Debug, Default)]
pub struct InitOptions {
    /// Overrides of the block's arguments, each `NAME=VALUE` or a file's path. Later ones take precedence. Without
    /// any, those of the previous initialization apply; an empty string discards them.
    pub backend_config: Vec<String>,
    /// Discards the previous settings, and copies no state from that backend. Local state is still offered for copying.
    pub reconfigure: bool,
    /// Copies the state from the previous backend, once that is confirmed.
    pub migrate_state: bool,
    /// Like `migrate_state`, without a confirmation.
    pub force_copy: bool,
    /// Whether a confirmation can be requested. If not, one that is needed is an error.
    pub can_prompt: bool,
    /// The timeout for acquiring each lock.
    pub lock_timeout: Duration,
}

/// The changes that an initialization made.
#[derive(Clone, Debug, Default)]
pub struct InitOutcome {
    /// The type of the backend, if its settings are new.
    pub configured_kind: Option<String>,
    /// The type of the previous backend, if the module no longer has a block.
    pub unset_kind: Option<String>,
    /// The workspaces whose state was copied.
    pub copied_workspaces: Vec<String>,
}

type Confirm<'a> = &'a mut dyn FnMut(&MigrationPrompt) -> Option<bool>;

impl WorkingDirectory {
    /// Initializes the backend. `confirm` decides whether state is copied, or returns `None` to abort.
    pub(crate) fn init_backend(
        &self,
        options: &InitOptions,
        confirm: Confirm<'_>,
    ) -> Result<InitOutcome, Diagnostics> {
        if options.reconfigure && options.migrate_state {
            let detail = "A reconfiguration discards the previous backend, so it cannot be combined with a migration from it.";
            return Err(vec![Diagnostic::error("Invalid init options", detail)]);
        }
        let root = self.root.as_ref().map_err(Clone::clone)?;
        let latest = BackendRecord::read_latest(&self.data_directory);
        let has_record = !matches!(latest, Ok(None));
        let previous = if options.reconfigure { None } else { latest.map_err(to_diagnostics)? };
        let Some(declared) = &root.backend else {
            let mut outcome = InitOutcome::default();
            if let Some(previous) = &previous {
                outcome.copied_workspaces =
                    self.leave_backend(previous, &self.build_implicit_settings()?, options, confirm)?;
                outcome.unset_kind = Some(previous.kind.clone());
            }
            if has_record {
                BackendRecord::write_file(None, &self.data_directory).map_err(to_diagnostics)?;
            }
            return Ok(outcome);
        };

        let block = self.check_block(declared)?;
        let settings = match previous
            .as_ref()
            .filter(|previous| options.backend_config.is_empty() && previous.has_block(&block))
        {
            Some(previous) => previous.to_settings(&self.dir, &self.environment)?,
            None => {
                let mut completed = declared.clone();
                apply_overrides(&mut completed, &options.backend_config, &self.dir)?;
                self.check_block(&completed)?
            }
        };
        let is_unchanged = previous.as_ref().is_some_and(|previous| previous.has_settings(&settings));
        let copied_workspaces = match &previous {
            Some(previous) if !is_unchanged => self.leave_backend(previous, &settings, options, confirm)?,
            None => self.migrate_state(None, &settings, options, confirm)?,
            Some(_) => {
                // This reports wrong credentials or a missing bucket now instead of at the first plan.
                self.open_workspaces(&settings)
                    .and_then(|workspaces| workspaces.list_names())
                    .map_err(to_diagnostics)?;
                Vec::new()
            }
        };
        let record = BackendRecord::new(&block, &settings);
        BackendRecord::write_file(Some(record), &self.data_directory).map_err(to_diagnostics)?;
        let configured_kind = (!is_unchanged).then(|| settings.kind().name.into());
        Ok(InitOutcome { configured_kind, unset_kind: None, copied_workspaces })
    }

    fn leave_backend(
        &self,
        previous: &BackendRecord,
        target: &BackendSettings,
        options: &InitOptions,
        confirm: Confirm<'_>,
    ) -> Result<Vec<String>, Diagnostics> {
        if options.migrate_state || options.force_copy {
            return self.migrate_state(
                Some(previous.to_settings(&self.dir, &self.environment)?),
                target,
                options,
                confirm,
            );
        }
        let hints = [Hint::MigrateBackend, Hint::ReconfigureBackend];
        let [migrate, reconfigure] = &hints;
        let detail = format!(
            "The backend's settings differ from those of the previous initialization. Run {migrate} to copy the state, \
             or {reconfigure} to use the new settings without copying it."
        );
        Err(vec![Diagnostic::error("Backend configuration changed", detail).with_hints(hints)])
    }

    /// Copies the state from `source`, or from the local files of a module that had no `backend` block. Returns the
    /// copied workspaces.
    fn migrate_state(
        &self,
        source: Option<BackendSettings>,
        target: &BackendSettings,
        options: &InitOptions,
        confirm: Confirm<'_>,
    ) -> Result<Vec<String>, Diagnostics> {
        // Local files that remained would be mistaken for the state once the block is removed.
        let clears_source = source.is_none();
        let source = source.map_or_else(|| self.build_implicit_settings(), Ok)?;
        let mut migrate = || -> Result<_, StoreError> {
            let (from, to) = (self.open_workspaces(&source)?, self.open_workspaces(target)?);
            let copies = from.plan_migration(&to)?;
            let prompt = MigrationPrompt {
                source_kind: source.kind().name.into(),
                target_kind: target.kind().name.into(),
                workspaces: copies
                    .iter()
                    .filter(|copy| copy.has_state)
                    .map(|copy| copy.source_name.clone())
                    .collect(),
                overwrites_state: copies.iter().any(|copy| copy.overwrites_state),
                is_optional: from.list_names()?.iter().all(|name| name == DEFAULT_WORKSPACE),
            };
            if !prompt.workspaces.is_empty() && !options.force_copy {
                if !options.can_prompt {
                    let hint = Hint::ForceCopyOption;
                    let detail = format!(
                        "Input is disabled, so the copy cannot be confirmed. To copy the state without a confirmation, use {hint}."
                    );
                    return Err(Diagnostic::error("Can't ask approval for state migration", detail)
                        .with_hints([hint])
                        .into());
                }
                let unanswered =
                    || StoreError::Refused("The question whether to copy the state was not answered.".into());
                if !confirm(&prompt).ok_or_else(unanswered)? {
                    let aborted = || {
                        StoreError::Refused(
                            "The migration was declined, so the previous backend remains in use.".into(),
                        )
                    };
                    return prompt.is_optional.then(Vec::new).ok_or_else(aborted);
                }
            }
            copies
                .iter()
                .try_for_each(|copy| from.copy_workspace(&to, copy, clears_source, options.lock_timeout))?;
            if !to.0.client.supports_workspaces() && to.get_selected_name() != DEFAULT_WORKSPACE {
                to.write_selection(DEFAULT_WORKSPACE)?;
            }
            Ok(prompt.workspaces)
        };
        migrate().map_err(to_diagnostics)
    }
}

fn to_diagnostics(error: StoreError) -> Diagnostics {
    vec![error.to_diagnostic("Cannot initialize the backend")]
}
