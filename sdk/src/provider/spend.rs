//! What a turn cost beyond its two counts of tokens, and how near the account is to its limits.

use serde_json::json;

use super::extension::{LIMIT_WINDOW, label};
use super::{Context, Event, Usage};

const CACHED_TOKENS: &str = "cached-tokens";
const COST: &str = "cost-usd";
const ESTIMATE: &str = "estimate";

impl Usage {
    /// Tokens spent since the last report. The input leaves out what was read from a cache.
    ///
    /// ```
    /// # use rouse_sdk::provider::{Context, Usage};
    /// # let mut cx = Context::default();
    /// cx.spend(Usage::new(70, 7).with_cached_tokens(50).with_cost_usd(Some(0.02)));
    /// ```
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, labels: Vec::new() }
    }

    /// Adds the input that was read from the model's cache.
    #[must_use]
    pub fn with_cached_tokens(self, tokens: u64) -> Self {
        self.with(CACHED_TOKENS, Some(tokens).filter(|&tokens| tokens > 0))
    }

    /// Adds what the agent says that these tokens cost, in US dollars.
    #[must_use]
    pub fn with_cost_usd(self, cost: Option<f64>) -> Self {
        self.with(COST, cost)
    }

    /// Adds what the whole session has cost so far, for an agent that gives only that. Rouse works
    /// out the step, across a resume too.
    #[must_use]
    pub fn with_session_cost_usd(self, total: Option<f64>) -> Self {
        self.with("session-cost-usd", total)
    }

    /// Names the model that was used, by which Rouse looks up the user's prices.
    #[must_use]
    pub fn with_model(self, model: Option<&str>) -> Self {
        self.with("model", model)
    }

    /// Marks the input tokens as a guess. They count until the turn's next exact report, which
    /// takes their place.
    #[must_use]
    pub fn estimated(self) -> Self {
        self.with(ESTIMATE, Some(true))
    }

    /// What [`with_cached_tokens`](Self::with_cached_tokens) added.
    pub fn cached_tokens(&self) -> u64 {
        label(&self.labels, CACHED_TOKENS).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// What [`with_cost_usd`](Self::with_cost_usd) added.
    pub fn cost_usd(&self) -> Option<f64> {
        label(&self.labels, COST)?.parse().ok()
    }

    /// Whether it was marked as [`estimated`](Self::estimated).
    pub fn is_estimate(&self) -> bool {
        label(&self.labels, ESTIMATE).is_some()
    }

    fn with(mut self, key: &str, value: Option<impl ToString>) -> Self {
        self.labels.extend(value.map(|value| (key.into(), value.to_string())));
        self
    }
}

impl Context {
    /// Adds to what this turn has spent.
    pub fn spend(&mut self, usage: Usage) {
        self.emit(Event::Usage(usage));
    }

    /// Reports how much of one of the account's limits is used, in place of the last report under
    /// that `name`, such as "5 hours". `resets_at` is in milliseconds since the Unix epoch.
    pub fn limit_window(&mut self, name: &str, used_percent: f64, resets_at: Option<u64>) {
        let window = json!({"name": name, "usedPercent": used_percent, "resetsAt": resets_at});
        self.emit(Event::Other((LIMIT_WINDOW.into(), window.to_string())));
    }
}
