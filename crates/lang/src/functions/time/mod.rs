//! Functions on timestamps.

mod datetime;
mod duration;
mod layout;

pub(super) use datetime::{Dialect, OffsetDateTime};
use jiff::Timestamp;

use super::error::CallResult;
use super::table::{Arg, Call, Effect, FunctionTable, OrUnknown};
use crate::Number;

pub(super) fn register_functions(table: &mut FunctionTable) {
    table.add_function("formatdate", format_date);
    table.add_function("plantimestamp", get_plan_timestamp).with_effect(Effect::Impure);
    table.add_function("timeadd", add_duration).allow_null_result();
    table.add_function("timecmp", compare_timestamps);
    table.add_function("timestamp", || format_utc(Timestamp::now())).defer_until_apply();
}

fn get_plan_timestamp(call: Call) -> OrUnknown<String> {
    call.scope.host().plan_timestamp().map(format_utc).into()
}

fn format_utc(timestamp: Timestamp) -> String {
    timestamp.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

fn parse_timestamp(timestamp: Arg<&str>, dialect: Dialect) -> CallResult<OffsetDateTime> {
    let invalid = || timestamp.build_error("this is not an RFC 3339 timestamp, such as 2030-01-31T23:59:00Z");
    OffsetDateTime::parse(&timestamp, dialect).ok_or_else(invalid)
}

fn format_date(layout: Arg<&str>, timestamp: Arg<&str>) -> CallResult<String> {
    layout::format_datetime(layout, &parse_timestamp(timestamp, Dialect::Strict)?)
}

fn add_duration(timestamp: Arg<&str>, duration: Arg<&str>) -> CallResult<String> {
    let datetime = parse_timestamp(timestamp, Dialect::Strict)?;
    let result = duration::parse_duration(&duration).and_then(|duration| datetime.checked_add(duration));
    let invalid = "this is not a duration of under 292 years in ns, us, ms, s, m and h, such as 1h30m";
    Ok(result.ok_or_else(|| duration.build_error(invalid))?.to_string())
}

fn compare_timestamps(left: Arg<&str>, right: Arg<&str>) -> CallResult<Number> {
    let since_epoch = |timestamp| {
        parse_timestamp(timestamp, Dialect::Lenient).map(|datetime| datetime.to_duration_since_epoch())
    };
    Ok(Number::from(since_epoch(left)?.cmp(&since_epoch(right)?) as i32))
}
