//! Builds Markdown that fits a pull-request comment, whatever is added to it.

use crate::review::Entry;
use crate::review::listing::{Line, Mark, format_count};

/// GitHub rejects a comment of more than 65,536 characters. The margin is for the fixed number of headings and
/// omission notes that a comment has.
const MAX_COMMENT_BYTES: usize = 63_000;
/// The size to which each diff is truncated if they do not all fit.
const MAX_DIFF_BYTES: usize = 4_000;
/// An upper bound on the markup around one group of diffs.
const GROUP_MARKUP_BYTES: usize = 80;

/// A comment that is filled in order of importance.
#[derive(Default)]
pub(super) struct Comment {
    pub text: String,
}

/// Diffs that are collapsed together.
pub(super) struct DiffGroup {
    /// The summary, as HTML.
    pub title: String,
    /// Each diff, and the number of changes that it stands for.
    pub diffs: Vec<(String, usize)>,
}

impl Comment {
    /// Appends `heading`, then the `parts` that fit in `max_bytes`, then the number omitted. Appends nothing if
    /// there are no `parts`.
    pub fn push_parts(&mut self, heading: &str, parts: Vec<String>, max_bytes: usize, noun: &str) {
        if parts.is_empty() {
            return;
        }
        self.text += heading;
        let (limit, mut omitted_count) = ((self.text.len() + max_bytes).min(MAX_COMMENT_BYTES), 0);
        for part in parts {
            if self.text.len() + part.len() <= limit {
                self.text += &part;
            } else {
                omitted_count += 1;
            }
        }
        if !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
        self.push_omitted_count(omitted_count, noun);
    }

    /// Appends the diffs of `groups` until one does not fit, and then the number of changes omitted.
    pub fn push_diffs(&mut self, groups: Vec<DiffGroup>) {
        let measure = |group: &DiffGroup| {
            GROUP_MARKUP_BYTES
                + group.title.len()
                + group.diffs.iter().map(|(diff, _)| diff.len()).sum::<usize>()
        };
        let is_too_long = self.text.len() + groups.iter().map(measure).sum::<usize>() > MAX_COMMENT_BYTES;
        let (mut is_full, mut omitted_count) = (false, 0);
        for DiffGroup { title, diffs } in groups {
            let mut body = String::new();
            for (mut diff, change_count) in diffs {
                if is_too_long && diff.len() > MAX_DIFF_BYTES {
                    diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
                    diff += "…\n# (truncated for length)\n\n";
                }
                is_full |= self.text.len() + GROUP_MARKUP_BYTES + title.len() + body.len() + diff.len()
                    > MAX_COMMENT_BYTES;
                if is_full {
                    omitted_count += change_count;
                } else {
                    body += &diff;
                }
            }
            // No line can close the fence: each starts with `#`, a symbol or at least four spaces.
            if !body.is_empty() {
                self.text += &format!(
                    "<details><summary>{title}</summary>\n\n```diff\n{}\n```\n\n</details>\n\n",
                    body.trim_end()
                );
            }
        }
        self.push_omitted_count(omitted_count, "change");
    }

    fn push_omitted_count(&mut self, count: usize, noun: &str) {
        if count > 0 {
            let count = format_count(count, noun);
            self.text +=
                &format!("({count} left out for length; the text and HTML formats show everything.)\n\n");
        }
    }
}

/// Returns the diff of `entry`, and its number of objects.
pub(super) fn format_entry(entry: &Entry) -> (String, usize) {
    let notes: String = entry.format_notes().map(|note| format_comment(&format!("({note})"))).collect();
    (
        format!("# {}\n{notes}{}\n", entry.format_headline(), format_diff(&entry.body.lines)),
        entry.addresses.len(),
    )
}

/// Formats `lines` with the change symbol in the first column, as `diff` syntax highlighting requires.
pub(super) fn format_diff(lines: &[Line]) -> String {
    let line = |line: &Line| {
        let symbol = if line.mark == Mark::Update { "!" } else { line.mark.symbol() };
        let note = line.note.map(|note| format!(" {}", note.format_comment())).unwrap_or_default();
        format!("{symbol:0$}{1}{note}\n", 4 * line.depth + 4, line.text)
    };
    lines.iter().map(line).collect()
}

/// Formats `text` as comment lines of a diff.
pub(super) fn format_comment(text: &str) -> String {
    lang::replace_control_characters(text).lines().map(|line| format!("# {line}\n")).collect()
}

/// A block quote of one paragraph. Lines are joined, since one that starts with `-` would begin a list.
pub(super) fn quote_text(text: &str) -> String {
    format!("> {}\n\n", text.lines().map(escape_markup).collect::<Vec<_>>().join("<br>"))
}

/// Escapes the Markdown syntax in `text`, and joins its lines.
pub(super) fn escape_markup(text: &str) -> String {
    let characters: Vec<_> = lang::replace_control_characters(text).replace('\n', " ").chars().collect();
    let is_alphanumeric = |index: usize| characters.get(index).is_some_and(char::is_ascii_alphanumeric);
    let mut escaped = String::new();
    for (index, character) in characters.iter().copied().enumerate() {
        // An underscore inside a word is not emphasis.
        let is_in_word =
            character == '_' && is_alphanumeric(index.wrapping_sub(1)) && is_alphanumeric(index + 1);
        if character.is_ascii_punctuation() && !",.-".contains(character) && !is_in_word {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Formats `text` as inline code on one line.
pub(super) fn format_code_span(text: &str) -> String {
    let text = lang::replace_control_characters(text).replace('\n', " ");
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let backticks = "`".repeat(longest_run + 1);
    let padding = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{backticks}{padding}{text}{padding}{backticks}")
}

/// Formats a table row of the code `name` and `cells`.
pub(super) fn format_row(name: &str, cells: &[String]) -> String {
    format!("| {} | {} |\n", format_code_span(name).replace('|', "\\|"), cells.join(" | "))
}
