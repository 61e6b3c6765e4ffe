//! An ordering policy: it decides in which order a thread's queue starts.

use rouse_sdk::Context;
use rouse_sdk::ordering::{Entry, Order, OrderingPolicy};

/// The fields are the table `[policies.settings.released-ordering]` of the config.
#[derive(serde::Deserialize)]
#[serde(default)]
struct Policy {
    marker: String,
}

impl Default for Policy {
    fn default() -> Self {
        Self { marker: "urgent".into() }
    }
}

impl OrderingPolicy for Policy {
    fn order(&self, mut queue: Vec<Entry>, _: &Context) -> Order {
        // The queue comes by position and the sort is stable, so ties keep their order.
        queue.sort_by_key(|entry| (!entry.text.starts_with(&self.marker), !entry.is_wake));
        Order::new(queue, "urgent messages, then results, then the rest")
    }
}

rouse_sdk::export_ordering!(Policy);

#[cfg(test)]
mod tests {
    use rouse_sdk::testing::{load, message, order, wake};

    use super::*;

    #[test]
    fn a_marked_message_goes_first() {
        let policy: Policy = load(r#"{"marker": "!"}"#);
        let queue = [message("a", "tidy up"), wake("w"), message("b", "! prod is down")];
        assert_eq!(order(&policy, queue, &Context::default()), ["b", "w", "a"]);
    }
}
