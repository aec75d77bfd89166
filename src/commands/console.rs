//! `cairn console`.

use std::io::{self, IsTerminal, Write};

use lang::{ExprKind, Value};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::Exit;
use crate::args;
use crate::error::{Result, WithSummary};
use crate::session::Session;

/// With piped input, Cairn's command line prints every result and fails if any evaluation fails. Terraform's prints
/// only the last result, and stops at the first error.
pub fn run_console(session: &Session<'_>, args: &args::Console) -> Result<Exit> {
    let mut editor = io::stdin()
        .is_terminal()
        .then(DefaultEditor::new)
        .transpose()
        .with_summary("Cannot use the terminal")?;
    session.with_project(session.build_options(), None, async |project| {
        let inspector =
            session.select_deployment(project)?.inspect(args.scope.as_deref(), &args.variables.0).await?;
        let print_result = |(value, is_type_query): &(Value, bool)| match is_type_query {
            true => {
                session.write_stdout(|out| writeln!(out, "{}", views::terraform::format_type(&value.ty())))
            }
            false => session.get_view().print_value(session, value, args.reveal.to_secrets_policy()),
        };
        let prints_last_only = session.frontend.is_terraform() && editor.is_none();
        let (mut exit, mut last_result) = (Exit::Success, None);
        loop {
            session.reporter.flush();
            let Some(input) = read_expression(editor.as_mut()).with_summary("Cannot read the input")? else {
                break;
            };
            let expression = match input.trim() {
                "" => continue,
                "exit" => break,
                // A heredoc's marker needs its line break.
                trimmed if trimmed.contains('\n') => &input,
                trimmed => trimmed,
            };
            let type_argument = extract_type_argument(expression);
            let value = inspector.evaluate(type_argument.as_deref().unwrap_or(expression)).await;
            match value.map(|value| (value, type_argument.is_some())) {
                Ok(result) if prints_last_only => last_result = Some(result),
                Ok(result) => print_result(&result)?,
                Err(failed) if prints_last_only => return Err(failed.into()),
                Err(_) if editor.is_none() => exit = Exit::Failure,
                Err(_) => {}
            }
        }
        last_result.iter().try_for_each(print_result).map(|()| exit)
    })
}

/// If `expression` is a call of `type`, which exists only in the console, returns its argument in parentheses.
fn extract_type_argument(expression: &str) -> Option<String> {
    match &lang::parse_expression("", expression).ok()?.kind {
        ExprKind::Call(call) if call.name_span.text() == "type" && !call.expand_final => {
            let [argument] = &*call.args else { return None };
            Some(format!("({}\n)", argument.span.text()))
        }
        _ => None,
    }
}

/// Reads lines until every bracket and heredoc is closed. Returns `None` at the end of the input.
fn read_expression(mut editor: Option<&mut DefaultEditor>) -> rustyline::Result<Option<String>> {
    let mut text = String::new();
    loop {
        let line = match editor.as_mut() {
            Some(editor) => editor.readline(if text.is_empty() { "> " } else { ". " }),
            None => io::stdin().lines().next().ok_or(ReadlineError::Eof).and_then(|line| Ok(line?)),
        };
        match line {
            Ok(line) => text.extend([line.trim_start_matches('\u{feff}'), "\n"]),
            Err(ReadlineError::Interrupted) => return Ok(Some(String::new())),
            Err(ReadlineError::Eof) => return Ok((!text.is_empty()).then_some(text)),
            Err(error) => return Err(error),
        }
        if !lang::is_incomplete_expression(&text) {
            editor.map(|editor| editor.add_history_entry(text.trim())).transpose()?;
            return Ok(Some(text));
        }
    }
}
