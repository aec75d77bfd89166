//! Imports existing objects, for `import` blocks and the import command.

use std::sync::Arc;

use lang::secrets::{OutputKind, mark_secrets, redact_text};
use lang::{Diagnostic, Marks, Value};
use stackaddrs::{Mode, ObjectAddr, ResourceInstance};
use state::Importing;

use super::Goal;
use super::planner::ObjectPlanner;
use super::prior::Prior;
use crate::Activity;
use crate::eval::{EvalContext, Outcome, Presence, RepetitionData};
use crate::program::NodeId;
use crate::resource::{ResourceClient, ResourceContext};

impl ObjectPlanner {
    /// Imports the object for an instance that is not in state, if an `import` block
    /// or the import command targets it.
    pub(super) async fn import_instance(
        &self,
        resource: &ResourceContext,
        node: NodeId,
        client: &ResourceClient<'_>,
        may_store: bool,
    ) -> Outcome<Option<(Prior, Importing)>> {
        let key = match &self.inputs.goal {
            Goal::Import(addr, id) if *addr == resource.addr.instance => Value::string(id.as_str()),
            _ => {
                match self.imports.get_imports(&resource.cx, node).await?.targets.get(&resource.addr.instance)
                {
                    Some((key, _)) => key.clone(),
                    None => return Ok(None),
                }
            }
        };
        let importing = match key.as_str() {
            Some(_) if key.marks().contains(Marks::SENSITIVE) => Importing::Id("(sensitive value)".into()),
            Some(id) => Importing::Id(redact_text(id, OutputKind::Message).into_owned()),
            None => Importing::Identity(mark_secrets(&key, OutputKind::Value)),
        };
        // A deferred import may name an object that a previous round has not created yet.
        if !may_store {
            return Ok(Some((Prior::default(), importing)));
        }
        let imported = resource
            .cx
            .track_detailed_activity(
                &resource.addr,
                Activity::Import,
                crate::ActivityDetail::Import(importing.clone()),
                Box::pin(client.import_object(key)),
            )
            .await?;
        let prior = match imported {
            Ok(live) => {
                let block = resource.cx.get_resource_node(node)?;
                let object =
                    resource.to_stored(&live, block.dependencies.clone(), block.create_before_destroy)?;
                self.builder.lock().prior.insert(resource.addr.clone(), Arc::new(object));
                Prior { live: Some(live), deferral: None }
            }
            Err(reason) => Prior { live: None, deferral: Some(resource.build_provider_deferral(reason)) },
        };
        Ok(Some((prior, importing)))
    }

    /// Every import must name an instance that the configuration produces, unless it has been imported already.
    pub(super) async fn check_import_targets(&self, root: &EvalContext, node: NodeId) -> Outcome<()> {
        let targets = self.imports.get_imports(root, node).await?.targets.iter();
        let absent = targets.filter(|(addr, _)| {
            matches!(find_target_instance(root, node, addr), Presence::Absent)
                && !self.inputs.stored.has_current_object(addr)
        });
        root.report_diagnostics(absent.map(|(addr, (_, span))| build_missing_target_error(addr).at(span)))
    }

    pub(super) fn check_import_result(&self, root: &EvalContext) -> Outcome<()> {
        let Goal::Import(addr, _) = &self.inputs.goal else { return Ok(()) };
        let current = ObjectAddr::current(addr.clone());
        let block = self
            .inputs
            .program
            .find_resource(&addr.to_config())
            .filter(|(_, block)| block.mode() == Mode::Managed);
        let problem = match block.map(|(node, _)| find_target_instance(root, node, addr)) {
            None | Some(Presence::Absent) => build_missing_target_error(addr),
            _ if self.inputs.stored.objects.contains_key(&current) => Diagnostic::error(
                "Resource already managed",
                format!("{addr} is in state. Remove it from there first."),
            ),
            _ if self.builder.lock().prior.contains_key(&current) => return Ok(()),
            _ => {
                let detail = format!(
                    "{addr} or its provider depends on values that are not known yet. Apply those first."
                );
                Diagnostic::error("Cannot import yet", detail)
            }
        };
        Err(root.report_error(problem))
    }
}

fn find_target_instance(
    root: &EvalContext,
    node: NodeId,
    addr: &ResourceInstance,
) -> Presence<RepetitionData> {
    root.find_frame(&addr.module).and_then(|cx| cx.find_instance(node, &addr.key))
}

fn build_missing_target_error(addr: &ResourceInstance) -> Diagnostic {
    let detail = format!("The configuration has no managed resource instance {addr} to import into.");
    Diagnostic::error("Configuration for import target does not exist", detail)
}
