//! The fixed paragraphs around the changes of a plan.

use state::{Action, Plan, PlanMode};

use crate::review::listing::Mark;
use crate::terraform::diff::format_symbol;
use crate::terraform::style::{Escapes, GoQuoted};
use crate::terraform::{Style, append};

/// The legend's entries, in order.
const LEGEND: [(Action, &str); 9] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::ForgetThenCreate, "forget and then create replacement"),
    (Action::CreateThenForget, "create replacement and then forget"),
    (Action::Read, "read (data resources)"),
    (Action::Forget, "forget"),
];

/// Returns an empty line and the wrapped `text`, in which the product's and program's names are substituted.
fn format_paragraph(text: &str, style: Style) -> String {
    let text =
        text.replace("Terraform", style.get_product_name()).replace("terraform", style.get_program_name());
    format!("\n{}\n", style.wrap_text(&text))
}

/// Formats the symbols of `actions` and the line that introduces the changes.
pub fn format_legend(actions: &[Action], has_failed: bool, style: Style) -> String {
    let (mut out, escapes) = (String::new(), style.get_escapes());
    if actions.iter().any(|action| *action != Action::NoOp) {
        out = format_paragraph(
            "Terraform used the selected providers to generate the following execution plan. Resource actions are \
             indicated with the following symbols:",
            style,
        );
    }
    for (action, meaning) in LEGEND.into_iter().filter(|(action, _)| actions.contains(action)) {
        let (indent, suffix) = match (action, style.is_opentofu()) {
            (Action::Forget, false) => continue,
            (Action::Forget, true) => (" ", ""),
            (Action::Update, true) => ("", " (current -> planned)"),
            _ => ("", ""),
        };
        let symbol = format_symbol(Mark::from_action(action), escapes).to_string();
        let symbol = symbol.strip_suffix(escapes.reset).unwrap_or(&symbol);
        append!(out, "{indent}{symbol} {meaning}{suffix}{}\n", escapes.reset);
    }
    let introduction = match has_failed {
        true => "planned the following actions, but then encountered a problem",
        false => "will perform the following actions",
    };
    out + &format!("\n{} {introduction}:\n", style.get_product_name())
}

/// Puts the drifted `objects` between their introduction and conclusion.
pub fn format_drift_section(objects: &str, is_refresh_only: bool, style: Style) -> String {
    let Escapes { reset, bold, cyan, .. } = style.get_escapes();
    let introduction = format_paragraph(
        "Terraform detected the following changes made outside of Terraform since the last \"terraform apply\" which \
         may have affected this plan:",
        style,
    );
    let conclusion = if is_refresh_only {
        "This is a refresh-only plan, so Terraform will not take any actions to undo these. If you were expecting \
         these changes then you can apply this plan to record the updated values in the Terraform state without \
         changing any remote objects."
    } else {
        "Unless you have made equivalent changes to your configuration, or ignored the relevant attributes using \
         ignore_changes, the following plan may include actions to undo or respond to these changes."
    };
    format!(
        "\n{bold}{cyan}Note:{reset}{bold} Objects have changed outside of {}\n{reset}{introduction}{objects}\n{}",
        style.get_product_name(),
        format_paragraph(conclusion, style)
    )
}

pub fn format_no_changes(mode: PlanMode, has_drift: bool, style: Style) -> String {
    let Escapes { reset, bold, green, .. } = style.get_escapes();
    let (verdict, explanation) = match mode {
        PlanMode::RefreshOnly if has_drift => return String::new(),
        PlanMode::RefreshOnly => (
            "Your infrastructure still matches the configuration.",
            "Terraform has checked that the real remote objects still match the result of your most recent changes, \
             and found no differences.",
        ),
        PlanMode::Destroy => (
            "No objects need to be destroyed.",
            "Either you have not created any objects yet or the existing objects were already deleted outside of \
             Terraform.",
        ),
        PlanMode::Normal if has_drift => (
            "Your infrastructure matches the configuration.",
            "Your configuration already matches the changes detected above. If you'd like to update the Terraform \
             state to match, create and apply a refresh-only plan:\n  terraform apply -refresh-only",
        ),
        PlanMode::Normal => (
            "Your infrastructure matches the configuration.",
            "Terraform has compared your real infrastructure against your configuration and found no differences, so \
             no changes are needed.",
        ),
    };
    let rule = if has_drift { style.format_rule() } else { String::new() };
    let explanation = format_paragraph(explanation, style);
    format!(
        "{rule}\n{reset}{bold}{green}No changes.{reset}{bold} {verdict}{reset}\n\n{reset}{}",
        &explanation[1..]
    )
}

pub fn format_outputs_only(style: Style) -> String {
    format_paragraph(
        "You can apply this plan to save these new output values to the Terraform state, without changing any real \
         infrastructure.",
        style,
    )
}

/// Formats the line that precedes the errors of a plan that failed after validation.
pub fn format_planning_failure(style: Style) -> String {
    let Escapes { reset, bold, red, .. } = style.get_escapes();
    format!(
        "\n{reset}{bold}{red}Planning failed.{reset}{bold} {} encountered an error while generating this plan.\
         {reset}\n\n{reset}",
        style.get_product_name()
    )
}

/// Formats how to apply `plan`, which was saved at `saved_path` if that is set. The text is empty in automation, and
/// if there is nothing to apply.
pub fn format_next_step(plan: &Plan, saved_path: Option<&str>, style: Style) -> String {
    if style.in_automation || !plan.header.applyable {
        return String::new();
    }
    let advice = match saved_path {
        None => format_paragraph(
            "Note: You didn't use the -out option to save this plan, so Terraform can't guarantee to take exactly \
             these actions if you run \"terraform apply\" now.",
            style,
        ),
        Some(path) => {
            let text = format!(
                "Saved the plan to: {path}\n\nTo perform exactly these actions, run the following command to apply:\n    \
                 {} apply {}",
                style.get_program_name(),
                GoQuoted(path)
            );
            format!("\n{}\n", style.wrap_text(&text))
        }
    };
    style.format_rule() + &advice
}
