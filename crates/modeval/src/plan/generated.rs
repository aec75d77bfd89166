//! Plans an import whose target is undeclared, with a generated `resource` block.

use lang::{Diagnostic, Diagnostics, Str};
use state::{Action, Importing, ResourceChange};

use super::PlanTask;
use super::inputs::PlanInputs;
use super::planner::ObjectPlanner;
use crate::eval::Outcome;
use crate::generate::GeneratedBlock;
use crate::resource::{LiveObject, ResourceClient, ResourceContext};

/// Returns an error for each undeclared import target, unless the plan generates its block or never reads it.
pub(super) fn check_placeholders(inputs: &PlanInputs) -> Diagnostics {
    if matches!(inputs.options.task, PlanTask::GenerateConfig(_) | PlanTask::Query(_)) {
        return Vec::new();
    }
    let placeholders = inputs.program.iter_resources().filter(|(_, block)| block.decl.is_placeholder);
    let errors = placeholders.map(|(_, block)| {
        let hint = lang::Hint::GenerateConfig;
        let detail =
            format!("{} is not declared. Write its resource block, or generate it with {hint}.", block.addr);
        let error = Diagnostic::error("Configuration for import target does not exist", detail);
        error.with_hints([hint]).at(&block.decl.span)
    });
    errors.collect()
}

impl ObjectPlanner {
    /// Generates the block of the placeholder `resource` from `live`, and plans the object with it.
    pub(super) async fn plan_generated_block(
        &self,
        resource: &ResourceContext,
        live: Option<&LiveObject>,
        importing: Option<&Importing>,
    ) -> Outcome<ResourceChange> {
        let Some(live) = live else {
            let detail =
                "The object does not exist, or its provider depends on values that are not known yet.";
            return Err(resource.report_error("Cannot generate configuration", detail));
        };
        let client = ResourceClient::connect(resource).await?;
        let (decl, config) = (
            resource.decl()?,
            client.generate_config(&resource.ty, &live.object.value, importing.is_some()).await?,
        );
        let provider = decl.provider_span.as_ref().map(|_| &decl.provider);
        let text = config.format_block(&decl.addr, provider, &[]);
        let change = self.plan_with_block(resource, live, importing, text).await?;
        // A provider may distinguish an empty string from null, or compare JSON documents as text.
        let literal_text = config.format_block(&decl.addr, provider, &list_changed_names(&change));
        if change.header.action == Action::NoOp
            || change.header.generated_config.as_ref() == Some(&literal_text)
        {
            return Ok(change);
        }
        self.plan_with_block(resource, live, importing, literal_text).await
    }

    async fn plan_with_block(
        &self,
        resource: &ResourceContext,
        live: &LiveObject,
        importing: Option<&Importing>,
        text: String,
    ) -> Outcome<ResourceChange> {
        if let PlanTask::GenerateConfig(generated) = &self.inputs.options.task {
            let import_id = match importing {
                Some(Importing::Id(id)) => Some(id.clone()),
                Some(Importing::Identity(_)) | None => None,
            };
            generated
                .insert(resource.addr.instance.clone(), GeneratedBlock { import_id, text: text.clone() });
        }
        let resource = resource.with_generated_block(&text)?;
        let client = ResourceClient::connect(&resource).await?;
        let (mut change, deferral) = self.plan_change(&resource, Some(&client), Some(live)).await?;
        if let Some(deferral) = deferral {
            let detail =
                format!("The provider deferred the object, which waits for {}.", deferral.blocked_by);
            return Err(resource.report_error("Cannot generate configuration", detail));
        }
        change.header.generated_config = Some(text);
        Ok(change)
    }
}

/// Returns the top-level attributes and blocks that `change` modifies.
fn list_changed_names(change: &ResourceChange) -> Vec<Str> {
    let entries = change.before.entries().unwrap_or_default().iter();
    let changed = entries
        .filter(|(name, before)| change.after.get(name).is_some_and(|after| !after.eq_unmarked(before)));
    changed.map(|(name, _)| name.clone()).collect()
}
