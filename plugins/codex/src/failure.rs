//! Classifies Codex's errors, and adds what the user can do about them.

use rouse_sdk::provider::{Failure, FailureClass, Lenient, retry_delay_ms};
use serde_json::Value;

pub fn failure_with_hint(class: FailureClass, cause: &str) -> Failure {
    Failure::explained(class, cause, "codex login")
}

/// `reset` and `now` are in milliseconds since the Unix epoch.
pub fn from_turn(error: &Value, reset: Option<u64>, now: u64) -> Failure {
    let message = error["message"].as_str().unwrap_or("Codex failed, and gave no reason");
    let info = &error["codexErrorInfo"];
    let class = match info.text() {
        "usageLimitExceeded" | "rateLimitExceeded" => {
            let delayed = || retry_delay_ms(message).map(|delay| now.saturating_add(delay));
            FailureClass::UsageLimit(reset.filter(|&reset| reset > now).or_else(delayed))
        }
        kind if kind.ends_with("SpendLimitExceeded") => FailureClass::UsageLimit(None),
        "contextWindowExceeded" => FailureClass::ContextFull,
        "serverOverloaded" | "flexUnavailable" | "internalServerError" => FailureClass::Overloaded,
        "unauthorized" => FailureClass::NotLoggedIn,
        _ => {
            // As in `{"httpConnectionFailed": {"httpStatusCode": 401}}`.
            let status =
                info.as_object().and_then(|info| info.values().next()?["httpStatusCode"].as_u64());
            FailureClass::of(status.and_then(|status| status.try_into().ok()), message, now)
        }
    };
    failure_with_hint(class, message)
}

/// When the last of the windows that are used up resets.
pub fn reset(limits: &Value) -> Option<u64> {
    let windows = [&limits["primary"], &limits["secondary"]].into_iter();
    let full = windows.filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
    full.filter_map(|window| window["resetsAt"].as_u64()?.checked_mul(1000)).max()
}
