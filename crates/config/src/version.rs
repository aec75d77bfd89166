//! Versions and version constraints, by Terraform's rules.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt;

pub use semver::Version;

/// A conjunction of version constraints. An empty set allows any release.
///
/// Prints in the canonical form that a lock file records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraints(BTreeSet<Constraint>);

/// One constraint. The derived `Ord`, by `bound` and then `operator`, is the sort order in the lock file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Constraint {
    bound: Version,
    operator: Operator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operator {
    Greater,
    GreaterOrEqual,
    Equal,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    LessOrEqual,
    Less,
    NotEqual,
}

/// An invalid version or version constraint.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a version such as 1.2.3, or a constraint such as \">= 1.2, < 2.0\" or \"~> 1.2\".")]
pub struct VersionError(String);

/// Parses `text` as a registry version, which may have a leading `v` and omit components.
pub fn parse_version(text: &str) -> Result<Version, VersionError> {
    let bare = text.strip_prefix('v').unwrap_or(text);
    parse_partial_version(bare).map(|(version, _)| version).ok_or_else(|| VersionError(text.to_owned()))
}

/// Parses a version, and returns it with the number of numeric components in `text`.
fn parse_partial_version(text: &str) -> Option<(Version, usize)> {
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let numbers: Vec<u64> = numbers.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let number = |index| numbers.get(index).copied().unwrap_or(0);
    let version = format!("{}.{}.{}{suffix}", number(0), number(1), number(2)).parse().ok()?;
    (numbers.len() <= 3).then_some((version, numbers.len()))
}

impl Constraints {
    /// Reads a constraint on a provider, where `~> 1` means `~> 1.0`.
    pub fn parse_for_provider(text: &str) -> Result<Self, VersionError> {
        Self::parse(text, |version| version, Operator::SameMajor)
    }

    /// Reads a constraint on a module or on the language, where `~> 1` has no upper bound and a
    /// version may start with `v`.
    pub fn parse_for_module(text: &str) -> Result<Self, VersionError> {
        Self::parse(text, |version| version.strip_prefix('v').unwrap_or(version), Operator::GreaterOrEqual)
    }

    fn parse(text: &str, bare: fn(&str) -> &str, tilde_major: Operator) -> Result<Self, VersionError> {
        let constraint = |part: &str| {
            let part = part.trim();
            let (symbol, version) = part.split_at(part.find(|c| !"<>=!~".contains(c))?);
            let (bound, precision) = parse_partial_version(bare(version.trim_start()))?;
            let operator = match (symbol, precision) {
                ("" | "=", _) => Operator::Equal,
                ("!=", _) => Operator::NotEqual,
                (">", _) => Operator::Greater,
                (">=", _) => Operator::GreaterOrEqual,
                ("<", _) => Operator::Less,
                ("<=", _) => Operator::LessOrEqual,
                ("~>", 1) => tilde_major,
                ("~>", 2) => Operator::SameMajor,
                ("~>", _) => Operator::SameMinor,
                _ => return None,
            };
            Some(Constraint { bound, operator })
        };
        text.split(',')
            .map(constraint)
            .collect::<Option<_>>()
            .map(Self)
            .ok_or_else(|| VersionError(text.into()))
    }

    /// Whether the set has no constraints.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds the constraints of `other`.
    pub fn add_constraints(&mut self, other: &Constraints) {
        self.0.extend(other.0.iter().cloned());
    }

    /// Whether `version` satisfies every constraint. A pre-release also requires an `=` constraint.
    pub fn allows_version(&self, version: &Version) -> bool {
        let has_exact_constraint = || self.0.iter().any(|constraint| constraint.operator == Operator::Equal);
        (version.pre.is_empty() || has_exact_constraint())
            && self.0.iter().all(|constraint| constraint.allows_version(version))
    }

    /// Whether any version from `oldest` to `newest` satisfies every constraint.
    pub fn allows_any_version(&self, oldest: &Version, newest: &Version) -> bool {
        // The oldest allowed version is `oldest`, a bound, or the patch release after a bound.
        let bounds = self.0.iter().flat_map(|Constraint { bound, .. }| {
            [bound.clone(), Version::new(bound.major, bound.minor, bound.patch.saturating_add(1))]
        });
        let mut candidates = bounds.chain([oldest.clone(), newest.clone()]);
        candidates.any(|version| (oldest..=newest).contains(&&version) && self.allows_version(&version))
    }

    /// Returns the newest allowed version among `versions`.
    pub fn find_newest_version<'a>(
        &self,
        versions: impl IntoIterator<Item = &'a Version>,
    ) -> Option<&'a Version> {
        versions.into_iter().filter(|version| self.allows_version(version)).max()
    }
}

impl Constraint {
    fn allows_version(&self, version: &Version) -> bool {
        let Self { bound, operator } = self;
        let order = version.cmp_precedence(bound);
        let same = order == Ordering::Equal && (bound.build.is_empty() || bound.build == version.build);
        match operator {
            Operator::Greater => order.is_gt(),
            Operator::GreaterOrEqual => order.is_ge(),
            Operator::Equal => same,
            Operator::SameMinor => {
                order.is_ge() && (version.major, version.minor) == (bound.major, bound.minor)
            }
            Operator::SameMajor => order.is_ge() && version.major == bound.major,
            Operator::LessOrEqual => order.is_le(),
            Operator::Less => order.is_lt(),
            Operator::NotEqual => !same,
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = &self.bound;
        match self.operator {
            Operator::Greater => write!(f, "> {bound}"),
            Operator::GreaterOrEqual => write!(f, ">= {bound}"),
            Operator::Equal => write!(f, "{bound}"),
            Operator::SameMinor => write!(f, "~> {bound}"),
            Operator::SameMajor if bound.pre.is_empty() => write!(f, "~> {}.{}", bound.major, bound.minor),
            Operator::SameMajor => write!(f, "~> {}.{}-{}", bound.major, bound.minor, bound.pre),
            Operator::LessOrEqual => write!(f, "<= {bound}"),
            Operator::Less => write!(f, "< {bound}"),
            Operator::NotEqual => write!(f, "!= {bound}"),
        }
    }
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Constraint::to_string).collect::<Vec<_>>().join(", "))
    }
}
