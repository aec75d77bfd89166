//! Character classes of Unicode 15.0, the version that Terraform uses. Rust's tables are newer.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};

/// The regular expression class of all assigned characters.
pub const ASSIGNED: &str = r"\p{Age=15.0}";

/// Whether `c` is assigned in Unicode 15.0. Terraform does not change the case of other characters.
pub fn is_assigned(c: char) -> bool {
    static CLASS: LazyLock<Ranges> = LazyLock::new(|| Ranges::from_class(ASSIGNED));
    c.is_ascii() || CLASS.contains(c)
}

/// Whether Terraform writes `c` unescaped in quoted text.
pub fn is_printable(c: char) -> bool {
    static CLASS: LazyLock<Ranges> = LazyLock::new(|| Ranges::from_class(r"[\pL\pM\pN\pP\pS]"));
    if c.is_ascii() { !c.is_ascii_control() } else { CLASS.contains(c) && is_assigned(c) }
}

struct Ranges(Vec<ClassUnicodeRange>);

impl Ranges {
    fn from_class(class: &str) -> Self {
        match regex_syntax::parse(class).map(|parsed| parsed.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => Self(class.ranges().to_vec()),
            _ => Self(Vec::new()),
        }
    }

    fn contains(&self, c: char) -> bool {
        self.0.get(self.0.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
    }
}
