//! Finds the parts of a value that change.

use std::fmt::{self, Display};

use lang::secrets::{OutputKind, redact_text};
use lang::{Kind, Marks, Step, Value};
use stackaddrs::Key;

use super::trace::{Label, LabelKind};
use crate::review::align::Pair;
use crate::review::diff::is_empty;
use crate::secrets::Secrets;

/// A value with more differences than this is traced as a whole.
const MAX_DIFFERENCES: usize = 8;
/// Longer values are truncated.
const MAX_VALUE_CHARACTERS: usize = 72;

/// A path into a value. A `None` step matches any key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PathPattern(pub Vec<Option<Step>>);

/// A part of a value that differs.
pub struct Difference {
    pub path: PathPattern,
    before: Option<Value>,
    after: Option<Value>,
}

impl PathPattern {
    pub fn from_steps(steps: &[Step]) -> Self {
        Self(steps.iter().cloned().map(Some).collect())
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([&*self.0, &*rest.0].concat())
    }

    /// Returns the name in the step at `index`, unless that step is a wildcard or a numeric index.
    pub fn get_name(&self, index: usize) -> Option<&lang::Str> {
        self.0.get(index)?.as_ref()?.name()
    }

    /// Returns the name in the first step, if any, and the remaining steps.
    pub fn split_name(&self) -> (Option<&lang::Str>, Self) {
        (self.get_name(0), self.skip(1))
    }

    /// If `is_repeated`, splits off the instance key. A key of `None` selects all instances.
    pub fn split_key(&self, is_repeated: bool) -> (Option<Key>, Self) {
        let key = self.0.first().filter(|_| is_repeated).and_then(|step| match step.as_ref()? {
            Step::Attr(name) | Step::Key(name) => Some(Key::Str(name.clone())),
            Step::Index(index) => Some(Key::Int(*index as u64)),
        });
        (key, self.skip(usize::from(is_repeated)))
    }

    pub fn skip(&self, count: usize) -> Self {
        Self(self.0.iter().skip(count).cloned().collect())
    }
}

impl Display for PathPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Some(step) => lang::Path(vec![step.clone()]).fmt(f),
            None => f.write_str("[*]"),
        })
    }
}

/// Returns the most deeply nested differences in `pair` whose paths match `pattern`.
pub fn find_differences(pair: Pair<'_>, pattern: &PathPattern) -> Vec<Difference> {
    let mut results = Vec::new();
    collect_differences(pair, &pattern.0, &mut PathPattern::default(), &mut results);
    if results.len() > MAX_DIFFERENCES {
        return vec![Difference::new(PathPattern::default(), pair)];
    }
    results
}

fn collect_differences(
    pair: Pair<'_>,
    selector: &[Option<Step>],
    path: &mut PathPattern,
    results: &mut Vec<Difference>,
) {
    let pair = pair.filter(|side| !side.is_null());
    if let [Some(step), rest @ ..] = selector
        && let Some(step) = normalize_step(pair, step)
    {
        let child = Pair {
            before: pair.before.and_then(|value| step.select_child(value)),
            after: pair.after.and_then(|value| step.select_child(value)),
        };
        path.0.push(Some(step));
        collect_differences(child, rest, path, results);
        path.0.pop();
        return;
    }
    if let [Some(Step::Key(key)), ..] = selector
        && [pair.before, pair.after]
            .into_iter()
            .all(|side| side.is_some_and(|side| is_set_with_element(side, key)))
    {
        return;
    }
    if pair.is_unchanged() || results.len() > MAX_DIFFERENCES {
        return;
    }
    let Some(children) = list_comparable_children(pair, !selector.is_empty()) else {
        // Keys in a sensitive value are not reported, but an unchanged selected element is still not a difference.
        let part = |side: Option<&Value>| {
            selector
                .iter()
                .try_fold(side?, |value, step| step.as_ref()?.select_child(value))
                .map(Value::unmarked_deep)
        };
        if part(pair.before).is_none() || part(pair.before) != part(pair.after) {
            results.push(Difference::new(path.clone(), pair));
        }
        return;
    };
    for (step, child) in children {
        path.0.push(Some(step));
        collect_differences(child, selector.get(1..).unwrap_or_default(), path, results);
        path.0.pop();
    }
}

fn is_set_with_element(value: &Value, element: &str) -> bool {
    matches!(value.kind(), Kind::Set(_))
        && value
            .elements()
            .unwrap_or_default()
            .binary_search_by(|other| other.as_str().cmp(&Some(element)))
            .is_ok()
}

/// Returns `step` as an attribute or key to match the values' type, if it applies to both and neither is marked.
fn normalize_step(pair: Pair<'_>, step: &Step) -> Option<Step> {
    let sides = [pair.before?, pair.after?];
    let is_applicable = |side: &&Value| match side.kind() {
        Kind::Map(_) | Kind::Object(_) => step.name().is_some(),
        Kind::List(_) | Kind::Tuple(_) => step.name().is_none(),
        _ => false,
    };
    let name = step.name().cloned();
    let normalized =
        if matches!(sides[1].kind(), Kind::Map(_)) { name.map(Step::Key) } else { name.map(Step::Attr) };
    sides
        .iter()
        .all(|side| is_applicable(side) && side.marks().is_empty())
        .then(|| normalized.unwrap_or_else(|| step.clone()))
}

/// Lists of unequal length are compared by index only if `is_indexed`, that is, a reference selects an element.
fn list_comparable_children(pair: Pair<'_>, is_indexed: bool) -> Option<Vec<(Step, Pair<'_>)>> {
    let (before, after) = pair.before.zip(pair.after)?;
    if pair.iter_sides().any(|side| !side.marks().is_empty()) {
        return None;
    }
    match (before.kind(), after.kind()) {
        (Kind::Map(_) | Kind::Object(_), Kind::Map(_)) => Some(pair.align_children()),
        (Kind::Map(_) | Kind::Object(_), Kind::Object(_)) => {
            let as_attribute =
                |(step, child): (Step, _)| (step.name().cloned().map_or(step, Step::Attr), child);
            Some(pair.align_children().into_iter().map(as_attribute).collect())
        }
        (Kind::List(old) | Kind::Tuple(old), Kind::List(new) | Kind::Tuple(new))
            if is_indexed || old.len() == new.len() =>
        {
            let pair_at =
                |index| (Step::Index(index), Pair { before: old.get(index), after: new.get(index) });
            Some((0..old.len().max(new.len())).map(pair_at).collect())
        }
        _ => None,
    }
}

impl Difference {
    fn new(path: PathPattern, pair: Pair<'_>) -> Self {
        Self { path, before: pair.before.cloned(), after: pair.after.cloned() }
    }

    pub fn becomes_unknown(&self) -> bool {
        self.after.as_ref().is_some_and(|after| !after.is_wholly_known())
    }

    /// Whether the new value is unknown as a whole.
    pub fn is_unknown(&self) -> bool {
        self.after.as_ref().is_some_and(|after| !after.is_known())
    }

    /// Whether both values are null or empty, which many providers do not distinguish.
    pub fn is_between_empty_values(&self) -> bool {
        self.before.iter().chain(&self.after).all(is_empty)
    }

    /// If `is_secret`, the declaration is sensitive, so the whole value is redacted, including its keys.
    pub fn build_label(&self, name: impl Display, is_secret: bool, secrets: Secrets) -> Label {
        let sides = [&self.before, &self.after];
        let marks: Marks =
            sides.into_iter().flatten().map(|side| secrets.mark_hidden(side).deep_marks()).collect();
        let is_hidden = secrets == Secrets::Hide && (is_secret || !marks.is_empty());
        let (name, change) = match secrets {
            Secrets::Hide if is_secret => (name.to_string(), "(sensitive)".into()),
            Secrets::Hide if !marks.is_empty() => (format!("{name}{}", self.path), "(sensitive)".into()),
            _ => {
                let sides = truncate_around_difference(sides.map(|side| {
                    side.as_ref().map_or("null".into(), |value| value.unmarked_deep().to_string())
                }));
                (format!("{name}{}", self.path), sides.join(" -> "))
            }
        };
        // A key in the path may be a copy of a secret.
        let name =
            if secrets == Secrets::Hide { redact_text(&name, OutputKind::Value).into_owned() } else { name };
        let kind = if is_hidden { LabelKind::Sensitive } else { LabelKind::Plain };
        Label { name, change: Some(change), kind, source: None }
    }
}

/// Truncates both `texts` to `MAX_VALUE_CHARACTERS` around their first difference.
fn truncate_around_difference(texts: [String; 2]) -> [String; 2] {
    let prefix_length = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let start = if prefix_length < MAX_VALUE_CHARACTERS * 2 / 3 {
        0
    } else {
        prefix_length - MAX_VALUE_CHARACTERS / 3
    };
    texts.map(|text| {
        let mut rest = text.chars().skip(start);
        let truncated: String = rest.by_ref().take(MAX_VALUE_CHARACTERS).collect();
        format!(
            "{}{truncated}{}",
            if start > 0 { "…" } else { "" },
            if rest.next().is_some() { "…" } else { "" }
        )
    })
}
