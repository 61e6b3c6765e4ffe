//! Starts wakes before messages, each group by position.

use rouse_sdk::Context;
use rouse_sdk::ordering::{Entry, Move, Order, OrderingPolicy};
use serde::Deserialize;

#[derive(Deserialize)]
struct ResultsFirst;

impl OrderingPolicy for ResultsFirst {
    fn order(&self, queue: Vec<Entry>, _: &Context) -> Order {
        let (wakes, messages): (Vec<_>, Vec<_>) = queue.into_iter().partition(|e| e.is_wake);
        Order::new(wakes.into_iter().chain(messages), "results come before messages")
    }

    fn check_move(&self, proposed: Vec<Entry>, _: &str, _: &Context) -> Move {
        if proposed.is_sorted_by_key(|entry| !entry.is_wake) {
            Move::allow("results still come first")
        } else {
            Move::refuse(
                "Queued messages cannot be reordered ahead of automatic completion delivery.",
            )
        }
    }
}

rouse_sdk::export_ordering!(ResultsFirst);

#[cfg(test)]
mod tests {
    use rouse_sdk::testing::{message, order, queue, wake};

    use super::*;

    #[test]
    fn wakes_go_first_and_each_group_keeps_its_order() {
        let entries = [message("a", ""), wake("v"), message("b", ""), wake("w")];
        assert_eq!(order(&ResultsFirst, entries, &Context::default()), ["v", "w", "a", "b"]);
    }

    #[test]
    fn a_message_may_pass_a_message_but_not_a_wake() {
        let allowed = |to| ResultsFirst.check_move(queue(to), "b", &Context::default()).allowed;
        assert!(allowed([wake("w"), message("b", ""), message("a", "")]));
        assert!(!allowed([message("b", ""), wake("w"), message("a", "")]));
    }
}
