//! `cairn state list`, `show`, `identities` and `history`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use lang::{Diagnostic, Value, replace_control_characters};
use stackaddrs::{ComponentInstance, Mode, ObjectAddr, Prefix};
use state::{ComponentState, Intent, Object};
use views::json::state::{describe_object, get_raw_identity};
use views::secrets::Secrets;

use crate::args::{Identities, List, StateShow};
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;
use crate::stored::DeploymentStore;
use crate::view::{StoredObject, iter_objects};

/// One line of `state list`.
#[derive(serde::Serialize)]
struct ListEntry {
    address: String,
    /// The interrupted change to the object, if any.
    in_doubt: Option<Intent>,
}

pub fn list_objects(session: &Session<'_>, List { addresses, id, in_doubt, format }: &List) -> Result {
    let addresses = &super::unit_addresses::qualify_prefixes(session, addresses);
    let (state, names) = DeploymentStore::load_existing(session)?;
    let (mut selected, prefixes) = (Vec::new(), stackaddrs::PrefixSet::new(addresses.to_vec()));
    for (component, stored) in &state.components {
        let candidates = prefixes.find_candidates(component).into_iter();
        let targets: Vec<_> = candidates.filter_map(|prefix| prefix.select_target(component)).collect();
        let targets = stackaddrs::TargetSet::new(&targets);
        // Only the JSON format distinguishes an in-doubt create from an existing object.
        let in_doubt_addresses = stored.in_doubt.keys().filter(|_| *in_doubt || format.json);
        let all: BTreeSet<_> =
            stored.objects.keys().filter(|_| !in_doubt).chain(in_doubt_addresses).collect();
        let is_selected = |addr: &&ObjectAddr| addresses.is_empty() || targets.contains(&addr.instance);
        selected.extend(all.into_iter().filter(is_selected).map(|addr| (component, stored, addr)));
    }
    if let Some(first) = addresses.first().filter(|_| selected.is_empty() && !in_doubt) {
        return Err(build_no_match_error(session, first));
    }
    selected
        .retain(|(_, stored, addr)| has_id(stored.objects.get(addr).map(|object| &**object), id.as_deref()));
    // Terraform lists shallower modules and data sources first, and an instance once, even with deposed objects.
    let is_terraform = session.frontend.is_terraform();
    if is_terraform {
        selected.sort_by_key(|&(component, _, ObjectAddr { instance, .. })| {
            (component, instance.module.steps().len(), &instance.module, instance.resource.mode != Mode::Data)
        });
        selected.dedup_by_key(|(component, _, addr)| (*component, addr.instance.clone()));
    }
    let build_entry = |(component, stored, addr): (_, &ComponentState, &ObjectAddr)| ListEntry {
        address: match is_terraform {
            true => names.format_address(component, &addr.instance).to_string(),
            false => names.format_address(component, addr).to_string(),
        },
        in_doubt: stored.in_doubt.get(addr).copied(),
    };
    let listed: Vec<_> = selected.into_iter().map(build_entry).collect();
    if !in_doubt && state.components.values().any(|stored| !stored.in_doubt.is_empty()) {
        let command = session.format_command("state list --in-doubt");
        session.report_warning(
            "Objects are in doubt",
            format!("A run is changing them or was interrupted. `{command}` names them."),
        );
    }
    if format.json {
        return session.print_json(&listed);
    }
    session.write_stdout(|out| listed.iter().try_for_each(|line| writeln!(out, "{}", line.address)))
}

/// Whether `id` is `None`, or is the value of the `id` attribute of `object`.
fn has_id(object: Option<&Object>, id: Option<&str>) -> bool {
    id.is_none_or(|id| {
        let value = object.and_then(|object| object.attributes.decode_value().ok());
        value.is_some_and(|value| value.get("id").and_then(Value::as_str) == Some(id))
    })
}

pub fn print_identities(session: &Session<'_>, Identities { addresses, id, .. }: &Identities) -> Result {
    let (state, names) = DeploymentStore::load_existing(session)?;
    let is_selected = |(component, addr, _): &StoredObject<'_>| {
        addresses.is_empty() || addresses.iter().any(|prefix| prefix.contains(component, &addr.instance))
    };
    let selected: Vec<_> = iter_objects(state).filter(is_selected).collect();
    if let Some(first) = addresses.first().filter(|_| selected.is_empty()) {
        return Err(build_no_match_error(session, first));
    }
    let secrets = Secrets::from_show_flag(session.frontend.is_terraform());
    let identities: BTreeMap<_, _> = selected
        .into_iter()
        .filter(|(_, addr, object)| addr.deposed.is_none() && has_id(Some(object), id.as_deref()))
        .filter_map(|(component, addr, object)| {
            Some((
                names.format_address(component, addr).to_string(),
                get_raw_identity(&object.identity, secrets)?,
            ))
        })
        .collect();
    session.print_json(&identities)
}

fn build_no_match_error(session: &Session<'_>, prefix: &Prefix) -> Error {
    let command = session.format_command("state list");
    let (summary, address) = match &prefix.component {
        Some((_, target)) if session.frontend.is_terraform() => (
            if target.resource.is_some() { "Unknown resource" } else { "Unknown module" },
            target.to_string(),
        ),
        _ => ("No such object", prefix.to_string()),
    };
    Error::new(summary, format!("The state has nothing at {address}. `{command}` shows what it has."))
}

pub fn show_objects(session: &Session<'_>, StateShow { address, format, reveal }: &StateShow) -> Result {
    let (state, names) = DeploymentStore::load_with_schemas(session, None)?;
    // Terraform's formats describe exactly one instance, where Cairn's text shows everything below a prefix.
    let requires_instance = format.json || session.frontend.is_terraform();
    let instance = address.component.as_ref().and_then(|(_, target)| target.to_instance());
    let is_selected = |(component, addr, _): &StoredObject<'_>| {
        address.contains(component, &addr.instance)
            && (!requires_instance || (addr.deposed.is_none() && instance.as_ref() == Some(&addr.instance)))
    };
    let selected: Vec<_> = iter_objects(state).filter(is_selected).collect();
    let secrets = session.select_secrets(reveal, format.json);
    match selected.as_slice() {
        [(_, addr, object)] if format.json => session.print_json(&describe_object(addr, object, secrets)),
        [_] => session.get_view().print_objects(session, &selected, names, secrets),
        _ if requires_instance => {
            let command = session.format_command("state list");
            let detail = format!("The address must name one resource instance. `{command}` lists them.");
            Err(Error::new("No instance found for the given address!", detail))
        }
        [] => Err(build_no_match_error(session, address)),
        _ => session.get_view().print_objects(session, &selected, names, secrets),
    }
}

pub fn print_history(session: &Session<'_>, as_json: bool) -> Result {
    let runs = session.block_on(async {
        DeploymentStore::open(session)
            .await?
            .store
            .read_history()
            .await
            .with_summary("Cannot read the history")
    })?;
    if as_json {
        return session.print_json(&runs);
    }
    session.write_stdout(|out| {
        writeln!(out, "{:>7}  {:20}  {:>7}  Run", "Serial", "Started", "Changes")?;
        runs.iter().try_for_each(|run| {
            let description = format!("{} by {}", run.description, run.user_at_host);
            writeln!(
                out,
                "{:>7}  {:.0}  {:>7}  {}",
                run.serial,
                run.started,
                run.changes,
                replace_control_characters(&description)
            )
        })
    })
}

pub fn find_component<'a, T>(
    components: &'a BTreeMap<ComponentInstance, T>,
    addr: &ComponentInstance,
) -> Result<&'a T> {
    components.get(addr).ok_or_else(|| {
        let names: Vec<_> = components.keys().map(ToString::to_string).collect();
        let missing = Diagnostic::error("No such component instance", format!("There is no {addr}."));
        missing.with_suggestion(&addr.to_string(), names.iter().map(String::as_str)).into()
    })
}
