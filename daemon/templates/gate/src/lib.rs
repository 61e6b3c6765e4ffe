//! A gate policy: it decides whether a job that has passed its check and its review may land.

use rouse_sdk::Context;
use rouse_sdk::gate::{Change, Gate, GatePolicy};

/// The fields are the table `[policies.settings.{{name}}]` of the config.
#[derive(serde::Deserialize)]
#[serde(default)]
struct Policy {
    max_lines: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self { max_lines: 500 }
    }
}

impl GatePolicy for Policy {
    fn gate(&self, change: &Change, _: &Context) -> Gate {
        let lines = change.insertions + change.deletions;
        if lines > self.max_lines {
            Gate::ask(format!("it changes {lines} lines"))
        } else {
            Gate::land("it is small")
        }
    }
}

rouse_sdk::export_gate!(Policy);

#[cfg(test)]
mod tests {
    use rouse_sdk::gate::Ruling;
    use rouse_sdk::testing::{change, load};

    use super::*;

    #[test]
    fn a_large_change_needs_a_person() {
        let policy: Policy = load(r#"{"max_lines": 10}"#);
        let mut change = change(["a.rs"]);
        assert_eq!(policy.gate(&change, &Context::default()).ruling, Ruling::Land);
        change.insertions = 11;
        assert_eq!(policy.gate(&change, &Context::default()).ruling, Ruling::Ask);
    }
}
