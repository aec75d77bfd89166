//! Renders plans, state and values for a terminal or a log. Colour carries no additional information.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use lang::{Str, Value, replace_control_characters};

use super::{COLUMNS, get_column_counts};
use crate::review::align::Pair;
use crate::review::causes::CauseList;
use crate::review::diff::{self, Diff};
use crate::review::listing::{Line, Mark, Note, compute_column_width};
use crate::review::{Entry, Review, wording};
use crate::secrets::Secrets;

/// The style of headings.
pub const BOLD: Style = Style::new().bold();
/// The style of comments and secondary text.
pub const DIM: Style = Style::new().dimmed();
/// The style of additions and successes.
pub const GREEN: Style = AnsiColor::Green.on_default();
/// The style of removals and failures.
pub const RED: Style = AnsiColor::Red.on_default();
/// The style of updates and warnings.
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The maximum number of destructive entries repeated at the end of a plan.
const MAX_SUMMARY_ENTRIES: usize = 20;

/// Applies ANSI styles if colour is enabled.
#[derive(Clone, Copy)]
pub struct Palette {
    /// Whether to emit ANSI escape sequences.
    pub colour: bool,
}

impl Palette {
    /// Returns `text` in `style`, or unchanged if colour is disabled.
    pub fn apply_style(self, style: Style, text: impl Display) -> impl Display {
        fmt::from_fn(move |f| if self.colour { write!(f, "{style}{text}{style:#}") } else { text.fmt(f) })
    }
}

/// Writes plans, diffs and values as text.
pub struct TextWriter<'a, W> {
    /// The destination.
    pub out: &'a mut W,
    /// The colour setting.
    pub palette: Palette,
}

impl<W: Write> TextWriter<'_, W> {
    /// Writes the table, entries, output changes and summary of `review`.
    pub fn write_review(&mut self, review: &Review<'_>) -> io::Result<()> {
        if let Some(line) = wording::describe_store(&review.plan.header) {
            self.write_paragraph(DIM, &line)?;
        }
        let has_table = !review.plan.header.root_module && !review.sections.is_empty();
        if has_table || review.plan.header.deployment != config::DEFAULT_DEPLOYMENT {
            self.write_paragraph(BOLD, &review.format_title())?;
        }
        self.write_causes(&review.causes)?;
        if has_table {
            self.write_table(review)?;
        }
        for sentence in &review.moves {
            self.write_paragraph(BOLD, &format!("  # {sentence}"))?;
        }
        for section in &review.sections {
            section.entries.iter().try_for_each(|entry| self.write_entry(entry))?;
            for remark in &section.remarks {
                self.write_paragraph(Style::new(), &format!("  # {remark}"))?;
            }
        }
        if !review.outputs.is_empty() {
            writeln!(self.out, "{}", self.palette.apply_style(BOLD, "Changes to Outputs:"))?;
            self.write_diff(&review.outputs)?;
            writeln!(self.out)?;
        }
        self.write_destroy_summary(review)?;
        writeln!(self.out, "{}", self.palette.apply_style(BOLD, review.format_summary()))?;
        review.list_caveats().iter().try_for_each(|caveat| {
            writeln!(self.out, "{}", self.palette.apply_style(YELLOW, replace_control_characters(caveat)))
        })
    }

    /// Writes the warnings of a saved plan. A running plan reports its warnings as diagnostics instead.
    pub fn write_warnings(&mut self, review: &Review<'_>) -> io::Result<()> {
        review.format_warnings().try_for_each(|warning| self.write_paragraph(YELLOW, &warning))
    }

    /// Writes each of `causes`, with its details and objects.
    pub fn write_causes(&mut self, causes: &CauseList) -> io::Result<()> {
        for (index, cause) in causes.items.iter().enumerate() {
            let style = if cause.destroys { RED.bold() } else { BOLD };
            let sentence = format!("Cause: {}", replace_control_characters(&cause.sentence));
            writeln!(self.out, "{}", self.palette.apply_style(style, sentence))?;
            for detail in &cause.details {
                writeln!(self.out, "  {}", replace_control_characters(detail))?;
            }
            for line in &cause.objects {
                let symbol =
                    self.palette.apply_style(get_mark_style(line.mark), format!("{:>5}", line.mark.symbol()));
                writeln!(self.out, "{symbol} {}", replace_control_characters(&line.format_text()))?;
            }
            if !cause.objects.is_empty() || index + 1 == causes.items.len() {
                writeln!(self.out)?;
            }
        }
        causes.format_omitted_count().iter().try_for_each(|line| self.write_paragraph(DIM, line))
    }

    pub(super) fn write_paragraph(&mut self, style: Style, text: &str) -> io::Result<()> {
        writeln!(self.out, "{}\n", self.palette.apply_style(style, replace_control_characters(text)))
    }

    fn write_table(&mut self, review: &Review<'_>) -> io::Result<()> {
        let names: Vec<_> = review.sections.iter().map(|section| section.addr.to_string()).collect();
        let width = compute_column_width(names.iter());
        let heading = format!(
            "  {:width$}{}",
            review.get_component_nouns().1,
            COLUMNS.map(|column| format!("{column:>10}")).concat()
        );
        writeln!(self.out, "{}", self.palette.apply_style(BOLD, heading))?;
        for (name, section) in names.iter().zip(&review.sections) {
            write!(self.out, "  {:width$}", replace_control_characters(name))?;
            for (count, style) in
                get_column_counts(&section.changes).into_iter().zip([GREEN, YELLOW, RED.bold(), BOLD])
            {
                let style = if count == 0 { DIM } else { style };
                write!(self.out, "{}", self.palette.apply_style(style, format_args!("{count:>10}")))?;
            }
            let other_counts = wording::format_other_counts(&section.changes);
            writeln!(self.out, "{}{other_counts}", if other_counts.is_empty() { "" } else { "   " })?;
        }
        if review.unchanged_components > 0 {
            let unchanged = format!("({})", review.format_unchanged_count());
            writeln!(self.out, "  {}", self.palette.apply_style(DIM, unchanged))?;
        }
        writeln!(self.out)
    }

    pub(super) fn write_entry(&mut self, entry: &Entry) -> io::Result<()> {
        let style = if entry.destroys { RED.bold() } else { BOLD };
        writeln!(
            self.out,
            "  {}",
            self.palette.apply_style(style, format_args!("# {}", entry.format_headline()))
        )?;
        entry.format_notes().try_for_each(|note| {
            writeln!(self.out, "  # ({})", replace_control_characters(&note).replace('\n', "\n  # "))
        })?;
        self.write_diff(&entry.body.lines)?;
        writeln!(self.out)
    }

    fn write_destroy_summary(&mut self, review: &Review<'_>) -> io::Result<()> {
        if review.iter_destructive_entries().next().is_none()
            || review.plan.header.mode == state::PlanMode::Destroy
        {
            return Ok(());
        }
        writeln!(self.out, "{}", self.palette.apply_style(RED.bold(), "This plan destroys objects:"))?;
        for entry in review.iter_destructive_entries().take(MAX_SUMMARY_ENTRIES) {
            let symbol = format!("{:>3}", entry.body.mark.symbol());
            let cause =
                entry.body.cause.as_ref().map(|cause| format!(", {}", replace_control_characters(cause)));
            let (symbol, cause) = (self.palette.apply_style(RED, symbol), cause.unwrap_or_default());
            writeln!(self.out, "{symbol} {}{cause}", entry.format_headline())?;
        }
        match review
            .iter_destructive_entries()
            .skip(MAX_SUMMARY_ENTRIES)
            .map(|entry| entry.addresses.len())
            .sum()
        {
            0_usize => writeln!(self.out),
            rest => writeln!(self.out, "    and {rest} more\n"),
        }
    }

    /// Writes `lines` with their change symbols and notes.
    pub fn write_diff(&mut self, lines: &[Line]) -> io::Result<()> {
        for Line { depth, mark, text, note } in lines {
            let symbol = mark.symbol();
            let indent = 4 * depth + 3 - symbol.len();
            match mark {
                Mark::Keep if text.is_empty() => {}
                Mark::Keep => write!(self.out, "{:indent$} {text}", "")?,
                Mark::Comment => write!(self.out, "{:indent$} {}", "", self.palette.apply_style(DIM, text))?,
                _ => write!(
                    self.out,
                    "{:indent$}{} {text}",
                    "",
                    self.palette.apply_style(get_mark_style(*mark), symbol)
                )?,
            }
            match note {
                Some(note @ Note::ForcesReplacement(_)) => {
                    writeln!(self.out, " {}", self.palette.apply_style(RED, note.format_comment()))?
                }
                Some(note) => {
                    writeln!(self.out, " {}", self.palette.apply_style(DIM, note.format_comment()))?
                }
                None => writeln!(self.out)?,
            }
        }
        Ok(())
    }

    /// Writes `lines` without change symbols, indented as in a configuration file.
    pub fn write_listing(&mut self, lines: &[Line]) -> io::Result<()> {
        lines.iter().try_for_each(|line| writeln!(self.out, "{:1$}{2}", "", 2 * line.depth, line.text))
    }

    /// Writes `value` with the prefix `label`.
    pub fn write_value(&mut self, label: String, value: &Value, secrets: Secrets) -> io::Result<()> {
        let mut diff = Diff::new(diff::Style::FullListing, secrets);
        diff.write_labelled_value(label, Pair::new(value, value));
        self.write_listing(&diff.lines)
    }

    /// Writes each of `outputs` as `name = value`.
    pub fn write_outputs<'v>(
        &mut self,
        mut outputs: impl Iterator<Item = (&'v Str, &'v Value)>,
        secrets: Secrets,
    ) -> io::Result<()> {
        outputs.try_for_each(|(name, value)| {
            self.write_value(format!("{name} = "), &value.replace_unknown_with_null(), secrets)
        })
    }

    /// Writes the visible `outputs` under a heading, or nothing if there are none.
    pub fn write_outputs_section(
        &mut self,
        outputs: &state::Values,
        of_module: bool,
        secrets: Secrets,
    ) -> io::Result<()> {
        let mut outputs = crate::json::state::filter_visible_outputs(outputs, of_module).peekable();
        if outputs.peek().is_some() {
            write!(self.out, "\n{}\n\n", self.palette.apply_style(BOLD, "Outputs:"))?;
        }
        self.write_outputs(outputs, secrets)
    }
}

fn get_mark_style(mark: Mark) -> Style {
    match mark {
        Mark::Add => GREEN,
        Mark::Update => YELLOW,
        Mark::Read | Mark::Forget | Mark::ForgetThenAdd | Mark::AddThenForget => AnsiColor::Cyan.on_default(),
        Mark::Remove | Mark::RemoveThenAdd | Mark::AddThenRemove => RED,
        Mark::Keep | Mark::Comment => Style::new(),
    }
}
