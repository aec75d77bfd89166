//! `cairn fmt`.

use std::io::Write;
use std::path::Path;

use lang::replace_control_characters;
use similar::TextDiff;
use walkdir::{DirEntry, WalkDir};

use super::Exit;
use crate::args;
use crate::error::{Error, Result, WithSummary};
use crate::session::Session;

const SUFFIXES: [&str; 10] = [
    ".tf",
    ".tofu",
    ".tfvars",
    ".tfcomponent.hcl",
    ".tfstack.hcl",
    ".tfdeploy.hcl",
    ".tftest.hcl",
    ".tfmock.hcl",
    ".tfquery.hcl",
    "cairn.hcl",
];

/// Reports each file that cannot be formatted, and continues with the remaining files.
pub fn run_fmt(session: &Session<'_>, args: &args::Fmt) -> Result<Exit> {
    let (mut errors, mut any_differs) = (Vec::new(), false);
    for file in args.paths.iter().flat_map(|path| list_files(path, args.recursive)) {
        match file.and_then(|file| format_file(session, &file, args)) {
            Ok(differs) => any_differs |= differs,
            Err(Error::Diagnostics(diagnostics)) => errors.extend(diagnostics),
            Err(error) => return Err(error),
        }
    }
    let exit = match (errors.is_empty(), args.check && any_differs) {
        (true, false) => Exit::Success,
        _ if !session.frontend.is_terraform() => Exit::Failure,
        (true, true) => Exit::Unformatted,
        (false, _) => Exit::FORMAT_ERROR,
    };
    errors.into_iter().for_each(|error| session.reporter.report_diagnostic(None, error));
    Ok(exit)
}

fn has_supported_suffix(path: &Path) -> bool {
    SUFFIXES.iter().any(|suffix| path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes()))
}

fn list_files(path: &Path, recursive: bool) -> Vec<Result<std::path::PathBuf>> {
    if path == "-" || (has_supported_suffix(path) && !path.is_dir()) {
        return vec![Ok(path.into())];
    }
    if path.is_file() {
        let detail = format!("{} is not one of these kinds: {}.", path.display(), SUFFIXES.join(", "));
        return vec![Err(Error::new("Cannot format this file", detail))];
    }
    let walk = WalkDir::new(path).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name();
    let paths = config::iter_visible_entries(walk, &[]).map(|entry| entry.map(DirEntry::into_path));
    let supported =
        paths.filter(|path| path.as_ref().map_or(true, |path| has_supported_suffix(path) && !path.is_dir()));
    supported.map(|path| path.with_summary("Cannot list the files")).collect()
}

/// Returns whether formatting changes the file at `path`.
fn format_file(session: &Session<'_>, path: &Path, args: &args::Fmt) -> Result<bool> {
    let is_filter = path == "-";
    let name =
        if is_filter { "<stdin>".into() } else { path.strip_prefix(".").unwrap_or(path).to_string_lossy() };
    let text = super::read_text(path)?;
    let formatted = lang::format_source(&name, &text)?;
    let differs = formatted != text;
    if differs && !is_filter && args.write && !args.check {
        install::rewrite_file(path, formatted.as_bytes()).with_summary(&format!("Cannot write {name}"))?;
    }
    session.write_stdout(|out| {
        if differs && args.list && !is_filter {
            writeln!(out, "{}", replace_control_characters(&name))?;
        }
        if differs && args.diff {
            let diff = TextDiff::from_lines(&text, &formatted);
            write!(out, "{}", diff.unified_diff().header(&format!("old/{name}"), &format!("new/{name}")))?;
        } else if (is_filter || !(args.list || args.write)) && !args.check && !args.diff {
            out.write_all(formatted.as_bytes())?;
        }
        Ok(())
    })?;
    Ok(differs)
}
