//! Starts wakes and messages alike by position.

use rouse_sdk::Context;
use rouse_sdk::ordering::{Entry, Order, OrderingPolicy};
use serde::Deserialize;

#[derive(Deserialize)]
struct Fifo;

impl OrderingPolicy for Fifo {
    fn order(&self, queue: Vec<Entry>, _: &Context) -> Order {
        Order::new(queue, "first in, first out")
    }
}

rouse_sdk::export_ordering!(Fifo);

#[cfg(test)]
mod tests {
    use rouse_sdk::testing::{message, order, queue, wake};

    use super::*;

    #[test]
    fn a_wake_waits_its_turn() {
        let entries = [message("a", ""), wake("w"), message("b", "")];
        assert_eq!(order(&Fifo, entries, &Context::default()), ["a", "w", "b"]);
    }

    #[test]
    fn a_message_may_pass_a_wake() {
        let mut proposed = queue([wake("w"), message("a", "")]);
        proposed.reverse();
        assert!(Fifo.check_move(proposed, "a", &Context::default()).allowed);
    }
}
