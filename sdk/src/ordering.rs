//! Policies that decide in which order a thread's queue starts.
//!
//! ```
//! use rouse_sdk::Context;
//! use rouse_sdk::ordering::{Entry, Order, OrderingPolicy};
//!
//! #[derive(serde::Deserialize)]
//! struct Urgent {
//!     marker: String,
//! }
//!
//! impl OrderingPolicy for Urgent {
//!     fn order(&self, mut queue: Vec<Entry>, _: &Context) -> Order {
//!         queue.sort_by_key(|entry| (!entry.text.contains(&self.marker), !entry.is_wake));
//!         Order::new(queue, "urgent messages, then results, then the rest")
//!     }
//! }
//!
//! rouse_sdk::export_ordering!(Urgent);
//!
//! # fn main() {
//! use rouse_sdk::testing::{load, message, order, wake};
//!
//! let policy: Urgent = load(r#"{"marker": "!!"}"#);
//! let queue = [message("a", "tidy up"), wake("w"), message("b", "!! prod is down")];
//! assert_eq!(order(&policy, queue, &Context::default()), ["b", "w", "a"]);
//! # }
//! ```

use serde::de::DeserializeOwned;

use crate::{Context, Labels};

/// Orders a queue. The type's fields are its settings. Export it with
/// [`export_ordering!`](crate::export_ordering).
pub trait OrderingPolicy: DeserializeOwned {
    /// Names each entry exactly once. `queue` has every wake and the first 256 messages, by
    /// position, so a stable sort keeps ties in the user's order.
    fn order(&self, queue: Vec<Entry>, ctx: &Context) -> Order;

    /// Someone wants the queue to be `proposed`, by moving the entry whose id is `moved`.
    ///
    /// By default the move is refused if [`order`](Self::order) would not keep it.
    ///
    /// ```
    /// # use rouse_sdk::{Context, ordering::*, testing::*};
    /// #[derive(serde::Deserialize)]
    /// struct WakesFirst;
    ///
    /// impl OrderingPolicy for WakesFirst {
    ///     fn order(&self, mut queue: Vec<Entry>, _: &Context) -> Order {
    ///         queue.sort_by_key(|entry| !entry.is_wake);
    ///         Order::new(queue, "results go first")
    ///     }
    /// }
    ///
    /// let proposed = queue([message("a", "tidy up"), wake("w")]);
    /// assert!(!WakesFirst.check_move(proposed, "a", &Context::default()).allowed);
    /// ```
    fn check_move(&self, proposed: Vec<Entry>, moved: &str, ctx: &Context) -> Move {
        let _ = moved;
        let proposed = renumbered(proposed);
        let wanted: Vec<String> = proposed.iter().map(|entry| entry.id.clone()).collect();
        Move::if_kept(&wanted, &self.order(proposed, ctx).ids)
    }

    /// Refuses settings that have the right types but make no sense. Called on load.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// Gives `queue` the positions from 1 up, as the daemon does after a move.
pub(crate) fn renumbered(queue: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    queue.into_iter().zip(1..).map(|(entry, position)| Entry { position, ..entry }).collect()
}

/// A queued run.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Entry {
    /// The run's id.
    pub id: String,
    /// Its place by arrival, or where someone moved it. There may be gaps.
    pub position: u32,
    /// The run is a wake: it carries the results of delegated tasks.
    pub is_wake: bool,
    /// Its message, cut to 1 KiB.
    pub text: String,
    /// Milliseconds since the Unix epoch.
    pub queued_at: u64,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

/// The order in which a queue starts, and why.
///
/// ```
/// # use rouse_sdk::{ordering::Order, testing::*};
/// let newest_first = queue([wake("a"), wake("b")]).into_iter().rev();
/// assert_eq!(Order::new(newest_first, "the newest goes first").ids, ["b", "a"]);
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Order {
    /// The entries' ids, the next to start first.
    pub ids: Vec<String>,
    /// The reason, which `rouse plugin log` shows.
    pub reason: String,
}

impl Order {
    /// Starts `entries` from first to last.
    pub fn new(entries: impl IntoIterator<Item = Entry>, reason: impl Into<String>) -> Self {
        Self { ids: entries.into_iter().map(|entry| entry.id).collect(), reason: reason.into() }
    }
}

/// Whether an entry may move, and why.
///
/// ```
/// let answer = rouse_sdk::ordering::Move::refuse("The release goes last.");
/// assert!(!answer.allowed);
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Move {
    /// The move goes ahead.
    pub allowed: bool,
    /// A refusal's reason is shown to whoever asked.
    pub reason: String,
}

impl Move {
    /// Lets the entry move.
    pub fn allow(reason: impl Into<String>) -> Self {
        Self { allowed: true, reason: reason.into() }
    }

    /// Leaves the queue as it is.
    pub fn refuse(reason: impl Into<String>) -> Self {
        Self { allowed: false, reason: reason.into() }
    }

    /// Allows a move if the policy's order after it, `actual`, is the one that was `wanted`.
    pub fn if_kept(wanted: &[String], actual: &[String]) -> Self {
        if wanted == actual {
            Self::allow("the policy keeps this order")
        } else {
            Self::refuse("The thread's ordering policy would not keep the queue in that order.")
        }
    }
}
