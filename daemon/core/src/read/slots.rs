//! Who waits for a slot, and why. This is in the core's memory and not in the store, so the writer
//! publishes it for readers.

use std::collections::BTreeMap;

use crate::ids::ThreadNo;
use crate::model::Thread;

/// The use of slots at one moment. See [`Core::slots`](crate::Core::slots).
#[derive(Debug, Default)]
pub struct Slots {
    pub(crate) total: SlotUse,
    /// Only the providers that have a limit of their own.
    pub(crate) by_provider: BTreeMap<String, SlotUse>,
    /// The ready queue, first to last.
    pub(crate) waiting: Vec<ThreadNo>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SlotUse {
    pub active: usize,
    pub limit: usize,
}

impl Slots {
    /// Which limit keeps `thread` waiting, and its position. None if it is not in the ready queue.
    pub(super) fn explain(&self, thread: &Thread) -> Option<String> {
        let position = ordinal(self.waiting.iter().position(|&no| no == thread.no)? + 1);
        let (SlotUse { active, limit }, setting) = match self.by_provider.get(&thread.provider) {
            Some(&own) if own.active >= own.limit => {
                (own, format!("providers.{}.max_running", thread.provider))
            }
            _ => (self.total, "max_running".into()),
        };
        // A running parent's one child needs no slot, and a limit can be lowered.
        let usage = if active > limit {
            format!("{active} runs are active and the limit is {limit}")
        } else {
            format!("{active} of {limit} slots are in use")
        };
        Some(format!("{usage} ({setting}); this is {position} in line"))
    }
}

fn ordinal(number: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}
