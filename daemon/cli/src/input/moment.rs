//! Parses a point in time, as a person types it.

use jiff::civil::{DateTime, Time};
use jiff::{Span, Timestamp, ZonedDateTime};

/// Parses `02:00`, `tomorrow 9pm`, `2027-01-31 02:00`, `in 2h` or RFC 3339. A time of day means
/// its next occurrence, and a time without an offset is in the zone of `now`.
pub fn moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (text, zone) = (text.trim(), now.time_zone());
    if let Ok(exact) = text.parse() {
        return Some(exact);
    }
    let local = |time: DateTime| zone.to_timestamp(time).ok();
    if let Ok(time) = text.parse::<DateTime>() {
        return local(time);
    }
    let text = text.to_lowercase();
    if let Ok(span) = text.strip_prefix("in ").unwrap_or(&text).trim().parse::<Span>() {
        return Some(now.checked_add(span).ok()?.timestamp());
    }
    let (today, tomorrow) = (now.date(), now.date().tomorrow().ok()?);
    if let Some(time) = time_of_day(&text) {
        let first = local(today.to_datetime(time)).filter(|&at| at > now.timestamp());
        return first.or_else(|| local(tomorrow.to_datetime(time)));
    }
    let (day, time) = text.split_once(' ')?;
    let day = match day {
        "today" => today,
        "tomorrow" => tomorrow,
        date => date.parse().ok()?,
    };
    local(day.to_datetime(time_of_day(time)?))
}

fn time_of_day(text: &str) -> Option<Time> {
    let text = text.replace(' ', "");
    let formats = ["%H:%M", "%H:%M:%S", "%I:%M%p", "%I%p"];
    formats.into_iter().find_map(|format| Time::strptime(format, &text).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_local_and_a_time_of_day_is_the_next_one() {
        let now: ZonedDateTime = "2027-01-30T21:00+01:00[+01:00]".parse().unwrap();
        let utc = |text| moment(text, &now).map(|at| at.strftime("%d %H:%M").to_string());
        for (text, expected) in [
            ("22:30", "30 21:30"),
            ("2:00", "31 01:00"),
            ("9 PM", "31 20:00"),
            ("Tomorrow 9:30am", "31 08:30"),
            ("today 23:00:00", "30 22:00"),
            ("2027-01-31 02:00", "31 01:00"),
            ("2027-01-31 2:00", "31 01:00"),
            ("2027-01-31T02:00:00Z", "31 02:00"),
            ("in 2h", "30 22:00"),
            ("+90m", "30 21:30"),
        ] {
            assert_eq!(utc(text).as_deref(), Some(expected), "{text}");
        }
        for text in ["", "2", "25:00", "soon", "01/02/2027", "2027-02-30 02:00"] {
            assert_eq!(utc(text), None, "{text}");
        }
    }
}
