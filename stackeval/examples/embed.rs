//! Embeds Cairn: an in-process provider, an event stream and an approval policy.
//!
//!     cargo run -p stackeval --example embed

#![expect(clippy::print_stdout, reason = "the example prints its events")]

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use lang::schema::{Attribute, Block};
use lang::{Diagnostic, Type, Value, codec};
use parking_lot::Mutex;
use providers::{
    Applied, ApplyRequest, Capabilities, Object, PlanRequest, Planned, Provider, ProviderDiagnostics,
    ProviderFactory, ProviderSchema, RawState, ReadRequest, Refreshed, Reply, ResourceSchema, UpgradeRequest,
};
use stackaddrs::Mode;
use stackeval::{
    Approver, Changes, Event, EventKind, Events, Failed, Options, Plan, PlanMode, PlanOptions, Project,
};

const STACK: &str = r#"
required_providers {
  club = { source = "example/club", version = "1.0.0" }
}
provider "club" "main" {}

component "member" {
  for_each  = toset(["north", "south"])
  source    = "./member"
  inputs    = { name = each.key }
  providers = { club = provider.club.main }
}
"#;

const MODULE: &str = r#"
terraform {
  required_providers {
    club = { source = "example/club" }
  }
}
variable "name" { type = string }
resource "club_member" "this" { name = var.name }
"#;

/// A provider whose objects are names in a set.
#[derive(Clone, Default)]
struct Club(Arc<Mutex<BTreeSet<String>>>);

fn build_member_schema() -> Block {
    Block::of([("name", Attribute::required(Type::String))])
}

fn get_name(member: &Value) -> Option<&str> {
    member.get("name")?.as_str()
}

#[async_trait]
impl ProviderFactory for Club {
    async fn schema(&self) -> Result<Arc<ProviderSchema>, ProviderDiagnostics> {
        let schema = ProviderSchema::new(Block::default(), Capabilities::default());
        Ok(Arc::new(schema.with_resource(
            Mode::Managed,
            "club_member",
            ResourceSchema::new(build_member_schema()),
        )))
    }

    async fn launch(&self) -> Result<Arc<dyn Provider>, ProviderDiagnostics> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Provider for Club {
    async fn upgrade_state(&self, request: UpgradeRequest) -> Reply<Value> {
        let decoded = match &request.raw {
            RawState::Json(json) => codec::json::decode(json, build_member_schema().ty()).ok(),
            RawState::Flat(_) => None,
        };
        decoded.map_or_else(
            || {
                Reply::error(Diagnostic::error(
                    "Invalid state",
                    "The stored object does not match the member schema.",
                ))
            },
            Reply::ok,
        )
    }

    async fn read(&self, request: ReadRequest) -> Reply<Refreshed> {
        let stored = request.current.value.unmarked_deep();
        let exists = get_name(&stored).is_some_and(|name| self.0.lock().contains(name));
        let value = if exists { stored } else { Value::null(stored.ty()) };
        Reply::ok(Refreshed { object: Object::new(value), deferred: None })
    }

    async fn plan(&self, request: PlanRequest) -> Reply<Planned> {
        let object = Object::new(request.proposed.unmarked_deep());
        Reply::ok(Planned { object, requires_replace: Vec::new(), legacy: false, deferred: None })
    }

    async fn apply(&self, request: ApplyRequest) -> Reply<Applied> {
        let mut members = self.0.lock();
        members.retain(|member| get_name(&request.prior) != Some(member));
        members.extend(get_name(&request.planned.value).map(str::to_owned));
        Reply::ok(Applied { object: Object::new(request.planned.value.unmarked_deep()), legacy: false })
    }
}

/// Approves any plan that destroys nothing.
struct NoDestroyPolicy;

#[async_trait]
impl Approver for NoDestroyPolicy {
    async fn approve(&self, plan: &Arc<Plan>, _reasons: &[String]) -> bool {
        Changes::of_plan(plan).remove == 0
    }
}

fn print_event(event: Event) {
    match event.kind {
        EventKind::Diagnostic(diagnostic) => println!("{}", diagnostic.render(false)),
        EventKind::Planned { plan, round } => println!("round {round}: {:?}", Changes::of_plan(&plan)),
        EventKind::ComponentApplied { component, outcome } => println!("{component}: {outcome:?}"),
        _ => {}
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let dir = tempfile::tempdir()?;
    std::fs::create_dir(dir.path().join("member"))?;
    std::fs::write(dir.path().join("member/main.tf"), MODULE)?;
    std::fs::write(dir.path().join("main.tfcomponent.hcl"), STACK)?;

    let (events, mut stream) = Events::channel();
    let printer = tokio::spawn(async move {
        while let Some(event) = stream.recv().await {
            print_event(event);
        }
    });
    let club = Club::default();
    let mut options = Options { events, ..Options::default() };
    options.providers.insert("example/club".parse()?, Arc::new(club.clone()));

    let run = async {
        let project = Project::load(dir.path(), options).await?;
        let deployment = project.deployment(None)?;
        deployment.converge(&PlanOptions::default(), &NoDestroyPolicy).await?;
        let destroy = PlanOptions { mode: PlanMode::Destroy, ..PlanOptions::default() };
        assert!(
            deployment.converge(&destroy, &NoDestroyPolicy).await.is_err(),
            "the policy refuses a destroy"
        );
        let inspector = deployment.inspect(Some(r#"component.member["north"]"#), &[]).await?;
        let value = inspector.evaluate("upper(club_member.this.name)").await;
        project.close().await;
        value
    };
    let inspected = run.await;
    printer.await?;
    println!("inspected: {}", inspected.map_err(|Failed| "the run failed")?);
    println!("members: {:?}", club.0.lock());
    assert_eq!(club.0.lock().len(), 2);
    Ok(())
}

#[test]
fn example_runs_successfully() {
    main().unwrap();
}
