//! The entries of a review, and their construction from a module plan.

use foldhash::{HashMap, HashSet};
use stackaddrs::{ComponentInstance, ConfigResource, ObjectAddr, Resource, ResourceInstance};
use state::{Action, DeferredChange, Importing, Invocation, ModulePlan, ResourceChange};

use super::align::Pair;
use super::diff::{Diff, Style};
use super::listing::{Line, Mark, format_count, join_phrases, wrap_list};
use super::wording::{self, AddressFormatter};
use crate::secrets::Secrets;

/// The maximum number of causes named beside one change.
const MAX_NAMED_CAUSES: usize = 3;

/// A change to one object, or the same change to several instances of one block.
pub struct Entry {
    /// Absolute addresses: several if instances of one block have the same change.
    pub addresses: Vec<String>,
    /// The block that declares the objects.
    pub block: ConfigResource,
    /// Whether the change destroys an object.
    pub destroys: bool,
    /// The description and diff of the change.
    pub body: Body,
}

/// The content of an [`Entry`], apart from its addresses.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Body {
    /// The kind of change.
    pub mark: Mark,
    /// The text after the address in the headline.
    pub outcome: &'static str,
    /// The comments below the headline.
    pub notes: Vec<String>,
    /// For a destroy or a replacement, `caused by` and its root causes.
    pub cause: Option<String>,
    /// The attribute diff.
    pub lines: Vec<Line>,
}

impl Entry {
    /// Returns the first address, the number of other addresses, and the outcome.
    pub fn format_headline(&self) -> String {
        let first = lang::replace_control_characters(&self.addresses[0]);
        match self.addresses.len() - 1 {
            0 => format!("{first} {}", self.body.outcome),
            others => format!("{first} and {others} more {}", self.body.outcome),
        }
    }

    /// Returns the notes, preceded by the cause and, if there are several instances, their keys.
    pub fn format_notes(&self) -> impl Iterator<Item = String> {
        let others = (self.addresses.len() > 1).then(|| {
            wrap_list("the same for", &collapse_index_ranges(&self.extract_instance_keys())).join("\n")
        });
        self.body.cause.clone().into_iter().chain(others).chain(self.body.notes.iter().cloned())
    }

    /// Returns each address without the common prefix and suffix, cut at brackets.
    fn extract_instance_keys(&self) -> Vec<&str> {
        let first = self.addresses[0].as_bytes();
        let common = |count: fn(&[u8], &[u8]) -> usize| {
            self.addresses.iter().map(|other| count(first, other.as_bytes())).min().unwrap_or_default()
        };
        let head = common(|a, b| a.iter().zip(b).take_while(|(a, b)| a == b).count());
        let tail = common(|a, b| a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count());
        let start = first[..head].iter().rposition(|byte| *byte == b'[').unwrap_or_default();
        let tail = first.iter().rev().take(tail).rposition(|byte| *byte == b']').unwrap_or_default();
        self.addresses
            .iter()
            .map(|address| address.get(start..address.len() - tail).unwrap_or(address))
            .collect()
    }
}

/// Replaces each run of four or more consecutive indices with `first to last`.
fn collapse_index_ranges(keys: &[&str]) -> Vec<String> {
    let index = |key: &str| key.strip_prefix('[')?.strip_suffix(']')?.parse::<u64>().ok();
    let runs = keys.chunk_by(|a, b| index(a).zip(index(b)).is_some_and(|(a, b)| a + 1 == b));
    runs.flat_map(|run| match run {
        [first, _, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(ToString::to_string).collect(),
    })
    .collect()
}

/// Returns the block header of `resource`, such as `resource "aws_vpc" "main"`.
pub fn format_block_header(resource: &Resource) -> String {
    format!("{} \"{}\" \"{}\"", resource.mode.keyword(), resource.type_name, resource.name)
}

fn format_causes(subjects: &[&str]) -> String {
    let mut phrases: Vec<_> =
        subjects.iter().take(MAX_NAMED_CAUSES).map(|subject| format!("by {subject}")).collect();
    if subjects.len() > MAX_NAMED_CAUSES {
        phrases.push(format!("by {}", format_count(subjects.len() - MAX_NAMED_CAUSES, "other change")));
    }
    format!("caused {}", join_phrases(&phrases, "and"))
}

fn is_notable_drift(body: &Body) -> bool {
    body.mark == Mark::Remove || body.lines.iter().skip(1).any(|line| !line.mark.symbol().is_empty())
}

/// Builds the entries of one component instance.
pub(super) struct EntryBuilder<'a> {
    pub component: &'a ComponentInstance,
    pub names: AddressFormatter,
    pub secrets: Secrets,
    /// The causes of each change, by its index.
    pub subjects: Option<&'a HashMap<u32, Vec<&'a str>>>,
}

impl EntryBuilder<'_> {
    pub fn build_change_entries(&self, module: &ModulePlan) -> Vec<Entry> {
        let changes = module.changes.iter().zip(0..).filter(|(change, _)| change.is_change());
        let entries = changes.map(|(change, index)| {
            self.build_entry(&change.header.addr, self.build_change_body(change, index))
        });
        let mut entries: Vec<_> =
            entries.map(|entry| Entry { destroys: entry.body.mark.is_destructive(), ..entry }).collect();
        entries.extend(self.build_move_entries(module));
        entries.extend(
            module.summary.invocations.iter().map(|invocation| self.build_invocation_entry(invocation)),
        );
        entries
    }

    /// Returns the drift entries and the number omitted. Unless `all` is set, omits objects that the plan does not
    /// change.
    pub fn build_drift_entries(&self, module: &ModulePlan, all: bool) -> (Vec<Entry>, usize) {
        if module.drift.is_empty() {
            return (Vec::new(), 0);
        }
        let changed: HashSet<_> = module
            .changes
            .iter()
            .filter(|change| change.is_change())
            .map(|change| &change.header.addr)
            .collect();
        let style = if all { Style::Changes } else { Style::NotableChanges };
        let bodies =
            module.drift.iter().map(|change| (&change.header.addr, self.build_drift_body(change, style)));
        let notable = bodies.filter(|(_, body)| all || is_notable_drift(body));
        let (shown, omitted): (Vec<_>, Vec<_>) = notable.partition(|(addr, _)| all || changed.contains(addr));
        (shown.into_iter().map(|(addr, body)| self.build_entry(addr, body)).collect(), omitted.len())
    }

    /// Returns the entry for the drift `change`, unless its values only change between null and empty.
    pub fn build_notable_drift_entry(&self, change: &ResourceChange) -> Option<Entry> {
        let body = self.build_drift_body(change, Style::NotableChanges);
        is_notable_drift(&body).then(|| self.build_entry(&change.header.addr, body))
    }

    fn build_drift_body(&self, change: &ResourceChange, style: Style) -> Body {
        let mark = Mark::from_action(change.header.action);
        let outcome =
            if mark == Mark::Remove { "went missing outside Cairn" } else { "changed outside Cairn" };
        Body { mark, outcome, notes: Vec::new(), cause: None, lines: self.build_diff_lines(change, style) }
    }

    pub fn build_deferred_entries(&self, module: &ModulePlan) -> Vec<Entry> {
        let entry = |deferred: &DeferredChange| {
            let notes = vec![wording::describe_deferral(&deferred.deferral)];
            let body = Body {
                mark: Mark::Comment,
                outcome: wording::DEFERRED,
                notes,
                cause: None,
                lines: Vec::new(),
            };
            self.build_entry(&deferred.change.header.addr, body)
        };
        module.deferred.iter().map(entry).collect()
    }

    fn build_change_body(&self, change: &ResourceChange, index: u32) -> Body {
        let header = &change.header;
        let mut notes: Vec<_> =
            header.reason.and_then(wording::describe_reason).map(String::from).into_iter().collect();
        notes.extend(header.addr.deposed.map(|_| wording::DEPOSED.into()));
        notes.extend(
            header
                .moved_from
                .iter()
                .map(|from| format!("moved from {}", self.names.format_address(self.component, from))),
        );
        notes.extend(header.importing.iter().map(|importing| match importing {
            Importing::Id(id) => format!("imported from {}", lang::Quoted(id)),
            Importing::Identity(identity) => format!("imported from {identity}"),
        }));
        notes.extend(header.generated_config.as_ref().map(|_| "config will be generated".into()));
        let style = match header.action {
            Action::NoOp if header.importing.is_some() => Style::FullListing,
            Action::Delete | Action::DeleteThenCreate | Action::CreateThenDelete => Style::NotableChanges,
            _ => Style::Changes,
        };
        let shows_cause = header.action == Action::Delete || header.action.is_replace();
        let subjects = self.subjects.filter(|_| shows_cause).and_then(|subjects| subjects.get(&index));
        Body {
            mark: Mark::from_action(header.action),
            outcome: wording::describe_outcome(header),
            notes,
            cause: subjects.map(|subjects| format_causes(subjects)),
            lines: self.build_diff_lines(change, style),
        }
    }

    fn build_diff_lines(&self, change: &ResourceChange, style: Style) -> Vec<Line> {
        let (action, resource) = (change.header.action, &change.header.addr.instance.resource);
        let after = if action == Action::Forget { &change.before } else { &change.after };
        let [before, after] = [&change.before, after].map(|side| self.secrets.mark_object(resource, side));
        let mut diff = Diff::new(style, self.secrets);
        let pair = Pair::new(&before, &after);
        diff.write_resource(
            Mark::from_action(action),
            &format_block_header(resource),
            pair,
            &change.schema,
            &change.header.replace_paths,
        );
        diff.lines
    }

    /// Returns entries for the moves that no resource change records, as in a refresh-only plan.
    fn build_move_entries(&self, module: &ModulePlan) -> Vec<Entry> {
        let recorded: HashSet<_> =
            module.changes.iter().filter_map(|change| change.header.moved_from.as_ref()).collect();
        let moves = module.summary.moves.iter().filter(|(from, _)| !recorded.contains(from));
        let entry = |(from, to): &(_, ResourceInstance)| {
            let notes = vec![format!("moved from {}", self.names.format_address(self.component, from))];
            self.build_entry(
                &ObjectAddr::current(to.clone()),
                Body { mark: Mark::Keep, outcome: "will be moved", notes, cause: None, lines: Vec::new() },
            )
        };
        moves.map(entry).collect()
    }

    fn build_invocation_entry(&self, invocation: &Invocation) -> Entry {
        let Invocation { action, trigger, event, config, .. } = invocation;
        let mut diff = Diff::new(Style::FullListing, self.secrets);
        diff.write_labelled_value(
            format!("{} ", format_block_header(&action.resource)),
            Pair::new(config, config),
        );
        let relation = if invocation.is_direct() { "for".into() } else { format!("{event} of") };
        let notes = trigger
            .iter()
            .map(|addr| format!("{relation} {}", self.names.format_address(self.component, addr)));
        let notes = notes.collect();
        self.build_entry(
            &ObjectAddr::current(action.clone()),
            Body { mark: Mark::Read, outcome: "will be invoked", notes, cause: None, lines: diff.lines },
        )
    }

    fn build_entry(&self, addr: &ObjectAddr, body: Body) -> Entry {
        let addresses = vec![self.names.format_address(self.component, addr).to_string()];
        Entry { addresses, block: addr.instance.to_config(), destroys: false, body }
    }
}
