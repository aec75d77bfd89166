//! Prompts on standard output, and reads the answers from standard input.

use std::io::{self, IsTerminal, Write};

use lang::replace_control_characters;
use views::render::text::{BOLD, TextWriter};

use crate::error::{Error, Result};
use crate::session::Session;

/// Writes a prompt, up to the position of the answer.
pub fn write_question(
    text: &mut TextWriter<'_, impl Write>,
    question: &str,
    explanation: &str,
) -> io::Result<()> {
    writeln!(text.out, "{}", text.palette.apply_style(BOLD, replace_control_characters(question)))?;
    explanation.lines().try_for_each(|line| writeln!(text.out, "  {}", replace_control_characters(line)))?;
    let separator = if explanation.is_empty() { "" } else { "\n" };
    write!(text.out, "{separator}  {} ", text.palette.apply_style(BOLD, "Enter a value:"))
}

/// Reads one line, without echo if `is_secret`. Returns `None` at the end of the input.
pub fn read_answer(is_secret: bool) -> Option<String> {
    let terminals = [console::Term::stderr(), console::Term::stdout()];
    match terminals.iter().find(|terminal| is_secret && terminal.is_term() && io::stdin().is_terminal()) {
        Some(terminal) => terminal.read_secure_line().ok(),
        None => io::stdin().lines().next()?.ok(),
    }
}

impl Session<'_> {
    /// Whether prompts are enabled. Terraform's command line also prompts on a pipe.
    pub fn can_prompt(&self) -> bool {
        self.global.input != Some(false)
            && self.reporter.get_settings().channel != crate::args::Channel::Events
            && (self.frontend.is_terraform() || io::stdin().is_terminal())
    }

    /// Asks `question`, and blocks until it is answered. Returns `None` at the end of the input.
    pub fn ask_question(&self, question: &str, explanation: &str, is_secret: bool) -> Result<Option<String>> {
        self.print_text(|text| write_question(text, question, explanation))?;
        let answer = read_answer(is_secret);
        self.write_stdout(|out| writeln!(out))?;
        Ok(answer)
    }

    /// Returns whether the answer to `question` is `yes`. `option` is the flag that makes the prompt unnecessary.
    pub fn request_confirmation(&self, question: &str, explanation: &str, option: &str) -> Result<bool> {
        let explanation = format!("{explanation}\nOnly 'yes' will be accepted to confirm.");
        let answer = if self.can_prompt() {
            self.ask_question(question, explanation.trim_start(), false)?
        } else {
            None
        };
        answer.map(|answer| answer.trim() == "yes").ok_or_else(|| {
            let option = self.frontend.format_option(option);
            Error::new(
                "Confirmation required",
                format!("Input is disabled or has ended. Pass {option} to confirm."),
            )
        })
    }
}
