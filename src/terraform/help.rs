//! The help text, generated from the table of commands.

use std::io::{self, Write};

use config::settings::Dialect;
use views::review::listing::compute_column_width;

use super::commands::{GROUPS, iter_commands};
use super::spec::{FlagTarget, Spec};
use crate::args::suggestions::SAFE_COMMANDS;
use crate::error::Exit;
use crate::error::ignore_broken_pipe;
use crate::frontend::Frontend;

const GLOBAL_FLAGS: [(&str, &str); 3] = [
    ("-chdir=DIR", "Work in DIR; other paths are relative to it."),
    ("-help", "Print this help, or that of a command."),
    ("-version", "The same as the version command."),
];

/// Prints `text`, to standard error if `exit` is a failure, and exits.
pub fn exit_with_text(text: &str, exit: Exit) -> ! {
    let written = match exit {
        Exit::Failure => io::stderr().write_all(text.as_bytes()),
        _ => io::stdout().write_all(text.as_bytes()),
    };
    std::process::exit(ignore_broken_pipe(written).map_or(Exit::Failure, |()| exit) as i32)
}

pub fn format_overview(dialect: Dialect) -> String {
    let frontend = Frontend::Terraform(dialect);
    format!(
        "Usage: {} [global options] <subcommand> [args]\n\nThis is Cairn, with {}'s command line.\n\n\
         Commands:\n{}\nGlobal options (before the subcommand):\n{}",
        frontend.get_program_name(),
        frontend.get_product_name(),
        format_rows(list_top_level_commands(dialect)),
        format_rows(GLOBAL_FLAGS.into()),
    )
}

/// Returns the help of a command that only has subcommands, or `None` if `name` is not one.
pub fn format_group(dialect: Dialect, name: &str) -> Option<String> {
    let (_, summary) = GROUPS.iter().find(|(group, _)| *group == name)?;
    let program = Frontend::Terraform(dialect).get_program_name();
    let subcommands = format_subcommands(dialect, name);
    Some(format!(
        "Usage: {program} [global options] {name} <subcommand> [options] [args]\n\n  {summary}.\n{subcommands}"
    ))
}

pub fn format_command(dialect: Dialect, spec: &Spec) -> String {
    let Spec { name, summary, operand_usage, .. } = spec;
    let program = Frontend::Terraform(dialect).get_program_name();
    let usage = format!("Usage: {program} [global options] {name} [options] {operand_usage}");
    let flags = spec.iter_flags(dialect).filter(|flag| !matches!(flag.target, FlagTarget::Unsupported));
    let rows = flags.map(|flag| match flag.value_name {
        "" => (format!("-{}", flag.name), flag.help),
        value_name => (format!("-{}={value_name}", flag.name), flag.help),
    });
    let (options, subcommands) = (format_rows(rows.collect()), format_subcommands(dialect, name));
    format!("{}\n\n  {summary}.\n\nOptions:\n{options}{subcommands}", usage.trim_end())
}

pub fn format_unknown_command(dialect: Dialect, name: &str) -> String {
    let frontend = Frontend::Terraform(dialect);
    let candidates = list_top_level_commands(dialect).into_iter().map(|(name, _)| name);
    let suggestion = lang::suggest_name(name, candidates.filter(|name| SAFE_COMMANDS.contains(name)));
    format!(
        "{product} has no command named {name:?}.{}\n\nTo see all of {product}'s top-level commands, run:\n  {} -help\n\n",
        suggestion.map(|name| format!(" Did you mean {name:?}?")).unwrap_or_default(),
        frontend.get_program_name(),
        product = frontend.get_product_name(),
    )
}

fn list_top_level_commands(dialect: Dialect) -> Vec<(&'static str, &'static str)> {
    let commands = iter_commands(dialect).filter(|spec| !spec.name.contains(' '));
    commands.map(|spec| (spec.name, spec.summary)).chain(GROUPS.iter().copied()).collect()
}

fn format_subcommands(dialect: Dialect, group: &str) -> String {
    let rows: Vec<_> = iter_commands(dialect)
        .filter_map(|spec| Some((spec.name.strip_prefix(group)?.strip_prefix(' ')?, spec.summary)))
        .collect();
    if rows.is_empty() { String::new() } else { format!("\nSubcommands:\n{}", format_rows(rows)) }
}

/// Formats `rows` as two columns, sorted by the first.
fn format_rows<N: AsRef<str> + Ord>(mut rows: Vec<(N, &str)>) -> String {
    rows.sort();
    let width = compute_column_width(rows.iter().map(|(name, _)| name.as_ref()));
    rows.iter().map(|(name, text)| format!("  {:width$}  {text}\n", name.as_ref())).collect()
}
