//! A date and time at a fixed offset from UTC. The parser is hand-written to accept exactly what Terraform accepts.

use std::fmt;
use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use regex::Regex;

/// The Gregorian calendar repeats after this many years.
const CYCLE_YEARS: i16 = 400;

/// A local date and time with its UTC offset.
pub struct OffsetDateTime {
    pub local: DateTime,
    /// Added to the year of `local`, which `jiff` limits to 9999.
    extra_years: i16,
    pub offset_minutes: i32,
}

/// The three timestamp grammars of Terraform.
#[derive(Clone, Copy)]
pub enum Dialect {
    /// RFC 3339, with a capital `T` and `Z`.
    Strict,
    /// The grammar of `timecmp`, which also accepts a one-digit hour and a decimal comma.
    Lenient,
    /// The grammar of YAML timestamps.
    Yaml,
}

/// A superset of all dialects. `OffsetDateTime::parse` checks the further constraints of each.
static TIMESTAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let date = r"(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)";
    let time = r"(?<hour>\d\d?):(?<minute>\d\d?):(?<second>\d\d?)(?:(?<point>[.,])(?<fraction>\d+))?";
    let zone = r"(?<zone>Z|(?<sign>[+-])(?<hours>\d\d):(?<minutes>\d\d))";
    Regex::new(&format!("(?-u)^{date}(?:(?<separator>[Tt]| +){time}{zone}?)?$")).ok()
});

impl OffsetDateTime {
    pub fn parse(text: &str, dialect: Dialect) -> Option<Self> {
        let parts = TIMESTAMP.as_ref()?.captures(text)?;
        let part = |name: &str| parts.name(name).map_or("", |part| part.as_str());
        let number = |name| part(name).parse::<i8>().unwrap_or(0);
        let padded = ["month", "day", "minute", "second"].iter().all(|name| part(name).len() == 2);
        let rfc_3339 = padded && part("separator") == "T" && !part("zone").is_empty();
        let (hours, minutes) = (i32::from(number("hours")), i32::from(number("minutes")));
        let valid = match dialect {
            Dialect::Strict => {
                rfc_3339 && part("hour").len() == 2 && part("point") != "," && hours < 24 && minutes < 60
            }
            Dialect::Lenient => rfc_3339,
            Dialect::Yaml => matches!(part("separator"), "T" | "t") != part("zone").is_empty(),
        };
        let nanoseconds = format!("{:0<9.9}", part("fraction")).parse().ok()?;
        let [month, day, hour, minute, second] = ["month", "day", "hour", "minute", "second"].map(number);
        let local =
            DateTime::new(part("year").parse().ok()?, month, day, hour, minute, second, nanoseconds).ok()?;
        let offset_minutes = (hours * 60 + minutes) * if part("sign") == "-" { -1 } else { 1 };
        (valid && hours <= 24 && minutes <= 60).then_some(Self { local, extra_years: 0, offset_minutes })
    }

    /// Adds `duration`, whose magnitude must be less than `CYCLE_YEARS`.
    pub fn checked_add(&self, duration: SignedDuration) -> Option<Self> {
        let year = self.local.year() - CYCLE_YEARS;
        let local = self.local.with().year(year).build().ok()?.checked_add(duration).ok()?;
        Some(Self { local, extra_years: self.extra_years + CYCLE_YEARS, ..*self })
    }

    pub fn year(&self) -> i16 {
        self.local.year() + self.extra_years
    }

    pub fn to_duration_since_epoch(&self) -> SignedDuration {
        self.local.duration_since(DateTime::ZERO) - SignedDuration::from_mins(self.offset_minutes.into())
    }

    /// Formats the offset as a sign, hours, `separator` and minutes.
    pub fn format_offset(&self, separator: &str) -> String {
        let (sign, magnitude) = (if self.offset_minutes < 0 { '-' } else { '+' }, self.offset_minutes.abs());
        format!("{sign}{:02}{separator}{:02}", magnitude / 60, magnitude % 60)
    }

    /// Formats the offset as in RFC 3339.
    pub fn format_zone(&self) -> String {
        if self.offset_minutes == 0 { "Z".into() } else { self.format_offset(":") }
    }
}

/// RFC 3339, without fractions of a second.
impl fmt::Display for OffsetDateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.year() < 0 { "-" } else { "" };
        write!(
            f,
            "{sign}{:04}-{}{}",
            self.year().abs(),
            self.local.strftime("%m-%dT%H:%M:%S"),
            self.format_zone()
        )
    }
}
