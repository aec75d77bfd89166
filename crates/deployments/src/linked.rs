//! Linked stacks: `publish_output` in one, and `upstream_input` in another.

use std::collections::{BTreeMap, BTreeSet};

use config::deploy::{PublishOutput, UpstreamInput};
use config::settings::Settings;
use lang::{Diagnostic, Diagnostics, Marks, Phase, Quoted, Str, Type, Value};
use state::{StoreError, Values};

use crate::ProjectHost;
use crate::conversion::build_value_error;
use crate::evaluation::Evaluation;
use crate::name::Name;
use crate::store::OpenStores;

/// Reads the published outputs of the stack that `decl` names, as an object.
pub(crate) async fn read_upstream_input(
    evaluation: &Evaluation<'_>,
    decl: &UpstreamInput,
) -> Result<Value, Diagnostics> {
    let Some(source) = evaluation.evaluate_string_argument(&decl.source)? else {
        return Ok(Value::unknown(Type::Dynamic));
    };
    let error = |summary: &str, detail: String| vec![Diagnostic::error(summary, detail).at(&decl.span)];
    let bindings = &Settings::read(evaluation.project.get_directory())?.upstream_inputs;
    let is_path = matches!(source.split('/').next(), Some("" | "." | ".."));
    let Some(location) = bindings.get(&decl.label).or(bindings.get(&source)).or(is_path.then_some(&source))
    else {
        let detail = format!(
            "Say where the stack {} is, in {}:\n\n  upstream_input {} {{\n    path = \"../its-directory\"\n  }}",
            Quoted(&source),
            Settings::FILE_NAME,
            Quoted(&decl.label)
        );
        return Err(error("Unbound upstream input", detail));
    };
    let unreadable =
        |cause: StoreError| vec![Diagnostic::from_error("Cannot read upstream input", &cause).at(&decl.span)];
    let stores = evaluation.project.open_upstream_stores(location).map_err(unreadable)?;
    let published = stores.read_published_values().await.map_err(unreadable)?;
    published.map(Value::object).ok_or_else(|| {
        let detail = format!(
            "The stack in {} has published nothing. Give it publish_output blocks, and apply it first.",
            config::strip_url_credentials(location)
        );
        error("No upstream values", detail)
    })
}

/// Publishes the outputs that depend on `deployment` or on no deployment, and removes those that no longer exist.
pub async fn publish_outputs(project: &dyn ProjectHost, deployment: &str) -> Result<(), Diagnostics> {
    let failed = |error: StoreError| vec![Diagnostic::from_error("Cannot publish outputs", &error)];
    let stores = project.open_stores().map_err(failed)?;
    let Some(files) = project.get_deployment_files() else { return Ok(()) };
    if files.published.is_empty() && stores.read_published_values().await.map_err(failed)?.is_none() {
        return Ok(());
    }
    let mut previous_outputs = BTreeMap::new();
    // A concurrent deployment may have published newer values, so this repeats until the outputs read are stable.
    loop {
        let mut publication = Publication::new(project, deployment);
        for decl in files.published.values() {
            publication.add_output(decl).await?;
        }
        let Publication { values, retained_names: keep, outputs, .. } = publication;
        if outputs.len() > 1 && outputs == previous_outputs {
            return Ok(());
        }
        stores.publish_values(values, keep).await.map_err(failed)?;
        if outputs.len() <= 1 {
            return Ok(());
        }
        previous_outputs = outputs;
    }
}

/// The outputs that one deployment publishes.
struct Publication<'a> {
    project: &'a dyn ProjectHost,
    deployment: &'a str,
    /// The root outputs of the deployments read so far.
    outputs: BTreeMap<Str, Values>,
    values: Values,
    /// The names that other deployments publish.
    retained_names: BTreeSet<Str>,
}

impl<'a> Publication<'a> {
    fn new(project: &'a dyn ProjectHost, deployment: &'a str) -> Self {
        Self {
            project,
            deployment,
            outputs: BTreeMap::new(),
            values: Values::new(),
            retained_names: BTreeSet::new(),
        }
    }

    async fn add_output(&mut self, decl: &PublishOutput) -> Result<(), Diagnostics> {
        let mut evaluation = Evaluation::new(self.project, Phase::Apply);
        let pending = evaluation.list_pending_names(&decl.value);
        let sources = pending.iter().filter_map(|(name, _)| match name {
            Name::Output { deployment, .. } => Some(&**deployment),
            _ => None,
        });
        let sources: BTreeSet<&str> = sources.collect();
        if !sources.is_empty() && !sources.contains(self.deployment) {
            self.retained_names.insert(decl.name.clone());
            return Ok(());
        }
        let (mut stores, mut is_absent) = (OpenStores::default(), false);
        for (name, span) in pending {
            let value = match &name {
                Name::Output { deployment, name } => {
                    let output = self.read_output(deployment, name).await;
                    let output = output
                        .map_err(|error| vec![Diagnostic::from_error("State error", &error).at(&span)])?;
                    is_absent |= output.is_none();
                    Ok(output.unwrap_or_else(|| Value::unknown(Type::Dynamic)))
                }
                Name::Upstream(label) => {
                    read_upstream_input(&evaluation, &evaluation.files.upstream[label]).await
                }
                Name::Store(read) => stores.read_value(&evaluation, read, &span),
                _ => evaluation.evaluate_internal_name(&name, &span),
            };
            evaluation.set_result(name, value);
        }
        let value = require_publishable_value(evaluation.evaluate_partially(&decl.value)?, decl)?;
        // The value depends on a deployment that is not applied yet or was destroyed.
        if is_absent && !value.is_wholly_known() {
            return Ok(());
        }
        self.values.insert(decl.name.clone(), evaluation.require_known_value(value, &decl.value)?);
        Ok(())
    }

    async fn read_output(&mut self, deployment: &Str, name: &str) -> Result<Option<Value>, StoreError> {
        if !self.outputs.contains_key(deployment) {
            let state = self.project.open_stores()?.get_store(deployment)?.read_state().await?;
            self.outputs.insert(deployment.clone(), state.root.outputs);
        }
        Ok(self.outputs.get(deployment).and_then(|outputs| outputs.get(name)).cloned())
    }
}

pub(crate) fn require_publishable_value(value: Value, decl: &PublishOutput) -> Result<Value, Diagnostics> {
    if value.deep_marks().contains(Marks::EPHEMERAL) {
        return Err(build_value_error(
            "A published value is stored, so it cannot be ephemeral.",
            &decl.value,
        ));
    }
    Ok(value)
}
