//! Tries a failed run again with growing delays, and then its fallbacks.

use rouse_sdk::Context;
use rouse_sdk::recovery::{Failure, Recovery, RecoveryPolicy};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default)]
struct Retry {
    /// Each later delay is twice the last.
    first_delay_ms: u64,
    max_delay_ms: u64,
}

impl Default for Retry {
    fn default() -> Self {
        Self { first_delay_ms: 1000, max_delay_ms: 600_000 }
    }
}

impl RecoveryPolicy for Retry {
    fn recover(&self, failure: &Failure, _: &Context) -> Recovery {
        let Failure { class, provider, retries, retried, .. } = failure;
        let may_pass = match class.as_str() {
            "overloaded" | "crashed" | "timed_out" | "not_resumable" | "context_full" => true,
            "usage_limit" | "not_installed" | "not_logged_in" => false,
            _ => return Recovery::give_up(format!("another try would not mend {class}")),
        };
        if may_pass && retried < retries {
            let delay = self.first_delay_ms.saturating_mul(2u64.saturating_pow(*retried));
            let reason = format!("retry {} of {retries}", retried + 1);
            return Recovery::retry(delay.min(self.max_delay_ms), reason);
        }
        match failure.fallbacks.first() {
            Some(next) => Recovery::switch_to(next, format!("{provider} can't go on")),
            None if may_pass => Recovery::give_up("no retry or fallback is left"),
            None => Recovery::give_up("no fallback is free"),
        }
    }
}

rouse_sdk::export_recovery!(Retry);

#[cfg(test)]
mod tests {
    use rouse_sdk::recovery::Remedy;
    use rouse_sdk::testing::failure;

    use super::*;

    fn remedy(class: &str, [retried, retries]: [u32; 2], fallbacks: &[&str]) -> Remedy {
        let mut failure = failure(class);
        (failure.retried, failure.retries) = (retried, retries);
        failure.fallbacks = fallbacks.iter().map(|&name| name.into()).collect();
        Retry::default().recover(&failure, &Context::default()).remedy
    }

    #[test]
    fn delays_double_up_to_their_limit() {
        let delays = [0, 1, 2, 30, 99].map(|retried| remedy("crashed", [retried, 100], &["b"]));
        assert_eq!(delays, [1000, 2000, 4000, 600_000, 600_000].map(Remedy::Retry));
    }

    #[test]
    fn after_the_retries_come_the_fallbacks() {
        assert_eq!(remedy("overloaded", [2, 2], &["b:x", "c"]), Remedy::SwitchTo("b:x".into()));
        assert_eq!(remedy("overloaded", [2, 2], &[]), Remedy::GiveUp);
    }

    #[test]
    fn a_limit_or_a_missing_login_is_never_retried() {
        for class in ["usage_limit", "not_logged_in"] {
            assert_eq!(remedy(class, [0, 3], &["b"]), Remedy::SwitchTo("b".into()));
            assert_eq!(remedy(class, [0, 3], &[]), Remedy::GiveUp);
        }
    }

    #[test]
    fn other_failures_are_final() {
        for class in ["agent_error", "workspace", "plugin", "a later class"] {
            assert_eq!(remedy(class, [0, 3], &["b"]), Remedy::GiveUp);
        }
    }
}
