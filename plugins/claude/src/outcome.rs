//! Reads a `result` message: how the turn ended, and what it cost.

use rouse_sdk::provider::{Context, Failure, FailureClass, Lenient, Outcome, Usage};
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

/// Why a hook kept the prompt from the model, if this line says that one did.
pub fn blocked_prompt(line: &Value) -> Option<Failure> {
    let outcome = &line["prompt_submit_outcome"];
    (outcome.is_object() && line["prevent_continuation"] == true).then(|| {
        Failure::other(format!(
            "A UserPromptSubmit hook blocked the prompt: {}. Change the prompt, or the hook in \
             Claude Code's settings.",
            outcome["reason"].as_str().unwrap_or("it gave no reason").trim().trim_end_matches('.')
        ))
    })
}

/// When the limit that refused a call resets.
pub fn reset(limit: &Value) -> Option<u64> {
    limit["resetsAt"].as_u64().filter(|_| limit["status"] == "rejected")?.checked_mul(1000)
}

/// Reports how full the subscription's limits are.
pub fn report_windows(limit: &Value, cx: &mut Context) {
    let mut report = |kind: &str, share: f64, window: &Value| {
        let name = kind.replace("five_hour", "5 hours").replace("seven_day", "7 days");
        let reset = window["resetsAt"].as_u64().and_then(|seconds| seconds.checked_mul(1000));
        cx.limit_window(&name.replace('_', " "), 100.0 * share, reset);
    };
    for (kind, window) in limit["unifiedWindows"].as_object().into_iter().flatten() {
        if let Some(share) = window["utilization"].as_f64() {
            report(kind, share, window);
        }
    }
    let share = limit["utilization"].as_f64().or((limit["status"] == "rejected").then_some(1.0));
    if let Some((kind, share)) = limit["rateLimitType"].as_str().zip(share) {
        report(kind, share, limit);
    }
}

/// What each model was used for. Unlike `usage`, these figures cover subagents.
pub fn usage(result: &Value) -> impl Iterator<Item = Usage> {
    let models = result["model_usage_since_last_result"].as_object().into_iter().flatten();
    models.map(|(model, spent)| {
        let input =
            spent["inputTokens"].count().saturating_add(spent["cacheCreationInputTokens"].count());
        // For a model that it does not know, Claude Code guesses the price.
        let cost = spent["costUSD"].as_f64().filter(|_| spent["costBasis"] != "unknown");
        Usage::new(input, spent["outputTokens"].count())
            .with_cached_tokens(spent["cacheReadInputTokens"].count())
            .with_cost_usd(cost)
            .with_model(Some(model))
    })
}
