//! Starts messages first, but lets a wake through after a set number of them.

use rouse_sdk::Context;
use rouse_sdk::ordering::{Entry, Move, Order, OrderingPolicy};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default)]
struct Fair {
    messages_per_wake: u32,
}

impl Default for Fair {
    fn default() -> Self {
        Self { messages_per_wake: 3 }
    }
}

impl OrderingPolicy for Fair {
    fn order(&self, queue: Vec<Entry>, ctx: &Context) -> Order {
        let (wakes, messages): (Vec<_>, Vec<_>) = queue.into_iter().partition(|e| e.is_wake);
        let mut messages = messages.into_iter();
        let mut order = Vec::new();
        let mut share = self.messages_per_wake.saturating_sub(ctx.messages_since_wake);
        for wake in wakes {
            order.extend(messages.by_ref().take(share as usize));
            order.push(wake);
            share = self.messages_per_wake;
        }
        order.extend(messages);
        Order::new(order, format!("a wake goes after {} messages", self.messages_per_wake))
    }

    fn check_move(&self, _: Vec<Entry>, _: &str, _: &Context) -> Move {
        Move::allow("messages may be in any order, and wakes are placed among them")
    }
}

rouse_sdk::export_ordering!(Fair);

#[cfg(test)]
mod tests {
    use rouse_sdk::testing::{load, message, order, wake};

    use super::*;

    fn after(messages_since_wake: u32) -> String {
        let mut ctx = Context::default();
        ctx.messages_since_wake = messages_since_wake;
        let wakes = ["V", "W"].map(wake).into_iter();
        let queue = wakes.chain(["a", "b", "c", "d", "e"].map(|id| message(id, "")));
        order(&load::<Fair>(r#"{"messages_per_wake": 2}"#), queue, &ctx).concat()
    }

    #[test]
    fn each_wake_goes_after_its_share_of_messages() {
        assert_eq!(after(0), "abVcdWe");
    }

    #[test]
    fn messages_that_have_started_count_towards_the_share() {
        assert_eq!([after(1), after(2), after(9)], ["aVbcWde", "VabWcde", "VabWcde"]);
    }
}
