//! A recovery policy: it decides how a run goes on after a failure.

use rouse_sdk::Context;
use rouse_sdk::recovery::{Failure, Recovery, RecoveryPolicy};

/// The fields are the table `[policies.settings.{{name}}]` of the config.
#[derive(serde::Deserialize)]
#[serde(default)]
struct Policy {
    retries: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self { retries: 2 }
    }
}

impl RecoveryPolicy for Policy {
    fn recover(&self, failure: &Failure, _: &Context) -> Recovery {
        let may_pass = matches!(failure.class.as_str(), "overloaded" | "crashed");
        if may_pass && failure.retried < self.retries {
            Recovery::retry(1000 * u64::from(failure.attempt), "it may pass")
        } else if let Some(next) = failure.fallbacks.first() {
            Recovery::switch_to(next, format!("{} can't go on", failure.provider))
        } else {
            Recovery::give_up("no fallback is free")
        }
    }
}

rouse_sdk::export_recovery!(Policy);

#[cfg(test)]
mod tests {
    use rouse_sdk::recovery::Remedy;
    use rouse_sdk::testing::{failure, load};

    use super::*;

    #[test]
    fn a_crash_is_retried_once() {
        let policy: Policy = load(r#"{"retries": 1}"#);
        let mut crash = failure("crashed");
        assert_eq!(policy.recover(&crash, &Context::default()).remedy, Remedy::Retry(1000));
        crash.retried = 1;
        assert_eq!(policy.recover(&crash, &Context::default()).remedy, Remedy::GiveUp);
    }
}
