//! Times and lengths of time, as people read them.

use jiff::tz::TimeZone;
use rouse_api::{Hold, Timestamp};

/// Local time, with the date unless it is today's.
pub fn clock(at: Timestamp) -> String {
    let zone = TimeZone::system();
    let local = jiff::Timestamp::from(at).to_zoned_datetime(zone.clone());
    let is_today = local.date() == jiff::Timestamp::now().to_zoned_datetime(zone).date();
    local.strftime(if is_today { "%H:%M" } else { "%Y-%m-%d %H:%M" }).to_string()
}

/// The daemon's summary of a thread, with the end of its hold in local time.
pub fn local_summary(summary: &str, hold: Option<Hold>) -> String {
    match hold.and_then(|hold| hold.until) {
        Some(until) => summary.replace(&until.in_words(), &clock(until)),
        None => summary.into(),
    }
}

/// A length of time in at most two units, as in `0.4s`, `12s` and `3h 5m`.
pub fn span(millis: u64) -> String {
    let seconds = millis / 1_000;
    match seconds {
        0..10 => format!("{seconds}.{}s", millis % 1_000 / 100),
        10..60 => format!("{seconds}s"),
        60..3_600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3_600..86_400 => format!("{}h {}m", seconds / 3_600, seconds % 3_600 / 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3_600),
    }
}

/// An age in one unit, as in `now`, `5m` and `3d`.
pub fn age(millis: u64) -> String {
    match millis / 60_000 {
        0 => "now".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..1_440 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1_440),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_span_has_at_most_two_units() {
        let shown = [0, 9_999, 59_999, 61_000, 11_100_000, 90_000_000].map(super::span);
        assert_eq!(shown, ["0.0s", "9.9s", "59s", "1m 1s", "3h 5m", "1d 1h"]);
    }
}
