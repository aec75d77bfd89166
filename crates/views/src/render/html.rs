//! Renders a plan as a self-contained HTML page.

use std::io::{self, Write};

use foldhash::HashMap;

use super::{COLUMNS, escape_html, get_column_counts, svg};
use crate::review::listing::{Line, Mark};
use crate::review::{Entry, Review, wording};

/// A page with more entries than this starts with them collapsed, so that it loads quickly.
const MAX_OPEN_ENTRIES: usize = 200;

/// Writes `review` to `out` as an HTML document.
pub fn write_page(out: &mut impl Write, review: &Review<'_>) -> io::Result<()> {
    write_header(out, &review.format_title(), &review.format_summary())?;
    write_causes(out, review)?;
    for text in review.list_caveats().into_iter().chain(review.format_warnings()) {
        writeln!(
            out,
            r#"<p class="update">{}</p>"#,
            text.lines().map(escape_html).collect::<Vec<_>>().join("<br>")
        )?;
    }
    wording::describe_store(&review.plan.header)
        .iter()
        .try_for_each(|line| writeln!(out, "<p>{}</p>", escape_html(line)))?;
    write_table(out, review)?;
    svg::write_graph(out, review)?;
    write_toolbar(out, "Only what is destroyed")?;
    review.moves.iter().try_for_each(|sentence| writeln!(out, "<p>{}</p>", escape_html(sentence)))?;
    let entry_count = review.sections.iter().map(|section| section.entries.len()).sum();
    for (index, section) in review.sections.iter().enumerate() {
        start_section(
            out,
            index,
            &section.addr.to_string(),
            &wording::format_planned_counts(&section.changes),
        )?;
        section
            .list_standalone_remarks()
            .try_for_each(|remark| writeln!(out, "<p>{}</p>", escape_html(remark)))?;
        finish_section(out, index, &section.entries, entry_count)?;
    }
    if !review.outputs.is_empty() {
        writeln!(
            out,
            r#"<section><h2>Outputs</h2><details class="update" open><summary>Changes to outputs</summary>"#
        )?;
        write_diff(out, &review.outputs)?;
        writeln!(out, "</details></section>")?;
    }
    write_footer(out)
}

pub(super) fn write_header(out: &mut impl Write, title: &str, summary: &str) -> io::Result<()> {
    let (title, summary) = (escape_html(title), escape_html(summary));
    writeln!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{title}</title>
<style>{}</style>
<header><h1>{title}</h1><p class="summary">{summary}</p></header>"#,
        include_str!("page.css"),
    )
}

/// Writes the search controls, and starts the main content. `filter_label` describes the entries that destroy.
pub(super) fn write_toolbar(out: &mut impl Write, filter_label: &str) -> io::Result<()> {
    writeln!(
        out,
        r#"<nav><input id="search" type="search" placeholder="Search addresses and values ( / )" aria-label="Search" aria-keyshortcuts="/">
<label><input id="destructive" type="checkbox"> {filter_label}</label>
<button id="unfold">Unfold all</button><button id="fold">Fold all</button><output id="matches"></output></nav><main>"#
    )
}

pub(super) fn write_footer(out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "</main><script>{}</script></html>", include_str!("page.js"))
}

/// Writes each cause, with a link to the diff of each object that it destroys.
fn write_causes(out: &mut impl Write, review: &Review<'_>) -> io::Result<()> {
    if review.causes.items.is_empty() {
        return Ok(());
    }
    let mut entry_indices = HashMap::<&String, (usize, usize)>::default();
    for (section_index, section) in review.sections.iter().enumerate() {
        for (index, entry) in section.entries.iter().enumerate().filter(|(_, entry)| entry.destroys) {
            entry_indices.extend(entry.addresses.iter().map(|address| (address, (section_index, index))));
        }
    }
    writeln!(out, r#"<div id="causes" data-roving>"#)?;
    for cause in &review.causes.items {
        let class = if cause.destroys { "remove" } else { "keep" };
        write!(out, r#"<div class="{class}"><p><b>Cause:</b> {}</p><ul>"#, escape_html(&cause.sentence))?;
        cause.details.iter().try_for_each(|detail| write!(out, "<li>{}", escape_html(detail)))?;
        for line in &cause.objects {
            let link = entry_indices
                .get(&line.address)
                .map(|(section, index)| format!(" href=\"#c{section}-{index}\""));
            let (link, text) = (link.unwrap_or_default(), escape_html(line.format_text()));
            write!(out, "\n<li class=\"destroyed\">{} <a{link}>{text}</a>", line.mark.symbol())?;
        }
        writeln!(out, "</ul></div>")?;
    }
    review.causes.format_omitted_count().iter().try_for_each(|line| writeln!(out, "<p>{line}</p>"))?;
    writeln!(out, "</div>")
}

fn write_table(out: &mut impl Write, review: &Review<'_>) -> io::Result<()> {
    let (_, heading) = review.get_component_nouns();
    write!(out, r#"<div class="table" data-roving><table><tr><th>{heading}<th>{}"#, COLUMNS.join("<th>"))?;
    for (index, section) in review.sections.iter().enumerate() {
        write!(out, "\n<tr><td><a href=\"#c{index}\">{}</a>", escape_html(section.addr))?;
        write_counts(out, &get_column_counts(&section.changes), &["add", "update", "remove", "wait"])?;
    }
    if review.unchanged_components > 0 {
        write!(out, r#"<tr><td colspan="5" class="keep">{}"#, review.format_unchanged_count())?;
    }
    writeln!(out, "</table></div>")
}

/// Writes a table cell for each of `counts`, with the corresponding one of `classes` unless it is zero.
pub(super) fn write_counts(out: &mut impl Write, counts: &[usize], classes: &[&str]) -> io::Result<()> {
    let mut cells = counts.iter().zip(classes);
    cells.try_for_each(|(count, class)| {
        write!(out, r#"<td class="{}">{count}"#, if *count == 0 { "keep" } else { *class })
    })
}

pub(super) fn start_section(
    out: &mut impl Write,
    index: usize,
    title: &str,
    summary: &str,
) -> io::Result<()> {
    writeln!(
        out,
        r#"<section id="c{index}" tabindex="-1"><h2>{} <small>{summary}</small></h2>"#,
        escape_html(title)
    )
}

/// Writes the `entries` of the section at `index`, on a page that has `page_entry_count`.
pub(super) fn finish_section(
    out: &mut impl Write,
    index: usize,
    entries: &[Entry],
    page_entry_count: usize,
) -> io::Result<()> {
    for (entry_index, entry) in entries.iter().enumerate() {
        write_entry(out, &format!("c{index}-{entry_index}"), entry, page_entry_count <= MAX_OPEN_ENTRIES)?;
    }
    writeln!(out, "</section>")
}

fn write_entry(out: &mut impl Write, id: &str, entry: &Entry, is_open: bool) -> io::Result<()> {
    let (class, open) = (get_css_class(entry.body.mark), if is_open { " open" } else { "" });
    let destroys = if entry.destroys { " destroys" } else { "" };
    let addresses = escape_html(entry.addresses.join(" "));
    write!(out, r#"<details id="{id}" class="{class}{destroys}" data-addresses="{addresses}"{open}>"#)?;
    let cause = entry.body.cause.as_ref().map(|cause| format!(" <small>{}</small>", escape_html(cause)));
    write!(out, "<summary>{}{}</summary>", escape_html(entry.format_headline()), cause.unwrap_or_default())?;
    let mut notes = entry.format_notes().filter(|note| entry.body.cause.as_ref() != Some(note));
    notes.try_for_each(|note| write!(out, "<p>{}</p>", escape_html(note)))?;
    write_diff(out, &entry.body.lines)?;
    writeln!(out, "</details>")
}

fn write_diff(out: &mut impl Write, lines: &[Line]) -> io::Result<()> {
    write!(out, "<pre>")?;
    for Line { depth, mark, text, note } in lines {
        let text = escape_html(format_args!("{:>1$} {text}", mark.symbol(), 4 * depth + 3));
        let note = note.map(|note| format!(" <b>{}</b>", note.format_comment())).unwrap_or_default();
        writeln!(out, r#"<span class="{}">{text}</span>{note}"#, get_css_class(*mark))?;
    }
    write!(out, "</pre>")
}

fn get_css_class(mark: Mark) -> &'static str {
    match mark {
        Mark::Add => "add",
        Mark::Update => "update",
        Mark::Remove | Mark::RemoveThenAdd | Mark::AddThenRemove => "remove",
        Mark::Read | Mark::Forget | Mark::ForgetThenAdd | Mark::AddThenForget => "wait",
        Mark::Keep | Mark::Comment => "keep",
    }
}
