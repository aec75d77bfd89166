//! The interface between the reporter and a command line's output format.

use std::any::Any;
use std::io::{self, IsTerminal};

use stackeval::Event;
use state::Plan;
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use crate::args::{Channel, Global};
use crate::frontend::Frontend;

/// The kind of command that runs, for formats that word their progress by it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Plan,
    Apply,
    Destroy,
    Refresh,
    Import,
    Other,
}

/// The options and the properties of the terminal that determine the output.
#[derive(Clone, Copy)]
pub struct RenderSettings {
    pub frontend: Frontend,
    pub channel: Channel,
    pub operation: Operation,
    /// Whether standard output has colours.
    pub colour: bool,
    pub stderr_colour: bool,
    /// Whether status lines are redrawn on a terminal.
    pub is_live: bool,
    pub compact_warnings: bool,
    /// Whether warnings with the same summary are printed once.
    pub merges_warnings: bool,
    pub merges_errors: bool,
    /// Whether the text of Terraform's command line redacts sensitive values.
    pub secrets: Secrets,
    /// Whether `TF_IN_AUTOMATION` is set, which omits advice on the next command.
    pub in_automation: bool,
}

impl RenderSettings {
    pub fn new(channel: Channel, operation: Operation, global: &Global) -> Self {
        let frontend = Frontend::get_current();
        let (stdout, stderr) = (io::stdout().is_terminal(), io::stderr().is_terminal());
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let supports_ansi = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        // Terraform prints colours to pipes too.
        let has_colour = |is_terminal: bool| {
            !global.no_color
                && (frontend.is_terraform() || (is_terminal && supports_ansi && !is_set("NO_COLOR")))
        };
        Self {
            frontend,
            channel,
            operation,
            colour: has_colour(stdout),
            stderr_colour: has_colour(stderr),
            is_live: !frontend.is_terraform()
                && channel == Channel::Text
                && stdout
                && stderr
                && supports_ansi
                && !is_set("CI")
                && !is_set("TF_LOG"),
            compact_warnings: global.compact_warnings,
            merges_warnings: !global.lists_all_warnings,
            merges_errors: global.merges_errors,
            secrets: Secrets::from_show_flag(global.shows_sensitive),
            in_automation: is_set("TF_IN_AUTOMATION"),
        }
    }
}

/// The buffered output. `out` is flushed before `err`.
#[derive(Default)]
pub struct Streams {
    pub out: Vec<u8>,
    pub err: Vec<u8>,
}

/// Formats the library's events. The reporter calls it under its mutex, with the hints already worded.
pub trait Renderer: Send + Any {
    /// Writes what precedes the first event.
    fn start_output(&mut self, _: &mut Streams) -> io::Result<()> {
        Ok(())
    }

    fn handle_event(&mut self, streams: &mut Streams, event: Event) -> io::Result<()>;

    /// Called periodically, to report operations that are still running.
    fn handle_tick(&mut self, streams: &mut Streams) -> io::Result<()>;

    /// Writes the buffered diagnostics. Called before any text, prompt or document, and at the end.
    fn flush_diagnostics(&mut self, streams: &mut Streams) -> io::Result<()>;

    /// Called once, before the last [`Renderer::flush_diagnostics`].
    fn finish_output(&mut self, streams: &mut Streams) -> io::Result<()>;

    /// From now on, each plan is printed with `secrets` before it is applied.
    fn enable_plan_reviews(&mut self, secrets: Secrets);

    /// Whether the buffered diagnostics are flushed before each [`stackeval::EventKind::Planned`] event.
    fn precedes_plan_with_diagnostics(&self) -> bool {
        false
    }

    /// Called before the events of applying the saved `plan`.
    fn start_saved_plan(&mut self, streams: &mut Streams, plan: &Plan) -> io::Result<()>;

    /// Called before a command writes its own text to the `Text` channel.
    fn start_text(&mut self, _: &mut Streams) {}

    fn set_address_format(&mut self, _: AddressFormatter, _several_deployments: bool) {}

    /// Returns the lines at the bottom of the terminal, if [`RenderSettings::is_live`].
    fn format_status_lines(&self) -> Vec<String> {
        Vec::new()
    }
}
