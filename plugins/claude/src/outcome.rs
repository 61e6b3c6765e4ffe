//! Reads a `result` message: how the turn ended, and what it cost.

use rouse_sdk::provider::{Failure, FailureClass, Lenient, Outcome};
use serde_json::Value;

pub fn failure_with_hint(class: FailureClass, cause: &str) -> Failure {
    Failure::explained(class, cause, "claude auth login")
}

/// `reset` and `now` are in milliseconds since the Unix epoch.
pub fn from_result(result: &Value, reset: Option<u64>, now: u64) -> Outcome {
    let reason = result["terminal_reason"].text();
    if reason.starts_with("aborted") {
        return Outcome::Interrupted;
    }
    // The `subtype` of a failed call to the model is `success`.
    if result["is_error"] != true {
        return Outcome::Completed;
    }
    let cause = errors(result);
    let status = result["api_error_status"].as_u64().and_then(|status| status.try_into().ok());
    let class = match (result["api_error"].text(), FailureClass::of(status, &cause, now)) {
        ("usage_limit_reached", _) => FailureClass::UsageLimit(reset),
        (_, FailureClass::UsageLimit(delayed)) => FailureClass::UsageLimit(reset.or(delayed)),
        _ if matches!(reason, "prompt_too_long" | "blocking_limit") => FailureClass::ContextFull,
        (_, class) => class,
    };
    Outcome::Failed(failure_with_hint(class, &cause))
}

pub fn errors(result: &Value) -> String {
    let errors = result["errors"].list().iter().map(Value::text);
    let errors: Vec<_> = result["result"].as_str().into_iter().chain(errors).collect();
    if errors.is_empty() {
        return format!("Claude Code ended the turn with `{}`", result["subtype"].text());
    }
    errors.join("; ")
}

/// When the limit that refused a call resets.
pub fn reset(limit: &Value) -> Option<u64> {
    limit["resetsAt"].as_u64().filter(|_| limit["status"] == "rejected")?.checked_mul(1000)
}

/// The input tokens, less those read from the cache, and the output tokens. Unlike `usage`, these
/// figures cover subagents.
pub fn usage(result: &Value) -> (u64, u64) {
    let models = result["model_usage_since_last_result"].as_object();
    let sum = |keys: &[&str]| {
        let models = models.into_iter().flat_map(|models| models.values());
        let counts = models.flat_map(|model| keys.iter().map(|key| model[key].count()));
        counts.fold(0, u64::saturating_add)
    };
    (sum(&["inputTokens", "cacheCreationInputTokens"]), sum(&["outputTokens"]))
}
