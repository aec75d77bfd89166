//! A file that receives the JSON events of a command whose standard output is text.

use std::fs::File;
use std::io::{self, Write};

use super::{Channel, RenderSettings, Renderer, Streams};

/// A second renderer, for the `Events` channel, and the file that it writes to.
pub(super) struct EventFile {
    renderer: Box<dyn Renderer>,
    file: File,
}

impl EventFile {
    pub fn new(file: File, settings: RenderSettings) -> io::Result<Self> {
        let settings = RenderSettings { channel: Channel::Events, is_live: false, ..settings };
        let mut event_file = Self { renderer: super::create_renderer(settings), file };
        event_file.render_with(|renderer, streams| renderer.start_output(streams))?;
        Ok(event_file)
    }

    /// Calls `write`, and appends its output to the file.
    pub fn render_with(
        &mut self,
        write: impl FnOnce(&mut dyn Renderer, &mut Streams) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut streams = Streams::default();
        write(&mut *self.renderer, &mut streams)?;
        self.file.write_all(&streams.out)
    }
}
