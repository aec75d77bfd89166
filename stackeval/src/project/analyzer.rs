//! Loads projects for an editor, which validates them after every edit.

use std::path::{Path, PathBuf};

use install::InstalledProvider;
use lang::{Diagnostic, Failed};
use providers::SharedPlugins;

use super::{Project, ProjectInner};
use crate::Options;

/// Loads projects that may be incomplete, and shares provider schemas and processes between them.
pub struct Analyzer {
    plugins: SharedPlugins,
    is_trusted: Box<TrustPolicy>,
}

type TrustPolicy = dyn Fn(&InstalledProvider, &Path) -> bool + Send + Sync;

impl Analyzer {
    /// Creates an analyzer that runs a provider only if `is_trusted` accepts it for the project's directory, or if
    /// Cairn has run the same package before.
    pub fn new(is_trusted: impl Fn(&InstalledProvider, &Path) -> bool + Send + Sync + 'static) -> Self {
        Self { plugins: SharedPlugins::default(), is_trusted: Box::new(is_trusted) }
    }

    /// Reports the same diagnostics as [`Project::load`], but returns the project despite them, with the providers
    /// that are available. The flag is `false` if its files have errors. It must not be planned.
    pub async fn load_project(&self, dir: PathBuf, options: Options) -> Result<(Project, bool), Failed> {
        let (project, errors) = Project::read_configuration(dir, options, None).await?;
        let is_valid = project.report_load_errors(errors).is_ok();
        let ProjectInner { dir, options, providers, reporter, .. } = &*project.0;
        let requirements = &project.configuration().requirements;
        for (source, requirement) in requirements.list_with_extra(&[]) {
            let mut single_requirement = requirements.clone();
            single_requirement.retain(|other| *other == source);
            let diagnostics = match providers.install_binaries(&single_requirement, &[], dir, options).await {
                Ok(installed)
                    if installed.iter().all(|provider| self.retain_if_trusted(&project, provider)) =>
                {
                    continue;
                }
                Ok(_) => {
                    let detail = format!(
                        "The executable of {} is inside the workspace, so its blocks are not checked until the \
                         workspace is trusted or the project is validated outside the editor.",
                        source.to_short_string()
                    );
                    vec![Diagnostic {
                        span: requirement.span,
                        ..Diagnostic::warning("Untrusted provider", detail)
                    }]
                }
                Err(errors) => errors,
            };
            if is_valid {
                reporter.report_errors(diagnostics);
            }
        }
        self.plugins.share_plugins(project.plugins());
        Ok((project, is_valid))
    }

    /// Shuts down the provider processes.
    pub async fn close(&self) {
        self.plugins.shut_down_processes().await;
    }

    /// Removes the plugin of `provider` from `project`, and returns `false`, unless it is trusted.
    fn retain_if_trusted(&self, project: &Project, provider: &InstalledProvider) -> bool {
        let cache_dir = project.0.options.cache_dir.as_deref();
        (self.is_trusted)(provider, &project.0.dir)
            || cache_dir.is_some_and(|dir| providers::has_cached_schema(dir, &provider.checksum))
            || project.plugins().remove_plugin(&provider.source).is_none()
    }
}
