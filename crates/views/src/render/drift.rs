//! Renders a drift report as text, Markdown or HTML.

use std::io::{self, Write};

use anstyle::Style;
use lang::replace_control_characters;

use super::comment::{Comment, DiffGroup, format_entry, format_row, quote_text};
use super::markdown::{MAX_HEADING_BYTES, MAX_MESSAGES_BYTES, MAX_TABLE_BYTES};
use super::text::{BOLD, RED, TextWriter, YELLOW};
use super::{escape_html, html};
use crate::review::drift::{DeploymentDrift, DriftReport, DriftStatus};
use crate::review::listing::compute_column_width;

const TITLE: &str = "Changes outside Cairn";

impl<W: Write> TextWriter<'_, W> {
    /// Writes the diffs of `report`, a table of its deployments and its summary. Diagnostics are not repeated.
    pub fn write_drift_report(&mut self, report: &DriftReport<'_>) -> io::Result<()> {
        for deployment in &report.deployments {
            let remarks = deployment.list_remarks();
            if !deployment.entries.is_empty() || !remarks.is_empty() {
                self.write_paragraph(BOLD, &format!("Deployment {}", deployment.name))?;
            }
            deployment.entries.iter().try_for_each(|entry| self.write_entry(entry))?;
            remarks.iter().try_for_each(|text| self.write_paragraph(Style::new(), text))?;
        }
        let names = report.deployments.iter().map(|deployment| deployment.name.as_str());
        let width = compute_column_width(names.chain(["Deployment"]));
        let heading = format!("  {:width$}   Changed   Deleted   Status", "Deployment");
        writeln!(self.out, "{}", self.palette.apply_style(BOLD, heading))?;
        for deployment in &report.deployments {
            let ([changed, deleted], status) = (deployment.count_objects(), deployment.get_status());
            let style = match status {
                DriftStatus::Unchanged | DriftStatus::Empty => Style::new(),
                DriftStatus::Drifted | DriftStatus::Incomplete => YELLOW,
                DriftStatus::Failed => RED,
            };
            let (name, status) = (replace_control_characters(deployment.name), status.get_description());
            writeln!(
                self.out,
                "  {name:width$}{changed:>10}{deleted:>10}   {}",
                self.palette.apply_style(style, status)
            )?;
        }
        writeln!(self.out, "\n{}", self.palette.apply_style(BOLD, report.format_summary()))
    }
}

/// Writes `report` to `out` as Markdown within GitHub's comment size limit, deleted objects first.
pub fn write_comment(out: &mut impl Write, report: &DriftReport<'_>) -> io::Result<()> {
    let mut comment = Comment::default();
    let heading = format!("### {TITLE}\n\n**{}**\n\n", report.format_summary());
    comment.push_parts("", vec![heading], MAX_HEADING_BYTES, "line");
    let (unchanged, others): (Vec<_>, Vec<_>) = report.deployments.iter().partition(|deployment| {
        matches!(deployment.get_status(), DriftStatus::Unchanged | DriftStatus::Empty)
    });
    let rows = others.into_iter().chain(unchanged).map(|deployment| {
        let [changed, deleted] = deployment.count_objects().map(|count| count.to_string());
        format_row(deployment.name, &[changed, deleted, deployment.get_status().get_description().into()])
    });
    let heading = "| Deployment | Changed | Deleted | Status |\n|:--|--:|--:|:--|\n";
    comment.push_parts(heading, rows.collect(), MAX_TABLE_BYTES, "deployment");
    let messages = report.deployments.iter().flat_map(|deployment| {
        deployment.list_messages().into_iter().map(|text| quote_text(&format!("{}: {text}", deployment.name)))
    });
    comment.push_parts("", messages.collect(), MAX_MESSAGES_BYTES, "message");
    let mut groups = Vec::new();
    for (is_deleted, verb) in [(true, "deleted"), (false, "changed")] {
        groups.extend(report.deployments.iter().map(|deployment| {
            let count = deployment.count_objects()[usize::from(is_deleted)];
            let entries = deployment.entries.iter().filter(|entry| entry.destroys == is_deleted);
            let title = format!("<code>{}</code>: {count} {verb}", escape_html(deployment.name));
            DiffGroup { title, diffs: entries.map(format_entry).collect() }
        }));
    }
    groups.retain(|group| !group.diffs.is_empty());
    comment.push_diffs(groups);
    out.write_all(comment.text.as_bytes())
}

/// Writes `report` to `out` as an HTML document.
pub fn write_page(out: &mut impl Write, report: &DriftReport<'_>) -> io::Result<()> {
    html::write_header(out, TITLE, &report.format_summary())?;
    write!(
        out,
        r#"<div class="table" data-roving><table><tr><th>Deployment<th>Changed<th>Deleted<th>Status"#
    )?;
    for (index, deployment) in report.deployments.iter().enumerate() {
        write!(out, "\n<tr><td><a href=\"#c{index}\">{}</a>", escape_html(deployment.name))?;
        html::write_counts(out, &deployment.count_objects(), &["update", "remove"])?;
        write!(
            out,
            r#"<td class="{}">{}"#,
            get_css_class(deployment),
            deployment.get_status().get_description()
        )?;
    }
    writeln!(out, "</table></div>")?;
    html::write_toolbar(out, "Only what was deleted")?;
    let entry_count = report.deployments.iter().map(|deployment| deployment.entries.len()).sum();
    for (index, deployment) in report.deployments.iter().enumerate() {
        html::start_section(out, index, deployment.name, deployment.get_status().get_description())?;
        for message in deployment.list_messages() {
            writeln!(out, "<pre>{}</pre>", escape_html(message))?;
        }
        html::finish_section(out, index, &deployment.entries, entry_count)?;
    }
    html::write_footer(out)
}

fn get_css_class(deployment: &DeploymentDrift<'_>) -> &'static str {
    match deployment.get_status() {
        DriftStatus::Unchanged | DriftStatus::Empty => "keep",
        DriftStatus::Drifted | DriftStatus::Incomplete => "update",
        DriftStatus::Failed => "remove",
    }
}
