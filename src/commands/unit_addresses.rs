//! Expands the short forms of addresses in a Terragrunt tree.

use lang::Diagnostic;
use stackaddrs::{ComponentInstance, Prefix};

use crate::error::Result;
use crate::session::Session;

/// In a tree, makes each of `prefixes` that names no unit relative to the unit in the working directory.
pub fn qualify_prefixes(session: &Session<'_>, prefixes: &[Prefix]) -> Vec<Prefix> {
    let mut prefixes = prefixes.to_vec();
    if session.tree.is_some() {
        let calls = prefixes.iter_mut().filter_map(|prefix| prefix.component.as_mut());
        for (call, _) in calls.filter(|(call, _)| call.name == ComponentInstance::main().name) {
            call.name = ComponentInstance::from_unit_path(".").name;
        }
    }
    prefixes
}

/// Expands `PATH` and `PATH.ADDRESS` to addresses that start with `unit["PATH"]`. If one unit is selected, its path
/// may be omitted. Returns `text` itself unless `configuration` is that of a tree.
pub fn qualify_address(configuration: &config::tree::Configuration, text: &str) -> Result<String> {
    let units = &configuration.snapshot.units;
    if units.is_empty() || text.starts_with("unit[") || text.is_empty() {
        return Ok(text.into());
    }
    let addrs: Vec<_> = units
        .keys()
        .map(|name| ComponentInstance { name: name.clone(), ..ComponentInstance::main() })
        .collect();
    let relative =
        text.strip_prefix("component.").or(text.strip_prefix("./")).unwrap_or(text).trim_end_matches('/');
    let matches = addrs.iter().filter_map(|addr| {
        let rest = relative.strip_prefix(addr.get_unit_path()?)?;
        (rest.is_empty() || (rest.starts_with('.') && !rest.starts_with("./"))).then_some((addr, rest))
    });
    let mut selected = addrs.iter().filter(|addr| units[&addr.name].is_selected);
    match (matches.min_by_key(|(_, rest)| rest.len()), selected.next(), selected.next()) {
        (Some((addr, rest)), ..) => Ok(format!("{addr}{rest}")),
        (None, Some(only), None) => Ok(format!("{only}.{text}")),
        _ => {
            let detail =
                format!("{text:?} does not start with the path of a unit, as in prod/vpc.aws_vpc.main.");
            let paths = addrs.iter().filter_map(ComponentInstance::get_unit_path);
            Err(Diagnostic::error("Invalid address", detail)
                .with_suggestion(relative.split('.').next().unwrap_or(text), paths)
                .into())
        }
    }
}
