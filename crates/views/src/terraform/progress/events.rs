//! Progress as `-json` events, each with a `hook` member.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;
use stackeval::{Activity, ActivityDetail};
use state::Invocation;

use super::{Report, Stage, format_duration, get_activity_words, is_ephemeral};
use crate::json::plan::format_trigger_event;
use crate::terraform::Style;
use crate::terraform::event::{ActionAddress, ResourceAddress, write_payload};

#[derive(Default, Serialize)]
struct Hook<'a> {
    resource: Option<ResourceAddress<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<Activity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provisioner: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id_key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id_value: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    elapsed_seconds: Option<u64>,
    #[serde(rename = "Msg", skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// The type of an event, its message after the address, and its payload.
type Description<'a> = (String, String, Hook<'a>);

pub fn write_report(out: &mut dyn Write, report: &Report<'_>, style: Style) -> io::Result<()> {
    let description = match (report.detail, report.activity) {
        (ActivityDetail::Invocation(invocation), _) => {
            return write_invocation(out, report, invocation, style);
        }
        (ActivityDetail::Provisioner(name), _) => describe_provisioner(report, name),
        (_, Activity::Refresh) => describe_refresh(report),
        (_, activity) if is_ephemeral(activity) && style.is_opentofu() => describe_opentofu_ephemeral(report),
        _ => describe_change(report),
    };
    let Some((kind, text, hook)) = description else { return Ok(()) };
    let resource = ResourceAddress::new(&report.prefix, &report.addr.instance);
    let message = format!("{}: {text}", resource.addr);
    write_payload(out, style.dialect, &kind, &message, ("hook", Hook { resource: Some(resource), ..hook }))
}

fn get_stage_name(stage: Stage<'_>) -> &'static str {
    match stage {
        Stage::Started => "start",
        Stage::Running(_) | Stage::Output(_) => "progress",
        Stage::Succeeded(_) => "complete",
        Stage::Failed(_) => "errored",
    }
}

fn build_identified_hook<'a>(report: &Report<'a>) -> Hook<'a> {
    let (id_key, id_value) = report.get_identifier().unzip();
    Hook { id_key, id_value, ..Hook::default() }
}

fn describe_change<'a>(report: &Report<'a>) -> Option<Description<'a>> {
    let (participle, noun) = match get_activity_words(report.activity)? {
        _ if report.activity == Activity::Read => ("Refreshing", "Refresh"),
        (participle, _) if is_ephemeral(report.activity) => (participle, participle),
        words => words,
    };
    let identifier = report.format_identifier();
    let (text, hook, elapsed) = match report.stage {
        Stage::Started => (format!("{participle}...{identifier}"), build_identified_hook(report), None),
        Stage::Running(elapsed) => {
            let text =
                format!("Still {}... [{} elapsed]", participle.to_lowercase(), format_duration(elapsed));
            (text, Hook::default(), Some(elapsed))
        }
        Stage::Succeeded(elapsed) => {
            let text = format!("{noun} complete after {}{identifier}", format_duration(elapsed));
            (text, build_identified_hook(report), Some(elapsed))
        }
        Stage::Failed(_) if report.activity == Activity::Read => return None,
        Stage::Failed(elapsed) => {
            (format!("{noun} errored after {}", format_duration(elapsed)), Hook::default(), Some(elapsed))
        }
        Stage::Output(_) => return None,
    };
    let family = if is_ephemeral(report.activity) { "ephemeral_op" } else { "apply" };
    let hook =
        Hook { action: Some(report.activity), elapsed_seconds: elapsed.map(|time| time.as_secs()), ..hook };
    Some((format!("{family}_{}", get_stage_name(report.stage)), text, hook))
}

fn describe_refresh<'a>(report: &Report<'a>) -> Option<Description<'a>> {
    let status = match report.stage {
        Stage::Started => "Refreshing state...",
        Stage::Succeeded(_) => "Refresh complete",
        _ => return None,
    };
    let kind = format!("refresh_{}", get_stage_name(report.stage));
    Some((kind, format!("{status}{}", report.format_identifier()), build_identified_hook(report)))
}

fn describe_provisioner<'a>(report: &Report<'a>, name: &'a str) -> Option<Description<'a>> {
    let (text, output) = match report.stage {
        Stage::Started => (format!("Provisioning with '{name}'..."), None),
        Stage::Output(line) if !line.trim_end().is_empty() => {
            (format!("({name}): {}", line.trim_end()), Some(line.trim_end()))
        }
        Stage::Succeeded(_) => (format!("({name}) Provisioning complete"), None),
        Stage::Failed(_) => (format!("({name}) Provisioning errored"), None),
        Stage::Running(_) | Stage::Output(_) => return None,
    };
    let hook = Hook { provisioner: Some(name), output, ..Hook::default() };
    Some((format!("provision_{}", get_stage_name(report.stage)), text, hook))
}

fn describe_opentofu_ephemeral<'a>(report: &Report<'a>) -> Option<Description<'a>> {
    let (participle, noun) = get_activity_words(report.activity)?;
    let (kind, text) = match report.stage {
        Stage::Started => ("ephemeral_action_started", format!("{participle}...")),
        Stage::Succeeded(_) | Stage::Failed(_) => ("ephemeral_action_complete", format!("{noun} complete")),
        _ => return None,
    };
    Some((kind.into(), text.clone(), Hook { message: Some(text), ..Hook::default() }))
}

fn write_invocation(
    out: &mut dyn Write,
    report: &Report<'_>,
    invocation: &Invocation,
    style: Style,
) -> io::Result<()> {
    let action = ActionAddress::new(&report.prefix, &invocation.action);
    let trigger = invocation.trigger.as_ref().filter(|_| !invocation.is_direct());
    let trigger = trigger.map(|trigger| ResourceAddress::new(&report.prefix, trigger));
    let (address, index) = (&action.addr, invocation.trigger_index);
    let subject = trigger.as_ref().map(|trigger| match report.stage {
        Stage::Started => format!("{}.trigger[{index}]: ", trigger.addr),
        _ => format!("{} ({index}): ", trigger.addr),
    });
    let subject = subject.unwrap_or_default();
    let message = match report.stage {
        Stage::Started => format!("{subject}Action started: {address}"),
        Stage::Output(line) => format!("{subject}{address} - {line}"),
        Stage::Succeeded(_) => format!("{subject}Action complete: {address}"),
        Stage::Failed(_) => format!("{subject}Action errored: {address}"),
        Stage::Running(_) => return Ok(()),
    };
    let mut hook = match trigger {
        None => json!({"action": action, "invoke": {}}),
        Some(trigger) => json!({
            "action": action,
            "lifecycle": {
                "resource": trigger,
                "trigger_index": index,
                "actions_index": invocation.action_index,
                "trigger_event": format_trigger_event(invocation),
            },
        }),
    };
    if let Stage::Output(line) = report.stage {
        hook["message"] = line.into();
    }
    write_payload(
        out,
        style.dialect,
        &format!("action_{}", get_stage_name(report.stage)),
        &message,
        ("hook", hook),
    )
}
