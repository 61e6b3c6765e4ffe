//! What Codex's threads spend, and how full the account's limits are.

use rouse_sdk::provider::{Context, Lenient, Usage};
use serde_json::Value;

/// The tokens that Rouse has yet to hear of. Subagents spend some between runs.
#[derive(Default, PartialEq)]
pub struct Unreported {
    input: u64,
    cached: u64,
    output: u64,
}

impl Unreported {
    /// Adds one call to the model.
    pub fn add(&mut self, call: &Value) {
        let cached = call["cachedInputTokens"].count();
        self.input = self.input.saturating_add(call["inputTokens"].count().saturating_sub(cached));
        self.cached = self.cached.saturating_add(cached);
        self.output = self.output.saturating_add(call["outputTokens"].count());
    }

    pub fn report(&mut self, model: Option<&str>, cx: &mut Context) {
        if *self != Self::default() {
            let Self { input, cached, output } = std::mem::take(self);
            cx.spend(Usage::new(input, output).with_cached_tokens(cached).with_model(model));
        }
    }
}

pub fn report_windows(limits: &Value, cx: &mut Context) {
    // Some models have limits of their own, beside the account's.
    let scope = limits["limitName"].as_str().or(limits["limitId"].as_str());
    let scope = scope.filter(|&scope| scope != "codex");
    for key in ["primary", "secondary"] {
        let window = &limits[key];
        let Some(used) = window["usedPercent"].as_f64() else { continue };
        let length = match window["windowDurationMins"].count() {
            0 => key.into(),
            minutes if minutes > 1440 && minutes % 1440 == 0 => format!("{} days", minutes / 1440),
            minutes if minutes > 60 && minutes % 60 == 0 => format!("{} hours", minutes / 60),
            minutes => format!("{minutes} minutes"),
        };
        let name = scope.map_or_else(|| length.clone(), |scope| format!("{length} {scope}"));
        cx.limit_window(
            &name,
            used,
            window["resetsAt"].as_u64().and_then(|at| at.checked_mul(1000)),
        );
    }
}
