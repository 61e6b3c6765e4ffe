//! Amounts of money.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const NANOS_PER_DOLLAR: f64 = 1e9;

/// US dollars: a number on the wire, and whole billionths here, so that sums are exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "f64", try_from = "f64")]
pub struct Usd(pub u64);

impl Usd {
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// The difference, or 0 if `other` is more.
    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> Self {
        amount.0 as f64 / NANOS_PER_DOLLAR
    }
}

impl TryFrom<f64> for Usd {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if !dollars.is_finite() || dollars < 0.0 {
            return Err("give an amount of US dollars, 0 or more, such as 5 or 0.25");
        }
        // A tiny budget must not round to 0, which would remove it.
        Ok(Self(((dollars * NANOS_PER_DOLLAR).round() as u64).max(u64::from(dollars > 0.0))))
    }
}

impl std::str::FromStr for Usd {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        word.trim_start_matches('$').parse().unwrap_or(f64::NAN).try_into()
    }
}

/// Whole cents, or four places for less than a cent.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = f64::from(*self);
        let places = if dollars > 0.0 && dollars < 0.01 { 4 } else { 2 };
        write!(f, "${dollars:.places$}")
    }
}

impl JsonSchema for Usd {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Usd".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "number", "minimum": 0})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_add_up_exactly_and_nonsense_is_refused() {
        let [a, b] = ["0.1", "$0.2"].map(|word| word.parse::<Usd>().unwrap());
        assert_eq!(serde_json::json!(a.plus(b)), 0.3);
        assert_eq!([a, Usd(1_200_000)].map(|it| it.to_string()), ["$0.10", "$0.0012"]);
        assert!(["-1", "nan", "inf", "five", ""].iter().all(|word| word.parse::<Usd>().is_err()));
    }
}
