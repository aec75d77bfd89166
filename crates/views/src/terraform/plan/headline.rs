//! The comment lines above each object in a plan.

use lang::replace_control_characters;
use stackaddrs::Key;
use state::{Action, ChangeHeader, Importing, Reason};

use crate::terraform::style::{Escapes, GoQuoted};
use crate::terraform::{Style, append};

const DESTROY_NOTE: &str = "# (destroy = false is set in the configuration)";
const DEPOSED_NOTE: &str = "# (left over from a partially-failed replacement of this instance)";

/// Formats the lines that describe the planned change `header`. `prefix` starts each address.
pub fn format_change_headline(header: &ChangeHeader, prefix: &str, style: Style) -> String {
    let Escapes { reset, bold, red, yellow, .. } = style.get_escapes();
    let address = format_address(prefix, &header.addr);
    let subject = format!("{bold}  # {address}{reset}");
    let replaced = format!("{bold}{red}replaced{reset}");
    let mut out = match (header.action, header.reason) {
        (Action::Create, _) => format!("{subject} will be created"),
        (Action::Read, _) => format!("{subject} will be read during apply"),
        (Action::Update, _) => format!("{subject} will be updated in-place"),
        (Action::Delete, _) => format!("{subject} will be {bold}{red}destroyed{reset}"),
        (Action::Forget, _) => format_forget_headline(header, &address, style),
        (Action::NoOp, _) if header.moved_from.is_some() => format_move(header, prefix, style),
        (Action::NoOp, _) => format!("{subject} will be imported"),
        (Action::ForgetThenCreate | Action::CreateThenForget, _) => {
            format!(
                "{subject} must be {replaced}, but the existing object will not be destroyed\n  {DESTROY_NOTE}"
            )
        }
        (_, Some(Reason::ReplaceBecauseTainted)) => match style.dialect {
            lang::Dialect::Terraform => format!("{subject} is tainted, so must be {replaced}"),
            lang::Dialect::OpenTofu => format!("{subject} is tainted, so it must be {replaced}"),
        },
        (_, Some(Reason::ReplaceByRequest)) => format!("{subject} will be {replaced}, as requested"),
        (_, Some(Reason::ReplaceByTriggers)) => {
            format!("{subject} will be {replaced} due to changes in replace_triggered_by")
        }
        _ => format!("{subject} must be {replaced}"),
    };
    if header.generated_config.is_some() {
        append!(out, "\n  #{reset} (config will be generated)");
    }
    if let Some(reason) = describe_reason(header) {
        append!(out, "\n  # ({})", replace_control_characters(&reason));
    }
    if header.action == Action::Delete && header.addr.deposed.is_some() {
        append!(out, "\n  {DEPOSED_NOTE}");
    }
    if let Some(previous) = header.moved_from.as_ref().filter(|_| header.action != Action::NoOp) {
        append!(out, "\n  # {reset}(moved from {})", format_address(prefix, previous));
    }
    match header.importing.as_ref().filter(|_| header.action != Action::NoOp || header.moved_from.is_some()) {
        Some(Importing::Id(id)) => append!(out, "\n  # {reset}(imported from {})", GoQuoted(id)),
        Some(Importing::Identity(_)) => append!(out, "\n  # {reset}(will be imported first)"),
        None => {}
    }
    if header.importing.is_some() && header.deletes_object() {
        append!(out, "\n  # {reset}{yellow}Warning: this will destroy the imported resource{reset}");
    }
    out + "\n"
}

/// Formats the line that describes the drift `header`.
pub fn format_drift_headline(header: &ChangeHeader, prefix: &str, style: Style) -> String {
    let Escapes { reset, bold, .. } = style.get_escapes();
    let outcome = match header.action {
        Action::NoOp => return format_move(header, prefix, style) + "\n",
        Action::Delete => "has been deleted",
        _ => "has changed",
    };
    let mut out = format!("{bold}  # {}{reset} {outcome}\n", format_address(prefix, &header.addr));
    if let Some(previous) = &header.moved_from {
        append!(out, "  # {reset}(moved from {})\n", format_address(prefix, previous));
    }
    out
}

fn format_address(prefix: &str, address: &impl std::fmt::Display) -> String {
    replace_control_characters(&format!("{prefix}{address}")).into_owned()
}

fn format_move(header: &ChangeHeader, prefix: &str, style: Style) -> String {
    let Escapes { reset, bold, .. } = style.get_escapes();
    let previous = format_address(prefix, header.moved_from.as_ref().unwrap_or(&header.addr.instance));
    format!("{bold}  # {previous}{reset} has moved to {bold}{}{reset}", format_address(prefix, &header.addr))
}

fn format_forget_headline(header: &ChangeHeader, address: &str, style: Style) -> String {
    let Escapes { reset, bold, red, .. } = style.get_escapes();
    let (kept, cause) = ("will not be destroyed", format!(" {DESTROY_NOTE}"));
    match (style.is_opentofu(), header.addr.deposed) {
        (true, deposed) => format!(
            "{bold}  # {address}{reset} will be removed from the OpenTofu state {bold}{red}but {kept}{reset}{}",
            deposed.map(|_| format!("\n  {DEPOSED_NOTE}")).unwrap_or_default()
        ),
        (false, None) => format!(
            "{bold} # {address}{reset} will no longer be managed by Terraform, but {bold}{red}{kept}{reset}\n{cause}"
        ),
        (false, Some(_)) => format!(
            "{bold} # {address}{reset} will be removed from Terraform state, but {bold}{red}{kept}{reset}\n\
             {bold} {DEPOSED_NOTE}\n{cause}"
        ),
    }
}

fn describe_reason(header: &ChangeHeader) -> Option<String> {
    let instance = &header.addr.instance;
    let key = instance.key.as_ref();
    let reason = header.reason.filter(|_| matches!(header.action, Action::Read | Action::Delete))?;
    Some(match reason {
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known".into(),
        Reason::ReadBecauseDependencyPending => {
            "depends on a resource or a module with changes pending".into()
        }
        Reason::ReadBecauseCheckNestedBlock => "config will be reloaded to verify a check block".into(),
        Reason::DeleteBecauseNoResourceConfig => {
            let resource = &instance.resource;
            format!("because {}.{} is not in configuration", resource.type_name, resource.name)
        }
        Reason::DeleteBecauseNoMoveTarget => format!(
            "because {} was moved to {instance}, which is not in configuration",
            header.moved_from.as_ref()?
        ),
        Reason::DeleteBecauseNoModule => format!("because {} is not in configuration", instance.module),
        Reason::DeleteBecauseWrongRepetition => match key {
            None => "because resource uses count or for_each".into(),
            Some(Key::Int(_)) => "because resource does not use count".into(),
            Some(_) => "because resource does not use for_each".into(),
        },
        Reason::DeleteBecauseEnabledFalse => "because enabled is false".into(),
        Reason::DeleteBecauseCountIndex => format!("because index {} is out of range for count", key?),
        Reason::DeleteBecauseEachKey => format!("because key {} is not in for_each map", key?),
        _ => return None,
    })
}
