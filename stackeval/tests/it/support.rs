//! A stack on disk. Each operation reloads it, as a run of the binary would.

use std::collections::BTreeMap;
use std::sync::Arc;

use lang::{Diagnostic, Value};
use parking_lot::Mutex;
use providers::ProviderFactory;
use stackaddrs::ConfigProvider;
use stackeval::{
    Applied, AutoApprove, Deployment, EventKind, Events, Failed, Options, Plan, PlanMode, PlanOptions,
    Project, Storage, Variable,
};
use state::State;
use testprovider::{ObjectDirectory, ProviderInstallation};
use testsupport::TestDirectory;

/// `provider.test.main`, and a module with one resource whose arguments are its inputs.
const COMMON_FILES: &str = r#"
    #- providers.tfcomponent.hcl
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }
    provider "test" "main" {
      config { dir = "world" }
    }
    #- thing/main.tf
    variable "name" {}
    variable "value" { default = "v" }
    variable "fail_on" { default = null }
    variable "defer_until" { default = null }
    variable "delay_ms" { default = null }
    variable "block_on" { default = null }
    resource "test_resource" "this" {
      name         = var.name
      value        = var.value
      fail_on      = var.fail_on
      defer_until  = var.defer_until
      delay_ms     = var.delay_ms
      delay_on     = "create,update,delete"
      block_on     = var.block_on
      release_file = "released"
    }
    output "name" { value = var.name }
    output "output" { value = test_resource.this.output }"#;

/// The result of an operation, with its error diagnostics on failure.
pub type Outcome<T> = Result<T, Vec<Diagnostic>>;

pub struct Stack {
    pub directory: TestDirectory,
    pub provider: ProviderInstallation,
    pub environment: Vec<(String, String)>,
    pub storage: Option<Arc<Storage>>,
    pub provider_overrides: BTreeMap<ConfigProvider, Arc<dyn ProviderFactory>>,
    /// Selects the event that releases the provider calls which the input `block_on` blocks.
    pub is_release_event: fn(&EventKind) -> bool,
    events: Arc<Mutex<Vec<EventKind>>>,
}

/// Renders a `component` block of the module `thing`, whose object has the name `name`.
pub fn render_resource_component(name: &str, inputs: &str) -> String {
    render_component(name, "./thing", &format!("inputs = {{ name = \"{name}\", {inputs} }}"))
}

/// Renders a `component` block that is assigned `provider.test.main`.
pub fn render_component(name: &str, source: &str, arguments: &str) -> String {
    format!(
        "component \"{name}\" {{\n source = \"{source}\"\n providers = {{ test = provider.test.main }}\n {arguments}\n}}\n"
    )
}

pub fn create_plan_options(mode: PlanMode) -> PlanOptions {
    PlanOptions { mode, ..PlanOptions::default() }
}

pub fn create_variable(name: &str, text: &str) -> Variable {
    Variable::Text { name: name.into(), text: text.into() }
}

#[track_caller]
pub fn get_error_summaries<T>(outcome: Outcome<T>) -> Vec<String> {
    outcome.map(drop).unwrap_err().into_iter().map(|error| error.summary).collect()
}

/// Each change of a plan, as `ACTION ADDRESS`.
pub fn format_changes(plan: &Plan) -> Vec<String> {
    let all_changes = plan
        .components
        .iter()
        .flat_map(|(addr, plan)| plan.module.changes.iter().map(move |change| (addr, change)));
    let effective_changes = all_changes.filter(|(_, change)| change.is_change());
    effective_changes
        .map(|(addr, change)| format!("{:?} {addr}.{}", change.header.action, change.header.addr))
        .collect()
}

impl Stack {
    pub fn new(files: &str) -> Self {
        let stack = Self::from_files(COMMON_FILES);
        stack.directory.write_files(files);
        stack
    }

    /// Creates a stack with only `files`, without the common provider and module.
    pub fn from_files(files: &str) -> Self {
        let directory = TestDirectory::new();
        directory.write_files(files);
        let provider = testprovider::install_provider(
            &directory.resolve_path("plugins"),
            testprovider::Options::default(),
        );
        Self {
            directory,
            provider,
            environment: Vec::new(),
            storage: None,
            provider_overrides: BTreeMap::new(),
            is_release_event: |_| false,
            events: Arc::default(),
        }
    }

    pub fn open_remote_objects(&self) -> ObjectDirectory {
        ObjectDirectory::new(self.directory.resolve_path("world"))
    }

    /// Returns the object names of the provider calls of kind `step`, in call order.
    pub fn list_called_objects(&self, step: &str) -> Vec<String> {
        self.open_remote_objects()
            .read_calls()
            .into_iter()
            .filter(|call| call.step == step)
            .map(|call| call.name)
            .collect()
    }

    /// Returns the events of the last operation.
    pub fn events(&self) -> Vec<EventKind> {
        self.events.lock().clone()
    }

    pub fn create_plan(&self, options: &PlanOptions) -> Outcome<Arc<Plan>> {
        self.run_operation(None, async |deployment| deployment.plan(options).await)
    }

    /// Applies `plan` with its configuration snapshot.
    pub fn apply_plan(&self, plan: &Arc<Plan>) -> Outcome<Applied> {
        self.run_operation(Some(plan), async |deployment| deployment.apply(plan.clone(), &[]).await)
    }

    pub fn converge_with_options(&self, options: &PlanOptions) -> Outcome<Applied> {
        self.run_operation(None, async |deployment| deployment.converge(options, &AutoApprove).await)
    }

    #[track_caller]
    pub fn apply_until_converged(&self) -> Applied {
        self.converge_with_options(&PlanOptions::default()).unwrap()
    }

    #[track_caller]
    pub fn destroy_all(&self) {
        self.converge_with_options(&create_plan_options(PlanMode::Destroy)).unwrap();
        assert!(self.read_state().is_empty());
        assert_eq!(self.open_remote_objects().read_objects().len(), 0);
    }

    #[track_caller]
    pub fn assert_no_changes(&self) {
        let plan = self.create_plan(&PlanOptions::default()).unwrap();
        assert_eq!(
            (format_changes(&plan), plan.header.applyable, plan.header.complete),
            (vec![], false, true)
        );
    }

    pub fn read_state(&self) -> State {
        self.run_operation(None, async |deployment| deployment.state().await).unwrap()
    }

    /// Returns the absolute address of each object in state.
    pub fn list_stored_addresses(&self) -> Vec<String> {
        let components = self.read_state().components;
        components
            .iter()
            .flat_map(|(addr, component)| {
                component.objects.keys().map(|object| addr.qualify_item(object).to_string())
            })
            .collect()
    }

    pub fn evaluate_expression(&self, scope: Option<&str>, expression: &str) -> Outcome<Value> {
        self.run_operation(None, async |deployment| {
            deployment.inspect(scope, &[]).await?.evaluate(expression).await
        })
    }

    #[tokio::main(worker_threads = 2)]
    pub async fn run_operation<T>(
        &self,
        saved: Option<&Plan>,
        work: impl AsyncFnOnce(Deployment) -> Result<T, Failed>,
    ) -> Outcome<T> {
        self.events.lock().clear();
        let result = async {
            let (dir, options) = (self.directory.resolve_path(""), self.build_options());
            let project = match saved {
                Some(plan) => Project::for_plan(dir, plan, options).await?,
                None => Project::load(dir, options).await?,
            };
            let result = work(project.deployment(None)?).await;
            project.close().await;
            result
        };
        result.await.map_err(|Failed| {
            let errors = self.events().into_iter().filter_map(|event| match event {
                EventKind::Diagnostic(diagnostic) => diagnostic.is_error().then_some(diagnostic),
                _ => None,
            });
            errors.collect()
        })
    }

    fn build_options(&self) -> Options {
        let (recorded_events, objects) = (self.events.clone(), self.open_remote_objects());
        let is_release_event = self.is_release_event;
        let mut options = Options {
            events: Events::new(move |event| {
                if is_release_event(&event.kind) {
                    objects.create_file("released").unwrap();
                }
                recorded_events.lock().push(event.kind);
            }),
            cache_dir: Some(self.directory.resolve_path("cache")),
            environment: self.environment.iter().cloned().collect(),
            storage: self.storage.clone(),
            provider_overrides: self.provider_overrides.clone(),
            ..Options::default()
        };
        options.install.plugin_dirs = vec![self.directory.resolve_path("plugins")];
        options
    }
}
