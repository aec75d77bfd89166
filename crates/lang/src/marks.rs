//! Marks, which propagate from a value through every operation on it.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign};

/// A set of marks.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Marks(u8);

impl Marks {
    /// No mark.
    pub const NONE: Self = Self(0);
    /// The value must not be shown.
    pub const SENSITIVE: Self = Self(1);
    /// The value must not be shown or stored.
    pub const EPHEMERAL: Self = Self(2);
    /// Every mark.
    pub const ALL: Self = Self(3);

    /// The marks that a declaration's `sensitive` and `ephemeral` arguments specify.
    pub fn from_flags(sensitive: bool, ephemeral: bool) -> Self {
        let when = |declared, marks| if declared { marks } else { Self::NONE };
        when(sensitive, Self::SENSITIVE) | when(ephemeral, Self::EPHEMERAL)
    }

    /// Whether all of `other` is in this set.
    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    /// Whether any of `other` is in this set.
    pub fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    /// Whether there is no mark.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// The set difference with `other`.
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Marks {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Marks> for Marks {
    fn from_iter<I: IntoIterator<Item = Marks>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl fmt::Debug for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::NONE => "unmarked",
            Self::SENSITIVE => "sensitive",
            Self::EPHEMERAL => "ephemeral",
            _ => "ephemeral, sensitive",
        })
    }
}
