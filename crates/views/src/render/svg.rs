//! The component graph on a plan's page, in columns from dependencies to dependents.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use foldhash::HashMap;
use stackaddrs::ConfigComponent;
use stackeval::Changes;

use super::escape_html;
use super::layout::{Edge, Layout};
use crate::review::Review;
use crate::review::wording::format_planned_counts;

const CHARACTER_WIDTH: usize = 8;
const PADDING: usize = 12;
const BOX_HEIGHT: usize = 30;
const ROW_HEIGHT: usize = 42;
const COLUMN_GAP: usize = 72;
const MARGIN: usize = 4;
/// N components that each depend on M others have N × M edges, which no longer make a readable picture.
const MAX_EDGE_COUNT: usize = 20_000;

/// All instances of one `component` block.
#[derive(Default)]
struct Node {
    dependencies: BTreeSet<ConfigComponent>,
    changes: Changes,
    section: Option<usize>,
}

pub fn write_graph(out: &mut impl Write, review: &Review<'_>) -> io::Result<()> {
    let Some(nodes) = collect_nodes(review) else {
        return writeln!(
            out,
            "<p>The graph is omitted, because it has more than {MAX_EDGE_COUNT} edges.</p>"
        );
    };
    if nodes.len() < 2 {
        return Ok(());
    }
    let indices: HashMap<_, usize> = nodes.keys().zip(0..).collect();
    let list_dependencies =
        |node: &Node| node.dependencies.iter().filter_map(|addr| indices.get(addr).copied()).collect();
    let Layout { columns, rows, edges } =
        Layout::new(&nodes.values().map(list_dependencies).collect::<Vec<_>>());
    let labels: Vec<_> = nodes.keys().map(ToString::to_string).collect();
    let mut widths = vec![0_usize; columns.iter().max().map_or(0, |last| last + 1)];
    for (label, column) in labels.iter().zip(&columns) {
        widths[*column] = widths[*column].max(measure_text(label) + 2 * PADDING);
    }
    let mut offsets = vec![MARGIN];
    widths.iter().enumerate().for_each(|(column, width)| offsets.push(offsets[column] + width + COLUMN_GAP));
    let get_top = |node: usize| MARGIN + rows[node] * ROW_HEIGHT;
    let width = offsets[widths.len()] - COLUMN_GAP + MARGIN;
    let height = (0..rows.len()).map(get_top).max().unwrap_or_default() + BOX_HEIGHT + MARGIN;
    writeln!(
        out,
        r#"<figure data-roving><svg width="{width}" height="{height}" role="group" aria-label="Components, after those they depend on">
<marker id="arrow" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" refX="8" refY="4" orient="auto-start-reverse"><path d="M0 0L8 4L0 8z"/></marker>"#
    )?;
    for Edge { left, right, is_reversed } in edges {
        let (x1, x2) = (offsets[columns[left]] + widths[columns[left]], offsets[columns[right]]);
        let [y1, y2] = [left, right].map(|node| get_top(node) + BOX_HEIGHT / 2);
        let (gap_x, control_x) = (x2 - COLUMN_GAP, x2 - COLUMN_GAP / 2);
        let (from, to, end) = if is_reversed { (right, left, "start") } else { (left, right, "end") };
        writeln!(
            out,
            r#"<path d="M{x1} {y1}H{gap_x}C{control_x} {y1} {control_x} {y2} {x2} {y2}" marker-{end}="url(#arrow)" data-from="n{from}" data-to="n{to}"/>"#
        )?;
    }
    // The arrow keys follow the document's order.
    let mut positions: Vec<_> =
        (0..rows.len()).map(|index| (columns[index] * rows.len() + rows[index], index)).collect();
    positions.sort_unstable();
    let nodes: Vec<_> = nodes.values().collect();
    for (_, index) in positions {
        let (x, y, width) = (offsets[columns[index]], get_top(index), widths[columns[index]]);
        let Node { changes, section, .. } = nodes[index];
        let link = section.map(|index| format!(" href=\"#c{index}\"")).unwrap_or_default();
        write!(out, r#"<a id="n{index}" class="{}"{link}>"#, get_css_class(changes))?;
        write!(out, "<title>{}: {}</title>", escape_html(&labels[index]), format_planned_counts(changes))?;
        write!(out, r#"<rect x="{x}" y="{y}" width="{width}" height="{BOX_HEIGHT}" rx="5"/>"#)?;
        writeln!(
            out,
            r#"<text x="{}" y="{}">{}</text></a>"#,
            x + PADDING,
            y + BOX_HEIGHT * 2 / 3,
            escape_html(&labels[index])
        )?;
    }
    writeln!(out, "</svg></figure>")
}

/// Returns an upper bound on the width of `text`, in which any non-ASCII character may be twice as wide.
fn measure_text(text: &str) -> usize {
    text.chars()
        .map(|character| if character.is_ascii() { CHARACTER_WIDTH } else { 2 * CHARACTER_WIDTH })
        .sum()
}

/// Returns `None` if there are more than [`MAX_EDGE_COUNT`] edges.
fn collect_nodes(review: &Review<'_>) -> Option<BTreeMap<ConfigComponent, Node>> {
    let (mut nodes, mut cache) = (BTreeMap::<_, Node>::new(), state::SetCache::default());
    let (mut added_sets, mut edge_count) = (BTreeSet::new(), 0);
    for (addr, plan) in &review.plan.components {
        let component = addr.to_component().to_config();
        let dependencies: state::SharedSet<ConfigComponent> =
            cache.flat_map(&plan.header.dependencies, &|dependency| [dependency.to_config()].into());
        if !added_sets.insert((component.clone(), dependencies.clone())) {
            continue;
        }
        let node = nodes.entry(component).or_default();
        for dependency in dependencies.list_members() {
            edge_count += usize::from(node.dependencies.insert(dependency.clone()));
        }
        if edge_count > MAX_EDGE_COUNT {
            return None;
        }
    }
    for (index, section) in review.sections.iter().enumerate() {
        let node = nodes.entry(section.addr.to_component().to_config()).or_default();
        node.changes += section.changes;
        node.section.get_or_insert(index);
    }
    Some(nodes)
}

fn get_css_class(changes: &Changes) -> &'static str {
    let classes = [
        (changes.remove, "remove"),
        (changes.change, "update"),
        (changes.add, "add"),
        (changes.defer, "wait"),
    ];
    classes.into_iter().find(|(count, _)| *count > 0).map_or("keep", |(_, class)| class)
}
