//! `Options::provider_overrides`: substituting the provider of one `provider` block.

use std::sync::Arc;

use providers::PluginBinary;
use stackeval::PlanOptions;
use testprovider::ProviderInstallation;

use crate::support::{Stack, get_error_summaries, render_resource_component};

/// Both stacks declare `provider.test.main`, with the same settings.
const EMBEDDED_STACK: &str = r#"
    stack "inner" { source = "./inner" }
    #- inner/main.tfcomponent.hcl
    required_providers {
      test = { source = "hashicorp/test", version = "1.0.0" }
    }
    provider "test" "main" {
      config { dir = "world" }
    }
    component "b" {
      source    = "../thing"
      providers = { test = provider.test.main }
      inputs    = { name = "b" }
    }"#;

/// Overrides the block `addr` with a second installation of the test provider, which has its own call log.
fn add_override(stack: &mut Stack, addr: &str) -> ProviderInstallation {
    let installed = testprovider::install_provider(
        &stack.directory.resolve_path("substitute"),
        testprovider::Options::default(),
    );
    let binary = PluginBinary {
        source: "hashicorp/test".parse().unwrap(),
        executable: installed.executable.clone(),
        checksum: "substitute".into(),
        working_dir: stack.directory.resolve_path(""),
        environment: Arc::default(),
        cache_dir: None,
        logs: false,
    };
    stack.provider_overrides.insert(addr.parse().unwrap(), binary.into_factory());
    installed
}

fn list_created_names(provider: &ProviderInstallation) -> Vec<String> {
    provider.read_calls().into_iter().filter(|call| call.step == "create").map(|call| call.name).collect()
}

#[test]
fn an_override_serves_only_its_provider_block() {
    let mut stack = Stack::new(&(render_resource_component("a", "") + EMBEDDED_STACK));
    let substitute = add_override(&mut stack, r#"stack.inner.provider["hashicorp/test"].main"#);
    stack.apply_until_converged();
    assert_eq!(list_created_names(&stack.provider), ["a"]);
    assert_eq!(list_created_names(&substitute), ["b"]);
}

#[test]
fn an_override_of_an_undeclared_provider_block_is_an_error() {
    let mut stack = Stack::new(&(render_resource_component("a", "") + EMBEDDED_STACK));
    add_override(&mut stack, r#"stack.inner.provider["hashicorp/test"].other"#);
    assert_eq!(
        get_error_summaries(stack.create_plan(&PlanOptions::default())),
        ["Invalid provider override"]
    );
}
