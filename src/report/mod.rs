//! Converts the library's events to output while a command runs.

mod cairn;
mod diagnostics;
mod event_file;
pub mod hints;
mod live;
mod output;
mod progress;
mod reasons;
mod renderer;
mod summaries;
pub mod tally;
pub mod terraform;

use std::any::Any;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use lang::{Diagnostic, Str};
use parking_lot::Mutex;
use stackeval::{Event, EventKind, Events};
use state::Plan;
use views::json;
use views::render::text::{Palette, TextWriter};
use views::review::wording::AddressFormatter;
use views::secrets::Secrets;

use crate::args::{Channel, Global};
use crate::frontend::Frontend;
use hints::Hints;
use output::Output;
pub use renderer::{Operation, RenderSettings, Renderer, Streams};

/// Output is buffered for this interval, to reduce the number of writes.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// The shared handle to the command's output.
#[derive(Clone)]
pub struct Reporter {
    settings: RenderSettings,
    output: Arc<Mutex<Output>>,
}

impl Reporter {
    pub fn new(channel: Channel, operation: Operation, global: &Global) -> Self {
        let settings = RenderSettings::new(channel, operation, global);
        Self { settings, output: Arc::new(Mutex::new(Output::new(settings, Hints::new(global)))) }
    }

    /// Returns the event sink for the library, and starts a thread that periodically flushes output and prints
    /// heartbeats.
    pub fn create_event_sink(&self) -> Events {
        let (ticker, sink) = (self.output.clone(), self.output.clone());
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(FLUSH_INTERVAL);
                ticker.lock().handle_tick();
            }
        });
        Events::new(move |event| sink.lock().handle_event(event))
    }

    /// Omits progress from text output.
    pub fn hide_progress(&self) {
        self.output.lock().hides_progress = self.is_text();
    }

    /// Writes all later events to a new file at `path` too, as JSON lines.
    pub fn copy_events(&self, path: &std::path::Path) -> io::Result<()> {
        let event_file = event_file::EventFile::new(std::fs::File::create(path)?, self.settings)?;
        self.output.lock().event_file = Some(event_file);
        Ok(())
    }

    pub fn get_settings(&self) -> RenderSettings {
        self.settings
    }

    pub fn palette(&self) -> Palette {
        Palette { colour: self.settings.colour }
    }

    pub fn is_text(&self) -> bool {
        self.settings.channel == Channel::Text
    }

    pub fn set_address_format(&self, names: AddressFormatter, several_deployments: bool) {
        self.output.lock().renderer.set_address_format(names, several_deployments);
    }

    pub fn enable_plan_reviews(&self, secrets: Secrets) {
        self.output.lock().renderer.enable_plan_reviews(secrets);
    }

    /// Starts counting the outcomes of changes, if the output is Cairn's own text.
    pub fn start_tally(&self) {
        if self.is_text() && !self.settings.frontend.is_terraform() {
            self.output.lock().tally.get_or_insert_default();
        }
    }

    /// Calls `access` if [`Self::start_tally`] took effect. `access` must not use the reporter.
    pub fn with_tally<T>(&self, access: impl FnOnce(&mut tally::Tally) -> T) -> Option<T> {
        self.output.lock().tally.as_mut().map(access)
    }

    pub fn start_saved_plan(&self, plan: &Plan) {
        self.output.lock().render_all(|renderer, streams| renderer.start_saved_plan(streams, plan));
    }

    pub fn report_diagnostic(&self, deployment: Option<&Str>, diagnostic: Diagnostic) {
        self.output
            .lock()
            .handle_event(Event { deployment: deployment.cloned(), kind: EventKind::Diagnostic(diagnostic) });
    }

    /// Prints the buffered diagnostics and calls `write`. Does nothing unless the channel is `Text`.
    pub fn write_text(&self, write: impl FnOnce(&mut TextWriter<'_, Vec<u8>>) -> io::Result<()>) {
        if self.is_text() {
            let mut output = self.output.lock();
            output.flush_all();
            output.render_with(|renderer, streams| {
                renderer.start_text(streams);
                write(&mut TextWriter { out: &mut streams.out, palette: self.palette() })
            });
            output.flush();
        }
    }

    /// Calls `write` with the buffer of standard output if the channel is `Events`, or else with that of
    /// the event file.
    pub fn write_events(&self, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) {
        if self.settings.channel == Channel::Events {
            self.output.lock().render_with(|_, streams| write(&mut streams.out));
        } else {
            self.output.lock().render_file(|_, streams| write(&mut streams.out));
        }
    }

    /// Writes one of Cairn's own events, which Terraform's event stream omits.
    pub fn write_json_event(&self, event: &json::event::Event<'_>) {
        if !self.settings.frontend.is_terraform() {
            self.write_events(|out| json::event::write_line(out, None, event));
        }
    }

    /// Calls `write` if the renderer has the type `R`.
    pub fn with_renderer<R: Renderer>(&self, write: impl Fn(&mut R, &mut Streams) -> io::Result<()>) {
        let mut output = self.output.lock();
        output.render_all(|renderer, streams| {
            (renderer as &mut dyn Any).downcast_mut().map_or(Ok(()), |renderer| write(renderer, streams))
        });
        output.flush();
    }

    /// Prints `text` to standard error immediately.
    pub fn print_notice(&self, text: &str) {
        let mut output = self.output.lock();
        output.render_with(|_, streams| writeln!(streams.err, "{text}"));
        output.flush();
    }

    /// Prints the buffered output and diagnostics, and clears the status lines.
    pub fn flush(&self) {
        self.output.lock().flush_all();
    }

    pub fn has_errors(&self) -> bool {
        self.output.lock().has_errors
    }

    /// Reports `reason` and exits with code 1, even if writing the output blocks.
    pub fn abort_process(&self, reason: Diagnostic) -> ! {
        let (reporter, (done, wait)) = (self.clone(), std::sync::mpsc::channel());
        std::thread::spawn(move || {
            reporter.report_diagnostic(None, reason);
            done.send(reporter.finish_output())
        });
        let _ = wait.recv_timeout(FLUSH_INTERVAL * 5);
        std::process::exit(1)
    }

    /// Ends the output. Nothing can be printed through any handle afterwards.
    pub fn finish_output(&self) -> io::Result<()> {
        self.output.lock().finish_output()
    }
}

fn create_renderer(settings: RenderSettings) -> Box<dyn Renderer> {
    match settings.frontend {
        Frontend::Cairn => Box::new(cairn::CairnRenderer::new(settings)),
        Frontend::Terraform(_) => Box::new(terraform::TerraformRenderer::new(settings)),
    }
}
