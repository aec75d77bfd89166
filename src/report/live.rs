//! The status lines at the bottom of a terminal, which show the running operations.

use indicatif::{ProgressBar, ProgressStyle};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

#[derive(Default)]
pub struct StatusDisplay {
    bar: Option<ProgressBar>,
    frame: usize,
}

impl StatusDisplay {
    pub fn show_lines(&mut self, lines: Vec<String>) {
        if lines.is_empty() {
            return self.clear();
        }
        self.frame = (self.frame + 1) % SPINNER.len();
        let lines: Vec<_> = lines.iter().map(|line| format!("{} {line}", SPINNER[self.frame])).collect();
        let style = || ProgressStyle::with_template("{msg}").expect("the template is constant");
        self.bar
            .get_or_insert_with(|| ProgressBar::no_length().with_style(style()))
            .set_message(lines.join("\n"));
    }

    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}
