//! Puts a policy's input and its answer into words.

use rouse_core::policy::Registered;
use serde::Serialize;

/// How many items of a list are named. `--json` has them all.
const MAX_NAMED: usize = 6;

/// How `rouse plugin log` shows a hook.
pub trait Describe: Registered {
    /// What the policy was asked.
    fn describe(&self) -> String;

    /// What the policy answered. The default suits an answer that is one word in JSON.
    fn describe_answer(&self, answer: &Self::Answer) -> String {
        word(answer)
    }
}

/// Turns `"keep_siblings"` into `keep siblings`.
pub fn word(answer: &impl Serialize) -> String {
    serde_json::json!(answer).as_str().unwrap_or_default().replace('_', " ")
}

/// Names the first few items, and counts the rest.
pub fn list(mut items: impl Iterator<Item = String>) -> String {
    let named = items.by_ref().take(MAX_NAMED).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 if named.is_empty() => "nothing".into(),
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
