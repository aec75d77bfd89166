//! The result of looking up an instance whose expansion may be undecided.

/// Whether the configuration produces an address.
pub(crate) enum Presence<T> {
    Present(T),
    Absent,
    /// An expansion along the address is unknown, failed or not evaluated.
    Undecided,
}

impl<T> Presence<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Presence<U>) -> Presence<U> {
        match self {
            Self::Present(value) => next(value),
            Self::Absent => Presence::Absent,
            Self::Undecided => Presence::Undecided,
        }
    }

    pub fn into_option(self) -> Option<T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Absent | Self::Undecided => None,
        }
    }
}
