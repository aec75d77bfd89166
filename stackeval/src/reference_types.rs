//! The second pass of `validate`: type-checks the references between blocks.
//!
//! The first pass gave each block one placeholder instance and inferred the types of each module's outputs. This
//! pass uses those types, and expands every `for_each` whose keys are statically known.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{CollectSorted, Diagnostic, Failed, Host, Phase, Str};
use state::Values;

use crate::Project;
use crate::eval::{Main, PhaseContext};
use crate::report::Reporter;
use crate::variables::RootVariables;

impl Project {
    /// Checks the stack with its variables unknown, and then with the inputs of each deployment.
    pub(crate) async fn check_reference_types(
        &self,
        reporter: &Reporter,
        deployment_inputs: BTreeMap<Str, Values>,
    ) -> Result<(), Failed> {
        if self.get_tree().root_module.is_some() || self.has_units() {
            return Ok(());
        }
        self.check_instances(reporter.clone(), RootVariables::default()).await?;
        let mut outcome = Ok(());
        for (name, values) in deployment_inputs.into_iter().filter(|(_, values)| !values.is_empty()) {
            let sources = crate::bindings::index_deployment_inputs(self, &name);
            let find_span = |name: &Str| Some((name.clone(), sources.as_ref()?.find_value(name, &[])));
            let value_spans = values.keys().filter_map(find_span).collect_sorted();
            let variables = RootVariables { values, value_spans, ..RootVariables::default() };
            if self.check_instances(reporter.start_operation(Some(&name)), variables).await.is_err() {
                let detail = format!("The preceding errors occur with the inputs of deployment {name:?}.");
                let files = self.configuration().deployments.as_ref();
                let span = files.and_then(|files| Some(files.deployments.get(&name)?.span.clone()));
                let error = Diagnostic { span, ..Diagnostic::error("Invalid deployment inputs", detail) };
                outcome = Err(reporter.report_error(error));
            }
        }
        outcome
    }

    async fn check_instances(&self, reporter: Reporter, variables: RootVariables) -> Result<(), Failed> {
        let host = Host::new(self.0.dir.clone(), Phase::Validate, None);
        let main = Arc::new(Main::new(
            PhaseContext::Validate { ask_providers: false, checks_reference_types: true },
            self.get_tree().clone(),
            self.create_environment(config::DEFAULT_DEPLOYMENT.into(), host, BTreeMap::new()),
            reporter,
            Arc::default(),
            variables,
        ));
        let outcome = main.run_to_completion(main.visit_root_stack()).await;
        main.drop_in_background();
        outcome
    }
}
