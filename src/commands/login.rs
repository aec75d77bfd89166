//! `cairn login` and `logout`.

use std::io::{self, IsTerminal, Write};
use std::process::Stdio;

use install::{Login, LoginMethod};
use views::render::text::GREEN;

use crate::directory::get_working_directory;
use crate::error::{Error, Result};
use crate::session::Session;

pub fn log_in(session: &Session<'_>, host: &str) -> Result {
    if session.global.input == Some(false) {
        let detail = "It cannot run while input is disabled. Set the token in TF_TOKEN_<host> instead.";
        return Err(Error::new("Login is an interactive command", detail));
    }
    let login = open_login(session, host)?;
    let (host, store, method) = (login.get_host(), login.describe_store()?, login.start_login()?);
    let explanation = format!(
        "The token for {host} is requested in your browser, and stored in {store}.\n\
         Only 'yes' will be accepted to confirm."
    );
    let answer = session.ask_question("Do you want to proceed?", &explanation, false)?;
    if answer.is_none_or(|answer| answer.trim() != "yes") {
        return Err(Error::new("Login cancelled", ""));
    }
    let token = match &method {
        LoginMethod::OAuth(authorization) => {
            open_page(session, authorization.get_url())?;
            login.complete_authorization(authorization)?
        }
        LoginMethod::TokenPage(url) => {
            open_page(session, url)?;
            let answer = session.ask_question(&format!("Token for {host}:"), "", true)?.unwrap_or_default();
            if answer.trim().is_empty() {
                return Err(Error::new("Login cancelled", "No token was entered."));
            }
            login.verify_token(answer.trim())?;
            answer.trim().to_owned()
        }
    };
    login.store_token(&token)?;
    print_success(session, &format!("An API token for {host} has been saved."))
}

pub fn log_out(session: &Session<'_>, host: &str) -> Result {
    let login = open_login(session, host)?;
    let host = login.get_host();
    if login.remove_token()? {
        return print_success(session, &format!("The stored API token for {host} has been removed."));
    }
    session.write_stdout(|out| writeln!(out, "No credentials for {host} are stored.\n"))
}

fn open_login(session: &Session<'_>, host: &str) -> Result<Login> {
    Ok(Login::new(get_working_directory()?, session.build_options().install, host)?)
}

/// Prints `url` and, in a terminal session, also tries to open it in the browser.
fn open_page(session: &Session<'_>, url: &str) -> Result {
    if io::stdin().is_terminal() {
        let program = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let mut command =
            config::environment::build_command(program, &stackeval::Options::default().environment);
        let _ = command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
    session.write_stdout(|out| writeln!(out, "Open this URL in your browser:\n    {url}\n"))
}

fn print_success(session: &Session<'_>, message: &str) -> Result {
    session.print_text(|text| {
        writeln!(text.out, "{} {message}", text.palette.apply_style(GREEN.bold(), "Success!"))
    })
}
