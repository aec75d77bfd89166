//! Terraform's wording of the results that wrappers parse and that involve no plan or value.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use config::lock::LockFile;
use config::settings::Dialect;
use stackaddrs::{Prefix, ResourceInstance};
use state::{Plan, PlanMode};
use views::render::text::{GREEN, TextWriter};

use crate::directory::get_working_directory;
use crate::error::Result;
use crate::frontend::Frontend;
use crate::session::Session;

/// The result of `version -json`, with its members in Terraform's order.
#[derive(serde::Serialize)]
struct VersionDocument {
    #[serde(skip_serializing_if = "Option::is_none")]
    format_version: Option<&'static str>,
    terraform_version: &'static str,
    platform: String,
    provider_selections: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    terraform_outdated: Option<bool>,
    cairn_version: &'static str,
}

/// Prints the language version first, because wrappers enable features by it.
pub fn print_version(session: &Session<'_>, dialect: Dialect, as_json: bool) -> Result {
    // Wrappers run this command first, so an invalid lock file must not fail it.
    let locked = LockFile::read(&get_working_directory()?).unwrap_or_default().providers;
    let is_terraform = dialect == Dialect::Terraform;
    let document = VersionDocument {
        format_version: is_terraform.then_some("1.0"),
        terraform_version: dialect.version(),
        platform: install::get_current_platform(),
        provider_selections: locked
            .iter()
            .map(|(source, entry)| (source.to_string(), entry.version.to_string()))
            .collect(),
        terraform_outdated: is_terraform.then_some(false),
        cairn_version: env!("CARGO_PKG_VERSION"),
    };
    session.write_stdout(|out| {
        if as_json {
            return writeln!(out, "{}", serde_json::to_string_pretty(&document)?);
        }
        let product = session.frontend.get_product_name();
        writeln!(out, "{product} v{}\non {}", document.terraform_version, document.platform)?;
        for (source, version) in &document.provider_selections {
            writeln!(out, "+ provider {source} v{version}")?;
        }
        writeln!(out, "\nThis is Cairn {}, with {product}'s command line.", document.cairn_version)
    })
}

/// Returns the question that asks to approve `plan`, and its explanation.
pub fn format_approval_question(frontend: Frontend, plan: &Plan) -> (String, String) {
    const IRREVERSIBLE: &str = "There is no undo. Only 'yes' will be accepted to confirm.";
    let (question, effect, rule) = match plan.header.mode {
        _ if plan.header.invoked_action.is_some() => (
            "Would you like to invoke the specified actions{workspace}?",
            "will invoke the actions described above, and any changes will be written to the state without \
             modifying real infrastructure",
            IRREVERSIBLE,
        ),
        PlanMode::Normal => (
            "Do you want to perform these actions{workspace}?",
            "will perform the actions described above.",
            "Only 'yes' will be accepted to approve.",
        ),
        PlanMode::Destroy => (
            "Do you really want to destroy all resources{workspace}?",
            "will destroy all your managed infrastructure, as shown above.",
            IRREVERSIBLE,
        ),
        PlanMode::RefreshOnly => (
            "Would you like to update the {product} state{workspace} to reflect these detected changes?",
            "will write these changes to the state without modifying any real infrastructure.",
            IRREVERSIBLE,
        ),
    };
    let workspace = match plan.header.deployment.as_str() {
        config::DEFAULT_DEPLOYMENT => String::new(),
        name => format!(" in workspace {name:?}"),
    };
    let product = frontend.get_product_name();
    let question = question.replace("{product}", product).replace("{workspace}", &workspace);
    (question, format!("{product} {effect}\n{rule}"))
}

pub fn print_moved(session: &Session<'_>, from: &Prefix, to: &Prefix, is_dry_run: bool) -> Result {
    let [from, to] = [from, to].map(|prefix| match &prefix.component {
        Some((_, target)) => target.to_string(),
        None => prefix.to_string(),
    });
    session.write_stdout(|out| match is_dry_run {
        true => writeln!(out, "Would move {from:?} to {to:?}"),
        false => writeln!(out, "Move {from:?} to {to:?}\nSuccessfully moved 1 object(s)."),
    })
}

pub fn print_removed(
    session: &Session<'_>,
    verb: &str,
    instances: &BTreeSet<&ResourceInstance>,
    is_dry_run: bool,
) -> Result {
    session.write_stdout(|out| {
        instances.iter().try_for_each(|instance| writeln!(out, "{verb} {instance}"))?;
        if is_dry_run {
            Ok(())
        } else {
            writeln!(out, "Successfully removed {} resource instance(s).", instances.len())
        }
    })
}

pub fn write_imported(text: &mut TextWriter<'_, Vec<u8>>, frontend: Frontend) -> io::Result<()> {
    let product = frontend.get_product_name();
    let message = format!(
        "Import successful!\n\nThe resources that were imported are shown above. These resources are now in\n\
         your {product} state and will henceforth be managed by {product}."
    );
    writeln!(text.out, "\n{}\n", text.palette.apply_style(GREEN, message))
}
