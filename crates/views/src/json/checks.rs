//! The `checks` of a JSON plan: the outcomes of conditions, by block and then by instance.

use std::collections::BTreeMap;

use lang::secrets::{OutputKind, redact_text};
use serde_json::{Value as Json, json};
use stackaddrs::{Mode, ResourceInstance};
use state::CheckResult;

use super::remove_empty_members;
use super::value::Index;

pub fn describe_checks(results: &[CheckResult]) -> Vec<Json> {
    let mut blocks = BTreeMap::<_, (_, Vec<_>)>::new();
    for result in results {
        // `check.a`, `output.a` and `var.a` have the form of a resource's address too.
        let Ok(instance) = result.address.parse::<ResourceInstance>() else { continue };
        let block = blocks.entry(instance.to_config().to_string());
        block.or_insert_with(|| (describe_block_address(&instance), Vec::new())).1.push((result, instance));
    }
    let block = |(address, instances): (Json, Vec<(&CheckResult, ResourceInstance)>)| {
        json!({
            "address": address,
            "status": instances.iter().map(|(result, _)| result.status).max(),
            "instances": instances.iter().map(|(result, instance)| describe_result(result, instance)).collect::<Vec<_>>(),
        })
    };
    blocks.into_values().map(block).collect()
}

fn describe_block_address(instance: &ResourceInstance) -> Json {
    let (block, resource) = (instance.to_config(), &instance.resource);
    let mut address = match (resource.mode, resource.type_name.as_str()) {
        (Mode::Managed, "output") => json!({"kind": "output_value"}),
        (Mode::Managed, kind @ ("check" | "var")) => json!({"kind": kind}),
        (mode, type_name) => json!({"kind": "resource", "mode": mode, "type": type_name}),
    };
    address["name"] = json!(resource.name);
    address["module"] = json!(block.module);
    address["to_display"] = json!(block);
    remove_empty_members(address)
}

fn describe_result(result: &CheckResult, instance: &ResourceInstance) -> Json {
    let key = Index::from_key(instance.key.as_ref());
    let address =
        remove_empty_members(json!({"to_display": instance, "instance_key": key, "module": instance.module}));
    let problems: Vec<_> = result
        .messages
        .iter()
        .map(|message| json!({"message": redact_text(message, OutputKind::Message)}))
        .collect();
    remove_empty_members(json!({"address": address, "status": result.status, "problems": problems}))
}
