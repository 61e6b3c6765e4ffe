//! What a turn spends. The protocol's stable part gives only the context's size and a running cost.

use rouse_sdk::provider::{Context, Lenient, Usage};
use serde_json::Value;

#[derive(Default)]
pub struct Meter {
    /// The id of the session's model, if the agent names one.
    pub model: Option<String>,
    /// The tokens in the context, at the last update.
    context: u64,
}

impl Meter {
    /// Reads a `usage_update`. What the context grew by is about what was not read from a cache.
    pub fn update(&mut self, update: &Value, cx: &mut Context) {
        let used = update["used"].as_u64().unwrap_or(self.context);
        let growth = used.saturating_sub(std::mem::replace(&mut self.context, used));
        let cost = &update["cost"];
        let is_usd = cost["currency"].text().eq_ignore_ascii_case("USD");
        let total = cost["amount"].as_f64().filter(|_| is_usd);
        if growth > 0 || total.is_some() {
            let usage = Usage::new(growth, 0).estimated().with_model(self.model.as_deref());
            cx.spend(usage.with_session_cost_usd(total));
        }
    }
}

/// Reports the exact figures in the reply to a prompt, which not every agent gives.
pub fn report_turn(reply: &Value, model: Option<&str>, cx: &mut Context) {
    let usage = &reply["usage"];
    if !usage.is_object() {
        return;
    }
    let count = |field| usage[field].count();
    let (input, output) = (count("inputTokens"), count("outputTokens"));
    let cached = count("cachedReadTokens");
    // Input read from the cache is left out. The total shows whether the agent counted it in.
    let input = if count("totalTokens") == input.saturating_add(output) {
        input.saturating_sub(cached)
    } else {
        input.saturating_add(count("cachedWriteTokens"))
    };
    let usage = Usage::new(input, output.saturating_add(count("thoughtTokens")));
    cx.spend(usage.with_cached_tokens(cached).with_model(model));
}
