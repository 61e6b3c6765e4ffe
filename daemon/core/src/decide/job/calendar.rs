//! When a schedule fires.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::tz::TimeZone;
use rouse_api::{ScheduleWhen, Timestamp};

use crate::decide::{Result, check_size, invalid};
use crate::model::When;

const MIN_INTERVAL_MS: u64 = 1_000;
const MAX_INTERVAL_MS: u64 = 3_650 * 24 * 3_600_000;
const MAX_CRON_BYTES: usize = 1_000;
const CRON_HINT: &str = "give the minute, hour, day, month and weekday, such as \"0 2 * * *\"";

/// The time as it is stored, and its first firing.
pub(super) fn checked(when: ScheduleWhen, now: u64) -> Result<(When, u64)> {
    let when = match when {
        ScheduleWhen::Cron { line, tz } => {
            check_size("cron line", &line, MAX_CRON_BYTES)?;
            cron(&line)?;
            time_zone(tz.as_deref())?;
            When::Cron { line, zone: tz }
        }
        ScheduleWhen::Every { ms: ms @ MIN_INTERVAL_MS..=MAX_INTERVAL_MS } => When::Every { ms },
        ScheduleWhen::Every { ms } => {
            return Err(invalid(format!("A schedule can't fire every {ms} ms."))
                .hint("choose an interval from 1s to ten years"));
        }
        ScheduleWhen::At { time } => When::At(time.0),
    };
    match (next_after(&when, now, now), &when) {
        (Some(first), _) => Ok((when, first)),
        (None, When::Cron { line, .. }) => {
            Err(invalid(format!("The cron line {line:?} names no time that will come."))
                .hint("check its day against its month"))
        }
        (None, _) => Err(invalid(format!("That time has passed: it is {} now.", Timestamp(now)))
            .hint("choose a later one")),
    }
}

/// The first time after `now`, so that missed firings become one. Intervals count from `due`.
pub(super) fn next_after(when: &When, due: u64, now: u64) -> Option<u64> {
    let now = now.max(due);
    match when {
        When::Cron { line, zone } => {
            let second = jiff::Timestamp::from(Timestamp(now - now % 1_000));
            let from = second.to_zoned_datetime(time_zone(zone.as_deref()).ok()?);
            let times = cron(line).ok()?.iter_after(from);
            // An hour that comes twice can put the first matches before `now`.
            times.map(|time| Timestamp::from(time.timestamp()).0).take(61).find(|&at| at > now)
        }
        When::Every { ms } => Some(now + ms - (now - due) % ms),
        When::At(time) => Some(*time).filter(|&time| time > now),
    }
}

fn cron(line: &str) -> Result<Cron> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
    parser.sloppy_ranges(true).build().parse(line).map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.trim_end_matches('.');
        invalid(format!("{line:?} is not a cron line: {cause}.")).hint(CRON_HINT)
    })
}

fn time_zone(name: Option<&str>) -> Result<TimeZone> {
    let Some(name) = name else { return Ok(TimeZone::system()) };
    TimeZone::get(name).map_err(|_| {
        invalid(format!("There is no time zone {:?}.", format!("{name:.80}")))
            .hint("give one such as Europe/Berlin or UTC")
    })
}
