//! Times the library on a small stack and a large one: `cargo bench --bench library`.

#![allow(clippy::print_stdout, reason = "the timings are the output")]

use std::error::Error;
use std::time::Instant;

use stackeval::{Failed, Options, PlanOptions, Project};

const MODULE: &str = r#"
resource "terraform_data" "part" {
  count = 100
  input = count.index
}
output "id" { value = terraform_data.part[0].id }"#;

fn format_stack(components: usize) -> String {
    format!(
        r#"
required_providers {{
  terraform = {{ source = "terraform.io/builtin/terraform" }}
}}
provider "terraform" "main" {{}}
component "c" {{
  for_each  = toset([for i in range({components}) : tostring(i)])
  source    = "./module"
  providers = {{ terraform = provider.terraform.main }}
}}"#
    )
}

async fn time_operation<T>(
    name: &str,
    operation: impl Future<Output = Result<T, Failed>>,
) -> Result<T, String> {
    let started = Instant::now();
    let result = operation.await.map_err(|Failed| format!("{name} failed"));
    println!("  {name:10}{:9.3} s", started.elapsed().as_secs_f64());
    result
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    for components in [1, 1000] {
        println!("{} objects", components * 100);
        let directory = tempfile::tempdir()?;
        std::fs::create_dir(directory.path().join("module"))?;
        std::fs::write(directory.path().join("module/main.tf"), MODULE)?;
        std::fs::write(directory.path().join("main.tfcomponent.hcl"), format_stack(components))?;

        let project = time_operation("load", Project::load(directory.path(), Options::default())).await?;
        time_operation("validate", project.validate()).await?;
        let deployment = project.deployment(None).map_err(|Failed| "no deployment")?;
        let plan = time_operation("plan", deployment.plan(&PlanOptions::default())).await?;
        time_operation("apply", deployment.apply(plan, &[])).await?;
        time_operation("replan", deployment.plan(&PlanOptions::default())).await?;
        let inspect = async { deployment.inspect(None, &[]).await?.evaluate(r#"component.c["0"].id"#).await };
        time_operation("inspect", inspect).await?;
    }
    Ok(())
}
