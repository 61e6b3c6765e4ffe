//! Native stand-ins for the policies, good and bad, so that the core is tested without Wasm.

use std::cell::RefCell;

use crate::policy::{Approval, Call, Cohort, Entry, Fault, OnCancel, Policies, Request, Timing};

pub const BATCH_WAIT_MS: u64 = 60_000;

/// Beside the bundled names it knows `close-cohort`, `never`, `broken` and `wild`.
pub struct Natives(pub RefCell<fastrand::Rng>);

impl Natives {
    /// A `wild` policy fails now and then, and else answers at random.
    fn dice(&self, call: &Call) -> Result<Option<fastrand::Rng>, Fault> {
        let mut dice = self.0.borrow_mut();
        match (call.policy.as_str(), dice.u8(..6)) {
            ("broken", _) | ("wild", 0) => Err(Fault::Failed("it trapped".into())),
            ("wild", 1) => Err(Fault::Suspended),
            ("wild", _) => Ok(Some(dice.fork())),
            _ => Ok(None),
        }
    }
}

impl Policies for Natives {
    fn order(&self, call: &Call, queue: &[Entry]) -> Result<Vec<String>, Fault> {
        let mut entries = Vec::from_iter(queue);
        if let Some(mut dice) = self.dice(call)? {
            dice.shuffle(&mut entries);
            match dice.u8(..6) {
                0 => drop(entries.pop()),
                1 => entries.push(entries[0]),
                2 => return Ok(vec!["invented".into(); queue.len()]),
                _ => {}
            }
        } else if call.policy == "results-first" {
            entries.sort_by_key(|entry| !entry.is_wake);
        }
        Ok(entries.into_iter().map(|entry| entry.id.clone()).collect())
    }

    fn check_move(
        &self,
        call: &Call,
        proposed: &[Entry],
        moved: &str,
    ) -> Result<Option<String>, Fault> {
        let passes_a_wake = proposed.iter().skip_while(|it| it.id != moved).any(|it| it.is_wake);
        let objects = match self.dice(call)? {
            Some(mut dice) => dice.bool(),
            None => call.policy == "results-first" && passes_a_wake,
        };
        Ok(objects.then(|| "not before a wake".into()))
    }

    fn deliver(&self, call: &Call, cohort: &Cohort) -> Result<Timing, Fault> {
        let due = cohort.finished[0].finished_at + BATCH_WAIT_MS;
        Ok(match (self.dice(call)?, call.policy.as_str()) {
            (Some(mut dice), _) => {
                let waits = [0, 1000, u64::MAX].map(Timing::Wait);
                dice.choice([[Timing::Wake, Timing::Steer, Timing::Steer], waits].concat()).unwrap()
            }
            (_, "never") => Timing::Wait(u64::MAX),
            (_, "batch") if cohort.unfinished > 0 && call.now < due => Timing::Wait(due - call.now),
            (_, "batch") => Timing::Wake,
            _ => Timing::Steer,
        })
    }

    fn on_cancel(&self, call: &Call, _: &Cohort) -> Result<OnCancel, Fault> {
        let closes = self.dice(call)?.map_or(call.policy == "close-cohort", |mut dice| dice.bool());
        Ok(if closes { OnCancel::CloseCohort } else { OnCancel::KeepSiblings })
    }

    fn approve(&self, call: &Call, _: &Request) -> Result<Approval, Fault> {
        let verdicts = [Approval::Ask, Approval::Allow, Approval::Deny];
        Ok(verdicts[self.dice(call)?.map_or(0, |mut dice| dice.usize(..3))]("because".into()))
    }
}
