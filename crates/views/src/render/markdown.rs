//! Renders a plan as a Markdown pull-request comment.

use std::io::{self, Write};

use super::comment::{
    Comment, DiffGroup, escape_markup, format_code_span, format_comment, format_diff, format_entry,
    format_row, quote_text,
};
use super::{COLUMNS, escape_html, get_column_counts};
use crate::review::causes::CauseItem;
use crate::review::listing::format_count;
use crate::review::{Entry, Review, Section, wording};

// The size limits of the parts that precede the diffs.
pub(super) const MAX_HEADING_BYTES: usize = 1_000;
const MAX_CAUSES_BYTES: usize = 10_000;
const MAX_DESTROY_LIST_BYTES: usize = 24_000;
pub(super) const MAX_MESSAGES_BYTES: usize = 6_000;
pub(super) const MAX_TABLE_BYTES: usize = 12_000;

/// Writes `review` to `out` as Markdown within GitHub's comment size limit. What is destroyed comes first, so it is
/// omitted last.
pub fn write_comment(out: &mut impl Write, review: &Review<'_>) -> io::Result<()> {
    out.write_all(build_comment(review).text.as_bytes())
}

fn build_comment(review: &Review<'_>) -> Comment {
    let mut comment = Comment::default();
    let title = format!("### {}\n\n", escape_markup(&review.format_title()));
    comment.push_parts(
        "",
        vec![title, format!("**{}**\n\n", review.format_summary())],
        MAX_HEADING_BYTES,
        "line",
    );

    let mut causes: Vec<_> = review.causes.items.iter().map(format_cause).collect();
    causes.extend(review.causes.format_omitted_count().map(|line| line + "\n"));
    let names_all_destroyed = review.causes.names_all_destroyed
        && causes.iter().map(String::len).sum::<usize>() <= MAX_CAUSES_BYTES;
    comment.push_parts("", causes, MAX_CAUSES_BYTES, "cause");
    if !names_all_destroyed {
        let items = review.iter_destructive_entries().map(format_destroy_item).collect();
        comment.push_parts("**This plan destroys objects:**\n\n", items, MAX_DESTROY_LIST_BYTES, "item");
    }

    let caveats = review.list_caveats().into_iter().chain(wording::describe_store(&review.plan.header));
    let caveats = caveats.map(|caveat| escape_markup(&caveat) + "\n\n").collect();
    comment.push_parts("", caveats, MAX_MESSAGES_BYTES / 2, "remark");
    let warnings = review.format_warnings().map(|warning| quote_text(&warning)).collect();
    comment.push_parts("", warnings, MAX_MESSAGES_BYTES, "warning");

    let (destructive, others): (Vec<_>, Vec<_>) =
        review.sections.iter().partition(|section| section.changes.remove > 0);
    let rows = destructive.into_iter().chain(others).map(|section| {
        format_row(
            &section.addr.to_string(),
            &get_column_counts(&section.changes).map(|count| count.to_string()),
        )
    });
    let (noun, title) = review.get_component_nouns();
    let heading = format!("| {title} | {} |\n|:--|--:|--:|--:|--:|\n", COLUMNS.join(" | "));
    comment.push_parts(&heading, rows.collect(), MAX_TABLE_BYTES, noun);

    let mut groups: Vec<_> = review.sections.iter().map(build_destructive_group).collect();
    let moves = review.moves.iter().map(|sentence| (format_comment(sentence), 1)).collect();
    groups.push(DiffGroup { title: "Moves".into(), diffs: moves });
    let outputs = (!review.outputs.is_empty()).then(|| (format_diff(&review.outputs), 1));
    groups.push(DiffGroup { title: "Changes to outputs".into(), diffs: outputs.into_iter().collect() });
    groups.extend(review.sections.iter().map(build_other_group));
    groups.retain(|group| !group.diffs.is_empty());
    comment.push_diffs(groups);
    comment
}

fn format_cause(cause: &CauseItem) -> String {
    let details = cause.details.iter().map(|detail| format!("- {}\n", format_code_span(detail)));
    let objects = cause.objects.iter().map(|line| {
        format!(
            "- {}\n",
            format_code_span(format!("{} {}", line.mark.symbol(), line.format_text()).trim_start())
        )
    });
    format!("**Cause:** {}\n{}\n", escape_markup(&cause.sentence), details.chain(objects).collect::<String>())
}

fn format_destroy_item(entry: &Entry) -> String {
    let cause =
        entry.body.cause.as_ref().map(|cause| format!(", {}", escape_markup(cause))).unwrap_or_default();
    format!("- {}{cause}\n", format_code_span(&entry.format_headline()))
}

fn build_destructive_group(section: &Section<'_>) -> DiffGroup {
    let diffs: Vec<_> = section.entries.iter().filter(|entry| entry.destroys).map(format_entry).collect();
    let count = format_count(diffs.iter().map(|(_, count)| count).sum(), "object");
    DiffGroup {
        title: format!("<code>{}</code>: {count} to destroy or replace", escape_html(section.addr)),
        diffs,
    }
}

fn build_other_group(section: &Section<'_>) -> DiffGroup {
    let entries = section.entries.iter().filter(|entry| !entry.destroys).map(format_entry);
    let remarks = section.list_standalone_remarks().map(|remark| (format_comment(&remark), 0));
    let description = match section.entries.iter().any(|entry| entry.destroys) {
        true => "other changes".into(),
        false => wording::format_planned_counts(&section.changes),
    };
    let title = format!("<code>{}</code>: {description}", escape_html(section.addr));
    DiffGroup { title, diffs: entries.chain(remarks).collect() }
}
