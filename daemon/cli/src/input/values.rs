//! Parses the values of options: lengths of time and modes.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rouse_api::RuntimeMode;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParseDurationError {
    #[error("give a length of time such as 90s, 15m, 12h or 30d")]
    Invalid,
    #[error("give a number of seconds, 0 or more")]
    OutOfRange,
}

/// Parses `90s`, `12h`, `30d` or `2w`.
pub fn duration(word: &str) -> Result<Duration, ParseDurationError> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = word.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
    span.and_then(Duration::try_from).map_err(|_| ParseDurationError::Invalid)
}

/// Like [`duration`], but a bare number is seconds.
pub fn seconds(word: &str) -> Result<Duration, ParseDurationError> {
    match word.parse() {
        Ok(seconds) => {
            Duration::try_from_secs_f64(seconds).map_err(|_| ParseDurationError::OutOfRange)
        }
        Err(_) => duration(word),
    }
}

pub fn mode() -> impl TypedValueParser<Value = RuntimeMode> {
    use RuntimeMode::{ApprovalRequired, AutoAcceptEdits, FullAccess, ReadOnly};
    let modes = [ReadOnly, ApprovalRequired, AutoAcceptEdits, FullAccess];
    PossibleValuesParser::new(modes.map(RuntimeMode::as_str))
        .try_map(|word| serde_json::from_value(word.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_needs_a_unit_unless_it_is_in_seconds() {
        assert_eq!(duration("2w"), Ok(Duration::from_secs(14 * 86_400)));
        assert_eq!(["90", "1m30s"].map(seconds), [90; 2].map(Duration::from_secs).map(Ok));
        assert!(duration("30").is_err() && duration("-1d").is_err());
        assert!(["-1", "nan", "inf", "soon"].iter().all(|word| seconds(word).is_err()));
    }
}
